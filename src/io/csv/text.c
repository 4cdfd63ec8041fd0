/* A CSV file as UTF-8 text, and places in it. */
#include "io/csv/cells.h"
#include "io/file_type.h"

#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEAD_BYTES = 4096, DOS_END_OF_FILE = 0x1a };

/* Moves past a byte-order mark, and gives the encoding that it stands for, or NULL. */
static const char *read_byte_order_mark(tc_csv_text *text) {
  static const struct {
    const char *bytes;
    size_t length;
    const char *encoding;
  } marks[] = {{TC_UTF8_BOM, 3, "UTF-8"},
               {"\xff\xfe\0\0", 4, "UTF-32LE"},
               {"\0\0\xfe\xff", 4, "UTF-32BE"},
               {"\xff\xfe", 2, "UTF-16LE"},
               {"\xfe\xff", 2, "UTF-16BE"}};
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
    size_t length = marks[i].length;
    if ((size_t)(text->end - text->start) < length || memcmp(text->start, marks[i].bytes, length) != 0) continue;
    text->start += length;
    return marks[i].encoding;
  }
  return NULL;
}

/* What to do with a file of a binary format that tables come in, or NULL. */
static const char *advice_for(tc_file_kind kind) {
  if (kind == TC_FILE_GZIP) return "it is compressed; unpack it with gunzip";
  if (kind == TC_FILE_ZIP) return "it is a zip archive or a workbook; unpack it, or save the sheet as CSV";
  return kind == TC_FILE_WORKBOOK ? "it is a workbook; save the sheet as CSV" : NULL;
}

/* The five bytes that Windows-1252 lacks would stop iconv, and the numbers of a file in another code page are good. */
static void replace_undefined(char *at, const char *end) {
  for (; at < end; at++)
    if (*at & 0x80 && strchr("\x81\x8d\x8f\x90\x9d", *at)) *at = '?';
}

static bool convert(tc_csv_text *text, const char *encoding) {
  bool is_narrow = strcmp(encoding, "CP1252") == 0;
  size_t left = (size_t)(text->end - text->start), room = is_narrow ? 3 * left : left + left / 2;
  char *source = (char *)text->start, *block = tc_malloc(text->call, room + 1), *target = block;
  if (!block) return false;
  if (is_narrow) replace_undefined(source, text->end);
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) {
    tc_fail_file(text->call, text->path, "cannot convert from %s: %s; save it as UTF-8", encoding, strerror(errno));
    free(block);
    return false;
  }
  bool converted = iconv(converter, &source, &left, &target, &room) != (size_t)-1;
  iconv_close(converter);
  *target = 0;
  free(text->block);
  text->start = text->block = block;
  text->end = target;
  return converted || tc_fail_file(text->call, text->path, "line %lld: the %s text is damaged or cut short",
                                   (long long)tc_csv_line_of(text, target), encoding);
}

/* The encoding is the byte-order mark's, or else UTF-8, or else Windows-1252. */
static bool decode(tc_csv_text *text) {
  const char *advice = advice_for(tc_file_type_of(text->start, (size_t)(text->end - text->start))->kind);
  if (advice) return tc_fail_file(text->call, text->path, "not a CSV file: %s", advice);
  const char *encoding = read_byte_order_mark(text);
  if (!encoding) encoding = tc_is_utf8(text->start, (size_t)(text->end - text->start)) ? "UTF-8" : "CP1252";
  if (strcmp(encoding, "UTF-8") != 0 && !convert(text, encoding)) return false;
  if (memchr(text->start, 0, text->end - text->start < HEAD_BYTES ? (size_t)(text->end - text->start) : HEAD_BYTES))
    return tc_fail_file(text->call, text->path,
                        "not a CSV file: it has zero bytes; if it is UTF-16 with no byte-order mark, save it as UTF-8");
  if (text->end > text->start && text->end[-1] == DOS_END_OF_FILE) text->block[--text->end - text->block] = 0;
  return true;
}

bool tc_csv_load(tc_csv_text *text, tc_call *c, const char *path) {
  /* Only a source with no end, such as /dev/zero, is likely to reach this. */
  const size_t max_from_pipe = (size_t)2 << 30;
  tc_input in;
  if (!tc_input_open(&in, c, path)) return false;
  size_t bytes = 0;
  char *block = tc_input_read_all(&in, in.size < 0 ? max_from_pipe : SIZE_MAX / 4, &bytes);
  tc_input_close(&in);
  if (!block) return false;
  *text = (tc_csv_text){.call = c, .path = path, .block = block, .start = block, .end = block + bytes};
  if (decode(text)) return true;
  free(text->block);
  return false;
}

int64_t tc_csv_line_of(const tc_csv_text *text, const char *at) {
  int64_t line = 1;
  for (const char *p = text->start; p < at;) {
    line += tc_ends_line(*p);
    p = tc_ends_line(*p) ? tc_past_line_end(p) : p + 1;
  }
  return line;
}

bool tc_csv_fail(const tc_csv_text *text, const char *at, int64_t column, const char *format, ...) {
  char fault[sizeof text->call->message];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(fault, sizeof fault, format, arguments);
  va_end(arguments);
  return tc_fail_file(text->call, text->path, "line %lld, column %lld: %s", (long long)tc_csv_line_of(text, at),
                      (long long)column + 1, fault);
}
