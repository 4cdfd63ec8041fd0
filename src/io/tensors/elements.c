#include "io/tensors/elements.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "core/threads.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are written as they lie in memory");

enum {
  PIECE = 4 << 20,
  LEAST_SHARE = 1 << 20, /* of a read by several threads */
  MOST_SHARES = 8,
  MOST_TARGETS = 256, /* of one system call */
  CUT_SHORT = -1      /* beside the values of errno */
};

int64_t tc_bytes_declared(const tc_ints *shape, tc_dtype dtype) {
  int64_t span = 1;
  bool empty = false;
  for (int d = 0; d < shape->count; d++) {
    empty |= shape->at[d] == 0;
    if (shape->at[d] && (__builtin_mul_overflow(span, shape->at[d], &span) || span > TC_MAX_ELEMENTS)) return -1;
  }
  return empty ? 0 : span * (int64_t)tc_dtype_size(dtype);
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
  if (swapped) tc_swap_bytes(data, bytes, tc_dtype_size(dtype));
  if (dtype != TC_BOOL) return;
  uint8_t *flags = data, all = 0;
  for (size_t i = 0; i < bytes; i++) all |= flags[i];
  for (size_t i = 0; all > 1 && i < bytes; i++) flags[i] = flags[i] != 0;
}

bool tc_read_on(void *cursor, void *target, size_t bytes) {
  tc_cursor *at = cursor;
  at->offset += (int64_t)bytes;
  return tc_input_read_at(at->in, target, bytes, at->offset - (int64_t)bytes);
}

bool tc_read_elements(tc_call *c, tc_tensor *t, bool swapped, tc_byte_source *source, void *context) {
  size_t total = (size_t)tc_bytes_of(t), most = total < PIECE ? total : PIECE;
  tc_scope scope = tc_scope_open(c);
  char *staging = t->device == TC_CPU ? NULL : tc_workspace(c, TC_CPU, most);
  for (size_t done = 0; done < total && !c->failed; done += most) {
    size_t bytes = total - done < most ? total - done : most;
    char *target = tc_data(t) + done, *piece = staging ? staging : target;
    if (!tc_may_go_on(c) || !source(context, piece, bytes)) break;
    tc_normalize_bytes(piece, bytes, t->dtype, swapped);
    if (staging) tc_transfer(c, t->device, target, TC_CPU, staging, bytes);
  }
  tc_scope_close(c, scope, NULL);
  return !c->failed;
}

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
  for (; at < end && count < MOST_TARGETS; start += tc_bytes_of(r->tensors[i++])) {
    int64_t stop = start + tc_bytes_of(r->tensors[i]) < end ? start + tc_bytes_of(r->tensors[i]) : end;
    if (stop > at) targets[count++] = (struct iovec){tc_data(r->tensors[i]) + (at - start), (size_t)(stop - at)};
    at = stop;
  }
  return count;
}

static void read_shares(void *context, int64_t first, int64_t last) {
  run *r = context;
  int64_t each = r->bytes / r->shares, at = first * each, end = last == r->shares ? r->bytes : last * each, start = 0;
  struct iovec targets[MOST_TARGETS];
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
  r->shares = r->bytes / LEAST_SHARE < MOST_SHARES ? r->bytes / LEAST_SHARE + 1 : MOST_SHARES;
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
  tc_cursor cursor = {in, offset};
  for (size_t i = 0; i < count; i++)
    if (!tc_read_elements(in->call, tensors[i], swapped, tc_read_on, &cursor)) return false;
  return true;
}

/* The largest block that starts at element `first` and has at most `most` elements: some steps along one dimension,
   with all of the later ones. */
static tc_tensor *block_at(tc_call *c, const tc_tensor *t, int64_t first, int64_t most) {
  int split = t->ndim - 1;
  int64_t inner = 1;
  while (split > 0 && inner * t->shape[split] <= most) inner *= t->shape[split--];
  tc_ints shape = tc_shape_of(t);
  int64_t rest = first / inner, left = t->shape[split] - rest % t->shape[split], offset = t->offset;
  shape.at[split] = left < most / inner ? left : most / inner;
  for (int d = split; d >= 0; rest /= t->shape[d--]) offset += rest % t->shape[d] * t->stride[d];
  return tc_alias_as(c, t, t->ndim - split, shape.at + split, t->stride + split, offset);
}

bool tc_next_piece(tc_pieces *p) {
  tc_tensor *t = p->tensor;
  tc_scope_close(p->call, p->scope, NULL);
  if (p->done == t->numel || p->call->failed) return false;
  bool whole = tc_bytes_of(t) <= PIECE || (t->device == TC_CPU && tc_is_contiguous(t));
  tc_tensor *piece =
      tc_on_host(p->call, whole ? t : block_at(p->call, t, p->done, PIECE / (int64_t)tc_dtype_size(t->dtype)));
  if (!piece) return false;
  p->done += piece->numel;
  p->bytes = tc_data(piece);
  p->size = (size_t)tc_bytes_of(piece);
  return true;
}

bool tc_write_elements(tc_output *out, tc_tensor *t) {
  for (tc_pieces p = tc_pieces_of(out->call, t); tc_next_piece(&p);) tc_output_write(out, p.bytes, p.size);
  return !out->call->failed;
}
