local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, F, linalg = tocha.nn, tocha.nn.functional, tocha.linalg
local HALF, FULL = "bfloat16", "float32"

local function image(t) return t:view(1, 1, 3, 3) end
local function labels(t) return tocha.tensor({ 1, 2, 3 }, { device = t.device }) end

-- A call of a half and a float32 matrix, then the dtype that it gives on the CPU and on a GPU.
-- stylua: ignore
local CALLS = {
  matmul = { function(_, f) return f:matmul(f) end, HALF, HALF },
  mm = { function(h, f) return tocha.mm(h:half(), f) end, HALF, HALF },
  bmm = { function(h, f) return h:unsqueeze(1):bmm(f:unsqueeze(1)) end, HALF, HALF },
  addmm = { function(h, f) return f:addmm(h, f) end, HALF, HALF },
  einsum = { function(h, f) return tocha.einsum("ij,jk", h, f) end, HALF, HALF },
  mv = { function(_, f) return f:mv(f[1]) end, FULL, HALF },
  linear = { function(_, f) return F.linear(f, f, { bias = f[1] }) end, HALF, HALF },
  conv1d = { function(h, f) return F.conv1d(h:view(1, 3, 3), f:view(1, 3, 3)) end, HALF, HALF },
  conv2d = { function(h, f) return F.conv2d(image(h), image(f), f[{ 1, { 1, 1 } }]) end, HALF, HALF },
  conv_transpose2d = { function(_, f) return F.conv_transpose2d(image(f), image(f)) end, HALF, HALF },
  attention = { function(h, f) return F.scaled_dot_product_attention(f, h, f, f) end, HALF, HALF },
  grouped_attention = {
    function(_, f) return F.scaled_dot_product_attention(image(f), image(f), image(f), { enable_gqa = true }) end,
    HALF, HALF,
  },
  cross_entropy = { function(h, f) return F.cross_entropy(h, labels(h), f[1]) end, FULL, FULL },
  soft_cross_entropy = { function(h) return F.cross_entropy(h, h) end, FULL, FULL },
  nll_loss = { function(h) return F.nll_loss(h, labels(h)) end, FULL, FULL },
  cdist = { function(h, f) return h:cdist(f) end, FULL, FULL },
  inv = { linalg.inv, FULL, FULL, unary = true },
  solve = { linalg.solve, FULL, FULL },
  prod = { tocha.prod, FULL, FULL, unary = true },
  dot = { function(h, f) return h[1]:dot(f[1]) end, FULL, FULL },
  dot_of_halves = { function(h) return h[1]:dot(h[1]) end, HALF, HALF },
  cross = { linalg.cross, FULL, FULL },
  scatter_add = { function(h, f) return h[1]:scatter_add(1, labels(h), f[1]) end, FULL, FULL },
  index_copy = { function(h, f) return h:index_copy(1, labels(h), f) end, FULL, FULL },
  cat = { function(h, f) return tocha.cat { h, f } end, FULL, FULL },
  power = { function(h) return h ^ 2 end, HALF, FULL },
  power_of_number = { function(h) return 2 ^ h end, HALF, FULL },
  softmax = { function(h) return F.softmax(h, 1) end, HALF, FULL },
  layer_norm = { function(h, f) return F.layer_norm(h, { 3 }, f[1], f[2]) end, HALF, FULL },
  group_norm = { function(h) return F.group_norm(h, 1) end, HALF, FULL },
  rms_norm = { function(h, f) return F.rms_norm(h, { 3 }, f[1]) end, HALF, HALF },
  batch_norm = { function(h, f) return F.batch_norm(h, nil, nil, f[1], f[2], true) end, HALF, HALF },
  interpolate = { function(h) return F.interpolate(image(h), 4) end, HALF, FULL },
  vector_norm = { linalg.norm, HALF, FULL, unary = true },
  trace = { tocha.trace, FULL, HALF, unary = true },
  quantile = { function(h) return h:quantile(0.5) end, FULL, HALF },
  reflection = { function(h) return F.pad(h, { 1, 1 }, "reflect") end, FULL, HALF },
  padding = { function(h) return F.pad(h, { 1, 1 }) end, HALF, HALF },
  in_place = { function(h) return h:clone():exp_():cumsum_(1) end, HALF, HALF },
  product_in_place = { function(_, f) return f:clone():addmm_(f, f) end, FULL, FULL },
  named_dtype = { function(h) return h:sum { dtype = "float16" } end, "float16", "float16" },
  doubles = { function(_, f) return f:double():matmul(f:double()):sum() end, "float64", "float64" },
  integers = { function(h) return labels(h):matmul(labels(h)):sum() end, "int64", "int64" },
}
for name in ("mse_loss l1_loss smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits"):gmatch("%S+") do
  CALLS[name] = { function(h) return F[name](h, h) end, FULL, FULL }
