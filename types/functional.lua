---@meta
-- # Layers and losses as functions
-- A loss's formula is that of one sample or element, and `reduction` combines them: `"mean"` (the default), `"sum"` or
-- `"none"`. `size_average` and `reduce` are PyTorch's older way to say it. A weight that is not given is 1. Labels and
-- ids count from 1.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- The linear (affine) transformation of a fully connected layer: `input:matmul(weight.T) + bias`.
---
--- ```lua
--- tocha.nn.functional.linear(tensor{1, 2}, tensor{{3, 4}}, tensor{10}) --> tensor({21})
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param bias? tocha.Tensor
---@param options? {bias?: tocha.Tensor}
---@return tocha.Tensor
function functional.linear(input, weight, bias, options) end

--- An embedding lookup: the row of `weight` for each id. The row `padding_idx` gets no gradient. With `max_norm`, the
--- rows that are named are first scaled down to that norm, of order `norm_type` (2), in place. `scale_grad_by_freq`
--- divides a row's gradient by how often it is named. Gradients are dense, whatever `sparse` says.
---
--- ```lua
--- tocha.nn.functional.embedding(tensor{2, 2, 1}, tensor{{0.5}, {1.5}}) --> tensor({{1.5000}, {1.5000}, {0.5000}})
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param padding_idx? integer
---@param max_norm? number
---@param norm_type? number
---@param scale_grad_by_freq? boolean
---@param sparse? boolean
---@param options? {padding_idx?: integer, max_norm?: number, norm_type?: number, scale_grad_by_freq?: boolean, sparse?: boolean}
---@return tocha.Tensor
function functional.embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, options) end

--- The "mean" (the default), "sum" or "max" of the embeddings in each bag. The input is a matrix with a row of ids for
--- each bag, or a vector, and then `offsets` has the position at which each bag starts, from 1. With
--- `include_last_offset` it ends with the position after the last bag. `padding_idx` is left out of bags, and an empty
--- bag gives zeros. `per_sample_weights` has a factor for each id of a sum. The rest is as in `embedding`.
---
--- ```lua
--- tocha.nn.functional.embedding_bag(tensor{1, 2, 2}, tensor{{1.0}, {3.0}}, tensor{1, 3}) --> tensor({{2.0}, {3.0}})
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param offsets? tocha.Tensor
---@param max_norm? number
---@param norm_type? number
---@param scale_grad_by_freq? boolean
---@param mode? "mean"|"sum"|"max"
---@param sparse? boolean
---@param per_sample_weights? tocha.Tensor
---@param include_last_offset? boolean
---@param padding_idx? integer
---@param options? {offsets?: tocha.Tensor, max_norm?: number, norm_type?: number, scale_grad_by_freq?: boolean, mode?: "mean"|"sum"|"max", sparse?: boolean, per_sample_weights?: tocha.Tensor, include_last_offset?: boolean, padding_idx?: integer}
---@return tocha.Tensor
function functional.embedding_bag(
  input,
  weight,
  offsets,
  max_norm,
  norm_type,
  scale_grad_by_freq,
  mode,
  sparse,
  per_sample_weights,
  include_last_offset,
  padding_idx,
  options
)
end

--- Dropout: zeroes each element with probability `p` (0.5) and scales the rest by `1 / (1 - p)`, unless `training` is
--- false.
---
--- ```lua
--- tocha.nn.functional.dropout(tocha.ones(100), 0.75):unique() --> tensor({0.0, 4.0})
--- ```
---@param input tocha.Tensor
---@param p? number
---@param training? boolean
---@param inplace? boolean
---@param options? {p?: number, training?: boolean, inplace?: boolean}
---@return tocha.Tensor
function functional.dropout(input, p, training, inplace, options) end

--- Spatial dropout: `dropout` of whole channels, which have as many lengths as the name says. `dropout2d` takes three
--- dimensions as `dropout1d` does; the other two also take one sample with no batch.
---
--- ```lua
--- tocha.nn.functional.dropout2d(tocha.ones(1, 50, 2, 2)):sum({3, 4}):unique() --> tensor({0.0, 8.0})
--- ```
---@param input tocha.Tensor
---@param p? number
---@param training? boolean
---@param inplace? boolean
---@param options? {p?: number, training?: boolean, inplace?: boolean}
---@return tocha.Tensor
function functional.dropout2d(input, p, training, inplace, options) end
functional.dropout1d = functional.dropout2d
functional.dropout3d = functional.dropout2d

--- Alpha dropout, for SELU networks: drops elements to SELU's least value, then scales and shifts all to keep a mean of
--- 0 and a variance of 1. `feature_alpha_dropout` drops whole channels. Both do nothing unless `training` is true.
---
--- ```lua
--- tocha.nn.functional.alpha_dropout(tocha.zeros(100), 0.5, true):unique() --> tensor({-0.7792, 0.7792})
--- ```
---@param input tocha.Tensor
---@param p? number
---@param training? boolean
---@param inplace? boolean
---@param options? {p?: number, training?: boolean, inplace?: boolean}
---@return tocha.Tensor
function functional.alpha_dropout(input, p, training, inplace, options) end
functional.feature_alpha_dropout = functional.alpha_dropout

--- The rectified linear unit (ReLU) activation: `max(x, 0)`.
---
--- ```lua
--- tocha.nn.functional.relu(tensor{-1, 2}) --> tensor({0, 2})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.relu(input, inplace, options) end

