/* A layer of an LSTM or a GRU as one node. The input's share of the gates is one product for the whole sequence, and so
   is each weight's gradient. A time step is then one product and one launch of the `recurrent` primitive, each way.

   The state and the gates are float32 for halves, since a state that is rounded at each step forgets small changes.
   A GPU still multiplies halves: h and the gates' gradients are split into pieces (see split_product.h), or are rounded
   for the product alone where that is allowed. */
#include "ops/nn/recurrent.h"

#include "backend/compute.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/backward.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/split_product.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "portable/recurrent.h"

/* What a node saves after the operands. OUTPUTS (h) and CELLS (c, or a GRU's unrounded h) have a slot for each step
   and one for the initial state, which comes last in a reversed layer. INNER is a GRU's state's share of the candidate,
   or an LSTM's h before its projection. */
enum { GATES = TC_RNN_OPERANDS, OUTPUTS, CELLS, INNER, SAVED_COUNT };

typedef struct layer {
  tc_tensor *t[SAVED_COUNT];
  tc_recurrence how;
  tc_device device;
  bool gru;
  int64_t length, batch, hidden, output_size, gate_width;
  tc_dtype compute, multiplied; /* of arithmetic, and of the products' factors */
  tc_dtype stored;              /* of OUTPUTS and of the gates' gradients: one of those two */
} layer;

static void measure(layer *l, bool backward) {
  const tc_tensor *x = l->t[TC_RNN_INPUT], *weight = l->t[TC_RNN_STATE_WEIGHT];
  l->device = x->device;
  l->gru = !l->t[TC_RNN_C];
  l->length = x->shape[0];
  l->batch = x->shape[1];
  l->gate_width = weight->shape[0];
  l->output_size = weight->shape[1];
  l->hidden = l->gate_width / tc_gate_count(l->gru);
  l->compute = tc_compute_dtype(weight->dtype);
  /* h lies within float16's range, but a gradient need not. */
  bool lacks_range = backward && weight->dtype == TC_FLOAT16 && !l->how.rounds;
  l->multiplied = l->device == TC_CPU || l->t[TC_RNN_PROJECTION] || lacks_range ? l->compute : weight->dtype;
  l->stored = l->how.rounds ? l->multiplied : l->compute;
}

static bool check_operands(tc_call *c, layer *l) {
  static const char *const names[] = {"the input", "weight_ih", "weight_hh", "weight_hr",
                                      "bias_ih",   "bias_hh",   "h",         "c"};
  const tc_tensor *x = l->t[TC_RNN_INPUT], *weight = l->t[TC_RNN_STATE_WEIGHT];
  if (x->ndim != 3 || x->shape[0] == 0 || x->shape[0] > INT32_MAX || weight->ndim != 2 || weight->numel == 0)
    return tc_fail(c, "an input of shape %s does not go with a weight_hh of shape %s", tc_shape_text(x).s,
                   tc_shape_text(weight).s);
  if (!tc_check_float(c, weight)) return false;
  measure(l, false);
  if (l->gru && l->t[TC_RNN_PROJECTION]) return tc_fail(c, "a GRU has no projection");
  int64_t rows = l->hidden * tc_gate_count(l->gru), outputs = l->t[TC_RNN_PROJECTION] ? l->output_size : l->hidden;
  const tc_ints shapes[] = {[TC_RNN_INPUT] = tc_shape_of(x),
                            [TC_RNN_INPUT_WEIGHT] = {2, {rows, x->shape[2]}},
                            [TC_RNN_STATE_WEIGHT] = {2, {rows, outputs}},
                            [TC_RNN_PROJECTION] = {2, {outputs, l->hidden}},
                            [TC_RNN_INPUT_BIAS] = {1, {rows}},
                            [TC_RNN_STATE_BIAS] = {1, {rows}},
                            [TC_RNN_H] = {2, {l->batch, outputs}},
                            [TC_RNN_C] = {2, {l->batch, l->hidden}}};
  for (int i = 0; i < TC_RNN_OPERANDS; i++) {
    const tc_tensor *t = l->t[i];
    if (!t) continue;
    if (!tc_has_shape(t, shapes[i].count, shapes[i].at))
      return tc_fail(c, "%s has shape %s, but needs %s", names[i], tc_shape_text(t).s,
                     tc_sizes_text(shapes[i].count, shapes[i].at).s);
    bool may_differ = tc_compute_dtype(t->dtype) == l->compute && i != TC_RNN_INPUT_WEIGHT;
    if (!tc_check_same_device(c, t->device, l->device)) return false;
    if (!may_differ && !tc_check_same_dtype(c, t->dtype, weight->dtype)) return false;
  }
  return true;
}

