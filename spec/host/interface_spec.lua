local compare = require "spec.support.compare"
local embedder = require "spec.embedder"
local helpers = require "spec.support.helpers"
local support = require "spec.host.support"
local tocha = require "tocha"

local F, T = tocha.nn.functional, tocha.tensor
local READ_ONLY, STRIDED = embedder.READ_ONLY, embedder.STRIDED
local floats, on_loan = support.floats, support.on_loan

local function wrap(values, fields) return embedder.wrap(support.view(values, fields)) end

local function channels_last() return tocha.arange(24.0):view(1, 2, 3, 4):permute(1, 4, 2, 3):clone() end

helpers.each_device("a host's check", function(device)
  it("describes a tensor of each dtype", function()
    for _, dtype in ipairs(compare.dtypes) do
      local t = tocha.zeros(2, 3, { dtype = dtype, device = device })
      local view = embedder.check(t, 0, embedder[dtype:upper()], support.DEVICES[device])
      assert.same({ embedder[dtype:upper()], support.DEVICES[device], 0 }, { view.dtype, view.device, view.flags })
      assert.same({ { 2, 3 }, { 3, 1 } }, { view.shape, view.strides })
    end
  end)

  it("gives a view's first element and strides to a host that takes them", function()
    local t = tocha.zeros(4, 5, { device = device })
    local part = t[{ { 2, 4 }, { 3, 4 } }].T
    local view = embedder.check(part, STRIDED)
    assert.same({ embedder.check(t).data + 4 * 7, STRIDED }, { view.data, view.flags })
    assert.same({ { 2, 3 }, { 1, 5 } }, { view.shape, view.strides })
    helpers.fails(function() embedder.check(part) end, "contiguous", "strides {1, 5}")
  end)

  it("pushes new tensors, empty and 0-d ones too", function()
    for _, shape in ipairs { { 2, 3 }, {}, { 0, 4 } } do
      local t, view = embedder.push { dtype = embedder.INT16, device = support.DEVICES[device], shape = shape }
      assert.same({ "int16", device, shape }, { t.dtype, t.device, { table.unpack(t.shape) } })
      assert.same(view, embedder.check(t))
    end
  end)
end)

