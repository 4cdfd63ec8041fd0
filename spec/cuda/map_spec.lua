local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local agree, numbers, LARGE = support.agree, support.numbers, support.LARGE
local ONE_OF_EACH_SIZE = { "uint8", "float16", "float32", "int64" }

before_each(function() tocha.manual_seed(1) end)

helpers.with_gpus(1, "an elementwise kernel", function(gpu)
  it("is right on both sides of a block, of the large kernels' threshold and of a whole grid", function()
    local grid = support.grid(gpu)
    for _, dtype in ipairs(ONE_OF_EACH_SIZE) do
      local width = 16 // #tocha.zeros(1, { dtype = dtype }):tobytes()
      for _, n in ipairs { 1, 255, 256, 257, LARGE - 1, LARGE, LARGE + width - 1, (grid + 1) * width + 1 } do
        agree(gpu, dtype .. " " .. n, tocha.add, numbers({ n }, dtype), numbers({ n }, dtype))
      end
    end
  end)

  it("writes a view that starts anywhere, and nothing beside it", function()
    for _, dtype in ipairs(ONE_OF_EACH_SIZE) do
      for _, start in ipairs { { 1, 1 }, { 2, 1 }, { 1, 2 }, { 3, 3 }, { 17, 33 } } do
        agree(gpu, dtype .. " from " .. table.concat(start, " "), function(x, y)
          x:narrow(1, start[1], LARGE + 3):add_(y:narrow(1, start[2], LARGE + 3))
          return x
        end, numbers({ LARGE + 64 }, dtype), numbers({ LARGE + 64 }, dtype))
      end
    end
  end)

  it("broadcasts, steps and takes numbers in large tensors", function()
    local layouts = {
      row = function(x) return x + x[1] end,
      column = function(x) return x + x[{ {}, { 1 } }] end,
      element = function(x) return x + x[{ { 2 }, { 2 } }] end,
      number = function(x) return x + 3 end,
      transposed = function(x) return x + x.T end,
      stepped = function(x) return x[{ {}, { 1, -1, step = 2 } }] + x[{ {}, { 2, -1, step = 2 } }] end,
      ["short rows"] = function(x) return x[{ {}, { 1, 96 } }] + x[{ {}, { 97, 192 } }] end,
      ["odd rows"] = function(x) return x[{ {}, { 1, 95 } }] + x[{ {}, { 97, 191 } }] end,
      ["one run a row"] = function(x) return x:view(-1, 8)[{ {}, { 1, 4 } }] + x:view(-1, 8)[{ {}, { 5, 8 } }] end,
      ["misaligned rows"] = function(x)
        return x:view(-1):narrow(1, 1, 190 * 193):view(190, 193)[{ {}, { 1, 192 } }] + x[1]
      end,
    }
    for _, dtype in ipairs { "uint8", "float32" } do
      for name, compute in pairs(layouts) do
        agree(gpu, dtype .. " " .. name, compute, numbers({ 192, 192 }, dtype))
      end
    end
  end)

  it("casts large tensors from and to every dtype", function()
    local dtypes = helpers.dtypes
    for i, from in ipairs(dtypes) do
      for _, to in ipairs { dtypes[i % #dtypes + 1], dtypes[(i + 4) % #dtypes + 1] } do
        local x = (tocha.randn(LARGE + 5) * 300):to(from)
        agree(gpu, from .. " to " .. to, function(t) return t:to(to) end, x)
      end
    end
  end)

  it("mixes dtypes of different sizes", function()
    local mask, small, wide =
      numbers({ LARGE + 1 }, "bool"), numbers({ LARGE + 1 }, "int16"), numbers({ LARGE + 1 }, "float64")
    agree(gpu, "where", function(m, s, w) return tocha.where(m, s, w), s:lt(w) end, mask, small, wide)
  end)

  it("finds its way in sixteen dimensions that cannot be merged", function()
    local shape, reversed = {}, {}
    for d = 1, 16 do
      shape[d], reversed[d] = d % 15 == 1 and 3 or 2, 17 - d
    end
    agree(gpu, "reversed", function(x) return x + x:permute(reversed) end, numbers(shape, "int32"))
  end)

  it("wraps integers between the steps of a program", function()
    local x = tocha.tensor({ 2147483647, -2147483648, 65536 }, { dtype = "int32" })
    agree(gpu, "int32", function(t) return t ^ 3, t:abs(), tocha.add(t, t, { alpha = 2 }) end, x)
  end)
end)

helpers.with_gpus(1, "a copy on a GPU", function(gpu)
  it("transposes across tiles that are whole, ragged and batched", function()
    local shapes = { { 128, 128 }, { 129, 161 }, { 16, 1025 }, { 1025, 17 }, { 3, 70, 90 }, { 600, 16, 16 } }
    for _, dtype in ipairs(ONE_OF_EACH_SIZE) do
      for _, shape in ipairs(shapes) do
        local label = dtype .. " " .. table.concat(shape, "x")
        agree(gpu, label, function(x) return x.mT:contiguous() end, numbers(shape, dtype))
      end
    end
    local x = numbers({ 2, 40, 5, 50 }, "float32")
    agree(gpu, "channels last", function(t) return t:permute(1, 4, 3, 2):contiguous() end, x)
  end)

  it("keeps the bits of every 16-bit float, NaNs too", function()
    local bits = tocha.arange(-32768, 32768):to("int16"):tobytes()
    for _, dtype in ipairs { "float16", "bfloat16" } do
      local x = tocha.frombuffer(bits, { dtype = dtype, shape = { 256, 256 } }):to(gpu)
      assert(x:clone():tobytes() == bits)
      assert(x.T:contiguous().T:contiguous():tobytes() == bits)
      assert(x[256]:clone():tobytes() == bits:sub(-512))
    end
  end)
end)

helpers.with_gpus(1, "a view whose offsets pass 2^32", function(gpu)
  it("is written, computed with, transposed, reduced and indexed", function()
    local memory = helpers.standin and helpers.standin.set("memory", 8 << 30)
    finally(function()
      tocha.cuda.empty_cache()
      if memory then helpers.standin.set("memory", memory) end
    end)
    if tocha.cuda.mem_get_info(gpu) < 5 << 30 then pending("(skipped: they need 5 GB free on the GPU)") end
    local whole <close> = tocha.empty(35, (1 << 27) + 16, { dtype = "uint8", device = gpu })
    for _, columns in ipairs { 7, 1008 } do
      local x = numbers({ 35, columns }, "uint8", 255)
      local view <close> = whole:narrow(2, 1, columns)
      view:copy_(x)
      for name, compute in pairs {
        add = function(t) return t + t end,
        transpose = function(t) return t.T:contiguous() end,
        rows = function(t) return t:sum(2) end,
        columns = function(t) return t:sum(1) end,
        argmax = function(t) return t:argmax() end,
        gather = function(t) return t[{ {}, tocha.tensor { 7, 1 } }] end,
        check = function(t) return t // t:clamp_min_(1) end,
      } do
        helpers.same(compute(x), compute(view), name .. " " .. columns)
      end
    end
  end)
end)

helpers.with_standin("a launch", function(standin, gpu)
  it("is all that a warm operation asks of the driver, in any small dtype and layout", function()
    local x, half = tocha.ones(4, 4, { device = gpu }), tocha.ones(4, { dtype = "float16", device = gpu })
    x:mul_(x)
    local used = standin.count(function() x:mul_(2):mul_(half).T:mul_(half) end)
    assert.same({ 3, 0, 0, 0 }, { used.launches, used.modules, used.copies_to_device, used.waits })
  end)
end)