static tc_tensor *new_steps(tc_call *c, const layer *l, int64_t count, int64_t size, tc_dtype dtype) {
  return c->failed ? NULL : tc_empty(c, 3, (int64_t[]){count, l->batch, size}, dtype, l->device);
}

/* An array of one slot serves every step. NULL gives NULL. */
static int64_t slot_in(const tc_tensor *steps, int64_t slot) { return steps->shape[0] > 1 ? slot : 0; }
static char *address_of(const tc_tensor *steps, int64_t slot) {
  if (!steps) return NULL;
  return tc_data(steps) +
         slot_in(steps, slot) * steps->shape[1] * steps->shape[2] * (int64_t)tc_dtype_size(steps->dtype);
}
static tc_tensor *step_of(tc_call *c, tc_tensor *steps, int64_t slot) {
  return steps ? tc_select(c, steps, 0, slot_in(steps, slot)) : NULL;
}

static int64_t time_of(const layer *l, int64_t step) { return l->how.reverse ? l->length - 1 - step : step; }
static int64_t slot_before(const layer *l, int64_t time) { return time + l->how.reverse; }
static int64_t slot_after(const layer *l, int64_t time) { return time + !l->how.reverse; }

static tc_tensor *steps_before(tc_call *c, const layer *l, tc_tensor *steps) {
  return tc_narrow(c, steps, 0, slot_before(l, 0), l->length);
}
static tc_tensor *steps_after(tc_call *c, const layer *l, tc_tensor *steps) {
  return tc_narrow(c, steps, 0, slot_after(l, 0), l->length);
}

static bool copy_into(tc_call *c, tc_tensor *target, tc_tensor *source) {
  return target && tc_copy_elements(c, target, source);
}

static tc_tensor *copy_as(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  return t ? tc_copy_of(c, t, dtype, t->device, TC_LOGICAL_ORDER) : NULL;
}

static tc_tensor *packed_as(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  return t ? tc_packed(c, t, dtype, t->device) : NULL;
}

static tc_factor factor_of(tc_call *c, const layer *l, tc_tensor *t) { return tc_factor_of(c, t, l->multiplied); }

static bool multiply(tc_call *c, const layer *l, tc_matmul_job job, char *rows, char *out) {
  job.a.data = rows;
  job.out = out;
  return tc_launch_matmul(c, l->device, &job);
}

static tc_recurrent_job job_of(const layer *l, int pieces) {
  return (tc_recurrent_job){.batch = l->batch,
                            .hidden = l->hidden,
                            .dtype = l->multiplied,
                            .piece_count = pieces > 1 ? pieces : 0,
                            .gru = l->gru};
}

static void move_to(const layer *l, int64_t time, tc_recurrent_job *job) {
  job->gates = address_of(l->t[GATES], time);
  job->candidate_share = l->gru ? address_of(l->t[INNER], time) : NULL;
  job->before = address_of(l->t[CELLS], slot_before(l, time));
  job->after = address_of(l->t[CELLS], slot_after(l, time));
}

