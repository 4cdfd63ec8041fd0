/* Mask selection in two passes over blocks of the mask: the first finds where each block's results start. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/ops/tiles.h"

enum { FEW_BLOCKS = 64 };

typedef struct selection {
  const tc_mask_select_job *job;
  const uint8_t *mask;
  int64_t *start; /* for each block, and then the total */
  char *out;
} selection;

static int64_t block_length(const selection *x, int64_t block) {
  return tc_int_min(TC_TILE, x->job->mask->numel - block * TC_TILE);
}

static void count_blocks(void *context, int64_t begin, int64_t end) {
  const selection *x = context;
  for (int64_t b = begin; b < end; b++)
    x->start[b + 1] = tc_cpu_kernels.count_selected(block_length(x, b), x->mask + b * TC_TILE);
}

/* Packs a block's selected elements, and gives how many of them the result has room for. */
static int64_t pack_block(const selection *x, int64_t block, size_t size, void *packed, const void *elements) {
  int64_t found =
      tc_cpu_kernels.pack_selected[size](block_length(x, block), packed, elements, x->mask + block * TC_TILE);
  return tc_int_min(found, x->start[block + 1] - x->start[block]);
}

static void write_elements(void *context, int64_t begin, int64_t end) {
  const selection *x = context;
  size_t size = tc_dtype_size(x->job->elements->dtype);
  tc_buffer packed;
  for (int64_t b = begin; b < end; b++) {
    if (x->start[b + 1] == x->start[b]) continue;
    int64_t count = pack_block(x, b, size, packed.bytes, tc_data(x->job->elements) + (size_t)b * TC_TILE * size);
    memcpy(x->out + (size_t)x->start[b] * size, packed.bytes, (size_t)count * size);
  }
}

/* The positions of the elements that lie `offsets` past element `first`, a dimension at a time. Dividing by a
   reciprocal is exact for fewer than 2^50 elements. */
static void unravel(int64_t *out, const tc_tensor *mask, int64_t first, const uint32_t *offsets, int64_t count) {
  int ndim = mask->ndim;
  if (ndim == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) out[i] = first + offsets[i] + 1;
    return;
  }
  for (int64_t i = 0; i < count; i++) out[i * ndim] = first + offsets[i] + 1;
  for (int d = ndim - 1; d > 0; d--) {
    int64_t size = mask->shape[d];
    double reciprocal = 1 / (double)size;
    for (int64_t *at = out; at < out + count * ndim; at += ndim) {
      int64_t rest = at[0], before = (int64_t)(((double)rest - 0.5) * reciprocal);
      at[0] = before + 1;
      at[d] = rest - before * size;
    }
  }
}

static void write_positions(void *context, int64_t begin, int64_t end) {
  const selection *x = context;
  const tc_tensor *mask = x->job->mask;
  _Alignas(64) uint32_t every[TC_TILE], selected[TC_TILE];
  for (uint32_t i = 0, length = (uint32_t)block_length(x, begin); i < length; i++) every[i] = i;
  for (int64_t b = begin; b < end; b++)
    if (x->start[b + 1] != x->start[b])
      unravel((int64_t *)x->out + x->start[b] * mask->ndim, mask, b * TC_TILE, selected,
              pack_block(x, b, sizeof every[0], selected, every));
}

bool tc_cpu_mask_select(tc_call *c, tc_device device, const tc_mask_select_job *job) {
  int64_t length = job->mask->numel, blocks = tc_ceil_div(length, TC_TILE), few[FEW_BLOCKS];
  selection x = {.job = job, .mask = (const uint8_t *)tc_data(job->mask), .start = few};
  if (blocks >= FEW_BLOCKS) x.start = tc_workspace(c, device, (size_t)(blocks + 1) * sizeof(int64_t));
  if (!x.start) return false;
  tc_parallel(c->state, length / 4, blocks, count_blocks, &x);
  x.start[0] = 0;
  for (int64_t b = 0; b < blocks; b++) x.start[b + 1] += x.start[b];
  tc_tensor *out = tc_mask_select_result(c, job, x.start[blocks]);
  if (!out || out->numel == 0) return out != NULL;
  x.out = tc_data(out);
  tc_parallel(c->state, length + out->numel, blocks, job->elements ? write_elements : write_positions, &x);
  return true;
}
