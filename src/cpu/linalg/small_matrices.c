/* Factorizes and solves one small matrix at a time, on the stack and in float64 whatever its dtype. LU, Cholesky and QR
   are LAPACK's unblocked algorithms, with its pivots and signs. Eigenvalues and singular values come from Jacobi's
   rotations. The code is compiled apart for orders 2, 3 and 4, with its loops unrolled. */
#include "cpu/linalg/small_matrices.h"

#include "portable/portable.h"

#include <float.h>
#include <math.h>

enum { MAX_ORDER = 8, MAX_RIGHT_SIDES = 16, MAX_SWEEPS = 40 };

typedef double matrix[MAX_ORDER][MAX_ORDER]; /* by column, then row */

/* The job's arrays for one matrix of the batch. */
typedef struct item {
  const tc_linalg_job *job;
  int64_t index;
  bool is_double;
} item;

TC_INLINE void load_vector(item t, const void *array, int64_t first, int n, double *v) {
  if (t.is_double)
    for (int i = 0; i < n; i++) v[i] = ((const double *)array)[first + i];
  else
    for (int i = 0; i < n; i++) v[i] = ((const float *)array)[first + i];
}

TC_INLINE void store_vector(item t, void *array, int64_t first, int n, const double *v) {
  if (t.is_double)
    for (int i = 0; i < n; i++) ((double *)array)[first + i] = v[i];
  else
    for (int i = 0; i < n; i++) ((float *)array)[first + i] = (float)v[i];
}

TC_INLINE void load(item t, const void *array, int m, int n, matrix a) {
  for (int j = 0; j < n; j++) load_vector(t, array, (t.index * n + j) * m, m, a[j]);
}

TC_INLINE void store(item t, void *array, int m, int n, matrix a) {
  for (int j = 0; j < n; j++) store_vector(t, array, (t.index * n + j) * m, m, a[j]);
}

TC_INLINE void swap(double *x, double *y) {
  double first = *x;
  *x = *y;
  *y = first;
}

TC_INLINE double dot(int n, const double *x, const double *y) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

/* x - y. Of float32 data, what is left at the level of float64's rounding errors is 0, so that a singular matrix shows.
 */
TC_INLINE double difference(item t, double x, double y) {
  return !t.is_double && fabs(x - y) < 0x1p-44 * fabs(x) ? 0 : x - y;
}

TC_INLINE bool rounds_to_zero(item t, double x) { return t.is_double ? x == 0 : (float)x == 0; }

TC_INLINE int lu(item t, int n) {
  matrix a;
  int *pivots = t.job->pivots + t.index * n, status = 0;
  load(t, t.job->a, n, n, a);
  for (int j = 0; j < n; j++) {
    int best = j;
    double largest = fabs(a[j][j]);
    for (int i = j + 1; i < n; i++) {
      best += (i - best) * (fabs(a[j][i]) > largest);
      largest = fabs(a[j][i]) > largest ? fabs(a[j][i]) : largest;
    }
    pivots[j] = best + 1;
    for (int column = 0; j < n - 1 && column < n; column++) swap(&a[column][j], &a[column][best]);
    double pivot = a[j][j];
    if (!status && rounds_to_zero(t, pivot)) status = j + 1;
    for (int i = j + 1; pivot != 0 && i < n; i++) a[j][i] /= pivot;
    for (int column = j + 1; column < n; column++)
      for (int i = j + 1; i < n; i++) a[column][i] = difference(t, a[column][i], a[j][i] * a[column][j]);
  }
  store(t, t.job->a, n, n, a);
  return status;
}

/* x becomes a^-1 x, for one triangle of a. */
TC_INLINE void substitute(int n, matrix a, bool upper, bool unit_diagonal, double *x) {
  if (upper) {
    for (int j = n - 1; j >= 0; j--) {
      if (!unit_diagonal) x[j] /= a[j][j];
      for (int i = 0; i < j; i++) x[i] -= a[j][i] * x[j];
    }
    return;
  }
  for (int j = 0; j < n; j++) {
    if (!unit_diagonal) x[j] /= a[j][j];
    for (int i = j + 1; i < n; i++) x[i] -= a[j][i] * x[j];
  }
}

