local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local agree, numbers = support.agree, support.numbers

-- On both sides of a thread's share, a warp, a block, a second stage, and a grid.
local LENGTHS = { 1, 8, 9, 33, 256, 257, 2049, 8192, 8193, 16384, 70001 }

before_each(function() tocha.manual_seed(2) end)

helpers.with_gpus(1, "a reduction on a GPU", function(gpu)
  it("sums, and finds the first extreme, along the inner and the outer dimension of any size", function()
    for _, length in ipairs(LENGTHS) do
      for _, results in ipairs { 1, 3, 33, 300, 40000 } do
        if length * results <= 400000 then
          agree(
            gpu,
            results .. " of " .. length,
            function(inner, outer) return inner:sum(2), outer:sum(1), inner:argmax(2), outer:max(1) end,
            numbers({ results, length }, "float32"),
            numbers({ length, results }, "float32")
          )
        end
      end
    end
  end)

  it("takes whole vectors along and across, with a tail, and from a start that is not aligned", function()
    for _, dtype in ipairs { "uint8", "bfloat16", "float64" } do
      agree(gpu, dtype, function(t)
        local flat, wide = t:view(-1), dtype == "uint8" and "int64" or "float64"
        local ragged, shifted = flat:narrow(1, 1, 17003), flat:narrow(1, 2, 17003)
        ragged[-1] = 9
        local rows, sum = t:view(-1, 48):narrow(2, 1, 43), { dtype = wide }
        return ragged:sum(sum), ragged:argmax(), shifted:sum(sum), rows:sum(2, sum), t:sum({ 1, 3 }, sum), t:max(2)
      end, numbers({ 3, 150, 48 }, dtype, 3))
    end
    agree(gpu, "two stages across", function(t) return t:sum(1), t:min(1) end, numbers({ 9000, 8 }, "float32"))
  end)

  it("folds any choice of dimensions, of a permuted and stepped view", function()
    local x = numbers({ 9, 11, 13, 30 }, "int32")
    for _, dims in ipairs { { 1 }, { 2 }, { 4 }, { 1, 3 }, { 2, 4 }, { 1, 3, 4 }, { 1, 2, 3, 4 } } do
      agree(gpu, table.concat(dims, " "), function(t)
        local view = t[{ "...", { 2, -1, step = 2 } }]:permute(3, 1, 4, 2)
        return t:sum(dims), view:sum(dims)
      end, x)
    end
    agree(gpu, "positions count in logical order", function(t) return t:permute(4, 2, 1, 3):argmin() end, x)
  end)

  for _, dtype in ipairs(helpers.dtypes) do
    it("takes two stages over " .. dtype, function()
      local x = numbers({ 9001 }, dtype, 3)
      agree(gpu, dtype, function(t) return t:sum(), t:amin(1), t:max(1) end, x)
    end)
  end

  it("finds extremes that are their dtype's limits", function()
    for dtype, limits in pairs {
      uint8 = { 0, 255 },
      int32 = { -(1 << 31), (1 << 31) - 1 },
      int64 = { math.mininteger, math.maxinteger },
      float32 = { -math.huge, math.huge },
    } do
      local lowest, highest =
        tocha.full({ 9001 }, limits[1], { dtype = dtype }), tocha.full({ 9001 }, limits[2], { dtype = dtype })
      agree(
        gpu,
        dtype,
        function(low, high) return low:amax(1), low:argmax(), high:amin(1), high:argmin() end,
        lowest,
        highest
      )
    end
  end)

  it("notices one element anywhere, in any, all and prod", function()
    for _, place in ipairs { 1, 256, 2049, 20000, 20001 } do
      local x = tocha.ones(20001)
      x[place] = -0.5
      agree(
        gpu,
        "at " .. place,
        function(t) return t:prod(), t:lt(0):any(1), t:gt(0):all(1), t:ne(0):all(1), t:eq(0):any(1) end,
        x
      )
    end
  end)

  it("sums floats to the last place or so, with the same bits every time", function()
    local x = tocha.rand(300000) + 1000
    for _, shape in ipairs { { 1, 300000 }, { 3, 100000 }, { 1000, 300 } } do
      local t = x:view(shape)
      for dim = 1, 2 do
        local sum = t:to(gpu):sum(dim)
        helpers.close(t:double():sum(dim), sum:cpu():double(), { rtol = 3e-7 })
        assert(sum:tobytes() == t:to(gpu):sum(dim):tobytes())
      end
    end
    helpers.close(x:double():mean():item(), x:to(gpu):mean():item(), { rtol = 1e-7 })
  end)
end)

helpers.with_standin("a reduction's launches", function(standin, gpu)
  it("are one, also when blocks must share a result", function()
    local function launches(shape, dim)
      local x = tocha.ones(shape, { device = gpu })
      return standin.count(x.sum, x, dim).launches
    end
    assert.same(
      { 1, 1, 1, 1 },
      { launches({ 8192 }, 1), launches({ 300, 300 }, 2), launches({ 8193 }, 1), launches({ 2000, 40 }, 1) }
    )
  end)
end)
