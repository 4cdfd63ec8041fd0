-- A convolution's result may have its channels last in memory, and no program can tell.
local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local inputs = require "spec.support.inputs"
local layouts = require "spec.support.layouts"
local records = require "spec.support.records"
local run = require "spec.support.run"
local tocha = require "tocha"

local F, same = tocha.nn.functional, helpers.same

local function bytes_allocated_by(fn, ...)
  local bytes = 0
  for _, operation in ipairs(tocha.profile(fn, ...).operations) do
    bytes = bytes + operation.bytes
  end
  return bytes
end

--- The strides that matter, as text.
local function strides_of(t)
  local strides = t:stride()
  for d, size in ipairs(t.shape) do
    if size == 1 or t:numel() == 0 then strides[d] = 0 end
  end
  return table.concat(strides, ",")
end

helpers.each_device("a convolution's result", function(device)
  -- Halves have their channels last on a GPU too.
  local function ones(...) return tocha.ones({ ... }, { device = device, dtype = "float16" }) end
  local function nines(x) return F.conv2d(x or ones(1, 1, 4, 4), ones(2, 1, 3, 3)) end
  local function convolved()
    local x = tocha.arange(16):view(2, 2, 2, 2):to(device, "float16")
    local w = tocha.tensor({ 1, 0, 0, -1 }, { device = device, dtype = "float16" }):view(2, 2, 1, 1):requires_grad_()
    return F.conv2d(x, w), w
  end
  local FIRST = { 0, 1, 2, 3, -4, -5, -6, -7 }

  it("is contiguous, and is moved only by the first view that needs it", function()
    for _, y in ipairs { nines(), nines():relu(), layouts.hidden(ones(1, 2, 2, 2)) } do
      assert.same({ true, { 8, 4, 2, 1 } }, { y:is_contiguous(), { table.unpack(y:stride()) } })
      assert.equal(0, bytes_allocated_by(function() return y:contiguous():view(2, 4):t() end))
      assert.equal(16, bytes_allocated_by(y.view, y, -1))
      assert.equal(0, bytes_allocated_by(y.view, y, -1))
    end
  end)

  it("shares its elements with flatten, reshape and contiguous", function()
    for _, alias in ipairs { tocha.flatten, tocha.contiguous, function(y) return y:reshape(4, 2) end } do
      local y = nines()
      alias(y):zero_()
      same(0, y:sum())
    end
  end)

  it("does not share them where a contiguous tensor would be copied", function()
    for _, copy in ipairs { tocha.flatten, tocha.contiguous } do
      local y = nines()
      copy(y:permute(1, 3, 4, 2)):zero_()
      same(72, y:sum())
    end
  end)

  it("takes the gradient of a write through flatten", function()
    local x = ones(1, 1, 4, 4):requires_grad_()
    local y = nines(x)
    y:flatten(2)[{ {}, { 1, 4 } }] = 0
    y:sum():backward()
    same(36, x.grad:sum())
  end)

  it("is viewed through a detach or a row, and its other views follow, with no collection", function()
    for _, other in ipairs { tocha.detach, function(y) return y[1] end } do
      local y = convolved():detach()
      local column, garbage = y[{ {}, {}, 1, 1 }], setmetatable({ {} }, { __mode = "v" })
      local flat = other(y):view(-1)
      assert.is_table(garbage[1])
      same(FIRST, flat[{ { 1, 8 } }])
      flat[5] = 9
      assert.same({ 9, 9 }, { y:item(1, 2, 1, 1), column:item(1, 2) })
    end
  end)

  it("keeps gradients right when it has been saved before a view", function()
    local y, w = convolved()
    local squares = y * y
    y:view(-1):mul_(2)
    local total = squares:sum() + y:sum()
    total:backward()
    same({ 848, 1264, -1024, -1568 }, w.grad:view(-1))
  end)

  it("still shows a write that came before a view", function()
    local y = convolved()
    local squares = y * y
    y:add_(1):view(-1)
    helpers.fails(function() squares:sum():backward() end, "changed in place")
  end)

  it("is as its strides say at the address that it gives", function()
    local y = nines()
    local address = y:data_ptr()
    assert.same({ address + 8, address }, { y[{ 1, 2 }]:data_ptr(), y:view(-1):data_ptr() })
  end)

  it("can be viewed in the order of its memory", function()
    local y = convolved():detach()
    local flat = y:permute(1, 3, 4, 2):view(-1)
    flat[2] = 9
    same({ { 0, 9, 1, -5 }, 9 }, { flat[{ { 1, 4 } }]:totable(), y:item(1, 2, 1, 1) })
  end)

  it("gets the random numbers that a contiguous tensor gets", function()
    local y = nines()
    local plain = ones(1, 2, 2, 2)
    for _, draw in ipairs { tocha.rand_like, tocha.randn_like, function(t) return tocha.randint_like(t, 99) end } do
      local function drawn(like)
        tocha.manual_seed(1)
        return draw(like):totable()
      end
      assert.same(drawn(plain), drawn(y))
      assert.same(drawn(plain:permute(1, 3, 4, 2)), drawn(y:permute(1, 3, 4, 2)))
    end
  end)

  it("gives a contiguous attention", function()
    local y = layouts.hidden(ones(1, 2, 2, 2):float())
    assert.is_true(F.scaled_dot_product_attention(y, y, y):is_contiguous())
  end)

  it("gives a leaf a contiguous gradient", function()
    local x = ones(1, 4, 4, 2):requires_grad_()
    F.conv2d(x:permute(1, 4, 2, 3), ones(2, 2, 3, 3)):sum():backward()
    assert.is_true(x.grad:is_contiguous())
  end)

  it("is not moved when the shape does not fit", function()
    local y = nines()
    helpers.fails(function() y:view(7) end, "does not fit")
    assert.equal(16, bytes_allocated_by(y.view, y, -1))
  end)

  it("is not moved from a finalizer, which may have interrupted an operation", function()
    local y, worked = nines(), nil
    setmetatable({}, { __gc = function() worked = pcall(y.view, y, -1) end })
    collectgarbage()
    assert.is_false(worked)
  end)
end)

