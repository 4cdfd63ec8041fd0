---@meta
-- # More losses
-- A formula is that of one sample or element, and `reduction` combines them: `"mean"` (the default), `"sum"` or `"none"`.
-- Labels count from 1. Each function has a class in `nn`, which remembers its settings.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- The Huber loss: quadratic for errors below `delta` (1), and linear beyond.
---
--- ```text
--- d = abs(input - target)
--- loss = d^2 / 2 if d < delta, else delta * (d - delta / 2)
--- ```
---
--- ```lua
--- tocha.nn.functional.huber_loss(tensor{3.0}, tensor{0.0}) --> tensor(2.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param reduction? string
---@param delta? number
---@param weight? tocha.Tensor
---@param options? {reduction?: string, delta?: number, weight?: tocha.Tensor}
---@return tocha.Tensor
function functional.huber_loss(input, target, reduction, delta, weight, options) end

--- The Kullback-Leibler (KL) divergence of log-probabilities `input` from probabilities `target`, or from their
--- logarithms with `log_target`. For the mean divergence of a batch, `reduction` is `"batchmean"`: the sum over the
--- size of the first dimension.
---
--- ```text
--- loss = target * (log(target) - input)
--- ```
---
--- ```lua
--- tocha.nn.functional.kl_div(tensor{0.5, 0.5}:log(), tensor{1.0, 0.0}) --> tensor(0.3466)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param log_target? boolean
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string, log_target?: boolean}
---@return tocha.Tensor
function functional.kl_div(input, target, size_average, reduce, reduction, log_target, options) end

