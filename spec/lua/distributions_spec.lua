local frequencies = require "spec.support.frequencies"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local D = tocha.distributions
local INF = math.huge

local function identity(x) return x end

helpers.each_device("a distribution", function(device)
  if device == helpers.gpus[2] then return end
  local COUNT = device == "cpu" and 20000 or 400
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype or "float64" }) end

  local function tensors(values)
    local made = {}
    for key, value in pairs(values) do
      made[key] = T(value):requires_grad_()
    end
    return made
  end

  before_each(function() tocha.manual_seed(1) end)

  for line in io.lines("spec/lua/distributions.txt") do
    local case = assert(load("return " .. line, "=case", "t", { NaN = 0 / 0, Infinity = INF }))()

    it("has PyTorch's values and gradients: " .. case.class, function()
      local parameters, value = tensors(case.p), T(case.value)
      local p, q = D[case.class](parameters), D[case.class](tensors(case.q))
      local found = { log_prob = p:log_prob(value), entropy = p:entropy(), kl = D.kl_divergence(p, q) }
      found.cdf = case.answers.cdf and p:cdf(value)
      for key, expected in pairs(case.answers) do
        helpers.close(expected, (found[key] or p[key]):detach(), 1e-10, key)
      end
      (found.log_prob:sum() + 3 * found.entropy:sum() + 5 * found.kl:nan_to_num(0, 0):sum()):backward()
      for key, expected in pairs(case.gradients) do
        -- PyTorch's trigamma has only nine digits.
        helpers.close(expected, parameters[key].grad, 1e-7, key)
      end
      assert.same(case.batch_shape, { table.unpack(p.batch_shape) })
    end)

    it("draws with its mean, variance and entropy: " .. case.class, function()
      local p = D[case.class](tensors(case.p))
      local draws = p:sample { COUNT }
      assert.is_false(draws.requires_grad)
      assert.same({ device, T(case.value[1]).shape }, { draws.device, p:sample().shape })
      assert.same({ 0, 3, table.unpack(p:sample().shape) }, { table.unpack(p:sample(0, 3).shape) })
      local function assert_mean(expected, terms)
        assert.is_true((terms:mean(1) - expected):abs():le(4.5 * terms:std(1) / COUNT ^ 0.5 + 1e-9):all())
      end
      assert_mean(p:entropy(), -p:log_prob(draws))
      if case.class == "Categorical" then
        return assert_mean(p.probs, tocha.nn.functional.one_hot(draws, 3):double())
      end
      assert_mean(p.mean, draws)
      assert_mean(p.variance, (draws - p.mean):square())
    end)
  end

  it("of Gamma has uniform ranks, and the pathwise gradient that keeps each rank, for any concentration", function()
    for _, a in ipairs { 0.05, 0.9, 1, 7.5, 3e3, 1e6 } do
      local concentration = T(a):expand(COUNT):clone():requires_grad_()
      local draws = D.Gamma(concentration, 2):rsample()
      draws:sum():backward()
      local ranks = D.Gamma(T(a), 2):cdf(draws:detach())
      for _, share in ipairs { 0.1, 0.5, 0.9 } do
        frequencies.assert_share(ranks:totable(), share, function(rank) return rank < share end)
      end
      local step = 1e-6 * math.min(a, a ^ 0.5)
      helpers.close(ranks, D.Gamma(T(a + step), 2):cdf(draws:detach() + step * concentration.grad), { atol = 1e-9 })
    end
  end)

  it("of Beta or Dirichlet has pathwise gradients whose mean is the gradient of its mean", function()
    local a = T({ 0.3, 2, 1.7 }):expand(COUNT, 3):clone():requires_grad_()
    for _, draws in ipairs {
      D.Dirichlet(a):rsample():select(2, 1),
      D.Beta(a:select(2, 1), a:narrow(2, 2, 2):sum(2)):rsample(),
    } do
      local gradients = tocha.autograd.grad(draws:sum(), a)[1]
      for k, expected in ipairs { 3.7 / 16, -0.3 / 16, -0.3 / 16 } do
        local column = gradients:select(2, k)
        frequencies.assert_mean(column:totable(), expected, column:var():item(), identity)
      end
    end
  end)

  it("of a tiny concentration draws values that it gives a finite log_prob", function()
    for _, dtype in ipairs { "float32", "bfloat16" } do
      local tiny = T({ 1e-4, 1e-4 }, dtype)
      for _, p in ipairs { D.Gamma(tiny, 1), D.Beta(tiny, tiny), D.Dirichlet(tiny) } do
        local draws = p:sample { 50 }
        assert.same({ dtype, true }, { draws.dtype, p:log_prob(draws):isfinite():all() })
      end
    end
  end)

  it("of Categorical never draws a masked class, which adds nothing to a result or a gradient", function()
    local logits = T({ { 0, -INF, math.log(3) } }, "float32"):expand(COUNT, 3):clone():requires_grad_()
    local p = D.Categorical { logits = logits }
    for _, draws in ipairs { p:sample(), p:sample({ 2 })[2] } do
      assert.is_false(draws:eq(2):any())
      frequencies.assert_share(draws:totable(), 0.75, function(class) return class == 3 end)
    end
    local q = D.Categorical { logits = T({ 0, 5, 0 }, "float32") }
    local total = p:entropy() + p:log_prob(p:sample()) + D.kl_divergence(p, q) + D.kl_divergence(p, p)
    total:sum():backward()
    helpers.close(0.5623351, p:entropy():item(1), 1e-6)
    assert.is_true(total:isfinite():all() and logits.grad:isfinite():all() and logits.grad:select(2, 2):eq(0):all())
    helpers.same({ -INF, INF }, { p:log_prob(2):item(1), D.kl_divergence(q, p):item(1) })
  end)

  it("has an infinite divergence from one that rules an outcome out", function()
    helpers.same({ INF, 0, 0 }, D.kl_divergence(D.Bernoulli(T { 0.5, 0, 1 }), D.Bernoulli(T { 0, 0, 1 })))
    helpers.same(INF, D.kl_divergence(D.Categorical(T { 1, 1 }), D.Categorical(T { 1, 0 })))
  end)

  it("of Uniform never draws its upper end, which a draw may round to", function()
    local p = D.Uniform(T(2 ^ 23):float(), 2 ^ 23 + 2)
    helpers.close(-math.log(2), p:log_prob(p:sample { 200 }):amin())
  end)

  it("has an icdf that undoes its cdf", function()
    for _, p in ipairs { D.Normal(T(1), 3), D.Uniform(T(-1), 3) } do
      helpers.close({ 0.001, 0.5, 0.9 }, p:cdf(p:icdf(T { 0.001, 0.5, 0.9 })), 1e-12)
    end
  end)

  it("of Independent takes the last dimensions of a batch as one event", function()
    local loc, x = T { { 1, 2, 3 }, { 4, 5, 6 } }, T { 0.5, 1, 2 }
    local function both(scale)
      return D.Independent(D.Normal(loc, scale), 1), D.MultivariateNormal(loc, { scale_tril = scale:diag() })
    end
    local p, full_p = both(x)
    local q, full_q = both(x + 1)
    assert.equal("Independent(batch_shape = {2}, event_shape = {3})", tostring(p))
    helpers.close(full_p:log_prob(x), p:log_prob(x), 1e-12)
    helpers.close(full_p:entropy(), p:entropy(), 1e-12)
    helpers.close(full_p.stddev, p.stddev, 1e-12)
    helpers.close(D.kl_divergence(full_p, full_q), D.kl_divergence(p, q), 1e-12)
    assert.same({ true, "{4, 2, 3}" }, { p.has_rsample, tostring(p:rsample(4).shape) })
  end)

  it("names what is wrong with a parameter or a value", function()
    for _, case in ipairs {
      { function() D.Normal(T(0), T { 1, -2 }) end, "Normal: scale must be above 0, not -2.0" },
      { function() D.Normal(T { 0, 0 }, T { 1, 1, 1 }) end, "scale has shape {3}", "{2}" },
      { function() D.Normal(0) end, "scale is missing" },
      { function() D.Normal(0, "1") end, "scale must be a tensor or a number" },
      { function() D.Uniform(T(2), 1) end, "high - low must be above 0" },
      { function() D.Bernoulli(0.5, 0) end, "exactly one of probs, logits" },
      { function() D.Bernoulli(T(0.5)):log_prob(2) end, "Bernoulli:log_prob: value must be 0 or 1, not 2.0" },
      { function() D.Categorical(T(1)) end, "probs must hold vectors" },
      { function() D.Categorical { logits = T { -INF, -INF } } end, "a finite one in each row" },
      { function() D.Categorical(T { 1, 1 }):log_prob(T(0, "int64")) end, "a class from 1 to 2, not 0" },
      { function() D.Categorical(T { 1, 1 }):rsample() end, "Categorical", "no rsample" },
      { function() D.Dirichlet(T { 1, 1 }):log_prob(T { 0.5, 0.6 }) end, "add up to 1" },
      { function() D.Dirichlet(T { 1, 1 }):log_prob(T { 1 }) end, "{1}", "event_shape = {2}" },
      { function() D.Normal(0, 1):sample(-1) end, "sample_shape" },
      { function() D.MultivariateNormal(T { 0, 0 }, T { { 1, 2 }, { 2, 1 } }) end, "MultivariateNormal", "definite" },
      { function() D.MultivariateNormal(T { 0, 0 }, T { { 1 } }) end, "needs matrices {2, 2}" },
      { function() D.Independent(D.Normal(0, 1), 1) end, "reinterpreted_batch_ndims is 1" },
      { function() D.kl_divergence(D.Normal(0, 1), D.Gamma(1, 1)) end, "no formula for Normal and Gamma" },
    } do
      helpers.fails(table.unpack(case))
    end
  end)
