---@meta
-- # Cumulative sums and differences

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
