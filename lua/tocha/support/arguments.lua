-- Arguments and errors for the functions written in Lua, by the rules of those written in C.
local core = require "tocha.core"

local tocha = core.tocha

local arguments = {}

-- `core.raise` escapes every other character that could command a terminal.
local ESCAPES = { ["\0"] = "\\x00", ["\t"] = "\\x09", ["\n"] = "\\x0a" }

--- Raises "name: cause", on one line, at the nearest line outside tocha.
---@param name string the public function
---@param cause string a format for the values that follow
---@return any never so that `value or fail(...)` has the value's type
function arguments.fail(name, cause, ...) return core.raise(name .. ": " .. cause:format(...):gsub(".", ESCAPES)) end

--- A value as a message shows it. No metamethod runs.
---@param value any
---@return string
function arguments.describe(value)
  local kind = type(value)
  if kind == "string" then return '"' .. value:sub(1, 60) .. '"' end
  if kind == "number" then return (tostring(value):gsub(",", ".")) end
  if kind == "boolean" or kind == "nil" then return tostring(value) end
  return tocha.is_tensor(value) and "a tensor" or "a " .. kind
end

--- Whether a value is a tensor that has not been freed.
---@param value any
---@return boolean
function arguments.is_live_tensor(value) return core.share_tensor(value, value) end

---@param name string the public function
---@param value any
function arguments.check_tensor(name, value)
  if not tocha.is_tensor(value) then arguments.fail(name, "expected a tensor, got %s", arguments.describe(value)) end
  -- This raises for a tensor that has been freed.
  arguments.call_as(name, core.identify, value)
end

--- Whether a value is a function, or stands for one, as a module or a spy does.
---@param value any
---@return boolean
function arguments.is_callable(value)
  return type(value) == "function" or rawget(debug.getmetatable(value) or {}, "__call") ~= nil
end

--- Raises for a table with a hole or a named key, whose items a loop over the sequence would miss.
---@param name string the public function
---@param items string what the sequence should hold
---@param value table
function arguments.check_sequence(name, items, value)
  local length = 0
  while rawget(value, length + 1) ~= nil do
    length = length + 1
  end
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then
      local hole = math.type(key) == "integer" and key > 0 and (" and nothing at %d"):format(length + 1) or ""
      arguments.fail(name, "expected a sequence of %s, but it has the key %s%s", items, arguments.describe(key), hole)
    end
  end
end

--- Whether several of a tensor's elements are one in memory, so that it cannot be written.
---@return boolean
function arguments.is_expanded(t)
  for d, stride in ipairs(t:stride()) do
    if stride == 0 and t:size(d) > 1 then return t:numel() > 0 end
  end
  return false
end

local function position_of(parameters, key)
  for i, parameter in ipairs(parameters) do
    if parameter == key then return i end
  end
end

--- Reads optional arguments, given by position or by name in a trailing table.
---@param name string the public function
---@param parameters string[] their names, in order
---@return table<string, any>
function arguments.options(name, parameters, ...)
  local given, count = { ... }, select("#", ...)
  while count > 0 and given[count] == nil do
    count = count - 1
  end
  local named = {}
  -- A sequence is an ordinary argument, and so is what stands for a function.
  if type(given[count]) == "table" and rawlen(given[count]) == 0 and not arguments.is_callable(given[count]) then
    named, count = given[count], count - 1
  end
  if #parameters == 0 and (count > 0 or next(named)) then arguments.fail(name, "it takes no arguments") end
  if count > #parameters then
    arguments.fail(name, "too many arguments; it takes %s", table.concat(parameters, ", "))
  end

  local options = {}
  for i = 1, count do
    options[parameters[i]] = given[i]
  end
  for key, value in next, named do
    if not position_of(parameters, key) then
      local valid = table.concat(parameters, ", ")
      arguments.fail(name, "unknown option %s; the options are %s", arguments.describe(key), valid)
    end
    if options[key] ~= nil then arguments.fail(name, "%s is given both by position and by name", key) end
    options[key] = value
  end
  return options
end

--- Calls `fn`, and puts `name` in the place of the operation that its error names.
---@param name string the public function
---@param fn function
---@return any
function arguments.call_as(name, fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then return result end
  if type(result) == "string" then
    local place, rest = result:match("^(.-:%d+: )(.*)")
    result = (place or "") .. (rest or result):gsub("^[%w_.]+: ", name .. ": ")
  end
  error(result, 0)
end

return arguments
