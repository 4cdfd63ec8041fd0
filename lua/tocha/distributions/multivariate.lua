-- Distributions of vectors and larger events: the multivariate normal, and batches that count as one event.
local Distribution = require "tocha.distributions.distribution"
local arguments = require "tocha.support.arguments"
local constraints = require "tocha.distributions.constraints"
local tocha = require("tocha.core").tocha

local linalg = tocha.linalg
local LOG_TWO_PI = math.log(2 * math.pi)

local function diagonal(t) return t:diagonal(0, -2, -1) end

local SYMMETRIC = constraints.new(
  "symmetric",
  function(t)
    return t:size(-1) == t:size(-2) and t:isclose(t.mT, { atol = 1e-6 }):flatten(-2):all(-1) or tocha.tensor(false)
  end
)
local LOWER = constraints.new(
  "lower triangular, with a diagonal above 0",
  function(t) return t:eq(t:tril()):flatten(-2):all(-1) & diagonal(t):gt(0):all(-1) end
)

local MultivariateNormal = Distribution:extend("MultivariateNormal")

MultivariateNormal.has_rsample = true
MultivariateNormal.parameters = {
  { "loc", constraints.REAL, 1 },
  { "covariance_matrix", SYMMETRIC, 2, alternative = true },
  { "precision_matrix", SYMMETRIC, 2, alternative = true },
  { "scale_tril", LOWER, 2, alternative = true },
}

local function inverse_of_lower(lower)
  local identity = tocha.eye(lower:size(-1), { dtype = lower.dtype, device = lower.device })
  return linalg.solve_triangular(lower, identity, { upper = false })
end

--- The Cholesky factor of the covariance. Reversing a precision's rows and columns makes its factor the inverse's.
local function factor_of(given)
  if given.scale_tril then return given.scale_tril end
  if given.covariance_matrix then return linalg.cholesky(given.covariance_matrix) end
  return inverse_of_lower(linalg.cholesky(given.precision_matrix:flip(-2, -1)):flip(-2, -1).mT)
end

--- `factor` is not broadcast, so that a batch which shares a covariance is solved at once.
function MultivariateNormal:init(...)
  local given = Distribution.init(self, ...)
  local matrix, n = given.covariance_matrix or given.precision_matrix or given.scale_tril, self.loc:size(-1)
  if matrix:size(-1) ~= n or matrix:size(-2) ~= n then
    arguments.fail(self.__name, "loc of shape %s needs matrices {%d, %d}, not %s", given.loc.shape, n, n, matrix.shape)
  end
  self.event_shape, self.factor = Distribution.join_shapes { n }, arguments.call_as(self.__name, factor_of, given)
end

local function for_batch(self, matrix)
  return matrix:expand(Distribution.join_shapes(self.batch_shape, self.event_shape, self.event_shape))
end

function MultivariateNormal.get:mean() return self.loc end
function MultivariateNormal.get:mode() return self.loc end
function MultivariateNormal.get:variance() return self.factor:square():sum(-1):expand(self.loc.shape) end
function MultivariateNormal.get:scale_tril() return for_batch(self, self.factor) end
function MultivariateNormal.get:covariance_matrix() return for_batch(self, self.factor:matmul(self.factor.mT)) end

function MultivariateNormal.get:precision_matrix()
  local inverse = inverse_of_lower(self.factor)
  return for_batch(self, inverse.mT:matmul(inverse))
end

--- Half the logarithm of the covariance's determinant.
function MultivariateNormal:log_volume() return diagonal(self.factor):log():sum(-1) end

--- The square of the Mahalanobis distance of x from the mean.
function MultivariateNormal:squared_distance(x)
  local offsets = x - self.loc
  local rows = self.factor.ndim == 2 and offsets:reshape(-1, offsets:size(-1)) or offsets:unsqueeze(-2)
  return linalg.solve_triangular(self.factor, rows.mT, { upper = false }).mT:reshape(offsets.shape):square():sum(-1)
end

function MultivariateNormal:rsample(...)
  local z = tocha.randn(self:shape_of_sample(...), { dtype = self.loc.dtype, device = self.loc.device })
  return self.loc + z:unsqueeze(-2):matmul(self.factor.mT):squeeze(-2)
end

function MultivariateNormal:log_prob(value)
  local x = self:read_value("log_prob", value, self.loc, constraints.REAL)
  return -0.5 * (self:squared_distance(x) + self.event_shape[1] * LOG_TWO_PI) - self:log_volume()
end

function MultivariateNormal:entropy()
  return (self:log_volume() + 0.5 * self.event_shape[1] * (1 + LOG_TWO_PI)):expand(self.batch_shape)
end

local Independent = Distribution:extend("Independent")

local INDEPENDENT = {
  { "base_distribution", Distribution.INSTANCE },
  { "reinterpreted_batch_ndims", arguments.SIZE },
  { "validate_args", arguments.FLAG, optional = true },
}

function Independent:init(...)
  local o = arguments.read(self.__name, INDEPENDENT, ...)
  local base, count = o.base_distribution, o.reinterpreted_batch_ndims
  if count > #base.batch_shape then
    arguments.fail(self.__name, "reinterpreted_batch_ndims is %d, but the batch has shape %s", count, base.batch_shape)
  end
  local batch, moved = Distribution.split_shape(base.batch_shape, count)
  self.batch_shape, self.event_shape = batch, Distribution.join_shapes(moved, base.event_shape)
  self.base_dist, self.reinterpreted_batch_ndims = base, count
  self:set_validation(o.validate_args)
end

--- Sums the dimensions that have moved from the batch to the event.
function Independent:over_event(t)
  local count = self.reinterpreted_batch_ndims
  return count == 0 and t or t:flatten(-count):sum(-1)
end

for _, field in ipairs { "mean", "mode", "variance", "has_rsample" } do
  Independent.get[field] = function(self) return self.base_dist[field] end
end

function Independent:sample(...) return self.base_dist:sample(...) end
function Independent:rsample(...) return self.base_dist:rsample(...) end
function Independent:log_prob(value) return self:over_event(self.base_dist:log_prob(value)) end
function Independent:entropy() return self:over_event(self.base_dist:entropy()) end

return { Independent = Independent, MultivariateNormal = MultivariateNormal }
