/* Ranges and Philox random numbers (portable/generate.h), 1024 at a time: one loop makes the bits from two vectors of
   counters side by side, and another turns them into values. Normals come by Box-Muller. */
#include "cpu/kernels/isa.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef union draws {
  uint32_t narrow[TC_GENERATE_BLOCK];
  uint64_t wide[TC_GENERATE_BLOCK];
} draws;

/* Each lane's low 32 bits times a factor, in 64 bits. Compilers do not find these instructions by themselves. */
TC_INLINE vector_uint64_t widening_product(vector_uint64_t x, uint32_t factor) {
#if defined(TC_ISA_avx512)
  return (vector_uint64_t)_mm512_mul_epu32((__m512i)x, _mm512_set1_epi64(factor));
#elif defined(TC_ISA_avx2)
  return (vector_uint64_t)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi64x(factor));
#elif defined(__x86_64__)
  return (vector_uint64_t)_mm_mul_epu32((__m128i)x, _mm_set1_epi64x(factor));
#elif defined(__aarch64__)
  return (vector_uint64_t)vmull_n_u32(vmovn_u64((uint64x2_t)x), factor);
#else
  return (x & UINT32_MAX) * factor;
#endif
}

enum { CHAINS = 2, BATCH = CHAINS * LANES64 };

/* tc_philox for BATCH counters from these on, joined into each group's two draws. A word is the low half of a lane,
   and the high half is ignored until the end. */
TC_INLINE void philox_batch(uint64_t seed, vector_uint64_t counters, uint64_t *first, uint64_t *second) {
  vector_uint64_t w0[CHAINS], w1[CHAINS], w2[CHAINS] = {0}, w3[CHAINS] = {0};
  UNROLLED for (int k = 0; k < CHAINS; k++, counters += LANES64) w0[k] = counters, w1[k] = counters >> 32;
  UNROLLED for (uint64_t round = 0; round < TC_PHILOX_ROUNDS; round++) {
    uint64_t key0 = seed + round * TC_PHILOX_W0, key1 = (seed >> 32) + round * TC_PHILOX_W1;
    UNROLLED for (int k = 0; k < CHAINS; k++) {
      vector_uint64_t p = widening_product(w0[k], TC_PHILOX_M0), q = widening_product(w2[k], TC_PHILOX_M1);
      w0[k] = q >> 32 ^ (w1[k] ^ key0), w1[k] = q;
      w2[k] = p >> 32 ^ (w3[k] ^ key1), w3[k] = p;
    }
  }
  UNROLLED for (int k = 0; k < CHAINS; k++) {
    ((vector_uint64_t *)first)[k] = w1[k] << 32 | (w0[k] & UINT32_MAX);
    ((vector_uint64_t *)second)[k] = w3[k] << 32 | (w2[k] & UINT32_MAX);
  }
}

/* The draws of whole groups that cover elements first to first + n - 1. */
static void draw(const tc_generate_params *s, int64_t first, int64_t n, draws *d) {
  int size = tc_generate_group_size(s->kind);
  uint64_t seed = s->key.seed, halves[2][TC_GENERATE_BLOCK / 2];
  int64_t groups = tc_ceil_div(n, size);
  vector_uint64_t counters = {0};
  UNROLLED for (int lane = 0; lane < LANES64; lane++) counters[lane] = (uint64_t)lane;
  counters += s->key.offset + (uint64_t)(first / size);
  for (int64_t i = 0; i < groups; i += BATCH, counters += (uint64_t)BATCH)
    philox_batch(seed, counters, halves[0] + i, halves[1] + i);
  FOR_EACH(i, groups) d->wide[2 * i] = halves[0][i], d->wide[2 * i + 1] = halves[1][i];
}

static void apply(tc_op_id op, tc_dtype dtype, int64_t n, void *out, const void *in) {
  tc_cpu_kernels.op[op][dtype](n, out, in, NULL, NULL);
}

