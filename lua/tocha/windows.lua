-- Window functions: those of `tocha.signal.windows`, and `tocha.hann_window` with its kin.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

local windows = {}

local FLAG, NUMBER, NONNEGATIVE = arguments.FLAG, arguments.NUMBER, arguments.NONNEGATIVE
local POSITIVE = arguments.number("a number above 0", 2 ^ -1074, math.huge)
local COEFFICIENTS = arguments.satisfying(
  "a sequence of numbers",
  function(a) return type(a) == "table" and arguments.array_shape(a, { number = true }, {}) == #a .. " " end
)
local PLACEMENT = {
  { "dtype", arguments.STRING, optional = true },
  { "device", arguments.STRING, optional = true },
  { "requires_grad", FLAG, false },
}

--- A formula gets each sample's distance from the middle in float64, the window's width, and the arguments.
---@alias tocha.WindowFormula fun(x: any, width: integer, o: table<string, any>): any

local function cosines(x, width, a)
  if #x == 1 then return tocha.ones_like(x) end
  local sum = tocha.full_like(x, a[1])
  for k = 2, #a do
    sum:add_((x * (2 * math.pi * (k - 1) / width)):cos_(), { alpha = a[k] })
  end
  return sum
end

local function of_cosines(a)
  return function(x, width) return cosines(x, width, a) end
end

local hann, blackman = of_cosines { 0.5, 0.5 }, of_cosines { 0.42, 0.5, 0.08 }

local function bartlett(x, width) return 1 - x:abs() * 2 / width end

local function kaiser(x, width, o)
  local z = (1 - (x * 2 / width):square_()):sqrt_() * o.beta
  return tocha.special.i0e(z) / tocha.special.i0e(x:new_full({}, o.beta)) * (z - o.beta):exp_()
end

local function exponential(x, width, o)
  if o.center and o.sym then arguments.fail("exponential", "a symmetric window has no center; give sym = false") end
  return ((o.center and x + (#x > 1 and width / 2 or 0) - o.center or x):abs() / -o.tau):exp_()
end

--- A periodic window is the symmetric one that is a sample longer, without its last.
---@param formula tocha.WindowFormula
local function make(name, formula, length, o)
  local dtype, span = o.dtype or tocha.get_default_dtype(), (o.periodic or o.sym == false) and length or length - 1
  if not dtype:find "float" then
    arguments.fail(name, "needs a floating-point dtype, not %s", arguments.describe(dtype))
  end
  local x = tocha.arange(length, { dtype = "float64", device = o.device }) - (length > 1 and span / 2 or 0)
  return formula(x, math.max(span, 1), o):to(dtype):requires_grad_(o.requires_grad)
end

local function define(name, formula, signature)
  table.move(PLACEMENT, 1, #PLACEMENT, #signature + 1, signature)
  windows[name] = function(...)
    local o = arguments.read(name, signature, ...)
    return arguments.call_as(name, make, name, formula, o[signature[1][1]], o)
  end
end

local function symmetric(name, formula, ...)
  local signature = { { "M", arguments.SIZE }, ... }
  signature[#signature + 1] = { "sym", FLAG, true }
  define(name, formula, signature)
end

local function periodic(name, formula, ...)
  define(name, formula, { { "window_length", arguments.SIZE }, { "periodic", FLAG, true }, ... })
end

periodic("hann_window", hann)
periodic("blackman_window", blackman)
periodic("bartlett_window", bartlett)
periodic("kaiser_window", kaiser, { "beta", NONNEGATIVE, 12 })
periodic(
  "hamming_window",
  function(x, width, o) return cosines(x, width, { o.alpha, o.beta }) end,
  { "alpha", NUMBER, 0.54 },
  { "beta", NUMBER, 0.46 }
)

symmetric("hann", hann)
symmetric("blackman", blackman)
symmetric("bartlett", bartlett)
symmetric("kaiser", kaiser, { "beta", NONNEGATIVE, 12 })
symmetric("hamming", of_cosines { 0.54, 0.46 })
symmetric("nuttall", of_cosines { 0.3635819, 0.4891775, 0.1365995, 0.0106411 })
symmetric("general_cosine", function(x, width, o) return cosines(x, width, o.a) end, { "a", COEFFICIENTS })
symmetric(
  "general_hamming",
  function(x, width, o) return cosines(x, width, { o.alpha, 1 - o.alpha }) end,
  { "alpha", NUMBER, 0.54 }
)
symmetric("cosine", function(x, width) return (x * (math.pi / (width + 1))):cos_() end)
symmetric("gaussian", function(x, _, o) return ((x / o.std):square_() / -2):exp_() end, { "std", POSITIVE, 1 })
symmetric("exponential", exponential, { "center", NUMBER, optional = true }, { "tau", POSITIVE, 1 })

return windows
