---@meta
-- # Linear algebra
-- These take float32 or float64 matrices in the last two dimensions; the others are a batch, and broadcast. An error
-- names the first matrix of the batch that is at fault, so a function that can raise one waits for a GPU. The signs of
-- orthogonal factors may differ between devices, and the vectors of equal eigenvalues or singular values have no finite
-- gradient.

---@class tocha.Operations
local operations = {}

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
operations.inverse = linalg.inv

--- The determinant. A singular matrix has a gradient, but no second derivative.
---
--- ```lua
--- tocha.linalg.det(tensor{{2.0, 0.0}, {0.0, 4.0}}):item() --> 8.0
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor
function linalg.det(A) end
operations.det = linalg.det

--- The determinant's sign and the logarithm of its absolute value, which overflows far later.
---
--- ```lua
--- tocha.linalg.slogdet(tensor{{-1.0}}) --> tensor(-1.0), tensor(0.0)
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor sign
---@return tocha.Tensor logabsdet
function linalg.slogdet(A) end
operations.slogdet = linalg.slogdet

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
--- `Vh`. Unless `full_matrices` is false, `U` and `Vh` are square, and the vectors beyond `S` pass no gradient on.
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

--- `solve` with no error for a singular matrix, and so no wait for a GPU, unless `check_errors`. `info` has an int32
--- for each matrix: the position of its first pivot that is 0, or else 0.
---
--- ```lua
--- select(2, tocha.linalg.solve_ex(tocha.ones(2, 2), tocha.ones(2))):item() --> 2
--- ```
---@param A tocha.Tensor
---@param B tocha.Tensor
---@param options? {left?: boolean, check_errors?: boolean}
---@return tocha.Tensor result
---@return tocha.Tensor info
function linalg.solve_ex(A, B, options) end

--- `inv` with the `info` of `solve_ex` in the place of an error.
---
--- ```lua
--- select(2, tocha.linalg.inv_ex(tocha.eye(2))):item() --> 0
--- ```
---@param A tocha.Tensor
---@param options? {check_errors?: boolean}
---@return tocha.Tensor inverse
---@return tocha.Tensor info
function linalg.inv_ex(A, options) end

--- `cholesky` with no error, and so no wait for a GPU, unless `check_errors`. `info` is the order of each matrix's
--- first leading minor that is not positive definite, or else 0.
---
--- ```lua
--- select(2, tocha.linalg.cholesky_ex(tensor{{1.0, 2.0}, {2.0, 1.0}})):item() --> 2
--- ```
---@param A tocha.Tensor
---@param options? {upper?: boolean, check_errors?: boolean}
---@return tocha.Tensor L
---@return tocha.Tensor info
function linalg.cholesky_ex(A, options) end

--- Solves `L L.mT X = input`, given the Cholesky factor `L` as `input2`, or with `upper` its transpose.
---
--- ```lua
--- tensor{{8.0}}:cholesky_solve(tensor{{2.0}}) --> tensor({{2.0}})
--- ```
---@param input tocha.Tensor
---@param input2 tocha.Tensor
---@param upper? boolean
---@param options? {upper?: boolean}
---@return tocha.Tensor
function operations.cholesky_solve(input, input2, upper, options) end

--- `(L L.mT)^-1`, given the Cholesky factor `L`, or with `upper` its transpose.
---
--- ```lua
--- tensor{{2.0}}:cholesky_inverse():item() --> 0.25
--- ```
---@param input tocha.Tensor
---@param upper? boolean
---@param options? {upper?: boolean}
---@return tocha.Tensor
function operations.cholesky_inverse(input, upper, options) end

