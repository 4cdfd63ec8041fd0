-- Functions that read and write by index tensors and masks.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local matrix, block, scalar, empty = some { 3, 4 }, some { 2, 3, 2 }, some {}, some { 0, 3 }
local no_positions = some({ 0 }, "int64")

local function positions(shape, size) return some(shape, "int64", 1, size) end

case("gather", matrix, 1, positions({ 5, 4 }, 3))
case("gather", matrix, -1, positions({ 2, 6 }, 4))
case("gather", block, 2, positions({ 1, 4, 2 }, 3))
case("gather", matrix, 2, given({ { 4, 4 } }, "int32"))
case("gather", inputs.edges("float32"), 1, given { 1, 2, 5, 9 })
case("gather", scalar, 1, given(1))
case("gather", scalar, 1, given { 1, 1 })
case("gather", some { 3 }, 1, given(2))
case("gather", matrix, 1, some({ 0, 4 }, "int64"))
case("gather", matrix, 2, no_positions)
case("gather", some { 37, 131 }, 2, positions({ 37, 67 }, 131))
case("gather", matrix, 1, given { { 4 } }):raises("index 4 is out of range (1 to 3)")
case("gather", empty, 1, given { { 1 } }):raises("out of range for a size of 0")
case("gather", matrix, 1, given { 1 }):raises("{1}", "as many dimensions", "{3, 4}")
case("gather", matrix, 1, positions({ 1, 5 }, 3)):raises("{1, 5} exceeds the input's {3, 4} in dimension 2")
case("gather", matrix, 3, given { { 1 } }):raises("dimension 3")
case("gather", matrix, 1, given { { 1.0 } }):raises("must be integers", ":long()")
case("gather", matrix, 1, given { { true } }):raises("must be integers")

case("take_along_dim", matrix, positions({ 3, 2 }, 4), 2)
case("take_along_dim", matrix, positions({ 2, 1 }, 3), 1)
case("take_along_dim", some { 1, 4 }, positions({ 3, 2 }, 4), { dim = -1 })
case("take_along_dim", matrix, positions({ 2, 2 }, 12))
case("take_along_dim", matrix, some({ 3, 0 }, "int64"), 2)
case("take_along_dim", matrix, given { 1 }, 1):raises("as many dimensions")
case("take_along_dim", matrix, positions({ 2, 2 }, 4), 2):raises("broadcast outside dimension 2")
case("take_along_dim", matrix, given { 13 }):raises("index 13 is out of range (1 to 12)")

-- Where positions repeat, which write wins is not defined: so neither is the result for an expanded index.
local distinct = given { { 3, 1, 2 }, { 1, 2, 3 } }
for _, name in ipairs { "scatter", "scatter_add" } do
  case(name, matrix, 1, distinct, some { 2, 3 }):skip("expanded")
  case(name, matrix, -1, distinct, some { 2, 3 }):skip("expanded")
  case(name, matrix, 2, distinct, some { 3, 5 }):skip("expanded")
  case(name, block, 2, given { { { 3, 1 } } }, some { 1, 1, 2 })
  case(name, scalar, 1, given(1), scalar)
  case(name, some { 3 }, 1, given { 2 }, scalar)
  case(name, some { 3 }, 1, given(2), some { 2 })
  case(name, matrix, 1, some({ 0, 4 }, "int64"), some { 0, 4 })
  case(name, matrix, 1, no_positions, some { 2, 2 })
  case(name, matrix, 1, given { { 1, 4 } }, matrix):raises("index 4 is out of range (1 to 3)")
  case(name, matrix, 1, distinct, some { 1, 3 }):raises("exceeds the source's {1, 3} in dimension 1")
  case(name, matrix, 1, distinct, some { 6 }):raises("as many dimensions as the source's {6}")
  case(name, matrix, 1, distinct, some({ 2, 3 }, "float64")):raises("float32", "float64")
end
case("scatter", matrix, 2, positions({ 3, 2 }, 4), 1.5)
case("scatter", matrix, 1, distinct, { value = -math.huge })
case("scatter", some({ 3 }, "int64"), 1, given { 3 }, math.maxinteger)
case("scatter", some({ 3 }, "bool"), 1, given { 3, 1 }, true)
case("scatter", some({ 3 }, "uint8"), 1, given { 3 }, 300):raises("300", "uint8")
case("scatter", matrix, 1, distinct):raises("either src or value")
case("scatter_add", matrix, 1, positions({ 7, 4 }, 3), some { 7, 4 })
case("scatter_add", some { 5 }, 1, positions({ 4099 }, 5), some { 4099 }):tolerance(1e-3)

case("index_select", matrix, 1, given { 3, 1, 3 })
case("index_select", matrix, -1, given({ 4, 2 }, "int32"))
case("index_select", block, 2, given(2))
case("index_select", scalar, 1, given { 1 })
case("index_select", matrix, 2, no_positions)
case("index_select", empty, 2, given { 3, 3 })
case("index_select", some { 67, 131 }, 1, positions({ 259 }, 67))
case("index_select", some { 67, 131 }, 2, positions({ 259 }, 131))
case("index_select", matrix, 1, given { 4 }):raises("index 4 is out of range (1 to 3)")
case("index_select", matrix, 1, given { { 1 } }):raises("must be a vector")
case("index_select", scalar, 1, given { 1, 1 }):raises("one index")

