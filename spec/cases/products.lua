-- The products that are composed from matmul and mul.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

for _, call in ipairs {
  { "addmv", { 3 }, { 3, 4 }, { 4 } },
  { "addr", { 3, 4 }, { 3 }, { 4 } },
  { "baddbmm", { 2, 3, 5 }, { 2, 3, 4 }, { 2, 4, 5 } },
  { "addbmm", { 3, 5 }, { 2, 3, 4 }, { 2, 4, 5 } },
} do
  local name, addend, a, b = table.unpack(call)
  case(name, some(addend), some(a), some(b))
  case(name, some(addend), some(a), some(b), { beta = 0.5, alpha = -2 })
  case(name, given { 0 / 0 }, some(a), some(b), { beta = 0 }):skip("in-place")
  case(name, some {}, some(a), some(b)):skip("in-place")
  case(name, some(addend, "int64"), some(a, "int64"), some(b, "int64"), { beta = 2, alpha = 3 })
  case(name, some(addend, "int64"), some(a, "int64"), some(b, "int64"), { beta = 0.5 }):raises("0.5", "int64")
  case(name, some(addend, "int64"), some(a, "int64"), some(b, "int64"), { alpha = 1.5 }):raises("1.5", "int64")
  case(name, some(addend, "float16"), some(a, "float16"), some(b, "float16"), { alpha = 0.5 }):tolerance(1e-2)
  case(name, some { 7 }, some(a), some(b)):raises("{7} does not broadcast")
  case(name, some(addend), some { 1, 1, 1, 1 }, some(b)):raises("{1, 1, 1, 1}")
end
case("addr", some({ 3, 4 }, "bool"), some({ 3 }, "bool"), some({ 4 }, "bool"))
case("addbmm", some { 3, 5 }, some { 2, 3, 4 }, some { 1, 8, 5 }):raises("do not fit")

case("ger", some { 3 }, some { 4 })
case("inner", some { 3, 4 }, some { 5, 4 })
case("inner", some { 2, 3, 4 }, some { 4 })
case("inner", some {}, some { 4 })
case("inner", some { 3 }, some { 1 }):raises("{3} and {1} differ")

case("tensordot", some { 2, 3, 4 }, some { 3, 4, 5 })
case("tensordot", some { 2, 3, 4 }, some { 4, 5, 2 }, { { 3, 1 }, { 1, -1 } })
case("tensordot", some { 2, 1 }, some { 3, 2 }, { dims = 1 })
case("tensordot", some { 2 }, some { 3 }, { dims = 0 })
case("tensordot", some { 2, 0 }, some { 0, 3 }, { dims = 1 })
case("tensordot", some { 2, 3 }, some { 3, 2 }):raises("dimension 1 of shape {2, 3}")
case("tensordot", some { 2 }, some { 2 }):raises("2 dimensions")
case("tensordot", some { 2, 2 }, some { 2, 2 }, { { 1 }, { 1, 2 } }):raises("but 2 of the other")

case("kron", some { 2, 3 }, some { 4, 5 })
case("kron", some({ 3 }, "int64"), some { 2, 1, 2 })
case("kron", some {}, some { 2 })
case("kron", some { 2, 0 }, some { 2, 2 })

case("cross", some { 4, 3 }, some { 4, 3 })
case("cross", some { 3, 3 }, some { 3, 3 })
case("cross", some { 3, 3 }, some { 1, 3 }, 2)
case("cross", some { 4 }, some { 4 }):raises("size 3")

return cases