end
-- With no elements, a GPU compiles no kernel.
local WIDENED = "exp expm1 log log1p log2 log10 square reciprocal rsqrt asin acos tan sinh cosh sum norm"
for names, on_gpu in pairs { [WIDENED] = FULL, ["tanh sigmoid sqrt sin relu mean"] = HALF } do
  for name in names:gmatch("%S+") do
    CALLS[name] = { function(h) return tocha[name](h:narrow(1, 1, 0)) end, HALF, on_gpu }
  end
end
for name in ("cumsum cumprod logsumexp log_softmax pow"):gmatch("%S+") do
  CALLS[name] = { function(h) return h[name](h, 1) end, HALF, FULL }
end
for name in ("std amax"):gmatch("%S+") do
  CALLS[name] = { tocha[name], HALF, HALF, unary = true }
end

helpers.each_device("autocast", function(device)
  if device == helpers.gpus[2] then return end
  local other = device == "cpu" and "cuda" or "cpu"
  local function randn(...) return tocha.randn({ ... }, { device = device }) end
  local function weight(...) return randn(...):requires_grad_() end
  local function under(fn, ...) return tocha.autocast(device, HALF, fn, ...) end

  before_each(function() tocha.manual_seed(1) end)

  it("gives each operation the dtype of its list", function()
    local f = tocha.rand(3, 3, { device = device })
    local expected, found = {}, {}
    for name, call in pairs(CALLS) do
      expected[name] = call[device == "cpu" and 2 or 3]
      found[name] = under(call[1], f:to(HALF), not call.unary and f or nil).dtype
    end
    assert.same(expected, found)
  end)

  it("gives the values and gradients of casts that are written out", function()
    local x, w, b = weight(4, 5), weight(3, 5), weight(3)
    local function loss_of(y) return F.mse_loss(y, y:detach() * 0) + y:float():exp():sum() end
    local by_hand = loss_of(F.linear(x:to(HALF), w:to(HALF), b:to(HALF)):float())
    local loss = under(function() return loss_of(F.linear(x, w, b):float()) end)
    helpers.same(by_hand, loss)
    local expected = tocha.autograd.grad(by_hand, { x, w, b })
    local found = tocha.autocast(device, "float16", tocha.autograd.grad, loss, { x, w, b })
    for i = 1, 3 do
      helpers.same(expected[i], found[i])
    end
  end)

  it("does not round what it runs in float32", function()
    local h = (randn(5) + 20):half():requires_grad_()
    local y = tocha.autocast(device, "float16", tocha.exp, h)
    helpers.same(device == "cpu" and h:exp() or h:float():exp(), y)
    local squares = under(function() return h ^ 2 end)
    helpers.same(2 * h:detach(), tocha.autograd.grad(squares:sum(), h)[1])
  end)

  it("holds for each kind of device apart, and inherits its dtype", function()
    local x = randn(2, 2)
    assert.equal(FULL, tocha.autocast(other, x.matmul, x, x).dtype)
    assert.equal(device == "cpu" and HALF or "float16", tocha.amp.autocast(device, x.matmul, x, x).dtype)
    local _ <close> = tocha.autocast(device, "float16")
    local _ <close> = tocha.autocast(other, { enabled = false })
    assert.same({ true, false }, { tocha.is_autocast_enabled(device), tocha.is_autocast_enabled(other) })
    assert.equal(device ~= "cpu", tocha.is_autocast_enabled())
    local _ <close> = tocha.autocast(device, HALF, { enabled = false })
    assert.same({ FULL, HALF }, { x:matmul(x).dtype, tocha.get_autocast_dtype(device) })
    assert.equal(HALF, tocha.autocast(device, x.matmul, x, x).dtype)
  end)

  it("runs the layers that are written in Lua, with gradients in their parameters' dtype", function()
    local x = randn(3, 2, 4)
    for layer, inputs in pairs {
      [nn.MultiheadAttention(4, 2, { add_bias_kv = true })] = { x, x:to(HALF), x },
      [nn.MultiheadAttention(4, 2)] = { x, x, x, { need_weights = false, is_causal = true } },
      [nn.Conv1d(2, 2, 3, { padding = 1, padding_mode = "reflect" })] = { x },
      [nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(2), nn.LayerNorm(4), nn.Linear(4, 2))] = { x },
    } do
      local y = under(layer:to(device), table.unpack(inputs))
      assert.equal(HALF, y.dtype)
      y:sum():backward()
      for _, parameter in ipairs(layer:parameters()) do
        assert.equal(FULL, parameter.grad.dtype)
      end
    end
  end)

  it("runs a Function's backward as its forward ran, and a hook with none", function()
    local Product = tocha.autograd.Function {
      forward = function(ctx, a, b)
        ctx:save_for_backward(b)
        return a:matmul(b)
      end,
      backward = function(ctx, g) return g:matmul(ctx.saved_tensors[1].T) end,
    }
    local x, w = weight(2, 2), randn(2, 2)
    x:register_hook(function(g) return g:matmul(w) end)
    helpers.same(
      tocha.autograd.grad(under(x.matmul, x, w):sum(), x)[1],
      tocha.autograd.grad(under(Product, x, w):sum(), x)[1]
    )
    helpers.same(tocha.autograd.grad(x:matmul(w):sum(), x)[1], under(tocha.autograd.grad, Product(x, w):sum(), x)[1])
  end)

  it("sees each change of a weight inside a region", function()
    local layer, x = nn.Linear(3, 3, { bias = false }):to(device), tocha.eye(3, { device = device })
    local optimizer = tocha.optim.SGD(layer:parameters(), { lr = 1 })
    local _ <close> = tocha.autocast(device, HALF)
    for _, change in ipairs {
      function() tocha.no_grad(layer, x) end,
      function() optimizer:step() end,
      function() layer.weight.data[1]:mul_(3) end,
      function() layer:load_state_dict({ weight = randn(3, 3) }, { assign = true }) end,
      function() layer:half():float() end,
      function() tocha.autocast(device, "float16", layer, x) end,
      function() tocha.no_grad(tocha.einsum, "ij", layer.weight):zero_() end,
    } do
      change()
      optimizer:zero_grad()
      local y = layer(x)
      helpers.same(layer.weight.T:to(HALF), y)
      y:sum():backward()
      helpers.same(tocha.ones(3, 3, { device = device }), layer.weight.grad)
    end
  end)

  it("frees its casts when asked, and makes them again", function()
    local w = tocha.randn(64, 64, { device = device, requires_grad = true })
    local allocated = device == "cpu" and tocha.memory_allocated
      or function() return tocha.cuda.memory_allocated(device) end
    local _ <close> = tocha.no_grad()
    tocha.autocast(device:match("%a+"), function()
      local first = w:matmul(w)
      collectgarbage()
      local before = allocated()
      tocha.clear_autocast_cache()
      assert.equal(2 * w:numel(), before - allocated())
      helpers.same(first, w:matmul(w))
    end)
  end)

  it("refuses a dtype that is not a half or float32", function()
    helpers.fails(function() tocha.autocast(device, "int32") end, "autocast", "bfloat16", "int32")
    helpers.fails(function() tocha.autocast(device, "float64") end, "float64")
    helpers.fails(function() tocha.autocast(print) end, "device_type is missing")
    assert.is_false(tocha.is_autocast_enabled(device))
  end)
