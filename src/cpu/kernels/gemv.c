/* GEMV. Each element of the matrix is read once, so memory sets the pace, and it is fastest for several long streams
   that the hardware prefetches. So 8 rows go by together, far apart, each followed by its neighbour: as 8 dot
   products for matrix x vector, and as 8 scaled additions to the result for vector x matrix. */
#include "cpu/kernels/isa.h"

enum { STREAMS = TC_VECTOR_STREAMS };

#define EACH_STREAM(count) UNROLLED for (int s = 0; s < (count); s++)

#define KERNELS(T)                                                                                                     \
  TC_INLINE T total_##T(vector_##T v) {                                                                                \
    typedef T quarter __attribute__((vector_size(16)));                                                                \
    quarter part[VECTOR_BYTES / 16];                                                                                   \
    memcpy(part, &v, sizeof v);                                                                                        \
    UNROLLED for (int i = 1; i < VECTOR_BYTES / 16; i++) part[0] += part[i];                                           \
    T total = part[0][0];                                                                                              \
    UNROLLED for (int i = 1; i < (int)(16 / sizeof(T)); i++) total += part[0][i];                                      \
    return total;                                                                                                      \
  }                                                                                                                    \
                                                                                                                       \
  /* Streams that have run past the last row repeat it. */                                                             \
  static void dot_rows_##T(const tc_vector_product *p) {                                                               \
    int64_t gap = tc_ceil_div(p->rows, STREAMS), n = p->columns, whole = n - n % LANES_##T;                            \
    const T *x = p->x, *row[STREAMS];                                                                                  \
    for (int64_t first = 0; first < gap; first++) {                                                                    \
      vector_##T sum[STREAMS];                                                                                         \
      T total[STREAMS];                                                                                                \
      EACH_STREAM(STREAMS) {                                                                                           \
        row[s] = (const T *)p->matrix + tc_int_min(first + s * gap, p->rows - 1) * p->stride;                          \
        sum[s] = (vector_##T){0};                                                                                      \
      }                                                                                                                \
      for (int64_t i = 0; i < whole; i += LANES_##T)                                                                   \
        EACH_STREAM(STREAMS) sum[s] += *(const vector_##T *)(row[s] + i) * *(const vector_##T *)(x + i);               \
      EACH_STREAM(STREAMS) total[s] = total_##T(sum[s]);                                                               \
      for (int64_t i = whole; i < n; i++) EACH_STREAM(STREAMS) total[s] += row[s][i] * x[i];                           \
      for (int64_t s = 0, i = first; i < p->rows; s++, i += gap)                                                       \
        ((T *)p->out)[i] = p->accumulate ? ((T *)p->out)[i] + total[s] : total[s];                                     \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void add_rows_##T(const tc_vector_product *p, int64_t first, int64_t gap, int count) {                     \
    const T *row[STREAMS];                                                                                             \
    T weight[STREAMS], *out = p->out;                                                                                  \
    int64_t n = p->columns, i = 0;                                                                                     \
    EACH_STREAM(count) {                                                                                               \
      row[s] = (const T *)p->matrix + (first + s * gap) * p->stride;                                                   \
      weight[s] = ((const T *)p->x)[first + s * gap];                                                                  \
    }                                                                                                                  \
    for (; i + LANES_##T <= n; i += LANES_##T) {                                                                       \
      vector_##T sum = *(const vector_##T *)(row[0] + i) * weight[0];                                                  \
      EACH_STREAM(count - 1) sum += *(const vector_##T *)(row[s + 1] + i) * weight[s + 1];                             \
      *(vector_##T *)(out + i) += sum;                                                                                 \
    }                                                                                                                  \
    for (; i < n; i++) {                                                                                               \
      T sum = row[0][i] * weight[0];                                                                                   \
      EACH_STREAM(count - 1) sum += row[s + 1][i] * weight[s + 1];                                                     \
      out[i] += sum;                                                                                                   \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void add_scaled_rows_##T(const tc_vector_product *p) {                                                        \
    int64_t gap = p->rows / STREAMS;                                                                                   \
    if (!p->accumulate) memset(p->out, 0, (size_t)p->columns * sizeof(T));                                             \
    for (int64_t first = 0; first < gap; first++) add_rows_##T(p, first, gap, STREAMS);                                \
    for (int64_t row = gap * STREAMS; row < p->rows; row++) add_rows_##T(p, row, 0, 1);                                \
  }

KERNELS(float)
KERNELS(double)

void INSTALL(gemv)(tc_kernels *k) {
  k->vectors[TC_FLOAT32] = (tc_vector_kernels){dot_rows_float, add_scaled_rows_float};
  k->vectors[TC_FLOAT64] = (tc_vector_kernels){dot_rows_double, add_scaled_rows_double};
}
