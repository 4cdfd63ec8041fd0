-- Sorting, selecting, searching and counting.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge

local AWKWARD = given {
  { 3.0, 1.0, 3.0, 1.0, 3.0 },
  { 2.0, NAN, -INF, -NAN, INF },
  { 0.0, -0.0, 1.0, -0.0, 0.0 },
  { -1.0, -2.0, -3.0, -4.0, -5.0 },
}

-- `amount` is the argument that comes before the dimension, if there is one.
local function along_each_dim(operation, amount)
  local function add(input, ...)
    if amount then return case(operation, input, amount, ...) end
    return case(operation, input, ...)
  end
  for _, dim in ipairs { 1, 2, -1, 4, { dim = 1 } } do
    add(some { 3, 4, 2 }, dim)
  end
  add(some { 3, 4, 2 }, 2, true)
  for _, shape in ipairs { {}, { 1 }, { 0 }, { 2, 0 }, { 0, 2 } } do
    add(some(shape), -1)
  end
end

for _, operation in ipairs { "sort", "argsort" } do
  along_each_dim(operation)
  for _, dtype in ipairs(compare.dtypes) do
    case(operation, inputs.edges(dtype), { descending = true, stable = true })
    case(operation, some({ 2, 37 }, dtype), { stable = true })
  end
  case(operation, AWKWARD, { stable = true })
  case(operation, AWKWARD, 2, true)
  case(operation, AWKWARD, 1)
end
case("sort", some { 5003 }, { stable = true }):skip("gradients")
case("sort", some({ 300, 3 }, "float64"), { dim = 1, descending = true, stable = true })

-- Among equals PyTorch's topk has no rule, so its stable sort is recorded.
local STABLE_TOP =
  "lambda t, k, dim, largest: [r.narrow(dim, 0, k) for r in t.sort(dim=dim, descending=largest, stable=True)]"
along_each_dim("topk", 1)
case("topk", some { 2, 5 }, 0)
case("topk", some { 2, 5 }, 5)
case("topk", some { 2, 5 }, 6):raises("k must be from 0 to 5", "6")
case("topk", some { 2, 5 }, -1):raises("k must be from 0 to 5")
case("topk", some { 2, 5 }, { k = 2, largest = false, sorted = true })
case("topk", some({ 3, 700 }, "float64", -9, 9), 4)
for _, largest in ipairs { true, false } do
  case("topk", AWKWARD, 3, 2, largest):python(STABLE_TOP)
  for _, dtype in ipairs(compare.dtypes) do
    case("topk", some({ 260 }, dtype), 3, 1, largest):python(STABLE_TOP)
  end
end

along_each_dim("median")
for _, dtype in ipairs(compare.dtypes) do
  case("median", some({ 2, 6 }, dtype), 2)
  case("median", some({ 2, 5 }, dtype))
end
case("median", AWKWARD, 2)
case("median", AWKWARD, 1, true)
case("median", AWKWARD)
case("median", given { 1.0, 3.0, 3.0, 3.0, 7.0 })
case("median", some {})
case("median", some { 0 })
case("median", some({ 0 }, "int64")):raises("no elements")
case("median", some { 3 }, { keepdim = true }):raises("keepdim needs dim")
case("median", some({ 2, 2501 }, "int32", -999, 999), 2)

along_each_dim("quantile", 0.3)
for _, interpolation in ipairs { "linear", "lower", "higher", "midpoint", "nearest" } do
  for _, q in ipairs { 0, 0.125, 0.375, 0.5, 0.7, 1 } do
    case("quantile", some { 2, 5 }, q, 2, { interpolation = interpolation })
  end
  case("quantile", some { 11, 2 }, given { 0.1, 0.0, 0.25, 0.35, 1.0 }, 1, { interpolation = interpolation })
  case("quantile", AWKWARD, 0.6, 2, { interpolation = interpolation }):skip("gradients")
end
case("quantile", some { 2, 3, 2 }, some({ 3 }, "float32", 0, 1), 2, true)
case("quantile", some({ 2, 3 }, "float64"), some({}, "float64", 0, 1))
case("quantile", some { 2, 3 }, given { 0.5 }, { keepdim = true })
case("quantile", some { 2, 3 }, some { 0 })
case("quantile", some({ 2501 }, "float64"), 0.99):skip("gradients")
case("quantile", some { 3 }, 1.5):raises("q must be from 0 to 1", "1.5")
case("quantile", some { 3 }, given { 0.5, NAN }):raises("q must be from 0 to 1", "NaN")
case("quantile", some { 3 }, given { { 0.5 } }):raises("q must be a number or a vector")
case("quantile", some({ 3 }, "int64"), 0.5):raises(":float()")
case("quantile", some { 3 }, 0.5, { interpolation = "cubic" }):raises("cubic", "midpoint")

