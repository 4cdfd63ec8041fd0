---@meta
-- # Views and joining
-- A view shares its input's elements, so a write to one shows in the other.

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

--- A view with another shape, in which one size may be -1. It is an error when the strides do not allow that.
---
--- ```lua
--- tocha.arange(4):view(2, -1) --> tensor({{0, 1}, {2, 3}})
--- ```
---@param input tocha.Tensor
---@param size tocha.Sizes
---@param ... integer
---@return tocha.Tensor
function operations.view(input, size, ...) end

--- The elements in another shape, like `view`, but copied when they must be.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}.T:reshape(4) --> tensor({1, 3, 2, 4})
--- ```
---@param input tocha.Tensor
---@param shape tocha.Sizes
---@param ... integer
---@return tocha.Tensor
function operations.reshape(input, shape, ...) end

--- `view`, `reshape` or `expand` to the other's shape.
---
--- ```lua
--- tocha.arange(2):view_as(tocha.zeros(2, 1)) --> tensor({{0}, {1}})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return tocha.Tensor
function operations.view_as(input, other) end
operations.reshape_as = operations.view_as
operations.expand_as = operations.view_as

--- Merges the dimensions from `start_dim` (1) to `end_dim` (-1), as `reshape` does.
---
--- ```lua
--- tocha.zeros(2, 3, 4):flatten(2).shape --> {2, 12}
--- ```
---@param input tocha.Tensor
---@param start_dim? integer
---@param end_dim? integer
---@param options? {start_dim?: integer, end_dim?: integer}
---@return tocha.Tensor
function operations.flatten(input, start_dim, end_dim, options) end

--- Removes dimensions of size 1: all of them, or those given.
---
--- ```lua
--- tocha.zeros(1, 2, 1):squeeze().shape --> {2}
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param options? {dim?: tocha.Dims}
---@return tocha.Tensor
function operations.squeeze(input, dim, options) end

--- Adds a dimension of size 1, which becomes dimension `dim`.
---
--- ```lua
--- tocha.zeros(2):unsqueeze(1).shape --> {1, 2}
--- ```
---@param input tocha.Tensor
---@param dim integer
---@return tocha.Tensor
function operations.unsqueeze(input, dim) end

--- Transposes: swaps two dimensions (axes).
---
--- ```lua
--- tocha.zeros(2, 3, 4):transpose(1, -1).shape --> {4, 3, 2}
--- ```
---@param input tocha.Tensor
---@param dim0 integer
---@param dim1 integer
---@return tocha.Tensor
function operations.transpose(input, dim0, dim1) end
operations.swapaxes = operations.transpose
operations.swapdims = operations.transpose

--- Transposes a matrix, and leaves a vector as it is.
---
--- ```lua
--- tensor{{1, 2}}:t() --> tensor({{1}, {2}})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.t(input) end

--- Permutes the dimensions (axes) into the given order.
---
--- ```lua
--- tocha.zeros(2, 3, 4):permute(3, 1, 2).shape --> {4, 2, 3}
--- ```
---@param input tocha.Tensor
---@param dims tocha.Dims
---@param ... integer
---@return tocha.Tensor
function operations.permute(input, dims, ...) end

--- Broadcasts: repeats dimensions of size 1, and adds leading ones, with no copy. A size of -1 stays. The result cannot
--- be written to.
---
--- ```lua
--- tensor{1, 2}:expand(2, -1) --> tensor({{1, 2}, {1, 2}})
--- ```
---@param input tocha.Tensor
---@param size tocha.Sizes
---@param ... integer
---@return tocha.Tensor
function operations.expand(input, size, ...) end

