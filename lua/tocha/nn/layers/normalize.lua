-- The normalization layers.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local init = require "tocha.nn.initializers"
local layer = require "tocha.nn.layers.layer"
local tensors = require "tocha.nn.tensors"

local tocha = core.tocha

local F, define = tocha.nn.functional, layer.define
local EPS, AFFINE = { "eps", arguments.NONNEGATIVE, 1e-5 }, { "affine", arguments.FLAG, true }
local SHAPE = { "normalized_shape", arguments.integers(0) }
local ELEMENTWISE_AFFINE = { "elementwise_affine", arguments.FLAG, true }

--- `false` stands for Python's None: a plain average of all batches.
local MOMENTUM = {
  wanted = "a number from 0 to 1, or false",
  read = function(value) return value and arguments.FRACTION.read(value) end,
}

local normalization = {}

local function add_affine(self, o, has_weight, has_bias, ...)
  self.weight = has_weight and layer.parameter(o, ...) or nil
  self.bias = has_weight and has_bias and layer.parameter(o, ...) or nil
end

local function reset_affine(self)
  if self.weight then init.ones_(self.weight) end
  if self.bias then init.zeros_(self.bias) end
end

local function build_batch_norm(self, o)
  add_affine(self, o, o.affine, true, o.num_features)
  if not o.track_running_stats then return end
  local placed = { device = o.device, dtype = o.dtype }
  self.running_mean = tensors.Buffer(tocha.empty(o.num_features, placed))
  self.running_var = tensors.Buffer(tocha.empty(o.num_features, placed))
  self.num_batches_tracked = tensors.Buffer(tocha.tensor(0, { device = o.device }))
end

local function reset_batch_norm(self)
  reset_affine(self)
  if not self.running_mean then return end
  init.zeros_(self.running_mean)
  init.ones_(self.running_var)
  init.zeros_(self.num_batches_tracked)
end

local function batch_norm(self, x)
  local mean, variance, batches = self.running_mean, self.running_var, self.num_batches_tracked
  if not self.training then return F.batch_norm(x, mean, variance, self.weight, self.bias, not mean, 0, self.eps) end
  if not (self.track_running_stats and mean) then
    return F.batch_norm(x, nil, nil, self.weight, self.bias, true, 0, self.eps)
  end
  return core.batch_norm(x, mean, variance, self.weight, self.bias, batches, self.momentum or nil, self.eps)
end

--- As in PyTorch, it counts no batches, and a momentum of false leaves the running statistics as they are.
local function instance_norm(self, x, is_batch)
  local mean, variance = self.running_mean, self.running_var
  local measures, momentum = self.training or not mean, self.momentum or 0
  local y = F.instance_norm(
    is_batch and x or x:unsqueeze(1),
    mean,
    variance,
    self.weight,
    self.bias,
    measures,
    momentum,
    self.eps
  )
  return is_batch and y or y:squeeze(1)
end

--- `is_full` is the default of `affine` and of `track_running_stats`.
local function define_channel_norm(name, normalize, is_full, min_dims, max_dims, shapes)
  normalization[name] = define(name, {
    { "num_features", arguments.COUNT },
    EPS,
    { "momentum", MOMENTUM, 0.1 },
    { "affine", arguments.FLAG, is_full },
    { "track_running_stats", arguments.FLAG, is_full },
    layer.DEVICE,
    layer.DTYPE,
    build = build_batch_norm,
    reset = reset_batch_norm,
    forward = function(self, x)
      layer.check_input(self, "the input", x, min_dims, max_dims, shapes)
      return normalize(self, x, x.ndim == max_dims)
    end,
  })
end

define_channel_norm("BatchNorm1d", batch_norm, true, 2, 3, "{batch, channels} or {batch, channels, length}")
for dims, lengths in ipairs { "length", "height, width", "depth, height, width" } do
  local shape = "{batch, channels, " .. lengths .. "}"
  if dims > 1 then define_channel_norm("BatchNorm" .. dims .. "d", batch_norm, true, dims + 2, dims + 2, shape) end
  shape = shape .. " or {channels, " .. lengths .. "}"
  define_channel_norm("InstanceNorm" .. dims .. "d", instance_norm, false, dims + 1, dims + 2, shape)
end

normalization.LayerNorm = define("LayerNorm", {
  SHAPE,
  EPS,
  ELEMENTWISE_AFFINE,
  layer.BIAS,
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o) add_affine(self, o, o.elementwise_affine, o.bias, table.unpack(o.normalized_shape)) end,
  reset = reset_affine,
  forward = function(self, x) return F.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps) end,
})

normalization.RMSNorm = define("RMSNorm", {
  SHAPE,
  { "eps", arguments.NONNEGATIVE, optional = true },
  ELEMENTWISE_AFFINE,
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o) add_affine(self, o, o.elementwise_affine, false, table.unpack(o.normalized_shape)) end,
  reset = reset_affine,
  forward = function(self, x) return F.rms_norm(x, self.normalized_shape, self.weight, self.eps) end,
})

normalization.GroupNorm = define("GroupNorm", {
  { "num_groups", arguments.COUNT },
  { "num_channels", arguments.COUNT },
  EPS,
  AFFINE,
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o)
    if o.num_channels % o.num_groups ~= 0 then
      arguments.fail(
        "GroupNorm",
        "num_groups must divide num_channels, but they are %d and %d",
        o.num_groups,
        o.num_channels
      )
    end
    add_affine(self, o, o.affine, true, o.num_channels)
  end,
  reset = reset_affine,
  forward = function(self, x) return F.group_norm(x, self.num_groups, self.weight, self.bias, self.eps) end,
})

return normalization
