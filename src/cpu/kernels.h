/* The inner loops, which kernels/ holds. The table is filled once, at load, for the best instruction set. */
#pragma once

#include "backend/backend.h"
#include "core/integers.h"
#include "cpu/conv/thin_kernels.h"
#include "cpu/conv/winograd_kernels.h"
#include "cpu/ops/layer_kernels.h"
#include "cpu/ops/quantized_kernels.h"
#include "cpu/ops/schedule.h"
#include "cpu/ops/sort_kernels.h"

static inline int64_t tc_round_up(int64_t n, int64_t unit) { return tc_ceil_div(n, unit) * unit; }

/* Elements in rows and columns. Strides count elements. */
typedef struct tc_plane {
  char *data;
  int64_t column_stride, row_stride;
} tc_plane;

static inline tc_plane tc_plane_at(tc_plane p, size_t element_size, int64_t column, int64_t row) {
  p.data += (column * p.column_stride + row * p.row_stride) * (int64_t)element_size;
  return p;
}

/* Both work on n contiguous elements. The result may be exactly an operand of its own type. */
typedef void tc_op_kernel(int64_t n, void *out, const void *a, const void *b, const void *c);
typedef void tc_cast_kernel(int64_t n, void *out, const void *in);

/* Copies the bits of elements between planes that do not overlap. */
typedef void tc_move_kernel(const tc_plane *to, const tc_plane *from, int64_t columns, int64_t rows);

/* The least and greatest of some 16-bit codes as signed numbers: [0] as they are, and [1] with the sign bit flipped. */
typedef struct tc_code_range {
  int16_t low[2], high[2];
} tc_code_range;

enum { TC_ROW_BYTES = 32 };

/* One reducer in one compute type. A total has the dtype `wide`. A narrower dtype may have `along` and `across` alone,
   which read it as it lies. */
typedef struct tc_reduce_kernels {
  tc_element identity;
  tc_dtype wide;
  /* Reduces n elements into one total. */
  void (*along)(int64_t n, void *total, const void *in);
  /* Reduces each of n columns into its own element of `part`, which is of the compute type. */
  void (*across)(int64_t n, void *part, const void *in, int64_t rows, int64_t row_stride);
  /* Sets each element of `part` to the result for one row of n, which has TC_ROW_BYTES at least. Not for TC_PROD. */
  void (*rows)(int64_t n, void *part, const void *in, int64_t rows, int64_t row_stride);
  /* For TC_MIN and TC_MAX, the first two again, which also note where each winner is. `first` is the position of `in`.
   */
  void (*along_positions)(int64_t n, void *best, int64_t *position, const void *in, int64_t first);
  void (*across_positions)(int64_t n, void *best, int64_t *position, const void *in, int64_t rows, int64_t row_stride,
                           int64_t first);
} tc_reduce_kernels;

enum { TC_SCAN_COLUMNS = 2048 };

/* Running sums or products in one dtype. The result may be exactly the input. */
typedef struct tc_scan_kernels {
  /* Scans rows of n that follow one another, each from `total`, which ends as the last one's. `out` may be NULL. */
  void (*along)(int64_t n, int64_t rows, void *out, const void *in, void *total, bool reverse);
  /* Scans each of n columns, which are at most TC_SCAN_COLUMNS. The stride may be negative. */
  void (*across)(int64_t n, int64_t rows, void *out, const void *in, int64_t row_stride);
} tc_scan_kernels;

/* Works on dense rows x and g, with one element of v for each column. The result may be exactly x. */
typedef void tc_block_kernel(int64_t columns, int64_t rows, void *out, const void *x, const void *g, const void *v);

enum { TC_SHORTEST_SOFTMAX = 16 };

typedef struct tc_block_kernels {
  tc_block_kernel *subtract, *multiply; /* x - v, and x v */
  tc_block_kernel *weigh_difference;    /* x (g - v) */
  tc_block_kernel *subtract_weighed;    /* g - x v */
  /* Adds each column's distances from its centre to `first`, and their squares to `second`. One column is dense,
     and may have no centre: then only its squares are added. */
  void (*moments)(int64_t columns, int64_t rows, const void *x, int64_t row_stride, const double *centre, double *first,
                  double *second);
  /* The softmax, or its logarithm, of rows of n, from TC_SHORTEST_SOFTMAX up, that follow one another. May be NULL. */
  void (*softmax)(int64_t n, int64_t rows, void *out, const void *in, bool logarithm);
  /* The gradient of that, from its result y. */
  void (*softmax_gradient)(int64_t n, int64_t rows, void *out, const void *y, const void *g, bool logarithm);
} tc_block_kernels;

