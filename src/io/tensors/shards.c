/* Reads a sharded checkpoint. Its index is {"weight_map": {TENSOR: FILE, ...}}, and the files lie beside the index. */
#include "io/tensors/shards.h"

#include "io/tensors/json.h"
#include "io/tensors/safetensors.h"

#include <stdio.h>
#include <string.h>

#define FAIL(in, ...) tc_fail_file((in)->call, (in)->path, __VA_ARGS__)

/* NULL unless it names a safetensors file of the index's own folder. */
static const char *shard_name(const tc_input *index, const char *tensor, const json_t *value) {
  const char *name = json_string_value(value);
  if (!name || strlen(name) != json_string_length(value))
    return FAIL(index, "the shard of \"%s\" must be the name of a file", tc_quoted(tensor).s);
  if (strchr(name, '/'))
    return FAIL(index, "the shard \"%s\" must be in the index's own folder, and named without one", tc_quoted(name).s);
  if (!tc_has_extension(name, ".safetensors"))
    return FAIL(index, "the shard \"%s\" is not a .safetensors file, and only those are read", tc_quoted(name).s);
  return name;
}

/* Gives `shards` an object under each file's name, whose keys are the tensors to read from it. */
static bool group_by_shard(const tc_input *index, const tc_request *request, json_t *map, json_t *shards) {
  for (void *item = json_object_iter(map); item; item = json_object_iter_next(map, item)) {
    const char *tensor = json_object_iter_key(item), *name = shard_name(index, tensor, json_object_iter_value(item));
    if (!name) return false;
    if (!tc_is_requested(request, tensor)) continue;
    if (!json_object_get(shards, name)) json_object_set_new_nocheck(shards, name, json_object());
    if (json_object_set_new_nocheck(json_object_get(shards, name), tensor, json_null()) != 0)
      return tc_fail_memory(index->call);
  }
  return true;
}

static bool read_shard(const tc_input *index, const char *name, const tc_request *request, tc_contents *contents) {
  char path[PATH_MAX];
  const char *slash = strrchr(index->path, '/');
  if (snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - index->path) : 0, index->path, name) >= PATH_MAX)
    return FAIL(index, "the name of the shard \"%s\" is too long", tc_quoted(name).s);
  tc_input in;
  if (!tc_input_open(&in, index->call, path)) return false;
  tc_contents part = {0};
  if (tc_read_safetensors(&in, request, &part) && part.tree) FAIL(&in, "a shard must hold only tensors under names");
  for (size_t i = 0; i < part.count && !in.call->failed; i++)
    tc_contents_add(in.call, contents, part.names[i], part.tensors[i]);
  tc_contents_free(&part);
  tc_input_close(&in);
  return !in.call->failed;
}

bool tc_read_shards(const tc_input *index, const tc_request *request, tc_contents *contents) {
  json_t *root = tc_read_json(index), *map = json_object_get(root, "weight_map"), *shards = json_object();
  if (root && !json_is_object(map))
    FAIL(index, "it has no \"weight_map\", so it is no checkpoint's index; tocha.io.read_json reads any JSON");
  bool done = !index->call->failed && tc_check_keys(index, request, map) && group_by_shard(index, request, map, shards);
  for (void *item = json_object_iter(shards); item && done; item = json_object_iter_next(shards, item)) {
    tc_request part = *request;
    part.keys = json_object_iter_value(item);
    done = read_shard(index, json_object_iter_key(item), &part, contents);
  }
  json_decref(shards);
  json_decref(root);
  return done;
}
