/* Softmax, variance and their kin: one launch, or two when several blocks must share a slice, which is
   the elements along the dimension at one position of the others. */
#include "backend/jobs/along_dimension.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/along_dimension.h"
#include "cuda/ops/launch_shape.h"

enum {
  SHARE_BYTES = 64,       /* of a slice, for each of its lanes */
  LONG_SLICE = 1 << 13,   /* from which one fills a large block */
  LARGEST_SHARE = 1 << 18 /* elements that one block takes in about the time of a second launch */
};

static const tc_kernel_family exponentials = {"softmax",
                                              {"STATISTIC", "DTYPE", "WIDTH", "RESULT", "RECOMPUTES", "LARGE"},
                                              NULL},
                              moments = {"variance", {"STATISTIC", "DTYPE", "WIDTH"}, NULL};

/* Lines that are read twice get all the lanes that they can use, so few are under way and those stay in the cache. */
static tc_reduction_shape choose_shape(const tc_statistic_job *job) {
  tc_slices l = job->slices;
  tc_reduction_shape shape = tc_reduction_shape_for(l.outer * l.inner, l.length, l.inner == 1);
  if (!TC_IS_ELEMENTWISE(job->statistic)) return shape;
  if (l.inner > 1) {
    if (l.length * shape.columns <= LARGEST_SHARE / 4) shape.splits = 1;
    return shape;
  }
  if (l.length > LARGEST_SHARE && shape.splits > 4) return shape;
  if (l.length > LONG_SLICE && job->dtype != TC_FLOAT64)
    return (tc_reduction_shape){.lanes = TC_LARGE_BLOCK, .columns = 1, .splits = 1, .lanes_adjacent = true};
  int64_t lanes = tc_power_of_two(l.length * (int64_t)tc_dtype_size(job->dtype) / SHARE_BYTES, TC_BLOCK);
  return tc_shape_along_each(tc_int_max(lanes, shape.lanes), l.outer);
}

/* How many neighbouring elements a thread takes: 128 bits where every slice is made of aligned runs, or else one. */
static int64_t vector_width(const tc_statistic_job *job) {
  tc_slices l = job->slices;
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
  int64_t slices = job->slices.outer * job->slices.inner;
  tc_reduction_shape shape = choose_shape(job);
  bool wide = slices * job->slices.length > INT32_MAX;
  const tc_kernel_family *family = TC_IS_MOMENT(job->statistic) ? &moments : &exponentials;
  tc_kernel kernel = {.family = family,
                      .wide = wide,
                      .setting = {(int8_t)job->statistic, (int8_t)job->dtype, (int8_t)vector_width(job),
                                  (int8_t)(TC_IS_ELEMENTWISE(job->statistic) ? job->result : job->dtype),
                                  (int8_t)job->recomputes, (int8_t)(shape.lanes > TC_BLOCK)}};
  tc_statistic_arguments a = {.layout = tc_launch_layout_for(shape),
                              .in = job->in,
                              .other = job->other,
                              .out = job->out,
                              .slices = (uint64_t)slices,
                              .length = (uint64_t)job->slices.length,
                              .inner = (uint64_t)job->slices.inner,
                              .divisor = job->divisor,
                              .splits = (uint32_t)shape.splits,
                              .gives_float64 = job->gives_float64};
  tc_grid grid = tc_grid_for(gpu, shape, slices);
  if (shape.splits == 1) return tc_gpu_launch(c, gpu, &kernel, grid, &a);
  tc_scope scope = tc_scope_open(c);
  a.partials = tc_workspace(c, device, (size_t)(slices * shape.splits) * TC_PARTIAL_BYTES);
  bool done = a.partials && tc_gpu_launch(c, gpu, &kernel, grid, &a);
  a.reads_partials = true;
  if (!TC_IS_ELEMENTWISE(job->statistic)) grid.y = 1;
  done = done && tc_gpu_launch(c, gpu, &kernel, grid, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
