/* The jobs of linear algebra, in float32 or float64. */
#pragma once

#include "core/call.h"
#include "core/integers.h"

/* Results are stored as LAPACK stores them. `a` is square but for TC_LU and the two routines of QR. */
typedef enum tc_routine {
  TC_LU,               /* a becomes its factors, and `pivots` the row exchanges. Status: a pivot is 0. */
  TC_LU_SOLVE,         /* b becomes a^-1 b, from what TC_LU gave. Heeds `transposed`. */
  TC_TRIANGULAR_SOLVE, /* b becomes a^-1 b. Heeds `transposed`, `upper` and `unit_diagonal`. */
  TC_CHOLESKY,         /* a's lower triangle becomes the factor, and the rest anything. Status: it is not definite. */
  TC_QR,               /* a becomes R and the reflectors, and `values` their scales. */
  TC_QR_BASIS,         /* b, which starts with a copy of the reflectors' columns, becomes the first columns of Q. */
  TC_EIGH,             /* finite a, read from its lower triangle, becomes the vectors. Status: no convergence. */
  TC_SVD, /* finite a is b diag(values) vt, and becomes anything. Status: no convergence. On the CPU, b and vt may both
             be NULL. */
  TC_EIG  /* on the CPU alone. Finite a becomes anything, `values` the real parts of its eigenvalues, and b's first
             column  the imaginary parts. Further columns of b, if any, become the right eigenvectors. Status: no
             convergence. */
} tc_routine;

/* Each array holds a batch, with no gaps. Matrices are column-major, and each has at most INT_MAX elements. */
typedef struct tc_linalg_job {
  tc_routine routine;
  tc_dtype dtype;
  int64_t batch;
  int m, n, k;
  void *a, *b, *vt; /* m by n, m by k, n by n */
  void *values;     /* min(m, n) */
  int *pivots;      /* min(m, n), counted from 1 */
  int *status;      /* one; 0 for success. Where no meaning is given above, it may be left unset. */
  bool transposed, upper, unit_diagonal;
  bool values_only; /* TC_EIGH may leave anything in a */
} tc_linalg_job;

static inline int tc_linalg_depth(const tc_linalg_job *job) { return job->m < job->n ? job->m : job->n; }

static inline void *tc_linalg_skip(void *array, int64_t count, size_t size) {
  return array ? (char *)array + (size_t)count * size : NULL;
}

/* Up to `count` matrices of the batch, from `first` on. */
static inline tc_linalg_job tc_linalg_part(const tc_linalg_job *job, int64_t first, int64_t count) {
  tc_linalg_job part = *job;
  size_t size = tc_dtype_size(job->dtype);
  part.batch = tc_int_min(count, job->batch - first);
  part.a = tc_linalg_skip(job->a, first * job->m * job->n, size);
  part.b = tc_linalg_skip(job->b, first * job->m * job->k, size);
  part.vt = tc_linalg_skip(job->vt, first * job->n * job->n, size);
  part.values = tc_linalg_skip(job->values, first * tc_linalg_depth(job), size);
  part.pivots = tc_linalg_skip(job->pivots, first * tc_linalg_depth(job), sizeof(int));
  part.status += first;
  return part;
}

/* Turns the dot products of the rows of x and y into their Euclidean distances. Arrays are contiguous and row-major. */
typedef struct tc_distance_job {
  tc_dtype dtype;
  int64_t batch, m, n, k;
  const void *x, *y;                 /* m by k, n by k */
  const void *x_squares, *y_squares; /* the squared length of each row */
  void *out;                         /* m by n */
} tc_distance_job;

/* A squared distance is the two squared lengths less twice the dot product. Where that leaves less than one part in so
   many of the lengths, too many bits have cancelled, and it is summed from the differences instead. */
enum { TC_MAX_CANCELLATION = 16 };

/* Distances of order 0 or 1, or the gradient of the second. As in a product of matrices, out[i, j] is a sum over d:
   of whether a[i, d] - b[d, j] is not 0; of its magnitude; or of a[i, d] times the sign of x[i, j] - b[d, j].
   Arrays are contiguous and row-major. */
typedef struct tc_manhattan_job {
  enum { TC_MISMATCHES, TC_MAGNITUDES, TC_WEIGHED_SIGNS } term;
  tc_dtype dtype;
  int64_t batch, m, n, k;
  const void *a, *b, *x; /* m by k, k by n, m by n */
  void *out;             /* m by n */
} tc_manhattan_job;

enum { TC_MANHATTAN_ROWS = 8 }; /* that share a pass over b */