/* clang-tidy cannot see that `draw` fills what is read, nor tell one OpenMP loop from another.
   NOLINTBEGIN(clang-analyzer-core.CallAndMessage, bugprone-branch-clone) */
#define UNIT32(d, i) tc_unit32((d)->narrow[i], 24)
#define UNIT64(d, i) tc_unit64((d)->wide[i])

#define BOX_MULLER(T, dtype, UNIT, root)                                                                               \
  static void normal_##T(const tc_generate_params *s, const draws *d, int64_t n, T *out) {                             \
    T radius[TC_GENERATE_BLOCK / 2], cosine[TC_GENERATE_BLOCK / 2], sine[TC_GENERATE_BLOCK / 2];                       \
    T mean = (T)s->a, deviation = (T)s->b;                                                                             \
    int64_t pairs = (n + 1) / 2;                                                                                       \
    FOR_EACH(i, pairs) {                                                                                               \
      radius[i] = 1 - UNIT(d, 2 * i);                                                                                  \
      sine[i] = (T)TC_TURN * UNIT(d, 2 * i + 1);                                                                       \
    }                                                                                                                  \
    apply(TC_OP_log, dtype, pairs, radius, radius);                                                                    \
    apply(TC_OP_cos, dtype, pairs, cosine, sine);                                                                      \
    apply(TC_OP_sin, dtype, pairs, sine, sine);                                                                        \
    FOR_EACH(i, n / 2) {                                                                                               \
      T r = root(-2 * radius[i]);                                                                                      \
      out[2 * i] = mean + r * cosine[i] * deviation;                                                                   \
      out[2 * i + 1] = mean + r * sine[i] * deviation;                                                                 \
    }                                                                                                                  \
    if (n % 2) out[n - 1] = mean + root(-2 * radius[n / 2]) * cosine[n / 2] * deviation;                               \
  }
BOX_MULLER(float, TC_FLOAT32, UNIT32, sqrtf)
BOX_MULLER(double, TC_FLOAT64, UNIT64, sqrt)

/* tc_real_step, counted in int32, which vectors convert. */
TC_INLINE void real_steps(const tc_generate_params *s, int64_t first, int n, double *out) {
  int middle = (int)tc_int_max(0, tc_int_min(s->middle - first, n));
  double before = (double)first, left = (double)(s->last - first);
  for (int i = 0; i < middle; i++) out[i] = s->a + (before + i) * s->step;
  for (int i = middle; i < n; i++) out[i] = s->b - (left - i) * s->step;
}

static void fill(const tc_generate_params *params, int64_t first, int64_t n, void *out) {
  const tc_generate_params s = *params; /* a copy, which the stores below cannot change */
  draws d;
  if (s.kind != TC_INTEGER_STEPS && s.kind != TC_REAL_STEPS) draw(&s, first, n, &d);
  switch (s.kind) {
  case TC_INTEGER_STEPS:
    FOR_EACH(i, n) ((int64_t *)out)[i] = tc_integer_step(&s, first + i);
    break;
  case TC_REAL_STEPS: real_steps(&s, first, (int)n, out); break;
  case TC_RANDOM_INTEGERS:
    FOR_EACH(i, n) ((int64_t *)out)[i] = tc_random_integer(&s, d.wide[i]);
    break;
  case TC_UNIFORM32:
    FOR_EACH(i, n) ((float *)out)[i] = tc_uniform32(&s, d.narrow[i]);
    break;
  case TC_UNIFORM64:
    FOR_EACH(i, n) ((double *)out)[i] = tc_uniform64(&s, d.wide[i]);
    break;
  case TC_NORMAL32: normal_float(&s, &d, n, out); break;
  case TC_NORMAL64: normal_double(&s, &d, n, out); break;
  }
}
/* NOLINTEND(clang-analyzer-core.CallAndMessage, bugprone-branch-clone) */

void INSTALL(generate)(tc_kernels *k) { k->generate = fill; }
