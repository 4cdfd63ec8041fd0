---@meta
-- # Products and distances
-- `matmul` does the work of `dot`, `mv`, `mm` and `bmm`, which only insist on their numbers of dimensions.

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

--- The dot (inner) product of two vectors: `sum(a * b)`.
---
--- ```lua
--- tensor{1, 2}:dot(tensor{3, 4}) --> tensor(11)
--- ```
---@param input tocha.Tensor
---@param tensor tocha.Tensor
---@return tocha.Tensor
function operations.dot(input, tensor) end

--- The outer product of two vectors: the matrix of `input[i] * vec2[j]`.
---
--- ```lua
--- tensor{1, 2}:outer(tensor{3, 4}) --> tensor({{3, 4}, {6, 8}})
--- ```
---@param input tocha.Tensor
---@param vec2 tocha.Tensor
---@return tocha.Tensor
function operations.outer(input, vec2) end
operations.ger = operations.outer

--- The matrix-vector product.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:mv(tensor{1, 1}) --> tensor({3, 7})
--- ```
---@param input tocha.Tensor
---@param vec tocha.Tensor
---@return tocha.Tensor
function operations.mv(input, vec) end

--- The matrix product of two matrices.
---
--- ```lua
--- tensor{{1, 2}}:mm(tensor{{3}, {4}}) --> tensor({{11}})
--- ```
---@param input tocha.Tensor
---@param mat2 tocha.Tensor
---@return tocha.Tensor
function operations.mm(input, mat2) end

--- The batched matrix product, of two batches of one length.
---
--- ```lua
--- tocha.ones(5, 2, 3):bmm(tocha.ones(5, 3, 4)).shape --> {5, 2, 4}
--- ```
---@param input tocha.Tensor
---@param mat2 tocha.Tensor
---@return tocha.Tensor
function operations.bmm(input, mat2) end

--- `beta * input + alpha * mat1:mm(mat2)`, where both factors are 1 by default and `input` broadcasts. With a `beta` of
--- 0, `input` counts for nothing, even if it holds NaN.
---
--- ```lua
--- tensor{100}:addmm(tensor{{1, 2}}, tensor{{3}, {4}}) --> tensor({{111}})
--- ```
---@param input tocha.Tensor
---@param mat1 tocha.Tensor
---@param mat2 tocha.Tensor
---@param options? {beta?: number, alpha?: number}
---@return tocha.Tensor
function operations.addmm(input, mat1, mat2, options) end
operations.addmm_ = operations.addmm

--- The trace: the sum of a matrix's diagonal.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:trace() --> tensor(5)
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.trace(input) end

--- Einstein summation: multiplies the operands, whose dimensions the equation names with letters, and sums over each
--- letter that the result lacks. A letter twice in one operand takes a diagonal, and `...` stands for the dimensions
--- that are not named. With no `->`, the result has `...` and then the letters that appear once, in alphabetical order.
--- The operands may also come as one sequence. Pairs are multiplied in an order that keeps their products small.
---
--- ```lua
--- tocha.einsum("ij,j->i", tensor{{1, 2}, {3, 4}}, tensor{1, 1}) --> tensor({3, 7})
--- tocha.einsum("ii", tensor{{1, 2}, {3, 4}}) --> tensor(5)
--- ```
---@param equation string
---@param ... tocha.Tensor|tocha.Tensor[]
---@return tocha.Tensor
function tocha.einsum(equation, ...) end

--- Pairwise distances: the `p`-norm distance (2 by default) from each row of `x1` to each row of `x2`; batches
--- broadcast. Equal rows are exactly 0 apart, with a gradient of 0. Euclidean distances come from a matrix product, and
--- those that it would get wrong from the differences; with `compute_mode = "donot_use_mm_for_euclid_dist"` all come
--- from the differences.
---
--- ```lua
--- tocha.cdist(tensor{{0.0, 0.0}}, tensor{{3.0, 4.0}, {0.0, 0.0}}) --> tensor({{5.0, 0.0}})
--- ```
---@param x1 tocha.Tensor
---@param x2 tocha.Tensor
---@param p? number
---@param compute_mode? string
---@param options? {p?: number, compute_mode?: string}
---@return tocha.Tensor
function operations.cdist(x1, x2, p, compute_mode, options) end

--- `addmm` of a matrix and a vector.
---
--- ```text
--- beta * input + alpha * mv(mat, vec)
--- ```
---
--- ```lua
--- tensor{10}:addmv(tensor{{1, 2}}, tensor{3, 4}) --> tensor({21})
--- ```
---@param input tocha.Tensor
---@param mat tocha.Tensor
---@param vec tocha.Tensor
---@param options? {beta?: number, alpha?: number}
---@return tocha.Tensor
function operations.addmv(input, mat, vec, options) end
operations.addmv_ = operations.addmv

--- A rank-one update: `addmm` with an outer product.
---
--- ```text
--- beta * input + alpha * outer(vec1, vec2)
--- ```
---
--- ```lua
--- tensor{10}:addr(tensor{1, 2}, tensor{3}) --> tensor({{13}, {16}})
--- ```
---@param input tocha.Tensor
---@param vec1 tocha.Tensor
---@param vec2 tocha.Tensor
---@param options? {beta?: number, alpha?: number}
---@return tocha.Tensor
function operations.addr(input, vec1, vec2, options) end
operations.addr_ = operations.addr

--- `addmm` for each pair of matrices in two batches.
---
--- ```text
--- beta * input + alpha * bmm(batch1, batch2)
--- ```
---
--- ```lua
--- tensor{10}:baddbmm(tensor{{{1}}, {{2}}}, tensor{{{3}}, {{4}}}):flatten() --> tensor({13, 18})
--- ```
---@param input tocha.Tensor
---@param batch1 tocha.Tensor
---@param batch2 tocha.Tensor
---@param options? {beta?: number, alpha?: number}
---@return tocha.Tensor
function operations.baddbmm(input, batch1, batch2, options) end
operations.baddbmm_ = operations.baddbmm

--- `addmm` with the sum of a batch of products.
---
--- ```text
--- beta * input + alpha * bmm(batch1, batch2):sum(1)
--- ```
---
--- ```lua
--- tensor{10}:addbmm(tensor{{{1}}, {{2}}}, tensor{{{3}}, {{4}}}) --> tensor({{21}})
--- ```
---@param input tocha.Tensor
---@param batch1 tocha.Tensor
---@param batch2 tocha.Tensor
---@param options? {beta?: number, alpha?: number}
---@return tocha.Tensor
function operations.addbmm(input, batch1, batch2, options) end
operations.addbmm_ = operations.addbmm

--- The dot product of each vector along the last dimension with each of the other's.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:inner(tensor{1, 1}) --> tensor({3, 7})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return tocha.Tensor
function operations.inner(input, other) end

--- A contraction: sums products over the last `dims` (2) dimensions of `input` and the first of `other`, or over two
--- sequences of dimensions, in pairs.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:tensordot(tensor{1, 1}, {{1}, {1}}) --> tensor({4, 6})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@param dims? integer|integer[][]
---@param options? {dims?: integer|integer[][]}
---@return tocha.Tensor
function operations.tensordot(input, other, dims, options) end

--- The Kronecker product: a block of `other` times each element of `input`.
---
--- ```lua
--- tensor{1, 10}:kron(tensor{1, 2}) --> tensor({1, 2, 10, 20})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return tocha.Tensor
function operations.kron(input, other) end

--- `linalg.cross`, by default along the first dimension of size 3.
---
--- ```lua
--- tensor{1, 0, 0}:cross(tensor{0, 1, 0}) --> tensor({0, 0, 1})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function operations.cross(input, other, dim, options) end
