-- A long map runs at the width of its operands, and a short one in its compute type: the two must give the same bits.
local tocha = require "tocha"

local PIECE, LENGTH = 250, 1237

local function integers(dtype, count)
  if dtype == "bool" then return tocha.rand(count):lt(0.5) end
  local small, any = tocha.randint(-3, 20, { count }), tocha.randint(-40000, 40000, { count })
  local edges = tocha.tensor { -32768, -128, -1, 0, 127, 32767 }
  return tocha.cat({ edges, tocha.where(tocha.rand(count):lt(0.5), small, any) })[tocha.randperm(count)]:to(dtype)
end

local function numbers(dtype, count)
  if not dtype:find "float" then return integers(dtype, count) end
  local edges = tocha.tensor({ 0 / 0, math.huge, -math.huge, 0, -0.0, 6e4, 1e-7, 2, 2.5 }):tile(20)
  return tocha.cat({ edges, tocha.randn(count) * 5 })[tocha.randperm(count)]:to(dtype)
end

local function assert_as_in_pieces(label, compute, a, b, c)
  local pieces = {}
  for first = 1, a:size(1), PIECE do
    local count = math.min(PIECE, a:size(1) - first + 1)
    pieces[#pieces + 1] = compute(a:narrow(1, first, count), b:narrow(1, first, count), c:narrow(1, first, count))
  end
  local expected, found = tocha.cat(pieces), compute(a, b, c)
  assert.is_true(expected.dtype == found.dtype and expected:tobytes() == found:tobytes(), label)
end

local ANY = {
  where = function(a, b, c) return tocha.where(a:gt(b), b, c) end,
  masked_fill = function(a, b) return a:masked_fill(b:ne(0), 1) end,
  mul_ = function(a, b) return a:clone():mul_(b) end,
  lt_ = function(a, b) return a:clone():lt_(b) end,
  strided_eq_ = function(a, b) return tocha.stack({ a, a }, 2):bool():select(2, 1):eq_(b) end,
  with_bool = function(a, b) return a + b:bool() end,
}
local NOT_BOOL = {
  clamp = function(a, b, c) return a:clamp(b, c) end,
  bounds = function(a) return a:clamp(1, 100) end,
  addcmul = function(a, b, c) return a:addcmul(b, c, { value = 3 }) end,
  plain_addcmul = function(a, b, c) return a:addcmul(b, c) end,
  alpha = function(a, b) return a:sub(b, { alpha = 5 }) end,
  large_number = function(a) return a * 70001 end,
  large_bound = function(a) return a:lt(70001) end,
  fraction = function(a) return a * 0.1 end,
  nan_to_num = function(a) return a:nan_to_num() end,
  nan_to_limits = function(a) return a:nan_to_num(1, 2, 3) end,
  fused_overflow = tocha.fuse(function(a, b, c) return (a * b):gt(c) end),
  fused_sum = tocha.fuse(function(a, b, c) return (a:maximum(b) + c):float() end),
}
local function methods(into, arity, names)
  for name in names:gmatch "%S+" do
    into[name] = function(...) return tocha[name](table.unpack({ ... }, 1, arity)) end
  end
  return into
end
methods(ANY, 1, "sign isnan isinf isposinf isneginf isfinite logical_not")
methods(ANY, 2, "add mul maximum minimum fmax fmin copysign eq ne lt le gt ge logical_and logical_or logical_xor")
methods(NOT_BOOL, 1, "neg abs floor ceil trunc round relu square sqrt rsqrt reciprocal")
methods(NOT_BOOL, 2, "sub div")
local BITS = methods(methods({}, 1, "bitwise_not"), 2, "bitwise_and bitwise_or bitwise_xor")

describe("a long map on the CPU", function()
  before_each(function() tocha.manual_seed(1) end)

  for dtype in ("bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"):gmatch "%S+" do
    it("gives the bits of short ones in " .. dtype, function()
      local a, b, c = numbers(dtype, LENGTH), numbers(dtype, LENGTH), numbers(dtype, LENGTH)
      local own = dtype:find "float" and methods({}, 3, "lerp addcdiv") or BITS
      for _, family in ipairs { ANY, own, dtype ~= "bool" and NOT_BOOL or nil } do
        for name, compute in pairs(family) do
          assert_as_in_pieces(name, compute, a, b, c)
        end
      end
    end)

    it("broadcasts and transposes " .. dtype .. " over several tiles", function()
      for _, shape in ipairs { { 70, 300 }, { 2100, 5 }, { 3, 9001 } } do
        local rows, columns = table.unpack(shape)
        local x = integers(dtype, rows * columns):view(shape)
        local others = { x[1], x:narrow(2, 1, 1), x.T:contiguous().T, tocha.cat({ x, x }, 2):narrow(2, 2, columns) }
        for _, other in ipairs(others) do
          local whole = other:expand(rows, columns):contiguous()
          assert.is_true(x:maximum(whole) == x:maximum(other) and x:lt(whole) == x:lt(other))
        end
      end
    end)

    it("fills " .. dtype .. ", and casts it to every dtype as short ones do", function()
      local value = dtype == "bool" or 7
      local filled = tocha.zeros(40003, { dtype = dtype })
      filled:narrow(1, 2, 40001):fill_(value)
      assert.same({ 40001, 0, 0 }, { filled:eq(value):sum():item(), filled:long()[1], filled:long()[-1] })
      local x = numbers(dtype, 9001)
      for target in ("bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"):gmatch "%S+" do
        assert_as_in_pieces(target, function(a) return a:to(target) end, x, x, x)
      end
    end)
  end

  for dtype, bits in pairs { uint8 = 8, int8 = 8, int16 = 16, int32 = 32, int64 = 64 } do
    it("shifts " .. dtype .. " by any count", function()
      local a, by = integers(dtype, 601), (tocha.arange(601) % 75 - 5):to(dtype)
      local left, right = {}, {}
      for i = 1, 601 do
        local x, count = a[i], by[i]
        local fits = count >= 0 and count < bits
        left[i] = fits and x << count or 0
        count = fits and count or 64
        right[i] = x < 0 and ~(~x >> count) or x >> count
      end
      assert.is_true(tocha.tensor(left):to(dtype) == a << by)
      assert.is_true(tocha.tensor(right):to(dtype) == a >> by)
    end)
  end

  for _, dtype in ipairs { "float32", "float64" } do
    it("interpolates " .. dtype .. " around an infinity anywhere in a run, also in place", function()
      for _, at in ipairs { 1, 64, 65, 200, 301 } do
        local a = tocha.arange(301, { dtype = dtype })
        local b, expected = a + 8, a + 6
        a[at], expected[at] = math.huge, math.huge
        assert.is_true(expected == a:lerp(b, 0.75))
        assert.is_true(expected == a:lerp_(b, 0.75))
      end
    end)
  end
end)
