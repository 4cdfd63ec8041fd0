-- The algorithms of order against a naive model, at the sizes and on the inputs where they change their ways.
local helpers = require "spec.support.helpers"
local inputs = require "spec.support.inputs"
local tocha = require "tocha"

local T = tocha.tensor
local NAN, INF = 0 / 0, math.huge

-- Each gives element i of n.
local PATTERNS = {
  { "spread", "float32", function(draw) return draw(-99999, 99999) / draw(1, 999) end },
  { "rising", "int32", function(_, i) return i end },
  { "falling", "float64", function(_, i) return -i / 3 end },
  { "equal", "float32", function() return 2.5 end },
  { "few", "int8", function(draw) return draw(-2, 2) end },
  { "special", "float16", function(draw) return ({ NAN, -NAN, INF, -INF, 0.0, -0.0, 1.0 })[draw(1, 7)] end },
  { "alike in the high bits", "int64", function(draw) return draw(-2, 1) * (1 << 62) + draw(0, 40) end },
  { "of every magnitude", "int64", function(draw) return (1 << draw(0, 62)) + draw(0, 1) end },
}

local function stable_order(row, descending)
  local order = {}
  for i = 1, #row do
    order[i] = i
  end
  table.sort(order, function(i, j)
    local a, b = row[descending and j or i], row[descending and i or j]
    if a == b or a ~= a and b ~= b then return i < j end
    return a < b or b ~= b
  end)
  return order
end

local function filled(pattern, rows, length)
  local draw, values = inputs.generator(length), {}
  for i = 1, rows * length do
    values[i] = pattern[3](draw, i)
  end
  return T(values, { dtype = pattern[2] }):view(rows, length)
end

local function assert_top(x, device, descending, ks)
  local orders = x:totable()
  for i, row in ipairs(orders) do
    orders[i] = stable_order(row, descending)
  end
  local expected = T(orders)
  for _, k in ipairs(ks) do
    local values, positions = x:to(device):topk(k, 2, descending)
    local label = ("the first %d of %s"):format(k, x.shape)
    assert(positions == expected:narrow(2, 1, k), label)
    assert(values:tobytes() == x:gather(2, positions:cpu()):tobytes(), label)
  end
  return expected
end

-- Around a thread's share, a tile and the levels of merging; around the small sort and the shares of a CPU's threads.
local GPU_SHAPES = { { 70, 3 }, { 9, 257 }, { 2, 2049 }, { 1, 6200 } }
local CPU_SHAPES = { { 70, 3 }, { 3, 17 }, { 3, 33 }, { 3, 64 }, { 9, 257 }, { 1, 2048 }, { 2, 2049 }, { 1, 9001 } }

