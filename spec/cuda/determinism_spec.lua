local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional

-- Terms of very different sizes, whose sum depends on their order.
local function terms(...) return tocha.randn(...) * (tocha.randn(...) * 3):exp() end

local function gradient(fn, x, seed)
  local leaf = x:detach():requires_grad_()
  return tocha.autograd.grad({ fn(leaf) }, { leaf }, { seed })[1]
end

-- Each gives a computation and its inputs.
local COLLIDING = {
  ["the gradient of embedding"] = function()
    local function compute(ids, weight, seed)
      return gradient(function(w) return F.embedding(ids, w) end, weight, seed)
    end
    return compute, tocha.randint(1, 4, { 20, 15 }), tocha.zeros(5, 3), terms(20, 15, 3)
  end,
  ["index_add of a middle dimension"] = function()
    local function compute(t, index, source) return t:index_add(2, index, source:transpose(1, 3)) end
    return compute, terms(2, 3, 2), tocha.randint(-3, 0, { 301 }), terms(2, 301, 2)
  end,
  ["scatter_add in float64"] = function()
    local function compute(t, index, source) return t:scatter_add(1, index, source) end
    return compute, terms(4, 3):double(), tocha.randint(1, 5, { 150, 3 }), terms(150, 3):double() / 3
  end,
  ["bincount with weights"] = function() return tocha.bincount, tocha.randint(1, 6, { 900 }), terms(900) end,
  ["a write to repeated positions"] = function()
    local function compute(t, rows, columns, values)
      t = t:clone()
      t[{ rows, columns }] = values
      return t
    end
    return compute, tocha.zeros(3, 2), tocha.randint(1, 4, { 600 }), tocha.randint(1, 3, { 600 }), terms(600)
  end,
}

local function prepare(case, gpu)
  tocha.manual_seed(2)
  local compute, a, b, c, d = case()
  local expected = compute(a, b, c, d)
  a, b, c, d = a:to(gpu), b:to(gpu), c and c:to(gpu), d and d:to(gpu)
  return function() return compute(a, b, c, d):cpu() end, expected
end

before_each(function() tocha.use_deterministic_algorithms(true) end)
after_each(function() tocha.use_deterministic_algorithms(false) end)

describe("are_deterministic_algorithms_enabled", function()
  it("gives what was last set", function()
    assert.is_true(tocha.are_deterministic_algorithms_enabled())
    tocha.use_deterministic_algorithms(false)
    assert.is_false(tocha.are_deterministic_algorithms_enabled())
  end)
end)

helpers.with_gpus(1, "with deterministic algorithms", function(gpu)
  for name, case in pairs(COLLIDING) do
    it(name .. " agrees with the CPU, and with itself bit for bit", function()
      local compute, expected = prepare(case, gpu)
      local first = compute()
      local scale = expected:abs():max():item()
      helpers.close(expected / scale, first / scale)
      assert.equal(first:tobytes(), compute():tobytes())
    end)
  end

  it("every term is added once, wherever a run of one position starts and ends", function()
    tocha.manual_seed(3)
    for _, lengths in ipairs { { 1, 1 }, { 32, 32, 65 }, { 31, 130, 1, 30 }, { 200 } } do
      local index = tocha.range(1, #lengths):repeat_interleave(tocha.tensor(lengths))
      index = index[tocha.randperm(#index)]
      for _, dtype in ipairs { "float32", "bfloat16" } do
        local target, source = support.numbers({ 5, 2 }, dtype, 3), support.numbers({ #index, 2 }, dtype, 3)
        support.agree(gpu, dtype, function(t, i, x) return t:index_add(1, i, x) end, target, index, source)
      end
    end
  end)

  it("a bad position is an error, and nothing is written", function()
    local t = tocha.zeros(3, { device = gpu })
    t:index_add_(1, tocha.tensor({ 1, 1, 1 << 40 }, { device = gpu }), tocha.range(1, 3, { device = gpu }):float())
    helpers.fails(function() tocha.cuda.synchronize(gpu) end, "index_add_", "1099511627776")
    assert.same({ 0, 0, 0 }, t:totable())
  end)
end)

helpers.with_standin("whatever the order of blocks and warps", function(standin, gpu)
  after_each(function() standin.set("block_order", 0) end)

  local function count_outcomes(compute)
    local seen, count = {}, 0
    for order = 0, 3 do
      standin.set("block_order", order)
      local bytes = compute():tobytes()
      count, seen[bytes] = count + (seen[bytes] and 0 or 1), true
    end
    return count
  end

  for name, case in pairs(COLLIDING) do
    it(name .. " has one result with deterministic algorithms, and several without", function()
      local compute = prepare(case, gpu)
      assert.equal(1, count_outcomes(compute))
      tocha.use_deterministic_algorithms(false)
      assert.is_true(count_outcomes(compute) > 1)
    end)
  end

  it("pooling, resizing, padding, sums and running sums have one result, and so do their gradients", function()
    tocha.manual_seed(4)
    local x = terms(1, 2, 12, 12):to(gpu)
    local function forward(t)
      t = F.interpolate(F.pad(t, { 2, 2, 2, 2 }, "reflect"), { size = { 19, 17 }, mode = "bilinear" })
      return F.avg_pool2d(F.max_pool2d(t, 3, 1), 3, 1):flatten():cumsum(1):sum()
    end
    local one = tocha.tensor(1.0, { device = gpu })
    assert.equal(1, count_outcomes(function() return (gradient(forward, x, one) + forward(x)):cpu() end))
  end)
end)
