-- Reductions along runs, by rows and side by side, in every dtype, against slices that are joined one at a time.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local same = helpers.same_tensors
local NAN, INF = 0 / 0, math.huge
local FLOATS = { "float16", "bfloat16", "float32", "float64" }

local SHAPES = { { 1, 2, 70001 }, { 300, 5, 3 }, { 41, 9, 17 }, { 2, 131, 603 } }
for _, length in ipairs { 4, 8, 9, 31, 32, 33, 64, 100, 127, 128, 257, 389, 1024, 1025 } do
  SHAPES[#SHAPES + 1] = { 3, 23, length }
end
local DIMS = { { 1 }, { 2 }, { 3 }, { 1, 3 }, { 1, 2, 3 } }

--- Reduces by elementwise operations alone, halving each dimension.
local function folded(x, dims, join)
  for _, dim in ipairs(dims) do
    while x.shape[dim] > 1 do
      local n, half = x.shape[dim], x.shape[dim] // 2
      x = tocha.cat(
        { join(x:narrow(dim, 1, half), x:narrow(dim, n - half + 1, half)), x:narrow(dim, half + 1, n % 2) },
        dim
      )
    end
  end
  return x
end

local function sum(x, dims) return folded(x:double(), dims, tocha.add) end

--- Calls `check` with whole numbers from `low` to below `high`, a few of which are replaced by `odd` values.
local function each_reduction(dtype, low, high, odd, check)
  for _, shape in ipairs(SHAPES) do
    local x = tocha.randint(low, high, { shape[1], shape[2], shape[3] + 1 }):to(dtype)
    for _, value in ipairs(odd) do
      x:view(-1)[tocha.randint(1, x:numel() + 1, { 3 })] = value
    end
    x = x:narrow(3, 2, shape[3])
    for _, dims in ipairs(DIMS) do
      local label = ("%s of %s"):format(table.concat(dims, ", "), tostring(x.shape))
      check(x, { dim = dims, keepdim = true }, label)
      check(x:narrow(2, 1, 1):expand(shape), { dim = dims, keepdim = true }, label)
      check(x:contiguous(), { dim = dims, keepdim = true }, label)
    end
  end
end

local function check_sum_and_extremes(x, along, label)
  local total = x:sum(along)
  same(sum(x, along.dim):to(total.dtype), total, label)
  same(folded(x, along.dim, tocha.maximum), x:amax(along), label)
  same(folded(x, along.dim, tocha.minimum), x:amin(along), label)
end

describe("the CPU's reductions", function()
  local threads = tocha.get_num_threads()
  before_each(function()
    tocha.manual_seed(1)
    tocha.set_num_threads(3)
  end)
  after_each(function() tocha.set_num_threads(threads) end)

  for dtype, range in pairs {
    bool = { 0, 2 },
    uint8 = { 0, 256 },
    int8 = { -128, 128 },
    int16 = { -32768, 32768 },
    int32 = { -9999, 0 },
    int64 = { 1, 9999 },
  } do
    it(
      "find sums and extremes of " .. dtype,
      function() each_reduction(dtype, range[1], range[2], {}, check_sum_and_extremes) end
    )
  end

  for _, dtype in ipairs(FLOATS) do
    it("find sums and extremes of " .. dtype .. ", of either sign, and with NaN and infinities", function()
      each_reduction(dtype, -40, -1, {}, check_sum_and_extremes)
      each_reduction(dtype, 1, 40, { NAN }, check_sum_and_extremes)
      each_reduction(dtype, -40, 40, { -NAN, INF, -INF }, check_sum_and_extremes)
    end)

    it("skip the NaNs of " .. dtype, function()
      each_reduction(dtype, -40, 40, { NAN }, function(x, along, label)
        local total = sum(x:nan_to_num(0), along.dim)
        same(total:to(dtype), x:nansum(along), label)
        helpers.close((total / sum(x:eq(x), along.dim)):to(dtype), x:nanmean(along), nil, label)
      end)
    end)

    it("find norms of " .. dtype, function()
      each_reduction(dtype, -40, 40, {}, function(x, along, label)
        local function norm(p) return x:norm { p = p, dim = along.dim, keepdim = true } end
        same(sum(x:abs(), along.dim):to(dtype), norm(1), label)
        helpers.close(sum(x:double():square(), along.dim):sqrt():to(dtype), norm(2), nil, label)
        same(folded(x:abs(), along.dim, tocha.maximum), norm(INF), label)
      end)
    end)
  end

  it("test the truth of bytes", function()
    each_reduction("uint8", 0, 200, {}, function(x, along, label)
      same(x:ne(0):all(along):byte(), x:all(along), label)
      same(x:gt(197):any(along):byte(), (x // 198 * 128):any(along), label)
    end)
  end)

  it("take again a sum that overflowed, beside one that has a NaN", function()
    local x = tocha.tensor({ 3e38, 3e38, -3e38, -3e38, 1 }):view(1, 5, 1):tile(50, 1, 6)
    local expected = tocha.ones(50, 6)
    x[7][2][3], expected[7][3] = NAN, NAN
    same(expected, x:sum(2))
  end)

  it("find spectral norms from the singular values alone", function()
    for _, shape in ipairs { { 17, 17 }, { 5, 40, 20 }, { 20, 40 }, { 0, 20, 20 } } do
      local x = tocha.randn(shape, { dtype = "float64" })
      local _, values = tocha.linalg.svd(x)
      helpers.close(values:sum(-1), tocha.linalg.norm(x, "nuc", { -2, -1 }))
      helpers.close(values:amin(-1), tocha.linalg.norm(x, -2, { -2, -1 }))
    end
  end)

  it("take a softmax side by side, in one block, in several and in pieces", function()
    for _, shape in ipairs { { 28, 300 }, { 92, 300 }, { 700, 3 }, { 40000, 2 }, { 300, 520 } } do
      local x = tocha.randn(shape)
      x:narrow(1, 1, shape[1] // 2):select(2, 2):fill_(-INF)
      local powers = x:double():exp()
      helpers.close(powers / powers:sum(1), x:softmax(1):double(), { rtol = 1e-5, atol = 0 })
      helpers.close(x:half():float():softmax(1):half(), x:half():softmax(1))
    end
  end)

  it("take a softmax of halves in float32", function()
    for _, dtype in ipairs { "float16", "bfloat16" } do
      for _, length in ipairs { 16, 100, 1025, 4096, 4097 } do
        local x = tocha.randn(70, length):to(dtype)
        helpers.close(x:float():softmax(2):to(dtype), x:softmax(2))
        helpers.close(x:float():log_softmax(2):to(dtype), x:log_softmax(2))
      end
    end
  end)
end)
