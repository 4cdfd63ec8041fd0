/* Chooses the kernels of attention, and whether the keys are split among blocks. That depends on the sizes alone. */
#include "backend/jobs/attention.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"
#include "cuda/kernels/include/attention.h"
#include "cuda/ops/attention_mma.h"

enum {
  FEW_QUERIES = 4,
  SPAN_UNIT = 128, /* a span is a multiple of every kernel's tile of keys */
  SHORTEST_SPAN = 256,
  MAX_SPLITS = 64,
  /* Blocks that fill the largest GPUs: those that wait for memory, and those that compute. */
  ENOUGH_DECODING_BLOCKS = 1024,
  ENOUGH_TILES = 256,
};

_Static_assert((int)TC_WIDEST_HEAD == (int)TC_GPU_ATTENTION_WIDTH, "the kernels take what the job promises");

static const tc_kernel_family tiled = {.name = "attention", .setting = {"STEP", "DTYPE", "PANELS", "PLAIN", "DROPS"}},
                              decode = {.name = "attention_decode", .setting = {"DTYPE", "PANELS", "ROWS"}},
                              join = {.name = "attention_join", .setting = {"DTYPE"}};

/* Gathers in `misfit` the low bits of each row's address. */
static tc_gpu_heads describe(const tc_heads *t, tc_dtype dtype, uint64_t *misfit) {
  *misfit |= (uintptr_t)t->data | (uint64_t)(t->sample_stride | t->head_stride | t->row_stride) * tc_dtype_size(dtype);
  return (tc_gpu_heads){
      .data = t->data, .sample_stride = t->sample_stride, .head_stride = t->head_stride, .row_stride = t->row_stride};
}

static tc_gpu_dropout dropout_of(const tc_attention_job *job) {
  return (tc_gpu_dropout){.key = job->random,
                          .threshold = (uint32_t)ceilf((float)job->dropout * 0x1p24f),
                          .scale = job->dropout < 1 ? (float)(1 / (1 - job->dropout)) : 0};
}

static int32_t span_for(int64_t keys) { return (int32_t)(tc_ceil_div(keys, SPAN_UNIT) * SPAN_UNIT); }

static tc_attention_arguments arguments_of(const tc_attention_job *job) {
  tc_dtype dtype = job->dtype;
  uint64_t misfit = (uint64_t)(job->width | job->value_width) * tc_dtype_size(dtype), ignored = 0;
  tc_attention_arguments a = {.mask = describe(&job->mask, job->mask_dtype, &ignored),
                              .mask_column_stride = job->mask.column_stride,
                              .unrounded = job->unrounded,
                              .softmax = (tc_row_softmax *)job->softmax,
                              .splits = 1,
                              .span = span_for(job->keys),
                              .dropout = dropout_of(job),
                              .samples = (int32_t)job->samples,
                              .heads = (int32_t)job->heads,
                              .queries = (int32_t)job->queries,
                              .keys = (int32_t)job->keys,
                              .width = (int32_t)job->width,
                              .value_width = (int32_t)job->value_width,
                              .group = (int32_t)job->group,
                              .mask_dtype = job->mask_dtype,
                              .scale = (float)job->scale,
                              .causal = job->causal};
  a.query = describe(&job->query, dtype, &misfit);
  a.key = describe(&job->key, dtype, &misfit);
  a.value = describe(&job->value, dtype, &misfit);
  a.out = describe(&job->out, dtype, &misfit);
  a.query_gradient = describe(&job->query_gradient, dtype, &misfit);
  a.key_gradient = describe(&job->key_gradient, dtype, &misfit);
  a.value_gradient = describe(&job->value_gradient, dtype, &misfit);
  a.aligned = misfit % TC_VECTOR_BYTES == 0;
  return a;
}

static int64_t panels_of(const tc_attention_arguments *a) {
  return tc_ceil_div(a->width > a->value_width ? a->width : a->value_width, TC_PANEL);
}

