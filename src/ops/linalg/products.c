/* addmv, addr, baddbmm, addbmm, tensordot and kron. */
#include "ops/linalg/products.h"

#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"

static bool check_addend(tc_call *c, const tc_tensor *addend, int ndim, const int64_t *shape) {
  return tc_broadcasts_to(addend, ndim, shape) || tc_fail(c, "shape %s does not broadcast to the product's %s",
                                                          tc_shape_text(addend).s, tc_sizes_text(ndim, shape).s);
}

/* A factor that is exact in the dtype and does not promote it. */
static tc_tensor *factor_for(tc_call *c, tc_scalar factor, tc_dtype dtype) {
  if (!tc_check_fits(c, factor, dtype)) return NULL;
  if (dtype == TC_BOOL) return tc_number(c, tc_boolean(tc_scalar_real(factor) != 0));
  return factor.kind == TC_KIND_FLOAT && !tc_is_inexact(dtype) ? tc_int(c, (int64_t)factor.real) : tc_number(c, factor);
}

static tc_tensor *scaled_addend(tc_call *c, tc_tensor *addend, tc_scalar beta, tc_dtype dtype) {
  tc_tensor *factor = factor_for(c, beta, dtype), *wide = tc_widen(c, tc_cast(c, addend, dtype));
  if (tc_scalar_real(beta) == 0 && beta.imag == 0)
    return TC_APPLY(c, where, tc_number(c, tc_boolean(false)), wide, factor);
  return tc_scalar_real(beta) == 1 && beta.imag == 0 ? wide : TC_APPLY(c, mul, wide, factor);
}

tc_tensor *tc_addmv(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha) {
  if (!addend || !a || !b || !tc_check_ranks(c, a, b, 2, 1) || !check_addend(c, addend, 1, a->shape)) return NULL;
  return tc_flatten(c, tc_addmm(c, tc_unsqueeze(c, addend, -1), a, tc_unsqueeze(c, b, 1), beta, alpha), 0, -1);
}

tc_tensor *tc_addr(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha) {
  if (!addend || !a || !b || !tc_check_ranks(c, a, b, 1, 1) ||
      !check_addend(c, addend, 2, (int64_t[]){a->numel, b->numel}))
    return NULL;
  tc_dtype dtype = tc_common_dtype(c, 3, (tc_tensor *[]){addend, a, b});
  tc_tensor *column =
      TC_APPLY(c, mul, tc_unsqueeze(c, tc_widen(c, tc_cast(c, a, dtype)), 1), factor_for(c, alpha, dtype));
  return tc_cast(c, TC_APPLY(c, add_product, scaled_addend(c, addend, beta, dtype), column, b), dtype);
}

tc_tensor *tc_baddbmm(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha) {
  if (!addend || !a || !b || !tc_check_batches(c, a, b) || !tc_check_same_dtype(c, addend->dtype, a->dtype) ||
      !check_addend(c, addend, 3, (int64_t[]){a->shape[0], a->shape[1], b->shape[2]}))
    return NULL;
  tc_tensor *start = scaled_addend(c, addend, beta, a->dtype), *factor = factor_for(c, alpha, a->dtype);
  return tc_cast(c, TC_APPLY(c, add_scaled, start, tc_wide_bmm(c, a, b), factor), a->dtype);
}

/* The sum over the batch is part of one product's own. */
tc_tensor *tc_addbmm(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha) {
  if (!a || !b || !tc_check_batches(c, a, b)) return NULL;
  return tc_addmm(c, addend, tc_flatten(c, tc_transpose(c, a, 0, 1), 1, 2), tc_flatten(c, b, 0, 1), beta, alpha);
}

