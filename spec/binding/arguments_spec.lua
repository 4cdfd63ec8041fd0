local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local T, same, fails = tocha.tensor, helpers.same, helpers.fails

describe("arguments", function()
  local t = T { { 1, 2, 3 }, { 4, 5, 6 } }

  it("give sizes as numbers, as a table, or as a table with the options in it", function()
    local expected = T({ { 0, 0, 0 }, { 0, 0, 0 } }, { dtype = "int8" })
    same(expected, tocha.zeros(2, 3, { dtype = "int8" }))
    same(expected, tocha.zeros({ 2, 3 }, { dtype = "int8" }))
    same(expected, tocha.zeros { 2, 3, dtype = "int8" })
    same({}, tocha.zeros({}).shape)
  end)

  it("work by position or by name", function()
    same({ { 6 }, { 15 } }, t:sum(2, true))
    same({ { 6 }, { 15 } }, t:sum(2, { keepdim = true }))
    same({ { 6 }, { 15 } }, t:sum { dim = 2, keepdim = true })
    same({ { 1, 2, 2 }, { 2, 2, 2 } }, t:clamp(nil, 2))
    same({ { 1, 2, 2 }, { 2, 2, 2 } }, t:clamp { max = 2 })
  end)

  it("may all be left out of where, which then gives positions", function()
    local rows, columns = table.unpack(tocha.where(t:gt(4)))
    same({ { 2, 2 }, { 2, 3 } }, { rows:totable(), columns:totable() })
    helpers.fails(function() tocha.where(t:gt(4), 1) end, "where: ", "both input and other")
  end)

  it("take nil for one that is left out, just before the options too", function()
    same({ { 21 } }, t:sum(nil, { keepdim = true }))
    same({ { 1, 2, 2 }, { 2, 2, 2 } }, t:clamp(nil, { max = 2 }))
  end)

  it(
    "take a table with no string keys as an ordinary argument",
    function() assert.equal(21, t:sum({ 1, 2 }):item()) end
  )

  it("take an empty table of options", function()
    same({ 2 }, tocha.zeros(2, {}).shape)
    same({ 1 }, T({ 1 }, {}))
  end)

  it("take a float with an integer value as a size or a position, and no other", function()
    same({ 2 }, tocha.zeros(4 / 2).shape)
    same({ 6, 15 }, t:sum(2.0))
    fails(function() tocha.zeros(1.5) end, "zeros: ", "1.5")
    fails(function() t:sum(1.5) end, "sum: ", "1.5")
    fails(function() tocha.zeros("2") end, "zeros: ", "string")
  end)

  it("count dimensions from 1, or from the end", function()
    same({ 6, 15 }, t:sum(-1))
    fails(function() t:sum(0) end, "sum: ", "start at 1")
    fails(function() t:sum(3) end, "sum: ", "3")
  end)

  it("name an unknown option and the valid ones", function()
    fails(function() tocha.zeros(2, { devise = "cpu" }) end, "zeros: ", "devise", "device", "dtype", "requires_grad")
    fails(function() t:sum(1, { keepdims = true }) end, "sum: ", "keepdims", "keepdim", "dtype")
  end)

  it("refuse a value of the wrong type, naming the parameter", function()
    fails(function() t:sum(1, { keepdim = "yes" }) end, "sum: ", "keepdim")
    fails(function() tocha.zeros(2, { dtype = "float" }) end, "zeros: ", "float32")
    fails(function() t.exp() end, "exp: ", "tensor")
    fails(function() t:matmul { 1, 2, 3 } end, "matmul: ", "table")
  end)

  it("refuse one too many, and one given twice", function()
    fails(function() t:exp(1) end, "exp: ")
    fails(function() t:sum(1, { dim = 2 }) end, "sum: ", "dim")
  end)

  it("refuse a shape that is negative, too large or too deep, at once", function()
    fails(function() tocha.zeros(-1) end, "zeros: ", "-1")
    fails(function() tocha.zeros(1 << 40, 1 << 40) end, "zeros: ", "1099511627776")
    fails(function() tocha.zeros(("\1"):rep(17):byte(1, -1)) end, "zeros: ", "16")
  end)

  it("are left as they were", function()
    local sizes = { 2, 3, dtype = "int8" }
    tocha.zeros(sizes)
    assert.same({ 2, 3, dtype = "int8" }, sizes)
  end)
end)

