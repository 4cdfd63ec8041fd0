---@meta
-- # Statistics
-- With no `dim`, each reduction takes every element.

---@class tocha.special
local special = {}

---@class tocha.Operations
local operations = {}

---@class tocha.nn.functional
local functional = {}

--- The variance. `correction` is 1 by default, for the unbiased sample variance; 0, or `unbiased = false`, gives the
--- population's. A boolean in the place of `dim` is `unbiased`.
---
--- ```text
--- var = sum((x - mean(x))^2) / (n - correction)
--- ```
---
--- ```lua
--- tensor{1.0, 2, 6}:var(), tensor{{1.0, 3}, {2, 6}}:var(2, {correction = 0}) --> tensor(7.0), tensor({1.0, 4.0})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims|boolean
---@param unbiased? boolean
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims|boolean, unbiased?: boolean, keepdim?: boolean, correction?: number}
---@return tocha.Tensor
function operations.var(input, dim, unbiased, keepdim, options) end

--- The standard deviation: the square root of `var`, with the same arguments.
---
--- ```text
--- std = sqrt(sum((x - mean(x))^2) / (n - correction))
--- ```
---
--- ```lua
--- tensor{1.0, 3, 5}:std() --> tensor(2.0)
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims|boolean
---@param unbiased? boolean
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims|boolean, unbiased?: boolean, keepdim?: boolean, correction?: number}
---@return tocha.Tensor
function operations.std(input, dim, unbiased, keepdim, options) end

--- The vector norm of order `p`: `sum(abs(x)^p)^(1 / p)`. The default, 2, which `"fro"` also means, is the Euclidean
--- length. `math.huge` gives the largest absolute value, and 0 counts the elements that are not zero. `"nuc"` is
--- the nuclear norm over two dimensions.
---
--- ```lua
--- tensor{3.0, -4}:norm(), tensor{3.0, -4}:norm(1) --> tensor(5.0), tensor(7.0)
--- ```
---@param input tocha.Tensor
---@param p? number|"fro"|"nuc"
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param dtype? tocha.Dtype
---@param options? {p?: number|"fro"|"nuc", dim?: tocha.Dims, keepdim?: boolean, dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.norm(input, p, dim, keepdim, dtype, options) end

--- `log(sum(exp(input)))`, with no overflow on the way.
---
--- ```lua
--- tensor{1000.0, 1000}:logsumexp(1) --> tensor(1000.6932)
--- ```
---@param input tocha.Tensor
---@param dim tocha.Dims
---@param keepdim? boolean
---@param options? {keepdim?: boolean}
---@return tocha.Tensor
function operations.logsumexp(input, dim, keepdim, options) end
special.logsumexp = operations.logsumexp

--- The softmax along `dim`, which turns logits into probabilities: `exp(x) / sum(exp(x))`. With `dtype`, the input is
--- cast first.
---
--- ```lua
--- tensor{0, 0, -math.huge}:softmax(1) --> tensor({0.5000, 0.5000, 0.0000})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param dtype? tocha.Dtype
---@param options? {dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.softmax(input, dim, dtype, options) end
special.softmax = operations.softmax

--- The logarithm of `softmax`, `x - logsumexp(x)`, which stays accurate where a probability is too small for the dtype.
---
--- ```lua
--- tensor{0.0, -1000}:log_softmax(1) --> tensor({0.0, -1000.0})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param dtype? tocha.Dtype
---@param options? {dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.log_softmax(input, dim, dtype, options) end
special.log_softmax = operations.log_softmax

--- As `tocha.softmax`. With no `dim` it takes the first of 1 or 3 dimensions, and otherwise the second.
---
--- ```lua
--- tocha.nn.functional.softmax(tensor{{1.0, 1}}, 2) --> tensor({{0.5000, 0.5000}})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer, dtype?: tocha.Dtype}
---@return tocha.Tensor
function functional.softmax(input, dim, options) end

--- As `tocha.log_softmax`, with the default `dim` of `nn.functional.softmax`.
---
--- ```lua
--- tocha.nn.functional.log_softmax(tensor{{1.0, 1}}, 2) --> tensor({{-0.6931, -0.6931}})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer, dtype?: tocha.Dtype}
---@return tocha.Tensor
function functional.log_softmax(input, dim, options) end

--- The sum of the elements that are not NaN.
---
--- ```lua
--- tensor{1, 0 / 0, 3}:nansum() --> tensor(4.0)
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean, dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.nansum(input, dim, keepdim, options) end

--- The mean of the elements that are not NaN.
---
--- ```lua
--- tensor{1, 0 / 0, 3}:nanmean() --> tensor(2.0)
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean, dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.nanmean(input, dim, keepdim, options) end

--- How many elements are not zero.
---
--- ```lua
--- tensor{{0, 2}, {3, 4}}:count_nonzero(2) --> tensor({1, 2})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param options? {dim?: tocha.Dims}
---@return tocha.Tensor
function operations.count_nonzero(input, dim, options) end

--- The covariance matrix of variables that are rows, whose columns are observations. `fweights` counts how often each
--- was seen, and `aweights` gives its importance; checking either waits for a GPU. `correction` is as in `var`. With no
--- weights:
---
--- ```text
--- cov(x, y) = sum((x - mean(x)) * (y - mean(y))) / (n - correction)
--- ```
---
--- ```lua
--- tensor{{1, 2, 3}, {6, 4, 2}}:cov() --> tensor({{1.0, -2.0}, {-2.0, 4.0}})
--- ```
---@param input tocha.Tensor
---@param options? {correction?: integer, fweights?: tocha.Tensor, aweights?: tocha.Tensor}
---@return tocha.Tensor
function operations.cov(input, options) end

--- Pearson's correlation coefficients of a matrix's rows: `cov(x, y) / (std(x) * std(y))`.
---
--- ```lua
--- tensor{{1, 2, 3}, {1, 3, 2}}:corrcoef() --> tensor({{1.0000, 0.5000}, {0.5000, 1.0000}})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.corrcoef(input) end

--- `var`, or for `std_mean` `std`, and then the mean.
---
--- ```lua
--- tensor{1.0, 2.0, 3.0}:var_mean() --> tensor(1.0), tensor(2.0)
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param unbiased? boolean
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, unbiased?: boolean, keepdim?: boolean, correction?: number}
---@return tocha.Tensor spread
---@return tocha.Tensor mean
function operations.var_mean(input, dim, unbiased, keepdim, options) end
operations.std_mean = operations.var_mean

--- `amin` and `amax`.
---
--- ```lua
--- tensor{2, 1, 3}:aminmax() --> tensor(1), tensor(3)
--- ```
---@param input tocha.Tensor
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor min
---@return tocha.Tensor max
function operations.aminmax(input, options) end

--- The distance: the `norm` of order `p` (2) of `input - other`.
---
--- ```lua
--- tensor{3.0, 0.0}:dist(tensor{0.0, 4.0}) --> tensor(5.0)
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@param p? number
---@param options? {p?: number}
---@return tocha.Tensor
function operations.dist(input, other, p, options) end

--- Scales down each slice along `dim` whose norm of order `p` is above `maxnorm`, to that norm.
---
--- ```lua
--- tensor{{6.0, 8.0}, {0.0, 1.0}}:renorm(2, 1, 5) --> tensor({{3.0, 4.0}, {0.0, 1.0}})
--- ```
---@param input tocha.Tensor
---@param p number
---@param dim integer
---@param maxnorm number
---@return tocha.Tensor
function operations.renorm(input, p, dim, maxnorm) end
operations.renorm_ = operations.renorm
