/* NumPy's archive: a zip file with a member NAME.npy for each array. */
#pragma once

#include "io/file.h"
#include "io/tensors/contents.h"

bool tc_read_npz(const tc_input *in, const tc_request *request, tc_contents *contents);
/* Of contents with no tree. */
bool tc_write_npz(tc_output *out, const tc_contents *contents, bool compress);

/* Whether a member is what an archiver adds when arrays are zipped again: a folder, or the Finder's notes. */
bool tc_is_zip_metadata(const char *name);

/* Whether libzip's error is an allocation that failed. */
struct zip_error;
bool tc_zip_out_of_memory(const struct zip_error *error);
