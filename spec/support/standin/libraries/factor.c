#include "libraries/factor.h"

#include "standin.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define AT SI_AT
#define EACH(i, count) for (int i = 0; i < (count); i++)

enum { MAX_SWEEPS = 60 };

static int depth_of(si_grid a) { return a.rows < a.columns ? a.rows : a.columns; }

static void swap(double *x, double *y) {
  double kept = *x;
  *x = *y;
  *y = kept;
}

static void swap_rows(si_grid a, int i, int j) { EACH(c, a.columns) swap(&AT(a, i, c), &AT(a, j, c)); }
static void swap_columns(si_grid a, int i, int j) { EACH(r, a.rows) swap(&AT(a, r, i), &AT(a, r, j)); }
static void set_identity(si_grid a) { EACH(c, a.columns) EACH(r, a.rows) AT(a, r, c) = r == c; }

static si_grid copy_of(si_grid a) {
  size_t bytes = (size_t)a.rows * (size_t)a.columns * sizeof(double);
  return (si_grid){memcpy(si_calloc(bytes + 1), a.at, bytes), a.rows, a.columns};
}

int si_lu(si_grid a, int *pivots) {
  int info = 0;
  EACH(j, depth_of(a)) {
    int best = j;
    for (int r = j + 1; r < a.rows; r++)
      if (fabs(AT(a, r, j)) > fabs(AT(a, best, j))) best = r;
    pivots[j] = best + 1;
    swap_rows(a, j, best);
    if (AT(a, j, j) == 0 && !info) info = j + 1;
    for (int r = j + 1; r < a.rows && AT(a, j, j) != 0; r++) {
      AT(a, r, j) /= AT(a, j, j);
      for (int c = j + 1; c < a.columns; c++) AT(a, r, c) -= AT(a, r, j) * AT(a, j, c);
    }
  }
  return info;
}

static double *entry(si_grid a, bool transposed, int row, int column) {
  return transposed ? &AT(a, column, row) : &AT(a, row, column);
}

/* A NaN is not reported, which the documentation allows. */
int si_cholesky(si_grid a, bool upper) {
  EACH(j, a.rows) {
    for (int r = j; r < a.rows; r++) {
      double rest = *entry(a, upper, r, j);
      EACH(c, j) rest -= *entry(a, upper, r, c) * *entry(a, upper, j, c);
      if (r == j && rest <= 0) return j + 1;
      *entry(a, upper, r, j) = r == j ? sqrt(rest) : rest / AT(a, j, j);
    }
  }
  return 0;
}

void si_substitute(si_grid a, bool upper, bool transposed, bool unit, si_grid b) {
  int n = a.rows;
  bool backwards = upper != transposed;
  EACH(c, b.columns) EACH(step, n) {
    int r = backwards ? n - 1 - step : step;
    for (int i = backwards ? r + 1 : 0; i < (backwards ? n : r); i++)
      AT(b, r, c) -= *entry(a, transposed, r, i) * AT(b, i, c);
    if (!unit) AT(b, r, c) /= AT(a, r, r);
  }
}

void si_lu_solve(si_grid lu, const int *pivots, bool transposed, si_grid b) {
  for (int r = 0; !transposed && r < lu.rows; r++) swap_rows(b, r, pivots[r] - 1);
  si_substitute(lu, transposed, transposed, !transposed, b);
  si_substitute(lu, !transposed, transposed, transposed, b);
  for (int r = lu.rows - 1; transposed && r >= 0; r--) swap_rows(b, r, pivots[r] - 1);
}

/* Applies the reflector in column j of `from` to a vector. */
static void reflect(si_grid from, int j, double scale, double *x) {
  double along = x[j];
  for (int r = j + 1; r < from.rows; r++) along += AT(from, r, j) * x[r];
  x[j] -= scale * along;
  for (int r = j + 1; r < from.rows; r++) x[r] -= scale * along * AT(from, r, j);
}

static double length_from(si_grid a, int row, int column) {
  double length = 0;
  for (int r = row; r < a.rows; r++) length = hypot(length, AT(a, r, column));
  return length;
}

