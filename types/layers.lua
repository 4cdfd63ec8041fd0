---@meta
-- # Layers
-- Each is a class with PyTorch's arguments, defaults, parameter names and initialization. Its settings are fields, and
-- one with parameters has `:reset_parameters()`. Most call the function of the same name in `tocha.nn.functional`.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

--- The identity: a placeholder that returns its input, and ignores its constructor's arguments.
---
--- ```lua
--- tocha.nn.Identity(64)(tensor{1}) --> tensor({1})
--- ```
---@param ... any
---@return tocha.Module
function nn.Identity(...) end

--- Flattens the dimensions from `start_dim` (2) to `end_dim` (-1): by default, all after the batch's.
---
--- ```lua
--- tocha.nn.Flatten()(tocha.ones(2, 3, 4)).shape --> {2, 12}
--- ```
---@param start_dim? integer
---@param end_dim? integer
---@param options? {start_dim?: integer, end_dim?: integer}
---@return tocha.Module
function nn.Flatten(start_dim, end_dim, options) end

--- Splits a dimension into several, of these sizes. One may be -1.
---
--- ```lua
--- tocha.nn.Unflatten(2, {3, -1})(tocha.ones(2, 12)).shape --> {2, 3, 4}
--- ```
---@param dim integer
---@param unflattened_size integer[]
---@param options? {dim?: integer, unflattened_size?: integer[]}
---@return tocha.Module
function nn.Unflatten(dim, unflattened_size, options) end

