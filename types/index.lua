---@meta
-- # Index tensors and masks
-- An index tensor holds integers of any dtype, from 1 or from the end. Index tensors and masks on the CPU serve any
-- device. Where a write names one place twice, the CPU keeps the last value and a GPU any one; a GPU adds floats in no
-- fixed order.

---@class tocha.Operations
local operations = {}

---@class tocha.nn.functional
local functional = {}

--- Gathers along `dim`: an element for each of `index`, from the same place but for its position along `dim`.
---
--- ```text
--- output[i][j] = input[i][index[i][j]]    -- for dim = 2
--- ```
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:gather(2, tensor{{2}, {1}}) --> tensor({{2}, {3}})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@return tocha.Tensor
function operations.gather(input, dim, index) end

--- `gather`, with broadcasting along the other dimensions. With no `dim`, both tensors are flattened.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:take_along_dim(tensor{{2}}, 2) --> tensor({{2}, {4}})
--- ```
---@param input tocha.Tensor
---@param indices tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function operations.take_along_dim(input, indices, dim, options) end

--- Scatters along `dim`: writes a number, or the elements of `src`, where `gather` would read. `reduce` adds or
--- multiplies instead.
---
--- ```text
--- output[i][index[i][j]] = src[i][j]    -- for dim = 2
--- ```
---
--- ```lua
--- tensor{0, 0, 0}:scatter(1, tensor{3, 1}, tensor{5, 6}) --> tensor({6, 0, 5})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@param src? tocha.Operand
---@param options? {src?: tocha.Operand, value?: number|boolean, reduce?: "add"|"multiply"}
---@return tocha.Tensor
function operations.scatter(input, dim, index, src, options) end
operations.scatter_ = operations.scatter

--- Adds the elements of `src` where `gather` would read.
---
--- ```lua
--- tensor{0, 0}:scatter_add(1, tensor{2, 2}, tensor{5, 6}) --> tensor({0, 11})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@param src tocha.Tensor
---@return tocha.Tensor
function operations.scatter_add(input, dim, index, src) end
operations.scatter_add_ = operations.scatter_add

--- The slices at a vector of positions along a dimension.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:index_select(1, tensor{2, 2}) --> tensor({{3, 4}, {3, 4}})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@return tocha.Tensor
function operations.index_select(input, dim, index) end

--- Writes the slices of `source` where `index_select` would read.
---
--- ```lua
--- tensor{0, 0, 0}:index_copy(1, tensor{3, 1}, tensor{5, 6}) --> tensor({6, 0, 5})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@param source tocha.Tensor
---@return tocha.Tensor
function operations.index_copy(input, dim, index, source) end
operations.index_copy_ = operations.index_copy

--- Adds the slices of `source`, times `alpha`, where `index_select` would read.
---
--- ```lua
--- tensor{0, 0}:index_add(1, tensor{2, 2}, tensor{5, 6}) --> tensor({0, 11})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@param source tocha.Tensor
---@param options? {alpha?: number}
---@return tocha.Tensor
function operations.index_add(input, dim, index, source, options) end
operations.index_add_ = operations.index_add

--- A vector of the elements where a bool mask is true. The two broadcast. It waits for a GPU.
---
--- ```lua
--- tensor{1, 2, 3}:masked_select(tensor{true, false, true}) --> tensor({1, 3})
--- ```
---@param input tocha.Tensor
---@param mask tocha.Tensor
---@return tocha.Tensor
function operations.masked_select(input, mask) end

--- Writes a number, or a 0-d tensor, where a bool mask is true.
---
--- ```lua
--- tensor{1, 2, 3}:masked_fill(tensor{true, false, true}, 0) --> tensor({0, 2, 0})
--- ```
---@param input tocha.Tensor
---@param mask tocha.Tensor
---@param value tocha.Operand
---@return tocha.Tensor
function operations.masked_fill(input, mask, value) end
operations.masked_fill_ = operations.masked_fill

--- A row of positions for each element that is not zero. With `as_tuple`, a sequence of their columns, which is a key
--- for those elements. It waits for a GPU.
---
--- ```lua
--- tensor{{0, 7}, {8, 0}}:nonzero() --> tensor({{1, 2}, {2, 1}})
--- ```
---@param input tocha.Tensor
---@param options? {as_tuple?: boolean}
---@return tocha.Tensor|tocha.Tensor[]
function operations.nonzero(input, options) end

--- One-hot encoding: adds a last dimension, in int64, with a 1 at each label. With no `num_classes`, the largest label
--- gives its size, and a GPU is waited for.
---
--- ```lua
--- tocha.nn.functional.one_hot(tensor{3, 1}) --> tensor({{0, 0, 1}, {1, 0, 0}})
--- ```
---@param input tocha.Tensor
---@param num_classes? integer
---@param options? {num_classes?: integer}
---@return tocha.Tensor
function functional.one_hot(input, num_classes, options) end

--- A view of the diagonals in `dim1` (1) and `dim2` (2), as a last dimension. A positive `offset` is above the main one.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:diagonal() --> tensor({1, 4})
--- ```
---@param input tocha.Tensor
---@param offset? integer
---@param dim1? integer
---@param dim2? integer
---@param options? {offset?: integer, dim1?: integer, dim2?: integer}
---@return tocha.Tensor
function operations.diagonal(input, offset, dim1, dim2, options) end