static int64_t rows_of(const tc_attention_arguments *a) { return (int64_t)a->samples * a->heads * a->queries; }

static int64_t count_tiles(const tc_attention_arguments *a, tc_attention_step step) {
  return tc_attention_blocks(step, TC_OWNED_ROWS(step, panels_of(a)), a);
}

static tc_grid grid_of(int64_t blocks, int32_t splits) {
  return (tc_grid){.x = (unsigned)blocks, .y = (unsigned)splits, .threads = TC_ATTENTION_THREADS};
}

static bool launch_step(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_step step,
                        tc_attention_arguments *a) {
  tc_outcome outcome = tc_gpu_attend_on_tensor_cores(c, gpu, dtype, step, a);
  if (outcome != TC_DECLINED) return outcome == TC_DONE;
  bool is_plain = a->aligned && !a->mask.data && a->splits == 1, drops = a->dropout.threshold != 0;
  tc_kernel kernel = {.family = &tiled,
                      .setting = {(int8_t)step, (int8_t)dtype, (int8_t)panels_of(a), is_plain, drops}};
  return tc_gpu_launch(c, gpu, &kernel, grid_of(count_tiles(a, step), a->splits), a);
}

/* Splits the keys, if `blocks` are too few. */
static bool split_keys(tc_call *c, const tc_gpu *gpu, tc_attention_arguments *a, int64_t blocks, int64_t enough) {
  int64_t splits = tc_int_min(tc_int_min(enough / blocks, a->keys / SHORTEST_SPAN), MAX_SPLITS);
  if (splits < 2 || a->causal) return true;
  a->span = span_for(tc_ceil_div(a->keys, splits));
  a->splits = (int32_t)tc_ceil_div(a->keys, a->span);
  a->partials = tc_workspace(c, gpu->device, (size_t)(rows_of(a) * a->splits * (a->value_width + 2)) * sizeof(float));
  return a->partials;
}

static bool launch_decode(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_arguments *a) {
  int64_t sharing = (int64_t)a->group * a->queries, rows = sharing > 1 ? FEW_QUERIES : 1;
  int64_t blocks = tc_ceil_div(sharing, rows) * (a->heads / a->group) * a->samples;
  int64_t panels = tc_power_of_two(panels_of(a), TC_WIDEST_HEAD / TC_PANEL);
  tc_kernel kernel = {.family = &decode, .setting = {(int8_t)dtype, (int8_t)panels, (int8_t)rows}};
  return split_keys(c, gpu, a, blocks, ENOUGH_DECODING_BLOCKS) &&
         tc_gpu_launch(c, gpu, &kernel, grid_of(blocks, a->splits), a);
}

static bool attend(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_arguments *a) {
  bool decodes = a->queries <= FEW_QUERIES && a->aligned && !a->softmax && !a->dropout.threshold;
  bool done = decodes ? launch_decode(c, gpu, dtype, a)
                      : split_keys(c, gpu, a, count_tiles(a, TC_ATTEND), ENOUGH_TILES) &&
                            launch_step(c, gpu, dtype, TC_ATTEND, a);
  tc_kernel kernel = {.family = &join, .setting = {(int8_t)dtype}};
  return done && (a->splits == 1 || tc_gpu_launch(c, gpu, &kernel, grid_of(rows_of(a), 1), a));
}

static bool differentiate(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_arguments *a) {
  a->delta = tc_workspace(c, gpu->device, (size_t)rows_of(a) * sizeof(float));
  return a->delta && launch_step(c, gpu, dtype, TC_QUERY_GRADIENT, a) && launch_step(c, gpu, dtype, TC_KEY_GRADIENT, a);
}

bool tc_gpu_attend(tc_call *c, tc_device device, const tc_attention_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  tc_attention_arguments a = arguments_of(job);
  tc_scope scope = tc_scope_open(c);
  bool done = (job->query_gradient.data ? differentiate : attend)(c, gpu, job->dtype, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
