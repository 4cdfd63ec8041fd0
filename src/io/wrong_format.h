/* Errors for files that are something other than their reader expects. */
#ifndef TC_IO_WRONG_FORMAT_H
#define TC_IO_WRONG_FORMAT_H

#include "io/file.h"

/* Fails with `fault`, followed by what the file's first bytes show it to be, and what to do about that. */
void *tc_fail_wrong_format(const tc_input *in, const char *fault);
/* Fails with how to convert a file of torch.save's. */
void *tc_fail_pytorch(const tc_input *in);

#endif
