local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local Function, gradcheck, same, fails = tocha.autograd.Function, tocha.autograd.gradcheck, helpers.same, helpers.fails

local function leaf(device) return tocha.tensor({ 1, 2 }, { dtype = "float64", device = device }):requires_grad_() end

local square = Function {
  forward = function(ctx, x)
    ctx:save_for_backward(x)
    return x * x
  end,
  backward = function(ctx, g) return 2 * ctx.saved_tensors[1] * g end,
}

local function with_backward(backward)
  return Function { forward = function(_, x) return x * 2 end, backward = backward }
end

--- Whether the object that `make` is given is collected once `make` has returned.
local function is_collected(make)
  local watch = setmetatable({}, { __mode = "k" });
  (function()
    local witness = {}
    watch[witness] = true
    make(witness)
  end)()
  for _ = 1, 4 do
    collectgarbage()
  end
  return next(watch) == nil
end

helpers.each_device("a hook", function(device)
  it("sees the whole gradient once, and may replace it, in order", function()
    local x, seen = leaf(device), {}
    local y = x * 1
    y:register_hook(function(g) table.insert(seen, g:totable()) end)
    y:register_hook(function(g) return g + 1 end)
    y:register_hook(function(g) return g * 10 end)
    x:register_hook(function(g) return -g end);
    (y + y):sum():backward()
    same({ { 2, 2 } }, seen)
    same({ -30, -30 }, x.grad)
  end)

  it("may change its gradient in place, which changes no other", function()
    local a, b, seed = leaf(device), leaf(device), leaf(device):detach()
    a:register_hook(function(g) g:mul_(10) end)
    b:register_hook(function(g) return g:mul_(100) end);
    (a + b):backward(seed)
    same({ { 10, 20 }, { 100, 200 }, { 1, 2 } }, { a.grad:totable(), b.grad:totable(), seed:totable() })
    a:sum():backward()
    same({ 20, 30 }, a.grad)
  end)

  it("may free the gradient that it is given", function()
    local x = leaf(device)
    x:register_hook(tocha.free)
    x:register_hook(function(g) return g * 3 end)
    x:sum():backward()
    same({ 3, 3 }, x.grad)
  end)

  it("must keep the gradient's shape, dtype and device", function()
    for _, change in ipairs { tocha.sum, function(g) return g:float() end } do
      local x = leaf(device)
      x:register_hook(change)
      fails(function() x:sum():backward() end, "hook", "float64 gradient of shape {2}")
      assert.is_nil(x.grad)
    end
  end)
end)

