-- MobileNetV2 (Sandler et al., 2018), as a user would write it. mobilenet.py is its twin.
local nn = require("tocha").nn

-- The expansion, outputs, blocks and first stride of each stage.
local STAGES = {
  { 1, 16, 1, 1 },
  { 6, 24, 2, 2 },
  { 6, 32, 3, 2 },
  { 6, 64, 4, 2 },
  { 6, 96, 3, 1 },
  { 6, 160, 3, 2 },
  { 6, 320, 1, 1 },
}

local Unit = nn.Module:extend("Unit")

function Unit:init(inputs, outputs, size, stride, groups)
  self.conv = nn.Conv2d(inputs, outputs, size, { stride = stride, padding = size // 2, groups = groups, bias = false })
  self.norm = nn.BatchNorm2d(outputs)
end

function Unit:forward(x) return self.norm(self.conv(x)) end

local InvertedResidual = nn.Module:extend("InvertedResidual")

function InvertedResidual:init(inputs, outputs, stride, expansion)
  local width = inputs * expansion
  if expansion > 1 then self.expand = Unit(inputs, width, 1, 1, 1) end
  self.depthwise = Unit(width, width, 3, stride, width)
  self.project = Unit(width, outputs, 1, 1, 1)
  self.adds = stride == 1 and inputs == outputs
end

function InvertedResidual:forward(x)
  local y = self.expand and self.expand(x):clamp(0, 6) or x
  y = self.project(self.depthwise(y):clamp(0, 6))
  return self.adds and y + x or y
end

local MobileNet = nn.Module:extend("MobileNet")

function MobileNet:init(options)
  local channels, blocks = 32, {}
  self.first = Unit(options.in_channels, channels, 3, 2, 1)
  for _, stage in ipairs(STAGES) do
    local expansion, outputs, count, stride = table.unpack(stage)
    for i = 1, count do
      blocks[#blocks + 1] = InvertedResidual(channels, outputs, i == 1 and stride or 1, expansion)
      channels = outputs
    end
  end
  self.blocks = nn.Sequential(table.unpack(blocks))
  self.last = Unit(channels, 1280, 1, 1, 1)
  self.fc = nn.Linear(1280, options.num_classes)
end

function MobileNet:forward(x)
  local features = self.last(self.blocks(self.first(x):clamp(0, 6))):clamp(0, 6)
  return self.fc(nn.functional.adaptive_avg_pool2d(features, 1):flatten(2))
end

return MobileNet
