/* How complex tensors reach a backend, which knows only real ones: as their parts. */
#pragma once

#include "core/tensor.h"
#include "elementwise/program.h"

/* Each gives a header for a real tensor over t's elements, which holds no reference and serves only in a job. The
   first is t's real parts, or with 1 its imaginary parts. The second has both, along a new last dimension. The third
   lets a complex64 move whole, as an int64. */
tc_tensor tc_part_header(const tc_tensor *t, int part);
tc_tensor tc_pairs_header(const tc_tensor *t);
tc_tensor tc_bits_header(const tc_tensor *t);

typedef struct tc_real_map {
  const tc_program *program;
  tc_tensor *operands[2 * (1 + TC_VARIABLE_COUNT)];
  /* What those two point to. */
  tc_program lowered;
  tc_tensor headers[2 * (1 + TC_VARIABLE_COUNT)];
} tc_real_map;

/* For tc_map_complex. False when a step is not defined for complex numbers. */
bool tc_split_map(tc_real_map *map, const tc_program *program, tc_tensor *const *operands, unsigned conjugated);

static inline bool tc_check_keeps_imaginary(tc_call *c, tc_dtype from, tc_dtype to) {
  return !tc_is_complex(from) || tc_is_complex(to) || to == TC_BOOL ||
         tc_fail(c, "%s has no room for the imaginary parts of %s; take .real, or :abs()", tc_dtype_name(to),
                 tc_dtype_name(from));
}
