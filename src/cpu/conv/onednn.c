/* Convolution by oneDNN. Images and outputs stay as they are, with their channels last. The filter is reordered, on
   every call, between our layout and the one that the library chose for it. */
#include "cpu/conv/algorithms.h"

#include "backend/compute.h"
#include "backend/plan_cache.h"
#include "core/threads.h"
#include "cpu/conv/onednn_library.h"
#include "cpu/memory.h"

#include <stdlib.h>
#include <string.h>

/* The memories of a plan: the three parts, of which the filter is in the library's layout, and then these. */
enum { PLAIN_FILTER = TC_CONV_OPERANDS, BIAS, SCRATCH, MEMORIES };
enum { KEPT_PLANS = 192, ROOM_BYTES = 256 << 20 };

/* A plan that has no `convolution` remembers that the library declined. */
typedef struct plan {
  tc_cache_entry entry;
  tc_conv_key key;
  void *convolution, *reorder, *stream, *memory[MEMORIES];
  size_t bytes[MEMORIES];
} plan;

static void empty_plan(plan *p) {
  if (p->convolution) tc_dnnl.primitive_destroy(p->convolution);
  if (p->reorder) tc_dnnl.primitive_destroy(p->reorder);
  if (p->stream) tc_dnnl.stream_destroy(p->stream);
  for (int i = 0; i < MEMORIES; i++)
    if (p->memory[i]) tc_dnnl.memory_destroy(p->memory[i]);
  *p = (plan){.entry = p->entry, .key = p->key};
}

static void destroy_plan(tc_cache_entry *entry) {
  empty_plan((plan *)entry);
  free(entry);
}

static tc_plan_cache plans = {
    .capacity = KEPT_PLANS, .key_size = sizeof(tc_conv_key), .destroy = destroy_plan, .busy = ATOMIC_FLAG_INIT};

static void *channels_last(const tc_conv_shape *s, tc_conv_operand operand) {
  tc_ints sizes = tc_conv_sizes(s, operand);
  const int64_t *n = sizes.at;
  return tc_dnnl_layout(4, n, (int64_t[]){n[1] * n[2] * n[3], 1, n[1] * n[3], n[1]});
}

/* Several groups add a dimension in front. */
static void *filter_layout(const tc_conv_shape *s, bool plain) {
  int64_t sizes[] = {s->groups, s->filters, s->channels, s->axis[0].taps, s->axis[1].taps}, strides[] = {1, 1, 1, 1, 1};
  for (int d = 4; d > 0; d--) strides[d - 1] = strides[d] * sizes[d];
  int first = s->groups == 1;
  return tc_dnnl_layout(5 - first, sizes + first, plain ? strides + first : NULL);
}

/* The library falls back on reference loops, which are far slower than ours: "ref:any", or "gemm:ref" on Arm. */
static bool is_tuned(const void *descriptor) {
  const char *name = NULL;
  return !tc_dnnl.primitive_desc_query(descriptor, dnnl_query_impl_info_str, 0, (void *)&name) && !strstr(name, "ref");
}

static bool make_reorder(plan *p, const void *from, const void *to) {
  void *descriptor = NULL;
  if (tc_dnnl.reorder_primitive_desc_create(&descriptor, from, tc_dnnl.engine, to, tc_dnnl.engine, NULL)) return false;
  bool made = !tc_dnnl.primitive_create(&p->reorder, descriptor);
  tc_dnnl.primitive_desc_destroy(descriptor);
  return made;
}

