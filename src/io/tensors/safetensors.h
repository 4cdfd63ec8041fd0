/* The safetensors format. */
#pragma once

#include "io/file.h"
#include "io/tensors/contents.h"

/* No tensor can have this name. */
#define TC_METADATA "__metadata__"

enum { TC_LONGEST_HEADER = 100000000 }; /* the safetensors package's own limit */

/* The tree, if there is one, has been checked. */
bool tc_read_safetensors(const tc_input *in, const tc_request *request, tc_contents *contents);
bool tc_write_safetensors(tc_output *out, const tc_contents *contents);

/* For contents that would make a longer header. */
void *tc_fail_long_header(tc_call *c, const char *path);
