---@meta
-- # More activations, and similarities
-- Each function has a class in `nn`, which remembers its settings. `inplace` writes the result to the input.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

---@class tocha.nn
local nn = {}

--- The softplus activation, a smooth ReLU: `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above
--- `threshold`. They are 1 and 20 by default.
---
--- ```lua
--- tocha.nn.functional.softplus(tensor{-1.0, 0, 2}) --> tensor({0.3133, 0.6931, 2.1269})
--- ```
---@param input tocha.Tensor
---@param beta? number
---@param threshold? number
---@param options? {beta?: number, threshold?: number}
---@return tocha.Tensor
function functional.softplus(input, beta, threshold, options) end

--- The exponential linear unit (ELU): `x` above 0, and `alpha * (exp(x) - 1)` elsewhere. `alpha` is 1 by default.
---
--- ```lua
--- tocha.nn.functional.elu(tensor{-1.0, 2}) --> tensor({-0.6321, 2.0000})
--- ```
---@param input tocha.Tensor
---@param alpha? number
---@param inplace? boolean
---@param options? {alpha?: number, inplace?: boolean}
---@return tocha.Tensor
function functional.elu(input, alpha, inplace, options) end

--- The continuously differentiable ELU: `x` above 0, and `alpha * (exp(x / alpha) - 1)` elsewhere. `alpha` is 1 by
--- default.
---
--- ```lua
--- tocha.nn.functional.celu(tensor{-1.0, 2}, 2) --> tensor({-0.7869, 2.0000})
--- ```
---@param input tocha.Tensor
---@param alpha? number
---@param inplace? boolean
---@param options? {alpha?: number, inplace?: boolean}
---@return tocha.Tensor
function functional.celu(input, alpha, inplace, options) end

--- The scaled ELU of self-normalizing networks: `1.0507 * elu(x, 1.6733)`.
---
--- ```lua
--- tocha.nn.functional.selu(tensor{-1.0, 2}) --> tensor({-1.1113, 2.1014})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.selu(input, inplace, options) end

--- The Mish activation: `x * tanh(softplus(x))`.
---
--- ```lua
--- tocha.nn.functional.mish(tensor{-1.0, 2}) --> tensor({-0.3034, 1.9440})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.mish(input, inplace, options) end

--- The hard sigmoid: `clamp(x / 6 + 1 / 2, 0, 1)`.
---
--- ```lua
--- tocha.nn.functional.hardsigmoid(tensor{-4.0, 0, 4}) --> tensor({0.0000, 0.5000, 1.0000})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.hardsigmoid(input, inplace, options) end

--- The hard swish of MobileNetV3: `x * hardsigmoid(x)`.
---
--- ```lua
--- tocha.nn.functional.hardswish(tensor{1.5, 4}) --> tensor({1.1250, 4.0000})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.hardswish(input, inplace, options) end

--- The hard tanh: `clamp(x, min_val, max_val)`, from -1 to 1 by default.
---
--- ```lua
--- tocha.nn.functional.hardtanh(tensor{-4.0, 0.5, 4}) --> tensor({-1.0000, 0.5000, 1.0000})
--- ```
---@param input tocha.Tensor
---@param min_val? number
---@param max_val? number
---@param inplace? boolean
---@param options? {min_val?: number, max_val?: number, inplace?: boolean}
---@return tocha.Tensor
function functional.hardtanh(input, min_val, max_val, inplace, options) end

--- A ReLU that stops at 6: `clamp(x, 0, 6)`.
---
--- ```lua
--- tocha.nn.functional.relu6(tensor{-1.0, 2, 9}) --> tensor({0.0, 2.0, 6.0})
--- ```
---@param input tocha.Tensor
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.relu6(input, inplace, options) end

--- The logarithm of the sigmoid, with no underflow: `-log(1 + exp(-x))`.
---
--- ```lua
--- tocha.nn.functional.logsigmoid(tensor{-200.0, 0}) --> tensor({-200.0000, -0.6931})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function functional.logsigmoid(input) end

