/* repeat, repeat_interleave, flip and roll. */
#include "ops/shape/repeat.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/reduce/scan.h"
#include "ops/shape/pad.h"
#include "ops/shape/views.h"

#include <inttypes.h>

/* Multiplies a size by a count of repeats. */
static bool grow(tc_call *c, int64_t *size, int64_t times) {
  if (times < 0) return tc_fail(c, "cannot repeat %" PRId64 " times", times);
  return !__builtin_mul_overflow(*size, times, size) || tc_fail(c, "the result is too large for any memory");
}

/* t, with each run of `inner` elements repeated, as a tensor of three dimensions. */
static tc_tensor *repeat_runs(tc_call *c, tc_tensor *t, int64_t inner, int64_t times) {
  if (!t) return NULL;
  int64_t outer = inner ? t->numel / inner : 0;
  tc_tensor *runs = tc_reshape(c, t, &(tc_ints){3, {outer, 1, inner}});
  return tc_contiguous(c, tc_expand(c, runs, &(tc_ints){3, {outer, times, inner}}));
}

enum { MOST_REPEATED = (TC_MAX_DIMS - 1) / 2 };

/* The same for nested runs, the innermost first, each of so many of the one before it. t is not empty. */
static tc_tensor *repeat_blocks(tc_call *c, tc_tensor *t, const tc_ints *sizes, const tc_ints *times) {
  tc_ints once = {2 * sizes->count + 1, {-1}}, repeated = once;
  for (int i = 0, d = once.count - 1; i < sizes->count; i++, d -= 2) {
    once.at[d] = repeated.at[d] = sizes->at[i];
    once.at[d - 1] = 1;
    repeated.at[d - 1] = times->at[i];
  }
  return tc_contiguous(c, tc_expand(c, tc_reshape(c, t, &once), &repeated));
}

/* The result of steps that may have left t's own elements, as a copy of that shape. */
static tc_tensor *as_copy(tc_call *c, tc_tensor *result, const tc_tensor *t, const tc_ints *shape) {
  return tc_reshape(c, result && result->storage == t->storage ? tc_clone(c, result) : result, shape);
}

tc_tensor *tc_tile_copies(tc_call *c, tc_tensor *t, const tc_ints *times) {
  if (!t) return NULL;
  tc_ints shape = {.count = t->ndim > times->count ? t->ndim : times->count};
  for (int back = 1; back <= shape.count; back++) {
    int64_t *size = &shape.at[shape.count - back];
    *size = back <= t->ndim ? t->shape[t->ndim - back] : 1;
    if (back <= times->count && !grow(c, size, times->at[times->count - back])) return NULL;
  }
  int64_t numel = tc_count_elements(c, shape.count, shape.at), inner = 1;
  if (numel <= 0) return numel < 0 ? NULL : as_copy(c, repeat_runs(c, t, t->numel, 0), t, &shape);
  /* One pass copies a view with a broadcast dimension before each that is repeated, for as many as a view has room. */
  tc_tensor *result = t;
  tc_ints sizes = {0}, copies = {0};
  for (int back = 1; result && back <= shape.count; back++) {
    int64_t count = back <= times->count ? times->at[times->count - back] : 1;
    inner *= shape.at[shape.count - back] / count;
    if (count > 1) {
      sizes.at[sizes.count++] = inner;
      copies.at[copies.count++] = count;
      inner = 1;
    }
    if (sizes.count == MOST_REPEATED || (sizes.count && back == shape.count)) {
      result = repeat_blocks(c, result, &sizes, &copies);
      for (int i = 0; i < sizes.count; i++) inner *= sizes.at[i] * copies.at[i];
      sizes.count = copies.count = 0;
    }
  }
  return as_copy(c, result, t, &shape);
}

static tc_tensor *repeat_slices(tc_call *c, tc_tensor *t, int dim, int64_t times) {
  tc_ints shape = tc_shape_of(t);
  if (!grow(c, &shape.at[dim], times)) return NULL;
  int64_t inner = 1;
  for (int d = dim + 1; d < t->ndim; d++) inner *= t->shape[d];
  return as_copy(c, repeat_runs(c, t, inner, t->numel ? times : 0), t, &shape);
}

static bool read_integer(tc_call *c, const tc_tensor *t, int64_t offset, int64_t *integer) {
  tc_scalar value;
  if (!t || !tc_read_element(c, t, offset, &value)) return false;
  *integer = value.integer;
  return true;
}

/* Neither a negative count nor an overflow may hide in their sum. */
static bool check_repeats(tc_call *c, tc_tensor *repeats) {
  tc_scalar min, max;
  int64_t size = repeats->numel;
  return tc_find_bounds(c, repeats, &min, &max) && grow(c, &size, min.integer < 0 ? min.integer : max.integer) &&
         tc_count_elements(c, 1, &max.integer) >= 0;
}

