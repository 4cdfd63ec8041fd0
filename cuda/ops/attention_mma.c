/* Chooses the tiles of attention on tensor cores. kernels/include/attention_mma.cuh says what they are. */
#include "cuda/ops/attention_mma.h"

#include "core/switches.h"
#include "cuda/jit/kernel.h"
#include "cuda/kernels/include/attention_mma.h"

#include <pthread.h>

/* Widths are padded to a multiple of TC_MMA_UNIT. The sums of wider heads than WIDEST_TRAINED leave the kernel of the
   keys' gradient too few registers. */
enum { WIDEST_TRAINED = 128, FEW_ROWS = 64, MANY_ROWS = 128 };

#define FAMILY(file)                                                                                                   \
  {                                                                                                                    \
    .name = (file), .setting = { "DTYPE", "WIDTH_UNITS", "HELD_UNITS", "STEP", "MASK", "DROPS" }                       \
  }
static const tc_kernel_family families[] = {[TC_ATTEND] = FAMILY("attention_mma"),
                                            [TC_QUERY_GRADIENT] = FAMILY("attention_mma_query"),
                                            [TC_KEY_GRADIENT] = FAMILY("attention_mma_key")};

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
static bool is_served(const tc_gpu *gpu, tc_dtype dtype, const tc_attention_arguments *a, int width) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_switch);
  return !is_switched_off && gpu->properties.major >= 8 && (dtype == TC_FLOAT16 || dtype == TC_BFLOAT16) &&
         a->aligned && has_short_strides(a) && a->scale > 1e-20F && a->scale < 1e20F &&
         (width <= WIDEST_TRAINED || !a->softmax);
}

static bool is_plain(const tc_attention_arguments *a) { return !a->mask.data && !a->dropout.threshold; }

/* Twice the rows use each streamed fragment twice, but take twice the registers. These are the widths that ptxas fits.
 */
static bool has_room_for_many_rows(const tc_attention_arguments *a, tc_attention_step step, int width) {
  static const int plain[] = {[TC_ATTEND] = 128, [TC_QUERY_GRADIENT] = 96, [TC_KEY_GRADIENT] = 64};
  if (is_plain(a)) return width <= plain[step];
  return step != TC_KEY_GRADIENT && width <= 64 && !(a->mask.data && a->mask_dtype == TC_FLOAT32);
}

/* It sets the order of the sums, so it does not depend on the batch. */
static int streamed_rows(const tc_attention_arguments *a, tc_attention_step step, int width) {
  if (step == TC_ATTEND && width <= 64 && is_plain(a)) return 64;
  return step == TC_KEY_GRADIENT && width == WIDEST_TRAINED && a->mask.data ? 16 : 32;
}

/* At most 99 KB, which every GPU from sm_80 on gives a block. */
static int shared_bytes(tc_attention_step step, int width, int held, int streamed) {
  int rows = (step == TC_ATTEND ? 1 : 2) * held + 4 * streamed;
  return rows * (2 * width + TC_MMA_ROW_PADDING) +
         (step == TC_KEY_GRADIENT ? 2 * streamed * TC_MMA_STATISTICS_BYTES : 0);
}

tc_outcome tc_gpu_attend_on_tensor_cores(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_step step,
                                         tc_attention_arguments *a) {
  int width = (int)tc_ceil_div(tc_int_max(a->width, a->value_width), TC_MMA_UNIT) * TC_MMA_UNIT;
  if (!is_served(gpu, dtype, a, width)) return TC_DECLINED;
  int64_t length = step == TC_KEY_GRADIENT ? a->keys : a->queries;
  int64_t heads = (int64_t)a->samples * (step == TC_KEY_GRADIENT ? a->heads / a->group : a->heads);
  bool fills_gpu =
      tc_ceil_div(length, MANY_ROWS) * heads * a->splits >= 2 * (int64_t)gpu->properties.multi_processor_count;
  int held = length > FEW_ROWS && fills_gpu && has_room_for_many_rows(a, step, width) ? MANY_ROWS : FEW_ROWS;
  int streamed = streamed_rows(a, step, width);
  tc_kernel kernel = {.family = &families[step],
                      .setting = {(int8_t)dtype, (int8_t)(width / TC_MMA_UNIT), (int8_t)(held / TC_MMA_UNIT),
                                  (int8_t)streamed, (int8_t)(a->mask.data ? a->mask_dtype : TC_NO_DTYPE),
                                  (int8_t)(a->dropout.threshold != 0)},
                      .shared_bytes = (unsigned)shared_bytes(step, width, held, streamed)};
  tc_grid grid = {
      .x = (unsigned)(tc_ceil_div(length, held) * heads), .y = (unsigned)a->splits, .threads = TC_MMA_THREADS};
  return tc_gpu_launch(c, gpu, &kernel, grid, a) ? TC_DONE : TC_FAILED;
}
