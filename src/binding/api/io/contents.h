/* Lua values as the contents of a file, and back. Messages name `path`. */
#pragma once

#include "binding/frame.h"
#include "io/tensors/contents.h"

/* From a tensor or a table. The caller frees the contents, after a failure too. */
bool tc_read_contents(tc_frame *f, int index, const char *path, tc_contents *contents);
int tc_return_contents(tc_frame *f, const char *path, const tc_contents *contents);
