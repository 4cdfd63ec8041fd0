/* Fourier transforms by cuFFT. A plan takes its workspace from our allocator at each call, but has tables of its own in
   the GPU's memory. So a graph holds the plans that it runs, and none is destroyed while work or a capture is under
   way. */
#include "backend/jobs/fft.h"
#include "backend/plan_cache.h"
#include "cuda/jobs.h"
#include "cuda/runtime/graph.h"
#include "cuda/runtime/stream.h"

#include <stdlib.h>

typedef struct problem {
  long long device, kind, dtype, rank, batch, shape[TC_MAX_FFT_RANK];
} problem;

typedef struct plan {
  tc_cache_entry entry;
  problem problem;
  atomic_int references; /* the cache's or its user's, and one for each use in a graph */
  cufftHandle handle;
  size_t workspace_bytes;
  struct plan *next_retired;
} plan;

/* For each GPU, the plans that nothing will use again. */
static _Atomic(plan *) retired[TC_MAX_GPUS];

static void release(void *object) {
  plan *p = object;
  if (--p->references > 0) return;
  _Atomic(plan *) *list = &retired[p->problem.device];
  p->next_retired = *list;
  while (!atomic_compare_exchange_weak(list, &p->next_retired, p)) {
  }
}

static void drop(tc_cache_entry *entry) { release(entry); }

static tc_plan_cache plans = {.capacity = 128, .key_size = sizeof(problem), .destroy = drop, .busy = ATOMIC_FLAG_INIT};

static bool destroy_retired(tc_call *c, const tc_gpu *gpu) {
  if (!retired[gpu->device] || tc_gpu_has_captures(gpu->device)) return true;
  plan *p = atomic_exchange(&retired[gpu->device], NULL);
  CUresult result = tc_gpu_wait_idle(gpu);
  for (plan *next; p; p = next) {
    next = p->next_retired;
    (void)TC_IN_CONTEXT(gpu, (tc_cuda.cufftDestroy(p->handle), CUDA_SUCCESS));
    free(p);
  }
  return tc_gpu_ok(c, gpu, result);
}

static cufftResult make(plan *p) {
  problem asked = p->problem;
  cudaDataType real = asked.dtype == TC_FLOAT64 ? CUDA_R_64F : CUDA_R_32F;
  cudaDataType pair = asked.dtype == TC_FLOAT64 ? CUDA_C_64F : CUDA_C_32F;
  cufftResult status = tc_cuda.cufftCreate(&p->handle);
  if (status) return status;
  if (!(status = tc_cuda.cufftSetAutoAllocation(p->handle, false)))
    status = tc_cuda.cufftXtMakePlanMany(
        p->handle, (int)asked.rank, asked.shape, NULL, 1, 1, asked.kind == TC_FFT_OF_REAL ? real : pair, NULL, 1, 1,
        asked.kind == TC_FFT_TO_REAL ? real : pair, asked.batch, &p->workspace_bytes, pair);
  if (status) tc_cuda.cufftDestroy(p->handle);
  return status;
}

static cufftResult execute(const tc_gpu *gpu, const plan *p, const tc_fft_job *job, void *workspace) {
  cufftResult status = tc_cuda.cufftSetStream(p->handle, gpu->stream);
  if (!status && workspace) status = tc_cuda.cufftSetWorkArea(p->handle, workspace);
  return status ? status
                : tc_cuda.cufftXtExec(p->handle, job->in, job->out, job->inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
}

/* cuFFT has no function that names a status. */
static bool check(tc_call *c, const tc_gpu *gpu, CUresult result, cufftResult status) {
  if (!tc_gpu_ok(c, gpu, result)) return false;
  if (status == CUFFT_ALLOC_FAILED)
    return tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cuda:%d, for cuFFT's plan", gpu->device);
  return !status || tc_fail(c, "CUDA failed on cuda:%d: cuFFT's status is %u%s", gpu->device, status,
                            status == CUFFT_INVALID_SIZE ? " (it refuses a transform of this size)" : "");
}

/* cuFFT reports some allocations that fail as internal errors, so any failure gets a second try with more room. */
static plan *new_plan(tc_call *c, const tc_gpu *gpu, const problem *asked) {
  plan *p = destroy_retired(c, gpu) ? tc_malloc(c, sizeof *p) : NULL;
  if (!p) return NULL;
  *p = (plan){.entry = {.key = &p->problem}, .problem = *asked, .references = 1};
  cufftResult status = CUFFT_SUCCESS;
  CUresult result = TC_IN_CONTEXT(gpu, (status = make(p), CUDA_SUCCESS));
  if (status) {
    tc_reclaim(c);
    result = TC_IN_CONTEXT(gpu, (status = make(p), CUDA_SUCCESS));
  }
  if (check(c, gpu, result, status)) return p;
  free(p);
  return NULL;
}

static bool run(tc_call *c, const tc_gpu *gpu, plan *p, const tc_fft_job *job) {
  if (gpu->is_capturing) {
    p->references++;
    if (!tc_gpu_graph_hold(c, gpu, p, release)) return false;
  }
  void *workspace = p->workspace_bytes ? tc_workspace(c, gpu->device, p->workspace_bytes) : NULL;
  if (c->failed) return false;
  cufftResult status = CUFFT_SUCCESS;
  CUresult result = TC_IN_CONTEXT(gpu, (status = execute(gpu, p, job, workspace), CUDA_SUCCESS));
  return check(c, gpu, result, status);
}

bool tc_gpu_fft(tc_call *c, tc_device device, const tc_fft_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu || !tc_gpu_require(c, TC_CUFFT)) return false;
  problem asked = {.device = device, .kind = job->kind, .dtype = job->dtype, .rank = job->rank, .batch = job->batch};
  for (int d = 0; d < job->rank; d++) asked.shape[d] = job->shape[d];
  plan *p = tc_take_plan(&plans, &asked);
  if (!p && !(p = new_plan(c, gpu, &asked))) return false;
  bool done = run(c, gpu, p, job);
  tc_keep_plan(&plans, &p->entry);
  return done;
}
