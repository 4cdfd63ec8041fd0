/* Reads the members of a .npz file with libzip. */
#include "io/file_type.h"
#include "io/tensors/npy.h"
#include "io/tensors/npz.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

typedef struct member {
  const tc_input *in;
  zip_t *archive;
  json_t *offered; /* an object with the keys of all the members */
  zip_stat_t stat;
  zip_file_t *file;
  char *key;                              /* its name, less the .npy */
  char label[PATH_MAX + sizeof(tc_text)]; /* what stands for the path in a message */
} member;

#define FAIL(m, ...) tc_fail_file((m)->in->call, (m)->label, __VA_ARGS__)

bool tc_zip_out_of_memory(const zip_error_t *error) {
  int system = zip_error_code_system(error), kind = zip_error_system_type(error);
  return zip_error_code_zip(error) == ZIP_ER_MEMORY || (kind == ZIP_ET_SYS && system == ENOMEM) ||
         (kind == ZIP_ET_ZLIB && system == Z_MEM_ERROR);
}

static bool fail_zip(tc_call *c, const char *name, zip_error_t *error) {
  if (tc_zip_out_of_memory(error)) return tc_fail_memory(c);
  return tc_fail_file(c, name, "the archive is damaged: %s", zip_error_strerror(error));
}

static bool open_member(member *m) {
  if (m->file) zip_fclose(m->file);
  m->file = zip_fopen_index(m->archive, m->stat.index, 0);
  return m->file || fail_zip(m->in->call, m->label, zip_get_error(m->archive));
}

static bool read_member(void *context, void *target, size_t bytes) {
  member *m = context;
  for (size_t done = 0; done < bytes;) {
    zip_int64_t got = zip_fread(m->file, (char *)target + done, bytes - done);
    if (got < 0) return fail_zip(m->in->call, m->label, zip_file_get_error(m->file));
    if (got == 0) return FAIL(m, "the archive is damaged: the member is shorter than it declares");
    done += (size_t)got;
  }
  return true;
}

/* Reading past the end also makes libzip check the checksum. */
static bool read_end(const member *m) {
  char extra = 0;
  zip_int64_t got = zip_fread(m->file, &extra, 1);
  if (got < 0) return fail_zip(m->in->call, m->label, zip_file_get_error(m->file));
  return got == 0 || FAIL(m, "the archive is damaged: the member is longer than it declares");
}

/* A member that expands a lot must first show that it has enough data to justify allocating for all of it. */
static bool verify_size(member *m) {
  size_t goal = tc_bytes_to_verify(m->stat.size, m->stat.comp_size);
  if (goal && !open_member(m)) return false;
  char discarded[1 << 14];
  for (size_t done = 0; done < goal; done += sizeof discarded)
    if (!read_member(m, discarded, sizeof discarded)) return false;
  return true;
}

/* Appends the other keys to the error about a member that is no array of numbers. */
static void *suggest_other_keys(const member *m) {
  tc_call *c = m->in->call;
  size_t length = strlen(c->message);
  json_object_del(m->offered, m->key);
  if (json_object_size(m->offered))
    (void)snprintf(c->message + length, sizeof c->message - length, "; {keys = {%s}} loads the rest",
                   tc_keys_text(m->offered).s);
  return NULL;
}

static tc_tensor *read_array(member *m, const tc_request *request) {
  tc_call *c = m->in->call;
  tc_npy_array array = {0};
  if (!verify_size(m) || !open_member(m)) return NULL;
  if (!tc_npy_read_header(c, m->label, (int64_t)m->stat.size, read_member, m, &array)) return suggest_other_keys(m);
  tc_tensor *t = tc_npy_empty(c, &array, request);
  return t && tc_read_stored(c, m->label, t, array.stored, read_member, m) && read_end(m) ? t : NULL;
}

bool tc_is_zip_metadata(const char *name) {
  return tc_has_extension(name, "/") || tc_has_extension(name, ".ds_store") ||
         (strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0 && strstr(name, "/._"));
}

static bool select_member(member *m, int64_t index) {
  if (zip_stat_index(m->archive, (zip_uint64_t)index, 0, &m->stat) != 0)
    return fail_zip(m->in->call, m->in->path, zip_get_error(m->archive));
  const char *name = m->stat.name;
  (void)snprintf(m->label, sizeof m->label, "%s: %s", m->in->path, tc_quoted(name).s);
  free(m->key);
  m->key = strndup(name, strlen(name) - (tc_has_extension(name, ".npy") ? strlen(".npy") : 0));
  return m->key || tc_fail_memory(m->in->call);
}

