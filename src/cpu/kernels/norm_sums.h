/* What the kernels of normalization share: loads and stores of any float dtype, which convert halves in registers, and
   the sums of a run of elements. Give `dtype` as a constant. */
#pragma once

#include "cpu/kernels/halves.h"

TC_INLINE doubles load_doubles(tc_dtype dtype, const void *array, int64_t i) {
  (void)dtype;
  return *(const vector_double *)((const double *)array + i);
}

TC_INLINE void store_doubles(tc_dtype dtype, void *array, int64_t i, doubles x) {
  (void)dtype;
  *(vector_double *)((double *)array + i) = x;
}

TC_INLINE double load_double(tc_dtype dtype, const void *array, int64_t i) {
  return dtype == TC_FLOAT64 ? ((const double *)array)[i] : load_float(dtype, array, i);
}

TC_INLINE void store_double(tc_dtype dtype, void *array, int64_t i, double x) {
  (void)dtype;
  ((double *)array)[i] = x;
}

TC_INLINE int64_t size_of(tc_dtype dtype) { return dtype == TC_FLOAT64 ? 8 : dtype == TC_FLOAT32 ? 4 : 2; }
TC_INLINE tc_dtype computed_in(tc_dtype dtype) { return dtype == TC_FLOAT64 ? TC_FLOAT64 : TC_FLOAT32; }

/* Calls a function with the dtype of a job that computes in T, and the job. */
#define WITH_DTYPE_double(function, job, ...) function(TC_FLOAT64, job, __VA_ARGS__)
#define WITH_DTYPE_float(function, job, ...)                                                                           \
  ((job)->float16s    ? function(TC_FLOAT16, job, __VA_ARGS__)                                                         \
   : (job)->bfloat16s ? function(TC_BFLOAT16, job, __VA_ARGS__)                                                        \
                      : function(TC_FLOAT32, job, __VA_ARGS__))

/* Runs STEP(U) for each `i` below n, where U is a vector of T, and for the last few T itself. Fetches the same elements
   of `later` meanwhile. */
#define EACH_STEP(T, n, later, STEP)                                                                                   \
  do {                                                                                                                 \
    int64_t i = 0;                                                                                                     \
    for (; i + LANES_##T <= (n); i += LANES_##T) {                                                                     \
      fetch(later, i *size_of(dtype), 1);                                                                              \
      STEP(T##s);                                                                                                      \
    }                                                                                                                  \
    for (; i < (n); i++) STEP(T);                                                                                      \
  } while (0)

/* LANES32 elements in float64. */
typedef struct widened {
  doubles half[2];
} widened;

TC_INLINE widened load_widened(tc_dtype dtype, const void *array, int64_t i) {
  typedef double both __attribute__((vector_size(2 * VECTOR_BYTES)));
  union {
    both whole;
    widened parts;
  } w;
  if (size_of(dtype) == 2) {
    w.whole = __builtin_convertvector(load_floats(dtype, array, i), both);
    return w.parts;
  }
  widened x;
  UNROLLED for (int k = 0; k < 2; k++) {
    doubles v;
    UNROLLED for (int lane = 0; lane < LANES64; lane++) v[lane] = load_double(dtype, array, i + k * LANES64 + lane);
    x.half[k] = dtype == TC_FLOAT64 ? load_doubles(dtype, array, i + k * LANES64) : v;
  }
  return x;
}

TC_INLINE double total(doubles v) {
  double sum = v[0];
  UNROLLED for (int i = 1; i < LANES64; i++) sum += v[i];
  return sum;
}

/* What multiplies x - pivot in the sums. */
typedef enum norm_factor { BY_ITSELF, BY_G, BY_WEIGHED_G } norm_factor;

/* Of n elements from `at` on. The result's lines are fetched meanwhile, for the pass that writes them. */
TC_INLINE tc_norm_sums sum_run(tc_dtype dtype, const tc_norm_job *job, int64_t at, int64_t n, norm_factor by,
                               double pivot) {
  const char *x = job->x, *g = job->g, *weight = job->weight, *out = job->out ? job->out : x;
  doubles plain[2] = {0}, product[2] = {0};
  int64_t i = 0;
  for (; i + LANES32 <= n; i += LANES32) {
    fetch(out, (at + i) * size_of(dtype), 1);
    widened wide = load_widened(dtype, x, at + i), incoming = by == BY_ITSELF ? wide : load_widened(dtype, g, at + i);
    widened w = by == BY_WEIGHED_G ? load_widened(computed_in(dtype), weight, i) : wide;
    UNROLLED for (int k = 0; k < 2; k++) {
      doubles d = wide.half[k] - pivot;
      doubles u = by == BY_ITSELF ? d : by == BY_G ? incoming.half[k] : incoming.half[k] * w.half[k];
      plain[k] += u;
      product[k] += u * d;
    }
  }
  tc_norm_sums sums = {total(plain[0] + plain[1]), total(product[0] + product[1])};
  for (; i < n; i++) {
    double d = load_double(dtype, x, at + i) - pivot, u = by == BY_ITSELF ? d : load_double(dtype, g, at + i);
    if (by == BY_WEIGHED_G) u *= load_double(computed_in(dtype), weight, i);
    sums.plain += u;
    sums.product += u * d;
  }
  return sums;
}
