/* One cast loop for each pair of dtypes: the source's `read`, then the target's `write` (see dtypes.def). */
#include "cpu/kernels/halves.h"

/* A macro cannot expand inside itself, so the inner list is named late, and RESCAN expands it. */
#define NOTHING()
#define INNER_LIST() TC_DTYPES
#define RESCAN(...) __VA_ARGS__
#define EACH_TARGET(X, FROM, ...) INNER_LIST NOTHING()()(X, FROM)
#define EACH_PAIR(X) RESCAN(TC_DTYPES(EACH_TARGET, X))

#define SOURCE(_, NAME, name, T, kind, compute, grad, digits, read, ...)                                               \
  typedef T element_##NAME;                                                                                            \
  typedef __typeof__(read((T)0)) value_##NAME;                                                                         \
  TC_INLINE value_##NAME read_##NAME(T element) { return read(element); }                                              \
  enum { is_float_##NAME = TC_KIND_##kind == TC_KIND_FLOAT };
TC_DTYPES(SOURCE, )

TC_INLINE bool is_half(tc_dtype dtype) { return dtype == TC_FLOAT16 || dtype == TC_BFLOAT16; }

/* Between float32 and a half. A NaN is widened again by itself, because a vector's load makes it a quiet one. */
TC_INLINE void convert(int64_t n, void *out, tc_dtype to, const void *in, tc_dtype from) {
  enum { STEP = 4 * LANES32, READ_AHEAD = 4096 /* bytes: a map's next tile of halves */ };
  int64_t i = 0, size = to == TC_FLOAT32 ? 4 : 2;
  floats sum = {0}; /* of squares: NaN if an element is */
  for (; i + STEP <= n; i += STEP) {
    floats x[4];
    fetch(out, i * size + WRITE_AHEAD, STEP * (int)size);
    if (from != TC_FLOAT32) fetch(in, 2 * i + READ_AHEAD, 2 * STEP);
    UNROLLED for (int j = 0; j < 4; j++) x[j] = load_floats(from, in, i + j * LANES32);
    UNROLLED for (int j = 0; j < 4; j++) store_floats(to, out, i + j * LANES32, x[j]);
    floats all = (x[0] + x[1]) + (x[2] + x[3]);
    sum += all * all;
  }
  for (; i + LANES32 <= n; i += LANES32) {
    floats x = load_floats(from, in, i);
    store_floats(to, out, i, x);
    sum += x * x;
  }
  bool has_nan = false;
  for (int j = 0; from == TC_FLOAT16 && j < LANES32; j++) has_nan |= sum[j] != sum[j];
  int64_t first = has_nan ? 0 : i;
  FOR_EACH(j, n - first) store_float(to, out, first + j, load_float(from, in, first + j));
}

/* The same as by way of float32, in registers. */
TC_INLINE void int32_to_half(int64_t n, void *out, tc_dtype to, const int32_t *in) {
  typedef int32_t integers VECTOR(VECTOR_BYTES);
  int64_t i = 0;
  for (; i + LANES32 <= n; i += LANES32) {
    fetch(out, 2 * i + WRITE_AHEAD, 1);
    store_floats(to, out, i, __builtin_convertvector(*(const integers *)(in + i), floats));
  }
  for (; i < n; i++) store_float(to, out, i, (float)in[i]);
}

/* A half meets every other dtype through float32. */
static void cast_through_float32(int64_t n, char *out, tc_dtype to, const char *in, tc_dtype from) {
  enum { CHUNK = 1024 };
  _Alignas(64) float middle[CHUNK];
  for (int64_t i = 0; i < n; i += CHUNK) {
    int64_t count = tc_int_min(CHUNK, n - i);
    tc_cpu_kernels.cast[from][TC_FLOAT32](count, middle, in + i * (int64_t)tc_dtype_size(from));
    tc_cpu_kernels.cast[TC_FLOAT32][to](count, out + i * (int64_t)tc_dtype_size(to), middle);
  }
}

/* Vectors convert quickly only between floats and int32, and only if nothing is out of range. */
TC_INLINE bool may_pass_int32(tc_dtype from, tc_dtype to) {
  return tc_is_float(from) ? tc_dtype_kind(to) == TC_KIND_INTEGER : from == TC_INT64 && tc_is_float(to);
}

#ifdef TC_ISA_avx2
/* Eight floats or doubles. The processor gives INT32_MIN for one that does not fit. */
TC_INLINE __m256i truncate_to_int32(tc_dtype from, const void *in, int64_t i) {
  if (from == TC_FLOAT32) return _mm256_cvttps_epi32(_mm256_loadu_ps((const float *)in + i));
  const double *x = (const double *)in + i;
  return _mm256_set_m128i(_mm256_cvttpd_epi32(_mm256_loadu_pd(x + 4)), _mm256_cvttpd_epi32(_mm256_loadu_pd(x)));
}

/* From floats to integers of `size` bytes, at most 4, in blocks of 32. Stops at a block with an element that may not
   fit an int32, and gives the count that is done. The packs saturate, so the low bits are masked first. */
TC_INLINE int64_t truncate_blocks(int64_t n, char *out, int size, const void *in, tc_dtype from) {
  __m256i low_bits = _mm256_set1_epi32((int32_t)(UINT32_MAX >> (32 - 8 * size)));
  int64_t i = 0;
  for (; i + 32 <= n; i += 32) {
    __m256i x[4], *to = (__m256i *)(out + i * size);
    fetch(to, WRITE_AHEAD, 32 * size);
    UNROLLED for (int j = 0; j < 4; j++) x[j] = truncate_to_int32(from, in, i + 8 * j);
    __m256i least = _mm256_min_epi32(_mm256_min_epi32(x[0], x[1]), _mm256_min_epi32(x[2], x[3]));
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(least, _mm256_set1_epi32(INT32_MIN)))) break;
    if (size < 4) {
      x[0] = _mm256_packus_epi32(x[0] & low_bits, x[1] & low_bits);
      x[1] = _mm256_packus_epi32(x[2] & low_bits, x[3] & low_bits);
    }
    if (size == 1)
      x[0] = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(x[0], x[1]), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    UNROLLED for (int j = 0; j < size; j++)
        _mm256_storeu_si256(to + j, size == 2 ? _mm256_permute4x64_epi64(x[j], 0xd8) : x[j]);
  }
  return i;
}
#else
#define truncate_blocks(...) 0
#endif