/* Makes the arrays that a node saves, with the initial state and the input's share of the gates in them. */
static bool prepare(tc_call *c, layer *l, bool keeps) {
  tc_tensor **t = l->t;
  tc_factor weight = tc_transposed(factor_of(c, l, t[TC_RNN_INPUT_WEIGHT]));
  tc_tensor *gates = tc_split_product(c, factor_of(c, l, t[TC_RNN_INPUT]), weight);
  t[GATES] = tc_view(c, gates, &(tc_ints){3, {l->length, l->batch, l->gate_width}});
  t[OUTPUTS] = new_steps(c, l, l->length + 1, l->output_size, l->stored);
  t[CELLS] = new_steps(c, l, keeps ? l->length + 1 : 1, l->hidden, l->compute);
  if (t[TC_RNN_PROJECTION] || (l->gru && keeps))
    t[INNER] = new_steps(c, l, keeps ? l->length : 1, l->hidden, l->compute);
  int64_t first = slot_before(l, time_of(l, 0));
  return !c->failed && copy_into(c, step_of(c, t[OUTPUTS], first), t[TC_RNN_H]) &&
         copy_into(c, step_of(c, t[CELLS], first), t[l->gru ? TC_RNN_H : TC_RNN_C]);
}

static bool run_forward(tc_call *c, const layer *l, bool keeps) {
  tc_tensor *const *t = l->t;
  /* The CPU packs the weight for each product of several rows, which is quicker if it has been transposed once. */
  bool transposes = l->device == TC_CPU && l->batch > 1 && l->length > 2;
  tc_factor weight = transposes ? factor_of(c, l, tc_mT(c, t[TC_RNN_STATE_WEIGHT]))
                                : tc_transposed(factor_of(c, l, t[TC_RNN_STATE_WEIGHT]));
  tc_factor projection = tc_transposed(factor_of(c, l, t[TC_RNN_PROJECTION]));
  tc_factor h = factor_of(c, l, step_of(c, t[OUTPUTS], slot_before(l, time_of(l, 0))));
  tc_tensor *pieces = h.count > 1 && !c->failed ? tc_cat(c, h.count, h.piece, 0) : NULL;
  tc_tensor *terms = new_steps(c, l, h.count, l->gate_width, l->compute);
  tc_tensor *input_bias = packed_as(c, t[TC_RNN_INPUT_BIAS], l->compute);
  tc_tensor *state_bias = packed_as(c, t[TC_RNN_STATE_BIAS], l->compute);
  if (c->failed || l->batch == 0) return !c->failed;
  tc_matmul_job product = tc_rows_times(h.count * l->batch, &weight);
  tc_recurrent_job job = job_of(l, h.count);
  job.keeps_gates = keeps;
  job.term_count = h.count;
  job.terms = tc_data(terms);
  job.pieces = tc_data_or_null(pieces);
  job.input_bias = tc_data_or_null(input_bias);
  job.state_bias = tc_data_or_null(state_bias);
  for (int64_t step = 0; step < l->length; step++) {
    int64_t time = time_of(l, step);
    char *last = pieces ? job.pieces : address_of(t[OUTPUTS], slot_before(l, time));
    char *next = address_of(t[OUTPUTS], slot_after(l, time));
    move_to(l, time, &job);
    job.out = t[TC_RNN_PROJECTION] ? address_of(t[INNER], time) : next;
    if (!tc_may_go_on(c) || !multiply(c, l, product, last, tc_data(terms)) || !tc_launch_recurrent(c, l->device, &job))
      return false;
    if (t[TC_RNN_PROJECTION] && !multiply(c, l, tc_rows_times(l->batch, &projection), job.out, next)) return false;
  }
  return true;
}

/* The arrays of a backward pass. */
typedef struct gradients {
  tc_tensor *outputs;                   /* may be NULL; with a projection it is laid out as OUTPUTS, and is added to */
  tc_tensor *carried, *terms;           /* as in the job */
  tc_tensor *input_gates, *state_gates; /* of the two shares of the gates, at every step */
} gradients;

