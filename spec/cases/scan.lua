-- Running reductions, differences and integrals.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given, edges = inputs.some, inputs.given, inputs.edges
local case, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge

-- One long line, long and short ones, and lines side by side, few and many.
local LARGE = { { { 70001 }, 1 }, { { 3, 4099 }, 2 }, { { 1031, 5 }, 2 }, { { 4099, 3 }, 1 }, { { 2, 131, 33 }, 2 } }

for _, operation in ipairs { "cumsum", "cumprod" } do
  for _, dim in ipairs { 1, 2, -1, 4 } do
    case(operation, some { 2, 5, 3 }, dim)
  end
  case(operation, some { 11 }, { dim = 1 })
  case(operation, some { 2, 1 }, 2)
  case(operation, some {}, 1)
  case(operation, some { 2, 0 }, 1)
  case(operation, some { 2, 0 }, 2)
  for _, dtype in ipairs(compare.dtypes) do
    local added = case(operation, some({ 2, 5 }, dtype), 2)
    if dtype == "bool" then added:skip("in-place") end
    if dtype == "float16" or dtype == "bfloat16" then added:tolerance(8 * compare.tolerance(dtype).rtol) end
  end
  case(operation, edges("int64"), 1)
  case(operation, some { 2, 3 }, 2, { dtype = "float64" }):skip("in-place")
  case(operation, some({ 2, 3 }, "int64"), 2, { dtype = "float32" })
  case(operation, some({ 9 }, "float32", 1, 90), 1, { dtype = "int8" }):skip("gradients", "in-place")
  case(operation, some { 2 }, 1, { dtype = "bool" }):raises(operation, "bool")
  case(operation, given { { 1.0, INF, 2.0, -INF, 0.0 }, { 2.0, 3.0, NAN, 1.0, 0.0 } }, 2):skip("gradients")
end

for _, shape_and_dim in ipairs(LARGE) do
  local shape, dim = table.unpack(shape_and_dim)
  case("cumsum", some(shape, "float32", 0, 2), dim):skip("layouts")
  case("cumprod", some(shape, "float64", 0.98, 1.02), dim)
    :tolerance({ rtol = 1e-9, atol = 1e-9 })
    :skip("layouts", "gradients")
end
case("cumsum", some({ 20001 }, "bool"), 1):skip("in-place", "layouts")
case("cumsum", some({ 4099 }, "float16", 0.5, 1.5), 1):skip("gradients")
case("cumprod", some({ 2, 131 }, "float64", 0.9, 1.1), 2)

local ZEROS = given { { 2.0, 0.0, 3.0, 4.0, 0.5 }, { 0.0, 2.0, 0.0, 4.0, 3.0 }, { 1.5, 2.0, 3.0, 0.0, 0.0 } }
case("cumprod", ZEROS, 1)
case("cumprod", ZEROS, 2)

case("diff", some { 2, 5 })
for _, order in ipairs { 0, 2, 4, 5, 9, -1 } do
  case("diff", some { 2, 5 }, order)
end
case("diff", some { 3, 2 }, 1, 1)
case("diff", some { 3, 2 }, { dim = 3 })
case("diff", some { 3, 2 }, 2, 1, some { 1, 2 }, some { 2, 2 })
case("diff", some { 3 }, { prepend = some({ 1 }, "float64") })
case("diff", some { 3 }, { append = some { 2 } })
case("diff", some { 3 }, { n = 0, append = some { 2 } })
case("diff", some { 3, 2 }, { append = some { 2, 2 } })
case("diff", some {})
case("diff", some { 0 })
case("diff", some { 0, 4 }, 2)
case("diff", edges("float32"))
case("diff", some({ 9 }, "bool"), 2)
case("diff", edges("uint8"))

for _, operation in ipairs { "cummax", "cummin", "logcumsumexp" } do
  case(operation, some { 3, 5 }, 2)
  case(operation, some { 3, 5 }, 1)
  case(operation, some {}, 1)
  case(operation, some { 2, 1 }, 2)
  case(operation, some { 2, 0 }, 2)
  case(operation, some({ 2, 5 }, "float16"), 2):tolerance(8 * compare.tolerance("float16").rtol)
  case(operation, some({ 4099 }, "float64"), 1):tolerance(1e-10):skip("layouts")
  case(operation, some({ 2, 3, 300 }, "float64"), 2):skip("layouts")
  case(operation, given { { -INF, -INF, 2.0, INF, INF, 0.0 }, { 2.0, 3.0, NAN, 1.0, NAN, INF } }, 2):skip("gradients")
end
for _, operation in ipairs { "cummax", "cummin" } do
  for _, dtype in ipairs { "bool", "uint8", "int32", "int64" } do
    case(operation, some({ 2, 37 }, dtype), 2)
  end
  case(operation, edges("int64"), 1)
  case(operation, given { 1.0, 1.0, 0.0, 2.0, 2.0, 0.0 }, 1)
end
case("logcumsumexp", given({ 1000.0, -1000.0, 1001.0, 3000.0 }, "float64"), 1):tolerance(1e-10)

local samples, coordinates = some { 4, 5 }, given { 0.0, 0.5, 2.0, 2.25, 4.0 }
for edge_order = 1, 2 do
  case("gradient", samples, { edge_order = edge_order }):sequence()
  case("gradient", samples, { spacing = { 2, 0.5 }, dim = { 2, 1 }, edge_order = edge_order }):sequence()
  case("gradient", samples, { spacing = { coordinates }, dim = 2, edge_order = edge_order })
    :sequence()
    :tolerance(1e-4)
    :skip("expanded")
  case("gradient", some({ 2 }, "int64"), { spacing = 2, edge_order = edge_order }):sequence()
end
case("gradient", samples, { edge_order = 3 }):raises("1 or 2")
case("gradient", samples, { spacing = { 1 } }):raises("each of 2 dimensions")
case("gradient", samples, { spacing = { coordinates }, dim = 1 }):raises("{5} do not fit dimension 1")

for _, operation in ipairs { "trapezoid", "cumulative_trapezoid" } do
  case(operation, samples)
  case(operation, samples, { dx = 0.25, dim = 1 })
  case(operation, samples, samples, { dim = 1 })
  case(operation, samples, coordinates)
  case(operation, some({ 2, 3 }, "int64"), some({ 3 }, "int64"))
  case(operation, some { 2, 1 })
  case(operation, some { 2, 0 }):skip("gradients")
  case(operation, samples, some { 4 })
  case(operation, samples, coordinates, { dx = 1 }):raises("not both")
end
case("trapz", samples)

return cases
