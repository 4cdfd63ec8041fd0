/* Finishes attention that was split over the keys, with a block for each query. Setting: DTYPE. */
#define MAX_WIDTH TC_WIDEST_HEAD
#define MASKS true
#define DROPS true
#include "cuda/kernels/include/attention_partials.cuh"

extern "C" __global__ void __launch_bounds__(TC_ATTENTION_THREADS, 2) tc_attention_join(const arguments a) {
  int query = blockIdx.x % a.queries, head = blockIdx.x / a.queries % a.heads,
      sample = blockIdx.x / a.queries / a.heads;
  int pitch = a.value_width + 2;
  join_partials(a, a.partials + (int64_t)blockIdx.x * a.splits * pitch, a.splits, pitch, nullptr, sample, head, query);
}
