---@meta
-- # Reductions
-- Each reduces the dimensions in `dim`, or all of them. With `keepdim` they stay, with a size of 1. A 0-d result stays on its
-- device, so a reduction does not wait for a GPU.

---@class tocha.Operations
local operations = {}

--- The sum. Integers and bool give int64.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:sum(2) --> tensor({6, 10})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean, dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.sum(input, dim, keepdim, options) end

--- The mean (average) of floats: `sum(x) / n`. Integers need a float `dtype`.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:float():mean():item() --> 4.0
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean, dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.mean(input, dim, keepdim, options) end

--- The product. Integers and bool give int64.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:prod(1) --> tensor({7, 15})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean, dtype?: tocha.Dtype}
---@return tocha.Tensor
function operations.prod(input, dim, keepdim, options) end

--- The maximum; with `dim`, the maxima along it and their first positions; with another tensor, `maximum`. NaN wins.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:max(2) --> tensor({5, 7}), tensor({2, 1})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims|tocha.Tensor
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims|tocha.Tensor, keepdim?: boolean, other?: tocha.Tensor}
---@return tocha.Tensor values
---@return tocha.Tensor? indices
function operations.max(input, dim, keepdim, options) end

--- The minimum, in the same forms as `max`.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:min():item() --> 1
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims|tocha.Tensor
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims|tocha.Tensor, keepdim?: boolean, other?: tocha.Tensor}
---@return tocha.Tensor values
---@return tocha.Tensor? indices
function operations.min(input, dim, keepdim, options) end

--- The maxima, without their positions. Equal ones share the gradient.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:amax(1) --> tensor({7, 5})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor
function operations.amax(input, dim, keepdim, options) end

--- The minima, without their positions, as in `amax`.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:amin(1) --> tensor({1, 3})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor
function operations.amin(input, dim, keepdim, options) end

--- The first position of the maximum, or of a NaN. Over several dimensions it counts in row-major order.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:argmax(2), tensor{{1, 5}, {7, 3}}:argmax():item() --> tensor({2, 1}), 3
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor
function operations.argmax(input, dim, keepdim, options) end

--- The first position of the minimum, as in `argmax`.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:argmin(2) --> tensor({1, 2})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor
function operations.argmin(input, dim, keepdim, options) end

--- Whether some element is other than zero. With no `dim` the answer is a Lua boolean.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:gt(6):any(), tensor{{1, 5}, {7, 3}}:gt(6):any(2) --> true, tensor({false, true})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor|boolean
function operations.any(input, dim, keepdim, options) end

--- Whether every element is other than zero. With no `dim` the answer is a Lua boolean.
---
--- ```lua
--- tensor{{1, 5}, {7, 3}}:gt(1):all() --> false
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param keepdim? boolean
---@param options? {dim?: tocha.Dims, keepdim?: boolean}
---@return tocha.Tensor|boolean
function operations.all(input, dim, keepdim, options) end
