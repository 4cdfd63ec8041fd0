#include "io/wrong_format.h"

#include <string.h>

void *tc_fail_pytorch(const tc_input *in) {
  return tc_fail_file(in->call, in->path,
                      "PyTorch's files are pickles, which can run code, so tocha does not read them. Convert a state "
                      "dict with: python -c \"import sys, torch, safetensors.torch as s; "
                      "d = torch.load(sys.argv[1], map_location='cpu', weights_only=True); "
                      "s.save_file({k: v.contiguous().clone() for k, v in d.items()}, sys.argv[2])\" "
                      "model.pt model.safetensors");
}

static const struct {
  const char *start, *verdict;
} signatures[] = {
    {"\x93NUMPY", "it is in NumPy's format, so name it .npy"},
    {"PK\3\4", "it is a zip archive; if NumPy wrote it, name it .npz"},
    {"\x1f\x8b", "it is compressed with gzip, so gunzip it"},
    {"version https://git-lfs", "it is a Git LFS pointer, so fetch the real file with `git lfs pull`"},
    {"<!", "it is a web page, which a failed download may have left"},
    {"<html", "it is a web page, which a failed download may have left"},
    {"\x89HDF", "it is an HDF5 file, which tocha does not read"},
    {"GGUF", "it is a GGUF file, which tocha does not read"},
};

/* torch.save writes a zip archive that starts with a pickle, or once wrote a pickle that starts with a long number. */
static bool is_from_pytorch(const char *start, size_t length) {
  if (start[0] == '\x80') return memmem(start, length, "\x8a\x0a\x6c\xfc\x9c\x46", 6) != NULL;
  return strncmp(start, "PK", 2) == 0 && memmem(start, length, "/data.pkl", strlen("/data.pkl"));
}

static const char *verdict_on(const char *start, size_t length) {
  if (length == 0) return "it is empty";
  if (length > 8 && start[7] == 0 && start[8] == '{') return "it is in the safetensors format, so name it .safetensors";
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    return "it is a Python pickle, which can run code; save its arrays with numpy.savez";
  for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
    if (strncmp(start, signatures[i].start, strlen(signatures[i].start)) == 0) return signatures[i].verdict;
  return NULL;
}

void *tc_fail_wrong_format(const tc_input *in, const char *fault) {
  char start[320] = {0};
  size_t length = in->size < (int64_t)sizeof start ? (size_t)in->size : sizeof start - 1;
  if (!tc_input_read_at(in, start, length, 0)) return NULL;
  if (is_from_pytorch(start, length)) return tc_fail_pytorch(in);
  const char *verdict = verdict_on(start, length);
  return tc_fail_file(in->call, in->path, "%s%s%s", fault, verdict ? ": " : "", verdict ? verdict : "");
}
