-- Powers and exponentials of matrices, products of many, and equations in tensors.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(2e-4)

for _, n in ipairs { 0, 1, 2, 5 } do
  case("linalg.matrix_power", some { 2, 3, 3 }, n)
end
case("linalg.matrix_power", some { 2, 2 }, -3):skip("expanded")
case("linalg.matrix_power", some { 0, 0 }, 2)
case("matrix_power", given { { 1, 1 }, { 1, 0 } }, 50)
case("matrix_power", some { 2, 3 }, 2):raises("square", "{2, 3}")
case("matrix_power", given { { 1, 1 }, { 1, 0 } }, -1):raises("float32 or float64")

for _, shape in ipairs { { 3, 3 }, { 2, 2, 2 }, { 2, 1, 1 }, { 0, 0 } } do
  case("linalg.matrix_exp", some(shape))
end
case("matrix_exp", some({ 4, 4 }, "float64")):tolerance(1e-12)
case("matrix_exp", some({ 3, 3 }, "float64", -0.2, 0.2)):tolerance(1e-12)
case("matrix_exp", given { { { 0.0, 0.0 }, { 0.0, 0.0 } }, { { 0.0, 30.0 }, { -30.0, 0.0 } } })
case("matrix_exp", some({ 2, 2 }, "bfloat16")):raises("float32 or float64")
case("matrix_exp", some({ 33, 33 }, "float32", -0.5, 0.5))
case("matrix_exp", some { 3, 2 }):raises("square")

case("linalg.vander", some { 3 })
case("linalg.vander", some { 2, 3 }, { N = 4 })
case("linalg.vander", some({ 3 }, "int32"), { N = 2 })
case("linalg.vander", some { 3 }, { N = 0 }):raises("N must be at least 1")
case("linalg.diagonal", some { 2, 3, 4 })
case("linalg.diagonal", some { 2, 3, 4 }, { offset = 1, dim1 = 1, dim2 = 3 })

case("linalg.vecdot", some { 4 }, some { 4 })
case("linalg.vecdot", some { 2, 3 }, some { 3 })
case("linalg.vecdot", some { 2, 3 }, some { 2, 1 }, { dim = 1 })
case("linalg.vecdot", some { 2, 0 }, some { 2, 0 })
case("linalg.vecdot", some { 2 }, some({ 2 }, "float64")):raises("float32", "float64")

case("linalg.multi_dot", { some { 2, 3 }, some { 3, 2 } })
case("linalg.multi_dot", { some { 3 }, some { 3, 4 }, some { 4 } })
case("linalg.multi_dot", { some { 2, 4 }, some { 4, 1 }, some { 1, 3 }, some { 3, 3 }, some { 3 } })
case("linalg.multi_dot", { some { 2, 0 }, some { 0, 2 }, some { 2, 2 } })
case("linalg.multi_dot", { some { 2, 2 } }):raises("from 2")
case("linalg.multi_dot", { some { 2, 2 }, some { 2 }, some { 2, 2 } }):raises("tensor 2 has shape {2}")
case("linalg.multi_dot", { some { 2, 2 }, some { 2, 3 }, some { 2, 2 } }):raises("tensors 2 and 3")

case("linalg.tensorinv", some { 2, 2, 4 }):skip("expanded")
case("linalg.tensorinv", some { 4, 2, 2 }, 1):skip("expanded")
case("linalg.tensorinv", some { 2, 2, 4 }, 1):raises("(2 ~= 8)")
case("linalg.tensorsolve", some { 2, 2, 4 }, some { 2, 2 }):skip("expanded")
case("linalg.tensorsolve", some { 2, 4, 2 }, some { 4 }, { 1, 3 }):skip("expanded")
case("linalg.tensorsolve", some { 2, 2, 4 }, some { 3, 2 }):raises("do not fit")

return cases
