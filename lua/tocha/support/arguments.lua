-- The argument checker and the errors of the functions written in Lua, by the rules of src/binding/function.c.
local core = require "tocha.core"

local tocha = core.tocha

local arguments = {}

local MAX_DIMS = 16

-- `core.raise` escapes every other character that could command a terminal.
local ESCAPES = { ["\0"] = "\\x00", ["\t"] = "\\x09", ["\n"] = "\\x0a" }

--- Raises "name: cause", on one line, at the nearest line outside tocha.
---@param name string the public function
---@param cause string a format for the values that follow
---@return any never so that `value or fail(...)` has the value's type
function arguments.fail(name, cause, ...) return core.raise(cause:format(...):gsub(".", ESCAPES), name) end

--- A value as a message shows it. No metamethod runs.
---@param value any
---@return string
function arguments.describe(value)
  local kind = type(value)
  if kind == "string" then return '"' .. value:sub(1, 60) .. '"' end
  if kind == "number" then return (tostring(value):gsub(",", ".")) end
  if kind == "boolean" or kind == "nil" then return tostring(value) end
  if debug.getmetatable(value) == core.complex then return ("complex(%s, %s)"):format(value[1], value[2]) end
  return tocha.is_tensor(value) and "a tensor" or "a " .. kind
end

local describe, fail = arguments.describe, arguments.fail

--- Whether a value is a tensor that has not been freed.
---@param value any
---@return boolean
function arguments.is_live_tensor(value) return core.share_tensor(value, value) end

---@param name string the public function
---@param value any
function arguments.check_tensor(name, value)
  if not tocha.is_tensor(value) then fail(name, "expected a tensor, got %s", describe(value)) end
  -- This raises for a tensor that has been freed.
  arguments.call_as(name, core.identify, value)
end

--- Whether a tensor's dtype lets it have a gradient.
---@return boolean
function arguments.is_differentiable(t) return t:is_floating_point() or t:is_complex() end

--- Whether a value is a function, or stands for one, as a module or a spy does.
---@param value any
---@return boolean
function arguments.is_callable(value)
  return type(value) == "function" or rawget(debug.getmetatable(value) or {}, "__call") ~= nil
end

--- Raises for what is no table, and for a hole or a named key, whose items a loop over the sequence would miss.
---@param name string the public function
---@param items string what the sequence should hold
function arguments.check_sequence(name, items, value)
  if type(value) ~= "table" then fail(name, "%s must be a sequence, not %s", items, describe(value)) end
  local length = 0
  while rawget(value, length + 1) ~= nil do
    length = length + 1
  end
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then
      local hole = math.type(key) == "integer" and key > 0 and (" and nothing at %d"):format(length + 1) or ""
      fail(name, "expected a sequence of %s, but it has the key %s%s", items, describe(key), hole)
    end
  end
end

--- Raises if several of a tensor's elements are one in memory, so that it cannot be written.
---@param name string the public function
---@param subject string a format for `detail`, which says what the tensor is
function arguments.check_writable(name, t, subject, detail)
  for d, stride in ipairs(t:stride()) do
    if stride == 0 and t:size(d) > 1 and t:numel() > 0 then
      fail(name, subject .. " is an expanded view, which cannot be written; :clone() it", detail)
    end
  end
end

--- A text that is equal for rectangular nested sequences of equal shape, and nil for anything else.
---@param element_types table<string, true> the Lua types that may be elements
---@param known table the shapes found so far, so that no shared table is walked twice
---@return string?
function arguments.array_shape(value, element_types, known, depth)
  local kind = debug.getmetatable(value) == core.complex and "number" or type(value)
  if kind ~= "table" then return element_types[kind] and "" or nil end
  depth = depth or 1
  if known[value] or depth > MAX_DIMS then return known[value] end
  local length, inner = rawlen(value), arguments.array_shape(rawget(value, 1), element_types, known, depth + 1)
  if not inner then return nil end
  local count = 0
  for key, item in next, value do
    if math.type(key) == "integer" and key >= 1 and key <= length then
      if key > 1 and arguments.array_shape(item, element_types, known, depth + 1) ~= inner then return nil end
      count = count + 1
    elseif key ~= "n" or item ~= length then -- the `n` of table.pack is allowed
      return nil
    end
  end
  known[value] = count == length and length .. " " .. inner or nil
  return known[value]
end

---@class tocha.ArgumentType
---@field wanted string what an error asks for
---@field read fun(value: any): any the value to keep, or nil to refuse it
---@field is_pair? boolean one value stands for two equal ones

---@class tocha.Setting one parameter of a signature
---@field [1] string its name
---@field [2] tocha.ArgumentType
---@field [3]? any its default
---@field optional? boolean it may be left out, though it has no default
---@field kept? boolean false if a layer does not keep it as a field

--- The type of the values that pass a test.
---@return tocha.ArgumentType
function arguments.satisfying(wanted, accepts)
  local function read(value)
    if accepts(value) then return value end
  end
  return { wanted = wanted, read = read }
end

--- A 0-d tensor stands for its value, unless reading that would leave a gradient behind.
local function value_of(t)
  if not arguments.is_live_tensor(t) or t.ndim > 0 or t:is_complex() then return nil end
  if t.requires_grad and tocha.is_grad_enabled() then return nil end
  return t:item()
end

--- The numbers from `min` to `max`, both included.
---@return tocha.ArgumentType
function arguments.number(wanted, min, max)
  local function read(value)
    if type(value) ~= "number" then value = value_of(value) end
    if value and value ~= true and value >= min and value <= max then return value end
  end
  return { wanted = wanted, read = read }
end

