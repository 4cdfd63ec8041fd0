/* The shapes of matrix product that have a way of their own, and the copies that those share. Each way may leave
   workspace in the caller's scope. */
#pragma once

#include "cpu/kernels.h"

/* Each result is one number: dots.c. */
bool tc_are_dot_products(const tc_matmul_job *job);
bool tc_multiply_pairs(tc_call *c, const tc_matmul_job *job);
/* Or one complex number, as two rows whose elements alternate, times two such columns. */
bool tc_is_complex_dot(const tc_matmul_job *job);
bool tc_multiply_complex_dot(tc_call *c, const tc_matmul_job *job);

/* A batch of tiny matrices: small_products.c. */
bool tc_are_small_products(const tc_matmul_job *job);
bool tc_multiply_small(tc_call *c, const tc_matmul_job *job);

/* One factor is a few vectors: gemv.c. */
bool tc_is_thin_product(const tc_matmul_job *job);
bool tc_multiply_thin(tc_call *c, const tc_matmul_job *job);

/* What GEMM multiplies a dtype in, and what the kernels of tc_vector_product sum it in. */
static inline tc_dtype tc_product_dtype(tc_dtype d) { return d == TC_UINT8 ? TC_INT32 : tc_compute_dtype(d); }
static inline tc_dtype tc_vector_dtype(tc_dtype d) { return tc_is_float(d) ? tc_compute_dtype(d) : d; }

/* Work in TC_GRAIN's units, which saturates. */
static inline int64_t tc_batch_work(const tc_matmul_job *job, double each) {
  double all = each * (double)job->batch;
  return all < 0x1p62 ? (int64_t)all : INT64_MAX;
}

typedef struct tc_matrices {
  tc_matrix at;
  tc_dtype dtype;
  int64_t batch, rows, columns;
} tc_matrices;

static inline tc_matrices tc_left_factor(const tc_matmul_job *job) {
  return (tc_matrices){.at = job->a, .dtype = job->dtype, .batch = job->batch, .rows = job->m, .columns = job->k};
}

static inline tc_matrices tc_right_factor(const tc_matmul_job *job) {
  return (tc_matrices){.at = job->b, .dtype = job->dtype, .batch = job->batch, .rows = job->k, .columns = job->n};
}

static inline tc_matrices tc_result_of(const tc_matmul_job *job) {
  tc_matrix at = {.data = job->out, .batch_stride = job->m * job->n, .row_stride = job->n, .column_stride = 1};
  return (tc_matrices){.at = at, .dtype = job->dtype, .batch = job->batch, .rows = job->m, .columns = job->n};
}

static inline tc_matrices tc_transposed_matrices(tc_matrices t) {
  tc_matrices flipped = t;
  flipped.rows = t.columns;
  flipped.columns = t.rows;
  flipped.at.row_stride = t.at.column_stride;
  flipped.at.column_stride = t.at.row_stride;
  return flipped;
}

static inline bool tc_has_dense_rows(const tc_matrices *t) { return t->at.column_stride == 1 || t->columns == 1; }

/* The element in that row and column of matrix `index`. */
static inline char *tc_element_of(const tc_matrices *t, int64_t index, int64_t row, int64_t column) {
  int64_t offset = index * t->at.batch_stride + row * t->at.row_stride + column * t->at.column_stride;
  return t->at.data + offset * (int64_t)tc_dtype_size(t->dtype);
}

/* Copies between batches of one shape, with a cast, unless they are the same. */
bool tc_copy_matrices(tc_call *c, const tc_matrices *to, const tc_matrices *from);
/* Unless they have that dtype and dense rows, replaces the matrices by contiguous workspace, or by a copy there. */
bool tc_pack_matrices(tc_call *c, tc_matrices *t, tc_dtype dtype, bool copies);
