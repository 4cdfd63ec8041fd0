-- Convolution, pooling and resizing in one and three dimensions, and the rarer kinds of pooling.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(2e-5)

local function call(name, shape, ...) return case("nn.functional." .. name, some(shape), ...) end

call("conv3d", { 1, 2, 4, 4, 4 }, some { 2, 2, 3, 3, 3 }, some { 2 }, { padding = 1 }):skip("second derivatives")
call("conv3d", { 2, 2, 6, 3, 2 }, some { 4, 1, 2, 2, 1 }, some { 4 }, { 2, 1, 2 }, { 3, 0, 1 }, { 2, 1, 1 }, 2)
call("conv3d", { 1, 3, 2, 3 }, some { 2, 1, 2, 1, 2 }, { padding = "same" })
call("conv3d", { 0, 1, 3, 2, 2 }, some { 2, 1, 2, 1, 1 })
call("conv_transpose1d", { 2, 3, 5 }, some { 3, 2, 4 }, some { 2 }, 2, 1)
call("conv_transpose1d", { 2, 3 }, some { 2, 1, 2 }, { stride = 3, output_padding = 2, groups = 2, dilation = 2 })
call("conv_transpose3d", { 1, 3, 4, 4, 4 }, some { 3, 3, 2, 2, 2 }, some { 3 }, 2):skip("differences")
call(
  "conv_transpose3d",
  { 2, 2, 3, 2, 1 },
  some { 2, 2, 3, 1, 2 },
  some { 4 },
  { 2, 1, 1 },
  { 1, 0, 0 },
  { 1, 0, 0 },
  2,
  2
)
call("conv_transpose3d", { 1, 2, 2, 2 }, some { 1, 2, 2, 2, 1 })
call("conv3d", { 1, 4, 4 }, some { 1, 1, 2, 2, 2 }):raises("conv3d", "{batch, channels, depth, height, width}")
call("conv3d", { 1, 4, 4, 4 }, some { 1, 1, 2, 2, 2 }, { stride = { 1, 2 } }):raises("one integer or three")

local function integers(shape) return some(shape, "int64") end
case("nn.functional.conv1d", integers { 2, 2, 5 }, integers { 4, 1, 2 }, integers { 4 }, 2, 1, 1, 2)
case("nn.functional.conv2d", integers { 2, 4, 5 }, integers { 3, 2, 3, 2 }, { padding = "same" })
case("nn.functional.conv1d", given { { (1 << 60) + 1, 3 } }, given { { { 3, 1 } } })
case("nn.functional.conv_transpose2d", integers { 1, 2, 2, 3 }, integers { 2, 3, 3, 2 }, integers { 3 }, 2, 1, 1)

local INDICES, SIGNAL, VOLUME = { return_indices = true }, { 2, 3, 8 }, { 2, 3, 4, 4, 4 }
call("max_pool1d", SIGNAL, 2)
call("max_pool1d", { 2, 9 }, 3, 2, 1, 2, true, true)
call("max_pool1d", { 2, 10 }, 3, 2, 1, { ceil_mode = true })
case("nn.functional.max_pool1d", given { { 0 / 0, 1.0, 2.0, -math.huge, -math.huge } }, 2, 2, 1):skip("gradients")
call("max_pool3d", VOLUME, 2):skip("second derivatives")
call("max_pool3d", { 1, 2, 5, 3, 4 }, { 3, 2, 2 }, { 2, 1, 2 }, 1, { 1, 2, 1 }, true, true)
call("max_pool3d", { 0, 1, 2, 2, 2 }, 2, INDICES)
case("nn.functional.max_pool3d", given { { { { 1.0, 2.0 } }, { { 2.0, 1.0 } } } }, { 2, 1, 2 }, INDICES):skip(
  "differences"
)
for _, dtype in ipairs { "uint8", "int32", "int64" } do
  case("nn.functional.max_pool2d", some({ 2, 4, 5 }, dtype), 3, 2, 1, INDICES)
end
case("nn.functional.max_pool1d", given { { (1 << 53) + 1, 1 << 53 } }, 2):raises("max_pool1d", "2^53"):skip("layouts")

call("avg_pool1d", SIGNAL, 2)
call("avg_pool1d", { 2, 8 }, 3, 2, 1, true, false)
call("avg_pool3d", VOLUME, 2):skip("second derivatives")
call("avg_pool3d", { 1, 4, 3, 5 }, { 3, 2, 3 }, 2, 1, true, false)
call("avg_pool3d", { 1, 2, 3, 2, 2 }, 2, 1, 1, { divisor_override = 3 })
case("nn.functional.avg_pool1d", integers { 2, 4 }, 2):raises("int64", ":float()")

