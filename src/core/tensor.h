/* Making tensors, and their lifetime: references, and the scopes in which a call holds its temporaries. */
#pragma once

#include "core/tensor_header.h"

static inline tc_tensor *tc_retain(tc_tensor *t) {
  t->references++;
  return t;
}

void tc_destroy(tc_tensor *t);
static inline void tc_release(tc_tensor *t) {
  if (t && --t->references == 0) tc_destroy(t);
}

/* Takes over one reference to t, and returns t. */
tc_tensor *tc_hold_more(tc_call *c, tc_tensor *t);
static inline tc_tensor *tc_hold(tc_call *c, tc_tensor *t) {
  return c->held_count < c->held_capacity ? c->held[c->held_count++] = t : tc_hold_more(c, t);
}

/* Scopes nest. Closing one lets go of what was held since it opened, except `keep`, which may be NULL. */
typedef size_t tc_scope;
static inline tc_scope tc_scope_open(const tc_call *c) { return c->held_count; }
tc_tensor *tc_scope_close(tc_call *c, tc_scope scope, tc_tensor *keep);

/* Reports on the call's waits, and closes all its scopes. */
void tc_call_end(tc_call *c);

/* Makes a view a tensor in its own right. */
static inline void tc_drop_base(tc_tensor *t) {
  if (!t->base) return;
  t->base->views--;
  tc_release(t->base);
  t->base = NULL;
  t->untracked = false;
}

/* A contiguous tensor whose elements are not set. Refuses a shape that is negative or too large. */
tc_tensor *tc_empty(tc_call *c, int ndim, const int64_t *shape, tc_dtype dtype, tc_device device);
/* The same with the shape of `like`, and its order of strides, which is hidden if that of `like` is. */
tc_tensor *tc_empty_like(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device);
/* The same, for a `like` that is not empty, with memory from that source (see tc_storage_from). */
tc_tensor *tc_empty_from(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device, tc_allocate *source);
/* Takes over a reference to a storage, which may be NULL after a failure. The caller keeps the geometry inside it. */
tc_tensor *tc_tensor_over(tc_call *c, tc_storage *storage, tc_dtype dtype, int ndim, const int64_t *shape,
                          const int64_t *stride);
/* A tensor whose storage has no bytes: contiguous, or with the order of strides of `like` unless that is NULL. */
tc_tensor *tc_unallocated(tc_call *c, int ndim, const int64_t *shape, const tc_tensor *like, tc_dtype dtype,
                          tc_device device);
/* Bytes that last until the enclosing scope closes. */
void *tc_workspace(tc_call *c, tc_device device, size_t bytes);
/* A 0-d tensor on the CPU that stands for a Lua number or boolean. */
tc_tensor *tc_number(tc_call *c, tc_scalar value);

/* The same elements, with no autograd history and no base. */
tc_tensor *tc_alias(tc_call *c, const tc_tensor *t);
/* The same, under another geometry, which the caller keeps inside the storage. */
tc_tensor *tc_alias_as(tc_call *c, const tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride,
                       int64_t offset);

/* The product of the sizes; fails, with -1, when one is negative or the product is too large. */
int64_t tc_count_elements(tc_call *c, int ndim, const int64_t *shape);
