-- Special functions, the parts of floats, and PyTorch's other names for elementwise functions.
local inputs = require "spec.support.inputs"

local some, given, edges, edge_pairs = inputs.some, inputs.given, inputs.edges, inputs.edge_pairs
local case, cases = require("spec.support.family").new()

local FINITE_EDGES = given { 0 / 0, -2.5, -1.0, -0.0, 0.0, 1.0, 3.0 }

--- The error of PyTorch's trigamma.
local TRIGAMMA = 1e-8

local function are_finite(a, b) return a - a == 0 and b - b == 0 end

-- Each with an interval inside its domain. At infinities, some have a limit where PyTorch has NaN.
for _, row in ipairs {
  { "exp2", -4, 4 },
  { "deg2rad", -400, 400 },
  { "rad2deg", -4, 4 },
  { "sinc", -4, 4 },
  { "digamma", 0.2, 14 },
  { "erfinv", -0.95, 0.95 },
  { "logit", 0.05, 0.95 },
  { "i0", -12, 12, FINITE_EDGES },
  { "special.i1", -12, 12, FINITE_EDGES },
  { "special.i0e", -30, 30 },
  { "special.i1e", -30, 30 },
  { "special.entr", 0.1, 4 },
  { "special.erfcx", -2, 9 },
  { "special.ndtr", -3, 3 },
  { "special.ndtri", 0.05, 0.95 },
  { "special.log_ndtr", -9, 4 },
} do
  local operation, low, high, extremes = table.unpack(row)
  case(operation, some({ 2, 3 }, "float32", low, high))
  case(operation, some({ 131 }, "float64", low, high)):skip("gradients")
  case(operation, extremes or edges("float32")):skip("gradients")
  case(operation, some({}, "float64", low, high)):tolerance(operation == "digamma" and TRIGAMMA or nil)
  case(operation, some { 2, 0 })
  case(operation, some({ 4 }, "int64", 0, 3))
end
case("sinc", given { 0.0, 0.125, -0.5, 2.0 }):tolerance(1e-6)
case("special.i1", given { 0.0 })
case("special.i1e", given { 0.0 })
case("logit", some({ 9 }, "float32", -0.2, 1.2), 0.2)
case("logit", given { -0.5, 0.0, 1.0, 2.0 })

for n = 0, 4 do
  case("polygamma", n, some({ 5 }, "float64", 0.4, 12)):tolerance(TRIGAMMA)
  case("polygamma", n, some({ 5 }, "float64", -3.8, -3.2)):tolerance(TRIGAMMA)
end
case("polygamma", 2, given { 0, -1, 3 })
case("polygamma", -1, some { 2 }):raises("n must not be negative")
case("polygamma_", some({ 3 }, "float32", 1, 4), 2)
  :python("torch.Tensor.polygamma_")
  :lua(function(_, x, n) return x:polygamma_(n) end)

case("mvlgamma", some({ 2, 3 }, "float32", 1.2, 9), 3)
case("mvlgamma", some({}, "float64", 1, 9), 1)
case("mvlgamma", some({ 3 }, "int64", 2, 9), 2)
case("mvlgamma", some { 2 }, 0):raises("p must be at least 1")

for _, operation in ipairs { "frac", "positive", "frexp", "signbit", "isposinf", "isneginf" } do
  case(operation, some { 2, 3 })
  case(operation, some({ 5 }, "bfloat16"))
  case(operation, given { -1 / 0, -2.5, -0.0, 0.0, 1e-40, 1.0, 3e38, 1 / 0 }):skip("gradients")
  case(operation, some { 0 })
end
for _, operation in ipairs { "signbit", "isposinf", "isneginf" } do
  case(operation, edges("int8"))
  case(operation, edges("bool"))
end
case("frexp", given({ 5e-324, -1e-310, 1.7e308, 0 / 0 }, "float64")):skip("gradients")
case("frexp", given { 1 }):raises(":float()")
case("positive", given { true }):raises("bool")

for _, operation in ipairs { "copysign", "fmax", "fmin", "ldexp", "logaddexp", "logaddexp2", "rsub" } do
  case(operation, some({ 2, 3 }, "float32", 0.2, 4), some { 3 })
  case(operation, some({ 5 }, "float64", 0.2, 4), some({ 5 }, "float64"))
  case(operation, some({ 5 }, "bfloat16", 0.2, 4), some({ 5 }, "bfloat16")):skip("gradients")
  case(operation, some {}, some { 2, 0 })