TC_INLINE void transpose(int n, matrix a) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < j; i++) swap(&a[j][i], &a[i][j]);
}

TC_INLINE int solve(item t, int n) {
  const tc_linalg_job *job = t.job;
  matrix a;
  int row[MAX_ORDER]; /* of the matrix, that each row of the factors came from */
  load(t, job->a, n, n, a);
  if (job->transposed) transpose(n, a);
  for (int i = 0; i < n; i++) row[i] = i;
  for (int i = 0; job->routine == TC_LU_SOLVE && i < n - 1; i++) {
    int other = job->pivots[t.index * n + i] - 1, first = row[i];
    row[i] = row[other];
    row[other] = first;
  }
  for (int64_t at = t.index * job->k * n, end = at + (int64_t)job->k * n; at < end; at += n) {
    double x[MAX_ORDER];
    for (int i = 0; i < n; i++) load_vector(t, job->b, at + (job->transposed ? i : row[i]), 1, x + i);
    bool both = job->routine == TC_LU_SOLVE, upper = job->upper != job->transposed;
    if (both || !upper) substitute(n, a, false, both ? !job->transposed : job->unit_diagonal, x);
    if (both || upper) substitute(n, a, true, both ? job->transposed : job->unit_diagonal, x);
    for (int i = 0; i < n; i++) store_vector(t, job->b, at + (job->transposed ? row[i] : i), 1, x + i);
  }
  return 0;
}

TC_INLINE int cholesky(item t, int n) {
  matrix a;
  load(t, t.job->a, n, n, a);
  for (int j = 0; j < n; j++) {
    for (int i = j; i < n; i++) {
      double sum = 0;
      for (int k = 0; k < j; k++) sum += a[k][i] * a[k][j];
      a[j][i] = difference(t, a[j][i], sum);
    }
    if (!(a[j][j] > 0) || rounds_to_zero(t, a[j][j])) return j + 1;
    a[j][j] = sqrt(a[j][j]);
    for (int i = j + 1; i < n; i++) a[j][i] /= a[j][j];
  }
  store(t, t.job->a, n, n, a);
  return 0;
}

static double scaled_length(int n, const double *x) {
  double length = 0;
  for (int i = 0; i < n; i++) length = hypot(length, x[i]);
  return length;
}

TC_INLINE double length_of(int n, const double *x) {
  double squares = dot(n, x, x);
  return squares < 0x1p-900 || squares > DBL_MAX ? scaled_length(n, x) : sqrt(squares);
}

/* y becomes (1 - tau v v^T) y, where v starts with a 1 that is not stored. */
TC_INLINE void reflect(int n, const double *v, double tau, double *y) {
  double weight = tau * (y[0] + dot(n - 1, v + 1, y + 1));
  y[0] -= weight;
  for (int i = 1; i < n; i++) y[i] -= weight * v[i];
}

TC_INLINE void householder(int m, int n, matrix a, double *tau) {
  for (int j = 0; j < m && j < n; j++) {
    double *v = a[j] + j;
    bool has_tail = false;
    for (int i = 1; i < m - j; i++) has_tail |= v[i] != 0;
    tau[j] = 0;
    if (!has_tail) continue;
    double beta = -copysign(length_of(m - j, v), v[0]);
    tau[j] = (beta - v[0]) / beta;
    for (int i = 1; i < m - j; i++) v[i] /= v[0] - beta;
    v[0] = beta;
    for (int column = j + 1; column < n; column++) reflect(m - j, v, tau[j], a[column] + j);
  }
}

TC_INLINE void set_identity(int m, int n, matrix a) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++) a[j][i] = i == j;
}

/* The first columns of the product of `depth` reflectors. */
TC_INLINE void multiply_reflectors(int m, int columns, int depth, matrix reflectors, const double *tau, matrix q) {
  set_identity(m, columns, q);
  for (int j = depth - 1; j >= 0; j--)
    for (int column = j; column < columns; column++) reflect(m - j, reflectors[j] + j, tau[j], q[column] + j);
}

