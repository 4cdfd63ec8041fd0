/* What the host hands to the kernels that work along slices (backend/jobs/along_dimension.h). */
#ifndef TC_CUDA_KERNELS_INCLUDE_ALONG_DIMENSION_H
#define TC_CUDA_KERNELS_INCLUDE_ALONG_DIMENSION_H

#include "cuda/kernels/include/arguments.h"
#include "portable/statistics.h"

/* Each slice is cut into `chunks` of at most `span` elements, and each of those goes to `lanes` neighbouring threads.
 */
typedef struct tc_scan_arguments {
  const char *in;
  char *out;    /* NULL to find the chunks' totals alone */
  void *totals; /* of the shape {outer, chunks, inner}. With `out`, they have been scanned; NULL for one chunk */
  uint64_t length, inner, chunks, span, threads;
  uint32_t lanes, input_size;
  int32_t input;
  bool reverse;
  bool
      rescales; /* a chunk whose sum overflows is scanned again, scaled down; `totals` then has a second, scaled copy */
} tc_scan_arguments;

/* Room for what a block finds of a slice: at most the six doubles of moments.cuh. */
enum { TC_PARTIAL_BYTES = 6 * sizeof(double) };

/* The threads of a block that has one long slice of a softmax to itself. */
enum { TC_LARGE_BLOCK = 1024 };

typedef struct tc_statistic_arguments {
  tc_launch_layout layout;
  const char *in, *other;
  char *out;
  void *partials; /* if not NULL, `splits` for each slice, which one launch writes and the next reads */
  uint64_t slices, length, inner;
  double divisor;
  uint32_t splits;
  bool reads_partials, gives_float64;
} tc_statistic_arguments;

#endif
