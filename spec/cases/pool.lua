-- max_pool2d, avg_pool2d and adaptive_avg_pool2d.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local function max(shape, ...) return case("nn.functional.max_pool2d", some(shape), ...) end
local function average(shape, ...) return case("nn.functional.avg_pool2d", some(shape), ...) end
local function adaptive(shape, ...) return case("nn.functional.adaptive_avg_pool2d", some(shape), ...) end

local INDICES = { return_indices = true }
max({ 2, 2, 4, 5 }, 2)
max({ 2, 2, 5, 4 }, 3, 2, 1, INDICES)
max({ 1, 2, 5, 6 }, { 2, 3 }, { 1, 3 }, { 1, 0 }, { 2, 1 }, false, true)
max({ 1, 2, 5, 7 }, 3, 1, 1, 2, INDICES)
max({ 1, 2, 5, 5 }, 2, { ceil_mode = true, return_indices = true })
max({ 1, 2, 3, 3 }, 2, 2, 1, { ceil_mode = true })
max({ 1, 2, 2, 2 }, 3, { ceil_mode = true })
max({ 1, 2, 2, 2 }, 5, 1, 2, INDICES)
max({ 1, 2, 7, 6 }, 1, 4)
max({ 2, 3, 4 }, 2, 1, INDICES)
max({ 0, 2, 4, 4 }, 2, INDICES)
max({ 2, 19, 5, 6 }, 3, 2, 1)
max({ 1, 2, 4, 75 }, 3, 2, 1)

local NAN, INF = 0 / 0, math.huge
local EDGES = given { { { 1.0, 1.0, NAN, 2.0, -INF, -INF, 0.0, INF }, { 1.0, 1.0, NAN, 3.0, -INF, -INF, INF, NAN } } }
case("nn.functional.max_pool2d", EDGES, 2, INDICES)
case("nn.functional.avg_pool2d", EDGES, 2)

average({ 2, 2, 4, 5 }, 2)
average({ 1, 2, 5, 6 }, { 3, 2 }, { 1, 3 }, 1)
average({ 1, 2, 6, 5 }, 3, 2, 1, true)
average({ 1, 2, 6, 5 }, 3, 2, 1, true, false)
average({ 1, 2, 3, 3 }, 2, 2, 1, { ceil_mode = true })
average({ 1, 2, 5, 5 }, 2, { ceil_mode = true, divisor_override = -3 })
average({ 2, 7, 6 }, 1, 4)
average({ 0, 2, 4, 4 }, 2)
average({ 2, 19, 5, 21 }, 3, 2, 1):tolerance(1e-5)

adaptive({ 2, 3, 3, 4 }, 1)
adaptive({ 2, 3, 1, 1 }, { 1, 1 })
adaptive({ 1, 2, 5, 7 }, { 3, 2 })
adaptive({ 1, 2, 2, 3 }, { 5, 3 })
adaptive({ 1, 2, 3, 3 }, 3)
adaptive({ 2, 3, 4 }, 1)
adaptive({ 2, 3, 4 }, 2)
adaptive({ 0, 2, 3, 4 }, 1)
adaptive({ 0, 2, 3, 4 }, 2)

for _, dtype in ipairs { "float16", "bfloat16", "float64" } do
  local x = some({ 1, 2, 4, 5 }, dtype, 0.25, 2)
  case("nn.functional.max_pool2d", x, 2, INDICES)
  case("nn.functional.avg_pool2d", x, 2)
  case("nn.functional.adaptive_avg_pool2d", x, 1)
  case("nn.functional.adaptive_avg_pool2d", x, 2)
end

local IMAGE = { 1, 2, 4, 4 }
max({ 4, 4 }, 2):raises("max_pool2d", "{batch, channels, height, width}", "{4, 4}")
max({ 1, 0, 4, 4 }, 2):raises("only the batch", "{1, 0, 4, 4}")
max(IMAGE, 5):raises("spans 5", "only 4")
max(IMAGE, 0):raises("kernel_size must be from 1")
max(IMAGE, { 1, 2, 3 }):raises("kernel_size must be one integer or two")
max(IMAGE, 2, 0):raises("stride must be from 1")
max(IMAGE, 2, 2, 2):raises("padding must be at most half")
max(IMAGE, 2, { dilation = math.maxinteger }):raises("dilation must be from 1")
max(IMAGE, 2, 1, 1, 5):raises("steps over all")
case("nn.functional.avg_pool2d", some(IMAGE, "uint8"), 2):raises("uint8", ":float()")
average(IMAGE, 2, { padding = -1 }):raises("avg_pool2d", "padding must be from 0")
average(IMAGE, 2, { divisor_override = 0 }):raises("divisor_override")
adaptive(IMAGE, -1):raises("adaptive_avg_pool2d", "output_size must be from 1")
adaptive(IMAGE, 0x7fffffff):raises("too large")

return cases
