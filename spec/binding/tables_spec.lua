local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local T, same, fails = tocha.tensor, helpers.same, helpers.fails

describe("tensor", function()
  it("takes its dtype from the data", function()
    assert.equal("int64", T({ 1, 2 }).dtype)
    assert.equal("float32", T({ 1, 2.0 }).dtype)
    assert.equal("float32", T({ { 1, 2 }, { 3, 0.5 } }).dtype)
    assert.equal("bool", T({ true, false }).dtype)
    assert.equal("int64", T({ true, 2 }).dtype)
    assert.equal("float32", T({}).dtype)
  end)

  it("takes its shape from the nesting", function()
    same({}, T(5).shape)
    same({ 0 }, T({}).shape)
    same({ 1, 0 }, T({ {} }).shape)
    same({ 2, 1, 3 }, T({ { { 1, 2, 3 } }, { { 4, 5, 6 } } }).shape)
  end)

  it("keeps the integers that came before the first float", function()
    same({ 1, -2, 3, 0.5 }, T { 1, -2, 3, 0.5 })
    same({ 2 ^ 53, 0.1 }, T({ 1 << 53, 0.1 }, { dtype = "float64" }))
  end)

  it("allows the n of table.pack", function() same({ 1, 2, 3 }, T(table.pack(1, 2, 3))) end)

  it("reads a table that appears twice", function()
    local row = { 1, 2 }
    same({ { 1, 2 }, { 1, 2 } }, T { row, row })
  end)

  it("stacks a sequence of tensors", function()
    same({ { 1, 2 }, { 3, 4 } }, T { T { 1, 2 }, T { 3, 4 } })
    same({ 1.5, 2.5 }, T { T(1.5), T(2.5) })
    fails(function() T { T { 1, 2 }, T { 3 } } end, "tensor: ", "[2]")
  end)

  it("always copies a tensor, where as_tensor copies only to convert", function()
    local t = T { 1, 2 }
    assert.not_equal(t:data_ptr(), T(t):data_ptr())
    assert.equal(t:data_ptr(), tocha.as_tensor(t):data_ptr())
    assert.equal(t:data_ptr(), tocha.as_tensor(t, { dtype = "int64", device = "cpu" }):data_ptr())
    assert.equal("float64", tocha.as_tensor(t, { dtype = "float64" }).dtype)
  end)

  it("names the place of a string, a hole or a ragged row", function()
    fails(function() T { 0, "1" } end, "tensor: ", "data[2]", "string")
    fails(function() T { { 1, 2, 3 }, { 4, 5, print } } end, "data[2][3]", "function")
    fails(function() T { 1, nil, 3 } end, "data[2]")
    fails(function() T(table.pack(1, nil)) end, "data[2]")
    fails(function() T { { 1, 2 }, { 3 } } end, "data[2]")
    fails(function() T { { 1 }, { 2, 3 } } end, "data[2]")
    fails(function() T { { 1 }, 2 } end, "data[2]")
    fails(function() T { 1, { 2 } } end, "data[2]")
    fails(function() T { {}, { 1 } } end, "data[2]")
  end)

  it("refuses a table whose entries it would lose", function()
    fails(function() T { 1, 2, [4] = 4 } end, "tensor: ", "data")
    fails(function() T { [0] = 1, 2, 3 } end, "tensor: ", "data")
    fails(function() T { { x = 1, y = 2 } } end, "tensor: ", "data[1]")
  end)

  it("refuses a proxy, which would pass for an empty table", function()
    local proxy = setmetatable({}, { __index = { 1, 2 }, __len = function() return 2 end })
    fails(function() T(proxy) end, "data has a __len")
    fails(function() T { proxy } end, "data[1] has a __len")
  end)

  it("refuses a table that contains itself, and more than 16 dimensions", function()
    local cycle = {}
    cycle[1] = cycle
    fails(function() T(cycle) end, "tensor: ", "data[1]")
    local deep = 1
    for _ = 1, 16 do
      deep = { deep }
    end
    assert.equal(16, T(deep).ndim)
    fails(function() T { deep } end, "tensor: ", "16")
  end)

  it("refuses at once a nest of shared tables that no memory could hold", function()
    local nest = 1
    for _ = 1, 12 do
      local row = {}
      for i = 1, 100 do
        row[i] = nest
      end
      nest = row
    end
    fails(function() T(nest) end, "tensor: ")
  end)

  it("stores a number in an integer dtype only if it fits", function()
    same({ 0, 255, 2 }, T({ 0, 255, 2.0 }, { dtype = "uint8" }))
    for _, value in ipairs { 300, -1, 1.5, 0 / 0, math.huge } do
      fails(function() T({ 1, value }, { dtype = "uint8" }) end, "data[2]", "uint8")
      local t = T({ 1, 2 }, { dtype = "uint8" })
      fails(function() t[1] = value end, "uint8")
      fails(function() t[{ {} }] = { 7, value } end, "uint8")
      fails(function() t:fill_(value) end, "fill_: ", "uint8")
      same({ 1, 2 }, t)
    end
    fails(function() T({ 2.0 ^ 63 }, { dtype = "int64" }) end, "int64")
  end)

  it("rounds floats, and overflows them to infinity", function()
    same({ 0.26953125 }, T({ 0.26914088 }, { dtype = "bfloat16" }))
    same({ 8, math.huge }, T({ 7.9993, 1e6 }, { dtype = "float16" }))
    same({ -math.huge }, T { -1e300 })
  end)
end)

