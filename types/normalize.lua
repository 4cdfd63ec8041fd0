---@meta
-- # Normalization
-- Inputs hold floats. Beside an input of float16 or bfloat16, the other tensors may also be float32. `eps` is added to the variance,
-- which is the biased one, and is 1e-5 unless said otherwise.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- Batch normalization of each channel of `{batch, channels, ...}`, over all other dimensions. With `training`, it uses
--- the batch's own mean and variance, and updates the running ones, if given, by `momentum` (0.1). Otherwise it uses
--- the running ones.
---
--- ```text
--- output = (input - mean) / sqrt(var + eps) * weight + bias
--- running_mean = (1 - momentum) * running_mean + momentum * mean
--- running_var = (1 - momentum) * running_var + momentum * unbiased_var
--- ```
---
--- ```lua
--- local mean, var = tensor{0.0}, tensor{1.0}
--- tocha.nn.functional.batch_norm(tensor{{1.0}, {5.0}}, mean, var, {training = true, eps = 0}):flatten() --> tensor({-1.0, 1.0})
--- mean --> tensor({0.3000})
--- ```
---@param input tocha.Tensor
---@param running_mean? tocha.Tensor
---@param running_var? tocha.Tensor
---@param weight? tocha.Tensor
---@param bias? tocha.Tensor
---@param training? boolean
---@param momentum? number
---@param eps? number
---@param options? {running_mean?: tocha.Tensor, running_var?: tocha.Tensor, weight?: tocha.Tensor, bias?: tocha.Tensor, training?: boolean, momentum?: number, eps?: number}
---@return tocha.Tensor
function functional.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps, options) end

--- Layer normalization: by the mean and variance over the last dimensions, which have `normalized_shape`, as the weight
--- and the bias do.
---
--- ```text
--- output = (input - mean) / sqrt(var + eps) * weight + bias
--- ```
---
--- ```lua
--- tocha.nn.functional.layer_norm(tensor{{1.0, 5.0}}, {2}, {eps = 0}) --> tensor({{-1.0, 1.0}})
--- ```
---@param input tocha.Tensor
---@param normalized_shape tocha.Sizes
---@param weight? tocha.Tensor
---@param bias? tocha.Tensor
---@param eps? number
---@param options? {weight?: tocha.Tensor, bias?: tocha.Tensor, eps?: number}
---@return tocha.Tensor
function functional.layer_norm(input, normalized_shape, weight, bias, eps, options) end

--- Root mean square (RMS) normalization over the last dimensions. `eps` defaults to the machine epsilon of float64 for
--- that dtype, and of float32 for the others.
---
--- ```text
--- output = input / sqrt(mean(input^2) + eps) * weight
--- ```
---
--- ```lua
--- tocha.nn.functional.rms_norm(tensor{{1.0, 7.0}}, {2}) --> tensor({{0.2000, 1.4000}})
--- ```
---@param input tocha.Tensor
---@param normalized_shape tocha.Sizes
---@param weight? tocha.Tensor
---@param eps? number
---@param options? {weight?: tocha.Tensor, eps?: number}
---@return tocha.Tensor
function functional.rms_norm(input, normalized_shape, weight, eps, options) end

--- Group normalization: by the mean and variance of each group of channels in each sample of `{batch, channels, ...}`.
--- The weight and the bias have a value for each channel.
---
--- ```text
--- output = (input - mean) / sqrt(var + eps) * weight + bias
--- ```
---
--- ```lua
--- tocha.nn.functional.group_norm(tensor{{1.0, 5.0, 30.0, 10.0}}, 2, {eps = 0}) --> tensor({{-1.0, 1.0, 1.0, -1.0}})
--- ```
---@param input tocha.Tensor
---@param num_groups integer
---@param weight? tocha.Tensor
---@param bias? tocha.Tensor
---@param eps? number
---@param options? {weight?: tocha.Tensor, bias?: tocha.Tensor, eps?: number}
---@return tocha.Tensor
function functional.group_norm(input, num_groups, weight, bias, eps, options) end

--- Instance normalization: by the mean and variance of each channel of each sample of `{batch, channels, ...}`. The
--- running statistics, if given, move by `momentum` (0.1) towards the batch's mean of those. With `use_input_stats =
--- false`, it normalizes by the running ones.
---
--- ```lua
--- tocha.nn.functional.instance_norm(tensor{{{1.0, 5.0}, {30.0, 10.0}}}, {eps = 0}) --> tensor({{{-1.0, 1.0}, {1.0, -1.0}}})
--- ```
---@param input tocha.Tensor
---@param running_mean? tocha.Tensor
---@param running_var? tocha.Tensor
---@param weight? tocha.Tensor
---@param bias? tocha.Tensor
---@param use_input_stats? boolean
---@param momentum? number
---@param eps? number
---@param options? {running_mean?: tocha.Tensor, running_var?: tocha.Tensor, weight?: tocha.Tensor, bias?: tocha.Tensor, use_input_stats?: boolean, momentum?: number, eps?: number}
---@return tocha.Tensor
function functional.instance_norm(
  input,
  running_mean,
  running_var,
  weight,
  bias,
  use_input_stats,
  momentum,
  eps,
  options
)
end

--- Local response normalization, as in AlexNet: by the squares of `size` neighbouring channels. The defaults of
--- `alpha`, `beta` and `k` are 1e-4, 0.75 and 1.
---
--- ```text
--- output = input / (k + alpha * sum(input^2) / size)^beta
--- ```
---
--- ```lua
--- tocha.nn.functional.local_response_norm(tensor{{{2.0}}}, 1, 1, 1, 0) --> tensor({{{0.5000}}})
--- ```
---@param input tocha.Tensor
---@param size integer
---@param alpha? number
---@param beta? number
---@param k? number
---@param options? {alpha?: number, beta?: number, k?: number}
---@return tocha.Tensor
function functional.local_response_norm(input, size, alpha, beta, k, options) end