TC_INLINE int qr(item t, int m, int n) {
  matrix a;
  double tau[MAX_ORDER] = {0};
  int depth = m < n ? m : n;
  load(t, t.job->a, m, n, a);
  householder(m, n, a, tau);
  store(t, t.job->a, m, n, a);
  store_vector(t, t.job->values, t.index * depth, depth, tau);
  return 0;
}

TC_INLINE int qr_basis(item t, int m, int n, int columns) {
  matrix reflectors, q;
  double tau[MAX_ORDER];
  int depth = m < n ? m : n;
  for (int j = 0; j < depth; j++) load_vector(t, t.job->b, (t.index * columns + j) * m, m, reflectors[j]);
  load_vector(t, t.job->values, t.index * depth, depth, tau);
  multiply_reflectors(m, columns, depth, reflectors, tau, q);
  store(t, t.job->b, m, columns, q);
  return 0;
}

/* Divides by a power of two, if fourth powers could leave the range otherwise. Gives its exponent. */
TC_INLINE int normalize(int n, matrix a) {
  double largest = 0;
  int exponent = 0;
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) largest = fabs(a[j][i]) > largest ? fabs(a[j][i]) : largest;
  if (largest > 0x1p-40 && largest < 0x1p100) return 0;
  frexp(largest, &exponent);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[j][i] = ldexp(a[j][i], -exponent);
  return exponent;
}

typedef struct rotation {
  double cosine, sine, tangent;
} rotation;

/* What makes the symmetric matrix of those three numbers diagonal. False if it is that already. */
TC_INLINE bool find_rotation(item t, double first, double between, double second, rotation *r) {
  double negligible = t.is_double ? 0x1p-102 : 0x1p-54; /* squared, beside the diagonal */
  if (between * between <= negligible * fabs(first * second) + 0x1p-960) return false;
  double gap = second - first, radius = sqrt(gap * gap + 4 * between * between), sum = fabs(gap) + radius;
  r->tangent = 2 * between / copysign(sum, gap);
  r->cosine = sqrt(sum / (2 * radius));
  r->sine = r->tangent * r->cosine;
  return true;
}

TC_INLINE void rotate(int n, rotation r, double *x, double *y) {
  for (int i = 0; i < n; i++) {
    double first = x[i], second = y[i];
    x[i] = r.cosine * first - r.sine * second;
    y[i] = r.sine * first + r.cosine * second;
  }
}

/* The place of each value in rising order. */
TC_INLINE void rank(int n, const double *values, int *place) {
  for (int j = 0; j < n; j++) {
    place[j] = 0;
    for (int i = 0; i < n; i++) place[j] += i < j ? values[i] <= values[j] : values[i] < values[j];
  }
}

TC_INLINE int eigh(item t, int n) {
  matrix a, vectors;
  double values[MAX_ORDER];
  load(t, t.job->a, n, n, a);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < j; i++) a[j][i] = a[i][j];
  int exponent = normalize(n, a), sweeps = 0, place[MAX_ORDER];
  set_identity(n, n, vectors);
  for (bool turned = true; turned; sweeps++) {
    if (sweeps == MAX_SWEEPS) return 1;
    turned = false;
    for (int p = 0; p < n; p++) {
      for (int q = p + 1; q < n; q++) {
        double first = a[p][p], between = a[p][q], second = a[q][q];
        rotation r;
        if (!find_rotation(t, first, between, second, &r)) continue;
        turned = true;
        rotate(n, r, a[p], a[q]);
        rotate(n, r, vectors[p], vectors[q]);
        a[p][p] = first - r.tangent * between;
        a[q][q] = second + r.tangent * between;
        a[p][q] = a[q][p] = 0;
        for (int i = 0; i < n; i++) a[i][p] = a[p][i], a[i][q] = a[q][i];
      }
    }
  }
  for (int j = 0; j < n; j++) values[j] = exponent ? ldexp(a[j][j], exponent) : a[j][j];
  rank(n, values, place);
  for (int j = 0; j < n; j++) {
    store_vector(t, t.job->values, t.index * n + place[j], 1, values + j);
    store_vector(t, t.job->a, (t.index * n + place[j]) * n, n, vectors[j]);
  }
  return 0;
}