helpers.each_device("values", function(device)
  local function on(data, dtype) return T(data, { device = device, dtype = dtype }) end

  it("come out of totable as they went in, for every dtype", function()
    for _, dtype in ipairs(helpers.dtypes) do
      local rows = dtype == "bool" and { { true, false }, { false, true } } or { { 1, 2 }, { 100, 0 } }
      local back = on(rows, dtype):totable()
      assert.same(rows, back)
      assert.is_nil(getmetatable(back))
      if dtype ~= "bool" then assert.equal(dtype:find("float") and "float" or "integer", math.type(back[2][1])) end
    end
  end)

  it("stay exact as 64-bit integers", function()
    local values = { 10151188881778163, math.maxinteger, math.mininteger }
    assert.same(values, on(values):totable())
  end)

  it("come out of empty and 0-d tensors", function()
    assert.same({}, on({}):totable())
    assert.same({ {}, {} }, tocha.zeros(2, 0, 3, { device = device }):totable())
    assert.equal(2.5, on(2.5):totable())
    assert.is_false(on(false):totable())
  end)

  it("come out of views in logical order, and of tensors that require grad", function()
    local t = on({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32"):requires_grad_()
    assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, t.T:totable())
    assert.same({ { 1, 3 }, { 4, 6 } }, t[{ {}, { 1, 3, step = 2 } }]:totable())
    assert.same({ { 4, 5, 6 }, { 4, 5, 6 } }, t[2]:expand(2, 3):totable())
  end)

  it("come out of item one at a time", function()
    local t = on { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.equal(4, t:item(2, 1))
    assert.equal(6, t:item(-1, -1))
    assert.equal(7, on({ { 7 } }):item())
    fails(function() t:item() end, "item: ", "{2, 3}")
    fails(function() t:item(1) end, "item: ")
    fails(function() t:item(3, 1) end, "item: ", "3")
    fails(function() t:item(0, 1) end, "item: ", "start at 1")
  end)

  it("come out of any and all as Lua booleans, when no dimension is given", function()
    local t = on { true, false }
    assert.is_true(t:any())
    assert.is_false(t:all())
    assert.is_true(tocha.is_tensor(t:all(1)))
  end)

  it("come out of tobytes packed in logical order", function()
    assert.equal(string.pack("=i2i2i2i2", 1, 3, 2, 4), on({ { 1, 2 }, { 3, 4 } }, "int16").T:tobytes())
    assert.equal(string.pack("=d", 0.1), on(0.1, "float64"):tobytes())
    assert.equal("", on({}):tobytes())
  end)
end)

describe("frombuffer", function()
  it("reads what tobytes wrote, for every dtype", function()
    for _, dtype in ipairs(helpers.dtypes) do
      local t = T({ { 0, 1, 2 }, { 3, 4, 5 } }):to(dtype)
      same(t, tocha.frombuffer(t:tobytes(), { dtype = dtype, shape = { 2, 3 } }))
    end
  end)

  it(
    "gives a vector when there is no shape",
    function() same({ 1.5, -2 }, tocha.frombuffer(string.pack("=ff", 1.5, -2), { dtype = "float32" })) end
  )

  it("leaves the string alone when the tensor is written", function()
    local bytes = ("\1"):rep(100)
    tocha.frombuffer(bytes, { dtype = "uint8" }):fill_(2)
    assert.equal(1, bytes:byte(1))
  end)

  it("reads any byte but 0 as true", function()
    local flags = tocha.frombuffer("\0\1\2\255", { dtype = "bool" })
    assert.equal(3, flags:sum():item())
    assert.equal("\0\1\1\1", flags:tobytes())
  end)

  it("refuses a length that does not fit the dtype or the shape", function()
    fails(function() tocha.frombuffer("12345", { dtype = "int32" }) end, "frombuffer: ", "5")
    fails(function() tocha.frombuffer("1234", { dtype = "uint8", shape = { 5 } }) end, "frombuffer: ", "{5}")
  end)
end)

helpers.each_device("a table of tensors", function(device)
  local function leaf() return tocha.tensor({ 1.0, 2 }, { device = device, requires_grad = true }) end

  it("keeps their history and their device, as stack does", function()
    for _, make in ipairs { tocha.tensor, tocha.as_tensor } do
      local x = leaf()
      local t = make { { 7, x[1] * 2 }, x * 3 }
      t:sum():backward()
      helpers.same({ device, { { 7, 2 }, { 3, 6 } }, { 5, 3 } }, { t.device, t:totable(), x.grad:totable() })
    end
  end)

  it("passes gradients through a dtype and a device that are given", function()
    local x = leaf()
    local t = tocha.tensor({ x[2], tocha.ones {} }, { dtype = "float64", device = "cpu" })
    t:sum():backward()
    helpers.same({ "cpu", { 0, 1 } }, { t.device, x.grad:totable() })
  end)

  it(
    "keeps all the digits of a number beside a float64 tensor",
    function() helpers.same({ 0.1, 1 }, tocha.tensor { 0.1, leaf()[1]:double() }) end
  )

  it("is a new leaf when requires_grad is given", function()
    for _, flag in ipairs { true, false } do
      local t = tocha.tensor({ leaf() * 2 }, { requires_grad = flag })
      helpers.same({ true, flag, device }, { t.is_leaf, t.requires_grad, t.device })
    end
  end)

  if device ~= "cpu" then
    it("needs a device when they are on two", function()
      helpers.fails(function() return tocha.tensor { leaf(), tocha.ones(2) } end, device, "cpu")
    end)
  end
end)