/* t as a matrix, with `dims` in their order along the columns. The sizes of the others are added to `shape`. */
static tc_tensor *as_matrix(tc_call *c, tc_tensor *t, const tc_ints *dims, int mask, tc_ints *shape) {
  if (!t) return NULL;
  tc_ints order = {0}, matrix = {2, {1, tc_reduced_count(t->ndim, t->shape, mask)}};
  for (int d = 0; d < t->ndim; d++) {
    if (mask >> d & 1) continue;
    order.at[order.count++] = d;
    matrix.at[0] *= shape->at[shape->count++] = t->shape[d];
  }
  for (int i = 0; i < dims->count; i++) order.at[order.count++] = dims->at[i];
  return tc_reshape(c, tc_permute(c, t, &order), &matrix);
}

static tc_tensor *summed(tc_call *c, tc_tensor *t, int dims) {
  return t && dims ? tc_sum(c, t, dims, true, t->dtype) : t;
}

tc_tensor *tc_tensordot(tc_call *c, tc_tensor *a, tc_tensor *b, const tc_ints *a_dims, const tc_ints *b_dims) {
  if (!a || !b || !tc_check_same_dtype(c, a->dtype, b->dtype)) return NULL;
  if (a_dims->count != b_dims->count)
    return tc_fail(c, "dims names %d dimensions of one tensor, but %d of the other", a_dims->count, b_dims->count);
  int a_mask = tc_wrap_dims(c, a_dims, a->ndim), b_mask = tc_wrap_dims(c, b_dims, b->ndim);
  int a_alone = 0, b_alone = 0; /* dimensions that meet a size of 1, and so can be summed first */
  for (int i = 0; i < a_dims->count && !c->failed; i++) {
    int left = tc_existing_dim(c, a, a_dims->at[i]), right = tc_existing_dim(c, b, b_dims->at[i]);
    if (left < 0 || right < 0) return NULL;
    if (a->shape[left] == b->shape[right]) continue;
    if (b->shape[right] == 1)
      a_alone |= 1 << left;
    else if (a->shape[left] == 1)
      b_alone |= 1 << right;
    else
      return tc_fail(c, "dimension %d of shape %s and dimension %d of shape %s differ", left + 1, tc_shape_text(a).s,
                     right + 1, tc_shape_text(b).s);
  }
  if (c->failed || !tc_check_ndim(c, a->ndim + b->ndim - 2 * a_dims->count)) return NULL;
  tc_ints shape = {0};
  tc_dtype dtype = a->dtype;
  if (a_alone || b_alone) a = tc_widen(c, a), b = tc_widen(c, b); /* so that halves are rounded once */
  tc_tensor *rows = as_matrix(c, summed(c, a, a_alone), a_dims, a_mask, &shape);
  tc_tensor *columns = as_matrix(c, summed(c, b, b_alone), b_dims, b_mask, &shape);
  return tc_cast(c, tc_reshape(c, tc_matmul(c, rows, tc_mT(c, columns)), &shape), dtype);
}

/* One product in which the dimensions of a and b alternate, those of size 1 aside. */
tc_tensor *tc_kron(tc_call *c, tc_tensor *a, tc_tensor *b) {
  if (!a || !b || tc_count_elements(c, 2, (int64_t[]){a->numel, b->numel}) < 0) return NULL;
  tc_tensor *factors[] = {a, b};
  tc_ints spread[2] = {{0}, {0}}, shape = {.count = a->ndim > b->ndim ? a->ndim : b->ndim};
  for (int d = 0; d < shape.count; d++) {
    shape.at[d] = 1;
    for (int k = 0; k < 2; k++) {
      int own = d - shape.count + factors[k]->ndim;
      if (own < 0 || factors[k]->shape[own] == 1) continue;
      if (!tc_check_ndim(c, spread[k].count + 1)) return NULL;
      if (__builtin_mul_overflow(shape.at[d], factors[k]->shape[own], &shape.at[d])) shape.at[d] = INT64_MAX;
      spread[k].at[spread[k].count++] = factors[k]->shape[own];
      spread[!k].at[spread[!k].count++] = 1;
    }
  }
  return tc_reshape(c, TC_APPLY(c, mul, tc_reshape(c, a, &spread[0]), tc_reshape(c, b, &spread[1])), &shape);
}
