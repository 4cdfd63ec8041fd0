/* Factorizes and solves small matrices, on the stack and in float64 whatever their dtype. Each lane of a vector holds
   another matrix of the batch, so choices are made by masks, and a lane's result never depends on its neighbours.

   LU, Cholesky and QR are LAPACK's unblocked algorithms, with its pivots and signs. Eigenvalues and singular values
   come from Jacobi's rotations. The code is compiled apart for orders 3 and 4, with its loops unrolled. */
#include "cpu/kernels/isa.h"

#include <float.h>
#include <math.h>

enum { MAX_SWEEPS = 40 };

typedef int64_t mask __attribute__((vector_size(VECTOR_BYTES)));
typedef float half_of_floats __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef doubles column[TC_SMALL_ORDER];
typedef column matrix[TC_SMALL_ORDER];

#define EACH_LANE(lane) UNROLLED for (int lane = 0; lane < LANES64; lane++)

TC_INLINE doubles all(double x) { return x - (doubles){0}; }
TC_INLINE doubles choose(mask m, doubles yes, doubles no) { return (doubles)((m & (mask)yes) | (~m & (mask)no)); }
TC_INLINE doubles magnitude(doubles x) { return (doubles)((mask)x & INT64_MAX); }
TC_INLINE doubles with_sign(doubles size, doubles x) { return (doubles)((mask)size | ((mask)x & INT64_MIN)); }

TC_INLINE doubles root(doubles x) {
  EACH_LANE(lane) x[lane] = sqrt(x[lane]);
  return x;
}

TC_INLINE bool any(mask m) {
  int64_t bits = 0;
  EACH_LANE(lane) bits |= m[lane];
  return bits;
}

TC_INLINE void swap_where(mask m, doubles *x, doubles *y) {
  mask changed = m & ((mask)*x ^ (mask)*y);
  *x = (doubles)((mask)*x ^ changed);
  *y = (doubles)((mask)*y ^ changed);
}

/* The matrices that share the vectors. Lanes past the end of the batch repeat its last. */
typedef struct group {
  const tc_linalg_job *job;
  int64_t index[LANES64];
  bool is_double;
} group;

/* Reads n columns of m elements, from element `first` on, of an array that has `size` for each matrix. */
static void load_part(const group *g, const void *array, int64_t size, int64_t first, int m, int n, column *a) {
  int64_t at[LANES64];
  bool is_double = g->is_double;
  EACH_LANE(lane) at[lane] = g->index[lane] * size + first;
  for (int j = 0, next = 0; j < n; j++) {
    for (int i = 0; i < m; i++, next++) {
      doubles wide = {0};
      half_of_floats narrow = {0};
      if (is_double) {
        EACH_LANE(lane) wide[lane] = ((const double *)array + at[lane])[next];
      } else {
        EACH_LANE(lane) narrow[lane] = ((const float *)array + at[lane])[next];
        EACH_LANE(lane) wide[lane] = narrow[lane];
      }
      a[j][i] = wide;
    }
  }
}

static void store_part(const group *g, void *array, int64_t size, int64_t first, int m, int n, column *a) {
  int64_t at[LANES64];
  bool is_double = g->is_double;
  EACH_LANE(lane) at[lane] = g->index[lane] * size + first;
  for (int j = 0, next = 0; j < n; j++) {
    for (int i = 0; i < m; i++, next++) {
      doubles wide = a[j][i];
      if (is_double) {
        EACH_LANE(lane)((double *)array + at[lane])[next] = wide[lane];
      } else {
        half_of_floats narrow = __builtin_convertvector(wide, half_of_floats);
        EACH_LANE(lane)((float *)array + at[lane])[next] = narrow[lane];
      }
    }
  }
}

TC_INLINE void load(const group *g, const void *array, int m, int n, column *a) {
  load_part(g, array, (int64_t)m * n, 0, m, n, a);
}

TC_INLINE void store(const group *g, void *array, int m, int n, column *a) {
  store_part(g, array, (int64_t)m * n, 0, m, n, a);
}

