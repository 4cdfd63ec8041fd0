/* Softmax, variance and their kin: one launch, or two when several blocks must share a line. */
#include "backend/jobs/along_dimension.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/along_dimension.h"
#include "cuda/ops/launch_shape.h"

enum { RUN_LENGTH = 8 };

static const tc_kernel_family exponentials = {"softmax", {"STATISTIC", "DTYPE", "WIDTH"}, NULL},
                              moments = {"variance", {"STATISTIC", "DTYPE", "WIDTH"}, NULL};

/* Lines that are read twice get as many lanes as they can use, so that few are under way and those stay in the cache.
 */
static tc_plan make_plan(const tc_statistic_job *job) {
  tc_lines l = job->lines;
  tc_plan p = tc_make_plan(l.outer * l.inner, l.length, l.inner == 1);
  int64_t lanes = tc_power_of_two(l.length / (2 * (int64_t)RUN_LENGTH), TC_BLOCK);
  if (TC_IS_ELEMENTWISE(job->statistic) && l.inner == 1 && lanes > p.lanes)
    p = (tc_plan){lanes, TC_BLOCK / lanes, 1, true};
  return p;
}

/* How many neighbouring elements a thread takes: 128 bits where every line is made of aligned runs, or else one. */
static int64_t vector_width(const tc_statistic_job *job) {
  tc_lines l = job->lines;
  int64_t width = TC_VECTOR_BYTES / (int64_t)tc_dtype_size(job->dtype);
  uintptr_t misfit = (uintptr_t)job->in;
  if (TC_IS_GRADIENT(job->statistic)) misfit |= (uintptr_t)job->other;
  if (TC_IS_ELEMENTWISE(job->statistic)) misfit |= (uintptr_t)job->out;
  bool fits = l.inner == 1 && l.length % width == 0 && misfit % TC_VECTOR_BYTES == 0;
  return fits && l.outer * l.length >= TC_GPU_LARGE ? width : 1;
}

bool tc_gpu_statistic(tc_call *c, tc_device device, const tc_statistic_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  int64_t lines = job->lines.outer * job->lines.inner;
  tc_plan p = make_plan(job);
  bool wide = lines * job->lines.length > INT32_MAX;
  const tc_kernel_family *family = TC_IS_MOMENT(job->statistic) ? &moments : &exponentials;
  tc_kernel kernel = {family, NULL, wide, {(int8_t)job->statistic, (int8_t)job->dtype, (int8_t)vector_width(job)}};
  tc_statistic_arguments a = {.team = tc_launch_layout_for(p),
                              .in = job->in,
                              .other = job->other,
                              .out = job->out,
                              .lines = (uint64_t)lines,
                              .length = (uint64_t)job->lines.length,
                              .inner = (uint64_t)job->lines.inner,
                              .divisor = job->divisor,
                              .splits = (uint32_t)p.splits,
                              .gives_float64 = job->gives_float64};
  tc_grid grid = tc_grid_for(gpu, p, lines);
  if (p.splits == 1) return tc_gpu_launch(c, gpu, &kernel, grid, &a);
  tc_scope scope = tc_scope_open(c);
  a.partials = tc_workspace(c, device, (size_t)(lines * p.splits) * TC_PARTIAL_BYTES);
  bool done = a.partials && tc_gpu_launch(c, gpu, &kernel, grid, &a);
  a.reads_partials = true;
  if (!TC_IS_ELEMENTWISE(job->statistic)) grid.y = 1;
  done = done && tc_gpu_launch(c, gpu, &kernel, grid, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
