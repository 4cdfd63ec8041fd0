-- Schedulers that take an argument, hold others or set momenta, and the resuming of every kind.
local helpers = require "spec.support.helpers"
local recorded = require "spec.nn.recorded"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local optim, same, close, fails = tocha.optim, helpers.same, helpers.close, helpers.fails
local schedulers = optim.lr_scheduler

local function records(field) return recorded.with(field, "spec/optim/recorded.txt") end
local function sgd() return optim.SGD({ tocha.ones(1) }, 0.8) end

local function in_sequence(optimizer, last_epoch)
  local parts = {
    schedulers.LinearLR(optimizer, 0.1, { total_iters = 3 }),
    schedulers.CosineAnnealingLR(optimizer, 4, 0.1),
    schedulers.ConstantLR(optimizer, 0.25, 1),
    schedulers.StepLR(optimizer, 2, 0.5),
  }
  return schedulers.SequentialLR(optimizer, parts, { 3, 6, 8 }, last_epoch)
end

local KINDS = {
  MultiStepLR = function(optimizer) return schedulers.MultiStepLR(optimizer, { 2, 5 }) end,
  ExponentialLR = function(optimizer) return schedulers.ExponentialLR(optimizer, 0.7) end,
  LinearLR = schedulers.LinearLR,
  ConstantLR = schedulers.ConstantLR,
  CosineAnnealingWarmRestarts = function(optimizer) return schedulers.CosineAnnealingWarmRestarts(optimizer, 2, 2) end,
  OneCycleLR = function(optimizer) return schedulers.OneCycleLR(optimizer, { 0.1, 0.2 }, { total_steps = 9 }) end,
  ReduceLROnPlateau = function(optimizer)
    return schedulers.ReduceLROnPlateau(optimizer, { patience = 1, cooldown = 1 })
  end,
  SequentialLR = in_sequence,
}

local function step_scheduler(name, run, step)
  run.scheduler:step(table.unpack { name == "ReduceLROnPlateau" and math.abs(step - 2) or nil })
end

