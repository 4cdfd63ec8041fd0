-- Runs steps of ResNet-34 or MobileNetV2, and prints what resnet_steps.py prints for the same work.
-- usage: resnet_steps.lua resnet|mobilenet train|infer BATCH CHANNELS SIDE DEVICE
local tocha = require "tocha"

local training, device = arg[2] == "train", arg[6]
local batch, channels, side = tonumber(arg[3]), tonumber(arg[4]), tonumber(arg[5])

local function megabytes(field)
  local file = assert(io.open("/proc/self/status"))
  local status = file:read("a")
  file:close()
  return status:match(field .. ":%s*(%d+)") / 1024
end

--- Values of unit variance that are the same in both libraries.
local function wave(seed, shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  local angles = tocha.arange(count, { dtype = "float32" }):mul_(seed)
  return angles:mul_(angles):sin_():mul_(2 ^ 0.5):view(shape)
end

local resident = megabytes("VmRSS")
local network = arg[1] == "mobilenet" and dofile "bench/mobilenet.lua" or tocha.models.resnet34
local model = network { num_classes = 10, in_channels = channels }
for i, p in ipairs(model:parameters()) do
  if p.ndim > 1 then p.data:copy_(wave(i, p.shape):mul_((#p / p:numel()) ^ 0.5)) end
end
model.fc.bias.data:zero_()
model:to(device):train(training)
local images, labels = wave(0.5, { batch, channels, side, side }):to(device), (tocha.arange(batch) % 10 + 1):to(device)
local optimizer = tocha.optim.Adam(model:parameters(), { lr = 1e-4 })

-- On a GPU, PyTorch convolves in TF32 by default.
tocha.set_float32_matmul_precision("high")
tocha.set_grad_enabled(training)
for _ in io.lines() do
  local loss = tocha.nn.functional.cross_entropy(model(images), labels)
  if training then
    optimizer:zero_grad()
    loss:backward()
    optimizer:step()
  end
  io.write(loss:item(), " ", megabytes("VmHWM") - resident, "\n"):flush()
end
