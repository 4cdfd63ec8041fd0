---@meta
-- # Cumulative sums, differences and integrals

---@class tocha.Operations
local operations = {}

--- The cumulative (prefix) sum along `dim`. Integers and booleans give int64. The total of floats is kept in float64.
---
--- ```lua
--- tensor{1, 2, 3}:cumsum(1) --> tensor({1, 3, 6})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param options? {dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.cumsum(input, dim, options) end
operations.cumsum_ = operations.cumsum

--- The cumulative product along `dim`. Integers and booleans give int64.
---
--- ```lua
--- tensor{2, 3, 4}:cumprod(1) --> tensor({2, 6, 24})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param options? {dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.cumprod(input, dim, options) end
operations.cumprod_ = operations.cumprod

--- The forward difference `x[i + 1] - x[i]`, taken `n` times (default 1) along `dim` (default -1). `prepend` and
--- `append` are joined to the input first.
---
--- ```lua
--- tensor{1, 4, 9, 16}:diff(), tensor{1, 4, 9, 16}:diff(2) --> tensor({3, 5, 7}), tensor({2, 2})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param prepend? tocha.Tensor
---@param append? tocha.Tensor
---@param options? {n?: integer, dim?: integer, prepend?: tocha.Tensor, append?: tocha.Tensor}
---@return tocha.Tensor
function operations.diff(input, n, dim, prepend, append, options) end

--- The running maximum along `dim`, or for `cummin` the minimum, and the last position of each. NaN wins.
---
--- ```lua
--- tensor{1, 3, 2}:cummax(1) --> tensor({1, 3, 3}), tensor({1, 2, 2})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@return tocha.Tensor values
---@return tocha.Tensor indices
function operations.cummax(input, dim) end
operations.cummin = operations.cummax

--- The running `logsumexp` along `dim`, which does not overflow.
---
--- ```text
--- y[i] = log(exp(x[1]) + ... + exp(x[i]))
--- ```
---
--- ```lua
--- tensor{0.0, 0.0}:logcumsumexp(1) --> tensor({0.0000, 0.6931})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@return tocha.Tensor
function operations.logcumsumexp(input, dim) end

--- A sequence with the numerical derivative along each of `dim` (all): central differences, and at the ends one-sided
--- ones of `edge_order` (1). `spacing` (1) is the step, or for each dimension a step or a vector of coordinates.
---
--- ```text
--- y[i] = (x[i + 1] - x[i - 1]) / (2 * spacing)
--- ```
---
--- ```lua
--- tensor{1, 4, 9, 16}:gradient()[1] --> tensor({3.0, 4.0, 6.0, 7.0})
--- ```
---@param input tocha.Tensor
---@param options? {spacing?: number|number[]|tocha.Tensor[], dim?: tocha.Dims, edge_order?: 1|2}
---@return tocha.Tensor[]
function operations.gradient(input, options) end

--- The integral along `dim` (-1) by the trapezoidal rule, over the coordinates `x` or in steps of `dx` (1).
---
--- ```text
--- sum((x[i + 1] - x[i]) * (input[i] + input[i + 1]) / 2)
--- ```
---
--- ```lua
--- tensor{1, 2, 3}:trapezoid() --> tensor(4.0)
--- ```
---@param input tocha.Tensor
---@param x? tocha.Tensor
---@param options? {x?: tocha.Tensor, dx?: number, dim?: integer}
---@return tocha.Tensor
function operations.trapezoid(input, x, options) end
operations.trapz = operations.trapezoid

--- `trapezoid` up to each sample after the first.
---
--- ```lua
--- tensor{1, 3, 5}:cumulative_trapezoid() --> tensor({2.0, 6.0})
--- ```
---@param input tocha.Tensor
---@param x? tocha.Tensor
---@param options? {x?: tocha.Tensor, dx?: number, dim?: integer}
---@return tocha.Tensor
function operations.cumulative_trapezoid(input, x, options) end
