-- One rank of the distributed benchmark; worker.py does the same work. Rank 0 prints what main.py reads.
-- usage: worker.lua SECONDS BATCH SIDE (resnet | mlp | BYTES)...
local tocha = require "tocha"

local dist, nn, now = tocha.distributed, tocha.nn, require("tocha.core").seconds
local seconds, batch, side = tonumber(arg[1]), tonumber(arg[2]), tonumber(arg[3])
local SAMPLES = 9

dist.init_process_group()
local rank = dist.get_rank()

--- Values of unit variance that are the same in both libraries.
local function wave(seed, shape)
  local values = tocha.empty(shape)
  local angles = tocha.arange(values:numel(), { dtype = "float64" }):mul_(seed)
  return values:copy_(angles:mul_(angles):sin_():mul_(2 ^ 0.5):view(shape))
end

--- A step, and the size of the last layer's averaged gradient after the first.
local function training(module, shape)
  local parameters = module:parameters()
  for i, p in ipairs(parameters) do
    if p.ndim > 1 then p.data:copy_(wave(i, p.shape):mul_((#p / p:numel()) ^ 0.5)) end
  end
  for name, p in module:named_parameters() do
    if name:find("bias$") then p.data:zero_() end
  end
  local model, optimizer = nn.parallel.DistributedDataParallel(module), tocha.optim.SGD(parameters, 1e-3)
  local x, labels = wave(0.5 + rank, shape), tocha.arange(shape[1]) % 10 + 1
  local function step()
    optimizer:zero_grad()
    nn.functional.cross_entropy(model(x), labels):backward()
    optimizer:step()
  end
  step()
  return step, parameters[#parameters - 1].grad:norm():item()
end

local function work(name)
  if name == "resnet" then return training(tocha.models.resnet18(10), { batch, 3, side, side }) end
  if name == "mlp" then return training(nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)), { 32, 64 }) end
  local t = tocha.full({ tonumber(name) // 4 }, rank + 1.0)
  dist.all_reduce(t)
  local sum = t[-1]
  t:zero_()
  return function() dist.all_reduce(t) end, sum
end

--- The seconds of one call among so many, on the slowest rank.
local function time(step, count)
  dist.barrier()
  local start = now()
  for _ = 1, count do
    step()
  end
  local taken = tocha.tensor { (now() - start) / count }
  dist.all_reduce(taken, "max")
  return taken:item()
end

for _, name in ipairs { table.unpack(arg, 4) } do
  local step, result = work(name)
  local count, times = math.ceil(seconds / SAMPLES / time(step, 2)), {}
  for i = 1, SAMPLES do
    times[i] = time(step, count)
  end
  table.sort(times)
  if rank == 0 then print("row", name, times[SAMPLES // 2 + 1], result) end
end
dist.destroy_process_group()
