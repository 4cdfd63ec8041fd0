/* Reductions: one launch, or a second to combine what several blocks found. */
#include "cuda/jobs.h"
#include "cuda/ops/launch_shape.h"
#include "cuda/ops/layout.h"

enum { REDUCER, COMPUTE, INPUT, FLAT, ALONG, ACROSS };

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

/* Makes the partial results, `splits` side by side for each result, the input. */
static void read_partials(tc_reduce_arguments *a, int64_t splits, tc_dtype dtype) {
  a->operand[0].data = (char *)a->partials;
  a->operand[0].dtype = dtype;
  a->along.stride[0] = sizeof(tc_gpu_partial);
  a->reduced.count = a->reduced.size[0] = (uint64_t)splits;
  uint64_t stride = (uint64_t)splits * sizeof(tc_gpu_partial);
  a->reduced.ndim = 1;
  for (int d = 0; d < a->kept.ndim; d++) {
    a->operand[0].stride[d] = stride;
    stride *= a->kept.size[d];
  }
  a->partials = NULL;
  a->reads_partials = true;
  a->scale = 1;
}

/* What a thread accumulates in, as kernels/reduce.cu has it. */
static tc_dtype partial_dtype(const tc_reduce_job *job) {
  if (job->reducer == TC_ANY || job->reducer == TC_ALL) return TC_INT32;
  return job->reducer == TC_SUM && tc_is_float(job->compute) ? TC_FLOAT64 : job->compute;
}

static bool run_in_two_stages(tc_call *c, const tc_gpu *gpu, const tc_reduce_job *job, tc_kernel *kernel,
                              tc_reduction_shape shape, tc_reduce_arguments *a) {
  a->partials = tc_workspace(c, gpu->device, (size_t)(job->kept.numel * shape.splits) * sizeof(tc_gpu_partial));
  if (!a->partials || !launch(c, gpu, kernel, shape, a)) return false;
  read_partials(a, shape.splits, partial_dtype(job));
  kernel->setting[COMPUTE] = (int8_t)partial_dtype(job);
  kernel->setting[ALONG] = kernel->setting[ACROSS] = 1;
  tc_reduction_shape last = tc_reduction_shape_for(job->kept.numel, shape.splits, true);
  last.splits = 1;
  return launch(c, gpu, kernel, last, a);
}

bool tc_gpu_reduce(tc_call *c, tc_device device, const tc_reduce_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  bool wide = tc_gpu_is_wide(&job->kept) || tc_gpu_is_wide(&job->reduced);
  tc_kernel kernel = {.family = &family, .wide = wide, .setting = {(int8_t)job->reducer, (int8_t)job->compute}};
  tc_reduce_arguments a = {.scale = 1, .divisor = (double)job->divisor};
  /* The sum for a float64 mean has no wider type to overflow into, so its elements are scaled by a power of two. */
  while (job->compute == TC_FLOAT64 && a.divisor > 1) a.scale /= 2, a.divisor /= 2;
  tc_gpu_lay_out(&job->kept, wide, &a.kept, a.operand);
  tc_gpu_lay_out(&job->reduced, wide, &a.reduced, &a.along);
  bool inner = job->kept.numel == 1 || a.along.stride[0] < a.operand[0].stride[0];
  choose_loads(&a, &kernel);
  tc_reduction_shape shape = tc_reduction_shape_for(job->kept.numel / kernel.setting[ACROSS],
                                                    job->reduced.numel / kernel.setting[ALONG], inner);
  if (shape.splits == 1) return launch(c, gpu, &kernel, shape, &a);
  tc_scope scope = tc_scope_open(c);
  bool done = run_in_two_stages(c, gpu, job, &kernel, shape, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