/* Each position, as often as `repeats` says: 1, plus the number of runs that have ended before that place. */
static tc_tensor *repeated_positions(tc_call *c, tc_tensor *repeats) {
  tc_tensor *ends = tc_cumsum(c, repeats, 0, TC_INT64);
  int64_t total;
  if (!ends || !check_repeats(c, repeats) || !read_integer(c, ends, ends->numel - 1, &total)) return NULL;
  tc_tensor *one = tc_int(c, 1), *ended = tc_zeros(c, 1, (int64_t[]){total + 1}, TC_INT64, repeats->device);
  ended = tc_scatter_add(c, ended, 0, TC_APPLY_(c, add, ends, one), one, true);
  return TC_APPLY_(c, add, tc_cumsum(c, tc_narrow(c, ended, 0, 0, total), 0, TC_INT64), one);
}

tc_tensor *tc_repeat_interleave(tc_call *c, tc_tensor *t, tc_tensor *repeats, int64_t dim) {
  int d = repeats ? tc_existing_dim(c, t, dim) : -1;
  if (d < 0 || !tc_check_integers(c, "repeats", repeats)) return NULL;
  if (repeats->ndim > 1 || (repeats->numel != 1 && repeats->numel != t->shape[d]))
    return tc_fail(c, "repeats has shape %s, but dimension %d of shape %s needs one count, or one for each slice",
                   tc_shape_text(repeats).s, d + 1, tc_shape_text(t).s);
  if (repeats->device != TC_CPU && !tc_check_same_device(c, t->device, repeats->device)) return NULL;
  if (repeats->numel > 1) return tc_index_select(c, t, d, repeated_positions(c, repeats));
  int64_t times = 0;
  return repeats->numel == 0 || read_integer(c, repeats, 0, &times) ? repeat_slices(c, t, d, times) : NULL;
}

tc_tensor *tc_repeat_positions(tc_call *c, tc_tensor *repeats) {
  if (!repeats) return NULL;
  if (repeats->ndim != 1) return tc_fail(c, "repeats alone must be a vector, not shape %s", tc_shape_text(repeats).s);
  tc_tensor *positions = tc_repeat_interleave(c, tc_positions(c, repeats->numel, repeats->device), repeats, 0);
  return tc_cast(c, positions, repeats->dtype == TC_INT32 ? TC_INT32 : TC_INT64);
}

static tc_gradient_fn flip_gradient;

/* Copies a view that walks backwards. No other tensor has a negative stride, so only that copy may see it. */
static tc_tensor *flip(tc_call *c, tc_tensor *t, int dims) {
  tc_tensor *backwards = tc_alias(c, t), *out = tc_empty_like(c, t, t->dtype, t->device);
  if (!backwards || !out) return NULL;
  for (int d = 0; t->numel && d < t->ndim; d++) {
    if (!(dims >> d & 1)) continue;
    backwards->offset += (t->shape[d] - 1) * t->stride[d];
    backwards->stride[d] = -t->stride[d];
  }
  if (!tc_copy_elements(c, out, backwards)) return NULL;
  return tc_record(c, out, &(tc_recipe){.gradient = flip_gradient, TC_INPUTS(t), TC_DATA(dims)});
}

static tc_tensor *flip_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  return flip(c, g[0], *(const int *)node->data);
}

tc_tensor *tc_flip(tc_call *c, tc_tensor *t, const tc_ints *dims) {
  int flipped = t ? tc_wrap_dims(c, dims, t->ndim) : -1;
  return flipped < 0 ? NULL : flip(c, t, flipped);
}

static tc_tensor *roll_along(tc_call *c, tc_tensor *t, const tc_ints *shifts, const tc_ints *dims) {
  if (!t) return NULL;
  tc_ints each = {.count = t->ndim};
  for (int i = 0; i < dims->count; i++) {
    int d = tc_wrap_dim(c, dims->at[i], t->ndim);
    if (d < 0) return NULL;
    if (t->numel > 1) each.at[d] = (each.at[d] + shifts->at[i] % t->shape[d] + t->shape[d]) % t->shape[d];
  }
  return tc_roll_each(c, t, &each);
}

tc_tensor *tc_roll(tc_call *c, tc_tensor *t, const tc_ints *shifts, const tc_ints *dims) {
  if (!t) return NULL;
  if (shifts->count != (dims->count ? dims->count : 1))
    return tc_fail(c, "needs a shift for each of dims, or one shift and no dims, not %d and %d", shifts->count,
                   dims->count);
  if (dims->count) return roll_along(c, t, shifts, dims);
  tc_ints shape = tc_shape_of(t);
  return tc_reshape(c, roll_along(c, tc_flatten(c, t, 0, -1), shifts, &(tc_ints){1, {0}}), &shape);
}

tc_tensor *tc_rot90(tc_call *c, tc_tensor *t, int64_t turns, const tc_ints *dims) {
  if (dims->count != 2) return tc_fail(c, "dims must name 2 dimensions, not %d", dims->count);
  if (!t || tc_wrap_dims(c, dims, t->ndim) < 0) return NULL;
  if (turns % 2 == 0) return turns % 4 ? tc_flip(c, t, dims) : tc_clone(c, t);
  tc_ints reversed = {1, {dims->at[(turns & 3) == 1]}};
  return tc_transpose(c, tc_flip(c, t, &reversed), dims->at[0], dims->at[1]);
}
