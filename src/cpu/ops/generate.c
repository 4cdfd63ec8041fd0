/* Ranges and random numbers, now or when a blank storage is first used. */
#include "backend/cpu.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

#include <stdlib.h>

static const struct {
  tc_dtype dtype;
  int cost; /* of an element, in additions */
} kinds[] = {
    [TC_INTEGER_STEPS] = {TC_INT64, 1}, [TC_REAL_STEPS] = {TC_FLOAT64, 2}, [TC_RANDOM_INTEGERS] = {TC_INT64, 8},
    [TC_UNIFORM32] = {TC_FLOAT32, 4},   [TC_UNIFORM64] = {TC_FLOAT64, 8},  [TC_NORMAL32] = {TC_FLOAT32, 8},
    [TC_NORMAL64] = {TC_FLOAT64, 16},
};

static void generate_blocks(void *context, int64_t begin, int64_t end) {
  const tc_generate_job *job = context;
  tc_dtype own = kinds[job->params.kind].dtype;
  _Alignas(64) tc_element buffer[TC_GENERATE_BLOCK];
  for (int64_t block = begin; block < end; block++) {
    int64_t first = block * TC_GENERATE_BLOCK, n = tc_int_min(TC_GENERATE_BLOCK, job->count - first);
    void *out = job->out + first * (int64_t)tc_dtype_size(job->dtype);
    tc_cpu_kernels.generate(&job->params, first, n, own == job->dtype ? out : buffer);
    if (own != job->dtype) tc_cpu_kernels.cast[own][job->dtype](n, out, buffer);
  }
}

static void generate(const tc_state *state, const tc_generate_job *job, bool alone) {
  int64_t work = alone ? 0 : job->count * kinds[job->params.kind].cost;
  tc_parallel(state, work, tc_ceil_div(job->count, TC_GENERATE_BLOCK), generate_blocks, (void *)job);
}

bool tc_cpu_generate(tc_call *c, tc_device device, const tc_generate_job *job) {
  (void)device;
  generate(c->state, job, false);
  return true;
}

enum { MIN_BLANK_BYTES = 16 << 10 };

/* What is pending in a blank storage. The allocator frees it with a storage that was never used. */
typedef struct blank {
  tc_pending pending;
  const tc_state *state;
  tc_generate_job job; /* its count is 0 until there is something to draw */
} blank;

/* Any thread of a team may be the first to ask for the bytes, and then draws them alone. */
static void fill_blank(tc_storage *s) {
  blank *b = (blank *)s->pending;
  if (b->job.count) generate(b->state, &b->job, omp_get_num_threads() > 1);
  s->pending = NULL;
  free(b);
}

bool tc_cpu_leave_blank(tc_call *c, tc_tensor *t) {
  tc_storage *s = t->storage;
  if (s->device != TC_CPU || s->bytes < MIN_BLANK_BYTES || s->pending || s->pinned || s->exposed) return true;
  blank *b = tc_malloc(c, sizeof *b);
  if (!b) return false;
  *b = (blank){.pending = {fill_blank}, .state = c->state};
  s->pending = &b->pending;
  return true;
}

bool tc_cpu_generate_later(tc_tensor *t, const tc_generate_params *params) {
  tc_storage *s = t->storage;
  tc_pending *pending = s->pending;
  if (!pending || pending->wait != fill_blank || (size_t)t->numel * tc_dtype_size(t->dtype) != s->bytes) return false;
  ((blank *)pending)->job = (tc_generate_job){.params = *params, .dtype = t->dtype, .count = t->numel, .out = s->data};
  return true;
}
