-- What a graphed function has done to the tables, upvalues and modules that it can reach, told from surveys of them.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local is_tensor = core.tocha.is_tensor

local effects = {}

--- Whether every place has the tensor that it had, and no other place has one.
---@param before tocha.graphs.Survey
---@param after tocha.graphs.Survey
---@return boolean
function effects.stores_no_tensor(before, after)
  local held, count = {}, 0
  for _, place in ipairs(before.places) do
    if is_tensor(place.value) then
      held[place.holder] = held[place.holder] or {}
      held[place.holder][place.key], count = place.value, count + 1
    end
  end
  for _, place in ipairs(after.places) do
    if is_tensor(place.value) then
      if not (held[place.holder] and rawequal(held[place.holder][place.key], place.value)) then return false end
      count = count - 1
    end
  end
  return count == 0
end

--- Gives a function that makes the same changes between training and evaluation again.
---@param before tocha.graphs.Survey
---@param after tocha.graphs.Survey
---@return function
function effects.mode_setter(before, after)
  local changed = setmetatable({}, { __mode = "k" })
  for module, mode in next, after.modules do
    if mode ~= before.modules[module] then changed[module] = mode end
  end
  return function()
    for module, mode in next, changed do
      rawset(module, "training", mode)
    end
  end
end

--- The set of the numbers of the surveyed tensors' storages.
---@param survey tocha.graphs.Survey
---@return table<integer, boolean>
function effects.storages(survey)
  local storages = {}
  for _, place in ipairs(survey.places) do
    if arguments.is_live_tensor(place.value) then storages[select(3, core.describe_argument(place.value))] = true end
  end
  return storages
end

return effects
