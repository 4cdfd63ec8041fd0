/* Sets OpenBLAS's threads around a call, and maps a product to its dot, gemv, syrk or gemm. */
#include "cpu/linalg/blas.h"

#include "core/limits.h"
#include "core/threads.h"
#include "cpu/linalg/openblas.h"
#include "cpu/memory.h"

#include <limits.h>
#include <pthread.h>

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112, UPPER = 121 }; /* CBLAS's values */

/* OpenBLAS keeps one set of buffers for its team, and resizes it when the number of threads changes. */
static pthread_mutex_t team = PTHREAD_MUTEX_INITIALIZER;
static void reset_lock(void) { pthread_mutex_init(&team, NULL); }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_lock); }

/* Buffers are never unmapped, so they get a quarter of the room that is left at most. */
static int threads_with_room(int threads) {
  while (threads > 1 && !tc_cpu_has_room(4 * (size_t)threads * TC_OPENBLAS_BUFFER_BYTES)) threads /= 2;
  return threads > 1 || tc_openblas.has_buffer || tc_cpu_has_room(TC_OPENBLAS_BUFFER_BYTES) ? threads : 0;
}

/* The build with threads of its own waits for ever on one that it could not start. It ends none. */
static int threads_that_start(int threads) {
  static int asked, started;
  pthread_mutex_lock(&team);
  if (!started) asked = started = tc_openblas.get_threads();
  if (threads > asked) {
    asked = threads;
    started += tc_spare_threads(threads - started);
  }
  if (threads > started) threads = started;
  pthread_mutex_unlock(&team);
  return threads;
}

int tc_blas_threads(int wanted) {
  if (!tc_openblas_ready()) return 0;
  int threads = tc_openblas.threading == TC_SERIAL ? 1 : wanted;
  if (tc_cpu_limits()->address_space) threads = threads_with_room(threads);
  return threads > 1 && tc_openblas.threading == TC_PTHREADS ? threads_that_start(threads) : threads;
}

/* A serial build may have no locks, and under a limit there may be only one caller's buffer. */
static bool takes_turns(int threads) {
  return threads > 1 || tc_openblas.threading == TC_SERIAL || tc_openblas.has_buffer;
}

tc_blas_use tc_blas_begin(int threads) {
  if (takes_turns(threads)) pthread_mutex_lock(&team);
  tc_blas_use use = {threads, tc_openblas.get_threads()};
  if (threads != use.previous) tc_openblas.set_threads(threads);
  return use;
}

void tc_blas_end(tc_blas_use use) {
  if (use.threads != use.previous) tc_openblas.set_threads(use.previous);
  if (takes_turns(use.threads)) pthread_mutex_unlock(&team);
}

/* A matrix as BLAS sees it: `lines` contiguous lines of `length`, `stride` apart, which are rows unless transposed. */
typedef struct layout {
  bool transposed;
  int64_t lines, length, stride;
} layout;

static layout layout_of(const tc_plane *p, int64_t rows, int64_t columns) {
  bool transposed = p->column_stride != 1 || (rows > 1 && p->row_stride < columns);
  layout l =
      transposed ? (layout){true, columns, rows, p->column_stride} : (layout){false, rows, columns, p->row_stride};
  if (l.lines == 1) l.stride = l.length;
  return l;
}

#define CALL(p, function, ...)                                                                                         \
  ((p)->dtype == TC_FLOAT32 ? tc_openblas.cblas_s##function(__VA_ARGS__) : tc_openblas.cblas_d##function(__VA_ARGS__))

/* The distance between the elements of a matrix with one row or one column. */
static int vector_stride(layout l) { return l.lines == 1 ? 1 : (int)l.stride; }

static void dot(const tc_product *p, layout a, layout b) {
  double sum = (p->dtype == TC_FLOAT32 ? tc_openblas.cblas_dsdot : tc_openblas.cblas_ddot)(
      (int)p->k, p->a.data, vector_stride(a), p->b.data, vector_stride(b));
  if (p->accumulate) sum += tc_scalar_load(p->out.data, p->dtype).real;
  tc_scalar_store(p->out.data, p->dtype, tc_real(sum));
}

/* Some versions of gemv scale the result by beta even when that is 0, and would keep a NaN that was there. */
static void multiply_vector(const tc_product *p, const void *matrix, layout l, bool transposed, const void *x,
                            int x_stride) {
  if (!p->accumulate) memset(p->out.data, 0, (size_t)(p->m * p->n) * tc_dtype_size(p->dtype));
  CALL(p, gemv, ROW_MAJOR, transposed ? TRANSPOSED : AS_IS, (int)l.lines, (int)l.length, 1, matrix, (int)l.stride, x,
       x_stride, 1, p->out.data, 1);
}

typedef enum dimension { M, N, K, NO_DIMENSION } dimension;

/* A dimension whose length or stride does not fit BLAS's int. Few lines can lie that far apart, so cutting them
   down to single ones is cheap. */
static dimension too_large(const tc_product *p, layout a, layout b) {
  if (p->m > INT_MAX || (p->m > 1 && p->out.row_stride > INT_MAX)) return M;
  if (p->n > INT_MAX) return N;
  if (p->k > INT_MAX) return K;
  if (a.stride > INT_MAX) return a.transposed ? K : M;
  if (b.stride > INT_MAX) return b.transposed ? N : K;
  return NO_DIMENSION;
}

static void multiply_halves(const tc_product *p, dimension d) {
  tc_product first = *p, second = *p;
  int64_t m = 0, n = 0, k = 0; /* where the second half starts */
  if (d == M) m = first.m = p->m / 2;
  if (d == N) n = first.n = p->n / 2;
  if (d == K) k = first.k = p->k / 2;
  size_t size = tc_dtype_size(p->dtype);
  second.m -= m;
  second.n -= n;
  second.k -= k;
  second.a = tc_plane_at(p->a, size, k, m);
  second.b = tc_plane_at(p->b, size, n, k);
  second.out = tc_plane_at(p->out, size, n, m);
  first.upper = second.upper = false;
  second.accumulate |= d == K;
  tc_blas_multiply(&first);
  tc_blas_multiply(&second);
}

void tc_blas_multiply(const tc_product *p) {
  layout a = layout_of(&p->a, p->m, p->k), b = layout_of(&p->b, p->k, p->n);
  dimension d = too_large(p, a, b);
  if (d != NO_DIMENSION)
    multiply_halves(p, d);
  else if (p->m == 1 && p->n == 1)
    dot(p, a, b);
  else if (p->n == 1 && p->out.row_stride == 1)
    multiply_vector(p, p->a.data, a, a.transposed, p->b.data, vector_stride(b));
  else if (p->m == 1)
    multiply_vector(p, p->b.data, b, !b.transposed, p->a.data, vector_stride(a));
  else if (p->upper)
    CALL(p, syrk, ROW_MAJOR, UPPER, a.transposed ? TRANSPOSED : AS_IS, (int)p->n, (int)p->k, 1, p->a.data,
         (int)a.stride, 0, p->out.data, (int)p->out.row_stride);
  else
    CALL(p, gemm, ROW_MAJOR, a.transposed ? TRANSPOSED : AS_IS, b.transposed ? TRANSPOSED : AS_IS, (int)p->m, (int)p->n,
         (int)p->k, 1, p->a.data, (int)a.stride, p->b.data, (int)b.stride, p->accumulate, p->out.data,
         (int)p->out.row_stride);
}
