/* The key of t[key], from Lua's stack. */
#ifndef TC_BINDING_VALUES_SUBSCRIPT_H
#define TC_BINDING_VALUES_SUBSCRIPT_H

#include "binding/frame.h"
#include "ops/index/subscript.h"

bool tc_read_key(tc_frame *f, int index, tc_key *key);

#endif
