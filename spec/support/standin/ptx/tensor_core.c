/* mma.sync and ldmatrix. Their operands are made of 8 x 8 matrices of 16-bit elements, each held in one register across
 * the warp: lane 4 g + t has the elements 2 t and 2 t + 1 of row g, the first in its low half. In TF32
 * a matrix is 8 x 4, and the lane has element t. */
#include "ptx/access.h"

enum { SIDE = 8 };

static void need_whole_warp(si_warp *w, const si_instruction *in, uint32_t mask) {
  if (mask != UINT32_MAX)
    si_fault(w, in, si_first_lane(mask), CUDA_ERROR_ILLEGAL_INSTRUCTION, "lane %u of the warp takes no part",
             si_first_lane(~mask));
}

/* Lanes 8 i to 8 i + 7 give the addresses of the rows of matrix i. The operands are the matrices, then the address. */
static void load_matrices(si_warp *w, const si_instruction *in, uint32_t mask, bool transposes) {
  need_whole_warp(w, in, mask);
  int count = in->operand_count - 2;
  uint32_t rows = UINT32_MAX >> (SI_LANES - SIDE * count);
  si_targets t;
  si_locate(w, in, rows, count, false, &t);
  SI_EACH_LANE(l, rows) si_note_shared(w, in, l, t.at[l], SI_WARP_READ);
  for (int i = 0; i < count; i++) {
    uint16_t matrix[SIDE][SIDE], turned[SIDE][SIDE];
    uint32_t pairs[SI_LANES];
    for (int row = 0; row < SIDE; row++) memcpy(matrix[row], t.at[SIDE * i + row], sizeof *matrix);
    for (int row = 0; transposes && row < SIDE; row++)
      for (int column = 0; column < SIDE; column++) turned[column][row] = matrix[row][column];
    memcpy(pairs, transposes ? turned : matrix, sizeof pairs);
    uint64_t *out = si_operand(w, in, i);
    for (int l = 0; l < SI_LANES; l++) out[l] = pairs[l];
  }
}

/* As si_widen, with no branch. */
static inline float widen(uint32_t bits, si_format format) {
  if (format == SI_BFLOAT) return si_f32(bits << 16);
  uint32_t magnitude = si_f32_bits(si_f32((bits & 0x7FFF) << 13) * 0x1p112F);
  uint32_t special = (bits & 0x7C00) == 0x7C00 ? 0x7F800000 : 0;
  return si_f32(magnitude | special | (bits & 0x8000) << 16);
}

/* SI_F32 stands for TF32, whose low 13 bits are ignored. */
static inline void read_matrix(const uint64_t *restrict words, si_type type, float *restrict elements) {
  for (int l = 0; l < SI_LANES; l++) {
    if (type == SI_F32) {
      elements[l] = si_f32(words[l] >> 13 << 13);
    } else {
      elements[2 * l] = widen((uint32_t)words[l] & 0xFFFF, si_format_of(type));
      elements[2 * l + 1] = widen((uint32_t)words[l] >> 16, si_format_of(type));
    }
  }
}

typedef float sum_row __attribute__((vector_size(SIDE * sizeof(float))));

/* d = a b + c. The factor a is four matrices, down and then across. The factor b is two, downwards, each
 * transposed. The 16 x 8 sums are two, downwards, with a register for each element of a pair. */
static inline __attribute__((always_inline)) void multiply(si_warp *w, const si_instruction *in, uint32_t mask,
                                                           si_type type) {
  enum { D = 0, A = 4, B = 8, C = 10 };
  const int across = type == SI_F32 ? SIDE / 2 : SIDE;
  need_whole_warp(w, in, mask);
  si_counters.tensor_core_instructions++;
  float a[4][SIDE * SIDE], turned[2][SIDE * SIDE], sums[2][SIDE * SIDE];
  sum_row b[2 * SIDE];
  for (int i = 0; i < 4; i++) read_matrix(si_operand(w, in, A + i), type, a[i]);
  for (int i = 0; i < 2; i++) read_matrix(si_operand(w, in, B + i), type, turned[i]);
  for (int k = 0; k < 2 * across; k++)
    for (int column = 0; column < SIDE; column++) b[k][column] = turned[k / across][across * column + k % across];
  for (int half = 0; half < 2; half++) {
    const uint64_t *even = si_operand(w, in, C + 2 * half), *odd = si_operand(w, in, C + 2 * half + 1);
    for (int l = 0; l < SI_LANES; l++) sums[half][2 * l] = si_f32(even[l]), sums[half][2 * l + 1] = si_f32(odd[l]);
    sum_row rows[SIDE];
    memcpy(rows, sums[half], sizeof rows);
    for (int k = 0; k < 2 * across; k++)
      for (int row = 0; row < SIDE; row++) rows[row] += a[k / across * 2 + half][across * row + k % across] * b[k];
    memcpy(sums[half], rows, sizeof rows);
  }
  for (int i = 0; i < 4; i++) {
    uint64_t *out = si_operand(w, in, D + i);
    for (int l = 0; l < SI_LANES; l++) {
      float x = sums[i / 2][2 * l + i % 2];
      out[l] = x != x ? SI_F32_NAN : si_f32_bits(x);
    }
  }
}

static void load_straight(si_warp *w, const si_instruction *in, uint32_t mask) { load_matrices(w, in, mask, false); }
static void load_transposed(si_warp *w, const si_instruction *in, uint32_t mask) { load_matrices(w, in, mask, true); }
static void multiply_f16(si_warp *w, const si_instruction *in, uint32_t mask) { multiply(w, in, mask, SI_F16); }
static void multiply_bf16(si_warp *w, const si_instruction *in, uint32_t mask) { multiply(w, in, mask, SI_BF16); }
static void multiply_tf32(si_warp *w, const si_instruction *in, uint32_t mask) { multiply(w, in, mask, SI_F32); }

/* clang-format off */
#define LOADS(count) \
  {"ldmatrix.sync.aligned.m8n8.x" count ".shared.b16",       count "a", 75, SI_COLLECTIVE, load_straight}, \
  {"ldmatrix.sync.aligned.m8n8.x" count ".trans.shared.b16", count "a", 75, SI_COLLECTIVE, load_transposed}

const si_form si_tensor_core_forms[] = {
  LOADS("1"), LOADS("2"), LOADS("4"),
  {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",   "4424", 80, SI_COLLECTIVE, multiply_f16},
  {"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", "4424", 80, SI_COLLECTIVE, multiply_bf16},
  {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",  "4424", 80, SI_COLLECTIVE, multiply_tf32},
  {0},
};
/* clang-format on */
