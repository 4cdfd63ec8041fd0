/* Each shuffle splits dimensions, copies them in another order, and joins them again. */
#include "ops/spatial/shuffle.h"

#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/shape/views.h"

#include <inttypes.h>

static tc_tensor *rearranged(tc_call *c, tc_tensor *t, tc_ints split, tc_ints order, const tc_ints *joined) {
  return tc_view(c, tc_contiguous_copy(c, tc_permute(c, tc_reshape(c, t, &split), &order)), joined);
}

static bool check_pixels(tc_call *c, const tc_tensor *input, const char *name, int64_t factor) {
  if (input->ndim < 3)
    return tc_fail(c, "the input must have the shape {..., channels, height, width}, not %s", tc_shape_text(input).s);
  if (factor < 1 || factor > INT32_MAX)
    return tc_fail(c, "%s must be from 1 to %d, not %" PRId64, name, INT32_MAX, factor);
  return true;
}

/* Fails if the product is too large, which it can be for an empty tensor. */
static int64_t times(tc_call *c, int64_t a, int64_t b) { return tc_count_elements(c, 2, (int64_t[]){a, b}); }

tc_tensor *tc_pixel_shuffle(tc_call *c, tc_tensor *input, int64_t factor) {
  if (!input || !check_pixels(c, input, "upscale_factor", factor)) return NULL;
  tc_ints shape = tc_shape_of(input);
  int64_t *last = &shape.at[shape.count - 3], height = last[1], width = last[2];
  if (last[0] % (factor * factor) != 0)
    return tc_fail(c, "the square of upscale_factor, %" PRId64 ", must divide the channels of the input of shape %s",
                   factor * factor, tc_shape_text(input).s);
  last[0] /= factor * factor;
  last[1] = times(c, height, factor);
  last[2] = times(c, width, factor);
  tc_ints split = {5, {tc_count_elements(c, shape.count - 2, shape.at), factor, factor, height, width}};
  return c->failed ? NULL : rearranged(c, input, split, (tc_ints){5, {0, 3, 1, 4, 2}}, &shape);
}

tc_tensor *tc_pixel_unshuffle(tc_call *c, tc_tensor *input, int64_t factor) {
  if (!input || !check_pixels(c, input, "downscale_factor", factor)) return NULL;
  tc_ints shape = tc_shape_of(input);
  int64_t *last = &shape.at[shape.count - 3];
  if (last[1] % factor != 0 || last[2] % factor != 0)
    return tc_fail(c, "downscale_factor, %" PRId64 ", must divide the height and the width of the input of shape %s",
                   factor, tc_shape_text(input).s);
  last[1] /= factor;
  last[2] /= factor;
  tc_ints split = {5, {tc_count_elements(c, shape.count - 2, shape.at), last[1], factor, last[2], factor}};
  last[0] = times(c, last[0], factor * factor);
  return c->failed ? NULL : rearranged(c, input, split, (tc_ints){5, {0, 2, 4, 1, 3}}, &shape);
}

tc_tensor *tc_channel_shuffle(tc_call *c, tc_tensor *input, int64_t groups) {
  if (!input) return NULL;
  if (input->ndim < 3)
    return tc_fail(c, "the input must have the shape {batch, channels, length, ...}, not %s", tc_shape_text(input).s);
  if (groups < 1 || input->shape[1] % groups != 0)
    return tc_fail(c, "groups must be positive and divide the channels of the input of shape %s, but is %" PRId64,
                   tc_shape_text(input).s, groups);
  tc_ints shape = tc_shape_of(input);
  tc_ints split = {4, {shape.at[0], groups, shape.at[1] / groups, tc_count_elements(c, shape.count - 2, shape.at + 2)}};
  return c->failed ? NULL : rearranged(c, input, split, (tc_ints){4, {0, 2, 1, 3}}, &shape);
}
