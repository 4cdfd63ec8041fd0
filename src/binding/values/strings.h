/* Strings from Lua tables. The call holds copies, because a finalizer may take a string out of its table. */
#pragma once

#include "binding/read.h"

const char *tc_kept_string(tc_call *c, const char *text);
tc_reader tc_read_kept_string;

/* A sequence, or a lone value, of what `read` makes a string of. NULL after a failure. */
const char **tc_read_strings(tc_frame *f, int index, const char *name, tc_reader *read, int64_t *count);
