/* The resampling filter of each mode. A filter's scale is the distance between two results, in input elements. */
#include "ops/nn/interpolate.h"

#include "ops/nn/resample.h"
#include "ops/shape/views.h"

#include <inttypes.h>

static int64_t clamped(const tc_filter *f, double position) {
  int64_t last = f->axis.image - 1;
  return position < 0 ? 0 : position < (double)last ? (int64_t)position : last;
}

static int64_t one_tap(int64_t source, tc_tap *taps) { return tc_even_taps((tc_range){source, source + 1}, 1, taps); }

/* Which of two neighbours is the nearer depends on rounding, so both round in float32, as PyTorch does. */
static int64_t nearest_taps(const tc_filter *f, int64_t result, tc_tap *taps) {
  if (f->axis.output == 2 * f->axis.image) return one_tap(result / 2, taps);
  return one_tap(clamped(f, (float)result * (float)f->scale), taps);
}

static int64_t exact_nearest_taps(const tc_filter *f, int64_t result, tc_tap *taps) {
  return one_tap(clamped(f, (float)(((double)result + 0.5) * (float)f->scale)), taps);
}

static double source_of(const tc_filter *f, int64_t result) {
  return f->align_corners ? f->scale * (double)result : f->scale * ((double)result + 0.5) - 0.5;
}

/* A distance that only rounding keeps from being whole is made so, and its weight is then exactly 0 or 1. */
static double magnitude(double distance) {
  return fabs(fabs(distance - rint(distance)) < 1e-11 ? rint(distance) : distance);
}

static double triangle(double distance) { return fmax(1 - magnitude(distance), 0); }