helpers.each_device("an operation whose result PyTorch makes contiguous", function(device)
  local at = tocha.tensor({ 2, 1 }, { device = device })
  for name, operation in pairs {
    tril = tocha.tril,
    masked_fill = function(t) return t:masked_fill(t:gt(5), 0) end,
    scatter = function(t) return t:scatter(1, t:gt(-1):long(), 0) end,
    index_copy = function(t) return t:index_copy(1, at, t) end,
    index_add = function(t) return t:index_add(1, at, t) end,
    tile = function(t) return t:tile(1) end,
    pad = function(t) return F.pad(t, { 0, 0 }, "reflect") end,
    batch_norm = function(t) return F.batch_norm(t, nil, nil, { training = true }) end,
    layer_norm = function(t) return F.layer_norm(t, { t:size(-1) }) end,
    group_norm = function(t) return F.group_norm(t, 1) end,
    max_pool2d = function(t) return F.max_pool2d(t.ndim == 2 and t:unsqueeze(1) or t, 1) end,
    interpolate = function(t) return F.interpolate(t.ndim == 2 and t:unsqueeze(1) or t[1], { size = 3 }) end,
    einsum = function(t) return tocha.einsum("ij,kj->ki", t:flatten(2), t:flatten(2)) end,
    nonzero = function(t) return t:nonzero({ as_tuple = true })[1] end,
  } do
    it("gives a contiguous " .. name .. " of a transposed tensor", function()
      for _, shape in ipairs { { 2, 12 }, { 2, 3, 2, 2 } } do
        local t = tocha.arange(24.0, { device = device }):view(shape)
        local y = operation(layouts.reversed(t))
        assert.is_true(y:is_contiguous())
        helpers.close(operation(t):view(-1), y:view(-1))
        y:flatten():zero_()
        assert.is_false(y:any())
      end
    end)
  end
end)

