/* Running reductions. When slices are too few to fill a GPU they are cut into chunks: one launch finds the
   chunks' totals, those are scanned in the same way, and another launch starts each chunk from the ones before it. */
#include "backend/jobs/along_dimension.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/along_dimension.h"

enum {
  SHORTEST_SHARE = 16, /* elements for each thread of a chunk */
  LONGEST_SHARE = 64,  /* elements for each thread, up to which more launches would cost more than they save */
  NARROW = 8           /* fewer slices than this side by side do not fill a sector of memory */
};

static const tc_kernel_family family = {"scan", {"REDUCER", "DTYPE", "INPUT"}, NULL};

static tc_scan_arguments plan(const tc_scan_job *job) {
  tc_slices l = job->slices;
  int64_t lanes = l.inner < NARROW ? tc_power_of_two(l.length, TC_WARP) : 1, span = l.length;
  int64_t threads = l.outer * l.inner * lanes;
  if (l.length > lanes * LONGEST_SHARE) {
    int64_t round = lanes * SHORTEST_SHARE, chunks = tc_ceil_div(TC_ENOUGH_THREADS, threads);
    span = tc_ceil_div(tc_ceil_div(l.length, chunks), round) * round;
  }
  int64_t chunks = tc_ceil_div(l.length, span);
  return (tc_scan_arguments){.in = job->in,
                             .length = (uint64_t)l.length,
                             .inner = (uint64_t)l.inner,
                             .chunks = (uint64_t)chunks,
                             .span = (uint64_t)span,
                             .threads = (uint64_t)(threads * chunks),
                             .lanes = (uint32_t)lanes,
                             .input_size = (uint32_t)tc_dtype_size(job->input),
                             .input = job->input,
                             .reverse = job->reverse,
                             .rescales = job->reducer == TC_SUM && tc_is_float(job->dtype) && job->in != job->out};
}

static bool launch(tc_call *c, const tc_gpu *gpu, const tc_scan_job *job, tc_scan_arguments *a) {
  int64_t count = job->slices.outer * job->slices.length * job->slices.inner;
  tc_dtype input = count >= TC_GPU_LARGE || job->input == job->dtype ? job->input : TC_NO_DTYPE;
  tc_kernel kernel = {.family = &family,
                      .wide = count > INT32_MAX / 2,
                      .setting = {(int8_t)job->reducer, (int8_t)job->dtype, (int8_t)input}};
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, (int64_t)a->threads), a);
}

static bool scan_totals(tc_call *c, const tc_gpu *gpu, const tc_scan_job *job, tc_scan_arguments *a) {
  int copies = a->rescales ? 2 : 1;
  tc_dtype wide = tc_is_float(job->dtype) ? TC_FLOAT64 : TC_INT64;
  tc_slices slices = {copies * job->slices.outer, (int64_t)a->chunks, job->slices.inner};
  a->totals = tc_workspace(c, gpu->device, (size_t)copies * a->threads / a->lanes * tc_dtype_size(wide));
  return a->totals && launch(c, gpu, job, a) &&
         tc_gpu_scan(c, gpu->device,
                     &(tc_scan_job){.reducer = job->reducer,
                                    .slices = slices,
                                    .input = wide,
                                    .dtype = wide,
                                    .in = a->totals,
                                    .out = a->totals});
}

bool tc_gpu_scan(tc_call *c, tc_device device, const tc_scan_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  tc_scan_arguments a = plan(job);
  tc_scope scope = tc_scope_open(c);
  bool ready = a.chunks == 1 || scan_totals(c, gpu, job, &a);
  a.out = job->out;
  bool done = ready && launch(c, gpu, job, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
