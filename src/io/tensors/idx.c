/* An IDX file is two zero bytes, a type code, the number of dimensions, a 32-bit size for each, and the elements.
   All numbers are big-endian. */
#include "io/tensors/idx.h"

#include "io/tensors/elements.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

typedef struct reader {
  tc_call *call;
  const char *path;
  gzFile file;
  int64_t file_bytes; /* -1 for a pipe or a device */
  tc_dtype dtype;
  tc_ints shape;
  size_t data_bytes;
} reader;

static bool fail(const reader *r, const char *fault) { return tc_fail_file(r->call, r->path, "%s", fault); }

static bool fail_size(const reader *r, const char *how) {
  return tc_fail_file(r->call, r->path, "the file %s the %s tensor of shape %s that its header declares", how,
                      tc_dtype_name(r->dtype), tc_sizes_text(r->shape.count, r->shape.at).s);
}

/* True when all the bytes came. The end of the data is not a failure here; anything else that stops it is. zlib may
   find a fault while it reads ahead, and report it only once. */
static bool read_bytes(const reader *r, void *target, size_t bytes) {
  size_t got = gzfread(target, 1, bytes, r->file);
  int system_error = errno, status = Z_OK;
  gzerror(r->file, &status);
  switch (status) {
  case Z_OK: return got == bytes;
  case Z_ERRNO: return fail(r, strerror(system_error));
  case Z_MEM_ERROR: return fail(r, "out of memory");
  case Z_BUF_ERROR: return fail(r, "the gzip data are cut short");
  default: return fail(r, "the gzip data are damaged");
  }
}

static tc_dtype dtype_of_code(uint8_t code) {
  switch (code) {
  case 0x08: return TC_UINT8;
  case 0x09: return TC_INT8;
  case 0x0b: return TC_INT16;
  case 0x0c: return TC_INT32;
  case 0x0d: return TC_FLOAT32;
  case 0x0e: return TC_FLOAT64;
  default: return TC_NO_DTYPE;
  }
}

static bool read_sizes(reader *r) {
  for (int d = 0; d < r->shape.count; d++) {
    uint8_t b[4];
    if (!read_bytes(r, b, sizeof b)) return fail(r, "the file ends inside its header");
    r->shape.at[d] = (int64_t)b[0] << 24 | b[1] << 16 | b[2] << 8 | b[3];
  }
  int64_t bytes = tc_bytes_declared(&r->shape, r->dtype);
  r->data_bytes = (size_t)bytes;
  return bytes >= 0 || fail_size(r, "cannot hold");
}

static bool read_header(reader *r) {
  uint8_t magic[4];
  if (!read_bytes(r, magic, sizeof magic)) return fail(r, "not an IDX file: it is shorter than a header");
  if (magic[0] == 0x1f && magic[1] == 0x8b) return fail(r, "the file was compressed twice; gunzip it once");
  if (magic[0] != 0 || magic[1] != 0) return fail(r, "not an IDX file: it does not start with two zero bytes");
  r->dtype = dtype_of_code(magic[2]);
  if (r->dtype == TC_NO_DTYPE) return fail(r, "not an IDX file: its third byte names no element type");
  if (magic[3] > TC_MAX_DIMS) return fail(r, "the header declares more than the 16 dimensions that a tensor can have");
  r->shape.count = magic[3];
  return read_sizes(r);
}

static bool could_hold_data(const reader *r) {
  if (r->file_bytes < 0) return true;
  size_t min_bytes = gzdirect(r->file) ? r->data_bytes : r->data_bytes / TC_MAX_DEFLATE_RATIO;
  return min_bytes <= (size_t)r->file_bytes;
}

/* Reads enough of the data to justify allocating all of it. The caller frees *start. */
static bool read_start(const reader *r, char **start, size_t *bytes) {
  size_t goal = tc_bytes_to_verify(r->data_bytes, r->file_bytes < 0 ? 0 : (size_t)r->file_bytes);
  while (*bytes < goal) {
    size_t next = *bytes ? *bytes * 8 : 1 << 20;
    if (next > goal) next = goal;
    char *grown = tc_realloc(r->call, *start, next);
    if (!grown) return false;
    *start = grown;
    if (!read_bytes(r, grown + *bytes, next - *bytes)) return false;
    *bytes = next;
  }
  return true;
}

static tc_tensor *read_data(const reader *r) {
  char *start = NULL;
  size_t have = 0;
  tc_tensor *t = NULL;
  if (could_hold_data(r) && read_start(r, &start, &have))
    t = tc_empty(r->call, r->shape.count, r->shape.at, r->dtype, TC_CPU);
  if (t && start) memcpy(tc_data(t), start, have);
  free(start);
  if (t && (have == r->data_bytes || read_bytes(r, tc_data(t) + have, r->data_bytes - have))) return t;
  fail_size(r, "is too short for");
  return NULL;
}

/* Reading past the data also makes zlib check a gzip file's checksum. */
static bool read_end(const reader *r) {
  char extra = 0;
  return read_bytes(r, &extra, 1) ? fail_size(r, "goes on after") : !r->call->failed;
}

tc_tensor *tc_read_idx(tc_call *c, const char *path) {
  tc_input in;
  if (!tc_input_open(&in, c, path)) return NULL;
  reader r = {.call = c, .path = path, .file = gzdopen(in.descriptor, "rb"), .file_bytes = in.size};
  if (!r.file) {
    tc_input_close(&in);
    return tc_fail_file(c, path, "out of memory");
  }
  gzbuffer(r.file, 1 << 17);
  tc_tensor *t = read_header(&r) ? read_data(&r) : NULL;
  bool whole = t && read_end(&r);
  gzclose(r.file);
  if (!whole) return NULL;
  tc_normalize_bytes(tc_data(t), r.data_bytes, t->dtype, true);
  return t;
}
