/* Reading files with errors that name them, and atomic writing through a temporary file and a rename. */
#include "io/file.h"

#include "core/c_locale.h"
#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_PATH_SHOWN = 400, LONGEST_QUOTE = 160, MAX_LINKS = 40, NAMES_TO_TRY = 100, FIRST_READ = 1 << 16 };
enum { LONGEST_WRITE = 16 << 20 }; /* between two looks for Ctrl-C */

void *tc_fail_file(tc_call *c, const char *path, const char *format, ...) {
  char fault[sizeof c->message];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(fault, sizeof fault, format, arguments);
  va_end(arguments);
  size_t length = strlen(path), cut = length > LONGEST_PATH_SHOWN ? length - LONGEST_PATH_SHOWN : 0;
  char shown[LONGEST_PATH_SHOWN + TC_LONGEST_ESCAPE], *to = shown;
  for (const char *at = path + cut; *at && to < shown + LONGEST_PATH_SHOWN;) to += tc_escape(&at, path + length, to);
  return tc_fail(c, "%s%.*s: %s", cut ? "..." : "", (int)(to - shown), shown, fault);
}

tc_text tc_quoted(const char *text) { return tc_escaped_text(text, text + strlen(text), LONGEST_QUOTE); }

static bool fail_system(tc_call *c, const char *path, int error) {
  return tc_fail_file(c, path, "%s", strerror(error));
}

bool tc_has_extension(const char *path, const char *extension) {
  size_t length = strlen(path), wanted = strlen(extension);
  return length >= wanted && strcasecmp_l(path + length - wanted, extension, tc_c_locale()) == 0;
}

