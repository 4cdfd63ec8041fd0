/* What a file's magic number says that it is, and errors for a file that is not what its reader expects. */
#pragma once

#include "io/file.h"

enum { TC_MAGIC_BYTES = 16 }; /* the longest magic number */

typedef enum tc_file_kind {
  TC_FILE_OTHER,
  TC_FILE_PNG,
  TC_FILE_JPEG,
  TC_FILE_PICTURE, /* in another format, which no other kind of file starts like */
  TC_FILE_GZIP,
  TC_FILE_ZIP,
  TC_FILE_WORKBOOK
} tc_file_kind;

typedef struct tc_file_type {
  const char *magic; /* a ? matches any byte */
  const char *name;  /* NULL for an unknown type */
  tc_file_kind kind;
  const char *load_advice; /* for one who gave such a file to tocha.load, or NULL */
} tc_file_type;

/* The type of a file that starts with these bytes. Never NULL. */
const tc_file_type *tc_file_type_of(const char *start, size_t size);

/* Fails with `fault`, followed by what the file's first bytes show it to be, and what to do about that. */
void *tc_fail_wrong_format(const tc_input *in, const char *fault);
/* Fails with how to convert a file of torch.save's. */
void *tc_fail_pytorch(const tc_input *in);