describe("a hook", function()
  it("lasts on a leaf until it is removed, even from inside itself", function()
    local x, calls, handle = leaf(), 0, nil
    handle = x:register_hook(function()
      calls = calls + 1
      if calls == 2 then handle:remove() end
    end)
    for _ = 1, 3 do
      x:sum():backward()
      collectgarbage()
    end
    handle:remove()
    assert.equal(2, calls)
  end)

  it("outlives its tensor's handle, whenever it was registered, with all that it refers to", function()
    for _, late in ipairs { false, true } do
      local x = leaf()
      local loss = (function()
        local y, factor = x * 1, tocha.tensor(5.0)
        local result = late and y:sum()
        y:register_hook(function(g) return g * factor end)
        return result or y:sum()
      end)()
      collectgarbage()
      collectgarbage()
      loss:backward()
      same({ 5, 5 }, x.grad)
    end
  end)

  it("outlives its handle when the tensor has another, or has been written in place", function()
    local x = leaf()
    local other, written = (function()
      local y, z = x * 1, x * 1
      y:register_hook(function(g) return g * 2 end)
      z:register_hook(function(g) return g * 3 end)
      return y:cpu(), z:add_(1):cpu()
    end)()
    collectgarbage()
    collectgarbage();
    (other + written):sum():backward()
    same({ 5, 5 }, x.grad)
  end)

  it("is collected with a tensor that it refers to", function()
    for _, used in ipairs { false, true } do
      assert.is_true(is_collected(function(witness)
        local x = leaf()
        x:register_hook(function() witness.x = x end)
        if used then (x * x):sum():backward() end
      end))
    end
  end)

  it("is let go by backward even when it refers to the loss", function()
    assert.is_true(is_collected(function(witness)
      local y = leaf() * 2
      local loss = y:sum()
      y:register_hook(function() witness.loss = loss end)
      loss:backward()
    end))
  end)

  it("is collected with its own tensor when an autograd.Function has saved that", function()
    for _, is_leaf in ipairs { true, false } do
      assert.is_true(is_collected(function(witness)
        local x = is_leaf and leaf() or leaf() * 2
        x:register_hook(function() witness.x = x end)
        witness.y = square(x)
      end))
    end
  end)

  it("is collected with its own tensor when that has had other handles, or views", function()
    assert.is_true(is_collected(function(witness)
      local x = leaf():cpu():contiguous()
      x:register_hook(function() return witness end)
      witness.x, witness.other = x, x:cpu()
    end))
    assert.is_true(is_collected(function(witness)
      local x, y = leaf(), tocha.zeros(2, 2)
      x:register_hook(function() return witness end)
      y[1]:add_(1)
      y[2], witness.y = x, y
    end))
  end)

  it("is collected with a module that it refers to, and that keeps its last loss", function()
    for _, way in ipairs { "no backward", "backward", "late hook" } do
      assert.is_true(
        is_collected(function(witness)
          local layer = tocha.nn.Linear(2, 2)
          local function add_hook()
            layer.weight:register_hook(function() witness.layer = layer end)
          end
          if way ~= "late hook" then add_hook() end
          witness.pieces = layer(tocha.ones(3, 2)):relu_():unbind()
          witness.loss = witness.pieces[1]:sum()
          if way == "late hook" then
            witness.pieces = nil
            add_hook()
          end
          if way ~= "no backward" then witness.loss:backward() end
        end),
        way
      )
    end
  end)

  it("lasts for as long as any tensor leads to it", function()
    for name, lead_to in pairs {
      ["a stale view"] = function(y)
        local buffer = tocha.zeros(2, { dtype = "float64" })
        local view = buffer[{ {} }]
        buffer:copy_(y)
        return view
      end,
      ["a write through a view"] = function(y) return y:clone()[{ {} }]:mul_(1) end,
      ["a second handle"] = function(y) return y:clone():to(y) end,
      ["an earlier handle"] = function(y)
        local z = y * 1
        local earlier = z:cpu()
        z:cpu():add_(0)
        return earlier
      end,
      ["a piece"] = function(y) return y:unsqueeze(1):unbind()[1] end,
      ["a grad"] = function(y)
        local other = leaf()
        other.grad = y
        return setmetatable({}, { __index = { sum = function() return other.grad:sum() end } })
      end,
    } do
      local x = leaf()
      local result = (function()
        local y = x * 1
        y:register_hook(function(g) return g * 5 end)
        return lead_to(y)
      end)()
      collectgarbage()
      collectgarbage()
      result:sum():backward()
      same({ 5, 5 }, x.grad, name)
    end
  end)

  it("may return the result of an autograd.Function, which outlives its handle", function()
    local x = leaf()
    local middle = x * 1
    middle:register_hook(square)
    local slope = tocha.autograd.grad((middle * x:log()):sum(), middle, { create_graph = true })[1]
    collectgarbage()
    helpers.close({ 0, math.log(2) }, tocha.autograd.grad(slope:sum(), x)[1])
  end)

  it("runs for autograd.grad, and is recorded under create_graph alone", function()
    local x, modes = leaf(), {}
    x:register_hook(function() table.insert(modes, tocha.is_grad_enabled()) end)
    tocha.autograd.grad(x:exp():sum(), x)
    tocha.autograd.grad(x:exp():sum(), x, { create_graph = true })
    assert.same({ false, true }, modes)
  end)

  it("may run another backward, and free the tensors of this one", function()
    local x, inner = leaf(), leaf()
    local y = x:exp()
    local loss = y:sum()
    y:register_hook(function(g)
      tocha.enable_grad(function() (inner * g):sum():backward() end)
      y:free()
      loss:free()
      g:free()
      collectgarbage()
      return inner.grad
    end)
    loss:backward()
    same(x:detach():exp(), x.grad)
  end)

  it("passes its error on unchanged, and cannot yield", function()
    local x, thrown = leaf(), {}
    local handle = x:register_hook(function() error(thrown) end)
    assert.equal(thrown, select(2, pcall(x:sum().backward, x:sum())))
    assert.is_true(tocha.is_grad_enabled())
    handle:remove()
    x:register_hook(coroutine.yield)
    fails(coroutine.wrap(function() x:sum():backward() end), "yield")
  end)

  it("needs a function, and a tensor that requires grad", function()
    fails(function() leaf():register_hook(1) end, "register_hook", "function")
    fails(function() tocha.ones(1):register_hook(print) end, "register_hook", "require grad", "callbacks_spec.lua")
    local x = leaf()
    x:register_hook(function() return 1 end)
    fails(function() x:sum():backward() end, "must return a tensor")
  end)
end)

