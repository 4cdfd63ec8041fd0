/* Nested values as JSON, which a checkpoint keeps beside its tensors. Version 1, which is read for ever:

     an integer, a finite float, a boolean, UTF-8 text   as JSON has them; a float has a point or an exponent
     any other float                                     {"float": "inf"}, or "-inf", "nan" or "-nan"
     any other string                                    {"bytes": "00ff"}
     a tensor                                            {"tensor": NAME}
     a table whose keys are 1 to n, or none              [VALUE, ...]
     any other table                                     {"table": [[KEY, VALUE], ...]}; no key is a table or tensor */
#pragma once

#include "io/tensors/contents.h"

#define TC_TREE_VERSION "1"

enum { TC_DEEPEST_TREE = 200 }; /* in tables */

typedef enum tc_tree_kind {
  TC_TREE_INVALID,
  TC_TREE_SCALAR,
  TC_TREE_TEXT,
  TC_TREE_BYTES,
  TC_TREE_TENSOR,
  TC_TREE_SEQUENCE,
  TC_TREE_TABLE
} tc_tree_kind;

typedef struct tc_tree_node {
  tc_tree_kind kind;
  tc_scalar scalar;
  const char *text; /* the text, the hexadecimal digits, or the tensor's name */
  size_t length;    /* of the text, or the number of bytes or of items */
  json_t *items;    /* values, or a table's pairs */
} tc_tree_node;

/* Looks at one level. */
tc_tree_node tc_tree_open(json_t *value);
/* Writes the node's `length` bytes. */
void tc_tree_bytes(const tc_tree_node *node, char *bytes);

/* Each gives a new reference, or NULL when memory is short. */
json_t *tc_tree_scalar(tc_scalar value);
json_t *tc_tree_string(const char *bytes, size_t length);
json_t *tc_tree_tensor(const char *name);
/* The caller adds the pairs to `items`. */
json_t *tc_tree_table(void);

/* Whether the whole tree is valid, and names once each of the tensors that are the keys of `unclaimed`.
   It removes those that it meets. */
bool tc_check_tree(const tc_input *in, json_t *tree, json_t *unclaimed);

/* Leaves only the requested keys in the outermost table of a valid tree, and removes from the object `tensors` the
   names of the tensors that go with the others. */
bool tc_prune_tree(const tc_input *in, json_t *tree, const tc_request *request, json_t *tensors);