for _, name in ipairs { "index_copy", "index_add" } do
  case(name, matrix, 1, given { 3, 1 }, some { 2, 4 }):skip("expanded")
  case(name, block, -2, given { 2, 3 }, some { 2, 2, 2 }):skip("expanded")
  case(name, matrix, 2, given(2), some { 3, 1 })
  case(name, scalar, 1, given { 1 }, scalar)
  case(name, matrix, 1, no_positions, some { 0, 4 })
  case(name, matrix, 1, given { 1, 4 }, some { 2, 4 }):raises("index 4 is out of range (1 to 3)")
  case(name, matrix, 1, given { 1, 2 }, some { 1, 4 }):raises("must have shape {2, 4}", "not {1, 4}")
  case(name, matrix, 1, given { 1 }, some({ 1, 4 }, "int64")):raises("float32", "int64")
end
case("index_add", matrix, 2, positions({ 9 }, 4), some { 3, 9 }, { alpha = -0.5 })
case("index_add", some({ 3 }, "int32"), 1, given { 2, 2 }, some({ 2 }, "int32"), { alpha = 3 })
case("index_add", some({ 3 }, "int32"), 1, given { 2 }, some({ 1 }, "int32"), { alpha = 0.5 }):raises("0.5", "int32")

local function mask(shape) return some(shape, "bool") end

case("masked_select", matrix, mask { 3, 4 })
case("masked_select", matrix, mask { 4 })
case("masked_select", some { 3, 1 }, mask { 2, 1, 4 })
case("masked_select", matrix, some({ 3, 4 }, "bool", 0, 0))
case("masked_select", inputs.edges("float32"), given(true))
case("masked_select", scalar, given(true))
case("masked_select", scalar, given(false))
case("masked_select", empty, mask { 3 })
case("masked_select", some { 67, 131 }, mask { 67, 131 })
case("masked_select", some({ 4099 }, "float64"), some({ 4099 }, "bool", 1, 1))
case("masked_select", matrix, mask { 3 }):raises("{3, 4}", "{3}", "broadcast")
case("masked_select", matrix, some({ 3, 4 }, "uint8")):raises("must be bool, not uint8")

case("masked_fill", matrix, mask { 3, 4 }, 2.5)
case("masked_fill", matrix, mask { 3, 1 }, -math.huge)
case("masked_fill", matrix, mask { 4 }, scalar)
case("masked_fill", matrix, mask { 4 }, some({}, "float64"))
case("masked_fill", some { 4 }, mask { 3, 4 }, 0)
case("masked_fill", inputs.edges("float32"), mask { 9 }, 0 / 0)
case("masked_fill", some({ 4 }, "int64"), mask { 4 }, math.mininteger)
case("masked_fill", some({ 4 }, "int32"), mask { 4 }, 2.0)
case("masked_fill", scalar, given(true), 1)
case("masked_fill", empty, mask { 3 }, 1)
case("masked_fill", some({ 4 }, "int32"), mask { 4 }, 0.5):raises("0.5", "int32")
case("masked_fill", matrix, mask { 4 }, some { 4 }):raises("0-d", "tocha.where")
case("masked_fill", matrix, mask { 3 }, 1):raises("{3, 4}", "{3}")
case("masked_fill", matrix, matrix, 1):raises("must be bool, not float32")

local AS_TUPLE = "lambda t, **options: tuple(x + (d > 0) for d, x in enumerate(t.nonzero(**options)))"
local marked = { mask { 7 }, mask { 3, 4 }, mask { 2, 1, 3, 2 }, given(2), given(0), empty, mask { 3, 41, 37 } }
for _, input in ipairs(marked) do
  case("nonzero", input)
  case("nonzero", input, { as_tuple = true }):sequence():python(AS_TUPLE)
end
case("nonzero", inputs.edges("float32"))
case("nonzero", some({ 5, 2 }, "bool", 0, 0))

local function one_hot(...) return case("nn.functional.one_hot", ...) end

one_hot(given { 2, 4, 1 })
one_hot(positions({ 2, 3 }, 4), 5)
one_hot(given(2), { num_classes = 2 })
one_hot(no_positions, 3)
one_hot(given({ 2, 1 }, "uint8")):python("lambda t: torch.nn.functional.one_hot(t.long())")
one_hot(given { 4 }, 3):raises("label 4 is out of range (1 to 3)")
one_hot(given { -1 }):raises("label -1 is out of range")
one_hot(given { math.maxinteger }):raises("too large")
one_hot(no_positions):raises("give num_classes")
one_hot(given { 1 }, 0):raises("num_classes must be at least 1")
one_hot(given { 1.0 }):raises("must be integers")

for _, dtype in ipairs(compare.dtypes) do
  local values, source = some({ 3, 2 }, dtype), some({ 2, 2 }, dtype)
  case("gather", values, 1, given { { 3, 1 } })
  case("scatter", values, 1, given { { 3, 1 } }, source)
  case("scatter_add", values, 1, given { { 3, 1 }, { 3, 2 } }, source)
  case("index_add", values, 1, given { 2, 2 }, source)
  case("masked_select", some({ 37 }, dtype), mask { 37 })
  case("masked_fill", values, mask { 3, 2 }, 1)
  case("nonzero", inputs.edges(dtype), { as_tuple = false })
end

return cases
