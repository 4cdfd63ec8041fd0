-- grid_sample and affine_grid.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(2e-5)

local function sample(shape, grid, ...)
  return case("nn.functional.grid_sample", some(shape), some(grid, "float32", -1.7, 1.9), ...)
end

local IMAGE, GRID = { 2, 3, 4, 5 }, { 2, 4, 5, 2 }
for _, padding in ipairs { "zeros", "border", "reflection" } do
  for _, aligns in ipairs { false, true } do
    for _, mode in ipairs { "bilinear", "nearest", "bicubic" } do
      sample({ 1, 2, 4, 5 }, { 1, 3, 3, 2 }, mode, padding, aligns)
    end
    sample({ 1, 1, 3, 2, 4 }, { 1, 2, 1, 4, 3 }, "bilinear", padding, aligns)
    sample({ 1, 1, 1, 2 }, { 1, 2, 3, 2 }, "bicubic", padding, aligns):skip("layouts")
  end
end
sample(IMAGE, GRID)
sample({ 2, 2, 3, 2, 4 }, { 2, 2, 1, 4, 3 }, { mode = "nearest" })
sample({ 1, 2, 6, 7 }, { 1, 9, 31, 2 }):skip("differences")
sample({ 0, 2, 3, 3 }, { 0, 2, 2, 2 })
case(
  "nn.functional.grid_sample",
  some { 1, 1, 3, 3 },
  given { { { { -9.3, 7.7 }, { 5.1, -0.2 } } } },
  "bilinear",
  "reflection"
)
for _, dtype in ipairs { "float16", "bfloat16", "float64" } do
  case("nn.functional.grid_sample", some({ 1, 2, 3, 4 }, dtype), some({ 1, 2, 3, 2 }, dtype, -1, 1))
    :tolerance(nil)
    :python("lambda x, grid: torch.nn.functional.grid_sample(x.double(), grid.double()).to(x.dtype)")
end

sample({ 3, 4, 5 }, GRID):raises("grid_sample", "{batch, channels, height, width}", "{3, 4, 5}")
sample({ 2, 3, 0, 5 }, GRID):raises("only the batch")
sample(IMAGE, { 1, 4, 5, 2 }):raises("{batch, height, width, 2}", "{1, 4, 5, 2}")
sample(IMAGE, { 2, 4, 5, 3 }):raises("{batch, height, width, 2}")
sample({ 1, 1, 2, 2, 2 }, { 1, 1, 1, 1, 3 }, "bicubic"):raises("bicubic", "for images")
sample(IMAGE, GRID, "area"):raises("mode", "area")
sample(IMAGE, GRID, { padding_mode = "wrap" }):raises("padding_mode", "wrap")
case("nn.functional.grid_sample", some(IMAGE, "uint8"), some(GRID)):raises("uint8", ":float()")
case("nn.functional.grid_sample", some(IMAGE), some(GRID, "float64")):raises("float32", "float64")

local function affine(shape, ...) return case("nn.functional.affine_grid", some(shape), ...) end
affine({ 2, 2, 3 }, { 2, 3, 4, 5 })
affine({ 2, 2, 3 }, { 2, 1, 3, 2 }, true)
affine({ 1, 2, 3 }, { 1, 1, 1, 3 }, { align_corners = true })
affine({ 2, 3, 4 }, { 2, 1, 2, 3, 4 })
case("nn.functional.affine_grid", some({ 1, 2, 3 }, "float64"), { 1, 1, 3, 3 })
affine({ 2, 2, 3 }, { 2, 4, 5 }):raises("affine_grid", "{batch, channels, height, width}")
affine({ 2, 2, 3 }, { 2, 1, 0, 5 }):raises("lengths from 1")
affine({ 2, 3, 3 }, { 2, 1, 4, 5 }):raises("theta of the shape {2, 2, 3}", "{2, 3, 3}")

return cases
