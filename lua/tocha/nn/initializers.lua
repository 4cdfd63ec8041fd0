-- nn.init: the initialization of parameters. Each function writes in place, records nothing, and returns its tensor.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local tocha = core.tocha
local NUMBER, NONNEGATIVE = arguments.NUMBER, arguments.NONNEGATIVE

local init = {}

local GAINS = { tanh = 5 / 3, relu = math.sqrt(2), selu = 3 / 4 }
local NONLINEARITY = arguments.one_of(
  "linear",
  "conv1d",
  "conv2d",
  "conv3d",
  "conv_transpose1d",
  "conv_transpose2d",
  "conv_transpose3d",
  "sigmoid",
  "tanh",
  "relu",
  "leaky_relu",
  "selu"
)
local GENERATOR = { "generator", arguments.ANY, optional = true }

local function gain_of(nonlinearity, slope)
  return nonlinearity == "leaky_relu" and math.sqrt(2 / (1 + slope ^ 2)) or GAINS[nonlinearity] or 1
end

--- The factor by which a nonlinearity asks the weights before it to be scaled.
init.calculate_gain = core.keeping_caller(function(...)
  local o = arguments.read("calculate_gain", { { "nonlinearity", NONLINEARITY }, { "param", NUMBER, 0.01 } }, ...)
  return gain_of(o.nonlinearity, o.param)
end)

--- `definition` lists the settings, and its `fill(data, options)` writes the elements.
local function define(name, definition)
  init[name] = core.keeping_caller(function(t, ...)
    arguments.check_tensor(name, t)
    local options = arguments.read(name, definition, ...)
    local data <close> = t:detach()
    if data:numel() > 0 then arguments.call_as(name, definition.fill, data, options) end
    return t
  end)
end

local function uniform(t, low, high, o) t:uniform_(low, high, { generator = o.generator }) end
local function normal(t, mean, std, o) t:normal_(mean, std, { generator = o.generator }) end

define("zeros_", { fill = function(t) t:zero_() end })
define("ones_", { fill = function(t) t:fill_(1) end })
define("constant_", { { "val", arguments.ANY }, fill = function(t, o) t:fill_(o.val) end })
define(
  "uniform_",
  { { "a", NUMBER, 0 }, { "b", NUMBER, 1 }, GENERATOR, fill = function(t, o) uniform(t, o.a, o.b, o) end }
)
define(
  "normal_",
  { { "mean", NUMBER, 0 }, { "std", NONNEGATIVE, 1 }, GENERATOR, fill = function(t, o) normal(t, o.mean, o.std, o) end }
)

--- How many inputs feed each output of a weight, and how many outputs each input feeds.
local function fans(t)
  if t.ndim < 2 then arguments.fail("init", "needs a weight of two dimensions or more, not the shape %s", t.shape) end
  return t:numel() // t:size(1), t:numel() // t:size(2)
end

local function xavier_std(t, o)
  local fan_in, fan_out = fans(t)
  return o.gain * math.sqrt(2 / (fan_in + fan_out))
end

local function kaiming_std(t, o)
  local fan_in, fan_out = fans(t)
  return gain_of(o.nonlinearity, o.a) / math.sqrt(o.mode == "fan_in" and fan_in or fan_out)
end

--- Defines the uniform and the normal form of a rule for the standard deviation.
local function define_scaled(prefix, std_of, ...)
  local function fill_uniform(t, o)
    local bound = math.sqrt(3) * std_of(t, o)
    uniform(t, -bound, bound, o)
  end
  define(prefix .. "_uniform_", { fill = fill_uniform, ... })
  define(prefix .. "_normal_", { fill = function(t, o) normal(t, 0, std_of(t, o), o) end, ... })
end

define_scaled("xavier", xavier_std, { "gain", NONNEGATIVE, 1 }, GENERATOR)
define_scaled(
  "kaiming",
  kaiming_std,
  { "a", NUMBER, 0 },
  { "mode", arguments.one_of("fan_in", "fan_out"), "fan_in" },
  { "nonlinearity", NONLINEARITY, "leaky_relu" },
  GENERATOR
)

local BISECTIONS = 32
local ERFC_UNDERFLOWS = 25

-- These two draw float64 values with the density exp(-x^2), from `low` to `high`, which is -1 or more.

--- Draws a uniform value of the distribution function, and inverts that by bisection. In the tail, where erf rounds
--- to 1, the function is -erfc.
local function draw_by_bisection(t, low, high, o)
  local function distribution(x) return low > 1 and x:erfc():neg_() or x:erf() end
  -- Beyond these, the density is nothing in float64 beside its greatest.
  low, high = math.max(low, -6), math.min(high, math.sqrt(math.max(low, 0) ^ 2 + 36))
  local ends = distribution(tocha.tensor({ low, high }, { dtype = "float64", device = "cpu" }))
  local wanted = tocha.empty_like(t, { dtype = "float64" })
  uniform(wanted, ends[1], ends[2], o)
  local x, step = tocha.full_like(wanted, (low + high) / 2), (high - low) / 2
  for _ = 1, BISECTIONS do
    step = step / 2
    x:sub_(distribution(x):sub_(wanted):sign_(), { alpha = step })
  end
  return x
end

--- Far out, the share of the tail beyond `low + d` is exp(-d (d + 2 rate)), to one part in low^4.
local function draw_far_out(t, low, high, o)
  local rate, shares = low + 0.5 / low, tocha.empty_like(t, { dtype = "float64" })
  uniform(shares, 0, 1 - math.exp(-(high - low) * (high - low + 2 * rate)), o)
  local exponent = shares:neg_():log1p_():div_(-rate)
  return exponent:div_((exponent / rate + 1):sqrt_() + 1):add_(low)
end

local function truncated_normal(t, o)
  if o.a > o.b or o.std == 0 then arguments.fail("init", "needs a <= b, and a std above 0") end
  local unit = o.std * math.sqrt(2)
  local low, high = (o.a - o.mean) / unit, (o.b - o.mean) / unit
  if high < -1 then
    unit, low, high = -unit, -high, -low
  end
  local x = (low < ERFC_UNDERFLOWS and draw_by_bisection or draw_far_out)(t, low, high, o)
  t:copy_(x:mul_(unit):add_(o.mean):clamp_(o.a, o.b))
end

define("trunc_normal_", {
  { "mean", NUMBER, 0 },
  { "std", NONNEGATIVE, 1 },
  { "a", NUMBER, -2 },
  { "b", NUMBER, 2 },
  GENERATOR,
  fill = truncated_normal,
})

--- The signs of R's diagonal make Q uniform among the orthogonal matrices.
local function orthogonal(t, o)
  local rows, columns = #t, (fans(t))
  local placed = { device = t.device, dtype = t.dtype == "float64" and "float64" or "float32", generator = o.generator }
  local q, r = tocha.linalg.qr(tocha.randn(math.max(rows, columns), math.min(rows, columns), placed))
  q = q * (r:diagonal():sign() * o.gain)
  t:copy_((rows < columns and q.T or q):reshape(t.shape))
end

define("orthogonal_", { { "gain", NUMBER, 1 }, GENERATOR, fill = orthogonal })

return init
