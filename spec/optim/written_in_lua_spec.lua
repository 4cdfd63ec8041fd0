-- Optimizers whose step is written in Lua, and averages of weights.
local helpers = require "spec.support.helpers"
local recorded = require "spec.nn.recorded"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local nn, optim, same, close, fails = tocha.nn, tocha.optim, helpers.same, helpers.close, helpers.fails
local swa = optim.swa_utils

local function through_file(value)
  local name = os.tmpname()
  tocha.save(value, name .. ".safetensors")
  local loaded = tocha.load(name .. ".safetensors")
  os.remove(name .. ".safetensors")
  os.remove(name)
  return loaded
end

helpers.each_device("LBFGS", function(device)
  local function valley(settings, dtype)
    local options = { dtype = dtype or "float64", device = device, requires_grad = true }
    local x, y = tocha.tensor({ -1.2, 0.5 }, options), tocha.tensor({ 1, -0.3 }, options)
    local optimizer = optim.LBFGS({ x, y }, settings)
    local function closure()
      optimizer:zero_grad()
      local loss = ((1 - x) ^ 2 + 10 * (y - x ^ 2) ^ 2):sum()
      loss:backward()
      return loss
    end
    return { x = x, y = y, optimizer = optimizer, step = function() return optimizer:step(closure) end }
  end

  for i, record in ipairs(recorded.with("minimized", "spec/optim/recorded.txt")) do
    it("takes PyTorch's steps, and resumes them from a file bit for bit: case " .. i, function()
      local run, resumed = valley(record.settings), valley()
      close(10.051, run.step():item(), 1e-12)
      resumed.optimizer:load_state_dict(tocha.to(through_file(run.optimizer:state_dict()), device))
      resumed.x.data:copy_(run.x.data)
      resumed.y.data:copy_(run.y.data)
      for _, step in ipairs { run.step, run.step, resumed.step, resumed.step } do
        step()
      end
      close(
        record.minimized,
        { run.optimizer.state[run.x].func_evals, table.unpack(tocha.cat({ run.x, run.y }):totable()) },
        1e-8
      )
      helpers.alike({ run.x, run.y }, { resumed.x, resumed.y })
    end)
  end

  it("finds the minimum in float32, and comes near it in bfloat16", function()
    for dtype, tolerance in pairs { float32 = 1e-3, bfloat16 = 0.1 } do
      local run = valley({ max_iter = 60, line_search_fn = "strong_wolfe" }, dtype)
      run.step()
      close({ 1, 1 }, run.x:totable(), tolerance, dtype)
    end
  end)

  it("backs away from a step whose loss is NaN", function()
    local x = tocha.tensor({ 3.0 }, { device = device, requires_grad = true })
    local optimizer = optim.LBFGS({ x }, { lr = 50, max_eval = 99, line_search_fn = "strong_wolfe" })
    optimizer:step(function()
      optimizer:zero_grad()
      local loss = (x - x:log()):sum()
      loss:backward()
      return loss
    end)
    close({ 1 }, x:totable(), 1e-2)
  end)

  it("needs a closure that gives the loss, and one group", function()
    local optimizer = valley().optimizer
    fails(function() optimizer:step() end, "LBFGS needs a closure")
    fails(function()
      optimizer:step(function() end)
    end, "must return the loss")
    fails(function() optimizer:add_param_group { params = tocha.ones(1) } end, "one group")
  end)
end)

--- The mean of all the gradients so far, as a direction.
local Mean = optim.Optimizer:extend("Mean")

function Mean:init(params, lr) optim.Optimizer.init(self, params, { lr = lr or 0.5, range = { -1, 1 } }) end

function Mean:step()
  local _ <close> = tocha.no_grad()
  for _, group in ipairs(self.param_groups) do
    for _, p in ipairs(group.params) do
      local state = self.state[p]
      state.count, state.sums = (state.count or 0) + 1, state.sums or { tocha.zeros_like(p) }
      p:sub_(group.lr * (state.sums[1]:add_(p.grad) / state.count):clamp(table.unpack(group.range)))
    end
  end
end

