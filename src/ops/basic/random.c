/* Uniform, normal and integer draws from a Philox generator, and the random choices that are composed from them. */
#include "ops/basic/random.h"

#include "backend/compute.h"
#include "backend/recording.h"
#include "core/layout.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/shape/views.h"

#include <float.h>
#include <inttypes.h>

static tc_tensor *draw(tc_call *c, tc_generator *generator, tc_tensor *t, tc_generate_params params) {
  int group = tc_generate_group_size(params.kind);
  uint64_t count = (uint64_t)((t->numel + group - 1) / group);
  params.key = tc_take_counters(c, generator, t->device, count);
  if (!c->failed && tc_generate(c, t, &params)) return t;
  generator->offset -= count;
  return NULL;
}

static bool check_real(tc_call *c, const tc_tensor *t) {
  return t && (tc_is_float(t->dtype) || tc_fail(c, "needs a floating-point dtype, not %s", tc_dtype_name(t->dtype)));
}

/* All the parts of a dense complex tensor, in the order of memory. */
static tc_tensor *parts_of(tc_call *c, tc_tensor *t) {
  return tc_new_view_as(c, t, &(tc_window){.shape = {1, {2 * t->numel}}, .stride = {1}, .offset = 2 * t->offset});
}

/* A half gets no more bits than it holds, or it could round up to 1. */
tc_tensor *tc_draw_uniform(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high) {
  if (t && tc_is_complex(t->dtype)) return tc_draw_uniform(c, generator, parts_of(c, t), low, high) ? t : NULL;
  if (!t || !check_real(c, t)) return NULL;
  tc_generate_kind kind = t->dtype == TC_FLOAT64 ? TC_UNIFORM64 : TC_UNIFORM32;
  return draw(c, generator, t,
              (tc_generate_params){.kind = kind, .bits = tc_dtypes[t->dtype].digits, .a = low, .b = high});
}

tc_tensor *tc_draw_normal(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation) {
  /* Each part has half of the variance. */
  if (t && tc_is_complex(t->dtype))
    return tc_draw_normal(c, generator, parts_of(c, t), mean, deviation * sqrt(0.5)) ? t : NULL;
  if (!t || !check_real(c, t)) return NULL;
  tc_generate_kind kind = t->dtype == TC_FLOAT64 ? TC_NORMAL64 : TC_NORMAL32;
  return draw(c, generator, t, (tc_generate_params){.kind = kind, .bits = 24, .a = mean, .b = deviation});
}

/* Whether a dtype holds every integer from 0 to this one. */
static bool holds_exactly(tc_dtype dtype, int64_t value) {
  if (dtype == TC_BOOL) return value == 0 || value == 1;
  if (!tc_is_float(dtype)) return tc_scalar_fits(tc_integer(value), dtype);
  int64_t limit = INT64_C(1) << tc_dtypes[dtype].digits;
  return value >= -limit && value <= limit;
}

tc_tensor *tc_draw_integers(tc_call *c, tc_generator *generator, tc_tensor *t, int64_t low, int64_t high) {
  if (!t) return NULL;
  if (low >= high)
    return tc_fail(c, "low must be below high, which is left out; got %" PRId64 " and %" PRId64, low, high);
  if (!holds_exactly(t->dtype, low) || !holds_exactly(t->dtype, high - 1))
    return tc_fail(c, "the integers from %" PRId64 " to %" PRId64 " do not all fit in %s", low, high - 1,
                   tc_dtype_name(t->dtype));
  return draw(c, generator, t,
              (tc_generate_params){.kind = TC_RANDOM_INTEGERS, .first = low, .span = (uint64_t)high - (uint64_t)low});
}

/* The number as an element of t would hold it. */
static double rounded(const tc_tensor *t, double value) {
  tc_element element;
  tc_scalar_store(&element, t->dtype, tc_real(value));
  return tc_scalar_load(&element, t->dtype).real;
}

/* Where new values for t are drawn: t itself, unless its layout or its history needs a copy to be written. */
static tc_tensor *buffer_for(tc_call *c, tc_tensor *t) {
  if (!tc_check_writable(c, t)) return NULL;
  if (tc_is_contiguous(t) && !tc_is_recorded(c, t) && !(t->base && tc_is_recorded(c, t->base))) return t;
  return tc_empty(c, t->ndim, t->shape, t->dtype, t->device);
}

