/* Matches a call's arguments, by position and by name, to a function's signature (see tc_function). */
#ifndef TC_BINDING_ARGUMENTS_H
#define TC_BINDING_ARGUMENTS_H

#include "binding/frame.h"

typedef struct tc_parameter {
  char name[26];
  uint8_t type;
  bool optional;
} tc_parameter;

typedef struct tc_signature {
  uint8_t count, positional_count, required_count, leading_tensors;
  bool gives_tensor, in_place, takes_options, defers;
  tc_parameter parameter[TC_MAX_PARAMETERS];
} tc_signature;

bool tc_parse_signature(tc_signature *signature, const tc_function *function);

/* Fills f->arg from the first `count` values on the stack. */
bool tc_read_arguments(tc_frame *f, const tc_signature *signature, int count);

#endif
