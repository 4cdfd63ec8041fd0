#include "core/dtype.h"

#include "portable/convert.h"

static const char *const names[TC_DTYPE_COUNT] = {"bool",  "uint8",   "int8",     "int16",   "int32",
                                                  "int64", "float16", "bfloat16", "float32", "float64"};

const char *tc_dtype_name(tc_dtype d) { return names[d]; }

tc_dtype tc_dtype_named(const char *name) {
  for (int d = TC_DTYPE_COUNT - 1; d >= 0; d--)
    if (strcmp(name, names[d]) == 0) return (tc_dtype)d;
  return TC_NO_DTYPE;
}

/* The dtypes are listed from narrow to wide; in two pairs neither holds the other. */
tc_dtype tc_promote(tc_dtype a, tc_dtype b) {
  tc_dtype low = a < b ? a : b, high = a < b ? b : a;
  if (low == TC_UINT8 && high == TC_INT8) return TC_INT16;
  if (low == TC_FLOAT16 && high == TC_BFLOAT16) return TC_FLOAT32;
  return high;
}

tc_scalar tc_scalar_load(const void *element, tc_dtype d) {
  switch (d) {
  case TC_BOOL: return tc_boolean(*(const uint8_t *)element);
  case TC_UINT8: return tc_integer(*(const uint8_t *)element);
  case TC_INT8: return tc_integer(*(const int8_t *)element);
  case TC_INT16: return tc_integer(*(const int16_t *)element);
  case TC_INT32: return tc_integer(*(const int32_t *)element);
  case TC_INT64: return tc_integer(*(const int64_t *)element);
  case TC_FLOAT16: return tc_real(tc_from_float16(*(const uint16_t *)element));
  case TC_BFLOAT16: return tc_real(tc_from_bfloat16(*(const uint16_t *)element));
  case TC_FLOAT32: return tc_real(*(const float *)element);
  default: return tc_real(*(const double *)element);
  }
}

static int32_t as_int32(tc_scalar v) { return v.kind == TC_KIND_FLOAT ? TC_TO_INT32(v.real) : (int32_t)v.integer; }
static float as_float(tc_scalar v) { return v.kind == TC_KIND_FLOAT ? (float)v.real : (float)v.integer; }

void tc_scalar_store(void *element, tc_dtype d, tc_scalar value) {
  switch (d) {
  case TC_BOOL: *(uint8_t *)element = tc_scalar_real(value) != 0; break;
  case TC_UINT8:
  case TC_INT8: *(uint8_t *)element = (uint8_t)as_int32(value); break;
  case TC_INT16: *(int16_t *)element = (int16_t)as_int32(value); break;
  case TC_INT32: *(int32_t *)element = as_int32(value); break;
  case TC_INT64: *(int64_t *)element = value.kind == TC_KIND_FLOAT ? TC_TO_INT64(value.real) : value.integer; break;
  case TC_FLOAT16: *(uint16_t *)element = tc_to_float16(as_float(value)); break;
  case TC_BFLOAT16: *(uint16_t *)element = tc_to_bfloat16(as_float(value)); break;
  case TC_FLOAT32: *(float *)element = as_float(value); break;
  default: *(double *)element = tc_scalar_real(value);
  }
}

bool tc_scalar_fits(tc_scalar value, tc_dtype d) {
  if (tc_dtype_kind(d) != TC_KIND_INTEGER) return true;
  if (value.kind == TC_KIND_FLOAT) {
    if (!(value.real >= -0x1p63 && value.real < 0x1p63) || value.real != trunc(value.real)) return false;
    value = tc_integer((int64_t)value.real);
  }
  switch (d) {
  case TC_UINT8: return value.integer == (uint8_t)value.integer;
  case TC_INT8: return value.integer == (int8_t)value.integer;
  case TC_INT16: return value.integer == (int16_t)value.integer;
  case TC_INT32: return value.integer == (int32_t)value.integer;
  default: return true;
  }
}
