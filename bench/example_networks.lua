-- The three networks of examples/, each with one batch of random data, for `make gpu-check` to compare and to time.
-- short.py builds the same ones in PyTorch.
local Transformer = require "examples.support.transformer"
local tocha = require "tocha"

local nn = tocha.nn

local CLASSES, CHARACTERS = 10, 65

---@class Network
---@field model tocha.nn.Module
---@field inputs tocha.Tensor
---@field labels tocha.Tensor
---@field clips? boolean whether it is trained with AdamW and clipping, in place of Adam

local networks = {}

local function labels(count, limit) return tocha.randint(1, limit + 1, { count }) end

---@return Network
function networks.mlp(batch, pixels, hidden)
  local model = nn.Sequential(nn.Linear(pixels, hidden), nn.ReLU(), nn.Linear(hidden, CLASSES))
  return { model = model, inputs = tocha.rand(batch, pixels), labels = labels(batch, CLASSES) }
end

--- ResNet-34, or with `first_block` only its stem, its first block and its head, which the stand-in GPU has time for.
---@return Network
function networks.resnet(batch, channels, side, first_block)
  local model = tocha.models.resnet34 { num_classes = CLASSES, in_channels = channels }
  if first_block then
    local stem = nn.Sequential(model.conv1, model.bn1, model.relu, model.maxpool)
    model = nn.Sequential(stem, model.layer1[1], model.avgpool, nn.Flatten(), nn.Linear(64, CLASSES))
  end
  return { model = model, inputs = tocha.rand(batch, channels, side, side), labels = labels(batch, CLASSES) }
end

---@return Network
function networks.transformer(batch, context, layers, heads, width)
  local model = Transformer(CHARACTERS, { context = context, layers = layers, heads = heads, width = width })
  local ids = labels(batch * context, CHARACTERS):view(batch, context)
  return { model = model, inputs = ids, labels = labels(batch * context, CHARACTERS), clips = true }
end

--- Moves the network, and gives a function that takes one training step on its batch and returns the loss.
---@param network Network
---@return fun(): tocha.Tensor
function networks.trainer(network, device, dtype, rate)
  local model, inputs, targets = network.model:to(device, dtype), network.inputs:to(device), network.labels:to(device)
  if inputs:is_floating_point() then inputs = inputs:to(dtype) end
  local optimizer = tocha.optim[network.clips and "AdamW" or "Adam"](model:parameters(), { lr = rate or 1e-4 })
  return function()
    local loss = nn.functional.cross_entropy(model(inputs):flatten(1, -2), targets)
    optimizer:zero_grad()
    loss:backward()
    if network.clips then nn.utils.clip_grad_norm_(model:parameters(), 1) end
    optimizer:step()
    return loss:detach()
  end
end

return networks