static bool run_backward(tc_call *c, const layer *l, gradients *d, bool wants_h) {
  tc_tensor *const *t = l->t;
  int count = tc_piece_count(l->stored, l->multiplied);
  bool projects = t[TC_RNN_PROJECTION];
  tc_factor weight = factor_of(c, l, t[TC_RNN_STATE_WEIGHT]), projection = factor_of(c, l, t[TC_RNN_PROJECTION]);
  tc_tensor *pieces = count > 1 ? new_steps(c, l, count, l->gate_width, l->multiplied) : NULL;
  d->terms = new_steps(c, l, count, l->hidden, l->compute);
  d->input_gates = new_steps(c, l, l->length, l->gate_width, l->stored);
  d->state_gates = l->gru ? new_steps(c, l, l->length, l->gate_width, l->stored) : d->input_gates;
  if (c->failed || l->batch == 0) return !c->failed;
  tc_matmul_job product = tc_rows_times(count * l->batch, &weight);
  product.accumulate = projects;
  tc_recurrent_job job = job_of(l, count);
  job.backward = true;
  job.terms = tc_data(d->terms);
  job.pieces = tc_data_or_null(pieces);
  job.carried = tc_data(d->carried);
  for (int64_t step = l->length - 1; step >= 0; step--) {
    int64_t time = time_of(l, step);
    move_to(l, time, &job);
    job.term_count = projects || step < l->length - 1 ? count : 0;
    job.out_gradient = projects ? NULL : address_of(d->outputs, time);
    job.input_gradient = address_of(d->input_gates, time);
    job.state_gradient = address_of(d->state_gates, time);
    if (projects && !multiply(c, l, tc_rows_times(l->batch, &projection), address_of(d->outputs, slot_after(l, time)),
                              tc_data(d->terms)))
      return false;
    if (!tc_may_go_on(c) || !tc_launch_recurrent(c, l->device, &job)) return false;
    char *earlier = projects ? address_of(d->outputs, slot_before(l, time)) : tc_data(d->terms);
    if ((step > 0 || wants_h) && !multiply(c, l, product, pieces ? job.pieces : job.state_gradient, earlier))
      return false;
  }
  return true;
}

static tc_tensor *gradient_of_h(tc_call *c, const layer *l, const gradients *d) {
  if (l->t[TC_RNN_PROJECTION]) return step_of(c, d->outputs, slot_before(l, time_of(l, 0)));
  tc_tensor *sum = d->terms->shape[0] > 1 ? tc_sum(c, d->terms, 1, false, TC_NO_DTYPE) : step_of(c, d->terms, 0);
  return l->gru ? TC_APPLY(c, add, sum, d->carried) : sum;
}

static bool fused_gradients(tc_call *c, const layer *l, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  tc_tensor *const *t = l->t, *of_c = l->gru ? NULL : g[1];
  gradients d = {.carried = of_c ? copy_as(c, of_c, l->compute)
                                 : tc_zeros(c, 2, (int64_t[]){l->batch, l->hidden}, l->compute, l->device)};
  if (t[TC_RNN_PROJECTION]) {
    d.outputs = tc_zeros(c, 3, t[OUTPUTS]->shape, l->compute, l->device);
    if (g[0]) copy_into(c, steps_after(c, l, d.outputs), g[0]);
  } else {
    d.outputs = packed_as(c, g[0], l->stored);
  }
  if (!run_backward(c, l, &d, wanted[TC_RNN_H])) return false;

  tc_factor input_gates = factor_of(c, l, d.input_gates);
  tc_factor state_gates = l->gru ? factor_of(c, l, d.state_gates) : input_gates;
  tc_ints shape = tc_shape_of(t[TC_RNN_INPUT]);
  if (wanted[TC_RNN_INPUT])
    results[TC_RNN_INPUT] =
        tc_view(c, tc_split_product(c, input_gates, factor_of(c, l, t[TC_RNN_INPUT_WEIGHT])), &shape);
  if (wanted[TC_RNN_INPUT_WEIGHT])
    results[TC_RNN_INPUT_WEIGHT] = tc_split_product(c, tc_transposed(input_gates), factor_of(c, l, t[TC_RNN_INPUT]));
  if (wanted[TC_RNN_STATE_WEIGHT])
    results[TC_RNN_STATE_WEIGHT] =
        tc_split_product(c, tc_transposed(state_gates), factor_of(c, l, steps_before(c, l, t[OUTPUTS])));
  if (wanted[TC_RNN_PROJECTION])
    results[TC_RNN_PROJECTION] =
        tc_split_product(c, tc_transposed(factor_of(c, l, steps_after(c, l, d.outputs))), factor_of(c, l, t[INNER]));
  enum { STEPS_AND_SAMPLES = 3 };
  if (wanted[TC_RNN_INPUT_BIAS])
    results[TC_RNN_INPUT_BIAS] = tc_sum(c, d.input_gates, STEPS_AND_SAMPLES, false, l->compute);
  if (wanted[TC_RNN_STATE_BIAS])
    results[TC_RNN_STATE_BIAS] = tc_sum(c, d.state_gates, STEPS_AND_SAMPLES, false, l->compute);
  if (wanted[TC_RNN_H]) results[TC_RNN_H] = gradient_of_h(c, l, &d);
  if (wanted[TC_RNN_C]) results[TC_RNN_C] = d.carried;
  return !c->failed;
}

