---@meta
-- # Linear algebra
-- These take float32 or float64 matrices in the last two dimensions; the others are a batch, and broadcast. An error
-- names the first matrix of the batch that is at fault, so a function that can raise one waits for a GPU. The signs of
-- orthogonal factors may differ between devices, and the vectors of equal eigenvalues or singular values have no finite
-- gradient.

---@class tocha.linalg
local linalg = {}

--- Solves a system of linear equations: `X` such that `A X = B`, or with `left = false` such that `X A = B`. `B` may be
--- one vector, or one for each matrix. A singular `A` is an error.
---
--- ```lua
--- tocha.linalg.solve(tensor{{2.0, 0.0}, {0.0, 4.0}}, tensor{2.0, 8.0}) --> tensor({1.0, 2.0})
--- ```
---@param A tocha.Tensor
---@param B tocha.Tensor
---@param options? {left?: boolean}
---@return tocha.Tensor
function linalg.solve(A, B, options) end

--- Solves a triangular system: `solve` for matrices `B`, reading only the triangle of `A` that `upper`, which must be
--- given, names. `unitriangular` takes the diagonal to be 1. A 0 on the diagonal is an error.
---
--- ```lua
--- local a = tensor{{1.0, 1.0}, {0.0, 2.0}}
--- tocha.linalg.solve_triangular(a, tensor{{3.0}, {4.0}}, {upper = true}) --> tensor({{1.0}, {2.0}})
--- ```
---@param A tocha.Tensor
---@param B tocha.Tensor
---@param options? {upper?: boolean, left?: boolean, unitriangular?: boolean}
---@return tocha.Tensor
function linalg.solve_triangular(A, B, options) end

--- The matrix inverse. A singular matrix is an error.
---
--- ```lua
--- tocha.linalg.inv(tensor{{2.0, 0.0}, {0.0, 4.0}})[{2, 2}] --> 0.25
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor
function linalg.inv(A) end

--- The determinant. A singular matrix has a gradient, but no second derivative.
---
--- ```lua
--- tocha.linalg.det(tensor{{2.0, 0.0}, {0.0, 4.0}}):item() --> 8.0
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor
function linalg.det(A) end

