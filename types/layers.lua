---@meta
-- # Layers
-- Each is a class with PyTorch's arguments, defaults, parameter names and first weights. Its settings are fields, and
-- one with parameters has `:reset_parameters()`. Most call the function of the same name in `tocha.nn.functional`.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

---@class tocha.nn.functional
local functional = {}

--- Gives its input, and ignores its arguments.
---
--- ```lua
--- tocha.nn.Identity(64)(tensor{1}) --> tensor({1})
--- ```
---@param ... any
---@return tocha.Module
function nn.Identity(...) end

--- Joins dimensions, by default all after the batch's.
---
--- ```lua
--- tocha.nn.Flatten()(tocha.ones(2, 3, 4)).shape --> {2, 12}
--- ```
---@param start_dim? integer
---@param end_dim? integer
---@param options? {start_dim?: integer, end_dim?: integer}
---@return tocha.Module
function nn.Flatten(start_dim, end_dim, options) end

--- `x:matmul(weight.T) + bias`.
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

--- A row of `weight` for each id, from 1. The padding row starts as zeros and gets no gradient.
---
--- ```lua
--- tocha.nn.Embedding(10, 4)(tensor{1, 10}).shape --> {2, 4}
--- ```
---@param num_embeddings integer
---@param embedding_dim integer
---@param padding_idx? integer
---@param options? {num_embeddings?: integer, embedding_dim?: integer, padding_idx?: integer, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Embedding(num_embeddings, embedding_dim, padding_idx, options) end

--- While training, zeroes a share `p` of the elements and scales up the rest.
---
--- ```lua
--- tocha.nn.Dropout(1)(tocha.ones(2)) --> tensor({0.0, 0.0})
--- ```
---@param p? number
---@param inplace? boolean
---@param options? {p?: number, inplace?: boolean}
---@return tocha.Module
function nn.Dropout(p, inplace, options) end

--- The activation of that name.
---
--- ```lua
--- tocha.nn.ReLU()(tensor{-1, 2}) --> tensor({0, 2})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.ReLU(inplace, options) end
nn.SiLU = nn.ReLU

--- The activation of that name.
---
--- ```lua
--- tocha.nn.Sigmoid()(tocha.zeros(1)) --> tensor({0.5000})
--- ```
---@return tocha.Module
function nn.Tanh() end
nn.Sigmoid = nn.Tanh

--- Scales what is negative.
---
--- ```lua
--- tocha.nn.LeakyReLU(0.5)(tensor{-4.0, 2}) --> tensor({-2.0, 2.0})
--- ```
---@param negative_slope? number
---@param inplace? boolean
---@param options? {negative_slope?: number, inplace?: boolean}
---@return tocha.Module
function nn.LeakyReLU(negative_slope, inplace, options) end

--- Exact, or with `approximate = "tanh"` approximate.
---
--- ```lua
--- tocha.nn.GELU()(tocha.ones(1)) --> tensor({0.8413})
--- ```
---@param approximate? string
---@param options? {approximate?: string}
---@return tocha.Module
function nn.GELU(approximate, options) end

--- Probabilities along a dimension, or their logarithms.
---
--- ```lua
--- tocha.nn.Softmax(-1)(tocha.ones(2)) --> tensor({0.5000, 0.5000})
--- ```
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Module
function nn.Softmax(dim, options) end
nn.LogSoftmax = nn.Softmax

--- A convolution. `padding` may be "same" or "valid", and `padding_mode` "zeros", "reflect", "replicate" or "circular".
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
nn.Conv1d = nn.Conv2d

--- A transposed convolution. A call may give `output_size` after the input.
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

--- The greatest of each window.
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

--- The mean of each window.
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

--- The means of windows that are chosen to give this size.
---
--- ```lua
--- tocha.nn.AdaptiveAvgPool2d(1)(tocha.ones(2, 3, 5, 7)).shape --> {2, 3, 1, 1}
--- ```
---@param output_size tocha.Sizes
---@param options? {output_size?: tocha.Sizes}
---@return tocha.Module
function nn.AdaptiveAvgPool2d(output_size, options) end

--- Resizes with `interpolate`.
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

--- Normalizes each channel: by the batch while training, and by running statistics otherwise. `momentum = false` is
--- PyTorch's `None`, a plain average of all batches, which waits for a GPU.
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
nn.BatchNorm1d = nn.BatchNorm2d

--- Normalizes over the last dimensions.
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

--- Normalizes each sample's groups of channels.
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

--- Divides by the root of the mean square over the last dimensions.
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

--- Long short-term memory: `output, state = lstm(x [, state])`, where a state is the pair `{h, c}`.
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

--- Gated recurrent units: `output, h = gru(x [, h])`.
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

--- `output, weights = layer(query, key, value)`, which also takes `key_padding_mask`, `need_weights`, `attn_mask`,
--- `average_attn_weights` and `is_causal`. True in a mask hides a key. `is_causal` needs no mask beside it. A query
--- that sees no key has weights of 0.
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

--- For each query, the values' mean, weighted by the softmax of its scaled products with the keys. A floating-point
--- mask is added to those; in a boolean one, true lets a key through. A hidden key and its value have no effect, even
--- if they hold NaN, and a query that sees no key gives zeros.
---
--- ```lua
--- local zeros = tocha.zeros(2, 1)
--- tocha.nn.functional.scaled_dot_product_attention(zeros, zeros, tensor{{2.0}, {4}}, {is_causal = true}) --> tensor({{2.0}, {3.0}})
--- ```
---@param query tocha.Tensor
---@param key tocha.Tensor
---@param value tocha.Tensor
---@param attn_mask? tocha.Tensor
---@param dropout_p? number
---@param is_causal? boolean
---@param scale? number
---@param enable_gqa? boolean
---@param options? {query?: tocha.Tensor, key?: tocha.Tensor, value?: tocha.Tensor, attn_mask?: tocha.Tensor, dropout_p?: number, is_causal?: boolean, scale?: number, enable_gqa?: boolean}
---@return tocha.Tensor
function functional.scaled_dot_product_attention(
  query,
  key,
  value,
  attn_mask,
  dropout_p,
  is_causal,
  scale,
  enable_gqa,
  options
)
end

--- `cross_entropy` of scores and labels from 1. In every loss, `size_average` and `reduce` are an older way to give
--- `reduction`.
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

--- `nll_loss` of logarithms of probabilities and labels from 1.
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

--- The squared difference, or the absolute one.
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

--- Squared within `beta`, and absolute beyond.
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

--- `binary_cross_entropy` of probabilities.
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

--- The same of scores before the sigmoid, which is more accurate.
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
