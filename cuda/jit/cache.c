/* The disk cache of compiled kernels. A file is named by its key's checksum. It holds the image, then the key, then
   the checksum of both. */
#include "cuda/jit/cache.h"

#include "cuda/runtime/installation.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { LARGEST_FILE = 64 << 20, LARGEST_CACHE = 256 << 20, SLACK = LARGEST_CACHE / 8 };

/* zlib's two 32-bit checksums side by side. */
uint64_t tc_gpu_checksum(uint64_t sum, const void *bytes, size_t size) {
  return (uint64_t)crc32_z(sum >> 32, bytes, size) << 32 | adler32_z(sum & UINT32_MAX, bytes, size);
}

static uint64_t file_checksum(const char *key, tc_image image) {
  return tc_gpu_checksum(tc_gpu_checksum(0, image.bytes, image.size), key, strlen(key));
}

static bool find_path(const char *key, char path[PATH_MAX]) {
  static const struct {
    const char *variable, *rest;
  } places[] = {{"TOCHA_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/tocha"}, {"HOME", "/.cache/tocha"}};
  for (size_t i = 0; i < sizeof places / sizeof places[0]; i++) {
    const char *folder = getenv(places[i].variable);
    if (!folder || !*folder) continue;
    uint64_t name = tc_gpu_checksum(0, key, strlen(key));
    return snprintf(path, PATH_MAX, "%s%s/%016" PRIx64 ".kernel", folder, places[i].rest, name) < PATH_MAX;
  }
  return false;
}

/* O_NONBLOCK keeps a pipe that has the file's name from hanging us. */
static tc_image read_file(const char *path) {
  tc_image whole = {0};
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return whole;
  struct stat status;
  if (fstat(file, &status) == 0 && status.st_size > 0 && status.st_size <= LARGEST_FILE)
    whole.bytes = malloc((size_t)status.st_size);
  if (whole.bytes && read(file, whole.bytes, (size_t)status.st_size) == status.st_size)
    whole.size = (size_t)status.st_size;
  futimens(file, NULL); /* its time is that of its last use */
  close(file);
  return whole;
}

bool tc_gpu_cache_read(const char *key, tc_image *image) {
  char path[PATH_MAX];
  if (!find_path(key, path)) return false;
  tc_image found = read_file(path);
  size_t length = strlen(key);
  if (found.size > length + sizeof(uint64_t)) {
    found.size -= length + sizeof(uint64_t);
    const char *trailer = found.bytes + found.size;
    uint64_t sum = file_checksum(key, found);
    if (memcmp(trailer, key, length) == 0 && memcmp(trailer + length, &sum, sizeof sum) == 0) {
      *image = found;
      return true;
    }
  }
  free(found.bytes);
  return false;
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

static bool write_all(int file, const void *bytes, size_t size) { return write(file, bytes, size) == (ssize_t)size; }

typedef struct entry {
  const char *path;
  time_t used;
  off_t size;
} entry;

static int newest_first(const void *a, const void *b) {
  time_t first = ((const entry *)a)->used, second = ((const entry *)b)->used;
  return (first < second) - (first > second);
}

/* Removes the kernels that have gone unused for longest, and drafts that were left behind, but no other file. */
static void prune(const char *folder) {
  glob_t found = {0};
  tc_gpu_add_matches(&found, folder, "/????????????????.kernel");
  tc_gpu_add_matches(&found, folder, "/????????????????.kernel.??????");
  entry *entries = calloc(found.gl_pathc + 1, sizeof *entries);
  size_t count = 0;
  for (size_t i = 0; entries && i < found.gl_pathc; i++) {
    struct stat status;
    if (stat(found.gl_pathv[i], &status) == 0)
      entries[count++] = (entry){found.gl_pathv[i], status.st_mtime, status.st_size};
  }
  if (entries) qsort(entries, count, sizeof *entries, newest_first);
  off_t kept = 0;
  for (size_t i = 0; i < count; i++)
    if ((kept += entries[i].size) > LARGEST_CACHE - SLACK) unlink(entries[i].path);
  free(entries);
  globfree(&found);
}

/* The rename makes a file appear whole, to other processes too. After a power cut the checksum has to tell. */
void tc_gpu_cache_write(const char *key, tc_image image) {
  char path[PATH_MAX], draft[PATH_MAX + 8];
  if (!find_path(key, path)) return;
  make_folders(path);
  snprintf(draft, sizeof draft, "%s.XXXXXX", path);
  int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return;
  uint64_t sum = file_checksum(key, image);
  bool written = write_all(file, image.bytes, image.size) && write_all(file, key, strlen(key)) &&
                 write_all(file, &sum, sizeof sum);
  if (close(file) != 0 || !written || rename(draft, path) != 0) unlink(draft);
  static atomic_size_t unchecked = SLACK; /* bytes written since the folder was pruned */
  unchecked += image.size + strlen(key);
  if (unchecked < SLACK) return;
  unchecked = 0;
  *strrchr(path, '/') = 0;
  prune(path);
}
