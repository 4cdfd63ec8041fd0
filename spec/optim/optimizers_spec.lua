local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local optim, same, close, fails = tocha.optim, helpers.same, helpers.close, helpers.fails

local function each_record(library, declare)
  for line in io.lines("spec/optim/recorded.txt") do
    local record = line:find('^{"') and assert(load("return " .. line))()
    if record and library[record[1]] then
      declare(line:match('^{"(.-}), {[-%d]'):gsub('", ', " "), table.unpack(record))
    end
  end
end

local function parameter(device, dtype)
  return tocha.tensor({ 1.5, -0.5, 0, 3 }, { device = device, dtype = dtype or "float64", requires_grad = true })
end

local function train(optimizer, x, first, last)
  for step = first, last do
    optimizer:zero_grad();
    ((x * step):sin() * x):sum():backward()
    optimizer:step()
  end
end

helpers.each_device("an optimizer", function(device)
  each_record(optim, function(label, name, settings, expected)
    it("moves a parameter as PyTorch's " .. label .. " does", function()
      for dtype, tolerance in pairs { float64 = 1e-11, float32 = 1e-4 } do
        local x = parameter(device, dtype)
        train(optim[name]({ x }, settings), x, 1, 6)
        close(expected, x, tolerance, dtype)
      end
    end)

    it("resumes " .. label .. " from its state, bit for bit", function()
      local x = parameter(device)
      local first = optim[name]({ x }, settings)
      train(first, x, 1, 3)
      local y = x:detach():clone():requires_grad_()
      local second = optim[name] { y }
      second:load_state_dict(first:state_dict())
      train(first, x, 4, 6)
      train(second, y, 4, 6)
      same(x, y)
    end)
  end)

  it("gives a long, strided parameter what it gives each element", function()
    local start = parameter(device, "float32")
    local long = start:detach():expand(5001, 4):contiguous().T:requires_grad_()
    train(optim.Adam({ start }, 0.1), start, 1, 2)
    train(optim.Adam({ long }, 0.1), long, 1, 2)
    close(start:detach():expand(5001, 4).T, long:detach())
  end)

  it("computes a half's step in float32", function()
    local x = parameter(device, "bfloat16")
    x.grad = tocha.ones_like(x)
    optim.Adam({ x }, 0.25):step()
    same({ 1.25, -0.75, -0.25, 2.75 }, x)
  end)

  it("gives each group its own settings, and skips what has no gradient", function()
    local x, y, idle = parameter(device), parameter(device), parameter(device)
    local optimizer = optim.SGD({ { params = { x, idle } }, { params = y, lr = 2 } }, { lr = 1, weight_decay = 0 });
    (x + y):sum():backward()
    optimizer:step()
    same({ 0.5, -0.5, 1.5 }, { x:item(1), y:item(1), idle:item(1) })
  end)

  it("makes a graph that saved the old parameter an error", function()
    local x = parameter(device)
    local loss = (x * x):sum()
    loss:backward { retain_graph = true }
    optim.SGD({ x }, 0.1):step()
    fails(function() loss:backward() end, "mul", "in place")
  end)

  it("loads state from the CPU onto its parameter's device", function()
    local x, y = parameter("cpu"), parameter(device, "float32")
    local first, second = optim.Adam { x }, optim.Adam { y }
    train(first, x, 1, 1)
    second:load_state_dict(first:state_dict())
    local average = second.state[y].exp_avg
    assert.same({ device, "float32", 1 }, { average.device, average.dtype, second.state[y].step })
  end)
end)

