-- interpolate.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(1e-5)

local function resize(shape, ...) return case("nn.functional.interpolate", some(shape), ...) end

local IMAGE = { 1, 2, 5, 7 }
for _, style in ipairs {
  { "nearest" },
  { "nearest-exact" },
  { "area" },
  { "bilinear" },
  { "bilinear", true },
  { "bilinear", false, true },
  { "bicubic" },
  { "bicubic", true },
  { "bicubic", false, true },
  { "bicubic", true, true },
} do
  local function options(size, factor)
    return { size = size, scale_factor = factor, mode = style[1], align_corners = style[2], antialias = style[3] }
  end
  resize(IMAGE, options { 8, 3 })
  resize(IMAGE, options(nil, { 0.5, 1.3 })):skip("differences", "layouts")
  resize({ 2, 1, 1, 3 }, options { 2, 1 }):skip("differences", "layouts")
end

resize({ 2, 2, 2, 3 }, { scale_factor = 2 })
resize({ 1, 2, 2, 3 }, 4)
resize({ 1, 2, 2, 3 }, { 2, 3 })
resize({ 1, 1, 26, 14 }, { 22, 46 })
resize({ 1, 2, 3, 3 }, { scale_factor = 1.5, mode = "bilinear", recompute_scale_factor = true })
resize({ 1, 2, 3, 3 }, { size = { 3, 5 }, mode = "bicubic" })
resize({ 1, 19, 9, 21 }, { size = { 4, 30 }, mode = "bilinear", antialias = true }):tolerance(2e-5)
resize({ 0, 2, 3, 3 }, { scale_factor = 2, mode = "bilinear" })
resize({ 2, 2, 5 }, 8)
resize({ 2, 2, 5 }, { scale_factor = 1.5, mode = "linear" })
case("nn.functional.interpolate", given { { { { 1.0, 0 / 0, math.huge } } } }, { scale_factor = 2 })

for _, dtype in ipairs { "float16", "bfloat16", "float64" } do
  local x = some({ 1, 2, 3, 4 }, dtype, 0.5, 2)
  case("nn.functional.interpolate", x, { size = 5, mode = "bilinear" }):tolerance(dtype == "bfloat16" and 2e-2 or nil)
end

resize({ 5, 7 }, 3):raises("interpolate", "{batch, channels, height, width}", "{5, 7}")
resize({ 1, 2, 0, 3 }, 3):raises("only the batch")
resize(IMAGE):raises("either size or scale_factor")
resize(IMAGE, 3, 2):raises("not both")
resize({ 2, 5, 7 }, { 3, 3 }):raises("size has 2 values", "{2, 5, 7}")
resize(IMAGE, 0):raises("size must give lengths from 1")
resize(IMAGE, { scale_factor = 0.1 }):raises("scale_factor", "makes 5 into 0")
resize(IMAGE, { scale_factor = 0 / 0 }):raises("scale_factor must give lengths")
resize(IMAGE, { scale_factor = { 1, 2, 3, 4 } }):raises("one number, two or three")
resize(IMAGE, { scale_factor = { 1, "2" } }):raises("scale_factor[2]")
resize(IMAGE, 0x7fffffff):raises("too large")
resize(IMAGE, 3, { mode = "lanczos" }):raises('"bicubic"', "lanczos")
resize(IMAGE, 3, { mode = "linear" }):raises("{batch, channels, length}")
resize(IMAGE, 3, { align_corners = true }):raises("align_corners", "nearest")
resize(IMAGE, 3, { antialias = true }):raises("antialias", "bilinear")
resize(IMAGE, 3, { recompute_scale_factor = true }):raises("needs scale_factor")
case("nn.functional.interpolate", some(IMAGE, "int32"), 3):raises("int32", ":float()")

return cases
