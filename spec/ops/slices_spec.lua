-- The fused operations along a dimension, against formulas of simpler ones in float64, at the sizes where plans change.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local NAN, INF = 0 / 0, math.huge

-- Lines are along the second dimension: one long, a few long, many short, and side by side, few and many.
local SHAPES = {
  { 1, 40001, 1 },
  { 3, 2049, 1 },
  { 2, 64, 1 },
  { 3, 23, 1 },
  { 300, 10, 1 },
  { 70, 63, 3 },
  { 2, 700, 3 },
  { 1, 2100, 17 },
  { 2, 9, 300 },
}

local function logsumexp(x) return x:exp():sum(2, true):log() end
local function variance(x) return (x - x:mean(2, true)):square():sum(2) / (x.shape[2] - 1) end

local function cumsum(x)
  local step = 1
  while step < x.shape[2] do
    local length = x.shape[2] - step
    x = tocha.cat({ x:narrow(2, 1, step), x:narrow(2, step + 1, length) + x:narrow(2, 1, length) }, 2)
    step = 2 * step
  end
  return x
end

local FORMULAS = {
  softmax = function(x) return (x - logsumexp(x)):exp() end,
  log_softmax = function(x) return x - logsumexp(x) end,
  logsumexp = function(x) return logsumexp(x):squeeze(2) end,
  var = variance,
  std = function(x) return variance(x):sqrt() end,
  norm = function(x) return x:square():sum(2):sqrt() end,
  cumsum = cumsum,
}

local function along_second(name)
  return function(x) return tocha[name](x, { dim = 2 }) end
end

local function result_and_gradient(compute, x)
  x = x:detach():requires_grad_()
  local y = compute(x)
  y:backward((tocha.arange(y:numel()) % 7 - 2):view(y.shape):to(y))
  return { y:detach():cpu():double(), x.grad:cpu():double() }
end

local function assert_near(expected, actual, tolerance, label)
  local miss = ((actual - expected):abs():max() / expected:abs():max()):item()
  assert(actual.shape == expected.shape and miss <= tolerance, ("%s is off by %g"):format(label, miss))
end

helpers.each_device("an operation along lines", function(device)
  for name, formula in pairs(FORMULAS) do
    it(name .. " and its gradient follow their formulas, however the lines lie", function()
      tocha.manual_seed(3)
      for _, shape in ipairs(SHAPES) do
        local x = tocha.randn(shape)
        local expected = result_and_gradient(formula, x:double())
        local actual = result_and_gradient(along_second(name), x:to(device))
        assert_near(expected[1], actual[1], 2e-6, tostring(x.shape))
        assert_near(expected[2], actual[2], 2e-5, "the gradient for " .. tostring(x.shape))
      end
    end)
  end

  it("computes halves in float32, and float64 in full", function()
    for dtype, tolerance in pairs { float16 = 1e-3, float64 = 1e-13 } do
      for _, shape in ipairs { { 2, 2100, 1 }, { 2, 90, 20 } } do
        local x = tocha.randn(shape):to(dtype)
        for _, name in ipairs { "softmax", "var" } do
          assert_near(FORMULAS[name](x:double()), along_second(name)(x:to(device)):cpu():double(), tolerance, name)
        end
      end
    end
  end)

  it("keeps a small variance beside a large mean", function()
    helpers.same(0.03125, tocha.tensor({ 2281.5, 2281.25 }, { device = device }):var():item())
    local steps = tocha.arange(9000, { device = device }) % 2
    helpers.same(0.25, (steps:float() + 1e7):var(false):item())
    helpers.same(0.25, (steps:double() + 1e15):var(false):item())
    helpers.same(0, tocha.full({ 7 }, 0.1, { dtype = "float64", device = device }):var():item())
  end)

  it("does not overflow in the squares of float32", function()
    local x = tocha.tensor({ 3e30, -4e30 }, { device = device })
    helpers.close({ 5e30, 3.5e30 }, { x:norm():item(), x:std(false):item() }, { rtol = 1e-6 })
  end)

  it("gives -inf for the log_softmax of -inf, and halves between equal huge logits", function()
    helpers.same({ -INF, 0 }, tocha.tensor({ -INF, 0 }, { device = device }):log_softmax(1):totable())
    helpers.close(-0.693147, tocha.tensor({ 1e8, 1e8 }, { device = device }):log_softmax(1)[1], 1e-6)
  end)

  it("finds the one element that counts, at either end of a masked line", function()
    for _, size_and_place in ipairs { { 37, 1 }, { 37, 37 }, { 40001, 1 }, { 40001, 40001 } } do
      local size, place = table.unpack(size_and_place)
      for _, value in ipairs { -500, INF, NAN } do
        local x = tocha.full({ size }, -INF, { device = device })
        x[place] = value
        local y = x:softmax(1)
        helpers.same(value, x:logsumexp(1):item())
        helpers.same(value == -500 and { 1, 0 } or { NAN, NAN }, { y[place], y[20] })
      end
    end
  end)

  it("counts exactly past float32's whole numbers in a running sum", function()
    local x = tocha.ones(3001, { device = device })
    x[1] = 2 ^ 25
    helpers.close(2 ^ 25 + 3000, x:cumsum(1)[-1], { atol = 4 })
  end)

  it("gives cumprod's second derivatives at zeros", function()
    local x = tocha.tensor({ 0.0, 3, 0 }, { device = device, requires_grad = true })
    local first = tocha.autograd.grad({ x:cumprod(1):sum() }, { x }, { create_graph = true })[1]
    helpers.same({ 4, 0, 0 }, first:totable())
    helpers.same({ 0, 1, 3 }, tocha.autograd.grad({ first[1] }, { x })[1]:totable())
  end)
end)

it("gives the same bits along lines with any number of threads", function()
  local threads = tocha.get_num_threads()
  finally(function() tocha.set_num_threads(threads) end)
  for _, shape in ipairs { { 1, 200003, 1 }, { 2, 70001, 1 }, { 1, 3000, 70 }, { 9000, 10, 1 } } do
    local x = tocha.randn(shape, { dtype = "float64" })
    for name in pairs(FORMULAS) do
      tocha.set_num_threads(1)
      local alone = along_second(name)(x):tobytes()
      tocha.set_num_threads(4)
      assert(alone == along_second(name)(x):tobytes(), name .. " of " .. tostring(x.shape))
    end
  end
end)