helpers.each_device("a slip of Lua's", function(device)
  local t = T({ { 1.0, 5 }, { 4, 3 } }, { device = device })

  it("is refused when a comparison has given an operator a boolean", function()
    for _, operator in ipairs { "+", "-", "*", "/", "//", "%", "^", "&", "|", "~", "<<", ">>", "<", ">=" } do
      for _, source in ipairs { "x " .. operator .. " (x ~= 1)", "(x == 1) " .. operator .. " x" } do
        local apply = assert(load("local x = ... return " .. source))
        fails(function() apply(t:sum():long()) end, ":ne", "flag and 1 or 0")
      end
    end
    fails(function() return t[t == 1] end, ":eq")
    fails(function() return t:gt(0):logical_and(t ~= 1) end, ":ne")
    fails(function() return t:masked_fill(t == 1, 0) end, ":eq")
    same({ { 0, 5 }, { 4, 3 } }, t * t:ne(1))
    same({ true }, T({ true }, { device = device }):eq(true))
  end)

  it("is refused when positions follow their values into an argument that may be left out", function()
    for _, slip in ipairs {
      function() return tocha.min(t:max(2)) end,
      function() return tocha.max(t:median(1)) end,
      function() return tocha.clamp(t, t:topk(1)) end,
      function() return tocha.bincount(t[1]:long():sort()) end,
      function() return tocha.zeros(t[1]:long():max(1)) end,
      function() return tocha.max(tocha.nn.functional.max_pool2d(t:view(1, 2, 2), 1, { return_indices = true })) end,
      function() return tocha.stack { t:max(2) } end,
      function() return tocha.cat { t, t:sort() } end,
      function() return T { t:min(1) } end,
      function() return t[{ t[1]:gt(0):long():sort() }] end,
    } do
      fails(slip, "(t:max(2))")
    end
  end)

  it("is not seen in positions that are asked for, that came with other values, or that have a name", function()
    local values, positions = t:max(2)
    same(4, tocha.min((t:max(2))):item())
    same({ 2, 1 }, tocha.min(values, positions:clone()))
    same({ 1, 2 }, tocha.min(values, (select(2, t:min(2)))))
    same({ 10, 4 }, tocha.mul(values, positions))
    same({ { 5, 4 }, { 2, 1 } }, tocha.stack { values, positions })
  end)

  it("is refused when a table would keep a tensor of an autograd.Function from its gradient", function()
    local x = t:clone():requires_grad_()
    local function operation(forward) return tocha.autograd.Function { forward = forward, backward = print } end
    local first = operation(function(_, list) return list.items[1] * 2 end)
    fails(function() first { items = { x } } end, "inside argument 1")
    same(t * 2, tocha.no_grad(first, { items = { x } }))
    same(t * 2, first { items = { t } })
    local boxing = operation(function(ctx, input, is_constant)
      local boxed = input * 2
      if is_constant then ctx:mark_non_differentiable(boxed) end
      return input * 1, { boxed }
    end)
    fails(function() boxing(x) end, "inside result 2")
    same(t * 2, select(2, boxing(x, true))[1])
  end)

  it("is refused when a misspelt name leaves nothing to do, or a size out", function()
    fails(function() return t:to(tocha.float6) end, "to: ", "misspelt")
    fails(function() return t:to { dtype = tocha.float6 } end, "to: ", "misspelt")
    fails(function() return t:type(tocha.float6) end, "type: ", "nil")
    fails(function() return t:view(-1, t.shape[3]) end, "view: ", "nil")
    fails(function() return tocha.zeros(2, t.shape[{ { 1, 2 } }]) end, "table.unpack")
    same(t, t:to(nil, { copy = true }))
    same({ 2 }, tocha.zeros(2, nil).shape)
  end)
end)

describe("an error", function()
  local function message_of(source)
    local chunk = assert(load("local tocha, t = ...\n" .. source, "@train.lua"))
    return fails(function() chunk(tocha, tocha.ones(2, 3)) end)
  end

  it(
    "names the user's line, the operation and the values at fault",
    function()
      assert.equal(
        "train.lua:2: matmul: shapes {2, 3} and {2, 3} do not fit (3 ~= 2)",
        message_of("local y = t:matmul(t)")
      )
    end
  )

  for _, source in ipairs {
    "local y = t + tocha.ones(4)",
    "local y = t[5]",
    "t[5] = 1",
    "return t:sum(7)",
    "t:backward()",
    "assert(t < t)",
    "error(select(2, pcall(t.sum, t, 7)), 0)",
    "local y = tocha.to({ t }, 'gpu')",
    "local y = tocha.FloatTensor(-1)",
    "local y = t .. {}",
    "tocha.set_printoptions { digits = 1 }",
    "t:free() print(t.shape)",
  } do
    it("is placed once, at the user's line, in: " .. source, function()
      local message = message_of(source)
      assert.matches("^train%.lua:2: %S+: ", message)
      assert.not_matches("%.lua:%d", message:sub(#"train.lua:2"))
    end)
  end
end)
