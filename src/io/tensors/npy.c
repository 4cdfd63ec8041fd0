/* A .npy file is a signature, two bytes of version, the length of the header (2 bytes in version 1, and 4 in versions
   2 and 3), the header, and the elements. The header is a Python literal:

     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "io/tensors/npy.h"

#include "io/file_type.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "\x93NUMPY"
#define NOT_NPY "not a .npy file"

enum {
  SIGNATURE_BYTES = sizeof SIGNATURE - 1,
  START_BYTES = SIGNATURE_BYTES + 2 + 2, /* before the header of version 1 */
  LONGEST_HEADER = 1 << 20,
  ALIGNMENT = 64,
  GROWTH_DIGITS = 21 /* NumPy leaves room for the first size to have these */
};

static const struct {
  const char *code;
  tc_dtype dtype;
  tc_encoding encoding;
} widened[] = {{"u2", TC_INT32, TC_AS_UINT16}, {"u4", TC_INT64, TC_AS_UINT32}, {"u8", TC_INT64, TC_AS_UINT64}};

static const struct {
  const char *kinds, *advice;
} lacking[] = {
    {"O", "holds Python objects as a pickle, which can run code; save arrays of numbers"},
    {"SUa", "holds text; save arrays of numbers"},
    {"V", "holds raw bytes, as NumPy saves bfloat16; convert with astype(\"float32\"), or use safetensors"},
    {"Mm", "holds dates or durations; convert with astype(\"int64\")"},
    {"c", "is a complex dtype that tocha lacks; convert with astype(\"complex128\")"},
    {"f", "is a float that tocha lacks; convert with astype(\"float64\")"},
};

typedef struct parser {
  tc_call *call;
  const char *name;
  char *at; /* in text that ends with a zero byte */
} parser;

#define FAIL(p, ...) tc_fail_file((p)->call, (p)->name, __VA_ARGS__)

static bool fail_syntax(const parser *p, const char *expected) {
  return FAIL(p, "the header is damaged: expected %s at \"%.20s\"", expected, tc_quoted(p->at).s);
}

static void skip_spaces(parser *p) { p->at += strspn(p->at, " \t\r\n"); }

static bool accept(parser *p, const char *word) {
  skip_spaces(p);
  bool found = strncmp(p->at, word, strlen(word)) == 0;
  if (found) p->at += strlen(word);
  return found;
}

static bool expect(parser *p, const char *word) { return accept(p, word) || fail_syntax(p, word); }

/* Ends the string in place. Python 2 may have put a u before it. */
static const char *parse_string(parser *p) {
  accept(p, "u");
  char *start = p->at + 1, *end = *p->at == '\'' || *p->at == '"' ? strchr(start, *p->at) : NULL;
  if (!end) {
    fail_syntax(p, "a string");
    return NULL;
  }
  *end = 0;
  p->at = end + 1;
  return start;
}

static bool parse_dtype(parser *p, tc_npy_array *array) {
  if (accept(p, "[") || accept(p, "("))
    return FAIL(p, "the array is structured, with named fields; save each field as an array of its own");
  const char *descr = parse_string(p);
  if (!descr) return false;
  const char *code = descr + (*descr && strchr("<>|=", *descr));
  array->stored = (tc_stored){.swapped = *descr == '>'};
  for (tc_dtype *dtype = &array->stored.dtype; *dtype < TC_DTYPE_COUNT; ++*dtype)
    if (tc_dtypes[*dtype].npy && strcmp(strcmp(code, "?") ? code : "b1", tc_dtypes[*dtype].npy) == 0) return true;
  for (size_t i = 0; i < sizeof widened / sizeof *widened; i++) {
    array->stored.dtype = widened[i].dtype;
    array->stored.encoding = widened[i].encoding;
    if (strcmp(code, widened[i].code) == 0) return true;
  }
  bool sized = *code && (code[1] >= '0' && code[1] <= '9');
  for (size_t i = 0; i < sizeof lacking / sizeof *lacking; i++)
    if ((sized || *code == 'O') && strchr(lacking[i].kinds, *code))
      return FAIL(p, "the dtype %s %s", tc_quoted(descr).s, lacking[i].advice);
  return FAIL(p, "the dtype \"%s\" is unknown", tc_quoted(descr).s);
}

