/* Sorts, selections and searches. Blocks sort tiles, and then merge runs in pairs. A run keeps no more than the
   ranks that are wanted, so finding the top of a row takes linear time. */
#include "cuda/kernels/include/sort.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"

static const tc_kernel_family sort_family = {"sort", {"KEY_SIZE"}, NULL};
static const tc_kernel_family search_family = {"search", {"KEY_SIZE"}, NULL};

static int8_t key_size(const tc_key_format *format) { return format->size == 8 ? 8 : 4; }

/* Plans the stage that reads a->from, and gives the number of threads for each block. Very short runs are sorted as
   tiles again, which shrinks a row faster than merging does. */
static unsigned plan_stage(tc_sort_arguments *a) {
  int64_t length = a->from.length, rows = a->job.rows, threads = TC_BLOCK;
  a->merges = a->from.run > TC_SORT_TILE / 4;
  a->width = (int32_t)tc_power_of_two(length < TC_SORT_SHARE ? TC_SORT_SHARE : length, TC_SORT_TILE);
  int64_t group = a->merges ? 2 * a->from.run : a->width;
  a->groups = tc_ceil_div(length, group);
  a->to.run = tc_int_min(group, a->job.first + a->job.count);
  a->to.length = (a->groups - 1) * a->to.run + tc_int_min(length - (a->groups - 1) * group, a->to.run);
  if (a->merges) {
    a->pieces = rows * a->groups * tc_ceil_div(a->to.run, TC_SORT_TILE);
  } else {
    while (threads > TC_WARP && threads / 2 * TC_SORT_SHARE >= rows * a->width) threads /= 2;
    a->pieces = tc_ceil_div(rows, threads * TC_SORT_SHARE / a->width) * a->groups;
  }
  return (unsigned)threads;
}

/* Two buffers take turns. Rows never grow, so each is large enough for its later uses. */
static bool run_stages(tc_call *c, const tc_gpu *gpu, const tc_sort_job *job) {
  tc_kernel kernel = {.family = &sort_family, .wide = job->length > INT32_MAX, .setting = {key_size(&job->format)}};
  tc_sort_arguments a = {.job = *job, .from = {.length = job->length, .run = 1}};
  for (tc_gpu_runs spare = {0};; spare = a.from, a.from = a.to) {
    a.to = spare;
    unsigned threads = plan_stage(&a);
    size_t count = (size_t)(job->rows * a.to.length);
    if (a.groups == 1) {
      a.to.keys = NULL;
    } else if (!a.to.keys) {
      a.to.keys = tc_workspace(c, gpu->device, count * (size_t)key_size(&job->format));
      a.to.positions = a.to.keys ? tc_workspace(c, gpu->device, count * (kernel.wide ? 8 : 4)) : NULL;
      if (!a.to.positions) return false;
    }
    if (!tc_gpu_launch(c, gpu, &kernel, (tc_grid){tc_gpu_blocks(gpu, a.pieces), 1, threads}, &a)) return false;
    if (a.groups == 1) return true;
  }
}

bool tc_gpu_sort(tc_call *c, tc_device device, const tc_sort_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_scope scope = tc_scope_open(c);
  bool done = gpu && run_stages(c, gpu, job);
  tc_scope_close(c, scope, NULL);
  return done;
}

bool tc_gpu_search(tc_call *c, tc_device device, const tc_search_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  int64_t count = job->rows * job->count;
  bool wide = count > INT32_MAX || job->rows * job->length > INT32_MAX;
  tc_kernel kernel = {.family = &search_family, .wide = wide, .setting = {key_size(&job->format)}};
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, count), job);
}
