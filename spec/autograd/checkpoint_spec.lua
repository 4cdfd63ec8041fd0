local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, checkpoint = tocha.nn, tocha.utils.checkpoint
local same, fails = helpers.same, helpers.fails

local function call(fn, ...) return fn(...) end

local function gradients_of(model)
  local gradients = {}
  for name, parameter in model:named_parameters() do
    gradients[name] = parameter.grad or false
  end
  return gradients
end

helpers.each_device("a checkpoint", function(device)
  local function randn(...) return tocha.randn({ ... }, { device = device }) end

  --- Runs `program(through)` with plain calls and with checkpoints, from one seed.
  local function agree(program)
    tocha.manual_seed(1)
    local expected = { program(call), randn(2) }
    tocha.manual_seed(1)
    helpers.alike(expected, { program(checkpoint), randn(2) }, 1e-5)
  end

  it("gives the gradients of what the function closes over, with the same dropout and autocast", function()
    for _, enabled in ipairs { false, true } do
      agree(function(through)
        local model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.GELU(), nn.Linear(8, 4)):to(device)
        local y = tocha.autocast(device, "bfloat16", enabled, function() return through(model, randn(3, 4)) end)
        randn(5)
        y:float():square():sum():backward()
        return { y, gradients_of(model) }
      end)
    end
  end)

  it("counts each path once when its inputs lead to one another, and runs their hooks once", function()
    agree(function(through)
      local w, calls = randn(3):requires_grad_(), 0
      local memory = w:exp()
      local x = memory * w
      for _, t in ipairs { w, memory, x } do
        t:register_hook(function(g)
          calls = calls + 1
          return 2 * g
        end)
      end
      for _ = 1, 3 do
        x = through(function(h) return (h * memory + w):sin() end, x)
      end
      x:sum():backward()
      return { w.grad, calls }
    end)
  end)

  it("takes and gives tables, nils and other values, and nests", function()
    agree(function(through)
      local lstm, h = nn.LSTM(2, 3):to(device), randn(1, 2, 3):requires_grad_()
      local function inner(x, _, state) return through(lstm, x, state) end
      local function outer(...) return "first", h, h:argmax(), inner(...) end
      local word, same_h, place, output, state = through(outer, randn(4, 2, 2), nil, { h, h * 2 });
      (output:sum() + state[2]:square():sum() + same_h:sum()):backward()
      return { word == "first", place, h.grad, gradients_of(lstm) }
    end)
  end)

  it("serves autograd.grad, second gradients, a retained graph, and a result that leaves by a side door", function()
    agree(function(through)
      local w, x, aside = randn(3):requires_grad_(), randn(3):requires_grad_(), nil
      local y = through(function(t)
        aside = (t * w):tanh()
        return aside * t
      end, x):sum() + aside:sum()
      local slopes = tocha.autograd.grad(y, { x, w }, { create_graph = true })
      assert.is_nil(w.grad);
      (slopes[1] * slopes[2] + y):sum():backward()
      return { slopes, x.grad, w.grad }
    end)
  end)

  it("draws as plain calls do inside cuda.graphed", function()
    agree(function(through)
      local model, x = nn.Sequential(nn.Linear(4, 4), nn.Dropout()):to(device), randn(3, 4)
      local function step() through(model, x):square():sum():backward() end
      step = through == checkpoint and tocha.cuda.graphed(step) or step
      for _ = 1, 6 do
        step()
      end
      return gradients_of(model)
    end)
  end)

  it("keeps only its arguments until the backward pass", function()
    local function allocated()
      collectgarbage()
      collectgarbage()
      return device == "cpu" and tocha.memory_allocated() or tocha.cuda.memory_allocated(device)
    end
    local function block(t) return t:sin():sin():sin():sin():sin():sin() end
    local x = randn(1024):requires_grad_()
    local before, y = allocated(), x
    for _ = 1, 4 do
      y = checkpoint(block, y)
    end
    assert.is_true(allocated() - before < 5 * 4096)
    y:sum():backward()
    assert.is_true(allocated() - before < 3 * 4096)
  end)

  it("takes PyTorch's options, and only calls the function where nothing is recorded", function()
    local x = randn(64):requires_grad_()
    same(1, checkpoint(function(...) return select("#", ...) end, x, { use_reentrant = false }))
    same({ 64, 1 }, checkpoint(tocha.sum, x:view(64, 1), { dim = 2, keepdim = true, use_reentrant = true }).shape)
    local y = checkpoint(nn.Dropout(), x, { preserve_rng_state = false })
    y:sum():backward()
    assert.is_false(y:eq(0) == x.grad:eq(0))
    assert.is_false(tocha.no_grad(checkpoint, tocha.exp, x).requires_grad)
  end)

  it("refuses what would give a wrong gradient", function()
    local w = randn(2):requires_grad_()
    fails(function() checkpoint(w.relu_, w * 1) end, "checkpoint", "in place")
    local x = w * 2
    x = checkpoint(function() return x:sin() end)
    fails(function() x:sum():backward() end, "checkpoint", "did not use the first time")
    local y = checkpoint(function() return w:exp() end)
    w.data:add_(1)
    fails(function() y:sum():backward() end, "changed in place")
    fails(function() checkpoint(w) end, "checkpoint", "expected a function")
  end)
end)
