/* Linear algebra by the LAPACK inside OpenBLAS, or for small matrices by a kernel. */
#include "backend/cpu.h"
#include "backend/symbols.h"
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/linalg/blas.h"
#include "cpu/linalg/openblas.h"

#include <float.h>
#include <limits.h>
#include <pthread.h>

/* Fortran takes all by address, and then the length of each string. */
typedef const int *count;
typedef const char *letter;

#define ROUTINES(X)                                                                                                    \
  X(getrf, (count m, count n, void *a, count lda, int *pivots, int *info))                                             \
  X(getrs, (letter form, count n, count k, const void *a, count lda, const int *pivots, void *b, count ldb, int *info, \
            size_t))                                                                                                   \
  X(trsm, (letter side, letter half, letter form, letter diagonal, count m, count k, const void *alpha, const void *a, \
           count lda, void *b, count ldb, size_t, size_t, size_t, size_t))                                             \
  X(potrf, (letter half, count n, void *a, count lda, int *info, size_t))                                              \
  X(geqrf, (count m, count n, void *a, count lda, void *tau, void *work, count length, int *info))                     \
  X(orgqr, (count m, count n, count k, void *a, count lda, const void *tau, void *work, count length, int *info))      \
  X(syevd, (letter wanted, letter half, count n, void *a, count lda, void *values, void *work, count length,           \
            int *integers, count integer_count, int *info, size_t, size_t))                                            \
  X(gesdd, (letter wanted, count m, count n, void *a, count lda, void *values, void *u, count ldu, void *vt,           \
            count ldvt, void *work, count length, int *integers, int *info, size_t))                                   \
  X(geev, (letter left, letter right, count n, void *a, count lda, void *real, void *imaginary, void *vl, count ldvl,  \
           void *vr, count ldvr, void *work, count length, int *info, size_t, size_t))

/* For float32, then float64. */
static struct routines {
#define MEMBER(name, parameters) void(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
  ROUTINES(MEMBER)
} lapack[2];
static bool found = true;