/* out[m, n] = a[m, k] b[k, n], or += with `accumulate`. The columns of `out` are contiguous. */
typedef struct tc_product {
  tc_dtype dtype;
  int64_t m, n, k;
  tc_plane a, b, out;
  bool accumulate;
  tc_cast_kernel *widen_b; /* NULL, or for the kernels' `multiply`, what gives b's elements the dtype */
  size_t b_size;           /* of an element, if b is widened */
  /* It is a block of a symmetric product, and may skip each result whose row is past its column + diagonal. */
  bool upper;
  int64_t diagonal;
} tc_product;

enum { TC_PRODUCT_ROWS = 6 }; /* of a product, that are summed at once */

/* A tc_product whose b and out are one strip wide, with aligned rows, and which always accumulates. Element (i, j) of a
   is a[a_rows[i] + a_columns[j]], and row i of the result is added to row out_rows[i] of `out`. m is a multiple of
   TC_PRODUCT_ROWS. */
typedef struct tc_indirect_gemm {
  int64_t m, k;
  const void *a;
  const int64_t *a_rows, *a_columns;
  const void *b;
  int64_t b_stride;
  void *out;
  const int64_t *out_rows;
} tc_indirect_gemm;

enum {
  TC_VECTOR_STREAMS = 8, /* rows of a matrix that are read at once, at most */
  TC_MAX_VECTORS = 16,   /* that a matrix multiplies in one pass */
  TC_SHORTEST_DOT = 16   /* columns that dot_rows needs, of floats */
};

/* A matrix and `count` vectors x, each with its result in `out`. The elements of a row, of an x and of a result are
   contiguous. Beside a matrix of halves, x and `out` are float32. */
typedef struct tc_vector_product {
  int64_t rows, columns, stride, count, x_stride, out_stride;
  const void *matrix, *x;
  void *out;
  bool accumulate;
} tc_vector_product;

typedef struct tc_vector_kernels {
  void (*dot_rows)(const tc_vector_product *p);        /* out = matrix x. A result does not depend on the other rows. */
  void (*add_scaled_rows)(const tc_vector_product *p); /* out = x matrix */
  /* out[i] = row i . vector i, which has the matrix's dtype. Reads neither `count` nor `out_stride`. */
  void (*dot_pairs)(const tc_vector_product *p);
} tc_vector_kernels;

enum { TC_INTERLEAVED = 32 };

/* Multiplies TC_INTERLEAVED pairs of matrices, whose elements are runs of that length, with one number of each. */
typedef void tc_interleaved_kernel(const tc_product *p);

enum { TC_SMALL_ORDER = 16 }; /* of the matrices that small_linalg takes, at most */

enum { TC_GENERATE_BLOCK = 1024 };

