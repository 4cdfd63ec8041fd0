-- DistributedDataParallel, beside one process that has the whole batch.
local this = require "spec.distributed.ranks.rank"
local tocha = require "tocha"

local nn, dist, rank, size, device, same = tocha.nn, tocha.distributed, this.rank, this.size, this.device, this.same
local Parallel = nn.parallel.DistributedDataParallel

local function same_everywhere(t, label)
  local first = t:detach():clone()
  dist.broadcast(first, 0)
  same(first, t, label)
end

--- It has a tied weight, a frozen one, one that nothing uses, and one that only the samples of rank 0 use.
local Net = nn.Module:extend("Net")
function Net:init(seed)
  tocha.manual_seed(seed)
  self.first, self.tied, self.frozen = nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 6):requires_grad_(false)
  self.unused, self.rare, self.last = nn.Linear(6, 6), nn.Linear(6, 1), nn.Linear(6, 1)
  self.tied.weight = self.first.weight
end
function Net:forward(x, is_rare)
  local hidden = tocha.utils.checkpoint(self.frozen, self.tied(self.first(x):tanh()))
  return is_rare and self.last(hidden) + self.rare(hidden) or self.last(hidden)
end

local function loss_of(model, r, step)
  local x = tocha.randn(4, 6, { generator = tocha.Generator(100 * step + r) }):to(device)
  return model(x, r == 0):float():square():mean()
end

local function whole_loss(model, step)
  local total = 0
  for r = 0, size - 1 do
    total = total + loss_of(model, r, step) / size
  end
  return total
end

local function same_gradients(expected, model, label, tolerance)
  for name, parameter in expected:named_parameters() do
    local twin = model.module:get_submodule(name:match("%w+"))[name:match("%w+$")]
    same(parameter.grad == nil, twin.grad == nil, label .. ": whether " .. name .. " has no gradient")
    if parameter.grad then
      same(parameter.grad, twin.grad, label .. ": " .. name, tolerance or 1e-5)
      same_everywhere(twin.grad, label .. ": " .. name)
    end
  end
end

-- With one bucket, and with about one for each parameter.
for _, options in ipairs { {}, { bucket_cap_mb = 1e-4 } } do
  local alone, model = Net(0):to(device), Parallel(Net(rank):to(device), options)
  local optimizers = { tocha.optim.SGD(alone:parameters(), 0.1), tocha.optim.SGD(model:parameters(), 0.1) }
  for step = 1, 3 do
    whole_loss(alone, step):backward()
    loss_of(model, rank, step):backward()
    same_gradients(alone, model, "step " .. step)
    for _, optimizer in ipairs(optimizers) do
      optimizer:step()
      optimizer:zero_grad(step == 1)
    end
  end
  for name, t in pairs(alone:state_dict()) do
    same(t, model:state_dict()[name], name, 1e-5)
  end
  model:load_state_dict(alone:state_dict())
end

do -- Accumulation. Under no_sync nothing is sent, so ranks may differ in their numbers of passes.
  local alone, model = Net(0):to(device), Parallel(Net(0):to(device))
  local function run(step) loss_of(model, rank, step):backward() end
  if rank == 0 then model:no_sync(run, 9) end
  model:zero_grad()
  do
    local _ <close> = model:no_sync()
    run(1)
  end
  local second, third = loss_of(model, rank, 2), loss_of(model, rank, 3)
  second:backward()
  third:backward();
  (whole_loss(alone, 1) + whole_loss(alone, 2) + whole_loss(alone, 3)):backward()
  same_gradients(alone, model, "accumulation")

  -- A forward pass under no_sync does not undo an earlier one.
  local earlier = loss_of(model, rank, 4);
  (earlier + model:no_sync(loss_of, model, rank, 5)):backward();
  (whole_loss(alone, 4) + whole_loss(alone, 5)):backward()
  same_gradients(alone, model, "a pass that is partly under no_sync")
  loss_of(model, rank, 6)
  if rank == 0 then model:no_sync(run, 9) end

  -- Neither is anything sent for the inner module by itself, or for autograd.grad.
  if rank == 0 then
    loss_of(model.module, rank, 1):backward()
    tocha.autograd.grad(loss_of(model, rank, 1), { model.module.last.weight })
  end

  alone:requires_grad_(true):zero_grad()
  model:requires_grad_(true):zero_grad()
  tocha.autocast(device, "bfloat16", whole_loss, alone, 4):backward()
  tocha.autocast(device, "bfloat16", loss_of, model, rank, 4):backward()
  same_gradients(alone, model, "autocast, with a layer thawed", 2e-2)
