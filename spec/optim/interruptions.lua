-- Makes a call fail at each point in turn, and checks that it leaves the old state of a run or the new.
local assert = require "luassert"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local interruptions = {}

--- As Ctrl-C does: raises from a hook, here at every `every`th instruction in turn. Gives whether it came to that.
function interruptions.by_hook(every)
  return function(point, fn)
    local fired = false
    local function stop()
      debug.sethook()
      fired = true
      error("interrupted!", 0)
    end
    pcall(function()
      debug.sethook(stop, "", point * every + 1)
      fn()
      debug.sethook()
    end)
    debug.sethook()
    return fired
  end
end

--- Refuses every allocation after the first `point`, Lua's too. It needs spec.failing_malloc preloaded.
function interruptions.by_memory(point, fn) return (require("spec.failing_malloc").attempt(point, true, fn)) end

local function fresh(device)
  local run = runs.start(runs.optimizers[3], "bfloat16", device)
  run.scheduler = runs.schedulers[2](run.optimizer)
  runs.set_gradients(run, 1)
  return run
end

local function trained(device) return runs.train(fresh(device), 1, 1) end

local function loading(part)
  return function(device)
    local run, saved = fresh(device), runs.state_dicts(trained(device))
    -- New keys make a group grow.
    for i = 1, 20 do
      saved.optimizer.param_groups[2]["note " .. i] = i
    end
    return run, function() run[part]:load_state_dict(saved[part]) end
  end
end

local function calling(make, part, method)
  return function(device)
    local run = make(device)
    return run, function() run[part][method](run[part]) end
  end
end

--- A second try must not divide the gradients again.
local function scaled_step(device)
  local run, scaler = fresh(device), tocha.amp.GradScaler(device, 4)
  scaler:scale(run.model.a)
  return run, function() scaler:step(run.optimizer) end
end

--- Each gives a run, and a call that changes it.
interruptions.calls = {
  ["an optimizer's first step"] = calling(fresh, "optimizer", "step"),
  ["a later step"] = calling(trained, "optimizer", "step"),
  ["a scaler's step"] = scaled_step,
  ["a scheduler's step"] = calling(fresh, "scheduler", "step"),
  ["an optimizer's load_state_dict"] = loading("optimizer"),
  ["a scheduler's load_state_dict"] = loading("scheduler"),
}

--- The same, for a module.
interruptions.module_calls = { load_state_dict = loading("model"), to = calling(trained, "model", "double") }

--- `interrupt(point, fn)` calls fn, and gives whether that reached the point. Gives the number of points.
function interruptions.check(prepare, interrupt, device)
  local whole, finish = prepare(device)
  local old = runs.snapshot(whole)
  finish()
  local new = runs.snapshot(whole)
  assert.are_not.same(old, new)
  local run, call = prepare(device)
  for point = 0, math.huge do
    local was_reached = interrupt(math.tointeger(point), call)
    local found = runs.snapshot(run)
    if not was_reached or not pcall(assert.same, old, found) then
      assert.same(new, found, "at point " .. point)
      run, call = prepare(device)
    end
    if not was_reached then return point end
  end
end

return interruptions
