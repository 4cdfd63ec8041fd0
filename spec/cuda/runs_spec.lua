-- Large tensors move in runs of 128 bits where their lengths and addresses allow it, and by the element elsewhere.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional

before_each(function() tocha.manual_seed(7) end)

--- A dense copy that starts `skip` elements into its storage.
local function shifted(t, device, skip)
  local storage = tocha.empty({ t:numel() + skip }, { dtype = t.dtype, device = device })
  return storage[{ { skip + 1, -1 } }]:view(t.shape):copy_(t)
end

--- Compares `compute(x, g)` with the CPU's. `skips` shifts each of the two.
local function agree(gpu, dtype, shape, skips, compute)
  local x, g = tocha.randn(shape):to(dtype), tocha.randn(shape):to(dtype)
  local expected = { compute(x:clone(), g) }
  local actual = { compute(shifted(x, gpu, skips[1] or 0), shifted(g, gpu, skips[2] or 0)) }
  local label = ("%s, shifted by {%s}"):format(table.concat(shape, " x "), table.concat(skips, ", "))
  for i, tensor in ipairs(expected) do
    helpers.close(tensor, actual[i], nil, label)
  end
end

local function with_gradient(fn)
  return function(x, g)
    local y = fn(x:requires_grad_())
    return y:detach(), tocha.autograd.grad({ y }, { x }, { g })[1]
  end
end

helpers.with_gpus(1, "a large tensor on a GPU, whether or not it is made of aligned runs,", function(gpu)
  for _, dtype in ipairs(helpers.float_dtypes) do
    it("has the CPU's softmax and variance in " .. dtype, function()
      local softmax = with_gradient(function(x) return x:softmax(2) end)
      local function compute(x, g) return x:var(2), softmax(x, g) end
      agree(gpu, dtype, { 125, 136 }, {}, compute)
      agree(gpu, dtype, { 125, 133 }, {}, compute)
      agree(gpu, dtype, { 125, 136 }, { 1, 0 }, compute)
      agree(gpu, dtype, { 125, 136 }, { 0, 1 }, compute)
      agree(gpu, dtype, { 1, support.LARGE + 8 }, {}, compute)
    end)

    it("gathers and scatters rows of " .. dtype, function()
      local rows = tocha.arange(125) * 7 % 125 + 1
      rows[{ { 1, -1, step = 2 } }]:sub_(126)
      local function compute(x, g)
        g[rows] = x
        return g, x[rows], x[{ {}, { 1, -2 } }][rows], x[{ {}, { 1, 136 } }][rows]
      end
      agree(gpu, dtype, { 125, 144 }, {}, compute)
      agree(gpu, dtype, { 125, 137 }, {}, compute)
      agree(gpu, dtype, { 125, 144 }, { 1, 0 }, compute)
      agree(gpu, dtype, { 125, 144 }, { 0, 1 }, compute)
    end)
  end

  it("has the CPU's log_softmax", function()
    agree(gpu, "float32", { 125, 132 }, {}, with_gradient(function(x) return x:log_softmax(2) end))
  end)

  for _, dtype in ipairs { "float32", "float64" } do
    it("has the CPU's batch_norm in " .. dtype, function()
      local compute = with_gradient(function(x) return F.batch_norm(x, { training = true }) end)
      for _, shape in ipairs { { 25, 5, 132 }, { 125, 132 }, { 25, 5, 133 }, { 125, 133 } } do
        agree(gpu, dtype, shape, {}, compute)
      end
      agree(gpu, dtype, { 25, 5, 132 }, { 1, 0 }, compute)
      agree(gpu, dtype, { 125, 132 }, { 0, 1 }, compute)
    end)

    it("is filled with the CPU's random numbers in " .. dtype, function()
      for skip = 0, 1 do
        agree(gpu, dtype, { support.LARGE + 3 }, { skip }, function(x)
          tocha.manual_seed(1)
          return x:uniform_()
        end)
      end
    end)
  end
end)
