-- Writes a case as a Python expression. This is the one place where counting from 1 meets counting from 0.
local inputs = require "spec.support.inputs"
local positions = require "spec.support.positions"

local translate = {}

-- For each operation: the names of its parameters that are positions, by slot and by name; the results that are.
local taken, returned = {}, {}
for _, row in ipairs(positions) do
  local parameters, results = taken[row.operation] or {}, returned[row.operation] or {}
  taken[row.operation], returned[row.operation] = parameters, results
  for slot, argument in ipairs(row.arguments) do
    local name = type(argument) == "table" and argument.parameter
    if name then
      parameters[slot], parameters[name] = name, name
    elseif type(argument) == "table" and argument.dim then
      parameters.dim = "dim"
    end
  end
  for slot, result in ipairs(row.results) do
    if type(result) == "table" and result.returned then results[slot] = true end
  end
end

local Tensor = {}

local function is_tensor(value) return getmetatable(value) == Tensor end

local function from_zero(position)
  assert(position ~= 0, "0 is not a position: positions.lua gives every operation that check")
  return math.type(position) == "integer" and position > 0 and position - 1 or position
end

local function join(values, write)
  local parts = {}
  for i, value in ipairs(values) do
    parts[i] = write(value) .. ","
  end
  return table.concat(parts)
end

local function write(value)
  if is_tensor(value) and value.source then return value.source(0) end
  if is_tensor(value) then return ("tensor(%q,%s,%s)"):format(value.dtype, write(value.shape), write(value.values)) end
  if type(value) == "table" then return "[" .. join(value, write) .. "]" end
  if type(value) == "boolean" then return value and "True" or "False" end
  if type(value) == "string" then return ("word(%q)"):format(value) end
  if math.type(value) == "integer" then return tostring(value) end
  return ("float('%.17g')"):format(value)
end

local function write_position(value)
  if is_tensor(value) and value.source then return value.source(1) end
  if is_tensor(value) then
    local values = "[" .. join(value.values, write_position) .. "]"
    return ("tensor(%q,%s,%s)"):format(value.dtype, write(value.shape), values)
  end
  if type(value) == "table" then return "[" .. join(value, write_position) .. "]" end
  return write(from_zero(value))
end

local function write_key_part(part)
  if part == "..." then return "..." end
  if part == "<newaxis>" then return "None" end
  if type(part) ~= "table" or is_tensor(part) then return write_position(part) end
  local first, last = part[1] or 1, part[2] or part[1] or -1
  return ("slice(%d,%s,%d)"):format(
    from_zero(first),
    last == -1 and "None" or last < 0 and last + 1 or last,
    part.step or 1
  )
end

local function write_argument(value, parameter)
  if parameter == "key" and type(value) == "table" and not is_tensor(value) then
    return "(" .. join(value, write_key_part) .. ")"
  end
  -- A tensor is never a dimension: it is another form's operand, as in max(a, b).
  if not parameter or parameter == "dim" and is_tensor(value) then return write(value) end
  return write_position(value)
end

local function is_options(value) return type(value) == "table" and not is_tensor(value) and inputs.names(value)[1] end

--- An input may have its own `source(offset)`, an expression for its values less that offset.
local function describe(input, ordinal)
  local values = not input.source and inputs.values(input, ordinal)
  return setmetatable({ dtype = input.dtype, shape = input.shape, values = values, source = input.source }, Tensor)
end

--- An expression for the positional arguments and the named ones.
function translate.arguments(case)
  local parameters, parts = taken[case.operation] or {}, {}
  local arguments = inputs.substitute(case.arguments, describe)
  local options = is_options(arguments[#arguments]) and table.remove(arguments) or {}
  for slot, value in ipairs(arguments) do
    parts[slot] = write_argument(value, parameters[slot])
  end
  for _, name in ipairs(inputs.names(options)) do
    parts[#parts + 1] = name .. "=" .. write_argument(options[name], parameters[name])
  end
  return "arguments(" .. table.concat(parts, ",") .. ")"
end

--- The inputs of a case that hold positions, as the keys of a table.
function translate.position_inputs(case)
  local parameters, found = taken[case.operation] or {}, {}
  for slot, argument in pairs(case.arguments) do
    if parameters[slot] and parameters[slot] ~= "dim" then
      inputs.substitute({ argument }, function(input) found[input] = input.dtype ~= "bool" or nil end)
    end
  end
  return found
end

--- The expression that tools/record_cases.py evaluates for a case.
function translate.call(case)
  return ("record(%q,%s,lambda:%s,writes=%s,gradients=%s,ignores_sign=%s)"):format(
    case:name(),
    case.spelling or ("operation(%q)"):format(case.operation),
    translate.arguments(case),
    write(case:writes()),
    write(case:wants_gradients()),
    write(case.ignores_sign or false)
  )
end

--- Adds 1 to the positions among the snapshots that PyTorch gave for a case.
function translate.count_from_one(case, results)
  for slot in pairs(type(results) == "table" and returned[case.operation] or {}) do
    for i, position in ipairs(results[slot] and results[slot].values or {}) do
      results[slot].values[i] = position < 0 and position or position + 1
    end
  end
end

return translate