for _, kind in ipairs { "adaptive_avg_pool", "adaptive_max_pool" } do
  call(kind .. "1d", SIGNAL, 1)
  call(kind .. "1d", SIGNAL, 3)
  call(kind .. "3d", { 2, 1, 4, 4, 4 }, 2)
  call(kind .. "3d", { 2, 3, 2, 5 }, { 4, 1, 3 })
  call(kind .. "3d", { 1, 2, 2, 3, 2 }, 1)
  call(kind .. "2d", { 1, 2, 3, 5 }, { false, 2 }):python(
    ("lambda x, _: torch.nn.functional.%s2d(x, (None, 2))"):format(kind)
  )
  call(kind .. "2d", { 2, 5, 3 }, { 2 }):python(("lambda x, _: torch.nn.functional.%s2d(x, (2, None))"):format(kind))
  call(kind .. "2d", { 2, 5, 3 }, { 1, 2, 3 }):raises("output_size must be one integer, or {height, width}")
end
call("adaptive_max_pool1d", { 2, 5 }, 7, true)
call("adaptive_max_pool2d", { 2, 3, 4, 4 }, 2, true)
call("adaptive_max_pool2d", { 2, 2, 5, 7 }, { 3, 4 }, true)
call("adaptive_max_pool3d", { 1, 1, 5, 4, 3 }, 2, true)

local function positive(shape) return some(shape, "float32", 0.2, 2) end
call("lp_pool1d", SIGNAL, 2, 2)
case("nn.functional.lp_pool2d", positive { 1, 2, 5, 4 }, 1.5, { 2, 3 }, 2, true)
case("nn.functional.lp_pool3d", positive { 2, 2, 3, 4 }, 3, 2, 1)
case("nn.functional.lp_pool1d", given { { 0.0, 0.0, 3.0, 4.0 } }, 2, 2):skip("differences")
call("lp_pool1d", SIGNAL, 0, 2):raises("norm_type")

case("nn.functional.max_unpool1d", some { 1, 2, 2 }, given { { { 2, 3 }, { 1, 4 } } }, 2)
case("nn.functional.max_unpool1d", some { 1, 2 }, given { { 1, 5 } }, 2, { output_size = { 5 } })
case("nn.functional.max_unpool2d", some { 1, 1, 2, 2 }, given { { { { 1, 3 }, { 5, 9 } } } }, 3, 2, 1)
case("nn.functional.max_unpool3d", some { 1, 1, 1, 2 }, given { { { { 2, 16 } } } }, 2)
case("nn.functional.max_unpool1d", some { 1, 2 }, given { { 1, 5 } }, 2):raises("max_unpool1d", "5 is out of range")
case("nn.functional.max_unpool1d", some { 1, 2 }, given { { 1 } }, 2):raises("indices must have the input's shape")
case("nn.functional.max_unpool1d", some { 1, 2 }, given { { 1, 3 } }, 2, { output_size = 6 }):raises("allow 3 to 5")

for _, style in ipairs { { "nearest" }, { "nearest-exact" }, { "area" }, { "trilinear" }, { "trilinear", true } } do
  call("interpolate", { 1, 2, 3, 2, 4 }, { size = { 5, 3, 3 }, mode = style[1], align_corners = style[2] })
  call("interpolate", { 1, 1, 5, 2, 3 }, { scale_factor = { 0.5, 1, 1.5 }, mode = style[1], align_corners = style[2] })
end
call("interpolate", { 1, 2, 3, 3, 3 }, { scale_factor = 2, mode = "trilinear" }):skip("second derivatives")
call("interpolate", { 1, 2, 2, 2, 2 }, { 2, 3, 1 })
call("interpolate", { 1, 2, 2, 2 }, 3, { mode = "trilinear" }):raises("{batch, channels, depth, height, width}")

for _, dtype in ipairs { "float16", "bfloat16", "float64" } do
  local x = some({ 1, 2, 3, 2, 3 }, dtype, 0.25, 2)
  local function as_doubles(name, ...)
    local source = "lambda x, *rest: torch.nn.functional.%s(x.double(), "
      .. "*(r.double() if torch.is_tensor(r) else r for r in rest)).to(x.dtype)"
    case("nn.functional." .. name, x, ...):tolerance(nil):python(source:format(name))
  end
  as_doubles("conv3d", some({ 2, 2, 2, 1, 2 }, dtype, 0.25, 1))
  as_doubles("conv_transpose3d", some({ 2, 1, 2, 1, 2 }, dtype, 0.25, 1))
  as_doubles("avg_pool3d", 2, 1)
  as_doubles("max_pool3d", 2, 1)
end

call("batch_norm", { 0 }, some { 0 }, some { 0 }):skip("gradients")
call("instance_norm", { 2, 3, 4, 5 }, { weight = some { 3 }, bias = some { 3 } })
call("instance_norm", { 2, 2, 5 }, { eps = 0.1 })
call("instance_norm", { 2, 3, 1 }):raises("instance_norm", "more than one value")
call("instance_norm", { 2, 3, 4 }, { use_input_stats = false }):raises("needs running_mean")
call("local_response_norm", { 2, 6, 3, 3 }, 5)
call("local_response_norm", { 1, 5, 2 }, 2, 0.7, 0.5, 2)
call("local_response_norm", { 1, 2, 1, 2, 2 }, 6, { alpha = 3 })
call("local_response_norm", { 2, 3 }, 2):raises("local_response_norm", "{2, 3}")
call("local_response_norm", { 1, 2, 3 }, 0):raises("size must be from 1")

return cases
