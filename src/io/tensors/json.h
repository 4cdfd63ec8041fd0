/* Jansson's reader and writer, the same in every locale, with failures as ours. */
#pragma once

#include "io/file.h"

#include <jansson.h>

/* `what` names the text in a message about the file. The caller owns the value. */
json_t *tc_json_parse(const tc_input *in, const char *what, const char *text, size_t length);

/* A whole file, after any byte-order mark. An integer that int64 cannot hold is a real. The caller owns the value. */
json_t *tc_read_json(const tc_input *in);

/* With no spaces. The caller frees it. */
char *tc_json_text(tc_call *c, const json_t *value);
