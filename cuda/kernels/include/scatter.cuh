/* What a scatter that reduces makes of two values. NaN wins a minimum and a maximum. */
#ifndef TC_CUDA_SCATTER_CUH
#define TC_CUDA_SCATTER_CUH

#include "cuda/kernels/include/layout.cuh"

template <int move, class V> TC_INLINE V combine(V held, V x) {
  if (move == TC_SCATTER_ADD) return held + x;
  if (move == TC_SCATTER_PROD) return held * x;
  return x != x || (move == TC_SCATTER_MIN ? x < held : x > held) ? x : held;
}

#endif
