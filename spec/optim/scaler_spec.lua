local helpers = require "spec.support.helpers"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local GradScaler, same, fails = tocha.amp.GradScaler, helpers.same, helpers.fails

--- A loss whose gradients are those of `runs.set_gradients`, or with `spoiler` in the last of them.
local function loss_of(run, step, spoiler)
  runs.set_gradients(run, step)
  local a, b = run.model.a, run.model.b
  local of_a, of_b = a.grad, b.grad
  if spoiler then of_b[-1] = spoiler end
  run.optimizer:zero_grad()
  return (a * of_a):sum():float() + (b * of_b):sum():float():to(a.device)
end

local function iterate(run, scaler, step, spoiler)
  scaler:scale(loss_of(run, step, spoiler)):backward()
  scaler:step(run.optimizer)
  scaler:update()
end

local function weight(device) return tocha.ones(2, { device = device, requires_grad = true }) end

local function check_skips(start, device)
  local run, expected, scaler = start(), start(), GradScaler(device, { init_scale = 1024 })
  iterate(run, scaler, 9, math.huge)
  iterate(run, scaler, 1)
  iterate(run, scaler, 9, 0 / 0)
  iterate(run, scaler, 2)
  assert.same(runs.snapshot(runs.train(expected, 1, 2)), runs.snapshot(run))
  iterate(run, scaler, 9, -math.huge)
  assert.same(runs.snapshot(runs.train(expected, 3, 3)), runs.snapshot(runs.train(run, 3, 3)))
  same(128, scaler:get_scale())
end

helpers.each_device("a GradScaler", function(device)
  if device == helpers.gpus[2] then return end

  for _, case in ipairs { runs.optimizers[2], runs.optimizers[4], runs.optimizers[6], runs.optimizers[7] } do
    it("leaves no trace of the steps of " .. case.label .. " that it skips", function()
      check_skips(function() return runs.start(case, "float32", device) end, device)
    end)
  end

  it("leaves no state after a first step that it skips, and no momentum that was to start", function()
    local run, scaler = runs.start({ "SGD", { dampening = 0.5 } }, "bfloat16", device), GradScaler(device, 2)
    iterate(run, scaler, 1, math.huge)
    assert.is_nil(next(run.optimizer.state))
    iterate(run, scaler, 1)
    run.optimizer.param_groups[1].momentum = 0.5
    local before = runs.snapshot(run)
    iterate(run, scaler, 2, math.huge)
    assert.same(before, runs.snapshot(run))
    iterate(run, scaler, 2)
    same(run.model.a.grad:float(), run.optimizer.state[run.model.a].momentum_buffer)
  end)

  it("lowers its scale after a skip, and raises it after enough good steps in a row", function()
    local run, scales = runs.start({ "SGD" }, "float32", device), {}
    local scaler = GradScaler(device, { init_scale = 8, growth_factor = 4, backoff_factor = 0.25, growth_interval = 2 })
    for i, spoiler in ipairs { false, math.huge, false, false, false, false } do
      iterate(run, scaler, 1, spoiler)
      scales[i] = scaler:get_scale()
    end
    same({ 8, 2, 2, 8, 8, 32 }, scales)
  end)

  it("does not grow to infinity, and takes a new scale", function()
    local x, scaler = weight(device), GradScaler(device, { init_scale = 2 ^ 127, growth_interval = 1 })
    scaler:scale(x:sum()):backward()
    scaler:step(tocha.optim.SGD({ x }, 0))
    scaler:update()
    same(2 ^ 127, scaler:get_scale())
    scaler:update(3)
    same(3, scaler:get_scale())
    scaler:update { new_scale = tocha.tensor({ 5.0 }, { device = device }) }
    local results = scaler:scale { x:sum(), { x, tocha.ones(1) } }
    same({ 10, { 5, 5 }, { 5 } }, { results[1]:item(), results[2][1]:totable(), results[2][2]:totable() })
  end)

  it("unscales once for clipping, and judges each optimizer by its own gradients", function()
    local x, y, scaler = weight(device), weight(device), GradScaler(device)
    local first, second = tocha.optim.SGD({ x }, 1), tocha.optim.SGD({ y }, 1)
    scaler:scale((x * 3):sum() + (y * 1e38):sum()):backward()
    helpers.costs({ waits = 0 }, function()
      scaler:unscale_(first)
      tocha.nn.utils.clip_grad_value_(x, 2)
      scaler:step(first)
      scaler:step(second)
      scaler:update()
    end)
    same({ { -1, -1 }, { 1, 1 } }, tocha.stack { x, y })
    same(32768, scaler:get_scale())
  end)

  it("resumes from a file, with its optimizer, bit for bit", function()
    local run = runs.start(runs.optimizers[4], "float32", device)
    local scaler = GradScaler(device, { init_scale = 4, growth_interval = 3 })
    iterate(run, scaler, 1, math.huge)
    iterate(run, scaler, 2)
    local path, resumed = os.tmpname() .. ".safetensors", runs.start(runs.optimizers[4], "float32", device)
    finally(function() return os.remove(path), os.remove(path:sub(1, -13)) end)
    tocha.save({ run = runs.state_dicts(run), scaler = scaler:state_dict() }, path)
    local saved, other = tocha.load(path), GradScaler(device)
    assert.same(
      { scale = 2, growth_factor = 2, backoff_factor = 0.5, growth_interval = 3, _growth_tracker = 1 },
      saved.scaler
    )
    resumed.model:load_state_dict(saved.run.model)
    resumed.optimizer:load_state_dict(saved.run.optimizer)
    other:load_state_dict(saved.scaler)
    for step = 3, 4 do
      iterate(run, scaler, step)
      iterate(resumed, other, step)
    end
    assert.same({ runs.snapshot(run), 4 }, { runs.snapshot(resumed), other:get_scale() })
    other:load_state_dict(saved.scaler)
    assert.same(saved.scaler, other:state_dict())
  end)

  it("steps an optimizer of the program's own, and gives its result", function()
    local x, scaler, seen = weight(device), GradScaler(device), {}
    local optimizer = { param_groups = { { params = { x } } } }
    function optimizer.step(_, note) return note, table.insert(seen, x.grad:totable()) end
    for factor, result in pairs { [math.huge] = false, [3] = "note" } do
      x.grad = nil
      scaler:scale((x * factor):sum()):backward()
      assert.equal(result, scaler:step(optimizer, "note") or false)
      scaler:update()
    end
    assert.same({ { 3, 3 } }, seen)
  end)
end)

