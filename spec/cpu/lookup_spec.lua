-- A costly map of a long, contiguous, narrow tensor goes through a table. A strided one does not, and is the reference.
local tocha = require "tocha"
local F = tocha.nn.functional

local function strided(t) return tocha.stack({ t, t }, 2):select(2, 1) end

local MAPS = {
  log = tocha.log,
  sigmoid = tocha.sigmoid,
  lgamma = tocha.lgamma,
  power = function(t) return t ^ 1.7 end,
  remainder = function(t) return t % 7 end,
  to_bool = tocha.fuse(function(t) return (t % 3):eq(1) end),
  to_float64 = function(t) return tocha.atan2(t, tocha.tensor(3, { dtype = "float64" })) end,
  in_place = function(t) return t:is_floating_point() and t:tanh_() or t.dtype ~= "bool" and t:fmod_(5) or t end,
}

local function assert_as_strided(x, maps)
  for name, map in pairs(maps) do
    local expected, found = map(strided(x)), map(x:clone())
    assert.is_true(expected.dtype == found.dtype and expected:tobytes() == found:tobytes(), name)
  end
end

describe("a costly map of a narrow tensor on the CPU", function()
  before_each(function() tocha.manual_seed(1) end)

  for dtype in ("bool uint8 int8 int16 float16 bfloat16"):gmatch "%S+" do
    it("gives the bits of a strided one in " .. dtype .. ", for values of either sign or both", function()
      local magnitudes = tocha.rand(40003) * 100 + 28
      for _, signs in ipairs { 1, -1, tocha.randint(-1, 2, { 40003 }) * 2 + 1 } do
        local x = magnitudes * signs
        assert_as_strided(dtype == "bool" and x:gt(70) or x:to(dtype), MAPS)
      end
    end)
  end

  for dtype in ("int16 float16 bfloat16"):gmatch "%S+" do
    it("gives them for every " .. dtype .. ", on several threads", function()
      local threads = tocha.get_num_threads()
      finally(function() tocha.set_num_threads(threads) end)
      tocha.set_num_threads(3)
      local x = tocha.frombuffer(tocha.arange(9 << 16):short():tobytes(), { dtype = dtype })
      assert_as_strided(x, { exp = tocha.exp, gelu = dtype ~= "int16" and F.gelu or nil })
    end)

    it("notices one outlying " .. dtype .. " at any place", function()
      for _, at in ipairs { 1, 257, 20000, 40003 } do
        for _, outlier in ipairs { 900, -3, -30000 } do
          local x = tocha.randint(100, 120, { 40003 }):to(dtype)
          x[at] = outlier
          assert_as_strided(x, { asinh = tocha.asinh })
        end
      end
    end)
  end

  it("still refuses a divisor of zero", function()
    local x = tocha.ones(40003, { dtype = "int8" })
    x[30000] = 0
    assert.error_matches(function() return 7 // x end, "division by zero")
  end)
end)