--- The logarithm of the determinant: `-inf` for a singular matrix, and NaN where the determinant is negative.
---
--- ```lua
--- tocha.eye(3):logdet() --> tensor(0.0)
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.logdet(input) end

--- The LU decomposition with partial pivoting, `A = P L U`, of matrices of any shape: a permutation `P`, a lower
--- triangular `L` with ones on its diagonal, and an upper triangular `U`. `pivot` must be true.
---
--- ```lua
--- select(3, tocha.linalg.lu(tensor{{1.0, 4.0}, {2.0, 2.0}})) --> tensor({{2.0, 2.0}, {0.0, 3.0}})
--- ```
---@param A tocha.Tensor
---@param options? {pivot?: boolean}
---@return tocha.Tensor P
---@return tocha.Tensor L
---@return tocha.Tensor U
function linalg.lu(A, options) end

--- The LU decomposition in the compact form that `lu_solve` takes: `L` and `U` in one matrix, and for each row in turn
--- the int32 position of the row that it was exchanged with. A singular matrix is an error.
---
--- ```lua
--- select(2, tocha.linalg.lu_factor(tensor{{1.0, 4.0}, {2.0, 2.0}})):totable()[1] --> 2
--- ```
---@param A tocha.Tensor
---@param options? {pivot?: boolean}
---@return tocha.Tensor LU
---@return tocha.Tensor pivots
function linalg.lu_factor(A, options) end

--- `lu_factor` with the `info` of `solve_ex` in the place of an error.
---
--- ```lua
--- select(3, tocha.linalg.lu_factor_ex(tocha.ones(2, 2))):item() --> 2
--- ```
---@param A tocha.Tensor
---@param options? {pivot?: boolean, check_errors?: boolean}
---@return tocha.Tensor LU
---@return tocha.Tensor pivots
---@return tocha.Tensor info
function linalg.lu_factor_ex(A, options) end

--- Solves `A X = B` for matrices `B`, from what `lu_factor` gave for `A`; with `left = false`, `X A = B`. `adjoint`
--- puts `A.mT` in the place of `A`.
---
--- ```lua
--- local lu, pivots = tocha.linalg.lu_factor(tensor{{2.0, 0.0}, {0.0, 4.0}})
--- tocha.linalg.lu_solve(lu, pivots, tensor{{2.0}, {8.0}}) --> tensor({{1.0}, {2.0}})
--- ```
---@param LU tocha.Tensor
---@param pivots tocha.Tensor
---@param B tocha.Tensor
---@param options? {left?: boolean, adjoint?: boolean}
---@return tocha.Tensor
function linalg.lu_solve(LU, pivots, B, options) end

--- `linalg.lu_solve`, with the right-hand side first.
---
--- ```lua
--- tensor{{8.0}}:lu_solve(tocha.linalg.lu_factor(tensor{{2.0}})) --> tensor({{4.0}})
--- ```
---@param input tocha.Tensor
---@param LU_data tocha.Tensor
---@param LU_pivots tocha.Tensor
---@return tocha.Tensor
function operations.lu_solve(input, LU_data, LU_pivots) end

--- The `P`, `L` and `U` of `linalg.lu`, from what `lu_factor` gave. Those that are not asked for are empty.
---
--- ```lua
--- (tocha.lu_unpack(tocha.linalg.lu_factor(tensor{{1.0}, {2.0}}))) --> tensor({{0.0, 1.0}, {1.0, 0.0}})
--- ```
---@param LU_data tocha.Tensor
---@param LU_pivots tocha.Tensor
---@param unpack_data? boolean
---@param unpack_pivots? boolean
---@param options? {unpack_data?: boolean, unpack_pivots?: boolean}
---@return tocha.Tensor P
---@return tocha.Tensor L
---@return tocha.Tensor U
function operations.lu_unpack(LU_data, LU_pivots, unpack_data, unpack_pivots, options) end

--- The QR decomposition as LAPACK stores it: `R` with Householder reflectors below its diagonal, and their scales. It
--- has no gradient.
---
--- ```lua
--- select(2, tocha.randn(5, 2):geqrf()).shape --> {2}
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor a
---@return tocha.Tensor tau
function operations.geqrf(input) end

--- The first columns of `Q`, the product of the Householder reflectors `I - tau[i] v v.T`, as `geqrf` gives them. `v`
--- is column `i` of `A`, with 1 on the diagonal and 0 above it.
---
--- ```lua
--- tocha.linalg.householder_product(tensor{{9.0}, {1.0}}, tensor{1.0}) --> tensor({{0.0}, {-1.0}})
--- ```
---@param A tocha.Tensor
---@param tau tocha.Tensor
---@return tocha.Tensor
function linalg.householder_product(A, tau) end

