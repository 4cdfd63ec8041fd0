/* Files for the formats: reading with errors that name the file, and writing that replaces a file whole or not at all.
   Each function gives false or NULL after a failure. */
#pragma once

#include "core/call.h"
#include "core/text.h"

#include <limits.h>

/* Fails with "path: fault". A long path loses its start, so that the fault fits in the message. */
void *tc_fail_file(tc_call *c, const char *path, const char *format, ...) __attribute__((format(printf, 3, 4), cold));

/* Text from a file, for a message: shortened and escaped. */
tc_text tc_quoted(const char *text);

/* Whether the path ends with `extension`, such as ".npy", in either case. */
bool tc_has_extension(const char *path, const char *extension);

typedef struct tc_input {
  tc_call *call;
  const char *path;
  int descriptor;
  int64_t size; /* -1 for a pipe or a device */
} tc_input;

/* Refuses a folder. After a success, the caller closes. */
bool tc_input_open(tc_input *in, tc_call *c, const char *path);
void tc_input_close(tc_input *in);
/* Exactly these bytes of a regular file, or "the file is cut short". It leaves the position alone. */
bool tc_input_read_at(const tc_input *in, void *target, size_t bytes, int64_t offset);
/* All that remains, then a zero byte that *bytes does not count. Fails past `limit` bytes. The caller frees it. */
char *tc_input_read_all(const tc_input *in, size_t limit, size_t *bytes);

enum { TC_MAX_DEFLATE_RATIO = 1032 };
/* A header may lie about its data's size. This is how much must be decompressed before the `declared` bytes are
   allocated: nothing if they are few or the `compressed` bytes could well hold them, or else an eighth. */
size_t tc_bytes_to_verify(size_t declared, size_t compressed);

/* The bytes go to a new file in the same folder, which takes the old one's name, permissions and owner once it is on
   the disk. A symbolic link is followed and kept. A pipe or a device is written to as it is. */
typedef struct tc_output {
  tc_call *call;
  const char *path;
  int descriptor;
  int folder;              /* -1 for a pipe or a device */
  char name[NAME_MAX + 1]; /* of the file to replace, in that folder */
  char temporary[32];      /* of the new file; empty while it has none */
  size_t buffered;
  char buffer[1 << 14];
} tc_output;

/* After a success, the caller commits. */
bool tc_output_begin(tc_output *out, tc_call *c, const char *path);
/* Small writes are buffered. Once the call has failed, for any reason, this does nothing and gives false. */
bool tc_output_write(tc_output *out, const void *source, size_t bytes);
/* As lseek: gives the new position, or fails with -1. */
int64_t tc_output_seek(tc_output *out, int64_t offset, int whence);
/* Leaves the old file in place if the call has failed, so `begin`, any writes and `commit` need no checks between them.
 */
bool tc_output_commit(tc_output *out);

/* Begins, writes and commits. */
bool tc_write_file(tc_call *c, const char *path, const void *source, size_t bytes);