--- The leaky ReLU activation: `x` where that is positive, and `negative_slope * x` elsewhere. The slope is 0.01 by
--- default.
---
--- ```lua
--- tocha.nn.functional.leaky_relu(tensor{-1.0, 2.0}, 0.5) --> tensor({-0.5000, 2.0000})
--- ```
---@param input tocha.Tensor
---@param negative_slope? number
---@param inplace? boolean
---@param options? {negative_slope?: number, inplace?: boolean}
---@return tocha.Tensor
function functional.leaky_relu(input, negative_slope, inplace, options) end

--- The Gaussian error linear unit (GELU) activation: `x` times the standard normal distribution function of `x`.
---
--- ```text
--- "none": x * (1 + erf(x / sqrt(2))) / 2
--- "tanh": x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
--- ```
---
--- ```lua
--- tocha.nn.functional.gelu(tensor{-1.0, 1.0}) --> tensor({-0.1587, 0.8413})
--- ```
---@param input tocha.Tensor
---@param approximate? "none"|"tanh"
---@param options? {approximate?: "none"|"tanh"}
---@return tocha.Tensor
function functional.gelu(input, approximate, options) end

--- The sigmoid linear unit (SiLU, or swish) activation: `x * sigmoid(x)`.
---
--- ```lua
--- tocha.nn.functional.silu(tensor{-1.0, 1.0}) --> tensor({-0.2689, 0.7311})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.silu(input, inplace, options) end

--- The hyperbolic tangent activation, `tanh(x)`, and the logistic sigmoid, `1 / (1 + exp(-x))`. They are the same as
--- the tensor's methods.
---
--- ```lua
--- tocha.nn.functional.tanh(tensor{0.0}) --> tensor({0.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function functional.tanh(input) end
functional.sigmoid = functional.tanh

--- The cross-entropy loss of logits shaped `{batch, classes, ...}`, against a label for each sample or a probability
--- for each class. `weight` has a value for each of the `C` classes; with labels, the mean divides by the sum of their
--- weights. Samples labelled `ignore_index` (-100) do not count, in the mean either.
---
--- ```text
--- q = target    -- for a label, 1 at its class and 0 elsewhere
--- q = (1 - label_smoothing) * q + label_smoothing / C
--- loss = -sum(weight * q * log_softmax(input))    -- over the classes
--- ```
---
--- ```lua
--- tocha.nn.functional.cross_entropy(tocha.zeros(2, 2), tensor{1, -100}) --> tensor(0.6931)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param ignore_index? integer
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param label_smoothing? number
---@param options? {weight?: tocha.Tensor, size_average?: boolean, ignore_index?: integer, reduce?: boolean, reduction?: "mean"|"sum"|"none", label_smoothing?: number}
---@return tocha.Tensor
function functional.cross_entropy(
  input,
  target,
  weight,
  size_average,
  ignore_index,
  reduce,
  reduction,
  label_smoothing,
  options
)
end

--- The negative log-likelihood loss: `cross_entropy` with labels, for an input that has been through `log_softmax`.
---
--- ```text
--- loss = -weight[label] * input[label]
--- ```
---
--- ```lua
--- tocha.nn.functional.nll_loss(tensor{{-0.5, -1.5}}, tensor{2}) --> tensor(1.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param ignore_index? integer
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param options? {weight?: tocha.Tensor, size_average?: boolean, ignore_index?: integer, reduce?: boolean, reduction?: "mean"|"sum"|"none"}
---@return tocha.Tensor
function functional.nll_loss(input, target, weight, size_average, ignore_index, reduce, reduction, options) end

--- The mean squared error (L2) loss: `weight * (input - target)^2`, whose mean is divided by that of the weights. Input
--- or target may broadcast to the other, but `{n, 1}` against `{n}` is an error.
---
--- ```lua
--- tocha.nn.functional.mse_loss(tensor{1.0, 2.0}, tensor{1.0, 5.0}) --> tensor(4.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param weight? tocha.Tensor
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: "mean"|"sum"|"none", weight?: tocha.Tensor}
---@return tocha.Tensor
function functional.mse_loss(input, target, size_average, reduce, reduction, weight, options) end

--- The mean absolute error (L1) loss: `weight * abs(input - target)`, whose mean is divided by that of the weights.
---
--- ```lua
--- tocha.nn.functional.l1_loss(tensor{1.0, 2.0}, tensor{1.0, 5.0}) --> tensor(1.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param weight? tocha.Tensor
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: "mean"|"sum"|"none", weight?: tocha.Tensor}
---@return tocha.Tensor
function functional.l1_loss(input, target, size_average, reduce, reduction, weight, options) end

--- The smooth L1 loss: quadratic for errors below `beta` (1), and linear beyond. It is the Huber loss divided by
--- `beta`.
---
--- ```text
--- d = abs(input - target)
--- loss = d^2 / (2 * beta) if d < beta, else d - beta / 2
--- ```
---
--- ```lua
--- tocha.nn.functional.smooth_l1_loss(tensor{0.5, 3.0}, tocha.zeros(2), {reduction = "none"}) --> tensor({0.1250, 2.5000})
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param beta? number
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: "mean"|"sum"|"none", beta?: number}
---@return tocha.Tensor
function functional.smooth_l1_loss(input, target, size_average, reduce, reduction, beta, options) end

--- The binary cross-entropy loss of probabilities `p` against targets `y` from 0 to 1. Each logarithm stops at -100.
---
--- ```text
--- loss = -weight * (y * log(p) + (1 - y) * log(1 - p))
--- ```
---
--- ```lua
--- tocha.nn.functional.binary_cross_entropy(tensor{0.5}, tensor{1.0}) --> tensor(0.6931)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param options? {weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: "mean"|"sum"|"none"}
---@return tocha.Tensor
function functional.binary_cross_entropy(input, target, weight, size_average, reduce, reduction, options) end

--- The binary cross-entropy loss of logits against targets `y`, with no overflow. `pos_weight` scales the positive
--- term.
---
--- ```text
--- p = sigmoid(input)
--- loss = -weight * (pos_weight * y * log(p) + (1 - y) * log(1 - p))
--- ```
---
--- ```lua
--- tocha.nn.functional.binary_cross_entropy_with_logits(tensor{-200.0}, tensor{1.0}) --> tensor(200.0)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? "mean"|"sum"|"none"
---@param pos_weight? tocha.Tensor
---@param options? {weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: "mean"|"sum"|"none", pos_weight?: tocha.Tensor}
---@return tocha.Tensor
function functional.binary_cross_entropy_with_logits(
  input,
  target,
  weight,
  size_average,
  reduce,
  reduction,
  pos_weight,
  options
)
end

--- Scaled dot-product attention. `scale` is by default `1 / sqrt(query:size(-1))`. A floating-point mask is added to
--- the scores; in a boolean one, true lets a key through. A hidden key and its value have no effect, even if they hold
--- NaN, and a query that sees no key gives zeros. `is_causal` hides the keys after each query, and `enable_gqa`
--- (grouped-query attention) lets several query heads share a head of the keys and values.
---
--- The scores are never stored, so memory grows only with the length. The exceptions are a mask that needs a gradient,
--- `create_graph`, dropout on the CPU, and on a GPU float64 and heads wider than 256. If the query's heads lie side by
--- side in memory, as those cut from a projection do, so do the result's: joining them again copies nothing.
---
--- ```text
--- weights = softmax(scale * matmul(query, key.mT) + attn_mask, -1)
--- output = matmul(dropout(weights, dropout_p), value)
--- ```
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

--- The connectionist temporal classification (CTC) loss, for speech and handwriting: minus the log-probability of all
--- alignments of the targets with the frames. `log_probs`, `{frames, batch, classes}`, comes from `log_softmax`, which
--- its gradient assumes; it has no second derivative. `targets` has a padded row for each sample, or all their labels
--- in one vector. `blank` is class 1 by default. "mean" divides each loss by its target's length first. `zero_infinity`
--- makes an impossible target count as 0. Lengths on a GPU are waited for.
---
--- ```lua
--- local log_probs = tocha.zeros(2, 1, 2):log_softmax(3)
--- tocha.nn.functional.ctc_loss(log_probs, tensor{{2}}, {2}, {1}):neg():exp() --> tensor(0.7500)
--- ```
---@param log_probs tocha.Tensor
---@param targets tocha.Tensor
---@param input_lengths tocha.Tensor|tocha.Sizes
---@param target_lengths tocha.Tensor|tocha.Sizes
---@param blank? integer
---@param reduction? "mean"|"sum"|"none"
---@param zero_infinity? boolean
---@param options? {blank?: integer, reduction?: "mean"|"sum"|"none", zero_infinity?: boolean}
---@return tocha.Tensor
function functional.ctc_loss(
  log_probs,
  targets,
  input_lengths,
  target_lengths,
  blank,
  reduction,
  zero_infinity,
  options
)
end