void si_qr(si_grid a, double *scales) {
  EACH(j, depth_of(a)) {
    double top = AT(a, j, j), image = -copysign(length_from(a, j, j), top);
    scales[j] = 0;
    if (length_from(a, j + 1, j) == 0) continue;
    scales[j] = (image - top) / image;
    for (int r = j + 1; r < a.rows; r++) AT(a, r, j) /= top - image;
    AT(a, j, j) = image;
    for (int c = j + 1; c < a.columns; c++) reflect(a, j, scales[j], &AT(a, 0, c));
  }
}

void si_form_q(si_grid q, int count, const double *scales) {
  si_grid reflectors = copy_of(q);
  set_identity(q);
  EACH(c, q.columns) EACH(j, count) reflect(reflectors, count - 1 - j, scales[count - 1 - j], &AT(q, 0, c));
  free(reflectors.at);
}

/* The angle that makes {{pp, pq}, {pq, qq}} diagonal. */
static double angle_for(double pp, double qq, double pq) { return atan(2 * pq / (qq - pp)) / 2; }

static void rotate(si_grid a, bool rows, int p, int q, double angle) {
  double c = cos(angle), s = sin(angle);
  EACH(i, a.rows) {
    double *x = entry(a, rows, i, p), *y = entry(a, rows, i, q), old = *x;
    *x = c * old - s * *y;
    *y = s * old + c * *y;
  }
}

/* By sign * value, with the columns of two matrices. */
static void sort(double *values, double sign, si_grid a, si_grid b) {
  EACH(i, a.columns) for (int j = i + 1; j < a.columns; j++) {
    if (sign * values[j] >= sign * values[i]) continue;
    swap(&values[i], &values[j]);
    swap_columns(a, i, j);
    swap_columns(b, i, j);
  }
}

void si_eigh(si_grid a, bool upper, double *values, si_grid vectors) {
  EACH(c, a.rows) EACH(r, c) * entry(a, upper, r, c) = *entry(a, upper, c, r);
  set_identity(vectors);
  for (int sweep = 0, turns = 1; turns && sweep < MAX_SWEEPS; sweep++) {
    turns = 0;
    EACH(q, a.rows) EACH(p, q) {
      if (fabs(AT(a, p, q)) <= DBL_EPSILON / 4 * (fabs(AT(a, p, p)) + fabs(AT(a, q, q)))) continue;
      double angle = angle_for(AT(a, p, p), AT(a, q, q), AT(a, p, q));
      rotate(a, false, p, q, angle);
      rotate(a, true, p, q, angle);
      rotate(vectors, false, p, q, angle);
      turns++;
    }
  }
  EACH(i, a.rows) values[i] = AT(a, i, i);
  sort(values, 1, vectors, (si_grid){0});
}

static double column_product(si_grid a, int p, int q) {
  double sum = 0;
  EACH(r, a.rows) sum += AT(a, r, p) * AT(a, r, q);
  return sum;
}

/* Rotations make a's columns orthogonal. QR then gives their directions, and the rest of a basis. */
void si_svd(si_grid a, double *values, si_grid u, si_grid v) {
  set_identity(v);
  for (int sweep = 0, turns = 1; turns && sweep < MAX_SWEEPS; sweep++) {
    turns = 0;
    EACH(q, a.columns) EACH(p, q) {
      double pp = column_product(a, p, p), qq = column_product(a, q, q), pq = column_product(a, p, q);
      if (fabs(pq) <= DBL_EPSILON * sqrt(pp) * sqrt(qq)) continue;
      rotate(a, false, p, q, angle_for(pp, qq, pq));
      rotate(v, false, p, q, angle_for(pp, qq, pq));
      turns++;
    }
  }
  EACH(c, a.columns) values[c] = length_from(a, 0, c);
  sort(values, -1, a, v);
  double *scales = si_calloc((size_t)a.columns * sizeof *scales + 1);
  si_qr(a, scales);
  memcpy(u.at, a.at, (size_t)a.rows * (size_t)a.columns * sizeof(double));
  si_form_q(u, a.columns, scales);
  EACH(c, a.columns) EACH(r, a.rows) AT(u, r, c) *= copysign(1, AT(a, c, c));
  free(scales);
}
