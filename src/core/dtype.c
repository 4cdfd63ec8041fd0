/* What follows from the table of dtypes: their descriptions, promotion, and single elements in host memory. */
#include "core/dtype.h"

#include "portable/convert.h"

#include <stdio.h>

#define DESCRIBE(_, NAME, name, T, kind, compute, grad, digits, read, write, npy, safetensors, dlpack, host)           \
  [TC_##NAME] = {name, digits, npy, safetensors, TC_DLPACK_##dlpack, host},
#define DIGITS(_, NAME, name, T, kind, compute, grad, digits, ...) DIGITS_##NAME = (digits),
enum { TC_DTYPES(DIGITS, ) };
#define DESCRIBE_COMPLEX(NAME, name, PART, bytes, npy, safetensors, host)                                              \
  [TC_##NAME] = {name, DIGITS_##PART, npy, safetensors, TC_DLPACK_COMPLEX, host},
const tc_dtype_info tc_dtypes[TC_DTYPE_COUNT] = {TC_DTYPES(DESCRIBE, ) TC_COMPLEX_DTYPES(DESCRIBE_COMPLEX)};

/* What the kernels assume of every dtype. */
#define COMPUTES_BOOL(d) ((d) == TC_UINT8)
#define COMPUTES_INTEGER(d) ((d) == TC_UINT8 || (d) == TC_INT32 || (d) == TC_INT64)
#define COMPUTES_FLOAT(d) ((d) == TC_FLOAT32 || (d) == TC_FLOAT64)
#define SIGN_BITS(T) _Generic((T)0, int8_t : 1, int16_t : 1, int32_t : 1, int64_t : 1, default : 0)
#define CHECK(_, NAME, name, T, kind, compute, grad, digits, read, write, ...)                                         \
  _Static_assert(sizeof(tc_element) % sizeof(T) == 0, name " must have 1, 2, 4 or 8 bytes");                           \
  _Static_assert(COMPUTES_##kind(TC_##compute), name " needs a compute dtype of its kind that has kernels");           \
  _Static_assert((digits) <= DIGITS_##compute, name " needs a compute dtype that holds its values");                   \
  _Static_assert(TC_KIND_##kind != TC_KIND_INTEGER || (digits) == 8 * sizeof(T) - SIGN_BITS(T),                        \
                 name " must have the digits of its C type");                                                          \
  _Static_assert(TC_KIND_##kind != TC_KIND_INTEGER || (sizeof(write(0, false)) == 8) == ((digits) > 31),               \
                 name " must be written through the narrower of int32 and int64 that holds it");                       \
  _Static_assert(!(grad) || TC_KIND_##kind == TC_KIND_FLOAT, name " must be a float to have a gradient");
TC_DTYPES(CHECK, )

tc_dtype tc_dtype_named(const char *name) {
  for (int d = TC_DTYPE_COUNT - 1; d >= 0; d--)
    if (strcmp(name, tc_dtypes[d].name) == 0) return (tc_dtype)d;
  return TC_NO_DTYPE;
}

tc_dtype tc_dtype_from_dlpack(int code, int bits) {
  for (tc_dtype d = 0; d < TC_DTYPE_COUNT; d++)
    if (tc_dtypes[d].dlpack == code && 8 * (int)tc_dtype_size(d) == bits) return d;
  return TC_NO_DTYPE;
}

tc_dtype_list tc_list_dtypes(const char *prefix) {
  tc_dtype_list list;
  size_t length = 0;
  for (int d = 0; d < TC_DTYPE_COUNT && length < sizeof list.s; d++) {
    const char *before = d == 0 ? prefix : d < TC_DTYPE_COUNT - 1 ? ", " : " or ";
    length += (size_t)snprintf(list.s + length, sizeof list.s - length, "%s\"%s\"", before, tc_dtypes[d].name);
  }
  return list;
}

/* The bits that are not digits: an integer's sign, or as many as a float has in its exponent. */
static int range_bits(tc_dtype d) { return 8 * (int)tc_dtype_size(d) - tc_dtypes[d].digits; }

double tc_largest_float(tc_dtype d) { return ldexp(1 - ldexp(1, -tc_dtypes[d].digits), 1 << (range_bits(d) - 1)); }

/* Whether every value of `narrow` is one of `wide`. */
static bool holds(tc_dtype wide, tc_dtype narrow) {
  return tc_dtype_kind(wide) == tc_dtype_kind(narrow) && tc_dtypes[wide].digits >= tc_dtypes[narrow].digits &&
         range_bits(wide) >= range_bits(narrow);
}

tc_dtype tc_promote(tc_dtype a, tc_dtype b) {
  if (a == b || b == TC_NO_DTYPE) return a;
  if (a == TC_NO_DTYPE) return b;
  if (tc_is_complex(a) || tc_is_complex(b)) return tc_complex_dtype(tc_promote(tc_real_dtype(a), tc_real_dtype(b)));
  if (tc_dtype_kind(a) != tc_dtype_kind(b)) return tc_dtype_kind(a) > tc_dtype_kind(b) ? a : b;
  if (holds(a, b)) return a;
  if (holds(b, a)) return b;
  tc_dtype narrowest = tc_is_float(a) ? TC_FLOAT64 : TC_INT64;
  for (tc_dtype d = 0; d < TC_DTYPE_COUNT; d++)
    if (holds(d, a) && holds(d, b) && holds(narrowest, d)) narrowest = d;
  return narrowest;
}

#define SCALAR_BOOL tc_boolean
#define SCALAR_INTEGER tc_integer
#define SCALAR_FLOAT tc_real
#define LOAD(_, NAME, name, T, kind, compute, grad, digits, read, ...)                                                 \
  case TC_##NAME: return SCALAR_##kind(read(*(const T *)element));

tc_scalar tc_scalar_load(const void *element, tc_dtype d) {
  switch (d) {
    TC_DTYPES(LOAD, )
  case TC_COMPLEX64: return tc_complex_scalar(((const float *)element)[0], ((const float *)element)[1]);
  case TC_COMPLEX128: return tc_complex_scalar(((const double *)element)[0], ((const double *)element)[1]);
  default: __builtin_unreachable();
  }
}

#define STORE(_, NAME, name, T, dtype_kind, compute, grad, digits, read, write, ...)                                   \
  case TC_##NAME:                                                                                                      \
    *(T *)element = value.kind >= TC_KIND_FLOAT ? (T)write(value.real, true) : (T)write(value.integer, false);         \
    break;

void tc_scalar_store(void *element, tc_dtype d, tc_scalar value) {
  switch (d) {
    TC_DTYPES(STORE, )
  default:
    tc_scalar_store(element, tc_real_dtype(d), value);
    tc_scalar_store((char *)element + tc_dtype_size(d) / 2, tc_real_dtype(d), tc_real(value.imag));
  }
}

bool tc_scalar_fits(tc_scalar value, tc_dtype d) {
  if (value.kind == TC_KIND_COMPLEX) return tc_is_complex(d);
  if (tc_dtype_kind(d) != TC_KIND_INTEGER) return true;
  if (value.kind == TC_KIND_FLOAT) {
    if (!(value.real >= -0x1p63 && value.real < 0x1p63) || value.real != trunc(value.real)) return false;
    value = tc_integer((int64_t)value.real);
  }
  int64_t beyond_digits = value.integer >> tc_dtypes[d].digits;
  return beyond_digits == 0 || (beyond_digits == -1 && tc_is_signed(d));
}