--- `length` slices along a dimension, from position `start`.
---
--- ```lua
--- tensor{10, 20, 30, 40}:narrow(1, 2, 2) --> tensor({20, 30})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param start integer
---@param length integer
---@return tocha.Tensor
function operations.narrow(input, dim, start, length) end

--- One slice along a dimension, which is removed.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:select(2, 1) --> tensor({1, 3})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index integer
---@return tocha.Tensor
function operations.select(input, dim, index) end

--- Concatenates tensors, end to end along an existing dimension (1), into a new tensor.
---
--- ```lua
--- tocha.cat{tensor{1}, tensor{2, 3}} --> tensor({1, 2, 3})
--- ```
---@param tensors tocha.Tensor[]
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function tocha.cat(tensors, dim, options) end
tocha.concat = tocha.cat
tocha.concatenate = tocha.cat

--- Stacks tensors of one shape along a new dimension (1), into a new tensor.
---
--- ```lua
--- tocha.stack({tensor{1, 2}, tensor{3, 4}}, 2) --> tensor({{1, 3}, {2, 4}})
--- ```
---@param tensors tocha.Tensor[]
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function tocha.stack(tensors, dim, options) end

--- The elements as a contiguous vector: a view if the input is contiguous.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}.T:ravel() --> tensor({1, 3, 2, 4})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.ravel(input) end

--- Any view of a contiguous tensor that stays among its elements. `storage_offset` is the number of elements of storage
--- before the view's first; by default, as many as before the input's.
---
--- ```lua
--- tensor{1, 2, 3, 4}:as_strided({2, 3}, {1, 1}) --> tensor({{1, 2, 3}, {2, 3, 4}})
--- ```
---@param input tocha.Tensor
---@param size tocha.Sizes
---@param stride tocha.Sizes
---@param storage_offset? integer
---@param options? {storage_offset?: integer}
---@return tocha.Tensor
function operations.as_strided(input, size, stride, storage_offset, options) end

--- A view with at least 1, 2 or 3 dimensions. A vector of `n` becomes `{1, n}` or `{1, n, 1}`. Several tensors give a
--- sequence.
---
--- ```lua
--- tocha.atleast_2d(tensor{1, 2}) --> tensor({{1, 2}})
--- ```
---@param ... tocha.Tensor|tocha.Tensor[]
---@return tocha.Tensor|tocha.Tensor[]
function tocha.atleast_1d(...) end
tocha.atleast_2d = tocha.atleast_1d
tocha.atleast_3d = tocha.atleast_1d

--- A sequence of views, each expanded to the shape that all broadcast to.
---
--- ```lua
--- tocha.broadcast_tensors(tensor(7), tensor{1, 2})[1] --> tensor({7, 7})
--- ```
---@param ... tocha.Tensor|tocha.Tensor[]
---@return tocha.Tensor[]
function tocha.broadcast_tensors(...) end

--- The shape that these shapes broadcast to.
---
--- ```lua
--- tocha.broadcast_shapes({2, 1}, {3}) --> {2, 3}
--- ```
---@param ... tocha.Sizes
---@return integer[]
function tocha.broadcast_shapes(...) end

--- Joins along dimension 2, or vectors end to end.
---
--- ```lua
--- tocha.hstack{tensor{1}, tensor{2, 3}} --> tensor({1, 2, 3})
--- ```
---@param tensors tocha.Tensor[]
---@return tocha.Tensor
function tocha.hstack(tensors) end

--- Joins along dimension 1. A vector is a row.
---
--- ```lua
--- tocha.vstack{tensor{1, 2}, tensor{3, 4}} --> tensor({{1, 2}, {3, 4}})
--- ```
---@param tensors tocha.Tensor[]
---@return tocha.Tensor
function tocha.vstack(tensors) end
tocha.row_stack = tocha.vstack

--- Joins along dimension 3, after `atleast_3d`.
---
--- ```lua
--- tocha.dstack{tensor{1, 2}, tensor{3, 4}} --> tensor({{{1, 3}, {2, 4}}})
--- ```
---@param tensors tocha.Tensor[]
---@return tocha.Tensor
function tocha.dstack(tensors) end

--- Joins along dimension 2. A vector is a column.
---
--- ```lua
--- tocha.column_stack{tensor{1, 2}, tensor{3, 4}} --> tensor({{1, 3}, {2, 4}})
--- ```
---@param tensors tocha.Tensor[]
---@return tocha.Tensor
function tocha.column_stack(tensors) end

--- The block diagonal matrix of these matrices. A vector is a row.
---
--- ```lua
--- tocha.block_diag(tensor{1, 2}, tensor{3}) --> tensor({{1, 2, 0}, {0, 0, 3}})
--- ```
---@param ... tocha.Tensor|tocha.Tensor[]
---@return tocha.Tensor
function tocha.block_diag(...) end

--- The Cartesian product: a row for each choice of one element from each vector. A lone vector is given back.
---
--- ```lua
--- tocha.cartesian_prod(tensor{1, 2}, tensor{5}) --> tensor({{1, 5}, {2, 5}})
--- ```
---@param ... tocha.Tensor|tocha.Tensor[]
---@return tocha.Tensor
function tocha.cartesian_prod(...) end

--- A row for each choice of `r` (2) elements of a vector, in their order.
---
--- ```lua
--- tensor{1, 2, 3}:combinations() --> tensor({{1, 2}, {1, 3}, {2, 3}})
--- ```
---@param input tocha.Tensor
---@param r? integer
---@param with_replacement? boolean
---@param options? {r?: integer, with_replacement?: boolean}
---@return tocha.Tensor
function operations.combinations(input, r, with_replacement, options) end
