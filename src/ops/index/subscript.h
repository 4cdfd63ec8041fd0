/* t[key] and t[key] = value. */
#pragma once

#include "core/tensor.h"

typedef enum tc_part_kind {
  TC_PART_POSITION,
  TC_PART_RANGE,
  TC_PART_ELLIPSIS,
  TC_PART_NEW_AXIS,
  TC_PART_TENSOR
} tc_part_kind;

/* Numbers are as Lua has them: counted from 1 or from the end, with `last` included. A position is in `first`, which
   is never 0; a step is at least 1. */
typedef struct tc_key_part {
  tc_part_kind kind;
  int64_t first, last, step;
  tc_tensor *tensor;
} tc_key_part;

typedef struct tc_key {
  int count;
  tc_key_part part[TC_MAX_DIMS + 1];
} tc_key;

/* Whether the key is one position for each dimension. */
bool tc_picks_element(const tc_tensor *t, const tc_key *key);
/* The element that such a key picks. */
bool tc_get_element(tc_call *c, const tc_tensor *t, const tc_key *key, tc_scalar *value);

tc_tensor *tc_index(tc_call *c, tc_tensor *t, const tc_key *key);
bool tc_assign(tc_call *c, tc_tensor *t, const tc_key *key, tc_tensor *value);
/* For a key that has a tensor: adds the value, as often as a position is repeated. */
bool tc_accumulate(tc_call *c, tc_tensor *t, const tc_key *key, tc_tensor *value);
