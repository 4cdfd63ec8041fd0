/* Bags of a table's rows, with a thread for each element of the result. Neighbouring threads read one row. Settings:

   DTYPE   float32 or float64
   MAXIMA  whether it takes maxima, not sums */
#include "cuda/kernels/include/layout.cuh"
#include "portable/bags.h"

using T = stored<DTYPE>;

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_bags(const tc_bags_job a) {
  GRID_LOOP(thread, a.bags * a.width) {
    index_t bag = thread, column = peel(bag, a.width);
    tc_range range = tc_bag_at(&a, bag);
    int64_t count = 0, winner = 0;
    T result = 0;
    double earlier = 0; /* takes over a long sum in pieces, so that its error does not grow */
#pragma unroll 1
    for (int64_t i = range.first; i < range.end; i++) {
      int64_t id = a.ids[i];
      if (!tc_names_row(&a, id)) continue;
      T x = ((const T *)a.table)[(id - 1) * a.width + column], scale = a.scales ? ((const T *)a.scales)[i] : 1;
      if (!MAXIMA)
        result += TC_STRONG_MUL(scale, x);
      else if (count == 0 || x > result || x != x)
        result = x, winner = id;
      if (++count % TC_BAG_PIECE == 0 && !MAXIMA) earlier += result, result = 0;
    }
    if (count >= TC_BAG_PIECE && !MAXIMA) result = (T)(earlier + result);
    ((T *)a.out)[thread] = a.counts && count ? result / (T)count : result;
    if (a.counts && column == 0) ((T *)a.counts)[bag] = (T)count;
    if (MAXIMA) a.winners[thread] = winner;
  }
}
