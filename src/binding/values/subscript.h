/* The key of t[key], from Lua's stack. */
#pragma once

#include "binding/frame.h"
#include "ops/index/subscript.h"

bool tc_read_key(tc_frame *f, int index, tc_key *key);
