-- Makes each allocation of a graphed function's recording, and of a replay, fail in turn. Run it in a child that has
-- preloaded failing_malloc.
local tocha = require "tocha"
local failing_malloc = require "spec.failing_malloc"

local function live_bytes(device)
  collectgarbage()
  collectgarbage()
  return tocha.cuda.memory_allocated(device)
end

--- Gives whether anything was refused in the call with that number.
local function attempt(device, refused_call, allowed, includes_lua)
  local x, w = tocha.ones(2, { device = device }), tocha.ones(2, { device = device, requires_grad = true })
  local f = tocha.cuda.graphed(function(t)
    w.grad = nil
    local y = w * t * tocha.tensor({ 2.0, 3 }, { device = device }) + tocha.rand(2, { device = device }):floor()
    y:backward(t)
    return y
  end)
  for _ = 2, refused_call do
    f(x)
  end
  local kept = w.grad
  local refused, ok, message = failing_malloc.attempt(allowed, includes_lua, f, x)
  assert(ok or refused and message:lower():find("memory"), message)
  for _ = 1, 3 do
    assert(table.concat(f(x * 2):totable(), " ") == "4.0 6.0", "a wrong result")
  end
  assert(w.grad:sum():item() == 20 and kept:sum():item() == 5, "a wrong gradient")
  return refused
end

return function(device, kind)
  attempt(device, 2, 1 << 30, false)
  local before, refusals = live_bytes(device), 0
  for refused_call = 2, 3 do
    local allowed = 0
    while attempt(device, refused_call, allowed, kind == "lua") do
      allowed, refusals = allowed + 1, refusals + 1
    end
  end
  assert(live_bytes(device) == before, "a leak")
  print("\nrefusals " .. refusals)
end