/* Rotates the columns until they are orthogonal. They are then U's, scaled by the values; but U is taken from their QR
   factorization, which completes it where a value is 0. */
TC_INLINE int svd(item t, int n) {
  matrix a, v, sorted, u;
  double minus_length[MAX_ORDER], tau[MAX_ORDER] = {0};
  load(t, t.job->a, n, n, a);
  int exponent = normalize(n, a), sweeps = 0, place[MAX_ORDER];
  set_identity(n, n, v);
  for (bool turned = true; turned; sweeps++) {
    if (sweeps == MAX_SWEEPS) return 1;
    turned = false;
    for (int p = 0; p < n; p++) {
      for (int q = p + 1; q < n; q++) {
        rotation r;
        if (!find_rotation(t, dot(n, a[p], a[p]), dot(n, a[p], a[q]), dot(n, a[q], a[q]), &r)) continue;
        turned = true;
        rotate(n, r, a[p], a[q]);
        rotate(n, r, v[p], v[q]);
      }
    }
  }
  for (int j = 0; j < n; j++) minus_length[j] = -length_of(n, a[j]);
  rank(n, minus_length, place);
  for (int j = 0; j < n; j++) {
    double value = exponent ? ldexp(-minus_length[j], exponent) : -minus_length[j];
    store_vector(t, t.job->values, t.index * n + place[j], 1, &value);
    for (int i = 0; i < n; i++) sorted[place[j]][i] = a[j][i], u[i][place[j]] = v[j][i];
  }
  householder(n, n, sorted, tau);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) u[i][j] *= copysign(1, sorted[j][j]);
  store(t, t.job->vt, n, n, u);
  multiply_reflectors(n, n, n, sorted, tau, u);
  store(t, t.job->b, n, n, u);
  return 0;
}

/* `columns` is k, for the basis of QR. */
TC_INLINE void run(const tc_linalg_job *job, int64_t begin, int64_t end, int m, int n, int columns) {
  for (item t = {.job = job, .index = begin, .is_double = job->dtype == TC_FLOAT64}; t.index < end; t.index++) {
    int *status = job->status + t.index;
    switch (job->routine) {
    case TC_LU: *status = lu(t, n); break;
    case TC_LU_SOLVE:
    case TC_TRIANGULAR_SOLVE: *status = solve(t, n); break;
    case TC_CHOLESKY: *status = cholesky(t, n); break;
    case TC_QR: *status = qr(t, m, n); break;
    case TC_QR_BASIS: *status = qr_basis(t, m, n, columns); break;
    case TC_EIGH: *status = eigh(t, n); break;
    case TC_SVD: *status = svd(t, n); break;
    }
  }
}

/* A lone matrix keeps LAPACK's eigenvectors and singular vectors, and one that Jacobi's method fails on is retried so.
 */
bool tc_has_small_matrices(const tc_linalg_job *job) {
  bool is_small = job->m <= MAX_ORDER && job->n <= MAX_ORDER && job->k <= MAX_RIGHT_SIDES;
  return is_small && (job->routine < TC_EIGH || job->batch > 1);
}

void tc_run_small_matrices(void *job, int64_t begin, int64_t end) {
  const tc_linalg_job j = *(const tc_linalg_job *)job;
  if (j.m < 1 || j.m > MAX_ORDER || j.n < 1 || j.n > MAX_ORDER) __builtin_unreachable();
  switch (j.m == j.n ? j.n : 0) {
  case 2: run(&j, begin, end, 2, 2, 2); break;
  case 3: run(&j, begin, end, 3, 3, 3); break;
  case 4: run(&j, begin, end, 4, 4, 4); break;
  default: run(&j, begin, end, j.m, j.n, j.k);
  }
}
