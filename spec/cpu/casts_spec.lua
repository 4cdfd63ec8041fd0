-- A cast of a run goes by vectors, and one of a single element does not: the two must give the same bits.
local tocha = require "tocha"

local function bits_as(t, dtype) return tocha.frombuffer(t:tobytes(), { dtype = dtype }) end

describe("a cast on the CPU", function()
  it("gives every half the float32 that its fields stand for", function()
    local bits = tocha.arange(0, 65536, { dtype = "int32" })
    assert.is_true(bits << 16 == bits_as(bits_as(bits:short(), "bfloat16"):float(), "int32"))
    local exponent, fraction = bits >> 10 & 31, bits & 1023
    local subnormal = bits_as(fraction:float() * 2 ^ -24, "int32")
    local normal = (exponent + tocha.where(exponent:eq(31), 224, 112):int()) << 23 | fraction << 13
    local expected = tocha.where(exponent:eq(0), subnormal, normal) | bits >> 15 << 31
    assert.is_true(expected == bits_as(bits_as(bits:short(), "float16"):float(), "int32"))
  end)

  for _, half in ipairs { "float16", "bfloat16" } do
    it("rounds to " .. half .. " alike in a run and alone, ties and NaN included", function()
      local values = {}
      for _, high in ipairs { 0, 0x3300, 0x3380, 0x387f, 0x3f80, 0x3f81, 0x477f, 0x7f7f, 0x7f80, 0x7fa5, 0x7fff } do
        for _, low in ipairs { 0, 1, 0x1000, 0x1001, 0x3000, 0x8000, 0xefff, 0xf000, 0xffff } do
          values[#values + 1] = high << 16 | low
          values[#values + 1] = (high << 16 | low) - (1 << 31)
        end
      end
      local x = bits_as(tocha.tensor(values, { dtype = "int32" }), "float32")
      local run = bits_as(x:to(half), "int16"):totable()
      for i = 1, #values do
        assert.equal(bits_as(x:narrow(1, i, 1):to(half), "int16"):item(), run[i])
      end
    end)
  end

  it("keeps a value that is too large for int32, among others that fit", function()
    local cases = { { 2 ^ 31, 1 << 31 }, { -2 ^ 40, -1 << 40 }, { 0 / 0, 0 }, { math.huge, math.maxinteger } }
    for _, dtype in ipairs { "float32", "float64" } do
      for _, case in ipairs(cases) do
        local x, expected = tocha.full({ 301 }, -2.5, { dtype = dtype }), tocha.full({ 301 }, -2)
        x[77], expected[77] = case[1], case[2]
        assert.is_true(expected == x:long() and expected:clamp(-1 << 31, (1 << 31) - 1):int() == x:int())
      end
      for _, large in ipairs { 1 << 31, -(1 << 31) - 256, 1 << 32, math.mininteger } do
        local x = tocha.arange(301)
        x[77] = large
        assert.same({ large + 0.0, 300.0 }, { x:to(dtype)[77], x:to(dtype)[301] })
      end
    end
  end)

  it("truncates floats to narrow integers alike in a run and alone", function()
    for _, dtype in ipairs { "float32", "float64" } do
      for _, rare in ipairs { 1, 0 / 0, 3e9, -2 ^ 31, -math.huge } do
        local x = (tocha.arange(-70, 71, { dtype = "float64" }) ^ 3 * 1.37):to(dtype)
        x[100] = rare
        for _, target in ipairs { "uint8", "int8", "int16", "int32" } do
          local run = x:to(target):totable()
          for i = 1, #run do
            assert.equal(x:narrow(1, i, 1):to(target):item(), run[i])
          end
        end
      end
    end
  end)
end)