static bool parse_order(parser *p, tc_npy_array *array) {
  array->fortran_order = accept(p, "True");
  return array->fortran_order || accept(p, "False") || fail_syntax(p, "True or False");
}

/* Python 2 may have put an L after it. */
static bool parse_size(parser *p, int64_t *size) {
  skip_spaces(p);
  size_t digits = strspn(p->at, "0123456789");
  if (digits == 0 || digits > 18) return fail_syntax(p, "a size");
  for (*size = 0; digits--;) *size = *size * 10 + (*p->at++ - '0');
  p->at += *p->at == 'L';
  return true;
}

static bool parse_shape(parser *p, tc_npy_array *array) {
  tc_ints *shape = &array->shape;
  if (!expect(p, "(")) return false;
  for (shape->count = 0; !accept(p, ")");) {
    if (shape->count == TC_MAX_DIMS)
      return FAIL(p, "the array has more than the %d dimensions that a tensor can have", TC_MAX_DIMS);
    if (!parse_size(p, &shape->at[shape->count++])) return false;
    if (!accept(p, ",")) return expect(p, ")");
  }
  return true;
}

static const struct {
  const char *key;
  bool (*parse)(parser *p, tc_npy_array *array);
} fields[] = {{"descr", parse_dtype}, {"fortran_order", parse_order}, {"shape", parse_shape}};

enum { FIELD_COUNT = sizeof fields / sizeof *fields };

static bool parse_field(parser *p, tc_npy_array *array, bool *seen) {
  const char *key = parse_string(p);
  if (!key) return false;
  for (int i = 0; i < FIELD_COUNT; i++) {
    if (seen[i] || strcmp(key, fields[i].key) != 0) continue;
    seen[i] = true;
    return expect(p, ":") && fields[i].parse(p, array);
  }
  return FAIL(p, "the header is damaged: the key \"%s\" is unknown or repeated", tc_quoted(key).s);
}

static bool parse_header(parser *p, tc_npy_array *array) {
  bool seen[FIELD_COUNT] = {0};
  if (!expect(p, "{")) return false;
  while (!accept(p, "}")) {
    if (!parse_field(p, array, seen)) return false;
    if (accept(p, ",")) continue;
    if (!expect(p, "}")) return false;
    break;
  }
  for (int i = 0; i < FIELD_COUNT; i++)
    if (!seen[i]) return FAIL(p, "the header is damaged: it has no \"%s\"", fields[i].key);
  skip_spaces(p);
  return !*p->at || fail_syntax(p, "its end");
}

static bool check_size(const parser *p, const tc_npy_array *array, int64_t available) {
  int64_t bytes = tc_stored_bytes(&array->shape, array->stored);
  if (bytes == available) return true;
  tc_text shape = tc_sizes_text(array->shape.count, array->shape.at);
  if (bytes < 0 || bytes > available)
    return FAIL(p, "the file is cut short: its %" PRId64 " bytes of data cannot hold an array of shape %s", available,
                shape.s);
  return FAIL(p, "the file goes on for %" PRId64 " bytes after its array of shape %s; for several, use numpy.savez",
              available - bytes, shape.s);
}

