---@meta
-- # Sorting and counting
-- The order is stable on every device. NaN is above every number, and -0 equals 0. `dim` is the last dimension unless an
-- entry says otherwise.

---@class tocha.Operations
local operations = {}

--- The elements sorted in ascending order, unless `descending`, and their positions. `stable` changes nothing.
---
--- ```lua
--- tensor{30, 10, 20}:sort() --> tensor({10, 20, 30}), tensor({2, 3, 1})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param descending? boolean
---@param options? {dim?: integer, descending?: boolean, stable?: boolean}
---@return tocha.Tensor values
---@return tocha.Tensor indices
function operations.sort(input, dim, descending, options) end

--- The positions that `sort` gives.
---
--- ```lua
--- tensor{1, 5, 5}:argsort{descending = true} --> tensor({2, 3, 1})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param descending? boolean
---@param options? {dim?: integer, descending?: boolean, stable?: boolean}
---@return tocha.Tensor
function operations.argsort(input, dim, descending, options) end

--- The `k` largest elements, or with `largest = false` the smallest, and their positions. They are always in order, and
--- the first of equals comes first. For a small `k` the time is linear in the length.
---
--- ```lua
--- tensor{3, 9, 1, 7}:topk(2) --> tensor({9, 7}), tensor({2, 4})
--- ```
---@param input tocha.Tensor
---@param k integer
---@param dim? integer
---@param largest? boolean
---@param sorted? boolean
---@param options? {dim?: integer, largest?: boolean, sorted?: boolean}
---@return tocha.Tensor values
---@return tocha.Tensor indices
function operations.topk(input, k, dim, largest, sorted, options) end

