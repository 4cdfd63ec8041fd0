/* How complex tensors reach a backend, which knows only real ones: as their parts. compute.c sends them here. */
#pragma once

#include "backend/compute.h"

/* Each gives a header for a real tensor over t's elements, which holds no reference and serves only in a job. The
   first is t's real parts, or with 1 its imaginary parts. The second has both, along a new last dimension. */
tc_tensor tc_part_header(const tc_tensor *t, int part);
tc_tensor tc_pairs_header(const tc_tensor *t);

/* tc_map in a complex compute type, for one output. A real output gets the real part of the result. The inputs whose
   bits are in `conjugated` are read as their conjugates. */
bool tc_map_complex(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands,
                    unsigned conjugated);

static inline bool tc_check_keeps_imaginary(tc_call *c, tc_dtype from, tc_dtype to) {
  return !tc_is_complex(from) || tc_is_complex(to) || to == TC_BOOL ||
         tc_fail(c, "%s has no room for the imaginary parts of %s; take .real, or :abs()", tc_dtype_name(to),
                 tc_dtype_name(from));
}

/* On one device, where either is complex. It refuses to drop imaginary parts. */
bool tc_copy_complex(tc_call *c, tc_tensor *target, tc_tensor *source);
bool tc_fill_complex(tc_call *c, tc_tensor *target, tc_scalar value);
bool tc_sum_complex(tc_call *c, tc_tensor *input, tc_tensor *out, int64_t divisor);
/* Gathers into `dense`, or scatters from it. */
bool tc_select_complex(tc_call *c, const tc_selection *s, tc_tensor *dense, bool scatter, bool accumulate);
