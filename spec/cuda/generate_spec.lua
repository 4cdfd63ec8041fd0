local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local MAKERS = {
  { "arange", "int32", function(n, options) return tocha.arange(5, 5 + 3 * n, 3, options) end },
  { "linspace", "float32", function(n, options) return tocha.linspace(-1, 2, n, options) end },
  { "randint", "int64", function(n, options) return tocha.randint(-5, 1 << 40, { n }, options) end },
  { "rand", "float16", tocha.rand },
  { "rand", "float64", tocha.rand },
  { "randn", "float32", tocha.randn, 1e-5 },
  { "randn", "float64", tocha.randn, 1e-12 },
}

helpers.with_gpus(1, "a sequence made on a GPU", function(gpu)
  for _, maker in ipairs(MAKERS) do
    local name, dtype, make, tolerance = table.unpack(maker)
    it(("by %s in %s is the CPU's, across groups, blocks and the grid"):format(name, dtype), function()
      for _, n in ipairs { 1, 3, 5, 1025, 4 * support.grid(gpu) + 3 } do
        tocha.manual_seed(n)
        local expected = make(n, { dtype = dtype })
        tocha.manual_seed(n)
        helpers.close(expected, make(n, { dtype = dtype, device = gpu }), tolerance or 0, n .. " elements")
      end
    end)
  end
end)
