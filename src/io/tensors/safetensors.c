/* A safetensors file is the length of its header in 8 bytes, the header, and the elements of each tensor, all with the
   low byte first. The header is a JSON object with the dtype, shape and range of bytes of each tensor under its name,
   and strings under "__metadata__". The ranges cover the rest of the file exactly. */
#include "io/tensors/safetensors.h"

#include "io/file_type.h"
#include "io/tensors/json.h"
#include "io/tensors/stored.h"
#include "io/tensors/tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keys of the metadata. */
#define VERSION_KEY "tocha.version"
#define TREE_KEY "tocha.tree"

/* These are only read. */
static const struct {
  const char *code;
  tc_dtype dtype;
  tc_encoding encoding;
} widened[] = {{"U16", TC_INT32, TC_AS_UINT16},
               {"U32", TC_INT64, TC_AS_UINT32},
               {"U64", TC_INT64, TC_AS_UINT64},
               {"F8_E4M3", TC_BFLOAT16, TC_AS_E4M3},
               {"F8_E5M2", TC_BFLOAT16, TC_AS_E5M2},
               {"F8_E4M3FNUZ", TC_BFLOAT16, TC_AS_E4M3_FNUZ},
               {"F8_E5M2FNUZ", TC_BFLOAT16, TC_AS_E5M2_FNUZ},
               {"F8_E8M0", TC_BFLOAT16, TC_AS_E8M0}};

typedef struct entry {
  const char *name;
  char code[16];
  tc_stored stored; /* with TC_NO_DTYPE for a code that tocha lacks, which matters only if it is to be read */
  int64_t begin, end;
  tc_ints shape;
} entry;

typedef struct header {
  const tc_input *in;
  int64_t data_start;
  json_t *metadata;
  json_t *names; /* an object whose keys are the entries' names */
  entry *entries;
  size_t count;
} header;

#define FAIL(in, ...) tc_fail_file((in)->call, (in)->path, __VA_ARGS__)
#define FAIL_ENTRY(in, e, format, ...) FAIL(in, "tensor \"%s\" " format, tc_quoted((e)->name).s, __VA_ARGS__)

/* False unless it is an array of at most TC_MAX_DIMS integers from 0 up. */
static bool to_counts(const json_t *array, tc_ints *counts) {
  if (!json_is_array(array) || json_array_size(array) > TC_MAX_DIMS) return false;
  counts->count = (int)json_array_size(array);
  for (int i = 0; i < counts->count; i++) {
    const json_t *item = json_array_get(array, (size_t)i);
    if (!json_is_integer(item) || (counts->at[i] = json_integer_value(item)) < 0) return false;
  }
  return true;
}

static tc_stored stored_as(const char *code) {
  for (tc_dtype d = 0; d < TC_DTYPE_COUNT; d++)
    if (strcmp(code, tc_dtypes[d].safetensors) == 0) return (tc_stored){.dtype = d};
  for (size_t i = 0; i < sizeof widened / sizeof *widened; i++)
    if (strcmp(code, widened[i].code) == 0)
      return (tc_stored){.dtype = widened[i].dtype, .encoding = widened[i].encoding};
  return (tc_stored){.dtype = TC_NO_DTYPE};
}

static bool read_entry(const tc_input *in, const json_t *description, entry *e) {
  tc_ints range;
  const char *code = json_string_value(json_object_get(description, "dtype"));
  if (!code) return FAIL_ENTRY(in, e, "has no %s", "dtype");
  *(char *)mempcpy(e->code, code, strnlen(code, sizeof e->code - 1)) = 0;
  e->stored = stored_as(code);
  if (!to_counts(json_object_get(description, "shape"), &e->shape))
    return FAIL_ENTRY(in, e, "needs a shape of at most %d integers from 0 up", TC_MAX_DIMS);
  if (!to_counts(json_object_get(description, "data_offsets"), &range) || range.count != 2 || range.at[0] > range.at[1])
    return FAIL_ENTRY(in, e, "needs %s of two integers from 0 up, in order", "data_offsets");
  e->begin = range.at[0];
  e->end = range.at[1];
  return e->stored.dtype == TC_NO_DTYPE || tc_stored_bytes(&e->shape, e->stored) == e->end - e->begin ||
         FAIL_ENTRY(in, e, "has %" PRId64 " bytes, which is not the size of %s of shape %s", e->end - e->begin, e->code,
                    tc_sizes_text(e->shape.count, e->shape.at).s);
}

