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
