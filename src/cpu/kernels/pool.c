/* Max pooling and resampling. Each vector lane pools the same window of another channel: by plain loads where
   channels are last, and otherwise by gathering. Resampling is a weighted sum, across channels or a few lines at once.
 */
#include "cpu/kernels/isa.h"

enum { VECTORS_AT_ONCE = 4 };

/* Each line has a pointer, and registers hold those of 8. */
#if LANES32 > 8
#define FLOAT_LINES 8
#else
#define FLOAT_LINES LANES32
#endif

/* A vector's elements, from the same place in each of an array of pointers. */
#define PICK_2(from, at) (from)[0][at], (from)[1][at]
#define PICK_4(from, at) PICK_2(from, at), PICK_2((from) + 2, at)
#define PICK_8(from, at) PICK_4(from, at), PICK_4((from) + 4, at)
#define PICK_16(from, at) PICK_8(from, at), PICK_8((from) + 8, at)
#define PICK(count, from, at) PICK_##count(from, at)

/* Each lane of a vector has the same window in another plane. `Whole` is an integer as wide as T. */
#define POOL(T, Whole, LANES)                                                                                          \
  typedef Whole T##_places VECTOR(VECTOR_BYTES);                                                                       \
                                                                                                                       \
  TC_INLINE vector_##T greatest_##T(const tc_pool_planes *job, tc_range rows, tc_range columns,                        \
                                    const T *const *planes, bool adjacent, T##_places *where) {                        \
    vector_##T best = (vector_##T){0} - (T)INFINITY;                                                                   \
    *where = (T##_places){0} + (Whole)(rows.first * job->across.image + columns.first + 1);                            \
    for (int64_t h = rows.first; h < rows.end; h += job->down.dilation) {                                              \
      for (int64_t w = columns.first; w < columns.end; w += job->across.dilation) {                                    \
        int64_t place = h * job->across.image + w, at = place * job->inner;                                            \
        vector_##T x = adjacent ? *(const vector_##T *)(*planes + at) : (vector_##T){PICK(LANES, planes, at)};         \
        T##_places wins = (T##_places)((x > best) | (x != x));                                                         \
        best = (vector_##T)((wins & (T##_places)x) | (~wins & (T##_places)best));                                      \
        *where = (wins & (Whole)(place + 1)) | (~wins & *where);                                                       \
      }                                                                                                                \
    }                                                                                                                  \
    return best;                                                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  /* The last vector of a pixel's channels overlaps the one before it. */                                              \
  static void pool_across_##T(const tc_pool_planes *shared, int64_t line) {                                            \
    typedef int32_t positions VECTOR(LANES * sizeof(int32_t));                                                         \
    const tc_pool_planes job = *shared;                                                                                \
    const T *image = (const T *)job.image + line / job.down.output * job.down.image * job.across.image * job.inner;    \
    tc_range rows = tc_pool_window(&job.down, line % job.down.output);                                                 \
    for (int64_t q = 0; q < job.across.output; q++) {                                                                  \
      tc_range columns = tc_pool_window(&job.across, q);                                                               \
      for (int64_t i = 0; i < job.inner; i += LANES) {                                                                 \
        int64_t channel = tc_int_min(i, job.inner - LANES), at = (line * job.across.output + q) * job.inner + channel; \
        const T *first = image + channel;                                                                              \
        T##_places where;                                                                                              \
        *(vector_##T *)((T *)job.output + at) = greatest_##T(&job, rows, columns, &first, true, &where);               \
        *(positions *)(job.positions + at) = __builtin_convertvector(where, positions);                                \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* Where too few planes are left, the last is done more than once. */                                                \
  static void pool_apart_##T(const tc_pool_planes *shared, int64_t line) {                                             \
    const tc_pool_planes job = *shared;                                                                                \
    int64_t n = job.inner, p = line % job.down.output, starts[LANES];                                                  \
    const T *planes[LANES];                                                                                            \
    for (int k = 0; k < LANES; k++) {                                                                                  \
      int64_t plane = tc_int_min(line / job.down.output * LANES + k, job.outer * n - 1),                               \
              outer = n == 1 ? plane : plane / n;                                                                      \
      planes[k] = (const T *)job.image + outer * (job.down.image * job.across.image - 1) * n + plane;                  \
      starts[k] = ((outer * job.down.output + p) * job.across.output - outer) * n + plane;                             \
    }                                                                                                                  \
    tc_range rows = tc_pool_window(&job.down, p);                                                                      \
    for (int64_t q = 0; q < job.across.output; q++) {                                                                  \
      T##_places where;                                                                                                \
      vector_##T best = greatest_##T(&job, rows, tc_pool_window(&job.across, q), planes, false, &where);               \
      UNROLLED for (int k = 0; k < LANES; k++) {                                                                       \
        ((T *)job.output)[starts[k] + q * n] = best[k];                                                                \
        job.positions[starts[k] + q * n] = (int32_t)where[k];                                                          \
      }                                                                                                                \
    }                                                                                                                  \
  }

/* Rows are cleared just before they are needed, and so are still in the cache. */
#define UNPOOL(T)                                                                                                      \
  static void unpool_image_##T(const tc_pool_planes *job, int64_t index) {                                             \
    int64_t n = job->inner, row = job->across.image * n, length = job->across.output * n, cleared = 0;                 \
    T *image = (T *)job->image + index * job->down.image * row;                                                        \
    for (int64_t p = 0; p < job->down.output; p++) {                                                                   \
      int64_t needed = p + 1 < job->down.output ? tc_pool_window(&job->down, p).end : job->down.image;                 \
      memset(image + cleared * row, 0, (size_t)((needed - cleared) * row) * sizeof(T));                                \
      cleared = needed;                                                                                                \
      const T *g = (const T *)job->output + (index * job->down.output + p) * length;                                   \
      const int32_t *where = job->positions + (index * job->down.output + p) * length;                                 \
      for (int64_t q = 0; n == 1 && q < length; q++) image[where[q] - 1] += g[q];                                      \
      for (int64_t q = 0; n > 1 && q < length; q += n)                                                                 \
        for (int64_t i = 0; i < n; i++) image[(where[q + i] - 1) * n + i] += g[q + i];                                 \
    }                                                                                                                  \
  }

#define RESAMPLE(T, V, LINES)                                                                                          \
  TC_INLINE void sum_taps_##T(T *out, const T *in, int64_t n, const tc_tap *tap, const tc_tap *last, int vectors) {    \
    V sum[VECTORS_AT_ONCE];                                                                                            \
    UNROLLED for (int v = 0; v < vectors; v++) sum[v] = -(V){0};                                                       \
    for (; tap < last; tap++)                                                                                          \
      UNROLLED for (int v = 0; v < vectors; v++) sum[v] +=                                                             \
          (T)tap->weight * ((const vector_##T *)(in + tap->source * n))[v];                                            \
    UNROLLED for (int v = 0; v < vectors; v++)((vector_##T *)out)[v] = sum[v];                                         \
  }                                                                                                                    \
                                                                                                                       \
  /* The last vector overlaps the one before it. */                                                                    \
  static void resample_across_##T(const tc_resample_pass *job, int64_t begin, int64_t end) {                           \
    int64_t n = job->inner, j = begin % job->to, step = (int64_t)VECTORS_AT_ONCE * LANES_##T;                          \
    const T *in = (const T *)job->in + begin / job->to * job->from * n;                                                \
    for (T *out = (T *)job->out + begin * n; begin < end; begin++, out += n) {                                         \
      const tc_tap *first = job->taps + job->starts[j], *last = job->taps + job->starts[j + 1];                        \
      int64_t i = 0;                                                                                                   \
      if (first == last) memset(out, 0, (size_t)n * sizeof(T)), i = n;                                                 \
      for (; i + step <= n; i += step) sum_taps_##T(out + i, in + i, n, first, last, VECTORS_AT_ONCE);                 \
      for (; i < n; i += LANES_##T) {                                                                                  \
        int64_t at = tc_int_min(i, n - LANES_##T);                                                                     \
        sum_taps_##T(out + at, in + at, n, first, last, 1);                                                            \
      }                                                                                                                \
      if (++j == job->to) j = 0, in += job->from * n;                                                                  \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* Several lines share each tap. Where too few are left, the last is done more than once. */                         \
  static void resample_along_##T(const tc_resample_pass *shared, int64_t begin, int64_t end) {                         \
    typedef T lines VECTOR((LINES) * sizeof(T));                                                                       \
    const tc_resample_pass job = *shared;                                                                              \
    for (int64_t n = job.inner; begin < end; begin += (LINES)) {                                                       \
      const T *in[LINES];                                                                                              \
      T *out[LINES];                                                                                                   \
      UNROLLED for (int k = 0; k < (LINES); k++) {                                                                     \
        int64_t line = tc_int_min(begin + k, end - 1), outer = n == 1 ? line : line / n;                               \
        in[k] = (const T *)job.in + outer * (job.from - 1) * n + line;                                                 \
        out[k] = (T *)job.out + outer * (job.to - 1) * n + line;                                                       \
      }                                                                                                                \
      const tc_tap *tap = job.taps;                                                                                    \
      for (int64_t j = 0; j < job.to; j++) {                                                                           \
        lines sum = {0};                                                                                               \
        for (const tc_tap *last = job.taps + job.starts[j + 1]; tap < last; tap++) {                                   \
          int64_t i = tap->source * n;                                                                                 \
          sum += (T)tap->weight * (lines){PICK(LINES, in, i)};                                                         \
        }                                                                                                              \
        UNROLLED for (int k = 0; k < (LINES); k++) out[k][j * n] = sum[k];                                             \
      }                                                                                                                \
    }                                                                                                                  \
  }

enum { WEIGHT_BITS = 22, BYTE_BLOCK = VECTOR_BYTES };

/* Weights are rounded to WEIGHT_BITS, so that a sum of bytes is exact in 32 bits. */
TC_INLINE void sum_byte_taps(uint8_t *out, const uint8_t *in, int64_t n, const tc_tap *tap, const tc_tap *last,
                             int count) {
  int32_t sum[BYTE_BLOCK];
  FOR_EACH(i, count) sum[i] = 1 << (WEIGHT_BITS - 1);
  for (; tap < last; tap++) {
    int32_t weight = (int32_t)(tap->weight * (1 << WEIGHT_BITS) + copysign(0.5, tap->weight));
    const uint8_t *line = in + tap->source * n;
    FOR_EACH(i, count) sum[i] += weight * line[i];
  }
  FOR_EACH(i, count) {
    int32_t whole = sum[i] >> WEIGHT_BITS, positive = whole < 0 ? 0 : whole;
    out[i] = (uint8_t)(positive > UINT8_MAX ? UINT8_MAX : positive);
  }
}

/* The last block overlaps the one before it. */
static void resample_bytes(const tc_resample_pass *job, int64_t begin, int64_t end) {
  for (int64_t n = job->inner; begin < end; begin++) {
    const tc_tap *first = job->taps + job->starts[begin % job->to],
                 *last = job->taps + job->starts[begin % job->to + 1];
    const uint8_t *in = (const uint8_t *)job->in + begin / job->to * job->from * n;
    uint8_t *out = (uint8_t *)job->out + begin * n;
    if (n < BYTE_BLOCK) sum_byte_taps(out, in, n, first, last, (int)n);
    for (int64_t i = 0; n >= BYTE_BLOCK && i < n; i += BYTE_BLOCK) {
      int64_t at = tc_int_min(i, n - BYTE_BLOCK);
      sum_byte_taps(out + at, in + at, n, first, last, BYTE_BLOCK);
    }
  }
}

#define ENTRIES(layers, T)                                                                                             \
  (layers).lanes = VECTOR_BYTES / sizeof(T), (layers).pool_across = pool_across_##T;                                   \
  (layers).pool_apart = pool_apart_##T, (layers).unpool_image = unpool_image_##T;                                      \
  (layers).resample_across = resample_across_##T, (layers).resample_along = resample_along_##T

POOL(float, int32_t, LANES32)
POOL(double, int64_t, LANES64)
UNPOOL(float)
UNPOOL(double)
RESAMPLE(float, floats, FLOAT_LINES)
RESAMPLE(double, doubles, LANES64)

void INSTALL(pool)(tc_kernels *k) {
  ENTRIES(k->layers[false], float);
  ENTRIES(k->layers[true], double);
  k->resample_bytes = resample_bytes;
}
