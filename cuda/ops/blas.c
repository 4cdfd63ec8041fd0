/* GEMM and GEMV by cuBLAS. cuBLAS is column-major, so it sees each of our matrices transposed, and is asked for out'
   = b' a'. */
#include "cuda/ops/blas.h"

#include "core/integers.h"
#include "cuda/runtime/backlog.h"
#include "cuda/runtime/graph.h"

#include <limits.h>
#include <pthread.h>

/* Some of cuBLAS's kernels put the batch in a dimension of the grid that stops here. */
enum { LARGEST_BATCH = 65535 };

/* One handle for each GPU, used by one thread at a time, and the stream that it was last given. */
static pthread_mutex_t locks[TC_MAX_GPUS] = {[0 ... TC_MAX_GPUS - 1] = PTHREAD_MUTEX_INITIALIZER};
static _Atomic(cublasHandle_t) handles[TC_MAX_GPUS];
static CUstream streams[TC_MAX_GPUS];

tc_blas_factor tc_blas_transposed(const tc_matrix *m, int64_t columns) {
  bool by_rows = m->column_stride == 1 && m->row_stride >= columns;
  return (tc_blas_factor){by_rows ? CUBLAS_OP_N : CUBLAS_OP_T, (int)(by_rows ? m->row_stride : m->column_stride)};
}

cudaDataType tc_blas_type(tc_dtype dtype) {
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each float dtype needs its type in cuBLAS");
  static const cudaDataType types[] = {
      [TC_FLOAT16] = CUDA_R_16F, [TC_BFLOAT16] = CUDA_R_16BF, [TC_FLOAT32] = CUDA_R_32F, [TC_FLOAT64] = CUDA_R_64F};
  return types[dtype];
}

cublasComputeType_t tc_blas_compute_type(const tc_call *c, const tc_gpu *gpu, tc_dtype dtype) {
  if (dtype == TC_FLOAT64) return CUBLAS_COMPUTE_64F;
  return tc_gpu_takes_tf32(c, gpu, dtype) ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

typedef struct product {
  tc_gemm_job job;
  cublasComputeType_t compute;
} product;

static double beta_of(const tc_gemm_job *job) { return job->product.accumulate ? job->beta : 0; }

/* With halves, and with TF32, cuBLAS takes tensor cores wherever it has a kernel for them. */
static cublasStatus_t gemm(cublasHandle_t handle, const product *p, int64_t first, int count) {
  const tc_matmul_job *job = &p->job.product;
  tc_dtype written = job->widens ? TC_FLOAT32 : job->dtype;
  cudaDataType type = tc_blas_type(job->dtype), result = tc_blas_type(written);
  cublasComputeType_t compute = p->compute;
  tc_element alpha, beta;
  tc_scalar_store(&alpha, tc_compute_dtype(job->dtype), tc_real(p->job.alpha));
  tc_scalar_store(&beta, tc_compute_dtype(job->dtype), tc_real(beta_of(&p->job)));
  int m = (int)job->m, n = (int)job->n, k = (int)job->k;
  tc_blas_factor a = tc_blas_transposed(&job->a, k), b = tc_blas_transposed(&job->b, n);
  if (job->batch == 1)
    return tc_cuda.cublasGemmEx(handle, b.operation, a.operation, n, m, k, &alpha, job->b.data, type, b.leading,
                                job->a.data, type, a.leading, &beta, job->out, result, n, compute, CUBLAS_GEMM_DEFAULT);
  int64_t skip = first * (int64_t)tc_dtype_size(job->dtype), area = job->m * job->n;
  return tc_cuda.cublasGemmStridedBatchedEx(
      handle, b.operation, a.operation, n, m, k, &alpha, job->b.data + skip * job->b.batch_stride, type, b.leading,
      job->b.batch_stride, job->a.data + skip * job->a.batch_stride, type, a.leading, job->a.batch_stride, &beta,
      job->out + first * area * (int64_t)tc_dtype_size(written), result, n, area, count, compute, CUBLAS_GEMM_DEFAULT);
}

/* out = matrix * vector, where the matrix is a or the transpose of b. */
static cublasStatus_t gemv(cublasHandle_t handle, const tc_gemm_job *whole) {
  const tc_matmul_job *job = &whole->product;
  bool of_a = job->n == 1;
  tc_matrix matrix = of_a ? job->a : (tc_matrix){job->b.data, 0, job->b.column_stride, job->b.row_stride};
  const void *data = matrix.data, *x = of_a ? job->b.data : job->a.data;
  int step = (int)(of_a ? job->b.row_stride : job->a.column_stride), length = (int)(job->m * job->n), k = (int)job->k;
  tc_blas_factor f = tc_blas_transposed(&matrix, k);
  bool by_rows = f.operation == CUBLAS_OP_N;
  cublasOperation_t operation = by_rows ? CUBLAS_OP_T : CUBLAS_OP_N;
  int rows = by_rows ? k : length, columns = by_rows ? length : k;
  void *y = job->out;
  if (job->dtype == TC_FLOAT32)
    return tc_cuda.cublasSgemv_v2(handle, operation, rows, columns, &(float){(float)whole->alpha}, data, f.leading, x,
                                  step, &(float){(float)beta_of(whole)}, y, 1);
  return tc_cuda.cublasDgemv_v2(handle, operation, rows, columns, &whole->alpha, data, f.leading, x, step,
                                &(double){beta_of(whole)}, y, 1);
}

static cublasStatus_t multiply(cublasHandle_t handle, const void *data) {
  const product *p = data;
  const tc_matmul_job *job = &p->job.product;
  if (job->batch == 1 && (job->m == 1 || job->n == 1) && tc_dtype_size(job->dtype) > 2) return gemv(handle, &p->job);
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int64_t first = 0; !status && first < job->batch; first += LARGEST_BATCH)
    status = gemm(handle, p, first, (int)tc_int_min(job->batch - first, LARGEST_BATCH));
  return status;
}

