/* A product with its bias, as one call of cuBLASLt, whose epilogue adds the bias to the unrounded sums. As in blas.c,
   the library is column-major and is asked for out' = b' a', which gives the bias an element for each row. A cuBLAS
   handle serves as cuBLASLt's, and libcublas brings that library's functions with it. */
#include "core/integers.h"
#include "cuda/ops/blas.h"

#include <pthread.h>

enum {
  MAX_ALIGNMENT = 256,
  BIAS_ALIGNMENT = 16, /* the epilogue is not dependable with less */
  PLAN_BITS = 10
};

enum { FIRST, SECOND, RESULT, MATRICES };

/* All that the choice of an algorithm depends on. It has no padding, and compares as bytes. */
typedef struct problem {
  int32_t device, m, n, k;
  cudaDataType type, scale_type;
  cublasComputeType_t compute;
  tc_blas_factor factor[2];
  uint32_t alignment[MATRICES];
} problem;

typedef struct plan {
  problem problem;
  cublasLtMatmulHeuristicResult_t choice;
  int found; /* 0 if no algorithm fits */
} plan;

/* A problem takes the place of any other with its hash, which bounds the memory when sizes vary. */
static plan plans[1 << PLAN_BITS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct request {
  const tc_gpu *gpu;
  const tc_gemm_job *job;
  plan *plan;
  void *workspace;
} request;

typedef struct descriptors {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t matrix[MATRICES];
} descriptors;

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    cublasStatus_t failure = tc_cuda.call;                                                                             \
    if (failure) return failure;                                                                                       \
  } while (0)
