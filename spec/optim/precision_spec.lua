local helpers = require "spec.support.helpers"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local optim, same, close = tocha.optim, helpers.same, helpers.close

helpers.each_device("an optimizer's precision", function(device)
  if device == helpers.gpus[2] then return end

  local function step(optimizer, x, gradients)
    for _, gradient in ipairs(gradients) do
      x.grad = tocha.full_like(x, gradient)
      optimizer:step()
    end
    return x
  end

  --- A weight of 1 after a step for each gradient.
  local function stepped(name, settings, dtype, gradients)
    local x = tocha.ones(1, { dtype = dtype, device = device, requires_grad = true })
    local optimizer = optim[name]({ x }, settings)
    return step(optimizer, x, gradients), optimizer
  end

  local function repeated(gradient, count) return tocha.full({ count }, gradient, { dtype = "float64" }):totable() end

  for _, case in ipairs(runs.optimizers) do
    it("makes a half under " .. case.label .. " the float32 weight, rounded once", function()
      local wide = runs.train(runs.start(case, "float32", device), 1, 12)
      for _, dtype in ipairs { "float16", "bfloat16" } do
        local half = runs.train(runs.start(case, dtype, device), 1, 12)
        same(wide.model.a:to(dtype), half.model.a)
        for name, value in pairs(half.optimizer.state[half.model.a]) do
          same(name == "master_weight" and wide.model.a or wide.optimizer.state[wide.model.a][name], value, name)
        end
      end
    end)
  end

  it("gives float32 the steps of float64 where they are divided by the gradient's size, whatever that is", function()
    for _, case in ipairs { table.unpack(runs.optimizers, 3, 6) } do
      for _, gradients in ipairs { { 2e19, 1 }, { 1e30, 1e25, -1e33, 1 }, { 3e38, 3e38, -3e38 }, { 1e4, 1e-30 } } do
        local expected = stepped(case[1], case[2], "float64", gradients):totable()
        close(expected, stepped(case[1], case[2], "float32", gradients), nil, case.label)
      end
    end
  end)

  it("takes Adagrad's steps when its sum is beyond its dtype", function()
    for _, gradients in ipairs { { 2e19, 1 }, { 1.5e19, 1.5e19, 1e19 }, { 1e30, -1e33, 1e33 }, { 3e38, -1e38 } } do
      local expected = stepped("Adagrad", {}, "float64", gradients):float()
      close(expected, stepped("Adagrad", {}, "float32", gradients))
    end
    close({ 1 - 0.01 * (1 + 0.8) }, stepped("Adagrad", {}, "float64", { 3e200, 4e200 }))
    assert.is_true(stepped("Adagrad", {}, "float32", repeated(3e38, 4)):isfinite():item())
  end)

  it("keeps steps that are too small for a half", function()
    close({ 0.9 }, stepped("AdamW", { lr = 1e-3 }, "bfloat16", repeated(1, 100)), 0.002)
    close({ 0.99833 }, stepped("Adam", {}, "float16", { 1e-3, 0 }), 3e-4)
  end)

  it("takes what the program writes to a half between steps, and keeps the rest", function()
    local x = tocha.ones(20003, { dtype = "bfloat16", device = device, requires_grad = true })
    local optimizer = optim.SGD({ x }, 1e-3)
    step(optimizer, x, { 1 })
    x.data[2] = 0
    step(optimizer, x, { 1 })
    same(tocha.tensor({ 0.998, -0.001, 0.998 }):bfloat16():totable(), { x:item(1), x:item(2), x:item(-1) })
    assert.is_true(x:item(1) < 1)
  end)

  it("comes back from a mean of squares beyond its dtype", function()
    for dtype, vast in pairs { float32 = 1e25, float64 = 1e200 } do
      close({ 0.99833 }, stepped("Adam", {}, dtype, { vast, 1 }), 1e-5)
      local x, optimizer = stepped("Adam", { betas = { 0, 0 } }, dtype, { vast, 1e4, 0.5 })
      close({ 0.997 }, x, 1e-6)
      same({ 0.25 }, optimizer.state[x].exp_avg_sq)
    end
  end)

  it("gives the neighbours of a vast gradient the bits that they would have without it", function()
    local function after(middle)
      local x = tocha.linspace(-1, 1, 2001, { device = device }):requires_grad_()
      local optimizer = optim.Adam { x }
      for _ = 1, 3 do
        x.grad = x:detach() * 3
        x.grad[1001] = middle
        optimizer:step()
      end
      x.data[1001] = 0
      return x
    end
    same(after(1), after(1e30))
  end)

  it("keeps such a mean through a change of dtype", function()
    local x, narrow = stepped("Adam", {}, "float32", { 1e30 })
    local y, wide = stepped("Adam", {}, "float64", {})
    wide:load_state_dict(narrow:state_dict())
    close({ 1e57 }, wide.state[y].exp_avg_sq, 1e-6)
    narrow:load_state_dict(wide:state_dict())
    close({ 0.99833 }, step(narrow, x, { 1 }), 1e-5)
  end)

  it("follows the variance of a steady gradient in centered RMSprop", function()
    local expected = 1
    for t = 1, 40 do
      expected = expected - 0.01 * 3.3 / (3.3 * math.sqrt(0.5 ^ t * (1 - 0.5 ^ t)) + 1e-8)
    end
    close({ expected }, stepped("RMSprop", { alpha = 0.5, centered = true }, "float32", repeated(3.3, 40)), 1e-4)
  end)

  it("stays finite with no eps, where a gradient or its square is 0", function()
    for _, name in ipairs { "Adam", "RMSprop" } do
      close({ 1 }, stepped(name, { eps = 0 }, "float32", { 0, 1e-30 }))
    end
  end)
end)

