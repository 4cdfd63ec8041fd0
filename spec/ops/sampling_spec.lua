local frequencies = require "spec.support.frequencies"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local assert_mean, assert_share = frequencies.assert_mean, frequencies.assert_share

local COUNT = 4000
local NAN, INF = 0 / 0, math.huge

helpers.each_device("sampling", function(device)
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype }) end
  local function zeros(shape, dtype) return tocha.zeros(shape, { device = device, dtype = dtype }) end

  before_each(function() tocha.manual_seed(1) end)

  it("poisson gives each count as often as it should, for small and large rates", function()
    for _, rate in ipairs { 0.3, 9.5, 10, 47.5, 1e9 } do
      local counts = tocha.poisson(zeros({ device == "cpu" and 10 * COUNT or 300 }, "float64") + rate):totable()
      assert_mean(counts, rate, rate, function(k) return k end)
      assert_mean(counts, rate, rate + 2 * rate ^ 2, function(k) return (k - rate) ^ 2 end)
      local bound = math.floor(rate - rate ^ 0.5 / 2)
      assert_share(counts, T(bound + 1, "float64"):igammac(rate):item(), function(k) return k <= bound end)
    end
    helpers.same({ 0, INF }, tocha.poisson(T({ 0, INF }, "float16")))
    helpers.fails(function() tocha.poisson(T { -1.0 }):cpu() end, "rate must be 0 or more")
  end)

  it("normal draws from each mean and deviation, or to a size", function()
    local mean = T({ { -5.0 }, { 5.0 } }):requires_grad_()
    local draws = tocha.normal(mean, zeros { COUNT } + 2)
    for _, values in ipairs { draws:detach()[2], tocha.normal(5, 2, { COUNT }, { device = device }) } do
      assert_mean(values:totable(), 5, 4, function(x) return x end)
      assert_mean(values:totable(), 4, 32, function(x) return (x - 5) ^ 2 end)
    end
    helpers.same({ { 0 }, { 0 } }, tocha.autograd.grad(draws:sum(), mean)[1])
    helpers.fails(function() tocha.normal(0, T { -1.0 }):cpu() end, "standard deviation")
    helpers.fails(function() tocha.normal(0, 1) end, "normal", "size is missing")
  end)

  it("gumbel_softmax picks each class by its probability, and a hard result has the soft one's gradient", function()
    local logits, gradients = T({ 0.2, 0, 0.8 }):log():requires_grad_(), {}
    for i, hard in ipairs { false, true } do
      tocha.manual_seed(1)
      local draws = tocha.nn.functional.gumbel_softmax(logits:expand(500, 3), 0.5, hard)
      assert_share(draws:argmax(2):totable(), 0.8, function(class) return class == 3 end)
      assert.equal(hard, draws:detach():amax(2):eq(1):all())
      gradients[i] = tocha.autograd.grad(draws:select(2, 1):sum(), logits)[1]
    end
    helpers.same(gradients[1], gradients[2])
    assert.is_true(gradients[1]:item(1) > 0 and gradients[1]:item(2) == 0)
  end)

  it("rrelu draws a slope for each element in training, which is its gradient", function()
    local x = (zeros { COUNT } - 1):requires_grad_()
    local y = tocha.nn.functional.rrelu(x, 0.25, 0.75, true)
    assert_share(y:totable(), 0.2, function(value) return value > -0.35 end)
    helpers.same(-y:detach(), tocha.autograd.grad(y:sum(), x)[1])
  end)

  it("randperm gives each position once, in any dtype that holds them", function()
    for _, n in ipairs { 0, 1, 2100 } do
      helpers.same(tocha.range(1, n), (tocha.randperm(n, { device = device }):cpu():sort()))
    end
    helpers.same(tocha.range(1, 255):byte(), (tocha.randperm(255, { device = device, dtype = "uint8" }):sort()))
    helpers.fails(function() tocha.randperm(256, { device = device, dtype = "uint8" }) end, "randperm", "256", "uint8")
    helpers.fails(function() tocha.randperm(-1, { device = device }) end, "randperm", "-1")
  end)

  it("randperm gives each order equally often", function()
    local orders = {}
    for i = 1, device == "cpu" and COUNT or 120 do
      orders[i] = table.concat(tocha.randperm(3, { device = device }):totable())
    end
    for _, order in ipairs { "123", "132", "213", "231", "312", "321" } do
      assert_share(orders, 1 / 6, function(x) return x == order end)
    end
  end)

  it("multinomial draws in proportion to the weights, and never a weight of 0", function()
    local weights = { { 0, 1, 0, 3, 0 }, { 3e38, 0, 3e38, 3e38, 3e38 }, { 0, 0, 1e-44, 0, 1e-44 } }
    local shares = { { 0, 0.25, 0, 0.75, 0 }, { 0.25, 0, 0.25, 0.25, 0.25 }, { 0, 0, 0.5, 0, 0.5 } }
    local drawn = T(weights):multinomial(COUNT, true)
    assert.equal("int64", drawn.dtype)
    for row, draws in ipairs(drawn:totable()) do
      for position, share in ipairs(shares[row]) do
        assert_share(draws, share, function(x) return x == position end)
      end
    end
  end)

  it("multinomial without replacement draws each next position from those that are left", function()
    local weights = { 1, 0, 2, 5 }
    local pairs_drawn = T(weights, "float16"):expand(COUNT // 2, 4):multinomial(2):totable()
    for i, first in ipairs(weights) do
      for j, second in ipairs(weights) do
        local share = i == j and 0 or first / 8 * second / (8 - first)
        assert_share(pairs_drawn, share, function(pair) return pair[1] == i and pair[2] == j end)
      end
    end
    helpers.same({ 3, 1 }, T({ 1e-300, 0, 1e300 }, "float64"):multinomial(2))
    helpers.same({ 0, 2 }, zeros({ 0, 3 }):multinomial(2).shape)
  end)

  it("multinomial refuses bad weights and impossible requests", function()
    local function refuses(weights, count, replacement, ...)
      helpers.fails(function() T(weights):multinomial(count, replacement) end, "multinomial", ...)
    end
    for _, replacement in ipairs { true, false } do
      refuses({ 1, -0.5 }, 1, replacement, "not negative", "-0.5")
      refuses({ 1, NAN }, 1, replacement, "finite", "NaN")
      refuses({ 1, INF }, 1, replacement, "finite", "inf")
      refuses({ { 1, 1.0 }, { 0, 0 } }, 1, replacement, "all 0")
      refuses({ 1.0 }, 0, replacement, "num_samples")
    end
    refuses({ 1.0, 1 }, 3, false, "3 of 2", "replacement = true")
    refuses({ 1.0, 0, 1 }, 3, false, "2 weights above 0")
    refuses({ 1, 2 }, 1, false, ":float()")
    refuses({}, 1, true, "{0}")
    refuses({ { { 1.0 } } }, 1, true, "{1, 1, 1}")
  end)

  it("bernoulli gives a one as often as each probability says", function()
    local chances = { 0, 0.1, 0.5, 1 }
    for _, dtype in ipairs { "float32", "float64", "bfloat16" } do
      local drawn = T(chances, dtype):view(4, 1):expand(4, COUNT):bernoulli()
      assert.equal(dtype, drawn.dtype)
      for i, row in ipairs(drawn:totable()) do
        assert_share(row, chances[i], function(x) return x == 1 end)
        assert_share(row, 1 - chances[i], function(x) return x == 0 end)
      end
    end
  end)

  it("bernoulli_ fills any dtype, from a number or a tensor that broadcasts", function()
    assert_share(zeros({ COUNT }, "bool"):bernoulli_():totable(), 0.5, function(x) return x end)
    assert_share(zeros({ COUNT }, "int64"):bernoulli(0.9):totable(), 0.9, function(x) return x == 1 end)
    helpers.same({ { 0, 1 }, { 0, 1 } }, zeros({ 2, 2 }):bernoulli_(T { 0.0, 1.0 }))
  end)

  it("bernoulli refuses what is no probability", function()
    local t = T { 0.5, 0.5 }
    helpers.fails(function() T({ 0.5, 1.5 }):bernoulli() end, "bernoulli", "from 0 to 1", "1.5")
    helpers.fails(function() t:bernoulli_(T { 0.5, NAN }) end, "bernoulli_", "NaN")
    helpers.fails(function() t:bernoulli_(-1) end, "-1")
    helpers.fails(function() t:bernoulli_(zeros { 3 }) end, "{3}", "{2}")
    helpers.fails(function() T({ 0, 1 }):bernoulli() end, ":float()")
    helpers.same({ 0.5, 0.5 }, t)
  end)

  for _, dtype in ipairs(helpers.float_dtypes) do
    it("uniform_ and normal_ take their parameters in " .. dtype, function()
      local values = zeros({ COUNT }, dtype):uniform_(-3, 5):totable()
      assert_share(values, 0.25, function(x) return x < -1 end)
      assert_share(zeros({ COUNT }, dtype):uniform_(100, 101):totable(), 1, function(x) return x >= 100 and x < 101 end)
      values = zeros({ COUNT }, dtype):normal_({ mean = 2, std = 3 }):totable()
      assert_mean(values, 2, 9, function(x) return x end)
      assert_mean(values, 9, 162, function(x) return (x - 2) ^ 2 end)
    end)
  end

  it("exponential_ has the tails of its rate", function()
    local values = zeros({ COUNT }, "float32"):exponential_(2):totable()
    for _, bound in ipairs { 0, 0.1, 1, 2 } do
      assert_share(values, math.exp(-2 * bound), function(x) return x > bound end)
    end
    helpers.fails(function() zeros({ 2 }, "float32"):exponential_(0) end, "exponential_", "above 0")
    helpers.fails(function() zeros({ 2 }, "int64"):exponential_() end, "floating-point", "int64")
  end)

  it("random_ writes what randint draws, in row-major order", function()
    local function seeded() return { generator = tocha.Generator(5) } end
    local expected = tocha.randint(0, 7, { 3, 4 }, seeded()):totable()
    helpers.same(expected, zeros({ 4, 3 }, "int64").T:random_(7, seeded()):totable())
    helpers.same(expected, (zeros({ 3, 4 }, "int32"):random_(2, 9, seeded()) - 2):totable())
    helpers.fails(function() zeros({ 2 }, "uint8"):random_(300) end, "random_", "uint8")
    helpers.fails(function() zeros({ 2 }, "uint8"):random_() end, "to is missing")
  end)

  it("uniform_ and normal_ write a view in row-major order, and nothing beside it", function()
    for fill, factory in pairs { uniform_ = tocha.rand, normal_ = tocha.randn } do
      local base = zeros { 3, 3 }
      local view = base.T[{ { 1, 2 } }]
      assert(rawequal(view, view[fill](view, { generator = tocha.Generator(2) })))
      helpers.same(factory(2, 3, { device = device, generator = tocha.Generator(2) }), view)
      helpers.same({ 0, 0, 0 }, base.T[3])
    end
  end)

  it("uniform_ and normal_ refuse bad parameters, integers and expanded views", function()
    local t = T { 1.0 }
    helpers.fails(function() t:uniform_(2, 1) end, "uniform_", "from <= to", "2", "1")
    helpers.fails(function() t:uniform_(-3e38, 3e38) end, "finite", "float32")
    helpers.fails(function() t:uniform_(0, NAN) end, "NaN")
    helpers.fails(function() t:normal_(0, -1) end, "normal_", "std", "-1")
    helpers.fails(function() T({ 1 }):normal_() end, "int64")
    helpers.fails(function() t:expand(2):uniform_() end, "expanded")
    helpers.same({ 1 }, t)
    helpers.same({ 4 }, t:uniform_(4, 4))
  end)

  it("a random fill has a gradient of zero, and is seen by autograd's checks", function()
    for _, fill in ipairs { "uniform_", "normal_", "bernoulli_" } do
      local x = T({ 0.5, 0.25 }):requires_grad_()
      helpers.fails(function() x[fill](x) end, fill, "leaf")
      local y = x * 2
      tocha[fill](y[{ { 1 } }])
      helpers.same({ 0, 2 }, tocha.autograd.grad(y:sum(), x)[1])
      local square = x * x
      tocha.no_grad(function() x[fill](x) end)
      helpers.fails(function() square:sum():backward() end, "in place")
    end
    local p = T({ 0.5 }):requires_grad_()
    helpers.same({ 0 }, tocha.autograd.grad(p:bernoulli():sum(), p)[1])
  end)
end)
