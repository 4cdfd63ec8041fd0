/* Writes a .npz file. libzip writes an archive when it is closed: it pulls each member from a source, and writes
   through another. */
#include "io/tensors/npy.h"
#include "io/tensors/npz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zip.h>

enum { LEVEL = 6 /* zlib's default, and so NumPy's */, LONGEST_NAME = UINT16_MAX };

/* One member is open at a time. */
typedef struct writer {
  tc_output *out;
  time_t date;
  tc_npy_header header;
  tc_chunks chunks;
  const char *next;
  size_t left;
} writer;

typedef struct member {
  writer *writer;
  tc_tensor *tensor;
} member;

/* The call has the real cause. */
static zip_int64_t report_error(void *data, zip_uint64_t length) {
  zip_error_t error;
  zip_error_init_with_code(&error, ZIP_ER_INTERNAL);
  return zip_error_to_data(&error, data, length);
}

static zip_int64_t report_size(zip_stat_t *stat, int64_t size, time_t date) {
  zip_stat_init(stat);
  stat->size = (zip_uint64_t)size;
  stat->mtime = date;
  stat->valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
  return sizeof *stat;
}

static zip_int64_t read_next(writer *w, void *target, size_t max_bytes) {
  if (!w->left) {
    if (!tc_next_chunk(&w->chunks)) return w->out->call->failed ? -1 : 0;
    w->next = w->chunks.bytes;
    w->left = w->chunks.size;
  }
  if (max_bytes > w->left) max_bytes = w->left;
  memcpy(target, w->next, max_bytes);
  w->next += max_bytes;
  w->left -= max_bytes;
  return (zip_int64_t)max_bytes;
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command) {
  const member *m = context;
  writer *w = m->writer;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
  case ZIP_SOURCE_ERROR: return report_error(data, length);
  case ZIP_SOURCE_STAT:
    return report_size(data, (int64_t)tc_npy_header_for(m->tensor).size + tc_bytes_of(m->tensor), w->date);
  case ZIP_SOURCE_OPEN:
    w->header = tc_npy_header_for(m->tensor);
    w->chunks = tc_chunks_of(w->out->call, m->tensor);
    w->next = w->header.bytes;
    w->left = w->header.size;
    return 0;
  case ZIP_SOURCE_READ: return read_next(w, data, length);
  default: return 0;
  }
}

/* The archive has nothing to read, and whoever began the output commits or abandons it. */
static zip_int64_t serve_archive(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command) {
  static const char no_members[22] = "PK\5\6";
  tc_output *out = context;
  const zip_source_args_seek_t *seek = data;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_ERROR: return report_error(data, length);
  case ZIP_SOURCE_STAT: return report_size(data, 0, 0);
  case ZIP_SOURCE_WRITE: return tc_output_write(out, data, length) ? (zip_int64_t)length : -1;
  case ZIP_SOURCE_TELL_WRITE: return tc_output_seek(out, 0, SEEK_CUR);
  case ZIP_SOURCE_SEEK_WRITE: return tc_output_seek(out, seek->offset, seek->whence) < 0 ? -1 : 0;
  case ZIP_SOURCE_REMOVE: return tc_output_write(out, no_members, sizeof no_members) ? 0 : -1;
  default: return 0;
  }
}

/* Some of libzip's failed allocations leave no error. */
static bool fail_zip(const tc_output *out, zip_error_t *error) {
  if (tc_zip_out_of_memory(error) || zip_error_code_zip(error) == ZIP_ER_OK) return tc_fail_memory(out->call);
  return tc_fail_file(out->call, out->path, "%s", zip_error_strerror(error));
}

static zip_t *open_archive(tc_output *out) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_function_create(serve_archive, out, &error);
  zip_t *archive = source ? zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, &error) : NULL;
  if (!archive) {
    fail_zip(out, &error);
    zip_source_free(source);
  }
  zip_error_fini(&error);
  return archive;
}

/* Some unpackers follow a name from the root, from a drive or through "..", with either kind of slash. */
static bool leaves_folder(const char *name) {
  if (*name == '/' || *name == '\\' || (*name && name[1] == ':' && (name[2] == '/' || name[2] == '\\'))) return true;
  for (const char *slash = NULL; (slash = strpbrk(name, "/\\")); name = slash + 1)
    if (slash == name + 2 && name[0] == '.' && name[1] == '.') return true;
  return false;
}

static bool add_member(zip_t *archive, member *m, const char *name, bool compress) {
  tc_output *out = m->writer->out;
  size_t size = strlen(name) + sizeof ".npy";
  if (size - 1 > LONGEST_NAME)
    return tc_fail_file(out->call, out->path, "the name \"%s\" is too long for a zip archive", tc_quoted(name).s);
  if (leaves_folder(name))
    return tc_fail_file(out->call, out->path,
                        "the name \"%s\" would unpack outside the archive's folder; rename it, or use .safetensors",
                        tc_quoted(name).s);
  char *file_name = tc_malloc(out->call, size);
  if (!file_name) return false;
  (void)snprintf(file_name, size, "%s.npy", name);
  if (tc_is_zip_metadata(file_name))
    tc_fail_file(out->call, out->path, "the name \"%s\" is that of the Finder's notes, which are not loaded; rename it",
                 tc_quoted(name).s);
  zip_source_t *source = out->call->failed ? NULL : zip_source_function(archive, serve_member, m);
  zip_int64_t index = source ? zip_file_add(archive, file_name, source, ZIP_FL_ENC_UTF_8) : -1;
  free(file_name);
  if (index < 0) zip_source_free(source);
  return (index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                                 compress ? LEVEL : 0) == 0) ||
         fail_zip(out, zip_get_error(archive));
}

bool tc_write_npz(tc_output *out, const tc_contents *contents, bool compress) {
  tc_call *c = out->call;
  /* The first day that zip can express, as in NumPy's archives, so that equal tensors make equal files. */
  writer w = {.out = out, .date = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_isdst = -1})};
  member *members = tc_malloc(c, (contents->count + 1) * sizeof *members);
  zip_t *archive = members ? open_archive(out) : NULL;
  for (size_t i = 0; archive && i < contents->count && !c->failed; i++) {
    members[i] = (member){&w, contents->tensors[i]};
    add_member(archive, &members[i], contents->names[i], compress);
  }
  if (archive && (c->failed || zip_close(archive) != 0)) {
    fail_zip(out, zip_get_error(archive));
    zip_discard(archive);
  }
  free(members);
  return !c->failed;
}