--- `Q other`, or unless `left` `other Q`, for the square `Q` of `linalg.householder_product`, or with `transpose` its
--- transpose.
---
--- ```lua
--- tensor{{9.0}, {1.0}}:ormqr(tensor{1.0}, tensor{{2.0}, {3.0}}) --> tensor({{-3.0}, {-2.0}})
--- ```
---@param input tocha.Tensor
---@param tau tocha.Tensor
---@param other tocha.Tensor
---@param left? boolean
---@param transpose? boolean
---@param options? {left?: boolean, transpose?: boolean}
---@return tocha.Tensor
function operations.ormqr(input, tau, other, left, transpose, options) end

--- The eigenvalues of `eigh` alone, whose gradient is finite at equal ones too.
---
--- ```lua
--- tocha.linalg.eigvalsh(tensor{{2.0, 0.0}, {0.0, 4.0}}) --> tensor({2.0, 4.0})
--- ```
---@param A tocha.Tensor
---@param UPLO? "L"|"U"
---@param options? {UPLO?: string}
---@return tocha.Tensor
function linalg.eigvalsh(A, UPLO, options) end

--- The complex eigenvalues of a real square matrix, in no particular order, and its eigenvectors as columns of length
--- 1. It is for the CPU alone. A loss must not depend on a vector's phase.
---
--- ```lua
--- tocha.linalg.eig(tensor{{0.0, -1.0}, {1.0, 0.0}}).imag --> tensor({1.0, -1.0})
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor eigenvalues
---@return tocha.Tensor eigenvectors
function linalg.eig(A) end

--- The eigenvalues of `eig` alone.
---
--- ```lua
--- tocha.linalg.eigvals(tensor{{2.0, 1.0}, {0.0, 4.0}}).real --> tensor({2.0, 4.0})
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor
function linalg.eigvals(A) end

--- The singular values, in descending order.
---
--- ```lua
--- tocha.linalg.svdvals(tensor{{2.0, 0.0}, {0.0, 4.0}}) --> tensor({4.0, 2.0})
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor
function linalg.svdvals(A) end

--- The rank: how many singular values count, by the tolerances of `pinv`, which may also be tensors with one for each
--- matrix. `tol` is `atol`, with an `rtol` of 0.
---
--- ```lua
--- tocha.linalg.matrix_rank(tocha.ones(3, 3)) --> tensor(1)
--- ```
---@param A tocha.Tensor
---@param tol? number|tocha.Tensor
---@param hermitian? boolean
---@param options? {tol?: number|tocha.Tensor, hermitian?: boolean, atol?: number|tocha.Tensor, rtol?: number|tocha.Tensor}
---@return tocha.Tensor
function linalg.matrix_rank(A, tol, hermitian, options) end

--- `linalg.pinv`, with 1e-15 as the default `rcond`.
---
--- ```lua
--- tensor{{2.0, 0.0}}:pinverse()[{1, 1}] --> 0.5
--- ```
---@param input tocha.Tensor
---@param rcond? number
---@param options? {rcond?: number}
---@return tocha.Tensor
function operations.pinverse(input, rcond, options) end

--- The condition number: the `matrix_norm` of order `p` times that of `inv(A)`, which is infinite for a singular
--- matrix. For 2, the default, and -2 it is a ratio of singular values, and `A` need not be square.
---
--- ```lua
--- tocha.linalg.cond(tensor{{2.0, 0.0}, {0.0, 4.0}}) --> tensor(2.0)
--- ```
---@param A tocha.Tensor
---@param p? number|string
---@param options? {p?: number|string}
---@return tocha.Tensor
function linalg.cond(A, p, options) end

--- `linalg.norm` over two dimensions, by default the last two and `"fro"`.
---
--- ```lua
--- tocha.linalg.matrix_norm(tensor{{2.0, 0.0}, {0.0, 4.0}}, "nuc") --> tensor(6.0)
--- ```
---@param A tocha.Tensor
---@param ord? number|string
---@param dim? integer[]
---@param keepdim? boolean
---@param options? {ord?: number|string, dim?: integer[], keepdim?: boolean, dtype?: string}
---@return tocha.Tensor
function linalg.matrix_norm(A, ord, dim, keepdim, options) end

--- `sum(abs(x)^ord)^(1 / ord)` over some dimensions, by default all, with 2 as the default `ord`.
---
--- ```lua
--- tocha.linalg.vector_norm(tensor{{2.0, 0.0}, {0.0, 4.0}}, 1) --> tensor(6.0)
--- ```
---@param x tocha.Tensor
---@param ord? number
---@param dim? integer|integer[]
---@param keepdim? boolean
---@param options? {ord?: number, dim?: integer|integer[], keepdim?: boolean, dtype?: string}
---@return tocha.Tensor
function linalg.vector_norm(x, ord, dim, keepdim, options) end

--- The product of `n` copies of a square matrix, or for a negative `n` of `inv(A)`. Otherwise it takes integers and
--- halves too.
---
--- ```lua
--- tocha.linalg.matrix_power(tensor{{1, 1}, {1, 0}}, 10)[{1, 2}] --> 55
--- ```
---@param A tocha.Tensor
---@param n integer
---@return tocha.Tensor
function linalg.matrix_power(A, n) end

--- `linalg.matrix_power`.
---
--- ```lua
--- tensor{{2}}:matrix_power(10):item() --> 1024
--- ```
---@param input tocha.Tensor
---@param n integer
---@return tocha.Tensor
function operations.matrix_power(input, n) end

--- The matrix exponential, `I + A + A^2 / 2! + ...`, by scaling and squaring. It waits for a GPU.
---
--- ```lua
--- tocha.linalg.matrix_exp(tensor{{0.0, 1.0}, {0.0, 0.0}}) --> tensor({{1.0, 1.0}, {0.0, 1.0}})
--- ```
---@param A tocha.Tensor
---@return tocha.Tensor
function linalg.matrix_exp(A) end

--- `linalg.matrix_exp`.
---
--- ```lua
--- tocha.zeros(1, 1):matrix_exp():item() --> 1.0
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.matrix_exp(input) end

