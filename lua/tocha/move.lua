-- tocha.to: moves whatever a value holds to a device.
local arguments = require "tocha.support.arguments"
local is_scheduler = require("tocha.optim.lr_scheduler").is_scheduler
local owner_of = require("tocha.optim.optimizer").owner_of
local tocha = require("tocha.core").tocha

local MAX_DIMS = 16

--- The length of a table that holds a sequence and nothing else, the `n` of table.pack aside.
local function sequence_length(value)
  local length, keys = rawlen(value), 0
  for _ in next, value do
    keys = keys + 1
  end
  return keys == length + (rawget(value, "n") == length and 1 or 0) and length or nil
end

--- A text that is equal for rectangular nests of numbers of equal shape, and nil for anything else.
--- `known` keeps shared tables from being walked twice; the depth ends a cycle.
local function shape_of(value, depth, known)
  if type(value) ~= "table" then return type(value) == "number" and "" or nil end
  if known[value] then return known[value] end
  local inner = depth <= MAX_DIMS and shape_of(rawget(value, 1), depth + 1, known)
  local length = inner and sequence_length(value)
  if not length then return nil end
  for i = 2, length do
    if shape_of(rawget(value, i), depth + 1, known) ~= inner then return nil end
  end
  known[value] = length .. " " .. inner
  return known[value]
end

--- Whether a table is a parameter group or a scheduler's state, whose sequences of numbers are settings and no data.
local function holds_settings(value)
  local is_group = rawget(value, "params") and rawget(value, "lr") and rawget(value, "maximize") ~= nil
  return is_group or rawget(value, "base_lrs") and rawget(value, "last_epoch")
end

local move = {}

--- Replaces each tensor in a value by what `on_tensor` gives, mapping over tables. With a `device`, it also moves a
--- module there, and makes a tensor of a sequence of numbers. What the value shares or holds in a cycle, the result
--- does too.
---@param value any
---@param device string?
---@param on_tensor fun(t: any): any
---@return any
function move.each(value, device, on_tensor)
  local moved, shapes, unfilled = {}, {}, {}
  local function convert(item, is_setting)
    if tocha.is_tensor(item) then return on_tensor(item) end
    if arguments.is_callable(item.to) then return device and item:to(device) or item end
    -- An optimizer's state follows its parameters.
    if owner_of(item) or is_scheduler(item) then return item end
    if device and not is_setting and shape_of(item, 1, shapes) then
      return arguments.call_as("to", tocha.tensor, item, { device = device })
    end
    unfilled[#unfilled + 1] = item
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
    local are_settings = holds_settings(source)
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