static bool make_primitives(plan *p, const tc_conv_job *job, const void *descriptor, void *const *ours) {
  bool wants_filter = job->wanted == TC_FILTER;
  const void *plain = ours[PLAIN_FILTER],
             *blocked = tc_dnnl.primitive_desc_query_md(
                 descriptor, wants_filter ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
  const void *scratch = tc_dnnl.primitive_desc_query_md(descriptor, dnnl_query_scratchpad_md, 0);
  const void *layouts[] = {ours[TC_IMAGE], blocked, ours[TC_OUTPUT], plain, ours[BIAS], scratch};
  for (int i = 0; i < MEMORIES; i++) {
    p->bytes[i] = layouts[i] ? tc_dnnl.memory_desc_get_size(layouts[i]) : 0;
    if (p->bytes[i] && tc_dnnl.memory_create(&p->memory[i], layouts[i], tc_dnnl.engine, NULL)) return false;
  }
  return !tc_dnnl.stream_create(&p->stream, tc_dnnl.engine, dnnl_stream_in_order) &&
         make_reorder(p, wants_filter ? blocked : plain, wants_filter ? plain : blocked) &&
         !tc_dnnl.primitive_create(&p->convolution, descriptor);
}

static void fill_plan(plan *p, const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  void *ours[SCRATCH] = {channels_last(s, TC_IMAGE), filter_layout(s, false), channels_last(s, TC_OUTPUT),
                         filter_layout(s, true),
                         job->bias ? tc_dnnl_layout(1, &job->bias->numel, (int64_t[]){1}) : NULL};
  bool described =
      ours[TC_IMAGE] && ours[TC_FILTER] && ours[TC_OUTPUT] && ours[PLAIN_FILTER] && (ours[BIAS] || !job->bias);
  void *descriptor = described ? tc_dnnl_convolution(s, job->wanted, ours, ours[BIAS]) : NULL;
  if (!descriptor || !is_tuned(descriptor) || !make_primitives(p, job, descriptor, ours)) empty_plan(p);
  if (descriptor) tc_dnnl.primitive_desc_destroy(descriptor);
  for (int i = 0; i < SCRATCH; i++) tc_dnnl_free_layout(ours[i]);
}

static bool reorder(const plan *p, int from, int to) {
  tc_dnnl_argument arguments[] = {{DNNL_ARG_SRC, p->memory[from]}, {DNNL_ARG_DST, p->memory[to]}};
  return !tc_dnnl.primitive_execute(p->reorder, p->stream, 2, arguments);
}

static bool execute(const plan *p, tc_conv_operand wanted, void *const *data) {
  const int roles[MEMORIES] = {[TC_IMAGE] = wanted == TC_IMAGE ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC,
                               [TC_FILTER] = wanted == TC_FILTER ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
                               [TC_OUTPUT] = wanted == TC_OUTPUT ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST,
                               [BIAS] = DNNL_ARG_BIAS,
                               [SCRATCH] = DNNL_ARG_SCRATCHPAD};
  tc_dnnl_argument arguments[MEMORIES];
  int count = 0;
  for (int i = 0; i < MEMORIES; i++) {
    if (!p->memory[i]) continue;
    if (tc_dnnl.memory_set_data_handle(p->memory[i], data[i])) return false;
    if (roles[i]) arguments[count++] = (tc_dnnl_argument){roles[i], p->memory[i]};
  }
  return (wanted == TC_FILTER || reorder(p, PLAIN_FILTER, TC_FILTER)) &&
         !tc_dnnl.primitive_execute(p->convolution, p->stream, count, arguments) &&
         (wanted != TC_FILTER || reorder(p, TC_FILTER, PLAIN_FILTER)) && !tc_dnnl.stream_wait(p->stream);
}

/* The library's code may assume that its own buffers start on a cache line, which a small workspace does not. */
static void *buffer(tc_call *c, size_t bytes) {
  char *data = c->failed ? NULL : tc_workspace(c, TC_CPU, bytes + 63);
  return data ? data + -(uintptr_t)data % 64 : NULL;
}

static tc_tensor *run(tc_call *c, const plan *p, const tc_conv_job *job, int threads) {
  tc_tensor *operand[TC_CONV_OPERANDS];
  if (!tc_conv_operands(c, job, true, false, operand)) return NULL;
  tc_tensor *bias = job->bias ? tc_on_host(c, job->bias) : NULL;
  void *data[MEMORIES] = {tc_data(operand[TC_IMAGE]),  buffer(c, p->bytes[TC_FILTER]), tc_data(operand[TC_OUTPUT]),
                          tc_data(operand[TC_FILTER]), bias ? tc_data(bias) : NULL,    buffer(c, p->bytes[SCRATCH])};
  if (c->failed) return NULL;
  int previous = tc_dnnl.get_threads();
  tc_dnnl.set_threads(threads);
  bool done = execute(p, job->wanted, data);
  tc_dnnl.set_threads(previous);
  return done ? operand[job->wanted] : NULL;
}

/* A primitive is made for the number of threads that is set at the time. The library crashes when it cannot map memory
   for the code that it generates, so it is not asked when room is short. */
static plan *new_plan(tc_call *c, const tc_conv_job *job, int64_t variant, int threads) {
  plan *p = tc_cpu_has_room(ROOM_BYTES) && tc_onednn_ready() ? tc_malloc(c, sizeof *p) : NULL;
  if (!p) return NULL;
  *p = (plan){.entry = {.key = &p->key}, .key = {job->shape, variant}};
  int previous = tc_dnnl.get_threads();
  tc_dnnl.set_threads(threads);
  fill_plan(p, job);
  tc_dnnl.set_threads(previous);
  return p;
}

tc_tensor *tc_convolve_with_onednn(tc_call *c, const tc_conv_job *job) {
  if (!tc_conv_is_ordinary(&job->shape, INT32_MAX / sizeof(float))) return NULL;
  int threads = tc_team_size(c->state);
  int64_t variant = (threads * 2 + (job->bias != NULL)) * (int64_t)TC_CONV_OPERANDS + job->wanted;
  plan *p = tc_take_plan(&plans, &(tc_conv_key){job->shape, variant});
  if (!p) p = new_plan(c, job, variant, threads);
  if (!p) return NULL;
  tc_tensor *result = p->convolution ? run(c, p, job, threads) : NULL;
  tc_keep_plan(&plans, &p->entry);
  return result;
}
