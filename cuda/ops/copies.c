/* Gives each of many copies its share of one grid. */
#include "cuda/kernels/include/copies.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"

/* The driver copies all of a kernel's parameters, so the usual few copies get a kernel with few. */
enum { FEW_COPIES = 4 };

_Static_assert(sizeof(tc_copies_job) <= 4096, "every GPU takes this many bytes of parameters");

bool tc_gpu_copies(tc_call *c, tc_device device, const tc_copies_job *job) {
  static const tc_kernel_family family = {"copies", {"TC_MAX_COPIES"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_kernel kernel = {.family = &family, .setting = {job->count <= FEW_COPIES ? FEW_COPIES : TC_MAX_COPIES}};
  tc_copies_job a = {.count = job->count};
  tc_grid grid = {.y = 1, .threads = TC_BLOCK};
  for (int i = 0; i < job->count; i++) {
    a.copy[i] = job->copy[i];
    a.copy[i].first_block = grid.x;
    grid.x += (unsigned)tc_ceil_div(job->copy[i].count, TC_UNITS_PER_BLOCK);
  }
  return gpu && tc_gpu_launch(c, gpu, &kernel, grid, &a);
}
