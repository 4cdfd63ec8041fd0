/* Turns an iterator into a kernel's shape and operands, with a multiplier in place of each division. */
#include "cuda/ops/layout.h"

bool tc_gpu_is_wide(const tc_iter *iter) {
  bool wide = iter->numel > INT32_MAX;
  for (int k = 0; k < iter->count; k++) {
    const tc_operand *operand = &iter->operand[k];
    if (!operand->data) continue;
    int64_t last = 0;
    for (int d = 0; d < iter->ndim; d++) {
      last += (iter->size[d] - 1) * operand->stride[d];
      wide |= operand->stride[d] < 0; /* a step back is an offset that wraps, at the width of an address */
    }
    wide |= last * (int64_t)tc_dtype_size(operand->dtype) > INT32_MAX;
  }
  return wide;
}

/* floor(2^64 * numerator / size), for a numerator below the size, by long division. */
static uint64_t wide_fraction(uint64_t numerator, uint64_t size) {
  uint64_t quotient = 0;
  for (int bit = 0; bit < 64; bit++) {
    numerator <<= 1;
    quotient = quotient << 1 | (numerator >= size);
    if (numerator >= size) numerator -= size;
  }
  return quotient;
}

/* Granlund and Montgomery, "Division by invariant integers using multiplication", 1994. */
void tc_gpu_finish_shape(tc_gpu_shape *shape, bool wide) {
  shape->count = shape->size[shape->ndim - 1];
  for (int d = 0; d < shape->ndim - 1; d++) {
    uint64_t size = shape->size[d];
    int shift = size == 1 ? 0 : 64 - __builtin_clzll(size - 1);
    uint64_t excess = ((uint64_t)1 << shift) - size;
    shape->multiplier[d] = (wide ? wide_fraction(excess, size) : (excess << 32) / size) + 1;
    shape->shift[d] = (uint8_t)shift;
    shape->count *= size;
  }
}

void tc_gpu_lay_out(const tc_iter *iter, bool wide, tc_gpu_shape *shape, tc_gpu_operand *operands) {
  shape->ndim = iter->ndim;
  for (int d = 0; d < iter->ndim; d++) shape->size[d] = (uint64_t)iter->size[d];
  tc_gpu_finish_shape(shape, wide);
  for (int k = 0; k < iter->count; k++) {
    const tc_operand *from = &iter->operand[k];
    tc_gpu_operand *to = &operands[k];
    size_t size = tc_dtype_size(from->dtype);
    to->data = from->data;
    to->dtype = from->dtype;
    to->value = 0;
    if (!from->data) memcpy(&to->value, &from->value, size);
    for (int d = 0; d < iter->ndim; d++) to->stride[d] = from->data ? (uint64_t)from->stride[d] * size : 0;
  }
}

bool tc_gpu_has_runs(const tc_gpu_shape *shape, const tc_gpu_operand *operand, uint64_t width) {
  uint64_t size = tc_dtype_size(operand->dtype), misfit = (uintptr_t)operand->data;
  for (int d = 1; d < shape->ndim; d++) misfit |= operand->stride[d];
  return operand->stride[0] == size && misfit % (size * width) == 0;
}

void tc_gpu_count_runs(tc_gpu_shape *shape, int count, tc_gpu_operand *operands, uint64_t width, bool wide) {
  shape->size[0] /= width;
  tc_gpu_finish_shape(shape, wide);
  for (int k = 0; k < count; k++) operands[k].stride[0] *= width;
}

tc_dtype tc_gpu_bits_dtype(tc_dtype dtype) {
  size_t size = tc_dtype_size(dtype);
  return size == 1 ? TC_UINT8 : size == 2 ? TC_INT16 : size == 4 ? TC_INT32 : TC_INT64;
}
