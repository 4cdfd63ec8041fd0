---@meta
-- # Splitting, rearranging and padding

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

---@class tocha.nn.functional
local functional = {}

--- A sequence of views along a dimension (1): of the given lengths, or of one length but for a shorter last.
---
--- ```lua
--- tocha.arange(5):split(2)[3] --> tensor({4})
--- tocha.arange(5):split{1, 4}[2] --> tensor({1, 2, 3, 4})
--- ```
---@param input tocha.Tensor
---@param split_size tocha.Sizes
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor[]
function operations.split(input, split_size, dim, options) end
operations.split_with_sizes = operations.split

--- `split` with the least length that gives at most `chunks` views.
---
--- ```lua
--- tocha.arange(5):chunk(2)[2] --> tensor({3, 4})
--- ```
---@param input tocha.Tensor
---@param chunks integer
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor[]
function operations.chunk(input, chunks, dim, options) end

--- A sequence of the slices along a dimension (1), as views that lack it. A backward pass through all of them costs as
--- much as one through a single `select`.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:unbind(2)[1] --> tensor({1, 3})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor[]
function operations.unbind(input, dim, options) end

--- A view with dimensions moved. The others keep their order.
---
--- ```lua
--- tocha.zeros(2, 3, 4):movedim(1, -1).shape --> {3, 4, 2}
--- ```
---@param input tocha.Tensor
---@param source tocha.Dims
---@param destination tocha.Dims
---@return tocha.Tensor
function operations.movedim(input, source, destination) end
operations.moveaxis = operations.movedim

--- A view with one dimension divided into several. One size may be -1.
---
--- ```lua
--- tocha.zeros(2, 6):unflatten(2, {3, -1}).shape --> {2, 3, 2}
--- ```
---@param input tocha.Tensor
---@param dim integer
---@param sizes tocha.Sizes
---@return tocha.Tensor
function operations.unflatten(input, dim, sizes) end

--- A view of the sliding windows along a dimension, `step` apart. Their elements make a last dimension. Windows that
--- overlap cannot be written.
---
--- ```lua
--- tocha.arange(4):unfold(1, 3, 1) --> tensor({{0, 1, 2}, {1, 2, 3}})
--- ```
---@param input tocha.Tensor
---@param dimension integer
---@param size integer
---@param step integer
---@return tocha.Tensor
function operations.unfold(input, dimension, size, step) end

--- Broadcasts to a shape: the same as `expand`.
---
--- ```lua
--- tensor{1, 2}:broadcast_to{2, 2} --> tensor({{1, 2}, {1, 2}})
--- ```
---@param input tocha.Tensor
---@param size tocha.Sizes
---@param ... integer
---@return tocha.Tensor
function operations.broadcast_to(input, size, ...) end

--- Coordinate grids: a view of each vector, expanded along the others. With `indexing = "xy"`, the first two dimensions
--- change places. The vectors may also be separate arguments.
---
--- ```lua
--- tocha.meshgrid(tensor{1, 2}, tensor{5, 6, 7})[1] --> tensor({{1, 1, 1}, {2, 2, 2}})
--- ```
---@param tensors tocha.Tensor[]
---@param options? {indexing?: "ij"|"xy"}
---@return tocha.Tensor[]
---@overload fun(...: tocha.Tensor|{indexing?: "ij"|"xy"}): tocha.Tensor[]
function tocha.meshgrid(tensors, options) end

--- Copies of the whole tensor, so many along each dimension. The shorter of `dims` and the shape gets leading ones.
---
--- ```lua
--- tensor{1, 2}:tile(2, 2) --> tensor({{1, 2, 1, 2}, {1, 2, 1, 2}})
--- ```
---@param input tocha.Tensor
---@param dims tocha.Sizes
---@param ... integer
---@return tocha.Tensor
function operations.tile(input, dims, ...) end
operations["repeat"] = operations.tile

