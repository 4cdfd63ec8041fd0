-- The kernels of pooling and interpolation, beside the CPU's separable passes in float64.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional

local function resizing(options)
  return function(x) return F.interpolate(x, options) end
end

-- Most shrink one side of a 7 x 5 image and stretch the other.
local OPERATIONS = {
  max_pool2d = function(x) return F.max_pool2d(x, { 3, 2 }, { 2, 1 }, 1, { 1, 2 }, true) end,
  avg_pool2d = function(x) return F.avg_pool2d(x, { 3, 2 }, { 2, 3 }, 1, true, false) end,
  adaptive_avg_pool2d = function(x) return F.adaptive_avg_pool2d(x, { 3, 8 }) end,
  nearest = resizing { scale_factor = { 0.45, 2.3 } },
  bilinear = resizing { size = { 2, 11 }, mode = "bilinear" },
  bicubic = resizing { size = { 4, 8 }, mode = "bicubic", align_corners = true },
  antialiased = resizing { size = { 3, 6 }, mode = "bicubic", antialias = true },
}
local EPSILON = { float16 = 2 ^ -11, bfloat16 = 2 ^ -8, float32 = 2 ^ -20, float64 = 2 ^ -48 }

local function channels_last(t) return t:permute(1, 3, 4, 2):contiguous():permute(1, 4, 2, 3) end

local function result_and_gradient(operation, x, g)
  x = x:detach():requires_grad_()
  local y = operation(x)
  return y:detach(), tocha.autograd.grad({ y }, { x }, { g })[1]
end

--- `arrange` lays out the input and the result's gradient.
local function check(name, gpu, dtype, channels, arrange)
  local operation, x = OPERATIONS[name], support.numbers({ 2, channels, 7, 5 }, "float64")
  local g = support.numbers(operation(x).shape, "float64")
  local expected, actual = { result_and_gradient(operation, x, g) }, nil
  x, g = arrange(x:to(gpu, dtype)), arrange(g:to(gpu, dtype))
  local costs = { launches = 2, memsets = 0, copies_to_device = 0, copies_on_device = 0, waits = 0 }
  costs.float64_instructions = dtype ~= "float64" and 0 or nil
  helpers.costs(costs, function() actual = { result_and_gradient(operation, x, g) } end)
  for i, t in ipairs(actual) do
    assert.equal(dtype, t.dtype)
    local off = (t:cpu():double() - expected[i]):abs():max() / expected[i]:abs():max()
    helpers.close(0, off:item(), EPSILON[dtype], ("result %d of %s in %s"):format(i, name, dtype))
  end
  return actual[1], actual[2]
end

helpers.with_gpus(1, "on a GPU,", function(gpu)
  before_each(function() tocha.manual_seed(2) end)

  for name in pairs(OPERATIONS) do
    it(name .. " is one launch each way, in either layout, with no table, cast or fill", function()
      check(name, gpu, "float32", 5, tocha.contiguous)
      for _, t in ipairs { check(name, gpu, "bfloat16", 16, channels_last) } do
        assert.equal(1, t:stride(2))
      end
    end)
  end

  it("pooling reads odd channels, misaligned and strided views, and other dtypes where they lie", function()
    local function shifted(t) return channels_last(F.pad(t, { 0, 0, 0, 0, 1, 3 }))[{ {}, { 2, -4 } }] end
    for _, name in ipairs { "max_pool2d", "bilinear" } do
      check(name, gpu, "float32", 3, channels_last)
      check(name, gpu, "float32", 4, shifted)
      check(name, gpu, "float32", 2, function(t) return t.mT:contiguous().mT end)
      check(name, gpu, "float64", 2, channels_last)
    end
    check("avg_pool2d", gpu, "float16", 8, channels_last)
  end)

  it("interpolation keeps its positions exact along a long row of float32", function()
    local x = tocha.arange(5001):remainder(2):view(1, 1, -1)
    local resize = resizing { size = 701, mode = "linear" }
    helpers.close(resize(x:double()):float(), resize(x:to(gpu, "float32")), 1e-6)
  end)

  it("interpolation lets no infinity through a weight of 0", function()
    local x = tocha.tensor({ { { 1, math.huge, 3, 4 } } }, { device = gpu })
    local y = F.interpolate(x, { size = 10, mode = "linear", align_corners = true })
    assert.same({ 1, math.huge, 3 }, { y[{ 1, 1, 1 }], y[{ 1, 1, 4 }], y[{ 1, 1, 7 }] })
  end)

  it("interpolation under autocast reads a half and writes float32, with no cast", function()
    local x = channels_last(support.numbers({ 1, 8, 7, 5 }, "bfloat16")):to(gpu)
    local function resize(t)
      return tocha.autocast(gpu, "bfloat16", function() return OPERATIONS.bilinear(t) end)
    end
    local g = channels_last(support.numbers({ 1, 8, 2, 11 }, "float32")):to(gpu)
    local expected_y, expected_gradient = result_and_gradient(OPERATIONS.bilinear, x:cpu():float(), g:cpu())
    local y, gradient
    helpers.costs({ launches = 2 }, function()
      y, gradient = result_and_gradient(resize, x, g)
    end)
    helpers.close(expected_y, y, 1e-5)
    helpers.close(expected_gradient:bfloat16(), gradient, 2 ^ -7)
  end)

  it("pooling and interpolation move 128 bits at a time with the channels last, and spill no register", function()
    local folder <close> = support.folder()
    local source = [[
      local tocha = require "tocha"
      local F = tocha.nn.functional
      local x = tocha.ones(1, 4, 4, 8, { dtype = "float16" }):cuda():permute(1, 4, 2, 3):requires_grad_()
      for _, y in ipairs { F.max_pool2d(x, 2), F.interpolate(x, { size = 3, mode = "bicubic", antialias = true }) } do
        tocha.autograd.grad({ y }, { x }, { y:detach() })
      end
    ]]
    helpers.output_of(source, { TOCHA_CACHE_DIR = folder.path })
    local kernels = support.kernels(folder.path)
    assert.equal(4, #kernels)
    for _, kernel in ipairs(kernels) do
      assert(kernel.ptx:find "ld%.global[%.%a]*%.v4%.%a32" and kernel.ptx:find "st%.global%.v4%.%a32", kernel.source)
    end
    support.assert_no_spills(kernels)
  end)
end)
