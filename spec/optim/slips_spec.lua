local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local optim, same, fails = tocha.optim, helpers.same, helpers.fails

local function parameter() return tocha.ones(1, { requires_grad = true }) end

local function setting(target, key)
  return function() target[key] = 0.5 end
end

describe("a setting that nothing would read", function()
  local optimizer = optim.Adam { parameter() }
  local group, scheduler = optimizer.param_groups[1], optim.lr_scheduler.CosineAnnealingLR(optimizer, 4)

  it("is an error that names its place", function()
    for _, target in ipairs { optimizer, optimizer.param_groups, scheduler } do
      fails(setting(target, "lr"), "optimizer.param_groups[i].lr", "slips_spec.lua")
    end
    fails(function() return optimizer.lr end, "optimizer.param_groups[i].lr")
    fails(setting(optimizer, "weight_decay"), "param_groups[i].weight_decay")
    fails(setting(group, "learningRate"), "param_groups[i].lr")
    fails(setting(group, "beta1"), "param_groups[i].betas")
    fails(setting(group, "momentum"), "no setting momentum", "betas")
    fails(setting(optimizer.param_groups, 0), "counted from 1")
    fails(setting(scheduler, "t_max"), "scheduler.T_max")
    fails(setting(scheduler, "gamma"), "no setting gamma")
    fails(setting(optim.lr_scheduler.LambdaLR(optimizer, math.cos), "lr_lambda"), "scheduler.lr_lambdas")
  end)

  it("is told from the program's own fields", function()
    optimizer.label, group.lr_scale, group.name, scheduler.note = "first", 0.5, "head", true
    same({ "first", 0.5, "head", true }, { optimizer.label, group.lr_scale, group.name, scheduler.note })
    assert.is_nil(optimizer.unknown)
  end)
end)

describe("an optimizer", function()
  it("names the cure for habits of Python's", function()
    local x = parameter()
    local optimizer = optim.Adam { x }
    fails(function() optimizer:step(x:sum()) end, "step: ", "backward")
    fails(function() optimizer:zero_grad(0) end, "true or false")
    fails(function() optimizer:load_state_dict(optimizer) end, "state_dict gives")
    fails(function() optim.RMSprop({ x }, { alpha = 2 }) end, "alpha")
    optimizer.param_groups[1].betas[0] = 0.5
    fails(function() optimizer:step() end, "betas[0]")
  end)

  it("starts afresh when it is given an empty state", function()
    local x = parameter()
    local optimizer = optim.Adam { x }
    x.grad = tocha.ones(1)
    optimizer:step()
    optimizer.state = {}
    optimizer:step()
    same(1, optimizer.state[x].step)
  end)

  it("is passed on as it is by tocha.to, and so is a scheduler", function()
    local optimizer = optim.SGD { parameter() }
    local scheduler = optim.lr_scheduler.StepLR(optimizer, 1)
    local moved = tocha.to({ optimizer, scheduler }, "cpu")
    assert.is_true(rawequal(moved[1], optimizer) and rawequal(moved[2], scheduler))
  end)

  it("knows a parameter that it holds after that has moved, and forgets one that is taken out", function()
    local model = tocha.nn.Linear(1, 1)
    local optimizer = optim.SGD { { params = model.weight }, { params = model.bias } }
    model:double()
    fails(function() optimizer:add_param_group { params = model.weight:cpu() } end, "twice")
    table.remove(optimizer.param_groups)
    optimizer:add_param_group { params = model.bias }
    same(2, #optimizer.param_groups)
  end)

  it("does ten times the work for ten times the groups", function()
    local function instructions(count)
      local groups, counted = {}, 0
      for i = 1, count do
        groups[i] = { params = parameter() }
        groups[i].params.grad = tocha.ones(1)
      end
      debug.sethook(function() counted = counted + 1 end, "", 100)
      local optimizer = optim.Adam(groups)
      local scheduler = optim.lr_scheduler.StepLR(optimizer, 1)
      optimizer:step()
      optimizer:load_state_dict(optimizer:state_dict())
      scheduler:load_state_dict(scheduler:state_dict())
      debug.sethook()
      return counted
    end
    assert.is_true(instructions(600) < 11 * instructions(60))
  end)
end)

describe("a scheduler", function()
  it("prints where it is, and checks a setting that is changed by hand", function()
    local scheduler = optim.lr_scheduler.StepLR(optim.SGD({ parameter() }, 1), 1)
    scheduler.gamma = 0.5
    scheduler:step()
    same("StepLR at epoch 1: lr = {0.5}", tostring(scheduler))
    scheduler.step_size = 0
    fails(function() scheduler:step() end, "step_size must be")
  end)
end)
