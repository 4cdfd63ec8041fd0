-- tocha.to: moves whatever a value holds to a device.
local arguments = require "tocha.support.arguments"
local owner_of = require("tocha.optim.optimizer").owner_of
local scheduler = require "tocha.optim.scheduler"
local tocha = require("tocha.core").tocha

--- Whether a table is an optimizer's or a scheduler's state, or a parameter group. The sequences of numbers at any
--- depth in those are settings, and no data.
local function holds_settings(value)
  local is_group = rawget(value, "params") and rawget(value, "lr") and rawget(value, "maximize") ~= nil
  local is_optimizers = rawget(value, "param_groups") and rawget(value, "state")
  return is_group or is_optimizers or rawget(value, "base_lrs") and rawget(value, "last_epoch")
end

local move = {}

local NUMBERS = { number = true }

--- Replaces each tensor in a value by what `on_tensor` gives, mapping over tables. With a `device`, it also moves a
--- module there, and makes a tensor of a sequence of numbers. What the value shares or holds in a cycle, the result
--- does too.
---@param value any
---@param device string?
---@param on_tensor fun(t: any): any
---@return any
function move.each(value, device, on_tensor)
  local moved, shapes, unfilled, are_in_settings = {}, {}, {}, {}
  local function convert(item, is_setting)
    if tocha.is_tensor(item) then return on_tensor(item) end
    if arguments.is_callable(item.to) then return device and item:to(device) or item end
    -- An optimizer's state follows its parameters.
    if owner_of(item) or scheduler.kind_of(item) then return item end
    if device and not is_setting and arguments.array_shape(item, NUMBERS, shapes) then
      return arguments.call_as("to", tocha.tensor, item, { device = device })
    end
    unfilled[#unfilled + 1], are_in_settings[item] = item, is_setting
    return {}
  end
  local function visit(item, is_setting)
    if type(item) ~= "table" and not tocha.is_tensor(item) then return item end
    moved[item] = moved[item] or convert(item, is_setting)
    return moved[item]
  end

  local result = visit(value)
  while #unfilled > 0 do
    local source = table.remove(unfilled)
    local copy, class = moved[source], getmetatable(source)
    local are_settings = are_in_settings[source] or holds_settings(source)
    for key, item in next, source do
      copy[key] = visit(item, are_settings)
    end
    if type(class) == "table" then setmetatable(copy, class) end
  end
  return result
end

--- Moves whatever a value holds. A tensor takes every form of `t:to`.
---@param value any
---@param device any
---@return any
function move.to(value, device, ...)
  if tocha.is_tensor(value) then return value:to(device, ...) end
  if type(device) ~= "string" then
    arguments.fail("to", 'expected a device such as "cpu" or "cuda:0", got %s', arguments.describe(device))
  end
  if select("#", ...) > 0 then arguments.fail("to", "too many arguments; it takes a value and a device") end
  device = arguments.call_as("to", tocha.device, device)
  return move.each(value, device, function(t) return t:to(device) end)
end

return move
