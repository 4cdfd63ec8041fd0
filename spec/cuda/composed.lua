-- Compares a fused operation on a GPU with its formula, composed in float64 on the CPU.
local assert = require "luassert"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local composed = {}

--- A half may be off by half a step of its own, and float32 by a few of the largest result's.
local TOLERANCES = {
  float16 = { 2 ^ -11, 2e-6 },
  bfloat16 = { 2 ^ -8, 2e-6 },
  float32 = { 0, 2e-6 },
  float64 = { 0, 1e-13 },
}

local function assert_close(expected, actual, label)
  local relative, of_largest = table.unpack(TOLERANCES[actual.dtype])
  local slack = of_largest * expected:nan_to_num(0, 0, 0):abs():max():item()
  local tolerance = { rtol = relative, atol = slack + (actual.dtype == "float16" and 2 ^ -25 or 0) }
  local found = actual:detach():cpu():double()
  if not tocha.allclose(found, expected, tolerance) then helpers.close(expected, found, tolerance, label) end
end

local function leaves_of(inputs, device, dtype)
  local leaves = {}
  for i, input in ipairs(inputs) do
    leaves[i] = input:to(device, dtype):detach():requires_grad_()
  end
  return leaves
end

--- Checks `fused(...)` of the inputs, and its gradients. `launches`, if given, are those of the two passes.
--- Returns the result.
function composed.agree(gpu, fused, formula, inputs, launches)
  local leaves, exact = leaves_of(inputs, gpu), leaves_of(inputs, "cpu", "float64")
  local y, gradients
  helpers.costs({ launches = launches and launches[1] }, function() y = fused(table.unpack(leaves)) end)
  local g = tocha.empty_like(y):copy_(tocha.randn(y.shape))
  helpers.costs(
    { launches = launches and launches[2] },
    function() gradients = tocha.autograd.grad({ y }, leaves, { g }) end
  )
  local expected = formula(table.unpack(exact))
  local label = ("%s {%s}"):format(inputs[1].dtype, table.concat(inputs[1].shape, ", "))
  assert_close(expected:detach(), y, label)
  for i, gradient in ipairs(tocha.autograd.grad({ expected }, exact, { g:cpu():double() })) do
    assert.equal(inputs[i].dtype, gradients[i].dtype)
    assert_close(gradient, gradients[i], label .. ", gradient " .. i)
  end
  return y
end

--- Checks the gradient that `create_graph` gives for the first input, and its own gradients.
function composed.agree_twice(gpu, fused, formula, inputs)
  local function slope_of(fn)
    return function(x, ...)
      local loss = fn(x, ...):square():sum()
      return tocha.autograd.grad({ loss }, { x }, { create_graph = true })[1]
    end
  end
  composed.agree(gpu, slope_of(fused), slope_of(formula), inputs)
end

return composed