--- The determinant's sign and the logarithm of its absolute value, which overflows far later.
---
--- ```lua
--- tocha.linalg.slogdet(tensor{{-1.0}}) --> tensor(-1.0), tensor(0.0)
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor sign
---@return tocha.Tensor logabsdet
function linalg.slogdet(A) end

--- The Cholesky decomposition: the lower triangular `L` with `L L.mT = A`, from the lower triangle of `A`; with
--- `upper`, its transpose, from the upper triangle. A matrix that is not positive definite is an error.
---
--- ```lua
--- tocha.linalg.cholesky(tensor{{4.0, 2.0}, {2.0, 10.0}}) --> tensor({{2.0, 0.0}, {1.0, 3.0}})
--- ```
---@param A tocha.Tensor
---@param options? {upper?: boolean}
---@return tocha.Tensor
function linalg.cholesky(A, options) end

--- The QR decomposition: `Q` with orthonormal columns and upper triangular `R`, whose product is `A`. `"complete"`
--- makes `Q` square, and then a tall matrix has no gradient. `"r"` leaves `Q` empty, and has none.
---
--- ```lua
--- local q, r = tocha.linalg.qr(tocha.randn(5, 2))
--- q.shape, r.shape --> {5, 2}, {2, 2}
--- ```
---@param A tocha.Tensor
---@param mode? "reduced"|"complete"|"r"
---@param options? {mode?: string}
---@return tocha.Tensor Q
---@return tocha.Tensor R
function linalg.qr(A, mode, options) end

--- The eigendecomposition: the eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns.
--- It reads the lower triangle, or with `"U"` the upper.
---
--- ```lua
--- (tocha.linalg.eigh(tensor{{2.0, 0.0}, {0.0, 4.0}})) --> tensor({2.0, 4.0})
--- ```
---@param A tocha.Tensor
---@param UPLO? "L"|"U"
---@param options? {UPLO?: string}
---@return tocha.Tensor eigenvalues
---@return tocha.Tensor eigenvectors
function linalg.eigh(A, UPLO, options) end

--- The singular value decomposition, `A = U diag(S) Vh`: gives `U`, the singular values `S` in descending order, and
--- `Vh`. Unless `full_matrices` is false, `U` and `Vh` are square, and the larger of them has no gradient.
---
--- ```lua
--- local u, s, vh = tocha.linalg.svd(tocha.randn(5, 2), false)
--- u.shape, s.shape, vh.shape --> {5, 2}, {2}, {2, 2}
--- ```
---@param A tocha.Tensor
---@param full_matrices? boolean
---@param options? {full_matrices?: boolean}
---@return tocha.Tensor U
---@return tocha.Tensor S
---@return tocha.Tensor Vh
function linalg.svd(A, full_matrices, options) end

--- Linear least squares: the `X` of least norm that minimizes `norm(A X - B)`. Singular values up to `rcond` times the
--- largest count as 0; the default is as in `pinv`. `driver` says which other results are not empty: the rank for
--- `"gelsy"`, the default; the residuals of a tall matrix for `"gels"`; the rank, the singular values and, at full
--- rank, those residuals for `"gelsd"` and `"gelss"`.
---
--- ```lua
--- local x, _, rank = tocha.linalg.lstsq(tensor{{2.0}, {0.0}}, tensor{6.0, 1.0})
--- x, rank --> tensor({3.0}), tensor(1)
--- ```
---@param A tocha.Tensor
---@param B tocha.Tensor
---@param rcond? number
---@param options? {rcond?: number, driver?: string}
---@return tocha.Tensor solution
---@return tocha.Tensor residuals
---@return tocha.Tensor rank
---@return tocha.Tensor singular_values
function linalg.lstsq(A, B, rcond, options) end

--- The Moore-Penrose pseudoinverse. Singular values count as 0 up to `atol`, and up to `rtol` (or `rcond`) times the
--- largest. Unless `atol` is above 0, the default `rtol` is the dtype's epsilon times the longer side. `hermitian`
--- reads the lower triangle of a symmetric matrix.
---
--- ```lua
--- tocha.linalg.pinv(tensor{{2.0, 0.0}})[{1, 1}] --> 0.5
--- ```
---@param A tocha.Tensor
---@param rcond? number
---@param hermitian? boolean
---@param options? {rcond?: number, hermitian?: boolean, atol?: number, rtol?: number}
---@return tocha.Tensor
function linalg.pinv(A, rcond, hermitian, options) end

--- Over one dimension, the vector norm of any order. Over two, a matrix norm: `"fro"` (Frobenius), `"nuc"` (nuclear),
--- or 1, 2, `math.huge` or their negatives. With neither `ord` nor `dim`, the length of all elements as one vector.
---
--- ```lua
--- tocha.linalg.norm(tensor{3.0, 4.0}) --> tensor(5.0)
--- tocha.linalg.norm(tensor{{1.0, -2.0}, {3.0, 4.0}}, 1) --> tensor(6.0)
--- ```
---@param A tocha.Tensor
---@param ord? number|"fro"|"nuc"
---@param dim? integer|integer[]
---@param keepdim? boolean
---@param options? {ord?: number|string, dim?: integer|integer[], keepdim?: boolean, dtype?: string}
---@return tocha.Tensor
function linalg.norm(A, ord, dim, keepdim, options) end

--- The cross product along a dimension of size 3, the last by default, of floats or integers.
---
--- ```lua
--- tocha.linalg.cross(tensor{1, 0, 0}, tensor{0, 1, 0}) --> tensor({0, 0, 1})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function linalg.cross(input, other, dim, options) end
