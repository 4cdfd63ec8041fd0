/* Reductions: one launch, in which several blocks may share each result. */
#include "cuda/jobs.h"
#include "cuda/ops/launch_shape.h"
#include "cuda/ops/layout.h"

enum { REDUCER, COMPUTE, INPUT, FLAT, ALONG, ACROSS };

_Static_assert(TC_ENOUGH_THREADS / TC_BLOCK <= TC_ARRIVAL_SLOTS, "the blocks that share results have a counter");

static const tc_kernel_family family = {"reduce", {"REDUCER", "COMPUTE", "INPUT", "FLAT", "ALONG", "ACROSS"}, NULL};

static bool is_large(const tc_reduce_arguments *a) { return a->kept.count * a->reduced.count >= TC_GPU_LARGE; }

static uint64_t outer_strides(const tc_gpu_shape *shape, const tc_gpu_operand *operand, int first) {
  uint64_t bits = 0;
  for (int d = first; d < shape->ndim; d++) bits |= shape->size[d] > 1 ? operand->stride[d] : 0;
  return bits;
}

/* Loads take 128 bits where the input is dense and aligned, along the reduction or else across the results. */
static void choose_loads(const tc_reduce_arguments *a, tc_kernel *kernel) {
  const tc_gpu_operand *input = &a->operand[0];
  uint64_t size = tc_dtype_size(input->dtype), width = TC_VECTOR_BYTES / size, length = a->reduced.size[0];
  bool along = a->along.stride[0] == size && length >= width && (a->reduced.ndim == 1 || length % width == 0);
  bool across = !along && input->stride[0] == size && a->kept.size[0] % width == 0;
  uint64_t misfit =
      (uintptr_t)input->data | outer_strides(&a->reduced, &a->along, along) | outer_strides(&a->kept, input, across);
  if (!is_large(a) || misfit % TC_VECTOR_BYTES) width = 1;
  kernel->setting[ALONG] = (int8_t)(along ? width : 1);
  kernel->setting[ACROSS] = (int8_t)(across ? width : 1);
}

static bool launch(tc_call *c, const tc_gpu *gpu, tc_kernel *kernel, tc_reduction_shape shape,
                   const tc_reduce_arguments *job) {
  uint64_t along = (uint8_t)kernel->setting[ALONG], across = (uint8_t)kernel->setting[ACROSS];
  kernel->setting[INPUT] = (int8_t)(is_large(job) ? job->operand[0].dtype : TC_NO_DTYPE);
  kernel->setting[FLAT] = (int8_t)(is_large(job) && job->reduced.ndim == 1);
  tc_reduce_arguments a = *job;
  a.layout = tc_launch_layout_for(shape);
  a.tail = (uint32_t)(a.reduced.size[0] % along);
  if (along > 1) tc_gpu_count_runs(&a.reduced, 1, &a.along, along, kernel->wide);
  if (across > 1) tc_gpu_count_runs(&a.kept, 3, a.operand, across, kernel->wide);
  return tc_gpu_launch(c, gpu, kernel, tc_grid_for(gpu, shape, (int64_t)a.kept.count), &a);
}

/* One block adds all the partials of its columns, so where those are many, they are made few and narrow. */
static tc_reduction_shape with_few_partials(tc_reduction_shape shape, int64_t across) {
  enum { NARROW = 8, PARTIALS_FOR_A_THREAD = 32 };
  if (shape.splits == 1 || shape.lanes_adjacent) return shape;
  int64_t narrowing = across > 1 ? tc_int_max(shape.columns / NARROW, 1) : 1;
  shape.columns /= narrowing;
  shape.lanes *= narrowing;
  shape.splits = tc_int_min(tc_ceil_div(shape.splits, narrowing), PARTIALS_FOR_A_THREAD * shape.lanes / across);
  return shape;
}

bool tc_gpu_reduce(tc_call *c, tc_device device, const tc_reduce_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  bool wide = tc_gpu_is_wide(&job->kept) || tc_gpu_is_wide(&job->reduced);
  tc_kernel kernel = {.family = &family, .wide = wide, .setting = {(int8_t)job->reducer, (int8_t)job->compute}};
  tc_reduce_arguments a = {.divisor = (double)job->divisor};
  tc_gpu_lay_out(&job->kept, wide, &a.kept, a.operand);
  tc_gpu_lay_out(&job->reduced, wide, &a.reduced, &a.along);
  bool inner = job->kept.numel == 1 || a.along.stride[0] < a.operand[0].stride[0];
  choose_loads(&a, &kernel);
  tc_reduction_shape shape = tc_reduction_shape_for(job->kept.numel / kernel.setting[ACROSS],
                                                    job->reduced.numel / kernel.setting[ALONG], inner);
  shape = with_few_partials(shape, kernel.setting[ACROSS]);
  if (shape.splits == 1) return launch(c, gpu, &kernel, shape, &a);
  tc_scope scope = tc_scope_open(c);
  a.partials = tc_workspace(c, device, (size_t)(job->kept.numel * shape.splits) * sizeof(tc_gpu_partial));
  bool done = a.partials && launch(c, gpu, &kernel, shape, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
