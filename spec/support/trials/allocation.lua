-- Makes each allocation of each call fail in turn. Run it in a child that has preloaded failing_malloc.
local tocha = require "tocha"
local calls = require "spec.support.calls"
local failing_malloc = require "spec.failing_malloc"

--- A refused allocation makes tocha collect, and empty its caches.
local function settle() failing_malloc.attempt(0, false, tocha.empty, 1 << 20) end

local function holdings(device)
  collectgarbage()
  settle()
  collectgarbage()
  local on_gpu = device ~= "cpu" and tocha.cuda.memory_allocated(device) or 0
  return ("%d blocks, %d + %d bytes"):format(failing_malloc.live_blocks(), tocha.memory_allocated(), on_gpu)
end

--- Each calls fn with every allocation of its kind refused after the first `allowed`, and returns as `attempt` does.
local refusers = {
  native = function(allowed, ...) return failing_malloc.attempt(allowed, false, ...) end,
  lua = function(allowed, ...) return failing_malloc.attempt(allowed, true, ...) end,
  gpu = function(allowed, ...)
    local standin, out_of_memory = require "standin", 2
    standin.fail("cuMemAlloc", out_of_memory, allowed, -1)
    local ok, message = pcall(...)
    standin.reset()
    return not ok, ok, message
  end,
}

--- Returns whether anything was refused.
local function attempt(refuser, entry, list, allowed)
  local arguments = table.pack(list())
  local before = calls.fingerprint(arguments)
  settle()
  local _, refused, ok, message =
    assert(calls.confined(refuser, allowed, entry.fn, table.unpack(arguments, 1, arguments.n)))
  if not ok then
    local where = ("%s, after %d allocations: "):format(entry.name, allowed)
    assert(refused and message:lower():find("memory"), where .. message)
    assert(calls.fingerprint(arguments) == before, where .. "an argument changed")
  end
  return refused
end

local function count_refusals(refuser, entry, list)
  local allowed = 0
  while attempt(refuser, entry, list, allowed) do
    allowed = allowed + 1
  end
  return allowed
end

--- The first use of a device loads libraries, starts threads and compiles kernels. A failure there must not last.
local function first_use(refuser, device)
  local size = device == "cpu" and 512 or 4
  local function compute()
    local x = tocha.ones(size, size, { device = device })
    assert(x:matmul(x):amax():item() == size, "a wrong result")
  end
  count_refusals(refuser, { name = "first use", fn = compute }, function() end)
end

return function(device, kind)
  io.stdout:setvbuf("no")
  collectgarbage("incremental")
  first_use(refusers[kind], device)
  local refusals = 0
  for entry in calls.each(device) do
    io.write(entry.name, " ")
    local before = holdings(device)
    for _, list in ipairs(entry.lists) do
      refusals = refusals + count_refusals(refusers[kind], entry, list)
    end
    local after = holdings(device)
    assert(after == before, ("%s leaks: %s became %s"):format(entry.name, before, after))
  end
  print("\nrefusals " .. refusals)
end