end

do -- An overflow on one rank makes all of them skip the step.
  local model = Parallel(Net(0):to(device))
  local optimizer, scaler = tocha.optim.SGD(model:parameters(), 0.1), tocha.amp.GradScaler(device, { init_scale = 8 })
  scaler:scale(loss_of(model, rank, 1) * (rank == size - 1 and math.huge or 1)):backward()
  scaler:step(optimizer)
  scaler:update()
  same(4, scaler:get_scale(), "the scale")
  same(Net(0).last.weight, model.module.last.weight, "a weight after an overflow")
end

do -- Two wrappers in one pass; gradients large enough to be reduced where they lie; buffers.
  local front = Parallel(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)):to(device))
  local back = Parallel(nn.Linear(3, device == "cpu" and 200000 or 20):to(device))
  back(front(tocha.arange(8.0):view(4, 2):to(device) * (rank + 1))):square():mean():backward()
  same_everywhere(front.module[1].weight.grad, "the first model's gradient")
  same_everywhere(back.module.weight.grad, "the second model's gradient")
  same_everywhere(front.module[2].running_mean, "a buffer")
  assert(front.module[2].running_mean:ne(0):any())
end

do -- A forward pass may record nothing, and its wrapper may be gone by the backward pass.
  local bare = nn.Linear(1, 1):to(device)
  function bare:forward() return self.bias end
  local loss = (Parallel(bare)() * rank):sum()
  collectgarbage()
  loss:backward()
  same({ (size - 1) / 2 }, bare.bias.grad, "the gradient of a parameter that is the output", 1e-6)
end

if size > 1 then
  local model = Parallel(nn.Dropout(0.5))
  tocha.manual_seed(1)
  local state, ones = tocha.get_rng_state(), tocha.ones(200 + rank, { device = device })
  local mask, masks = model(ones):narrow(1, 1, 200), tocha.empty(size, 200, { device = device })
  dist.all_gather_into_tensor(masks, mask)
  assert(not masks[1]:equal(masks[2]), "two ranks have one mask")
  assert(not model(ones):narrow(1, 1, 200):equal(mask), "two steps have one mask")
  same_everywhere(tocha.rand(3), "numbers drawn outside the wrapper")
  tocha.set_rng_state(state)
  same(mask, model(ones):narrow(1, 1, 200), "a mask after a resume")

  -- A quantized weight is sent at the start, and not at a step.
  local base = nn.Linear(32, 2)
  nn.init.constant_(base.weight, rank)
  model = Parallel(nn.quantize(base):to(device), { broadcast_buffers = false })
  same_everywhere(base.weight_int8, "a quantized weight")
  model.broadcast_buffers = true
  base.weight_int8:fill_(rank)
  model(tocha.ones(32, { device = device })):sum():backward()
  assert(base.weight_int8:eq(rank):all(), "a step has sent a quantized weight")

  local twins = { Parallel(Net(0):to(device)), Parallel(Net(1):to(device)) }
  this.fails("the ranks disagree", function() loss_of(twins[rank == 0 and 1 or 2], rank, 1):backward() end)
  this.fails("has no graph", function() loss_of(twins[1], rank, 1):backward { create_graph = true } end)
  this.fails("the ranks disagree", Parallel, nn.Linear(2, 2 + rank):to(device))
  model = Parallel(Net(0):to(device))
  local function step() loss_of(model, rank, 1):backward() end
  this.fails("rank 0 is at backward in epoch 0", rank == 0 and step or dist.barrier)
  tocha.data.DistributedSampler({}):set_epoch(rank == 0 and 1 or 2)
  this.fails("rank 0 is at backward in epoch 1", step)
end

this.finish()