--- The integers from `min`, and up to `max` if there is one. A whole float counts.
---@return tocha.ArgumentType
function arguments.integer(min, max)
  local wanted = max and ("an integer from %d to %d"):format(min, max) or "an integer from " .. min
  local read_number = arguments.number(wanted, min, max or math.maxinteger).read
  local function read(value)
    local number = read_number(value)
    return number and math.tointeger(number)
  end
  return { wanted = wanted, read = read }
end

--- One integer or a sequence of `count` of them, kept as that sequence. With no count, any number will do.
---@return tocha.ArgumentType
function arguments.integers(min, count)
  local each = arguments.integer(min)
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

local function contains(list, value)
  for i = 1, #list do
    if list[i] == value then return true end
  end
  return false
end

---@return tocha.ArgumentType
function arguments.one_of(...)
  local names = { ... }
  local wanted = ('"%s" or "%s"'):format(table.concat(names, '", "', 1, #names - 1), names[#names])
  return arguments.satisfying(wanted, function(value) return contains(names, value) end)
end

arguments.ANY = arguments.satisfying("a value", function() return true end)
arguments.FLAG = arguments.satisfying("true or false", function(value) return type(value) == "boolean" end)
arguments.STRING = arguments.satisfying("a string", function(value) return type(value) == "string" end)
arguments.FUNCTION = arguments.satisfying("a function", arguments.is_callable)
arguments.TENSOR = arguments.satisfying("a tensor", tocha.is_tensor)
arguments.NUMBER = arguments.number("a number", -math.huge, math.huge)
arguments.NONNEGATIVE = arguments.number("a number from 0", 0, math.huge)
arguments.FRACTION = arguments.number("a number from 0 to 1", 0, 1)
arguments.INTEGER = { wanted = "an integer", read = arguments.integer(math.mininteger).read }
arguments.COUNT = arguments.integer(1)
arguments.SIZE = arguments.integer(0)

--- Gives the value as its type reads it, or raises.
---@param name string the public function
---@param key string the parameter
---@param expected tocha.ArgumentType
---@return any
function arguments.check(name, key, expected, value)
  local result
  if value ~= nil then result = expected.read(value) end
  if result == nil then fail(name, "%s must be %s, not %s", key, expected.wanted, describe(value)) end
  return result
end

--- Names the arguments, which are given by position or by name in a trailing table. Their values are not checked.
---@param name string the public function
---@param parameters string[] their names, in order
---@return table<string, any>
function arguments.options(name, parameters, ...)
  local given, count = { ... }, select("#", ...)
  while count > 0 and given[count] == nil do
    count = count - 1
  end
  local named = {}
  if type(given[count]) == "table" and not arguments.is_callable(given[count]) then
    named = given[count]
    -- A sequence is an ordinary argument, though it may share its table with options: {3, 3, stride = 2}.
    if rawlen(named) == 0 then count = count - 1 end
  end
  local length = rawlen(named)
  if #parameters == 0 and (count > 0 or next(named)) then fail(name, "it takes no arguments") end
  if count > #parameters then fail(name, "too many arguments; it takes %s", table.concat(parameters, ", ")) end

  local options = {}
  for i = 1, count do
    options[parameters[i]] = given[i]
  end
  for key, value in next, named do
    if contains(parameters, key) then
      if options[key] ~= nil then fail(name, "%s is given both by position and by name", key) end
      options[key] = value
    elseif length == 0 or type(key) == "string" and key ~= "n" then
      local valid = table.concat(parameters, ", ")
      fail(name, "unknown option %s; the options are %s", describe(key), valid)
    end
  end
  return options
end

--- Checks the fields of `given` that a signature names, and gives them with the defaults filled in.
---@param name string the public function
---@param signature tocha.Setting[]
---@return table<string, any>
function arguments.read_fields(name, signature, given)
  local values = {}
  for i = 1, #signature do
    local setting = signature[i]
    local key, value = setting[1], given[setting[1]]
    if value == nil then value = setting[3] end
    if value ~= nil or not setting.optional then values[key] = arguments.check(name, key, setting[2], value) end
  end
  return values
end

---@param signature tocha.Setting[]
---@return string[]
function arguments.names(signature)
  local names = {}
  for i = 1, #signature do
    names[i] = signature[i][1]
  end
  return names
end

--- Reads arguments by position or by name, checks them, and fills in the defaults.
---@param name string the public function
---@param signature tocha.Setting[]
---@return table<string, any>
function arguments.read(name, signature, ...)
  return arguments.read_fields(name, signature, arguments.options(name, arguments.names(signature), ...))
end

--- Reads a function's only option, a flag that is true unless it is given.
---@return boolean
function arguments.read_flag(name, key, ...)
  return select("#", ...) == 0 or arguments.read(name, { { key, arguments.FLAG, true } }, ...)[key]
end

local last = core.last_error

--- Takes apart an error that has just been caught. Only one that tocha raised has an operation.
---@param message string
---@return string place "file:line: ", or ""
---@return string? operation
---@return string cause
function arguments.error_parts(message)
  if message == last.message then return last.place, last.operation, last.cause end
  local place, cause = message:match("^(.-:%d+: )(.*)")
  return place or "", nil, cause or message
end

--- Raises the error that has these parts.
---@param place string
---@param operation string
---@param cause string
function arguments.raise_again(place, operation, cause)
  local message = ("%s%s: %s"):format(place, operation, cause)
  last.message, last.place, last.operation, last.cause = message, place, operation, cause
  error(message, 0)
end

--- Calls `fn`, and puts `name` in the place of the operation that its error names.
---@param name string the public function
---@param fn function
---@return any
function arguments.call_as(name, fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then return result end
  if type(result) == "string" then
    local place, operation, cause = arguments.error_parts(result)
    if operation then arguments.raise_again(place, name, cause) end
  end
  error(result, 0)
end

return arguments
