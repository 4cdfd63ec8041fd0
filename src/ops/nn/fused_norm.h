/* Normalization as one job of the `fused_norm` primitive, which takes halves as they are. */
#pragma once

#include "core/tensor.h"
#include "portable/normalize.h"

/* Either tensor may be NULL. */
typedef struct tc_affine {
  tc_tensor *weight, *bias;
  double eps;
  bool widens; /* a half gives a float32 result */
} tc_affine;

/* Both statistics may be NULL in training, which otherwise changes them in place. */
typedef struct tc_running {
  tc_tensor *mean, *variance;
  double momentum;
  bool training;
  tc_tensor *batches; /* NULL, or a count that training adds 1 to */
  bool averages;      /* the momentum is 1 / (batches + 1) */
} tc_running;

/* `size` is the channels of a group, or the elements of a row. */
typedef struct tc_norm_slicing {
  tc_norm_slices slices;
  int64_t size;
  bool centers;
} tc_norm_slicing;

/* The arguments have been checked, and x is not empty. `running` may be NULL; its count of batches is one int64 on x's
   device. The result keeps the order of x's strides where the job can take that. */
tc_tensor *tc_fused_norm(tc_call *c, tc_tensor *x, tc_norm_slicing slicing, tc_affine affine,
                         const tc_running *running);
