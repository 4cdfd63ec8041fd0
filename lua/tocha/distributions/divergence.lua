-- The Kullback-Leibler divergence of one distribution from another, by a formula for each pair of classes.
local Distribution = require "tocha.distributions.distribution"
local arguments = require "tocha.support.arguments"
local continuous = require "tocha.distributions.continuous"
local discrete = require "tocha.distributions.discrete"
local multivariate = require "tocha.distributions.multivariate"
local tocha = require("tocha.core").tocha

local F = tocha.nn.functional

local divergence = {}

--- By the class of p, then that of q.
local formulas = {}

local CLASS = arguments.satisfying(
  "a class of distributions",
  function(value) return type(value) == "table" and rawget(value, "get") and value.extend == Distribution.extend end
)

--- Adds the formula for two classes and their subclasses.
---@param formula fun(p: table, q: table): any
function divergence.register_kl(p_class, q_class, formula)
  arguments.check("register_kl", "p_class", CLASS, p_class)
  arguments.check("register_kl", "q_class", CLASS, q_class)
  arguments.check("register_kl", "formula", arguments.FUNCTION, formula)
  formulas[p_class] = formulas[p_class] or {}
  formulas[p_class][q_class] = formula
end

local function formula_for(p_class, q_class)
  if not p_class then return nil end
  local row, class = formulas[p_class] or {}, q_class
  while class and not row[class] do
    class = class.super
  end
  return row[class] or formula_for(p_class.super, q_class)
end

---@return any
function divergence.kl_divergence(p, q)
  arguments.check("kl_divergence", "p", Distribution.INSTANCE, p)
  arguments.check("kl_divergence", "q", Distribution.INSTANCE, q)
  local formula = formula_for(getmetatable(p), getmetatable(q))
    or arguments.fail("kl_divergence", "there is no formula for %s and %s; register_kl adds one", p.__name, q.__name)
  if p.event_shape ~= q.event_shape then
    arguments.fail("kl_divergence", "the events have shapes %s and %s", p.event_shape, q.event_shape)
  end
  return arguments.call_as("kl_divergence", formula, p, q)
end

local function between_two(class, formula) divergence.register_kl(class, class, formula) end

between_two(continuous.Normal, function(p, q)
  local ratio = p.scale / q.scale
  return 0.5 * (ratio:square() + ((p.loc - q.loc) / q.scale):square() - 1) - ratio:log()
end)

between_two(
  continuous.Uniform,
  function(p, q) return tocha.where(q.low:gt(p.low) | q.high:lt(p.high), math.huge, q:entropy() - p:entropy()) end
)

between_two(continuous.Gamma, function(p, q)
  local a, b = p.concentration, q.concentration
  return b * (p.rate / q.rate):log() + b:lgamma() - a:lgamma() + (a - b) * a:digamma() + (q.rate - p.rate) * p.mean
end)

between_two(
  continuous.Dirichlet,
  function(p, q)
    return q:log_normalizer() - p:log_normalizer() + ((p.concentration - q.concentration) * p:mean_log()):sum(-1)
  end
)

between_two(continuous.Beta, function(p, q) return divergence.kl_divergence(p.dirichlet, q.dirichlet) end)

--- An outcome's part of a divergence. `impossible` says where q rules the outcome out, which its logit may not show.
local function part(share, log_p, log_q, impossible)
  return share * (log_p - log_q):masked_fill(impossible, math.huge):masked_fill(share:eq(0), 0)
end

local function has_probs(q, value)
  return rawget(q, "probs") and q.probs:eq(value) or tocha.tensor(false, { device = q.probs.device })
end

between_two(discrete.Bernoulli, function(p, q)
  local a, b = p.logits, q.logits
  return part(p.probs, F.logsigmoid(a), F.logsigmoid(b), has_probs(q, 0))
    + part(1 - p.probs, F.logsigmoid(-a), F.logsigmoid(-b), has_probs(q, 1))
end)

between_two(discrete.Categorical, function(p, q) return part(p.probs, p.logits, q.logits, has_probs(q, 0)):sum(-1) end)

between_two(multivariate.MultivariateNormal, function(p, q)
  local trace = tocha.linalg.solve_triangular(q.factor, p.factor, { upper = false }):square():sum { -2, -1 }
  return q:log_volume() - p:log_volume() + 0.5 * (trace + q:squared_distance(p.loc) - p.event_shape[1])
end)

between_two(
  multivariate.Independent,
  function(p, q) return p:over_event(divergence.kl_divergence(p.base_dist, q.base_dist)) end
)

return divergence
