/* Mask selection: a launch that counts, a wait for the result's length, and a launch that writes. */
#include "cuda/kernels/include/mask.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/ops/layout.h"

static const tc_kernel_family family = {"mask", {NULL}, NULL};

/* Fails with -1. */
static int64_t read_total(tc_call *c, tc_device device, const uint64_t *counts, unsigned blocks) {
  int64_t *copy = tc_workspace(c, TC_CPU, blocks * sizeof *counts), total = 0;
  if (!copy || !tc_gpu_transfer(c, TC_CPU, copy, device, counts, blocks * sizeof *counts)) return -1;
  for (unsigned i = 0; i < blocks; i++) total += copy[i];
  return total;
}

static tc_mask_select_arguments describe(const tc_mask_select_job *job, unsigned blocks, bool wide) {
  const tc_tensor *mask = job->mask, *elements = job->elements;
  int64_t rounds = tc_ceil_div(mask->numel, (int64_t)blocks * TC_MASK_SELECT_WARPS * TC_MASK_SELECT_ROUND);
  tc_mask_select_arguments a = {.mask = (const uint8_t *)tc_data(mask),
                                .elements = elements ? tc_data(elements) : NULL,
                                .element_size = elements ? (int32_t)tc_dtype_size(elements->dtype) : 0,
                                .span = (uint64_t)rounds * TC_MASK_SELECT_ROUND,
                                .shape = {.ndim = mask->ndim ? mask->ndim : 1, .size = {1}}};
  for (int d = 0; d < mask->ndim; d++) a.shape.size[d] = (uint64_t)mask->shape[mask->ndim - 1 - d];
  tc_gpu_finish_shape(&a.shape, wide);
  return a;
}

bool tc_gpu_mask_select(tc_call *c, tc_device device, const tc_mask_select_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  int64_t length = job->mask->numel;
  tc_kernel kernel = {.family = &family, .wide = length > INT32_MAX};
  tc_grid grid = tc_gpu_cover(gpu, tc_ceil_div(length, TC_MASK_SELECT_DEPTH));
  grid.threads = TC_BLOCK;
  tc_mask_select_arguments a = describe(job, grid.x, kernel.wide);
  a.block_count = tc_workspace(c, device, (size_t)grid.x * (1 + TC_MASK_SELECT_WARPS) * sizeof(uint64_t));
  if (!a.block_count) return false;
  a.warp_start = a.block_count + grid.x;
  int64_t total = tc_gpu_launch(c, gpu, &kernel, grid, &a) ? read_total(c, device, a.block_count, grid.x) : -1;
  tc_tensor *out = total < 0 ? NULL : tc_mask_select_result(c, job, total);
  if (!out || out->numel == 0) return out != NULL;
  a.out = tc_data(out);
  a.room = (uint64_t)total;
  return tc_gpu_launch(c, gpu, &kernel, grid, &a);
}
