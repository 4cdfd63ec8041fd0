-- Diagonals and triangles.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(0)

local wide, tall, batch = some { 3, 4 }, some { 4, 2 }, some { 2, 3, 3 }

for _, name in ipairs { "diagonal", "diag", "tril", "triu" } do
  case(name, wide)
  case(name, wide, 2)
  case(name, wide, -1)
  case(name, wide, 9)
  case(name, tall, -3)
  case(name, tall, -4)
  case(name, some { 0, 3 })
  case(name, some({ 2, 3 }, "int64"))
  case(name, some({ 3, 3 }, "bool"))
  case(name, some({ 2, 2 }, "float16"))
  case(name, given { { 0 / 0, math.huge }, { -math.huge, 0 / 0 } })
  case(name, some {}):raises("shape {}")
end

case("diagonal", batch)
case("diagonal", batch, 1, -1, 2)
case("diagonal", batch, { offset = -1, dim1 = 3, dim2 = 1 })
case("diagonal", batch, 0, 2, -2):raises("both dimension 2")
case("diagonal", wide, 0, 1, 3):raises("dimension 3")

case("diag", some { 3 })
case("diag", some { 2 }, 1)
case("diag", some { 2 }, { diagonal = -2 })
case("diag", some { 0 }, 2)
case("diag", batch):raises("a vector or a matrix", "{2, 3, 3}")
case("diag", some { 2 }, math.mininteger):raises("too large")
case("diag", some { 2 }, math.maxinteger):raises("too large")

for _, name in ipairs { "tril", "triu" } do
  case(name, batch, { diagonal = 1 })
  case(name, some { 2, 67, 131 }, -5)
  case(name, some { 3 }):raises("at least 2 dimensions")
end

return cases
