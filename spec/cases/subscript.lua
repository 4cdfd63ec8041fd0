-- Reading and writing with integers, ranges and integer tensors as keys.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(0)

local matrix, block = some { 4, 3 }, some { 3, 2, 3 }

local rows, corners = given { true, false, true, true }, given { { true, false, false }, { false, false, true } }

local KEYS = {
  { 2, matrix },
  { -1, block },
  { 2, some { 3 } },
  { { 2, 3 }, matrix },
  { { -1, -3 }, matrix },
  { { 2, 1 }, block },
  { { { 2, 3 } }, matrix },
  { { { 2, -1, step = 2 } }, matrix },
  { { { step = 3 } }, matrix },
  { { { -3, -2 }, { 2, 9 } }, matrix },
  { { { -9, 2 } }, matrix },
  { { { 3, 2 } }, matrix },
  { { { 1, 0 } }, matrix },
  { { {}, 3 }, matrix },
  { { {}, { 3 } }, matrix },
  { { "...", 1 }, block },
  { { 2, "...", { 1, 2 } }, block },
  { { "..." }, some {} },
  { { {}, {} }, some { 2, 0 } },
  { given { 3, 1 }, matrix },
  { given { -1, 2 }, matrix },
  { given({ 4, 2 }, "int32"), matrix },
  { given { { 1, 4 }, { 3, 2 } }, matrix },
  { given(2), matrix },
  { some({ 0 }, "int64"), matrix },
  { { given { 1, 4 }, given { 3, 1 } }, matrix },
  { { given { { 1 }, { 4 } }, given { 3, 1 } }, matrix },
  { { {}, given { 3, 1 } }, matrix },
  { { "...", given { 3, 1 } }, block },
  { { given { 3, 1 }, { 2, 2 } }, block },
  { { given { 3, 1 }, 2 }, matrix },
  { { given { 3, 1 }, {}, given { 1, 2 } }, block },
  { { {}, given { 2, 1 }, given { 1, 3 } }, block },
  { some({ 4, 3 }, "bool"), matrix },
  { some({ 4, 3 }, "bool", 0, 0), matrix },
  { some({ 3, 2 }, "bool"), block },
  { rows, matrix },
  { { rows, 2 }, matrix },
  { { rows, { 2, 3 } }, matrix },
  { { "...", corners }, block },
  { { 3, corners }, block },
  { { { 1, 3, step = 2 }, 1, given { false, true, true } }, block },
  { { given { 3, 1 }, corners }, block, counts_marks = true },
  { { given { true, false, true }, {}, given { { 1 }, { 3 } } }, block },
  { { rows, given { false, true, false } }, matrix, counts_marks = true },
  { given(true), matrix },
  { given(false), matrix },
  { given(true), some {} },
  { { {}, given(true), given { 3, 1 } }, matrix },
  { some({ 0 }, "bool"), some { 0, 3 } },
  -- Errors.
  { given { true, false }, matrix },
  { corners, matrix },
  { { 1, some({ 3, 1 }, "bool") }, matrix },
  { { rows, given { 1, 2 } }, matrix },
  { -5, matrix },
  { 6, matrix },
  { { 1, 4 }, matrix },
  { { 1, 1, 1 }, matrix },
  { 1, some {} },
  { given { 1, 5 }, matrix },
  { given { -5 }, matrix },
  { given { 1 << 40 }, matrix },
  { given { 1 }, some { 0, 3 } },
  { given { 1.0 }, matrix },
  { { given { 1, 2 }, given { 1, 2, 3 } }, matrix },
}
for _, key_and_tensor in ipairs(KEYS) do
  local key, tensor = table.unpack(key_and_tensor)
  for _, made in ipairs { case("[]", tensor, key), case("[]=", tensor, key, 7), case("[]=", tensor, key, some {}) } do
    -- An expanded mask has another number of marks, which does not fit the rest of the key.
    if key_and_tensor.counts_marks then made:skip("expanded") end
  end
end

