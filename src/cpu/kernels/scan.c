/* Running sums and products: along a run by a prefix scan of 4 lanes in registers, or down columns side by side. The
   order is the same for every instruction set, so all give the same bits. */
#include "cpu/kernels/isa.h"

enum { GROUP = 4 };
typedef int64_t lanes VECTOR(GROUP * sizeof(int64_t));

/* A group is scanned in two steps that give [a, ab, c, cd] and then [a, ab, ab c, ab cd]. In that order, a sum of
   values that are not negative never falls. */
#define SCAN_RUN(NAME, OP, T, Wide, identity)                                                                          \
  TC_INLINE Wide run_##NAME##_##T(int64_t n, T *out, const T *in, Wide before, bool reverse) {                         \
    typedef T narrow VECTOR(GROUP * sizeof(T));                                                                        \
    typedef Wide wide VECTOR(GROUP * sizeof(Wide));                                                                    \
    const wide none = {identity, identity, identity, identity};                                                        \
    wide carry = none;                                                                                                 \
    int64_t i = 0;                                                                                                     \
    for (; i + GROUP <= n; i += GROUP) {                                                                               \
      int64_t at = reverse ? n - GROUP - i : i;                                                                        \
      wide x = {in[at], in[at + 1], in[at + 2], in[at + 3]};                                                           \
      if (reverse) x = SHUFFLE(lanes, x, x, 3, 2, 1, 0);                                                               \
      x = SHUFFLE(lanes, none, x, 0, 4, 2, 6) OP x;                                                                    \
      x = SHUFFLE(lanes, none, x, 0, 1, 5, 5) OP x;                                                                    \
      wide y = before OP(carry OP x);                                                                                  \
      carry = carry OP SHUFFLE(lanes, x, x, 3, 3, 3, 3);                                                               \
      if (out)                                                                                                         \
        *(narrow *)(out + at) = __builtin_convertvector(reverse ? SHUFFLE(lanes, y, y, 3, 2, 1, 0) : y, narrow);       \
    }                                                                                                                  \
    Wide total = carry[0];                                                                                             \
    for (; i < n; i++) {                                                                                               \
      int64_t at = reverse ? n - 1 - i : i;                                                                            \
      total = total OP in[at];                                                                                         \
      if (out) out[at] = (T)(before OP total);                                                                         \
    }                                                                                                                  \
    return before OP total;                                                                                            \
  }

#define SCAN(NAME, OP, T, Wide, identity)                                                                              \
  SCAN_RUN(NAME, OP, T, Wide, identity)                                                                                \
                                                                                                                       \
  static void along_##NAME##_##T(int64_t n, int64_t rows, void *out, const void *in, void *total, bool reverse) {      \
    Wide before = *(Wide *)total, after = before;                                                                      \
    for (int64_t start = 0; start < rows * n; start += n) {                                                            \
      T *y = out ? (T *)out + start : NULL;                                                                            \
      const T *x = (const T *)in + start;                                                                              \
      after = reverse ? run_##NAME##_##T(n, y, x, before, true) : run_##NAME##_##T(n, y, x, before, false);            \
    }                                                                                                                  \
    *(Wide *)total = after;                                                                                            \
  }                                                                                                                    \
                                                                                                                       \
  static void across_##NAME##_##T(int64_t n, int64_t rows, void *out, const void *in, int64_t stride) {                \
    _Alignas(64) Wide total[TC_SCAN_COLUMNS];                                                                          \
    FOR_EACH(j, n) total[j] = identity;                                                                                \
    for (int64_t row = 0; row < rows; row++)                                                                           \
      FOR_EACH(j, n) {                                                                                                 \
        total[j] = total[j] OP((const T *)in)[row * stride + j];                                                       \
        ((T *)out)[row * stride + j] = (T)total[j];                                                                    \
      }                                                                                                                \
  }

#define EACH_TYPE(X) X(TC_INT64, int64_t, int64_t) X(TC_FLOAT32, float, double) X(TC_FLOAT64, double, double)
#define KERNELS(dtype, T, Wide) SCAN(sum, +, T, Wide, 0) SCAN(prod, *, T, Wide, 1)
#define ENTRIES(dtype, T, Wide)                                                                                        \
  k->scan[TC_SUM][dtype] = (tc_scan_kernels){along_sum_##T, across_sum_##T};                                           \
  k->scan[TC_PROD][dtype] = (tc_scan_kernels){along_prod_##T, across_prod_##T};

EACH_TYPE(KERNELS)

void INSTALL(scan)(tc_kernels *k) { EACH_TYPE(ENTRIES) }
