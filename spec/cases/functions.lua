-- The functions of analysis, one element at a time.
local inputs = require "spec.support.inputs"

local some, given, edges = inputs.some, inputs.given, inputs.edges
local case, cases = require("spec.support.family").new()

-- Each with an interval inside its domain.
local FUNCTIONS = {
  { "tan", -1.3, 1.3 },
  { "asin", -0.9, 0.9 },
  { "acos", -0.9, 0.9 },
  { "atan", -4, 4 },
  { "sinh", -4, 4 },
  { "cosh", -4, 4 },
  { "asinh", -4, 4 },
  { "acosh", 1.2, 9 },
  { "atanh", -0.9, 0.9 },
  { "expm1", -4, 4 },
  { "log1p", -0.8, 4 },
  { "log2", 0.2, 9 },
  { "log10", 0.2, 9 },
  { "erf", -3, 3 },
  { "erfc", -3, 3 },
  { "lgamma", 0.2, 14 },
  { "rsqrt", 0.2, 9 },
  { "reciprocal", 0.2, 9 },
  { "sigmoid", -6, 6 },
}

local EXTREMES = given { 1e-30, -1e-20, 1e-5, 0.99999, 1.00001, 9.0, -80.5, 88.0, 1e4, 1e20, -1e20 }

for _, row in ipairs(FUNCTIONS) do
  local operation, low, high = table.unpack(row)
  case(operation, some({ 2, 3 }, "float32", low, high))
  case(operation, some({ 131 }, "float64", low, high)):skip("gradients")
  case(operation, edges("float32"))
  case(operation, EXTREMES):tolerance({ rtol = 2e-6, atol = 1e-37 }):skip("gradients", "layouts")
  case(operation, some({}, "float32", low, high))
  case(operation, some { 2, 0 })
  case(operation, some({ 5 }, "float16", low, high)):skip("gradients")
  case(operation, some({ 4 }, "int64"))
  case(operation, edges("bool"))
  case(operation, edges("float64")):skip("gradients")
end

case("lgamma", some({ 9 }, "float64", -3.9, -3.1))
case("lgamma", some({ 131 }, "float64", -30, 30)):tolerance(1e-11)
case("lgamma", given({ 1.0, 2.0, 1 + 1e-9, 2 - 1e-9, 1e-310, -1e-300, 9.5, 10.0, 1e300, 1e308, -1e17 }, "float64"))
  :tolerance({ rtol = 1e-14 })
  :skip("gradients")

for _, operation in ipairs { "atan2", "hypot" } do
  case(operation, some { 2, 3 }, some { 3 })
  case(operation, some {}, some { 2, 0 })
  case(operation, some({ 131 }, "float64"), some({ 131 }, "float64"))
  case(operation, some({ 5 }, "bfloat16"), some({ 5 }, "bfloat16")):skip("gradients")
  case(operation, given { 3e30, 3e-30 }, given { 4e30, -4e-30 }):tolerance({ rtol = 2e-6 }):skip("gradients")
end
case("atan2", inputs.edge_pairs("float32"))
-- At the origin our gradient is 0, as a norm's is, and PyTorch's is NaN.
case("hypot", inputs.edge_pairs("float32", function(a, b) return a ~= 0 or b ~= 0 end))
case("hypot", inputs.edge_pairs("float32")):skip("gradients")
case("atan2", some({ 4 }, "int64"), some({ 4 }, "int32"))

return cases
