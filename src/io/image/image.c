/* Picks an image's codec, and converts between its raster and the channels, dtype and orientation asked for. */
#include "io/image/image.h"

#include "backend/compute.h"
#include "io/file_type.h"
#include "io/image/raster.h"
#include "ops/basic/copy.h"
#include "ops/shape/repeat.h"
#include "ops/shape/views.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 1 << 30 };

typedef bool decoder(tc_decoding *d);

/* Only a regular file is opened, because opening a pipe would wait for its writer. */
bool tc_starts_as_image(tc_call *c, const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    return tc_fail_file(c, path, "%s; if it is a link, repair or remove it", strerror(errno));
  int descriptor = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return false;
  char start[TC_MAGIC_BYTES];
  ssize_t size = read(descriptor, start, sizeof start);
  close(descriptor);
  tc_file_kind kind = size > 0 ? tc_file_type_of(start, (size_t)size)->kind : TC_FILE_OTHER;
  return kind == TC_FILE_PNG || kind == TC_FILE_JPEG || kind == TC_FILE_PICTURE;
}

static decoder *decoder_for(const tc_input *in, const char *bytes, size_t size) {
  const tc_file_type *type = tc_file_type_of(bytes, size);
  if (type->kind == TC_FILE_PNG) return tc_decode_png;
  if (type->kind == TC_FILE_JPEG) return tc_decode_jpeg;
  if (type->name)
    tc_fail_file(in->call, in->path, "the file is %s, and only PNG and JPEG are read", type->name);
  else
    tc_fail_file(in->call, in->path, "the file %s", size ? "does not start as a PNG or a JPEG does" : "is empty");
  return NULL;
}

/* A file of another format may be huge, so its start is judged before the rest is read. */
static char *read_bytes(const tc_input *in, size_t *size) {
  char start[TC_MAGIC_BYTES];
  if (in->size > TC_MAGIC_BYTES &&
      !(tc_input_read_at(in, start, sizeof start, 0) && decoder_for(in, start, sizeof start)))
    return NULL;
  return tc_input_read_all(in, MAX_FILE_BYTES, size);
}

static bool decode_file(tc_decoding *d) {
  tc_input in;
  if (!tc_input_open(&in, d->call, d->path)) return false;
  char *bytes = read_bytes(&in, &d->size);
  tc_input_close(&in);
  d->bytes = (const uint8_t *)bytes;
  decoder *decode = bytes ? decoder_for(&in, bytes, d->size) : NULL;
  d->verified = decode && decode(d);
  bool done = d->verified && (!d->dry_run || decode(d));
  free(bytes);
  return done;
}

/* Whether the lower byte of every gray is 0, or that of every gray repeats the upper. */
static bool has_8_bit_grays(const tc_tensor *raster) {
  const uint8_t *gray = tc_raster_row(raster, 0);
  bool are_zero = true, repeat = true;
  for (int64_t i = 0; i < raster->numel; i += raster->shape[2]) {
    are_zero &= gray[i + 1] == 0;
    repeat &= gray[i + 1] == gray[i];
  }
  return are_zero || repeat;
}

/* A raster of 16 bits, as int32 or as its upper bytes. Gray of that depth is a measurement or a label as a rule. */
static tc_tensor *samples_of(const tc_decoding *d, tc_dtype dtype) {
  const tc_tensor *raster = d->raster;
  int64_t shape[] = {raster->shape[0], raster->shape[1], raster->shape[2] / 2};
  if (dtype == TC_NO_DTYPE && shape[2] < 3 && !has_8_bit_grays(raster)) {
    tc_fail_file(d->call, d->path,
                 "uint8 cannot hold its 16-bit grays; give {dtype = \"int32\"}, or {dtype = \"uint8\"} for their upper "
                 "8 bits");
    return NULL;
  }
  tc_tensor *samples = tc_empty(d->call, 3, shape, dtype == TC_INT32 ? TC_INT32 : TC_UINT8, TC_CPU);
  if (!samples) return NULL;
  const uint8_t *bytes = tc_raster_row(raster, 0);
  void *out = tc_data(samples);
  for (int64_t i = 0; i < samples->numel; i++, bytes += 2)
    if (dtype == TC_INT32)
      ((int32_t *)out)[i] = bytes[0] << 8 | bytes[1];
    else
      ((uint8_t *)out)[i] = bytes[0];
  return samples;
}

/* The luma of ITU-R BT.601, with weights of 16 bits. */
#define LUMA(rgb) ((19595U * (rgb)[0] + 38470U * (rgb)[1] + 7471U * (rgb)[2] + 0x8000) >> 16)

