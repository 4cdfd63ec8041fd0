/* Checks and wraps a host's memory, and gives it back when the last tensor over it is gone. */
#include "binding/host/host_memory.h"

#include "backend/gpu.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct loan {
  struct loan *next, **link;
  const tc_state *borrower;
  tc_storage *storage;
  tc_lender lender;
  bool waits;
} loan;

/* A loan ends on whichever thread lets go of it last. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static loan *loans;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

static void begin(loan *l) {
  lock();
  l->next = loans;
  l->link = &loans;
  if (loans) loans->link = &l->next;
  loans = l;
  unlock();
}

static void end(tc_storage *s) {
  loan *l = s->owner;
  lock();
  *l->link = l->next;
  if (l->next) l->next->link = l->link;
  unlock();
  if (l->waits) tc_gpu_drain(s->device);
  l->lender.release(l->lender.context);
  free(l);
}

static tc_storage *still_borrowed(const tc_state *state) {
  lock();
  const loan *l = loans;
  while (l && !(l->borrower == state && l->storage->references)) l = l->next;
  tc_storage *found = l ? l->storage : NULL;
  unlock();
  return found;
}

void tc_return_borrowed(const tc_state *state) {
  for (tc_storage *s; (s = still_borrowed(state));) {
    s->references = 1;
    tc_storage_release(s);
  }
}

bool tc_check_rank(tc_call *c, int ndim, const int64_t *shape) {
  if (ndim < 0 || ndim > TC_MAX_DIMS) return tc_fail(c, "a tensor has 0 to %d dimensions, not %d", TC_MAX_DIMS, ndim);
  return shape || ndim == 0 || tc_fail(c, "the shape is NULL");
}

/* Gives the bytes from the first element to the end of the last, or 0 after a failure. A dimension of size 1 may come
   with any stride, and gets the contiguous one. */
static size_t lay_out(tc_call *c, const tc_host_memory *m, int64_t *stride) {
  int64_t contiguous = 1, extent = 1, reach;
  for (int d = m->ndim - 1; d >= 0; d--) {
    stride[d] = m->stride && m->shape[d] > 1 ? m->stride[d] : contiguous;
    contiguous *= m->shape[d];
    if (stride[d] < 0) {
      tc_fail(c, "strides %s run backwards, which a tensor's cannot; give the memory in its own order, and :flip it",
              tc_sizes_text(m->ndim, m->stride).s);
      return 0;
    }
    if (__builtin_mul_overflow(stride[d], m->shape[d] - 1, &reach) || __builtin_add_overflow(extent, reach, &extent) ||
        extent > TC_MAX_ELEMENTS) {
      tc_fail(c, "strides %s reach beyond any memory", tc_sizes_text(m->ndim, m->stride).s);
      return 0;
    }
  }
  return (size_t)extent * tc_dtype_size(m->dtype);
}

static bool check_address(tc_call *c, const tc_host_memory *m, size_t bytes) {
  size_t size = tc_dtype_size(m->dtype);
  if (!m->data) return tc_fail(c, "the data is NULL");
  if ((uintptr_t)m->data % size)
    return tc_fail(c, "the data at %p is not aligned to the %zu bytes of a %s; copy it into a new tensor",
                   (void *)m->data, size, tc_dtype_name(m->dtype));
  return m->device == TC_CPU || tc_gpu_check_reach(c, m->device, m->data, bytes);
}

static bool allocate_nothing(tc_call *c, tc_storage *s) {
  (void)c, (void)s;
  return true;
}

/* The bytes count as allocated, so that the collector keeps pace with a host that hands over buffer after buffer. */
static tc_storage *borrow_storage(tc_call *c, const tc_host_memory *m, size_t bytes, tc_lender *lender) {
  loan *l = lender->release ? tc_malloc(c, sizeof *l) : NULL;
  tc_storage *s = c->failed ? NULL : tc_storage_from(c, m->device, bytes, allocate_nothing);
  if (!s) {
    free(l);
    return NULL;
  }
  s->data = m->data;
  s->exposed = true;
  s->read_only = m->read_only;
  if (!l) return s;
  *l = (loan){.borrower = c->state, .storage = s, .lender = *lender, .waits = m->waits};
  lender->release = NULL;
  s->owner = l;
  s->release = end;
  begin(l);
  return s;
}

tc_tensor *tc_borrow(tc_call *c, const tc_host_memory *m, tc_lender *lender) {
  int64_t stride[TC_MAX_DIMS],
      numel = tc_check_rank(c, m->ndim, m->shape) ? tc_count_elements(c, m->ndim, m->shape) : -1;
  if (numel < 0) return NULL;
  if (numel == 0) return tc_empty(c, m->ndim, m->shape, m->dtype, m->device);
  size_t bytes = lay_out(c, m, stride);
  if (!bytes || !check_address(c, m, bytes)) return NULL;
  return tc_tensor_over(c, borrow_storage(c, m, bytes, lender), m->dtype, m->ndim, m->shape, stride);
}
