---@meta
-- # Losses as modules
-- Each class remembers the settings of its function in `tocha.nn.functional`. Labels count from 1.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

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

--- The Huber loss: quadratic for errors below `delta` (1), and linear beyond.
---
--- ```text
--- d = abs(input - target)
--- loss = d^2 / 2 if d < delta, else delta * (d - delta / 2)
--- ```
---
--- ```lua
--- tocha.nn.HuberLoss()(tensor{3.0}, tensor{0.0}) --> tensor(2.5000)
--- ```
---@param reduction? string
---@param delta? number
---@param options? {reduction?: string, delta?: number}
---@return tocha.Module
function nn.HuberLoss(reduction, delta, options) end

--- The Kullback-Leibler (KL) divergence of log-probabilities `input` from probabilities `target`, or from their
--- logarithms with `log_target`. For the mean divergence of a batch, `reduction` is `"batchmean"`: the sum over the
--- size of the first dimension.
---
--- ```text
--- loss = target * (log(target) - input)
--- ```
---
--- ```lua
--- tocha.nn.KLDivLoss()(tensor{0.5, 0.5}:log(), tensor{1.0, 0.0}) --> tensor(0.3466)
--- ```
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param log_target? boolean
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string, log_target?: boolean}
---@return tocha.Module
function nn.KLDivLoss(size_average, reduce, reduction, log_target, options) end

--- The negative log-likelihood of counts under Poisson distributions. The input is the logarithm of the rate, unless
--- `log_input` is false. `eps` is 1e-8. `full` adds Stirling's approximation of `log(target!)`.
---
--- ```text
--- loss = exp(input) - target * input
--- loss = input - target * log(input + eps), without log_input
--- ```
---
--- ```lua
--- tocha.nn.PoissonNLLLoss()(tensor{1.0}, tensor{2.0}) --> tensor(0.7183)
--- ```
---@param log_input? boolean
---@param full? boolean
---@param size_average? boolean
---@param eps? number
---@param reduce? boolean
---@param reduction? string
---@param options? {log_input?: boolean, full?: boolean, size_average?: boolean, eps?: number, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.PoissonNLLLoss(log_input, full, size_average, eps, reduce, reduction, options) end

--- The negative log-likelihood of targets under normal distributions with means `input` and variances `var`. `var`
--- broadcasts to the input or lacks its last dimension, and counts as at least `eps` (1e-6). `full` adds `log(2 * pi) /
--- 2`.
---
--- ```text
--- loss = (log(var) + (input - target)^2 / var) / 2
--- ```
---
--- ```lua
--- tocha.nn.GaussianNLLLoss()(tensor{3.0}, tensor{0.0}, tensor{1.0}) --> tensor(4.5000)
--- ```
---@param full? boolean
---@param eps? number
---@param reduction? string
---@param options? {full?: boolean, eps?: number, reduction?: string}
---@return tocha.Module
function nn.GaussianNLLLoss(full, eps, reduction, options) end

--- The logistic loss for targets of 1 and -1.
---
--- ```text
--- loss = log(1 + exp(-target * input))
--- ```
---
--- ```lua
--- tocha.nn.SoftMarginLoss()(tensor{0.0}, tensor{1}) --> tensor(0.6931)
--- ```
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.SoftMarginLoss(size_average, reduce, reduction, options) end

--- A loss on distances, which draws pairs with a target of 1 together, and pushes those with -1 beyond `margin` (1).
---
--- ```text
--- loss = input if target is 1, else max(0, margin - input)
--- ```
---
--- ```lua
--- tocha.nn.HingeEmbeddingLoss()(tensor{0.25}, tensor{-1}) --> tensor(0.7500)
--- ```
---@param margin? number
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.HingeEmbeddingLoss(margin, size_average, reduce, reduction, options) end

--- A ranking loss: `input1` should be higher by `margin` (0) where the target is 1, and lower where it is -1.
---
--- ```text
--- loss = max(0, margin - target * (input1 - input2))
--- ```
---
--- ```lua
--- tocha.nn.MarginRankingLoss()(tensor{1.0}, tensor{2.5}, tensor{1}) --> tensor(1.5000)
--- ```
---@param margin? number
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.MarginRankingLoss(margin, size_average, reduce, reduction, options) end

--- A loss on the cosine between rows, which aligns those with a target of 1, and pushes those with -1 below `margin`
--- (0).
---
--- ```text
--- loss = 1 - cosine if target is 1, else max(0, cosine - margin)
--- ```
---
--- ```lua
--- tocha.nn.CosineEmbeddingLoss()(tensor{3.0, 4}, tensor{1.0, 0}, tensor(1)) --> tensor(0.4000)
--- ```
---@param margin? number
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.CosineEmbeddingLoss(margin, size_average, reduce, reduction, options) end

--- The triplet loss: the anchor should be nearer to the positive than to the negative, by `margin` (1). `d` is
--- `pairwise_distance` with `p` and `eps`. With `swap`, `d(positive, negative)` is taken where it is the smaller.
---
--- ```text
--- loss = max(0, d(anchor, positive) - d(anchor, negative) + margin)
--- ```
---
--- ```lua
--- tocha.nn.TripletMarginLoss()(tensor{0.0}, tensor{2.0}, tensor{1.5}) --> tensor(1.5000)
--- ```
---@param margin? number
---@param p? number
---@param eps? number
---@param swap? boolean
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {margin?: number, p?: number, eps?: number, swap?: boolean, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.TripletMarginLoss(margin, p, eps, swap, size_average, reduce, reduction, options) end

--- The multi-class hinge loss of a support vector machine, for scores `x` and a label `y`. `p` is 1 or 2, and `margin`
--- is 1 by default.
---
--- ```text
--- loss = weight[y] * sum of max(0, margin - x[y] + x[i])^p / classes,
---        for each i but y
--- ```
---
--- ```lua
--- tocha.nn.MultiMarginLoss()(tensor{{1.0, 3.0}}, tensor{1}) --> tensor(1.5000)
--- ```
---@param p? integer
---@param margin? number
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {p?: integer, margin?: number, weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.MultiMarginLoss(p, margin, weight, size_average, reduce, reduction, options) end

--- The hinge loss for samples with several labels. The target has the input's shape, and each row lists labels up to
--- its first -1.
---
--- ```text
--- loss = sum of max(0, 1 - x[y] + x[i]) / classes,
---        for each y that is listed and each i that is not
--- ```
---
--- ```lua
--- tocha.nn.MultiLabelMarginLoss()(tensor{{1.0, 3.0}}, tensor{{1, -1}}) --> tensor(1.5000)
--- ```
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.MultiLabelMarginLoss(size_average, reduce, reduction, options) end

--- The binary cross-entropy of logits `x` against targets `y` of 0 and 1, averaged over the classes in the last
--- dimension.
---
--- ```text
--- loss = -mean(weight * (y * logsigmoid(x) + (1 - y) * logsigmoid(-x)))
--- ```
---
--- ```lua
--- tocha.nn.MultiLabelSoftMarginLoss()(tensor{{0.0, 0.0}}, tensor{{1, 0}}) --> tensor(0.6931)
--- ```
---@param weight? tocha.Tensor
---@param size_average? boolean
---@param reduce? boolean
---@param reduction? string
---@param options? {weight?: tocha.Tensor, size_average?: boolean, reduce?: boolean, reduction?: string}
---@return tocha.Module
function nn.MultiLabelSoftMarginLoss(weight, size_average, reduce, reduction, options) end