/* Differentiates the composed layer. The pass stops at new aliases of the operands, since one operand may have been
   made from another, as h is from the weights. */
static bool recorded_gradients(tc_call *c, layer *l, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  tc_tensor *targets[TC_RNN_OPERANDS], *found[TC_RNN_OPERANDS], *outputs[2], *roots[2], *seeds[2];
  tc_pass pass = {.roots = roots,
                  .seeds = seeds,
                  .targets = targets,
                  .results = found,
                  .retain_graph = true,
                  .create_graph = true,
                  .allow_unused = true};
  for (int i = 0; i < TC_RNN_OPERANDS; i++) {
    if (!wanted[i]) continue;
    tc_recipe recipe = {.gradient = tc_pass_gradient, TC_INPUTS(l->t[i])};
    targets[pass.target_count++] = l->t[i] = tc_record(c, tc_alias(c, l->t[i]), &recipe);
  }
  if (c->failed || !tc_recur_composed(c, l->t, l->how.reverse, outputs)) return false;
  for (int k = 0; k < (l->gru ? 1 : 2); k++) {
    if (!g[k] || !tc_requires_grad(outputs[k])) continue;
    roots[pass.root_count] = outputs[k];
    seeds[pass.root_count++] = g[k];
  }
  if (!tc_differentiate(c, pass)) return false;
  for (int i = 0, next = 0; i < TC_RNN_OPERANDS; i++)
    if (wanted[i]) results[i] = found[next++];
  return true;
}

static bool layer_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                            tc_tensor **results) {
  layer l = {.how = *(const tc_recurrence *)node->data};
  for (int i = 0; i < SAVED_COUNT; i++) l.t[i] = tc_saved_tensor(c, node, i);
  if (c->failed) return false;
  measure(&l, true);
  return c->grad_enabled ? recorded_gradients(c, &l, g, wanted, results) : fused_gradients(c, &l, g, wanted, results);
}

/* The program may write to a result, so it is a copy of what the node keeps. */
static tc_tensor *result_from(tc_call *c, tc_tensor *t, bool keeps) {
  return !t ? NULL : keeps ? copy_as(c, t, t->dtype) : tc_alias(c, t);
}

bool tc_recur(tc_call *c, tc_tensor *const operands[TC_RNN_OPERANDS], tc_recurrence how, tc_tensor *results[2]) {
  layer l = {.how = how};
  memcpy(l.t, operands, TC_RNN_OPERANDS * sizeof(tc_tensor *));
  if (!check_operands(c, &l)) return false;
  tc_recipe recipe = {.gradients = layer_gradients,
                      .input_count = TC_RNN_OPERANDS,
                      .inputs = l.t,
                      .saved_count = SAVED_COUNT,
                      .saved = l.t,
                      TC_DATA(how)};
  bool keeps = tc_has_recorded_input(c, &recipe), grad_enabled = c->grad_enabled;
  c->grad_enabled = false;
  if (prepare(c, &l, keeps) && run_forward(c, &l, keeps)) {
    results[0] = result_from(c, steps_after(c, &l, l.t[OUTPUTS]), keeps);
    results[1] =
        l.gru ? NULL : result_from(c, step_of(c, l.t[CELLS], slot_after(&l, time_of(&l, l.length - 1))), keeps);
  }
  c->grad_enabled = grad_enabled;
  return !c->failed && tc_record_many(c, l.gru ? 1 : 2, results, &recipe);
}
