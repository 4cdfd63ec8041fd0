/* Runs a backend's LAPACK routines for linalg.h: checks, column-major copies and statuses. Nothing here is recorded. */
#pragma once

#include "backend/backend.h"
#include "ops/linalg/linalg.h"
#include "ops/linalg/matmul.h"

#include <float.h>

bool tc_check_matrix(tc_call *c, const tc_tensor *t);
bool tc_check_square(tc_call *c, const tc_tensor *t);
/* That b can be the right-hand side of a x = b, or unless `left` of x a = b. */
bool tc_check_system(tc_call *c, const tc_tensor *a, const tc_tensor *b, bool left);
/* Whether b stands for one vector, or for one to each of a's matrices. */
bool tc_holds_vectors(const tc_tensor *a, const tc_tensor *b);

/* Fails at the first matrix whose flag is not 0, with "matrix {2} of the batch <complaint>". It waits for a GPU. */
bool tc_refuse_flagged(tc_call *c, tc_tensor *flags, const char *complaint);

/* Hands the flags to the caller through `info`, or with NULL refuses the flagged as above. */
bool tc_report_flagged(tc_call *c, tc_tensor *flags, tc_tensor **info, const char *complaint);
/* The libraries' iterations may print, fail or never end on a NaN. It waits for a GPU. */
bool tc_check_finite_matrices(tc_call *c, tc_tensor *a);

/* New column-major matrices with like's batch, dtype and device, and a new vector for each. Elements are not set. */
tc_tensor *tc_new_matrices(tc_call *c, const tc_tensor *like, int64_t rows, int64_t columns);
tc_tensor *tc_new_vectors(tc_call *c, const tc_tensor *like, int64_t length, tc_dtype dtype);
/* A column-major copy. */
tc_tensor *tc_by_columns(tc_call *c, tc_tensor *t);
/* One identity matrix in like's dtype and on its device. */
tc_tensor *tc_identity_for(tc_call *c, const tc_tensor *like, int64_t order);

/* The arrays of a tc_linalg_job. Those that the routine does not use are NULL. */
typedef struct tc_linalg_operands {
  tc_tensor *a, *b, *vt, *values, *pivots;
} tc_linalg_operands;

/* Of the job, only the routine and the flags are read. Gives each matrix's status. */
tc_tensor *tc_run_linalg(tc_call *c, tc_linalg_job job, tc_linalg_operands with);
/* Runs a routine that solves, with a, its pivots and b broadcast, and gives the solution. `a` is column-major. */
tc_tensor *tc_run_solver(tc_call *c, tc_linalg_job job, tc_tensor *a, tc_tensor *pivots, tc_tensor *b);
/* The first columns of Q, from what TC_QR left. Where there are no reflectors it is the identity. */
tc_tensor *tc_qr_basis(tc_call *c, tc_linalg_operands with, int64_t columns);

static inline double tc_epsilon(tc_dtype dtype) { return dtype == TC_FLOAT32 ? FLT_EPSILON : DBL_EPSILON; }
/* The masks for a reduction over each row, and over each matrix. */
static inline int tc_row_dims(const tc_tensor *t) { return t ? 1 << (t->ndim - 1) : 0; }
static inline int tc_matrix_dims(const tc_tensor *t) { return t ? 3 << (t->ndim - 2) : 0; }
