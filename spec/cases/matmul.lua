-- Products of vectors and matrices, and distances.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local SHAPES = {
  { { 2, 3 }, { 3, 4 } },
  { { 3 }, { 3 } },
  { { 2, 3 }, { 3 } },
  { { 3 }, { 3, 2 } },
  { { 1, 3 }, { 3, 1 } },
  { { 3, 1 }, { 1, 2 } },
  { { 2, 2, 3 }, { 2, 3, 2 } },
  { { 2, 2, 3 }, { 3, 2 } },
  { { 2, 3 }, { 2, 3, 2 } },
  { { 2, 2, 3 }, { 3 } },
  { { 3 }, { 2, 3, 2 } },
  { { 2, 1, 2, 3 }, { 3, 3, 1 } },
  { { 2, 0 }, { 0, 3 } },
  { { 0, 3 }, { 3, 2 } },
  { { 2, 3 }, { 3, 0 } },
  { { 0 }, { 0 } },
  { { 0, 2, 3 }, { 3, 2 } },
  { { 2, 2, 0 }, { 2, 0, 2 } },
  { { 2, 3 }, { 2, 3 } },
  { { 3 }, { 4 } },
  { { 2, 2, 3 }, { 3, 3, 2 } },
  { {}, { 3 } },
}
for _, shapes in ipairs(SHAPES) do
  case("matmul", some(shapes[1]), some(shapes[2]))
  case("matmul", some(shapes[1], "int64"), some(shapes[2], "int64"))
end

-- Past the sizes that have loops of their own, and past a GPU's tile.
local LARGE = {
  { { 8, 8 }, { 8, 8 } },
  { { 17, 33 }, { 33, 19 } },
  { { 65, 67 }, { 67, 35 } },
  { { 131, 67 }, { 67 } },
  { { 67 }, { 67, 131 } },
  { { 1031 }, { 1031 } },
  { { 3, 17, 33 }, { 3, 33, 19 } },
}
for _, shapes in ipairs(LARGE) do
  case("matmul", some(shapes[1], "float32", 0, 2), some(shapes[2], "float32", 0, 2)):tolerance(1e-5)
  case("matmul", some(shapes[1], "int32"), some(shapes[2], "int32"))
end

for _, dtype in ipairs(compare.dtypes) do
  case("matmul", some({ 2, 3 }, dtype), some({ 3, 2 }, dtype))
  case("matmul", some({ 2, 11, 21 }, dtype, 0, 1), some({ 21, 13 }, dtype, 0, 1))
end

case("matmul", given { { 0.0, 1.0 }, { math.huge, 1.0 } }, given { { 0 / 0, 1.0 }, { 1.0, 1.0 } })
case("matmul", given { { 1 << 60, 1 } }, given { 3, 1 })
case("matmul", given({ { 100, 100 } }, "int8"), given({ 2, 1 }, "int8"))
case("matmul", some({ 2500 }, "float16", 0.9, 1.1), some({ 2500 }, "float16", 0.9, 1.1))
case("matmul", some { 2, 3 }, some({ 3, 2 }, "float64")):raises("float32", "float64")

for _, dtype in ipairs { "float32", "float64", "float16", "int32", "uint8" } do
  case("dot", some({ 5 }, dtype), some({ 5 }, dtype))
  case("mv", some({ 2, 3 }, dtype), some({ 3 }, dtype))
  case("mm", some({ 2, 3 }, dtype), some({ 3, 2 }, dtype))
  case("bmm", some({ 2, 2, 3 }, dtype), some({ 2, 3, 2 }, dtype))
  case("outer", some({ 2 }, dtype), some({ 3 }, dtype))
  case("addmm", some({ 2, 2 }, dtype, 0, 2), some({ 2, 3 }, dtype, 0, 2), some({ 3, 2 }, dtype, 0, 2))
  case("trace", some({ 3, 3 }, dtype))
end
case("dot", some { 0 }, some { 0 })
case("dot", some { 2, 2 }, some { 2, 2 }):raises("1-d", "{2, 2}", "matmul")
case("dot", some { 2 }, some { 3 })
case("mv", some { 2, 0 }, some { 0 })
case("mv", some { 3 }, some { 3, 2 })
case("mm", some { 2, 2, 3 }, some { 3, 2 })
case("bmm", some { 0, 2, 3 }, some { 0, 3, 2 })
case("bmm", some { 1, 2, 3 }, some { 2, 3, 2 }):raises("batches", "matmul broadcasts")
case("outer", some({ 2 }, "int64"), some { 3 })
case("outer", inputs.edges "float32", given { 0.0, 2.0 })
case("outer", some { 2, 1 }, some { 3 }):raises("two vectors")
case("trace", some { 2, 4 })
case("trace", some { 0, 2 })
case("trace", some { 2, 2, 2 }):raises("needs a matrix")

for _, shape in ipairs { {}, { 4 }, { 2, 1 }, { 3 }, { 1, 2, 4 } } do
  case("addmm", some(shape), some { 2, 3 }, some { 3, 4 })
end
case("addmm", some { 2, 4 }, some { 2, 3 }, some { 3, 4 }, { beta = 0.5 })
case("addmm", some { 2, 4 }, some { 2, 3 }, some { 3, 4 }, { beta = -2, alpha = 1.5 })
case("addmm", some({ 2 }, "int64"), some({ 2, 3 }, "int64"), some({ 3, 2 }, "int64"), { beta = 2.0, alpha = -3 })
case("addmm", given { 0 / 0, math.huge }, some { 2, 3 }, some { 3, 2 }, { beta = 0 })
case("addmm", some { 2, 2 }, some { 2, 0 }, some { 0, 2 })
case("addmm", some { 1 }, some { 5, 3 }, some { 3, 1 })
case("addmm", some { 35 }, some({ 65, 67 }, "float32", 0, 2), some({ 67, 35 }, "float32", 0, 2)):tolerance(1e-5)
case("addmm", some({ 2 }, "float64"), some { 2, 3 }, some { 3, 2 }):raises("float32", "float64")

