/* Tensors over memory that belongs to a host program. */
#pragma once

#include "core/tensor.h"

typedef struct tc_host_memory {
  char *data;
  tc_dtype dtype;
  tc_device device;
  int ndim;
  const int64_t *shape, *stride; /* no strides means contiguous */
  bool read_only;
  bool waits; /* for the GPU, before the memory goes back */
} tc_host_memory;

/* How memory goes back to its owner. Whoever takes over the duty to call `release` sets it to NULL. */
typedef struct tc_lender {
  void (*release)(void *context);
  void *context;
} tc_lender;

/* Fails unless a tensor can have this many dimensions, and there are sizes for them. */
bool tc_check_rank(tc_call *c, int ndim, const int64_t *shape);

tc_tensor *tc_borrow(tc_call *c, const tc_host_memory *memory, tc_lender *lender);

/* For a state that has no tensors left: gives back what it held through handles that Lua never finalized. */
void tc_return_borrowed(const tc_state *state);
