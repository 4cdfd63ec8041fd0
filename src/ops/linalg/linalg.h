/* Linear algebra on batches of float32 or float64 matrices. Those with several results fill an array.
   Where `info` is not NULL, a matrix that cannot be factorized is no failure, and no GPU is waited for: `info` gets the
   position of each matrix's first bad pivot, or 0. */
#pragma once

#include "core/tensor.h"

/* ---- solve.c ---- */

/* x such that a x = b, or unless `left` x a = b. */
tc_tensor *tc_solve(tc_call *c, tc_tensor *a, tc_tensor *b, bool left, tc_tensor **info);
tc_tensor *tc_inv(tc_call *c, tc_tensor *a, tc_tensor **info);
tc_tensor *tc_det(tc_call *c, tc_tensor *a);
/* The sign, and the logarithm of the absolute value. */
bool tc_slogdet(tc_call *c, tc_tensor *a, tc_tensor *results[2]);
tc_tensor *tc_logdet(tc_call *c, tc_tensor *a);

/* ---- lu.c ---- */

/* L and U in one matrix, and the row exchanges, as LAPACK gives them. */
bool tc_lu_factor(tc_call *c, tc_tensor *a, tc_tensor *results[2], tc_tensor **info);
/* P, L and U. Those that are not wanted are empty. */
bool tc_lu_unpack(tc_call *c, tc_tensor *lu, tc_tensor *pivots, bool wants_factors, bool wants_permutation,
                  tc_tensor *results[3]);
tc_tensor *tc_lu_solve(tc_call *c, tc_tensor *lu, tc_tensor *pivots, tc_tensor *b, bool left, bool transposed);

/* ---- triangular.c ---- */

/* a^-1 b, from one triangle of a, with no checks. */
tc_tensor *tc_substitute(tc_call *c, tc_tensor *a, tc_tensor *b, bool upper, bool unit_diagonal);
tc_tensor *tc_solve_triangular(tc_call *c, tc_tensor *a, tc_tensor *b, bool upper, bool left, bool unit_diagonal);
tc_tensor *tc_cholesky(tc_call *c, tc_tensor *a, bool upper, tc_tensor **info);
tc_tensor *tc_cholesky_solve(tc_call *c, tc_tensor *factor, tc_tensor *b, bool upper);
tc_tensor *tc_cholesky_inverse(tc_call *c, tc_tensor *factor, bool upper);

typedef enum tc_qr_mode { TC_QR_REDUCED, TC_QR_COMPLETE, TC_QR_R_ONLY } tc_qr_mode;
bool tc_qr(tc_call *c, tc_tensor *a, tc_qr_mode mode, tc_tensor *results[2]);

/* ---- householder.c ---- */

/* R with the reflectors below it, and their scales. */
bool tc_geqrf(tc_call *c, tc_tensor *a, tc_tensor *results[2]);
/* The first columns of the product Q of such reflectors. */
tc_tensor *tc_householder_product(tc_call *c, tc_tensor *a, tc_tensor *scales);
/* Q b, or unless `left` b Q. */
tc_tensor *tc_ormqr(tc_call *c, tc_tensor *a, tc_tensor *scales, tc_tensor *b, bool left, bool transposed);

/* ---- eigh_svd.c ---- */

/* The values in ascending order, and the vectors. */
bool tc_eigh(tc_call *c, tc_tensor *a, bool upper, tc_tensor *results[2]);
tc_tensor *tc_eigvalsh(tc_call *c, tc_tensor *a, bool upper);
/* U, the values in descending order, and V transposed. */
bool tc_svd(tc_call *c, tc_tensor *a, bool full, tc_tensor *results[3]);
tc_tensor *tc_singular_values(tc_call *c, tc_tensor *a);

/* ---- eig.c ---- */

/* The values, and if they are wanted the vectors. On the CPU alone. */
bool tc_eig(tc_call *c, tc_tensor *a, bool wants_vectors, tc_tensor *results[2]);

/* ---- least_squares.c ---- */

/* Singular values count as 0 unless they are above `absolute`, and above `relative` times the largest.
   A negative `relative` stands for the dtype's epsilon times the matrix's longer side. */
typedef struct tc_cutoff {
  double absolute, relative;
} tc_cutoff;

tc_tensor *tc_pinv(tc_call *c, tc_tensor *a, tc_cutoff cutoff, bool symmetric);

/* The two tolerances are numbers, tensors with one for each matrix, or NULL. */
tc_tensor *tc_matrix_rank(tc_call *c, tc_tensor *a, tc_tensor *absolute, tc_tensor *relative, bool symmetric);

/* LAPACK's names. Every solution is the one that the SVD gives: a driver only says which other results are wanted. */
typedef enum tc_driver { TC_GELSY, TC_GELS, TC_GELSD, TC_GELSS } tc_driver;
/* The solution, the residuals, the rank and the singular values. */
bool tc_lstsq(tc_call *c, tc_tensor *a, tc_tensor *b, tc_cutoff cutoff, tc_driver driver, tc_tensor *results[4]);

/* ---- cross.c ---- */

tc_tensor *tc_cross(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim);

/* ---- matrix_norms.c ---- */

/* Over two dimensions, counted from 0. The order is 1, 2, infinity or one of their negatives, unless `nuclear`. */
tc_tensor *tc_matrix_norm(tc_call *c, tc_tensor *t, double order, bool nuclear, int rows, int columns, bool keepdim);
/* Over the dimensions of a mask, which must be two. */
tc_tensor *tc_nuclear_norm(tc_call *c, tc_tensor *t, int dims, bool keepdim);
/* The norm of each matrix times that of its inverse. */
tc_tensor *tc_cond(tc_call *c, tc_tensor *a, double order, bool nuclear, bool frobenius);

/* ---- matrix_functions.c ---- */

tc_tensor *tc_matrix_power(tc_call *c, tc_tensor *a, int64_t exponent);
/* Waits for a GPU. */
tc_tensor *tc_matrix_exp(tc_call *c, tc_tensor *a);
/* The first `count` powers of each element, from the 0th, in a new last dimension. */
tc_tensor *tc_vander(tc_call *c, tc_tensor *t, int64_t count);

/* ---- multilinear.c ---- */

tc_tensor *tc_vecdot(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim);
tc_tensor *tc_multi_dot(tc_call *c, int count, tc_tensor *const *factors);
/* The first `split` dimensions of a are its rows, and the others its columns. */
tc_tensor *tc_tensorinv(tc_call *c, tc_tensor *a, int64_t split);
/* The dimensions `moved` of a go to the end first. */
tc_tensor *tc_tensorsolve(tc_call *c, tc_tensor *a, tc_tensor *b, const tc_ints *moved);
