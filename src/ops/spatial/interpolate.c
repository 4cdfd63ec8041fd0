/* Checks a request to resize, and chooses its filters. */
#include "ops/spatial/interpolate.h"

#include "ops/basic/operands.h"
#include "ops/spatial/resample.h"

#include <inttypes.h>

typedef struct mode {
  const char *name;
  int ndim;                          /* of the input, for the modes that blend neighbours; the others take any */
  tc_filter_rule plain, antialiased; /* the same, for a mode that cannot antialias */
} mode;

static const mode modes[] = {
    {"nearest", 0, TC_NEAREST, TC_NEAREST},
    {"nearest-exact", 0, TC_NEAREST_EXACT, TC_NEAREST_EXACT},
    {"area", 0, TC_AREA, TC_AREA},
    {"linear", 3, TC_LINEAR, TC_LINEAR},
    {"bilinear", 4, TC_LINEAR, TC_SMOOTH_LINEAR},
    {"bicubic", 4, TC_CUBIC, TC_SMOOTH_CUBIC},
    {"trilinear", 5, TC_LINEAR, TC_LINEAR},
};

static const mode *find_mode(tc_call *c, const tc_tensor *input, const tc_resizing *r) {
  const mode *m = modes, *end = modes + sizeof modes / sizeof *modes;
  while (m < end && strcmp(m->name, r->mode) != 0) m++;
  if (m == end)
    return tc_fail(c,
                   "mode must be \"nearest\", \"nearest-exact\", \"area\", \"linear\", \"bilinear\", \"bicubic\" or "
                   "\"trilinear\", not \"%s\"",
                   r->mode);
  if (m->ndim && m->ndim != input->ndim)
    return tc_fail(c, "mode \"%s\" needs an input of the shape {batch, channels, %s}, not %s", m->name,
                   tc_length_names(m->ndim - 2), tc_shape_text(input).s);
  if (r->has_corners && !m->ndim)
    return tc_fail(c, "align_corners means nothing in mode \"%s\"; leave it out", m->name);
  if (r->antialias && m->antialiased == m->plain)
    return tc_fail(c, "antialias needs the mode \"bilinear\" or \"bicubic\"");
  return m;
}

static bool check_request(tc_call *c, const tc_tensor *input, const tc_resizing *r) {
  if (input->ndim < 3 || input->ndim > 5)
    return tc_fail(
        c, "the input must have the shape {batch, channels, height, width}, or one length more or fewer, not %s",
        tc_shape_text(input).s);
  if (!r->size == !r->factor_count) return tc_fail(c, "needs either size or scale_factor, and not both");
  int count = r->size ? r->size->count : r->factor_count;
  if (count != 1 && count != input->ndim - 2)
    return tc_fail(c, "%s has %d values, but an input of shape %s has %d to resize after its batch and channels",
                   r->size ? "size" : "scale_factor", count, tc_shape_text(input).s, input->ndim - 2);
  return !(r->size && r->recompute_scale) || tc_fail(c, "recompute_scale_factor needs scale_factor, not size");
}

static bool plan_filter(tc_call *c, tc_filter_rule rule, const tc_resizing *r, int d, int64_t length, tc_filter *f) {
  double from = (double)length, factor = r->factor[r->factor_count > 1 ? d : 0];
  double to = r->size ? (double)r->size->at[r->size->count > 1 ? d : 0] : floor(from * factor);
  if (!(to >= 1 && to <= INT32_MAX))
    return tc_fail(c, "%s must give lengths from 1 to %d, but makes %" PRId64 " into %s",
                   r->size ? "size" : "scale_factor", INT32_MAX, length,
                   tc_scalar_text(fabs(to) < 0x1p53 ? tc_integer((int64_t)to) : tc_real(to)).s);
  double step = r->size || r->recompute_scale ? from / to : 1 / factor;
  if (r->align_corners) step = to > 1 ? (from - 1) / (to - 1) : 0;
  *f = tc_resizing_filter(rule, length, (int64_t)to, step, r->align_corners);
  return true;
}

tc_tensor *tc_interpolate(tc_call *c, tc_tensor *input, const tc_resizing *r) {
  const mode *m = input && check_request(c, input, r) ? find_mode(c, input, r) : NULL;
  if (!m || !tc_check_spatial(c, input, input->ndim - 2, false)) return NULL;
  if (input->dtype != TC_UINT8 && !tc_check_float(c, input)) return NULL;
  tc_filter_rule rule = r->antialias ? m->antialiased : m->plain;
  tc_filter filters[TC_MAX_SPATIAL];
  for (int d = 0; d < input->ndim - 2; d++)
    if (!plan_filter(c, rule, r, d, input->shape[2 + d], &filters[d])) return NULL;
  return tc_resample(c, input, rule, filters, r->widens ? tc_compute_dtype(input->dtype) : input->dtype);
}
