/* Products whose operands are picked by lists of offsets. Floats use fused multiply-adds where there are any. */
#include "cpu/kernels/isa.h"

enum { ROWS = TC_PRODUCT_ROWS, WIDTH = VECTOR_BYTES == 64 ? 4 : 2 };

#define EACH_SUM UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int v = 0; v < WIDTH; v++)

#define GATHERED(T, V)                                                                                                 \
  static void gathered_##T(const tc_indirect_gemm *p) {                                                                \
    for (int64_t first = 0; first < p->m; first += ROWS) {                                                             \
      const T *a[ROWS], *b = p->b;                                                                                     \
      V sum[ROWS][WIDTH], *out = p->out;                                                                               \
      const int64_t *target = p->out_rows + first;                                                                     \
      UNROLLED for (int i = 0; i < ROWS; i++) a[i] = (const T *)p->a + p->a_rows[first + i];                           \
      EACH_SUM {                                                                                                       \
        __builtin_prefetch(out + target[i] * WIDTH + v, 1);                                                            \
        sum[i][v] = (V){0};                                                                                            \
      }                                                                                                                \
      for (int64_t j = 0; j < p->k; j++, b += p->b_stride) {                                                           \
        int64_t column = p->a_columns[j];                                                                              \
        EACH_SUM sum[i][v] += a[i][column] * ((const V *)b)[v];                                                        \
      }                                                                                                                \
      EACH_SUM out[target[i] * WIDTH + v] += sum[i][v];                                                                \
    }                                                                                                                  \
  }

GATHERED(float, floats)
GATHERED(double, doubles)

void INSTALL(indirect_gemm)(tc_kernels *k) {
  k->gathered[TC_FLOAT32] = gathered_float;
  k->gathered[TC_FLOAT64] = gathered_double;
  k->strip_bytes = (int64_t)WIDTH * VECTOR_BYTES;
}
