/* Softmax, logsumexp, variance and norm along a dimension, from a few sums over each slice along it. */
#ifndef TC_PORTABLE_STATISTICS_H
#define TC_PORTABLE_STATISTICS_H

#include "portable/portable.h"

/* The first four give a result for each element, and the rest one for each slice. */
typedef enum tc_statistic {
  TC_SOFTMAX,
  TC_LOG_SOFTMAX,
  TC_SOFTMAX_GRADIENT,     /* y (g - sum(g y)), where the input y is what TC_SOFTMAX gave */
  TC_LOG_SOFTMAX_GRADIENT, /* g - exp(y) sum(g); the products of both gradients are TC_STRONG_MUL */
  TC_LOGSUMEXP,
  TC_VARIANCE,  /* the sum of squared distances from the mean, over a divisor */
  TC_DEVIATION, /* the root of that */
  TC_LENGTH     /* the root of the sum of squares */
} tc_statistic;

#define TC_IS_ELEMENTWISE(s) ((s) < TC_LOGSUMEXP)
#define TC_IS_GRADIENT(s) ((s) == TC_SOFTMAX_GRADIENT || (s) == TC_LOG_SOFTMAX_GRADIENT)
#define TC_IS_MOMENT(s) ((s) > TC_LOGSUMEXP)
#define TC_IS_EXPONENTIAL(s) (!TC_IS_GRADIENT(s) && !TC_IS_MOMENT(s))

/* Partial sums over a slice. Exponential: the largest, and the sum of exp(x - TC_SHIFT(largest)). Moment: the sums
   of d and of d^2, for distances d from a centre near the mean, or from 0 for a length. Gradient: 0, and its sum. */
typedef struct tc_partial_sums {
  double first, sum;
} tc_partial_sums;

#define TC_SHIFT(largest) ((largest)*0 == 0 ? (largest) : 0)
/* What turns a part's sum of exponentials into a share of the whole's. */
#define TC_RESCALE(part, whole) ((part) == (whole) ? 1 : exp((part) - (whole)))
/* The divisor of a softmax, which has no value unless its largest element is finite. */
#define TC_PARTITION(sums) ((sums).sum + (sums).first * 0)

TC_INLINE double tc_slice_statistic(tc_statistic statistic, tc_partial_sums s, double length, double divisor) {
  if (statistic == TC_LOGSUMEXP) return s.first + log(s.sum);
  if (statistic == TC_LENGTH) return sqrt(s.sum);
  double squares = s.sum - s.first * (s.first / length), variance = (squares < 0 ? 0 : squares) / divisor;
  return statistic == TC_VARIANCE ? variance : sqrt(variance);
}

#endif