#define SET(kind, object, attribute, value)                                                                            \
  TRY(cublasLt##kind##SetAttribute(object, attribute, &(value), sizeof(value)))

static cublasStatus_t describe(const problem *p, const void *bias, descriptors *d) {
  const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
  TRY(cublasLtMatmulDescCreate(&d->operation, p->compute, p->scale_type));
  SET(MatmulDesc, d->operation, CUBLASLT_MATMUL_DESC_TRANSA, p->factor[FIRST].operation);
  SET(MatmulDesc, d->operation, CUBLASLT_MATMUL_DESC_TRANSB, p->factor[SECOND].operation);
  SET(MatmulDesc, d->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  SET(MatmulDesc, d->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  const uint64_t size[] = {(uint64_t)p->n, (uint64_t)p->k, (uint64_t)p->m};
  for (int i = FIRST; i <= SECOND; i++) {
    int turned = p->factor[i].operation == CUBLAS_OP_T;
    TRY(cublasLtMatrixLayoutCreate(&d->matrix[i], p->type, size[i + turned], size[i + !turned], p->factor[i].leading));
  }
  return tc_cuda.cublasLtMatrixLayoutCreate(&d->matrix[RESULT], p->type, size[0], size[2], p->n);
}

static void destroy(const descriptors *d) {
  if (d->operation) tc_cuda.cublasLtMatmulDescDestroy(d->operation);
  for (int i = 0; i < MATRICES; i++)
    if (d->matrix[i]) tc_cuda.cublasLtMatrixLayoutDestroy(d->matrix[i]);
}

/* The workspaces are those that NVIDIA recommends. Where a sum is split among blocks, its parts are added in the
   compute type and in a fixed order. */
static cublasStatus_t prefer(const request *r, cublasLtMatmulPreference_t *preference) {
  const uint64_t workspace = (uint64_t)(r->gpu->properties.major >= 9 ? 32 : 4) << 20;
  const uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, *alignment = r->plan->problem.alignment;
  TRY(cublasLtMatmulPreferenceCreate(preference));
  SET(MatmulPreference, *preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace);
  SET(MatmulPreference, *preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes);
  SET(MatmulPreference, *preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment[FIRST]);
  SET(MatmulPreference, *preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment[SECOND]);
  SET(MatmulPreference, *preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment[RESULT]);
  SET(MatmulPreference, *preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment[RESULT]);
  return CUBLAS_STATUS_SUCCESS;
}

/* Any failure leaves the problem with no algorithm, and to cuBLAS. */
static cublasStatus_t choose(cublasHandle_t handle, const void *data) {
  const request *r = data;
  plan *p = r->plan;
  descriptors d = {0};
  cublasLtMatmulPreference_t preference = NULL;
  if (describe(&p->problem, r->job->bias, &d) || prefer(r, &preference) ||
      tc_cuda.cublasLtMatmulAlgoGetHeuristic((cublasLtHandle_t)handle, d.operation, d.matrix[FIRST], d.matrix[SECOND],
                                             d.matrix[RESULT], d.matrix[RESULT], preference, 1, &p->choice,
                                             &p->found) ||
      p->choice.state)
    p->found = 0;
  if (preference) tc_cuda.cublasLtMatmulPreferenceDestroy(preference);
  destroy(&d);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t multiply(cublasHandle_t handle, const void *data) {
  const request *r = data;
  const tc_matmul_job *job = &r->job->product;
  const cublasLtMatmulHeuristicResult_t *choice = &r->plan->choice;
  tc_element one, zero = {0};
  tc_scalar_store(&one, tc_compute_dtype(job->dtype), tc_integer(1));
  tc_scalar_store(&zero, tc_compute_dtype(job->dtype), tc_integer(0));
  descriptors d = {0};
  cublasStatus_t status = describe(&r->plan->problem, r->job->bias, &d);
  if (!status)
    status =
        tc_cuda.cublasLtMatmul((cublasLtHandle_t)handle, d.operation, &one, job->b.data, d.matrix[FIRST], job->a.data,
                               d.matrix[SECOND], &zero, job->out, d.matrix[RESULT], job->out, d.matrix[RESULT],
                               &choice->algo, r->workspace, choice->workspaceSize, r->gpu->stream);
  destroy(&d);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) return status;
  r->plan->found = 0;
  return CUBLAS_STATUS_SUCCESS;
}

/* A request that holds all that it points to. */
typedef struct whole_request {
  request request;
  tc_gemm_job job;
  plan plan;
} whole_request;

/* Fills the result with the bias, doubling the rows that have it, and adds the product to that. */
static cublasStatus_t multiply_onto_bias(cublasHandle_t handle, const request *r) {
  tc_gemm_job job = *r->job;
  size_t row = (size_t)job.product.n * tc_dtype_size(job.product.dtype), all = (size_t)job.product.m * row;
  CUdeviceptr out = tc_gpu_address(job.product.out);
  CUresult result = tc_cuda.cuMemcpyDtoDAsync_v2(out, tc_gpu_address(job.bias), row, r->gpu->stream);
  for (size_t filled = row; !result && filled < all; filled *= 2)
    result = tc_cuda.cuMemcpyDtoDAsync_v2(out + filled, out, tc_int_min(filled, all - filled), r->gpu->stream);
  job.product.accumulate = true;
  job.alpha = job.beta = 1;
  return result ? CUBLAS_STATUS_NOT_SUPPORTED : tc_gpu_blas_multiply(handle, &job, r->plan->problem.compute);
}

/* From the backlog, where it is too late for the caller to take another way if cuBLASLt refuses its own choice. */
static cublasStatus_t multiply_later(cublasHandle_t handle, const void *data) {
  whole_request w = *(const whole_request *)data;
  w.request.job = &w.job;
  w.request.plan = &w.plan;
  cublasStatus_t status = multiply(handle, &w.request);
  return w.plan.found ? status : multiply_onto_bias(handle, &w.request);
}

static bool postpone(tc_call *c, const request *r) {
  if (!tc_gpu_backlog_length) return false;
  whole_request w = {*r, *r->job, *r->plan};
  return tc_gpu_postpone_blas(c, r->gpu, multiply_later, &w, sizeof w);
}

static uint32_t alignment_of(uintptr_t bits) { return 1U << __builtin_ctzll(bits | MAX_ALIGNMENT); }

static problem problem_of(const tc_call *c, const tc_gpu *gpu, const tc_gemm_job *whole) {
  const tc_matmul_job *job = &whole->product;
  return (problem){.device = gpu->device,
                   .m = (int32_t)job->m,
                   .n = (int32_t)job->n,
                   .k = (int32_t)job->k,
                   .type = tc_blas_type(job->dtype),
                   .scale_type = tc_blas_type(tc_compute_dtype(job->dtype)),
                   .compute = tc_blas_compute_type(c, gpu, job->dtype),
                   .factor = {tc_blas_transposed(&job->b, job->n), tc_blas_transposed(&job->a, job->k)},
                   .alignment = {alignment_of((uintptr_t)job->b.data), alignment_of((uintptr_t)job->a.data),
                                 alignment_of((uintptr_t)job->out | (uintptr_t)whole->bias)}};
}

static plan *place_of(const problem *p) {
  uint32_t words[sizeof *p / sizeof(uint32_t)];
  uint64_t hash = 0;
  memcpy(words, p, sizeof *p);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = (hash + words[i]) * 0x9e3779b97f4a7c15;
  return &plans[hash >> (64 - PLAN_BITS)];
}

static bool recall(plan *p) {
  const plan *place = place_of(&p->problem);
  pthread_mutex_lock(&lock);
  bool is_known = memcmp(&place->problem, &p->problem, sizeof p->problem) == 0;
  if (is_known) *p = *place;
  pthread_mutex_unlock(&lock);
  return is_known;
}

static void remember(const plan *p) {
  pthread_mutex_lock(&lock);
  *place_of(&p->problem) = *p;
  pthread_mutex_unlock(&lock);
}

bool tc_gpu_blas_biased(tc_call *c, const tc_gpu *gpu, const tc_gemm_job *job) {
  if ((uintptr_t)job->bias % BIAS_ALIGNMENT) return false;
  plan p = {.problem = problem_of(c, gpu, job)};
  request r = {.gpu = gpu, .job = job, .plan = &p};
  if (!recall(&p)) {
    if (!tc_gpu_ask_blas(c, gpu, choose, &r)) return false;
    remember(&p);
  }
  if (!p.found) return false;
  tc_scope scope = tc_scope_open(c);
  if (p.choice.workspaceSize) r.workspace = tc_workspace(c, gpu->device, p.choice.workspaceSize);
  bool done = !c->failed && (postpone(c, &r) || tc_gpu_with_blas(c, gpu, multiply, &r, true));
  tc_scope_close(c, scope, NULL);
  if (!p.found) remember(&p);
  return done && p.found;
}
