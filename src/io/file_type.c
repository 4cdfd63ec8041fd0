/* The table of magic numbers. */
#include "io/file_type.h"

#include <string.h>

void *tc_fail_pytorch(const tc_input *in) {
  return tc_fail_file(in->call, in->path,
                      "PyTorch's files are pickles, which can run code, so tocha does not read them. Convert a state "
                      "dict with: python -c \"import sys, torch, safetensors.torch as s; "
                      "d = torch.load(sys.argv[1], map_location='cpu', weights_only=True); "
                      "s.save_file({k: v.contiguous().clone() for k, v in d.items()}, sys.argv[2])\" "
                      "model.pt model.safetensors");
}

/* The first match counts, and the last entry matches any file. */
static const tc_file_type types[] = {
    {"\x89PNG", "PNG", .kind = TC_FILE_PNG},
    {"\xff\xd8\xff", "JPEG", .kind = TC_FILE_JPEG},
    {"RIFF????WEBP", "WebP", .kind = TC_FILE_PICTURE},
    {"GIF8?a", "GIF", .kind = TC_FILE_PICTURE},
    {"????ftypavi", "AVIF", .kind = TC_FILE_PICTURE},
    {"????ftyphe", "HEIC", .kind = TC_FILE_PICTURE},
    {"????ftypm?f1", "HEIF", .kind = TC_FILE_PICTURE},
    {"????ftyp", "a video or a raw photo", .kind = TC_FILE_OTHER},
    {"II*", "TIFF or a raw photo", .kind = TC_FILE_OTHER},
    {"MM?*", "TIFF or a raw photo", .kind = TC_FILE_OTHER},
    {"BM", "BMP", .kind = TC_FILE_OTHER},
    {"????jP  ", "JPEG 2000", .kind = TC_FILE_OTHER},
    {"????JXL ", "JPEG XL", .kind = TC_FILE_OTHER},
    {"\xff\x0a", "JPEG XL", .kind = TC_FILE_OTHER},
    {"8BPS", "a Photoshop document", .kind = TC_FILE_OTHER},
    {"P5", "PGM", .kind = TC_FILE_OTHER},
    {"P6", "PPM", .kind = TC_FILE_OTHER},
    {"%PDF", "PDF", .kind = TC_FILE_OTHER},
    {"<svg", "SVG", .kind = TC_FILE_OTHER},
    {"<!", "HTML, XML or SVG", .load_advice = "it is a web page, which a failed download may have left"},
    {"<html", "HTML", .load_advice = "it is a web page, which a failed download may have left"},
    {"<", "HTML, XML or SVG", .kind = TC_FILE_OTHER},
    {"version https://", "a Git LFS pointer",
     .load_advice = "it is a Git LFS pointer, so fetch the real file with `git lfs pull`"},
    {"\x93NUMPY", "a NumPy array", .load_advice = "it is in NumPy's format, so name it .npy"},
    {"PK\3\4", "a zip archive", .kind = TC_FILE_ZIP,
     .load_advice = "it is a zip archive; if NumPy wrote it, name it .npz"},
    {"\x1f\x8b", "compressed with gzip", .kind = TC_FILE_GZIP,
     .load_advice = "it is compressed with gzip, so gunzip it"},
    {"\xd0\xcf\x11\xe0", "an Office document", .kind = TC_FILE_WORKBOOK},
    {"\x89HDF", "HDF5", .load_advice = "it is an HDF5 file, which tocha does not read"},
    {"GGUF", "GGUF", .load_advice = "it is a GGUF file, which tocha does not read"},
    {"", NULL, .kind = TC_FILE_OTHER},
};

static bool matches(const char *magic, const char *start, size_t size) {
  for (size_t i = 0; magic[i]; i++)
    if (i == size || (magic[i] != '?' && magic[i] != start[i])) return false;
  return true;
}

const tc_file_type *tc_file_type_of(const char *start, size_t size) {
  const tc_file_type *type = types;
  while (!matches(type->magic, start, size)) type++;
  return type;
}

/* torch.save writes a zip archive that starts with a pickle, or once wrote a pickle that starts with a long number. */
static bool is_from_pytorch(const char *start, size_t length) {
  if (start[0] == '\x80') return memmem(start, length, "\x8a\x0a\x6c\xfc\x9c\x46", 6) != NULL;
  return strncmp(start, "PK", 2) == 0 && memmem(start, length, "/data.pkl", strlen("/data.pkl"));
}

static const char *advice_for(const char *start, size_t length) {
  if (length == 0) return "it is empty";
  if (length > 8 && start[7] == 0 && start[8] == '{') return "it is in the safetensors format, so name it .safetensors";
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    return "it is a Python pickle, which can run code; save its arrays with numpy.savez";
  return tc_file_type_of(start, length)->load_advice;
}

void *tc_fail_wrong_format(const tc_input *in, const char *fault) {
  char start[320] = {0};
  size_t length = in->size < (int64_t)sizeof start ? (size_t)in->size : sizeof start - 1;
  if (!tc_input_read_at(in, start, length, 0)) return NULL;
  if (is_from_pytorch(start, length)) return tc_fail_pytorch(in);
  const char *advice = advice_for(start, length);
  return tc_fail_file(in->call, in->path, "%s%s%s", fault, advice ? ": " : "", advice ? advice : "");
}
