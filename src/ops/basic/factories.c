/* Constant tensors, arange, linspace and eye. */
#include "ops/basic/factories.h"

#include "backend/compute.h"
#include "ops/basic/operands.h"

tc_tensor *tc_filled(tc_call *c, tc_tensor *t, tc_scalar value) {
  return t && tc_check_fits(c, value, t->dtype) && tc_fill_elements(c, t, value) ? t : NULL;
}

static tc_tensor *steps(tc_call *c, const tc_generate_params *params, int64_t count, tc_dtype dtype, tc_device device) {
  if (dtype == TC_BOOL) return tc_fail(c, "not defined for bool");
  tc_tensor *t = tc_empty(c, 1, &count, dtype, device);
  return t && tc_generate(c, t, params) ? t : NULL;
}

/* Both counts are -1 when the step leads away from the end, and INT64_MAX when there are too many. */
static int64_t count_integers(int64_t first, int64_t end, int64_t step, bool inclusive) {
  if (step > 0 ? end < first : end > first) return -1;
  uint64_t distance = step > 0 ? (uint64_t)end - (uint64_t)first : (uint64_t)first - (uint64_t)end;
  uint64_t stride = step > 0 ? (uint64_t)step : 0 - (uint64_t)step, whole = distance / stride;
  return whole >= INT64_MAX ? INT64_MAX : (int64_t)whole + (inclusive || distance % stride);
}

static int64_t count_reals(double first, double end, double step, bool inclusive) {
  double ratio = (end - first) / step;
  if (ratio < 0) return -1;
  return ratio < 0x1p62 ? (int64_t)(inclusive ? floor(ratio) + 1 : ceil(ratio)) : INT64_MAX;
}

tc_tensor *tc_arange(tc_call *c, tc_scalar first, tc_scalar end, tc_scalar step, bool inclusive, tc_dtype dtype,
                     tc_device device) {
  double a = tc_scalar_real(first), b = tc_scalar_real(end), by = tc_scalar_real(step);
  if (by == 0) return tc_fail(c, "the step must not be 0");
  if (!isfinite(a) || !isfinite(b) || !isfinite(by)) return tc_fail(c, "the ends and the step must be finite");
  bool whole = first.kind != TC_KIND_FLOAT && end.kind != TC_KIND_FLOAT && step.kind != TC_KIND_FLOAT;
  int64_t count =
      whole ? count_integers(first.integer, end.integer, step.integer, inclusive) : count_reals(a, b, by, inclusive);
  if (count < 0 && !inclusive)
    return tc_fail(c, "a step of %s never leads from %s to %s", tc_scalar_text(step).s, tc_scalar_text(first).s,
                   tc_scalar_text(end).s);
  tc_generate_params params = {.kind = TC_REAL_STEPS, .a = a, .step = by, .middle = count};
  if (dtype == TC_NO_DTYPE) dtype = tc_natural_dtype(c, whole ? TC_KIND_INTEGER : TC_KIND_FLOAT);
  /* Where doubles are exact they spare a CPU the cast from int64, which few do in vectors. */
  bool suits_doubles = device == TC_CPU && tc_is_float(dtype) && fabs(a) < 0x1p52 && fabs(b) < 0x1p52;
  if (whole && !suits_doubles)
    params = (tc_generate_params){.kind = TC_INTEGER_STEPS, .first = first.integer, .stride = step.integer};
  return steps(c, &params, count < 0 ? 0 : count, dtype, device);
}

tc_tensor *tc_positions(tc_call *c, int64_t count, tc_device device) {
  return steps(c, &(tc_generate_params){.kind = TC_INTEGER_STEPS, .first = 1, .stride = 1}, count, TC_INT64, device);
}

/* The second half is counted back from the last value, so that both ends are exact. */
tc_tensor *tc_linspace(tc_call *c, double first, double last, int64_t count, tc_dtype dtype, tc_device device) {
  if (count < 0) return tc_fail(c, "the number of steps must not be negative");
  tc_generate_params params = {.kind = TC_REAL_STEPS, .a = first, .b = last, .last = count - 1, .middle = 1};
  if (count > 1) {
    params.step = (last - first) / (double)(count - 1);
    params.middle = count / 2;
  }
  return steps(c, &params, count, dtype, device);
}

tc_tensor *tc_eye(tc_call *c, int64_t rows, int64_t columns, tc_dtype dtype, tc_device device) {
  tc_tensor *t = tc_zeros(c, 2, (int64_t[]){rows, columns}, dtype, device);
  if (!t) return NULL;
  tc_tensor *diagonal = tc_alias_as(c, t, 1, (int64_t[]){rows < columns ? rows : columns}, (int64_t[]){columns + 1}, 0);
  return tc_filled(c, diagonal, tc_integer(1)) ? t : NULL;
}
