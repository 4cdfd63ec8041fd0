/* JSON as Lua values, with tocha.io.null for null. */
#pragma once

#include "binding/frame.h"
#include "io/tensors/json.h"

/* Pushes one value and gives 1. */
int tc_return_json(tc_frame *f, const json_t *value);