end)

describe("distributions", function()
  it("check nothing when validate_args or its default says so", function()
    assert.equal(-1, D.Normal(0, -1, { validate_args = false }).stddev:item())
    D.Distribution.set_default_validate_args(false)
    finally(function() D.Distribution.set_default_validate_args(true) end)
    assert.equal(-INF, D.Uniform(0, 1):log_prob(2):item())
  end)

  it("take subclasses, which inherit their divergences and may add others", function()
    local Standard = D.Normal:extend("Standard")
    function Standard:init() D.Normal.init(self, 0, 1) end
    assert.equal(0.5, D.kl_divergence(Standard(), D.Normal(1, 1)):item())
    D.register_kl(D.Uniform, Standard, function(p) return p.high end)
    assert.equal(3, D.kl_divergence(D.Uniform(0, 3), Standard()):item())
  end)
end)

helpers.with_standin("a distribution that checks nothing", function(standin, gpu)
  it("draws and scores with no wait for the GPU", function()
    local x, off = tocha.ones(2, 3, { device = gpu }), { validate_args = false }
    for _, p in ipairs {
      D.Normal(x, x, off),
      D.Beta(x, x, off),
      D.Gamma(x, x, off),
      D.Categorical(x, off),
      D.Bernoulli(x, off),
    } do
      assert.equal(0, standin.count(function() return p:log_prob(p:sample()) + p:entropy() end).waits, p.__name)
    end
  end)
end)
