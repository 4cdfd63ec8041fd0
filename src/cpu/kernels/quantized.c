/* Quantized matrices. A product rounds each group of its input to 16-bit integers, which is finer than a half. Shifts
   widen a pair of weights in each lane, one instruction multiplies them by a pair of inputs and adds the two, and a
   group's sum is exact. A tile holds 8 vectors of sums: one panel by several rows of the input, or for a lone row,
   which is bound by memory, two panels that lie far apart. */
#include "cpu/kernels/halves.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef int16_t shorts VECTOR(VECTOR_BYTES);
typedef uint16_t unsigned_shorts VECTOR(VECTOR_BYTES);
typedef int32_t ints VECTOR(VECTOR_BYTES);
typedef int32_t input_pair __attribute__((aligned(2), may_alias));

enum { PANEL_VECTORS = TC_PANEL_ROWS / LANES32, TILE_SUMS = 8, TILE_ROWS = TILE_SUMS / PANEL_VECTORS };
enum { STREAMS = 2, READ_AHEAD = 2048 };

#define EACH(i, count) UNROLLED for (int i = 0; i < (count); i++)

/* Each lane is the sum of two products. */
TC_INLINE ints multiply_pairs(shorts a, shorts b) {
#if defined(TC_ISA_avx512)
  return (ints)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(TC_ISA_avx2)
  return (ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
  return (ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
  int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
  return (ints)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
  ints sums;
  EACH(i, LANES32) sums[i] = a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1];
  return sums;
#endif
}

TC_INLINE void store_results(const tc_quantized_job *job, int64_t row, int64_t column, floats y) {
  if (column + LANES32 <= job->rows) {
    if (job->bias) y += FLOATS_AT(job->bias + column);
    store_floats(job->dtype, job->out, row * job->rows + column, y);
    return;
  }
  for (int i = 0; column + i < job->rows; i++)
    store_float(job->dtype, job->out, row * job->rows + column + i, job->bias ? y[i] + job->bias[column + i] : y[i]);
}

static __attribute__((noinline)) void store_panel(const tc_quantized_job *job, int64_t row, int64_t panel,
                                                  const floats *y) {
  for (int v = 0; v < PANEL_VECTORS; v++) store_results(job, row, panel * TC_PANEL_ROWS + v * LANES32, y[v]);
}

/* Panels `panel` and, if there are two streams, `other`, by `rows` rows. Rows past `end` repeat the last. */
TC_INLINE void project_tile(const tc_quantized_job *job, const tc_rounded_input *x, int bits, int streams,
                            int64_t panel, int64_t other, int rows, int64_t row, int64_t end) {
  int64_t groups = job->groups, group = job->group, words = tc_block_words(bits, job->group);
  const uint32_t *block[STREAMS] = {tc_block_at(job, panel, 0), tc_block_at(job, other, 0)};
  const int16_t *values[TILE_ROWS];
  const float *scales[TILE_ROWS];
  int pairs = 16 / bits; /* in a word */
  floats total[TILE_SUMS] = {0};
  EACH(r, rows) {
    values[r] = x->values + tc_int_min(row + r, end - 1) * groups * group;
    scales[r] = x->scales + tc_int_min(row + r, end - 1) * groups;
  }
  for (int64_t g = 0, column = 0; g < groups; g++) {
    ints sum[TILE_SUMS] = {0};
    for (int64_t line = TC_SCALE_WORDS; line < words; line += TC_PANEL_ROWS, column += 2 * pairs) {
      EACH(s, streams) __builtin_prefetch((const char *)(block[s] + line) + READ_AHEAD);
      EACH(j, pairs) EACH(s, streams) {
        shorts w[PANEL_VECTORS];
        EACH(v, PANEL_VECTORS) {
          unsigned_shorts fields = *(const unsigned_shorts *)(block[s] + line + v * LANES32);
          w[v] = (shorts)(fields << (16 - bits - j * bits)) >> (16 - bits);
        }
        EACH(r, rows) {
          shorts pair = (shorts)((ints){0} + *(const input_pair *)(values[r] + column + 2 * j));
          EACH(v, PANEL_VECTORS) {
            ints *total_so_far = &sum[(s * rows + r) * PANEL_VECTORS + v];
            *total_so_far += multiply_pairs(w[v], pair);
            IN_REGISTER(*total_so_far);
          }
        }
      }
      OPAQUE(column);
    }
    EACH(s, streams) {
      EACH(v, PANEL_VECTORS) {
        floats scale = load_floats(TC_BFLOAT16, block[s], v * LANES32);
        EACH(r, rows) {
          int i = (s * rows + r) * PANEL_VECTORS + v;
          total[i] += __builtin_convertvector(sum[i], floats) * scale * scales[r][g];
        }
      }
      block[s] += words;
    }
  }
  floats y[TILE_SUMS];
  EACH(i, streams * rows * PANEL_VECTORS) y[i] = total[i];
  for (int s = 0; s < streams; s++)
    for (int r = 0; r < rows && row + r < end; r++)
      store_panel(job, row + r, s ? other : panel, y + (s * rows + r) * PANEL_VECTORS);
}

TC_INLINE void project_with(int bits, const tc_quantized_job *job, const tc_rounded_input *x, int64_t panel,
                            int64_t panels, int64_t row, int64_t rows) {
  int64_t last = panel + panels - 1, end = row + rows;
  if (rows == 1) {
    for (int64_t p = panel, gap = tc_ceil_div(panels, STREAMS); p < panel + gap; p++)
      project_tile(job, x, bits, STREAMS, p, tc_int_min(p + gap, last), 1, row, end);
    return;
  }
  for (int64_t p = panel; p <= last; p++)
    for (int64_t r = row; r < end; r += TILE_ROWS) project_tile(job, x, bits, 1, p, p, TILE_ROWS, r, end);
}

static void project(const tc_quantized_job *job, const tc_rounded_input *x, int64_t panel, int64_t panels, int64_t row,
                    int64_t rows) {
  if (job->bits == 8)
    project_with(8, job, x, panel, panels, row, rows);
  else
    project_with(4, job, x, panel, panels, row, rows);
}

/* Magnitudes are compared by their bits, so that a NaN is the largest, and spreads through the scale. */
static void round_row(const tc_quantized_job *job, const tc_rounded_input *x, int64_t row) {
  enum { LARGEST = INT16_MAX, TINY_BITS = 0x0c000000 /* of a magnitude by which LARGEST can still be divided */ };
  int64_t group = job->group;
  for (int64_t g = 0; g < job->groups; g++) {
    _Alignas(64) float in[TC_MAX_GROUP];
    int64_t first = row * job->columns + g * group, n = tc_int_min(group, job->columns - g * group), i = 0;
    for (; i + LANES32 <= n; i += LANES32) FLOATS_AT(in + i) = load_floats(job->dtype, job->in, first + i);
    for (; i < group; i++) in[i] = i < n ? load_float(job->dtype, job->in, first + i) : 0;
    ints peaks = (ints){0} + TINY_BITS;
    for (i = 0; i < group; i += LANES32) {
      ints magnitudes = *(const ints *)(in + i) & INT32_MAX;
      FOR_EACH_LANE(j, LANES32) peaks[j] = magnitudes[j] > peaks[j] ? magnitudes[j] : peaks[j];
    }
    int32_t peak = 0;
    EACH(j, LANES32) peak = peaks[j] > peak ? peaks[j] : peak;
    float largest;
    memcpy(&largest, &peak, sizeof largest);
    x->scales[row * job->groups + g] = largest / LARGEST;
    int16_t *out = x->values + (row * job->groups + g) * group;
    /* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. */
    for (i = 0; i < group; i += LANES32) {
      floats shifted = FLOATS_AT(in + i) * (LARGEST / largest) + 0x1.8p23f;
      *(vector_half *)(out + i) = narrow_words((vector_uint32_t)shifted & UINT16_MAX);
    }
  }
}

TC_INLINE void quantize_with(int bits, int group, uint32_t *block, const float *weights) {
  float min[TC_PANEL_ROWS] = {0}, max[TC_PANEL_ROWS] = {0}, zero[TC_PANEL_ROWS] = {0}, inverse[TC_PANEL_ROWS];
  for (const float *w = weights; w < weights + group * TC_PANEL_ROWS; w += TC_PANEL_ROWS) {
    FOR_EACH(r, TC_PANEL_ROWS) {
      min[r] = w[r] < min[r] ? w[r] : min[r];
      max[r] = w[r] > max[r] ? w[r] : max[r];
      zero[r] += w[r] * 0;
    }
  }
  uint16_t *scales = (uint16_t *)block;
  int fields = 32 / bits;
  FOR_EACH(r, TC_PANEL_ROWS) inverse[r] = tc_inverse_scale(scales[r] = tc_group_scale(min[r], max[r], zero[r], bits));
  for (uint32_t *line = block + TC_SCALE_WORDS; line < block + tc_block_words(bits, group); line += TC_PANEL_ROWS) {
    FOR_EACH(r, TC_PANEL_ROWS) {
      uint32_t word = 0;
      EACH(i, fields) word |= tc_to_field(weights[i * TC_PANEL_ROWS + r] * inverse[r], bits, i);
      line[r] = word;
    }
    weights += fields * TC_PANEL_ROWS;
  }
}

static void quantize_block(const tc_quantized_job *job, uint32_t *block, const float *weights) {
  if (job->bits == 8)
    quantize_with(8, job->group, block, weights);
  else
    quantize_with(4, job->group, block, weights);
}

static void dequantize_block(const tc_quantized_job *job, float *weights, const uint32_t *block) {
  int bits = job->bits;
  const uint16_t *scales = (const uint16_t *)block;
  for (const uint32_t *line = block + TC_SCALE_WORDS; line < block + tc_block_words(bits, job->group);
       line += TC_PANEL_ROWS)
    for (int i = 0; i < 32 / bits; i++, weights += TC_PANEL_ROWS)
      FOR_EACH(r, TC_PANEL_ROWS) weights[r] = (float)tc_field(line[r], bits, i) * tc_from_bfloat16(scales[r]);
}

void INSTALL(quantized)(tc_kernels *k) {
  k->quantized = (tc_quantized_kernels){quantize_block, dequantize_block, round_row, project};
}