helpers.each_device("order", function(device)
  for number, pattern in ipairs(PATTERNS) do
    if device ~= "cuda:1" or number == 1 then
      it("is stable, and keeps the bits, of elements that are " .. pattern[1], function()
        for i, shape in ipairs(device == "cpu" and CPU_SHAPES or GPU_SHAPES) do
          local x, length = filled(pattern, shape[1], shape[2]), shape[2]
          local descending = (number + i) % 2 == 0
          local order = assert_top(x, device, descending, { 1, length // 70 + 1, length // 2, length })
          if not descending and pattern[1] ~= "special" then
            assert(select(2, x:to(device):median(2)) == order:select(2, (length + 1) // 2))
          end
        end
      end)
    end
  end

  it("finds the most places that a short row's shortlist holds", function()
    for _, pattern in ipairs(PATTERNS) do
      assert_top(filled(pattern, 2, 100), device, true, { 16, 17 })
    end
  end)

  it("finds a top that is spread over a long row, or lies all at one end", function()
    local length = helpers.is_standin(device) and 11000 or 300000
    local ramp = tocha.arange(length, { device = device })
    for _, x in ipairs { ramp, -ramp, ramp * 7919 % length } do
      for _, k in ipairs { 5, length // 22 } do
        local values, positions = x:topk(k)
        helpers.same(x:max() - ramp:narrow(1, 1, k), values)
        helpers.same(values, x[positions])
      end
    end
  end)

  it("searchsorted puts NaN where sort does", function()
    local sorted, values = T({ 1, INF, NAN, NAN }, { device = device }), T({ 5, INF, NAN }, { device = device })
    helpers.same({ 2, 2, 3 }, sorted:searchsorted(values))
    helpers.same({ 2, 3, 5 }, sorted:searchsorted(values, { right = true }))
  end)

  it("searchsorted finds few values and many, from either side", function()
    for _, pattern in ipairs(PATTERNS) do
      local sorted = filled(pattern, 2, 150):sort(2)
      for _, count in ipairs { 3, 149 } do
        local values = filled(pattern, 2, count)
        local a, b = sorted:unsqueeze(2), values:unsqueeze(3)
        local function is_before(x, y) return x:lt(y) | (y:isnan() & ~x:isnan()) end
        helpers.same(is_before(a, b):sum(3) + 1, sorted:to(device):searchsorted(values:to(device)):cpu(), pattern[1])
        local from_right = sorted:to(device):searchsorted(values:to(device), { right = true })
        helpers.same(151 - is_before(b, a):sum(3), from_right:cpu(), pattern[1])
      end
    end
    local ends = T({ math.mininteger, math.maxinteger }, { device = device })
    helpers.same({ 2, 3 }, ends:searchsorted(ends, { right = true }))
  end)

  it("unique counts many integers of a narrow range, wherever that lies", function()
    local firsts = {
      { "bool", 0 },
      { "int8", -128 },
      { "int32", 1 },
      { "int64", math.mininteger },
      { "int64", math.maxinteger - 4 },
    }
    for _, first in ipairs(firsts) do
      local offsets = T({ 0, 0, 4 }):repeat_interleave(400):view(30, 40):t()
      local x = (offsets + first[2]):to(device, first[1])
      local values, inverse, counts = x:unique { return_inverse = true, return_counts = true }
      helpers.same((T { 0, 4 } + first[2]):to(device, first[1]), values)
      helpers.same(offsets // 4 + 1, inverse:cpu())
      helpers.same({ 800, 400 }, counts)
    end
  end)

  it("unique tells long slices apart, wherever they first differ", function()
    for _, column in ipairs { 1, 16, 17, 129, 520 } do
      local rows = tocha.zeros(4, 520, { dtype = "int32", device = device })
      rows[{ {}, column }] = T { 3, 1, 3, 2 }
      local values, inverse = rows:unique { dim = 1, return_inverse = true }
      helpers.same({ 1, 2, 3 }, values[{ {}, column }])
      helpers.same({ 3, 1, 3, 2 }, inverse)
    end
  end)

  it("searchsorted compares large integers with a float without rounding them to float32", function()
    local sorted = T({ 1 << 30, (1 << 30) + 1 }, { device = device })
    helpers.same(2, sorted:searchsorted((1 << 30) + 0.5))
  end)

  it("unique keeps every NaN, and gives counts without the inverse", function()
    local values, counts = T({ NAN, 1, NAN, 1 }, { device = device }):unique { return_counts = true }
    helpers.same({ 1, NAN, NAN }, values)
    helpers.same({ 2, 1, 1 }, counts)
  end)

  it("unique gives the gradient to the first of equals, and bincount to each weight", function()
    local x = T({ 3.0, 1.0, 3.0 }, { device = device, requires_grad = true })
    local scale = T({ 10.0, 20.0 }, { device = device })
    helpers.same({ 20, 10, 0 }, tocha.autograd.grad((x:unique() * scale):sum(), x)[1])
    local labels = T({ 2, 1, 2 }, { device = device })
    helpers.same({ 20, 10, 20 }, tocha.autograd.grad((labels:bincount(x) * scale):sum(), x)[1])
  end)

  it("histc places elements in ranges that float32 cannot measure", function()
    helpers.same({ 1, 1, 1 }, T({ -3e38, 0, 3e38 }, { device = device }):histc(3))
    helpers.same({ 0, 2, 0 }, T({ 1e10, 1e10 }, { device = device }):histc(3))
    helpers.same({ 1, 1, 1 }, T({ 0, 8e307, 1.6e308 }, { device = device, dtype = "float64" }):histc(3))
  end)

  it("gives results that can be viewed, and written to under autograd", function()
    local x = T({ { 4.0, 1.0 }, { 2.0, 3.0 } }, { device = device, requires_grad = true })
    for _, result in ipairs { x:sort(1), (x:median(1)), x:quantile(0.5, 1), (x:topk(2, 1)) } do
      assert.is_true(result:mul_(2):view(-1).requires_grad)
    end
  end)

  it("refuses an expanded view that no memory could hold", function()
    local huge = tocha.ones(1, { device = device }):expand(1 << 44)
    for _, name in ipairs { "sort", "median", "unique", "histc" } do
      helpers.fails(function() huge[name](huge) end, name, "memory")
    end
  end)
end)

describe("order on the CPU", function()
  it("is the same with any number of threads", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    local generator = tocha.Generator(1)
    for _, shape in ipairs { { 1, 200003 }, { 5, 30011 }, { 1000, 101 } } do
      local x = tocha.randn(shape, { dtype = "float64", generator = generator })
      for _, input in ipairs { x, x:half() } do
        tocha.set_num_threads(1)
        local sorted, order = input:sort()
        assert(sorted:diff():ge(0):all() and input:gather(2, order) == sorted)
        for _, count in ipairs { 2, 3 } do
          tocha.set_num_threads(count)
          assert(input:argsort() == order)
          assert(select(2, input:topk(shape[2] // 100, 2, false)) == order:narrow(2, 1, shape[2] // 100))
          assert(select(2, input:median(2)) == order:select(2, (shape[2] + 1) // 2))
        end
      end
    end
  end)

  it("finds quantiles of more elements than float32 can count", function()
    local n = (1 << 24) + 2
    local x = tocha.zeros(n, { dtype = "bfloat16" })
    x[1] = 1
    helpers.same(1, x:quantile(1))
  end)
end)

helpers.with_standin("order on a GPU", function(standin, gpu)
  it("waits for nothing, unless a length or an error depends on the values", function()
    local x = tocha.rand(2, 2100, { device = gpu })
    local function work()
      x:sort():searchsorted((x:topk(3)))
      x:median()
      x:quantile(0.3, 2)
      x:histc(4, 0, 1)
      x:uniform_():normal_():bernoulli_(0.5)
      tocha.randperm(9, { device = gpu })
    end
    work()
    local counts = standin.count(work)
    assert.same({ 0, 0 }, { counts.waits, counts.copies_to_host })
  end)

  it("takes far less work for the top of a long row than for all of it", function()
    local x = tocha.rand(9000, { device = gpu })
    local function instructions(k)
      tocha.cuda.synchronize(gpu)
      return standin.count(function() x:topk(k):cpu() end).instructions
    end
    assert.is_true(instructions(5) * 2 < instructions(#x))
  end)
end)
