---@meta
-- # Probability distributions
-- Each class makes a batch of distributions from parameters that broadcast together. [Distributions](topics/distributions.md)
-- describes the methods and fields that they share.

---@diagnostic disable: missing-return

---@class tocha.distributions
local distributions = {}

---@class tocha.distributions.Distribution
---@field batch_shape integer[]
---@field event_shape integer[]
---@field has_rsample boolean
---@field mean tocha.Tensor
---@field variance tocha.Tensor
---@field stddev tocha.Tensor
---@field mode tocha.Tensor
---@field sample fun(self: tocha.distributions.Distribution, shape?: tocha.Sizes): tocha.Tensor
---@field rsample fun(self: tocha.distributions.Distribution, shape?: tocha.Sizes): tocha.Tensor
---@field log_prob fun(self: tocha.distributions.Distribution, value: tocha.Operand): tocha.Tensor
---@field cdf fun(self: tocha.distributions.Distribution, value: tocha.Operand): tocha.Tensor
---@field icdf fun(self: tocha.distributions.Distribution, value: tocha.Operand): tocha.Tensor
---@field entropy fun(self: tocha.distributions.Distribution): tocha.Tensor

--- The normal (Gaussian) distribution, with mean `loc` and standard deviation `scale`.
---
--- ```text
--- density = exp(-((x - loc) / scale)^2 / 2) / (scale * sqrt(2 * pi))
--- ```
---
--- ```lua
--- tocha.distributions.Normal(0, 1):log_prob(0) --> tensor(-0.9189)
--- ```
---@param loc tocha.Operand
---@param scale tocha.Operand
---@param validate_args? boolean
---@param options? {loc?: tocha.Operand, scale?: tocha.Operand, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Normal(loc, scale, validate_args, options) end

--- The uniform distribution from `low` up to `high`.
---
--- ```lua
--- tocha.distributions.Uniform(0, 4):cdf(1) --> tensor(0.2500)
--- ```
---@param low tocha.Operand
---@param high tocha.Operand
---@param validate_args? boolean
---@param options? {low?: tocha.Operand, high?: tocha.Operand, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Uniform(low, high, validate_args, options) end

--- The Bernoulli distribution: 1 with probability `probs`, or `sigmoid(logits)`, and otherwise 0. Both are fields.
---
--- ```lua
--- tocha.distributions.Bernoulli{logits = tensor{0.0}}.probs --> tensor({0.5000})
--- ```
---@param probs? tocha.Operand
---@param logits? tocha.Operand
---@param validate_args? boolean
---@param options? {probs?: tocha.Operand, logits?: tocha.Operand, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Bernoulli(probs, logits, validate_args, options) end

--- The categorical distribution of the classes along the last dimension, which count from 1. `probs` are scaled to add
--- up to 1; `logits` go through a softmax, and may be `-math.huge`. Both are fields.
---
--- ```lua
--- tocha.distributions.Categorical(tensor{0.0, 0, 1}):sample{2} --> tensor({3, 3})
--- ```
---@param probs? tocha.Tensor
---@param logits? tocha.Tensor
---@param validate_args? boolean
---@param options? {probs?: tocha.Tensor, logits?: tocha.Tensor, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Categorical(probs, logits, validate_args, options) end

--- The gamma distribution, whose shape `a` is `concentration`. With a shape of 1 it is the exponential distribution.
---
--- ```text
--- density = rate^a * x^(a - 1) * exp(-rate * x) / gamma(a)
--- ```
---
--- ```lua
--- tocha.distributions.Gamma(3, 2).mean --> tensor(1.5000)
--- ```
---@param concentration tocha.Operand
---@param rate tocha.Operand
---@param validate_args? boolean
---@param options? {concentration?: tocha.Operand, rate?: tocha.Operand, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Gamma(concentration, rate, validate_args, options) end

--- The beta distribution of a number from 0 to 1.
---
--- ```text
--- density ~ x^(concentration1 - 1) * (1 - x)^(concentration0 - 1)
--- ```
---
--- ```lua
--- tocha.distributions.Beta(1, 3).mean --> tensor(0.2500)
--- ```
---@param concentration1 tocha.Operand
---@param concentration0 tocha.Operand
---@param validate_args? boolean
---@param options? {concentration1?: tocha.Operand, concentration0?: tocha.Operand, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Beta(concentration1, concentration0, validate_args, options) end

--- The Dirichlet distribution of shares that add up to 1, along the last dimension.
---
--- ```text
--- density ~ the product of x[k]^(concentration[k] - 1)
--- ```
---
--- ```lua
--- tocha.distributions.Dirichlet(tensor{1.0, 3.0}).mean --> tensor({0.2500, 0.7500})
--- ```
---@param concentration tocha.Tensor
---@param validate_args? boolean
---@param options? {concentration?: tocha.Tensor, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Dirichlet(concentration, validate_args, options) end

--- The multivariate normal (Gaussian) distribution of vectors. It takes the covariance, its inverse, or its lower
--- Cholesky factor, and has all three as fields.
---
--- ```lua
--- tocha.distributions.MultivariateNormal(tocha.zeros(2), tocha.eye(2)):entropy() --> tensor(2.8379)
--- ```
---@param loc tocha.Tensor
---@param covariance_matrix? tocha.Tensor
---@param precision_matrix? tocha.Tensor
---@param scale_tril? tocha.Tensor
---@param validate_args? boolean
---@param options? {loc?: tocha.Tensor, covariance_matrix?: tocha.Tensor, precision_matrix?: tocha.Tensor, scale_tril?: tocha.Tensor, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.MultivariateNormal(
  loc,
  covariance_matrix,
  precision_matrix,
  scale_tril,
  validate_args,
  options
)
end

--- Takes the last dimensions of a distribution's batch as one event, over which `log_prob` and `entropy` sum. Of a
--- `Normal` it makes a Gaussian with a diagonal covariance.
---
--- ```lua
--- tocha.distributions.Independent(tocha.distributions.Normal(tocha.zeros(5, 3), 1), 1).batch_shape --> {5}
--- ```
---@param base_distribution tocha.distributions.Distribution
---@param reinterpreted_batch_ndims integer
---@param validate_args? boolean
---@param options? {base_distribution?: tocha.distributions.Distribution, reinterpreted_batch_ndims?: integer, validate_args?: boolean}
---@return tocha.distributions.Distribution
function distributions.Independent(base_distribution, reinterpreted_batch_ndims, validate_args, options) end

--- The base class of distributions. `Distribution:extend(name)` makes a subclass, and
--- `Distribution.set_default_validate_args(false)` turns off the checks of parameters and values.
---
--- ```lua
--- tocha.distributions.Distribution:extend("Mine").has_rsample --> false
--- ```
function distributions.Distribution() end

--- The Kullback-Leibler (KL) divergence of `p` from `q`: the mean of `p:log_prob(x) - q:log_prob(x)` over the draws of
--- `p`. There is a formula for two distributions of each class.
---
--- ```lua
--- local D = tocha.distributions
--- D.kl_divergence(D.Normal(1, 1), D.Normal(0, 1)) --> tensor(0.5000)
--- ```
---@param p tocha.distributions.Distribution
---@param q tocha.distributions.Distribution
---@return tocha.Tensor
function distributions.kl_divergence(p, q) end

--- Gives `kl_divergence` the function to call for distributions of two classes, or of their subclasses.
---
--- ```lua
--- local D = tocha.distributions
--- local Mine = D.Normal:extend("Mine")
--- D.register_kl(Mine, Mine, function(p, q) return (p.loc - q.loc) ^ 2 / 2 end)
--- D.kl_divergence(Mine(1, 1), Mine(0, 1)) --> tensor(0.5000)
--- ```
---@param p_class table
---@param q_class table
---@param formula function
function distributions.register_kl(p_class, q_class, formula) end