--- A random way to make one tensor from another, which may share its elements.
local function random_step(draw, t)
  local a, b = draw(1, t.ndim), draw(1, t.ndim)
  local size, from, to = t:size(a), math.min(a, b), math.max(a, b)
  local steps = {
    { "transpose", a, b },
    { "narrow", a, draw(1, size), 1 },
    { "narrow", a, size // 2 + 1, size - size // 2 },
    { "flatten", from, to },
    { "flatten", from, to },
    { "reshape", size, -1 },
    { "unflatten", a, { size % 2 == 0 and 2 or 1, -1 } },
    { "contiguous" },
    { "clone" },
    { "mul", 2 },
    t.ndim > 1 and { "select", a, draw(1, size) } or { "neg" },
  }
  return steps[draw(1, #steps)]
end

helpers.each_device("a hidden layout", function(device)
  it("changes no stride, aliasing or gradient in random programs of views, copies and writes", function()
    for seed = 1, device == "cpu" and 400 or 15 do
      local function outcome(arrange)
        local draw = inputs.generator(seed)
        local x = tocha.arange(48.0, { device = device }):view(2, 4, 2, 3):requires_grad_()
        local tensors, facts, loss = { arrange(x:detach() * 0):add_(x) }, {}, 0
        for i = 1, 6 do
          local t = tensors[draw(math.max(1, i - 1), i)]
          local step = random_step(draw, t)
          tensors[i + 1] = t[step[1]](t, table.unpack(step, 2))
          if draw(1, 2) == 1 then tensors[draw(1, i + 1)]:mul_(3) end
        end
        for i, t in ipairs(tensors) do
          facts[i], loss = { strides_of(t), t:totable() }, loss + i * t:sum()
        end
        return { facts, tocha.autograd.grad(loss, x)[1]:totable() }
      end
      same(outcome(tocha.clone), outcome(layouts.hidden), "seed " .. seed)
    end
  end)
end)

describe("a hidden layout", function()
  --- The results' strides and values, then their values once the inputs have been cleared.
  local function outcome(case, arrange)
    local arguments, tensors = run.arguments(case, "cpu", arrange)
    local values, results = run.results(case, run.callable(case), arguments, "cpu")
    local strides, later = {}, {}
    for _, t in ipairs(tensors) do
      t:zero_()
    end
    for i, result in ipairs(values ~= records.RAISES and results or {}) do
      strides[i], later[i] = tocha.is_tensor(result) and strides_of(result) or "", run.snapshot(result)
    end
    return table.concat(strides, " "), values, later
  end

  local function fault_of(case, record)
    local function differ(expected, actual, what)
      return records.difference(expected, actual, function(dtype) return case.allowed or dtype end, what)
    end
    local strides, values, later = outcome(case)
    local hidden_strides, hidden_values, hidden_later = outcome(case, layouts.hidden)
    if strides ~= hidden_strides then return ("the strides are %s, not %s"):format(hidden_strides, strides) end
    local fault = differ(values, hidden_values, "result") or differ(later, hidden_later, "result, after a write,")
    if fault or not case:wants_gradients() or type(record.gradients) ~= "table" then return fault end
    local callable = run.callable(case)
    return records.difference(
      run.gradients(case, callable, "cpu"),
      run.gradients(case, callable, "cpu", layouts.hidden),
      function(dtype) return dtype == "float64" and 1e-9 or dtype == "float32" and 1e-4 or 3e-2 end,
      "gradient"
    )
  end

  local function can_hide(input) return #input.shape > 1 and inputs.count(input.shape) > input.shape[1] end
  local function is_large(input) return inputs.count(input.shape) > 500 end

  for _, name in ipairs(family.names()) do
    it("changes no stride, aliasing, value or gradient in the cases of " .. name, function()
      local recorded, faults = records.read(name), {}
      for _, case in ipairs(family.cases(name)) do
        local record = recorded[case:name()]
        local succeeds = record and type(record.results) == "table" and not case.error_texts
        if succeeds and case:has_input(can_hide) and not case:has_input(is_large) then
          local fault = fault_of(case, record)
          faults[#faults + 1] = fault and case:name() .. ": " .. fault
        end
      end
      assert.equal("", table.concat(faults, "\n"))
    end)
  end
end)