TC_INLINE doubles dot(int n, const doubles *x, const doubles *y) {
  doubles sum = {0};
  for (int i = 0; i < n; i++) sum = i ? sum + x[i] * y[i] : x[i] * y[i];
  return sum;
}

/* x - y. Of float32 data, what is left at the level of float64's rounding errors is 0, so a singular matrix shows. */
TC_INLINE doubles difference(const group *g, doubles x, doubles y) {
  return choose(magnitude(x - y) < (g->is_double ? 0 : 0x1p-44) * magnitude(x), all(0), x - y);
}

TC_INLINE mask rounds_to_zero(const group *g, doubles x) { return magnitude(x) <= (g->is_double ? 0 : 0x1p-150); }

/* A status is the first step that failed, counted from 1. */
TC_INLINE doubles note_failure(doubles status, mask fails, int step) {
  return choose(fails & (status == 0), all(step + 1), status);
}

TC_INLINE doubles lu(const group *g, int n) {
  matrix a;
  doubles status = {0};
  load(g, g->job->a, n, n, a);
  for (int j = 0; j < n; j++) {
    doubles best = all(j), largest = magnitude(a[j][j]);
    for (int i = j + 1; i < n; i++) {
      mask is_larger = magnitude(a[j][i]) > largest;
      best = choose(is_larger, all(i), best);
      largest = choose(is_larger, magnitude(a[j][i]), largest);
    }
    EACH_LANE(lane) g->job->pivots[g->index[lane] * n + j] = (int)best[lane] + 1;
    for (int i = j + 1; i < n; i++)
      for (int k = 0; k < n; k++) swap_where(best == all(i), &a[k][j], &a[k][i]);
    status = note_failure(status, rounds_to_zero(g, a[j][j]), j);
    doubles pivot = choose(a[j][j] == 0, all(1), a[j][j]);
    for (int i = j + 1; i < n; i++) a[j][i] /= pivot;
    for (int k = j + 1; k < n; k++)
      for (int i = j + 1; i < n; i++) a[k][i] = difference(g, a[k][i], a[j][i] * a[k][j]);
  }
  store(g, g->job->a, n, n, a);
  return status;
}

/* x becomes a^-1 x, for one triangle of a. */
TC_INLINE void substitute(int n, matrix a, bool upper, bool unit_diagonal, doubles *x) {
  if (upper) {
    for (int j = n - 1; j >= 0; j--) {
      doubles known = x[j] = unit_diagonal ? x[j] : x[j] / a[j][j];
      for (int i = 0; i < j; i++) x[i] -= a[j][i] * known;
    }
    return;
  }
  for (int j = 0; j < n; j++) {
    doubles known = x[j] = unit_diagonal ? x[j] : x[j] / a[j][j];
    for (int i = j + 1; i < n; i++) x[i] -= a[j][i] * known;
  }
}

TC_INLINE void transpose(int n, matrix a) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < j; i++) swap_where(~(mask){0}, &a[j][i], &a[i][j]);
}

/* Exchanges row j as the factorization did. */
TC_INLINE void exchange(int n, int j, doubles pivot, doubles *x) {
  doubles first = x[j];
  for (int i = j + 1; i < n; i++) swap_where(pivot == all(i + 1), &first, x + i);
  x[j] = first;
}

TC_INLINE void solve(const group *g, int n) {
  const tc_linalg_job *job = g->job;
  bool both = job->routine == TC_LU_SOLVE, transposed = job->transposed, upper = job->upper != transposed;
  matrix a, b;
  column pivots = {0};
  load(g, job->a, n, n, a);
  if (transposed) transpose(n, a);
  for (int j = 0; both && j < n - 1; j++) EACH_LANE(lane) pivots[j][lane] = job->pivots[g->index[lane] * n + j];
  for (int64_t first = 0; first < job->k; first += TC_SMALL_ORDER) {
    int count = (int)tc_int_min(TC_SMALL_ORDER, job->k - first);
    load_part(g, job->b, (int64_t)job->k * n, first * n, n, count, b);
    for (column *x = b; x < b + count; x++) {
      for (int j = 0; both && !transposed && j < n - 1; j++) exchange(n, j, pivots[j], *x);
      if (both || !upper) substitute(n, a, false, both ? !transposed : job->unit_diagonal, *x);
      if (both || upper) substitute(n, a, true, both ? transposed : job->unit_diagonal, *x);
      for (int j = n - 2; both && transposed && j >= 0; j--) exchange(n, j, pivots[j], *x);
    }
    store_part(g, job->b, (int64_t)job->k * n, first * n, n, count, b);
  }
}

