/* Reductions of host memory over the ranks.

   The data goes in pieces that fit a cache, and each rank owns one shard of a piece. In a first round it gets that
   shard from all the others, and combines them in the order of their ranks, in the dtype's compute type. In a second it
   gives all of them the result. So each rank sends 2 (n - 1) / n of the data, as in a ring, every rank gets the same
   bits, and a half is rounded once. */
#pragma once

#include "core/tensor.h"
#include "distributed/channel.h"

typedef struct tc_host_reduction {
  tc_channel *channel;
  tc_combine_op op;
  tc_dtype dtype;
  tc_tensor *input, *output, *received, *total; /* the last two are scratch, which the call holds */
  int64_t count;                                /* of the output */
  int64_t done, piece, max_piece;               /* elements that are reduced; in the current piece; in any */
  bool scatters;
  enum { TC_BETWEEN_PIECES, TC_COLLECTING_SHARD, TC_SHARING_RESULT } stage;
} tc_host_reduction;

/* Both tensors are contiguous. For an all-reduce they are one. Otherwise the input has a block for each rank, and the
   output, which lies apart from it, gets the reduction of this rank's. There are two ranks or more. */
bool tc_start_reduction(tc_call *c, tc_host_reduction *r, tc_channel *channel, tc_combine_op op, tc_tensor *input,
                        tc_tensor *output);
/* Goes as far as it can without waiting, or with `waits` to the end. */
bool tc_advance_reduction(tc_call *c, tc_host_reduction *r, bool waits);
static inline bool tc_is_reduced(const tc_host_reduction *r) { return r->done == r->count; }
