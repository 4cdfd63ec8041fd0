/* Quantized matrices. The kernel takes the job as it is. */
#include "portable/quantized.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"

enum { SHARED_ROWS = 4 /* of a product's input, that one reading of the matrix serves */ };

bool tc_gpu_quantized(tc_call *c, tc_device device, const tc_quantized_job *job) {
  static const tc_kernel_family family = {"quantized", {"STEP", "DTYPE", "BITS", "ROWS"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  int64_t panels = tc_ceil_div(job->rows, TC_PANEL_ROWS);
  int8_t rows = job->step == TC_PROJECT && job->count > 1 ? SHARED_ROWS : 1;
  tc_kernel kernel = {.family = &family, .setting = {(int8_t)job->step, (int8_t)job->dtype, (int8_t)job->bits, rows}};
  tc_grid grid = {.x = (unsigned)panels, .y = (unsigned)tc_ceil_div(job->count, rows), .threads = TC_BLOCK};
  if (job->step != TC_PROJECT)
    grid =
        tc_gpu_cover(gpu, job->step == TC_QUANTIZE ? panels * TC_PANEL_ROWS * job->groups : job->count * job->columns);
  tc_quantized_job a = *job;
  return tc_gpu_launch(c, gpu, &kernel, grid, &a);
}