describe("an optimizer", function()
  it("takes settings by position, in PyTorch's order", function()
    local group = optim.Adam({ parameter() }, 0.5, { 0.1, 0.2 }).param_groups[1]
    assert.same({ 0.5, { 0.1, 0.2 }, 1e-8 }, { group.lr, group.betas, group.eps })
  end)

  it(
    "has PyTorch's defaults in AdamW and RMSprop",
    function()
      assert.same(
        { 0.01, 0.99 },
        { optim.AdamW({ parameter() }).defaults.weight_decay, optim.RMSprop({ parameter() }).defaults.alpha }
      )
    end
  )

  it("drops gradients, or zeroes them on request", function()
    local x = parameter()
    local optimizer = optim.SGD { x }
    x:sum():backward()
    optimizer:zero_grad { set_to_none = false }
    same({ 0, 0, 0, 0 }, x.grad)
    optimizer:zero_grad()
    assert.is_nil(x.grad)
  end)

  it("runs a closure with gradients on, and returns its result", function()
    local x = parameter()
    local _ <close> = tocha.no_grad()
    local result = optim.SGD({ x }, 1):step(function()
      x:sum():backward()
      return "loss"
    end)
    assert.same({ "loss", 0.5 }, { result, x:item(1) })
  end)

  it(
    "prints its settings",
    function()
      assert.matches(
        "1 parameters: lr = 0.5, betas = {0.9, 0.999}",
        tostring(optim.Adam({ parameter() }, 0.5)),
        1,
        true
      )
    end
  )

  it("names what is wrong with its parameters and settings, at the caller's line", function()
    local x = parameter()
    fails(function() optim.SGD {} end, "SGD", "parameters", "optimizers_spec.lua")
    fails(function() optim.SGD(x) end, "{t}")
    fails(function() optim.SGD { x, 5 } end, "parameter 2")
    fails(function() optim.SGD { x * 2 } end, "result of an operation")
    fails(function() optim.SGD { x, x:cpu() } end, "twice")
    fails(function() optim.SGD({ x }, { learning_rate = 1 }) end, "learning_rate", "lr")
    fails(function() optim.SGD { { params = { x }, rate = 1 } } end, "rate", "momentum")
    fails(function() optim.SGD({ x }, -1) end, "lr", "-1")
    fails(function() optim.SGD({ x }, 0 / 0) end, "lr")
    fails(function() optim.SGD({ x }, { nesterov = true }) end, "momentum")
    fails(function() optim.Adam({ x }, { betas = { 0.9, 1 } }) end, "betas")
    fails(function() optim.Adam({ x }).step() end, "colon")
  end)

  it("lets a program that schedules by hand keep its base rate and its epoch", function()
    local optimizer = optim.SGD({ parameter() }, 0.5)
    optimizer.epoch, optimizer.param_groups[1].base_lr = 3, 0.5
    assert.equal(0.5, optimizer:state_dict().param_groups[1].base_lr)
  end)

  it("refuses a table of which it would pass over a part, but takes an empty group", function()
    local x, y = parameter(), parameter()
    fails(function() optim.SGD { x, lr = 1 } end, 'the key "lr"', "optimizers_spec.lua")
    fails(function() optim.SGD { { params = { x, bias = y } } } end, 'the key "bias"')
    fails(function() optim.SGD { { params = x }, nil, { params = y } } end, "nothing at 2")
    fails(function() optim.SGD(tocha.nn.Sequential(tocha.nn.Linear(1, 1))) end, "model:parameters()", "a module")
    same(2, #optim.SGD({ { params = x }, { params = {} } }).param_groups)
  end)

  it("changes no parameter and no state when a later parameter cannot be updated", function()
    for _, name in ipairs { "SGD", "Adam", "RMSprop" } do
      local x, y = parameter(), tocha.ones(1):expand(2):detach():requires_grad_()
      local optimizer, cost = optim[name] { x, y }, x:sum() + y:sum()
      cost:backward()
      fails(function() optimizer:step() end, "step", "expanded", "optimizers_spec.lua")
      y:free()
      fails(function() optimizer:step() end, "freed")
      same(parameter(), x)
      assert.is_nil(next(optimizer.state))
    end
  end)

  it("changes no parameter when a later group's setting has gone bad", function()
    local x, y = parameter(), parameter()
    local optimizer = optim.SGD { { params = x }, { params = y } }
    x:sum():backward()
    optimizer.param_groups[2].lr = "fast"
    fails(function() optimizer:step() end, "lr", "fast")
    same(parameter(), x)
  end)

  it("changes nothing when a state does not fit", function()
    local x, y, short = parameter(), parameter(), tocha.ones(2, { requires_grad = true })
    local other, optimizer = optim.Adam({ y, short }, 0.5), optim.Adam { x, parameter() };
    (y:sum() + short:sum()):backward()
    other:step()
    fails(function() optimizer:load_state_dict(other:state_dict()) end, "shape {2}", "parameter 2", "{4}")
    fails(function() optimizer:load_state_dict(optim.Adam({ y }):state_dict()) end, "2 parameters")
    fails(function() optimizer:load_state_dict(optim.SGD({ y, short }):state_dict()) end, "betas")
    assert.same({ 1e-3, {} }, { optimizer.param_groups[1].lr, optimizer.state })
  end)
end)

describe("a scheduler", function()
  local function rates(optimizer, scheduler, count)
    local seen = {}
    for i = 1, count do
      seen[i] = optimizer.param_groups[1].lr
      same({ seen[i] }, scheduler:get_last_lr())
      scheduler:step()
    end
    return seen
  end

  local function fresh() return optim.SGD({ parameter() }, 0.8) end

  --- Settings that a loaded state replaces.
  local OTHERS = setmetatable(
    { MultiStepLR = { 1 }, ConstantLR = 1, LinearLR = 1, OneCycleLR = { max_lr = 9, total_steps = 99 } },
    { __index = function() return 100 end }
  )

  each_record(optim.lr_scheduler, function(label, name, settings, expected)
    it("sets the rates of PyTorch's " .. label .. ", and resumes them", function()
      local first, second = fresh(), fresh()
      local scheduler, resumed =
        optim.lr_scheduler[name](first, settings), optim.lr_scheduler[name](second, OTHERS[name])
      close({ table.unpack(expected, 1, 4) }, rates(first, scheduler, 4), 1e-12)
      resumed:load_state_dict(scheduler:state_dict())
      close({ table.unpack(expected, 5) }, rates(second, resumed, 6), 1e-12)
    end)
  end)

  it("schedules a group that is added later, or says that it has no lambda", function()
    local optimizer = optim.SGD({ parameter() }, 1)
    local halving = optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    local constant = optim.lr_scheduler.LambdaLR(optimizer, function() return 1 end)
    optimizer:add_param_group { params = parameter(), lr = 4 }
    halving:step()
    same({ 0.5, 2, 4 }, { optimizer.param_groups[1].lr, optimizer.param_groups[2].lr, halving.base_lrs[2] })
    fails(function() constant:step() end, "group 2", "lr_lambdas")
  end)

  it("passes 0 to a lambda first, and takes one for each group", function()
    local optimizer = fresh()
    same({ 0, 0.8, 1.6 }, rates(optimizer, optim.lr_scheduler.LambdaLR(optimizer, function(epoch) return epoch end), 3))
    optimizer = optim.SGD({ { params = parameter() }, { params = parameter() } }, 1)
    same({ 1, 0 }, optim.lr_scheduler.LambdaLR(optimizer, { math.cos, math.sin }):get_last_lr())
  end)

  it("names what is wrong with its arguments", function()
    fails(function() optim.lr_scheduler.StepLR({}, 1) end, "StepLR", "optimizer")
    fails(function() optim.lr_scheduler.StepLR(fresh(), 0) end, "step_size")
    fails(function() optim.lr_scheduler.CosineAnnealingLR(fresh()) end, "T_max")
    fails(function() optim.lr_scheduler.StepLR(fresh(), 1, { last_epoch = 3 }) end, "initial_lr")
    fails(function() optim.lr_scheduler.LambdaLR(fresh(), tostring) end, "must return a number")
    fails(function() optim.lr_scheduler.StepLR(fresh(), 1):load_state_dict {} end, "StepLR")
  end)
end)
