-- Scatters that reduce, flat positions, and the other writes by index or mask.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge

local matrix, source = some { 4, 3 }, some { 5, 3 }
local index, rows = some({ 5, 3 }, "int64", 1, 3), some({ 5 }, "int64", 1, 3)
local groups = given { 1, 1, 2, 2, 2, 3, 4, 4 }

for _, reduce in ipairs { "amax", "prod", "mean", "sum", "amin" } do
  case("scatter_reduce", matrix, 1, index, source, reduce)
end
for _, reduce in ipairs { "amax", "prod", "mean", "sum", "amin" } do
  for _, include_self in ipairs { true, false } do
    local options = { include_self = include_self }
    case("scatter_reduce", matrix, -1, some({ 2, 2 }, "int64", 1, 3), source, reduce, options)
    case("scatter_reduce", some {}, 1, given(1), some {}, reduce, options)
    case("scatter_reduce", matrix, 1, some({ 0, 3 }, "int64", 1, 3), source, reduce, options)
    local zeros_and_ties = given { 0.0, 2.0, 0.0, 0.0, 3.0, 2.0, 3.0, 3.0 }
    case("scatter_reduce", given { 1.5, 0.5, 4.0, 2.5, 0.0 }, 1, groups, zeros_and_ties, reduce, options)
    case(
      "scatter_reduce",
      given { 1.0, 1.0, NAN, 1.0 },
      1,
      groups,
      given { NAN, 1, 2, INF, 3, 2, -INF, 1 },
      reduce,
      options
    ):skip("gradients")
  end
  for _, dtype in ipairs(compare.dtypes) do
    if dtype ~= "bool" or reduce ~= "mean" then
      local added =
        case("scatter_reduce", some({ 4, 3 }, dtype), 1, index, some({ 5, 3 }, dtype), reduce, { include_self = false })
      if dtype:find("float16") then added:tolerance(4 * compare.tolerance(dtype).rtol) end
      if reduce == "mean" and dtype:find("8") then added:skip("expanded") end
    end
  end
  local near_one = some({ 301, 37 }, "float64", 0.9, 1.1)
  local crowded = some({ 301, 37 }, "int64", 1, 4)
  case("scatter_reduce", some({ 5, 37 }, "float64"), 1, crowded, near_one, reduce):tolerance(1e-10)
end
case("scatter_reduce", matrix, 1, index, source, "max"):raises('"amax"')
case("scatter_reduce", matrix, 1, given { { 5 } }, source, "amax"):raises("5")
case("scatter_reduce", matrix, 1, index, some({ 5, 3 }, "float64"), "amax"):raises("dtypes")
for _, reduce in ipairs { "add", "multiply" } do
  case("scatter", matrix, 1, index, source, { reduce = reduce })
  case("scatter", matrix, 1, index, 2.5, { reduce = reduce })
  case("scatter", some({ 4, 3 }, "int64"), 1, index, 2.5, { reduce = reduce }):raises("2.5", "int64")
end

case("index_fill", matrix, 1, given { 3, 1, 3 }, 1.5)
case("index_fill", matrix, 2, given { 3, 1, 3 }, some {})
case("index_fill", some {}, 1, given { 1 }, 2)
case("index_fill", matrix, 1, rows, some { 3 }):raises("0-d tensor")
case("index_put", matrix, { rows }, source, true)
case("index_put", matrix, { given { 4, 1 }, given { 2, 2 } }, some { 2 }):skip("expanded")
case("index_put", matrix, { given { true, false, true, false } }, some { 3 }, true)
case("index_put", matrix, {}, some {}):raises("from 1 to 16 tensors")

local flat = some({ 5, 3 }, "int64", 1, 4)
case("take", matrix, flat)
case("take", some {}, given { 1, -1 })
case("take", matrix, given { 13 })
case("put", matrix, flat, source, true)
case("put", matrix, given { { 12 }, { 2 } }, some { 2 }):skip("expanded")
case("put", matrix, flat, matrix):raises("an element for each")
case("unravel_index", some({ 2, 5 }, "int64", 1, 24), { 2, 3, 4 }):sequence()
case("unravel_index", given(3, "uint8"), 5):sequence()
case("unravel_index", given { 7 }, { 2, 3 }):raises("7")

local mask = some({ 4, 3 }, "bool")
case("masked_scatter", matrix, mask, some { 4, 3 })
case("masked_scatter", matrix, given { true, false, true }, source)
case("masked_scatter", some { 3 }, mask, source):skip("in-place")
case("masked_scatter", matrix, given(false), some { 0 })
case("masked_scatter", matrix, given(true), some { 11 })
case("masked_scatter", matrix, given(true), some { 0 }):raises("12 true elements")
case("argwhere", mask)
for _, size in ipairs { 20, 3, 0, -1 } do
  case("nonzero_static", mask, { size = size })
end
case("nonzero_static", given { 0.0, NAN, 2.0 }, { size = 3, fill_value = -7 })
case("nonzero_static", some { 0, 2 }, { size = 1 })

return cases