-- Gradients add up where an index repeats.
case("[]", matrix, given { 2, 2, 1, 2 })
case("[]", some { 67, 131 }, some({ 259 }, "int64", 1, 67))
case("[]", some { 5 }, some({ 4099 }, "int64", 1, 5))
case("[]", some { 3, 1031 }, { {}, some({ 1031 }, "int64", 1, 1031) })
case("[]", matrix, { { 5, 9 } })

case("[]=", matrix, 2, some { 3 })
case("[]=", matrix, 2, some { 1, 3 })
case("[]=", matrix, 2, some { 2 })
case("[]=", matrix, 2, { 1, 2.5, 3 })
case("[]=", matrix, 2, some({ 3 }, "int64"))
case("[]=", matrix, 2, true)
case("[]=", matrix, { { 2, 3 } }, some { 2, 1 })
case("[]=", matrix, { {}, { 1, 3, step = 2 } }, some({ 4, 2 }, "float64"))
case("[]=", matrix, given { 4, 1 }, some { 2, 3 }):skip("expanded")
case("[]=", matrix, given { 4, 1 }, some { 3 })
case("[]=", matrix, given { 4, 1 }, some { 3, 3 })
case("[]=", matrix, given { 4, 1 }, { { 1 }, { 2 } }):skip("expanded")
case("[]=", matrix, { given { 4, 1 }, given { 2, 2 } }, some { 2 }):skip("expanded")
case("[]=", block, { given { 3, 1 }, {}, given { 1, 2 } }, some { 2, 2 }):skip("expanded")
case("[]=", some { 5, 1031 }, given { 5, 2, 3 }, some { 3, 1031 }):skip("expanded")

case("[]", some { 67, 131 }, some({ 67, 131 }, "bool"))
case("[]", some { 67, 131 }, some({ 67 }, "bool"))
case("[]=", matrix, rows, some { 3 })
case("[]=", matrix, rows, some { 1, 1 })
case("[]=", matrix, rows, some { 3, 3 }):skip("expanded")
case("[]=", matrix, rows, some { 2, 3 }):raises("{2, 3}", "{3, 3}")
case("[]=", some { 2, 3 }, corners, { 1, 2 }):skip("expanded")
case("[]=", block, { {}, corners }, some { 3, 2 }):skip("expanded")
case("[]=", some({ 4 }, "int32"), rows, 0.5):raises("0.5", "int32")
case("[]", matrix, given { true }):raises("a mask of shape {1}", "{4, 3}")

-- PyTorch takes uint8 for a mask.
case("[]", matrix, given({ 1, 4, 1, 2 }, "uint8")):python("lambda t, key: t[key.long()]")

for _, dtype in ipairs(compare.dtypes) do
  case("[]", some({ 3, 2 }, dtype), { 3, 1 })
  case("[]", some({ 3, 2 }, dtype), given { 3, 1, 3 })
  case("[]=", some({ 3, 2 }, dtype), { 3, 1 }, 1)
  case("[]=", some({ 4 }, dtype), rows, 1)
  case("[]=", some({ 3, 2 }, dtype), given { 3, 1 }, some({ 2 }, dtype))
end

case("item", some { 1, 1 })
case("item", given(math.maxinteger))
case("item", given { true })
case("item", matrix)
case("item", some { 0 })

local NEW_AXIS = "<newaxis>"
for _, key in ipairs {
  { NEW_AXIS },
  { {}, NEW_AXIS },
  { "...", NEW_AXIS },
  { NEW_AXIS, 2, NEW_AXIS, "...", NEW_AXIS, 1 },
  { 1, 2, 1, NEW_AXIS },
  { given { 2, 1 }, NEW_AXIS, given { 3, 1 } },
  { NEW_AXIS, given { true, false }, NEW_AXIS },
} do
  case("[]", some { 2, 3, 2 }, key)
  case("[]=", some { 2, 3, 2 }, key, 7)
end
case("[]", some {}, { NEW_AXIS })

return cases
