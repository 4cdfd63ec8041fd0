/* Products with float32 results on a GPU's tensor cores. A float32 factor is split into halves that add up to it, and
   the products of these are summed. With float32 or float64 as the dtype, it is an ordinary product on any device.
   Nothing is recorded: gradients must be off. */
#pragma once

#include "backend/backend.h"

enum { TC_MAX_PIECES = 3 };

/* Contiguous matrices of one dtype, each what the earlier ones have left over. */
typedef struct tc_factor {
  int count;
  tc_tensor *piece[TC_MAX_PIECES];
  bool transposed;
} tc_factor;

/* Three of bfloat16 hold all of a float32. Two of float16 hold 22 bits of what is in its range, down to 2^-25. */
static inline int tc_piece_count(tc_dtype from, tc_dtype to) {
  if (from == to || to == tc_compute_dtype(to)) return 1;
  return to == TC_BFLOAT16 ? TC_MAX_PIECES : 2;
}

/* The last dimension of t gives the columns, and the others the rows. */
tc_factor tc_factor_of(tc_call *c, tc_tensor *t, tc_dtype dtype);

static inline tc_factor tc_transposed(tc_factor factor) {
  factor.transposed = !factor.transposed;
  return factor;
}

/* The job for `rows` dense rows times a factor of one piece. The caller sets a.data and out. */
tc_matmul_job tc_rows_times(int64_t rows, const tc_factor *b);

/* The result has the factors' compute type. */
tc_tensor *tc_split_product(tc_call *c, tc_factor a, tc_factor b);
