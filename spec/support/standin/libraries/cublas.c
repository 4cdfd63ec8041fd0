/* The stand-in for cuBLAS: its handles, and the argument checks that its documentation lists. */
#include "libraries/cublas.h"

#include "libraries/dense.h"

#include <stdlib.h>

struct cublasContext {
  si_handle handle;
  CUstream stream;
  cublasMath_t math;
  CUdeviceptr workspace; /* 0 for the library's own */
};

enum { FLOAT_BITS = 23, TF32_BITS = 10, BFLOAT_BITS = 7 };

cublasStatus_t si_check_blas_handle(const void *handle) {
  if (si_check_handle(handle, SI_BLAS)) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (si_check_state(SI_NEEDS_CONTEXT) || si_check_owned(handle, SI_BLAS)) return CUBLAS_STATUS_EXECUTION_FAILED;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  SI_LOCK();
  if (si_check_state(SI_NEEDS_CONTEXT)) return CUBLAS_STATUS_NOT_INITIALIZED;
  TRY((cublasStatus_t)si_injected(__func__));
  REQUIRE(handle);
  *handle = si_new_handle(SI_BLAS, si_current(), sizeof **handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  ENTER(handle);
  si_counters.waits++;
  si_wait_context(si_current());
  si_retire(&handle->handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  ENTER(handle);
  if (si_resolve_stream(&streamId)) return CUBLAS_STATUS_INVALID_VALUE;
  handle->stream = streamId;
  handle->workspace = 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes) {
  ENTER(handle);
  REQUIRE((uintptr_t)workspace % 256 == 0 && si_find((uintptr_t)workspace, workspaceSizeInBytes));
  handle->workspace = (uintptr_t)workspace;
  return CUBLAS_STATUS_SUCCESS;
}

static CUresult use_workspace(CUcontext context, void *payload) {
  CUdeviceptr address = *(CUdeviceptr *)payload;
  uint8_t *bytes = si_reach(context, address, sizeof(uint64_t));
  if (!bytes) return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "cuBLAS's workspace: %s", si_explain(address, 1));
  si_poison(bytes, sizeof(uint64_t));
  return CUDA_SUCCESS;
}

/* In a graph, the library's own workspace would be allocated at each launch. */
static CUresult queue_workspace(cublasHandle_t handle, CUstream stream) {
  if (!handle->workspace) return si_refuse_captured(stream, "cuBLAS needs to be given a workspace in a capture");
  *(CUdeviceptr *)si_enqueue(stream, use_workspace, sizeof(CUdeviceptr)) = handle->workspace;
  return CUDA_SUCCESS;
}

static unsigned without_flags(cublasMath_t mode) {
  return mode & ~(unsigned)CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  ENTER(handle);
  REQUIRE(without_flags(mode) <= CUBLAS_TF32_TENSOR_OP_MATH);
  handle->math = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
  (void)handle;
  if (!version) return CUBLAS_STATUS_INVALID_VALUE;
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status) {
#define NAME(suffix)                                                                                                   \
  case CUBLAS_STATUS_##suffix: return "CUBLAS_STATUS_" #suffix
  switch (status) {
    NAME(SUCCESS);
    NAME(NOT_INITIALIZED);
    NAME(ALLOC_FAILED);
    NAME(INVALID_VALUE);
    NAME(ARCH_MISMATCH);
    NAME(MAPPING_ERROR);
    NAME(EXECUTION_FAILED);
    NAME(INTERNAL_ERROR);
    NAME(NOT_SUPPORTED);
    NAME(LICENSE_ERROR);
  }
  return "unknown status";
}

const char *cublasGetStatusString(cublasStatus_t status) { return cublasGetStatusName(status); }

/* ---- Products ---- */

/* `rows` and `columns` are those after the operation. */
static cublasStatus_t describe(const char *name, si_operand x, int rows, int columns, si_matrix *m) {
  REQUIRE(x.operation == CUBLAS_OP_N || x.operation == CUBLAS_OP_T || x.operation == CUBLAS_OP_C);
  bool plain = x.operation == CUBLAS_OP_N;
  int stored_rows = plain ? rows : columns;
  if (x.leading < 1 || x.leading < stored_rows) {
    si_report(CUDA_ERROR_INVALID_VALUE, "%s is %d, below max(1, %d)", name, x.leading, stored_rows);
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *m = (si_matrix){(uintptr_t)x.data, x.type, rows, columns, plain ? 1 : x.leading, plain ? x.leading : 1, x.stride};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t si_read_scalar(const void *scalar, cudaDataType type, double *value) {
  const si_allocation *allocation = si_find((uintptr_t)scalar, 1);
  REQUIRE(scalar && (!allocation || allocation->host));
  *value = type == CUDA_R_64F ? *(const double *)scalar : *(const float *)scalar;
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t queue(cublasHandle_t handle, si_product p, const void *alpha, const void *beta) {
  TRY(si_read_scalar(alpha, p.c.type, &p.alpha));
  TRY(si_read_scalar(beta, p.c.type, &p.beta));
  CUstream stream = handle->stream;
  if (si_resolve_stream(&stream) || queue_workspace(handle, stream)) return CUBLAS_STATUS_EXECUTION_FAILED;
  si_counters.blas_calls++;
  *(si_product *)si_enqueue(stream, si_run_product, sizeof p) = p;
  return CUBLAS_STATUS_SUCCESS;
}

static bool types_agree(cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute) {
  if (a != b) return false;
  switch (compute) {
  case CUBLAS_COMPUTE_64F:
  case CUBLAS_COMPUTE_64F_PEDANTIC: return a == CUDA_R_64F && c == a;
  case CUBLAS_COMPUTE_32F:
  case CUBLAS_COMPUTE_32F_PEDANTIC:
    return (a == CUDA_R_32F || a == CUDA_R_16F || a == CUDA_R_16BF) && (c == a || c == CUDA_R_32F);
  case CUBLAS_COMPUTE_32F_FAST_16F:
  case CUBLAS_COMPUTE_32F_FAST_16BF:
  case CUBLAS_COMPUTE_32F_FAST_TF32: return a == CUDA_R_32F && c == a;
  default: return false;
  }
}

/* Where the caller allows less precision, the stand-in always takes it. */
static int fraction_bits(cublasMath_t mode, cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) return BFLOAT_BITS;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F || compute == CUBLAS_COMPUTE_32F_FAST_TF32) return TF32_BITS;
  unsigned math = without_flags(mode);
  bool allowed = math == CUBLAS_TF32_TENSOR_OP_MATH || math == CUBLAS_TENSOR_OP_MATH;
  return allowed && compute == CUBLAS_COMPUTE_32F ? TF32_BITS : FLOAT_BITS;
}

/* What the documentation says lets cuBLAS use tensor cores: nothing pedantic, and a format that the GPU's have. */
bool si_has_tensor_cores(cublasMath_t math, cudaDataType type, cublasComputeType_t compute) {
  if (without_flags(math) == CUBLAS_PEDANTIC_MATH || compute == CUBLAS_COMPUTE_32F_PEDANTIC) return false;
  if (type == CUDA_R_16F) return si_settings.capability >= 70;
  return si_settings.capability >= 80 &&
         (type == CUDA_R_16BF || (type == CUDA_R_32F && fraction_bits(math, compute) < FLOAT_BITS));
}

cublasStatus_t si_describe_product(cublasMath_t math, cublasComputeType_t compute, int m, int n, int k, si_operand a,
                                   si_operand b, si_operand c, si_product *p) {
  REQUIRE(m >= 0 && n >= 0 && k >= 0);
  CHECK(types_agree(a.type, b.type, c.type, compute), CUBLAS_STATUS_NOT_SUPPORTED);
  *p = (si_product){.fraction_bits = fraction_bits(math, compute)};
  TRY(describe("lda", a, m, k, &p->a));
  TRY(describe("ldb", b, k, n, &p->b));
  return describe("ldc", c, m, n, &p->c);
}

static cublasStatus_t gemm(cublasHandle_t handle, int m, int n, int k, const void *alpha, si_operand a, si_operand b,
                           const void *beta, si_operand c, int batches, cublasComputeType_t compute) {
  si_product p;
  REQUIRE(batches >= 0);
  TRY(si_describe_product(handle->math, compute, m, n, k, a, b, c, &p));
  p.batches = batches;
  if (m == 0 || n == 0 || batches == 0) return CUBLAS_STATUS_SUCCESS;
  bool results_overlap = batches > 1 && llabs(c.stride) < (c.leading == m ? (long long)m * n : m);
  REQUIRE(!results_overlap);
  si_counters.tensor_core_products += si_has_tensor_cores(handle->math, a.type, compute);
  return queue(handle, p, alpha, beta);
}

/* With a negative increment, a vector starts at its far end. */
static si_matrix column(const void *data, cudaDataType type, int64_t length, int64_t increment) {
  int64_t start = increment < 0 ? (1 - length) * increment : 0;
  return (si_matrix){(uintptr_t)data + (size_t)start * si_element_size(type), type, length, 1, increment, 0, 0};
}

/* Unlike gemm, this leaves y alone when the matrix is empty, whatever beta is. */
static cublasStatus_t gemv(cublasHandle_t handle, int m, int n, const void *alpha, si_operand a, const void *x,
                           int incx, const void *beta, void *y, int incy) {
  REQUIRE(m >= 0 && n >= 0 && incx != 0 && incy != 0);
  int rows = a.operation == CUBLAS_OP_N ? m : n, columns = a.operation == CUBLAS_OP_N ? n : m;
  si_product p = {.b = column(x, a.type, columns, incx),
                  .c = column(y, a.type, rows, incy),
                  .batches = 1,
                  .fraction_bits = FLOAT_BITS};
  TRY(describe("lda", a, rows, columns, &p.a));
  return m == 0 || n == 0 ? CUBLAS_STATUS_SUCCESS : queue(handle, p, alpha, beta);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define ROUTINES(letter, T, type, compute)                                                                             \
  cublasStatus_t cublas##letter##gemm_v2(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,    \
                                         int m, int n, int k, const T *alpha, const T *A, int lda, const T *B,         \
                                         int ldb, const T *beta, T *C, int ldc) {                                      \
    ENTER(handle);                                                                                                     \
    return gemm(handle, m, n, k, alpha, (si_operand){A, type, transa, lda, 0}, (si_operand){B, type, transb, ldb, 0},  \
                beta, (si_operand){C, type, CUBLAS_OP_N, ldc, 0}, 1, compute);                                         \
  }                                                                                                                    \
  cublasStatus_t cublas##letter##gemmStridedBatched(                                                                   \
      cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k, const T *alpha,  \
      const T *A, int lda, long long strideA, const T *B, int ldb, long long strideB, const T *beta, T *C, int ldc,    \
      long long strideC, int batchCount) {                                                                             \
    ENTER(handle);                                                                                                     \
    return gemm(handle, m, n, k, alpha, (si_operand){A, type, transa, lda, strideA},                                   \
                (si_operand){B, type, transb, ldb, strideB}, beta, (si_operand){C, type, CUBLAS_OP_N, ldc, strideC},   \
                batchCount, compute);                                                                                  \
  }                                                                                                                    \
  cublasStatus_t cublas##letter##gemv_v2(cublasHandle_t handle, cublasOperation_t trans, int m, int n, const T *alpha, \
                                         const T *A, int lda, const T *x, int incx, const T *beta, T *y, int incy) {   \
    ENTER(handle);                                                                                                     \
    return gemv(handle, m, n, alpha, (si_operand){A, type, trans, lda, 0}, x, incx, beta, y, incy);                    \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

ROUTINES(S, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
ROUTINES(D, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)

static bool is_algorithm(cublasGemmAlgo_t algo) {
  return (algo >= CUBLAS_GEMM_DEFAULT && algo <= CUBLAS_GEMM_ALGO23) ||
         (algo >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algo <= CUBLAS_GEMM_ALGO15_TENSOR_OP);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                            int k, const void *alpha, const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C, cudaDataType Ctype, int ldc,
                            cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  ENTER(handle);
  REQUIRE(is_algorithm(algo));
  return gemm(handle, m, n, k, alpha, (si_operand){A, Atype, transa, lda, 0}, (si_operand){B, Btype, transb, ldb, 0},
              beta, (si_operand){C, Ctype, CUBLAS_OP_N, ldc, 0}, 1, computeType);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                                          int m, int n, int k, const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B, cudaDataType Btype, int ldb,
                                          long long strideB, const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount, cublasComputeType_t computeType,
                                          cublasGemmAlgo_t algo) {
  ENTER(handle);
  REQUIRE(is_algorithm(algo));
  return gemm(handle, m, n, k, alpha, (si_operand){A, Atype, transa, lda, strideA},
              (si_operand){B, Btype, transb, ldb, strideB}, beta, (si_operand){C, Ctype, CUBLAS_OP_N, ldc, strideC},
              batchCount, computeType);
}

/* ---- Triangular systems, and batched factorizations ---- */

static cublasStatus_t queue_dense(cublasHandle_t handle, size_t size, si_dense d, int batches) {
  d.element_size = size, d.batches = batches;
  return si_queue_dense(handle->stream, d) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/* The matrix is taken on the left alone. */
static cublasStatus_t trsm(cublasHandle_t handle, cudaDataType type, cublasSideMode_t side, cublasFillMode_t uplo,
                           cublasOperation_t trans, cublasDiagType_t diag, const void *alpha, si_array a, si_array b,
                           int batches) {
  CHECK(side == CUBLAS_SIDE_LEFT, CUBLAS_STATUS_NOT_SUPPORTED);
  REQUIRE(uplo <= CUBLAS_FILL_MODE_UPPER && trans <= CUBLAS_OP_C && diag <= CUBLAS_DIAG_UNIT);
  si_dense d = {SI_TRSM,
                .a = a,
                .b = b,
                .upper = uplo == CUBLAS_FILL_MODE_UPPER,
                .transposed = trans != CUBLAS_OP_N,
                .unit = diag == CUBLAS_DIAG_UNIT};
  TRY(si_read_scalar(alpha, type, &d.alpha));
  return queue_dense(handle, si_element_size(type), d, batches);
}

/* These two report on their arguments at once, in an int on the host. */
static cublasStatus_t queue_reporting(cublasHandle_t handle, size_t size, si_dense d, int *info, int batches) {
  REQUIRE(info && !si_find((uintptr_t)info, 1));
  cublasStatus_t status = queue_dense(handle, size, d, batches);
  *info = status ? -1 : 0;
  return status;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define DENSE_ROUTINES(letter, T, type)                                                                                \
  cublasStatus_t cublas##letter##trsm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,          \
                                         cublasOperation_t trans, cublasDiagType_t diag, int m, int n, const T *alpha, \
                                         const T *A, int lda, T *B, int ldb) {                                         \
    ENTER(handle);                                                                                                     \
    return trsm(handle, type, side, uplo, trans, diag, alpha, si_matrices(A, m, m, lda), si_matrices(B, m, n, ldb),    \
                1);                                                                                                    \
  }                                                                                                                    \
  cublasStatus_t cublas##letter##trsmBatched(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,      \
                                             cublasOperation_t trans, cublasDiagType_t diag, int m, int n,             \
                                             const T *alpha, const T *const A[], int lda, T *const B[], int ldb,       \
                                             int batchCount) {                                                         \
    ENTER(handle);                                                                                                     \
    return trsm(handle, type, side, uplo, trans, diag, alpha, si_listed(A, m, m, lda), si_listed(B, m, n, ldb),        \
                batchCount);                                                                                           \
  }                                                                                                                    \
  cublasStatus_t cublas##letter##getrfBatched(cublasHandle_t handle, int n, T *const A[], int lda, int *P, int *info,  \
                                              int batchSize) {                                                         \
    ENTER(handle);                                                                                                     \
    CHECK(P &&info, CUBLAS_STATUS_NOT_SUPPORTED);                                                                      \
    return queue_dense(handle, sizeof(T),                                                                              \
                       (si_dense){SI_GETRF, .a = si_listed(A, n, n, lda), .pivots = P, .info = info}, batchSize);      \
  }                                                                                                                    \
  cublasStatus_t cublas##letter##getrsBatched(cublasHandle_t handle, cublasOperation_t trans, int n, int nrhs,         \
                                              const T *const Aarray[], int lda, const int *devIpiv, T *const Barray[], \
                                              int ldb, int *info, int batchSize) {                                     \
    ENTER(handle);                                                                                                     \
    REQUIRE(trans <= CUBLAS_OP_C);                                                                                     \
    si_dense d = {SI_GETRS, .a = si_listed(Aarray, n, n, lda), .b = si_listed(Barray, n, nrhs, ldb),                   \
                  .pivots = devIpiv, .transposed = trans != CUBLAS_OP_N};                                              \
    return queue_reporting(handle, sizeof(T), d, info, batchSize);                                                     \
  }                                                                                                                    \
  cublasStatus_t cublas##letter##geqrfBatched(cublasHandle_t handle, int m, int n, T *const Aarray[], int lda,         \
                                              T *const TauArray[], int *info, int batchSize) {                         \
    ENTER(handle);                                                                                                     \
    si_dense d = {SI_GEQRF, .a = si_listed(Aarray, m, n, lda), .values = si_vectors(TauArray, si_least(m, n), true)};  \
    return queue_reporting(handle, sizeof(T), d, info, batchSize);                                                     \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DENSE_ROUTINES(S, float, CUDA_R_32F)
DENSE_ROUTINES(D, double, CUDA_R_64F)

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
  *value = (int[]){CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH}[type];
  return CUBLAS_STATUS_SUCCESS;
}
