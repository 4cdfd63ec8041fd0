-- Assignments to tables that are noted first and made later, all of them or none.
local core = require "tocha.core"

local Changes = {}
Changes.__index = Changes

--- Notes that `target[key]` is to be `value`, which is not nil.
function Changes:set(target, key, value)
  local n = #self
  self[n + 1], self[n + 2], self[n + 3], self[n + 4] = target, key, value, false
end

local function assign(self, action, argument)
  for i = 1, #self, 4 do
    local target, key = self[i], self[i + 1]
    local old = rawget(target, key)
    rawset(target, key, self[i + 2])
    self[i + 2], self[i + 3] = old, true
  end
  if action then action(argument) end
end

--- A new key can run out of memory, but putting the old values back cannot.
local function assign_or_undo(self, action, argument)
  local count = #self
  local ok, problem = pcall(assign, self, action, argument)
  if ok then return end
  for i = count - 3, 1, -4 do
    if self[i + 3] then rawset(self[i], self[i + 1], self[i + 2]) end
  end
  error(problem, 0)
end

--- Makes the assignments and then calls `action(argument)`, with Ctrl-C held off. A failure undoes the assignments.
---@param action? function
function Changes:commit(action, argument) core.uninterrupted(assign_or_undo, self, action, argument) end

return function() return setmetatable({}, Changes) end
