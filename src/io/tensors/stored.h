/* Elements as a file stores them, which may be of a type that no tensor has, and their way into a tensor. */
#pragma once

#include "io/tensors/elements.h"

typedef enum tc_encoding {
  TC_AS_DTYPE,
  TC_AS_UINT16,
  TC_AS_UINT32,
  TC_AS_UINT64,
  TC_AS_E4M3, /* the rest are floats of 8 bits, by their bits of exponent and of mantissa */
  TC_AS_E5M2,
  TC_AS_E4M3_FNUZ,
  TC_AS_E5M2_FNUZ,
  TC_AS_E8M0
} tc_encoding;

typedef struct tc_stored {
  tc_dtype dtype; /* that holds its values */
  tc_encoding encoding;
  bool swapped; /* the high byte comes first */
} tc_stored;

/* tc_bytes_declared, for what is stored. */
int64_t tc_stored_bytes(const tc_ints *shape, tc_stored stored);

/* The dtype that it is loaded in, when floats are to become `float_dtype`, which may be TC_NO_DTYPE. */
static inline tc_dtype tc_loaded_dtype(tc_stored stored, tc_dtype float_dtype) {
  return tc_is_float(stored.dtype) && float_dtype != TC_NO_DTYPE ? float_dtype : stored.dtype;
}

static inline bool tc_needs_conversion(tc_stored stored, const tc_tensor *t) {
  return stored.encoding != TC_AS_DTYPE || stored.dtype != t->dtype;
}

/* tc_read_elements, with a conversion a chunk at a time. A value that t's dtype cannot hold is an error, whose message
   starts with `name`. */
bool tc_read_stored(tc_call *c, const char *name, tc_tensor *t, tc_stored stored, tc_byte_source *source,
                    void *context);
