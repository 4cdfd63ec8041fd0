/* Real headers over complex elements, and the real map that does the work of a complex one. */
#include "backend/complex.h"

#include "core/layout.h"
#include "elementwise/complex.h"

tc_tensor tc_part_header(const tc_tensor *t, int part) {
  tc_tensor header = *t;
  header.dtype = tc_real_dtype(t->dtype);
  header.offset = 2 * t->offset + part;
  for (int d = 0; d < t->ndim; d++) header.stride[d] *= 2;
  return header;
}

tc_tensor tc_pairs_header(const tc_tensor *t) {
  tc_tensor header = tc_part_header(t, 0);
  header.shape[header.ndim] = 2;
  header.stride[header.ndim++] = 1;
  header.numel *= 2;
  return header;
}

tc_tensor tc_bits_header(const tc_tensor *t) {
  tc_tensor header = *t;
  header.dtype = TC_INT64;
  return header;
}

/* Whether the pairs of all the complex operands form runs, along which the real operands are constant. */
static bool run_as_pairs(int count, tc_tensor *const *operands) {
  const tc_tensor *out = operands[0];
  if (!tc_is_complex(out->dtype) || out->ndim == 0 || out->ndim == TC_MAX_DIMS) return false;
  int order[TC_MAX_DIMS];
  tc_stride_order(out, order);
  for (int k = 0; k < count; k++) {
    const tc_tensor *t = operands[k];
    int d = order[0] + t->ndim - out->ndim;
    bool is_run = d >= 0 && t->shape[d] == out->shape[order[0]] && t->stride[d] == 1;
    if (tc_is_complex(t->dtype) ? !is_run : d >= 0 && t->shape[d] > 1) return false;
  }
  return true;
}

bool tc_split_map(tc_real_map *map, const tc_program *program, tc_tensor *const *operands, unsigned conjugated) {
  int count = 1 + program->input_count, used = 0;
  tc_complex_inputs inputs = {.conjugated = conjugated};
  for (int k = 1; k < count; k++) inputs.complex |= (unsigned)tc_is_complex(operands[k]->dtype) << (k - 1);
  bool as_pairs =
      !(inputs.complex & conjugated) && tc_is_partwise(program, inputs.complex) && run_as_pairs(count, operands);
  for (int k = 0; k < count; k++) {
    const tc_tensor *t = operands[k];
    for (int part = 0; part < (tc_is_complex(t->dtype) && !as_pairs ? 2 : 1); part++, used++) {
      map->headers[used] = !tc_is_complex(t->dtype) ? *t : as_pairs ? tc_pairs_header(t) : tc_part_header(t, part);
      tc_tensor *header = &map->headers[used];
      if (as_pairs && !tc_is_complex(t->dtype) && t->ndim)
        header->shape[t->ndim] = 1, header->stride[header->ndim++] = 0;
      map->operands[used] = header;
    }
  }
  tc_dtype result = operands[0]->dtype;
  tc_complex_output output = tc_is_complex(result) ? TC_BOTH_PARTS : result == TC_BOOL ? TC_TRUTH : TC_REAL_PART;
  map->program = as_pairs ? program : &map->lowered;
  return as_pairs || tc_lower_complex(&map->lowered, program, inputs, output);
}