static bool is_requested(const member *m, const tc_request *request) {
  return !tc_is_zip_metadata(m->stat.name) && tc_is_requested(request, m->key);
}

static bool record_key(const member *m) {
  if (tc_has_extension(m->stat.name, "/data.pkl")) return tc_fail_pytorch(m->in);
  if (tc_is_zip_metadata(m->stat.name)) return true;
  if (json_object_get(m->offered, m->key)) return FAIL(m, "the archive has two arrays of this name");
  return json_object_set_new_nocheck(m->offered, m->key, json_null()) == 0 || tc_fail_memory(m->in->call);
}

/* `room` is what the members so far have left of the file. Members that share their bytes run out of it. */
static bool check_member(const member *m, uint64_t *room) {
  const zip_stat_t *s = &m->stat;
  if (s->encryption_method != ZIP_EM_NONE) return FAIL(m, "the member is encrypted; zip it again with no password");
  if (s->comp_method != ZIP_CM_STORE && s->comp_method != ZIP_CM_DEFLATE)
    return FAIL(m, "the member has compression method %d, not deflate; save it with numpy.savez_compressed",
                s->comp_method);
  if (s->comp_size > *room) return FAIL(m, "the archive is damaged: its members declare more bytes than it has");
  *room -= s->comp_size;
  return (s->comp_method == ZIP_CM_STORE ? s->size == s->comp_size : s->size / TC_MAX_DEFLATE_RATIO <= s->comp_size) ||
         FAIL(m, "the archive is damaged: %s cannot hold the %s that the member declares",
              tc_bytes_text(s->comp_size).s, tc_bytes_text(s->size).s);
}

/* Newer versions of libzip have a code of its own for an archive that starts well and has no directory. */
static bool lacks_directory(int code) {
#ifdef ZIP_ER_TRUNCATED_ZIP
  if (code == ZIP_ER_TRUNCATED_ZIP) return true;
#endif
  return code == ZIP_ER_NOZIP;
}

static void fail_to_open(const tc_input *in, zip_error_t *error) {
  char start[4] = {0};
  if (!lacks_directory(zip_error_code_zip(error)))
    fail_zip(in->call, in->path, error);
  else if (in->size >= 4 && tc_input_read_at(in, start, 4, 0) && memcmp(start, "PK\3\4", 4) == 0)
    tc_fail_file(in->call, in->path, "the file is cut short: the archive's directory, which comes last, is missing");
  else
    tc_fail_wrong_format(in, "not a .npz file");
}

/* libzip takes an empty file for an empty archive, and closes the stream that it is given. zip_fdopen would give only
   half of its error, and leave in errno what may be no system's error. */
static zip_t *open_archive(const tc_input *in) {
  if (in->size == 0) return tc_fail_wrong_format(in, "not a .npz file");
  int descriptor = fcntl(in->descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return tc_fail_file(in->call, in->path, "%s", strerror(errno));
  FILE *stream = fdopen(descriptor, "rb");
  if (!stream) {
    close(descriptor);
    return tc_fail_memory(in->call);
  }
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_filep_create(stream, 0, in->size, &error);
  if (!source) (void)fclose(stream);
  zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
  if (!archive) {
    fail_to_open(in, &error);
    zip_source_free(source);
  }
  zip_error_fini(&error);
  return archive;
}

static bool read_members(member *m, const tc_request *request, tc_contents *contents) {
  tc_call *c = m->in->call;
  int64_t count = zip_get_num_entries(m->archive, 0);
  uint64_t room = (uint64_t)m->in->size;
  for (int64_t i = 0; i < count; i++)
    if (!select_member(m, i) || !record_key(m) || (is_requested(m, request) && !check_member(m, &room))) return false;
  if (!tc_check_keys(m->in, request, m->offered)) return false;
  for (int64_t i = 0; i < count; i++) {
    if (!select_member(m, i)) return false;
    if (is_requested(m, request) && !tc_contents_add(c, contents, m->key, read_array(m, request))) return false;
  }
  return true;
}

bool tc_read_npz(const tc_input *in, const tc_request *request, tc_contents *contents) {
  member m = {.in = in, .archive = open_archive(in), .offered = json_object()};
  bool done = m.archive && read_members(&m, request, contents);
  json_decref(m.offered);
  free(m.key);
  if (m.file) zip_fclose(m.file);
  if (m.archive) zip_discard(m.archive);
  return done;
}