helpers.each_device("clipping", function(device)
  local function with_gradient(values, dtype)
    local x = tocha.zeros(#values, { dtype = dtype, device = device, requires_grad = true })
    x.grad = tocha.tensor(values, { dtype = dtype, device = device })
    return x
  end

  it("scales gradients whose norm is beyond their dtype", function()
    for dtype, large in pairs { float16 = 60000, bfloat16 = 3e38, float32 = 3e38, float64 = 1e200 } do
      for order, each in pairs { [1] = 1 / 3, [2] = 3 ^ -0.5, [3] = 3 ^ (-1 / 3), [math.huge] = 1 } do
        local x, y = with_gradient({ large, large }, dtype), with_gradient({ large }, dtype)
        tocha.nn.utils.clip_grad_norm_({ x, y }, 1, order)
        close({ each, each, each }, tocha.cat { x.grad, y.grad }, nil, dtype .. " " .. order)
      end
    end
  end)

  it("gives the norm of halves in float32, and rounds each gradient once", function()
    local x = with_gradient({ 60000, 60000, 1 }, "float16")
    local norm = tocha.nn.utils.clip_grad_norm_(x, 0.01)
    close(tocha.tensor(60000 * 2 ^ 0.5), norm:cpu())
    same((tocha.tensor { 60000, 60000, 1 } * (0.01 / norm:item())):half(), x.grad:cpu())
  end)

  it("scales no gradient if it cannot write one", function()
    local x, y = with_gradient({ 3, 4 }, "float32"), with_gradient({ 1, 1 }, "float32")
    y.grad = tocha.ones(1, { device = device }):expand(2)
    helpers.fails(function() tocha.nn.utils.clip_grad_norm_({ x, y }, 1) end, "gradient 2", "expanded")
    same({ 3, 4 }, x.grad)
  end)

  it("counts a parameter that is listed twice once, and only measures under a limit of infinity", function()
    local x, y = with_gradient({ 3, 4 }, "float32"), with_gradient({ 1, math.huge }, "float32")
    same(5, tocha.nn.utils.clip_grad_norm_({ x, x }, 1))
    close({ 0.6, 0.8 }, x.grad)
    same(math.huge, tocha.nn.utils.clip_grad_norm_(y, math.huge))
    same({ 1, math.huge }, y.grad)
  end)
end)