--- The square matrix with a vector on a diagonal, or a copy of a matrix's diagonal.
---
--- ```lua
--- tensor{1, 2}:diag() --> tensor({{1, 0}, {0, 2}})
--- ```
---@param input tocha.Tensor
---@param diagonal? integer
---@param options? {diagonal?: integer}
---@return tocha.Tensor
function operations.diag(input, diagonal, options) end

--- The lower or upper triangle of each matrix, up to and with `diagonal` (0), and zeros elsewhere.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:tril() --> tensor({{1, 0}, {3, 4}})
--- tensor{{1, 2}, {3, 4}}:triu(1) --> tensor({{0, 2}, {0, 0}})
--- ```
---@param input tocha.Tensor
---@param diagonal? integer
---@param options? {diagonal?: integer}
---@return tocha.Tensor
function operations.tril(input, diagonal, options) end
operations.tril_ = operations.tril
operations.triu = operations.tril
operations.triu_ = operations.tril

--- A `scatter` in which the values that meet at a position are reduced, together with the input's own unless
--- `include_self` is false. An element at which nothing lands stays. The mean of integers is rounded down, and equal
--- extremes share the gradient.
---
--- ```lua
--- tensor{0, 0, 9}:scatter_reduce(1, tensor{1, 1, 2}, tensor{4, 6, -1}, "amax") --> tensor({6, 0, 9})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@param src tocha.Tensor
---@param reduce "sum"|"prod"|"mean"|"amax"|"amin"
---@param options? {include_self?: boolean}
---@return tocha.Tensor
function operations.scatter_reduce(input, dim, index, src, reduce, options) end
operations.scatter_reduce_ = operations.scatter_reduce

--- Fills the slices along `dim` that the vector `index` names.
---
--- ```lua
--- tensor{1, 2, 3}:index_fill(1, tensor{1, 3}, 0) --> tensor({0, 2, 0})
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param index tocha.Tensor
---@param value tocha.Operand
---@return tocha.Tensor
function operations.index_fill(input, dim, index, value) end
operations.index_fill_ = operations.index_fill

--- `input[indices] = values`, for a sequence of index tensors and masks. `accumulate` adds instead, once for each time
--- that a place is named.
---
--- ```lua
--- tensor{0, 0}:index_put({tensor{2, 2}}, tensor{3, 4}, true) --> tensor({0, 7})
--- ```
---@param input tocha.Tensor
---@param indices tocha.Tensor[]
---@param values tocha.Operand
---@param accumulate? boolean
---@param options? {accumulate?: boolean}
---@return tocha.Tensor
function operations.index_put(input, indices, values, accumulate, options) end
operations.index_put_ = operations.index_put

--- The elements at positions in the flattened input, in the shape of `index`.
---
--- ```lua
--- tensor{{5, 6}, {7, 8}}:take(tensor{4, 1}) --> tensor({8, 5})
--- ```
---@param input tocha.Tensor
---@param index tocha.Tensor
---@return tocha.Tensor
function operations.take(input, index) end

--- Writes, or adds, the elements of `source` where `take` would read.
---
--- ```lua
--- tensor{{5, 6}, {7, 8}}:put(tensor{4}, tensor{0}) --> tensor({{5, 6}, {7, 0}})
--- ```
---@param input tocha.Tensor
---@param index tocha.Tensor
---@param source tocha.Tensor
---@param accumulate? boolean
---@param options? {accumulate?: boolean}
---@return tocha.Tensor
function operations.put(input, index, source, accumulate, options) end
operations.put_ = operations.put

--- Positions in a flattened tensor of that shape, as a sequence with a tensor of positions for each dimension. That is
--- a key for the same elements.
---
--- ```lua
--- table.unpack(tensor{3, 4}:unravel_index{2, 3}) --> tensor({1, 2}), tensor({3, 1})
--- ```
---@param input tocha.Tensor
---@param shape tocha.Sizes
---@return tocha.Tensor[]
function operations.unravel_index(input, shape) end

--- Puts the first elements of `source`, in order, where the mask is true.
---
--- ```lua
--- tensor{0, 0, 0}:masked_scatter(tensor{true, false, true}, tensor{5, 6, 7}) --> tensor({5, 0, 6})
--- ```
---@param input tocha.Tensor
---@param mask tocha.Tensor
---@param source tocha.Tensor
---@return tocha.Tensor
function operations.masked_scatter(input, mask, source) end
operations.masked_scatter_ = operations.masked_scatter

--- `nonzero`, as a matrix.
---
--- ```lua
--- tensor{0, 7}:argwhere() --> tensor({{2}})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.argwhere(input) end

