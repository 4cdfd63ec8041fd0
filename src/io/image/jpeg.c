/* JPEG, by libjpeg. Its default transform and upsampling give the pixels that Pillow and torchvision give. */
#include "io/image/exif.h"
#include "io/image/raster.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

/* This comes second: the numbers of its codes depend on the version that jpeglib.h defines. */
#include <jerror.h>

enum {
  MAX_SCANS = 100, /* each is a pass over the whole image, and may take only a few bytes; encoders write about 10 */
  QUALITY = 95
};

/* The client data of libjpeg's callbacks. */
typedef struct session {
  tc_call *call;
  const char *path, *fault;
  int orientation;
  bool ran_out; /* of bytes, before the end marker */
  tc_output *out;
  JOCTET buffer[1 << 14];
  struct jpeg_error_mgr errors;
  jmp_buf escape;
} session;

static void on_error(j_common_ptr codec) {
  session *s = codec->client_data;
  char message[JMSG_LENGTH_MAX];
  codec->err->format_message(codec, message);
  int code = codec->err->msg_code;
  switch (s->ran_out && code != JERR_OUT_OF_MEMORY ? JWRN_JPEG_EOF : code) {
  case JERR_OUT_OF_MEMORY: tc_fail_file(s->call, s->path, "out of memory"); break;
  case JWRN_JPEG_EOF: tc_fail_file(s->call, s->path, "the JPEG data are cut short"); break;
  case JERR_BAD_PRECISION:
  case JERR_SOF_UNSUPPORTED: tc_fail_file(s->call, s->path, "this kind of JPEG is not read (%s)", message); break;
  default: tc_fail_file(s->call, s->path, "%s (%s)", s->fault, message);
  }
  longjmp(s->escape, 1);
}

/* After most warnings libjpeg makes up pixels. These are quirks of real cameras and editors, which lose none. Where the
   bytes run out it supplies the end marker, and warns again if a scan lacks data or has bytes to spare. */
static void on_message(j_common_ptr codec, int level) {
  session *s = codec->client_data;
  int code = codec->err->msg_code;
  bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                  code == JWRN_NOT_SEQUENTIAL || code == JWRN_JPEG_EOF;
  if (level < 0 && (s->ran_out || !harmless)) on_error(codec);
  s->ran_out |= code == JWRN_JPEG_EOF;
}

static struct jpeg_error_mgr *errors_of(session *s) {
  jpeg_std_error(&s->errors);
  s->errors.error_exit = on_error;
  s->errors.emit_message = on_message;
  return &s->errors;
}

static void count_scans(j_common_ptr codec) {
  session *s = codec->client_data;
  if (((j_decompress_ptr)codec)->input_scan_number <= MAX_SCANS) return;
  tc_fail_file(s->call, s->path, "the JPEG data are over the limit of %d scans", MAX_SCANS);
  longjmp(s->escape, 1);
}

/* Reads an APP1 segment where it lies. jpeg_save_markers would copy each, in time that grows with their number. */
static boolean read_exif(j_decompress_ptr jpeg) {
  session *s = jpeg->client_data;
  const JOCTET *segment = jpeg->src->next_input_byte;
  size_t left = jpeg->src->bytes_in_buffer, size = left < 2 ? SIZE_MAX : (size_t)segment[0] << 8 | segment[1];
  if (size < 2) size = 2;
  if (size > left)
    ERREXIT(jpeg, JWRN_JPEG_EOF);
  else if (!s->orientation)
    s->orientation = tc_exif_orientation(segment + 2, size - 2);
  jpeg->src->skip_input_data(jpeg, (long)size);
  return TRUE;
}

/* The inks are stored inverted, as Adobe's programs began it. */
static void cmyk_to_rgb(uint8_t *restrict rgb, const uint8_t *restrict cmyk, int64_t width) {
  for (int64_t x = 0; x < width; x++)
    for (int i = 0; i < 3; i++) rgb[3 * x + i] = (uint8_t)((cmyk[4 * x + i] * cmyk[4 * x + 3] + 127) / 255);
}

/* Huffman coding spends at least a bit on each block of 8 by 8 samples. */
static int64_t min_file_bytes(j_decompress_ptr jpeg) {
  return (int64_t)jpeg->comp_info->width_in_blocks * jpeg->comp_info->height_in_blocks / 8;
}

static void read_rows(j_decompress_ptr jpeg, const tc_tensor *raster) {
  JSAMPARRAY inks = jpeg->out_color_space == JCS_CMYK
                        ? jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1)
                        : NULL;
  while (jpeg->output_scanline < jpeg->output_height) {
    JSAMPROW row = tc_raster_row(raster, jpeg->output_scanline);
    jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
    if (inks) cmyk_to_rgb(row, *inks, jpeg->output_width);
  }
}

/* Of the faults that libjpeg does not warn of: whole scans that are missing, arithmetic coding that stops anywhere, and
   the zeros that stand for the rest of an unfinished download. With an end marker, a file may leave out fine detail. */
