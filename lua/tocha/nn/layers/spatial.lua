-- Convolutions, pooling and resizing.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local layer = require "tocha.nn.layers.layer"
local tensors = require "tocha.nn.tensors"

local tocha = core.tocha
local F, define = tocha.nn.functional, layer.define
local COUNT, FLAG, integers = arguments.COUNT, arguments.FLAG, arguments.integers
local PAIR, MARGINS = integers(1, 2), integers(0, 2)

local spatial = {}

local function padding_kind(dims)
  local margins = integers(0, dims)
  local function read(value) return (value == "same" or value == "valid") and value or margins.read(value) end
  return { wanted = '"same", "valid", ' .. margins.wanted, read = read, is_pair = margins.is_pair }
end

--- Makes a convolution's tensors. `first` and `second` count the channels along the weight's first two dimensions.
local function add_filters(self, o, first, second)
  if first % o.groups ~= 0 or second % o.groups ~= 0 then
    local text = "groups must divide in_channels and out_channels, but they are %d, %d and %d"
    arguments.fail(self.__name, text, o.groups, o.in_channels, o.out_channels)
  end
  local weight = layer.blank(o, first, second // o.groups, table.unpack(o.kernel_size))
  self.weight = tensors.Parameter(core.as_filter(weight))
  self.bias = o.bias and layer.parameter(o, o.out_channels) or nil
end

--- What F.pad takes, last dimension first.
local function margins_of(self)
  local margins = {}
  for d = #self.kernel_size, 1, -1 do
    local total = self.padding == "same" and self.dilation[d] * (self.kernel_size[d] - 1)
      or self.padding == "valid" and 0
      or 2 * self.padding[d]
    table.move({ total // 2, total - total // 2 }, 1, 2, #margins + 1, margins)
  end
  return margins
end

for dims, name in ipairs { "Conv1d", "Conv2d" } do
  local convolve, sizes = F[name:lower()], integers(1, dims)
  spatial[name] = define(name, {
    { "in_channels", COUNT },
    { "out_channels", COUNT },
    { "kernel_size", sizes },
    { "stride", sizes, 1 },
    { "padding", padding_kind(dims), 0 },
    { "dilation", sizes, 1 },
    { "groups", COUNT, 1 },
    layer.BIAS,
    { "padding_mode", arguments.one_of("zeros", "reflect", "replicate", "circular"), "zeros" },
    layer.DEVICE,
    layer.DTYPE,
    build = function(self, o) add_filters(self, o, o.out_channels, o.in_channels) end,
    reset = layer.reset_weight_and_bias,
    forward = function(self, x)
      local padding = self.padding
      if self.padding_mode ~= "zeros" then
        x, padding = F.pad(x, margins_of(self), self.padding_mode), 0
      end
      return convolve(x, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)
    end,
  })
end

--- The output_padding that gives a result whose last two sizes are those of `wanted`.
local function padding_to_reach(self, x, wanted)
  layer.check_input(self, "the input", x, 3, 4, "{batch, channels, height, width} or {channels, height, width}")
  local extra = {}
  for d = 1, 2 do
    local extent = self.dilation[d] * (self.kernel_size[d] - 1) + 1
    local smallest = (x:size(d - 3) - 1) * self.stride[d] - 2 * self.padding[d] + extent
    local largest = smallest + self.stride[d] - 1
    extra[d] = (wanted[#wanted - 2 + d] or 0) - smallest
    if extra[d] < 0 or extra[d] >= self.stride[d] then
      local side = d == 1 and "height" or "width"
      arguments.fail(self.__name, "the %s in output_size must be from %d to %d", side, smallest, largest)
    end
  end
  return extra
end

local OUTPUT_SIZE = { { "output_size", integers(0), optional = true } }

spatial.ConvTranspose2d = define("ConvTranspose2d", {
  { "in_channels", COUNT },
  { "out_channels", COUNT },
  { "kernel_size", PAIR },
  { "stride", PAIR, 1 },
  { "padding", MARGINS, 0 },
  { "output_padding", MARGINS, 0 },
  { "groups", COUNT, 1 },
  layer.BIAS,
  { "dilation", PAIR, 1 },
  { "padding_mode", arguments.satisfying('"zeros"', function(mode) return mode == "zeros" end), "zeros" },
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o) add_filters(self, o, o.in_channels, o.out_channels) end,
  reset = layer.reset_weight_and_bias,
  forward = function(self, x, ...)
    local wanted = arguments.read(self.__name, OUTPUT_SIZE, ...).output_size
    local extra = wanted and padding_to_reach(self, x, wanted) or self.output_padding
    return F.conv_transpose2d(x, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)
  end,
})

-- For placement.lua: on a GPU the weight may have its channels last, in a hidden layout.
spatial.Conv2d._weight_is_filter, spatial.ConvTranspose2d._weight_is_filter = true, true

spatial.MaxPool2d = define("MaxPool2d", {
  { "kernel_size", PAIR },
  { "stride", PAIR, optional = true },
  { "padding", MARGINS, 0 },
  { "dilation", PAIR, 1 },
  { "return_indices", FLAG, false },
  { "ceil_mode", FLAG, false },
  forward = function(self, x)
    return F.max_pool2d(
      x,
      self.kernel_size,
      self.stride,
      self.padding,
      self.dilation,
      self.ceil_mode,
      self.return_indices
    )
  end,
})

spatial.AvgPool2d = define("AvgPool2d", {
  { "kernel_size", PAIR },
  { "stride", PAIR, optional = true },
  { "padding", MARGINS, 0 },
  { "ceil_mode", FLAG, false },
  { "count_include_pad", FLAG, true },
  { "divisor_override", arguments.INTEGER, optional = true },
  forward = function(self, x)
    return F.avg_pool2d(
      x,
      self.kernel_size,
      self.stride,
      self.padding,
      self.ceil_mode,
      self.count_include_pad,
      self.divisor_override
    )
  end,
})

spatial.AdaptiveAvgPool2d = define("AdaptiveAvgPool2d", {
  { "output_size", MARGINS },
  forward = function(self, x) return F.adaptive_avg_pool2d(x, self.output_size) end,
})

spatial.Upsample = define("Upsample", {
  { "size", arguments.ANY, optional = true },
  { "scale_factor", arguments.ANY, optional = true },
  { "mode", arguments.STRING, "nearest" },
  { "align_corners", FLAG, optional = true },
  { "recompute_scale_factor", FLAG, optional = true },
  { "antialias", FLAG, false },
  forward = function(self, x)
    return F.interpolate(
      x,
      self.size,
      self.scale_factor,
      self.mode,
      self.align_corners,
      self.recompute_scale_factor,
      self.antialias
    )
  end,
})

return spatial
