-- Convolutions, pooling and resizing.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local layer = require "tocha.nn.layers.layer"
local tensors = require "tocha.nn.tensors"

local tocha = core.tocha
local F, define = tocha.nn.functional, layer.define
local COUNT, FLAG, integers = arguments.COUNT, arguments.FLAG, arguments.integers
local LENGTHS = { { "length" }, { "height", "width" }, { "depth", "height", "width" } }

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

for dims, name in ipairs { "Conv1d", "Conv2d", "Conv3d" } do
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

--- The output_padding that gives a result whose last sizes are those of `wanted`.
local function padding_to_reach(self, x, wanted)
  local dims = #self.kernel_size
  local lengths = table.concat(LENGTHS[dims], ", ")
  layer.check_input(
    self,
    "the input",
    x,
    dims + 1,
    dims + 2,
    ("{batch, channels, %s} or {channels, %s}"):format(lengths, lengths)
  )
  local extra = {}
  for d, side in ipairs(LENGTHS[dims]) do
    local extent = self.dilation[d] * (self.kernel_size[d] - 1) + 1
    local smallest = (x:size(d - dims - 1) - 1) * self.stride[d] - 2 * self.padding[d] + extent
    local largest = smallest + self.stride[d] - 1
    extra[d] = (wanted[#wanted - dims + d] or 0) - smallest
    if extra[d] < 0 or extra[d] >= self.stride[d] then
      arguments.fail(self.__name, "the %s in output_size must be from %d to %d", side, smallest, largest)
    end
  end
  return extra
end

local OUTPUT_SIZE = { { "output_size", integers(0), optional = true } }

for dims, name in ipairs { "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d" } do
  local convolve, sizes, margins = F["conv_transpose" .. dims .. "d"], integers(1, dims), integers(0, dims)
  spatial[name] = define(name, {
    { "in_channels", COUNT },
    { "out_channels", COUNT },
    { "kernel_size", sizes },
    { "stride", sizes, 1 },
    { "padding", margins, 0 },
    { "output_padding", margins, 0 },
    { "groups", COUNT, 1 },
    layer.BIAS,
    { "dilation", sizes, 1 },
    { "padding_mode", arguments.satisfying('"zeros"', function(mode) return mode == "zeros" end), "zeros" },
    layer.DEVICE,
    layer.DTYPE,
    build = function(self, o) add_filters(self, o, o.in_channels, o.out_channels) end,
    reset = layer.reset_weight_and_bias,
    forward = function(self, x, ...)
      local wanted = arguments.read(self.__name, OUTPUT_SIZE, ...).output_size
      local extra = wanted and padding_to_reach(self, x, wanted) or self.output_padding
      return convolve(x, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)
    end,
  })
end

-- For placement.lua: on a GPU the weight may have its channels last, in a hidden layout.
spatial.Conv2d._weight_is_filter, spatial.ConvTranspose2d._weight_is_filter = true, true

--- The lengths of an adaptive pooling's result, kept with `false` where the input's stays.
local function output_size_kind(dims)
  local sizes = integers(0, dims)
  local function read(value)
    if type(value) ~= "table" then return sizes.read(value) end
    local lengths = {}
    for d = 1, dims do
      lengths[d] = value[d] and arguments.SIZE.read(value[d]) or false
      if value[d] and not lengths[d] then return nil end
    end
    return value[dims + 1] == nil and lengths or nil
  end
  return { wanted = sizes.wanted, read = read, is_pair = sizes.is_pair }
end

for dims = 1, 3 do
  local suffix, sizes, margins = dims .. "d", integers(1, dims), integers(0, dims)
  local max_pool, avg_pool = F["max_pool" .. suffix], F["avg_pool" .. suffix]
  spatial["MaxPool" .. suffix] = define("MaxPool" .. suffix, {
    { "kernel_size", sizes },
    { "stride", sizes, optional = true },
    { "padding", margins, 0 },
    { "dilation", sizes, 1 },
    { "return_indices", FLAG, false },
    { "ceil_mode", FLAG, false },
    forward = function(self, x)
      return max_pool(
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

  spatial["AvgPool" .. suffix] = define("AvgPool" .. suffix, {
    { "kernel_size", sizes },
    { "stride", sizes, optional = true },
    { "padding", margins, 0 },
    { "ceil_mode", FLAG, false },
    { "count_include_pad", FLAG, true },
    { "divisor_override", arguments.INTEGER, optional = true },
    forward = function(self, x)
      return avg_pool(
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

  local adaptive_max, adaptive_avg = F["adaptive_max_pool" .. suffix], F["adaptive_avg_pool" .. suffix]
  local output_size = { "output_size", output_size_kind(dims) }
  spatial["AdaptiveMaxPool" .. suffix] = define("AdaptiveMaxPool" .. suffix, {
    output_size,
    { "return_indices", FLAG, false },
    forward = function(self, x) return adaptive_max(x, self.output_size, self.return_indices) end,
  })

  spatial["AdaptiveAvgPool" .. suffix] = define("AdaptiveAvgPool" .. suffix, {
    output_size,
    forward = function(self, x) return adaptive_avg(x, self.output_size) end,
  })
end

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
