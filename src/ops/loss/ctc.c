/* Gathers the log-probability of each state's label, and leaves the sum over alignments to the backend, in float64.
   The gradient runs that recursion backwards too, which gives how likely each state is at each frame. */
#include "ops/loss/ctc.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/gather.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"
#include "portable/ctc.h"

#include <inttypes.h>

enum { LOG_PROBS, LABELS, LENGTHS, ARRIVALS };

/* The label of each state at each frame. */
static tc_tensor *at_each_frame(tc_call *c, tc_tensor *labels, const tc_tensor *log_probs) {
  return tc_expand(c, labels, &(tc_ints){3, {log_probs->shape[0], -1, -1}});
}

static tc_tensor *emissions_of(tc_call *c, tc_tensor *log_probs, tc_tensor *labels) {
  tc_tensor *found = tc_gather(c, tc_alias(c, log_probs), 2, at_each_frame(c, labels, log_probs));
  return found ? tc_packed(c, found, TC_FLOAT64, found->device) : NULL;
}

/* Gives the arrivals, which are minus infinity past a sample's lengths. */
static tc_tensor *recurse(tc_call *c, tc_tensor *emissions, tc_tensor *labels, tc_tensor *lengths, bool reversed,
                          tc_tensor **likelihoods) {
  if (c->failed) return NULL;
  tc_tensor *arrivals =
      tc_filled(c, tc_empty(c, 3, emissions->shape, TC_FLOAT64, emissions->device), tc_real(-INFINITY));
  *likelihoods = tc_empty(c, 1, labels->shape, TC_FLOAT64, emissions->device);
  if (c->failed) return NULL;
  tc_ctc_job job = {.emissions = tc_data_or_null(emissions),
                    .arrivals = tc_data_or_null(arrivals),
                    .likelihoods = tc_data_or_null(*likelihoods),
                    .labels = tc_data_or_null(labels),
                    .lengths = tc_data_or_null(lengths),
                    .batch = labels->shape[0],
                    .states = labels->shape[1],
                    .reversed = reversed};
  return job.batch == 0 || tc_launch_ctc(c, emissions->device, &job) ? arrivals : NULL;
}

static tc_tensor *no_second_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)node, (void)g, (void)input;
  return tc_fail(c, "ctc_loss has no second derivative");
}

/* PyTorch's gradient, which takes the input to be a log-softmax: the probability of each class, less the share of the
   alignments that emit it there. The first term is what the softmax would give back. */
static tc_tensor *loss_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *log_probs = tc_saved_tensor(c, node, LOG_PROBS), *labels = tc_saved_tensor(c, node, LABELS);
  tc_tensor *lengths = tc_saved_tensor(c, node, LENGTHS), *likelihoods = NULL;
  if (c->failed) return NULL;
  tc_tensor *emissions = emissions_of(c, log_probs, labels);
  tc_tensor *through = TC_APPLY_(c, add, recurse(c, emissions, labels, lengths, true, &likelihoods), emissions);
  through = TC_APPLY_(c, add, through, tc_saved_tensor(c, node, ARRIVALS));
  through = TC_APPLY_(c, sub, through, tc_unsqueeze(c, likelihoods, 1));
  tc_tensor *shares = TC_APPLY_(c, neg, TC_APPLY(c, exp, tc_cast(c, through, log_probs->dtype)));
  tc_tensor *slopes = TC_APPLY(c, exp, tc_alias(c, log_probs));
  slopes = tc_scatter_add(c, slopes, 2, at_each_frame(c, labels, log_probs), shares, true);
  slopes = tc_record(c, slopes, &(tc_recipe){no_second_gradient, TC_INPUTS(log_probs)});
  tc_tensor *frames = tc_unsqueeze(c, tc_positions(c, log_probs->shape[0], log_probs->device), 1);
  tc_tensor *weights = TC_APPLY(c, where, TC_APPLY(c, le, frames, tc_select(c, lengths, 1, 0)), g[0], tc_int(c, 0));
  return TC_APPLY(c, strong_mul, slopes, tc_unsqueeze(c, weights, 2));
}

/* As int64 on the host. */
static const int64_t *read_lengths(tc_call *c, const char *name, tc_tensor *t, int64_t batch, int64_t limit) {
  if (c->failed || (t->numel && !tc_check_integers(c, name, t))) return NULL;
  if (t->ndim > 1 || t->numel != batch)
    return tc_fail(c, "%s must have a length for each of %" PRId64 " samples, not the shape %s", name, batch,
                   tc_shape_text(t).s);
  const int64_t *lengths = tc_data_or_null(tc_packed(c, t, TC_INT64, TC_CPU));
  for (int64_t i = 0; lengths && i < batch; i++)
    if (lengths[i] < 0 || lengths[i] > limit)
      return tc_fail(c, "%s must be from 0 to %" PRId64 ", not %" PRId64, name, limit, lengths[i]);
  return lengths;
}

