/* Products of vectors and matrices, and what operations on batches of matrices share. */
#pragma once

#include "core/layout.h"
#include "ops/grad/record.h"
#include "ops/shape/views.h"

/* Of vectors, matrices and batches of matrices, which broadcast. */
tc_tensor *tc_matmul(tc_call *c, tc_tensor *a, tc_tensor *b);
/* Of two batches of one length. */
tc_tensor *tc_bmm(tc_call *c, tc_tensor *a, tc_tensor *b);
/* The same for batches that are known to fit, on one device. Halves give their sums in float32. */
tc_tensor *tc_wide_bmm(tc_call *c, tc_tensor *a, tc_tensor *b);
tc_tensor *tc_outer(tc_call *c, tc_tensor *a, tc_tensor *b);
/* beta * addend + alpha * a b, for matrices a and b. With an alpha of 1 the product itself does the addition. */
tc_tensor *tc_addmm(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha);
/* t weight^T + bias. `bias` may be NULL. */
tc_tensor *tc_linear(tc_call *c, tc_tensor *t, tc_tensor *weight, tc_tensor *bias);

/* In a product's recipe. The gradient of each factor needs only the other, which is saved under the same index. */
#define TC_SAVE_FACTORS(a, b) TC_SAVE(tc_requires_grad(a) ? (b) : NULL, tc_requires_grad(b) ? (a) : NULL)

/* For the products that take certain numbers of dimensions only. */
bool tc_check_ranks(tc_call *c, const tc_tensor *a, const tc_tensor *b, int a_ndim, int b_ndim);
/* That tc_bmm takes them. */
bool tc_check_batches(tc_call *c, const tc_tensor *a, const tc_tensor *b);

/* The rest is for tensors of two dimensions or more: matrices in the last two, and a batch in the others. */

static inline int64_t tc_height(const tc_tensor *t) { return t->shape[t->ndim - 2]; }
static inline int64_t tc_width(const tc_tensor *t) { return t->shape[t->ndim - 1]; }
static inline tc_tensor *tc_mT(tc_call *c, tc_tensor *t) { return tc_transpose(c, t, -2, -1); }

static inline tc_ints tc_batch_of(const tc_tensor *t) {
  tc_ints batch = tc_shape_of(t);
  batch.count -= 2;
  return batch;
}

static inline tc_ints tc_with_matrix(tc_ints batch, int64_t rows, int64_t columns) {
  batch.at[batch.count++] = rows;
  batch.at[batch.count++] = columns;
  return batch;
}

/* What both batches broadcast to. */
bool tc_common_batch(tc_call *c, const tc_tensor *a, const tc_tensor *b, tc_ints *batch);
/* t broadcast to the batch, which becomes one dimension. */
tc_tensor *tc_as_batch(tc_call *c, tc_tensor *t, const tc_ints *batch);
