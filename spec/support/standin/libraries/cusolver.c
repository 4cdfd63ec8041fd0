/* The stand-in for cuSOLVER's dense routines: its handles, and the argument checks that its documentation lists.
   What the documentation allows and this does not implement is CUSOLVER_STATUS_NOT_SUPPORTED. */
#include "libraries/dense.h"

#include <cusolverDn.h>

struct cusolverDnContext {
  si_handle handle;
};
struct syevjInfo {
  si_handle handle;
};
struct gesvdjInfo {
  si_handle handle;
};

enum { LARGEST_BATCHED_SVD = 32 };

#define CHECK(condition, status)                                                                                       \
  if (!(condition)) return si_report(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition), (status)
#define REQUIRE(condition) CHECK(condition, CUSOLVER_STATUS_INVALID_VALUE)
#define SUPPORT(condition) CHECK(condition, CUSOLVER_STATUS_NOT_SUPPORTED)

#define INJECT()                                                                                                       \
  int injected = si_injected(__func__);                                                                                \
  if (injected) return (cusolverStatus_t)injected

/* A handle works only while the context that it was made in is current. */
#define ENTER()                                                                                                        \
  SI_LOCK();                                                                                                           \
  if (si_check_handle(handle, SI_SOLVER)) return CUSOLVER_STATUS_NOT_INITIALIZED;                                      \
  if (si_check_state(SI_NEEDS_CONTEXT) || si_check_owned(handle, SI_SOLVER)) return CUSOLVER_STATUS_EXECUTION_FAILED;  \
  INJECT()

#define CREATE(function, type, made, kind)                                                                             \
  cusolverStatus_t function(type *made) { /* NOLINT(bugprone-macro-parentheses) */                                     \
    SI_LOCK();                                                                                                         \
    if (si_check_state(SI_NEEDS_CONTEXT)) return CUSOLVER_STATUS_NOT_INITIALIZED;                                      \
    INJECT();                                                                                                          \
    REQUIRE(made);                                                                                                     \
    *(made) = si_new_handle(kind, si_current(), sizeof **(made));                                                      \
    return CUSOLVER_STATUS_SUCCESS;                                                                                    \
  }

CREATE(cusolverDnCreate, cusolverDnHandle_t, handle, SI_SOLVER)
CREATE(cusolverDnCreateSyevjInfo, syevjInfo_t, info, SI_SYEVJ_SETTINGS)
CREATE(cusolverDnCreateGesvdjInfo, gesvdjInfo_t, info, SI_GESVDJ_SETTINGS)

/* In elements. It differs with the routine, each size and the batch, so that no other call's answer will do. */
static int wanted(si_routine routine, int m, int n, int batches) {
  return (int)routine + 1 + (3 * m + 2 * n) * batches;
}

static cusolverStatus_t answer(si_routine routine, int m, int n, int lda, int batches, int *lwork) {
  REQUIRE(m >= 0 && n >= 0 && batches >= 1 && lda >= 1 && lda >= m);
  REQUIRE(lwork && !si_find((uintptr_t)lwork, 1));
  *lwork = wanted(routine, m, n, batches);
  return CUSOLVER_STATUS_SUCCESS;
}