helpers.each_device("an autograd.Function", function(device)
  it("has first and second derivatives", function()
    local x = leaf(device)
    local slope = tocha.autograd.grad(square(square.apply(x)):sum(), x, { create_graph = true })[1]
    same({ 4, 32 }, slope)
    same({ 12, 48 }, tocha.autograd.grad(slope:sum(), x)[1])
  end)

  it("may save its result, and differentiate through it twice", function()
    local exp = Function {
      forward = function(ctx, x)
        local y = x:exp()
        ctx:save_for_backward(nil, y)
        return y
      end,
      backward = function(ctx, g) return g * ctx.saved_tensors[2] end,
    }
    local function slope(x) return tocha.autograd.grad(exp(x):sum(), x, { create_graph = true })[1] end
    assert.is_true(gradcheck(slope, leaf(device)))
  end)

  it("takes and gives several values, of which some are no tensors", function()
    local needs, unused
    local both = Function {
      forward = function(ctx, a, k, b)
        ctx.k = k
        local constant = a * 0
        ctx:mark_non_differentiable(constant)
        return "label", a * k, a + b, constant
      end,
      backward = function(ctx, _, first, second)
        needs, unused = ctx.needs_input_grad, second
        return first * ctx.k + second, nil, second
      end,
    }
    local x = leaf(device)
    local label, scaled, _, constant = both(x, 3, x:detach())
    scaled:sum():backward()
    assert.same({ "label", false, { true, false, false } }, { label, constant.requires_grad, needs })
    same({ 0, 0 }, unused)
    same({ 3, 3 }, x.grad)
  end)
end)

