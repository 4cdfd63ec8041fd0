-- Small training runs, with each optimizer and each scheduler, for the specs of precision, resuming and failure.
local tocha = require "tocha"

local optim, schedulers = tocha.optim, tocha.optim.lr_scheduler

local runs = {}

--- Between them, they keep every kind of state.
runs.optimizers = {
  { "SGD", {}, label = "SGD" },
  { "SGD", { momentum = 0.9, dampening = 0.5, weight_decay = 0.1 }, label = "SGD with momentum" },
  { "Adam", { weight_decay = 0.1, amsgrad = true }, label = "Adam with amsgrad" },
  { "AdamW", { weight_decay = 0.1 }, label = "AdamW" },
  { "RMSprop", {}, label = "RMSprop" },
  { "RMSprop", { centered = true, momentum = 0.5 }, label = "centered RMSprop with momentum" },
  { "Adagrad", { lr_decay = 0.1, initial_accumulator_value = 0.5 }, label = "Adagrad" },
}

runs.schedulers = {
  function(optimizer) return schedulers.StepLR(optimizer, 2, 0.5) end,
  function(optimizer) return schedulers.CosineAnnealingLR(optimizer, 5) end,
  function(optimizer)
    return schedulers.LambdaLR(optimizer, function(epoch) return (epoch + 1) / 8 end)
  end,
}

--- A model of two parameters, each in its own group, with an optimizer of `runs.optimizers`.
function runs.start(case, dtype, device, other_device)
  local model = tocha.nn.Module()
  model.a = tocha.nn.Parameter(tocha.tensor({ 1.5, -0.5, 0, 3 }, { dtype = dtype, device = device }))
  model.b = tocha.nn.Parameter(tocha.tensor({ 1, 2 }, { dtype = dtype, device = other_device or device }))
  local groups = { { params = model.a, lr = 0.01 }, { params = model.b, lr = 0.003 } }
  return { model = model, optimizer = optim[case[1]](groups, case[2]) }
end

--- Gives the parameters the gradients of a step, which every dtype holds exactly.
function runs.set_gradients(run, step)
  for _, parameter in ipairs(run.model:parameters()) do
    local values = {}
    for i = 1, #parameter do
      values[i] = (step * 7 + i * 3) % 11 / 4 - 1
    end
    parameter.grad = tocha.tensor(values, { dtype = parameter.dtype, device = parameter.device })
  end
end

function runs.train(run, first, last)
  for step = first, last do
    runs.set_gradients(run, step)
    run.optimizer:step()
    if run.scheduler then run.scheduler:step() end
  end
  return run
end

function runs.state_dicts(run)
  local scheduler = run.scheduler and run.scheduler:state_dict()
  return { model = run.model:state_dict(), optimizer = run.optimizer:state_dict(), scheduler = scheduler }
end

local function plain(value)
  if tocha.is_tensor(value) then return { dtype = value.dtype, value:totable() } end
  if type(value) ~= "table" then return value end
  local result = {}
  for key, item in pairs(value) do
    result[key] = plain(item)
  end
  return result
end

--- All that a run holds, in tables that `assert.same` can compare.
function runs.snapshot(run) return plain(runs.state_dicts(run)) end

return runs
