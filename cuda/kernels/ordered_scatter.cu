/* A scatter that gives the same bits on every run. The first stage finds each entry's destination, and the host then
   has those sorted, stably. In the last stage one thread, for each element of a row, takes all the entries of one
   destination in their order. So that it never walks far, the stage between sums each chunk of entries that share a
   destination. Neighbouring threads take neighbouring elements of a row. Settings:

   MOVE   a tc_gpu_move: how entries are reduced, or TC_SCATTER to keep the last
   DTYPE  that of the elements when they are reduced, and otherwise an integer of their size */
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/layout.cuh"
#include "cuda/kernels/include/ordered_scatter.h"
#include "cuda/kernels/include/scatter.cuh"

using S = stored<DTYPE>;
using sum_t = either<is_same<S, double>, double, float>;
using arguments = tc_ordered_scatter_arguments;

constexpr bool reduces = MOVE != TC_SCATTER;

TC_INLINE void find_destination(const arguments &a, index_t entry) {
  offsets<3> offset = locate<3>(a.entries, a.by_entry, entry);
  int64_t position = *(const int64_t *)(a.by_entry[2].data + offset.of[2]);
  a.destinations[entry] = offset.of[1] + ((uint64_t)position + (position < 0 ? a.limit : -1)) * a.step;
}

TC_INLINE S value_at(const arguments &a, index_t place, index_t within_row) {
  index_t entry = (index_t)a.order[place] - 1;
  return *(const S *)(a.by_entry[0].data + locate<1>(a.entries, a.by_entry, entry).of[0] + within_row);
}

/* Whether a chunk starts at this place, and all its entries have one destination. */
TC_INLINE bool starts_uniform_chunk(const arguments &a, index_t place) {
  index_t last = place + (index_t)a.chunk - 1;
  return (place & ((index_t)a.chunk - 1)) == 0 && last < (index_t)a.entries.count &&
         a.destinations[last] == a.destinations[place];
}

TC_INLINE sum_t &partial(const arguments &a, index_t place, index_t column) {
  return ((sum_t *)a.partials)[(uint64_t)(place / (index_t)a.chunk) * a.row.count + column];
}

TC_INLINE void sum_chunk(const arguments &a, index_t first, index_t column) {
  if (!starts_uniform_chunk(a, first)) return;
  index_t within_row = locate<1>(a.row, a.by_row, column).of[0];
  sum_t sum = convert<sum_t>(value_at(a, first, within_row));
#pragma unroll 2
  for (index_t i = 1; i < (index_t)a.chunk; i++)
    sum = combine<MOVE>(sum, convert<sum_t>(value_at(a, first + i, within_row)));
  partial(a, first, column) = sum;
}

TC_INLINE void write_element(const arguments &a, index_t place, index_t column) {
  index_t count = a.entries.count, neighbour = reduces ? place - 1 : place + 1;
  uint64_t destination = a.destinations[place];
  if (neighbour < count && a.destinations[neighbour] == destination) return;
  offsets<2> within_row = locate<2>(a.row, a.by_row, column);
  S *target = (S *)(a.by_entry[1].data + destination + within_row.of[1]);
  if constexpr (reduces) {
    sum_t sum = convert<sum_t>(*target);
    do {
      bool is_summed = a.partials && starts_uniform_chunk(a, place);
      sum = combine<MOVE>(sum,
                          is_summed ? partial(a, place, column) : convert<sum_t>(value_at(a, place, within_row.of[0])));
      place += is_summed ? (index_t)a.chunk : 1;
    } while (place < count && a.destinations[place] == destination);
    *target = convert<S>(sum);
  } else {
    *target = value_at(a, place, within_row.of[0]);
  }
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_ordered_scatter(const arguments a) {
  if (a.stage == TC_FIND_DESTINATIONS) {
    GRID_LOOP(i, a.entries.count) find_destination(a, i);
    return;
  }
  if (has_failed(a.guard)) return;
  bool sums_chunks = reduces && a.stage == TC_SUM_CHUNKS;
  index_t rows = sums_chunks ? (index_t)a.entries.count / (index_t)a.chunk : (index_t)a.entries.count;
  GRID_LOOP(i, rows * (index_t)a.row.count) {
    index_t row = i, column = peel(row, a.row.count);
    if (sums_chunks)
      sum_chunk(a, row * (index_t)a.chunk, column);
    else
      write_element(a, row, column);
  }
}
