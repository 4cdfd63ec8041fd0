/* Linear algebra on batches of float32 or float64 matrices. Those with several results fill an array. */
#pragma once

#include "core/tensor.h"

/* ---- solve.c ---- */

/* x such that a x = b, or unless `left` x a = b. */
tc_tensor *tc_solve(tc_call *c, tc_tensor *a, tc_tensor *b, bool left);
tc_tensor *tc_inv(tc_call *c, tc_tensor *a);
tc_tensor *tc_det(tc_call *c, tc_tensor *a);
/* The sign, and the logarithm of the absolute value. */
bool tc_slogdet(tc_call *c, tc_tensor *a, tc_tensor *results[2]);

/* ---- triangular.c ---- */

tc_tensor *tc_solve_triangular(tc_call *c, tc_tensor *a, tc_tensor *b, bool upper, bool left, bool unit_diagonal);
tc_tensor *tc_cholesky(tc_call *c, tc_tensor *a, bool upper);

typedef enum tc_qr_mode { TC_QR_REDUCED, TC_QR_COMPLETE, TC_QR_R_ONLY } tc_qr_mode;
bool tc_qr(tc_call *c, tc_tensor *a, tc_qr_mode mode, tc_tensor *results[2]);

/* ---- eigh_svd.c ---- */

/* The values in ascending order, and the vectors. */
bool tc_eigh(tc_call *c, tc_tensor *a, bool upper, tc_tensor *results[2]);
/* U, the values in descending order, and V transposed. */
bool tc_svd(tc_call *c, tc_tensor *a, bool full, tc_tensor *results[3]);
tc_tensor *tc_singular_values(tc_call *c, tc_tensor *a);

/* ---- least_squares.c ---- */

/* Singular values count as 0 unless they are above `absolute`, and above `relative` times the largest.
   A negative `relative` stands for the dtype's epsilon times the matrix's longer side. */
typedef struct tc_cutoff {
  double absolute, relative;
} tc_cutoff;

tc_tensor *tc_pinv(tc_call *c, tc_tensor *a, tc_cutoff cutoff, bool symmetric);

/* LAPACK's names. Every solution is the one that the SVD gives: a driver only says which other results are wanted. */
typedef enum tc_driver { TC_GELSY, TC_GELS, TC_GELSD, TC_GELSS } tc_driver;
/* The solution, the residuals, the rank and the singular values. */
bool tc_lstsq(tc_call *c, tc_tensor *a, tc_tensor *b, tc_cutoff cutoff, tc_driver driver, tc_tensor *results[4]);

/* ---- cross.c ---- */

tc_tensor *tc_cross(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim);

/* ---- matrix_norms.c ---- */

/* Over two dimensions, counted from 0. The order is 1, 2, infinity or one of their negatives, unless `nuclear`. */
tc_tensor *tc_matrix_norm(tc_call *c, tc_tensor *t, double order, bool nuclear, int rows, int columns, bool keepdim);
