/* The functions of portable/series.h, a chunk of float64 at a time. Ordinary operands take the same formulas in
   vectors, with the library's vector functions, and the rare others go to the scalar forms. A sum whose length varies
   runs on a group of elements until the last has converged; one that is done stands still, so no result depends on its
   neighbours. */
#include "portable/series.h"
#include "cpu/kernels/isa.h"

enum { CHUNK = 256, GROUP = 4 * LANES64 };

typedef void chunk_function(int64_t n, double *out, const double *a, const double *b, bool precise);

static void apply(tc_op_id op, int64_t n, double *out, const double *a, const double *b) {
  tc_cpu_kernels.op[op][TC_FLOAT64](n, out, a, b, NULL);
}

static void positive_zeta(int64_t n, double *out, const double *s, const double *q) {
  double base[CHUNK] = {0}, exponent[CHUNK] = {0}, power[CHUNK];
  FOR_EACH(i, n) out[i] = 0;
  for (int k = 0; k <= TC_FAR; k++) {
    FOR_EACH(i, n) {
      base[i] = fabs(q[i]) + k;
      exponent[i] = (k == TC_FAR) - s[i];
    }
    apply(TC_OP_real_pow, n, power, base, exponent);
    if (k < TC_FAR)
      FOR_EACH(i, n) out[i] += power[i];
  }
  FOR_EACH(i, n) out[i] += tc_zeta_tail(s[i], base[i], power[i]);
}

static void zeta(int64_t n, double *out, const double *s, const double *q, bool precise) {
  (void)precise;
  int64_t first = 0;
  while (first < n && !(s[first] > 1 && q[first] > 0)) first++;
  if (first < n) positive_zeta(n - first, out + first, s + first, q + first);
  for (int64_t i = 0; i < n; i++)
    if (!(s[i] > 1 && q[i] > 0)) out[i] = tc_zeta(s[i], q[i]);
}

static void polygamma(int64_t n, double *out, const double *x, const double *order, bool precise) {
  double s[CHUNK] = {0};
  FOR_EACH(i, n) s[i] = order[i] + 1;
  zeta(n, out, s, x, precise);
  for (int64_t i = 0; i < n; i++) out[i] = tc_polygamma_of_zeta(out[i], order[i]);
}

/* x^a e^-x / gamma(a), as tc_log_gamma_weight has it. The error of log(x) is multiplied by a, so a `precise` weight
   takes the scalar logarithm, which rounds better. */
static void gamma_weights(int64_t n, double *out, const double *a, const double *x, bool precise) {
  double of_x[CHUNK] = {0}, of_a[CHUNK] = {0};
  FOR_EACH(i, n) {
    of_x[i] = a[i] < TC_FAR ? x[i] : x[i] / a[i];
    of_a[i] = a[i] / (2 * TC_PI);
  }
  for (int64_t i = 0; precise && i < n; i++) of_x[i] = log(of_x[i]);
  if (!precise) apply(TC_OP_log, n, of_x, of_x, NULL);
  apply(TC_OP_log, n, of_a, of_a, NULL);
  apply(TC_OP_lgamma, n, out, a, NULL);
  FOR_EACH(i, n) {
    double large = tc_stirling_weight(a[i], of_a[i], tc_excess_over(a[i], x[i], of_x[i]));
    double small = a[i] * of_x[i] - x[i] - out[i];
    out[i] = a[i] < TC_FAR ? small : large;
  }
  apply(TC_OP_exp, n, out, out, NULL);
}

/* tc_lower_gamma_sum, over a. */
static void lower_sums(double *sum, const double *a, const double *x, double tolerance) {
  double term[GROUP];
  FOR_EACH(i, GROUP) sum[i] = term[i] = 1;
  for (int64_t n = 1, goes_on = 1; n < TC_MOST_TERMS && goes_on; n++) {
    goes_on = 0;
    _Pragma("omp simd reduction(| : goes_on)") for (int i = 0; i < GROUP; i++) {
      double next = term[i] * (x[i] / (a[i] + (double)n));
      sum[i] += next;
      term[i] = next > tolerance / 32 * sum[i] ? next : 0;
      goes_on |= term[i] != 0 ? 1 : 0;
    }
  }
  FOR_EACH(i, GROUP) sum[i] /= a[i];
}

/* tc_upper_gamma_sum, as a sum of the differences of its convergents (Steed's method), which takes one division a step.
   Where a is whole the fraction ends. */