TC_INLINE doubles cholesky(const group *g, int n) {
  matrix a;
  doubles status = {0};
  load(g, g->job->a, n, n, a);
  for (int j = 0; j < n; j++) {
    for (int i = j; j > 0 && i < n; i++) {
      doubles sum = {0};
      for (int k = 0; k < j; k++) sum += a[k][i] * a[k][j];
      a[j][i] = difference(g, a[j][i], sum);
    }
    status = note_failure(status, ~(a[j][j] > 0) | rounds_to_zero(g, a[j][j]), j);
    a[j][j] = root(a[j][j]);
    for (int i = j + 1; i < n; i++) a[j][i] /= a[j][j];
  }
  store(g, g->job->a, n, n, a);
  return status;
}

static double scaled_length(int n, const doubles *x, int lane) {
  double length = 0;
  for (int i = 0; i < n; i++) length = hypot(length, x[i][lane]);
  return length;
}

TC_INLINE doubles length_of(int n, const doubles *x) {
  doubles squares = dot(n, x, x), length = root(squares);
  mask lacks_range = (squares < 0x1p-900) | (squares > DBL_MAX);
  if (!any(lacks_range)) return length;
  doubles scaled = {0};
  EACH_LANE(lane) scaled[lane] = scaled_length(n, x, lane);
  return choose(lacks_range, scaled, length);
}

/* y becomes (1 - tau v v^T) y, where v starts with a 1 that is not stored. */
TC_INLINE void reflect(int n, const doubles *v, doubles tau, doubles *y) {
  doubles weight = choose(tau == 0, tau, tau * (y[0] + dot(n - 1, v + 1, y + 1)));
  y[0] -= weight;
  for (int i = 1; i < n; i++) y[i] -= weight * v[i];
}

TC_INLINE void householder(int m, int n, matrix a, doubles *tau) {
  tau[m - 1] = all(0);
  for (int j = 0; j < m - 1 && j < n; j++) {
    doubles *v = a[j] + j;
    mask has_tail = {0};
    for (int i = 1; i < m - j; i++) has_tail |= v[i] != 0;
    doubles beta = with_sign(length_of(m - j, v), -v[0]), divisor = choose(has_tail, v[0] - beta, all(1));
    tau[j] = choose(has_tail, (beta - v[0]) / beta, all(0));
    for (int i = 1; i < m - j; i++) v[i] /= divisor;
    v[0] = choose(has_tail, beta, v[0]);
    for (int k = j + 1; k < n; k++) reflect(m - j, v, tau[j], a[k] + j);
  }
}

TC_INLINE void set_identity(int m, int n, matrix a) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++) a[j][i] = all(i == j);
}

/* The first columns of the product of `depth` reflectors. */
TC_INLINE void multiply_reflectors(int m, int columns, int depth, matrix reflectors, const doubles *tau, matrix q) {
  set_identity(m, columns, q);
  for (int j = depth - 1; j >= 0; j--)
    for (int k = j; k < columns; k++) reflect(m - j, reflectors[j] + j, tau[j], q[k] + j);
}

TC_INLINE void qr(const group *g, int m, int n) {
  matrix a;
  column tau;
  load(g, g->job->a, m, n, a);
  householder(m, n, a, tau);
  store(g, g->job->a, m, n, a);
  store(g, g->job->values, m < n ? m : n, 1, &tau);
}