--- The softsign activation: `x / (1 + abs(x))`.
---
--- ```lua
--- tocha.nn.functional.softsign(tensor{-1.0, 3}) --> tensor({-0.5000, 0.7500})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function functional.softsign(input) end

--- The tanh shrinkage: `x - tanh(x)`.
---
--- ```lua
--- tocha.nn.functional.tanhshrink(tensor{0.0, 1}) --> tensor({0.0000, 0.2384})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function functional.tanhshrink(input) end

--- Soft thresholding: moves each element towards 0 by `lambd` (0.5), and stops there.
---
--- ```lua
--- tocha.nn.functional.softshrink(tensor{-2, 0.25, 1}) --> tensor({-1.5000, 0.0000, 0.5000})
--- ```
---@param input tocha.Tensor
---@param lambd? number
---@param options? {lambd?: number}
---@return tocha.Tensor
function functional.softshrink(input, lambd, options) end

--- Hard thresholding: 0 where `abs(x)` is at most `lambd` (0.5), and `x` elsewhere.
---
--- ```lua
--- tocha.nn.functional.hardshrink(tensor{-2, 0.25, 1}) --> tensor({-2.0, 0.0, 1.0})
--- ```
---@param input tocha.Tensor
---@param lambd? number
---@param options? {lambd?: number}
---@return tocha.Tensor
function functional.hardshrink(input, lambd, options) end

--- A threshold: `x` where that is above `threshold`, and `value` elsewhere.
---
--- ```lua
--- tocha.nn.functional.threshold(tensor{0.0, 1, 2}, 1, 9) --> tensor({9.0, 9.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param threshold number
---@param value number
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Tensor
function functional.threshold(input, threshold, value, inplace, options) end

--- The gated linear unit (GLU): `a * sigmoid(b)`, where `a` and `b` are the halves of the input along `dim`, the last
--- by default.
---
--- ```lua
--- tocha.nn.functional.glu(tensor{4.0, 6, 0, 0}) --> tensor({2.0, 3.0})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function functional.glu(input, dim, options) end

