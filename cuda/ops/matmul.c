/* Matrix products: by cuBLAS where it serves, and otherwise by a tiled kernel of our own. */
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"
#include "cuda/ops/blas.h"

static const tc_kernel_family family = {"matmul", {"DTYPE"}, NULL};

static tc_gpu_matrix describe(const tc_matrix *m) {
  return (tc_gpu_matrix){m->data, m->batch_stride, m->row_stride, m->column_stride};
}

static tc_matmul_arguments arguments_for(const tc_matmul_job *job) {
  return (tc_matmul_arguments){.a = describe(&job->a),
                               .b = describe(&job->b),
                               .out = job->out,
                               .m = job->m,
                               .n = job->n,
                               .k = job->k,
                               .accumulate = job->accumulate};
}

bool tc_gpu_matmul(tc_call *c, tc_device device, const tc_matmul_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  if (tc_gpu_blas_serves(job))
    return tc_gpu_blas_matmul(c, gpu, &(tc_gemm_job){.product = *job, .alpha = 1, .beta = 1});
  if (job->widens) return tc_fail(c, "a product has a size of 2^31 or more; take fewer steps or samples at a time");
  tc_kernel kernel = {.family = &family, .wide = true, .setting = {(int8_t)job->dtype}};
  tc_matmul_arguments a = arguments_for(job);
  a.tiles_down = tc_ceil_div(job->m, TC_TILE);
  a.tiles_across = tc_ceil_div(job->n, TC_TILE);
  a.tiles = job->batch * a.tiles_down * a.tiles_across;
  return tc_gpu_launch(c, gpu, &kernel, (tc_grid){tc_gpu_blocks(gpu, a.tiles), 1, TC_MATMUL_BLOCK}, &a);
}

bool tc_gpu_gemm(tc_call *c, tc_device device, const tc_gemm_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  return gpu && tc_gpu_blas_serves(&job->product) && (job->bias ? tc_gpu_blas_biased : tc_gpu_blas_matmul)(c, gpu, job);
}

bool tc_gpu_recompute_nans(tc_call *c, tc_device device, const tc_matmul_job *job) {
  static const tc_kernel_family recompute_nans = {"recompute_nans", {"DTYPE"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_kernel kernel = {.family = &recompute_nans, .wide = true, .setting = {(int8_t)job->dtype}};
  tc_matmul_arguments a = arguments_for(job);
  a.tiles = job->batch * job->m * job->n;
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, a.tiles), &a);
}
