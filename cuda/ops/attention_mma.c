/* Chooses the tiles of attention on tensor cores. kernels/include/attention_mma.cuh says what they are. */
#include "cuda/ops/attention_mma.h"

#include "core/switches.h"
#include "cuda/jit/kernel.h"
#include "cuda/kernels/include/attention_mma.h"

#include <pthread.h>

enum {
  FEW_ROWS = 64,
  MANY_ROWS = 128,
  WIDEST_TRAINED = 128,    /* a wider head's two sums would not fit in a thread's registers */
  SHARED_LIMIT = 99 << 10, /* what every GPU from sm_80 on gives a block */
};

#define SETTINGS "DTYPE", "WIDTH_UNITS", "HELD_UNITS", "STEP", "MASK", "DROPS"
static const tc_kernel_family families[] = {
    [TC_ATTEND] = {.name = "attention_mma", .setting = {SETTINGS}},
    [TC_QUERY_GRADIENT] = {.name = "attention_mma_query", .setting = {SETTINGS}},
    [TC_KEY_GRADIENT] = {.name = "attention_mma_key", .setting = {SETTINGS}},
};

typedef struct tiles {
  tc_attention_step step;
  int width, row_bytes; /* both padded */
  int held, streamed;   /* rows */
} tiles;

static bool is_switched_off;
static void read_switch(void) { is_switched_off = tc_switched_off("TOCHA_TENSOR_CORE_KERNELS"); }

/* The kernels multiply strides in 32 unsigned bits. */
static bool has_short_strides(const tc_attention_arguments *a) {
  int64_t all = a->query.row_stride | a->key.row_stride | a->value.row_stride | a->out.row_stride |
                a->query_gradient.row_stride | a->key_gradient.row_stride | a->value_gradient.row_stride |
                a->mask.row_stride | a->mask_column_stride;
  return (uint64_t)all <= UINT32_MAX / sizeof(float);
}

/* The largest score is found before it is scaled, so the scale must be positive, and far from the ends of the range. */
static bool is_served(const tc_call *c, const tc_gpu *gpu, tc_dtype dtype, const tc_attention_arguments *a) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_switch);
  bool has_dtype = dtype == TC_FLOAT32 ? tc_gpu_takes_tf32(c, gpu, dtype) : gpu->properties.major >= 8;
  return has_dtype && !is_switched_off && a->aligned && has_short_strides(a) && a->scale > 1e-20F && a->scale < 1e20F;
}

static int shared_bytes(tiles t) {
  int rows = (t.step == TC_ATTEND ? 1 : 2) * t.held + 4 * t.streamed;
  return rows * t.row_bytes + (t.step == TC_KEY_GRADIENT ? 2 * t.streamed * TC_MMA_STATISTICS_BYTES : 0);
}

static bool is_plain(const tc_attention_arguments *a) { return !a->mask.data && !a->dropout.threshold; }

/* The rows of a step set the order of the sums, so they do not depend on the batch. */
static tiles small_tiles(tc_dtype dtype, tc_attention_step step, const tc_attention_arguments *a) {
  int width = (int)tc_ceil_div(tc_int_max(a->width, a->value_width), TC_MMA_UNIT) * TC_MMA_UNIT;
  if (width > WIDEST_TRAINED) width += width % (2 * TC_MMA_UNIT);
  int data_bytes = width * (int)tc_dtype_size(dtype);
  tiles t = {
      .step = step, .width = width, .row_bytes = data_bytes + TC_MMA_ROW_PADDING, .held = FEW_ROWS, .streamed = 32};
  bool lacks_registers = step == TC_KEY_GRADIENT && width == WIDEST_TRAINED && a->mask.data;
  if (step == TC_ATTEND && data_bytes <= 128 && is_plain(a)) t.streamed = 64;
  if (lacks_registers || (dtype == TC_FLOAT32 && shared_bytes(t) > SHARED_LIMIT)) t.streamed = 16;
  return t;
}

/* With twice the rows, each streamed fragment serves two products. These are the widths for which ptxas then spills no
   register; after sm_90 it needs a few more. */
static bool has_room_for_many_rows(const tc_gpu *gpu, tiles t, const tc_attention_arguments *a) {
  static const int widest_plain[] = {[TC_ATTEND] = 128, [TC_QUERY_GRADIENT] = 96, [TC_KEY_GRADIENT] = 64};
  t.held = MANY_ROWS;
  if (shared_bytes(t) > SHARED_LIMIT) return false;
  if (is_plain(a) && gpu->properties.major <= 9) return t.width <= widest_plain[t.step];
  return t.step != TC_KEY_GRADIENT && t.width <= 64 && !(a->mask.data && a->mask_dtype == TC_FLOAT32);
}

static bool fills_gpu_with_many_rows(const tc_gpu *gpu, tc_attention_step step, const tc_attention_arguments *a) {
  int64_t blocks = tc_attention_blocks(step, MANY_ROWS, a), enough = 2 * (int64_t)gpu->properties.multi_processor_count;
  return blocks < tc_attention_blocks(step, FEW_ROWS, a) && blocks * a->splits >= enough;
}

tc_outcome tc_gpu_attend_on_tensor_cores(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_step step,
                                         tc_attention_arguments *a) {
  if (!is_served(c, gpu, dtype, a)) return TC_DECLINED;
  /* The most demanding step decides for all three, so that a gradient sees the scores that the result did. */
  tiles largest = small_tiles(dtype, a->softmax ? TC_KEY_GRADIENT : TC_ATTEND, a), t = small_tiles(dtype, step, a);
  if (shared_bytes(largest) > SHARED_LIMIT || (a->softmax && t.width > WIDEST_TRAINED)) return TC_DECLINED;
  if (has_room_for_many_rows(gpu, t, a) && fills_gpu_with_many_rows(gpu, step, a)) t.held = MANY_ROWS;
  int8_t mask = (int8_t)(a->mask.data ? a->mask_dtype : TC_NO_DTYPE), drops = (int8_t)(a->dropout.threshold != 0);
  tc_kernel kernel = {.family = &families[step],
                      .setting = {(int8_t)dtype, (int8_t)(t.width / TC_MMA_UNIT), (int8_t)(t.held / TC_MMA_UNIT),
                                  (int8_t)t.streamed, mask, drops},
                      .shared_bytes = (unsigned)shared_bytes(t)};
  tc_grid grid = {
      .x = (unsigned)tc_attention_blocks(step, t.held, a), .y = (unsigned)a->splits, .threads = TC_MMA_THREADS};
  return tc_gpu_launch(c, gpu, &kernel, grid, a) ? TC_DONE : TC_FAILED;
}
