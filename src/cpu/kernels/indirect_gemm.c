/* Indirect GEMM (Dukhan, 2019), the micro-kernel of direct convolution. Lists of offsets pick the elements of a and
   the rows of the result, so no im2col buffer is made. A tile of 6 rows by one strip is summed in registers. */
#include "cpu/kernels/isa.h"

enum { ROWS = TC_PRODUCT_ROWS, WIDTH = STRIP_VECTORS };

#define EACH_SUM UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int v = 0; v < WIDTH; v++)

#define INDIRECT_GEMM(T, V)                                                                                            \
  static void indirect_gemm_##T(const tc_indirect_gemm *p) {                                                           \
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

INDIRECT_GEMM(float, floats)
INDIRECT_GEMM(double, doubles)

void INSTALL(indirect_gemm)(tc_kernels *k) {
  k->indirect_gemm[TC_FLOAT32] = indirect_gemm_float;
  k->indirect_gemm[TC_FLOAT64] = indirect_gemm_double;
  k->strip_bytes = (int64_t)WIDTH * VECTOR_BYTES;
}