static tc_tensor *write_back(tc_call *c, tc_tensor *t, tc_tensor *drawn) {
  return drawn == t ? tc_commit_write(t, t) : tc_copy_(c, t, drawn);
}

tc_tensor *tc_uniform_(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high) {
  if (!check_real(c, t)) return NULL;
  double first = rounded(t, low), end = rounded(t, high);
  if (!(low <= high) || !isfinite(rounded(t, end - first)))
    return tc_fail(c, "needs from <= to, a finite distance apart in %s; got %s and %s", tc_dtype_name(t->dtype),
                   tc_scalar_text(tc_real(low)).s, tc_scalar_text(tc_real(high)).s);
  if (tc_dtype_size(t->dtype) > 2) return write_back(c, t, tc_draw_uniform(c, generator, buffer_for(c, t), low, high));
  /* A half can round up to the end, which is outside the range. */
  tc_tensor *drawn = tc_draw_uniform(c, generator, tc_empty(c, t->ndim, t->shape, t->dtype, t->device), first, end);
  return tc_copy_(c, t, TC_APPLY(c, where, TC_APPLY(c, lt, drawn, tc_float(c, end)), drawn, tc_float(c, first)));
}

tc_tensor *tc_normal_(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation) {
  if (!check_real(c, t)) return NULL;
  if (!(deviation >= 0)) return tc_fail(c, "std must be 0 or more, not %s", tc_scalar_text(tc_real(deviation)).s);
  return write_back(c, t, tc_draw_normal(c, generator, buffer_for(c, t), mean, deviation));
}

/* The order of random 64-bit keys: unlike a shuffle by exchanges, it can be found in parallel. */
tc_tensor *tc_randperm(tc_call *c, tc_generator *generator, int64_t n, tc_dtype dtype, tc_device device) {
  if (n < 0) return tc_fail(c, "n must not be negative, but is %" PRId64, n);
  if (!holds_exactly(dtype, n))
    return tc_fail(c, "the integers from 1 to %" PRId64 " do not all fit in %s", n, tc_dtype_name(dtype));
  tc_tensor *keys = tc_draw_integers(c, generator, tc_empty(c, 1, &n, TC_INT64, device), INT64_MIN, INT64_MAX);
  return tc_cast(c, tc_argsort(c, keys, 0, false), dtype);
}

static tc_tensor *no_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)g;
  return tc_zeros_for(c, tc_input_slot(node, input));
}

static tc_tensor *draw_uniform(tc_call *c, tc_generator *generator, const tc_ints *shape, tc_dtype dtype,
                               tc_device device, double low) {
  return tc_draw_uniform(c, generator, tc_empty(c, shape->count, shape->at, dtype, device), low, 1);
}

tc_tensor *tc_exponential_(tc_call *c, tc_generator *generator, tc_tensor *t, double rate) {
  if (!check_real(c, t)) return NULL;
  if (!(rate > 0)) return tc_fail(c, "lambd must be above 0, not %s", tc_scalar_text(tc_real(rate)).s);
  tc_ints shape = tc_shape_of(t);
  tc_tensor *draws = draw_uniform(c, generator, &shape, TC_FLOAT64, t->device, DBL_MIN);
  return tc_copy_(c, t, TC_APPLY_(c, div, TC_APPLY_(c, log, draws), tc_float(c, -rate)));
}

/* A graph cannot wait, so there the checks of this file are deferred, and cannot name the value at fault. */
static bool defers_check(const tc_call *c, const tc_tensor *t) { return c->state->recording && t->device != TC_CPU; }

static tc_tensor *lies_within(tc_call *c, tc_tensor *t, double high) {
  return TC_APPLY(c, logical_and, TC_APPLY(c, ge, t, tc_int(c, 0)), TC_APPLY(c, le, t, tc_float(c, high)));
}

static bool check_chances(tc_call *c, tc_tensor *p) {
  if (!defers_check(c, p)) return tc_check_within(c, p, "a probability", 0, 1);
  tc_tensor *within = lies_within(c, p, 1);
  return within && tc_check(c, within, TC_CHANCE, 1);
}

