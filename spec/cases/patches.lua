-- unfold and fold of nn.functional, and the shuffles.
local some = require("spec.support.inputs").some
local case, cases = require("spec.support.family").new()

local function unfold(shape, ...) return case("nn.functional.unfold", some(shape), ...) end
local function fold(shape, ...) return case("nn.functional.fold", some(shape), ...) end

unfold({ 2, 3, 4, 5 }, 3, { padding = 1 })
unfold({ 1, 2, 6, 4 }, 2, { stride = 2 })
unfold({ 1, 2, 5, 7 }, { 2, 3 }, { 2, 1 }, { 0, 3 }, { 1, 2 })
unfold({ 2, 4, 3 }, 1)
unfold({ 0, 2, 3, 3 }, 2)
case("nn.functional.unfold", some({ 1, 2, 3, 3 }, "bfloat16"), 2)
unfold({ 3, 3 }, 2):raises("unfold", "{batch, channels, height, width}")
unfold({ 1, 3, 3 }, 2, 3):raises("spans 4", "only 3")

fold({ 2, 18, 20 }, { 4, 5 }, 3, { padding = 1 })
fold({ 1, 8, 6 }, { 7, 4 }, 2, { stride = 2 })
fold({ 1, 6, 18 }, { 5, 7 }, { 2, 3 }, { 2, 1 }, { 0, 3 }, { 1, 2 })
fold({ 1, 4, 3 }, { 1, 13 }, { 1, 4 }, 2, 0, 3)
fold({ 8, 4 }, 3, 2)
fold({ 0, 4, 4 }, 3, 2)
case("nn.functional.fold", some({ 1, 4, 4 }, "float16"), 3, 2):tolerance(2e-3)
fold({ 1, 4, 5 }, 3, 2):raises("fold", "{batch, channels * 4, 4}", "{1, 4, 5}")
fold({ 1, 5, 4 }, 3, 2):raises("{batch, channels * 4, 4}")
fold({ 1, 4, 4 }, 0, 2):raises("output_size must be from 1")

case("nn.functional.pixel_shuffle", some { 2, 8, 3, 5 }, 2)
case("nn.functional.pixel_shuffle", some({ 9, 2, 1 }, "int64"), 3)
case("nn.functional.pixel_shuffle", some { 2, 0, 4, 1, 2 }, 2)
case("nn.functional.pixel_shuffle", some { 1, 6, 2, 2 }, 2):raises("pixel_shuffle", "upscale_factor, 4", "{1, 6, 2, 2}")
case("nn.functional.pixel_shuffle", some { 4, 4 }, 2):raises("{..., channels, height, width}")
case("nn.functional.pixel_unshuffle", some { 2, 3, 4, 6 }, 2)
case("nn.functional.pixel_unshuffle", some { 2, 3, 3 }, 1)
case("nn.functional.pixel_unshuffle", some { 1, 4, 3 }, 2):raises("downscale_factor, 2", "{1, 4, 3}")
case("nn.functional.pixel_unshuffle", some { 1, 4, 4 }, 0):raises("downscale_factor must be from 1")
case("nn.functional.channel_shuffle", some { 2, 6, 3, 4 }, 2)
case("nn.functional.channel_shuffle", some({ 1, 6, 2 }, "uint8"), 3)
case("nn.functional.channel_shuffle", some { 1, 6, 2 }, 4):raises("groups", "{1, 6, 2}")

return cases
