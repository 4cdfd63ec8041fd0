-- The loops that large operands take on the CPU, against the plain formulas, at the sizes where plans change.
local tocha = require "tocha"

local F = tocha.nn.functional
local NAN, INF = 0 / 0, math.huge
local FLOATS = { "float32", "float64" }

--- Small whole numbers, whose sums are exact in any order.
local function whole(shape, dtype) return (tocha.randn(shape) * 3):round():to(dtype) end

local function same(expected, actual)
  assert.same({ expected.dtype, expected.shape }, { actual.dtype, actual.shape })
  assert.is_true((expected:eq(actual) | expected:ne(expected) & actual:ne(actual)):all())
end

describe("a shortcut", function()
  local threads = tocha.get_num_threads()
  setup(function() tocha.set_num_threads(3) end)
  teardown(function() tocha.set_num_threads(threads) end)
  before_each(function() tocha.manual_seed(1) end)

  it("joins rows and a broadcast column", function()
    for _, dtype in ipairs { "uint8", "int8", "int16", "int32", "int64", "float32", "float64" } do
      local names = dtype:find("float") and { "add", "mul" }
        or { "add", "mul", "bitwise_and", "bitwise_or", "bitwise_xor" }
      for _, shape in ipairs { { 3, 5, 131 }, { 1, 2, 16391 }, { 2, 300, 257 } } do
        local x = (whole(shape, "int64") * 4099):to(dtype)
        local column = (whole({ shape[2], 2 }, "int64") * 77):to(dtype):narrow(2, 2, 1)
        if x:is_floating_point() then
          x[{ 1, 1, 1 }], column[{ 2, 1 }] = NAN, INF
        end
        local spread = column:expand(shape):contiguous()
        for _, name in ipairs(names) do
          local expected = tocha[name](x, spread)
          same(expected, tocha[name](x, column))
          same(expected, tocha[name](column, x))
          same(expected, x[name .. "_"](x:clone(), column))
          same(tocha[name](x[1][1]:expand(shape):contiguous(), spread)[1], tocha[name](x[1][1], column))
        end
      end
    end
  end)

  it("reduces many short rows", function()
    for _, dtype in ipairs { "float32", "float64", "int64", "float16" } do
      for _, shape in ipairs { { 64, 2 }, { 67, 16 }, { 515, 3 }, { 4097, 2 }, { 70001, 5 } } do
        local x = whole(shape, dtype)
        local long = x.T:contiguous()
        same(long:sum(2), x:sum(1))
        same(long:amin(2), x:amin(1))
        if x:is_floating_point() then
          x[{ -1, 1 }], long[{ 1, -1 }] = NAN, NAN
          same(long:amax(2), x:amax(1))
        end
      end
    end
  end)

  it("finds distances of order 0 and 1, and their gradients", function()
    for _, dtype in ipairs(FLOATS) do
      for _, size in ipairs { { 3, 16, 1 }, { 9, 17, 35 }, { 19, 261, 259 } } do
        local m, n, k = table.unpack(size)
        local x, y = whole({ 2, m, k }, dtype):requires_grad_(), whole({ 2, k, n }, dtype).mT:requires_grad_()
        local differences, g = x:unsqueeze(3) - y:unsqueeze(2), whole({ 2, m, n }, dtype)
        same(differences:ne(0):sum(4):to(dtype), tocha.cdist(x, y, 0))
        local plain, quick = differences:abs():sum(4), tocha.cdist(x, y, 1)
        same(plain, quick)
        local expected, actual = tocha.autograd.grad(plain, { x, y }, g), tocha.autograd.grad(quick, { x, y }, g)
        same(expected[1], actual[1])
        same(expected[2], actual[2])
      end
      local x = whole({ 20, 18 }, dtype)
      x[{ 1, 1 }], x[{ 2, 2 }], x[{ 3, 2 }] = NAN, INF, INF
      local differences, is_above = x:unsqueeze(2) - x, tocha.ones(20, 20):triu(1):bool()
      same(differences:abs():sum(3)[is_above], F.pdist(x, 1))
      same(differences:ne(0):sum(3):to(dtype)[is_above], F.pdist(x, 0))
    end
  end)

  it("takes sums, dot products and real multiples of complex numbers", function()
    for _, dtype in ipairs(FLOATS) do
      for _, n in ipairs { 16, 47, 1031, 140001 } do
        local a, b, c, d = table.unpack(whole({ 4, n }, dtype):unbind(1))
        local z, w = tocha.complex(a, b), tocha.complex(c, d)
        same(tocha.complex(a:dot(c) - b:dot(d), a:dot(d) + b:dot(c)), z:dot(w))
        same(tocha.complex(a:sum(), b:sum()), z:sum())
        local column = tocha.tensor({ { 2 }, { -4 }, { 0.5 } }, { dtype = dtype })
        same(tocha.complex(a * column, b * column), column * z)
        same(tocha.complex(a / column, b / column), z / column)
      end
    end
  end)

  it("accumulates rows of bools", function()
    local rows = whole({ 3, 70 }, "int64"):gt(0)
    local sums = tocha.zeros(2, 70):bool():index_put({ tocha.tensor { 2, 1, 2 } }, rows, true)
    same(tocha.stack { rows[2], rows[1] | rows[3] }, sums)
  end)

  it("wraps a diagonal round a matrix of any height and layout", function()
    for height = 4, 13 do
      local expected = tocha.eye(4, 3):tile(4, 1):narrow(1, 1, height)
      same(expected, tocha.zeros(height, 3):fill_diagonal_(1, true))
      same(expected, tocha.zeros(3, height).T:fill_diagonal_(1, true))
    end
  end)
end)
