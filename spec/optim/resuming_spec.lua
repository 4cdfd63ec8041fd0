local helpers = require "spec.support.helpers"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local optim, same, close, fails = tocha.optim, helpers.same, helpers.close, helpers.fails
local schedulers = optim.lr_scheduler

local function parameter() return tocha.ones(1, { requires_grad = true }) end

--- "make" is the making of the scheduler, which sets the rates too.
local ORDERS = {
  { "make", "model", "optimizer", "scheduler" },
  { "make", "scheduler", "optimizer", "model" },
  { "optimizer", "model", "make", "scheduler" },
  { "optimizer", "make", "scheduler", "model" },
  { "model", "make", "scheduler", "optimizer" },
}

local function restore(run, make_scheduler, saved, order)
  for _, part in ipairs(order) do
    if part == "make" then
      run.scheduler = make_scheduler(run.optimizer)
    else
      run[part]:load_state_dict(saved[part])
    end
  end
  return run
end

helpers.each_device("a run", function(device)
  if device == helpers.gpus[2] then return end
  local scratch = require("spec.support.scratch")()

  for _, case in ipairs(runs.optimizers) do
    it("of " .. case.label .. " that is saved at any step and restored in any order equals the unbroken one", function()
      local turn = 0
      for _, dtype in ipairs(helpers.float_dtypes) do
        for _, make_scheduler in ipairs(runs.schedulers) do
          local unbroken, files = runs.start(case, dtype, device), {}
          unbroken.scheduler = make_scheduler(unbroken.optimizer)
          for step = 1, 4 do
            files[step] = runs.state_dicts(unbroken)
            files[step] = require("tocha.move").each(files[step], nil, tocha.clone)
            runs.train(unbroken, step, step)
          end
          tocha.save(files, scratch.folder .. "/runs.safetensors")
          local expected = runs.snapshot(unbroken)
          for step, saved in ipairs(tocha.load(scratch.folder .. "/runs.safetensors")) do
            turn = turn + 1
            local order = ORDERS[turn % #ORDERS + 1]
            local resumed = restore(runs.start(case, dtype, device), make_scheduler, tocha.to(saved, device), order)
            local label = ("%s, before step %d, %s"):format(dtype, step, table.concat(order, " "))
            assert.same(expected, runs.snapshot(runs.train(resumed, step, 4)), label)
          end
        end
      end
    end)
  end

  -- Version 0.1.0 saved the first six of spec/optim/runs.lua after three steps, and took three more.
  it("resumes from the checkpoints of version 0.1.0", function()
    local old = tocha.load("spec/optim/checkpoints-0.1.0.safetensors").runs
    same(6 * #helpers.float_dtypes, #old)
    for i, record in ipairs(old) do
      local case = runs.optimizers[record.optimizer]
      local run, label = runs.start(case, record.dtype, device), case.label .. " in " .. record.dtype
      restore(run, runs.schedulers[record.scheduler], record.saved, ORDERS[i % #ORDERS + 1])
      for name, value in pairs(record.saved.optimizer.state[1] or {}) do
        local dtype = record.dtype == "float64" and "float64" or "float32"
        same(name == "step" and value or value:to(dtype), run.optimizer.state[run.model.a][name], label)
      end
      runs.train(run, 4, 6)
      close(record.last_a, run.model.a:detach():cpu(), nil, label)
      same(record.last_rates, run.scheduler:get_last_lr(), label)
    end
  end)

  it("is not thrown off by a float16 state whose mean of squares underflowed", function()
    local old = tocha.load("spec/optim/checkpoints-0.1.0.safetensors", { device = device }).underflowed
    same({ 0 }, old.optimizer.state[1].exp_avg_sq)
    local adam = optim.Adam { old.weight:requires_grad_() }
    adam:load_state_dict(old.optimizer)
    old.weight.grad = tocha.zeros_like(old.weight)
    adam:step()
    close({ 0.99833 }, old.weight, 5e-4)
  end)
end)

describe("a restored optimizer", function()
  local function start(optimizer)
    return schedulers.CosineAnnealingLR(optimizer, 10),
      schedulers.LambdaLR(optimizer, function(epoch) return math.min(1, (epoch + 1) / 5) end)
  end

  local function saved_after_warming_up()
    local optimizer = optim.SGD({ parameter() }, 1)
    local cosine, warm_up = start(optimizer)
    for step = 1, 9 do
      (step <= 4 and warm_up or cosine):step()
    end
    return { optimizer:state_dict(), cosine:state_dict(), warm_up:state_dict() }
  end

  it("keeps its rate, whichever of its schedulers is restored last", function()
    local saved = saved_after_warming_up()
    for order in ("123 132 213 231 312 321"):gmatch("%d+") do
      local optimizer = optim.SGD({ parameter() }, 1)
      local parts, rates = { optimizer, start(optimizer) }, {}
      for digit in order:gmatch(".") do
        parts[tonumber(digit)]:load_state_dict(saved[tonumber(digit)])
      end
      for i = 1, 3 do
        rates[i] = optimizer.param_groups[1].lr
        parts[2]:step()
      end
      close({ 0.5, 0.345492, 0.206107 }, rates, 1e-6, order)
    end
  end)

  it("keeps a rate that is then set by hand, until the run goes on", function()
    local saved, optimizer = saved_after_warming_up(), optim.SGD({ parameter() }, 1)
    local group = optimizer.param_groups[1]
    optimizer:load_state_dict(saved[1])
    group.lr = 0.125
    local cosine = start(optimizer)
    cosine:load_state_dict(saved[2])
    same(0.125, group.lr)
    optimizer:step()
    cosine:load_state_dict(saved[2])
    close(0.5, group.lr)
  end)

  it("is not decayed twice by a StepLR that resumes from last_epoch", function()
    for steps = 1, 4 do
      local first, second = optim.SGD({ parameter() }, 1), optim.SGD { parameter() }
      local scheduler = schedulers.StepLR(first, 2, 0.5)
      for _ = 1, steps do
        scheduler:step()
      end
      second:load_state_dict(first:state_dict())
      same(scheduler:get_last_lr(), schedulers.StepLR(second, 2, 0.5, steps - 1):get_last_lr())
    end
  end)

  it("keeps the meaning of its weight decay, from AdamW to Adam and back", function()
    for from, to in pairs { Adam = "AdamW", AdamW = "Adam" } do
      local first = runs.train(runs.start({ from, { weight_decay = 0.5 } }, "float32"), 1, 2)
      local second = restore(runs.start({ to }, "float32"), nil, runs.state_dicts(first), { "model", "optimizer" })
      assert.same(runs.snapshot(runs.train(first, 3, 4)), runs.snapshot(runs.train(second, 3, 4)))
    end
  end)

  it("takes the state of a scheduler that has not yet seen its newest group", function()
    local function grown()
      local optimizer = optim.SGD({ parameter() }, 1)
      local scheduler = schedulers.StepLR(optimizer, 1, 0.5)
      optimizer:add_param_group { params = parameter(), lr = 4 }
      return scheduler
    end
    local resumed = grown()
    resumed:load_state_dict(grown():state_dict())
    resumed:step()
    same({ 0.5, 2 }, resumed:get_last_lr())
  end)

  it("refuses a state of which a part is missing, would go unread, or is another kind's", function()
    local run = runs.train(runs.start({ "Adam" }, "float32"), 1, 1)
    local function load_with(edit)
      local saved = run.optimizer:state_dict()
      edit(saved.state)
      return function() run.optimizer:load_state_dict(saved) end
    end
    fails(load_with(function(state) state[1].exp_avg_sq = nil end), "parameter 1 has no exp_avg_sq")
    fails(load_with(function(state) state[2].step = nil end), "parameter 2 has no step")
    fails(load_with(function(state) state["1"] = state[1] end), 'parameter "1"')
    local step, lambda = runs.schedulers[1](run.optimizer), runs.schedulers[3](run.optimizer)
    fails(function() lambda:load_state_dict(step:state_dict()) end, "step_size", "LambdaLR")
  end)
end)
