/* Matrices of 8- or 4-bit integers with a scale for each group of a row, and the job that makes and uses them.

   Rows go in panels of 16, so that a vector's lanes are rows and no sum crosses them. A panel has a block for each
   group of columns: the rows' 16 scales as bfloat16, then lines of 16 words, one for each row. A word holds 32 / bits
   neighbouring columns in two's complement, the even ones in its low half, so that shifts of 16-bit lanes give pairs.
   Rows and columns past the matrix's end are zeros. Checkpoints hold this layout, so it cannot change. */
#ifndef TC_PORTABLE_QUANTIZED_H
#define TC_PORTABLE_QUANTIZED_H

#include "portable/convert.h"

enum {
  TC_PANEL_ROWS = 16,
  TC_SCALE_WORDS = TC_PANEL_ROWS / 2,
  TC_GROUP_UNIT = 16, /* a group is a multiple of this */
  TC_MAX_GROUP = 512  /* products of an 8-bit weight and a 16-bit input that an int32 can sum */
};

typedef enum tc_quantized_step {
  TC_QUANTIZE,   /* `in` is the matrix, and `blocks` are written */
  TC_DEQUANTIZE, /* `out` gets `count` rows: those that `ids` names from 1, or else the first */
  TC_PROJECT     /* out = in matrix^T + bias, for `count` rows of `in` */
} tc_quantized_step;

/* All arrays are dense, and `blocks` is aligned to 16 bytes. */
typedef struct tc_quantized_job {
  tc_quantized_step step;
  int32_t dtype; /* of `in` and `out`: float32 or a half */
  int32_t bits, group;
  int64_t rows, columns, groups, count;
  uint32_t *blocks;
  const char *in;
  const int64_t *ids;
  const float *bias; /* may be NULL */
  char *out;
} tc_quantized_job;

TC_INLINE int32_t tc_block_words(int32_t bits, int32_t group) {
  return TC_SCALE_WORDS + TC_PANEL_ROWS * group * bits / 32;
}

TC_INLINE uint32_t *tc_block_at(const tc_quantized_job *job, int64_t panel, int64_t group) {
  return job->blocks + (panel * job->groups + group) * tc_block_words(job->bits, job->group);
}

/* The lowest bit of a word's column i. */
TC_INLINE int tc_field_shift(int bits, int i) { return i % 2 * 16 + i / 2 * bits; }

TC_INLINE int32_t tc_field(uint32_t word, int bits, int i) {
  return (int32_t)(word << (32 - bits - tc_field_shift(bits, i))) >> (32 - bits);
}

/* The weight of a group that is farthest from 0 becomes the lowest integer, which has no opposite. `zero` is the sum of
   0 times each weight, so a group with an infinity or a NaN is all NaN. */
TC_INLINE uint16_t tc_group_scale(float min, float max, float zero, int bits) {
  return tc_to_bfloat16((max > -min ? max : min) / (float)-(1 << (bits - 1)) + zero);
}

TC_INLINE float tc_inverse_scale(uint16_t scale) {
  float x = tc_from_bfloat16(scale);
  return fabsf(x) >= 0x1p-126f ? 1 / x : 0;
}

/* A weight times its inverse scale, rounded, in the place of column i. */
TC_INLINE uint32_t tc_to_field(float x, int bits, int i) {
  float limit = (float)(1 << (bits - 1));
  x = x > -limit ? x : -limit;
  x = x < limit - 1 ? x : limit - 1;
  return ((uint32_t)(int32_t)rintf(x) & ((1U << bits) - 1)) << tc_field_shift(bits, i);
}

#endif
