/* Moves elements between files and tensors: in parallel with preadv on the CPU, and otherwise in chunks. */
#include "io/tensors/elements.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "core/layout.h"
#include "core/threads.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are written as they lie in memory");

enum {
  CHUNK_BYTES = 4 << 20,
  MIN_SHARE = 1 << 20, /* of a read by several threads */
  MAX_SHARES = 8,
  MAX_TARGETS = 256, /* of one system call */
  CUT_SHORT = -1     /* beside the values of errno */
};

int64_t tc_bytes_declared(const tc_ints *shape, tc_dtype dtype) {
  int64_t span = 1;
  bool empty = false;
  for (int d = 0; d < shape->count; d++) {
    empty |= shape->at[d] == 0;
    if (shape->at[d] && (__builtin_mul_overflow(span, shape->at[d], &span) || span > TC_MAX_ELEMENTS)) return -1;
  }
  return empty ? 0 : __builtin_mul_overflow(span, tc_dtype_size(dtype), &span) ? -1 : span;
}

#define SWAP_BYTES(bits, data, bytes)                                                                                  \
  for (size_t i = 0; i < (bytes) / ((bits) / 8); i++)                                                                  \
  ((uint##bits##_t *)(data))[i] = __builtin_bswap##bits(((uint##bits##_t *)(data))[i])

void tc_swap_bytes(void *data, size_t bytes, size_t width) {
  if (width == 2) SWAP_BYTES(16, data, bytes);
  if (width == 4) SWAP_BYTES(32, data, bytes);
  if (width == 8) SWAP_BYTES(64, data, bytes);
}

void tc_normalize_bytes(void *data, size_t bytes, tc_dtype dtype, bool swapped) {
  if (swapped) tc_swap_bytes(data, bytes, tc_dtype_size(tc_real_dtype(dtype)));
  if (dtype != TC_BOOL) return;
  uint8_t *flags = data, all = 0;
  for (size_t i = 0; i < bytes; i++) all |= flags[i];
  for (size_t i = 0; all > 1 && i < bytes; i++) flags[i] = flags[i] != 0;
}

bool tc_read_next(void *cursor, void *target, size_t bytes) {
  tc_file_position *at = cursor;
  at->offset += (int64_t)bytes;
  return tc_input_read_at(at->in, target, bytes, at->offset - (int64_t)bytes);
}

bool tc_read_elements(tc_call *c, tc_tensor *t, bool swapped, tc_byte_source *source, void *context) {
  size_t total = (size_t)tc_bytes_of(t), limit = total < CHUNK_BYTES ? total : CHUNK_BYTES;
  tc_scope scope = tc_scope_open(c);
  char *staging = t->device == TC_CPU ? NULL : tc_workspace(c, TC_CPU, limit);
  for (size_t done = 0; done < total && !c->failed; done += limit) {
    size_t bytes = total - done < limit ? total - done : limit;
    char *target = tc_data(t) + done, *chunk = staging ? staging : target;
    if (!tc_may_go_on(c) || !source(context, chunk, bytes)) break;
    tc_normalize_bytes(chunk, bytes, t->dtype, swapped);
    if (staging) tc_transfer(c, t->device, target, TC_CPU, staging, bytes);
  }
  tc_scope_close(c, scope, NULL);
  return !c->failed;
}

/* Tensors whose bytes follow one another in the file. Each thread reads an equal share of them. */
typedef struct run {
  const tc_input *in;
  int64_t offset, bytes, shares;
  size_t count;
  tc_tensor *const *tensors;
  atomic_int error;
} run;

/* Where bytes `at` to `end` of the run belong, as far as one system call goes. Tensor i starts at `start`. */
static int list_targets(const run *r, size_t i, int64_t start, int64_t at, int64_t end, struct iovec *targets) {
  int count = 0;
  for (; at < end && count < MAX_TARGETS; start += tc_bytes_of(r->tensors[i++])) {
    int64_t stop = tc_int_min(start + tc_bytes_of(r->tensors[i]), end);
    if (stop > at) targets[count++] = (struct iovec){tc_data(r->tensors[i]) + (at - start), (size_t)(stop - at)};
    at = stop;
  }
  return count;
}

static void read_shares(void *context, int64_t first, int64_t last) {
  run *r = context;
  int64_t each = r->bytes / r->shares, at = first * each, end = last == r->shares ? r->bytes : last * each, start = 0;
  struct iovec targets[MAX_TARGETS];
  for (size_t i = 0; at < end && !r->error;) {
    while (start + tc_bytes_of(r->tensors[i]) <= at) start += tc_bytes_of(r->tensors[i++]);
    ssize_t got = preadv(r->in->descriptor, targets, list_targets(r, i, start, at, end, targets), r->offset + at);
    if (got > 0)
      at += got;
    else if (got == 0 || errno != EINTR)
      r->error = got == 0 ? CUT_SHORT : errno;
  }
}

/* One thread copies from the system's cache, and takes the faults of fresh pages, at a fraction of memory's speed. */
static bool read_in_place(run *r, bool swapped) {
  for (size_t i = 0; i < r->count; i++) r->bytes += tc_bytes_of(r->tensors[i]);
  r->shares = tc_int_min(r->bytes / MIN_SHARE + 1, MAX_SHARES);
  tc_parallel(r->in->call->state, r->bytes, r->shares, read_shares, r);
  int error = r->error;
  if (error)
    return tc_fail_file(r->in->call, r->in->path, "%s", error == CUT_SHORT ? "the file is cut short" : strerror(error));
  for (size_t i = 0; i < r->count; i++)
    tc_normalize_bytes(tc_data(r->tensors[i]), (size_t)tc_bytes_of(r->tensors[i]), r->tensors[i]->dtype, swapped);
  return true;
}

bool tc_read_consecutive(const tc_input *in, int64_t offset, bool swapped, size_t count, tc_tensor *const *tensors) {
  if (count && tensors[0]->device == TC_CPU)
    return read_in_place(&(run){.in = in, .offset = offset, .count = count, .tensors = tensors}, swapped);
  tc_file_position cursor = {in, offset};
  for (size_t i = 0; i < count; i++)
    if (!tc_read_elements(in->call, tensors[i], swapped, tc_read_next, &cursor)) return false;
  return true;
}

/* The largest block that starts at element `first` and has at@limit `limit` elements: some steps along one dimension,
   with all of the later ones. */
static tc_tensor *block_at(tc_call *c, const tc_tensor *t, int64_t first, int64_t limit) {
  int split = t->ndim - 1;
  int64_t inner = 1;
  while (split > 0 && inner * t->shape[split] <= limit) inner *= t->shape[split--];
  tc_ints shape = tc_shape_of(t);
  int64_t rest = first / inner, left = t->shape[split] - rest % t->shape[split], offset = t->offset;
  shape.at[split] = tc_int_min(left, limit / inner);
  for (int d = split; d >= 0; rest /= t->shape[d--]) offset += rest % t->shape[d] * t->stride[d];
  return tc_alias_as(c, t, t->ndim - split, shape.at + split, t->stride + split, offset);
}

bool tc_next_chunk(tc_chunks *p) {
  tc_tensor *t = p->tensor;
  tc_scope_close(p->call, p->scope, NULL);
  if (p->done == t->numel || p->call->failed) return false;
  bool whole = tc_bytes_of(t) <= CHUNK_BYTES || (t->device == TC_CPU && tc_is_contiguous(t));
  tc_tensor *chunk =
      tc_on_host(p->call, whole ? t : block_at(p->call, t, p->done, CHUNK_BYTES / (int64_t)tc_dtype_size(t->dtype)));
  if (!chunk) return false;
  p->done += chunk->numel;
  p->bytes = tc_data(chunk);
  p->size = (size_t)tc_bytes_of(chunk);
  return true;
}

bool tc_write_elements(tc_output *out, tc_tensor *t) {
  for (tc_chunks p = tc_chunks_of(out->call, t); tc_next_chunk(&p);) tc_output_write(out, p.bytes, p.size);
  return !out->call->failed;
}
