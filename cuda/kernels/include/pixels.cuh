/* How max pooling and resampling share out their work. A thread writes one pixel of LANES channels, which have the same
   window and weights. With the channels last these are 128 adjacent bits. Otherwise each lies in its own plane, and a
   warp's accesses are adjacent along a row. Settings:

   IN, OUT  the dtypes that are read and written
   VECTORS  whether every tensor has its channels adjacent, in whole and aligned runs of 128 bits */
#pragma once

#include "cuda/kernels/include/layout.cuh"

using T = either<IN == TC_FLOAT64, double, float>;
using place_t = either<WIDE, int64_t, int32_t>;
#define TC_FILTER_PLACE place_t
#define TC_FILTER_WEIGHT T
#include "cuda/kernels/include/pool.h"

constexpr int NARROWEST = sizeof(stored<IN>) < sizeof(stored<OUT>) ? sizeof(stored<IN>) : sizeof(stored<OUT>);
constexpr int LANES = VECTORS ? 16 / NARROWEST : TC_SCALAR_LANES;

struct pixel {
  index_t image, channel, row, column;
  index_t lanes; /* the channels from `channel` on; there may be fewer than LANES */
};

TC_INLINE pixel pixel_of(const tc_pixel_work &w, index_t thread) {
  index_t bundle = 0;
  if (VECTORS || w.channels_last) bundle = peel(thread, w.bundles);
  index_t column = peel(thread, w.width), row = peel(thread, w.height);
  if (!(VECTORS || w.channels_last)) bundle = peel(thread, w.bundles);
  return {thread, bundle * LANES, row, column, (index_t)w.channels - bundle * LANES};
}

/* The first of the thread's channels, at some row and column of its image. */
template <int Dtype>
TC_INLINE stored<Dtype> *address_of(const tc_gpu_images &t, const pixel &p, index_t row, index_t column) {
  index_t plane = p.image * (index_t)t.stride[0] + p.channel * (index_t)t.stride[1];
  return (stored<Dtype> *)t.data + (plane + row * (index_t)t.stride[2] + column * (index_t)t.stride[3]);
}

/* Beside 8 halves, their positions or their float32 results take two runs. */
template <int Dtype> constexpr int RUN = sizeof(stored<Dtype>) * LANES > 16 ? LANES / 2 : LANES;

template <int Dtype, class V>
TC_INLINE void read_lanes(const tc_gpu_images &t, const pixel &p, index_t row, index_t column, V (&x)[LANES]) {
  const stored<Dtype> *first = address_of<Dtype>(t, p, row, column);
  if constexpr (VECTORS) {
#pragma unroll
    for (int k = 0; k < LANES; k += RUN<Dtype>) {
      auto r = load_run<Dtype, RUN<Dtype>>((const char *)(first + k));
#pragma unroll
      for (int i = 0; i < RUN<Dtype>; i++) x[k + i] = convert<V>(r.at[i]);
    }
  } else {
#pragma unroll
    for (int k = 0; k < LANES; k++) x[k] = k < p.lanes ? convert<V>(first[k * (index_t)t.stride[1]]) : 0;
  }
}

template <int Dtype, class V> TC_INLINE void write_lanes(const tc_gpu_images &t, const pixel &p, const V (&x)[LANES]) {
  stored<Dtype> *first = address_of<Dtype>(t, p, p.row, p.column);
  if constexpr (VECTORS) {
#pragma unroll
    for (int k = 0; k < LANES; k += RUN<Dtype>) {
      V part[RUN<Dtype>];
#pragma unroll
      for (int i = 0; i < RUN<Dtype>; i++) part[i] = x[k + i];
      store_run<Dtype>((char *)(first + k), part);
    }
  } else {
#pragma unroll
    for (int k = 0; k < LANES; k++)
      if (k < p.lanes) first[k * (index_t)t.stride[1]] = convert<stored<Dtype>>(x[k]);
  }
}