/* The mode allows no partial sums in a 16-bit float, and no TF32 unless a call asks for it. */
cublasStatus_t tc_gpu_blas_multiply(cublasHandle_t handle, const tc_gemm_job *job, cublasComputeType_t compute) {
  return multiply(handle, &(product){*job, compute});
}

static cublasStatus_t create_handle(tc_device device) {
  cublasHandle_t handle;
  cublasStatus_t status = tc_cuda.cublasCreate_v2(&handle);
  if (status) return status;
  status = tc_cuda.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  if (status) {
    tc_cuda.cublasDestroy_v2(handle);
  } else {
    handles[device] = handle;
  }
  return status;
}

/* What cuBLAS takes by itself. In a capture it would allocate that at each launch, so it is given the graph's memory.
 */
static size_t workspace_bytes(const tc_gpu *gpu) { return (size_t)(gpu->properties.major >= 9 ? 32 : 4) << 20; }

/* Setting the stream gives the handle its own workspace back. */
static cublasStatus_t aim_handle(const tc_gpu *gpu, void *workspace) {
  cublasHandle_t handle = handles[gpu->device];
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  if (streams[gpu->device] != gpu->stream && !(status = tc_cuda.cublasSetStream_v2(handle, gpu->stream)))
    streams[gpu->device] = gpu->stream;
  return status || !workspace ? status : tc_cuda.cublasSetWorkspace_v2(handle, workspace, workspace_bytes(gpu));
}

static CUresult attempt(const tc_gpu *gpu, void *workspace, tc_blas_work *work, const void *job,
                        cublasStatus_t *status) {
  CUresult entered = tc_gpu_enter(gpu);
  if (entered) return entered;
  pthread_mutex_lock(&locks[gpu->device]);
  *status = handles[gpu->device] ? CUBLAS_STATUS_SUCCESS : create_handle(gpu->device);
  if (!*status) *status = aim_handle(gpu, workspace);
  if (!*status) *status = work(handles[gpu->device], job);
  pthread_mutex_unlock(&locks[gpu->device]);
  return tc_gpu_leave(CUDA_SUCCESS);
}

bool tc_gpu_with_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job, bool repeatable) {
  if (!handles[gpu->device] && !tc_gpu_require(c, TC_CUBLAS)) return false;
  void *workspace = gpu->is_capturing ? tc_gpu_graph_workspace(c, gpu, workspace_bytes(gpu)) : NULL;
  if (gpu->is_capturing && !workspace) return false;
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  CUresult result = attempt(gpu, workspace, work, job, &status);
  /* cuBLAS takes memory of its own, and its statuses do not reliably say when that is what it lacked. */
  if (status && (repeatable || !handles[gpu->device])) {
    tc_reclaim(c);
    result = attempt(gpu, workspace, work, job, &status);
  }
  if (status) return tc_fail(c, "CUDA failed on cuda:%d: %s", gpu->device, tc_cuda.cublasGetStatusName(status));
  return tc_gpu_ok(c, gpu, result);
}

bool tc_gpu_ask_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job) {
  if (!handles[gpu->device] && !tc_gpu_require(c, TC_CUBLAS)) return false;
  if (!tc_gpu_backlog_length || tc_gpu_enter_ahead(gpu)) return tc_gpu_with_blas(c, gpu, work, job, true);
  pthread_mutex_lock(&locks[gpu->device]);
  bool done = (handles[gpu->device] || !create_handle(gpu->device)) && !work(handles[gpu->device], job);
  pthread_mutex_unlock(&locks[gpu->device]);
  return tc_gpu_ok(c, gpu, tc_gpu_leave(CUDA_SUCCESS)) && (done || tc_gpu_with_blas(c, gpu, work, job, true));
}

static cublasStatus_t do_nothing(cublasHandle_t handle, const void *job) {
  (void)handle, (void)job;
  return CUBLAS_STATUS_SUCCESS;
}

static bool start_postponed(tc_call *c, const tc_gpu *gpu, void *work, void *job) {
  return tc_gpu_with_blas(c, gpu, *(tc_blas_work **)work, job, false);
}

/* The handle is made first, since that may need the collector. */
bool tc_gpu_postpone_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job, size_t size) {
  return tc_gpu_backlog_length && (handles[gpu->device] || tc_gpu_ask_blas(c, gpu, do_nothing, NULL)) &&
         tc_gpu_postpone(c, gpu, start_postponed, (tc_bytes){&work, sizeof work}, (tc_bytes){job, size});
}

bool tc_gpu_blas_matmul(tc_call *c, const tc_gpu *gpu, const tc_gemm_job *job) {
  product p = {*job, tc_blas_compute_type(c, gpu, job->product.dtype)};
  if (tc_gpu_postpone_blas(c, gpu, multiply, &p, sizeof p)) return true;
  return !c->failed && tc_gpu_with_blas(c, gpu, multiply, &p, !job->product.accumulate);
}

bool tc_gpu_blas_serves(const tc_matmul_job *job) {
  int64_t all_bits =
      job->m | job->n | job->k | job->a.row_stride | job->a.column_stride | job->b.row_stride | job->b.column_stride;
  return tc_is_float(job->dtype) && all_bits <= INT_MAX;
}
