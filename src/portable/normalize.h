/* Normalization as a GPU does it: in any float dtype, with its parameters and running statistics in the same job. */
#ifndef TC_PORTABLE_NORMALIZE_H
#define TC_PORTABLE_NORMALIZE_H

#include "portable/portable.h"

/* Which elements share a mean and a variance. Each such set is a slice. */
typedef enum tc_norm_slices {
  TC_BY_CHANNEL, /* batch norm; `samples` is 1 */
  TC_BY_GROUP,   /* group norm: `group_size` neighbouring channels of one sample */
  TC_BY_ROW      /* layer and RMS norm: the channels at one of `outer`; `samples` and `inner` are 1 */
} tc_norm_slices;

/* A value for each channel. */
typedef struct tc_channel_values {
  char *data; /* NULL if there are none */
  int64_t stride;
  bool is_half; /* they have x's dtype, which is a half; otherwise its compute dtype */
} tc_channel_values;

/* The rows of the statistics. The mean's error is what its rounding left out, and the scale is
   1 / sqrt(variance + eps), which is in range even where the variance is not. */
enum { TC_MEAN_ROW, TC_VARIANCE_ROW, TC_MEAN_ERROR_ROW, TC_SCALE_ROW, TC_STATISTIC_ROWS };

/* x, g and out are dense, of the shape {samples, outer, channels, inner}.

   Without g, out is (x - mean) / sqrt(variance + eps) * weight + bias, and `statistics` is written. With g, which is
   the gradient of that, `statistics` is read, and out is the gradient of x or NULL. */
typedef struct tc_fused_norm_job {
  tc_norm_slices slices;
  int32_t dtype, result; /* of x and its gradient; of the result and g, which is the same or its compute dtype */
  int64_t samples, outer, channels, inner, group_size;
  const char *x, *g;
  char *out;
  tc_channel_values weight, bias; /* by row, they are dense and of one dtype */
  tc_channel_values weight_gradient, bias_gradient;
  void *statistics; /* {TC_STATISTIC_ROWS, slices}, of the compute dtype */
  double eps;
  bool measures; /* the statistics are those of x */
  bool centers;  /* if not, the mean counts as 0 */
  /* By channel. They are read if the job does not measure, and otherwise moved towards the batch's by `momentum`,
     unless a failed check awaits its report. */
  tc_channel_values running_mean, running_variance;
  double momentum;
  int64_t *batches; /* NULL, or counts those moves */
  bool averages;    /* the momentum is 1 / (batches + 1) */
} tc_fused_norm_job;

#endif
