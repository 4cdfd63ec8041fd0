-- A result that its dtype can hold comes out right, even if a step of the usual formula would overflow or cancel.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F = tocha.nn.functional
local INF = math.huge
local CLOSE = { rtol = 1e-5 }

helpers.each_device("near the ends of a dtype's range", function(device)
  if device == helpers.gpus[2] then return end
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype or "float32" }) end

  local function gradient(compute, x)
    x = x:detach():requires_grad_()
    return tocha.autograd.grad({ compute(x):sum() }, { x })[1]
  end

  -- Each has the degree to which it is homogeneous.
  local MEASURES = {
    mean = { 1, function(x) return x:mean(2) + x.T:contiguous():mean(1) * 0 end },
    nanmean = { 1, function(x) return x:nanmean(2) end },
    norm = { 1, function(x) return x:norm(2, 2) end },
    ["Frobenius norm"] = { 1, tocha.linalg.norm },
    ["3-norm"] = { 1, function(x) return x:norm(3, 2) end },
    ["norm of order -2"] = { 1, function(x) return x:norm(-2, 2) end },
    ["spectral norm"] = { 1, function(x) return tocha.linalg.norm(x, 2) end },
    std = { 1, function(x) return x:std(2) end },
    cdist = { 1, function(x) return tocha.cdist(x, x:flip(2)) end },
    ["cdist of order 3"] = { 1, function(x) return tocha.cdist(x, x:flip(2), 3) end },
    corrcoef = { 0, function(x) return x:corrcoef()[{ 1, { 2 } }] end },
    layer_norm = { 0, function(x) return F.layer_norm(x, { 3 }, { eps = 0 })[{ {}, 1 }] end },
    batch_norm = { 0, function(x) return F.batch_norm(x.T, { training = true, eps = 0 })[1] end },
    rms_norm = { 0, function(x) return F.rms_norm(x, { 3 }, { eps = 0 })[{ {}, 1 }] end },
  }
  local SCALES = { float32 = { 2.0 ^ 100, 2.0 ^ -100 }, float64 = { 2.0 ^ 900, 2.0 ^ -900 } }

  it("the mean of each column is right beside columns that hold an infinity", function()
    for dtype, vast in pairs { float32 = 2.0 ^ 127, float64 = 2.0 ^ 1023 } do
      local x = T({ vast, 1, -vast, 3 }, dtype):tile(600, 3)
      x[{ 600, 2 }] = -INF
      local means = x:mean(1) / T({ vast, 1, vast, 1 }, dtype):tile(3)
      helpers.close(T({ 1, -INF, -1, 3, 1, 1, -1, 3, 1, 1, -1, 3 }, dtype), means, 1e-6)
    end
  end)

  for name, measure in pairs(MEASURES) do
    it(name .. " and its gradient scale with their input", function()
      local degree, compute = table.unpack(measure)
      for dtype, scales in pairs(SCALES) do
        local x = T({ { 3, 4, 12 }, { 1, -2, 7 } }, dtype)
        for _, scale in ipairs(scales) do
          local label = dtype .. " times " .. scale
          helpers.close(compute(x), compute(x * scale) / scale ^ degree, 1e-5, label)
          helpers.close(gradient(compute, x), gradient(compute, x * scale) / scale ^ (degree - 1), 1e-5, label)
        end
      end
    end)
  end

  it("a norm is exact where it can be, and has a gradient among the denormals", function()
    helpers.close(5e200, T({ 3e200, 4e200 }, "float64"):norm(), { rtol = 1e-15 })
    helpers.same({ 5, 0, INF }, T({ { 3, 4 }, { 0, 0 }, { INF, 1 } }, "float64"):norm(2, 2))
    helpers.close({ 0.6, 0.8 }, gradient(tocha.norm, T { 3 * 2.0 ^ -140, 4 * 2.0 ^ -140 }))
    helpers.same(4, tocha.linalg.norm(T { 3, -4 }, INF))
    helpers.close(40, T({ 30, -40 }):norm(1000))
  end)

  it("a mean of the largest values is finite, along any dimension and at any length", function()
    for dtype, large in pairs { bfloat16 = 2.0 ^ 127, float32 = 3e38, float64 = 1.7e308 } do
      for _, shape in ipairs { { 3, 1 }, { 3, 40 }, { 4200, 8 } } do
        local x = tocha.full(shape, large, { dtype = dtype, device = device })
        helpers.close(large, x:mean(), CLOSE)
        helpers.close(x[1], x:mean(1), CLOSE)
        helpers.close(x[{ {}, 1 }], x:mean(2), CLOSE)
      end
      helpers.close(large, T({ large, 0 / 0, large }, dtype):nanmean(), CLOSE)
    end
    helpers.close(3e38, T({ 3e38, 3e38, -3e38 }):sum(), CLOSE)
    helpers.same({ INF, 0 / 0, 2 }, T({ { INF, 1 }, { INF, -INF }, { 1, 3 } }):mean(2))
  end)

  it("a long window or bag loses no digits, nor does the gradient of a long stretch", function()
    local n, tight = 70001, { rtol = 1e-5, atol = 0 }
    local x = T({ { { 0.1 } } }):tile(1, 1, 2 * n)
    helpers.close({ { { 0.1, 0.1 } } }, F.avg_pool1d(x, n), tight)
    helpers.close({ { { { 0.1 }, { 0.1 } } } }, F.adaptive_avg_pool2d(x:unsqueeze(-1), { 2, 1 }), tight)
    helpers.close({ { { 1 } } }, gradient(function(t) return F.interpolate(t, n):mean() end, T { { { 1 } } }), tight)

    local rows, ids = T { { 0.1, 0.3 }, { INF, 5 } }, T({ { 1, 1, 2 } }, "int64"):tile(1, n)
    helpers.close({ { 0.1, 0.3 } }, F.embedding_bag(ids, rows, { padding_idx = 2 }), { rtol = 2e-5, atol = 0 })
    local wide, weights = rows:tile(1, 150), T({ { 1, 3, 0 } }):tile(1, 500)
    local sums = F.embedding_bag(ids:narrow(2, 1, 1500), wide, { mode = "sum", per_sample_weights = weights })
    helpers.close(wide[1] * 2000, sums[1], { rtol = 2e-5 })
  end)

  it(
    "power-average pooling is right though its powers leave float32",
    function()
      helpers.close({ { 200, 1e-3 } }, F.lp_pool1d(T { { 200, 1, 1e-3, 0 } }, 20, 2), { rtol = 1e-6, atol = 0 })
    end
  )

  it("a variance or a mean loss is finite though a square or the sum is not", function()
    for dtype, large in pairs { float32 = 2e19, float64 = 2e154 } do
      local x = F.pad(T({ large, -large }, dtype), { 0, 7 })
      helpers.close(large / 4 * large, x:var(), CLOSE)
      helpers.close(large / 4 * large, x:cov(), CLOSE)
      helpers.close(large / 4.5 * large, F.mse_loss(x, x * 0), CLOSE)
    end
    local x, labels = T { { 0, -3e38 }, { 0, -3e38 } }, T({ 2, 2 }, "int64")
    helpers.close(3e38, F.cross_entropy(x, labels), CLOSE)
    helpers.close(1.5e38, F.l1_loss(x, x * 0), CLOSE)
    helpers.close(2e37, F.cross_entropy(T { { 0, -3e38, -3e38 } }, T({ 1 }, "int64"), { label_smoothing = 0.1 }), CLOSE)
    helpers.close(math.exp(-30), F.binary_cross_entropy_with_logits(T { -30 }, T { 0 }), CLOSE)
  end)

  it("a normalization or a mean loss is finite though a difference is not", function()
    for dtype, large in pairs { float32 = 3e38, float64 = 1.7e308 } do
      local x, expected =
        T({ { large, -large, -large, -large } }, dtype), T({ { 3, -1, -1, -1 } }, dtype) / math.sqrt(3)
      helpers.close(expected, F.layer_norm(x, { 4 }), CLOSE)
      helpers.close(expected, F.group_norm(x, 1), CLOSE)
      helpers.close(expected.T, F.batch_norm(x.T, { training = true }), CLOSE)
      helpers.same(x * 0, F.layer_norm(x:abs(), { 4 }))
      local weight = T({ 1, 1, 1, 1 }, dtype)
      helpers.close(expected[1], gradient(function(w) return F.layer_norm(x, { 4 }, w) end, weight), CLOSE)
      for _, loss in ipairs { F.l1_loss, F.smooth_l1_loss } do
        helpers.close(large / 2, loss(x, -x:abs()), CLOSE)
        helpers.same({ { 0.25, 0, 0, 0 } }, gradient(function(t) return loss(t, -x:abs()) end, x))
      end
    end
  end)

  it("logsumexp shares its gradient among equals, however large", function()
    local x = T { { -1e9, -1e9, -1e9, -1e9 }, { INF, 1, INF, -INF }, { -INF, -INF, -INF, -INF } }
    local expected = { { 0.25, 0.25, 0.25, 0.25 }, { 0.5, 0, 0.5, 0 }, { 0, 0, 0, 0 } }
    helpers.close(expected, gradient(function(t) return t:logsumexp(2) end, x))
  end)

  it("elementwise gradients keep their digits", function()
    helpers.close({ 1e-30, 1e-30 }, gradient(tocha.asinh, T { 1e30, -1e30 }), CLOSE)
    helpers.close({ 1e-30 }, gradient(tocha.acosh, T { 1e30 }), CLOSE)
    helpers.close({ math.exp(-30) }, gradient(tocha.expm1, T { -30 }), CLOSE)
    helpers.close({ 5e29, 5e-31, 0 }, gradient(function(x) return x:atan2(x:detach()) end, T { 1e-30, 1e30, 0 }), CLOSE)
    helpers.same({ 0 }, gradient(function(x) return x:hypot(x * 0) end, T { 0 }))
  end)

  it("activations reach their limits", function()
    for _, dtype in ipairs { "float32", "float64" } do
      local x = T({ -INF, -2.0 ^ 100, 2.0 ^ 100, INF, 0 / 0 }, dtype)
      for _, activation in ipairs { F.silu, F.gelu, function(t) return F.gelu(t, "tanh") end } do
        helpers.same(x:relu(), activation(x))
        helpers.same({ 0, 0, 1, 1, 0 / 0 }, gradient(activation, x))
      end
      helpers.same(x:relu(), F.leaky_relu(x, 0))
    end
  end)

  it("a float64 sum is right though its partial sums overflow", function()
    local vast = 2.0 ^ 1023
    for _, count in ipairs { 2, 700, 9000 } do
      local half = T({ vast }, "float64"):expand(count)
      local x = tocha.cat { half, -half, T({ vast / 2 }, "float64") }
      assert.same(
        { vast / 2, -vast / 2, INF, vast },
        { x:sum():item(), (-x):sum():item(), half:sum():item(), half:mean():item() }
      )
      x[1] = -INF
      assert.equal(-INF, x:sum():item())
    end
  end)

  it("a running sum is right wherever it is finite, though its partial sums overflow", function()
    for dtype, vast in pairs { float32 = 2.0 ^ 127, float64 = device ~= "cpu" and 2.0 ^ 1023 or nil } do
      local tiny = 0.25 / vast
      local steps = T({ tiny, -tiny, -vast, vast, vast, vast, -vast, -vast }, dtype)
      local sums = T({ tiny, 0, -vast, 0, vast, INF, vast, 0 }, dtype)
      helpers.same(sums, steps:cumsum(1))
      helpers.same(sums, tocha.stack({ steps, steps }, 2)[{ {}, 1 }]:cumsum(1))
      -- Long enough for several chunks, which start at different places of the pattern.
      steps, sums = steps[{ { 3, 8 } }]:tile(500), sums[{ { 3, 8 } }]:tile(500)
      helpers.same(sums, steps:cumsum(1))
      local function columns(t) return t[{ { 1, 120 } }]:unsqueeze(2):expand(120, 9) end
      helpers.same(columns(sums), columns(steps):cumsum(1))
    end
  end)

  it("trunc_normal_ draws from far in either tail", function()
    tocha.manual_seed(1)
    local t = tocha.empty(500, { dtype = "float64", device = device })
    -- The mean distance from the nearer bound is the hazard function less that bound.
    for bound, distance in pairs { [2] = 0.37322, [9] = 0.10852, [-30] = 0.03326, [100] = 0.009998 } do
      tocha.nn.init.trunc_normal_(t, 0, 1, bound > 0 and bound or -INF, bound > 0 and bound + 5 or bound)
      helpers.close(distance, (t - bound):abs():mean(), { rtol = 0.15 })
    end
  end)

  it("einsum sums integers in int64, and cov promotes with its weights", function()
    helpers.same(T({ 200, 100 }, "int64"), tocha.einsum("ij->i", T({ { 200 }, { 100 } }, "uint8")))
    assert.equal("uint8", tocha.einsum("ij->ji", T({ { 200 }, { 100 } }, "uint8")).dtype)
    helpers.close(T(7 / 3), T({ 1, 2, 4 }, "bfloat16"):cov { aweights = T { 1, 1, 1 } })
  end)
end)
