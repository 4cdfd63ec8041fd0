/* What a folder holds, which stock Lua cannot ask. */
#ifndef TC_IO_FOLDER_H
#define TC_IO_FOLDER_H

#include "core/call.h"

#include <limits.h>

typedef struct tc_entry {
  char name[NAME_MAX + 1];
  bool is_folder;         /* or a link to one */
  uint64_t device, inode; /* of a folder: the same by whatever links it is reached */
} tc_entry;

/* Sets *entries, which the caller frees even after a failure, to "." and all that is not hidden, sorted by bytes. */
bool tc_list_folder(tc_call *c, const char *path, tc_entry **entries, size_t *count);

#endif