describe("a schedule", function()
  local scratch = require("spec.support.scratch")()

  for i, record in ipairs(records("driven")) do
    it(("follows PyTorch's %s for the arguments of its steps (case %d)"):format(record.driven, i), function()
      local scheduler = schedulers[record.driven](sgd(), record.settings)
      for step, given in ipairs(record.given) do
        scheduler:step(step % 2 == 0 and given or tocha.tensor(given, { dtype = "float64" }))
        close(record.rates[step], scheduler.optimizer.param_groups[1].lr, 1e-12, "step " .. step)
      end
    end)
  end

  it("goes through others as PyTorch's SequentialLR does, from any epoch", function()
    local scheduler = in_sequence(sgd())
    close({ 0.08 }, scheduler:get_last_lr(), 1e-12)
    for step, rate in ipairs(records("sequential")[1].sequential) do
      scheduler:step()
      close({ rate }, scheduler:get_last_lr(), 1e-12, "step " .. step)
      close(rate, in_sequence(sgd(), step - 1).optimizer.param_groups[1].lr, 1e-12)
    end
  end)

  it("cycles Adam's first beta and SGD's momentum as PyTorch's OneCycleLR does, and then ends", function()
    local adam, plain = optim.Adam { tocha.ones(1) }, sgd()
    local first, second = schedulers.OneCycleLR(adam, 1, 10), schedulers.OneCycleLR(plain, 1, 10)
    for _, momentum in ipairs(records("momenta")[1].momenta) do
      first:step()
      second:step()
      close({ { momentum, 0.999 }, momentum }, { adam.param_groups[1].betas, plain.param_groups[1].momentum }, 1e-12)
    end
    first:step()
    fails(function() first:step() end, "OneCycleLR", "10 total_steps")
  end)

  it("counts a metric that is NaN as no better, and reads a loss that has a history", function()
    local scheduler = schedulers.ReduceLROnPlateau(sgd(), { patience = 0, factor = 0.5 })
    scheduler:step(tocha.ones(1, { requires_grad = true }) * 2)
    scheduler:step(0 / 0)
    same({ 2, 0.4 }, { scheduler.best, scheduler:get_last_lr()[1] })
    same({ 0.4 }, schedulers.LambdaLR(scheduler.optimizer, math.cos):get_last_lr())
  end)

  for name, make in pairs(KINDS) do
    it("of " .. name .. " resumes exactly from a file, at any step and in any order", function()
      local function start() return runs.start(runs.optimizers[4], "float32", "cpu") end
      local function train(run, first, last)
        for step = first, last do
          runs.set_gradients(run, step)
          run.optimizer:step()
          step_scheduler(name, run, step)
        end
        return runs.snapshot(run)
      end
      local unbroken, expected = start(), nil
      unbroken.scheduler = make(unbroken.optimizer)
      for step = 1, 9 do
        tocha.save(runs.state_dicts(unbroken), ("%s/%d.safetensors"):format(scratch.folder, step))
        expected = train(unbroken, step, step)
      end
      for step = 1, 9 do
        local saved = tocha.to(tocha.load(("%s/%d.safetensors"):format(scratch.folder, step)), "cpu")
        for _, order in ipairs { "make optimizer scheduler", "make scheduler optimizer", "optimizer make scheduler" } do
          local run = start()
          for part in (order .. " model"):gmatch("%S+") do
            if part == "make" then run.scheduler = make(run.optimizer) end
            if part ~= "make" then run[part]:load_state_dict(saved[part]) end
          end
          assert.same(expected, train(run, step, 9), order .. " before step " .. step)
        end
      end
    end)
  end

  it("names what is wrong with its arguments", function()
    local optimizer = sgd()
    local linear, plateau = schedulers.LinearLR(optimizer), schedulers.ReduceLROnPlateau(optimizer)
    fails(function() plateau:step() end, "ReduceLROnPlateau", "metrics", "validation loss")
    fails(function() schedulers.MultiStepLR(optimizer, { 1.5 }) end, "milestones", "integers")
    fails(function() schedulers.OneCycleLR(optimizer, 1) end, "total_steps")
    fails(function() schedulers.OneCycleLR(optimizer, { 1, 2 }, 5) end, "max_lr has 2 numbers for 1")
    fails(function() schedulers.OneCycleLR(optim.Adagrad { tocha.ones(1) }, 1, 5) end, "cycle_momentum")
    fails(function() schedulers.SequentialLR(optimizer, { linear, linear }, { 1, 2 }) end, "milestone between")
    fails(function() schedulers.SequentialLR(sgd(), { linear, linear }, { 1 }) end, "another optimizer")
    fails(function() schedulers.SequentialLR(optimizer, { linear, plateau }, { 1 }) end, "ReduceLROnPlateau")
    fails(function() schedulers.ConstantLR(optimizer):load_state_dict(linear:state_dict()) end, "not a ConstantLR's")
  end)
end)

helpers.with_gpus(1, "a schedule inside cuda.graphed", function(gpu)
  for _, name in ipairs { "OneCycleLR", "SequentialLR", "CosineAnnealingWarmRestarts" } do
    it("goes on as without it: " .. name, function()
      local function train(wrap)
        local run = runs.start(runs.optimizers[4], "float32", gpu)
        run.scheduler = KINDS[name](run.optimizer)
        local step = wrap(function()
          run.optimizer:zero_grad();
          (run.model.a:square():sum() + run.model.b:sum()):backward()
          run.optimizer:step()
          run.scheduler:step()
        end)
        for _ = 1, 9 do
          step()
        end
        return run
      end
      local expected, actual = train(function(fn) return fn end), nil
      helpers.costs({ graph_launches = 8 }, function() actual = train(tocha.cuda.graphed) end)
      assert.same(runs.snapshot(expected), runs.snapshot(actual))
    end)
  end
end)
