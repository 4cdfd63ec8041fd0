-- What the case table cannot say about masks, index tensors and splits.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

helpers.each_device("indexing", function(device)
  local function on(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype }) end
  local function finished(t) return t:totable() end

  it("finds every mark of a long mask, however they are spread", function()
    local length = helpers.is_standin(device) and 40013 or 400013
    local all = tocha.range(1, length, { device = device })
    local spreads = { { 1, length, 1 }, { 5, length, 3 }, { 9, length, 5003 }, { 9, 2050, 1 }, { length, length, 1 } }
    for _, spread in ipairs(spreads) do
      local mask = tocha.zeros(length, { dtype = "bool", device = device })
      mask[{ { spread[1], spread[2], step = spread[3] } }] = true
      local expected = tocha.range(spread[1], spread[2], spread[3])
      assert.is_true(mask:nonzero():view(-1) == expected)
      assert.is_true(all[mask] == expected)
      assert.is_true(all:float()[mask] == expected:float())
      assert.is_true(all:short()[mask] == expected:short())
    end
  end)

  it("gives the positions of marks in every dimension", function()
    for _, shape in ipairs { { 49, 3, 7 }, { 2, 1, 2051 }, { 1030, 5, 1 } } do
      local mask, expected = tocha.zeros(shape, { dtype = "bool" }), {}
      for flat = 0, mask:numel() - 1, 2 do
        expected[#expected + 1] =
          { flat // shape[3] // shape[2] + 1, flat // shape[3] % shape[2] + 1, flat % shape[3] + 1 }
        mask:view(-1)[flat + 1] = true
      end
      helpers.same(expected, mask:to(device):nonzero())
    end
  end)

  it("writes one value, or a strided row, to whole rows, and the last write wins on the CPU", function()
    for _, width in ipairs { 2, 37, 9000 } do
      local x, row = tocha.zeros(4, width, { device = device }), tocha.arange(2 * width, { device = device }):float()
      row = row[{ { 1, -1, step = 2 } }]
      x[on { 1, -1 }] = 7
      x[on { 3 }] = row
      helpers.same(tocha.stack { row * 0 + 7, row * 0, row, row * 0 + 7 }, x)
      local last = tocha.zeros(2, width):index_copy(1, tocha.tensor { 2, 2, 2, 2 }, x:cpu():flip(1):roll(-2, 1))
      helpers.same(row:cpu(), last[2])
    end
  end)

  it("picks and joins a few rows of any width, and views of them", function()
    for _, width in ipairs { 1, 2, 3, 4, 8, 1100 } do
      local x = tocha.arange(6 * width, { device = device }):float():view(6, width)[{ { 2, 6 } }]
      helpers.same(tocha.stack { x[5], x[1], x[5], x[2] }, x[on({ 9, 5, 1, 5, 2 }):narrow(1, 2, 4)])
      helpers.same(x:flatten(), tocha.cat({ x[{ { 1, 2 } }], x[{ { 3, 5 } }] }):flatten())
      helpers.same((x + 1):totable(), tocha.cat({ x, x + 1, x }, 2)[{ {}, { width + 1, 2 * width } }]:totable())
      helpers.same((x + 1):totable(), tocha.stack({ x, x + 1, x }, 3)[{ "...", 2 }]:totable())
    end
  end)

  it("counts every byte of a short mask that is not zero", function()
    local bytes = tocha.frombuffer(("\0\1\128\255\0"):rep(5), { dtype = "bool" })
    assert.equal(15, #tocha.arange(25, { device = device })[bytes:to(device)])
  end)

  it("takes the sequence of nonzero's as_tuple as a key", function()
    local t = on { { 0, 7, 0 }, { 8, 0, 9 } }
    helpers.same({ 7, 8, 9 }, t[t:nonzero { as_tuple = true }])
  end)

  it("reads a mask, an index and a source as they were, when they share the target's memory", function()
    local flags = on { true, false, false, true }
    flags[{ { 2, 4 } }][flags[{ { 1, 3 } }]] = true
    helpers.same({ true, true, false, true }, flags)
    local t = on { 2, 3, 1 }
    helpers.same({ 1, 2, 3 }, t:scatter_(1, t, t))
    helpers.same({ 2, 4, 6 }, t:index_add_(1, t, t))
    t[t:gt(2)] = t[{ { 1, 2 } }]
    helpers.same({ 2, 2, 4 }, t)
  end)

  it("writes nothing when one position is out of range, and goes on working", function()
    local t, bad, ones = on { 1.0, 2.0, 3.0 }, on { 1, 4 }, on { 1.0, 1.0 }
    for _, name in ipairs { "scatter_", "scatter_add_", "index_copy_", "index_add_" } do
      helpers.fails(function() finished(t[name](t, 1, bad, ones)) end, name, "index 4 is out of range")
      helpers.same({ 1, 2, 3 }, t)
    end
    helpers.fails(function()
      t:view(1, 3)[{ on { true }, bad }] = 0
      finished(t)
    end, "index 4 is out of range")
    helpers.same({ 1, 2, 3 }, t)
  end)

  it("adds halves in float32, so that a long sum keeps growing", function()
    local index, ones = tocha.ones(4096, { dtype = "int64", device = device }), tocha.ones(4096, { device = device })
    for _, dtype in ipairs { "float16", "bfloat16" } do
      helpers.same({ 4096 }, on({ 0 }, dtype):index_add_(1, index, ones:to(dtype)))
      helpers.same({ 4096 }, on({ 0 }, dtype):scatter_add_(1, index, ones:to(dtype)))
    end
  end)

  it("takes masks, indices and repeats from the CPU", function()
    local t, mask, index = on { 5, 6, 7 }, tocha.tensor { true, false, true }, tocha.tensor { 3, 1 }
    helpers.same({ 5, 7 }, t:masked_select(mask))
    helpers.same({ 0, 6, 0 }, t:masked_fill(mask, 0))
    helpers.same({ 7, 5 }, t:gather(1, index))
    helpers.same({ 5, 7 }, t:repeat_interleave(mask:long()))
  end)

  it("refuses at once what would copy an enormous expanded view", function()
    local wide, marks = on({ 1.0 }):expand(1 << 42), on({ true }):expand(1 << 42)
    for _, attempt in ipairs {
      function() return wide[marks] end,
      function() return wide:nonzero() end,
      function() return wide:flip(1) end,
      function() return wide:roll(1) end,
      function() return wide:tile(2) end,
      function() return wide:repeat_interleave(on({ 1 }):expand(1 << 42)) end,
    } do
      helpers.fails(attempt, "out of memory")
    end
    helpers.fails(function() return wide:unbind() end, "too many")
  end)

  it("repeats the positions of repeats that come alone", function()
    helpers.same({ 1, 1, 3, 4, 4, 4 }, tocha.repeat_interleave(on { 2, 0, 1, 3 }))
    helpers.same({ 1, 1 }, tocha.repeat_interleave(on { 2 }, { output_size = 2 }))
    helpers.same({}, tocha.repeat_interleave(on({}):long()))
    assert.equal("int32", tocha.repeat_interleave(on({ 1, 2 }):int()).dtype)
  end)

  it("flips tensors that are large enough for vectors and tiles, in any layout", function()
    for _, dtype in ipairs { "uint8", "int16", "float32", "float64" } do
      local t = (tocha.arange(256 * 260) % 251):view(256, 260):to(dtype)
      for _, dims in ipairs { { 1 }, { 2 }, { 1, 2 } } do
        for _, layout in ipairs(dtype == "float32" and { t, t.T, t[{ {}, { 2, -1 } }] } or { t }) do
          local expected = layout
          for _, dim in ipairs(dims) do
            expected = expected:index_select(dim, tocha.range(layout.shape[dim], 1, -1))
          end
          assert.is_true(expected == layout:to(device):flip(dims):cpu())
        end
      end
    end
  end)

  it("gives copies from tile, repeat_interleave, flip, roll and pad, even when nothing moves", function()
    local t = on { 1, 2 }
    local pad = tocha.nn.functional.pad
    for _, copy in ipairs { t:tile(1), t:repeat_interleave(1), t:flip {}, t:roll(0), pad(t, { 0, 0 }, "reflect") } do
      copy:zero_()
    end
    helpers.same({ 1, 2 }, t)
  end)

  it("differentiates through a write to one piece of a split", function()
    local x = on({ 1.0, 2.0, 3.0 }):requires_grad_()
    local pieces = (x * 1):split(2)
    pieces[1]:mul_(3)
    local loss = pieces[1]:sum() + pieces[2]:sum() * 5
    loss:backward()
    helpers.same({ 3, 3, 5 }, x.grad)
  end)
end)

describe("a scatter on the CPU", function()
  it("adds in the same order on any number of threads", function()
    local before = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(before) end)
    local source, rows, places = tocha.randn(700, 300), tocha.randint(1, 6, { 700 }), tocha.randint(1, 6, { 700, 300 })
    local function sums(threads)
      tocha.set_num_threads(threads)
      local by_row = tocha.zeros(5, 300):index_add_(1, rows, source)
      return tocha.cat { by_row, tocha.zeros(5, 300):scatter_add_(1, places, source) },
        tocha.zeros(700, 5):scatter_add_(2, places, source)
    end
    local down, across = sums(1)
    helpers.close(source:sum(2), across:sum(2), { atol = 1e-3 })
    helpers.close(source:sum(1) * 2, down:sum(1), { atol = 1e-3 })
    local shared_down, shared_across = sums(3)
    assert.is_true(down == shared_down and across == shared_across)
  end)
end)

helpers.with_gpus(2, "indexing on a GPU", function(gpu, other_gpu)
  it("refuses a mask, an index or a source from another GPU", function()
    local t, there = tocha.zeros(2, { device = gpu }), tocha.ones(2, { device = other_gpu })
    helpers.fails(function() return t[there:bool()] end, gpu, other_gpu)
    helpers.fails(function() t[there:bool()] = 1 end, gpu, other_gpu)
    helpers.fails(function() return t:gather(1, there:long()) end, gpu, other_gpu)
    helpers.fails(function() return t:index_add(1, tocha.tensor { 1, 2 }, there) end, gpu, other_gpu)
  end)
end)

helpers.with_standin("indexing on a GPU", function(standin, gpu)
  -- The first run fills the allocator's cache.
  local function counted(work)
    work()
    tocha.cuda.synchronize(gpu)
    return standin.count(work)
  end

  it("does not wait to write one value through a mask, or to follow index tensors and masks of the CPU", function()
    local t = tocha.randn(4, 3, { device = gpu })
    local mask, index = t:gt(0), tocha.ones(4, 3, { dtype = "int64", device = gpu })
    local counts = counted(function()
      t[mask] = 0
      t[{ {}, mask[1] }] = t:sum()
      t[tocha.tensor { true, false, true, true }] = 1
      t:masked_select(tocha.tensor { true, false, true })
      t:scatter_add(1, index, t:gather(2, index)):tril():flip(1)
      tocha.nn.functional.one_hot(index, 2)
    end)
    assert.equal(0, counts.waits)
  end)

  it("waits once to select by a mask, and not again for the gradient", function()
    local t = tocha.randn(40, { device = gpu, requires_grad = true })
    assert.equal(1, counted(function() t[t:gt(0)]:sum():backward() end).waits)
  end)

  it("sends the gradients of all the pieces back in work that is linear in their number", function()
    local function instructions(count)
      local x = tocha.zeros(count, 64, { device = gpu, requires_grad = true })
      return counted(function()
        tocha.stack(x:unbind()):sum():backward()
        tocha.cuda.synchronize(gpu)
      end).instructions
    end
    assert.is_true(instructions(80) < 11 * instructions(8))
  end)
end)
