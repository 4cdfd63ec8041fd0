/* GEMM and GEMV by cuBLAS. cuBLAS is column-major, so it sees each of our matrices transposed, and is asked for out'
   = b' a'. */
#include "cuda/ops/blas.h"

#include "core/integers.h"

#include <limits.h>
#include <pthread.h>

/* Some of cuBLAS's kernels put the batch in a dimension of the grid that stops here. */
enum { LARGEST_BATCH = 65535 };

/* One handle for each GPU, on the default stream, used by one thread at a time. */
static pthread_mutex_t locks[TC_MAX_GPUS] = {[0 ... TC_MAX_GPUS - 1] = PTHREAD_MUTEX_INITIALIZER};
static _Atomic(cublasHandle_t) handles[TC_MAX_GPUS];

/* How cuBLAS comes by the transpose of one of our matrices. */
typedef struct factor {
  cublasOperation_t operation;
  int leading;
} factor;

static factor transposed(const tc_matrix *m, int64_t columns) {
  bool by_rows = m->column_stride == 1 && m->row_stride >= columns;
  return by_rows ? (factor){CUBLAS_OP_N, (int)m->row_stride} : (factor){CUBLAS_OP_T, (int)m->column_stride};
}

typedef struct product {
  const tc_matmul_job *job;
  cublasComputeType_t compute;
} product;

/* With halves, and with TF32, cuBLAS takes tensor cores wherever it has a kernel for them. */
static cublasStatus_t gemm(cublasHandle_t handle, const product *p, int64_t first, int count) {
  const tc_matmul_job *job = p->job;
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each float dtype needs its type in cuBLAS");
  static const cudaDataType types[] = {
      [TC_FLOAT16] = CUDA_R_16F, [TC_BFLOAT16] = CUDA_R_16BF, [TC_FLOAT32] = CUDA_R_32F, [TC_FLOAT64] = CUDA_R_64F};
  cudaDataType type = types[job->dtype];
  cublasComputeType_t compute = p->compute;
  tc_element alpha, beta;
  tc_scalar_store(&alpha, tc_compute_dtype(job->dtype), tc_integer(1));
  tc_scalar_store(&beta, tc_compute_dtype(job->dtype), tc_integer(job->accumulate));
  int m = (int)job->m, n = (int)job->n, k = (int)job->k;
  factor a = transposed(&job->a, k), b = transposed(&job->b, n);
  if (job->batch == 1)
    return tc_cuda.cublasGemmEx(handle, b.operation, a.operation, n, m, k, &alpha, job->b.data, type, b.leading,
                                job->a.data, type, a.leading, &beta, job->out, job->widens ? CUDA_R_32F : type, n,
                                compute, CUBLAS_GEMM_DEFAULT);
  int64_t skip = first * (int64_t)tc_dtype_size(job->dtype), area = job->m * job->n;
  return tc_cuda.cublasGemmStridedBatchedEx(
      handle, b.operation, a.operation, n, m, k, &alpha, job->b.data + skip * job->b.batch_stride, type, b.leading,
      job->b.batch_stride, job->a.data + skip * job->a.batch_stride, type, a.leading, job->a.batch_stride, &beta,
      job->out + skip * area, type, n, area, count, compute, CUBLAS_GEMM_DEFAULT);
}

/* out = matrix * vector, where the matrix is a or the transpose of b. */
static cublasStatus_t gemv(cublasHandle_t handle, const tc_matmul_job *job) {
  bool of_a = job->n == 1;
  tc_matrix matrix = of_a ? job->a : (tc_matrix){job->b.data, 0, job->b.column_stride, job->b.row_stride};
  const void *data = matrix.data, *x = of_a ? job->b.data : job->a.data;
  int step = (int)(of_a ? job->b.row_stride : job->a.column_stride), length = (int)(job->m * job->n), k = (int)job->k;
  factor f = transposed(&matrix, k);
  bool by_rows = f.operation == CUBLAS_OP_N;
  cublasOperation_t operation = by_rows ? CUBLAS_OP_T : CUBLAS_OP_N;
  int rows = by_rows ? k : length, columns = by_rows ? length : k;
  void *y = job->out;
  if (job->dtype == TC_FLOAT32)
    return tc_cuda.cublasSgemv_v2(handle, operation, rows, columns, &(float){1}, data, f.leading, x, step,
                                  &(float){job->accumulate}, y, 1);
  return tc_cuda.cublasDgemv_v2(handle, operation, rows, columns, &(double){1}, data, f.leading, x, step,
                                &(double){job->accumulate}, y, 1);
}

static cublasStatus_t multiply(cublasHandle_t handle, const void *data) {
  const product *p = data;
  const tc_matmul_job *job = p->job;
  if (job->batch == 1 && (job->m == 1 || job->n == 1) && tc_dtype_size(job->dtype) > 2) return gemv(handle, job);
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int64_t first = 0; !status && first < job->batch; first += LARGEST_BATCH)
    status = gemm(handle, p, first, (int)tc_int_min(job->batch - first, LARGEST_BATCH));
  return status;
}

/* The mode allows no partial sums in a 16-bit float, and no TF32 unless a call asks for it. */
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

static CUresult attempt(const tc_gpu *gpu, tc_blas_work *work, const void *job, cublasStatus_t *status) {
  CUresult entered = tc_gpu_enter(gpu);
  if (entered) return entered;
  pthread_mutex_lock(&locks[gpu->device]);
  *status = handles[gpu->device] ? CUBLAS_STATUS_SUCCESS : create_handle(gpu->device);
  if (!*status) *status = work(handles[gpu->device], job);
  pthread_mutex_unlock(&locks[gpu->device]);
  return tc_gpu_leave(CUDA_SUCCESS);
}

bool tc_gpu_with_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job, bool repeatable) {
  if (!handles[gpu->device] && !tc_gpu_require(c, TC_CUBLAS)) return false;
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  CUresult result = attempt(gpu, work, job, &status);
  /* cuBLAS takes memory of its own, and its statuses do not reliably say when that is what it lacked. */
  if (status && (repeatable || !handles[gpu->device])) {
    tc_reclaim(c);
    result = attempt(gpu, work, job, &status);
  }
  if (status) return tc_fail(c, "CUDA failed on cuda:%d: %s", gpu->device, tc_cuda.cublasGetStatusName(status));
  return tc_gpu_ok(c, gpu, result);
}

bool tc_gpu_blas_matmul(tc_call *c, const tc_gpu *gpu, const tc_matmul_job *job) {
  product p = {job, job->dtype == TC_FLOAT64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F};
  if (tc_gpu_takes_tf32(c, gpu, job->dtype)) p.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  return tc_gpu_with_blas(c, gpu, multiply, &p, !job->accumulate);
}

bool tc_gpu_blas_serves(const tc_matmul_job *job) {
  int64_t all_bits =
      job->m | job->n | job->k | job->a.row_stride | job->a.column_stride | job->b.row_stride | job->b.column_stride;
  return tc_is_float(job->dtype) && all_bits <= INT_MAX;
}