static int by_range(const void *left, const void *right) {
  const entry *a = left, *b = right;
  return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

static bool check_ranges(const tc_input *in, const entry *entries, size_t count, int64_t available) {
  int64_t covered = 0;
  for (size_t i = 0; i < count; covered = entries[i++].end) {
    const entry *e = &entries[i];
    if (e->end > available)
      return FAIL(in, "the file is cut short: tensor \"%s\" ends at byte %" PRId64 " of the data, which have %" PRId64,
                  tc_quoted(e->name).s, e->end, available);
    if (e->begin < covered) return FAIL_ENTRY(in, e, "overlaps \"%s\"", tc_quoted(e[-1].name).s);
    if (e->begin > covered)
      return FAIL_ENTRY(in, e, "follows %" PRId64 " bytes that belong to no tensor", e->begin - covered);
  }
  return covered == available ||
         FAIL(in, "the file goes on for %" PRId64 " bytes after its tensors", available - covered);
}

static bool parse_header(header *h, int64_t offset, size_t length) {
  char *text = tc_malloc(h->in->call, length);
  if (text && tc_input_read_at(h->in, text, length, offset))
    h->names = tc_json_parse(h->in, "the header", text, length);
  free(text);
  if (!h->names) return false;
  if (!json_is_object(h->names)) return FAIL(h->in, "the header is not valid JSON for this format: '{' expected");
  h->metadata = json_incref(json_object_get(h->names, TC_METADATA));
  json_object_del(h->names, TC_METADATA);
  h->entries = tc_malloc(h->in->call, (json_object_size(h->names) + 1) * sizeof(entry));
  if (!h->entries) return false;
  for (void *item = json_object_iter(h->names); item; item = json_object_iter_next(h->names, item)) {
    entry *e = &h->entries[h->count++];
    e->name = json_object_iter_key(item);
    if (!read_entry(h->in, json_object_iter_value(item), e)) return false;
    /* A description is as large as a small tensor, which can have its memory. */
    json_object_iter_set_new(h->names, item, json_null());
  }
  return true;
}

/* Leaves the entries in the order of their data. */
static bool read_header(header *h) {
  const tc_input *in = h->in;
  uint64_t length = UINT64_MAX;
  if (in->size >= (int64_t)sizeof length && !tc_input_read_at(in, &length, sizeof length, 0)) return false;
  if (length > UINT32_MAX) return tc_fail_wrong_format(in, "not a safetensors file");
  char first = '{';
  if (in->size > (int64_t)sizeof length && !tc_input_read_at(in, &first, 1, sizeof length)) return false;
  if (length == 0 || !first || !strchr("{ \t\r\n", first)) return tc_fail_wrong_format(in, "not a safetensors file");
  if (length > TC_LONGEST_HEADER)
    return FAIL(in, "the header declares %" PRIu64 " bytes, and the limit is %d", length, TC_LONGEST_HEADER);
  h->data_start = (int64_t)(sizeof length + length);
  if (h->data_start > in->size)
    return FAIL(in, "the file is cut short: it ends inside its header of %" PRIu64 " bytes", length);
  if (!parse_header(h, sizeof length, length)) return false;
  if (h->count) qsort(h->entries, h->count, sizeof(entry), by_range);
  return check_ranges(in, h->entries, h->count, in->size - h->data_start);
}

static json_t *read_tree(const tc_input *in, const json_t *metadata, json_t *names) {
  const json_t *version = json_object_get(metadata, VERSION_KEY), *text = json_object_get(metadata, TREE_KEY);
  if (!version && !text) return NULL;
  if (json_is_string(version) && strcmp(json_string_value(version), TC_TREE_VERSION) != 0)
    return FAIL(in, "the checkpoint has version %s, and this tocha reads version " TC_TREE_VERSION "; use a newer one",
                tc_quoted(json_string_value(version)).s);
  if (!json_is_string(version) || !json_is_string(text))
    return FAIL(in, "the checkpoint is damaged: its metadata need the strings " VERSION_KEY " and " TREE_KEY);
  json_t *tree = tc_json_parse(in, "the checkpoint's " TREE_KEY, json_string_value(text), json_string_length(text));
  json_t *unclaimed = tree ? json_object() : NULL;
  if (tree && (!unclaimed || json_object_update(unclaimed, names) != 0)) tc_fail_memory(in->call);
  if (!in->call->failed) tc_check_tree(in, tree, unclaimed);
  json_decref(unclaimed);
  return tree;
}

/* The names of the tensors that go with the requested keys, as the keys of a new object. */
static json_t *requested_tensors(const header *h, const tc_request *request, json_t *tree) {
  if (!tree) return tc_check_keys(h->in, request, h->names) ? json_incref(request->keys) : NULL;
  json_t *names = json_object();
  if (!names || json_object_update(names, h->names) != 0)
    tc_fail_memory(h->in->call);
  else
    tc_prune_tree(h->in, tree, request, names);
  return names;
}

static tc_tensor *new_tensor(tc_call *c, const tc_ints *shape, tc_dtype dtype, const tc_request *request) {
  tc_tensor *t = tc_empty(c, request->lists ? 0 : shape->count, shape->at, dtype, request->device);
  return t && request->lists ? tc_alias_as(c, t, shape->count, shape->at, (int64_t[TC_MAX_DIMS]){0}, 0) : t;
}

/* Leaves an entry for each of the new tensors, and no other. */
static void make_tensors(header *h, const tc_request *request, tc_contents *contents) {
  tc_call *c = h->in->call;
  json_t *names = request->keys ? requested_tensors(h, request, contents->tree) : NULL;
  for (size_t i = 0; i < h->count && !c->failed; i++) {
    if (names && !json_object_get(names, h->entries[i].name)) continue;
    entry *e = memmove(&h->entries[contents->count], &h->entries[i], sizeof *e);
    tc_dtype dtype = tc_loaded_dtype(e->stored, request->float_dtype);
    if (dtype == TC_NO_DTYPE)
      FAIL_ENTRY(h->in, e, "has the dtype %s, which tocha lacks; {keys = ...} loads the rest", tc_quoted(e->code).s);
    else
      tc_contents_add(c, contents, e->name, new_tensor(c, &e->shape, dtype, request));
  }
  json_decref(names);
}

static bool read_converted(const header *h, const entry *e, tc_tensor *t) {
  char name[PATH_MAX + sizeof(tc_text) + sizeof ": tensor \"\""];
  (void)snprintf(name, sizeof name, "%s: tensor \"%s\"", h->in->path, tc_quoted(e->name).s);
  return tc_read_stored(h->in->call, name, t, e->stored, tc_read_next,
                        &(tc_file_position){h->in, h->data_start + e->begin});
}

/* Neighbours in the file that need no conversion are read together, straight into their tensors. */
static bool read_tensors(const header *h, size_t count, tc_tensor *const *tensors) {
  const entry *e = h->entries;
  for (size_t first = 0, next = 0; first < count; first = next) {
    while (next < count && !tc_needs_conversion(e[next].stored, tensors[next]) &&
           (next == first || e[next].begin == e[next - 1].end))
      next++;
    if (next > first) {
      if (!tc_read_consecutive(h->in, h->data_start + e[first].begin, false, next - first, tensors + first))
        return false;
    } else if (!read_converted(h, &e[first], tensors[next++])) {
      return false;
    }
  }
  return true;
}

bool tc_read_safetensors(const tc_input *in, const tc_request *request, tc_contents *contents) {
  header h = {.in = in};
  if (read_header(&h)) contents->tree = read_tree(in, h.metadata, h.names);
  if (!in->call->failed) make_tensors(&h, request, contents);
  json_decref(h.metadata);
  bool done = !in->call->failed && (request->lists || read_tensors(&h, contents->count, contents->tensors));
  free(h.entries);
  json_decref(h.names);
  return done;
}

static json_t *counts_as_json(int count, const int64_t *counts) {
  json_t *array = json_array();
  for (int i = 0; i < count; i++) {
    if (json_array_append_new(array, json_integer(counts[i])) == 0) continue;
    json_decref(array);
    return NULL;
  }
  return array;
}

/* Takes over the value. A NULL in any place is an allocation that failed. */
static bool set(tc_call *c, json_t *object, const char *key, json_t *value) {
  return json_object_set_new_nocheck(object, key, value) == 0 || tc_fail_memory(c);
}

static json_t *new_member(tc_call *c, json_t *object, const char *key) {
  json_t *member = json_object();
  return set(c, object, key, member) ? member : NULL;
}

/* Hugging Face's loaders ask for the "format". */
static bool describe_metadata(tc_call *c, json_t *object, const json_t *tree) {
  json_t *metadata = new_member(c, object, TC_METADATA);
  if (!set(c, metadata, "format", json_string("pt")) || !tree) return !c->failed;
  char *text = tc_json_text(c, tree);
  bool done = text && set(c, metadata, VERSION_KEY, json_string(TC_TREE_VERSION)) &&
              set(c, metadata, TREE_KEY, json_string_nocheck(text));
  free(text);
  return done;
}

/* Tensors are laid out as by the safetensors package: int64 first, then from wide to narrow, so that all are aligned.
 */
static size_t precedence(tc_dtype d) {
  return d == TC_INT64 ? SIZE_MAX : tc_dtype_size(d) * TC_DTYPE_COUNT + (size_t)d;
}

static tc_dtype laid_out_after(tc_dtype previous) {
  tc_dtype next = TC_NO_DTYPE;
  for (tc_dtype d = 0; d < TC_DTYPE_COUNT; d++)
    if (precedence(d) < precedence(previous) && (next == TC_NO_DTYPE || precedence(d) > precedence(next))) next = d;
  return next;
}

static bool describe_tensors(tc_call *c, json_t *object, const tc_contents *contents) {
  int64_t range[2] = {0, 0};
  for (tc_dtype d = TC_INT64; d != TC_NO_DTYPE; d = laid_out_after(d)) {
    for (size_t i = 0; i < contents->count; i++) {
      const tc_tensor *t = contents->tensors[i];
      if (t->dtype != d) continue;
      range[0] = range[1];
      range[1] += tc_bytes_of(t);
      json_t *description = new_member(c, object, contents->names[i]);
      if (!set(c, description, "dtype", json_string(tc_dtypes[d].safetensors)) ||
          !set(c, description, "shape", counts_as_json(t->ndim, t->shape)) ||
          !set(c, description, "data_offsets", counts_as_json(2, range)))
        return false;
    }
  }
  return true;
}

static bool write_header(tc_output *out, const tc_contents *contents) {
  tc_call *c = out->call;
  json_t *object = json_object();
  bool described = describe_metadata(c, object, contents->tree) && describe_tensors(c, object, contents);
  char *text = described ? tc_json_text(c, object) : NULL;
  json_decref(object);
  if (!text) return false;
  size_t length = strlen(text);
  uint64_t padded = (length + 7) / 8 * 8;
  if (padded > TC_LONGEST_HEADER) tc_fail_long_header(c, out->path);
  tc_output_write(out, &padded, sizeof padded);
  tc_output_write(out, text, length);
  free(text);
  return tc_output_write(out, "       ", padded - length);
}

bool tc_write_safetensors(tc_output *out, const tc_contents *contents) {
  if (!write_header(out, contents)) return false;
  for (tc_dtype d = TC_INT64; d != TC_NO_DTYPE; d = laid_out_after(d))
    for (size_t i = 0; i < contents->count; i++)
      if (contents->tensors[i]->dtype == d && !tc_write_elements(out, contents->tensors[i])) return false;
  return true;
}

void *tc_fail_long_header(tc_call *c, const char *path) {
  return tc_fail_file(c, path, "the names, numbers and strings pass the limit of %d bytes; keep long data in tensors",
                      TC_LONGEST_HEADER);
}
