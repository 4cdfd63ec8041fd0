/* Normalization as the CPU does it, and its arithmetic for one channel.

   There are three steps: two sums over each channel, a few numbers worked out from them, and a pass that writes. */
#pragma once

#include "portable/convert.h"

/* x, g and out are dense, of the shape {outer, channels, inner}. The other arrays have an element for each channel.
   Those, but for `statistics`, hold float64 if `doubles`, and otherwise float32.

   Without g, out is (x - mean) / sqrt(variance + eps) * weight + bias, and `statistics` is written. With g, which is
   the gradient of that, `statistics` is read, and out is the gradient of x or NULL. */
typedef struct tc_norm_job {
  int64_t outer, channels, inner;
  bool float16s, bfloat16s; /* x, g and out hold those, and otherwise what the parameters do */
  /* Group norm sets these, and `outer` is 1. Channel i is group i % groups of a sample. Its elements are `group_size`
     equal runs, and the parameters and their gradients have an element for each run of a sample. */
  int64_t groups, group_size;
  const char *x, *g;
  char *out;
  const char *weight, *bias;             /* either may be NULL */
  const char *mean, *variance;           /* read when there is no g and the job does not measure */
  char *weight_gradient, *bias_gradient; /* either may be NULL */
  double *statistics;                    /* the means, then the variances */
  double eps;
  bool doubles;
  bool measures; /* the statistics are those of x */
  bool centers;  /* if not, the mean counts as 0 */
} tc_norm_job;

/* Of u, and of u * (x - pivot), where u is g if there is one and otherwise x - pivot. */
typedef struct tc_norm_sums {
  double plain, product;
} tc_norm_sums;

/* What is written is (x - center) * slope + shift. With an addend g it is (that + g) * gain: were the gain part of the
   slope, that would go with the inverse square of x, and leave float32's range. */
enum { TC_CENTER, TC_SLOPE, TC_SHIFT, TC_GAIN, TC_NORM_TERMS };

TC_INLINE double tc_norm_load(const tc_norm_job *job, const char *array, int64_t i) {
  return job->doubles ? ((const double *)array)[i] : ((const float *)array)[i];
}

TC_INLINE double tc_norm_x(const tc_norm_job *job, int64_t i) {
  if (job->float16s) return tc_from_float16(((const uint16_t *)job->x)[i]);
  return job->bfloat16s ? tc_from_bfloat16(((const uint16_t *)job->x)[i]) : tc_norm_load(job, job->x, i);
}

TC_INLINE void tc_norm_store(const tc_norm_job *job, char *array, int64_t i, double value) {
  if (job->doubles)
    ((double *)array)[i] = value;
  else
    ((float *)array)[i] = (float)value;
}

TC_INLINE bool tc_norm_needs_sums(const tc_norm_job *job) {
  return job->measures || job->weight_gradient || job->bias_gradient;
}

/* Statistics that were given do not depend on x, whose gradient is then g scaled: g takes the place of x. */
TC_INLINE const char *tc_norm_source(const tc_norm_job *job) { return job->g && !job->measures ? job->g : job->x; }
TC_INLINE const char *tc_norm_addend(const tc_norm_job *job) { return job->measures ? job->g : (const char *)0; }

/* Squares are summed in float64 around a value from among the data, so that a large mean cancels nothing.
   The median of three is not a lone outlier. */
TC_INLINE double tc_norm_pivot(const tc_norm_job *job, int64_t channel) {
  if (job->g) return job->statistics[channel];
  if (!job->centers) return 0;
  int64_t first = channel * job->inner, row = job->channels * job->inner;
  double a = tc_norm_x(job, first), b = tc_norm_x(job, first + job->outer / 2 * row + job->inner / 2);
  double c = tc_norm_x(job, first + (job->outer - 1) * row + job->inner - 1);
  double low = a < b ? a : b, high = a < b ? b : a, median = c < low ? low : c > high ? high : c;
  return median - median == 0 ? median : 0;
}

TC_INLINE void tc_norm_note_statistics(const tc_norm_job *job, int64_t channel, tc_norm_sums sums) {
  double *mean = job->statistics + channel, *variance = mean + job->channels;
  if (!job->measures) {
    *mean = tc_norm_load(job, job->mean, channel);
    *variance = tc_norm_load(job, job->variance, channel);
    return;
  }
  double count = (double)(job->outer * job->inner), offset = job->centers ? sums.plain / count : 0;
  double spread = sums.product / count - offset * offset;
  *mean = tc_norm_pivot(job, channel) + offset;
  *variance = spread < 0 ? 0 : spread;
}

/* Once the channel has its statistics: writes the gradients of its weight and bias, and sets the terms for its
   elements. The sums count only when there is a g. */
TC_INLINE void tc_norm_set_terms(const tc_norm_job *job, int64_t channel, tc_norm_sums sums, double *term) {
  double mean = job->statistics[channel], scale = 1 / sqrt(job->statistics[job->channels + channel] + job->eps);
  term[TC_SLOPE] = term[TC_GAIN] = job->weight ? scale * tc_norm_load(job, job->weight, channel) : scale;
  term[TC_SHIFT] = job->bias ? tc_norm_load(job, job->bias, channel) : 0;
  if (job->weight_gradient) tc_norm_store(job, job->weight_gradient, channel, sums.product * scale);
  if (job->bias_gradient) tc_norm_store(job, job->bias_gradient, channel, sums.plain);
  if (job->g && job->measures) {
    double share = -1 / (double)(job->outer * job->inner);
    term[TC_SLOPE] = share * sums.product * scale * scale;
    term[TC_SHIFT] = job->centers ? share * sums.plain : 0;
  } else if (job->g) {
    mean = 0;
  }
  /* What float32 cannot hold of the mean goes into the shift. */
  term[TC_CENTER] = job->doubles ? mean : (float)mean;
  if (term[TC_CENTER] != mean) term[TC_SHIFT] += (term[TC_CENTER] - mean) * term[TC_SLOPE];
}

TC_INLINE void tc_norm_finish(const tc_norm_job *job, int64_t channel, tc_norm_sums sums, double *term) {
  if (!job->g) tc_norm_note_statistics(job, channel, sums);
  tc_norm_set_terms(job, channel, sums, term);
}
