-- embedding_bag, and the rarer options of embedding.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local function bag(...) return case("nn.functional.embedding_bag", ...) end

local TABLE, IDS, OFFSETS = some { 5, 4 }, given { 2, 5, 2, 1, 3, 3 }, given { 1, 4, 4, 6 }
for _, mode in ipairs { "sum", "mean", "max" } do
  bag(some({ 6, 3 }, "int64", 1, 5), TABLE, { mode = mode })
  bag(IDS, TABLE, OFFSETS, { mode = mode })
  bag(IDS, TABLE, OFFSETS, { mode = mode, padding_idx = 3 })
  bag(IDS, TABLE, given { 1, 3, 7 }, { mode = mode, include_last_offset = true })
  bag(given({ { 1, 2 }, { 2, 2 } }, "int32"), some({ 2, 19 }, "float64"), { mode = mode })
  bag(IDS, some({ 5, 2 }, "bfloat16", 0.5, 2), OFFSETS, { mode = mode, padding_idx = -1 }):tolerance(2e-2)
end
bag(IDS, TABLE, OFFSETS, { mode = "sum", per_sample_weights = some { 6 }, padding_idx = 1 })
bag(given { { 1, 2, 2 } }, TABLE, { mode = "sum", per_sample_weights = some { 1, 3 } })
bag(given { { 1, 2, 2, 4, 5, 3, 1, 1, 2 } }, TABLE, { mode = "sum", per_sample_weights = some { 1, 9 } })
bag(given { { 5, 2 } }, some({ 5, 3 }, "float16", 0.5, 2)):tolerance(2e-3)
bag(some({ 0 }, "int64"), TABLE, given { 1, 1 })

bag(IDS, TABLE):raises("embedding_bag", "a vector with offsets")
bag(given { { 1, 6 } }, TABLE):raises("6 is out of range")
bag(IDS, TABLE, given { 1, 9 }):raises("9")
bag(IDS, TABLE, OFFSETS, { mode = "min" }):raises("mode", "min")
bag(IDS, TABLE, OFFSETS, { per_sample_weights = some { 6 } }):raises('needs the mode "sum"')
bag(IDS, TABLE, OFFSETS, { mode = "sum", per_sample_weights = some { 5 } }):raises("{6}", "{5}")

case("nn.functional.embedding", IDS, TABLE, { scale_grad_by_freq = true }):skip("differences")
case("nn.functional.embedding", IDS, TABLE, { max_norm = -1 }):raises("max_norm must be 0 or more")

return cases
