/* Uniform, normal and integer draws from a generator's Philox counter. */
#include "ops/basic/random.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/grad/in_place.h"
#include "ops/grad/record.h"

#include <inttypes.h>

static tc_tensor *draw(tc_call *c, tc_generator *generator, tc_tensor *t, tc_sequence sequence) {
  sequence.seed = generator->seed;
  sequence.offset = generator->offset;
  if (!tc_generate(c, t, &sequence)) return NULL;
  int group = tc_sequence_group_size(sequence.kind);
  generator->offset += (uint64_t)((t->numel + group - 1) / group);
  return t;
}

static bool check_real(tc_call *c, const tc_tensor *t) {
  return t && (tc_is_float(t->dtype) || tc_fail(c, "needs a floating-point dtype, not %s", tc_dtype_name(t->dtype)));
}

/* A half gets no more bits than it holds, or it could round up to 1. */
tc_tensor *tc_draw_uniform(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high) {
  if (!check_real(c, t)) return NULL;
  tc_sequence_kind kind = t->dtype == TC_FLOAT64 ? TC_UNIFORM64 : TC_UNIFORM32;
  return draw(c, generator, t, (tc_sequence){.kind = kind, .bits = tc_dtypes[t->dtype].digits, .a = low, .b = high});
}

tc_tensor *tc_draw_normal(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation) {
  if (!check_real(c, t)) return NULL;
  tc_sequence_kind kind = t->dtype == TC_FLOAT64 ? TC_NORMAL64 : TC_NORMAL32;
  return draw(c, generator, t, (tc_sequence){.kind = kind, .bits = 24, .a = mean, .b = deviation});
}

bool tc_holds_exactly(tc_dtype dtype, int64_t value) {
  if (dtype == TC_BOOL) return value == 0 || value == 1;
  if (!tc_is_float(dtype)) return tc_scalar_fits(tc_integer(value), dtype);
  int64_t limit = INT64_C(1) << tc_dtypes[dtype].digits;
  return value >= -limit && value <= limit;
}

tc_tensor *tc_draw_integers(tc_call *c, tc_generator *generator, tc_tensor *t, int64_t low, int64_t high) {
  if (!t) return NULL;
  if (low >= high)
    return tc_fail(c, "low must be below high, which is left out; got %" PRId64 " and %" PRId64, low, high);
  if (!tc_holds_exactly(t->dtype, low) || !tc_holds_exactly(t->dtype, high - 1))
    return tc_fail(c, "the integers from %" PRId64 " to %" PRId64 " do not all fit in %s", low, high - 1,
                   tc_dtype_name(t->dtype));
  return draw(c, generator, t,
              (tc_sequence){.kind = TC_RANDOM_INTEGERS, .first = low, .span = (uint64_t)high - (uint64_t)low});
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
