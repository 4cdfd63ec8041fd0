/* Elementwise results that are computed when they are first needed, a whole chain in one pass: what tocha.fuse is built
   on.

   A deferred tensor has its shape, strides and history, but its storage holds a program and operands in place of
   elements. One exists only where a call with `defers` set has made it, and only such a call may be given one:
   all other code gets tensors through tc_computed. It has no views. */
#pragma once

#include "core/tensor.h"
#include "elementwise/program.h"

static inline bool tc_is_deferred(const tc_tensor *t) { return t->storage->deferred; }

/* Computes those of the tensors that are deferred, together where they can be. Any may be NULL. */
bool tc_compute_deferred(tc_call *c, int count, tc_tensor *const *tensors);

static inline tc_tensor *tc_computed(tc_call *c, tc_tensor *t) {
  return !t || !tc_is_deferred(t) || tc_compute_deferred(c, 1, &t) ? t : NULL;
}

/* For a call that may defer, before it does anything else with its operands. */
static inline bool tc_stop_deferring(tc_call *c, int count, tc_tensor *const *operands) {
  if (!c->defers) return true;
  c->defers = false;
  return tc_compute_deferred(c, count, operands);
}

/* A tensor for tc_defer to fill: of that shape, and with the order of strides of `like` unless that is NULL. */
tc_tensor *tc_deferred_result(tc_call *c, int ndim, const int64_t *shape, const tc_tensor *like, tc_dtype dtype,
                              tc_device device);

/* tc_map, now or later, for a static program of one output. `recorded` leaves room in the chain for its gradient. */
bool tc_defer(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands, bool recorded);

/* The compute type in which a step continues t's chain; TC_NO_DTYPE when there is none to continue. */
tc_dtype tc_chain_dtype(const tc_tensor *t);

/* Must precede a write to t. Deferred tensors that have yet to read its storage get a copy of what they need. */
bool tc_spare_readers(tc_call *c, tc_storage *s);
static inline bool tc_before_write(tc_call *c, const tc_tensor *t) {
  return !t->storage->readers || tc_spare_readers(c, t->storage);
}
