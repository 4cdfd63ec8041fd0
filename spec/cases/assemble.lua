-- NumPy's ways to join, split and turn tensors, and copies with a part replaced.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local matrix, block = some { 3, 4 }, some { 2, 4, 6 }

for _, name in ipairs { "hstack", "vstack", "row_stack", "dstack", "column_stack", "concat", "concatenate" } do
  case(name, { matrix, matrix })
  case(name, { some { 3 }, some({ 3 }, "float64") })
  case(name, { some {}, some { 1 } })
  case(name, { block, block })
  case(name, { some { 3 }, matrix })
  case(name, {})
end
case("concat", { matrix, matrix }, 2)

-- These take several tensors, and so are no methods.
local function of_several(...) return case(...):skip("method") end

for _, name in ipairs { "atleast_1d", "atleast_2d", "atleast_3d" } do
  for _, shape in ipairs { {}, { 2 }, { 2, 3 }, { 2, 1, 2, 1 } } do
    of_several(name, some(shape))
  end
  of_several(name, some {}, some { 2 }):sequence()
  case(name, { some { 2 } }):sequence()
end

of_several("broadcast_tensors", some { 3, 1 }, some({ 4 }, "int8"), some {}):sequence()
of_several("broadcast_tensors", matrix, some { 3 }):raises("{3, 4} and {3} do not broadcast")
case("broadcast_shapes", { 2, 1, 0 }, { 3, 1 }, 1):sequence()
case("broadcast_shapes", { 2 }, { 3 }):raises("broadcast_shapes", "{2} and {3}")
of_several("block_diag", matrix, some { 2, 2 })
of_several("block_diag", some {}, some({ 2 }, "int64"), some { 0, 2 }, some({ 2, 1 }, "float64"))
of_several("block_diag", matrix, block):raises("tensor 2", "{2, 4, 6}")
of_several("cartesian_prod", some { 3 }, some { 2 })
of_several("cartesian_prod", some { 2 }, some { 0 }, some { 2 })
of_several("cartesian_prod", some { 3 })
of_several("cartesian_prod", some { 3 }, matrix):raises("needs a vector")
for _, length in ipairs { 2, 1, 3, 5, -1 } do
  case("combinations", some { 4 }, length)
  case("combinations", some { 3 }, length, true)
end
case("combinations", some { 4 }, 0):skip("gradients")
case("combinations", some { 0 }, 2, true)
case("combinations", some { 200 }, 100):raises("too large")

case("swapaxes", block, 1, -1)
case("swapdims", block, 2, 3)
case("moveaxis", block, 1, 3)
case("ravel", matrix)
case("ravel", some {})
case("repeat", matrix, 2, 1, 2)
case("repeat", matrix, 2):raises("at least 2 repeats")
case("constant_pad_nd", matrix, { 1, -1, 0, 2 }, 1.5)
for _, size in ipairs { { 1, 1 }, { 4 }, { 3, 1 }, { 3, 4 }, {}, { 2 }, { 1, 3, 4 } } do
  case("sum_to_size", matrix, size)
end
case("sum_to_size", some({ 3, 4 }, "bool"), 4)

-- The other layouts are refused, since strides mean something else in them.
case("as_strided", some { 12 }, { 3, 2 }, { 2, 5 }, 1):skip("layouts")
case("as_strided", matrix, { 3, 3, 2 }, { 1, 1, 0 }):skip("layouts")
case("as_strided", matrix, { 0, 5 }, { 9, 9 }):skip("layouts")
case("as_strided", matrix, { 3, 4 }, { 4, 1 }, 1):raises("reaches outside", "12 elements")
case("as_strided", matrix, { 3 }, { math.maxinteger }):raises("reaches outside")
case("as_strided", matrix, { 3 }, { 1 }, -1):raises("reaches outside")
case("as_strided", matrix, { 3 }, { -1 }, 5):raises("negative")
case("as_strided", matrix, { 3 }, { 1, 1 }):raises("stride has 2")
case("as_strided", matrix, { 2 }, { 1 }):lua(function(_, t, ...) return t.T:as_strided(...) end):raises("contiguous")

case("split_with_sizes", matrix, { 1, 0, 3 }, 2):sequence()
for _, sections in ipairs { 3, 1, 6, 0, { 1, 3 }, { 3, 1 }, { -1, 9 }, {}, given { 1, 2 }, given(2) } do
  case("tensor_split", matrix, sections, 2):sequence():skip("expanded")
end
for _, name in ipairs { "hsplit", "vsplit", "dsplit" } do
  case(name, block, 2):sequence()
  case(name, block, { 1, 3 }):sequence()
  case(name, some { 4 }, 2):sequence()
  case(name, block, 5):raises("5 equal pieces")
end

for _, name in ipairs { "fliplr", "flipud", "rot90" } do
  case(name, matrix)
  case(name, some { 3 })
end
for turns = -2, 4 do
  case("rot90", block, turns, { 3, 1 })
end
case("rot90", block, 1, { 1 }):raises("2 dimensions")

case("diag_embed", matrix)
case("diag_embed", matrix, -1, 3, 1)
case("diag_embed", matrix, 0, 1, 1)
case("diagflat", some { 2, 2 }, 1)
case("diagflat", some {})
case("fill_diagonal_", matrix, 7)
case("fill_diagonal_", some { 8, 2 }, 7, true)
case("fill_diagonal_", some { 2, 2, 2 }, 7)
case("fill_diagonal_", block, 7):raises("must all be equal")
case("diagonal_scatter", matrix, some { 3 })
case("diagonal_scatter", block, some { 4, 1 }, 1, 3, 1)
case("diagonal_scatter", matrix, some { 1 }):raises("src has shape {1}", "{3}")
case("select_scatter", matrix, some { 3 }, 2, -2)
case("select_scatter", matrix, some { 3 }, 2, 5)
case("slice_scatter", matrix, some { 3, 4 })
case("slice_scatter", block, some { 2, 4, 2 }, 3, 2, 5, 2)
case("slice_scatter", matrix, some { 3, 4 }, 1, 1, 3, 0):raises("step must be at least 1")

case("nelement", matrix)
case("ndimension", matrix)
case("is_nonzero", given { 0.0 })
case("is_nonzero", given { { -2 } })
case("is_nonzero", matrix):raises("one element")

return cases
