/* Element types, their promotion, and single values. */
#pragma once

#include "portable/dtypes.def"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TC_ENUMERATOR(_, NAME, ...) TC_##NAME,
#define TC_COMPLEX_ENUMERATOR(NAME, ...) TC_##NAME,
typedef enum tc_dtype {
  TC_NO_DTYPE = -1,
  TC_DTYPES(TC_ENUMERATOR, ) TC_COMPLEX_DTYPES(TC_COMPLEX_ENUMERATOR) TC_DTYPE_COUNT
} tc_dtype;

/* In promotion, a later kind wins over an earlier one. */
typedef enum tc_kind { TC_KIND_BOOL, TC_KIND_INTEGER, TC_KIND_FLOAT, TC_KIND_COMPLEX } tc_kind;

/* A Lua boolean, integer, float or complex number, or one element. */
typedef struct tc_scalar {
  tc_kind kind;
  union {
    int64_t integer; /* for a bool too */
    double real;
  };
  double imag; /* 0 unless it is complex */
} tc_scalar;

/* Room for one element of any real dtype. */
typedef union tc_element {
  uint8_t u8;
  int32_t i32;
  int64_t i64;
  float f32;
  double f64;
} tc_element;

/* DLPack's type codes. */
enum {
  TC_DLPACK_INT = 0,
  TC_DLPACK_UINT = 1,
  TC_DLPACK_FLOAT = 2,
  TC_DLPACK_BFLOAT = 4,
  TC_DLPACK_COMPLEX = 5,
  TC_DLPACK_BOOL = 6
};

/* The columns of dtypes.def that no hot path reads. The others are inline functions, which fold for a constant. */
typedef struct tc_dtype_info {
  const char *name;
  int digits;
  const char *npy, *safetensors;
  int dlpack, host;
} tc_dtype_info;
extern const tc_dtype_info tc_dtypes[TC_DTYPE_COUNT];

#define TC_SIZE_OF(_, NAME, name, T, ...) sizeof(T),
#define TC_COMPLEX_SIZE_OF(NAME, name, PART, bytes, ...) bytes,
#define TC_COMPUTE_OF(_, NAME, name, T, kind, compute, ...) TC_##compute,
#define TC_OR_HAS_KIND(wanted, NAME, name, T, kind, ...) || (TC_KIND_##kind == (wanted) && d == TC_##NAME)
#define TC_OR_HAS_GRAD(_, NAME, name, T, kind, compute, grad, ...) || ((grad) && d == TC_##NAME)
#define TC_PLUS_FLOAT(_, NAME, name, T, kind, ...)                                                                     \
  +(TC_KIND_##kind == TC_KIND_FLOAT) /* NOLINT(bugprone-macro-parentheses) */

/* Code that treats each float dtype by name asserts this count, so that a new one cannot pass it by. */
enum { TC_FLOAT_DTYPE_COUNT = TC_DTYPES(TC_PLUS_FLOAT, ) };

static inline size_t tc_dtype_size(tc_dtype d) {
  static const uint8_t sizes[] = {TC_DTYPES(TC_SIZE_OF, ) TC_COMPLEX_DTYPES(TC_COMPLEX_SIZE_OF)};
  return sizes[d];
}

/* What arithmetic on d is done in: uint8, int32, int64, float32, float64, or d if it is complex. */
static inline tc_dtype tc_compute_dtype(tc_dtype d) {
  static const int8_t types[] = {TC_DTYPES(TC_COMPUTE_OF, ) TC_COMPLEX_DTYPES(TC_COMPLEX_ENUMERATOR)};
  return (tc_dtype)types[d];
}

static inline bool tc_is_float(tc_dtype d) { return false TC_DTYPES(TC_OR_HAS_KIND, TC_KIND_FLOAT); }
static inline bool tc_is_complex(tc_dtype d) { return d == TC_COMPLEX64 || d == TC_COMPLEX128; }
/* A float, or complex. */
static inline bool tc_is_inexact(tc_dtype d) { return tc_is_float(d) || tc_is_complex(d); }
static inline bool tc_is_differentiable(tc_dtype d) { return tc_is_complex(d) TC_DTYPES(TC_OR_HAS_GRAD, ); }

/* The dtype of the parts of a complex one, and any other as it is. */
static inline tc_dtype tc_real_dtype(tc_dtype d) {
  return d == TC_COMPLEX64 ? TC_FLOAT32 : d == TC_COMPLEX128 ? TC_FLOAT64 : d;
}
/* The complex dtype that d promotes to. */
static inline tc_dtype tc_complex_dtype(tc_dtype d) {
  return tc_real_dtype(d) == TC_FLOAT64 ? TC_COMPLEX128 : TC_COMPLEX64;
}

static inline tc_kind tc_dtype_kind(tc_dtype d) {
  if (tc_is_complex(d)) return TC_KIND_COMPLEX;
  return tc_is_float(d) ? TC_KIND_FLOAT : d == TC_BOOL ? TC_KIND_BOOL : TC_KIND_INTEGER;
}

static inline bool tc_is_signed(tc_dtype d) { return d != TC_BOOL && tc_dtypes[d].digits < 8 * (int)tc_dtype_size(d); }
static inline const char *tc_dtype_name(tc_dtype d) { return tc_dtypes[d].name; }

/* Both give TC_NO_DTYPE where there is no such dtype. */
tc_dtype tc_dtype_named(const char *name);
tc_dtype tc_dtype_from_dlpack(int code, int bits);

/* For a message: the prefix, then "bool", "uint8", ... or "complex128". */
typedef struct tc_dtype_list {
  char s[320];
} tc_dtype_list;
tc_dtype_list tc_list_dtypes(const char *prefix);

/* The largest finite value of a float dtype. */
double tc_largest_float(tc_dtype d);
/* The dtype of the higher kind or, within one kind, the narrowest that holds every value of both. */
tc_dtype tc_promote(tc_dtype a, tc_dtype b);

static inline tc_scalar tc_integer(int64_t value) { return (tc_scalar){.kind = TC_KIND_INTEGER, .integer = value}; }
static inline tc_scalar tc_real(double value) { return (tc_scalar){.kind = TC_KIND_FLOAT, .real = value}; }
static inline tc_scalar tc_boolean(bool value) { return (tc_scalar){.kind = TC_KIND_BOOL, .integer = value}; }
static inline tc_scalar tc_complex_scalar(double real, double imag) {
  return (tc_scalar){.kind = TC_KIND_COMPLEX, .real = real, .imag = imag};
}
static inline double tc_scalar_real(tc_scalar s) { return s.kind >= TC_KIND_FLOAT ? s.real : (double)s.integer; }

/* Read and write one element in host memory. A write converts as a cast does (convert.h). */
tc_scalar tc_scalar_load(const void *element, tc_dtype d);
void tc_scalar_store(void *element, tc_dtype d, tc_scalar value);
/* Whether an integer dtype holds the value exactly. Floats and bool take any real value. */
bool tc_scalar_fits(tc_scalar value, tc_dtype d);
