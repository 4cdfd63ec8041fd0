/* Calls cuSOLVER: first for the size of the workspace, and then for the routine. */
#include "cuda/ops/solver.h"

#include <pthread.h>

/* For each GPU, on the default stream, and used by one thread at a time. The settings of Jacobi's method are the
   library's own: full precision, and sorted values. */
typedef struct solver {
  pthread_mutex_t lock;
  cusolverDnHandle_t handle;
  syevjInfo_t eigh_settings;
  gesvdjInfo_t svd_settings;
} solver;

static solver solvers[TC_MAX_GPUS] = {[0 ... TC_MAX_GPUS - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

typedef struct workspace {
  void *data;
  int length; /* in elements */
} workspace;

#define CALL(name, ...) TC_CALL_REAL(j, cusolverDn, name, s->handle, __VA_ARGS__)
#define LOWER CUBLAS_FILL_MODE_LOWER
#define VECTORS CUSOLVER_EIG_MODE_VECTOR

static cusolverStatus_t prepare(solver *s) {
  cusolverStatus_t status = CUSOLVER_STATUS_SUCCESS;
  solver made = {0};
  if (!s->handle && !(status = tc_cuda.cusolverDnCreate(&made.handle))) s->handle = made.handle;
  if (!status && !s->eigh_settings && !(status = tc_cuda.cusolverDnCreateSyevjInfo(&made.eigh_settings)))
    s->eigh_settings = made.eigh_settings;
  if (!status && !s->svd_settings && !(status = tc_cuda.cusolverDnCreateGesvdjInfo(&made.svd_settings)))
    s->svd_settings = made.svd_settings;
  return status;
}

/* Sets the workspace's length. */
static cusolverStatus_t measure(solver *s, const tc_linalg_call *call, workspace *w) {
  cusolverStatus_t status = prepare(s);
  if (status) return status;
  const tc_linalg_job *j = &call->job;
  int m = j->m, n = j->n, count = (int)j->batch;
  switch (j->routine) {
  case TC_LU: return CALL(getrf_bufferSize, m, n, j->a, m, &w->length);
  case TC_CHOLESKY: return call->batched ? status : CALL(potrf_bufferSize, LOWER, n, j->a, n, &w->length);
  case TC_QR: return CALL(geqrf_bufferSize, m, n, j->a, m, &w->length);
  case TC_QR_BASIS: return CALL(orgqr_bufferSize, m, j->k, tc_linalg_depth(j), j->b, m, j->values, &w->length);
  case TC_EIGH:
    if (!call->batched) return CALL(syevd_bufferSize, VECTORS, LOWER, n, j->a, n, j->values, &w->length);
    return CALL(syevjBatched_bufferSize, VECTORS, LOWER, n, j->a, n, j->values, &w->length, s->eigh_settings, count);
  case TC_SVD:
    if (!call->batched) return CALL(gesvd_bufferSize, n, n, &w->length);
    return CALL(gesvdjBatched_bufferSize, VECTORS, n, n, j->a, n, j->values, j->b, n, j->vt, n, &w->length,
                s->svd_settings, count);
  default: return status;
  }
}

static cusolverStatus_t run(solver *s, const tc_linalg_call *call, workspace *w) {
  const tc_linalg_job *j = &call->job;
  int m = j->m, n = j->n, count = (int)j->batch;
  switch (j->routine) {
  case TC_LU: return CALL(getrf, m, n, j->a, m, w->data, j->pivots, j->status);
  case TC_LU_SOLVE:
    return CALL(getrs, j->transposed ? CUBLAS_OP_T : CUBLAS_OP_N, n, j->k, j->a, n, j->pivots, j->b, n, j->status);
  case TC_CHOLESKY:
    if (!call->batched) return CALL(potrf, LOWER, n, j->a, n, w->data, w->length, j->status);
    return CALL(potrfBatched, LOWER, n, call->a_list, n, j->status, count);
  case TC_QR: return CALL(geqrf, m, n, j->a, m, j->values, w->data, w->length, j->status);
  case TC_QR_BASIS: return CALL(orgqr, m, j->k, tc_linalg_depth(j), j->b, m, j->values, w->data, w->length, j->status);
  case TC_EIGH:
    if (!call->batched) return CALL(syevd, VECTORS, LOWER, n, j->a, n, j->values, w->data, w->length, j->status);
    return CALL(syevjBatched, VECTORS, LOWER, n, j->a, n, j->values, w->data, w->length, j->status, s->eigh_settings,
                count);
  case TC_SVD:
    if (!call->batched)
      return CALL(gesvd, 'A', 'A', n, n, j->a, n, j->values, j->b, n, j->vt, n, w->data, w->length, NULL, j->status);
    return CALL(gesvdjBatched, VECTORS, n, n, j->a, n, j->values, j->b, n, j->vt, n, w->data, w->length, j->status,
                s->svd_settings, count);
  default: return CUSOLVER_STATUS_NOT_SUPPORTED;
  }
}

typedef cusolverStatus_t step(solver *s, const tc_linalg_call *call, workspace *w);

/* Gives the library's status. A failure of the driver is left in the call. */
static cusolverStatus_t attempt(tc_call *c, const tc_gpu *gpu, step *take, const tc_linalg_call *call, workspace *w) {
  if (!tc_gpu_ok(c, gpu, tc_gpu_enter(gpu))) return CUSOLVER_STATUS_SUCCESS;
  solver *s = &solvers[gpu->device];
  pthread_mutex_lock(&s->lock);
  cusolverStatus_t status = take(s, call, w);
  pthread_mutex_unlock(&s->lock);
  tc_gpu_ok(c, gpu, tc_gpu_leave(CUDA_SUCCESS));
  return status;
}

/* cuSOLVER has no function that names a status. */
static bool check(tc_call *c, const tc_gpu *gpu, cusolverStatus_t status) {
  const char *cause = status == CUSOLVER_STATUS_ALLOC_FAILED    ? " (out of memory)"
                      : status == CUSOLVER_STATUS_INVALID_VALUE ? " (it refuses a matrix of this size)"
                                                                : "";
  if (status) tc_fail(c, "CUDA failed on cuda:%d: cuSOLVER's status is %u%s", gpu->device, status, cause);
  return !c->failed;
}

/* A new handle takes memory of its own, so making it is tried again. A routine works in place, and is not. */
bool tc_gpu_solver(tc_call *c, const tc_gpu *gpu, const tc_linalg_call *call) {
  if (gpu->is_capturing)
    return tc_fail(c, "a function given to cuda.graphed cannot factorize a matrix, since cuSOLVER waits for the GPU; "
                      "do that outside the function");
  if (!tc_gpu_require(c, TC_CUSOLVER)) return false;
  workspace w = {0};
  cusolverStatus_t status = attempt(c, gpu, measure, call, &w);
  if (status) {
    tc_reclaim(c);
    status = attempt(c, gpu, measure, call, &w);
  }
  if (!check(c, gpu, !status && w.length < 0 ? CUSOLVER_STATUS_INVALID_VALUE : status)) return false;
  w.data = tc_workspace(c, gpu->device, (size_t)w.length * tc_dtype_size(call->job.dtype));
  return w.data && check(c, gpu, attempt(c, gpu, run, call, &w));
}
