-- Copies by runs, shuffles and tiles, at every size of element, against elements that are picked by position.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F, same = tocha.nn.functional, helpers.same_tensors

--- Rows on both sides of each width of a move, many short ones, small planes, and more than one task.
local SHAPES = { { 1, 1, 1 }, { 2, 70, 1 }, { 70, 3, 4 }, { 2, 3, 16401 }, { 9, 67, 70 } }
for _, length in ipairs { 2, 3, 5, 8, 15, 17, 33, 257 } do
  SHAPES[#SHAPES + 1] = { 2, 67, length }
end

local function numbered(shape, dtype)
  return (tocha.arange(shape[1] * shape[2] * shape[3]) % 251 + 1):to(dtype):view(shape)
end

--- Calls `check` with tensors that are contiguous, transposed, broadcast and spaced out.
local function each_tensor(dtype, check)
  for _, shape in ipairs(SHAPES) do
    local t, wide = numbered(shape, dtype), numbered({ shape[1], shape[2], 3 * shape[3] }, dtype)
    local spaced = wide:unflatten(3, { shape[3], 3 }):select(4, 3)
    for i, x in ipairs { t, t.mT:contiguous().mT, t:narrow(3, 1, 1):expand(shape), spaced } do
      check(x, ("layout %d of %s"):format(i, tostring(t.shape)))
    end
  end
end

local function picked(x, dim, places) return x:index_select(dim, places + 1) end
local function places_along(x, dim) return tocha.arange(x.shape[dim]) end

local SOURCES = {
  reflect = function(places, n) return n - 1 - (n - 1 - places:abs()):abs() end,
  replicate = function(places, n) return places:clamp(0, n - 1) end,
  circular = function(places, n) return places % n end,
}

local function padded_along(x, dim, before, after, mode)
  local n = x.shape[dim]
  local places = tocha.arange(-before, n + after)
  if mode ~= "constant" then return picked(x, dim, SOURCES[mode](places, n)) end
  local shape = { 1, 1, 1 }
  shape[dim] = -1
  return picked(x, dim, places % n):masked_fill((places:lt(0) | places:ge(n)):view(shape), 7)
end

local function gradient(compute, x)
  x = x:detach():requires_grad_()
  local y = compute(x)
  y:backward((tocha.arange(y:numel()) % 7 - 2):view(y.shape):to(y))
  return x.grad
end

--- Calls `check` with pairs of functions that pad x alike: the last dimension, the one before it, and both.
local function each_padding(x, check)
  for _, mode in ipairs { "constant", "reflect", "replicate", "circular" } do
    local left, top = math.min(x.shape[3] - 1, 9), math.min(x.shape[2] - 1, 2)
    local crop = mode ~= "circular" and top > 1 and -1 or 0
    for _, w in ipairs { { left, left // 2, 0, 0 }, { 0, 0, top, top }, { left // 3, left, crop, top } } do
      check(
        function(t) return padded_along(padded_along(t, 3, w[1], w[2], mode), 2, w[3], w[4], mode) end,
        function(t) return F.pad(t, w, mode, mode == "constant" and 7 or nil) end
      )
    end
  end
end

describe("the CPU's copies", function()
  local threads = tocha.get_num_threads()
  before_each(function() tocha.set_num_threads(3) end)
  after_each(function() tocha.set_num_threads(threads) end)

  for _, dtype in ipairs { "uint8", "int16", "float32", "float64" } do
    it("flip, roll, tile, interleave and join " .. dtype, function()
      each_tensor(dtype, function(x, label)
        local flipped, rolled, tiled = x, x, x
        for dim = 3, 1, -1 do
          local places, n = places_along(x, dim), x.shape[dim]
          local twice = picked(x, dim, tocha.arange(2 * n) % n)
          same(picked(x, dim, n - 1 - places), x:flip(dim), label)
          same(picked(x, dim, (places + 5) % n), x:roll(-5, dim), label)
          same(picked(x, dim, tocha.arange(3 * n) // 3), x:repeat_interleave(3, dim), label)
          same(twice, tocha.cat({ x, x }, dim), label)
          flipped, rolled = picked(flipped, dim, n - 1 - places), picked(rolled, dim, (places - dim) % n)
          tiled = picked(tiled, dim, tocha.arange(dim * n) % n)
        end
        same(flipped, x:flip(1, 2, 3), label)
        same(rolled, x:roll({ 1, 2, 3 }, { 1, 2, 3 }), label)
        same(tiled, x:tile(2, 3), label)
        same(picked(x.mT, 3, places_along(x, 2)), x.mT:contiguous(), label)
      end)
    end)

    it("pad " .. dtype .. " in every mode", function()
      each_tensor(dtype, function(x, label)
        each_padding(x, function(plain, pad) same(plain(x), pad(x), label) end)
      end)
    end)

    it("keep a triangle of " .. dtype .. ", also in place", function()
      each_tensor(dtype, function(x, label)
        local above = places_along(x, 3) - places_along(x, 2):unsqueeze(2)
        for _, offset in ipairs { -100, -1, 0, 20 } do
          same(x:masked_fill(above:gt(offset), 0), x:tril(offset), label)
          same(x:masked_fill(above:lt(offset), 0), x:clone():triu_(offset), label)
        end
      end)
    end)
  end

  it("tile more dimensions than one pass takes", function()
    local x = tocha.arange(512):view(2, 2, 2, 2, 2, 2, 2, 2, 2)
    local expected = x
    for dim = 1, 9 do
      expected = tocha.cat({ expected, expected }, dim)
    end
    same(expected, x:tile(2, 2, 2, 2, 2, 2, 2, 2, 2))
  end)

  for _, dtype in ipairs { "float16", "float32", "float64" } do
    it("sum the gradients of the copies of " .. dtype, function()
      for _, shape in ipairs(SHAPES) do
        local x = numbered(shape, dtype)
        local function check(plain, fast) same(gradient(plain, x), gradient(fast, x), tostring(x.shape)) end
        each_padding(x, check)
        check(
          function(t) return picked(t, 3, (places_along(t, 3) - 4) % shape[3]) end,
          function(t) return t:roll(4, 3) end
        )
        check(
          function(t) return t * places_along(t, 3):le(places_along(t, 2):unsqueeze(2)) end,
          function(t) return t:clone():tril_() end
        )
        for _, window in ipairs { { 3, 1 }, { 5, 2 }, { 2, 3 }, { 40, 1 } } do
          local size, step = math.min(window[1], shape[3]), window[2]
          local places = places_along(x, 3):unfold(1, size, step)
          check(
            function(t) return picked(t, 3, places:flatten()):unflatten(3, places.shape) end,
            function(t) return t:unfold(3, size, step) end
          )
        end
      end
    end)
  end
end)
