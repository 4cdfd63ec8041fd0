"""Runs a step of a network in PyTorch for each line of input, and prints the loss, and the peak megabytes above the start.

usage: resnet_steps.py resnet|mobilenet train|infer BATCH CHANNELS SIDE DEVICE [channels-last]
"""

import math
import pathlib
import re
import sys

import torch
from mobilenet import MobileNet
from resnet import resnet

training, device = sys.argv[2] == "train", sys.argv[6]
batch, channels, side = map(int, sys.argv[3:6])


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1024


def wave(seed, shape):
    angles = torch.arange(math.prod(shape), dtype=torch.float32).mul_(seed)
    return angles.mul_(angles).sin_().mul_(2**0.5).view(shape)


# The first optimizer imports much of PyTorch, which is no part of the work.
torch.optim.Adam([torch.zeros(1)])
resident = megabytes("VmRSS")
model = MobileNet(10, channels) if sys.argv[1] == "mobilenet" else resnet("resnet34", 10, channels)
for i, p in enumerate(model.parameters(), 1):
    if p.ndim > 1:
        p.data.copy_(wave(i, p.shape).mul_((len(p) / p.numel()) ** 0.5))
model.fc.bias.data.zero_()
model.to(device).train(training)
images, labels = wave(0.5, (batch, channels, side, side)).to(device), (torch.arange(batch) % 10).to(device)
if sys.argv[7:]:
    model.to(memory_format=torch.channels_last)
    images = images.to(memory_format=torch.channels_last)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

torch.set_grad_enabled(training)
for _ in sys.stdin:
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    if training:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(loss.item(), megabytes("VmHWM") - resident, flush=True)
