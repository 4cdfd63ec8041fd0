-- Products with few rows or columns, on both sides of the edges of their tiles, strips and bands.
local tocha = require "tocha"

local function small_integers(dtype, ...) return tocha.randint(-3, 4, { ... }):to(dtype) end

--- The same values by rows, by columns, and inside a wider matrix.
local function layouts(t) return { t, t.mT:contiguous().mT, tocha.cat({ t, t }, -1):narrow(-1, 1, t:size(-1)) } end

local SHAPES = { { 8, 16 }, { 9, 17 }, { 7, 300 }, { 33, 47 }, { 1037, 301 }, { 70, 4099 } }

describe("a product of a matrix and a vector", function()
  before_each(function() tocha.manual_seed(1) end)

  for _, dtype in ipairs { "float32", "float64" } do
    it("is exact in " .. dtype .. " for any shape and layout, from either side", function()
      for _, shape in ipairs(SHAPES) do
        local m, k = table.unpack(shape)
        local a, x, bias = small_integers(dtype, m, k), small_integers(dtype, k, 1), small_integers(dtype, m, 1)
        local expected = (a * x.T):sum(2, true)
        for _, matrix in ipairs(layouts(a)) do
          for _, vector in ipairs(layouts(x)) do
            assert.is_true(expected == matrix:matmul(vector), m .. " x " .. k)
            assert.is_true(expected.T == vector.T:matmul(matrix.T), m .. " x " .. k)
            assert.is_true(expected + bias == bias:addmm(matrix, vector), m .. " x " .. k)
          end
        end
      end
    end)
  end

  it("is exact for a batch, and where the batch shares a factor", function()
    local a, x = small_integers("float32", 3, 301, 1037), small_integers("float32", 3, 1037, 1)
    for _, matrices in ipairs(layouts(a)) do
      assert.is_true((a * x.mT):sum(3, true) == matrices:matmul(x))
      assert.is_true((a[1] * x.mT):sum(3, true) == matrices[1]:matmul(x))
      assert.is_true((a * x[1].T):sum(3, true) == matrices:bmm(x[1]:expand(3, -1, -1)))
    end
  end)

  it("has the same bits on any number of threads", function()
    local threads, x = tocha.get_num_threads(), tocha.randn(1037)
    finally(function() tocha.set_num_threads(threads) end)
    for _, matrix in ipairs(layouts(tocha.randn(301, 1037))) do
      tocha.set_num_threads(1)
      local alone = matrix:matmul(x)
      tocha.set_num_threads(3)
      assert.is_true(alone == matrix:matmul(x))
    end
  end)
end)

local DTYPES = { "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64" }

--- Checks a product in every layout of its factors against int64's elementwise one, which rounds or wraps once.
local function check_product(dtype, a, b)
  local expected = (a:unsqueeze(-1) * b:unsqueeze(-3)):sum(-2)
  local name = ("%s by %s"):format(table.concat(a.shape, "x"), table.concat(b.shape, "x"))
  for i, left in ipairs(layouts(a:to(dtype))) do
    for j, right in ipairs(layouts(b:to(dtype))) do
      assert.is_true(expected:to(dtype) == left:matmul(right), name)
      if expected.ndim == 2 and i == j then
        local bias = small_integers("int64", table.unpack(expected.shape))
        assert.is_true((expected + bias):to(dtype) == bias:to(dtype):addmm(left, right), name)
      end
    end
  end
end

describe("a product with few rows or columns", function()
  before_each(function() tocha.manual_seed(1) end)

  for _, dtype in ipairs(DTYPES) do
    local function check(left, right)
      local low = dtype:find "float" and -9 or -200
      check_product(dtype, tocha.randint(low, -low, left), tocha.randint(low, -low, right))
    end

    it("is exact in " .. dtype .. " for any number of vectors on either side", function()
      for _, count in ipairs { 1, 2, 3, 4, 5, 7, 10, 16, 17 } do
        for _, sides in ipairs { { 16, 19 }, { 259, 75 }, { 3, 64 } } do
          check({ count, sides[1] }, { sides[1], sides[2] })
          check({ sides[2], sides[1] }, { sides[1], count })
        end
      end
      check({ 5, 301 }, { 301, 1100 })
      check({ 2, 3, 70 }, { 2, 70, 65 })
      check({ 3, 70 }, { 2, 70, 65 })
      check({ 2, 70, 65 }, { 2, 65, 3 })
      check({ 260, 20 }, { 20, 33 })
      check({ 19, 3 }, { 3, 1500 })
      check({ 70, 5 }, { 5, 1 })
      check({ 3, 515 }, { 515, 70 })
      check({ 2, 33001 }, { 33001, 3 })
    end)

    it("is exact in " .. dtype .. " for dot products, long or many", function()
      for _, length in ipairs { 15, 16, 45, 1100 } do
        check({ 1, length }, { length, 1 })
        check({ 13, 1, length }, { 13, length, 1 })
        local a, b = tocha.randint(-9, 10, { 13, length }), tocha.randint(-9, 10, { 13, length })
        assert.is_true((a * b):sum(2):to(dtype) == tocha.einsum("ij,ij->i", a:to(dtype), b:to(dtype)))
      end
      check({ 1, 70001 }, { 70001, 1 })
    end)

    it("is exact in " .. dtype .. " for batches of tiny matrices", function()
      for _, sizes in ipairs { { 1, 3, 1 }, { 2, 2, 2 }, { 3, 3, 3 }, { 4, 4, 1 }, { 5, 1, 7 }, { 8, 8, 8 } } do
        local m, k, n = table.unpack(sizes)
        check({ 77, m, k }, { 77, k, n })
        check({ m, k }, { 33, k, n })
      end
    end)
  end

  it("is exact for a matrix and its own transpose, on any number of threads", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    for count = 1, 3, 2 do
      tocha.set_num_threads(count)
      for _, dtype in ipairs { "int32", "int64", "float32", "float64" } do
        local shapes = { { 48, 48 }, { 3, 61, 300 }, { 275, 50 }, dtype == "float32" and { 530, 500 } or nil }
        for _, shape in ipairs(shapes) do
          for _, a in ipairs(layouts(small_integers(dtype, table.unpack(shape)))) do
            assert.is_true(a:matmul(a.mT:clone()) == a:matmul(a.mT))
          end
        end
      end
    end
  end)

  it("lets an infinity reach its own results alone, wherever a row ends", function()
    for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
      for at = 60, 75 do
        local weight, x = tocha.ones(75, 75, { dtype = dtype }), tocha.ones(3, 75, { dtype = dtype })
        weight[{ at, at }], x[{ 2, at }] = math.huge, math.huge
        local expected = tocha.full_like(x, 75)
        expected[2], expected[{ 1, at }], expected[{ 3, at }] = math.huge, math.huge, math.huge
        assert.is_true(expected == x:matmul(weight))
        assert.is_true(expected == x:matmul(weight.T))
      end
    end
  end)

  it("has the same bits on any number of threads", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    local function check(a, b)
      tocha.set_num_threads(1)
      local alone = a:matmul(b)
      tocha.set_num_threads(3)
      assert.is_true(alone == a:matmul(b))
    end
    for _, matrix in ipairs(layouts(tocha.randn(1037, 301))) do
      check(tocha.randn(7, 1037), matrix)
    end
    check(tocha.randn(200000), tocha.randn(200000))
    check(tocha.randn(1001, 3, 3), tocha.randn(1001, 3, 3))
  end)
end)
