-- Sizes on both sides of the edges of the CPU's vectors, tiles and blocks.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local function small_integers(dtype, ...) return tocha.randint(-3, 4, { ... }):to(dtype) end

--- The same values, laid out by rows and by columns.
local function layouts(t) return { t, t.mT:contiguous().mT } end

describe("the CPU's kernels", function()
  before_each(function() tocha.manual_seed(1) end)

  it("give exp within one unit in the last place, from underflow to overflow", function()
    local x = tocha.linspace(-103, 88.7, 20001)
    local expected = x:double():exp()
    local unit = (expected * 2 ^ -23):clamp { min = 2 ^ -149 }
    local bound = tocha.info().instructions == "baseline" and 4 or 1
    assert.is_true(((x:exp() - expected):abs() / unit):le(bound):all())
    local edges = tocha.tensor { -math.huge, -200, 0, 88.8, math.huge, 0 / 0 }
    helpers.same({ 0, 0, 1, math.huge, math.huge, 0 / 0 }, edges:exp():totable())
  end)

  it("give tanh within three units in the last place, near zero too", function()
    local x = tocha.cat { tocha.linspace(-12, 12, 20000), tocha.linspace(-80, 0, 2001):exp() }
    helpers.close(x:double():tanh(), x:tanh():double(), { rtol = 3 * 2 ^ -23, atol = 0 })
    helpers.same({ -1, 1, 0 / 0 }, tocha.tensor({ -math.huge, 1e30, 0 / 0 }):tanh():totable())
  end)

  it("give sigmoid and SiLU to their dtype's precision, and their limits at infinity", function()
    for dtype, unit in pairs { float32 = 2 ^ -23, float64 = 2 ^ -52 } do
      local x = tocha.linspace(-80, 80, 2001, { dtype = dtype })
      local expected = 1 / (1 + x:double():neg():exp())
      helpers.close(expected, x:sigmoid():double(), { rtol = 5 * unit, atol = 0 })
      helpers.close(expected * x, tocha.nn.functional.silu(x):double(), { rtol = 5 * unit, atol = 0 })
      local edges = tocha.tensor({ -math.huge, math.huge, 0 / 0 }, { dtype = dtype })
      helpers.same({ 0, 1, 0 / 0 }, edges:sigmoid():totable())
      helpers.same({ 0, math.huge, 0 / 0 }, tocha.nn.functional.silu(edges):abs():totable())
    end
  end)

  it("give the slope of SiLU to float32's precision, and its limits at infinity", function()
    local x = tocha.cat({ tocha.linspace(-30, 30, 2001), tocha.tensor { -math.huge, math.huge } }):requires_grad_()
    tocha.nn.functional.silu(x):sum():backward()
    local wide = x:detach():double():clamp(-500, 500)
    local expected = wide:sigmoid() * (1 + wide * wide:neg():sigmoid())
    helpers.close(expected, x.grad:double(), { rtol = 0, atol = 2e-6 })
  end)

  it("give lerp the same bits whether or not an infinity is near", function()
    for _, dtype in ipairs { "float32", "float64" } do
      local a, b, weight = table.unpack(tocha.randn({ 3, 1001 }, { dtype = dtype }):unbind())
      local expected = a:lerp(b, weight)
      b[500], weight[500], expected[500] = math.huge, 0, a[500]
      assert.is_true(expected == a:lerp(b, weight) and expected == a:lerp_(b, weight))
    end
  end)

  it("take numbers as they take tensors of them, in long rows with gaps and in place", function()
    for _, dtype in ipairs { "int8", "int64", "bfloat16", "float32" } do
      for _, shape in ipairs { { 1, 70001 }, { 37, 1031 }, { 2, 3, 9001 } } do
        local whole = small_integers(dtype, table.unpack(shape))
        local x, edge = whole:narrow(-1, 2, shape[#shape] - 1), whole:select(-1, 1):clone()
        local low, high = tocha.full_like(x, -1), tocha.full_like(x, 2)
        assert.is_true(high - x == 2 - x)
        local expected = x:clamp(low, high)
        assert.is_true(expected == x:clamp(-1, 2) and expected == x:clamp_(-1, 2) and edge == whole:select(-1, 1))
      end
    end
  end)

  it("give GELU and its slope to float32's precision, far into the tail", function()
    local x = tocha.linspace(-12, 12, 20001):requires_grad_()
    local wide = x:detach():double():requires_grad_()
    local y, expected = tocha.nn.functional.gelu(x), wide * (wide * -math.sqrt(0.5)):erfc() / 2
    y:sum():add(expected:sum()):backward()
    local allowed = (6 + wide:square()) * 2 ^ -23 * expected:abs()
    assert.is_true((y - expected):abs():le(allowed):all())
    helpers.close(wide.grad, x.grad:double(), { rtol = 0, atol = 4e-7 })
    local edges = tocha.tensor { -1e30, 0, 1e30, math.huge, 0 / 0 }
    assert.is_true(tocha.nn.functional.gelu(edges):isclose(edges:relu(), { equal_nan = true }):all())
  end)

  for _, dtype in ipairs { "uint8", "int16", "float32", "float64" } do
    it("transpose every element of " .. dtype, function()
      for _, shape in ipairs { { 3, 700 }, { 16, 16 }, { 17, 31 }, { 130, 67 } } do
        local rows, columns = table.unpack(shape)
        local found = (tocha.arange(rows * columns) % 251):to(dtype):view(shape).T:contiguous():totable()
        for i = 0, rows * columns - 1 do
          if found[i % columns + 1][math.floor(i / columns) + 1] ~= i % 251 then
            error(("element %d of %d rows"):format(i, rows))
          end
        end
      end
    end)
  end

  it("reach every element of a batch of tiny matrices", function()
    for _, sizes in ipairs { { 2, 2 }, { 3, 3 }, { 2, 7 }, { 7, 7 } } do
      local rows, columns = table.unpack(sizes)
      local a = tocha.arange(1501 * rows * columns):view(1501, rows, columns)
      local order = tocha.arange(rows * columns):view(rows, columns).T:flatten() + 1
      local expected = a:flatten(2):index_select(2, order):view(1501, columns, rows)
      assert.is_true(expected == a.mT:contiguous())
      assert.is_true(2 * expected:float() == expected:float() + a.mT)
    end
  end)

  for _, dtype in ipairs { "int32", "int64", "float16", "float32", "float64" } do
    it("multiply " .. dtype .. " matrices of any shape and layout", function()
      local shapes = { { 5, 3, 7 }, { 13, 129, 33 }, { 263, 20, 130 }, { 1, 300, 70 }, { 70, 300, 1 }, { 1, 5000, 1 } }
      for _, shape in ipairs(shapes) do
        local m, k, n = table.unpack(shape)
        local a, b = small_integers(dtype, 2, m, k), small_integers(dtype, k, n)
        local expected = (a:unsqueeze(-1) * b):sum(-2):to(dtype)
        for _, left in ipairs(layouts(a)) do
          for _, right in ipairs(layouts(b)) do
            assert.is_true(expected == left:matmul(right), table.concat(shape, " x "))
          end
        end
      end
    end)
  end

  it("leave large products to BLAS with the same results", function()
    local a, b = small_integers("int32", 520, 530), small_integers("int32", 530, 540)
    local expected = a:matmul(b):float()
    for _, left in ipairs(layouts(a:float())) do
      for _, right in ipairs(layouts(b:float())) do
        assert.is_true(expected == left:matmul(right))
      end
    end
  end)

  it("do not take infinities of both signs for a NaN", function()
    local x = tocha.zeros(1000)
    x[300], x[700] = -math.huge, math.huge
    assert.same(
      { -math.huge, 300, math.huge, 700 },
      { x:min():item(), x:argmin():item(), x:max():item(), x:argmax():item() }
    )
    x[900] = 0 / 0
    assert.same({ 900, 900 }, { x:argmin():item(), x:argmax():item() })
  end)

  it("scan many short lines in both directions", function()
    for _, dtype in ipairs { "float32", "float64" } do
      for _, length in ipairs { 1, 3, 10, 16, 17 } do
        local x, g = small_integers(dtype, 131, length):requires_grad_(), small_integers(dtype, 131, length)
        local ones = tocha.ones(length, length, { dtype = dtype }):triu()
        local sums = x:cumsum(2)
        sums:backward(g)
        assert.is_true(sums == x:matmul(ones) and x.grad == g:matmul(ones.T))
      end
    end
  end)

  it("find the first of equal maxima, and the first NaN, wherever a run is cut", function()
    for _, position in ipairs { 1, 16, 17, 64, 65, 256, 257, 8192, 8193, 150000, 299999 } do
      for _, winner in ipairs { 1, 0 / 0 } do
        local x = tocha.zeros(300000, 3)
        x[position], x[-1] = winner, winner
        helpers.same({ position, position, position }, x:argmax(1):totable())
        helpers.same({ position, position, position }, x.T:contiguous():argmax(2):totable())
        assert.equal(3 * position - 2, x:argmax():item())
      end
    end
  end)
end)