describe("an autograd.Function", function()
  it("records nothing when no input needs it", function()
    assert.is_false(square(tocha.ones(1)).requires_grad)
    assert.is_false(tocha.no_grad(square, leaf()).requires_grad)
  end)

  it("may return its input, which stays as it was", function()
    local reverse = Function { forward = function(_, x) return x end, backward = function(_, g) return -g end }
    local x = leaf()
    reverse(x):mul_(2):sum():backward()
    same({ { 1, 2 }, { -2, -2 }, true }, { x:totable(), x.grad:totable(), x.is_leaf })
  end)

  it("gives a result that it does not record no history, and a handle of its own", function()
    local constant = Function {
      forward = function(ctx, x)
        ctx:mark_non_differentiable(x)
        return x
      end,
      backward = print,
    }
    local x = leaf()
    assert.is_false(constant(x).requires_grad)
    tocha.no_grad(constant, x):free()
    same({ 1, 2 }, x)
  end)

  it("may change its gradient in place, which changes no other", function()
    local double, x = with_backward(function(_, g) return g:mul_(2) end), leaf()
    local y = double(x);
    ((y + x) * 1):sum():backward()
    same({ 3, 3 }, x.grad)
    y = double(x)
    y:retain_grad();
    (y * 1):sum():backward()
    same({ 1, 1 }, y.grad)
    y = double(x)
    local gradients = tocha.autograd.grad((y * 1):sum(), { x, y })
    same({ { 2, 2 }, { 1, 1 } }, { gradients[1]:totable(), gradients[2]:totable() })
  end)

  it("refuses a forward that changes an input with a history", function()
    local triple = Function { forward = function(_, _, x) return x:mul_(3) end, backward = print }
    fails(function() triple(1, leaf() * 1) end, "argument 2 in place", ":clone()")
    same({ 3, 6 }, triple(1, leaf():detach()))
  end)

  it("keeps a saved tensor whose handle forward has closed", function()
    local exp, x =
      Function {
        forward = function(ctx, x)
          local y <close> = x:exp()
          ctx:save_for_backward(y)
          return y:clone()
        end,
        backward = function(ctx, g) return g * ctx.saved_tensors[1] end,
      }, leaf()
    exp(x):sum():backward()
    same(x:exp():totable(), x.grad)
  end)

  it("leaves autograd.grad to refuse an input that no gradient reached", function()
    local x = leaf()
    local y = with_backward(function() return nil end)(x):sum()
    fails(function() tocha.autograd.grad(y, x, { retain_graph = true }) end, "input 1", "allow_unused")
    assert.is_nil(tocha.autograd.grad(y, x, { allow_unused = true })[1])
  end)

  it("notices a saved tensor that has changed, and a second backward", function()
    local y = square(leaf()):sum()
    y:backward { retain_graph = true }
    y:backward()
    fails(function() y:backward() end, "autograd.Function", "retain_graph")
    y = square(leaf())
    local z = square(y):sum()
    y:add_(1)
    fails(function() z:backward() end, "autograd.Function", "in place")
  end)

  it("is collected when its ctx refers to its own result", function()
    assert.is_true(is_collected(function(witness)
      witness.y = with_backward(function() return witness end)(leaf())
    end))
  end)

  it("names what is wrong with its definition, and with what backward returns", function()
    local function run(backward)
      return function() with_backward(backward)(leaf()):sum():backward() end
    end
    fails(function() Function { forward = print } end, "autograd.Function", "backward")
    fails(run(function() end), "returned 0 values", "callbacks_spec.lua")
    fails(run(function(_, g) return g, g end), "returned 2 values")
    fails(run(function() return 1 end), "must be a tensor")
    fails(run(function() return tocha.ones(3) end), "{3}", "argument 1", "{2}")
    fails(run(function(ctx, g) ctx:save_for_backward(g) end), "during forward")
    fails(coroutine.wrap(function() Function { forward = coroutine.yield, backward = print }(leaf()) end), "yield")
  end)
end)

describe("gradcheck", function()
  it("accepts right gradients, with any other arguments, and leaves its inputs alone", function()
    local x = leaf()
    assert.is_true(gradcheck(function(a, k, b) return a * b * k, a:sin() end, { x, 3, x }))
    assert.is_nil(x.grad)
  end)

  it("checks the tensors in a sequence among the results", function()
    assert.is_true(gradcheck(function(x) return x:split(1) end, leaf()))
    fails(function()
      gradcheck(function(x) return x, { x:detach() } end, leaf())
    end, "result element 3")
  end)

  it("refuses a function that reaches an input around its arguments", function()
    local x = leaf()
    fails(function()
      gradcheck(function() return x * 2 end, x)
    end, "input 1", "arguments")
  end)

  it("needs something that can be called", function()
    fails(function() gradcheck("sin", leaf()) end, "gradcheck: expected a function")
  end)

  it("says which derivative is wrong", function()
    local wrong = with_backward(function(_, g) return g * tocha.tensor { 2, 3 } end)
    fails(function() gradcheck(wrong, { leaf() }) end, "result element 2 by element 2 of input 1 is 3.0")
    assert.is_false((gradcheck(wrong, leaf(), { raise_exception = false })))
    assert.is_true(gradcheck(wrong, leaf(), { atol = 2 }))
    fails(function()
      gradcheck(with_backward(function(_, g) return g * (0 / 0) end), leaf())
    end, "nan")
    fails(function() gradcheck(tocha.detach, leaf()) end, "is 0.0")
    fails(function() gradcheck(tocha.exp, tocha.ones(1)) end, "requires_grad")
  end)
end)