--- The Vandermonde matrix: each element's powers from 0 to `N - 1`, in a new last dimension. It is square by default.
---
--- ```lua
--- tocha.linalg.vander(tensor{2, 3}, {N = 3}) --> tensor({{1, 2, 4}, {1, 3, 9}})
--- ```
---@param x tocha.Tensor
---@param options? {N?: integer}
---@return tocha.Tensor
function linalg.vander(x, options) end

--- `tocha.diagonal`, of the last two dimensions by default.
---
--- ```lua
--- tocha.linalg.diagonal(tensor{{2.0, 0.0}, {0.0, 4.0}}) --> tensor({2.0, 4.0})
--- ```
---@param A tocha.Tensor
---@param offset? integer
---@param dim1? integer
---@param dim2? integer
---@param options? {offset?: integer, dim1?: integer, dim2?: integer}
---@return tocha.Tensor
function linalg.diagonal(A, offset, dim1, dim2, options) end

--- The dot products along a dimension, the last by default, of floats that broadcast.
---
--- ```lua
--- tocha.linalg.vecdot(tensor{{2.0, 0.0}, {0.0, 4.0}}, tensor{1.0, 2.0}) --> tensor({2.0, 8.0})
--- ```
---@param x tocha.Tensor
---@param y tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return tocha.Tensor
function linalg.vecdot(x, y, dim, options) end

--- The product of a chain of matrices, in the order that takes the fewest multiplications. Either end may be a vector.
---
--- ```lua
--- tocha.linalg.multi_dot{tensor{1.0, 1.0}, tensor{{2.0, 0.0}, {0.0, 4.0}}, tensor{1.0, 2.0}} --> tensor(10.0)
--- ```
---@param tensors tocha.Tensor[]
---@return tocha.Tensor
function linalg.multi_dot(tensors) end

--- `inv` of the matrix whose rows are the first `ind` dimensions, 2 by default, and whose columns are the rest.
---
--- ```lua
--- tocha.linalg.tensorinv(tocha.eye(6):view(2, 3, 6)).shape --> {6, 2, 3}
--- ```
---@param A tocha.Tensor
---@param ind? integer
---@param options? {ind?: integer}
---@return tocha.Tensor
function linalg.tensorinv(A, ind, options) end

--- `solve` where the first dimensions of `A` are those of `B`, and the rest those of the result. `dims` go to the end
--- first.
---
--- ```lua
--- tocha.linalg.tensorsolve(tocha.eye(6):view(6, 2, 3), tocha.ones(6)).shape --> {2, 3}
--- ```
---@param A tocha.Tensor
---@param B tocha.Tensor
---@param dims? integer[]
---@param options? {dims?: integer[]}
---@return tocha.Tensor
function linalg.tensorsolve(A, B, dims, options) end