--- The first `size` rows of `nonzero`, with `fill_value` (-1) where there are too few. It does not wait for a GPU.
---
--- ```lua
--- tensor{0, 7}:nonzero_static{size = 2} --> tensor({{2}, {-1}})
--- ```
---@param input tocha.Tensor
---@param options? {size?: integer, fill_value?: integer}
---@return tocha.Tensor
function operations.nonzero_static(input, options) end

--- Matrices of zeros, in `dim1` (-2) and `dim2` (-1), with the input's last dimension along a diagonal.
---
--- ```lua
--- tensor{{1, 2}}:diag_embed() --> tensor({{{1, 0}, {0, 2}}})
--- ```
---@param input tocha.Tensor
---@param offset? integer
---@param dim1? integer
---@param dim2? integer
---@param options? {offset?: integer, dim1?: integer, dim2?: integer}
---@return tocha.Tensor
function operations.diag_embed(input, offset, dim1, dim2, options) end

--- `diag` of the flattened input.
---
--- ```lua
--- tensor{{1}, {2}}:diagflat() --> tensor({{1, 0}, {0, 2}})
--- ```
---@param input tocha.Tensor
---@param offset? integer
---@param options? {offset?: integer}
---@return tocha.Tensor
function operations.diagflat(input, offset, options) end

--- Fills the main diagonal of a matrix, or of a tensor whose sizes are all equal. With `wrap`, it starts again in a
--- tall matrix, after a row of gap.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:fill_diagonal_(0) --> tensor({{0, 2}, {3, 0}})
--- ```
---@param input tocha.Tensor
---@param fill_value number
---@param wrap? boolean
---@param options? {wrap?: boolean}
---@return tocha.Tensor
function operations.fill_diagonal_(input, fill_value, wrap, options) end

--- A copy, with `src` in the place of its `diagonal`.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:diagonal_scatter(tensor{0}, 1) --> tensor({{1, 0}, {3, 4}})
--- ```
---@param input tocha.Tensor
---@param src tocha.Tensor
---@param offset? integer
---@param dim1? integer
---@param dim2? integer
---@param options? {offset?: integer, dim1?: integer, dim2?: integer}
---@return tocha.Tensor
function operations.diagonal_scatter(input, src, offset, dim1, dim2, options) end

--- A copy, with `src` in the place of what `select` gives.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:select_scatter(tensor{0, 0}, 2, 1) --> tensor({{0, 2}, {0, 4}})
--- ```
---@param input tocha.Tensor
---@param src tocha.Tensor
---@param dim integer
---@param index integer
---@return tocha.Tensor
function operations.select_scatter(input, src, dim, index) end

--- A copy, with `src` in the place of the range `{start, end, step = step}` along `dim` (1). As in a key, both ends are
--- included.
---
--- ```lua
--- tensor{1, 2, 3, 4}:slice_scatter(tensor{0, 0}, 1, 2, 3) --> tensor({1, 0, 0, 4})
--- ```
---@param input tocha.Tensor
---@param src tocha.Tensor
---@param dim? integer
---@param start? integer
---@param finish? integer
---@param step? integer
---@param options? {dim?: integer, start?: integer, ["end"]?: integer, step?: integer}
---@return tocha.Tensor
function operations.slice_scatter(input, src, dim, start, finish, step, options) end
