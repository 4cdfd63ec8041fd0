local composed = require "spec.cuda.composed"
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local agree, numbers = support.agree, support.numbers

-- The same values by rows, by columns, and with a gap after each row.
local function layouts(t)
  local padded = tocha.cat({ t, t }, -1):narrow(-1, 1, t.shape[-1])
  return { t, t.mT:contiguous().mT, padded }
end

local function every_product(a, b)
  local products = {}
  for _, left in ipairs(layouts(a)) do
    for _, right in ipairs(layouts(b)) do
      products[#products + 1] = left:matmul(right)
    end
  end
  return table.unpack(products)
end

before_each(function() tocha.manual_seed(4) end)

helpers.with_gpus(1, "a matrix product on a GPU", function(gpu)
  for _, dtype in ipairs { "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64" } do
    it("takes " .. dtype .. " matrices and vectors in every layout, across the edges of tiles", function()
      for _, size in ipairs {
        { 1, 1, 1 },
        { 1, 9, 5 },
        { 5, 9, 1 },
        { 1, 9, 1 },
        { 4, 1, 6 },
        { 32, 16, 32 },
        { 33, 35, 65 },
      } do
        local m, k, n = table.unpack(size)
        agree(gpu, table.concat(size, " "), every_product, numbers({ m, k }, dtype, 9), numbers({ k, n }, dtype, 9))
      end
      agree(gpu, "batch", every_product, numbers({ 3, 5, 4 }, dtype, 9), numbers({ 3, 4, 34 }, dtype, 9))
      agree(gpu, "broadcast", every_product, numbers({ 5, 4 }, dtype, 9), numbers({ 3, 4, 2 }, dtype, 9))
    end)
  end

  it("takes a batch longer than one call or one grid", function()
    agree(gpu, "floats", tocha.matmul, numbers({ 65540, 1, 2 }, "float32"), numbers({ 65540, 2, 2 }, "float32"))
    agree(gpu, "integers", tocha.matmul, numbers({ 300, 1, 2 }, "int32"), numbers({ 300, 2, 2 }, "int32"))
  end)

  it(
    "wraps integers",
    function()
      agree(gpu, "int64", tocha.matmul, numbers({ 3, 20 }, "int64", 1 << 60), numbers({ 20, 3 }, "int64", 1 << 60))
    end
  )

  it("keeps every bit of float32, and sums halves in float32", function()
    local x = tocha.rand(64, 64, { device = gpu })
    assert(x:matmul(tocha.eye(64, { device = gpu })) == x)
    local ones = tocha.ones(2, 4096, { dtype = "float16", device = gpu })
    assert.same({ { 4096, 4096 }, { 4096, 4096 } }, ones:matmul(ones.T):totable())
  end)
end)

helpers.with_gpus(1, "a linear layer on a GPU", function(gpu)
  local F = tocha.nn.functional

  it("adds its bias in one library call, for any rank and layout, and has its gradients in three calls", function()
    for _, dtype in ipairs(helpers.float_dtypes) do
      local x, weight, bias = numbers({ 2, 3, 70 }, dtype, 9), numbers({ 5, 70 }, dtype, 9), numbers({ 6 }, dtype, 9)
      agree(gpu, dtype, function(t, w, b)
        local results = { F.linear(t, w, b[{ { 2, 6 } }]), F.linear(t[1][1], w[{ { 1, 1 } }], b[{ { 1, 1 } }]) }
        for _, rows in ipairs(layouts(t[1])) do
          for _, matrix in ipairs(layouts(w)) do
            results[#results + 1] = F.linear(rows, matrix, b[{ { 1, 5 } }])
          end
        end
        return table.unpack(results)
      end, x, weight, bias)
    end
    local function leaf(...) return tocha.ones({ ... }, { dtype = "float16", device = gpu, requires_grad = true }) end
    local x, weight, bias, g, y = leaf(4, 250, 8), leaf(24, 8), leaf(24), leaf(4, 250, 24):detach(), nil
    helpers.costs({ blas_calls = 1, launches = 0, waits = 0 }, function() y = F.linear(x, weight, bias) end)
    helpers.costs({ blas_calls = 2, launches = 1, waits = 0 }, y.backward, y, g)
    helpers.same(tocha.full_like(bias, 1000), bias.grad)
  end)

  it("rounds a half once, after the bias, and keeps every bit of float32", function()
    local x = F.pad(tocha.tensor({ { 256, 1 } }, { dtype = "bfloat16", device = gpu }), { 0, 4094 })
    helpers.same({ { 1, 1 } }, F.linear(x, tocha.ones_like(x):tile(2, 1), -x[{ 1, { 1, 1 } }]:tile(2)))
    local y, on = tocha.rand(8, 8, { device = gpu }), { device = gpu }
    helpers.same(y, F.linear(y, tocha.eye(8, on), tocha.zeros(8, on)))
  end)

  it("multiplies halves as they are in addmm with factors and in einsum of several steps", function()
    local a, b, c = tocha.randn(5, 7):half(), tocha.randn(7, 3):half(), tocha.randn(3):half()
    for _, compute in ipairs {
      function(x, y, z) return tocha.addmm(z, x, y, { alpha = 0.3, beta = -1.7 }) end,
      function(x, y, z) return tocha.einsum("ij,jk,k->ik", x, y[{ {}, { 1, 3 } }], z) end,
      function(x, y, z) return tocha.einsum("ij,jk,l->ik", x, y, z) end,
    } do
      composed.agree(gpu, compute, compute, { a, b, c })
    end
    local x = tocha.ones(4, 4, { dtype = "float16", device = gpu })
    helpers.costs({ tensor_core_products = 1, launches = 1 }, tocha.addmm, x, x, x, { alpha = 2, beta = 3 })
    helpers.costs({ tensor_core_products = 1, blas_calls = 2 }, tocha.einsum, "ij,jk,kl", x, x, x)
  end)
end)

helpers.with_standin("a linear layer on a GPU", function(standin, gpu)
  local NOT_SUPPORTED = 15
  local function linear(rows)
    local on = { device = gpu }
    local x, weight, bias = tocha.ones(rows, 3, on), tocha.ones(2, 3, on), tocha.ones(2, on)
    return standin.count(
      function() helpers.same(tocha.full({ rows, 2 }, 4.0), tocha.nn.functional.linear(x, weight, bias)) end
    ).launches
  end
  after_each(standin.reset)

  it("copies the bias and calls cuBLAS where cuBLASLt has no algorithm, or refuses its own", function()
    standin.fail("cublasLtMatmulAlgoGetHeuristic", NOT_SUPPORTED)
    assert.same({ 1, 1 }, { linear(101), linear(101) })
    standin.fail("cublasLtMatmul", NOT_SUPPORTED)
    assert.same({ 1, 1 }, { linear(102), linear(102) })
  end)

  it("asks for an algorithm once for each problem", function()
    assert.equal(0, linear(103))
    standin.fail("cublasLtMatmulAlgoGetHeuristic", NOT_SUPPORTED)
    assert.equal(0, linear(103))
  end)
end)
