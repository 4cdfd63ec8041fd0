/* Builds an iterator: drops dimensions of size 1, sorts the rest by stride, and merges those that are contiguous. */
#include "backend/iterator.h"

/* Whether dimension d belongs inside dimension e: above 0 for yes, below for no, 0 when no operand cares. */
static int belongs_inside(const tc_iter *iter, int d, int e) {
  for (int k = 0; k < iter->count; k++) {
    int64_t a = iter->operand[k].stride[d], b = iter->operand[k].stride[e];
    if (a && b && a != b) return a < b ? 1 : -1;
  }
  return 0;
}

static void swap(int64_t *values, int d, int e) {
  int64_t kept = values[d];
  values[d] = values[e];
  values[e] = kept;
}

static void sort_dimensions(tc_iter *iter) {
  for (int i = 1; i < iter->ndim; i++) {
    int d = i;
    for (int e = i - 1; e >= 0; e--) {
      int inside = belongs_inside(iter, d, e);
      if (inside < 0) break;
      if (inside == 0) continue;
      swap(iter->size, d, e);
      for (int k = 0; k < iter->count; k++) swap(iter->operand[k].stride, d, e);
      d = e;
    }
  }
}

static bool continues(const tc_iter *iter, int inner, int outer) {
  for (int k = 0; k < iter->count; k++)
    if (iter->operand[k].stride[outer] != iter->operand[k].stride[inner] * iter->size[inner]) return false;
  return true;
}

static void merge_dimensions(tc_iter *iter) {
  int last = 0;
  for (int d = 1; d < iter->ndim; d++) {
    if (continues(iter, last, d)) {
      iter->size[last] *= iter->size[d];
      continue;
    }
    iter->size[++last] = iter->size[d];
    for (int k = 0; k < iter->count; k++) iter->operand[k].stride[last] = iter->operand[k].stride[d];
  }
  iter->ndim = last + 1;
}

static int64_t stride_along(const tc_tensor *t, int from_end) {
  int d = t->ndim - from_end;
  return d < 0 || t->shape[d] == 1 ? 0 : t->stride[d];
}

void tc_iter_build(tc_iter *iter, int ndim, const int64_t *shape, int count, tc_tensor *const *tensors,
                   tc_order order) {
  bool is_vector = ndim == 1 && shape[0] != 1;
  iter->count = count;
  iter->ndim = is_vector;
  iter->numel = iter->size[0] = is_vector ? shape[0] : 1;
  for (int k = 0; k < count; k++) {
    iter->operand[k].data = tc_data(tensors[k]);
    iter->operand[k].dtype = tensors[k]->dtype;
    iter->operand[k].stride[0] = is_vector ? stride_along(tensors[k], 1) : 1;
  }
  if (is_vector) return;
  for (int d = ndim - 1; d >= 0; d--) {
    if (shape[d] == 1) continue;
    for (int k = 0; k < count; k++) iter->operand[k].stride[iter->ndim] = stride_along(tensors[k], ndim - d);
    iter->size[iter->ndim++] = shape[d];
    iter->numel *= shape[d];
  }
  if (iter->ndim < 2) {
    iter->ndim = 1;
    return;
  }
  if (order == TC_MEMORY_ORDER) sort_dimensions(iter);
  merge_dimensions(iter);
}