describe("a host", function()
  after_each(function() assert.equal(0, on_loan()) end)

  it("tells tensors from other values", function()
    local freed = tocha.ones(1)
    freed:free()
    assert.is_true(embedder.is_tensor(tocha.ones(1)))
    for _, other in ipairs { freed, {}, 1, "text", io.stdout, tocha.Generator(1) } do
      assert.is_false(embedder.is_tensor(other))
    end
    helpers.fails(function() embedder.check(freed) end, "has been freed")
    helpers.fails(function() embedder.check(7) end, "interface_spec.lua:", "argument 1 must be a tensor, not 7")
    helpers.fails(function() embedder.check() end, "not nil")
  end)

  it("is told what is wrong with a call", function()
    local t = tocha.ones(2)
    helpers.fails(function() embedder.check(t, 0, embedder.INT64) end, "needs int64 on cpu, not float32 on cpu")
    helpers.fails(function() embedder.check(t, 0, nil, embedder.CUDA1) end, "needs float32 on cuda:1")
    helpers.fails(function() embedder.check(t, 0, 0) end, "0 is not a dtype")
    helpers.fails(function() embedder.check(t, 64) end, "0x40 is not a flag")
    helpers.fails(function() embedder.push { shape = { 2, -1 } } end, "negative size")
    helpers.fails(function() embedder.push { shape = { 1 }, device = -5 } end, "neither TOCHA_CPU")
    helpers.fails(function() embedder.push { shape = { 1 << 50 } } end, "out of memory")
    assert.matches("call tocha_open", embedder.wrap_elsewhere())
  end)

  it("reads and writes a tensor's own memory", function()
    local t, view = embedder.push { shape = { 3 } }
    embedder.write(view.data, floats(1, 2, 3))
    assert.equal(floats(2, 4, 6), embedder.read(embedder.check(t:mul_(2), READ_ONLY).data, 12))
  end)

  it("may only read a tensor that is expanded or records its writes", function()
    local leaf = tocha.ones(2, { requires_grad = true })
    local cases = { expanded = tocha.ones(1):expand(3), detach = leaf, ["requires grad"] = (leaf * 2)[{ { 1 } }] }
    for text, t in pairs(cases) do
      helpers.fails(function() embedder.check(t, STRIDED) end, text)
      assert.equal(READ_ONLY, embedder.check(t, STRIDED | READ_ONLY).flags & READ_ONLY)
    end
    local _ <close> = tocha.no_grad()
    embedder.check(leaf)
  end)

  it("spoils a saved tensor by checking it for writing, and not for reading", function()
    local w, x = tocha.ones(2, { requires_grad = true }), wrap { 3, 4 }
    local loss = (w * x):sum()
    embedder.check(x, READ_ONLY)
    loss:backward { retain_graph = true }
    embedder.check(x)
    helpers.fails(function() loss:backward() end, "changed in place")
  end)

  it("gets a tensor whose channels are last as a contiguous one", function()
    local t = channels_last()
    assert.is_false(t:is_contiguous())
    assert.equal(t:tobytes(), embedder.read(embedder.check(t).data, 96))
  end)

  it("never has memory moved from under it", function()
    local ways = {
      function(t) return t, embedder.check(t, STRIDED) end,
      function(t)
        embedder.let_go(embedder.hold(t))
        return t
      end,
      function(t)
        embedder.delete(embedder.to_dlpack(t))
        return t
      end,
      function(t)
        return wrap(t:flatten():totable(), { shape = { 1, 4, 2, 3 }, strides = { 24, 1, 12, 4 }, flags = STRIDED })
      end,
    }
    assert.equal(24, #channels_last():view(-1))
    for _, way in ipairs(ways) do
      local t = way(channels_last())
      helpers.fails(function() t:view(-1) end, "reshape")
      helpers.fails(function() embedder.check(t) end, "contiguous")
    end
  end)

  it("keeps memory with a hold after its tensor has been freed", function()
    for _, t in ipairs { T { 1.0, 2.0 }, tocha.arange(1.0, 200.0), tocha.arange(1.0, 9999.0), wrap { 1, 2 } } do
      on_loan()
      local data, first, second = embedder.check(t).data, embedder.hold(t), embedder.hold(t)
      t:free()
      embedder.let_go(first)
      local before = tocha.memory_allocated()
      assert.equal(floats(1, 2), embedder.read(data, 8))
      embedder.let_go(second)
      assert.is_true(tocha.memory_allocated() < before)
    end
    embedder.let_go(nil)
  end)
end)

describe("wrapped memory", function()
  after_each(function() assert.equal(0, on_loan()) end)

  it("is shared both ways", function()
    local view = support.view({ 1, 2, 3, 4, 5, 6 }, { shape = { 2, 3 } })
    local t = embedder.wrap(view)
    embedder.write(view.data, floats(7))
    helpers.same({ { 7, 2, 3 }, { 4, 5, 6 } }, t)
    t[2]:neg_()
    assert.equal(floats(7, 2, 3, -4, -5, -6), embedder.read(view.data, 24))
  end)

  it("is released when the last view or graph lets go", function()
    local t = wrap { 1, 2 }
    local part, loss = t[{ { 1 } }], (t * tocha.ones(2, { requires_grad = true })):sum()
    t:free()
    part:free()
    assert.equal(1, on_loan())
    loss:backward()
    assert.equal(0, embedder.on_loan())
  end)

  it("needs no callback", function()
    local view = support.view { 1, 2 }
    local owner = embedder.wrap(view)
    embedder.wrap({ data = view.data, shape = { 2 }, unmanaged = 1 }):add_(1):free()
    helpers.same({ 2, 3 }, owner)
  end)

  it("paces the collector, so that a stream of buffers does not pile up", function()
    local frame, most = ("\0"):rep(4 << 20), 0
    for _ = 1, 100 do
      local data = embedder.buffer(frame)
      embedder.wrap { data = data, owned = data, shape = { 1 << 20 } }
      most = math.max(most, embedder.on_loan())
    end
    assert.is_true(most < 25, most)
  end)

  it("may be empty or 0-d, and have any stride for a size of 1", function()
    helpers.same(tocha.zeros(0, 3), embedder.wrap { shape = { 0, 3 }, strides = { -1, 9 }, flags = STRIDED })
    helpers.same(T(5.0), wrap({ 5 }, { shape = {} }))
    local t = wrap({ 1, 2 }, { shape = { 1, 2, 1 }, strides = { -7, 1, math.maxinteger }, flags = STRIDED })
    helpers.same({ { { 1 }, { 2 } } }, t)
  end)

  it("is refused, and released, when no tensor can describe it", function()
    local function refuses(text, fields)
      local view = support.view({ 1, 2, 3, 4 }, fields)
      view.data = view.data * (view.times or 1) + (view.plus or 0)
      helpers.fails(function() embedder.wrap(view) end, "wrap: ", text)
      assert.equal(0, embedder.on_loan())
    end
    refuses("not aligned to the 4 bytes", { plus = 2 })
    refuses("NULL", { times = 0 })
    refuses("run backwards", { strides = { -1 }, flags = STRIDED, plus = 12 })
    refuses("beyond any memory", { strides = { math.maxinteger }, flags = STRIDED })
    refuses("need TOCHA_STRIDED", { shape = { 2, 2 }, strides = { 1, 2 } })
    refuses("negative size", { shape = { -4 } })
    refuses("too large", { shape = { 1 << 40, 1 << 40 } })
    refuses("not 17", { shape = tocha.ones(17):long():totable() })
    refuses("not a dtype", { dtype = 13 })
    refuses("not a flag", { flags = 8 })
    refuses("CUDA", { device = 100 })
  end)

  it("computes as a copy would when its elements overlap, and takes no write", function()
    local values = tocha.arange(1.0, 80.0):totable()
    for _, strides in ipairs { { 1, 1 }, { 2, 1 }, { 1, 3 }, { 0, 1 }, { 0, 0 } } do
      local t = wrap(values, { shape = { 20, 20 }, strides = strides, flags = STRIDED })
      local copy = T(t:totable())
      assert.equal(1 + strides[1] + 2 * strides[2], t[2][3])
      for _, use in ipairs {
        tocha.clone,
        tocha.flatten,
        function(x) return x:matmul(x) end,
        function(x) return x:matmul(x[1]) end,
        function(x) return x.T * x end,
        function(x) return x:sum(1) + x:cumsum(2) + x:softmax(1) end,
        function(x) return (x:sort(1, true)) end,
        function(x) return F.conv2d(x:unsqueeze(1), x[{ { 1, 3 }, { 1, 3 } }]:unsqueeze(1):unsqueeze(1)) end,
        function(x) return x:to(helpers.devices[#helpers.devices]):cpu() end,
      } do
        helpers.close(use(copy), use(t))
      end
      helpers.fails(function() t:add_(1) end, "share memory")
    end
  end)

  it("overlaps another wrapping of its buffer as a view would", function()
    local view = support.view { 1, 2, 3, 4 }
    local whole = embedder.wrap(view)
    local front, back =
      embedder.wrap { data = view.data, shape = { 3 } }, embedder.wrap { data = view.data + 4, shape = { 3 } }
    back:add_(front)
    helpers.same({ 1, 3, 5, 7 }, whole)
    local w = tocha.zeros(3, { requires_grad = true })
    back:add_(w):mul_(front):sum():backward()
    helpers.same({ 1, 3, 5 }, w.grad)
  end)

  it("is not summed into as a gradient that nothing else refers to", function()
    local view = support.view { 1, 2 }
    local given = embedder.wrap(view)
    local hold = embedder.hold(given)
    local x = tocha.ones(2, { requires_grad = true })
    local earlier, y = x:clone(), x:clone()
    y:register_hook(function() return given end)
    earlier:register_hook(function() given:free() end)
    local loss = earlier:sum() + y:sum()
    loss:backward()
    helpers.same({ 2, 3 }, x.grad)
    assert.equal(floats(1, 2), embedder.read(view.data, 8))
    embedder.let_go(hold)
  end)

  it("takes no write of any kind when it is read-only", function()
    local t = wrap({ 1, 2, 3, 4 }, { shape = { 2, 2 }, flags = READ_ONLY })
    local other, index = tocha.ones(2, 2), T { 2, 1 }
    local function trained(kind)
      local parameter = t:detach():requires_grad_()
      parameter.grad = other
      tocha.optim[kind]({ parameter }, { lr = 0.1 }):step()
    end
    for _, write in ipairs {
      function() t:add_(1) end,
      function() t.T[1]:zero_() end,
      function() t.data:copy_(other) end,
      function() t:normal_() end,
      function() t[1][1] = 0 end,
      function() t[t:gt(1)] = 0 end,
      function() t[index] = other end,
      function() t:index_add_(1, index, other) end,
      function() t:scatter_(1, other:long(), 0) end,
      function() t:masked_fill_(other:bool(), 0) end,
      function() F.batch_norm(other, t[1], t[2], nil, nil, true) end,
      function() trained("SGD") end,
      function() trained("Adam") end,
      function() embedder.check(t) end,
    } do
      helpers.fails(write, "read-only")
    end
    helpers.same({ { 1, 2 }, { 3, 4 } }, t)
    helpers.same({ { 2, 3 }, { 4, 5 } }, t:clone():add_(1))
  end)
end)