bool tc_input_open(tc_input *in, tc_call *c, const char *path) {
  *in = (tc_input){.call = c, .path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
  if (in->descriptor < 0) return fail_system(c, path, errno);
  struct stat status;
  int error = fstat(in->descriptor, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;
  if (error) {
    tc_input_close(in);
    return fail_system(c, path, error);
  }
  in->size = S_ISREG(status.st_mode) ? status.st_size : -1;
  return true;
}

void tc_input_close(tc_input *in) {
  if (in->descriptor >= 0) close(in->descriptor);
  in->descriptor = -1;
}

/* From the file's position when the offset is negative. */
static int64_t read_fully(const tc_input *in, char *target, size_t bytes, int64_t offset) {
  size_t done = 0;
  while (done < bytes) {
    if (!tc_may_go_on(in->call)) return -1;
    ssize_t got = offset < 0 ? read(in->descriptor, target + done, bytes - done)
                             : pread(in->descriptor, target + done, bytes - done, offset + (int64_t)done);
    if (got == 0) break;
    if (got > 0) {
      done += (size_t)got;
    } else if (errno != EINTR) {
      fail_system(in->call, in->path, errno);
      return -1;
    }
  }
  return (int64_t)done;
}

bool tc_input_read_at(const tc_input *in, void *target, size_t bytes, int64_t offset) {
  return read_fully(in, target, bytes, offset) == (int64_t)bytes ||
         tc_fail_file(in->call, in->path, "the file is cut short");
}

size_t tc_bytes_to_verify(size_t declared, size_t compressed) {
  enum { TRUSTED_BYTES = 1 << 20, TRUSTED_RATIO = 8 };
  return declared <= TRUSTED_BYTES || declared / TRUSTED_RATIO <= compressed ? 0 : declared / TRUSTED_RATIO;
}

static char *fail_too_large(const tc_input *in, size_t limit) {
  return tc_fail_file(in->call, in->path, "the file is larger than the limit of %s", tc_bytes_text(limit).s);
}

char *tc_input_read_all(const tc_input *in, size_t limit, size_t *bytes) {
  if (in->size > 0 && (size_t)in->size > limit) return fail_too_large(in, limit);
  char *all = NULL;
  *bytes = 0;
  for (size_t capacity = in->size > 0 ? (size_t)in->size + 1 : FIRST_READ; *bytes <= limit; capacity *= 2) {
    char *grown = tc_realloc(in->call, all, capacity);
    if (!grown) break;
    all = grown;
    int64_t got = read_fully(in, all + *bytes, capacity - *bytes, -1);
    if (got < 0) break;
    *bytes += (size_t)got;
    if (*bytes < capacity && *bytes <= limit) {
      all[*bytes] = 0;
      return all;
    }
  }
  free(all);
  return fail_too_large(in, limit);
}

static bool fail_output(const tc_output *out) { return fail_system(out->call, out->path, errno); }

/* Such a link stands for an open file, as /dev/stdout does, and the name that it holds is not ours to replace. */
static bool names_descriptor(const char *path) {
  return strncmp(path, "/proc/", strlen("/proc/")) == 0 || strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
}

/* Follows links in the last part of the path, even to a file that does not exist. Sets errno when it fails. */
static bool follow_links(const char *path, char target[PATH_MAX]) {
  errno = ENAMETOOLONG;
  if (snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX) return false;
  for (int links = 0; links < MAX_LINKS; links++) {
    char link[PATH_MAX];
    ssize_t length = names_descriptor(target) ? 0 : readlink(target, link, sizeof link);
    if (length <= 0) return true;
    const char *slash = strrchr(target, '/');
    size_t kept = slash && link[0] != '/' ? (size_t)(slash + 1 - target) : 0;
    errno = ENAMETOOLONG;
    if (kept + (size_t)length >= PATH_MAX) return false;
    memcpy(target + kept, link, (size_t)length);
    target[kept + (size_t)length] = 0;
  }
  errno = ELOOP;
  return false;
}

/* The folder is held open, so that a change of the working folder cannot part the two files. */
static bool open_folder(tc_output *out, char *target) {
  char *slash = strrchr(target, '/'), *name = slash ? slash + 1 : target;
  errno = *name ? ENAMETOOLONG : ENOENT;
  if (!*name || snprintf(out->name, sizeof out->name, "%s", name) > NAME_MAX) return false;
  *name = 0;
  out->folder = open(slash ? target : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
  return out->folder >= 0;
}

typedef struct short_path {
  char s[32];
} short_path;

static short_path path_of_descriptor(int descriptor) {
  short_path path;
  (void)snprintf(path.s, sizeof path.s, "/proc/self/fd/%d", descriptor);
  return path;
}

/* Gives an unused name to the open file, or to a new one when none is open. */
static bool name_temporary(tc_output *out, mode_t mode) {
  static atomic_uint count;
  for (int tries = 0; tries < NAMES_TO_TRY; tries++) {
    (void)snprintf(out->temporary, sizeof out->temporary, ".tocha-%x-%x.tmp", (unsigned)getpid(), count++);
    if (out->descriptor < 0) {
      out->descriptor = openat(out->folder, out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (out->descriptor >= 0) return true;
    } else if (!linkat(AT_FDCWD, path_of_descriptor(out->descriptor).s, out->folder, out->temporary,
                       AT_SYMLINK_FOLLOW)) {
      return true;
    }
    if (errno != EEXIST) break;
  }
  out->temporary[0] = 0;
  return false;
}

/* A file with no name leaves nothing behind a kill. Not every file system has them, and naming one takes /proc. */
static bool create_temporary(tc_output *out, mode_t mode) {
  if (access(path_of_descriptor(out->folder).s, F_OK) == 0)
    out->descriptor = openat(out->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  return out->descriptor >= 0 || name_temporary(out, mode);
}

/* Only root may give a file away, and some file systems have no permissions: neither stops a save. The old group's
   rights never pass to another group. */
static void inherit(int descriptor, const struct stat *old) {
  bool same_group = !fchown(descriptor, old->st_uid, old->st_gid) || !fchown(descriptor, (uid_t)-1, old->st_gid);
  (void)fchmod(descriptor, old->st_mode & (same_group ? 0777 : 0707));
}

/* A file that is opened again has a position of its own, so what the program prints next would overwrite it. A socket
   cannot be opened again. What has been printed so far goes first. */
static int open_in_place(const char *target, const struct stat *status) {
  if (names_descriptor(target)) {
    (void)fflush(stdout);
    int descriptor = (int)strtol(strrchr(target, '/') + 1, NULL, 10);
    struct stat own;
    bool is_own = fstat(descriptor, &own) == 0 && own.st_dev == status->st_dev && own.st_ino == status->st_ino;
    if (is_own && (S_ISSOCK(own.st_mode) || (S_ISREG(own.st_mode) && lseek(descriptor, 0, SEEK_END) >= 0)))
      return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  }
  return open(target, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

static bool open_output(tc_output *out) {
  char target[PATH_MAX];
  struct stat old;
  if (!follow_links(out->path, target)) return fail_output(out);
  bool exists = stat(target, &old) == 0;
  if (!exists && errno != ENOENT) return fail_output(out);
  if (exists && (!S_ISREG(old.st_mode) || names_descriptor(target))) {
    out->descriptor = open_in_place(target, &old);
    return out->descriptor >= 0 || fail_output(out);
  }
  /* A rename would replace even a file that its owner has protected. */
  if (exists && faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0) return fail_output(out);
  if (!open_folder(out, target)) return fail_output(out);
  if (!create_temporary(out, exists ? 0600 : 0666))
    return tc_fail_file(out->call, out->path, "cannot create a file in its folder: %s", strerror(errno));
  if (exists) inherit(out->descriptor, &old);
  return true;
}

static void close_output(tc_output *out) {
  if (out->temporary[0]) unlinkat(out->folder, out->temporary, 0);
  if (out->descriptor >= 0) close(out->descriptor);
  if (out->folder >= 0) close(out->folder);
  out->descriptor = out->folder = -1;
  out->temporary[0] = 0;
}

bool tc_output_begin(tc_output *out, tc_call *c, const char *path) {
  out->call = c;
  out->path = path;
  out->descriptor = out->folder = -1;
  out->temporary[0] = 0;
  out->buffered = 0;
  if (!c->failed && open_output(out)) return true;
  close_output(out);
  return false;
}

static bool write_fully(const tc_output *out, const char *source, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    if (!tc_may_go_on(out->call)) return false;
    ssize_t written =
        write(out->descriptor, source + done, bytes - done < LONGEST_WRITE ? bytes - done : LONGEST_WRITE);
    if (written < 0 && errno != EINTR) return fail_output(out);
    if (written > 0) done += (size_t)written;
  }
  return true;
}

static bool flush(tc_output *out) {
  size_t bytes = out->buffered;
  out->buffered = 0;
  return !out->call->failed && write_fully(out, out->buffer, bytes);
}

bool tc_output_write(tc_output *out, const void *source, size_t bytes) {
  if (out->call->failed || (bytes > sizeof out->buffer - out->buffered && !flush(out))) return false;
  if (bytes >= sizeof out->buffer) return write_fully(out, source, bytes);
  if (bytes) memcpy(out->buffer + out->buffered, source, bytes);
  out->buffered += bytes;
  return true;
}

int64_t tc_output_seek(tc_output *out, int64_t offset, int whence) {
  if (!flush(out)) return -1;
  errno = ESPIPE;
  int64_t position = out->folder < 0 ? -1 : lseek(out->descriptor, offset, whence);
  if (position < 0) fail_output(out);
  return position;
}

/* EINVAL says that the file system has nothing to flush. */
static bool synchronize(int descriptor) {
  int status = 0;
  while ((status = fsync(descriptor)) != 0 && errno == EINTR) continue;
  return status == 0 || errno == EINVAL;
}

/* The data reach the disk before the name does, or a power cut could leave the name on an empty file. */
static bool replace(tc_output *out) {
  if (!synchronize(out->descriptor) || (!out->temporary[0] && !name_temporary(out, 0)) ||
      renameat(out->folder, out->temporary, out->folder, out->name) != 0)
    return fail_output(out);
  out->temporary[0] = 0;
  /* The new file is in place, so a folder that cannot be flushed is no failure. */
  int folder = openat(out->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    (void)synchronize(folder);
    close(folder);
  }
  return true;
}

bool tc_output_commit(tc_output *out) {
  bool done = flush(out) && (out->folder < 0 || replace(out));
  close_output(out);
  return done;
}

bool tc_write_file(tc_call *c, const char *path, const void *source, size_t bytes) {
  tc_output out;
  if (!tc_output_begin(&out, c, path)) return false;
  tc_output_write(&out, source, bytes);
  return tc_output_commit(&out);
}
