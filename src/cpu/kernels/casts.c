/* One loop for each pair of dtypes, by the rules of convert.h. */
#include "cpu/kernels/isa.h"
#include "portable/convert.h"

#define AS_IS(x) (x)
#define TO_BOOL(x, real) ((x) != 0)
#define TO_INT32(x, real) ((real) ? TC_TO_INT32(x) : (int32_t)(x))
#define TO_INT64(x, real) ((real) ? TC_TO_INT64(x) : (int64_t)(x))
#define TO_FLOAT16(x, real) tc_to_float16((float)(x))
#define TO_BFLOAT16(x, real) tc_to_bfloat16((float)(x))
#define TO_REAL(x, real) (x)

/* Each dtype, its element, and how a value becomes one. */
#define TARGETS(X, ...)                                                                                                \
  X(BOOL, uint8_t, TO_BOOL, __VA_ARGS__)                                                                               \
  X(UINT8, uint8_t, TO_INT32, __VA_ARGS__)                                                                             \
  X(INT8, int8_t, TO_INT32, __VA_ARGS__)                                                                               \
  X(INT16, int16_t, TO_INT32, __VA_ARGS__)                                                                             \
  X(INT32, int32_t, TO_INT32, __VA_ARGS__)                                                                             \
  X(INT64, int64_t, TO_INT64, __VA_ARGS__)                                                                             \
  X(FLOAT16, uint16_t, TO_FLOAT16, __VA_ARGS__)                                                                        \
  X(BFLOAT16, uint16_t, TO_BFLOAT16, __VA_ARGS__)                                                                      \
  X(FLOAT32, float, TO_REAL, __VA_ARGS__)                                                                              \
  X(FLOAT64, double, TO_REAL, __VA_ARGS__)

/* Each dtype but bool, which reads as uint8: its element, the type of its value, and how that is read. */
#define SOURCES(X)                                                                                                     \
  X(UINT8, uint8_t, uint8_t, AS_IS)                                                                                    \
  X(INT8, int8_t, int8_t, AS_IS)                                                                                       \
  X(INT16, int16_t, int16_t, AS_IS)                                                                                    \
  X(INT32, int32_t, int32_t, AS_IS)                                                                                    \
  X(INT64, int64_t, int64_t, AS_IS)                                                                                    \
  X(FLOAT16, uint16_t, float, tc_from_float16)                                                                         \
  X(BFLOAT16, uint16_t, float, tc_from_bfloat16)                                                                       \
  X(FLOAT32, float, float, AS_IS)                                                                                      \
  X(FLOAT64, double, double, AS_IS)

#define CAST(to, To, write, from, From, Value, read)                                                                   \
  static void cast_##from##_##to(int64_t n, void *out, const void *in) {                                               \
    FOR_EACH_RESULT(i, n, (To *)out) {                                                                                 \
      Value x = read(((const From *)in)[i]);                                                                           \
      ((To *)out)[i] = (To)write(x, TC_##from >= TC_FLOAT16);                                                          \
    }                                                                                                                  \
  }
#define CASTS_FROM(...) TARGETS(CAST, __VA_ARGS__)
SOURCES(CASTS_FROM)

#define ENTRY(to, To, write, from) [TC_##to] = cast_##from##_##to,
#define ENTRIES_FROM(from, ...) [TC_##from] = {TARGETS(ENTRY, from)},

void INSTALL(casts)(tc_kernels *k) {
  static tc_cast_kernel *const table[TC_DTYPE_COUNT][TC_DTYPE_COUNT] = {[TC_BOOL] = {TARGETS(ENTRY, UINT8)},
                                                                        SOURCES(ENTRIES_FROM)};
  memcpy(k->cast, table, sizeof table);
}
