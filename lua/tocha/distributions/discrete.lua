-- The distributions of outcomes, which are given by probabilities or by logits.
local Distribution = require "tocha.distributions.distribution"
local constraints = require "tocha.distributions.constraints"
local tocha = require("tocha.core").tocha

local F = tocha.nn.functional

--- As in PyTorch, a probability counts as no nearer than this to 0 or 1 where its logarithm is taken.
local function eps_of(probs) return tocha.finfo(probs.dtype).eps end

--- Draws from 0 up to 1, with more digits than a half has.
local function draw_uniform(shape, like)
  return tocha.rand(shape, { dtype = like.dtype == "float64" and "float64" or "float32", device = like.device })
end

local Bernoulli = Distribution:extend("Bernoulli")

Bernoulli.parameters = {
  { "probs", constraints.FRACTION, alternative = true },
  { "logits", constraints.REAL, alternative = true },
}

local BINARY = constraints.new("0 or 1", function(t) return t:eq(0) | t:eq(1) end)

local function surprise(logits, outcomes)
  return F.binary_cross_entropy_with_logits(logits, outcomes, { reduction = "none" })
end

function Bernoulli.get.probs(d) return d.logits:sigmoid() end
function Bernoulli.get.logits(d) return d.probs:logit(eps_of(d.probs)) end
function Bernoulli.get.mean(d) return d.probs end
function Bernoulli.get.variance(d) return d.probs * (1 - d.probs) end
function Bernoulli.get.mode(d) return d.probs:round():masked_fill(d.probs:eq(0.5), tocha.nan) end
function Bernoulli:entropy() return surprise(self.logits, self.probs) end

function Bernoulli:sample(...)
  local probs = self.probs
  return draw_uniform(self:shape_of_sample(...), probs):lt(probs):to(probs.dtype)
end

function Bernoulli:log_prob(value)
  local logits = self.logits
  local x = self:read_value("log_prob", value, logits, BINARY):to(logits.dtype)
  local shape = Distribution.broadcast_shapes(x.shape, logits.shape)
  return -surprise(logits:expand(shape), x:expand(shape))
end

local Categorical = Distribution:extend("Categorical")

Categorical.parameters = {
  {
    "probs",
    constraints.new(
      "finite and not negative, with one above 0 in each row",
      function(t) return (t:ge(0) & t:isfinite()):all(-1) & t:gt(0):any(-1) end
    ),
    1,
    alternative = true,
  },
  {
    "logits",
    constraints.new(
      "finite or -math.huge, with a finite one in each row",
      function(t) return t:amax(-1):isfinite() end
    ),
    1,
    alternative = true,
  },
}

function Categorical:init(...)
  if Distribution.init(self, ...).probs then
    self.probs = self.probs / self.probs:sum(-1, true)
  else
    self.logits = self.logits:log_softmax(-1)
  end
end

function Categorical.get.probs(d) return d.logits:exp() end
function Categorical.get.logits(d) return d.probs:clamp_min(eps_of(d.probs)):log() end
function Categorical.get.mode(d) return d.probs:argmax(-1) end
function Categorical.get.mean(d) return tocha.full_like(d.probs:select(-1, 1), tocha.nan) end
Categorical.get.variance = Categorical.get.mean

--- A logit of -inf meets a probability of 0, and adds nothing.
function Categorical:entropy()
  local probs = self.probs
  return -(probs * self.logits:masked_fill(probs:eq(0), 0)):sum(-1)
end

--- One draw is the class with the most probability for an exponential variable (the Gumbel-max trick), which needs no
--- wait for a GPU. Many would need too much noise.
function Categorical:sample(...)
  local _ <close> = tocha.no_grad()
  local shape, probs = self:shape_of_sample(...), self.probs
  if shape == self.batch_shape then
    return (probs / -draw_uniform(probs.shape, probs):clamp_min_(1e-30):log_()):argmax(-1)
  end
  local count = 1
  for d = 1, #shape - #self.batch_shape do
    count = count * shape[d]
  end
  if count == 0 then return tocha.empty(shape, { dtype = "int64", device = probs.device }) end
  return probs:reshape(-1, probs:size(-1)):multinomial(count, true).T:reshape(shape):contiguous()
end

function Categorical:log_prob(value)
  local logits = self.logits
  local classes = logits:size(-1)
  local support = constraints.new(
    ("a class from 1 to %d"):format(classes),
    function(t) return t:ge(1) & t:le(classes) & t:eq(t:long()) end
  )
  local x = self:read_value("log_prob", value, logits, support):long():unsqueeze(-1)
  while x.ndim ~= logits.ndim do
    x, logits = x.ndim < logits.ndim and x:unsqueeze(1) or x, logits.ndim < x.ndim and logits:unsqueeze(1) or logits
  end
  return logits:take_along_dim(x, -1):squeeze(-1)
end

return { Bernoulli = Bernoulli, Categorical = Categorical }