--- A fully connected (dense) layer: `x:matmul(weight.T) + bias`. Both are initialized uniformly within
--- `1 / sqrt(in_features)` of 0.
---
--- ```lua
--- tocha.nn.Linear(3, 5)(tocha.ones(2, 3)).shape --> {2, 5}
--- ```
---@param in_features integer
---@param out_features integer
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {in_features?: integer, out_features?: integer, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Linear(in_features, out_features, bias, device, dtype, options) end

--- An embedding table: a row of `weight` for each id, from 1, initialized from the standard normal distribution. The
--- padding row starts as zeros and gets no gradient.
---
--- ```lua
--- tocha.nn.Embedding(10, 4)(tensor{1, 10}).shape --> {2, 4}
--- ```
---@param num_embeddings integer
---@param embedding_dim integer
---@param padding_idx? integer
---@param max_norm? number
---@param norm_type? number
---@param scale_grad_by_freq? boolean
---@param sparse? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {num_embeddings?: integer, embedding_dim?: integer, padding_idx?: integer, max_norm?: number, norm_type?: number, scale_grad_by_freq?: boolean, sparse?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Embedding(
  num_embeddings,
  embedding_dim,
  padding_idx,
  max_norm,
  norm_type,
  scale_grad_by_freq,
  sparse,
  device,
  dtype,
  options
)
end

--- An embedding table whose call reduces bags of ids, as `nn.functional.embedding_bag`. A call may give `offsets` and
--- `per_sample_weights` after the ids.
---
--- ```lua
--- tocha.nn.EmbeddingBag(10, 4)(tensor{1, 10, 3}, tensor{1, 3}).shape --> {2, 4}
--- ```
---@param num_embeddings integer
---@param embedding_dim integer
---@param max_norm? number
---@param norm_type? number
---@param scale_grad_by_freq? boolean
---@param mode? string
---@param sparse? boolean
---@param include_last_offset? boolean
---@param padding_idx? integer
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {num_embeddings?: integer, embedding_dim?: integer, max_norm?: number, norm_type?: number, scale_grad_by_freq?: boolean, mode?: string, sparse?: boolean, include_last_offset?: boolean, padding_idx?: integer, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.EmbeddingBag(
  num_embeddings,
  embedding_dim,
  max_norm,
  norm_type,
  scale_grad_by_freq,
  mode,
  sparse,
  include_last_offset,
  padding_idx,
  device,
  dtype,
  options
)
end

--- Dropout: while training, zeroes each element with probability `p` (0.5) and scales the rest by `1 / (1 - p)`.
---
--- ```lua
--- tocha.nn.Dropout(1)(tocha.ones(2)) --> tensor({0.0, 0.0})
--- ```
---@param p? number
---@param inplace? boolean
---@param options? {p?: number, inplace?: boolean}
---@return tocha.Module
function nn.Dropout(p, inplace, options) end

--- Dropout of whole channels, and alpha dropout, while training.
---
--- ```lua
--- tocha.nn.Dropout2d(1)(tocha.ones(1, 1, 1, 2)) --> tensor({{{{0.0, 0.0}}}})
--- ```
---@param p? number
---@param inplace? boolean
---@param options? {p?: number, inplace?: boolean}
---@return tocha.Module
function nn.Dropout2d(p, inplace, options) end
nn.Dropout1d = nn.Dropout2d
nn.Dropout3d = nn.Dropout2d
nn.AlphaDropout = nn.Dropout2d
nn.FeatureAlphaDropout = nn.Dropout2d

--- The activations ReLU, `max(x, 0)`, and SiLU (swish), `x * sigmoid(x)`.
---
--- ```lua
--- tocha.nn.ReLU()(tensor{-1, 2}) --> tensor({0, 2})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.ReLU(inplace, options) end
nn.SiLU = nn.ReLU

--- The activations `tanh(x)` and the logistic sigmoid, `1 / (1 + exp(-x))`.
---
--- ```lua
--- tocha.nn.Sigmoid()(tocha.zeros(1)) --> tensor({0.5000})
--- ```
---@return tocha.Module
function nn.Tanh() end
nn.Sigmoid = nn.Tanh

--- The leaky ReLU activation: `x` where that is positive, and `negative_slope * x` elsewhere. The slope is 0.01 by
--- default.
---
--- ```lua
--- tocha.nn.LeakyReLU(0.5)(tensor{-4.0, 2}) --> tensor({-2.0, 2.0})
--- ```
---@param negative_slope? number
---@param inplace? boolean
---@param options? {negative_slope?: number, inplace?: boolean}
---@return tocha.Module
function nn.LeakyReLU(negative_slope, inplace, options) end

--- The GELU activation: `x * (1 + erf(x / sqrt(2))) / 2`, or with `approximate = "tanh"` the approximation that
--- `nn.functional.gelu` gives.
---
--- ```lua
--- tocha.nn.GELU()(tocha.ones(1)) --> tensor({0.8413})
--- ```
---@param approximate? string
---@param options? {approximate?: string}
---@return tocha.Module
function nn.GELU(approximate, options) end

--- The softmax along a dimension, `exp(x) / sum(exp(x))`, which turns logits into probabilities; or its logarithm.
---
--- ```lua
--- tocha.nn.Softmax(-1)(tocha.ones(2)) --> tensor({0.5000, 0.5000})
--- ```
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Module
function nn.Softmax(dim, options) end
nn.LogSoftmax = nn.Softmax

--- A convolution layer, as `nn.functional.conv2d` and its kin. `padding` may be "same" or "valid", and `padding_mode`
--- "zeros", "reflect", "replicate" or "circular".
---
--- ```lua
--- tocha.nn.Conv2d(1, 8, 3, {padding = 1})(tocha.ones(2, 1, 5, 5)).shape --> {2, 8, 5, 5}
--- ```
---@param in_channels integer
---@param out_channels integer
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes|string
---@param dilation? tocha.Sizes
---@param groups? integer
---@param bias? boolean
---@param padding_mode? string
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {in_channels?: integer, out_channels?: integer, kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes|string, dilation?: tocha.Sizes, groups?: integer, bias?: boolean, padding_mode?: string, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Conv2d(
  in_channels,
  out_channels,
  kernel_size,
  stride,
  padding,
  dilation,
  groups,
  bias,
  padding_mode,
  device,
  dtype,
  options
)
end
nn.Conv3d = nn.Conv2d
nn.Conv1d = nn.Conv2d

--- A transposed convolution layer, as `nn.functional.conv_transpose2d`. A call may give `output_size` after the input.
---
--- ```lua
--- tocha.nn.ConvTranspose2d(1, 8, 2, 2)(tocha.ones(2, 1, 5, 5)).shape --> {2, 8, 10, 10}
--- ```
---@param in_channels integer
---@param out_channels integer
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param output_padding? tocha.Sizes
---@param groups? integer
---@param bias? boolean
---@param dilation? tocha.Sizes
---@param padding_mode? string
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {in_channels?: integer, out_channels?: integer, kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes, output_padding?: tocha.Sizes, groups?: integer, bias?: boolean, dilation?: tocha.Sizes, padding_mode?: string, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.ConvTranspose2d(
  in_channels,
  out_channels,
  kernel_size,
  stride,
  padding,
  output_padding,
  groups,
  bias,
  dilation,
  padding_mode,
  device,
  dtype,
  options
)
end
nn.ConvTranspose1d = nn.ConvTranspose2d
nn.ConvTranspose3d = nn.ConvTranspose2d

--- Max pooling: the maximum of each window.
---
--- ```lua
--- tocha.nn.MaxPool2d(2)(tensor{{{1.0, 2}, {4, 3}}}) --> tensor({{{4.0}}})
--- ```
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param dilation? tocha.Sizes
---@param return_indices? boolean
---@param ceil_mode? boolean
---@param options? {kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes, dilation?: tocha.Sizes, return_indices?: boolean, ceil_mode?: boolean}
---@return tocha.Module
function nn.MaxPool2d(kernel_size, stride, padding, dilation, return_indices, ceil_mode, options) end
nn.MaxPool1d = nn.MaxPool2d
nn.MaxPool3d = nn.MaxPool2d

--- Average pooling: the mean of each window.
---
--- ```lua
--- tocha.nn.AvgPool2d(2)(tensor{{{1.0, 2}, {4, 3}}}) --> tensor({{{2.5000}}})
--- ```
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param ceil_mode? boolean
---@param count_include_pad? boolean
---@param divisor_override? integer
---@param options? {kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes, ceil_mode?: boolean, count_include_pad?: boolean, divisor_override?: integer}
---@return tocha.Module
function nn.AvgPool2d(kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override, options) end
nn.AvgPool1d = nn.AvgPool2d
nn.AvgPool3d = nn.AvgPool2d

--- Adaptive average pooling: the means of windows that are chosen to give this output size.
---
--- ```lua
--- tocha.nn.AdaptiveAvgPool2d(1)(tocha.ones(2, 3, 5, 7)).shape --> {2, 3, 1, 1}
--- ```
---@param output_size integer|(integer|false)[]
---@param options? {output_size?: integer|(integer|false)[]}
---@return tocha.Module
function nn.AdaptiveAvgPool2d(output_size, options) end
nn.AdaptiveAvgPool1d = nn.AdaptiveAvgPool2d
nn.AdaptiveAvgPool3d = nn.AdaptiveAvgPool2d

--- Adaptive max pooling: the maxima of windows that are chosen to give this output size.
---
--- ```lua
--- tocha.nn.AdaptiveMaxPool1d(1)(tensor{{1.0, 4, 2}}) --> tensor({{4.0}})
--- ```
---@param output_size integer|(integer|false)[]
---@param return_indices? boolean
---@param options? {output_size?: integer|(integer|false)[], return_indices?: boolean}
---@return tocha.Module
function nn.AdaptiveMaxPool2d(output_size, return_indices, options) end
nn.AdaptiveMaxPool1d = nn.AdaptiveMaxPool2d
nn.AdaptiveMaxPool3d = nn.AdaptiveMaxPool2d

--- Power-average pooling: the norm of each window.
---
--- ```lua
--- tocha.nn.LPPool1d(2, 2)(tensor{{3.0, 4}}) --> tensor({{5.0}})
--- ```
---@param norm_type number
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param ceil_mode? boolean
---@param options? {norm_type?: number, kernel_size?: tocha.Sizes, stride?: tocha.Sizes, ceil_mode?: boolean}
---@return tocha.Module
function nn.LPPool2d(norm_type, kernel_size, stride, ceil_mode, options) end
nn.LPPool1d = nn.LPPool2d
nn.LPPool3d = nn.LPPool2d

--- Max unpooling. A call takes the values, their indices, and optionally `output_size`.
---
--- ```lua
--- tocha.nn.MaxUnpool1d(2)(tensor{{4.0}}, tensor{{2}}) --> tensor({{0.0, 4.0}})
--- ```
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param options? {kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes}
---@return tocha.Module
function nn.MaxUnpool2d(kernel_size, stride, padding, options) end
nn.MaxUnpool1d = nn.MaxUnpool2d
nn.MaxUnpool3d = nn.MaxUnpool2d

--- Padding of the last dimensions, as `nn.functional.pad`: by one width on every side, or by a pair for each dimension,
--- the last one first.
---
--- ```lua
--- tocha.nn.ReflectionPad1d(1)(tensor{{1.0, 2, 3}}) --> tensor({{2.0, 1.0, 2.0, 3.0, 2.0}})
--- ```
---@param padding tocha.Sizes
---@param options? {padding?: tocha.Sizes}
---@return tocha.Module
function nn.ZeroPad2d(padding, options) end
nn.ZeroPad1d = nn.ZeroPad2d
nn.ZeroPad3d = nn.ZeroPad2d
nn.ReflectionPad1d = nn.ZeroPad2d
nn.ReflectionPad2d = nn.ZeroPad2d
nn.ReflectionPad3d = nn.ZeroPad2d
nn.ReplicationPad1d = nn.ZeroPad2d
nn.ReplicationPad2d = nn.ZeroPad2d
nn.ReplicationPad3d = nn.ZeroPad2d
nn.CircularPad1d = nn.ZeroPad2d
nn.CircularPad2d = nn.ZeroPad2d
nn.CircularPad3d = nn.ZeroPad2d

--- Padding with a value.
---
--- ```lua
--- tocha.nn.ConstantPad1d({0, 1}, 7)(tensor{1, 2}) --> tensor({1, 2, 7})
--- ```
---@param padding tocha.Sizes
---@param value number
---@param options? {padding?: tocha.Sizes, value?: number}
---@return tocha.Module
function nn.ConstantPad2d(padding, value, options) end
nn.ConstantPad1d = nn.ConstantPad2d
nn.ConstantPad3d = nn.ConstantPad2d

--- Extracts patches, as `nn.functional.unfold`.
---
--- ```lua
--- tocha.nn.Unfold(2)(tocha.ones(1, 3, 4, 4)).shape --> {1, 12, 9}
--- ```
---@param kernel_size tocha.Sizes
---@param dilation? tocha.Sizes
---@param padding? tocha.Sizes
---@param stride? tocha.Sizes
---@param options? {kernel_size?: tocha.Sizes, dilation?: tocha.Sizes, padding?: tocha.Sizes, stride?: tocha.Sizes}
---@return tocha.Module
function nn.Unfold(kernel_size, dilation, padding, stride, options) end

--- Sums patches into images, as `nn.functional.fold`.
---
--- ```lua
--- tocha.nn.Fold(4, 2)(tocha.ones(1, 12, 9)).shape --> {1, 3, 4, 4}
--- ```
---@param output_size tocha.Sizes
---@param kernel_size tocha.Sizes
---@param dilation? tocha.Sizes
---@param padding? tocha.Sizes
---@param stride? tocha.Sizes
---@param options? {output_size?: tocha.Sizes, kernel_size?: tocha.Sizes, dilation?: tocha.Sizes, padding?: tocha.Sizes, stride?: tocha.Sizes}
---@return tocha.Module
function nn.Fold(output_size, kernel_size, dilation, padding, stride, options) end

--- Depth to space, as `nn.functional.pixel_shuffle`.
---
--- ```lua
--- tocha.nn.PixelShuffle(2)(tocha.ones(12, 2, 3)).shape --> {3, 4, 6}
--- ```
---@param upscale_factor integer
---@param options? {upscale_factor?: integer}
---@return tocha.Module
function nn.PixelShuffle(upscale_factor, options) end

--- Space to depth, as `nn.functional.pixel_unshuffle`.
---
--- ```lua
--- tocha.nn.PixelUnshuffle(2)(tocha.ones(3, 4, 6)).shape --> {12, 2, 3}
--- ```
---@param downscale_factor integer
---@param options? {downscale_factor?: integer}
---@return tocha.Module
function nn.PixelUnshuffle(downscale_factor, options) end

--- Interleaves groups of channels, as `nn.functional.channel_shuffle`.
---
--- ```lua
--- tocha.nn.ChannelShuffle(2)(tocha.arange(1, 5):view(1, 4, 1)):flatten() --> tensor({1, 3, 2, 4})
--- ```
---@param groups integer
---@param options? {groups?: integer}
---@return tocha.Module
function nn.ChannelShuffle(groups, options) end

--- Upsampling: resizes with `nn.functional.interpolate`.
---
--- ```lua
--- tocha.nn.Upsample{scale_factor = 2}(tocha.ones(1, 3, 4, 5)).shape --> {1, 3, 8, 10}
--- ```
---@param size? tocha.Sizes
---@param scale_factor? number|number[]
---@param mode? string
---@param align_corners? boolean
---@param recompute_scale_factor? boolean
---@param antialias? boolean
---@param options? {size?: tocha.Sizes, scale_factor?: number|number[], mode?: string, align_corners?: boolean, recompute_scale_factor?: boolean, antialias?: boolean}
---@return tocha.Module
function nn.Upsample(size, scale_factor, mode, align_corners, recompute_scale_factor, antialias, options) end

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

--- A long short-term memory recurrent network (RNN): `output, state = lstm(x [, state])`, where a state is the pair
--- `{h, c}` of the hidden and the cell state. `x` is `{length, batch, features}` unless `batch_first`. At each step:
---
--- ```text
--- i, f, g, o = the quarters of linear(x, weight_ih, bias_ih)
---                            + linear(h, weight_hh, bias_hh)
--- c = sigmoid(f) * c + sigmoid(i) * tanh(g)
--- h = sigmoid(o) * tanh(c)    -- with proj_size, then h = linear(h, weight_hr)
--- ```
---
--- ```lua
--- local output, state = tocha.nn.LSTM(3, 4)(tocha.ones(5, 2, 3))
--- output.shape, state[2].shape --> {5, 2, 4}, {1, 2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param num_layers? integer
---@param bias? boolean
---@param batch_first? boolean
---@param dropout? number
---@param bidirectional? boolean
---@param proj_size? integer
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, num_layers?: integer, bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, proj_size?: integer, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.LSTM(
  input_size,
  hidden_size,
  num_layers,
  bias,
  batch_first,
  dropout,
  bidirectional,
  proj_size,
  device,
  dtype,
  options
)
end

--- A recurrent network (RNN) of gated recurrent units: `output, h = gru(x [, h])`. `x` is `{length, batch, features}`
--- unless `batch_first`. At each step:
---
--- ```text
--- xr, xz, xn = the thirds of linear(x, weight_ih, bias_ih)
--- hr, hz, hn = the thirds of linear(h, weight_hh, bias_hh)
--- r, z = sigmoid(xr + hr), sigmoid(xz + hz)
--- h = (1 - z) * tanh(xn + r * hn) + z * h
--- ```
---
--- ```lua
--- tocha.nn.GRU(3, 4, {bidirectional = true})(tocha.ones(5, 2, 3)).shape --> {5, 2, 8}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param num_layers? integer
---@param bias? boolean
---@param batch_first? boolean
---@param dropout? number
---@param bidirectional? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, num_layers?: integer, bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.GRU(
  input_size,
  hidden_size,
  num_layers,
  bias,
  batch_first,
  dropout,
  bidirectional,
  device,
  dtype,
  options
)
end

--- An Elman recurrent network, called as a `GRU` is. Its `nonlinearity` is `"tanh"` or `"relu"`. At each step:
---
--- ```text
--- h = tanh(linear(x, weight_ih, bias_ih) + linear(h, weight_hh, bias_hh))
--- ```
---
--- ```lua
--- tocha.nn.RNN(3, 4)(tocha.ones(5, 2, 3)).shape --> {5, 2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param num_layers? integer
---@param nonlinearity? string
---@param bias? boolean
---@param batch_first? boolean
---@param dropout? number
---@param bidirectional? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, num_layers?: integer, nonlinearity?: string, bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.RNN(
  input_size,
  hidden_size,
  num_layers,
  nonlinearity,
  bias,
  batch_first,
  dropout,
  bidirectional,
  device,
  dtype,
  options
)
end

--- One step of an `RNN`: `h = cell(x [, h])`, where `x` is `{batch, features}` or `{features}`.
---
--- ```lua
--- tocha.nn.RNNCell(3, 4)(tocha.ones(2, 3)).shape --> {2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param bias? boolean
---@param nonlinearity? string
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, bias?: boolean, nonlinearity?: string, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.RNNCell(input_size, hidden_size, bias, nonlinearity, device, dtype, options) end

--- One step of an `LSTM`, `h, c = cell(x [, {h, c}])`, or of a `GRU`, `h = cell(x [, h])`.
---
--- ```lua
--- select(2, tocha.nn.LSTMCell(3, 4)(tocha.ones(2, 3))).shape --> {2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.LSTMCell(input_size, hidden_size, bias, device, dtype, options) end
nn.GRUCell = nn.LSTMCell

--- Multi-head attention, as in a transformer: projects the query, key and value, applies scaled dot-product attention
--- to each head, and projects the concatenated heads. A call is `output, weights = layer(query, key, value)`, and also
--- takes `key_padding_mask`, `need_weights`, `attn_mask`, `average_attn_weights` and `is_causal`. True in a mask hides
--- a key. `is_causal` needs no mask beside it. A query that sees no key has weights of 0.
---
--- ```lua
--- local x = tocha.ones(2, 4)
--- select(2, tocha.nn.MultiheadAttention(4, 2)(x, x, x, {is_causal = true})):detach() --> tensor({{1.0000, 0.0000}, {0.5000, 0.5000}})
--- ```
---@param embed_dim integer
---@param num_heads integer
---@param dropout? number
---@param bias? boolean
---@param add_bias_kv? boolean
---@param add_zero_attn? boolean
---@param kdim? integer
---@param vdim? integer
---@param batch_first? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {embed_dim?: integer, num_heads?: integer, dropout?: number, bias?: boolean, add_bias_kv?: boolean, add_zero_attn?: boolean, kdim?: integer, vdim?: integer, batch_first?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.MultiheadAttention(
  embed_dim,
  num_heads,
  dropout,
  bias,
  add_bias_kv,
  add_zero_attn,
  kdim,
  vdim,
  batch_first,
  device,
  dtype,
  options
)
end

--- The cross-entropy loss of logits and labels from 1: `-log_softmax(input)[label]`, with the options of
--- `nn.functional.cross_entropy`. In every loss, `size_average` and `reduce` are an older way to give `reduction`.
---
--- ```lua
--- tocha.nn.CrossEntropyLoss()(tocha.zeros(1, 2), tensor{2}) --> tensor(0.6931)
--- ```
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param ignore_index? integer
---@param reduce? boolean
---@param reduction? string
---@param label_smoothing? number
---@param options? {weight?: tocha.Tensor, size_average?: boolean, ignore_index?: integer, reduce?: boolean, reduction?: string, label_smoothing?: number}
---@return tocha.Module
function nn.CrossEntropyLoss(weight, size_average, ignore_index, reduce, reduction, label_smoothing, options) end

--- The negative log-likelihood loss of log-probabilities and labels from 1: `-weight[label] * input[label]`.
---
--- ```lua
--- tocha.nn.NLLLoss()(tensor{{-1.0, -3}}, tensor{2}) --> tensor(3.0)
--- ```
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param ignore_index? integer
---@param reduce? boolean
---@param reduction? string
---@param options? {weight?: tocha.Tensor, size_average?: boolean, ignore_index?: integer, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.NLLLoss(weight, size_average, ignore_index, reduce, reduction, options) end

--- The mean squared error loss, `(input - target)^2`, and the mean absolute error (L1) loss, `abs(input - target)`.
---
--- ```lua
--- tocha.nn.MSELoss{reduction = "sum"}(tensor{1.0, 2}, tocha.zeros(2)) --> tensor(5.0)
--- ```
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.MSELoss(size_average, reduce, reduction, options) end
nn.L1Loss = nn.MSELoss

--- The smooth L1 loss: quadratic for errors below `beta` (1), and linear beyond.
---
--- ```text
--- d = abs(input - target)
--- loss = d^2 / (2 * beta) if d < beta, else d - beta / 2
--- ```
---
--- ```lua
--- tocha.nn.SmoothL1Loss()(tensor{3.0}, tocha.zeros(1)) --> tensor(2.5000)
--- ```
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param beta? number
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string, beta?: number}
---@return tocha.Module
function nn.SmoothL1Loss(size_average, reduce, reduction, beta, options) end

--- The binary cross-entropy loss of probabilities `p` against targets `y`.
---
--- ```text
--- loss = -weight * (y * log(p) + (1 - y) * log(1 - p))
--- ```
---
--- ```lua
--- tocha.nn.BCELoss()(tensor{0.5}, tocha.ones(1)) --> tensor(0.6931)
--- ```
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.BCELoss(weight, size_average, reduce, reduction, options) end

--- The binary cross-entropy loss of logits against targets `y`, which is more accurate than `BCELoss` after a sigmoid.
---
--- ```text
--- p = sigmoid(input)
--- loss = -weight * (pos_weight * y * log(p) + (1 - y) * log(1 - p))
--- ```
---
--- ```lua
--- tocha.nn.BCEWithLogitsLoss()(tocha.zeros(1), tocha.ones(1)) --> tensor(0.6931)
--- ```
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param pos_weight? tocha.Tensor
---@param options? {weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: string, pos_weight?: tocha.Tensor}
---@return tocha.Module
function nn.BCEWithLogitsLoss(weight, size_average, reduce, reduction, pos_weight, options) end

--- The loss of `nn.functional.ctc_loss`. A call takes the log-probabilities, the targets and the lengths of both.
---
--- ```lua
--- tocha.nn.CTCLoss()(tocha.zeros(2, 1, 2):log_softmax(3), tensor{{2}}, {2}, {1}) --> tensor(0.2877)
--- ```
---@param blank? integer
---@param reduction? string
---@param zero_infinity? boolean
---@param options? {blank?: integer, reduction?: string, zero_infinity?: boolean}
---@return tocha.Module
function nn.CTCLoss(blank, reduction, zero_infinity, options) end
