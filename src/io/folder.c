#include "io/folder.h"

#include "io/file.h"

#include "core/memory.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A broken link counts as a file, so that reading it says what is wrong. */
static void describe(DIR *folder, const struct dirent *found, tc_entry *entry) {
  struct stat status = {0};
  bool is_folder =
      found->d_type != DT_REG && fstatat(dirfd(folder), found->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
  *entry = (tc_entry){.is_folder = is_folder, .device = status.st_dev, .inode = status.st_ino};
  (void)snprintf(entry->name, sizeof entry->name, "%s", found->d_name);
}

static bool read_entries(tc_call *c, const char *path, DIR *folder, tc_entry **entries, size_t *count) {
  for (size_t capacity = 0;;) {
    errno = 0;
    const struct dirent *found = readdir(folder);
    if (!found) return errno == 0 || tc_fail_file(c, path, "%s", strerror(errno));
    if (found->d_name[0] == '.' && found->d_name[1]) continue;
    if (*count == capacity) {
      capacity = 2 * capacity + 16;
      tc_entry *grown = tc_realloc(c, *entries, capacity * sizeof *grown);
      if (!grown) return false;
      *entries = grown;
    }
    describe(folder, found, *entries + (*count)++);
  }
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const tc_entry *)a)->name, ((const tc_entry *)b)->name);
}

bool tc_list_folder(tc_call *c, const char *path, tc_entry **entries, size_t *count) {
  *entries = NULL, *count = 0;
  DIR *folder = opendir(path);
  if (!folder) return tc_fail_file(c, path, "%s", strerror(errno));
  bool whole = read_entries(c, path, folder, entries, count);
  closedir(folder);
  if (whole && *entries) qsort(*entries, *count, sizeof **entries, by_name);
  return whole;
}
