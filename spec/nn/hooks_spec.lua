local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, alike, fails = tocha.nn, helpers.alike, helpers.fails

local Product = nn.Module:extend("Product")
function Product.forward(_, a, factor, b) return a * factor * b, "more", a + b end

helpers.each_device("a module's hook", function(device)
  local function T(values) return tocha.tensor(values, { device = device, dtype = "float32" }) end

  it("sees and may replace the inputs or the outputs, in order, until it is removed", function()
    local module, log = Product(), {}
    local handles = {
      module:register_forward_pre_hook(function(_, args) return { args[1] + 1, args[2], args[3] } end),
      module:register_forward_pre_hook(function(_, args) return args[1] * 2, args[2], args[3] end, { prepend = true }),
      module:register_forward_hook(function(...) log = { ... } end),
      module:register_forward_hook(function(_, _, output) return -output end),
    }
    alike({ T(-150) }, { module(T(1), 10, T(5)) })
    assert.equal(module, table.remove(log, 1))
    alike({ { T(3), 10, T(5) }, T(150), "more", T(8) }, log)
    alike(T(50), (module:clone()(T(1), 10, T(5))))
    for _, handle in ipairs(handles) do
      handle:remove()
      handle:remove()
    end
    do
      local _ <close> = module:register_forward_hook(error)
    end
    alike({ T(50), "more", T(6) }, { module(T(1), 10, T(5)) })
    fails(function() module:register_forward_hook(1) end, "register_forward_hook", "a function")
  end)

  it("leaves a call its options when it replaces the inputs", function()
    local module = nn.TransformerEncoderLayer(4, 2, 8, 0, { device = device })
    local x = tocha.randn(3, 4, { device = device })
    local expected = module(-x, { is_causal = true })
    module:register_forward_pre_hook(function(_, args) return -args[1] end)
    helpers.same(expected, module(x, { is_causal = true }))
  end)

  it("gets the gradients of the inputs and the outputs in their places, and may replace the first", function()
    local module, a, b, seen = Product(), T(2):requires_grad_(), T(3):requires_grad_(), nil
    module:register_full_backward_hook(function(_, grad_input, grad_output)
      seen = { grad_input[1], grad_input[2] == nil, grad_input[3], grad_output[1], grad_output[3] }
      return { grad_input[1] * 2, nil, grad_input[3] }
    end)
    local product, _, sum = module(a, 10, b);
    (product * 2 + sum):backward()
    alike({ T(61), true, T(41), T(2), T(1) }, seen)
    alike({ T(122), T(41) }, { a.grad, b.grad })
  end)

  it("runs in the backward pass of a layer whose input needs no gradient", function()
    local layer, seen = nn.Linear(1, 1):to(device), {}
    layer:register_full_backward_hook(function(_, ...) table.insert(seen, { ... }) end)
    layer(T { 2 }):relu_():mul(0):sum():backward()
    alike({ { {}, { T { 0 } } } }, seen)
  end)

  it("is followed by cuda.graphed when it comes and goes", function()
    local layer, kept, handle = nn.ReLU(), nil, nil
    local run, results = tocha.cuda.graphed(function(x) return layer(x) end), {}
    for i = 1, 13 do
      if i == 4 then handle = layer:register_forward_hook(function(_, _, y) return -y end) end
      if i == 7 then handle:remove() end
      if i == 10 then layer:register_forward_hook(function(_, _, y) kept = y end) end
      results[i] = run(T(i)):item()
    end
    alike({ 1, 2, 3, -4, -5, -6, 7, 8, 9, 10, 11, 12, 13 }, results)
    alike(T(13), kept)
  end)

  it("does not keep its module alive", function()
    local alive = setmetatable({ nn.ReLU() }, { __mode = "v" })
    do
      local module = alive[1]
      module:register_forward_hook(function() return module end)
    end
    collectgarbage()
    collectgarbage()
    assert.is_nil(alive[1])
  end)
end)
