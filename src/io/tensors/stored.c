/* Widens and casts a file's elements while they are read. A chunk goes through small buffers on the host, so there is
   never a whole copy in the file's own type. */
#include "io/tensors/stored.h"

#include "backend/compute.h"
#include "portable/convert.h"

#include <math.h>
#include <string.h>

enum { CHUNK_ELEMENTS = 1 << 18 };

static size_t stored_size(tc_stored stored) {
  bool widens = stored.encoding != TC_AS_DTYPE && stored.encoding != TC_AS_UINT64;
  return tc_dtype_size(stored.dtype) / (widens ? 2 : 1);
}

int64_t tc_stored_bytes(const tc_ints *shape, tc_stored stored) {
  int64_t count = tc_bytes_declared(shape, TC_UINT8);
  return count < 0 || __builtin_mul_overflow(count, stored_size(stored), &count) ? -1 : count;
}

/* Only E5M2 has infinities. The FNUZ kinds have their NaN in the place of -0, and E8M0 is a bare exponent. */
static float float8_value(int bits, tc_encoding encoding) {
  if (encoding == TC_AS_E8M0) return bits == 0xff ? NAN : ldexpf(1, bits - 127);
  bool is_fnuz = encoding == TC_AS_E4M3_FNUZ || encoding == TC_AS_E5M2_FNUZ;
  int magnitude = bits & 0x7f, width = encoding == TC_AS_E4M3 || encoding == TC_AS_E4M3_FNUZ ? 3 : 2;
  if (is_fnuz ? bits == 0x80 : magnitude > (encoding == TC_AS_E4M3 ? 0x7e : 0x7c)) return NAN;
  int exponent = magnitude >> width, mantissa = magnitude & ((1 << width) - 1), bias = (1 << (6 - width)) - !is_fnuz;
  float value = exponent ? ldexpf((float)(mantissa + (1 << width)), exponent - bias - width)
                         : ldexpf((float)mantissa, 1 - bias - width);
  if (encoding == TC_AS_E5M2 && magnitude == 0x7c) value = INFINITY;
  return bits & 0x80 ? -value : value;
}

static void widen_float8(uint16_t *restrict wide, const uint8_t *restrict raw, int64_t count, tc_encoding encoding) {
  uint16_t table[256];
  for (int bits = 0; bits < 256; bits++) table[bits] = tc_to_bfloat16(float8_value(bits, encoding));
  for (int64_t i = 0; i < count; i++) wide[i] = table[raw[i]];
}

static bool check_signed(tc_call *c, const char *name, const uint64_t *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (values[i] > INT64_MAX)
      return tc_fail_file(c, name, "int64 cannot hold the uint64 %llu; save the array as float64, or its bits as int64",
                          (unsigned long long)values[i]);
  return true;
}

/* The next `count` elements, in the dtype that holds their values. */
static tc_tensor *read_chunk(tc_call *c, const char *name, int64_t count, tc_stored stored, tc_byte_source *source,
                             void *context) {
  size_t size = stored_size(stored), bytes = (size_t)count * size;
  tc_tensor *chunk = tc_empty(c, 1, &count, stored.dtype, TC_CPU);
  if (!chunk) return NULL;
  void *wide = tc_data(chunk), *raw = size == tc_dtype_size(stored.dtype) ? wide : tc_workspace(c, TC_CPU, bytes);
  if (!raw || !source(context, raw, bytes)) return NULL;
  if (stored.swapped) tc_swap_bytes(raw, bytes, size);
  switch (stored.encoding) {
  case TC_AS_DTYPE: break;
  case TC_AS_UINT16:
    for (int64_t i = 0; i < count; i++) ((int32_t *)wide)[i] = ((uint16_t *)raw)[i];
    break;
  case TC_AS_UINT32:
    for (int64_t i = 0; i < count; i++) ((int64_t *)wide)[i] = ((uint32_t *)raw)[i];
    break;
  case TC_AS_UINT64: return check_signed(c, name, raw, count) ? chunk : NULL;
  default: widen_float8(wide, raw, count, stored.encoding);
  }
  return chunk;
}

/* Of a tensor of halves or of float32. Blocks of a fixed length become vector code. */
static bool may_have_infinity(const tc_tensor *t) {
  enum { BLOCK = 64 };
  const float *singles = (const float *)tc_data(t);
  const uint16_t *halves = (const uint16_t *)tc_data(t);
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each narrow float dtype needs its test for infinity");
  uint16_t infinity = t->dtype == TC_FLOAT16 ? tc_to_float16(INFINITY) : tc_to_bfloat16(INFINITY);
  int found = t->numel < BLOCK;
  for (int64_t done = 0; done < t->numel && !found; done += BLOCK) {
    int64_t start = done + BLOCK <= t->numel ? done : t->numel - BLOCK;
    if (t->dtype == TC_FLOAT32)
      for (int i = 0; i < BLOCK; i++) found |= fabsf(singles[start + i]) == INFINITY;
    else
      for (int i = 0; i < BLOCK; i++) found |= (halves[start + i] & 0x7fff) == infinity;
  }
  return found;
}

static tc_scalar element_of(const tc_tensor *t, int64_t i) {
  return tc_scalar_load(tc_data(t) + (size_t)i * tc_dtype_size(t->dtype), t->dtype);
}

static tc_tensor *cast_chunk(tc_call *c, const char *name, tc_tensor *chunk, tc_dtype dtype) {
  tc_tensor *cast = tc_copy_of(c, chunk, dtype, TC_CPU, TC_LOGICAL_ORDER);
  bool narrows = tc_dtype_size(dtype) <= tc_dtype_size(chunk->dtype);
  if (!cast || !narrows || !may_have_infinity(cast)) return cast;
  for (int64_t i = 0; i < cast->numel; i++)
    if (isinf(element_of(cast, i).real) && !isinf(element_of(chunk, i).real))
      return tc_fail_file(c, name, "%s cannot hold %s; give {dtype = \"%s\"}, or leave it out with {keys = ...}",
                          tc_dtype_name(dtype), tc_scalar_text(element_of(chunk, i)).s, tc_dtype_name(chunk->dtype));
  return cast;
}

bool tc_read_stored(tc_call *c, const char *name, tc_tensor *t, tc_stored stored, tc_byte_source *source,
                    void *context) {
  if (!tc_needs_conversion(stored, t)) return tc_read_elements(c, t, stored.swapped, source, context);
  for (int64_t done = 0; done < t->numel && tc_may_go_on(c) && !c->failed; done += CHUNK_ELEMENTS) {
    tc_scope scope = tc_scope_open(c);
    int64_t count = t->numel - done < CHUNK_ELEMENTS ? t->numel - done : CHUNK_ELEMENTS;
    tc_tensor *chunk = read_chunk(c, name, count, stored, source, context);
    if (chunk && chunk->dtype != t->dtype) chunk = cast_chunk(c, name, chunk, t->dtype);
    tc_tensor *target = chunk ? tc_alias_as(c, t, 1, &count, (int64_t[]){1}, t->offset + done) : NULL;
    if (target) tc_copy_elements(c, target, chunk);
    tc_scope_close(c, scope, NULL);
  }
  return !c->failed;
}
