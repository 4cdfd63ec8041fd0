/* Element types, their promotion, and single values. */
#ifndef TC_CORE_DTYPE_H
#define TC_CORE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A bool element is a byte that holds 0 or 1. */
typedef enum tc_dtype {
  TC_NO_DTYPE = -1,
  TC_BOOL,
  TC_UINT8,
  TC_INT8,
  TC_INT16,
  TC_INT32,
  TC_INT64,
  TC_FLOAT16,
  TC_BFLOAT16,
  TC_FLOAT32,
  TC_FLOAT64,
  TC_DTYPE_COUNT
} tc_dtype;

typedef enum tc_kind { TC_KIND_BOOL, TC_KIND_INTEGER, TC_KIND_FLOAT } tc_kind;

/* A Lua boolean, integer or float, or one element. */
typedef struct tc_scalar {
  tc_kind kind;
  union {
    int64_t integer; /* for a bool too */
    double real;
  };
} tc_scalar;

/* Room for one element of any dtype. */
typedef union tc_element {
  uint8_t u8;
  int32_t i32;
  int64_t i64;
  float f32;
  double f64;
} tc_element;

static inline size_t tc_dtype_size(tc_dtype d) {
  static const uint8_t sizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[d];
}

static inline bool tc_is_float(tc_dtype d) { return d >= TC_FLOAT16; }

static inline tc_kind tc_dtype_kind(tc_dtype d) {
  return tc_is_float(d) ? TC_KIND_FLOAT : d == TC_BOOL ? TC_KIND_BOOL : TC_KIND_INTEGER;
}

/* What arithmetic on d is done in: uint8, int32, int64, float32 or float64. */
static inline tc_dtype tc_compute_dtype(tc_dtype d) {
  static const int8_t types[] = {TC_UINT8, TC_UINT8,   TC_INT32,   TC_INT32,   TC_INT32,
                                 TC_INT64, TC_FLOAT32, TC_FLOAT32, TC_FLOAT32, TC_FLOAT64};
  return (tc_dtype)types[d];
}

const char *tc_dtype_name(tc_dtype d);
/* TC_NO_DTYPE for an unknown name. */
tc_dtype tc_dtype_named(const char *name);
tc_dtype tc_promote(tc_dtype a, tc_dtype b);

static inline tc_scalar tc_integer(int64_t value) { return (tc_scalar){.kind = TC_KIND_INTEGER, .integer = value}; }
static inline tc_scalar tc_real(double value) { return (tc_scalar){.kind = TC_KIND_FLOAT, .real = value}; }
static inline tc_scalar tc_boolean(bool value) { return (tc_scalar){.kind = TC_KIND_BOOL, .integer = value}; }
static inline double tc_scalar_real(tc_scalar s) { return s.kind == TC_KIND_FLOAT ? s.real : (double)s.integer; }

/* Read and write one element in host memory. A write converts as a cast does (convert.h). */
tc_scalar tc_scalar_load(const void *element, tc_dtype d);
void tc_scalar_store(void *element, tc_dtype d, tc_scalar value);
/* Whether an integer dtype holds the value exactly. Floats and bool take any value. */
bool tc_scalar_fits(tc_scalar value, tc_dtype d);

#endif