static void find_routines(void) {
#define FIND(name, parameters)                                                                                         \
  found = found && tc_find_symbol(tc_openblas.library, "s" #name "_", (void *)&lapack[0].name) &&                      \
          tc_find_symbol(tc_openblas.library, "d" #name "_", (void *)&lapack[1].name);
  ROUTINES(FIND)
}

enum {
  QUERY = -1,               /* as a length: the routine only says, in its workspace, how much it wants */
  INTEGERS_PER_ROW = 8,     /* of workspace; enough for syevd and gesdd */
  LARGEST_SPECTRUM = 23000, /* beyond this order, the length of their workspace overflows an int */
  SHARED = 160 * 160 * 160  /* multiplications from which one factorization gains by threads */
};

static void run(const tc_linalg_job *j, void *work, int length, int *integers) {
  const struct routines *r = &lapack[j->dtype == TC_FLOAT64];
  count m = &j->m, n = &j->n, k = &j->k, depth = &(int){tc_linalg_depth(j)};
  letter form = j->transposed ? "T" : "N";
  tc_element one = j->dtype == TC_FLOAT64 ? (tc_element){.f64 = 1} : (tc_element){.f32 = 1};
  switch (j->routine) {
  case TC_LU: r->getrf(m, n, j->a, m, j->pivots, j->status); break;
  case TC_LU_SOLVE: r->getrs(form, n, k, j->a, n, j->pivots, j->b, n, j->status, 1); break;
  case TC_TRIANGULAR_SOLVE:
    r->trsm("L", j->upper ? "U" : "L", form, j->unit_diagonal ? "U" : "N", n, k, &one, j->a, n, j->b, n, 1, 1, 1, 1);
    break;
  case TC_CHOLESKY: r->potrf("L", n, j->a, n, j->status, 1); break;
  case TC_QR: r->geqrf(m, n, j->a, m, j->values, work, &length, j->status); break;
  case TC_QR_BASIS: r->orgqr(m, k, depth, j->b, m, j->values, work, &length, j->status); break;
  case TC_EIGH:
    r->syevd(j->values_only ? "N" : "V", "L", n, j->a, n, j->values, work, &length, integers,
             &(int){INTEGERS_PER_ROW * j->n}, j->status, 1, 1);
    break;
  case TC_SVD:
    r->gesdd(j->vt ? "A" : "N", n, n, j->a, n, j->values, j->b, n, j->vt, n, work, &length, integers, j->status, 1);
    break;
  case TC_EIG:
    r->geev("N", j->k > 1 ? "V" : "N", n, j->a, n, j->values, j->b, NULL, n,
            tc_linalg_skip(j->b, j->n, tc_dtype_size(j->dtype)), n, work, &length, j->status, 1, 1);
    break;
  }
}

/* The answer comes as a float, which may have been rounded down, or have overflowed in a very wide matrix. */
static int workspace_length(const tc_linalg_job *job) {
  if (job->routine < TC_QR) return 0;
  tc_element answer = {0};
  run(job, &answer, QUERY, &(int){0});
  double wanted = tc_scalar_load(&answer, job->dtype).real * (1 + 2 * (double)FLT_EPSILON);
  return (int)fmin(fmax(wanted, fmax(job->n, job->k)), INT_MAX);
}

/* The batch is dealt into shares, each with a workspace of its own. */
typedef struct plan {
  const tc_linalg_job *job;
  int64_t shares;
  int length;
  size_t real_bytes, share_bytes;
  char *workspace;
} plan;

static void run_shares(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  char *work = p->workspace + (size_t)begin * p->share_bytes;
  for (int64_t i = p->job->batch * begin / p->shares; i < p->job->batch * end / p->shares; i++) {
    tc_linalg_job one = tc_linalg_part(p->job, i, 1);
    run(&one, work, p->length, (int *)(work + p->real_bytes));
  }
}

/* Larger ones need a batch that fills the lanes. A lone matrix keeps LAPACK's eigenvectors and singular vectors, and so
   does the retry of one that Jacobi's method failed on. */
static bool is_small(const tc_linalg_job *job) {
  enum { LONE_ORDER = 4, LONE_RIGHT_SIDES = 16, FULL_BATCH = 4 };
  int64_t order = tc_int_max(job->m, job->n);
  if ((job->routine == TC_SVD && !job->vt) || (job->routine == TC_LU && job->m != job->n) || job->routine == TC_EIG)
    return false;
  if (job->batch >= FULL_BATCH) return order <= TC_SMALL_ORDER;
  return order <= LONE_ORDER && job->k <= LONE_RIGHT_SIDES && (job->routine < TC_EIGH || job->batch > 1);
}

static void run_small(void *job, int64_t begin, int64_t end) {
  tc_linalg_job part = tc_linalg_part(job, begin, end - begin);
  tc_cpu_kernels.small_linalg(&part);
}

/* Garbage and cached blocks may be what leaves no room for it. */
static bool load(tc_call *c) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!tc_blas_threads(1)) tc_reclaim(c);
  if (!tc_blas_threads(1)) return tc_fail(c, "needs OpenBLAS, and has %s", tc_cpu_blas());
  pthread_once(&once, find_routines);
  return found || tc_fail(c, "the OpenBLAS that was found has no LAPACK; install a build that has");
}

bool tc_cpu_linalg(tc_call *c, tc_device device, const tc_linalg_job *job) {
  (void)device;
  if (job->routine >= TC_EIGH && job->n > LARGEST_SPECTRUM)
    return tc_fail(c, "LAPACK takes matrices of order up to %d here, not %d", LARGEST_SPECTRUM, job->n);
  double each = (double)job->m * tc_linalg_depth(job) * (job->k && job->routine != TC_EIG ? job->k : job->n);
  int64_t work = (int64_t)fmin((each + 256) * (double)job->batch, 0x1p62);
  int threads = work < TC_GRAIN ? 1 : tc_team_size(c->state);
  /* Small matrices need the library too, so that a program does not fail only once its data has grown. */
  if (!load(c)) return false;
  if (is_small(job)) {
    tc_parallel(c->state, job->routine >= TC_EIGH ? work : work / 4, job->batch, run_small, (void *)job);
    return true;
  }
  threads = (int)tc_int_max(1, tc_blas_threads(threads));
  bool by_matrix = each < SHARED || job->batch >= threads;
  plan p = {.job = job, .shares = by_matrix ? tc_int_min(threads, job->batch) : 1, .length = workspace_length(job)};
  int64_t integers = job->routine >= TC_EIGH ? (int64_t)job->n * INTEGERS_PER_ROW : 0;
  p.real_bytes = (size_t)tc_round_up(p.length * (int64_t)tc_dtype_size(job->dtype), 64);
  p.share_bytes = p.real_bytes + (size_t)tc_round_up(integers * (int64_t)sizeof(int), 64);
  p.workspace = tc_workspace(c, TC_CPU, p.share_bytes * (size_t)p.shares);
  if (!p.workspace) return false;
  tc_blas_use use = tc_blas_begin(by_matrix ? 1 : threads);
  tc_parallel(c->state, work, p.shares, run_shares, &p);
  tc_blas_end(use);
  return true;
}
