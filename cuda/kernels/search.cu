/* A binary search for each value. */
#include "cuda/kernels/include/sort_keys.cuh"

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_search(const tc_search_job job) {
  GRID_LOOP(i, job.rows * job.count) {
    K key = key_at(job.format, job.values, i);
    index_t row = i / (index_t)job.count * (index_t)job.length, low = 0, high = (index_t)job.length;
    while (low < high) {
      index_t middle = (low + high) / 2;
      K other = key_at(job.format, job.sorted, row + middle);
      if (other < key || (job.right && other == key))
        low = middle + 1;
      else
        high = middle;
    }
    job.positions[i] = (int64_t)low + 1;
  }
}