/* Keys' cubic convolution kernel. */
static double cubic(double distance, double a) {
  double x = magnitude(distance);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

static double sharp_cubic(double distance) { return cubic(distance, -0.75); }
static double soft_cubic(double distance) { return cubic(distance, -0.5); }

/* The `reach` neighbours on each side. Past the edge, the edge repeats. */
static int64_t neighbour_taps(const tc_filter *f, double source, int reach, double (*weight)(double), tc_tap *taps) {
  for (int k = 1 - reach; taps && k <= reach; k++)
    *taps++ = (tc_tap){clamped(f, floor(source) + k), weight(source - floor(source) - k)};
  return 2 * reach;
}

static int64_t linear_taps(const tc_filter *f, int64_t result, tc_tap *taps) {
  return neighbour_taps(f, fmax(source_of(f, result), 0), 1, triangle, taps);
}

static int64_t cubic_taps(const tc_filter *f, int64_t result, tc_tap *taps) {
  return neighbour_taps(f, source_of(f, result), 2, sharp_cubic, taps);
}

/* The kernel widens by as much as the image shrinks. It stops at the edges, and its weights sum to 1. */
static int64_t widened_taps(const tc_filter *f, int64_t result, int reach, double (*weight)(double), tc_tap *taps) {
  double width = fmax(f->scale, 1), center = f->scale * ((double)result + 0.5), total = 0;
  int64_t first = clamped(f, center - reach * width + 0.5);
  int64_t count = clamped(f, center + reach * width - 0.5) + 1 - first;
  if (!taps) return count;
  for (int64_t k = 0; k < count; k++) {
    taps[k] = (tc_tap){first + k, weight(((double)(first + k) + 0.5 - center) / width)};
    total += taps[k].weight;
  }
  for (int64_t k = 0; total != 0 && k < count; k++) taps[k].weight /= total;
  return count;
}

static int64_t smooth_linear_taps(const tc_filter *f, int64_t result, tc_tap *taps) {
  return widened_taps(f, result, 1, triangle, taps);
}

static int64_t smooth_cubic_taps(const tc_filter *f, int64_t result, tc_tap *taps) {
  return widened_taps(f, result, 2, soft_cubic, taps);
}

typedef struct mode {
  const char *name;
  int ndim; /* of the input, for the modes that blend neighbours; the others take either */
  tc_tap_rule *plain, *antialiased;
} mode;

static const mode modes[] = {
    {"nearest", 0, nearest_taps, NULL},
    {"nearest-exact", 0, exact_nearest_taps, NULL},
    {"area", 0, tc_area_taps, NULL},
    {"linear", 3, linear_taps, NULL},
    {"bilinear", 4, linear_taps, smooth_linear_taps},
    {"bicubic", 4, cubic_taps, smooth_cubic_taps},
};

static const mode *find_mode(tc_call *c, const tc_tensor *input, const tc_resizing *r) {
  const mode *m = modes, *end = modes + sizeof modes / sizeof *modes;
  while (m < end && strcmp(m->name, r->mode) != 0) m++;
  if (m == end)
    return tc_fail(
        c, "mode must be \"nearest\", \"nearest-exact\", \"area\", \"linear\", \"bilinear\" or \"bicubic\", not \"%s\"",
        r->mode);
  if (m->ndim && m->ndim != input->ndim)
    return tc_fail(c, "mode \"%s\" needs an input of the shape {batch, channels, %s}, not %s", m->name,
                   m->ndim == 3 ? "length" : "height, width", tc_shape_text(input).s);
  if (r->has_corners && !m->ndim)
    return tc_fail(c, "align_corners means nothing in mode \"%s\"; leave it out", m->name);
  if (r->antialias && !m->antialiased) return tc_fail(c, "antialias needs the mode \"bilinear\" or \"bicubic\"");
  return m;
}

static bool check_request(tc_call *c, const tc_tensor *input, const tc_resizing *r) {
  if (input->ndim != 3 && input->ndim != 4)
    return tc_fail(
        c, "the input must have the shape {batch, channels, height, width} or {batch, channels, length}, not %s",
        tc_shape_text(input).s);
  if (!r->size == !r->factor_count) return tc_fail(c, "needs either size or scale_factor, and not both");
  int count = r->size ? r->size->count : r->factor_count;
  if (count != 1 && count != input->ndim - 2)
    return tc_fail(c, "%s has %d values, but an input of shape %s has %d to resize after its batch and channels",
                   r->size ? "size" : "scale_factor", count, tc_shape_text(input).s, input->ndim - 2);
  return !(r->size && r->recompute_scale) || tc_fail(c, "recompute_scale_factor needs scale_factor, not size");
}

static bool plan_filter(tc_call *c, const mode *m, const tc_resizing *r, int d, tc_filter *f) {
  double from = (double)f->axis.image, factor = r->factor[r->factor_count > 1 ? d : 0];
  double to = r->size ? (double)r->size->at[r->size->count > 1 ? d : 0] : floor(from * factor);
  if (!(to >= 1 && to <= INT32_MAX))
    return tc_fail(c, "%s must give lengths from 1 to %d, but makes %" PRId64 " into %s",
                   r->size ? "size" : "scale_factor", INT32_MAX, f->axis.image,
                   tc_scalar_text(fabs(to) < 0x1p53 ? tc_integer((int64_t)to) : tc_real(to)).s);
  f->axis.output = (int64_t)to;
  f->align_corners = r->align_corners;
  f->scale = r->size || r->recompute_scale ? from / to : 1 / factor;
  if (r->align_corners) f->scale = to > 1 ? (from - 1) / (to - 1) : 0;
  f->rule = r->antialias ? m->antialiased : m->plain;
  /* A length that stays is left alone. In PyTorch, only plain bicubic then still heeds a factor. */
  if (from == to && (f->rule != cubic_taps || f->scale == 1)) f->rule = NULL;
  return true;
}

tc_tensor *tc_interpolate(tc_call *c, tc_tensor *input, const tc_resizing *r) {
  const mode *m = input && check_request(c, input, r) ? find_mode(c, input, r) : NULL;
  if (!m) return NULL;
  int flat = input->ndim == 3;
  tc_tensor *images = flat ? tc_unsqueeze(c, input, 2) : input;
  if (!images || !tc_check_planes(c, input, 1)) return NULL;
  tc_filter filters[2] = {{.axis = {.image = images->shape[2], .output = 1}}, {.axis.image = images->shape[3]}};
  for (int d = flat; d < 2; d++)
    if (!plan_filter(c, m, r, d - flat, &filters[d])) return NULL;
  tc_tensor *y = tc_resample(c, images, filters);
  return flat ? tc_squeeze(c, y, &(tc_ints){1, {2}}) : y;
}
