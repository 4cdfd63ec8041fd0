-- Runs finalizers in the middle of each call: they free its arguments and call tocha themselves. Run it in a child.
local calls = require "spec.support.calls"
local tocha = require "tocha"

--- A class is left whole, since later calls need it.
local function free_all(value)
  if type(value) == "table" and rawget(value, "__name") then return end
  if tocha.is_tensor(value) then return value:free() end
  for key, item in pairs(type(value) == "table" and value or {}) do
    free_all(item)
    if type(item) ~= "number" then value[key] = nil end
  end
end

--- Leaves garbage whose finalizer leaves more, until the collector has come `steps` times; then calls `action`.
local function plant(steps, action)
  setmetatable({}, {
    __gc = function()
      if steps > 0 then return plant(steps - 1, action) end
      action()
    end,
  })
end

return function(device)
  io.stdout:setvbuf("no")
  local interruptions, computed = 0, 0
  -- With no pause and the largest steps, each allocation of Lua's runs a whole cycle.
  collectgarbage("incremental", 1, 1000, 40)
  for name, value in pairs(_VERSION == "Lua 5.4" and {} or { pause = 0, stepmul = 1000, stepsize = 0 }) do
    collectgarbage("param", name, value)
  end
  collectgarbage("stop") -- those cycles are dear, and only the calls need them
  for entry in calls.each(device) do
    io.write(entry.name, " ")
    for _, list in ipairs(entry.lists) do
      for steps = 0, 3 do
        local arguments, inside = table.pack(list()), false
        local function interrupt()
          if not inside then return end
          interruptions = interruptions + 1
          computed = computed + (tocha.ones(2) / 2):sum():item()
          free_all(arguments)
        end
        local ok, message = calls.confined(function()
          plant(steps, interrupt)
          inside = true
          collectgarbage("restart")
          return entry.fn(table.unpack(arguments, 1, arguments.n))
        end)
        collectgarbage("stop")
        inside = false
        assert(ok or type(message) == "string", entry.name)
      end
    end
  end
  assert(computed == interruptions, "tocha failed inside a finalizer")
  print("\ninterruptions " .. interruptions)
end
