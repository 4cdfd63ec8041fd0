/* Files of tensors, in the format that the path's extension names. */
#pragma once

#include "io/tensors/contents.h"

typedef struct tc_load_options {
  tc_device device;
  tc_dtype float_dtype;    /* or TC_NO_DTYPE, for the file's own */
  const char *const *keys; /* or NULL, for all */
  int64_t key_count;
  bool lists; /* as in tc_request */
} tc_load_options;

/* The caller frees the contents, after a failure too. */
bool tc_load(tc_call *c, const char *path, const tc_load_options *options, tc_contents *contents);
bool tc_save(tc_call *c, const char *path, const tc_contents *contents, bool compress);
