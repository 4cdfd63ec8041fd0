/* Linear algebra: which of cuBLAS, cuSOLVER and our own kernels does a job, and in what parts. */
#include "cuda/kernels/include/linalg.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/ops/blas.h"
#include "cuda/ops/solver.h"

enum {
  LARGEST_AREA = 256 * 256, /* of a matrix for a batched routine; one that is larger keeps a GPU busy by itself */
  ROWS_PER_MATRIX = 16,     /* a batched routine pays once the batch has a matrix for so many rows of each */
  MAX_AT_ONCE = 32768,      /* matrices; some kernels put the batch in a dimension of the grid that stops at 65,535 */
  MAX_FOR_JACOBI = 4096     /* whose workspace, counted in an int, is large for each matrix */
};

static const tc_kernel_family linalg_family = {"linalg", {"DTYPE", "STEP"}, NULL};

static bool is_jacobi(const tc_linalg_job *j) { return j->routine == TC_EIGH || j->routine == TC_SVD; }

static bool is_batched(const tc_linalg_job *j) {
  if (j->batch == 1 || (j->routine == TC_LU && j->m != j->n)) return false;
  if (is_jacobi(j)) return j->n <= TC_LARGEST_JACOBI;
  return j->m * j->n <= LARGEST_AREA && j->m * j->k <= LARGEST_AREA && j->batch >= tc_linalg_depth(j) / ROWS_PER_MATRIX;
}

/* A thread for each of `columns` columns of each matrix. */
static bool launch(tc_call *c, const tc_gpu *gpu, const tc_linalg_job *j, tc_linalg_step step, void *out, int columns) {
  tc_kernel kernel = {.family = &linalg_family, .wide = true, .setting = {(int8_t)j->dtype, (int8_t)step}};
  tc_linalg_arguments arguments = {
      .reflectors = j->a, .scales = j->values, .out = out, .batch = j->batch, .m = j->m, .n = j->n, .columns = columns};
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, j->batch * columns), &arguments);
}

/* The address of each array of a batch, written on the GPU so that nothing waits. */
static bool list(tc_call *c, const tc_gpu *gpu, const tc_linalg_job *j, const void *first, int length,
                 void **addresses) {
  if (!first) return true;
  *addresses = tc_workspace(c, gpu->device, (size_t)j->batch * sizeof(int64_t));
  tc_generate_params steps = {.kind = TC_INTEGER_STEPS,
                              .first = (int64_t)tc_gpu_address(first),
                              .stride = length * (int64_t)tc_dtype_size(j->dtype)};
  return *addresses &&
         tc_gpu_generate(c, gpu->device,
                         &(tc_generate_job){.params = steps, .dtype = TC_INT64, .count = j->batch, .out = *addresses});
}

#define CALL(name, ...) TC_CALL_REAL(j, cublas, name, handle, __VA_ARGS__)

/* getrsBatched and geqrfBatched report a bad argument in an int on the host, and in their status too. */
static cublasStatus_t run_blas(cublasHandle_t handle, const void *data) {
  const tc_linalg_call *call = data;
  const tc_linalg_job *j = &call->job;
  int m = j->m, n = j->n, count = (int)j->batch, bad_argument = 0;
  cublasOperation_t form = j->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  if (j->routine == TC_LU) return CALL(getrfBatched, n, call->a_list, n, j->pivots, j->status, count);
  if (j->routine == TC_LU_SOLVE)
    return CALL(getrsBatched, form, n, j->k, call->a_list, n, j->pivots, call->b_list, n, &bad_argument, count);
  if (j->routine == TC_QR) return CALL(geqrfBatched, m, n, call->a_list, m, call->value_list, &bad_argument, count);
  cublasFillMode_t half = j->upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  cublasDiagType_t diagonal = j->unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  tc_element unit;
  void *one = &unit;
  tc_scalar_store(one, j->dtype, tc_integer(1));
  if (!call->batched) return CALL(trsm_v2, CUBLAS_SIDE_LEFT, half, form, diagonal, n, j->k, one, j->a, n, j->b, n);
  return CALL(trsmBatched, CUBLAS_SIDE_LEFT, half, form, diagonal, n, j->k, one, call->a_list, n, call->b_list, n,
              count);
}

static bool run_batched(tc_call *c, const tc_gpu *gpu, tc_linalg_call *call) {
  const tc_linalg_job *j = &call->job;
  if (j->routine == TC_QR_BASIS) return launch(c, gpu, j, TC_FORM_BASIS, j->b, j->k);
  if (is_jacobi(j))
    return tc_gpu_solver(c, gpu, call) &&
           (j->routine == TC_EIGH || launch(c, gpu, j, TC_TRANSPOSE_SQUARES, j->vt, j->n));
  return list(c, gpu, j, j->a, j->m * j->n, &call->a_list) && list(c, gpu, j, j->b, j->m * j->k, &call->b_list) &&
         list(c, gpu, j, j->values, tc_linalg_depth(j), &call->value_list) &&
         (j->routine == TC_CHOLESKY ? tc_gpu_solver(c, gpu, call) : tc_gpu_with_blas(c, gpu, run_blas, call, false));
}

static bool run(tc_call *c, const tc_gpu *gpu, tc_linalg_call *call) {
  if (call->batched) return run_batched(c, gpu, call);
  return call->job.routine == TC_TRIANGULAR_SOLVE ? tc_gpu_with_blas(c, gpu, run_blas, call, false)
                                                  : tc_gpu_solver(c, gpu, call);
}

bool tc_gpu_linalg(tc_call *c, tc_device device, const tc_linalg_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  bool batched = is_batched(job), done = gpu != NULL;
  int64_t step = !batched ? 1 : is_jacobi(job) ? MAX_FOR_JACOBI : MAX_AT_ONCE;
  for (int64_t first = 0; done && first < job->batch; first += step) {
    tc_scope scope = tc_scope_open(c);
    done = run(c, gpu, &(tc_linalg_call){.job = tc_linalg_part(job, first, step), .batched = batched});
    tc_scope_close(c, scope, NULL);
  }
  return done;
}

bool tc_gpu_distances(tc_call *c, tc_device device, const tc_distance_job *job) {
  static const tc_kernel_family family = {"distances", {"DTYPE", "MAX_CANCELLATION"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_kernel kernel = {.family = &family, .wide = true, .setting = {(int8_t)job->dtype, TC_MAX_CANCELLATION}};
  tc_distances_arguments a = {.x = job->x,
                              .y = job->y,
                              .x_squares = job->x_squares,
                              .y_squares = job->y_squares,
                              .out = job->out,
                              .count = job->batch * job->m * job->n,
                              .m = job->m,
                              .n = job->n,
                              .k = job->k};
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, a.count), &a);
}
