-- Softmax, and the reductions beyond sums and extremes.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge

local AWKWARD = given {
  { 1.0, 3.0, 3.0, 1.0 },
  { 2.0, NAN, 5.0, 1.0 },
  { -INF, -INF, -INF, -INF },
  { 1.0, INF, -INF, 0.0 },
  { -INF, 0.0, -INF, 2.0 },
  { 0.0, 0.0, 0.0, 0.0 },
}
local HALVES = { float16 = 4e-3, bfloat16 = 3e-2 }

local function common(operation, ...)
  local function along(input, dim) return case(operation, input, { dim = dim }) end
  for _, dim in ipairs { 1, 2, -1, 4, ... } do
    along(some { 2, 4, 3 }, dim)
  end
  along(some { 2, 1 }, 2):skip("differences")
  along(some {}, 1):skip("differences")
  along(some { 2, 0 }, 1)
  along(some { 2, 0 }, 2)
  along(some({ 2, 70 }, "float64"), 2)
  along(some({ 2, 3 }, "int64"), 2)
  for _, dtype in ipairs { "float16", "bfloat16" } do
    along(some({ 2, 5 }, dtype), 2):tolerance(HALVES[dtype])
  end
  along(AWKWARD, 2):skip("gradients")
  along(AWKWARD, 1):skip("gradients")
end

for _, operation in ipairs { "softmax", "log_softmax" } do
  common(operation)
  case(operation, given { { -INF, 0.0, 2.0 }, { 1e8, 1e8, -1e8 } }, 2)
  case(operation, some({ 2, 3 }, "int64"), 2, "float32")
  case(operation, some { 2, 3 }, 1, { dtype = "float64" })
  for _, shape in ipairs { { 3 }, { 2, 3 }, { 2, 3, 2 }, { 2, 3, 2, 2 } } do
    case("nn.functional." .. operation, some(shape))
  end
  case("nn.functional." .. operation, some { 2, 3 }, { dim = 1, dtype = "float64" })
end

for _, operation in ipairs { "var", "std", "norm", "logsumexp", "nansum", "nanmean", "count_nonzero" } do
  common(operation, { 1, 3 }, { 2, 3 }, { 2, -2 })
  if operation ~= "logsumexp" then
    case(operation, some { 2, 3 })
    case(operation, some { 0 })
  end
  if operation ~= "count_nonzero" then case(operation, some { 2, 3 }, { dim = 2, keepdim = true }) end
end

for _, operation in ipairs { "var", "std" } do
  case(operation, some { 2, 3 }, false)
  case(operation, some { 2, 3 }, 2, false, true)
  case(operation, some { 2, 3 }, { unbiased = false })
  for _, correction in ipairs { 0, 1.5, -1 } do
    case(operation, some { 2, 3 }, 2, { correction = correction })
  end
  case(operation, some { 2, 3 }, 2, { correction = 4 }):skip("gradients")
  case(operation, some { 3 }, { correction = 0, unbiased = true }):raises("unbiased", "correction")
  case(operation, given { { 2.0, 2.0, 2.0 }, { 1.0, 2.0, 4.0 } }, 2)
  case(operation, given { 2281.5, 2281.25 }):tolerance { rtol = 1e-7 }
end

local WITH_ZEROS = given { { 0.0, -2.0, 2.0 }, { 0.0, 0.0, 0.0 }, { 1.0, -3.0, 0.5 } }
for _, p in ipairs { 0, 1, 2, 3, 1.5, 0.5, -1, INF, -INF, "fro" } do
  case("norm", some { 2, 3 }, p, 2)
  case("norm", WITH_ZEROS, p, 2)
  case("norm", some { 0 }, p)
  case("norm", given { 1.0, NAN, 2.0 }, p):skip("gradients")
end
case("norm", some { 2, 3 }, 3, { 1, 2 }, true, "float64")
case("norm", some({ 5 }, "float16", 100, 200), 3):tolerance(HALVES.float16):skip("gradients")
case("norm", some { 2, 2 }, "max"):raises("norm", '"fro" or "nuc"')

case("logsumexp", given { { 1e8, 1e8 }, { -1e30, -1e30 }, { -INF, 1.0 } }, 2):skip("gradients")
case("logsumexp", given { -INF, 1.0, 2.0 }, 1)

local GAPS = given { { 1.0, NAN, 2.0 }, { NAN, -4.0, NAN } }
for _, operation in ipairs { "nansum", "nanmean" } do
  case(operation, GAPS, 2)
  case(operation, GAPS, { dtype = "float64" })
end
case("nanmean", given { NAN, NAN }):skip("gradients")
case("count_nonzero", some({ 131 }, "bool"))
case("count_nonzero", given { -0.0, 1e-40, NAN })

for _, operation in ipairs { "cov", "corrcoef" } do
  for _, shape in ipairs { { 3, 5 }, { 2, 131 }, { 5 }, { 1, 4 }, { 2, 2, 2 } } do
    case(operation, some(shape))
  end
  for _, shape in ipairs { {}, { 2, 1 }, { 2, 0 }, { 0, 3 } } do
    case(operation, some(shape)):skip("gradients")
  end
  for _, dtype in ipairs { "float64", "int64", "bool" } do
    case(operation, some({ 2, 5 }, dtype))
  end
  case(operation, given { { 1.0, NAN, 3.0 }, { 2.0, 2.0, 2.0 }, { 1.0, 2.0, 4.0 } }):skip("gradients")
end

local COUNTS, IMPORTANCES = given { 1, 3, 0, 2 }, some({ 4 }, "float32", 0.5, 2)
case("cov", some { 2, 4 }, { correction = 0 })
case("cov", some { 2, 4 }, { correction = 9 }):skip("gradients")
case("cov", some { 2, 4 }, { fweights = COUNTS })
case("cov", some { 2, 4 }, { aweights = IMPORTANCES })
case("cov", some { 2, 4 }, { fweights = COUNTS, aweights = IMPORTANCES, correction = 2 })
case("cov", some { 2, 4 }, { fweights = IMPORTANCES }):raises("fweights", "integers")
case("cov", some { 2, 4 }, { aweights = COUNTS }):raises("aweights", "floats")
case("cov", some { 2, 3 }, { fweights = COUNTS }):raises("fweights", "3 observations")
case("cov", some { 2 }, { fweights = given { 2, -1 } }):raises("fweights", "negative")
case("cov", some { 2 }, { fweights = given { 0, 0 } }):raises("sum to zero")

for _, operation in ipairs { "var_mean", "std_mean" } do
  case(operation, some { 3, 4 }, 2)
  case(operation, some { 3, 4 }, false)
  case(operation, some { 2, 3, 4 }, { dim = { 1, 3 }, correction = 0, keepdim = true })
end
case("aminmax", some { 3, 4 })
case("aminmax", some { 3, 4 }, { dim = 2, keepdim = true })
case("aminmax", some({ 3, 4 }, "uint8"), { dim = 1 })
case("aminmax", some { 0 })
for _, p in ipairs { 2, 1, 2.5, math.huge } do
  case("dist", some { 3, 4 }, some { 4 }, p)
  case("renorm", some { 3, 4 }, p, 2, 1.7)
end
case("dist", some({ 3 }, "int64"), some({ 3 }, "int64")):raises("floating-point")
case("renorm", some { 3 }, 2, 1, 1):raises("at least 2 dimensions")
case("renorm", some { 3, 4 }, 0, 1, 1):raises("p must be above 0")
case("renorm", some { 3, 4 }, 2, 1, -1):raises("maxnorm")

return cases
