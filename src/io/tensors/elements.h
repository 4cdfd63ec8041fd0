/* A tensor's elements as the bytes of a file, in row-major order. They pass to and from a GPU, and out of a strided
   tensor, in chunks, so that there is never a second whole copy. */
#pragma once

#include "core/tensor.h"
#include "io/file.h"

static inline int64_t tc_bytes_of(const tc_tensor *t) { return t->numel * (int64_t)tc_dtype_size(t->dtype); }
/* The same for a shape that a file declares, with no negative size; -1 when no tensor can have it. */
int64_t tc_bytes_declared(const tc_ints *shape, tc_dtype dtype);

/* Turns around each group of `width` bytes. */
void tc_swap_bytes(void *data, size_t bytes, size_t width);
/* Makes elements of a file's bytes. `swapped` says that the high byte comes first. Any bool but 0 becomes 1. */
void tc_normalize_bytes(void *data, size_t bytes, tc_dtype dtype, bool swapped);

/* Gives exactly the next bytes, or fails. */
typedef bool tc_byte_source(void *context, void *target, size_t bytes);

/* A place in a regular file, and the source whose context it is. */
typedef struct tc_file_position {
  const tc_input *in;
  int64_t offset;
} tc_file_position;

tc_byte_source tc_read_next;

/* Each fills new dense tensors in the order of their memory, and normalizes their bytes. */
bool tc_read_elements(tc_call *c, tc_tensor *t, bool swapped, tc_byte_source *source, void *context);
/* For tensors on one device whose bytes follow one another in a regular file. */
bool tc_read_consecutive(const tc_input *in, int64_t offset, bool swapped, size_t count, tc_tensor *const *tensors);

/* Each chunk lasts until the next is asked for, and so does whatever else the call takes hold of meanwhile. */
typedef struct tc_chunks {
  tc_call *call;
  tc_tensor *tensor;
  tc_scope scope;
  int64_t done; /* elements, with this chunk */
  const char *bytes;
  size_t size;
} tc_chunks;

static inline tc_chunks tc_chunks_of(tc_call *c, tc_tensor *t) {
  return (tc_chunks){.call = c, .tensor = t, .scope = tc_scope_open(c)};
}
/* False at the end, and after a failure. */
bool tc_next_chunk(tc_chunks *p);

bool tc_write_elements(tc_output *out, tc_tensor *t);
