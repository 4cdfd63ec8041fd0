/* Runs a backend's primitives over tensors. The caller has checked shapes, devices and overlap; nothing is recorded. */
#pragma once

#include "backend/backend.h"

/* A 0-d tensor on the CPU counts as a number: it works beside tensors on any device. */
static inline bool tc_is_host_scalar(const tc_tensor *t) { return t->ndim == 0 && t->device == TC_CPU; }

/* Operands are the outputs, which give the shape and the device, then the inputs.
   Nothing is written unless every element of `divisor`, if there is one, is other than zero. */
bool tc_map(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands, tc_tensor *divisor);

/* tc_map in a complex compute type, for one output. A real output gets the real part of the result. The inputs whose
   bits are in `conjugated` are read as their conjugates. */
bool tc_map_complex(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands,
                    unsigned conjugated);

/* tc_map for one operation, where the result and the inputs have one shape and are all float32 or all float64, but for
   inputs that are numbers. */
bool tc_map_alike(tc_call *c, tc_op_id op, tc_tensor *const *operands);

/* Broadcasts, casts and crosses devices. */
bool tc_copy_elements(tc_call *c, tc_tensor *target, tc_tensor *source);
/* The same, and tc_copy_of in t's order of strides, where a copy between devices may overlap other work. */
bool tc_copy_elements_later(tc_call *c, tc_tensor *target, tc_tensor *source);
tc_tensor *tc_copy_later(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_device device);
bool tc_fill_elements(tc_call *c, tc_tensor *target, tc_scalar value);
/* A new tensor with t's values, contiguous or in t's order of strides. */
tc_tensor *tc_copy_of(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_device device, tc_order order);
/* t's values where the host can read them in row-major order: t itself when that is so already. */
tc_tensor *tc_on_host(tc_call *c, tc_tensor *t);
/* One element, `offset` elements of storage past the first. */
bool tc_read_element(tc_call *c, const tc_tensor *t, int64_t offset, tc_scalar *value);

bool tc_check(tc_call *c, tc_tensor *t, tc_condition condition, int64_t limit);

/* `out`, and `positions` unless it is NULL, have the input's shape with a 1 for each dimension that is reduced. */
bool tc_reduce(tc_call *c, tc_reducer reducer, tc_tensor *input, tc_tensor *out, tc_tensor *positions, int64_t divisor);
/* The same with a prologue, whose results are never stored: see tc_reduce_job. */
bool tc_reduce_mapped(tc_call *c, tc_reducer reducer, tc_op_id op, tc_tensor *input, tc_tensor *out);

/* Elements picked by int64 positions: element i is first[i], moved by (position i's distance from the first) * step.
   `first` and `positions` broadcast to the dense tensor's shape. */
typedef struct tc_selection {
  tc_tensor *first, *positions;
  tc_condition condition;
  int64_t limit, step;
} tc_selection;

bool tc_gather_elements(tc_call *c, tc_tensor *dense, const tc_selection *from);
bool tc_scatter_elements(tc_call *c, const tc_selection *to, tc_tensor *dense, bool accumulate);
/* For the reducers and the dtypes that tc_index_job lists. */
bool tc_reduce_into_elements(tc_call *c, tc_reducer reducer, const tc_selection *to, tc_tensor *dense);

/* `out` is dense, and is filled in memory order. */
bool tc_generate(tc_call *c, tc_tensor *out, const tc_generate_params *params);
