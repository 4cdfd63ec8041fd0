local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local functional, alike, fails = tocha.autograd.functional, helpers.alike, helpers.fails

helpers.each_device("autograd.functional", function(device)
  local function T(values) return tocha.tensor(values, { device = device, dtype = "float64" }) end
  local function cubic(x, y) return (x ^ 3 * y):sum() end

  it("gives a Jacobian with the output's dimensions and then the input's", function()
    local matrix = T { { 1, 2 }, { 3, 4 }, { 5, 6 } }
    alike(matrix, tocha.no_grad(functional.jacobian, function(x) return matrix:matmul(x) end, T { 7, 8 }))
    alike({ 2, 3, 3, 2 }, functional.jacobian(function(x) return x.T end, matrix).shape)
    alike({ 0, 2 }, functional.jacobian(function(x) return x:narrow(1, 1, 0) end, T { 1, 2 }).shape)
    alike(T(6), functional.jacobian(tocha.square, T(3)))
  end)

  it("gives a block for each output and input, which is 0 where one does not depend on the other", function()
    local function pair(x, y) return x * y, x:sum() end
    local expected = { { T { { 3, 0 }, { 0, 3 } }, T { 1, 2 } }, { T { 1, 1 }, T(0) } }
    alike(expected, functional.jacobian(pair, { T { 1, 2 }, T(3) }))
    fails(function() functional.jacobian(pair, { T { 1, 2 }, T(3) }, { strict = true }) end, "jacobian", "input 2")
  end)

  it("gives a Hessian, which create_graph makes differentiable", function()
    local x = T({ 1, 2 }):requires_grad_()
    local blocks = functional.hessian(cubic, { x, T(3) }, { create_graph = true })
    alike({ { T { { 18, 0 }, { 0, 36 } }, T { 3, 12 } }, { T { 3, 12 }, T(0) } }, blocks, 1e-12)
    blocks[1][1]:sum():backward()
    alike(T { 18, 18 }, x.grad)
    alike(T { { 0, 0 }, { 0, 0 } }, functional.hessian(tocha.sum, x))
    assert.is_false(functional.hessian(cubic, { x, T(3) })[1][1].requires_grad)
    fails(function() functional.hessian(tocha.exp, x) end, "hessian", "one element")
  end)

  it("gives the function's value and the products with a vector", function()
    local function mix(x) return T({ { 1, 2 }, { 3, 4 }, { 5, 6 } }):matmul(x:square()) end
    local x, value = T { 1, 2 }, T { 9, 19, 29 }
    alike({ value, T { 12, 32 } }, { functional.vjp(mix, x, T { 1, 0, 1 }) })
    alike({ value, T { -6, -10, -14 } }, { functional.jvp(mix, x, T { 1, -1 }) })
    for _, product in ipairs { functional.hvp, functional.vhp } do
      alike({ T(27), { T { 21, -24 }, T(-9) } }, { product(cubic, { x, T(3) }, { T { 1, -1 }, T(1) }) }, 1e-12)
    end
    alike(T { 1, 1 }, (select(2, functional.vjp(tocha.sum, x))))
    fails(function() functional.jvp(mix, x, value) end, "jvp", "{2}", "{3}")
  end)
end)