static void upper_sums(double *sum, const double *a, const double *x, double tolerance) {
  double d[GROUP], term[GROUP];
  FOR_EACH(i, GROUP) sum[i] = term[i] = d[i] = 1 / (x[i] - a[i] + 1);
  for (int64_t n = 1, goes_on = 1; n < TC_MOST_TERMS && goes_on; n++) {
    goes_on = 0;
    _Pragma("omp simd reduction(| : goes_on)") for (int i = 0; i < GROUP; i++) {
      double k = (double)n, part = k * (a[i] - k) * d[i];
      d[i] = 1 / (x[i] - a[i] + (2 * k + 1) + part);
      double next = -term[i] * part * d[i];
      sum[i] += next;
      term[i] = fabs(next) > tolerance / 32 * sum[i] ? next : 0;
      goes_on |= term[i] != 0 ? 1 : 0;
    }
  }
}

static void incomplete_gamma(int64_t n, double *out, const double *a, const double *x, bool upper, bool precise) {
  gamma_weights(n, out, a, x, precise);
  int at[2][CHUNK] = {{0}}, count[2] = {0, 0}; /* of the elements that take each sum */
  for (int i = 0; i < n; i++) {
    bool sums_upper = x[i] - a[i] >= 1;
    if ((a[i] > 0) & (a[i] <= TC_SHARP_SHAPE) & (x[i] > 0) & (x[i] < TC_INFINITY) &
        (!upper | sums_upper | (a[i] >= 0.5)))
      at[sums_upper][count[sums_upper]++] = i;
    else
      out[i] = tc_incomplete_gamma(a[i], x[i], upper, precise);
  }
  for (int sums_upper = 0; sums_upper < 2; sums_upper++) {
    for (int first = 0; first < count[sums_upper]; first += GROUP) {
      const int *member = at[sums_upper] + first;
      int64_t members = tc_int_min(GROUP, count[sums_upper] - first);
      double shape[GROUP], point[GROUP], sum[GROUP];
      for (int i = 0; i < GROUP; i++) {
        shape[i] = a[member[i < members ? i : 0]];
        point[i] = x[member[i < members ? i : 0]];
      }
      (sums_upper ? upper_sums : lower_sums)(sum, shape, point, TC_GAMMA_TOLERANCE(precise));
      for (int i = 0; i < members; i++) {
        double share = out[member[i]] * sum[i];
        out[member[i]] = upper == sums_upper ? share : 1 - share;
      }
    }
  }
}

static void igamma(int64_t n, double *out, const double *a, const double *x, bool precise) {
  incomplete_gamma(n, out, a, x, false, precise);
}

static void igammac(int64_t n, double *out, const double *a, const double *x, bool precise) {
  incomplete_gamma(n, out, a, x, true, precise);
}

/* The result may be an operand, so each chunk passes through a buffer. */
static void in_chunks(chunk_function *f, tc_dtype dtype, int64_t n, char *out, const char *first, const char *second) {
  _Alignas(VECTOR_BYTES) double a[CHUNK], b[CHUNK], result[CHUNK];
  for (int64_t start = 0, size = (int64_t)tc_dtype_size(dtype); start < n; start += CHUNK) {
    int64_t count = tc_int_min(CHUNK, n - start);
    tc_cpu_kernels.cast[dtype][TC_FLOAT64](count, a, first + start * size);
    tc_cpu_kernels.cast[dtype][TC_FLOAT64](count, b, second + start * size);
    f(count, result, a, b, dtype == TC_FLOAT64);
    tc_cpu_kernels.cast[TC_FLOAT64][dtype](count, out + start * size, result);
  }
}

#define KERNEL(name, TYPE)                                                                                             \
  static void name##_##TYPE(int64_t n, void *out, const void *a, const void *b, const void *c) {                       \
    (void)c;                                                                                                           \
    in_chunks(name, TC_##TYPE, n, out, a, b);                                                                          \
  }
#define KERNELS(name) KERNEL(name, FLOAT32) KERNEL(name, FLOAT64)
KERNELS(zeta)
KERNELS(polygamma)
KERNELS(igamma)
KERNELS(igammac)

#define ENTER(name) (k->op[TC_OP_##name][TC_FLOAT32] = name##_FLOAT32, k->op[TC_OP_##name][TC_FLOAT64] = name##_FLOAT64)

/* Follows INSTALL(elementwise), whose scalar loops these replace. */
void INSTALL(series)(tc_kernels *k) {
  ENTER(zeta);
  ENTER(polygamma);
  ENTER(igamma);
  ENTER(igammac);
}