tc_tensor *tc_bernoulli(tc_call *c, tc_generator *generator, tc_tensor *t, tc_tensor *p, bool in_place) {
  if (!t || !p || (!p->is_number && !tc_check_float(c, p))) return NULL;
  if (!tc_is_host_scalar(p) && !tc_check_same_device(c, t->device, p->device)) return NULL;
  if (!tc_broadcasts_to(p, t->ndim, t->shape))
    return tc_fail(c, "p's shape %s does not broadcast to %s", tc_shape_text(p).s, tc_shape_text(t).s);
  if (!check_chances(c, p)) return NULL;
  tc_ints shape = tc_shape_of(t);
  bool is_double = (p->is_number ? t : p)->dtype == TC_FLOAT64;
  tc_tensor *draws = draw_uniform(c, generator, &shape, is_double ? TC_FLOAT64 : TC_FLOAT32, t->device, 0);
  tc_tensor *result = draws && draws->dtype == t->dtype ? draws : tc_empty(c, t->ndim, t->shape, t->dtype, t->device);
  if (!draws || !result) return NULL;
  if (!tc_map(c, tc_program_forward(TC_OP_lt), draws->dtype, (tc_tensor *[]){result, draws, p}, NULL)) return NULL;
  result = tc_record(c, result, &(tc_recipe){.gradient = no_gradient, TC_INPUTS(in_place ? NULL : t, p)});
  return in_place ? tc_copy_(c, t, result) : result;
}

/* On a GPU the check is late, so nothing waits. */
static bool check_spread(tc_call *c, tc_tensor *t) {
  tc_tensor *sound = TC_APPLY(c, ge, t, tc_int(c, 0));
  return sound && tc_check(c, sound, TC_SPREAD, 1);
}

tc_tensor *tc_normal(tc_call *c, tc_generator *generator, tc_tensor *mean, tc_tensor *deviation) {
  if (!mean || !deviation) return NULL;
  tc_tensor *operands[] = {mean, deviation};
  tc_ints shape = tc_shape_of(mean);
  if (!tc_broadcast_with(&shape, deviation->ndim, deviation->shape))
    return tc_fail(c, "shapes %s and %s do not broadcast", tc_shape_text(mean).s, tc_shape_text(deviation).s);
  tc_device device = tc_common_device(c, 2, operands);
  if (device == TC_NO_DEVICE || !check_spread(c, deviation)) return NULL;
  tc_tensor *z =
      tc_draw_normal(c, generator, tc_empty(c, shape.count, shape.at, tc_common_dtype(c, 2, operands), device), 0, 1);
  tc_tensor *result = TC_APPLY(c, add_product, tc_alias(c, mean), z, tc_alias(c, deviation));
  return tc_record(c, result, &(tc_recipe){.gradient = no_gradient, TC_INPUTS(mean, deviation)});
}

/* `op` makes a float64 draw from a parameter and a uniform one. */
static tc_tensor *draw_by(tc_call *c, tc_generator *generator, tc_op_id op, tc_tensor *parameters) {
  if (!parameters || !tc_check_float(c, parameters)) return NULL;
  tc_ints shape = tc_shape_of(parameters);
  tc_tensor *draws = draw_uniform(c, generator, &shape, TC_FLOAT64, parameters->device, 0);
  return tc_apply(c, op, (tc_tensor *[]){parameters, draws}, false);
}

tc_tensor *tc_poisson(tc_call *c, tc_generator *generator, tc_tensor *rates) {
  if (!rates || !check_spread(c, rates)) return NULL;
  return tc_cast(c, draw_by(c, generator, TC_OP_poisson_draw, rates), rates->dtype);
}

tc_tensor *tc_draw_log_gamma(tc_call *c, tc_generator *generator, tc_tensor *shapes) {
  return draw_by(c, generator, TC_OP_log_gamma_draw, shapes);
}

static tc_tensor *count_positive(tc_call *c, tc_tensor *weights) {
  return tc_sum(c, TC_APPLY(c, gt, weights, tc_int(c, 0)), 1 << (weights->ndim - 1), true, TC_NO_DTYPE);
}

static bool check_weights_later(tc_call *c, tc_tensor *weights, int64_t needed) {
  tc_tensor *are_sound = lies_within(c, weights, weights->dtype == TC_FLOAT64 ? DBL_MAX : FLT_MAX);
  are_sound = TC_APPLY(c, logical_and, are_sound, TC_APPLY(c, ge, count_positive(c, weights), tc_int(c, needed)));
  return are_sound && tc_check(c, are_sound, TC_WEIGHTS, 1);
}