TC_INLINE void qr_basis(const group *g, int m, int n, int columns) {
  matrix reflectors, q;
  column tau;
  int depth = m < n ? m : n;
  load_part(g, g->job->b, (int64_t)m * columns, 0, m, depth, reflectors);
  load(g, g->job->values, depth, 1, &tau);
  multiply_reflectors(m, columns, depth, reflectors, tau, q);
  store(g, g->job->b, m, columns, q);
}

static void shift_exponents(int m, int n, column *a, doubles by) {
  for (int lane = 0; lane < LANES64; lane++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < m; i++) a[j][i][lane] = ldexp(a[j][i][lane], (int)by[lane]);
}

/* Divides by a power of two, if fourth powers could leave the range otherwise. Gives its exponent. */
TC_INLINE doubles normalize(int n, matrix a) {
  doubles largest = {0}, exponents = {0};
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) largest = choose(magnitude(a[j][i]) > largest, magnitude(a[j][i]), largest);
  mask lacks_range = ((largest < 0x1p-40) & (largest > 0)) | (largest > 0x1p100);
  if (!any(lacks_range)) return exponents;
  EACH_LANE(lane) exponents[lane] = lacks_range[lane] ? logb(largest[lane]) : 0;
  shift_exponents(n, n, a, -exponents);
  return exponents;
}

TC_INLINE void store_spectrum(const group *g, int n, column *values, doubles exponents) {
  if (any(exponents != 0)) shift_exponents(n, 1, values, exponents);
  store(g, g->job->values, n, 1, values);
}

typedef struct rotation {
  mask turns;
  doubles cosine, sine, tangent;
} rotation;

/* What makes the symmetric matrix of those three numbers diagonal. False if it is that already in every lane. */
TC_INLINE bool find_rotation(const group *g, doubles first, doubles between, doubles second, rotation *r) {
  double negligible = g->is_double ? 0x1p-102 : 0x1p-54; /* squared, beside the diagonal */
  r->turns = between * between > negligible * magnitude(first * second) + 0x1p-960;
  if (!any(r->turns)) return false;
  between = choose(r->turns, between, all(1));
  doubles gap = second - first, radius = root(gap * gap + 4 * between * between), sum = magnitude(gap) + radius;
  r->tangent = 2 * between / with_sign(sum, gap);
  r->cosine = root(sum / (2 * radius));
  r->sine = r->tangent * r->cosine;
  return true;
}

TC_INLINE void rotate(int n, const rotation *r, doubles *x, doubles *y) {
  for (int i = 0; i < n; i++) {
    doubles first = x[i], second = y[i];
    x[i] = choose(r->turns, r->cosine * first - r->sine * second, first);
    y[i] = choose(r->turns, r->sine * first + r->cosine * second, second);
  }
}

/* Puts the keys in rising order, and the columns of `count` matrices with them. */
static void sort_columns(int n, doubles *keys, matrix *matrices, int count) {
  for (int end = n - 1; end > 0; end--) {
    for (int j = 0; j < end; j++) {
      mask falls = keys[j] > keys[j + 1];
      swap_where(falls, keys + j, keys + j + 1);
      for (matrix *a = matrices; a < matrices + count; a++)
        for (int i = 0; i < n; i++) swap_where(falls, &(*a)[j][i], &(*a)[j + 1][i]);
    }
  }
}

