/* NumPy's format for one array. */
#pragma once

#include "io/tensors/contents.h"
#include "io/tensors/stored.h"

tc_tensor *tc_read_npy(const tc_input *in, const tc_request *request);
/* Of any dtype but bfloat16. */
bool tc_write_npy(tc_output *out, tc_tensor *t);

/* The rest serves the members of an archive. */

typedef struct tc_npy_array {
  tc_stored stored;
  tc_ints shape;
  bool fortran_order;
} tc_npy_array;

/* Reads the header of `size` bytes in all, and checks that the elements fill the rest. Messages start with `name`. */
bool tc_npy_read_header(tc_call *c, const char *name, int64_t size, tc_byte_source *source, void *context,
                        tc_npy_array *array);
/* A new dense tensor, whose memory has the order of the file. */
tc_tensor *tc_npy_empty(tc_call *c, const tc_npy_array *array, const tc_request *request);

typedef struct tc_npy_header {
  size_t size;
  char bytes[512];
} tc_npy_header;

tc_npy_header tc_npy_header_for(const tc_tensor *t);
