/* The views between complex tensors and real ones, the joining of parts, and the conjugate. */
#include "ops/basic/complex_parts.h"

#include "backend/complex.h"
#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

#include <string.h>

static tc_tensor *reinterpret_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return (tc_is_complex(tc_input_slot(node, input)->dtype) ? tc_as_complex : tc_view_as_real)(c, g[0]);
}

static tc_tensor *reinterpret(tc_call *c, tc_tensor *t, const tc_window *w) {
  return tc_record(c, tc_new_view_as(c, t, w), &(tc_recipe){.gradient = reinterpret_gradient, TC_INPUTS(t)});
}

static bool check_complex(tc_call *c, const tc_tensor *t) {
  return t && (tc_is_complex(t->dtype) || tc_fail(c, "needs a complex tensor, not %s", tc_dtype_name(t->dtype)));
}

tc_tensor *tc_view_as_real(tc_call *c, tc_tensor *t) {
  if (!check_complex(c, t) || !tc_check_ndim(c, t->ndim + 1)) return NULL;
  tc_tensor pairs = tc_pairs_header(t);
  tc_window w = {.shape = tc_shape_of(&pairs), .offset = pairs.offset};
  memcpy(w.stride, pairs.stride, (size_t)pairs.ndim * sizeof *w.stride);
  return tc_count_elements(c, pairs.ndim, pairs.shape) < 0 ? NULL : reinterpret(c, t, &w);
}

static bool check_pairs(tc_call *c, const tc_tensor *t) {
  if (!t) return false;
  if (t->dtype != TC_FLOAT32 && t->dtype != TC_FLOAT64)
    return tc_fail(c, "the parts of complex numbers are float32 or float64, not %s; convert with :float()",
                   tc_dtype_name(t->dtype));
  return (t->ndim && t->shape[t->ndim - 1] == 2) ||
         tc_fail(c, "needs a last size of 2, not shape %s", tc_shape_text(t).s);
}

/* A host program's memory may be aligned for one part alone. */
static bool lies_in_pairs(const tc_tensor *t) {
  int64_t odd = t->offset | (t->stride[t->ndim - 1] != 1);
  for (int d = 0; d < t->ndim - 1; d++) odd |= t->shape[d] > 1 ? t->stride[d] : 0;
  bool is_aligned = !t->storage->exposed || (uintptr_t)tc_data(t) % (2 * tc_dtype_size(t->dtype)) == 0;
  return t->numel == 0 || (odd % 2 == 0 && is_aligned && !t->storage->channels);
}

tc_tensor *tc_view_as_complex(tc_call *c, tc_tensor *t) {
  if (!check_pairs(c, t)) return NULL;
  if (!lies_in_pairs(t))
    return tc_fail(c,
                   "the parts of each complex number must lie side by side, from an even offset, but shape %s has "
                   "strides %s; make it :contiguous(), or use tocha.complex",
                   tc_shape_text(t).s, tc_sizes_text(t->ndim, t->stride).s);
  tc_window w = {.shape = tc_shape_of(t), .offset = t->offset / 2, .is_complex = true};
  w.shape.count--;
  for (int d = 0; d < w.shape.count; d++) w.stride[d] = t->stride[d] / 2;
  return reinterpret(c, t, &w);
}

tc_tensor *tc_as_complex(tc_call *c, tc_tensor *t) {
  return check_pairs(c, t) ? tc_view_as_complex(c, lies_in_pairs(t) ? t : tc_contiguous_copy(c, t)) : NULL;
}

tc_tensor *tc_real_part(tc_call *c, tc_tensor *t) {
  return t && tc_is_complex(t->dtype) ? tc_select(c, tc_view_as_real(c, t), -1, 0) : t;
}

tc_tensor *tc_imag_part(tc_call *c, tc_tensor *t) { return tc_select(c, tc_view_as_real(c, t), -1, 1); }

tc_tensor *tc_complex_of(tc_call *c, tc_tensor *real, tc_tensor *imag) {
  if (!real || !imag) return NULL;
  tc_tensor *parts[] = {real, imag};
  tc_device device = tc_common_device(c, 2, parts);
  tc_dtype dtype = tc_common_dtype(c, 2, parts);
  tc_ints shape = tc_shape_of(real);
  if (device == TC_NO_DEVICE) return NULL;
  if (!tc_broadcast_with(&shape, imag->ndim, imag->shape))
    return tc_fail(c, "shapes %s and %s do not broadcast", tc_shape_text(real).s, tc_shape_text(imag).s);
  dtype = tc_real_dtype(tc_complex_dtype(tc_is_float(dtype) ? dtype : c->state->default_dtype));
  for (int k = 0; k < 2; k++) parts[k] = tc_expand(c, tc_to(c, parts[k], device, dtype), &shape);
  return tc_view_as_complex(c, tc_stack(c, 2, parts, -1));
}

static tc_tensor *conj_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)node, (void)input;
  return tc_conj(c, g[0]);
}

tc_tensor *tc_conj(tc_call *c, tc_tensor *t) {
  if (!t || !tc_is_complex(t->dtype)) return t;
  tc_tensor *y = tc_empty_like(c, t, t->dtype, t->device);
  if (!y || !tc_map_complex(c, tc_program_copy(), t->dtype, (tc_tensor *[]){y, t}, 1)) return NULL;
  return tc_record(c, y, &(tc_recipe){.gradient = conj_gradient, TC_INPUTS(t)});
}
