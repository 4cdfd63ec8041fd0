-- The distributions of real numbers, and Dirichlet's, which is drawn as the gamma and beta distributions are.
local Distribution = require "tocha.distributions.distribution"
local constraints = require "tocha.distributions.constraints"
local core = require "tocha.core"

local tocha = core.tocha
local special = tocha.special
local REAL, POSITIVE, FRACTION = constraints.REAL, constraints.POSITIVE, constraints.FRACTION
local LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

local classes = { Distribution = Distribution }

local function define(name, parameters)
  local class = Distribution:extend(name)
  class.parameters, class.has_rsample, classes[name] = parameters, true, class
  return class
end

local function like(t) return { dtype = t.dtype, device = t.device } end

local Normal = define("Normal", { { "loc", REAL }, { "scale", POSITIVE } })

function Normal.get:mean() return self.loc end
function Normal.get:mode() return self.loc end
function Normal.get:stddev() return self.scale end
function Normal.get:variance() return self.scale:square() end
function Normal:entropy() return self.scale:log() + (0.5 + LOG_ROOT_TWO_PI) end

function Normal:rsample(...)
  local noise = tocha.randn(self:shape_of_sample(...), like(self.loc))
  return self.loc:addcmul(self.scale, noise)
end

function Normal:log_prob(value)
  local z = (self:read_value("log_prob", value, self.loc, REAL) - self.loc) / self.scale
  return (-LOG_ROOT_TWO_PI - self.scale:log()):addcmul(z, z, { value = -0.5 })
end

function Normal:cdf(value)
  local x = self:read_value("cdf", value, self.loc, REAL)
  return special.ndtr((x - self.loc) / self.scale)
end

function Normal:icdf(value) return self.loc + self.scale * special.ndtri(self:read_value("icdf", value, self.loc)) end

local Uniform = define("Uniform", { { "low", REAL }, { "high", REAL } })

function Uniform:init(...)
  Distribution.init(self, ...)
  if self.validate_args then constraints.check(self.__name, "high - low", POSITIVE, self.high - self.low) end
end

function Uniform.get:mean() return self.low:lerp(self.high, 0.5) end
function Uniform.get:mode() return self.high * tocha.nan end
function Uniform.get:variance() return (self.high - self.low):square() / 12 end
function Uniform:entropy() return (self.high - self.low):log() end
function Uniform:icdf(value) return self.low:lerp(self.high, self:read_value("icdf", value, self.low)) end

--- A draw can round up to `high`, where the density is 0.
function Uniform:rsample(...)
  local x = self:icdf(tocha.rand(self:shape_of_sample(...), like(self.low)))
  return tocha.where(x:eq(self.high), self.low, x)
end

local function range_of(self)
  return constraints.new("from low to high", function(t) return t:ge(self.low) & t:le(self.high) end)
end

function Uniform:log_prob(value)
  local x = self:read_value("log_prob", value, self.low, range_of(self))
  return tocha.where(x:ge(self.low) & x:lt(self.high), -self:entropy(), -math.huge)
end

function Uniform:cdf(value)
  return ((self:read_value("cdf", value, self.low, range_of(self)) - self.low) / (self.high - self.low)):clamp(0, 1)
end

--- Gamma draws come as float64 logarithms, since those of a small concentration are often below the smallest float.
local function draw_log_gamma(concentration, shape) return core.draw_log_gamma(concentration:expand(shape)) end

--- A draw in its dtype, held off the ends of its range, where `log_prob` may be infinite.
local function inside(draw, dtype, is_share)
  local limits = tocha.finfo(dtype)
  return draw:clamp(limits.tiny, is_share and 1 - limits.eps / 2 or limits.max):to(dtype)
end

local Gamma = define("Gamma", { { "concentration", POSITIVE }, { "rate", POSITIVE } })