--- The softmax of `-x` along a dimension, in which the smallest element gets the most.
---
--- ```lua
--- tocha.nn.functional.softmin(tensor{1.0, 2}, 1) --> tensor({0.7311, 0.2689})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer, dtype?: tocha.Dtype}
---@return tocha.Tensor
function functional.softmin(input, dim, options) end

--- The parametric ReLU: `x` above 0, and `weight * x` elsewhere. `weight` has one value, or one for each channel of the
--- second dimension.
---
--- ```lua
--- tocha.nn.functional.prelu(tensor{-4.0, 2}, tensor{0.25}) --> tensor({-1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@return tocha.Tensor
function functional.prelu(input, weight) end

--- The randomized leaky ReLU. With `training`, the slope of each negative element is drawn from `lower` (1/8) to
--- `upper` (1/3); otherwise it is the middle of that range.
---
--- ```lua
--- tocha.nn.functional.rrelu(tensor{-4.0, 2}, 0, 0.5) --> tensor({-1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param lower? number
---@param upper? number
---@param training? boolean
---@param inplace? boolean
---@param options? {lower?: number, upper?: number, training?: boolean, inplace?: boolean}
---@return tocha.Tensor
function functional.rrelu(input, lower, upper, training, inplace, options) end

--- A differentiable draw from a categorical distribution: `softmax((logits + noise) / tau)` along `dim`, the last by
--- default, with Gumbel noise and a temperature `tau` (1). With `hard` the result is one-hot, and has the gradient of
--- the soft one. `eps` is ignored.
---
--- ```lua
--- tocha.nn.functional.gumbel_softmax(tensor{0, -math.huge}, {hard = true}) --> tensor({1.0, 0.0})
--- ```
---@param logits tocha.Tensor
---@param tau? number
---@param hard? boolean
---@param eps? number
---@param dim? integer
---@param options? {tau?: number, hard?: boolean, eps?: number, dim?: integer}
---@return tocha.Tensor
function functional.gumbel_softmax(logits, tau, hard, eps, dim, options) end

--- Scales vectors to unit length: `x / max(norm(x, p), eps)` along `dim`. By default `p` is 2, `dim` is 2 and `eps` is
--- 1e-12.
---
--- ```lua
--- tocha.nn.functional.normalize(tensor{{3.0, 4.0}}) --> tensor({{0.6000, 0.8000}})
--- ```
---@param input tocha.Tensor
---@param p? number
---@param dim? integer|integer[]
---@param eps? number
---@param options? {p?: number, dim?: integer|integer[], eps?: number}
---@return tocha.Tensor
function functional.normalize(input, p, dim, eps, options) end

--- The cosine of the angle between vectors along `dim` (2). The inputs broadcast, and a length below `eps` (1e-8)
--- counts as `eps`.
---
--- ```text
--- sum(x1 * x2) / (max(norm(x1), eps) * max(norm(x2), eps))
--- ```
---
--- ```lua
--- tocha.nn.functional.cosine_similarity(tensor{{3.0, 4.0}}, tensor{{1.0, 0.0}}) --> tensor({0.6000})
--- ```
---@param x1 tocha.Tensor
---@param x2 tocha.Tensor
---@param dim? integer
---@param eps? number
---@param options? {dim?: integer, eps?: number}
---@return tocha.Tensor
function functional.cosine_similarity(x1, x2, dim, eps, options) end

--- The distance between each pair of vectors in the last dimension: `norm(x1 - x2 + eps, p)`. By default `p` is 2 and
--- `eps` is 1e-6.
---
--- ```lua
--- tocha.nn.functional.pairwise_distance(tensor{{1.0, 1.0}}, tensor{{0.0, 0.0}}) --> tensor({1.4142})
--- ```
---@param x1 tocha.Tensor
---@param x2 tocha.Tensor
---@param p? number
---@param eps? number
---@param keepdim? boolean
---@param options? {p?: number, eps?: number, keepdim?: boolean}
---@return tocha.Tensor
function functional.pairwise_distance(x1, x2, p, eps, keepdim, options) end

--- The distance between every two rows of a matrix, in the `p`-norm (2): the part of `cdist` above the diagonal, row by
--- row.
---
--- ```lua
--- tocha.nn.functional.pdist(tensor{{0.0}, {1.0}, {5.0}}) --> tensor({1.0, 5.0, 4.0})
--- ```
---@param input tocha.Tensor
---@param p? number
---@param options? {p?: number}
---@return tocha.Tensor
function functional.pdist(input, p, options) end

--- A bilinear transformation: output `k` is `input1 * weight[k] * input2 + bias[k]`, in products of vectors and
--- matrices. `weight` is `{out, in1, in2}`.
---
--- ```lua
--- tocha.nn.functional.bilinear(tensor{1, 2}, tensor{3}, tensor{{{1}, {10}}}) --> tensor({63})
--- ```
---@param input1 tocha.Tensor
---@param input2 tocha.Tensor
---@param weight tocha.Tensor
---@param bias? tocha.Tensor
---@param options? {bias?: tocha.Tensor}
---@return tocha.Tensor
function functional.bilinear(input1, input2, weight, bias, options) end

--- The softplus activation, a smooth ReLU: `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above
--- `threshold`. They are 1 and 20 by default.
---
--- ```lua
--- tocha.nn.Softplus()(tensor{-1.0, 0, 2}) --> tensor({0.3133, 0.6931, 2.1269})
--- ```
---@param beta? number
---@param threshold? number
---@param options? {beta?: number, threshold?: number}
---@return tocha.Module
function nn.Softplus(beta, threshold, options) end

--- The exponential linear unit (ELU): `x` above 0, and `alpha * (exp(x) - 1)` elsewhere. `alpha` is 1 by default.
---
--- ```lua
--- tocha.nn.ELU()(tensor{-1.0, 2}) --> tensor({-0.6321, 2.0000})
--- ```
---@param alpha? number
---@param inplace? boolean
---@param options? {alpha?: number, inplace?: boolean}
---@return tocha.Module
function nn.ELU(alpha, inplace, options) end

--- The continuously differentiable ELU: `x` above 0, and `alpha * (exp(x / alpha) - 1)` elsewhere. `alpha` is 1 by
--- default.
---
--- ```lua
--- tocha.nn.CELU(2)(tensor{-1.0, 2}) --> tensor({-0.7869, 2.0000})
--- ```
---@param alpha? number
---@param inplace? boolean
---@param options? {alpha?: number, inplace?: boolean}
---@return tocha.Module
function nn.CELU(alpha, inplace, options) end

--- The scaled ELU of self-normalizing networks: `1.0507 * elu(x, 1.6733)`.
---
--- ```lua
--- tocha.nn.SELU()(tensor{-1.0, 2}) --> tensor({-1.1113, 2.1014})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.SELU(inplace, options) end

--- The Mish activation: `x * tanh(softplus(x))`.
---
--- ```lua
--- tocha.nn.Mish()(tensor{-1.0, 2}) --> tensor({-0.3034, 1.9440})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.Mish(inplace, options) end

--- The hard sigmoid: `clamp(x / 6 + 1 / 2, 0, 1)`.
---
--- ```lua
--- tocha.nn.Hardsigmoid()(tensor{-4.0, 0, 4}) --> tensor({0.0000, 0.5000, 1.0000})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.Hardsigmoid(inplace, options) end

--- The hard swish of MobileNetV3: `x * hardsigmoid(x)`.
---
--- ```lua
--- tocha.nn.Hardswish()(tensor{1.5, 4}) --> tensor({1.1250, 4.0000})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.Hardswish(inplace, options) end

--- The hard tanh: `clamp(x, min_val, max_val)`, from -1 to 1 by default.
---
--- ```lua
--- tocha.nn.Hardtanh()(tensor{-4.0, 0.5, 4}) --> tensor({-1.0000, 0.5000, 1.0000})
--- ```
---@param min_val? number
---@param max_val? number
---@param inplace? boolean
---@param options? {min_val?: number, max_val?: number, inplace?: boolean}
---@return tocha.Module
function nn.Hardtanh(min_val, max_val, inplace, options) end

--- A ReLU that stops at 6: `clamp(x, 0, 6)`.
---
--- ```lua
--- tocha.nn.ReLU6()(tensor{-1.0, 2, 9}) --> tensor({0.0, 2.0, 6.0})
--- ```
---@param inplace? boolean
---@param options? {inplace?: boolean}
---@return tocha.Module
function nn.ReLU6(inplace, options) end

--- The logarithm of the sigmoid, with no underflow: `-log(1 + exp(-x))`.
---
--- ```lua
--- tocha.nn.LogSigmoid()(tensor{-200.0, 0}) --> tensor({-200.0000, -0.6931})
--- ```
---@return tocha.Module
function nn.LogSigmoid() end

--- The softsign activation: `x / (1 + abs(x))`.
---
--- ```lua
--- tocha.nn.Softsign()(tensor{-1.0, 3}) --> tensor({-0.5000, 0.7500})
--- ```
---@return tocha.Module
function nn.Softsign() end

--- The tanh shrinkage: `x - tanh(x)`.
---
--- ```lua
--- tocha.nn.Tanhshrink()(tensor{0.0, 1}) --> tensor({0.0000, 0.2384})
--- ```
---@return tocha.Module
function nn.Tanhshrink() end

--- Soft thresholding: moves each element towards 0 by `lambd` (0.5), and stops there.
---
--- ```lua
--- tocha.nn.Softshrink()(tensor{-2, 0.25, 1}) --> tensor({-1.5000, 0.0000, 0.5000})
--- ```
---@param lambd? number
---@param options? {lambd?: number}
---@return tocha.Module
function nn.Softshrink(lambd, options) end

--- Hard thresholding: 0 where `abs(x)` is at most `lambd` (0.5), and `x` elsewhere.
---
--- ```lua
--- tocha.nn.Hardshrink()(tensor{-2, 0.25, 1}) --> tensor({-2.0, 0.0, 1.0})
--- ```
---@param lambd? number
---@param options? {lambd?: number}
---@return tocha.Module
function nn.Hardshrink(lambd, options) end

--- A threshold: `x` where that is above `threshold`, and `value` elsewhere.
---
--- ```lua
--- tocha.nn.Threshold(1, 9)(tensor{0.0, 1, 2}) --> tensor({9.0, 9.0, 2.0})
--- ```
---@param threshold number
---@param value number
---@param inplace? boolean
---@param options? {threshold?: number, value?: number, inplace?: boolean}
---@return tocha.Module
function nn.Threshold(threshold, value, inplace, options) end

--- The gated linear unit (GLU): `a * sigmoid(b)`, where `a` and `b` are the halves of the input along `dim`, the last
--- by default.
---
--- ```lua
--- tocha.nn.GLU()(tensor{4.0, 6, 0, 0}) --> tensor({2.0, 3.0})
--- ```
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Module
function nn.GLU(dim, options) end

--- The softmax of `-x` along a dimension, in which the smallest element gets the most.
---
--- ```lua
--- tocha.nn.Softmin(1)(tensor{1.0, 2}) --> tensor({0.7311, 0.2689})
--- ```
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Module
function nn.Softmin(dim, options) end

--- The parametric ReLU, whose slope below 0 is learned. `weight` has `num_parameters` (1) slopes, each `init` (0.25) at
--- first.
---
--- ```lua
--- tocha.nn.PReLU()(tensor{-4.0, 2}):totable()[1] --> -1.0
--- ```
---@param num_parameters? integer
---@param init? number
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {num_parameters?: integer, init?: number, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.PReLU(num_parameters, init, device, dtype, options) end

--- The randomized leaky ReLU: `nn.functional.rrelu`, which draws its slopes in training mode.
---
--- ```lua
--- tocha.nn.RReLU(0, 0.5):eval()(tensor{-4.0, 2}) --> tensor({-1.0, 2.0})
--- ```
---@param lower? number
---@param upper? number
---@param inplace? boolean
---@param options? {lower?: number, upper?: number, inplace?: boolean}
---@return tocha.Module
function nn.RReLU(lower, upper, inplace, options) end

--- The cosine similarity of two inputs: see `nn.functional.cosine_similarity`.
---
--- ```lua
--- tocha.nn.CosineSimilarity(1)(tensor{3.0, 4.0}, tensor{1.0, 0.0}) --> tensor(0.6000)
--- ```
---@param dim? integer
---@param eps? number
---@param options? {dim?: integer, eps?: number}
---@return tocha.Module
function nn.CosineSimilarity(dim, eps, options) end

--- The distances between the vectors of two inputs: see `nn.functional.pairwise_distance`.
---
--- ```lua
--- tocha.nn.PairwiseDistance()(tocha.ones(2), tocha.zeros(2)) --> tensor(1.4142)
--- ```
---@param p? number
---@param eps? number
---@param keepdim? boolean
---@param options? {p?: number, eps?: number, keepdim?: boolean}
---@return tocha.Module
function nn.PairwiseDistance(p, eps, keepdim, options) end

--- A bilinear layer of two inputs: see `nn.functional.bilinear`. `weight` and `bias` start uniform within `1 /
--- sqrt(in1_features)`.
---
--- ```lua
--- tocha.nn.Bilinear(2, 3, 4)(tocha.ones(5, 2), tocha.ones(5, 3)).shape --> {5, 4}
--- ```
---@param in1_features integer
---@param in2_features integer
---@param out_features integer
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {in1_features?: integer, in2_features?: integer, out_features?: integer, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Bilinear(in1_features, in2_features, out_features, bias, device, dtype, options) end
