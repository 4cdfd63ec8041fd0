---@meta
-- # Normalization layers
-- Each is a class with PyTorch's arguments and parameter names, which calls its function in `tocha.nn.functional`.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

--- Batch normalization of each channel: by the batch's mean and variance while training, and otherwise by running ones,
--- which `momentum` (0.1) updates as in `nn.functional.batch_norm`. `momentum = false` is PyTorch's `None`, a plain
--- average of all batches, which waits for a GPU.
---
--- ```text
--- output = (x - mean) / sqrt(var + eps) * weight + bias
--- ```
---
--- ```lua
--- local norm = tocha.nn.BatchNorm1d(1)
--- norm(tensor{{0.0}, {10}})
--- norm.running_mean --> tensor({0.5000})
--- ```
---@param num_features integer
---@param eps? number
---@param momentum? number|false
---@param affine? boolean
---@param track_running_stats? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {num_features?: integer, eps?: number, momentum?: number|false, affine?: boolean, track_running_stats?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.BatchNorm2d(num_features, eps, momentum, affine, track_running_stats, device, dtype, options) end
nn.BatchNorm3d = nn.BatchNorm2d
nn.BatchNorm1d = nn.BatchNorm2d

--- Instance normalization of each channel of each sample. By default it has no parameters and no running statistics.
---
--- ```lua
--- tocha.nn.InstanceNorm1d(1, 0)(tensor{{1.0, 5}}) --> tensor({{-1.0, 1.0}})
--- ```
---@param num_features integer
---@param eps? number
---@param momentum? number|false
---@param affine? boolean
---@param track_running_stats? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {num_features?: integer, eps?: number, momentum?: number|false, affine?: boolean, track_running_stats?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.InstanceNorm2d(num_features, eps, momentum, affine, track_running_stats, device, dtype, options) end
nn.InstanceNorm1d = nn.InstanceNorm2d
nn.InstanceNorm3d = nn.InstanceNorm2d

--- Local response normalization, as `nn.functional.local_response_norm`.
---
--- ```lua
--- tocha.nn.LocalResponseNorm(1, 1, 1, 0)(tensor{{{2.0}}}) --> tensor({{{0.5000}}})
--- ```
---@param size integer
---@param alpha? number
---@param beta? number
---@param k? number
---@param options? {size?: integer, alpha?: number, beta?: number, k?: number}
---@return tocha.Module
function nn.LocalResponseNorm(size, alpha, beta, k, options) end

--- Layer normalization: by the mean and variance over the last dimensions.
---
--- ```text
--- output = (x - mean) / sqrt(var + eps) * weight + bias
--- ```
---
--- ```lua
--- tocha.nn.LayerNorm(2, 0)(tensor{1.0, 5}):detach() --> tensor({-1.0, 1.0})
--- ```
---@param normalized_shape tocha.Sizes
---@param eps? number
---@param elementwise_affine? boolean
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {normalized_shape?: tocha.Sizes, eps?: number, elementwise_affine?: boolean, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.LayerNorm(normalized_shape, eps, elementwise_affine, bias, device, dtype, options) end

--- Group normalization: by the mean and variance of each group of channels in each sample.
---
--- ```text
--- output = (x - mean) / sqrt(var + eps) * weight + bias
--- ```
---
--- ```lua
--- tocha.nn.GroupNorm(1, 2, 0, false)(tensor{{1.0, 5}}) --> tensor({{-1.0, 1.0}})
--- ```
---@param num_groups integer
---@param num_channels integer
---@param eps? number
---@param affine? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {num_groups?: integer, num_channels?: integer, eps?: number, affine?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.GroupNorm(num_groups, num_channels, eps, affine, device, dtype, options) end

--- Root mean square (RMS) normalization over the last dimensions.
---
--- ```text
--- output = x / sqrt(mean(x^2) + eps) * weight
--- ```
---
--- ```lua
--- tocha.nn.RMSNorm(2)(tensor{1.0, 7}):detach() --> tensor({0.2000, 1.4000})
--- ```
---@param normalized_shape tocha.Sizes
---@param eps? number
---@param elementwise_affine? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {normalized_shape?: tocha.Sizes, eps?: number, elementwise_affine?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.RMSNorm(normalized_shape, eps, elementwise_affine, device, dtype, options) end
