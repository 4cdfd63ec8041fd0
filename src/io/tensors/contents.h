/* What a file of tensors holds: tensors with names, and perhaps a tree that says how they nest (see tree.h). */
#pragma once

#include "core/tensor.h"
#include "io/file.h"

#include <jansson.h>

/* The name of a tensor that is in no table. */
#define TC_LONE_TENSOR "tensor"

/* Starts as zeros. The call holds the tensors. */
typedef struct tc_contents {
  json_t *tree;   /* NULL for a flat table of the tensors */
  json_t *places; /* from each name to its place in the arrays */
  size_t count, capacity;
  const char **names;
  tc_tensor **tensors;
} tc_contents;

/* Copies the name, which must be new. A tensor of NULL passes on a failure. */
bool tc_contents_add(tc_call *c, tc_contents *contents, const char *name, tc_tensor *t);
/* NULL when there is none. */
tc_tensor *tc_contents_find(const tc_contents *contents, const char *name);
void tc_contents_free(tc_contents *contents);

/* What a file's reader is asked for. */
typedef struct tc_request {
  tc_device device;
  tc_dtype float_dtype; /* or TC_NO_DTYPE, for the file's own */
  json_t *keys;         /* an object with the keys to read; NULL for all */
  bool lists; /* of safetensors alone: each tensor has its shape and dtype, but one element, which is not set */
} tc_request;

static inline bool tc_is_requested(const tc_request *request, const char *key) {
  return !request->keys || json_object_get(request->keys, key);
}
/* Fails unless each requested key is among those of the object `offered`. */
bool tc_check_keys(const tc_input *in, const tc_request *request, json_t *offered);
/* The first few keys of an object, in quotes, for a message. */
tc_text tc_keys_text(json_t *object);

/* For an allocation that failed inside a library. */
void *tc_fail_memory(tc_call *c);