static tc_tensor *gray_of(tc_call *c, const tc_tensor *raster) {
  tc_tensor *gray = tc_empty(c, 3, (int64_t[]){1, raster->shape[0], raster->shape[1]}, raster->dtype, TC_CPU);
  if (!gray) return NULL;
  void *rgb = tc_data(raster), *out = tc_data(gray);
  int64_t count = gray->numel, step = raster->shape[2];
  if (raster->dtype == TC_UINT8)
    for (int64_t i = 0; i < count; i++) ((uint8_t *)out)[i] = (uint8_t)LUMA((uint8_t *)rgb + i * step);
  else
    for (int64_t i = 0; i < count; i++) ((uint32_t *)out)[i] = LUMA((uint32_t *)rgb + i * step);
  return gray;
}

static bool copy_planes(tc_call *c, tc_tensor *target, tc_tensor *source) {
  return target && source && tc_copy_elements(c, target, source);
}

static tc_tensor *planes_of(tc_call *c, tc_tensor *raster, int channels) {
  int64_t colours = raster->shape[2] < 3 ? 1 : 3;
  if (channels < colours) return gray_of(c, raster);
  tc_tensor *stored = tc_permute(c, raster, &(tc_ints){3, {2, 0, 1}});
  tc_tensor *out = tc_empty(c, 3, (int64_t[]){channels, raster->shape[0], raster->shape[1]}, raster->dtype, TC_CPU);
  int opaque = raster->dtype == TC_UINT8 ? UINT8_MAX : UINT16_MAX;
  copy_planes(c, tc_narrow(c, out, 0, 0, channels < 3 ? 1 : 3), tc_narrow(c, stored, 0, 0, colours));
  if (channels == 4)
    copy_planes(c, tc_select(c, out, 0, 3),
                raster->shape[2] > colours ? tc_select(c, stored, 0, colours) : tc_number(c, tc_integer(opaque)));
  return c->failed ? NULL : out;
}

static tc_tensor *upright(tc_call *c, tc_tensor *planes, int orientation) {
  /* The dimensions that are stored backwards, for orientations 1 to 8. From 5 on, rows are also columns. */
  static const tc_ints backwards[] = {
      [2] = {1, {2}}, [3] = {2, {1, 2}}, [4] = {1, {1}}, [6] = {1, {1}}, [7] = {2, {1, 2}}, [8] = {1, {2}}};
  if (backwards[orientation].count) planes = tc_flip(c, planes, &backwards[orientation]);
  return orientation < 5 ? planes : tc_contiguous(c, tc_transpose(c, planes, 1, 2));
}

tc_tensor *tc_read_image(tc_call *c, const char *path, int channels, tc_dtype dtype) {
  if (dtype != TC_NO_DTYPE && dtype != TC_UINT8 && dtype != TC_INT32)
    return tc_fail(c, "dtype must be uint8 or int32, not %s; convert the pixels afterwards", tc_dtype_name(dtype));
  tc_decoding d = {.call = c, .path = path};
  tc_scope scope = tc_scope_open(c);
  tc_tensor *samples = !decode_file(&d) ? NULL : d.has_16_bits ? samples_of(&d, dtype) : d.raster;
  tc_tensor *planes = samples ? planes_of(c, samples, channels) : NULL;
  if (planes && dtype == TC_INT32) planes = tc_cast(c, planes, dtype);
  return upright(c, tc_scope_close(c, scope, planes), d.orientation);
}

static bool check_pixels(tc_call *c, const tc_tensor *t) {
  int64_t channels = t->ndim == 3 ? t->shape[0] : t->ndim == 2;
  if (t->numel == 0 || (channels != 1 && channels != 3 && channels != 4))
    return tc_fail(
        c, "needs pixels of the shape {height, width}, or {channels, height, width} with 1, 3 or 4, not %s%s",
        tc_shape_text(t).s,
        t->numel && t->ndim == 3 && t->shape[2] <= 4 ? "; put the channels first with :permute(3, 1, 2)" : "");
  return t->dtype == TC_UINT8 ||
         tc_fail(c, "needs uint8 pixels, not %s; values from 0 to 1 take :mul(255):round():clamp(0, 255):byte()",
                 tc_dtype_name(t->dtype));
}

bool tc_write_image(tc_call *c, tc_tensor *t, const char *path) {
  bool png = tc_has_extension(path, ".png");
  if (!png && !tc_has_extension(path, ".jpg") && !tc_has_extension(path, ".jpeg"))
    return tc_fail_file(c, path, "the name must end with .png, .jpg or .jpeg");
  if (!check_pixels(c, t) || !tc_check_image_size(c, path, t->shape[t->ndim - 2], t->shape[t->ndim - 1])) return false;
  if (!png && t->ndim == 3 && t->shape[0] == 4)
    return tc_fail_file(c, path, "JPEG has no alpha channel; write a PNG, or the colours alone with t[{{1, 3}}]");
  tc_tensor *planes = t->ndim == 2 ? tc_unsqueeze(c, t, 0) : t;
  tc_tensor *raster = tc_on_host(c, tc_permute(c, planes, &(tc_ints){3, {1, 2, 0}}));
  tc_output out;
  if (!raster || !tc_output_begin(&out, c, path)) return false;
  (png ? tc_encode_png : tc_encode_jpeg)(raster, &out);
  return tc_output_commit(&out);
}