/* Gives the labels and the lengths of a tc_ctc_job. What pads the targets is never read. */
static tc_tensor *plan_states(tc_call *c, const tc_ctc *l, int64_t blank, tc_tensor **lengths) {
  tc_tensor *targets = l->targets;
  tc_device device = l->log_probs->device;
  int64_t batch = l->log_probs->shape[1], width = targets->shape[targets->ndim - 1], longest = 0, total = 0;
  const int64_t *frames = read_lengths(c, "input_lengths", l->input_lengths, batch, l->log_probs->shape[0]);
  const int64_t *counts = read_lengths(c, "target_lengths", l->target_lengths, batch, width);
  if (c->failed) return NULL;
  for (int64_t i = 0; i < batch; i++) longest = tc_int_max(longest, counts[i]), total += counts[i];
  if (targets->ndim == 1 && total != width)
    return tc_fail(c, "target_lengths add up to %" PRId64 ", but there are %" PRId64 " targets", total, width);
  int64_t states = 2 * longest + 1;
  tc_tensor *pairs = tc_empty(c, 2, (int64_t[]){batch, 2}, TC_INT64, TC_CPU);
  tc_tensor *sources = tc_empty(c, 2, (int64_t[]){batch, states}, TC_INT64, TC_CPU);
  if (c->failed) return NULL;
  /* Positions among the targets, after which the blank is put. */
  int64_t *pair = tc_data_or_null(pairs), *source = tc_data_or_null(sources);
  for (int64_t i = 0, first = 0; i < batch; first += targets->ndim == 1 ? counts[i] : width, i++) {
    *pair++ = frames[i];
    *pair++ = 2 * counts[i] + 1;
    for (int64_t s = 0; s < states; s++) *source++ = (s % 2 && s / 2 < counts[i] ? first + s / 2 : targets->numel) + 1;
  }
  *lengths = tc_to(c, pairs, device, TC_NO_DTYPE);
  tc_tensor *parts[] = {tc_cast(c, tc_flatten(c, targets, 0, -1), TC_INT64),
                        tc_filled(c, tc_empty(c, 1, (int64_t[]){1}, TC_INT64, targets->device), tc_integer(blank + 1))};
  tc_tensor *labels = c->failed ? NULL : tc_take(c, tc_cat(c, 2, parts, 0), &sources);
  if (!labels || !tc_check(c, labels, TC_LABEL, l->log_probs->shape[2])) return NULL;
  return tc_packed(c, labels, TC_INT64, device);
}

static bool check_operands(tc_call *c, const tc_tensor *log_probs, const tc_tensor *targets) {
  if (log_probs->ndim != 2 && log_probs->ndim != 3)
    return tc_fail(c, "log_probs must have the shape {frames, batch, classes} or {frames, classes}, not %s",
                   tc_shape_text(log_probs).s);
  int64_t batch = log_probs->ndim == 3 ? log_probs->shape[1] : 1;
  if (targets->ndim != 1 && (targets->ndim != 2 || targets->shape[0] != batch))
    return tc_fail(c, "targets must be a vector, or have a row for each of %" PRId64 " samples, not the shape %s",
                   batch, tc_shape_text(targets).s);
  return tc_check_float(c, log_probs) && tc_check_integers(c, "targets", targets);
}

tc_tensor *tc_ctc_loss(tc_call *c, tc_ctc l) {
  const tc_tensor *input = l.log_probs;
  if (c->failed || !check_operands(c, input, l.targets)) return NULL;
  int64_t blank = tc_wrap_index(c, input, input->ndim - 1, l.blank);
  tc_tensor *x = l.log_probs = tc_widen(c, input->ndim == 2 ? tc_unsqueeze(c, l.log_probs, 1) : l.log_probs);
  tc_tensor *lengths = NULL, *likelihoods = NULL, *labels = c->failed ? NULL : plan_states(c, &l, blank, &lengths);
  tc_tensor *arrivals = labels ? recurse(c, emissions_of(c, x, labels), labels, lengths, false, &likelihoods) : NULL;
  if (!arrivals) return NULL;
  tc_tensor *losses = tc_cast(c, TC_APPLY(c, sub, tc_int(c, 0), likelihoods), x->dtype);
  losses = tc_record(c, losses, &(tc_recipe){loss_gradient, TC_INPUTS(x), TC_SAVE(x, labels, lengths, arrivals)});
  if (l.zero_infinity) losses = TC_APPLY(c, where, TC_APPLY(c, isinf, losses), tc_int(c, 0), losses);
  if (l.reduction == TC_MEAN_OF_LOSSES) {
    tc_tensor *counts = TC_APPLY(c, floor_divide, tc_select(c, lengths, 1, 1), tc_int(c, 2));
    losses = tc_mean(c, TC_APPLY(c, div, losses, TC_APPLY(c, maximum, counts, tc_int(c, 1))), TC_ALL_DIMS, false,
                     TC_NO_DTYPE);
  } else if (l.reduction == TC_SUM_OF_LOSSES || input->ndim == 2) {
    losses = tc_sum(c, losses, TC_ALL_DIMS, false, TC_NO_DTYPE);
  }
  return tc_cast(c, losses, input->dtype);
}
