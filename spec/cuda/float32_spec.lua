-- Statistics of float32 data on a GPU: as accurate as float64 would make them, and without its instructions.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F = tocha.nn.functional
local LENGTH = 4200

local function with(t, changes)
  for position, value in pairs(changes) do
    t[position] = value
  end
  return t
end

-- One hard line in each row.
local function hard_lines()
  tocha.manual_seed(1)
  return tocha.stack {
    tocha.randn(LENGTH),
    tocha.randn(LENGTH) + 1e6,
    with(tocha.zeros(LENGTH), { [1] = 1000.1, [LENGTH // 2 + 1] = 1000.1, [LENGTH] = 1000.1 }),
    with(tocha.full({ LENGTH }, 0.1), { [LENGTH] = 0.11 }),
    tocha.randn(LENGTH) * 1e30,
    tocha.randn(LENGTH) * 1e-30,
    with(tocha.randn(LENGTH) * 1e-30, { [77] = 1e30 }),
    tocha.arange(LENGTH):float(),
  }
end

local function assert_rows_close(expected, actual, tolerance, label)
  local errors = (actual:cpu():double() - expected):abs():view(#expected, -1):amax(2)
  local sizes = expected:abs():view(#expected, -1):amax(2)
  helpers.close(tocha.zeros_like(sizes), errors / sizes, tolerance, label)
end

helpers.each_gpu("float32 statistics", function(gpu)
  it("give standard deviations and lengths of hard lines, along rows and down columns", function()
    local x = hard_lines()
    for name, statistic in pairs { std = tocha.std, length = function(t, dim) return t:norm(2, dim) end } do
      local expected = statistic(x:double(), 2)
      assert_rows_close(expected, statistic(x:to(gpu), 2), 3e-7, name)
      assert_rows_close(expected, statistic(x.T:contiguous():to(gpu), 1), 3e-7, name .. " of columns")
    end
  end)

  it("give a variance of exactly 0 for a constant, and keep to the ends of the range", function()
    assert.equal(0, tocha.full({ 1000 }, 3.3e38, { device = gpu }):var():item())
    helpers.close(1, tocha.tensor({ 3e38, -3e38 }, { device = gpu }):std({ correction = 0 }):item() / 3e38, 2e-7)
    assert.equal(5 * 2 ^ -149, tocha.tensor({ 3 * 2 ^ -149, 4 * 2 ^ -149 }, { device = gpu }):norm():item())
    assert.equal(math.huge, tocha.tensor({ 1, -math.huge, 1e-30 }, { device = gpu }):norm():item())
    helpers.same(0 / 0, tocha.tensor({ 1, math.huge }, { device = gpu }):var():item())
  end)

  it("normalize hard lines, and give the gradient of the weights", function()
    local x = hard_lines()
    local g = tocha.randn(#x, LENGTH) + 1
    local function normalized(dtype, device, arrange)
      local weight = tocha.ones(#x, { dtype = dtype, device = device, requires_grad = true })
      local y = F.batch_norm(arrange(x:to(device, dtype)), nil, nil, weight, nil, true, 0.1, 0)
      y:backward(arrange(g:to(device, dtype)))
      return y:detach():transpose(1, 2):reshape(#x, -1), weight.grad
    end
    for name, arrange in pairs {
      planes = function(t) return t:unsqueeze(1) end,
      ["channels last"] = function(t) return t.T:contiguous() end,
    } do
      local expected, expected_gradient = normalized("float64", "cpu", arrange)
      local actual, gradient = normalized("float32", gpu, arrange)
      assert_rows_close(expected, actual, 5e-7, name)
      helpers.close(expected_gradient:totable(), gradient, { rtol = 1e-6, atol = 1e-4 }, name)
    end
  end)

  it("lose nothing of small terms in a long running sum", function()
    for _, columns in ipairs { 1, 8 } do
      local x = with(tocha.full({ LENGTH, columns }, 0.03), { [1] = 2 ^ 25 })
      helpers.close(x:double():cumsum(1):float(), x:to(gpu):cumsum(1), { rtol = 1.2e-7, atol = 0 })
    end
    local sums = with(tocha.ones(LENGTH, { device = gpu }), { [2] = math.huge }):cumsum(1)
    assert.same({ 1, math.huge, math.huge }, { sums[1], sums[2], sums[LENGTH] })
  end)
end)

-- The counter charges a whole warp for each instruction, as the hardware does.
helpers.with_standin("float32 statistics on a GPU with few float64 units", function(standin, gpu)
  local function normalize_and_back(x) F.batch_norm(x:detach():requires_grad_(), { training = true }):backward(x) end
  for name, work in pairs {
    var = function(x) return x:var(2) end,
    ["std of columns"] = function(x) return x:std(1) end,
    norm = function(x) return x:norm(2, 2) end,
    logsumexp = function(x) return x:logsumexp(2) end,
    cumsum = function(x) return x:cumsum(2) end,
    layer_norm = function(x) return F.layer_norm(x, { 2048 }) end,
    ["batch_norm and its gradient"] = function(x) normalize_and_back(x:view(1, 32, 2048)) end,
  } do
    it("take under half a float64 instruction an element in " .. name, function()
      local x = tocha.rand(32, 2048):to(gpu)
      local counts = standin.count(function()
        work(x)
        tocha.cuda.synchronize(0)
      end)
      assert(
        counts.launches > 0 and counts.float64_instructions < x:numel() / 2,
        counts.float64_instructions / x:numel()
      )
    end)
  end

  it("take several when the data are float64", function()
    local x = tocha.rand(32, 64):double():to(gpu)
    assert(standin.count(function() x:var(2):cpu() end).float64_instructions > 4 * x:numel())
  end)
end)