end)

helpers.with_gpus(1, "autocast's cache", function(gpu)
  local function allocated()
    collectgarbage()
    collectgarbage()
    return tocha.cuda.memory_allocated(gpu)
  end

  it("casts a weight once in a region, and frees the cast with the region or the weight", function()
    local x = tocha.ones(1, 64, { device = gpu, dtype = HALF })
    local w = tocha.ones(64, 64, { device = gpu, requires_grad = true })
    local before = allocated()
    tocha.autocast(gpu, HALF, function()
      helpers.costs({ launches = 1 }, F.linear, x, w)
      helpers.costs({ launches = 0 }, tocha.no_grad, F.linear, x, w)
      assert.equal(before + 64 * 64 * 2, allocated())
      F.linear(x, tocha.ones_like(w):requires_grad_())
      assert.equal(before + 64 * 64 * 2, allocated())
    end)
    assert.equal(before, allocated())
    tocha.autocast(gpu, HALF, { cache_enabled = false }, function()
      F.linear(x, w)
      assert.equal(before, allocated())
    end)
  end)

  it("casts a model's weights in one launch for 56, and their gradients too, with the same values", function()
    tocha.manual_seed(1)
    local model, x = nn.Sequential(), tocha.randn(2, 4, { device = gpu, dtype = HALF })
    for i = 1, 30 do
      model:append(nn.Linear(i % 2 == 0 and 3 or 4, i % 2 == 0 and 4 or 3, { device = gpu }))
    end
    local function step(net, options, keeps_gradients)
      if not keeps_gradients then net:zero_grad() end
      tocha.autocast(gpu, HALF, options, net, x):backward(x)
    end
    local plain, halves = model:clone(), model:clone():to(HALF)
    step(model)
    local launches = helpers.standin and helpers.standin.count(step, halves).launches or 0
    helpers.costs({ launches = launches + 4 }, step, model)
    step(plain, { cache_enabled = false })
    local seen
    for _, net in ipairs { model, plain } do
      net[7].weight:register_hook(function(g) return g * 2 end)
      net[1].bias:register_hook(function() seen = seen or net[30].weight.grad:clone() end)
      net[9].weight = net[11].weight
      step(net, { cache_enabled = net == model }, true)
    end
    helpers.same(model[30].weight.grad, seen)
    for i, parameter in ipairs(model:parameters()) do
      helpers.same(plain:parameters()[i].grad, parameter.grad)
    end
  end)

  it("is never stale in a graph, nor after one, inside a region that outlasts both", function()
    local function train(wrap)
      tocha.manual_seed(1)
      local model, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)):to(gpu), tocha.randn(2, 4, { device = gpu })
      local optimizer, seen = tocha.optim.SGD(model:parameters(), { lr = 0.1 }), {}
      local _ <close> = tocha.autocast(gpu, HALF)
      local step = wrap(function(input)
        optimizer:zero_grad()
        model(input):backward(input)
        optimizer:step()
      end)
      for i = 1, 5 do
        step(x)
        seen[i] = model(x):detach()
      end
      return tocha.stack(seen)
    end
    helpers.same(train(function(fn) return fn end), train(tocha.cuda.graphed))
  end)

  it("is not needed to widen an elementwise operation's input, which takes no launch", function()
    local x = tocha.ones(8, { device = gpu, dtype = HALF })
    helpers.costs({ launches = 1 }, tocha.autocast, gpu, tocha.rsqrt, x)
  end)
end)
