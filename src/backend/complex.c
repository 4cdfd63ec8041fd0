/* Maps, copies, sums and selections of complex tensors, as those of their parts. */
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

/* A complex64 moves whole as an int64. */
static tc_tensor bits_header(const tc_tensor *t) {
  tc_tensor header = *t;
  header.dtype = TC_INT64;
  return header;
}

/* Whether the pairs of all the complex operands form runs, and the real operands are numbers. */
static bool run_as_pairs(int count, tc_tensor *const *operands) {
  const tc_tensor *out = operands[0];
  if (!tc_is_complex(out->dtype) || out->ndim == 0 || out->ndim == TC_MAX_DIMS) return false;
  int order[TC_MAX_DIMS];
  tc_stride_order(out, order);
  for (int k = 0; k < count; k++) {
    const tc_tensor *t = operands[k];
    int d = order[0] + t->ndim - out->ndim;
    if (tc_is_complex(t->dtype) ? d < 0 || t->shape[d] != out->shape[order[0]] || t->stride[d] != 1 : t->ndim > 0)
      return false;
  }
  return true;
}

bool tc_map_complex(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands,
                    unsigned conjugated) {
  int count = 1 + program->input_count, used = 0;
  tc_complex_inputs inputs = {.conjugated = conjugated};
  for (int k = 1; k < count; k++) inputs.complex |= (unsigned)tc_is_complex(operands[k]->dtype) << (k - 1);
  bool as_pairs =
      !(inputs.complex & conjugated) && tc_is_partwise(program, inputs.complex) && run_as_pairs(count, operands);
  tc_tensor headers[2 * (1 + TC_VARIABLE_COUNT)], *parts[2 * (1 + TC_VARIABLE_COUNT)];
  for (int k = 0; k < count; k++) {
    const tc_tensor *t = operands[k];
    for (int part = 0; part < (tc_is_complex(t->dtype) && !as_pairs ? 2 : 1); part++, used++) {
      headers[used] = !tc_is_complex(t->dtype) ? *t : as_pairs ? tc_pairs_header(t) : tc_part_header(t, part);
      parts[used] = &headers[used];
    }
  }
  tc_dtype result = operands[0]->dtype;
  tc_complex_output output = tc_is_complex(result) ? TC_BOTH_PARTS : result == TC_BOOL ? TC_TRUTH : TC_REAL_PART;
  tc_program lowered;
  if (!as_pairs && !tc_lower_complex(&lowered, program, inputs, output))
    return tc_fail(c, "not defined for complex numbers");
  return tc_map(c, as_pairs ? program : &lowered, tc_real_dtype(compute), parts, NULL);
}

bool tc_copy_complex(tc_call *c, tc_tensor *target, tc_tensor *source) {
  if (!tc_check_keeps_imaginary(c, source->dtype, target->dtype)) return false;
  if (target->dtype == source->dtype && target->device == source->device && target->ndim < TC_MAX_DIMS) {
    tc_tensor (*header)(const tc_tensor *) = target->dtype == TC_COMPLEX64 ? bits_header : tc_pairs_header;
    tc_tensor to = header(target), from = header(source);
    return tc_copy_elements(c, &to, &from);
  }
  tc_dtype compute = target->dtype == TC_BOOL ? source->dtype : target->dtype;
  return tc_map_complex(c, tc_program_copy(), compute, (tc_tensor *[]){target, source}, 0);
}

bool tc_fill_complex(tc_call *c, tc_tensor *target, tc_scalar value) {
  if (target->dtype == TC_COMPLEX64) {
    int64_t bits;
    float parts[2];
    tc_scalar_store(parts, TC_COMPLEX64, value);
    memcpy(&bits, parts, sizeof bits);
    tc_tensor whole = bits_header(target);
    return tc_fill_elements(c, &whole, tc_integer(bits));
  }
  tc_scope scope = tc_scope_open(c);
  tc_tensor *number = tc_number(c, value);
  bool done = number && tc_map_complex(c, tc_program_copy(), target->dtype, (tc_tensor *[]){target, number}, 0);
  tc_scope_close(c, scope, NULL);
  return done;
}

bool tc_sum_complex(tc_call *c, tc_tensor *input, tc_tensor *out, int64_t divisor) {
  if (input->ndim == TC_MAX_DIMS) return tc_fail(c, "takes complex tensors of at most %d dimensions", TC_MAX_DIMS - 1);
  tc_tensor terms = tc_pairs_header(input), sums = tc_pairs_header(out);
  return tc_reduce(c, TC_SUM, &terms, &sums, NULL, divisor);
}

bool tc_select_complex(tc_call *c, const tc_selection *s, tc_tensor *dense, bool scatter, bool accumulate) {
  bool whole = dense->dtype == TC_COMPLEX64 && !accumulate;
  for (int part = 0; part < (whole ? 1 : 2); part++) {
    tc_tensor values = whole ? bits_header(dense) : tc_part_header(dense, part);
    tc_tensor first = whole ? bits_header(s->first) : tc_part_header(s->first, part);
    tc_selection places = {&first, s->positions, s->condition, s->limit, whole ? s->step : 2 * s->step};
    if (!(scatter ? tc_scatter_elements(c, &places, &values, accumulate) : tc_gather_elements(c, &values, &places)))
      return false;
  }
  return true;
}