local EQUATIONS = {
  { "ij,jk->ik", { 2, 3 }, { 3, 4 } },
  { " i j , k j -> k i ", { 2, 3 }, { 4, 3 } },
  { "ba,aC", { 2, 3 }, { 3, 4 } },
  { "i,i", { 3 }, { 3 } },
  { "i,j", { 3 }, { 2 } },
  { "ii", { 3, 3 } },
  { "ii->i", { 3, 3 } },
  { "iji,jj->j", { 2, 3, 2 }, { 3, 3 } },
  { "iii->i", { 2, 2, 2 } },
  { "ji", { 2, 3 } },
  { "ijk->j", { 2, 3, 2 } },
  { "", {} },
  { ",i->i", {}, { 3 } },
  { "bi,bi->b", { 2, 3 }, { 2, 3 } },
  { "ij,ji->ij", { 2, 3 }, { 3, 2 } },
  { "bhqd,bhkd->bhqk", { 2, 2, 3, 2 }, { 2, 2, 2, 2 } },
  { "ijk,kjl->li", { 2, 3, 2 }, { 2, 3, 3 } },
  { "ia,jb->ji", { 2, 3 }, { 3, 2 } },
  { "...ij,...jk->...ik", { 2, 1, 2, 3 }, { 3, 3, 2 } },
  { "i...j,j...", { 2, 2, 3 }, { 3, 2 } },
  { "...i->i", { 2, 2, 3 } },
  { "i->...i", { 3 } },
  { "ij,jk->ik", { 2, 1 }, { 3, 2 } },
  { "ij,ij->ij", { 1, 3 }, { 1, 1 } },
  { "ij,jk,k->i", { 4, 3 }, { 3, 4 }, { 4 } },
  { "bn,anm,bm->ba", { 2, 3 }, { 2, 3, 2 }, { 2, 2 } },
  { "i,j,ij,i,j->", { 2 }, { 3 }, { 2, 3 }, { 2 }, { 3 } },
  { "ij,jk->ik", { 2, 0 }, { 0, 3 } },
  { "ij,j->i", { 2, 1 }, { 0 } },
  { "bij,bjk->bik", { 0, 2, 3 }, { 1, 3, 2 } },
}
local function einsum(equation, dtype)
  local operands = {}
  for i = 2, #equation do
    operands[i - 1] = some(equation[i], dtype)
  end
  return case("einsum", equation[1], table.unpack(operands))
end
for _, equation in ipairs(EQUATIONS) do
  einsum(equation, "float32")
end
for _, dtype in ipairs { "float64", "float16", "int64" } do
  einsum({ "ij,jk,k->i", { 2, 2 }, { 2, 2 }, { 2 } }, dtype)
  einsum({ "bi,bi->b", { 2, 4 }, { 2, 4 } }, dtype)
end
einsum({ "ij->j", { 2, 3 } }, "int32")
case("einsum", "i,j", some({ 2 }, "int64"), some { 3 })
case("einsum", "ij,j", { some { 2, 3 }, some { 3 } })
einsum({ "ij,jk", { 2, 3 } }):raises("2 operands, not 1")
einsum({ "ij", { 3 } }):raises("operand 1 has 2 subscripts", "{3}")
einsum({ "ij,jk", { 2, 3 }, { 4, 2 } }):raises("subscript j has size 4 in operand 2, but 3")
einsum({ "ii", { 1, 3 } }):raises("subscript i")
einsum({ "...,...", { 2 }, { 3 } }):raises("subscript ...")
einsum({ "i->ii", { 3 } }):raises("i is repeated")
einsum({ "i->j", { 3 } }):raises("j is in no operand")
einsum({ "i1", { 3, 3 } }):raises('at "1"')
einsum({ "...i...", { 3 } }):raises("at most one")
einsum({ "i->i->i", { 3 } }):raises("one result")

for _, p in ipairs { 0, 0.5, 1, 2, 3, math.huge } do
  case("cdist", some { 3, 4 }, some { 2, 4 }, p):skip("expanded")
  case("cdist", given { { 1.0, 2.0 }, { 0.0, 5.0 } }, given { { 1.0, 2.0 }, { 1.0, 7.0 } }, { p = p }):skip("expanded")
end
case("cdist", some { 2, 1, 3, 2 }, some { 2, 2, 2 })
case("cdist", some({ 2, 3, 2 }, "float64"), some({ 4, 2 }, "float64"), 1.5)
case("cdist", some { 3, 2 }, some { 2, 2 }, 2, "donot_use_mm_for_euclid_dist")
case("cdist", some { 30, 19 }, some { 41, 19 }):tolerance(1e-5)
case("cdist", given { { 0 / 0 }, { math.huge }, { 1.0 } }, given { { math.huge }, { 3.0 } }):skip("gradients")
case("cdist", some { 0, 2 }, some { 3, 2 })
case("cdist", some { 2, 0 }, some { 3, 0 })
case("cdist", some { 2, 3 }, some { 2, 4 }):raises("{2, 3}", "{2, 4}")
case("cdist", some { 2, 3 }, some { 2, 3 }, -1):raises("p must be 0 or more")
case("cdist", some({ 2, 3 }, "int64"), some({ 2, 3 }, "int64")):raises("floating-point")

return cases