function Gamma.get:mean() return self.concentration / self.rate end
function Gamma.get:mode() return ((self.concentration - 1) / self.rate):clamp_min(0) end
function Gamma.get:variance() return self.mean / self.rate end

function Gamma:rsample(...)
  return inside(
    draw_log_gamma(self.concentration, self:shape_of_sample(...)):exp() / self.rate:double(),
    self.rate.dtype
  )
end

function Gamma:log_prob(value)
  local a, rate, x =
    self.concentration, self.rate, self:read_value("log_prob", value, self.rate, constraints.NONNEGATIVE)
  return a:xlogy(rate) + (a - 1):xlogy(x) - rate * x - a:lgamma()
end

function Gamma:cdf(value)
  return self.concentration:igamma(self.rate * self:read_value("cdf", value, self.rate, constraints.NONNEGATIVE))
end

function Gamma:entropy()
  local a = self.concentration
  return a - self.rate:log() + a:lgamma() + (1 - a) * a:digamma()
end

local Dirichlet = define("Dirichlet", { { "concentration", POSITIVE, 1 } })

local SIMPLEX = constraints.new("vectors of shares that add up to 1", function(t)
  local slack = t:is_floating_point() and 4 * tocha.finfo(t.dtype).eps or 0
  return t:ge(0):all(-1) & (t:sum(-1) - 1):abs():le(math.max(slack, 1e-6))
end)

local function total(t) return t:sum(-1, true) end

--- The logarithm of the multivariate beta function, which normalizes the density.
function Dirichlet:log_normalizer() return self.concentration:lgamma():sum(-1) - self.concentration:sum(-1):lgamma() end

--- The mean of each share's logarithm.
function Dirichlet:mean_log() return self.concentration:digamma() - total(self.concentration):digamma() end

function Dirichlet:init(...)
  Distribution.init(self, ...)
  self.event_shape = select(2, Distribution.split_shape(self.concentration.shape, 1))
end

function Dirichlet.get:mean() return self.concentration / total(self.concentration) end

function Dirichlet.get:variance()
  local a, sum = self.concentration, total(self.concentration)
  return a / sum * ((sum - a) / sum) / (sum + 1)
end

--- With every concentration below 1 the density peaks in each corner. As in PyTorch, the mode is then the first.
function Dirichlet.get:mode()
  local excess = (self.concentration - 1):clamp_min(0)
  local corner = tocha.eye(1, self.event_shape[1], like(excess))[1]
  return tocha.where(self.concentration:lt(1):all(-1, true), corner, excess / total(excess))
end

function Dirichlet:entropy() return self:log_normalizer() - ((self.concentration - 1) * self:mean_log()):sum(-1) end

function Dirichlet:rsample(...)
  return inside(
    draw_log_gamma(self.concentration, self:shape_of_sample(...)):softmax(-1),
    self.concentration.dtype,
    true
  )
end

function Dirichlet:log_prob(value)
  local x = self:read_value("log_prob", value, self.concentration, SIMPLEX)
  return (self.concentration - 1):xlogy(x):sum(-1) - self:log_normalizer()
end

local Beta = define("Beta", { { "concentration1", POSITIVE }, { "concentration0", POSITIVE } })

--- A beta variable is the first share of this distribution.
function Beta.get:dirichlet()
  return Dirichlet(tocha.stack({ self.concentration1, self.concentration0 }, -1), { validate_args = false })
end

for _, field in ipairs { "mean", "mode", "variance" } do
  Beta.get[field] = function(self) return self.dirichlet[field]:select(-1, 1) end
end

function Beta:entropy() return self.dirichlet:entropy() end
function Beta:rsample(...) return self.dirichlet:rsample(...):select(-1, 1):contiguous() end

function Beta:log_prob(value)
  local x = self:read_value("log_prob", value, self.concentration1, FRACTION)
  return (self.concentration1 - 1):xlogy(x)
    + special.xlog1py(self.concentration0 - 1, -x)
    - self.dirichlet:log_normalizer()
end

return classes
