/* The arguments of kernels/ordered_scatter.cu. */
#pragma once

#include "cuda/kernels/include/arguments.h"

typedef enum tc_scatter_stage { TC_FIND_DESTINATIONS, TC_SUM_CHUNKS, TC_WRITE_ROWS } tc_scatter_stage;

/* Each entry has one position, and moves a row of one or more elements. */
typedef struct tc_ordered_scatter_arguments {
  tc_gpu_guard guard;
  int32_t stage;
  int64_t limit;
  uint64_t step;          /* in bytes */
  uint64_t chunk;         /* how many sorted entries have one partial sum: a power of two */
  uint64_t *destinations; /* each entry's offset in the indexed side, in bytes; sorted after the first stage */
  const int64_t *order;   /* the entry at each sorted place, from 1 */
  char *partials;         /* a row for each whole chunk, or NULL */
  tc_gpu_shape entries, row;
  tc_gpu_operand by_entry[3], by_row[3]; /* the dense side, the indexed side and the positions */
} tc_ordered_scatter_arguments;