helpers.with_gpus(2, "a GradScaler with parameters on several devices", function(first, second)
  it("skips the step on all of them", function()
    for _, devices in ipairs { { first, second }, { first, "cpu" }, { "cpu", first } } do
      check_skips(function() return runs.start(runs.optimizers[4], "float32", table.unpack(devices)) end, first)
    end
  end)

  it("leaves the right count of steps to a model that moves to the CPU", function()
    local run, scaler = runs.start(runs.optimizers[4], "float32", first), GradScaler(first)
    iterate(run, scaler, 1)
    iterate(run, scaler, 2, math.huge)
    run.model:cpu()
    local expected = runs.train(runs.start(runs.optimizers[4], "float32", first), 1, 1)
    expected.model:cpu()
    assert.same(runs.snapshot(runs.train(expected, 2, 2)), runs.snapshot(runs.train(run, 2, 2)))
  end)
end)

describe("a GradScaler", function()
  it("only passes things on when it is disabled", function()
    local x, scaler = weight "cpu", GradScaler("cpu", { enabled = false })
    local optimizer, loss = tocha.optim.SGD({ x }, 1), x:sum()
    assert.is_true(rawequal(loss, scaler:scale(loss)))
    scaler:unscale_(optimizer)
    assert.equal("loss", scaler:step(optimizer, function() return "loss", loss:backward() end))
    scaler:update()
    scaler:load_state_dict {}
    assert.same(
      { { 0, 0 }, 1, {}, false },
      { x:totable(), scaler:get_scale(), scaler:state_dict(), scaler:is_enabled() }
    )
  end)

  it("names calls that are out of order, at the caller's line", function()
    local x, scaler = weight "cpu", GradScaler "cpu"
    local optimizer = tocha.optim.SGD { x }
    fails(function() scaler:step(optimizer) end, "step", "scaler:scale(loss)", "scaler_spec.lua")
    fails(function() scaler:update() end, "update", "scaler:scale(loss)")
    local loss = scaler:scale(x:sum())
    fails(function() scaler:step(optimizer) end, "none of its parameters has a gradient")
    fails(function() scaler:update() end, "scaler:step(optimizer)", "scaler_spec.lua")
    loss:backward()
    fails(function() scaler:step(optimizer, print) end, "closure")
    scaler:unscale_(optimizer)
    fails(function() scaler:unscale_(optimizer) end, "already been called")
    scaler:step(optimizer)
    fails(function() scaler:unscale_(optimizer) end, "after step")
    fails(function() scaler:step(optimizer) end, "already been called", "scaler:update()")
    same({ 1, 1 }, x.grad)
  end)

  it("refuses float16 gradients, and changes none of the others", function()
    local x, y, scaler = weight "cpu", tocha.ones(1):half():requires_grad_(), GradScaler("cpu", 2)
    local optimizer = tocha.optim.SGD { x, y }
    scaler:scale(x:sum() + y:sum()):backward()
    fails(function() scaler:step(optimizer) end, "step: ", "float16", "autocast", "scaler_spec.lua")
    fails(function() scaler:unscale_(optimizer) end, "unscale_: ", "float16")
    same({ 2, 2 }, x.grad)
  end)

  it("checks its settings and its state", function()
    local scaler = GradScaler "cpu"
    scaler:set_growth_interval(7)
    fails(function() GradScaler "tpu" end, "GradScaler", "device")
    fails(function() GradScaler("cpu", { growth_factor = 1 }) end, "growth_factor", "above 1")
    fails(function() scaler:set_backoff_factor(1) end, "backoff_factor", "below 1")
    fails(function() scaler.growth_interval = 5 end, "set_growth_interval")
    fails(function() scaler:scale(1) end, "a tensor or a sequence")
    fails(function() scaler:step {} end, "an optimizer")
    fails(function() scaler.update() end, "colon")
    fails(function() scaler:load_state_dict {} end, "disabled")
    fails(function() scaler:load_state_dict { scale = 2, growth_interval = 5 } end, "_growth_tracker")
    same(
      { 65536, 2, 0.5, 7 },
      { scaler:get_scale(), scaler:get_growth_factor(), scaler:get_backoff_factor(), scaler:get_growth_interval() }
    )
  end)
end)
