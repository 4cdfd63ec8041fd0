-- Residual networks (He et al., 2015), with torchvision's names so that weights interchange.
local arguments = require "tocha.support.arguments"
local nn = require "tocha.nn"

local function convolution(inputs, outputs, size, stride)
  return nn.Conv2d(inputs, outputs, size, { stride = stride, padding = size // 2, bias = false })
end

--- What carries a block's input to its end, when the block changes its shape.
local function shortcut(inputs, outputs, stride)
  if stride == 1 and inputs == outputs then return nil end
  return nn.Sequential(convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))
end

local function add_input(block, y, x) return block.relu(y:add_(block.downsample and block.downsample(x) or x)) end

local BasicBlock = nn.Module:extend("BasicBlock")
BasicBlock.expansion = 1

function BasicBlock:init(inputs, width, stride)
  self.conv1 = convolution(inputs, width, 3, stride)
  self.bn1 = nn.BatchNorm2d(width)
  self.relu = nn.ReLU(true)
  self.conv2 = convolution(width, width, 3)
  self.bn2 = nn.BatchNorm2d(width)
  self.downsample = shortcut(inputs, width, stride)
end

function BasicBlock:forward(x)
  local y = self.relu(self.bn1(self.conv1(x)))
  return add_input(self, self.bn2(self.conv2(y)), x)
end

local Bottleneck = nn.Module:extend("Bottleneck")
Bottleneck.expansion = 4

function Bottleneck:init(inputs, width, stride)
  local outputs = width * self.expansion
  self.conv1 = convolution(inputs, width, 1)
  self.bn1 = nn.BatchNorm2d(width)
  self.conv2 = convolution(width, width, 3, stride)
  self.bn2 = nn.BatchNorm2d(width)
  self.conv3 = convolution(width, outputs, 1)
  self.bn3 = nn.BatchNorm2d(outputs)
  self.relu = nn.ReLU(true)
  self.downsample = shortcut(inputs, outputs, stride)
end

function Bottleneck:forward(x)
  local y = self.relu(self.bn1(self.conv1(x)))
  y = self.relu(self.bn2(self.conv2(y)))
  return add_input(self, self.bn3(self.conv3(y)), x)
end

local ResNet = nn.Module:extend("ResNet")

function ResNet:init(Block, depths, options)
  local channels = 64
  self.conv1 = convolution(options.in_channels, channels, 7, 2)
  self.bn1 = nn.BatchNorm2d(channels)
  self.relu = nn.ReLU(true)
  self.maxpool = nn.MaxPool2d(3, 2, 1)
  for stage, depth in ipairs(depths) do
    local blocks, width = nn.Sequential(), 32 << stage
    for i = 1, depth do
      blocks:append(Block(channels, width, i == 1 and stage > 1 and 2 or 1))
      channels = width * Block.expansion
    end
    self["layer" .. stage] = blocks
  end
  self.avgpool = nn.AdaptiveAvgPool2d(1)
  self.fc = nn.Linear(channels, options.num_classes)
  for _, module in ipairs(self:modules()) do
    if getmetatable(module) == nn.Conv2d then
      nn.init.kaiming_normal_(module.weight, { mode = "fan_out", nonlinearity = "relu" })
    end
  end
end

function ResNet:forward(x)
  x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
  x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
  return self.fc(self.avgpool(x):flatten(2))
end

local SETTINGS = { { "num_classes", arguments.COUNT, 1000 }, { "in_channels", arguments.COUNT, 3 } }

local models = {}

local function define(name, Block, depths)
  models[name] = function(...) return ResNet(Block, depths, arguments.read(name, SETTINGS, ...)) end
end

define("resnet18", BasicBlock, { 2, 2, 2, 2 })
define("resnet34", BasicBlock, { 3, 4, 6, 3 })
define("resnet50", Bottleneck, { 3, 4, 6, 3 })

return models