typedef struct tc_kernels {
  tc_op_kernel *op[TC_OP_COUNT][TC_DTYPE_COUNT]; /* by dtype; a compute type has every one that operations.def has */
  tc_fused_kernel *fused_arithmetic[TC_DTYPE_COUNT];    /* for float32 and float64 */
  tc_cast_kernel *cast[TC_DTYPE_COUNT][TC_DTYPE_COUNT]; /* from, to */
  tc_op_kernel *predicate[TC_OP_COUNT][TC_DTYPE_COUNT]; /* as `op`, but they store bools; may be NULL */
  /* A commutative operation on contiguous rows of x, each with one element of v; may be NULL. */
  void (*by_rows[TC_OP_COUNT][TC_DTYPE_COUNT])(tc_plane out, tc_plane x, tc_plane v, int64_t columns, int64_t rows);
  tc_move_kernel *move[sizeof(tc_element) + 1];         /* by the size of an element */
  tc_reduce_kernels reduce[TC_MAX + 1][TC_DTYPE_COUNT]; /* by reducer and compute type */
  tc_reduce_kernels nan_sum[TC_DTYPE_COUNT];            /* sums that skip NaN, of what computes in float32 */
  tc_block_kernels block[TC_DTYPE_COUNT];               /* for float32 and float64 */
  tc_scan_kernels scan[TC_PROD + 1][TC_DTYPE_COUNT];
  void (*multiply[TC_DTYPE_COUNT])(const tc_product *p); /* for the compute types but uint8 */
  int64_t fastest_up_to; /* multiplications in a product; beyond that BLAS is faster than `multiply` */
  void (*indirect_gemm[TC_DTYPE_COUNT])(const tc_indirect_gemm *p); /* for float32 and float64 */
  int64_t strip_bytes;                                              /* a strip is the width of GEMM's register tile */
  tc_winograd_kernels winograd;
  tc_thin_kernels thin[2]; /* for float32, then float64 */
  /* Both take at most TC_TILE elements. The second, by the size of an element, gives how many it packed; `out` has
     room for all n. */
  int64_t (*count_selected)(int64_t n, const uint8_t *mask);
  int64_t (*pack_selected[sizeof(tc_element) + 1])(int64_t n, void *out, const void *in, const uint8_t *mask);
  tc_order_kernels order[sizeof(tc_element) + 1]; /* by the size of an element */
  tc_item_kernels items;
  tc_quantized_kernels quantized;
  tc_vector_kernels vectors[TC_DTYPE_COUNT];                   /* for all but bool */
  tc_interleaved_kernel *multiply_interleaved[TC_DTYPE_COUNT]; /* for the compute types but uint8 */
  /* Adds a^T b to `totals`, where a and b are n by 2, and all are row-major. For float32 and float64. */
  void (*pair_products[TC_DTYPE_COUNT])(int64_t n, double totals[4], const void *a, const void *b);
  void (*recurrent[TC_DTYPE_COUNT])(const tc_recurrent_job *job, int64_t sample); /* for float32 and float64 */
  const struct tc_fft_kernels *fft[2];                                            /* for float32, then float64 */
  void (*small_linalg)(const tc_linalg_job *job);
  /* One row of a job, counted through the batch. */
  void (*distances[TC_DTYPE_COUNT])(const tc_distance_job *job, int64_t row);
  /* Up to TC_MANHATTAN_ROWS rows of one matrix, from `row` on, which is counted likewise. */
  void (*manhattan[TC_DTYPE_COUNT])(const tc_manhattan_job *job, int64_t row, int64_t count);
  tc_layer_kernels layers[2]; /* for float32, then float64 */
  /* As `resample_across`, for uint8 and any `inner`. */
  void (*resample_bytes)(const tc_resample_pass *job, int64_t begin, int64_t end);
  /* For float32, then float64. The first does some channels and points of one sample. */
  void (*grid_sample[2])(const tc_grid_job *job, int64_t sample, tc_range channels, tc_range points);
  void (*bag[2])(const tc_bags_job *job, int64_t bag);
  tc_code_range (*code_range)(int64_t n, const int16_t *codes);
  /* out[i] = table[codes[i]], by the size of a code, which is 1 or 2, and by that of a result. */
  void (*look_up[3][sizeof(tc_element) + 1])(int64_t n, void *out, const void *codes, const void *table);
  /* Whether every value lies in [low, high] and is not 0. */
  bool (*within)(int64_t n, const int64_t *values, int64_t low, int64_t high);
  /* Elements first to first + n - 1, in their kind's own dtype. `first` is a multiple of TC_GENERATE_BLOCK, and n
     is at most that. */
  void (*generate)(const tc_generate_params *s, int64_t first, int64_t n, void *out);
} tc_kernels;

extern tc_kernels tc_cpu_kernels;

static inline void tc_move(int64_t element_size, tc_plane to, tc_plane from, int64_t columns, int64_t rows) {
  tc_cpu_kernels.move[element_size](&to, &from, columns, rows);
}

/* Element i of an array of float32 or float64. */
static inline double tc_float_at(tc_dtype dtype, const void *array, int64_t i) {
  return dtype == TC_FLOAT64 ? ((const double *)array)[i] : ((const float *)array)[i];
}

/* Each file of kernels/ has one function for each instruction set, which enters its loops in the table. */
/* clang-format off */
#define TC_KERNEL_FILES(X, isa) \
  X(elementwise, isa) X(series, isa) X(narrow, isa) X(lookup, isa) X(by_rows, isa) X(manhattan, isa) X(pair_products, isa) \
  X(casts, isa) X(copy, isa) X(mask, isa) X(reduce, isa) X(scan, isa) X(statistics, isa) X(sort, isa) \
  X(planar, isa) X(depthwise, isa) X(grid_sample, isa) X(bags, isa) X(fft32, isa) X(fft64, isa) X(quantized, isa) \
  X(matmul, isa) X(indirect_gemm, isa) X(winograd, isa) X(distances, isa) X(generate, isa) X(normalize, isa) X(pool, isa) \
  X(fused_arithmetic, isa) X(gemv, isa) X(small_matrices, isa) X(recurrent, isa) X(normalize_rows, isa)
/* clang-format on */
#define TC_DECLARE_INSTALL(file, isa) void tc_install_##file##_##isa(tc_kernels *k);
TC_KERNEL_FILES(TC_DECLARE_INSTALL, baseline)
TC_KERNEL_FILES(TC_DECLARE_INSTALL, avx2)
TC_KERNEL_FILES(TC_DECLARE_INSTALL, avx512)