bool tc_npy_read_header(tc_call *c, const char *name, int64_t size, tc_byte_source *source, void *context,
                        tc_npy_array *array) {
  parser p = {.call = c, .name = name};
  uint8_t start[SIGNATURE_BYTES + 2] = {0};
  if (!source(context, start, size < (int64_t)sizeof start ? (size_t)size : sizeof start)) return false;
  if (memcmp(start, SIGNATURE, SIGNATURE_BYTES) != 0) return FAIL(&p, NOT_NPY);
  int major = start[SIGNATURE_BYTES], minor = start[SIGNATURE_BYTES + 1];
  uint32_t length = 0;
  size_t length_bytes = major == 1 ? 2 : 4;
  int64_t rest = size - (int64_t)(sizeof start + length_bytes);
  if (rest >= 0 && (major < 1 || major > 3 || minor != 0))
    return FAIL(&p, "the format has version %d.%d, and tocha reads 1.0, 2.0 and 3.0", major, minor);
  if (rest >= 0 && !source(context, &length, length_bytes)) return false;
  if (length > rest) return FAIL(&p, "the file is cut short: it ends inside its header");
  if (length > LONGEST_HEADER)
    return FAIL(&p, "the header has %" PRIu32 " bytes, and the limit is %d", length, LONGEST_HEADER);
  char *text = p.at = tc_malloc(c, (size_t)length + 1);
  if (!text) return false;
  text[length] = 0;
  bool valid = source(context, text, length) && parse_header(&p, array) && check_size(&p, array, rest - length);
  free(text);
  return valid;
}

tc_tensor *tc_npy_empty(tc_call *c, const tc_npy_array *array, const tc_request *request) {
  tc_dtype dtype = tc_loaded_dtype(array->stored, request->float_dtype);
  tc_tensor *t = tc_empty(c, array->shape.count, array->shape.at, dtype, request->device);
  for (int d = 0; t && t->numel && array->fortran_order && d < t->ndim; d++)
    t->stride[d] = d ? t->stride[d - 1] * t->shape[d - 1] : 1;
  return t;
}

tc_tensor *tc_read_npy(const tc_input *in, const tc_request *request) {
  char signature[SIGNATURE_BYTES] = {0};
  if (in->size >= SIGNATURE_BYTES && !tc_input_read_at(in, signature, sizeof signature, 0)) return NULL;
  if (memcmp(signature, SIGNATURE, sizeof signature) != 0) return tc_fail_wrong_format(in, NOT_NPY);
  tc_file_position cursor = {in, 0};
  tc_npy_array array = {0};
  if (!tc_npy_read_header(in->call, in->path, in->size, tc_read_next, &cursor, &array)) return NULL;
  tc_tensor *t = tc_npy_empty(in->call, &array, request);
  if (!t) return NULL;
  if (tc_needs_conversion(array.stored, t))
    return tc_read_stored(in->call, in->path, t, array.stored, tc_read_next, &cursor) ? t : NULL;
  return tc_read_consecutive(in, cursor.offset, array.stored.swapped, 1, &t) ? t : NULL;
}

#define APPEND(h, ...) ((h).size += (size_t)snprintf((h).bytes + (h).size, sizeof(h).bytes - (h).size, __VA_ARGS__))

/* Byte for byte as NumPy writes it. */
tc_npy_header tc_npy_header_for(const tc_tensor *t) {
  tc_npy_header h = {START_BYTES, SIGNATURE "\1"};
  APPEND(h, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", tc_dtype_size(t->dtype) == 1 ? '|' : '<',
         tc_dtypes[t->dtype].npy);
  for (int d = 0; d < t->ndim; d++) APPEND(h, "%s%" PRId64, d ? ", " : "", t->shape[d]);
  APPEND(h, "%s), }%*s", t->ndim == 1 ? "," : "",
         t->ndim ? GROWTH_DIGITS - snprintf(NULL, 0, "%" PRId64, t->shape[0]) : 0, "");
  APPEND(h, "%*s\n", (int)(ALIGNMENT - (h.size + 1) % ALIGNMENT), "");
  uint16_t length = (uint16_t)(h.size - START_BYTES);
  memcpy(h.bytes + START_BYTES - sizeof length, &length, sizeof length);
  return h;
}

bool tc_write_npy(tc_output *out, tc_tensor *t) {
  tc_npy_header header = tc_npy_header_for(t);
  return tc_output_write(out, header.bytes, header.size) && tc_write_elements(out, t);
}