static bool check_weights(tc_call *c, tc_tensor *weights, int64_t needed) {
  if (defers_check(c, weights)) return check_weights_later(c, weights, needed);
  tc_scalar min, max;
  if (!tc_find_bounds(c, weights, &min, &max)) return false;
  if (!(min.real >= 0 && max.real <= DBL_MAX))
    return tc_fail(c, "weights must be finite and not negative, but one is %s",
                   tc_scalar_text(min.real >= 0 ? max : min).s);
  if (min.real > 0) return true;
  if (!tc_find_bounds(c, count_positive(c, weights), &min, &max)) return false;
  if (min.integer == 0) return tc_fail(c, "the weights of a row are all 0");
  return min.integer >= needed ||
         tc_fail(c, "cannot draw %" PRId64 " without replacement from a row with %" PRId64 " weights above 0", needed,
                 min.integer);
}

/* Weights become integers, whose running sums are exact however a device groups them. A weight of 0 adds nothing to
   them, so no draw lands on it. */
static tc_tensor *draw_with_replacement(tc_call *c, tc_generator *generator, tc_tensor *weights, int64_t count) {
  int last = weights->ndim - 1, spare_bits = __builtin_clzll((uint64_t)weights->shape[last]) - 2;
  tc_tensor *shares = TC_APPLY(c, div, weights, tc_extreme(c, TC_MAX, weights, 1 << last, true, true));
  tc_tensor *whole = tc_cast(c, TC_APPLY_(c, mul, shares, tc_float(c, ldexp(1, spare_bits))), TC_INT64);
  tc_tensor *sums = tc_cumsum(c, whole, last, TC_INT64), *total = tc_narrow(c, sums, last, -1, 1);
  tc_ints shape = tc_shape_of(weights);
  shape.at[last] = count;
  tc_tensor *draws = draw_uniform(c, generator, &shape, TC_FLOAT64, weights->device, 0);
  tc_tensor *targets = tc_cast(c, TC_APPLY_(c, mul, draws, total), TC_INT64);
  return tc_searchsorted(c, sums, targets, true, NULL);
}

/* Each weight's time of arrival is exponential with that rate, and the first to arrive are drawn (Efraimidis and
   Spirakis, 2006). In logarithms nothing overflows, and a weight of 0 comes last. */
static tc_tensor *draw_without_replacement(tc_call *c, tc_generator *generator, tc_tensor *weights, int64_t count) {
  tc_ints shape = tc_shape_of(weights);
  tc_tensor *draws = draw_uniform(c, generator, &shape, TC_FLOAT64, weights->device, DBL_MIN), *positions = NULL;
  tc_tensor *times = TC_APPLY_(c, log, TC_APPLY_(c, neg, TC_APPLY_(c, log, draws)));
  times = TC_APPLY_(c, sub, times, TC_APPLY(c, log, tc_cast(c, weights, TC_FLOAT64)));
  return tc_topk(c, times, count, -1, false, &positions) ? positions : NULL;
}

tc_tensor *tc_multinomial(tc_call *c, tc_generator *generator, tc_tensor *weights, int64_t count, bool replacement) {
  if (!weights || !tc_check_float(c, weights)) return NULL;
  if (weights->ndim < 1 || weights->ndim > 2 || weights->shape[weights->ndim - 1] == 0)
    return tc_fail(c, "needs a vector of weights or a matrix with a row of them for each draw, not shape %s",
                   tc_shape_text(weights).s);
  int64_t length = weights->shape[weights->ndim - 1];
  if (count < 1) return tc_fail(c, "num_samples must be at least 1, not %" PRId64, count);
  if (!replacement && count > length)
    return tc_fail(c, "cannot draw %" PRId64 " of %" PRId64 " without replacement; pass replacement = true", count,
                   length);
  if (weights->numel == 0) return tc_empty(c, 2, (int64_t[]){0, count}, TC_INT64, weights->device);
  weights = tc_contiguous(c, tc_widen(c, tc_alias(c, weights)));
  if (!weights || !check_weights(c, weights, replacement ? 1 : count)) return NULL;
  return (replacement || count == 1 ? draw_with_replacement : draw_without_replacement)(c, generator, weights, count);
}

/* Only the bool mask is saved. */