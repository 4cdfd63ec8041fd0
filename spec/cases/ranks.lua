-- Ranks, runs, membership and histograms.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge

local matrix = some { 4, 7 }
local GAPS = given { { 3.0, NAN, 1.0, 2.0, 7.0 }, { NAN, NAN, NAN, NAN, NAN }, { NAN, 5.0, NAN, NAN, 4.0 } }

for _, dtype in ipairs(compare.dtypes) do
  if dtype ~= "bool" then case("isin", some({ 3, 12 }, dtype), some({ 30 }, dtype)) end
end

for _, input in ipairs { matrix, GAPS, some({ 3, 4 }, "int64") } do
  case("nanmedian", input, 2)
  case("nanmedian", input)
  case("nanmedian", input, 1, true)
end
case("nanmedian", some { 0 })
case("nanquantile", matrix, 0.3, 2)
case("nanquantile", matrix, 0.3)
for _, interpolation in ipairs { "linear", "lower", "higher", "midpoint", "nearest" } do
  case("nanquantile", GAPS, given { 0.0, 0.4, 1.0 }, 2, true, { interpolation = interpolation }):skip("gradients")
end
case("nanquantile", GAPS, 0.5)
case("nanquantile", GAPS, 1.5):raises("q")

local runs = some({ 6, 4 }, "int64", 1, 2)
case("unique_consecutive", runs)
case("unique_consecutive", runs, true, true)
case("unique_consecutive", some({ 12, 2 }, "int64", 1, 2), true, true, 1)
case("unique_consecutive", given { { 1, 1, 2 }, { 3, 3, 3 } }, true, true, -1)
case("unique_consecutive", given { 1.0, 1.0, NAN, NAN, 0.0, -0.0 }, true, true)
case("unique_consecutive", some({ 0 }, "int64"), true, true)

local integers = some({ 4, 7 }, "int64")
case("isin", integers, some({ 5 }, "int64"))
case("isin", integers, some({ 2, 3 }, "int8"), { invert = true, assume_unique = false })
case("isin", integers, some({ 0 }, "int64"))
case("isin", integers, 3)
case("isin", 3, integers):skip("method")
case("isin", given { NAN, INF, -0.0, 0.5 }, given { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, NAN, INF })

case("bucketize", matrix, given { -1.0, 0.0, 0.0, 1.5 }):skip("expanded")
case("bucketize", integers, given { -3, 0, 0, 4 }, { right = true, out_int32 = true })
case("bucketize", 2, given { 1, 2, 3 }):skip("method")
case("bucketize", matrix, matrix):raises("must be a vector")

for _, call in ipairs {
  { matrix, 5 },
  { matrix },
  { matrix, 4, { range = { -1, 1 }, weight = matrix, density = true } },
  { given { 0.0, 1.0, 2.0, 4.0, 4.5, -1.0 }, given { 0.0, 1.0, 4.0 }, { density = true } },
  { given { 2.0, 2.0 }, 2 },
  { some { 0 }, 2 },
} do
  case("histogram", table.unpack(call)):skip("gradients")
end
case("histogram", matrix, 0):raises("at least 1")
case("histogram", given { 1.0, INF }, 2):raises("not finite")
case("histogram", matrix, 2, { range = { 1, 0 } }):raises("backwards")
case("histogram", matrix, 2, { weight = some { 7 } }):raises("weight has shape {7}")
case("histogram", matrix, given { 1.0 }):raises("at least 2 edges")

return cases
