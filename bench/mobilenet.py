"""MobileNetV2 in plain PyTorch, the twin of mobilenet.lua."""

from torch import nn

# The expansion, outputs, blocks and first stride of each stage.
STAGES = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)


def unit(inputs, outputs, size=1, stride=1, groups=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class InvertedResidual(nn.Module):
    def __init__(self, inputs, outputs, stride, expansion):
        super().__init__()
        width = inputs * expansion
        self.expand = unit(inputs, width) if expansion > 1 else None
        self.depthwise = unit(width, width, 3, stride, width)
        self.project = unit(width, outputs)
        self.adds = stride == 1 and inputs == outputs

    def forward(self, x):
        y = self.expand(x).clamp(0, 6) if self.expand else x
        y = self.project(self.depthwise(y).clamp(0, 6))
        return y + x if self.adds else y


class MobileNet(nn.Module):
    def __init__(self, num_classes, in_channels):
        super().__init__()
        channels = 32
        self.first = unit(in_channels, channels, 3, 2)
        self.blocks = nn.Sequential()
        for expansion, outputs, count, stride in STAGES:
            for i in range(count):
                self.blocks.append(InvertedResidual(channels, outputs, stride if i == 0 else 1, expansion))
                channels = outputs
        self.last = unit(channels, 1280)
        self.fc = nn.Linear(1280, num_classes)

    def forward(self, x):
        features = self.last(self.blocks(self.first(x).clamp(0, 6))).clamp(0, 6)
        return self.fc(nn.functional.adaptive_avg_pool2d(features, 1).flatten(1))