TC_INLINE doubles eigh(const group *g, int n) {
  matrix a, vectors;
  column values;
  load(g, g->job->a, n, n, a);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < j; i++) a[j][i] = a[i][j];
  doubles exponents = normalize(n, a);
  set_identity(n, n, vectors);
  mask turned = ~(mask){0};
  for (int sweep = 0; sweep < MAX_SWEEPS && any(turned); sweep++) {
    turned = (mask){0};
    for (int p = 0; p < n; p++) {
      for (int q = p + 1; q < n; q++) {
        doubles first = a[p][p], between = a[p][q], second = a[q][q];
        rotation r;
        if (!find_rotation(g, first, between, second, &r)) continue;
        turned |= r.turns;
        rotate(n, &r, a[p], a[q]);
        rotate(n, &r, vectors[p], vectors[q]);
        a[p][p] = choose(r.turns, first - r.tangent * between, first);
        a[q][q] = choose(r.turns, second + r.tangent * between, second);
        a[p][q] = a[q][p] = choose(r.turns, all(0), between);
        for (int i = 0; i < n; i++) a[i][p] = a[p][i], a[i][q] = a[q][i];
      }
    }
  }
  for (int j = 0; j < n; j++) values[j] = a[j][j];
  sort_columns(n, values, &vectors, 1);
  store_spectrum(g, n, &values, exponents);
  store(g, g->job->a, n, n, vectors);
  return choose(turned, all(1), all(0));
}

/* Rotates the columns until they are orthogonal. They are then U's, scaled by the values; but U is taken from their QR
   factorization, which completes it where a value is 0. */
TC_INLINE doubles svd(const group *g, int n) {
  matrix both[2];
  column values, tau, *a = both[0], *v = both[1];
  load(g, g->job->a, n, n, a);
  doubles exponents = normalize(n, a);
  set_identity(n, n, v);
  mask turned = ~(mask){0};
  for (int sweep = 0; sweep < MAX_SWEEPS && any(turned); sweep++) {
    turned = (mask){0};
    for (int p = 0; p < n; p++) {
      for (int q = p + 1; q < n; q++) {
        rotation r;
        if (!find_rotation(g, dot(n, a[p], a[p]), dot(n, a[p], a[q]), dot(n, a[q], a[q]), &r)) continue;
        turned |= r.turns;
        rotate(n, &r, a[p], a[q]);
        rotate(n, &r, v[p], v[q]);
      }
    }
  }
  for (int j = 0; j < n; j++) values[j] = -length_of(n, a[j]);
  sort_columns(n, values, both, 2);
  for (int j = 0; j < n; j++) values[j] = -values[j];
  store_spectrum(g, n, &values, exponents);
  householder(n, n, a, tau);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) v[j][i] *= with_sign(all(1), a[j][j]);
  transpose(n, v);
  store(g, g->job->vt, n, n, v);
  multiply_reflectors(n, n, n, a, tau, v);
  store(g, g->job->b, n, n, v);
  return choose(turned, all(1), all(0));
}

/* `columns` is k, for the basis of QR. */
TC_INLINE void run(const tc_linalg_job *job, int m, int n, int columns) {
  group g = {.job = job, .is_double = job->dtype == TC_FLOAT64};
  for (int64_t first = 0; first < job->batch; first += LANES64) {
    doubles status = {0};
    EACH_LANE(lane) g.index[lane] = tc_int_min(first + lane, job->batch - 1);
    switch (job->routine) {
    case TC_LU: status = lu(&g, n); break;
    case TC_LU_SOLVE:
    case TC_TRIANGULAR_SOLVE: solve(&g, n); break;
    case TC_CHOLESKY: status = cholesky(&g, n); break;
    case TC_QR: qr(&g, m, n); break;
    case TC_QR_BASIS: qr_basis(&g, m, n, columns); break;
    case TC_EIGH: status = eigh(&g, n); break;
    case TC_SVD: status = svd(&g, n); break;
    case TC_EIG: break; /* LAPACK's at every order */
    }
    EACH_LANE(lane) job->status[g.index[lane]] = (int)status[lane];
  }
}

static void small_linalg(const tc_linalg_job *given) {
  const tc_linalg_job job = *given;
  if (job.m < 1 || job.m > TC_SMALL_ORDER || job.n < 1 || job.n > TC_SMALL_ORDER) __builtin_unreachable();
  switch (job.m == job.n ? job.n : 0) {
  case 3: run(&job, 3, 3, 3); break;
  case 4: run(&job, 4, 4, 4); break;
  default: run(&job, job.m, job.n, job.k);
  }
}

void INSTALL(small_matrices)(tc_kernels *k) { k->small_linalg = small_linalg; }
