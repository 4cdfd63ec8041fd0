/* Gathers and scatters. */
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/ops/layout.h"
#include "cuda/ops/ordered_scatter.h"
#include "cuda/runtime/fault.h"

enum { MOVE, DTYPE, RUNS };

static const tc_kernel_family family = {"index", {"MOVE", "DTYPE", "RUNS"}, NULL};

/* Whether each position leads to a row that is made of aligned runs of `width` elements, on both sides. */
static bool moves_runs(const tc_index_arguments *a, uint64_t width) {
  return a->shape.count >= TC_GPU_LARGE && a->operand[2].stride[0] == 0 && a->shape.size[0] % width == 0 &&
         a->step % TC_VECTOR_BYTES == 0 && tc_gpu_has_runs(&a->shape, &a->operand[0], width) &&
         tc_gpu_has_runs(&a->shape, &a->operand[1], width);
}

static bool run(tc_call *c, tc_device device, const tc_index_job *job, tc_gpu_move move) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  if (c->state->deterministic && move != TC_GATHER && tc_scatter_needs_order(job))
    return tc_gpu_scatter_in_order(c, gpu, job);
  /* A gather tests each position as it goes. A scatter must know that all are good before it writes any. */
  tc_index_arguments a;
  a.test = (tc_gpu_test){.limit = job->positions.limit, .condition = job->positions.condition};
  if (move == TC_GATHER ? !tc_gpu_prepare_check(c, gpu, &job->positions, &a.test)
                        : !tc_gpu_start_check(c, gpu, &job->positions, &a.test.guard))
    return false;
  tc_dtype dtype = job->iter.operand[1].dtype;
  tc_kernel kernel = {.family = &family, .wide = tc_gpu_is_wide(&job->iter), .setting = {(int8_t)move}};
  kernel.setting[DTYPE] = (int8_t)(job->accumulate ? dtype : tc_gpu_bits_dtype(dtype));
  a.step = (uint64_t)job->step * tc_dtype_size(dtype);
  tc_gpu_lay_out(&job->iter, kernel.wide, &a.shape, a.operand);
  uint64_t width = TC_VECTOR_BYTES / tc_dtype_size(dtype);
  if (!job->accumulate && moves_runs(&a, width)) {
    kernel.setting[DTYPE] = TC_UINT8; /* one kernel serves every dtype */
    kernel.setting[RUNS] = true;
    tc_gpu_count_runs(&a.shape, 2, a.operand, width, kernel.wide);
  }
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, (int64_t)a.shape.count), &a);
}

bool tc_gpu_gather(tc_call *c, tc_device device, const tc_index_job *job) { return run(c, device, job, TC_GATHER); }

bool tc_gpu_scatter(tc_call *c, tc_device device, const tc_index_job *job) {
  return run(c, device, job, tc_gpu_scatter_move(job));
}
