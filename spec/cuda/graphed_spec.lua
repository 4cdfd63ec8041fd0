local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, F, graphed = tocha.nn, tocha.nn.functional, tocha.cuda.graphed

local function plain(fn) return fn end

--- Runs `program(wrap, see)` with and without graphs, and compares all that it has shown to `see`.
--- On the stand-in, the graphs must be launched `launches` times.
local function agree(launches, program)
  local function run(wrap)
    local seen = {}
    tocha.manual_seed(1)
    program(wrap, function(t) seen[#seen + 1] = tocha.is_tensor(t) and t:detach():clone() or { t } end)
    return seen
  end
  local expected, actual = run(plain), nil
  helpers.costs({ graph_launches = launches }, function() actual = run(graphed) end)
  assert.equal(#expected, #actual)
  for i, value in ipairs(expected) do
    if type(value) == "table" then
      assert.same(value, actual[i])
    else
      helpers.close(value, actual[i], nil, "value " .. i)
    end
  end
end

local function times(count, fn, ...)
  for _ = 1, count do
    fn(...)
  end
end

describe("cuda.graphed", function()
  it("only calls a function that works on the CPU", function()
    local calls, x = 0, tocha.ones(2, { requires_grad = true })
    local f = graphed(function(t)
      calls = calls + 1
      return coroutine.yield(t:sum():item()), t
    end)
    for i = 1, 4 do
      local resume = coroutine.wrap(f)
      assert.equal(2, resume(x))
      local first, second = resume(i)
      assert(first == i and rawequal(second, x) and calls == i)
    end
  end)

  it("takes one function", function()
    helpers.fails(function() graphed(3) end, "graphed: expected a function, got 3")
    helpers.fails(function() graphed(print, 1) end, "takes the function alone")
  end)
end)

helpers.with_gpus(1, "cuda.graphed", function(_, gpu)
  local on = { device = gpu }
  local function randn(...) return tocha.randn({ ... }, on) end
  local function parameter(...) return randn(...):requires_grad_() end

  it("costs one graph, and a copy for each argument and result", function()
    local w = randn(3, 3)
    local f = graphed(function(x, y) return F.dropout(x:matmul(w):relu() + y, 0.5) end)
    times(2, f, randn(2, 3), randn(3))
    local nothing = { launches = 0, blas_calls = 0, memsets = 0, waits = 0, copies_to_device = 0, graphs = 0 }
    nothing.graph_launches, nothing.copies_on_device = 1, 3
    helpers.costs(nothing, f, randn(2, 3), randn(3))
  end)

  it("gives new tensors that need no gradient, in tables at any depth", function()
    local w, results = parameter(2), {}
    local f = graphed(function(batch, _, scale)
      local y = batch.x * w * scale + batch.more[1]
      return y, nil, { same = y, { w }, name = "y", size = y.shape }, tocha.ones(1)
    end)
    local xs = { randn(2), randn(2), randn(2), randn(2) }
    for i, x in ipairs(xs) do
      results[i] = table.pack(f({ x = x, more = { x } }, nil, 2))
    end
    for i, r in ipairs(results) do
      helpers.close((xs[i] * w * 2 + xs[i]):detach(), r[1])
      assert(r.n == 4 and not r[1].requires_grad and rawequal(r[1], r[3].same) and r[3].name == "y")
      assert(r[3].size == xs[i].shape and r[3][1][1]:data_ptr() ~= w:data_ptr())
      helpers.same(w:detach(), r[3][1][1])
      helpers.same(tocha.ones(1), r[4])
      r[4]:zero_()
    end
  end)

  it("has a graph for each shape, dtype, layout and other value", function()
    agree(16, function(wrap, see)
      local f = wrap(function(x, n) return x:contiguous():add_(n) * 2 end)
      for _ = 1, 3 do
        for _, x in ipairs { randn(2, 4), randn(2, 4):double(), randn(4, 2).T, randn(2, 6):narrow(2, 2, 4) } do
          see(f(x, 1))
          see(x)
        end
        see(f(randn(3), 1))
        see(f(randn(3), 2))
        see(f(randn(1, 3):expand(2, 3), 1))
        see(f(randn(0, 3), 1))
      end
    end)
  end)

  it("draws the random numbers that calls would, whatever is done to the generators", function()
    agree(10, function(wrap, see)
      local generator = tocha.Generator(7)
      local f = wrap(function() return randn(5) + tocha.rand(5, { device = gpu, generator = generator }) + randn(5) end)
      local state
      for i = 1, 8 do
        if i == 4 then state = tocha.get_rng_state() end
        if i == 5 then tocha.manual_seed(9) end
        if i == 6 then generator:manual_seed(2) end
        if i == 7 then tocha.set_rng_state(state) end
        see(f())
        see(tocha.rand(3))
      end
      local seeded = wrap(function()
        local before = randn(2)
        tocha.manual_seed(4)
        return before + randn(2) + tocha.rand(2):to(gpu)
      end)
      for i = 1, 4 do
        tocha.rand(i * 4)
        see(seeded())
        see(tocha.get_rng_state())
      end
    end)
  end)

  it("samples tokens, and raises bad weights at the next wait", function()
    local function sample(p) return tocha.multinomial(p, 1) + tocha.bernoulli(p) end
    agree(3, function(wrap, see)
      local f = wrap(sample)
      times(4, function() see(f(tocha.rand(2, 5, on))) end)
    end)
    local f = graphed(sample)
    times(2, f, tocha.rand(2, on))
    for cause, p in pairs { ["one above 0"] = { 0.0, 0 }, finite = { -1.0, 1 }, ["from 0 to 1"] = { 2.0, 1 } } do
      f(tocha.tensor(p, on))
      helpers.fails(function() tocha.cuda.synchronize(gpu) end, cause)
    end
  end)

  it("leaves gradients in .grad, and earlier ones as they were", function()
    agree(5, function(wrap, see)
      local w, unused, kept = parameter(3), parameter(2), {}
      local f = wrap(function(x)
        w.grad, unused.grad = nil, nil
        F.mse_loss(w * x, x):backward()
      end)
      for i = 1, 6 do
        unused.grad = randn(2)
        f(randn(3))
        see(unused.grad)
        kept[i] = i % 2 == 0 and w.grad or w.grad:view(1, 3)
        if i == 4 then w.grad = nil end
      end
      for _, gradient in ipairs(kept) do
        see(gradient)
      end
    end)
  end)

  it("accumulates gradients across calls", function()
    agree(14, function(wrap, see)
      local w = parameter(3)
      local f = wrap(function(x) (w * x):sum():backward() end)
      for _ = 1, 5 do
        times(3, function() f(randn(3)) end)
        see(w.grad)
        w.grad = nil
      end
    end)
  end)

  it("gives an argument its gradient", function()
    agree(6, function(wrap, see)
      local given = wrap(function(x) x:square():sum():backward() end)
      local switched = wrap(function(x) x:requires_grad_():exp():sum():backward() end)
      local xs = {}
      for i = 1, 4 do
        xs[i], xs[i + 4] = parameter(2), randn(2)
        given(xs[i])
        switched(xs[i + 4])
      end
      for _, x in ipairs(xs) do
        see(x.grad)
        see(x.requires_grad)
      end
    end)
  end)

  it("takes an argument as a gradient", function()
    agree(4, function(wrap, see)
      local w = parameter(3)
      local sgd = tocha.optim.SGD({ w }, { lr = 0.1 })
      local f = wrap(function(gradient)
        w.grad = gradient
        sgd:step()
      end)
      for _ = 1, 11 do
        f(randn(3))
        see(w)
        see(w.grad)
      end
    end)
  end)

  it("counts its writes, so that autograd notices them", function()
    local w, total = parameter(2), randn(2)
    local f = graphed(function(x) total:add_(x:mul_(2)) end)
    for _ = 1, 4 do
      local x = randn(2)
      local by_argument, by_upvalue = (w * x):sum(), (w * total):sum()
      f(x)
      helpers.fails(function() by_argument:backward() end, "in place")
      helpers.fails(function() by_upvalue:backward() end, "in place")
    end
  end)

  it("sees a write through any name of a tensor", function()
    agree(9, function(wrap, see)
      local w = randn(4)
      local function add(a, b) return a:add_(1) * b * w end
      local same, overlapping, captured, later = wrap(add), wrap(add), wrap(add), wrap(add)
      for i = 1, 4 do
        local x, long = randn(4), randn(6)
        see(same(x, x))
        see(overlapping(long:narrow(1, 1, 4), long:narrow(1, 3, 4)))
        see(captured(w, x))
        see(later(randn(4), x))
        if i == 4 then see(later(w, x)) end
        if i == 4 then see(later(long:narrow(1, 1, 4), long:narrow(1, 3, 4))) end
        see(x)
        see(long)
        see(w)
      end
    end)
  end)

  it("copies no cache that is passed again and again", function()
    local f = graphed(function(cache, position, x) cache:index_add_(1, position, x) end)
    local cache, position, x = tocha.zeros(3, 2, on), tocha.tensor({ 2 }, on), tocha.ones(1, 2, on)
    times(2, f, cache, position, x)
    helpers.costs({ graph_launches = 1, copies_on_device = 2 }, f, cache, position, x)
    local other = tocha.zeros(3, 2, on)
    times(4, f, other, position, x)
    assert.same({ { 0, 3, 0 }, { 0, 4, 0 } }, { cache.T[1]:totable(), other.T[1]:totable() })
  end)

  it("records again when a tensor is replaced, moved, freed or frozen", function()
    agree(16, function(wrap, see)
      local model, shift, old = nn.Sequential(nn.Linear(2, 2), nn.ReLU()):to(gpu), randn(2), {}
      local f = wrap(function(x)
        model:zero_grad()
        local y = model(x) + shift
        y:sum():backward()
        return y
      end)
      for _, change in ipairs {
        function() end,
        function()
          old[1], shift = shift, randn(2)
        end,
        function()
          old[2], model[1].weight = model[1].weight, nn.Parameter(randn(2, 2))
        end,
        function() model:cpu():to(gpu) end,
        function() model[1].bias.requires_grad = false end,
        function() model[2] = nn.Tanh() end,
        function() model:append(nn.Sigmoid()) end,
        function()
          old[3], model = model, nn.Sequential(nn.Linear(2, 2)):to(gpu)
        end,
      } do
        change()
        tocha.cuda.empty_cache()
        for _ = 1, 3 do
          see(f(randn(1, 2)))
          see(model[1].bias.grad)
        end
      end
      assert.equal(3, #old)
      shift:free()
      helpers.fails(function() f(randn(1, 2)) end, "has been freed")
    end)
  end)

  it("records again when an optimizer, a scheduler, a scaler or a module with no tensors is replaced", function()
    agree(12, function(wrap, see)
      local w, activation = parameter(3), nn.Tanh()
      local sgd, scaler = tocha.optim.SGD({ w }, { lr = 0.1 }), tocha.amp.GradScaler(gpu, { growth_interval = 1 })
      local scheduler = tocha.optim.lr_scheduler.StepLR(sgd, 1, 0.9)
      local step = wrap(function(x)
        sgd:zero_grad()
        scaler:scale(F.mse_loss(activation(w), x)):backward()
        scaler:step(sgd)
        scaler:update()
        if scheduler then scheduler:step() end
      end)
      for i = 1, 18 do
        if i == 4 then activation = nn.Sigmoid() end
        if i == 7 then scaler = tocha.amp.GradScaler(gpu, { init_scale = 4 }) end
        if i == 10 then scheduler = tocha.optim.lr_scheduler.StepLR(sgd, 1, 0.5) end
        if i == 13 then scheduler = nil end
        if i == 16 then sgd = tocha.optim.SGD({ w }, { lr = 0.5 }) end
        step(randn(3))
        see(w)
        see(scaler:get_scale())
      end
    end)
  end)

  it("records again when an empty upvalue, a module or a list gains a tensor", function()
    agree(8, function(wrap, see)
      local layer, shifts, mask = nn.Linear(2, 2, { bias = false }):to(gpu), { randn(2) }, nil
      local f = wrap(function(x) return layer(mask and x * mask or x) + tocha.stack(shifts):sum(1) end)
      for i = 1, 12 do
        if i == 4 then mask = randn(2) end
        if i == 7 then layer.bias = nn.Parameter(randn(2)) end
        if i == 10 then shifts[2] = randn(2) end
        see(f(randn(1, 2)))
      end
    end)
  end)

  for name, install in pairs {
    ["a hook"] = function(w, scale)
      w:register_hook(scale)
      return plain
    end,
    ["an autograd.Function"] = function(_, scale)
      local function backward(_, gradient) return scale(gradient) end
      return tocha.autograd.Function({ forward = function(_, x) return x:clone() end, backward = backward }).apply
    end,
    ["a fused function"] = function(_, scale) return tocha.fuse(scale) end,
  } do
    it("sees the tensors that " .. name .. " uses and stores", function()
      agree(8, function(wrap, see)
        local w, old, factor, stored = parameter(2), {}, randn(2), nil
        local through = install(w, function(x)
          if stored then stored = x * 3 end
          return x * factor
        end)
        local f = wrap(function(x)
          w.grad = nil
          through(w):dot(x):backward()
        end)
        for i = 1, 15 do
          if i == 4 then
            old[1], factor = factor, randn(2)
          end
          if i == 7 then stored = old[1] end
          f(randn(2))
          see(w.grad)
          old[i + 1] = stored
        end
        for i = 8, 16 do
          see(old[i])
        end
      end)
    end)
  end

  it("records again when a hook is added or removed", function()
    agree(6, function(wrap, see)
      local w, hook = parameter(2), nil
      local f = wrap(function(x)
        w.grad = nil
        w:dot(x):backward()
      end)
      for i = 1, 9 do
        if i == 4 then hook = w:register_hook(function(gradient) return gradient * 2 end) end
        if i == 7 then hook:remove() end
        f(randn(2))
        see(w.grad)
      end
    end)
  end)

  it("keeps a graph for each mode of the modules, of gradients and of autocast", function()
    agree(14, function(wrap, see)
      local model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Dropout(0.5)):to(gpu)
      local f = wrap(function(x) return model(x), tocha.is_grad_enabled() end)
      local function call()
        local y, has_gradients = f(randn(4, 2))
        see(y)
        see(has_gradients)
        see(model[2].running_var)
        see(model[2].num_batches_tracked)
      end
      for round = 1, 2 do
        model:train()
        times(4 - round, call)
        model:eval()
        times(4 - round, call)
        tocha.no_grad(times, 2, call)
        tocha.autocast(gpu, "bfloat16", function()
          times(2, call)
          model[1].weight.data:mul_(2)
        end)
      end
    end)
  end)

  it("steps optimizers and schedulers, with the settings and the states that they are given", function()
    agree(9, function(wrap, see)
      local a, b = parameter(3), parameter(2)
      local adam, sgd = tocha.optim.AdamW({ a }, { lr = 0.1 }), tocha.optim.SGD({ b }, { lr = 0.1, momentum = 0.5 })
      local outside = tocha.optim.lr_scheduler.StepLR(adam, 2, { gamma = 0.5 })
      local inside = tocha.optim.lr_scheduler.CosineAnnealingLR(sgd, 20)
      local step = wrap(function(x)
        adam:zero_grad()
        sgd:zero_grad(false)
        F.mse_loss(a * b:sum(), x):backward()
        nn.utils.clip_grad_norm_({ a, b }, 1)
        adam:step()
        sgd:step()
        inside:step()
      end)
      for i = 1, 12 do
        if i == 4 then adam.param_groups[1].betas = { 0.5, 0.6 } end
        if i == 6 then adam:load_state_dict(adam:state_dict()) end
        if i == 10 then sgd.param_groups[1].weight_decay = 0.1 end
        step(randn(3))
        outside:step()
        see(tocha.cat { a, b })
        see(adam.state[a].step)
        see(sgd.param_groups[1].lr)
      end
    end)
  end)

  it("skips the steps that follow a failed check or an overflow", function()
    agree(7, function(wrap, see)
      local rows = parameter(3, 2)
      local adam, scaler = tocha.optim.Adam({ rows }, { lr = 0.1 }), tocha.amp.GradScaler(gpu, { growth_interval = 2 })
      local step = wrap(function(ids, factor)
        adam:zero_grad()
        scaler:scale((F.embedding(ids, rows) * factor):sum()):backward()
        scaler:step(adam)
        scaler:update()
      end)
      for i = 1, 8 do
        step(tocha.tensor({ i == 6 and 9 or 2 }, on), tocha.tensor(i == 4 and math.huge or 1.0, on))
        if i == 7 then helpers.fails(function() tocha.cuda.synchronize(gpu) end, "9 is out of range") end
        see(rows)
      end
      see(adam.state[rows].step)
    end)
  end)

  it("refuses to record without end", function()
    local state = randn(2)
    local f = graphed(function(x) state = state + x end)
    helpers.fails(function() times(12, f, randn(2)) end, "graphed_spec.lua", "never replayed", ":copy_()")
  end)

  it("stores the tensors that calls would, in fields, upvalues and lists", function()
    local last, previous, holder, list
    for _, store in ipairs {
      function(y) last = y end,
      function(y) holder.y = y end,
      function(y) holder.inner = { y } end,
      function(y) list[#list + 1] = y end,
      function() holder.cleared = nil end,
      function(y)
        previous, last = last, y
      end,
    } do
      agree(4, function(wrap, see)
        local f, kept = wrap(function(x) store(x * 2) end), {}
        last, previous, holder, list = nil, nil, { inner = {} }, {}
        for i = 1, 12 do
          holder.cleared = randn(1)
          f(randn(2))
          kept[i] = table.pack(last, previous, holder.y, holder.inner[1], holder.cleared, list[i])
        end
        for _, tensors in ipairs(kept) do
          for i = 1, tensors.n do
            see(tensors[i])
          end
        end
      end)
    end
  end)

  it("replays a function that has stored a tensor for later calls", function()
    agree(5, function(wrap, see)
      local masks = {}
      local f = wrap(function(x)
        masks[1] = masks[1] or randn(2)
        return x * masks[1]
      end)
      for i = 1, 7 do
        if i == 2 then masks[1] = nil end
        see(f(randn(2)))
      end
    end)
  end)

  it("notices that any of several ways to a table leads to another one", function()
    agree(6, function(wrap, see)
      local first, second = nn.Linear(2, 2):to(gpu), nn.Linear(2, 2):to(gpu)
      local private, owner = setmetatable({}, { __mode = "k" }), {}
      local f = wrap(function(x) return first(x) + private[owner].chosen(x) end)
      for i = 1, 9 do
        private[owner] = { chosen = (i <= 3 or i > 6) and first or second }
        see(f(randn(1, 2)))
      end
    end)
  end)

  it("goes on replaying beside a growing log that leads to its model", function()
    agree(11, function(wrap, see)
      local run = { model = nn.Linear(2, 2):to(gpu), log = {} }
      local f = wrap(function(x) return run.model(x) end)
      for i = 1, 12 do
        run.log[i] = { model = run.model, result = f(randn(1, 2)) }
        see(run.log[i].result)
      end
    end)
  end)

  it("leaves modules in the modes that the function gives them", function()
    agree(10, function(wrap, see)
      local model = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(0.5)):to(gpu)
      local steps = { wrap(function(x) return model:train()(x) end), wrap(function(x) return model:eval()(x) end) }
      for i = 1, 12 do
        see(steps[i % 2 + 1](randn(3, 2)))
        see(model(randn(3, 2)))
      end
    end)
  end)

  it("writes each row that it is given of a tensor that it also reads", function()
    agree(1, function(wrap, see)
      local rows = randn(12, 2)
      local f = wrap(function(row) return row:mul_(2) + rows:sum(1) end)
      for i = 1, 12 do
        see(f(rows[i]))
      end
    end)
  end)

  it("steps an optimizer by gradients that are made outside it", function()
    for sets_to_nil, launches in pairs { [true] = 4, [false] = 11 } do
      agree(launches, function(wrap, see)
        local w, kept = parameter(3), {}
        local adam = tocha.optim.Adam({ w }, { lr = 0.1 })
        local step = wrap(function() adam:step() end)
        for i = 1, 12 do
          adam:zero_grad(sets_to_nil)
          F.mse_loss(w, randn(3)):backward()
          kept[i] = w.grad
          step()
          see(w)
        end
        see(kept[1])
      end)
    end
  end)

  it("calls a function that assigns to a table among its arguments", function()
    agree(0, function(wrap, see)
      local f, state = wrap(function(s) s.h = s.h * 2 end), { h = randn(2) }
      times(4, f, state)
      see(state.h)
    end)
  end)

  it("runs custom kernels, fused chains, constants and other graphed functions", function()
    local source = 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'
    local twice = tocha.cuda.kernel(source, "twice")
    agree(3, function(wrap, see)
      local w = randn(3)
      local inner = wrap(tocha.fuse(function(x) return { (x * w + 1):tanh() } end))
      local f = wrap(function(x)
        twice({ grid = 1, block = 3 }, x)
        return inner(x)[1] + tocha.tensor({ 1, 2, 3 }, on) + tocha.arange(3):to(gpu, { non_blocking = true })
      end)
      for _ = 1, 4 do
        local x = randn(3)
        local deferred = tocha.fuse(function() return { w + x } end)()
        see(f(x))
        see(x)
        see(deferred[1])
      end
    end)
  end)

  it("is in order with non_blocking copies", function()
    agree(4, function(wrap, see)
      local total, later = randn(3), { non_blocking = true }
      local f = wrap(function(x) return total:add_(x) end)
      for _ = 1, 5 do
        total:copy_(tocha.randn(3):pin_memory(), later)
        local result = f(tocha.randn(3):pin_memory():to(gpu, later)):to("cpu", later)
        local before = total:to("cpu", later)
        see(before)
        see(result)
      end
    end)
  end)

  it("raises a failed check at the next wait, and then goes on", function()
    local rows = randn(3, 2)
    local f = graphed(function(ids) return F.embedding(ids, rows) end)
    local good, bad = tocha.tensor({ 2 }, on), tocha.tensor({ 4 }, on)
    times(3, f, good)
    for _ = 1, 2 do
      tocha.cuda.synchronize(gpu)
      f(bad)
      f(good)
      helpers.fails(function() tocha.cuda.synchronize(gpu) end, "embedding", "4 is out of range")
      helpers.same(rows[{ { 2, 2 } }], f(good))
    end
  end)

  it("names a wait and its line, and leaves all that came before it done", function()
    for name, wait in pairs {
      item = function(x) return x:sum():item() end,
      nonzero = function(x) return x:nonzero() end,
      tostring = function(x) return tostring(x) end,
      synchronize = function() return tocha.cuda.synchronize(gpu) end,
    } do
      local calls, waits = tocha.zeros(1, on), true
      local f = graphed(function(x)
        calls:add_(x:add_(1))
        if waits then wait(x) end
      end)
      f(tocha.zeros(1, on))
      local x = tocha.zeros(1, on)
      helpers.fails(function() f(x) end, "graphed_spec.lua", name .. ":", "cannot wait")
      assert.same({ 2, 1 }, { calls:item(), x:item() })
      waits = false
      times(3, f, x)
      assert.equal(11, calls:item())
    end
  end)

  it("refuses work that a replay could not repeat", function()
    local host, x = tocha.ones(2), randn(2)
    for cause, fn in pairs {
      ["a CPU tensor"] = function() return host:to(gpu) end,
      ["CPU tensor from outside"] = function() return x * 2, host:add_(1) end,
      ["draw on the CPU"] = function() return tocha.rand(2):to(gpu) end,
      ["generator's state"] = function() return x * 2, tocha.get_rng_state() end,
      ["address to other code"] = function() return (x * 2):data_ptr() end,
      ["cannot factorize"] = function() return tocha.linalg.qr(x:view(2, 1)) end,
    } do
      helpers.fails(function() times(2, graphed(fn)) end, "graphed_spec.lua", cause)
    end
    local yields = graphed(function() return coroutine.yield(x * 2) end)
    helpers.fails(function()
      times(4, coroutine.wrap(function() times(2, yields) end))
    end, "yield")
  end)

  it("keeps a bounded number of graphs, and gives their memory back", function()
    local function reserved()
      tocha.cuda.empty_cache()
      return tocha.cuda.memory_reserved(gpu)
    end
    local x, sizes = randn(2), {}
    local start = reserved()
    local f = graphed(function(n) return x * n end)
    for n = 1, 12 do
      times(2, f, n)
      sizes[n] = tocha.cuda.memory_allocated(gpu)
    end
    assert(sizes[8] > sizes[2] and sizes[12] <= sizes[8])
    f = nil -- luacheck: no unused
    assert.equal(start, reserved())
  end)
end)

helpers.with_gpus(2, "cuda.graphed", function(first, second)
  it("refuses a second GPU", function()
    local f = graphed(function(x) return x:to(second) end)
    helpers.fails(function() times(2, f, tocha.ones(2, { device = first })) end, "one GPU only", first, second)
  end)
end)

helpers.with_standin("cuda.graphed", function(standin, _, gpu)
  it("gives up its graphs before memory runs out", function()
    local x = tocha.ones(2, { device = gpu })
    local f = graphed(function() return tocha.empty(1 << 20, { device = gpu }):narrow(1, 1, 2):copy_(x) + 1 end)
    times(2, f)
    tocha.cuda.empty_cache()
    local memory = standin.set("memory", standin.memory_used(tonumber(gpu:match "%d+")) + (2 << 20))
    finally(function() standin.set("memory", memory) end)
    for _ = 1, 6 do
      tocha.empty(5 << 18, { device = gpu }):free()
      helpers.same(x + 1, f())
      helpers.same(x + 1, f())
    end
  end)

  it("is usable after the driver has refused a step of the recording", function()
    for _, call in ipairs { "cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuGraphLaunch", "cuLaunchKernel" } do
      local f, x = graphed(function(t) return t + 1 end), tocha.ones(2, { device = gpu })
      f(x)
      standin.fail(call, 1)
      helpers.fails(function() f(x) end, "CUDA failed")
      for _ = 1, 3 do
        helpers.same(x + 1, f(x))
      end
    end
  end)
end)
