/* Reads one Lua value, at an absolute stack index, as one C value. `name` is what a message calls it.
   Each function gives false after a failure, and none raises or allocates in Lua. */
#pragma once

#include "binding/frame.h"

#define TC_GENERATOR_METATABLE "tocha.Generator"

typedef bool tc_reader(tc_frame *f, int index, const char *name, tc_argument *out);

/* A tensor is held by the call. An operand is a tensor, or a number or boolean that stands as one. */
tc_reader tc_read_tensor, tc_read_operand, tc_read_tensors;
/* Numbers may also be 0-d tensors. A position, or a dimension, comes out counted from 0, or negative as it was. */
tc_reader tc_read_number, tc_read_integer, tc_read_position;
/* A number that may be complex. */
tc_reader tc_read_scalar;
/* A sequence, or a lone value. Dimensions come out as positions do. */
tc_reader tc_read_sizes, tc_read_dims;
tc_reader tc_read_boolean, tc_read_string, tc_read_dtype, tc_read_generator;
/* "cuda" comes out as the current GPU. A GPU may also be given by its ordinal. */
tc_reader tc_read_device, tc_read_gpu;

/* Reads name[i], from the table at that index. */
bool tc_read_item(tc_frame *f, int table, lua_Integer i, const char *name, tc_reader *read, tc_argument *out);

/* The dimensions that argument `dims` names in argument `tensor`, as a mask: all of them when it names none.
   Fails with -1. */
int tc_reduced_dims(tc_frame *f, int tensor, int dims);

/* The place of optional string argument i among `names`, which end with NULL; 0 when it was left out. Fails with -1. */
int tc_choice(tc_frame *f, int i, const char *name, const char *const *names);

/* A device as it was written, which may be TC_CURRENT_GPU; TC_NO_DEVICE after a failure. */
tc_device tc_parse_device(tc_frame *f, int index, const char *name);

#define TC_DEVICE_FORMS "\"cpu\", \"cuda\" or \"cuda:N\" (N from 0)"

/* A Lua number or boolean; false, with no failure, for any other value. */
bool tc_to_scalar(lua_State *L, int index, tc_scalar *value);

/* The same for a complex number: a pair with the metatable core.complex. */
bool tc_to_complex(lua_State *L, int index, tc_scalar *value);

/* Whether the key at the top of the stack belongs in a sequence of that length: table.pack's n does. */
bool tc_is_sequence_key(lua_State *L, int table, lua_Integer length);
/* The length of a table that has no other keys, the options aside; fails, with -1, for any other. */
lua_Integer tc_sequence_length(tc_frame *f, int index, const char *name);

/* Lua passes on all the results of a call that comes last, so the positions of t:max(2) follow its values unasked.
   These two fail for that: at two stack indices, and at the end of the sequence at `table`. */
bool tc_check_no_spill(tc_frame *f, int values, int positions);
bool tc_check_no_spilled_item(tc_frame *f, int table, lua_Integer length);

/* The end of a message about a Lua boolean that stands where a mask was meant. */
#define TC_MASK_ADVICE "Lua's == and ~= give one boolean, so compare elementwise with :eq or :ne"

/* The value as a message shows it: "nil", "a table", "1.5", "the string "x"". */
tc_text tc_describe(tc_frame *f, int index);
/* Fails with "`name` must be `expected`, not ...". */
void *tc_fail_type(tc_frame *f, int index, const char *name, const char *expected);

/* Refuses a Lua boolean as either of two operands: in x * (t ~= 1), it stands where a mask was meant. */
bool tc_check_operands(tc_frame *f);
