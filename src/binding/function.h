/* The binding's tables of functions: each entry has a name, a signature and a body. */
#pragma once

#include "binding/autocast.h"
#include "binding/read.h"

/* Pushes a function's results and gives their number, which counts for nothing after a failure. */
typedef int tc_body(tc_frame *f);

/* A signature lists `name:type`, with `?` after an optional one; those after `|` go by name alone, and those whose
   name starts with `_` by position alone. The types are in function.c; with none, a parameter is an operand.
   `-> ...` at the end says that the function does not usually give a new tensor.
   `~` at the start says that it can take deferred tensors (see backend/fusion.h), which it gets in a fused function.
   `@lower`, `@float32` and `@promote` say what autocast does to the tensors before them (see autocast.h), and
   `@cpu:lower` or `@cuda:lower` says so for one kind of device. They mean nothing in an in-place function.
   `@complex`, before any `->`, says that it takes complex tensors, operands and dtypes, which any other refuses. */
typedef struct tc_function {
  const char *name, *signature;
  tc_body *body;
  int variant;
} tc_function;

/* The entries for a function and for its in-place form. */
#define TC_WITH_IN_PLACE(name, ...)                                                                                    \
  {name, __VA_ARGS__}, { name "_", __VA_ARGS__ }

/* Pushes the Lua function for an entry, which must be static. */
void tc_push_function(lua_State *L, tc_module *module, const tc_function *function);
/* Sets each entry, up to one with no name, in the tables at two absolute indices; the second may be 0. */
void tc_register(lua_State *L, tc_module *module, const tc_function *functions, int first, int second);

typedef struct tc_parameter {
  char name[26];
  uint8_t type;
  bool optional;
} tc_parameter;

typedef struct tc_signature {
  uint8_t count, positional_count, required_count, leading_tensors;
  bool gives_tensor, in_place, takes_options, takes_complex, defers, casts;
  tc_cast_plan cast_plan;
  tc_parameter parameter[TC_MAX_PARAMETERS];
} tc_signature;

bool tc_parse_signature(tc_signature *signature, const tc_function *function);
/* Fills f->arg from the first `count` values on the stack. */
bool tc_read_arguments(tc_frame *f, const tc_signature *signature, int count);