static cusolverStatus_t queue(size_t size, si_dense d, int batches, int *info) {
  REQUIRE(info && batches >= 1);
  d.element_size = size, d.batches = batches, d.info = info;
  return si_queue_dense(NULL, d) ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

static cusolverStatus_t queue_with(size_t size, si_dense d, void *work, int lwork, int batches, int *info) {
  REQUIRE(lwork >= wanted(d.routine, d.a.rows, d.a.columns, batches));
  d.work = work, d.work_bytes = (size_t)lwork * size;
  return queue(size, d, batches, info);
}

static cusolverStatus_t getrf(size_t size, si_array a, void *work, int *pivots, int *info) {
  SUPPORT(pivots);
  return queue_with(size, (si_dense){SI_GETRF, .a = a, .pivots = pivots}, work, wanted(SI_GETRF, a.rows, a.columns, 1),
                    1, info);
}

static cusolverStatus_t getrs(size_t size, cublasOperation_t trans, si_array a, const int *pivots, si_array b,
                              int *info) {
  REQUIRE(trans == CUBLAS_OP_N || trans == CUBLAS_OP_T || trans == CUBLAS_OP_C);
  return queue(size, (si_dense){SI_GETRS, .a = a, .b = b, .pivots = pivots, .transposed = trans != CUBLAS_OP_N}, 1,
               info);
}

#define REQUIRE_HALF(uplo) REQUIRE((uplo) == CUBLAS_FILL_MODE_LOWER || (uplo) == CUBLAS_FILL_MODE_UPPER)

/* The batched form takes no workspace, and uses the other triangle instead. */
static cusolverStatus_t potrf(size_t size, cublasFillMode_t uplo, si_array a, void *work, int lwork, int batches,
                              int *info) {
  REQUIRE_HALF(uplo);
  si_dense d = {SI_POTRF, .a = a, .upper = uplo == CUBLAS_FILL_MODE_UPPER, .spoils_other_half = a.is_list};
  return a.is_list ? queue(size, d, batches, info) : queue_with(size, d, work, lwork, 1, info);
}

static cusolverStatus_t orgqr(size_t size, si_array a, int k, const void *tau, void *work, int lwork, int *info) {
  REQUIRE(a.rows >= a.columns && a.columns >= k && k >= 0);
  return queue_with(size, (si_dense){SI_ORGQR, .a = a, .values = si_vectors(tau, k, false)}, work, lwork, 1, info);
}

static cusolverStatus_t syev(size_t size, cusolverEigMode_t jobz, cublasFillMode_t uplo, si_array a, void *w,
                             void *work, int lwork, int batches, int *info) {
  REQUIRE_HALF(uplo);
  SUPPORT(jobz == CUSOLVER_EIG_MODE_VECTOR);
  si_dense d = {SI_SYEV, .a = a, .values = si_vectors(w, a.rows, false), .upper = uplo == CUBLAS_FILL_MODE_UPPER};
  return queue_with(size, d, work, lwork, batches, info);
}

static si_dense svd_of(si_array a, void *s, void *u, int ldu, void *v, int ldv, bool transposed) {
  return (si_dense){SI_GESVD,
                    .a = a,
                    .b = si_matrices(u, a.rows, a.rows, ldu),
                    .v = si_matrices(v, a.columns, a.columns, ldv),
                    .values = si_vectors(s, a.columns, false),
                    .transposed = transposed};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define ROUTINE(letter, name, ...) cusolverStatus_t cusolverDn##letter##name(cusolverDnHandle_t handle, __VA_ARGS__)
#define UNUSED __attribute__((unused))

#define FACTORIZATIONS(letter, T)                                                                                      \
  ROUTINE(letter, getrf_bufferSize, int m, int n, UNUSED T *A, int lda, int *Lwork) {                                  \
    ENTER();                                                                                                           \
    return answer(SI_GETRF, m, n, lda, 1, Lwork);                                                                      \
  }                                                                                                                    \
  ROUTINE(letter, getrf, int m, int n, T *A, int lda, T *Workspace, int *devIpiv, int *devInfo) {                      \
    ENTER();                                                                                                           \
    return getrf(sizeof(T), si_matrices(A, m, n, lda), Workspace, devIpiv, devInfo);                                   \
  }                                                                                                                    \
  ROUTINE(letter, getrs, cublasOperation_t trans, int n, int nrhs, const T *A, int lda, const int *devIpiv, T *B,      \
          int ldb, int *devInfo) {                                                                                     \
    ENTER();                                                                                                           \
    return getrs(sizeof(T), trans, si_matrices(A, n, n, lda), devIpiv, si_matrices(B, n, nrhs, ldb), devInfo);         \
  }                                                                                                                    \
  ROUTINE(letter, potrf_bufferSize, cublasFillMode_t uplo, int n, UNUSED T *A, int lda, int *Lwork) {                  \
    ENTER();                                                                                                           \
    REQUIRE_HALF(uplo);                                                                                                \
    return answer(SI_POTRF, n, n, lda, 1, Lwork);                                                                      \
  }                                                                                                                    \
  ROUTINE(letter, potrf, cublasFillMode_t uplo, int n, T *A, int lda, T *Workspace, int Lwork, int *devInfo) {         \
    ENTER();                                                                                                           \
    return potrf(sizeof(T), uplo, si_matrices(A, n, n, lda), Workspace, Lwork, 1, devInfo);                            \
  }                                                                                                                    \
  ROUTINE(letter, potrfBatched, cublasFillMode_t uplo, int n, T *Aarray[], int lda, int *infoArray, int batchSize) {   \
    ENTER();                                                                                                           \
    return potrf(sizeof(T), uplo, si_listed(Aarray, n, n, lda), NULL, 0, batchSize, infoArray);                        \
  }                                                                                                                    \
  ROUTINE(letter, geqrf_bufferSize, int m, int n, UNUSED T *A, int lda, int *lwork) {                                  \
    ENTER();                                                                                                           \
    return answer(SI_GEQRF, m, n, lda, 1, lwork);                                                                      \
  }                                                                                                                    \
  ROUTINE(letter, geqrf, int m, int n, T *A, int lda, T *TAU, T *Workspace, int Lwork, int *devInfo) {                 \
    ENTER();                                                                                                           \
    si_dense d = {SI_GEQRF, .a = si_matrices(A, m, n, lda), .values = si_vectors(TAU, si_least(m, n), false)};         \
    return queue_with(sizeof(T), d, Workspace, Lwork, 1, devInfo);                                                     \
  }                                                                                                                    \
  ROUTINE(letter, orgqr_bufferSize, int m, int n, int k, UNUSED const T *A, int lda, UNUSED const T *tau,              \
          int *lwork) {                                                                                                \
    ENTER();                                                                                                           \
    REQUIRE(m >= n && n >= k && k >= 0);                                                                               \
    return answer(SI_ORGQR, m, n, lda, 1, lwork);                                                                      \
  }                                                                                                                    \
  ROUTINE(letter, orgqr, int m, int n, int k, T *A, int lda, const T *tau, T *work, int lwork, int *info) {            \
    ENTER();                                                                                                           \
    return orgqr(sizeof(T), si_matrices(A, m, n, lda), k, tau, work, lwork, info);                                     \
  }

#define SPECTRA(letter, T)                                                                                             \
  ROUTINE(letter, syevd_bufferSize, UNUSED cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, UNUSED const T *A,    \
          int lda, UNUSED const T *W, int *lwork) {                                                                    \
    ENTER();                                                                                                           \
    REQUIRE_HALF(uplo);                                                                                                \
    return answer(SI_SYEV, n, n, lda, 1, lwork);                                                                       \
  }                                                                                                                    \
  ROUTINE(letter, syevd, cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, T *A, int lda, T *W, T *work,           \
          int lwork, int *info) {                                                                                      \
    ENTER();                                                                                                           \
    return syev(sizeof(T), jobz, uplo, si_matrices(A, n, n, lda), W, work, lwork, 1, info);                            \
  }                                                                                                                    \
  ROUTINE(letter, syevjBatched_bufferSize, UNUSED cusolverEigMode_t jobz, cublasFillMode_t uplo, int n,                \
          UNUSED const T *A, int lda, UNUSED const T *W, int *lwork, syevjInfo_t params, int batchSize) {              \
    ENTER();                                                                                                           \
    REQUIRE_HALF(uplo);                                                                                                \
    REQUIRE(!si_check_handle(params, SI_SYEVJ_SETTINGS));                                                              \
    return answer(SI_SYEV, n, n, lda, batchSize, lwork);                                                               \
  }                                                                                                                    \
  ROUTINE(letter, syevjBatched, cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, T *A, int lda, T *W, T *work,    \
          int lwork, int *info, syevjInfo_t params, int batchSize) {                                                   \
    ENTER();                                                                                                           \
    REQUIRE(!si_check_handle(params, SI_SYEVJ_SETTINGS));                                                              \
    return syev(sizeof(T), jobz, uplo, si_matrices(A, n, n, lda), W, work, lwork, batchSize, info);                    \
  }                                                                                                                    \
  ROUTINE(letter, gesvd_bufferSize, int m, int n, int *lwork) {                                                        \
    ENTER();                                                                                                           \
    REQUIRE(m >= n);                                                                                                   \
    return answer(SI_GESVD, m, n, m + 1, 1, lwork);                                                                    \
  }                                                                                                                    \
  ROUTINE(letter, gesvd, signed char jobu, signed char jobvt, int m, int n, T *A, int lda, T *S, T *U, int ldu, T *VT, \
          int ldvt, T *work, int lwork, T *rwork, int *info) {                                                         \
    ENTER();                                                                                                           \
    REQUIRE(m >= n);                                                                                                   \
    SUPPORT(jobu == 'A' && jobvt == 'A' && !rwork);                                                                    \
    return queue_with(sizeof(T), svd_of(si_matrices(A, m, n, lda), S, U, ldu, VT, ldvt, true), work, lwork, 1, info);  \
  }                                                                                                                    \
  ROUTINE(letter, gesvdjBatched_bufferSize, UNUSED cusolverEigMode_t jobz, int m, int n, UNUSED const T *A, int lda,   \
          UNUSED const T *S, UNUSED const T *U, int ldu, UNUSED const T *V, int ldv, int *lwork, gesvdjInfo_t params,  \
          int batchSize) {                                                                                             \
    ENTER();                                                                                                           \
    REQUIRE(ldu >= m && ldv >= n && !si_check_handle(params, SI_GESVDJ_SETTINGS));                                     \
    return answer(SI_GESVD, m, n, lda, batchSize, lwork);                                                              \
  }                                                                                                                    \
  ROUTINE(letter, gesvdjBatched, cusolverEigMode_t jobz, int m, int n, T *A, int lda, T *S, T *U, int ldu, T *V,       \
          int ldv, T *work, int lwork, int *info, gesvdjInfo_t params, int batchSize) {                                \
    ENTER();                                                                                                           \
    REQUIRE(m <= LARGEST_BATCHED_SVD && n <= LARGEST_BATCHED_SVD);                                                     \
    REQUIRE(!si_check_handle(params, SI_GESVDJ_SETTINGS));                                                             \
    SUPPORT(jobz == CUSOLVER_EIG_MODE_VECTOR && m >= n);                                                               \
    return queue_with(sizeof(T), svd_of(si_matrices(A, m, n, lda), S, U, ldu, V, ldv, false), work, lwork, batchSize,  \
                      info);                                                                                           \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

FACTORIZATIONS(S, float)
FACTORIZATIONS(D, double)
SPECTRA(S, float)
SPECTRA(D, double)

cusolverStatus_t cusolverGetProperty(libraryPropertyType type, int *value) {
  *value = (int[]){CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH}[type];
  return CUSOLVER_STATUS_SUCCESS;
}
