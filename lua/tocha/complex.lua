-- Lua's complex numbers: pairs {re, im}, whose metatable the C module knows and this file fills.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local numerals = require "tocha.support.numerals"

local tocha, Complex = core.tocha, core.complex

local function pair(re, im) return setmetatable({ re, im }, Complex) end

local function as_tensor(z) return tocha.tensor(z, { dtype = "complex128", device = "cpu" }) end

--- The metamethod of the tensors' function `name`. `compute` takes the parts of both operands, and nil for the
--- imaginary part of a real one. Without it, that function does the work.
local function operator(name, compute)
  local function parts(value)
    if type(value) == "number" then return value end
    if getmetatable(value) == Complex then return value[1], value[2] end
    arguments.fail(name, "a complex number goes with a number or a tensor, not %s", arguments.describe(value))
  end
  return function(a, b)
    if tocha.is_tensor(b) then return tocha[name](a, b) end
    local x, y = parts(a)
    local u, v = parts(b)
    return compute and pair(compute(x, y, u, v)) or tocha[name](as_tensor(a), b):item()
  end
end

--- A part that is 0 stays so, which makes math.huge * i imaginary.
local function scaled(x, y, factor) return x == 0 and x or x * factor, y == 0 and y or y * factor end

local function multiply(x, y, u, v)
  if not y then return scaled(u, v, x) end
  if not v then return scaled(x, y, u) end
  return x * u - y * v, x * v + y * u
end

Complex.__name = "complex"
Complex.__add = operator("add", function(x, y, u, v) return x + u, y and v and y + v or y or v end)
Complex.__sub = operator("sub", function(x, y, u, v) return x - u, y and v and y - v or y or -v end)
Complex.__mul = operator("mul", multiply)
Complex.__div = operator("div")
Complex.__pow = operator("pow")

function Complex.__unm(z) return pair(-z[1], -z[2]) end

function Complex.__eq(a, b) return getmetatable(a) == getmetatable(b) and a[1] == b[1] and a[2] == b[2] end

function Complex.__tostring(z) return numerals.bare(z, "complex128") end

local function joined(value) return getmetatable(value) == Complex and tostring(value) or value end

function Complex.__concat(a, b) return joined(a) .. joined(b) end

local PARTS = { real = 1, imag = 2 }
local methods = {}

function methods.abs(z) return as_tensor(z):abs():item() end

function methods.angle(z) return math.atan(z[2], z[1]) end

function methods.conj(z) return pair(z[1], -z[2]) end

function Complex.__index(z, key) return PARTS[key] and rawget(z, PARTS[key]) or methods[key] end

return { i = pair(0.0, 1.0) }
