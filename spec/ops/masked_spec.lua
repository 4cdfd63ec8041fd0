-- What is masked, or has a weight of 0, may hold anything: no result and no gradient changes with it.
local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local run = require "spec.support.run"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional
local attend = F.scaled_dot_product_attention
local NAN, INF = 0 / 0, math.huge
local POISONS = { NAN, INF, -INF, 3e38 }

helpers.each_device("what is masked or has no weight", function(device)
  if device == helpers.gpus[2] then return end
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype }) end
  local function drawn(...) return tocha.randn(...):to(device) end

  local function outcomes(compute, operands, parameters, twice)
    local leaves = {}
    for i, t in ipairs(operands) do
      leaves[i] = t:clone():requires_grad_()
    end
    local result = compute(table.unpack(leaves))
    table.move(parameters, 1, #parameters, #leaves + 1, leaves)
    return { result, table.unpack(run.backpropagate({ result }, leaves, nil, { create_graph = twice })) }
  end

  --- `places` has, for some operands, the key of the part that must not matter.
  local function check(compute, operands, places, parameters)
    local expected = outcomes(compute, operands, parameters or {})
    for n, poison in ipairs(POISONS) do
      local poisoned = {}
      for i, t in ipairs(operands) do
        poisoned[i] = t:clone()
        if places[i] then poisoned[i][places[i]] = poison end
      end
      for i, found in ipairs(outcomes(compute, poisoned, parameters or {}, n == 2)) do
        assert.is_true(expected[i]:isfinite():all())
        helpers.close(expected[i]:detach(), found:detach(), 2e-5, ("outcome %d with %s"):format(i, poison))
      end
    end
  end

  before_each(function() tocha.manual_seed(1) end)

  it("is a later key or value in causal attention", function()
    local function early(q, k, v) return attend(q, k, v, { is_causal = true }):narrow(2, 1, 3) end
    local late = { {}, { 4, 5 } }
    check(early, { drawn(2, 5, 3), drawn(2, 5, 3), drawn(2, 5, 2) }, { late, late, late })
  end)

  it("is a key or value behind a mask, and a query that sees none", function()
    local sees = T { { true, false, true }, { false, false, false }, { false, false, true } }
    for _, mask in ipairs { sees, tocha.where(sees, drawn(3, 3), -INF) } do
      for _, dropout in ipairs { 0, 0.3 } do
        local function masked(q, k, v)
          tocha.manual_seed(2)
          return attend(q, k, v, mask, dropout)
        end
        check(masked, { drawn(3, 4), drawn(3, 4), drawn(3, 2) }, { 2, 2, 2 })
      end
    end
  end)

  it("still reaches the queries that see it, in its own column", function()
    local q, v = drawn(3, 2), T { { 1.0, 1.0 }, { INF, 1.0 }, { 1.0, NAN } }
    helpers.close({ { 1, 1 }, { INF, 1 }, { INF, NAN } }, attend(q, q, v, { is_causal = true }))
    local found = attend(q * 0, v, q, T { { true, false, false }, { false, true, false }, { true, true, true } })
    helpers.same({ false, true, true }, found:isnan():all(2))
    helpers.same({ { NAN } }, attend(T { { 1.0 } }, T { { -INF } }, T { { 1.0 } }, T { { true } }))
  end)

  it("is the padding of MultiheadAttention, even a whole sample of it", function()
    local padding = T { { false, true, false }, { true, true, true } }
    for _, need_weights in ipairs { true, false } do
      local layer = nn.MultiheadAttention(4, 2, { batch_first = need_weights }):to(device)
      local function arranged(t) return need_weights and t or t:transpose(1, 2) end
      local function padded(q, k, v)
        local y, weights = layer(arranged(q), arranged(k), arranged(v), padding, need_weights)
        return weights and y + weights:sum(3, true) or y
      end
      check(padded, { drawn(2, 2, 4), drawn(2, 3, 4), drawn(2, 3, 4) }, { nil, padding, padding }, layer:parameters())
      check(function(x) return padded(x, x, x) end, { drawn(2, 3, 4) }, {}, layer:parameters())
      local function alone(q, k) return (layer(q, k, k, { attn_mask = padding[1]:expand(2, 3) })) end
      check(alone, { drawn(2, 4), drawn(3, 4) }, { nil, 2 }, layer:parameters())
    end
  end)

  it("is a sample with an ignored label, or of a class with no weight", function()
    for _, classes in ipairs { 3, 40 } do
      local weight = tocha.ones(classes, { device = device })
      weight[2] = 0
      for _, loss in ipairs { F.cross_entropy, F.nll_loss } do
        check(function(x) return loss(x, T { 1, -100, 3 }) end, { drawn(3, classes) }, { 2 })
        check(function(x) return loss(x, T { 1, 2, 3 }, weight) end, { drawn(3, classes) }, { 2 })
      end
      local function smoothed(x) return F.cross_entropy(x, T { 1, -100, 3 }, weight, { label_smoothing = 0.1 }) end
      check(smoothed, { drawn(3, classes) }, { 2 })
    end
  end)

  it("is a logit of -inf with no probability or no weight", function()
    local x = T({ { -INF, 0, 0 } }):requires_grad_()
    local loss = F.cross_entropy(x, T { { 0, 0.5, 0.5 } })
    loss:backward()
    helpers.close({ math.log(2), { { 0, 0, 0 } } }, { loss:item(), x.grad:totable() })
    helpers.close(math.log(2), F.cross_entropy(x, T { { 0.5, 0.5, 0.5 } }, T { 0.0, 1, 1 }))
    helpers.close(math.log(2) * 0.9, F.cross_entropy(x, T { 2 }, T { 0.0, 1, 1 }, { label_smoothing = 0.3 }))
    local with_logits = F.binary_cross_entropy_with_logits
    helpers.same({ 0, 0, INF }, with_logits(T { -INF, INF, INF }, T { 0.0, 1, 0 }, { reduction = "none" }))
  end)

  it("is an element of a binary cross entropy with no weight", function()
    for _, loss in ipairs { F.binary_cross_entropy, F.binary_cross_entropy_with_logits } do
      check(function(x, y) return loss(x, y, T { 1.0, 0, 2 }) end, { drawn(3):sigmoid(), drawn(3):sigmoid() }, { 2, 2 })
    end
  end)

  it("is a row whose reduction nothing uses", function()
    for _, reduce in ipairs {
      function(x) return x:logsumexp(2) end,
      function(x) return x:norm(2, 2) + x:norm(3, 2) + x:norm(1, 2) + x:norm(INF, 2) end,
      function(x) return x:var(2) + x:std(2) end,
      function(x) return x:amax(2) + x:prod(2) + x:nanmean(2) + x:quantile(0.3, 2) end,
      function(x) return x:softmax(2) + x:log_softmax(2) + x:cumprod(2) end,
      function(x) return tocha.cdist(x, x[{ { 1 } }] + 1) end,
    } do
      check(function(x) return reduce(x)[1] end, { drawn(2, 20) }, { 2 })
    end
  end)

  it("is the far neighbour of an interpolation", function()
    check(function(a, b) return a:lerp(b, T { 0.0, 1, 0.5 }) end, { drawn(3), drawn(3) }, { { { 2 } }, { { 1 } } })
    for _, mode in ipairs { "bilinear", "bicubic" } do
      local function at_samples(x)
        return F.interpolate(x, { size = { 3, 15 }, mode = mode })[{ 1, 1, 2, { 2, 8, step = 6 } }]
      end
      check(at_samples, { drawn(1, 1, 1, 5) }, { { 1, 1, 1, { 2, 4, step = 2 } } })
    end
    helpers.same(
      { -INF, -INF, 1, 1.5, INF, INF },
      T({ -INF, 1, 2, 3, INF }):quantile(T { 0, 0.125, 0.25, 0.375, 0.875, 1 })
    )
    helpers.same(0, T({ -3e38, 3e38 }):quantile(0.5))
  end)

  it("is a dropped element, and its gradient", function()
    local x = tocha.full({ 40 }, INF, { device = device, requires_grad = true })
    local y = F.dropout(x)
    y:backward(x:detach())
    helpers.same(y:detach(), x.grad)
    helpers.same({ 0, INF }, (y:detach():unique()))
  end)

  it("is an observation with no weight in a covariance", function()
    check(function(x) return x:cov { aweights = T { 1.0, 0, 2, 1 } } end, { drawn(2, 4) }, { { {}, 2 } })
    check(function(x) return x:cov { fweights = T { 1, 0, 2, 1 } } end, { drawn(2, 4) }, { { {}, 2 } })
  end)

  it("is a batch with a momentum of 0, or the running statistics with one of 1", function()
    local mean, variance = T { 1.0 }, T { 2.0 }
    F.batch_norm(T { { NAN }, { 1.0 } }, mean, variance, nil, nil, true, 0)
    helpers.same({ 1, 2 }, tocha.cat { mean, variance })
    F.batch_norm(T { { 2.0 }, { 4.0 } }, mean:fill_(NAN), variance:fill_(INF), nil, nil, true, 1)
    helpers.same({ 3, 2 }, tocha.cat { mean, variance })
  end)

  it("may be given to attention as booleans on the CPU", function()
    local x, mask = drawn(2, 2), tocha.tensor { false, true }
    helpers.close(x[2]:expand(2, 2), attend(x, x, x, { attn_mask = mask }))
    local _, weights = nn.MultiheadAttention(2, 1):to(device)(x, x, x, { key_padding_mask = mask })
    helpers.same({ { 1, 0 }, { 1, 0 } }, weights)
  end)

  it("is the branch that a where does not take", function()
    check(function(x) return tocha.where(T { true, false }, x:log() / x:sqrt(), 0) end, { T { 2.0, 3.0 } }, { 2 })
  end)
end)

describe("an elementwise result that nothing uses", function()
  for _, name in ipairs { "arithmetic", "choice", "functions", "pointwise", "unary" } do
    it("gives a gradient of 0 in every case of " .. name .. ", whatever the inputs hold", function()
      local faults = {}
      for _, case in ipairs(family.cases(name)) do
        for _, poison in ipairs(case:wants_gradients() and not case:writes() and { NAN, INF, 0 } or {}) do
          local leaves = {}
          local arguments = run.arguments(case, "cpu", function(t)
            if t:is_floating_point() then leaves[#leaves + 1] = t:fill_(poison):requires_grad_() end
            return t
          end)
          local ok, results = pcall(run.call, case, run.callable(case), arguments, "cpu")
          local unused = ok and tocha.is_tensor(results[1]) and { tocha.zeros_like(results[1]) }
          for _, gradient in ipairs(unused and run.backpropagate({ results[1] }, leaves, unused) or {}) do
            if gradient:ne(0):any() then faults[#faults + 1] = case:name() .. " with " .. poison end
          end
        end
      end
      assert.equal("", table.concat(faults, "\n"))
    end)
  end
end)
