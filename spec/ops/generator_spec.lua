local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local function placed(t, options) return { device = t.device, generator = options.generator } end

-- Every random operation, as a function of a model tensor of weights and the options.
local DRAWS = {
  rand = function(t, options) return tocha.rand(t.shape, placed(t, options)) end,
  randn = function(t, options) return tocha.randn(t.shape, placed(t, options)) end,
  randint = function(t, options) return tocha.randint(99, t.shape, placed(t, options)) end,
  randperm = function(t, options) return tocha.randperm(t:numel(), placed(t, options)) end,
  rand_like = tocha.rand_like,
  randn_like = tocha.randn_like,
  randint_like = function(t, options) return t:randint_like(5, 99, options) end,
  exponential_ = function(t, options) return t:clone():exponential_(2, options) end,
  random_ = function(t, options) return t:clone():random_(-9, 99, options) end,
  uniform_ = function(t, options) return t:clone():uniform_(-1, 7, options) end,
  normal_ = function(t, options) return t:clone():normal_(1, 2, options) end,
  bernoulli = tocha.bernoulli,
  bernoulli_ = function(t, options) return t:long():bernoulli_(0.3, options) end,
  ["multinomial with replacement"] = function(t, options) return t:multinomial(50, true, options) end,
  ["multinomial without replacement"] = function(t, options) return t:multinomial(50, false, options) end,
}

local ROUNDED = { randn = true, randn_like = true, normal_ = true }

local function weights(device, length) return tocha.rand(3, length, { generator = tocha.Generator(0) }):to(device) end

local function bytes(text) return tocha.frombuffer(text, { dtype = "uint8" }) end

helpers.each_device("a Generator", function(device)
  for name, draw in pairs(DRAWS) do
    it("gives " .. name .. " the CPU's numbers for its seed, apart from every other stream", function()
      local t, generator = weights(device, 701), tocha.Generator(3)
      tocha.manual_seed(3)
      local untouched = tocha.get_rng_state()
      local first = draw(t, { generator = generator })
      helpers.same(untouched, tocha.get_rng_state())
      assert.equal(device, first.device)
      helpers.close(draw(t:cpu(), {}), first, ROUNDED[name] and "float32" or 0)
      helpers.same(tocha.get_rng_state(), generator:get_state())
      assert.is_false(first == draw(t, { generator = generator }))
    end)
  end

  it("stays where it was after an error", function()
    local generator = tocha.Generator(3)
    local options, expanded = { generator = generator }, weights(device, 1):expand(3, 2)
    helpers.fails(function() expanded:normal_(options) end, "expanded")
    helpers.fails(function() tocha.randint(5, { 2 }, { generator = generator, requires_grad = true }) end)
    helpers.same(tocha.Generator(3):get_state(), generator:get_state())
  end)

  it("goes on from a saved state, wherever that is kept", function()
    tocha.manual_seed(-4)
    tocha.rand(5, { device = device })
    local state = tocha.get_rng_state():to(device)
    local expected = tocha.rand(7, { device = device })
    tocha.set_rng_state(state)
    helpers.same(expected, tocha.rand(7, { device = device }))
    local generator = tocha.Generator():set_state(tocha.stack({ state, state }, 2):select(2, 1))
    helpers.same(expected, tocha.rand(7, { device = device, generator = generator }))
    assert.equal(-4, generator:initial_seed())
  end)
end)

describe("a Generator", function()
  it("starts again from manual_seed", function()
    local generator = tocha.Generator(1)
    tocha.rand(1, { generator = generator })
    assert(rawequal(generator, generator:manual_seed(2)))
    helpers.same(tocha.Generator(2):get_state(), generator:get_state())
  end)

  it("gives the same numbers with any number of threads", function()
    local threads, t = tocha.get_num_threads(), weights("cpu", 40001)
    finally(function() tocha.set_num_threads(threads) end)
    for name, draw in pairs(DRAWS) do
      tocha.set_num_threads(1)
      local expected = draw(t, { generator = tocha.Generator(5) })
      tocha.set_num_threads(3)
      assert(expected == draw(t, { generator = tocha.Generator(5) }), name)
    end
  end)

  it("is all that the option takes", function()
    for _, value in ipairs { 1, {}, io.stdout, tocha.ones(1) } do
      helpers.fails(function() tocha.rand(1, { generator = value }) end, "generator must be a tocha.Generator")
    end
    helpers.fails(function() tocha.Generator(1).get_state() end, "self")
    helpers.fails(function() tocha.Generator("cuda") end, "seed must be an integer")
  end)
end)

describe("the state of a generator", function()
  local VERSION_1 = "TRNG\1\0\0\0" .. "\8\7\6\5\4\3\2\1" .. "\3\0\0\0\0\0\0\0"

  it("is written and read in the bytes of version 1", function()
    tocha.manual_seed(0x0102030405060708)
    tocha.rand(9)
    local state = tocha.get_rng_state()
    helpers.same(bytes(VERSION_1), state)
    tocha.set_rng_state(bytes("TRNG\1\0\0\0" .. ("\0"):rep(16)))
    helpers.same({ 0xe169c58d }, tocha.randint(1 << 32, { 1 }))
  end)

  it("gives the same draws in a batch as one group at a time, while its counter passes 2^32", function()
    local state = bytes("TRNG\1\0\0\0" .. string.pack("<i8i8", -0x0123456789abcdef, (1 << 32) - 11))
    tocha.set_rng_state(state)
    local groups = {}
    for i = 1, 300 do
      groups[i] = tocha.rand(4)
    end
    tocha.set_rng_state(state)
    helpers.same(tocha.cat(groups):totable(), tocha.rand(1200):totable())
  end)

  it("is refused, and changes nothing, when it is foreign, newer or damaged", function()
    tocha.set_rng_state(bytes(VERSION_1))
    local function refuses(state, ...)
      helpers.fails(function() tocha.set_rng_state(state) end, "set_rng_state", ...)
    end
    refuses(bytes(VERSION_1):float(), "uint8", "float32")
    refuses(bytes(VERSION_1):view(2, 12), "{2, 12}")
    refuses(bytes("TRNG"), "{4}")
    refuses(tocha.zeros(5056, { dtype = "uint8" }), "another library")
    refuses(bytes("TRNG\2\0\0\0" .. ("\0"):rep(32)), "version 2")
    refuses(bytes(VERSION_1:sub(1, -2)), "damaged", "23")
    refuses(bytes(VERSION_1 .. "\0"), "damaged", "25")
    helpers.same(bytes(VERSION_1), tocha.get_rng_state())
  end)
end)