--- The negative log-likelihood of counts under Poisson distributions. The input is the logarithm of the rate, unless
--- `log_input` is false. `eps` is 1e-8. `full` adds Stirling's approximation of `log(target!)`.
---
--- ```text
--- loss = exp(input) - target * input
--- loss = input - target * log(input + eps), without log_input
--- ```
---
--- ```lua
--- tocha.nn.functional.poisson_nll_loss(tensor{1.0}, tensor{2.0}) --> tensor(0.7183)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param log_input? boolean
---@param full? boolean
---@param size_average? boolean
---@param eps? number
---@param reduce? boolean
---@param reduction? string
---@param options? {log_input?: boolean, full?: boolean, size_average?: boolean, eps?: number, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.poisson_nll_loss(input, target, log_input, full, size_average, eps, reduce, reduction, options) end

--- The negative log-likelihood of targets under normal distributions with means `input` and variances `var`. `var`
--- broadcasts to the input or lacks its last dimension, and counts as at least `eps` (1e-6). `full` adds `log(2 * pi) /
--- 2`.
---
--- ```text
--- loss = (log(var) + (input - target)^2 / var) / 2
--- ```
---
--- ```lua
--- tocha.nn.functional.gaussian_nll_loss(tensor{3.0}, tensor{0.0}, tensor{1.0}) --> tensor(4.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param var tocha.Operand
---@param full? boolean
---@param eps? number
---@param reduction? string
---@param options? {full?: boolean, eps?: number, reduction?: string}
---@return tocha.Tensor
function functional.gaussian_nll_loss(input, target, var, full, eps, reduction, options) end

--- The logistic loss for targets of 1 and -1.
---
--- ```text
--- loss = log(1 + exp(-target * input))
--- ```
---
--- ```lua
--- tocha.nn.functional.soft_margin_loss(tensor{0.0}, tensor{1}) --> tensor(0.6931)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.soft_margin_loss(input, target, size_average, reduce, reduction, options) end

--- A loss on distances, which draws pairs with a target of 1 together, and pushes those with -1 beyond `margin` (1).
---
--- ```text
--- loss = input if target is 1, else max(0, margin - input)
--- ```
---
--- ```lua
--- tocha.nn.functional.hinge_embedding_loss(tensor{0.25}, tensor{-1}) --> tensor(0.7500)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param margin? number
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.hinge_embedding_loss(input, target, margin, size_average, reduce, reduction, options) end

--- A ranking loss: `input1` should be higher by `margin` (0) where the target is 1, and lower where it is -1.
---
--- ```text
--- loss = max(0, margin - target * (input1 - input2))
--- ```
---
--- ```lua
--- tocha.nn.functional.margin_ranking_loss(tensor{1.0}, tensor{2.5}, tensor{1}) --> tensor(1.5000)
--- ```
---@param input1 tocha.Tensor
---@param input2 tocha.Tensor
---@param target tocha.Tensor
---@param margin? number
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.margin_ranking_loss(input1, input2, target, margin, size_average, reduce, reduction, options) end

--- A loss on the cosine between rows, which aligns those with a target of 1, and pushes those with -1 below `margin`
--- (0).
---
--- ```text
--- loss = 1 - cosine if target is 1, else max(0, cosine - margin)
--- ```
---
--- ```lua
--- tocha.nn.functional.cosine_embedding_loss(tensor{3.0, 4}, tensor{1.0, 0}, tensor(1)) --> tensor(0.4000)
--- ```
---@param input1 tocha.Tensor
---@param input2 tocha.Tensor
---@param target tocha.Tensor
---@param margin? number
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.cosine_embedding_loss(input1, input2, target, margin, size_average, reduce, reduction, options) end

--- The triplet loss: the anchor should be nearer to the positive than to the negative, by `margin` (1). `d` is
--- `pairwise_distance` with `p` and `eps`. With `swap`, `d(positive, negative)` is taken where it is the smaller.
---
--- ```text
--- loss = max(0, d(anchor, positive) - d(anchor, negative) + margin)
--- ```
---
--- ```lua
--- tocha.nn.functional.triplet_margin_loss(tensor{0.0}, tensor{2.0}, tensor{1.5}) --> tensor(1.5000)
--- ```
---@param anchor tocha.Tensor
---@param positive tocha.Tensor
---@param negative tocha.Tensor
---@param margin? number
---@param p? number
---@param eps? number
---@param swap? boolean
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, p?: number, eps?: number, swap?: boolean, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.triplet_margin_loss(
  anchor,
  positive,
  negative,
  margin,
  p,
  eps,
  swap,
  size_average,
  reduce,
  reduction,
  options
)
end

--- The multi-class hinge loss of a support vector machine, for scores `x` and a label `y`. `p` is 1 or 2, and `margin`
--- is 1 by default.
---
--- ```text
--- loss = weight[y] * sum of max(0, margin - x[y] + x[i])^p / classes,
---        for each i but y
--- ```
---
--- ```lua
--- tocha.nn.functional.multi_margin_loss(tensor{{1.0, 3.0}}, tensor{1}) --> tensor(1.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param p? integer
---@param margin? number
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {p?: integer, margin?: number, weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.multi_margin_loss(input, target, p, margin, weight, size_average, reduce, reduction, options) end

--- The hinge loss for samples with several labels. The target has the input's shape, and each row lists labels up to
--- its first -1.
---
--- ```text
--- loss = sum of max(0, 1 - x[y] + x[i]) / classes,
---        for each y that is listed and each i that is not
--- ```
---
--- ```lua
--- tocha.nn.functional.multilabel_margin_loss(tensor{{1.0, 3.0}}, tensor{{1, -1}}) --> tensor(1.5000)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.multilabel_margin_loss(input, target, size_average, reduce, reduction, options) end

--- The binary cross-entropy of logits `x` against targets `y` of 0 and 1, averaged over the classes in the last
--- dimension.
---
--- ```text
--- loss = -mean(weight * (y * logsigmoid(x) + (1 - y) * logsigmoid(-x)))
--- ```
---
--- ```lua
--- tocha.nn.functional.multilabel_soft_margin_loss(tensor{{0.0, 0.0}}, tensor{{1, 0}}) --> tensor(0.6931)
--- ```
---@param input tocha.Tensor
---@param target tocha.Tensor
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Tensor
function functional.multilabel_soft_margin_loss(input, target, weight, size_average, reduce, reduction, options) end
