-- What the cases of the elementwise functions cannot say.
local tocha = require "tocha"

local function assert_as_in_lua(a, b)
  local rests, xs, ys = a:fmod(b):totable(), a:totable(), b:totable()
  for i, x in ipairs(xs) do
    assert(rests[i] == math.fmod(x, ys[i]), ("fmod(%a, %a) gave %a"):format(x, ys[i], rests[i]))
  end
  if a:is_floating_point() then return end
  local quotients, remainders = a:floor_divide(b):totable(), a:remainder(b):totable()
  for i, x in ipairs(xs) do
    assert(quotients[i] == x // ys[i] and remainders[i] == x % ys[i], x .. " over " .. ys[i])
  end
end

-- Remainders take a quick way when a whole block allows it, which must change no bit.
describe("a remainder", function()
  before_each(function() tocha.manual_seed(4) end)

  it("of floats is exact, for small and huge quotients and next to a whole one", function()
    for _, dtype in ipairs { "float32", "float64" } do
      for _, bits in ipairs { 2, 21, 26, 50, 55 } do
        local b = (tocha.rand(3000, { dtype = dtype }) + 0.1) * tocha.randn(3000):sign()
        local quotients = (tocha.rand(3000, { dtype = dtype }) * 2 - 1) * 2 ^ bits
        assert_as_in_lua(quotients * b, b)
        assert_as_in_lua(quotients:round() * b, b)
      end
    end
  end)

  it("of integers is exact, on both sides of 32 bits", function()
    for _, limit in ipairs { 100, 0x7fffffff, 0x17fffffff } do
      local a, b = tocha.randint(-limit, limit, { 3000 }), tocha.randint(1, limit, { 3000 })
      b = tocha.where(a:remainder(3):eq(0), b, -(b % 50) - 1)
      assert_as_in_lua(a, b)
      if limit <= 0x7fffffff then assert_as_in_lua(a:int(), b:int()) end
    end
  end)
end)
