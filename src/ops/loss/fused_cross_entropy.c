/* Makes the jobs of `cross_entropy`, forward and backward. */
#include "ops/loss/fused_cross_entropy.h"

#include "backend/compute.h"
#include "backend/jobs/along_dimension.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/reduce/softmax.h"
#include "ops/shape/views.h"

enum { LOGITS, WEIGHT, PICKED, TERMS };

tc_tensor *tc_by_class(tc_call *c, tc_tensor *values, const tc_tensor *t) {
  tc_ints along = {.count = t->ndim};
  for (int d = 0; d < t->ndim; d++) along.at[d] = d == tc_class_dim(t) ? -1 : 1;
  return tc_reshape(c, values, &along);
}

/* Whether t would be contiguous with its classes moved to the end. */
static bool has_classes_last(const tc_tensor *t) {
  int dim = tc_class_dim(t);
  int64_t stride = t->shape[dim];
  for (int d = t->ndim - 1; d >= 0; d--) {
    if (t->shape[d] > 1 && t->stride[d] != (d == dim ? 1 : stride)) return false;
    if (d != dim) stride *= t->shape[d];
  }
  return true;
}

/* Gives the logits, or an unrecorded copy, as the job now has them. */
static tc_tensor *set_logits(tc_call *c, tc_cross_entropy_job *job, tc_tensor *logits) {
  int dim = tc_class_dim(logits);
  bool classes_last = has_classes_last(logits);
  if (!classes_last && !(logits = tc_packed(c, logits, logits->dtype, logits->device))) return NULL;
  job->classes = logits->shape[dim];
  job->inner = classes_last ? 1 : tc_slices_of(logits, dim, dim).inner;
  job->outer = logits->numel / job->classes / job->inner;
  job->logits = tc_data(logits);
  return logits;
}

/* The gradient from operations that have gradients themselves, for when it is differentiated again. */
static tc_tensor *compose_gradient(tc_call *c, const tc_cross_entropy_job *job, tc_tensor *const *saved, tc_tensor *g) {
  tc_tensor *x = saved[LOGITS];
  int dim = tc_class_dim(x);
  int64_t samples = saved[PICKED]->numel;
  tc_ints by_sample = tc_shape_of(x);
  by_sample.at[dim] = 1;
  tc_tensor *terms = tc_narrow(c, saved[TERMS], 0, 0, samples), *label = tc_reshape(c, saved[PICKED], &by_sample);
  tc_tensor *own = tc_reshape(c, tc_select(c, terms, 1, TC_OWN_TERM), &by_sample);
  tc_tensor *share = tc_reshape(c, tc_select(c, terms, 1, TC_SHARE_TERM), &by_sample);
  tc_tensor *is_label = TC_APPLY(c, eq, label, tc_by_class(c, tc_positions(c, job->classes, x->device), x));
  tc_tensor *d = TC_APPLY(c, strong_mul, share, tc_softmax(c, x, dim, tc_compute_dtype(x->dtype)));
  d = TC_APPLY(c, sub, d, TC_APPLY(c, where, is_label, own, tc_int(c, 0)));
  if (job->smoothing > 0) {
    tc_tensor *each = tc_float(c, job->smoothing / (double)job->classes);
    if (saved[WEIGHT]) each = TC_APPLY(c, mul, tc_by_class(c, saved[WEIGHT], x), each);
    d = TC_APPLY(c, where, TC_APPLY(c, ne, label, tc_int(c, 0)), TC_APPLY(c, sub, d, each), d);
  }
  g = tc_widen(c, g);
  if (job->reduction == TC_NO_REDUCTION) g = tc_reshape(c, g, &by_sample);
  if (job->reduction == TC_MEAN_OF_LOSSES)
    g = TC_APPLY(c, strong_mul, g, tc_select(c, tc_select(c, saved[TERMS], 0, samples), 0, 0));
  return TC_APPLY(c, strong_mul, d, g);
}

static tc_tensor *gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_cross_entropy_job job = *(const tc_cross_entropy_job *)node->data;
  tc_tensor *saved[TERMS + 1];
  for (int i = 0; i <= TERMS; i++) saved[i] = tc_saved_tensor(c, node, i);
  if (c->failed) return NULL;
  if (c->grad_enabled) return compose_gradient(c, &job, saved, g[0]);
  tc_tensor *incoming = tc_packed(c, g[0], job.loss_dtype, g[0]->device);
  tc_tensor *x = incoming ? set_logits(c, &job, saved[LOGITS]) : NULL;
  tc_tensor *out = x ? tc_empty_like(c, x, x->dtype, x->device) : NULL;
  if (!out) return NULL;
  job.g = tc_data(incoming);
  job.weight = tc_data_or_null(saved[WEIGHT]);
  job.picked = (int64_t *)tc_data(saved[PICKED]);
  job.terms = tc_data(saved[TERMS]);
  job.out = tc_data(out);
  return tc_launch_cross_entropy(c, x->device, &job) == TC_DONE ? out : NULL;
}

tc_tensor *tc_fused_cross_entropy(tc_call *c, tc_tensor *logits, tc_tensor *labels, const tc_class_loss *options) {
  tc_device device = logits->device;
  tc_dtype compute = tc_compute_dtype(logits->dtype);
  const tc_cross_entropy_job settings = {.dtype = logits->dtype,
                                         .label_dtype = labels->dtype,
                                         .loss_dtype = options->widens ? compute : logits->dtype,
                                         .reduction = options->reduction,
                                         .classes = logits->shape[tc_class_dim(logits)],
                                         .ignored = options->ignored,
                                         .smoothing = options->smoothing};
  tc_tensor *weight = tc_packed(c, options->weight, compute, device);
  tc_tensor *picked = tc_empty(c, 1, &labels->numel, TC_INT64, device);
  tc_tensor *terms = tc_empty(c, 2, (int64_t[]){labels->numel + 1, TC_SAMPLE_TERMS}, compute, device);
  int ndim = options->reduction == TC_NO_REDUCTION ? labels->ndim : 0;
  tc_tensor *loss = tc_empty(c, ndim, labels->shape, settings.loss_dtype, device);
  labels = tc_packed(c, labels, labels->dtype, device);
  tc_cross_entropy_job job = settings;
  if (c->failed || !set_logits(c, &job, logits)) return NULL;
  job.labels = tc_data(labels);
  job.weight = tc_data_or_null(weight);
  job.picked = (int64_t *)tc_data(picked);
  job.terms = tc_data(terms);
  job.out = tc_data(loss);
  if (tc_launch_cross_entropy(c, device, &job) != TC_DONE) return NULL;
  tc_tensor *spread = options->smoothing > 0 ? weight : NULL;
  tc_recipe recipe = {gradient, TC_INPUTS(logits), TC_SAVE(logits, spread, picked, terms), TC_DATA(settings)};
  return tc_record(c, loss, &recipe);
}
