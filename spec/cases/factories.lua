-- Tensors made from sizes and numbers. The device under test is the default device while a case runs.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some = inputs.some
local case, cases = require("spec.support.family").new()

for _, operation in ipairs { "zeros", "ones" } do
  case(operation, 2, 3)
  case(operation, { 2, 0 })
  case(operation, {})
  case(operation, { 3, 1031 })
  case(operation, 2, -1)
  case(operation .. "_like", some { 2, 3 }):skip("method")
  case(operation .. "_like", some({}, "int8")):skip("method")
  case(operation .. "_like", some { 2 }, { dtype = "bool" }):skip("method")
end

for _, value in ipairs { 7, 2.5, true, -math.huge, 0 / 0, math.mininteger } do
  case("full", { 2 }, value)
end
case("full", {}, 1)
case("full", { 0, 2 }, 1.5)
case("full_like", some { 2, 3 }, 7):skip("method")
case("full_like", some({ 2 }, "int16"), 7, { dtype = "float64" }):skip("method")

local function filled(operation, ...)
  case(operation, ...)
    :lua(function(tocha, ...) return tocha[operation](...):fill_(1) end)
    :python(("lambda *sizes, **options: torch.%s(*sizes, **options).fill_(1)"):format(operation))
end
filled("empty", 2, 3)
filled("empty", { 0 }, { dtype = "int8" })
filled("empty_like", some({ 2, 3 }, "float64"))

for _, dtype in ipairs(compare.dtypes) do
  local options = { dtype = dtype }
  case("zeros", { 131 }, options)
  case("ones", { 131 }, options)
  case("full", { 2 }, 3, options)
  case("eye", 2, options)
  case("tensor", { { 0, 1 }, { 1, 1 } }, options)
  case("arange", 1, 8, 2, options)
  case("linspace", 0, 10, 5, options)
end

case("tensor", { 1, 2 })
case("tensor", { 1, 2.5 })
case("tensor", { true, false })
case("tensor", 2.5)
case("tensor", { {}, {} })
case("tensor", some { 2, 3 }):skip("method")
case("as_tensor", { 1, 2.5 })
case("as_tensor", some { 2, 3 }):skip("method")
case("as_tensor", some { 2, 3 }, { dtype = "float64" }):skip("method")

local STEPS = {
  { 5 },
  { 0 },
  { 2.5 },
  { -2, 3 },
  { 3, 3 },
  { 10, 0, -3 },
  { 0, 1, 0.1 },
  { 1, 1.3, 0.1 },
  { 0, 3.0 },
  { 0, 4099 },
  { -1, 1, 0.001 },
  { 1 << 60, (1 << 60) + 3 },
  { 0, 5, 0 },
  { 5, 0 },
  { 0, math.huge },
  { 0, 0 / 0 },
}
for _, arguments in ipairs(STEPS) do
  case("arange", table.unpack(arguments))
end
case("arange", 0, 1, 0.25, { dtype = "float64" })
case("arange", 0, 6, { step = 2 })

local INCLUSIVE = "lambda first, last, step=1: torch.tensor(range(first, last + (1 if step > 0 else -1), step)).long()"
for _, arguments in ipairs { { 1, 4 }, { 1, 1 }, { 1, 0 }, { 1, 6, 2 }, { 1, 7, 2 }, { 5, -1, -3 }, { 1, 4099 } } do
  case("range", table.unpack(arguments)):python(INCLUSIVE)
end
case("range", 0, 1, 0.25)
case("range", 1.5, 4)
case("range", 1, 4, 0)

for _, arguments in ipairs { { 0, 1, 5 }, { 3, -7, 4 }, { 2, 5, 1 }, { 2, 5, 0 }, { -1, 1, 1031 }, { 0, 1, -1 } } do
  case("linspace", table.unpack(arguments))
end
case("linspace", 0.1, 0.7, { steps = 2, dtype = "float64" }):tolerance(0)

for _, arguments in ipairs { { 3 }, { 2, 3 }, { 3, 2 }, { 1 }, { 0 }, { 2, 0 }, { 67 }, { -1 } } do
  case("eye", table.unpack(arguments))
end

for _, operation in ipairs { "new_zeros", "new_ones" } do
  case(operation, some({ 2 }, "int16"), 2, 3)
  case(operation, some { 2 }, {})
  case(operation, some { 2 }, { 2, 0 }, { dtype = "bool" })
  case(operation, some { 2 }, -1)
end
case("new_empty", some({ 2 }, "int8"), 3)
  :lua(function(_, t, size) return t:new_empty(size):fill_(1) end)
  :python("lambda t, size: t.new_empty(size).fill_(1)")
case("new_full", some({ 2 }, "float64"), { 3 }, 7)
case("new_full", some({ 2 }, "uint8"), { 3 }, 300):raises("300 does not fit in uint8")
case("new_tensor", some({ 2 }, "float64"), { { 1, 2 } })
case("new_tensor", some({ 2 }, "float64"), some { 3 })
case("new_tensor", some { 2 }, 3, { dtype = "int8" })
case("scalar_tensor", 2)
case("scalar_tensor", -5, { dtype = "int32" })
case("fill", some { 2, 3 }, 1.5)
case("fill", some({ 2 }, "int8"), 300):raises("300 does not fit in int8")

case("logspace", -2, 3, 6)
case("logspace", 0, 1, 7, 2, { dtype = "float64" })
case("logspace", 0, 9, 10, 5, { dtype = "int64" })
case("logspace", 1, 3, 1)
case("logspace", 1, 3, 0)
case("logspace", 1, 3, -1)

for _, operation in ipairs { "tril_indices", "triu_indices" } do
  for _, offset in ipairs { -9, -4, -2, 0, 1, 3, 9 } do
    case(operation, 4, 3, offset)
    case(operation, 2, 5, offset)
  end
  case(operation, 3, 3, { dtype = "int32" })
  case(operation, 0, 3)
  case(operation, 3, 0, 1)
  case(operation, -1, 3)
  case(operation, 3, 3, { dtype = "float32" }):raises("int32 or int64")
end

return cases
