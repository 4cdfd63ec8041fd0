/* Padding in every mode, and its gradient. A thread finds its row once, and writes up to four elements of it, apart by
   the number of the row's threads. For the gradient it sums the copies of each element, in a fixed order. Settings:

   BYTES  of an element that is padded, which may be a run of 16 bytes; 0 for the gradient
   DTYPE  of the gradient */
#include "cuda/kernels/include/layout.cuh"
#include "cuda/kernels/include/pad.h"

using place_t = either<WIDE, int64_t, int32_t>;

/* Takes dimension d off a thread's position. */
TC_INLINE place_t peel_place(const tc_gpu_shape &shape, int d, index_t &i) {
  if (d == shape.ndim - 1) return i;
  index_t outer = (high_product(i, (index_t)shape.multiplier[d]) + i) >> shape.shift[d];
  place_t place = i - outer * (index_t)shape.size[d];
  i = outer;
  return place;
}

#if BYTES
using Element = either<BYTES == 1, uint8_t, words<BYTES>>;

/* The place that a padded place is a copy of, or -1. */
TC_INLINE place_t source_of(int mode, const tc_pad_axis &axis, place_t padded) {
  place_t p = padded - (place_t)axis.before, length = axis.length;
  if (p < 0 || p >= length) {
    if (mode == TC_PAD_CONSTANT) return -1;
    if (mode == TC_PAD_REFLECT) p = p < 0 ? -p : 2 * (length - 1) - p;
    if (mode == TC_PAD_REPLICATE) p = p < 0 ? 0 : length - 1;
    if (mode == TC_PAD_CIRCULAR) p += p < 0 ? length : -length;
  }
  return p + (place_t)axis.start;
}

TC_INLINE void write_row(const tc_pad_arguments &a, index_t row, place_t first) {
  place_t offset = 0, width = a.axis[0].padded_size, step = a.shape.size[0];
  Element *out = (Element *)a.out + row * width, x[TC_PADDED_PER_THREAD];
  bool is_inside = true;
#pragma unroll 1
  for (int d = 1; d < a.shape.ndim; d++) {
    place_t source = source_of(a.mode, a.axis[d], peel_place(a.shape, d, row));
    is_inside &= source >= 0;
    offset += source * (place_t)a.axis[d].stride;
  }
  uint64_t value[] = {a.value, a.value};
#pragma unroll
  for (int k = 0; k < TC_PADDED_PER_THREAD; k++) {
    place_t source = first + k * step < width && is_inside ? source_of(a.mode, a.axis[0], first + k * step) : -1;
    memcpy(&x[k], value, sizeof(Element));
    if (source >= 0) x[k] = ((const Element *)a.in)[offset + source * (place_t)a.axis[0].stride];
  }
#pragma unroll
  for (int k = 0; k < TC_PADDED_PER_THREAD; k++)
    if (first + k * step < width) out[first + k * step] = x[k];
}
#else
using T = either<DTYPE == TC_FLOAT64, double, float>;

/* The padded places that are copies of one place: a range, and at most one in each margin. */
struct copies {
  place_t first, in_range, count, left, right;
  bool has_left;
  __device__ place_t operator[](place_t k) const {
    return k < in_range ? first + k : k == in_range && has_left ? left : right;
  }
};

TC_INLINE copies copies_of(int mode, const tc_pad_axis &axis, place_t place) {
  place_t p = place - (place_t)axis.start, length = axis.length, before = axis.before, size = axis.padded_size;
  if (p < 0 || p >= length) return {};
  bool replicates = mode == TC_PAD_REPLICATE, reflects = mode == TC_PAD_REFLECT;
  place_t first = replicates && p == 0 ? 0 : max(p + before, (place_t)0);
  place_t end = replicates && p == length - 1 ? size : min(p + before + 1, size);
  place_t left = before + (reflects ? -p : p - length), right = before + (reflects ? 2 * (length - 1) - p : p + length);
  bool has_left = !replicates && left >= 0 && left < min(before, size);
  bool has_right = !replicates && right < size && right >= max(before + length, (place_t)0);
  place_t in_range = max(end - first, (place_t)0);
  return {first, in_range, in_range + has_left + has_right, left, right, has_left};
}

/* Gives the number of a row's copies, and finds where one of them starts. */
TC_INLINE index_t find_copy(const tc_pad_arguments &a, index_t row, index_t which, place_t &offset) {
  index_t count = 1;
  offset = 0;
#pragma unroll 1
  for (int d = 1; d < a.shape.ndim; d++) {
    copies along = copies_of(a.mode, a.axis[d], peel_place(a.shape, d, row));
    count *= along.count;
    offset += along[which && along.count > 1 ? peel(which, along.count) : 0] * (place_t)a.axis[d].stride;
  }
  return count;
}

TC_INLINE void write_row(const tc_pad_arguments &a, index_t row, place_t first) {
  place_t offset, width = a.axis[0].size, step = a.shape.size[0];
  T sum[TC_PADDED_PER_THREAD] = {};
#pragma unroll 1
  for (index_t which = 0, count = 1; which < count; which++) {
    count = find_copy(a, row, which, offset);
    if (count == 0) break;
#pragma unroll
    for (int k = 0; k < TC_PADDED_PER_THREAD; k++) {
      copies along = copies_of(a.mode, a.axis[0], first + k * step);
#pragma unroll 1
      for (place_t j = 0; j < along.count; j++)
        sum[k] += convert<T>(((const stored<DTYPE> *)a.in)[offset + along[j] * (place_t)a.axis[0].stride]);
    }
  }
#pragma unroll
  for (int k = 0; k < TC_PADDED_PER_THREAD; k++)
    if (first + k * step < width)
      ((stored<DTYPE> *)a.out)[row * width + first + k * step] = convert<stored<DTYPE>>(sum[k]);
}
#endif

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_pad(const tc_pad_arguments a) {
  GRID_LOOP(thread, a.shape.count) {
    index_t row = thread;
    place_t first = peel_place(a.shape, 0, row);
    write_row(a, a.shape.ndim > 1 ? row : 0, first);
  }
}