--- Repeats each slice along `dim`, or each element of the flattened tensor. A tensor of `repeats` has a count for each,
--- and waits for its GPU. `output_size` is checked against their sum. A vector of counts alone repeats its positions.
---
--- ```lua
--- tensor{5, 6}:repeat_interleave(tensor{1, 3}) --> tensor({5, 6, 6, 6})
--- tocha.repeat_interleave(tensor{1, 3}) --> tensor({1, 2, 2, 2})
--- ```
---@param input tocha.Tensor
---@param repeats? integer|tocha.Tensor
---@param dim? integer
---@param options? {repeats?: integer|tocha.Tensor, dim?: integer, output_size?: integer}
---@return tocha.Tensor
function operations.repeat_interleave(input, repeats, dim, options) end

--- A copy that is reversed along the dimensions.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:flip(2) --> tensor({{2, 1}, {4, 3}})
--- ```
---@param input tocha.Tensor
---@param dims tocha.Dims
---@param ... integer
---@return tocha.Tensor
function operations.flip(input, dims, ...) end

--- A circular shift: a copy that is shifted along the dimensions, where what leaves at one end enters at the other.
--- With no `dims`, the elements move in row-major order.
---
--- ```lua
--- tensor{1, 2, 3}:roll(1) --> tensor({3, 1, 2})
--- ```
---@param input tocha.Tensor
---@param shifts tocha.Sizes
---@param dims? tocha.Dims
---@param options? {dims?: tocha.Dims}
---@return tocha.Tensor
function operations.roll(input, shifts, dims, options) end

--- Padding: adds a border. `pad` has the widths before and after the last dimension, then those of the one before it,
--- and so on; a negative width crops. The mode is `"constant"`, which fills with `value` (0), `"reflect"`,
--- `"replicate"` or `"circular"`.
---
--- ```lua
--- tocha.nn.functional.pad(tensor{1, 2, 3}, {2, 1}, "reflect") --> tensor({3, 2, 1, 2, 3, 2})
--- ```
---@param input tocha.Tensor
---@param pad integer[]
---@param mode? string
---@param value? number
---@param options? {mode?: string, value?: number}
---@return tocha.Tensor
function functional.pad(input, pad, mode, value, options) end

--- A sequence of views along `dim` (1): exactly that many, whose sizes differ by 1 at most; or those that come of a cut
--- after each of the given positions. A negative cut has that many elements after it.
---
--- ```lua
--- table.unpack(tensor{1, 2, 3}:tensor_split(2)) --> tensor({1, 2}), tensor({3})
--- table.unpack(tensor{1, 2, 3}:tensor_split{1}) --> tensor({1}), tensor({2, 3})
--- ```
---@param input tocha.Tensor
---@param indices_or_sections integer|integer[]|tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor[]
function operations.tensor_split(input, indices_or_sections, dim, options) end

--- `tensor_split` along dimension 1; for `hsplit` 2, or 1 in a vector; for `dsplit` 3. A number of pieces must divide
--- the size.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:hsplit(2)[2] --> tensor({{2}, {4}})
--- ```
---@param input tocha.Tensor
---@param indices_or_sections integer|integer[]
---@return tocha.Tensor[]
function operations.vsplit(input, indices_or_sections) end
operations.hsplit = operations.vsplit
operations.dsplit = operations.vsplit

--- `flip` of dimension 1, or for `fliplr` of dimension 2.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:fliplr() --> tensor({{2, 1}, {4, 3}})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.flipud(input) end
operations.fliplr = operations.flipud

--- Rotates by `k` (1) quarter turns, from the first of `dims` (`{1, 2}`) towards the second: anticlockwise.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:rot90() --> tensor({{2, 4}, {1, 3}})
--- ```
---@param input tocha.Tensor
---@param k? integer
---@param dims? integer[]
---@param options? {k?: integer, dims?: integer[]}
---@return tocha.Tensor
function operations.rot90(input, k, dims, options) end

--- Undoes broadcasting from that size, by summing.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:sum_to_size(2, 1) --> tensor({{3}, {7}})
--- ```
---@param input tocha.Tensor
---@param ... tocha.Sizes
---@return tocha.Tensor
function operations.sum_to_size(input, ...) end

--- `nn.functional.pad` in the mode `"constant"`.
---
--- ```lua
--- tensor{1}:constant_pad_nd({1, 2}, 9) --> tensor({9, 1, 9, 9})
--- ```
---@param input tocha.Tensor
---@param pad integer[]
---@param value? number
---@param options? {value?: number}
---@return tocha.Tensor
function operations.constant_pad_nd(input, pad, value, options) end
