/* PNG, by libpng. Samples are taken as they are stored: gamma and colour profiles are not applied. */
#include "io/image/exif.h"
#include "io/image/raster.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

/* What libpng's callbacks get. */
typedef struct session {
  tc_call *call;
  const char *path, *fault;
  const uint8_t *next, *end;
  tc_output *out;
} session;

/* A callback that has a better message records it first. */
static void on_error(png_structp png, png_const_charp message) {
  const session *s = png_get_error_ptr(png);
  tc_fail_file(s->call, s->path, "%s (%s)", s->fault, message);
  png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

/* libpng goes on without some blocks, such as EXIF's. The call has failed all the same. */
static png_voidp allocate(png_structp png, png_alloc_size_t bytes) { return tc_malloc(png_get_mem_ptr(png), bytes); }

static void release(png_structp png, png_voidp block) {
  (void)png;
  free(block);
}

/* libpng allocates the length that a chunk declares before it reads the chunk. */
static bool has_bytes(png_structp png, const session *s, size_t count) {
  size_t left = (size_t)(s->end - s->next);
  return count <= left && !(png_get_io_state(png) & PNG_IO_CHUNK_HDR && png_get_uint_32(s->next) > left - count);
}

static void take_bytes(png_structp png, png_bytep target, size_t count) {
  session *s = png_get_io_ptr(png);
  if (!has_bytes(png, s, count)) {
    tc_fail_file(s->call, s->path, "the PNG data are cut short");
    png_longjmp(png, 1);
  }
  memcpy(target, s->next, count);
  s->next += count;
}

static void read_header(png_structp png, png_infop info, size_t file_bytes) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_chunk_malloc_max(png, file_bytes);
  png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  /* Text and profiles are passed over, and so never inflated. */
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
  png_read_info(png, info);
}

static void read_image(png_structp png, png_infop info, tc_decoding *d) {
  read_header(png, info, d->size);
  int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
  /* The next step allocates rows. */
  if (!tc_check_image_size(d->call, d->path, height, width)) return;
  int64_t stored_bytes = height * (int64_t)png_get_rowbytes(png, info);
  png_set_expand(png);
  d->has_16_bits = png_get_bit_depth(png, info) == 16;
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  int pixel_bytes = png_get_channels(png, info) * (d->has_16_bits ? 2 : 1);
  if (!tc_begin_raster(d, height, width, pixel_bytes, stored_bytes / TC_MAX_DEFLATE_RATIO)) return;
  for (int pass = 0; pass < passes; pass++)
    for (int64_t y = 0; y < height; y++) png_read_row(png, tc_raster_row(d->raster, y), NULL);

  /* EXIF may follow the pixels. */
  png_read_end(png, info);
  png_uint_32 size = 0;
  png_bytep exif = NULL;
  if (png_get_eXIf_1(png, info, &size, &exif)) d->orientation = tc_exif_orientation(exif, size);
}

static void put_bytes(png_structp png, png_bytep bytes, size_t count) {
  const session *s = png_get_io_ptr(png);
  if (!tc_output_write(s->out, bytes, count)) png_longjmp(png, 1);
}

static void flush_nothing(png_structp png) { (void)png; }

static void write_image(png_structp png, png_infop info, const tc_tensor *raster) {
  static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  png_set_IHDR(png, info, (png_uint_32)raster->shape[1], (png_uint_32)raster->shape[0], 8, types[raster->shape[2] - 1],
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  for (int64_t y = 0; y < raster->shape[0]; y++) png_write_row(png, tc_raster_row(raster, y));
  png_write_end(png, NULL);
}

/* The jumps land in these two, which own nothing. */
static void try_reading(png_structp png, png_infop info, tc_decoding *d) {
  if (!setjmp(png_jmpbuf(png))) read_image(png, info, d);
}

static void try_writing(png_structp png, png_infop info, const tc_tensor *raster) {
  if (!setjmp(png_jmpbuf(png))) write_image(png, info, raster);
}

static bool has_started(const session *s, png_const_infop info) {
  return info || tc_fail(s->call, "libpng does not start: it is not the version that tocha was built with");
}

bool tc_decode_png(tc_decoding *d) {
  session s = {.call = d->call,
               .path = d->path,
               .fault = "the PNG data are damaged",
               .next = d->bytes,
               .end = d->bytes + d->size};
  png_structp png =
      png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &s, on_error, on_warning, s.call, allocate, release);
  png_infop info = png_create_info_struct(png);
  if (has_started(&s, info)) {
    png_set_read_fn(png, &s, take_bytes);
    try_reading(png, info, d);
  }
  png_destroy_read_struct(&png, &info, NULL);
  return !s.call->failed;
}

bool tc_encode_png(const tc_tensor *raster, tc_output *out) {
  session s = {.call = out->call, .path = out->path, .fault = "the image cannot be a PNG", .out = out};
  png_structp png =
      png_create_write_struct_2(PNG_LIBPNG_VER_STRING, &s, on_error, on_warning, s.call, allocate, release);
  png_infop info = png_create_info_struct(png);
  if (has_started(&s, info)) {
    png_set_write_fn(png, &s, put_bytes, flush_nothing);
    try_writing(png, info, raster);
  }
  png_destroy_write_struct(&png, &info);
  return !s.call->failed;
}
