local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local agree, numbers = support.agree, support.numbers

before_each(function() tocha.manual_seed(3) end)

helpers.with_gpus(1, "indexing by a tensor on a GPU", function(gpu)
  it("gathers and scatters more elements than a grid has threads, in every size of element", function()
    local count = support.grid(gpu) // 49 * 7 + 318 -- of rows; no multiple of 7
    local rows = tocha.arange(count) * 7 % count + 1
    rows[{ { 1, -1, step = 2 } }]:sub_(count + 1)
    for _, dtype in ipairs { "bool", "int16", "float32", "float64" } do
      agree(gpu, dtype, function(x, positions)
        local y = tocha.zeros_like(x)
        y[positions] = x
        return y, x[positions], x.T[{ {}, positions }]
      end, numbers({ count, 7 }, dtype), rows)
    end
  end)

  for _, dtype in ipairs(helpers.float_dtypes) do
    it("adds up the " .. dtype .. " gradients of repeated positions, beside their neighbours", function()
      agree(gpu, dtype, function(x, positions, gradient)
        x:requires_grad_()[positions]:backward(gradient)
        return x.grad
      end, numbers({ 7 }, dtype), tocha.randint(1, 8, { 600 }), numbers({ 600 }, dtype, 1))
    end)
  end
end)
