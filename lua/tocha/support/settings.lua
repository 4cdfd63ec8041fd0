-- Arguments that are read and checked from a list, for the functions written in Lua.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

local settings = {}

---@class tocha.Kind
---@field wanted string what an error asks for
---@field read fun(value: any): any the value to keep, or nil to refuse it
---@field is_pair? boolean one value stands for two equal ones

---@class tocha.Setting
---@field [1] string its name
---@field [2] tocha.Kind
---@field [3]? any its default
---@field optional? boolean it may be left out, though it has no default
---@field kept? boolean false if a layer does not keep it as a field

---@return tocha.Kind
function settings.kind(wanted, accepts)
  local function read(value)
    if accepts(value) then return value end
  end
  return { wanted = wanted, read = read }
end

local function of_type(wanted, name)
  return settings.kind(wanted, function(value) return type(value) == name end)
end

---@return tocha.Kind
function settings.integer_from(least)
  local function read(value)
    local integer = type(value) == "number" and math.tointeger(value)
    return integer and integer >= least and integer or nil
  end
  return { wanted = least == math.mininteger and "an integer" or "an integer from " .. least, read = read }
end

--- One integer or a sequence of `count` of them, kept as that sequence. With no count, any number will do.
---@return tocha.Kind
function settings.integers_from(least, count)
  local each = settings.integer_from(least)
  local function read(value)
    local is_list = type(value) == "table"
    local values, length = {}, is_list and #value or count or 1
    for i = 1, length do
      values[i] = each.read(is_list and value[i] or value)
      if not values[i] then return nil end
    end
    return length > 0 and length == (count or length) and values or nil
  end
  local wanted = ("%s, or a sequence of %s"):format(each.wanted, count or "them")
  return { wanted = wanted, read = read, is_pair = count == 2 }
end

---@return tocha.Kind
function settings.one_of(...)
  local names, known = { ... }, {}
  for _, name in ipairs(names) do
    known[name] = true
  end
  local wanted = ('"%s" or "%s"'):format(table.concat(names, '", "', 1, #names - 1), names[#names])
  return settings.kind(wanted, function(value) return known[value] end)
end

settings.ANY = settings.kind("a value", function() return true end)
settings.COUNT = settings.integer_from(1)
settings.SIZE = settings.integer_from(0)
settings.INTEGER = settings.integer_from(math.mininteger)
settings.FLAG = of_type("true or false", "boolean")
settings.STRING = of_type("a string", "string")
settings.FUNCTION = settings.kind("a function", arguments.is_callable)
settings.TENSOR = settings.kind("a tensor", tocha.is_tensor)
settings.NUMBER = settings.kind("a number", function(x) return type(x) == "number" and x == x end)
settings.AMOUNT = settings.kind("a number from 0", function(x) return type(x) == "number" and x >= 0 end)
settings.SHARE = settings.kind("a number from 0 to 1", function(x) return settings.AMOUNT.read(x) and x <= 1 end)

--- Reads arguments by position or by name, checks them, and fills in the defaults.
---@param name string the public function
---@param list tocha.Setting[]
---@return table<string, any>
function settings.read(name, list, ...)
  local names = {}
  for i, setting in ipairs(list) do
    names[i] = setting[1]
  end
  local values = arguments.options(name, names, ...)
  for _, setting in ipairs(list) do
    local key, kind, given = setting[1], setting[2], values[setting[1]]
    if given == nil then given = setting[3] end
    if given ~= nil then values[key] = kind.read(given) end
    if (given ~= nil or not setting.optional) and (given == nil or kind.read(given) == nil) then
      arguments.fail(name, "%s must be %s, not %s", key, kind.wanted, arguments.describe(given))
    end
  end
  return values
end

return settings
