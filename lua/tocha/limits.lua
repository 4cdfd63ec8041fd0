-- finfo and iinfo: the range and the precision of each dtype.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

local limits = {}

--- The bits of the exponent and of the fraction, and how many decimal digits those keep.
local FLOATS = { float16 = { 5, 10, 3 }, bfloat16 = { 8, 7, 2 }, float32 = { 8, 23, 6 }, float64 = { 11, 52, 15 } }
local COMPONENTS = { complex64 = "float32", complex128 = "float64" }
local INTEGER_BITS = { uint8 = 8, int8 = 8, int16 = 16, int32 = 32, int64 = 64 }

---@return table
function limits.finfo(...)
  local given = arguments.options("finfo", { "type" }, ...).type or tocha.get_default_dtype()
  local dtype = COMPONENTS[given] or given
  if not FLOATS[dtype] then
    arguments.fail("finfo", "needs a floating-point dtype, not %s; iinfo takes integers", arguments.describe(given))
  end
  local exponent, fraction, digits = table.unpack(FLOATS[dtype])
  local bias, eps = (1 << exponent - 1) - 1, 2.0 ^ -fraction
  local max, tiny = (2 - eps) * 2.0 ^ bias, 2.0 ^ (1 - bias)
  return {
    dtype = dtype,
    bits = 1 + exponent + fraction,
    eps = eps,
    max = max,
    min = -max,
    tiny = tiny,
    smallest_normal = tiny,
    resolution = 10.0 ^ -digits,
  }
end

---@param dtype string
---@return table
function limits.iinfo(dtype)
  local bits = INTEGER_BITS[dtype]
  if not bits then
    arguments.fail("iinfo", "needs an integer dtype, not %s; finfo takes floats", arguments.describe(dtype))
  end
  local min = dtype == "uint8" and 0 or -(1 << bits - 1)
  return { dtype = dtype, bits = bits, min = min, max = min + (1 << bits) - 1 }
end

return limits
