-- What the cases of the special functions cannot say, because PyTorch has other answers or none.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F, special = tocha.nn.functional, tocha.special
local INF = math.huge

local function derivative(fn, x, order)
  x = x:detach():requires_grad_()
  local y = fn(x)
  for _ = 1, order or 1 do
    y = tocha.autograd.grad({ y:sum() }, { x }, { create_graph = true })[1]
  end
  return y:detach()
end

local CALLS = {
  polygamma = function(n, x) return special.polygamma(n:item(), x) end,
  gammaincc_by_a = function(a, x)
    return derivative(function(shape) return special.gammaincc(shape, x) end, a)
  end,
}

--- Relative errors. A gamma function's tail is the exponential of a number that was rounded.
local TOLERANCES = {
  float64 = { 4e-15, gammainc = 1e-13, gammaincc = 1e-13, gammaincc_by_a = 1e-7 },
  float32 = { 5e-7, gammaincc_by_a = 1e-4 },
}

helpers.each_device("a special function", function(device)
  if device == helpers.gpus[2] then return end
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype or "float32" }) end

  for dtype, tolerances in pairs(TOLERANCES) do
    it("has mpmath's value over the whole range of " .. dtype, function()
      local checked = 0
      for line in io.lines("spec/ops/special.txt") do
        local name, point, value = line:match("^(%S+) (.*) (%S+)$")
        local operands, is_exact = {}, true
        for x in point:gmatch("%S+") do
          operands[#operands + 1] = T(tonumber(x), dtype)
          is_exact = is_exact and operands[#operands]:item() == tonumber(x)
        end
        if is_exact then
          local found = (CALLS[name] or special[name])(table.unpack(operands))
          helpers.close(
            T(tonumber(value), dtype):item(),
            found:item(),
            { rtol = tolerances[name] or tolerances[1] },
            line
          )
          checked = checked + 1
        end
      end
      assert.is_true(checked > 120)
    end)
  end

  it("has its limit at an infinity, and no overflow on the way to a result that fits", function()
    helpers.same({ INF, INF }, T({ -INF, INF }):i0())
    helpers.same({ -INF, INF }, special.i1(T { -INF, INF }))
    helpers.same({ 0, INF }, F.mish(T { -INF, INF }))
    helpers.same({ 0, INF }, F.hardswish(T { -INF, INF }))
    helpers.same({ 2 ^ 100, 2 ^ -149, 0, INF }, T({ 2 ^ -100, 2 ^ 127, 0, 1 }):ldexp(T { 200, -276, 300, INF }))
    helpers.same({ 0.5, 0 }, derivative(function(x) return x:logaddexp(T { -INF, 0 }) end, T { -INF, -INF }))
  end)

  it("undoes frexp with ldexp, for subnormal numbers too", function()
    for dtype, tiny in pairs { float16 = 2 ^ -24, float32 = 2 ^ -149, float64 = 2 ^ -1074 } do
      local x = T({ 3 * tiny, -0.1, 0, 1000, INF }, dtype)
      helpers.same(x, tocha.ldexp(x:frexp()))
    end
  end)

  it("has every derivative of lgamma", function()
    local x = T({ 0.75, 6 }, "float64")
    helpers.close(x:polygamma(3), derivative(tocha.lgamma, x, 4), 1e-14)
  end)

  it("refuses the derivative of zeta by its exponent, by name", function()
    local function by_exponent(s) return special.zeta(s, 1) end
    helpers.fails(function() derivative(by_exponent, T { 2 }) end, "derivative of zeta by its first operand")
  end)
end)

describe("a long run of a special function", function()
  local COUNT, RARE = 701, { 0, -0.0, 1, -1, -2.5, 0.9999, 1e-40, 0.25, 140, -160.5, 2e4, INF, -INF, 0 / 0 }
  --- The range of each operand.
  local FUNCTIONS = {
    { "erfinv", tocha.erfinv, { -0.99, 0.99 } },
    { "i0", tocha.i0, { -80, 80 } },
    { "i1e", special.i1e, { -30, 30 } },
    { "ldexp", tocha.ldexp, { -9, 9 }, { -100, 100 } },
    { "igamma", tocha.igamma, { 0, 25 }, { 0, 25 } },
    { "igammac", tocha.igammac, { 0, 25 }, { 0, 25 } },
    { "zeta", special.zeta, { 1, 9 }, { 0.1, 30 } },
    { "polygamma", function(x) return x:polygamma(3) end, { -3, 30 } },
  }

  --- Rare values come late, so that quick loops run first.
  local function operand(range, spacing, dtype)
    if not range then return nil end
    local x = tocha.empty({ COUNT }, { dtype = dtype }):uniform_(range[1], range[2])
    for i, value in ipairs(RARE) do
      x[300 + spacing * i] = value
    end
    return x
  end

  for _, row in ipairs(FUNCTIONS) do
    local name, fn = row[1], row[2]

    it("gives each element of " .. name .. " what it gets alone", function()
      tocha.manual_seed(1)
      for _, dtype in ipairs { "float32", "float64" } do
        local a, b = operand(row[3], 10, dtype), operand(row[4], 20, dtype)
        local alone = {}
        for i = 1, COUNT do
          alone[i] = fn(a:narrow(1, i, 1), b and b:narrow(1, i, 1))
        end
        helpers.same(tocha.cat(alone), fn(a, b))
      end
    end)

    it("has " .. name .. " in float32 within two units in the last place of float64's", function()
      tocha.manual_seed(2)
      local a, b = operand(row[3], 10, "float32"), operand(row[4], 20, "float32")
      helpers.close(fn(a:double(), b and b:double()):float(), fn(a, b), { rtol = 2 ^ -22, atol = 2 ^ -149 })
    end)
  end

  it("copies the signs of halves as it does those of float32", function()
    for _, dtype in ipairs { "float16", "bfloat16" } do
      local a, b = operand({ -9, 9 }, 10, dtype), operand({ -9, 9 }, 20, dtype)
      local expected, actual = a:float():copysign(b:float()):to(dtype), a:copysign(b)
      helpers.same(expected, actual)
      helpers.same(expected:signbit(), actual:signbit())
    end
  end)
end)

helpers.each_device("the gradient of a broadcast divisor", function(device)
  it("is the limit where that is 0 or tiny, and 0 where nothing uses the quotients", function()
    for _, dtype in ipairs { "float32", "bfloat16" } do
      local function T(data) return tocha.tensor(data, { device = device, dtype = dtype }) end
      local a = T { { 3, 1, 4, 1 }, { -1, -2, 4, 1 } }
      local function quotients(b) return (a / b):narrow(2, 1, 3) end
      helpers.same({ -INF, INF, -2, 0 }, derivative(quotients, T { 0, 1e-38, 2, 0 }))
      helpers.same({ -INF, INF, -2, 0 }, derivative(tocha.fuse(quotients), T { 0, 1e-38, 2, 0 }))
    end
  end)

  it("has its own derivatives where that is tiny", function()
    local a, b = tocha.tensor({ 1, 2 }, { device = device, dtype = "float64" }), 2 ^ -40
    for order, factor in ipairs { -3, 6, -18 } do
      helpers.same(factor / b ^ (order + 1), derivative(function(x) return a / x end, a:select(1, 1) * b, order))
    end
  end)
end)

helpers.each_device("the Bessel function i1", function(device)
  it("has its second derivative near 0", function()
    local x = tocha.tensor({ 1e-30, -1e-7, 1e-4 }, { device = device })
    helpers.close(x * 3 / 8, derivative(special.i1, x, 2), { rtol = 1e-5, atol = 0 })
    helpers.close(-x:sign(), derivative(special.i1e, x, 2), 1e-3)
  end)
end)

describe("multilabel_margin_loss", function()
  it("forms no pairs of classes, and passes on a NaN", function()
    local classes = 200000
    local scores, labels = tocha.zeros(classes), tocha.arange(1, classes + 1)
    labels[classes // 2 + 1] = -1
    helpers.same(classes / 4, F.multilabel_margin_loss(scores, labels):item())
    scores[-1] = 0 / 0
    helpers.same(0 / 0, F.multilabel_margin_loss(scores, labels):item())
  end)
end)
