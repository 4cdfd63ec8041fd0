/* One cast loop for each pair of dtypes: the source's `read`, then the target's `write` (see dtypes.def). */
#include "cpu/kernels/isa.h"
#include "portable/convert.h"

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

#define CAST(FROM, TO, name, T, kind, compute, grad, digits, read, write, ...)                                         \
  static void cast_##FROM##_##TO(int64_t n, void *out, const void *in) {                                               \
    FOR_EACH_RESULT(i, n, (T *)out) {                                                                                  \
      value_##FROM x = read_##FROM(((const element_##FROM *)in)[i]);                                                   \
      ((T *)out)[i] = (T)write(x, is_float_##FROM);                                                                    \
    }                                                                                                                  \
  }
EACH_PAIR(CAST)

#define ENTRY(FROM, TO, ...) k->cast[TC_##FROM][TC_##TO] = cast_##FROM##_##TO;
void INSTALL(casts)(tc_kernels *k) { EACH_PAIR(ENTRY) }