static bool has_all_pixels(j_decompress_ptr jpeg, const tc_decoding *d) {
  const session *s = jpeg->client_data;
  for (int i = 0; i < jpeg->num_components; i++) {
    if (!jpeg->comp_info[i].quant_table) return false;
    for (int k = 0; s->ran_out && jpeg->progressive_mode && k < DCTSIZE2; k++)
      if (jpeg->coef_bits[i][k] != 0) return false;
  }
  return !s->ran_out || (!jpeg->arith_code && (d->bytes[d->size - 1] || d->bytes[d->size - 2]));
}

static void read_image(j_decompress_ptr jpeg, tc_decoding *d) {
  struct jpeg_progress_mgr progress = {.progress_monitor = count_scans};
  jpeg_create_decompress(jpeg);
  jpeg_mem_src(jpeg, d->bytes, d->size);
  jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, read_exif);
  jpeg_read_header(jpeg, TRUE);
  if (jpeg->out_color_space == JCS_UNKNOWN) ERREXIT(jpeg, JERR_BAD_J_COLORSPACE);
  int channels = jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3;
  if (!tc_begin_raster(d, jpeg->image_height, jpeg->image_width, channels, min_file_bytes(jpeg))) return;
  /* A dry run reads all the data, but computes only one pixel of each block. */
  if (d->dry_run) jpeg->scale_num = 1, jpeg->scale_denom = DCTSIZE;
  jpeg->progress = &progress;
  jpeg_start_decompress(jpeg);
  jpeg->progress = NULL;
  read_rows(jpeg, d->raster);
  while (!jpeg_input_complete(jpeg) && jpeg_consume_input(jpeg) != JPEG_SUSPENDED) continue;
  if (!has_all_pixels(jpeg, d)) ERREXIT(jpeg, JWRN_JPEG_EOF);
  jpeg_finish_decompress(jpeg);
}

static void offer_buffer(j_compress_ptr jpeg) {
  session *s = jpeg->client_data;
  jpeg->dest->next_output_byte = s->buffer;
  jpeg->dest->free_in_buffer = sizeof s->buffer;
}

static void put_buffer(j_compress_ptr jpeg, size_t unused) {
  session *s = jpeg->client_data;
  if (!tc_output_write(s->out, s->buffer, sizeof s->buffer - unused)) longjmp(s->escape, 1);
  offer_buffer(jpeg);
}

static boolean put_full_buffer(j_compress_ptr jpeg) {
  put_buffer(jpeg, 0);
  return TRUE;
}

static void put_last_buffer(j_compress_ptr jpeg) { put_buffer(jpeg, jpeg->dest->free_in_buffer); }

static void write_image(j_compress_ptr jpeg, const tc_tensor *raster) {
  struct jpeg_destination_mgr destination = {
      .init_destination = offer_buffer, .empty_output_buffer = put_full_buffer, .term_destination = put_last_buffer};
  jpeg_create_compress(jpeg);
  jpeg->image_height = (JDIMENSION)raster->shape[0];
  jpeg->image_width = (JDIMENSION)raster->shape[1];
  jpeg->input_components = (int)raster->shape[2];
  jpeg->in_color_space = raster->shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(jpeg);
  jpeg_set_quality(jpeg, QUALITY, TRUE);
  /* Colour keeps its full resolution. */
  jpeg->comp_info->h_samp_factor = jpeg->comp_info->v_samp_factor = 1;
  jpeg->dest = &destination;
  jpeg_start_compress(jpeg, TRUE);
  for (int64_t y = 0; y < raster->shape[0]; y++) jpeg_write_scanlines(jpeg, &(JSAMPROW){tc_raster_row(raster, y)}, 1);
  jpeg_finish_compress(jpeg);
  jpeg->dest = NULL;
}

/* The jumps land in these two, which own nothing. */
static void try_reading(session *s, j_decompress_ptr jpeg, tc_decoding *d) {
  if (!setjmp(s->escape)) read_image(jpeg, d);
}

static void try_writing(session *s, j_compress_ptr jpeg, const tc_tensor *raster) {
  if (!setjmp(s->escape)) write_image(jpeg, raster);
}

bool tc_decode_jpeg(tc_decoding *d) {
  session s = {.call = d->call, .path = d->path, .fault = "the JPEG data are damaged"};
  struct jpeg_decompress_struct jpeg = {.err = errors_of(&s), .client_data = &s};
  try_reading(&s, &jpeg, d);
  jpeg_destroy_decompress(&jpeg);
  d->orientation = s.orientation;
  return !s.call->failed;
}

bool tc_encode_jpeg(const tc_tensor *raster, tc_output *out) {
  session s = {.call = out->call, .path = out->path, .fault = "the image cannot be a JPEG", .out = out};
  struct jpeg_compress_struct jpeg = {.err = errors_of(&s), .client_data = &s};
  try_writing(&s, &jpeg, raster);
  jpeg_destroy_compress(&jpeg);
  return !s.call->failed;
}
