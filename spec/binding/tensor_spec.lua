local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local T, same, fails = tocha.tensor, helpers.same, helpers.fails

describe("a tensor", function()
  it("is a userdata with the metatable tocha.Tensor", function()
    assert.equal("userdata", type(T(1)))
    assert.is_true(rawequal(debug.getregistry()["tocha.Tensor"], debug.getmetatable(T(1))))
    assert.is_true(tocha.is_tensor(T(1)))
    for _, other in ipairs { 1, "tensor", {}, io.stdout, T({ 1 }).shape } do
      assert.is_false(tocha.is_tensor(other))
    end
    assert.is_false(tocha.is_tensor(nil))
  end)

  it("has a dtype that is one of tocha's strings", function()
    for _, dtype in ipairs(helpers.dtypes) do
      assert.equal(dtype, tocha[dtype])
      assert.equal(dtype, tocha.zeros(1, { dtype = tocha[dtype] }).dtype)
    end
  end)

  it("gives nil for an unknown field, and explains those of PyTorch's named results", function()
    local t = T { 1, 2 }
    assert.is_nil(t.colour)
    for _, field in ipairs { "values", "indices", "solution" } do
      fails(function() return t[field] end, field)
    end
  end)

  it("refuses a write to an unknown or read-only field", function()
    local t = T { 1, 2 }
    for _, field in ipairs { "colour", "shape", "dtype", "device", "sum" } do
      fails(function() t[field] = 1 end, field)
    end
  end)

  it("lets requires_grad and grad be written", function()
    local t = T { 1.0, 2.0 }
    assert.same({ false, true }, { t.requires_grad, t.is_leaf })
    assert.is_nil(t.grad)
    t.requires_grad = true
    assert.is_false((t * 2).is_leaf)
    t.grad = T { 3.0, 4.0 }
    t:sum():backward()
    same({ 4, 5 }, t.grad)
    fails(function() t.grad = T { 1.0 } end, "{1}", "{2}")
    t.grad = nil
    assert.is_nil(t.grad)
    fails(function() T({ 1 }).requires_grad = true end, "int64")
  end)

  it("shares its elements with .data, which has no gradient", function()
    local t = T({ 1.0 }, { requires_grad = true })
    t.data:mul_(3)
    same({ 3 }, t)
    assert.is_false(t.data.requires_grad)
  end)

  it("has each operation as a method and as a function", function()
    local t = T { 0.0, 1.0 }
    same(t:exp(), tocha.exp(t))
    same(t:sum(1), tocha.sum(t, 1))
  end)

  it("is what its in-place methods return", function()
    local t = T { 1.0 }
    assert.is_true(rawequal(t, t:add_(1)))
    assert.is_true(rawequal(t, t:fill_(1)))
    assert.is_true(rawequal(t, t:requires_grad_()))
  end)
end)