/* Casts by way of int32, and tells whether every element fitted. */
#define THROUGH_INT32(FROM, TO, T)                                                                                     \
  TC_INLINE bool through_int32_##FROM##_##TO(int64_t n, T *out, const element_##FROM *in) {                            \
    typedef __typeof__(__builtin_choose_expr(sizeof *in == 8, (int64_t)0, (int32_t)0)) Mask;                           \
    int64_t done = is_float_##FROM && sizeof(T) <= 4 ? truncate_blocks(n, (char *)out, sizeof(T), in, TC_##FROM) : 0;  \
    Mask misfits = 0;                                                                                                  \
    _Pragma("omp simd reduction(| : misfits)") for (int64_t i = done; i < n; i++) {                                    \
      element_##FROM x = in[i];                                                                                        \
      if (is_float_##FROM) {                                                                                           \
        Mask fits = -(Mask)(sizeof x == 8 ? fabs((double)x) < 0x1p31 : fabsf((float)x) < 0x1p31f);                     \
        misfits |= ~fits;                                                                                              \
        out[i] = (T)(int32_t)(fits ? x : 0);                                                                           \
      } else {                                                                                                         \
        misfits |= (Mask)(((uint64_t)x + 0x80000000) >> 32);                                                           \
        out[i] = (T)(int32_t)x;                                                                                        \
      }                                                                                                                \
    }                                                                                                                  \
    return !misfits;                                                                                                   \
  }

#define CAST(FROM, TO, name, T, kind, compute, grad, digits, read, write, ...)                                         \
  THROUGH_INT32(FROM, TO, T)                                                                                           \
  static void cast_##FROM##_##TO(int64_t n, void *out, const void *in) {                                               \
    if (!is_half(TC_##FROM) && !is_half(TC_##TO)) {                                                                    \
      if (may_pass_int32(TC_##FROM, TC_##TO) && through_int32_##FROM##_##TO(n, out, in)) return;                       \
      FOR_EACH_RESULT(i, n, (T *)out) {                                                                                \
        value_##FROM x = read_##FROM(((const element_##FROM *)in)[i]);                                                 \
        ((T *)out)[i] = (T)write(x, is_float_##FROM);                                                                  \
      }                                                                                                                \
    } else if (TC_##FROM == TC_BOOL) {                                                                                 \
      FOR_EACH_RESULT(i, n, (T *)out) ((T *)out)[i] = (T)(((const uint8_t *)in)[i] * write(1, false));                 \
    } else if (TC_##FROM == TC_FLOAT32 || TC_##TO == TC_FLOAT32) {                                                     \
      convert(n, out, TC_##TO, in, TC_##FROM);                                                                         \
    } else if (TC_##FROM == TC_INT32) {                                                                                \
      int32_to_half(n, out, TC_##TO, in);                                                                              \
    } else {                                                                                                           \
      cast_through_float32(n, out, TC_##TO, in, TC_##FROM);                                                            \
    }                                                                                                                  \
  }
EACH_PAIR(CAST) /* NOLINT(bugprone-branch-clone): some dtypes write an integer as they do a float */

#define ENTRY(FROM, TO, ...) k->cast[TC_##FROM][TC_##TO] = cast_##FROM##_##TO;
void INSTALL(casts)(tc_kernels *k) { EACH_PAIR(ENTRY) }
