/* SHA-1 and SHA-256 (FIPS 180-4), by which the hub names its files. */
#pragma once

#include "core/call.h"

typedef enum tc_digest { TC_SHA1, TC_SHA256 } tc_digest;

/* The digest of a file, in hexadecimal. With `as_git_blob` it is that of git's header and the file. */
bool tc_digest_file(tc_call *c, const char *path, tc_digest kind, bool as_git_blob, char hex[65]);
