/* Cross entropy of logits against class labels, and its gradient, as one job each. */
#ifndef TC_PORTABLE_CROSS_ENTROPY_H
#define TC_PORTABLE_CROSS_ENTROPY_H

#include "portable/portable.h"

typedef enum tc_reduction { TC_NO_REDUCTION, TC_MEAN_OF_LOSSES, TC_SUM_OF_LOSSES } tc_reduction;

/* What the loss leaves for its gradient, of each sample. With p = exp(logit - largest - log_sum), that is
   `share` * p, less `own` at the label, less smoothing * weight / classes, and 0 for an ignored sample. */
enum { TC_LARGEST_TERM, TC_LOG_SUM_TERM, TC_OWN_TERM, TC_SHARE_TERM, TC_SAMPLE_TERMS };

/* The logits and their gradient are dense, of the shape {outer, classes, inner}, and there are outer * inner samples.
   Without g, `out` is the loss, and `picked` and `terms` are written. A label that is neither a class nor `ignored` is
   a failed check. With g, which is the loss's gradient, those two are read, and `out` is the logits' gradient. */
typedef struct tc_cross_entropy_job {
  int32_t dtype, label_dtype, loss_dtype; /* the last is that of g too */
  tc_reduction reduction;
  int64_t outer, classes, inner, ignored;
  double smoothing;
  const char *logits, *labels, *g;
  const void *weight; /* NULL, or one for each class, of the compute dtype */
  char *out;
  int64_t *picked; /* each sample's label, or 0 if it is ignored */
  void *terms; /* {samples + 1, TC_SAMPLE_TERMS}, of the compute dtype. The last row starts with the factor of a mean */
} tc_cross_entropy_job;

#endif