helpers.each_device("an optimizer of one's own", function(device)
  local function start()
    local run = runs.start(runs.optimizers[1], "float32", device)
    run.optimizer = Mean { { params = run.model.a }, { params = run.model.b, lr = 0.25, note = "any key" } }
    run.scheduler = optim.lr_scheduler.ExponentialLR(run.optimizer, 0.5)
    return run
  end

  it("has groups, a state for each parameter, a schedule and a text", function()
    local run = runs.train(start(), 1, 2)
    same({ 0.625, 2.078125 }, run.model.b:totable())
    same(Mean, getmetatable(run.optimizer))
    assert.matches("^Mean\n  group 1, 1 parameters: lr = 0.125, range = {%-1, 1}\n", tostring(run.optimizer))
  end)

  it("resumes exactly from a file, and its state follows a module's move", function()
    local run, resumed = runs.train(start(), 1, 2), start()
    for part, saved in pairs(tocha.to(through_file(runs.state_dicts(run)), device)) do
      resumed[part]:load_state_dict(saved)
    end
    assert.same(runs.snapshot(runs.train(run, 3, 5)), runs.snapshot(runs.train(resumed, 3, 5)))
    resumed.model:to("cpu", "float64")
    local sum = resumed.optimizer.state[resumed.model.a].sums[1]
    same({ "cpu", "float64" }, { sum.device, sum.dtype })
  end)

  it("steps as ever under a GradScaler and cuda.graphed", function()
    local function train(wrap, scaler, values)
      local run = start()
      local step = wrap(function(x)
        run.model:zero_grad()
        scaler:scale((run.model.a:square() * x):sum() + run.model.b:sum()):backward()
        scaler:step(run.optimizer)
        scaler:update()
      end)
      for _, value in ipairs(values) do
        step(tocha.tensor(value, { device = device }))
        if value < math.huge then run.scheduler:step() end
      end
      return runs.snapshot(run)
    end
    local plain, values = tocha.amp.GradScaler(device, { enabled = false }), { 0.1, 0.2, 0.1, 0.3, 0.2, 0.1, 0.2, 0.1 }
    local expected = train(function(fn) return fn end, plain, values)
    assert.same(expected, train(tocha.cuda.graphed, plain, values))
    table.insert(values, 3, math.huge)
    assert.same(expected, train(function(fn) return fn end, tocha.amp.GradScaler(device), values))
  end)

  it("is told what it lacks", function()
    local Bare = optim.Optimizer:extend("Bare")
    fails(function() Bare({ tocha.ones(1) }):step() end, "Bare", "define function Bare:step()")
    function Bare.init() end
    fails(function() Bare { tocha.ones(1) } end, "must call optim.Optimizer.init")
  end)
end)

helpers.each_device("an averaged model", function(device)
  local function model() return nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1d(1)):to(device) end

  local function feed(average, source, values)
    for _, value in ipairs(values) do
      source[1].weight.data:fill_(value)
      source[2].running_mean:fill_(value)
      average:update_parameters(source)
    end
    return { average.module[1].weight:item(), average.module[2].running_mean:item(), average.n_averaged:item() }
  end

  it("has the mean, a moving average or the program's own, with or without buffers", function()
    local function largest(a, b) return a:maximum(b) end
    local function add_each(averages, newest)
      for i, t in ipairs(averages) do
        t:add_(newest[i])
      end
    end
    for options, expected in pairs {
      [{}] = { 5, 1, 3 },
      [{ use_buffers = true, multi_avg_fn = swa.get_swa_multi_avg_fn() }] = { 5, 5, 3 },
      [{ multi_avg_fn = swa.get_ema_multi_avg_fn(0.75) }] = { 5.875, 1, 3 },
      [{ avg_fn = swa.get_ema_avg_fn(0.75) }] = { 5.875, 1, 3 },
      [{ avg_fn = function(...) return swa.get_swa_avg_fn()(...) end }] = { 5, 1, 3 },
      [{ avg_fn = largest, use_buffers = true }] = { 8, 8, 3 },
      [{ multi_avg_fn = add_each }] = { 15, 1, 3 },
    } do
      close(expected, feed(swa.AveragedModel(model(), options), model(), { 8, 6, 1 }))
    end
    close({ 5, 1, 3 }, feed(swa.AveragedModel(model():bfloat16()), model():bfloat16(), { 8, 6, 1 }))
  end)

  it("averages complex weights", function()
    local source = nn.ParameterList { tocha.zeros(1, { dtype = "complex64", device = device }) }
    local average = swa.AveragedModel(source)
    for value = 1, 3 do
      source[1].data:fill_(value * tocha.i)
      average:update_parameters(source)
    end
    close({ 2 }, average.module[1].imag:totable())
  end)

  it("resumes from its state dict, and goes on inside cuda.graphed", function()
    local first, second, source = swa.AveragedModel(model()), swa.AveragedModel(model()), model()
    feed(first, source, { 8, 6 })
    second:load_state_dict(through_file(first:state_dict()))
    local update = tocha.cuda.graphed(function() second:update_parameters(source) end)
    for value = 1, 4 do
      feed(first, source, { value })
      update()
    end
    helpers.alike(first:state_dict(), second:state_dict())
    same(4, second:state_dict()["module.0.weight"]:item())
  end)

  it("gets the statistics of a loader from update_bn", function()
    local average = swa.AveragedModel(nn.BatchNorm1d(1):to(device)):eval()
    local x = tocha.tensor { { 1.0 }, { 3 }, { 4 }, { 8 } }
    for _, loader in ipairs { tocha.data.DataLoader(tocha.data.TensorDataset(x, x), 2), x:split(2) } do
      swa.update_bn(loader, average, device)
      close({ 4, 5, 0.1 }, { average.module.running_mean[1], average.module.running_var[1], average.module.momentum })
      same(false, average.module.training)
    end
  end)
end)
