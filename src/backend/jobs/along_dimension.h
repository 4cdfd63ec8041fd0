/* Primitives that work along one dimension of contiguous memory. */
#pragma once

#include "backend/backend.h"
#include "portable/statistics.h"

/* Memory of the shape {outer, length, inner}, which holds outer * inner slices of that length. */
typedef struct tc_slices {
  int64_t outer, length, inner;
} tc_slices;

/* The split of t, were it contiguous, whose middle is its dimensions `first` to `last`. A 0-d tensor is one slice. */
tc_slices tc_slices_of(const tc_tensor *t, int first, int last);

/* Running reductions. Floats run in float64, in an order that the shape alone decides, and integers wrap. */
struct tc_scan_job {
  tc_reducer reducer; /* TC_SUM or TC_PROD; or, only forwards and with no cast, TC_MIN, TC_MAX or TC_LOG_SUM */
  bool reverse;       /* from each slice's last element */
  tc_slices slices;
  tc_dtype input, dtype; /* elements are cast from the first to the second, which is int64, float32 or float64 */
  const char *in;
  char *out;          /* of `dtype`; exactly `in`, or apart from it */
  int64_t *positions; /* for the CPU's TC_MIN and TC_MAX, which need them: the last place of each extreme */
};

/* A new contiguous tensor of a dtype that the job takes. Nothing is recorded. */
tc_tensor *tc_scan(tc_call *c, tc_reducer reducer, tc_tensor *t, int dim, bool reverse, tc_dtype dtype);

/* The operands have one float dtype, and `out` is apart from the others. Sums are in an order that the shape decides.
 */
struct tc_statistic_job {
  tc_statistic statistic;
  tc_slices slices;
  tc_dtype dtype;
  /* These two are for a GPU alone, and for an elementwise statistic. */
  tc_dtype result; /* of `out`; where it differs from `dtype`, one is a half and the other float32 */
  bool recomputes; /* a gradient's `in` is the softmax's input, not its result */
  const char *in;
  /* For a gradient, the incoming one. For the CPU's variance, each slice's centre, or NULL for its first element. */
  const char *other;
  char *out;
  double divisor;     /* of a variance */
  bool gives_float64; /* a TC_LENGTH is stored in that, whatever the dtype */
};

/* An elementwise statistic, as a new contiguous tensor. The job has its `statistic`, `result` and `recomputes`. `g` is
   for the gradients alone. Nothing is recorded. */
tc_tensor *tc_map_slices(tc_call *c, tc_statistic_job job, tc_tensor *t, tc_tensor *g, int dim);
/* Any other, of a tensor that is not empty. `out` is contiguous, and has t's shape with a 1 for each reduced dimension.
   It has t's dtype, or for TC_LENGTH perhaps float64. */
bool tc_reduce_slices(tc_call *c, tc_statistic statistic, tc_tensor *t, tc_tensor *out, double divisor);
