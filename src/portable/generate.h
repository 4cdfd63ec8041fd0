/* Ranges and random numbers. Element i is a function of i alone, so that all devices and thread counts agree.

   Random ones come from Philox 4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011).
   Counter offset + j yields group j: four float32 elements, or two float64 or int64 ones. */
#ifndef TC_PORTABLE_GENERATE_H
#define TC_PORTABLE_GENERATE_H

#include "portable/portable.h"

typedef enum tc_generate_kind {
  TC_INTEGER_STEPS,   /* int64: first + i * stride */
  TC_REAL_STEPS,      /* float64: a + i * step, and from `middle` on, b - (last - i) * step */
  TC_RANDOM_INTEGERS, /* int64: first + a draw below `span` */
  TC_UNIFORM32,       /* float32: a + u * (b - a), for u in [0, 1) with `bits` random bits */
  TC_UNIFORM64,       /* the same in float64, with 53 */
  TC_NORMAL32,        /* float32: a + z * b */
  TC_NORMAL64         /* the same in float64 */
} tc_generate_kind;

/* A seed and a first counter. In a CUDA graph, `start` is where the GPU finds the seed and the offset with which the
   replay began, and `offset` counts from that one; otherwise it is NULL. */
typedef struct tc_philox_key {
  uint64_t seed, offset;
  const uint64_t *start;
} tc_philox_key;

TC_INLINE tc_philox_key tc_resolve_key(tc_philox_key key) {
  if (!key.start) return key;
  tc_philox_key resolved = {key.start[0], key.start[1] + key.offset, 0};
  return resolved;
}

typedef struct tc_generate_params {
  tc_generate_kind kind;
  int bits;
  tc_philox_key key;
  uint64_t span;
  int64_t first, stride, middle, last;
  double a, b, step;
} tc_generate_params;

TC_INLINE int tc_generate_group_size(tc_generate_kind kind) {
  return kind == TC_UNIFORM32 || kind == TC_NORMAL32 ? 4 : 2;
}

typedef struct tc_words {
  uint32_t w0, w1, w2, w3;
} tc_words;

/* The multipliers, and what each round adds to the keys. */
#define TC_PHILOX_ROUNDS 10
#define TC_PHILOX_M0 0xd2511f53u
#define TC_PHILOX_M1 0xcd9e8d57u
#define TC_PHILOX_W0 0x9e3779b9u
#define TC_PHILOX_W1 0xbb67ae85u

TC_INLINE tc_words tc_philox(uint64_t seed, uint64_t counter) {
  tc_words x = {(uint32_t)counter, (uint32_t)(counter >> 32), 0, 0};
  uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
  for (int i = 0; i < TC_PHILOX_ROUNDS; i++, key0 += TC_PHILOX_W0, key1 += TC_PHILOX_W1) {
    uint64_t p = (uint64_t)TC_PHILOX_M0 * x.w0, q = (uint64_t)TC_PHILOX_M1 * x.w2;
    tc_words next = {(uint32_t)(q >> 32) ^ x.w1 ^ key0, (uint32_t)q, (uint32_t)(p >> 32) ^ x.w3 ^ key1, (uint32_t)p};
    x = next;
  }
  return x;
}

/* The two 64-bit draws of a group are tc_join(w0, w1) and tc_join(w2, w3). */
TC_INLINE uint64_t tc_join(uint32_t low, uint32_t high) { return (uint64_t)high << 32 | low; }

TC_INLINE int64_t tc_integer_step(const tc_generate_params *s, int64_t i) {
  return (int64_t)((uint64_t)s->first + (uint64_t)i * (uint64_t)s->stride);
}

TC_INLINE double tc_real_step(const tc_generate_params *s, int64_t i) {
  return i < s->middle ? s->a + (double)i * s->step : s->b - (double)(s->last - i) * s->step;
}

/* The high half of draw * span: its bias is below span / 2^64. */
TC_INLINE int64_t tc_random_integer(const tc_generate_params *s, uint64_t draw) {
  uint64_t low = (uint32_t)draw, high = draw >> 32, span_low = (uint32_t)s->span, span_high = s->span >> 32;
  uint64_t middle = high * span_low + (low * span_low >> 32);
  return (int64_t)((uint64_t)s->first + high * span_high + (middle >> 32) +
                   ((low * span_high + (uint32_t)middle) >> 32));
}

TC_INLINE float tc_unit32(uint32_t draw, int bits) {
  return (float)(int32_t)((draw >> (32 - bits)) << (24 - bits)) * 0x1p-24f;
}
TC_INLINE double tc_unit64(uint64_t draw) { return (double)(int64_t)(draw >> 11) * 0x1p-53; }

/* Rounding could reach b, which is outside the interval. */
TC_INLINE float tc_uniform32(const tc_generate_params *s, uint32_t draw) {
  float a = (float)s->a, b = (float)s->b, x = a + tc_unit32(draw, s->bits) * (b - a);
  return x < b ? x : a;
}

TC_INLINE double tc_uniform64(const tc_generate_params *s, uint64_t draw) {
  double x = s->a + tc_unit64(draw) * (s->b - s->a);
  return x < s->b ? x : s->a;
}

/* Box and Muller: each pair of draws (u, v) gives z = r cos t, then r sin t, where r = sqrt(-2 log(1 - unit(u)))
   and t = TC_TURN * unit(v), with 24 bits for float32. Each backend brings its own log, sin and cos. */
#define TC_TURN 6.283185307179586

#endif