end
for _, operation in ipairs { "fmax", "fmin", "logaddexp", "logaddexp2", "xlogy", "special.xlog1py" } do
  case(operation, edge_pairs("float32")):skip("gradients")
end
for _, operation in ipairs { "fmax", "fmin", "copysign", "ldexp", "rsub", "gcd", "lcm" } do
  case(operation, some({ 6 }, "int64"), some({ 6 }, "int64"))
end
case("fmax", given { 0 / 0, 1.0, 2.0 }, given { 1.0, 0 / 0, 2.0 })
case("copysign", edge_pairs("float32", are_finite))
case("copysign", some { 3 }, -2)
case("ldexp", edge_pairs("float32", are_finite))
case("rsub", some { 3 }, some { 3 }, { alpha = 2.5 })
case("rsub", some { 3 }, 2)
case("float_power", some({ 2, 3 }, "float64", 0.2, 4), some { 3 })
case("float_power", some({ 3 }, "float32", 0.2, 4), 0.1):skip("in-place")
case("float_power_", some { 3 }, 2):raises("float64", "float32")
case("float_power", 0.1, some { 3 })
case("gcd", given { 12, -18, 0, 0, 1 << 62 }, given { 18, 12, -5, 0, 3 << 60 })
case("lcm", given({ 12, -18, 0, 0 }, "int32"), given({ 18, 12, -5, 0 }, "int32"))
case("gcd", some { 2 }, some { 2 }):raises("integers")

for _, dtype in ipairs { "float32", "int64", "bool" } do
  case("heaviside", edge_pairs(dtype)):skip("gradients")
end

for _, dtype in ipairs { "float32", "float64", "float16", "bfloat16" } do
  case("nextafter", edge_pairs(dtype)):tolerance(0):skip("gradients")
  case("nextafter", some({ 9 }, dtype), some({ 9 }, dtype)):tolerance(0):skip("differences")
end

for _, operation in ipairs { "xlogy", "special.xlog1py" } do
  case(operation, some { 2, 3 }, some({ 3 }, "float32", 0.1, 4))
  case(operation, 2, some({ 3 }, "float64", 0.1, 4))
  case(operation, given { 0, 2 }, given { 0, 3 })
end

-- PyTorch has no gradient by the first operand of these.
for _, operation in ipairs { "igamma", "igammac" } do
  case(operation, some({ 131 }, "float64", 0.1, 15), some({ 131 }, "float64", 0, 20)):skip("gradients")
  case(operation, some({ 2, 3 }, "float32", 0.1, 9), some({ 3 }, "float32", 0, 9)):skip("gradients")
  case(operation, edge_pairs("float32", function(a, b) return a == a and b == b end)):skip("gradients")
  case(operation, 3.5, some({ 3 }, "float64", 0.5, 9)):python(
    ("lambda a, x: torch.%s(torch.tensor(a, dtype=x.dtype), x)"):format(operation)
  )
end
case("special.zeta", some({ 131 }, "float64", 1.1, 30), some({ 131 }, "float64", 0.1, 30)):skip("gradients")
case("special.zeta", given { 2, 3, 6 }, some({ 3 }, "float64", 0.5, 9))
case("special.zeta", given { 2, 3, 6 }, some({ 3 }, "float64", -4.8, -4.2))
case("special.zeta", edge_pairs("float32", are_finite)):skip("gradients")

local chances = some({ 3 }, "float32", 0.1, 0.9)
for name in ("absolute arccos arcsin arcsinh arctan arctanh fix negative"):gmatch("%S+") do
  case(name, chances)
end
for name in
  ("arctan2 divide greater greater_equal less less_equal multiply not_equal subtract true_divide"):gmatch("%S+")
do
  case(name, chances, chances)
end
for name in ("digamma erf erfc erfinv exp2 expit expm1 gammaln i0 log1p logit psi round sinc"):gmatch("%S+") do
  case("special." .. name, chances)
end
for name in ("gammainc gammaincc xlogy"):gmatch("%S+") do
  case("special." .. name, chances, chances):skip("gradients")
end
for name in ("log_softmax logsumexp softmax"):gmatch("%S+") do
  case("special." .. name, chances, -1)
end
case("arccosh", some({ 3 }, "float32", 1.2, 9))
case("clip", some { 5 }, -0.5, 0.5)
case("special.multigammaln", some({ 3 }, "float32", 1.2, 9), 2)
case("special.polygamma", 2, some({ 3 }, "float32", 1, 9))

return cases