describe("a shape", function()
  local t = tocha.zeros(2, 3)

  it("is a sequence that prints, and counts from the end too", function()
    assert.equal("{2, 3}", tostring(t.shape))
    assert.equal("{}", tostring(T(1).shape))
    assert.same({ 2, 2, 3, 3, 2 }, { #t.shape, t.shape[1], t.shape[2], t.shape[-1], t.shape[-2] })
    assert.same({ 2, 3 }, { table.unpack(t.shape) })
    assert.is_nil(t.shape[3])
  end)

  it("has no position 0", function()
    helpers.fails(function() return t.shape[0] end, "positions start at 1", "tensor_spec.lua")
  end)

  it("compares by its sizes, with a shape or a plain table", function()
    assert.is_true(t.shape == tocha.ones(2, 3).shape)
    assert.is_true(t.shape == { 2, 3 } and { 2, 3 } == t.shape)
    assert.is_false(t.shape == t.T.shape or t.shape == { 2 } or t.shape == { 2, 3, 1 })
  end)

  it("is new each time, and serves as sizes", function()
    local shape = t.shape
    shape[1] = 5
    same({ 2, 3 }, t.shape)
    same({ 5, 3 }, tocha.ones(shape).shape)
  end)

  it("is also given by size, beside stride", function()
    assert.is_true(t:size() == t.shape)
    same({ 1, 3 }, t.T:stride())
    assert.same({ 3, 3, 6 }, { t:size(-1), t:stride(1), t:numel() })
  end)
end)

helpers.each_device("a tensor", function(device)
  local function on(data) return T(data, { device = device }) end

  it("describes itself", function()
    local t = tocha.zeros(2, 3, 4, { device = device })
    assert.same({ 3, "float32", device, device ~= "cpu" }, { t.ndim, t.dtype, t.device, t.is_cuda })
    same({ 2, 4, 3 }, t.mT.shape)
    same({ 4, 3 }, t[1].T.shape)
  end)

  it("has Lua's arithmetic operators, with a number on either side", function()
    local t = on { -3, 4 }
    same({ { -1, 6 }, { -1, 6 }, { -6, 8 } }, { (t + 2):totable(), (2 + t):totable(), (t + t):totable() })
    same({ { -5, 2 }, { 5, -2 }, { 3, -4 } }, { (t - 2):totable(), (2 - t):totable(), (-t):totable() })
    same({ { -6, 8 }, { -1.5, 2 }, { -4, 3 } }, { (2 * t):totable(), (t / 2):totable(), (12 / t):totable() })
    same({ { -2, 2 }, { -3, 1 } }, { (t // 2):totable(), (7 // t):totable() })
    same({ { 1, 0 }, { -2, 3 } }, { (t % 2):totable(), (7 % t):totable() })
    same(on { 9, 16 }, t ^ 2)
    same(on { 8, 16 }, 2 ^ t:abs())
  end)

  it("has Lua's bitwise operators, which are logical on bool", function()
    local t, flags = on { -8, 6 }, on { true, false }
    same({ { 0, 2 }, { -5, 7 }, { -5, 5 } }, { (t & 3):totable(), (3 | t):totable(), (t ~ 3):totable() })
    same({ { 7, -7 }, { -16, 12 }, { -4, 3 } }, { (~t):totable(), (t << 1):totable(), (t >> 1):totable() })
    same({ 2, 4 }, 1 << on { 1, 2 })
    same(on { false, true }, ~flags)
    same(on { true, true }, flags | ~flags)
    same(on { false, false }, flags & ~flags)
    fails(function() return on { 1.5 } & 1 end, "float32")
  end)

  it("refuses a string as an operand, even a numeral", function()
    local t = on { 1 }
    fails(function() return t + "1" end, "add: ", "string")
    fails(function() return "1" + t end, "add: ", "string")
    fails(function() return t * nil end, "mul: ", "nil")
  end)

  it("equals a tensor of the same shape and values on any device, and nothing else", function()
    local t = on { 1, 2 }
    assert.is_true(t == T { 1, 2 } and T { 1, 2 } == t and t == on { 1.0, 2.0 })
    assert.is_false(t == on { 1, 3 } or t == on { { 1, 2 } } or on { 0 / 0 } == on { 0 / 0 })
    assert.is_false(t == io.stdout or io.stdout == t or on(0) == 0)
  end)

  it("is ordered when it has one element", function()
    local one = on { 1 }
    assert.is_true(one < 2 and 0 < one and one <= 1 and one >= on(1.0) and one < T(1.5))
    assert.is_false(one < 1 or 2 <= one or on(0 / 0) < 1 or on(0 / 0) >= 1)
    assert.is_true(on(math.maxinteger - 1) < math.maxinteger)
    fails(function() return on { 1, 2 } < 3 end, ":lt")
  end)

  it("has its first size as its length", function()
    assert.equal(3, #tocha.zeros(3, 2, { device = device }))
    assert.equal(0, #on {})
    fails(function() return #on(1) end, "0-d")
  end)

  it("gives its rows to ipairs and pairs", function()
    for _, iterate in ipairs { ipairs, pairs } do
      local rows, elements = {}, {}
      for i, row in iterate(on { { 1, 2 }, { 3, 4 } }) do
        rows[i] = row:totable()
      end
      for i, element in iterate(on { false, true, false }) do
        elements[i] = element
      end
      assert.same({ { 1, 2 }, { 3, 4 } }, rows)
      assert.same({ false, true, false }, elements)
    end
  end)

  it("gives nil just past its end, and an error for any other bad position", function()
    local t = on { 10, 20 }
    assert.same({ 10, 20, 20 }, { t[1], t[-1], t[4 / 2] })
    assert.is_nil(t[3])
    fails(function() return t[4] end, "4")
    fails(function() return t[-3] end, "-3")
    fails(function() return t[0] end, "start at 1")
    fails(function() return t[1.999] end, "1.999")
    fails(function() t[3] = 1 end, "3")
  end)
end)

helpers.each_device("a freed handle", function(device)
  local function allocated()
    if device == "cpu" then return tocha.memory_allocated() end
    return tocha.cuda.memory_allocated(device)
  end
  local function ones(size) return tocha.ones(size, { device = device }) end

  it("gives its memory back at once, by free or <close>", function()
    collectgarbage()
    local before, t = allocated(), ones(1000)
    assert.equal(before + 4000, allocated())
    t:free()
    assert.equal(before, allocated())
    fails(function()
      local _ <close> = ones(1000)
      error("stop")
    end, "stop")
    assert.equal(before, allocated())
  end)

  it("cannot be used, but can be freed again", function()
    local t = ones(2)
    do
      local _ <close> = t
      t:free()
      t:free()
    end
    fails(function() return t + 1 end, "freed")
    fails(function() return ones(2):add_(t) end, "freed")
    fails(function() return t.shape end, "freed")
    fails(function() return t[1] end, "freed")
    assert.equal("a tensor that has been freed", tostring(t))
    fails(function() return tocha.cat { t } end, "freed")
  end)

  it("leaves its views, other handles and autograd with what they hold", function()
    local x = T({ 1.0, 2.0 }, { device = device, requires_grad = true })
    local y = x * 3
    local view, handle, square = y[{ { 2 } }], y:to(device), y * y
    y:free()
    same({ 6 }, view)
    same({ 3, 6 }, handle)
    square:sum():backward()
    same({ 18, 36 }, x.grad)
  end)

  it("is never the tensor that a conversion with nothing to do was given", function()
    local t = ones(2)
    for _, handle in ipairs { t:to(device), t:float(), t:contiguous(), tocha.as_tensor(t), tocha.to(t, device) } do
      assert.equal(t:data_ptr(), handle:data_ptr())
      handle:free()
    end
    same({ 1, 1 }, t)
  end)
end)
