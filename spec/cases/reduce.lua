-- Reductions over some dimensions or all.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge
local TAKES_SEVERAL = { sum = true, mean = true, amax = true, amin = true, any = true, all = true }
local ROUNDS = { sum = true, mean = true, prod = true }

local AWKWARD = given {
  { 1.0, 3.0, 3.0, 1.0 },
  { 2.0, NAN, 5.0, NAN },
  { -INF, -INF, -INF, -INF },
  { INF, 0.0, -INF, INF },
  { 0.0, 2.0, 3.0, 4.0 },
  { 0.0, 2.0, 0.0, 4.0 },
}

-- Long rows, long columns, short rows, and a kept dimension between two reduced ones.
local LARGE = {
  { { 70001 }, 1 },
  { { 3, 4099 }, 2 },
  { { 4099, 3 }, 1 },
  { { 1031, 5 }, 2 },
  { { 5, 1031 }, 1 },
  { { 7, 33, 65 }, 2 },
  { { 17, 3, 131 }, { 1, 3 } },
}

local function shapes(operation, dtype)
  local block = some({ 2, 3, 2 }, dtype)
  case(operation, block)
  for _, dim in ipairs { 1, 2, -1, 4, -4 } do
    case(operation, block, dim)
  end
  case(operation, block, 2, true)
  case(operation, block, { dim = 1, keepdim = true })
  case(operation, some({ 2, 1 }, dtype), 2)
  case(operation, some({}, dtype))
  case(operation, some({}, dtype), 1)
  case(operation, some({}, dtype), -1, true)
  case(operation, some({ 0 }, dtype))
  case(operation, some({ 2, 0 }, dtype), 1)
  case(operation, some({ 2, 0 }, dtype), 2)
  if TAKES_SEVERAL[operation] then
    case(operation, block, { 1, 3 })
    case(operation, block, { -1, 2 }, { keepdim = true })
    case(operation, block, { 1, 2, 3 })
    case(operation, block, { 2, -2 })
  end
end

local function large(operation, dtype, low, high)
  for _, shape_and_dim in ipairs(LARGE) do
    local shape, dim = table.unpack(shape_and_dim)
    if TAKES_SEVERAL[operation] or type(dim) == "number" then
      local added = case(operation, some(shape, dtype, low, high), dim):skip("gradients")
      if ROUNDS[operation] then added:tolerance { rtol = dtype == "float64" and 1e-11 or 2e-6 } end
    end
  end
end

for _, operation in ipairs { "sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "any", "all" } do
  local is_logical = operation == "any" or operation == "all"
  shapes(operation, is_logical and "bool" or "float32")
  for _, dtype in ipairs(compare.dtypes) do
    -- PyTorch has no argmax or argmin of bool.
    local spelling = dtype == "bool"
      and operation:find("^arg")
      and ("lambda t, *dim: t.byte().%s(*dim)"):format(operation)
    case(operation, some({ 2, 5 }, dtype), 2):python(spelling)
    if not inputs.is_float(dtype) then case(operation, inputs.edges(dtype)):python(spelling) end
  end
  case(operation, AWKWARD, 2)
  case(operation, AWKWARD, 1)
  local whole = case(operation, AWKWARD)
  -- Among two zeros PyTorch's gradient is 0 without a look at the rest, where a product with NaN is NaN.
  if operation == "prod" then whole:skip("gradients") end
  case(operation, given { 1.0, 3.0, 3.0, 1.0 })
end

large("sum", "float32", 0, 2)
large("sum", "int8")
large("mean", "float64", 0, 2)
large("prod", "float64", 0.98, 1.02)
large("amax", "float32")
large("amin", "int32", -100000, 100000)
large("max", "int64", -100, 100)
large("min", "float64")
large("argmax", "float32")
large("argmin", "uint8", 0, 255)
large("any", "int16", 0, 0)
large("all", "int16", 0, 3000)

-- Halves accumulate in float32, and small integers in int64.
case("sum", some({ 4099 }, "float16", 0.5, 1.5))
case("sum", some({ 4099, 2 }, "bfloat16", 0.5, 1.5), 1)
case("mean", some({ 4099 }, "float16", 100, 200))
case("sum", some({ 4099 }, "bool"))
case("sum", some({ 4099 }, "uint8", 200, 255))

for _, operation in ipairs { "sum", "mean", "prod" } do
  case(operation, some { 2, 3 }, { dtype = "float64" })
  case(operation, some({ 2, 3 }, "int64"), 2, { dtype = "float32" })
  case(operation, some({ 2, 3 }, "float32", 1, 9), 1, { dtype = "int32" }):skip("gradients")
end
case("sum", some({ 131 }, "uint8"), { dtype = "uint8" })

case("max", some { 2, 3 }, some { 3 })
case("min", some { 2, 3 }, some { 3 })
case("argmax", some { 2, 3 }, { keepdim = true })

return cases
