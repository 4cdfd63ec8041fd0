-- tocha.testing: an assertion that says where two values differ, and by how much.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

local NAME = "assert_close"
local describe, is_tensor = arguments.describe, tocha.is_tensor

--- PyTorch's relative and absolute tolerances. Other dtypes are compared exactly.
local TOLERANCES = {
  float16 = { 1e-3, 1e-5 },
  bfloat16 = { 1.6e-2, 1e-5 },
  float32 = { 1.3e-6, 1e-5 },
  float64 = { 1e-7, 1e-7 },
  complex64 = { 1.3e-6, 1e-5 },
  complex128 = { 1e-7, 1e-7 },
}
local EXACT = { 0, 0 }

local MESSAGE = arguments.satisfying(
  "a string or a function",
  function(value) return type(value) == "string" or arguments.is_callable(value) end
)

local SETTINGS = {
  { "rtol", arguments.NONNEGATIVE, optional = true },
  { "atol", arguments.NONNEGATIVE, optional = true },
  { "equal_nan", arguments.FLAG, false },
  { "check_device", arguments.FLAG, true },
  { "check_dtype", arguments.FLAG, true },
  { "check_stride", arguments.FLAG, false },
  { "msg", MESSAGE, optional = true },
}

local function number_text(x) return x ~= x and "nan" or (("%.6g"):format(x):gsub(",", ".")) end

--- Such as " at {2, 1}", from an element's position in the flattened tensor.
local function place_text(shape, position)
  local positions, rest = {}, position - 1
  for d = #shape, 1, -1 do
    positions[d], rest = rest % shape[d] + 1, rest // shape[d]
  end
  return #shape == 0 and "" or " at {" .. table.concat(positions, ", ") .. "}"
end

local function tolerances(actual, expected, options)
  if options.rtol then return options.rtol, options.atol end
  local a, b = TOLERANCES[actual.dtype] or EXACT, TOLERANCES[expected.dtype] or EXACT
  return math.max(a[1], b[1]), math.max(a[2], b[2])
end

local function is_inexact(t) return TOLERANCES[t.dtype] ~= nil end

local function values_differ(actual, expected, options)
  local rtol, atol = tolerances(actual, expected, options)
  local a, b = actual:detach():cpu():flatten(), expected:detach():cpu():flatten()
  local wide = (a:is_complex() or b:is_complex()) and "complex128" or "float64"
  local x, y = a:to(wide), b:to(wide)
  -- float64 would round large integers.
  local is_exact = rtol + atol == 0 and not (is_inexact(a) or is_inexact(b))
  local wrong = is_exact and a:ne(b) or x:isclose(y, rtol, atol, options.equal_nan):logical_not()
  if not wrong:any() then return nil end

  local absolute = is_exact and (a:long() - b:long()):double():abs() or (x - y):abs()
  local function greatest(kind, differences, allowed)
    local at = tocha.where(wrong, differences, -1):argmax():item()
    local text = "\n  greatest %s difference: %s%s, where it is %s and %s was expected (up to %s is allowed)"
    local place = place_text(actual.shape, at)
    return text:format(
      kind,
      number_text(differences[at]),
      place,
      describe(a:item(at)),
      describe(b:item(at)),
      number_text(allowed)
    )
  end
  return ("%d of %d elements differ"):format(wrong:sum():item(), #a)
    .. greatest("absolute", absolute, atol)
    .. greatest("relative", absolute / y:abs(), rtol)
end

local function property_differs(name, actual, expected)
  return actual ~= expected and ("the %s is %s, but %s was expected"):format(name, actual, expected) or nil
end

local function tensors_differ(actual, expected, options)
  return property_differs("shape", actual.shape, expected.shape)
    or options.check_device and property_differs("device", actual.device, expected.device)
    or options.check_dtype and property_differs("dtype", actual.dtype, expected.dtype)
    or options.check_stride and property_differs("stride", actual:stride(), expected:stride())
    or values_differ(actual, expected, options)
end

--- Lua data has no dtype or device of its own. Beside a floating-point tensor, it is rounded as that was.
local function from_data(data, other)
  local is_float = is_tensor(other) and is_inexact(other)
  local t = arguments.call_as(NAME, tocha.tensor, data, { device = "cpu", dtype = is_float and other.dtype or nil })
  if is_float or not is_inexact(t) then return t end
  return tocha.tensor(data, { device = "cpu", dtype = t:is_complex() and "complex128" or "float64" })
end

local function is_data(value) return type(value) == "number" or type(value) == "boolean" or type(value) == "table" end

local function key_text(key) return type(key) == "string" and "." .. key or "[" .. describe(key) .. "]" end

local difference

local function tables_differ(actual, expected, options, path, compared)
  if compared[actual] == expected then return nil end
  compared[actual] = expected
  local keys = {}
  for key in next, expected do
    keys[#keys + 1] = key
  end
  for key in next, actual do
    keys[#keys + 1] = rawget(expected, key) == nil and key or nil
  end
  table.sort(keys, function(a, b)
    if type(a) == "number" and type(b) == "number" then return a < b end
    return key_text(a) < key_text(b)
  end)
  for _, key in ipairs(keys) do
    local found = difference(rawget(actual, key), rawget(expected, key), options, path .. key_text(key), compared)
    if found then return found end
  end
end

--- A sentence on the first difference, or nil. `compared` ends a cycle.
function difference(actual, expected, options, path, compared)
  if type(actual) == "table" and type(expected) == "table" then
    return tables_differ(actual, expected, options, path, compared)
  end
  local are_tensor_and_data = is_tensor(actual) and is_data(expected) or is_data(actual) and is_tensor(expected)
  local found
  if is_tensor(actual) and is_tensor(expected) then
    found = tensors_differ(actual, expected, options)
  elseif are_tensor_and_data or type(actual) == "number" and type(expected) == "number" then
    local a = is_tensor(actual) and actual or from_data(actual, expected)
    local b = is_tensor(expected) and expected or from_data(expected, actual)
    found = property_differs("shape", a.shape, b.shape) or values_differ(a, b, options)
  elseif not rawequal(actual, expected) then
    found = ("it is %s, but %s was expected"):format(describe(actual), describe(expected))
  end
  return found and path ~= "actual" and ("in %s, %s"):format(path, found) or found
end

local testing = {}

--- Raises unless |actual - expected| <= atol + rtol * |expected| everywhere. Tables are compared key by key.
---@param actual any
---@param expected any
function testing.assert_close(actual, expected, ...)
  local options = arguments.read(NAME, SETTINGS, ...)
  if (options.rtol == nil) ~= (options.atol == nil) then arguments.fail(NAME, "give both rtol and atol, or neither") end
  if actual == nil or expected == nil then
    arguments.fail(NAME, "%s is missing or nil", actual == nil and "actual" or "expected")
  end
  local found, msg = difference(actual, expected, options, "actual", {}), options.msg
  if found then arguments.fail(NAME, "%s", type(msg) == "string" and msg or msg and msg(found) or found) end
end

return testing