--- The median of all the elements, or along `dim` with its positions. Of two middle elements it is the lower. A NaN
--- among them is the result.
---
--- ```lua
--- tensor{4, 1, 3, 2}:median():item() --> 2
--- tensor{{4, 1, 3}}:median(2) --> tensor({3}), tensor({3})
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param keepdim? boolean
---@param options? {dim?: integer, keepdim?: boolean}
---@return tocha.Tensor values
---@return tocha.Tensor? indices
function operations.median(input, dim, keepdim, options) end

--- The quantile (a percentile over 100): the value below which the fraction `q` of the floats lies, among all of them
--- or along `dim`. A vector `q` gives the result a new first dimension; checking one that is on a GPU waits for it. A
--- NaN among the elements is the result.
---
--- ```lua
--- tensor{0.0, 10.0}:quantile(0.25):item() --> 2.5
--- ```
---@param input tocha.Tensor
---@param q tocha.Operand
---@param dim? integer
---@param keepdim? boolean
---@param options? {dim?: integer, keepdim?: boolean, interpolation?: "linear"|"lower"|"higher"|"midpoint"|"nearest"}
---@return tocha.Tensor
function operations.quantile(input, q, dim, keepdim, options) end

--- The distinct elements in order, or with `dim` the distinct slices along it. Then, if asked for, the position in that
--- result of each original, and how often each occurs. Every NaN is distinct. The first of equals gets the gradient.
--- Waits for a GPU.
---
--- ```lua
--- tensor{7, 5, 7}:unique{return_inverse = true, return_counts = true} --> tensor({5, 7}), tensor({2, 1, 2}), tensor({1, 2})
--- ```
---@param input tocha.Tensor
---@param sorted? boolean
---@param return_inverse? boolean
---@param return_counts? boolean
---@param dim? integer
---@param options? {sorted?: boolean, return_inverse?: boolean, return_counts?: boolean, dim?: integer}
---@return tocha.Tensor values
---@return tocha.Tensor? inverse
---@return tocha.Tensor? counts
function operations.unique(input, sorted, return_inverse, return_counts, dim, options) end

--- Binary search: the position that each value would have if it were inserted in a sorted vector, or in its own row of
--- a sorted tensor: before its equals, or with `right` after them. `sorter` holds the positions that put an unsorted
--- sequence in order.
---
--- ```lua
--- tocha.searchsorted(tensor{10, 20}, tensor{5, 20, 25}) --> tensor({1, 2, 3})
--- ```
---@param sorted_sequence tocha.Tensor
---@param input tocha.Operand
---@param options? {out_int32?: boolean, right?: boolean, side?: "left"|"right", sorter?: tocha.Tensor}
---@return tocha.Tensor
function operations.searchsorted(sorted_sequence, input, options) end

--- Element `k` counts the label `k` in a vector of labels from 1, or sums its weights. Waits for a GPU.
---
--- ```lua
--- tensor{3, 1, 3}:bincount() --> tensor({1, 0, 2})
--- ```
---@param input tocha.Tensor
---@param weights? tocha.Tensor
---@param minlength? integer
---@param options? {weights?: tocha.Tensor, minlength?: integer}
---@return tocha.Tensor
function operations.bincount(input, weights, minlength, options) end

--- A histogram: how many floats fall in each of `bins` (100) equal bins from `min` to `max`, both included. When those
--- are equal, as by default, the range is that of the elements, and finding it waits for a GPU.
---
--- ```lua
--- tensor{0.5, 1.5, 2.0, 9.0}:histc(2, 0, 2) --> tensor({1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param bins? integer
---@param min? number
---@param max? number
---@param options? {bins?: integer, min?: number, max?: number}
---@return tocha.Tensor
function operations.histc(input, bins, min, max, options) end

--- `median` of the elements that are not NaN.
---
--- ```lua
--- tensor{1, tocha.nan, 2, 3}:nanmedian() --> tensor(2.0)
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param keepdim? boolean
---@param options? {dim?: integer, keepdim?: boolean}
---@return tocha.Tensor values
---@return tocha.Tensor? indices
function operations.nanmedian(input, dim, keepdim, options) end

--- `quantile` of the elements that are not NaN.
---
--- ```lua
--- tensor{1, tocha.nan, 3}:nanquantile(0.5) --> tensor(2.0)
--- ```
---@param input tocha.Tensor
---@param q tocha.Operand
---@param dim? integer
---@param keepdim? boolean
---@param options? {dim?: integer, keepdim?: boolean, interpolation?: "linear"|"lower"|"higher"|"midpoint"|"nearest"}
---@return tocha.Tensor
function operations.nanquantile(input, q, dim, keepdim, options) end

--- `unique` that merges only neighbours, and keeps their order: with the counts, a run-length encoding.
---
--- ```lua
--- tensor{7, 7, 5, 7}:unique_consecutive{return_counts = true} --> tensor({7, 5, 7}), tensor({2, 1, 1})
--- ```
---@param input tocha.Tensor
---@param return_inverse? boolean
---@param return_counts? boolean
---@param dim? integer
---@param options? {return_inverse?: boolean, return_counts?: boolean, dim?: integer}
---@return tocha.Tensor values
---@return tocha.Tensor? inverse_or_counts
---@return tocha.Tensor? counts
function operations.unique_consecutive(input, return_inverse, return_counts, dim, options) end

--- Whether each element equals one of `test_elements`, or with `invert` none. It sorts those and searches them,
--- whatever `assume_unique` says.
---
--- ```lua
--- tensor{1, 2, 3}:isin(tensor{3, 1}) --> tensor({true, false, true})
--- ```
---@param input tocha.Operand
---@param test_elements tocha.Operand
---@param options? {assume_unique?: boolean, invert?: boolean}
---@return tocha.Tensor
function operations.isin(input, test_elements, options) end

--- The bucket of each element, from 1: `searchsorted` in a vector of ascending boundaries.
---
--- ```lua
--- tensor{0, 5, 7}:bucketize(tensor{1, 5}) --> tensor({1, 2, 3})
--- ```
---@param input tocha.Operand
---@param boundaries tocha.Tensor
---@param options? {out_int32?: boolean, right?: boolean}
---@return tocha.Tensor
function operations.bucketize(input, boundaries, options) end

--- The counts, or the sums of the weights, and the bins' edges. `bins` (100) is the edges, or a number of equal bins
--- over `range` (from the least element to the greatest). A bin has its lower edge, and the last has both. `density`
--- scales the result to an integral of 1.
---
--- ```lua
--- tensor{0.0, 1, 4}:histogram(2) --> tensor({2.0, 1.0}), tensor({0.0, 2.0, 4.0})
--- ```
---@param input tocha.Tensor
---@param bins? integer|tocha.Tensor
---@param options? {bins?: integer|tocha.Tensor, range?: number[], weight?: tocha.Tensor, density?: boolean}
---@return tocha.Tensor hist
---@return tocha.Tensor bin_edges
function operations.histogram(input, bins, options) end
