-- Calls everything public with deferred arguments, and compares with the plain call. Run it in a child.
local calls = require "spec.support.calls"
local tocha = require "tocha"

--- Their results are not set, or are addresses.
local function is_unrepeatable(name) return name:find("empty") or name:find("data_ptr") end

local function outcome(entry, list, make, call)
  tocha.manual_seed(1)
  -- What a fused function returns in a table is still deferred.
  local arguments = make(function() return table.pack(list()) end)()
  local results = table.pack(calls.confined(call(entry.fn), table.unpack(arguments, 1, arguments.n)))
  return ("%s %s %s"):format(results[1], calls.fingerprint(results), calls.fingerprint(arguments))
end

local function plain(fn) return fn end

return function(device)
  io.stdout:setvbuf("no")
  local compared = 0
  for entry in calls.each(device) do
    io.write(entry.name, " ")
    for _, call in ipairs(is_unrepeatable(entry.name) and {} or { plain, tocha.fuse }) do
      local list = entry.lists[1]
      assert(outcome(entry, list, plain, plain) == outcome(entry, list, tocha.fuse, call), entry.name .. " differs")
      compared = compared + 1
    end
  end
  print("\ncompared " .. compared)
end
