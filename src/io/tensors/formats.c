/* Sends a load or a save to the format that the path's extension names. */
#include "io/tensors/formats.h"

#include "io/file_type.h"
#include "io/tensors/elements.h"
#include "io/tensors/npy.h"
#include "io/tensors/npz.h"
#include "io/tensors/safetensors.h"
#include "io/tensors/shards.h"
#include "io/tensors/tree.h"

#define EXTENSIONS "the name must end in .safetensors, .npy or .npz"

/* Far more than any disk holds. Only expanded views can add up to it. */
#define MAX_BYTES (INT64_C(1) << 60)

typedef enum format { SAFETENSORS, NPY, NPZ, PYTORCH, UNKNOWN } format;

static format format_of(const char *path) {
  if (tc_has_extension(path, ".safetensors")) return SAFETENSORS;
  if (tc_has_extension(path, ".npy")) return NPY;
  if (tc_has_extension(path, ".npz")) return NPZ;
  return tc_has_extension(path, ".pt") || tc_has_extension(path, ".pth") ? PYTORCH : UNKNOWN;
}

static bool read_lone(const tc_input *in, const tc_request *request, tc_contents *contents) {
  if (request->keys) return tc_fail_file(in->call, in->path, "a .npy file holds one tensor, and has no keys");
  if (!tc_contents_add(in->call, contents, TC_LONE_TENSOR, tc_read_npy(in, request))) return false;
  contents->tree = tc_tree_tensor(TC_LONE_TENSOR);
  return contents->tree || tc_fail_memory(in->call);
}

static bool read_file(const tc_input *in, const tc_request *request, tc_contents *contents) {
  if (in->size < 0) return tc_fail_file(in->call, in->path, "a pipe or a device cannot be loaded; copy it to a file");
  if (tc_has_extension(in->path, ".json")) return tc_read_shards(in, request, contents);
  switch (format_of(in->path)) {
  case SAFETENSORS: return tc_read_safetensors(in, request, contents);
  case NPY: return read_lone(in, request, contents);
  case NPZ: return tc_read_npz(in, request, contents);
  case PYTORCH: return tc_fail_pytorch(in);
  default: return tc_fail_wrong_format(in, EXTENSIONS);
  }
}

static json_t *set_of_keys(tc_call *c, const tc_load_options *options) {
  json_t *keys = json_object();
  if (!keys) return tc_fail_memory(c);
  for (int64_t i = 0; i < options->key_count; i++)
    if (json_object_set_new_nocheck(keys, options->keys[i], json_null()) != 0) tc_fail_memory(c);
  return keys;
}

bool tc_load(tc_call *c, const char *path, const tc_load_options *options, tc_contents *contents) {
  tc_input in;
  if (!tc_input_open(&in, c, path)) return false;
  tc_request request = {options->device, options->float_dtype, options->keys ? set_of_keys(c, options) : NULL,
                        options->lists};
  bool done = !c->failed && read_file(&in, &request, contents);
  json_decref(request.keys);
  tc_input_close(&in);
  return done;
}

/* Why the format cannot hold the contents, or NULL. */
static const char *why_unsupported(format f, const tc_contents *contents, bool compress) {
  bool lone = contents->tree && tc_tree_open(contents->tree).kind == TC_TREE_TENSOR;
  if (f == PYTORCH) return "tocha writes no pickles; name it .safetensors, which safetensors.torch.load_file reads";
  if (f == UNKNOWN) return EXTENSIONS;
  if (compress && f != NPZ) return "only a .npz file can be compressed";
  if (f == NPY && !lone) return "a .npy file holds one tensor, not a table; use .npz or .safetensors";
  if (f == NPZ && lone) return "a .npz file holds named tensors, as in {x = t}; for one alone, use .npy";
  if (f == NPZ && contents->tree) return "a .npz file holds only tensors under names; for more, use .safetensors";
  int64_t bytes = 0;
  for (size_t i = 0; i < contents->count; i++) {
    if (f != SAFETENSORS && !tc_dtypes[contents->tensors[i]->dtype].npy)
      return "NumPy has no bfloat16; convert with :float(), or use .safetensors";
    if ((bytes += tc_bytes_of(contents->tensors[i])) > MAX_BYTES) return "the tensors are too large for any disk";
  }
  return NULL;
}

bool tc_save(tc_call *c, const char *path, const tc_contents *contents, bool compress) {
  format f = format_of(path);
  const char *why_not = why_unsupported(f, contents, compress);
  if (why_not) return tc_fail_file(c, path, "%s", why_not);
  tc_output out;
  if (!tc_output_begin(&out, c, path)) return false;
  if (f == SAFETENSORS) tc_write_safetensors(&out, contents);
  if (f == NPY) tc_write_npy(&out, contents->tensors[0]);
  if (f == NPZ) tc_write_npz(&out, contents, compress);
  return tc_output_commit(&out);
}