local EVERYTHING = { return_inverse = true, return_counts = true }
local function unique(...) return case("unique", ...):skip("gradients") end
for _, dtype in ipairs(compare.dtypes) do
  unique(some({ 4, 6 }, dtype), EVERYTHING)
  unique(inputs.edges(dtype))
end
for _, shape in ipairs { {}, { 1 }, { 0 }, { 2, 0 } } do
  unique(some(shape), EVERYTHING)
end
unique(given { 2.0, NAN, 0.0, 2.0, -0.0, -INF }, true, true, true)
unique(some({ 2300 }, "int64", -99, 99), EVERYTHING)
for dim = 1, 3 do
  unique(some({ 9, 3, 1 }, "int64", 0, 1), true, true, true, dim)
end
unique(some({ 2, 12, 2 }, "bool"), { dim = 2, return_inverse = true })
unique(some({ 40, 7 }, "uint8", 0, 1), true, true, true, -2)
unique(given { { 1.5, -0.0 }, { -INF, 9.0 }, { 1.5, 0.0 }, { 1.5, -1.0 } }, true, true, true, 1)
unique(some { 0, 2 }, true, true, true, 1)
unique(some { 2, 2 }, { dim = 3 })
unique(some {}, { dim = 1 })

local function search(sorted, ...) return case("searchsorted", sorted, ...) end
for _, right in ipairs { false, true } do
  for _, dtype in ipairs(compare.dtypes) do
    if dtype ~= "bool" then search(given({ 0, 2, 2, 2, 5, 7 }, dtype), some({ 2, 9 }, dtype), { right = right }) end
  end
  search(given { -INF, -0.0, 0.0, 1.0, INF }, inputs.edges("float32"), { side = right and "right" or "left" })
  search(given { { 1, 3, 5 }, { 2, 2, 8 } }, some({ 2, 70 }, "int64"), { right = right })
end
search(given { 1, 2, 3 }, 2.5)
search(given { 1.0, 2.0, 3.0 }, 2, { out_int32 = true })
search(given({ 1, 2, 3 }, "uint8"), 300)
search(given({ 1, 2, 3 }, "int32"), some { 5 })
search(some { 0 }, some { 2 })
search(given { 1.0 }, some { 2, 0 })
search(given { 5, 1, 3 }, given { 0, 3, 4, 9 }, { sorter = given { 2, 3, 1 } }):python(
  "lambda a, v, sorter: torch.searchsorted(a, v, sorter=sorter - 1)"
)
search(given { 5, 1 }, 3, { sorter = given { 0, 1 } }):raises("start at 1")
search(given { 5, 1 }, 3, { sorter = given { 1 } }):raises("sorter", "{1}", "{2}")
search(given(1), given(1)):raises("one dimension")
search(given { { 1, 2 } }, given { { 1 }, { 2 } }):raises("{1, 2}", "{2, 1}")
search(given { 1 }, 1, { side = "up" }):raises("side", "up")
search(given { 1 }, 1, { side = "left", right = true }):raises("side", "right")

for _, dtype in ipairs { "uint8", "int8", "int16", "int32", "int64" } do
  case("bincount", some({ 20 }, dtype, 1, 6))
end
for _, dtype in ipairs { "float32", "float64", "float16", "int64" } do
  case("bincount", some({ 9 }, "int64", 1, 4), some({ 9 }, dtype)):skip("gradients")
end
case("bincount", given { 2, 2 }, { minlength = 4 })
case("bincount", some({ 0 }, "int64"))
case("bincount", some({ 0 }, "int64"), { minlength = 2 })
case("bincount", some({ 3301 }, "int64", 1, 3))
case("bincount", given { 2, -1 }):raises("label -1")
case("bincount", given { 1.0 }):raises(":long()")
case("bincount", given { { 1 } }):raises("vector")
case("bincount", given { 1, 2 }, given { 1.0 }):raises("weights", "{1}", "{2}")
case("bincount", given { 1 }, { minlength = -1 }):raises("minlength")
case("bincount", given { math.maxinteger }):raises("too large")

for _, dtype in ipairs(compare.float_dtypes) do
  case("histc", some({ 5, 8 }, dtype), 4, -1, 1)
end
case("histc", some { 3, 50 })
case("histc", some { 4200 }, 3)
case("histc", given { 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0 }, 10)
case("histc", AWKWARD, { bins = 3, min = 0, max = 3 })
case("histc", given { 2.0, 2.0 }, 3)
case("histc", some {}, 2)
case("histc", some { 0 }, 2)
case("histc", AWKWARD):raises("not finite")
case("histc", some { 2 }, 2, 1, 0):raises("min must not be above max")
case("histc", some { 2 }, 0):raises("bins")
case("histc", given { 1 }):raises(":float()")

return cases
