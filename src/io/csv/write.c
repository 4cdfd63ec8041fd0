/* Writes a vector or a matrix as a CSV file that reads back to the same values and names. */
#include "backend/compute.h"
#include "core/integers.h"
#include "io/csv/cells.h"

enum { CHUNK_ELEMENTS = 1 << 17 };

int64_t tc_csv_width(tc_call *c, const tc_tensor *t) {
  if (t->ndim == 1 || (t->ndim == 2 && t->shape[1] > 0)) return t->ndim == 1 ? 1 : t->shape[1];
  tc_fail(c, "needs a vector, or a matrix with at least one column, not shape %s; reshape it, or use tocha.save",
          tc_shape_text(t).s);
  return -1;
}

static bool is_ascii(const char *text) {
  while (*text && !(*text & 0x80)) text++;
  return !*text;
}

static void write_name(tc_output *out, const char *name) {
  bool quoted = name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-")];
  tc_output_write(out, "\"", quoted);
  tc_output_write(out, "'", tc_name_needs_apostrophe(name));
  for (; *name; name++) tc_output_write(out, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
  tc_output_write(out, "\"", quoted);
}

/* Without a byte-order mark, Excel takes UTF-8 for the system's code page. */
static void write_header(tc_output *out, const char *const *names, int64_t width, char sep) {
  bool plain = true;
  for (int64_t column = 0; column < width; column++) plain &= is_ascii(names[column]);
  if (!plain) tc_output_write(out, TC_UTF8_BOM, strlen(TC_UTF8_BOM));
  for (int64_t column = 0; column < width; column++) {
    write_name(out, names[column]);
    tc_output_write(out, column + 1 < width ? &sep : "\n", 1);
  }
}

/* Beside semicolons, 1.234 could be a thousand and more; 1.2340 cannot. */
static bool looks_grouped(const char *text, size_t length) {
  size_t sign = *text == '-';
  return length > 4 && length <= 7 + sign && text[length - 4] == '.' && text[sign] != '0';
}

static void write_rows(tc_output *out, const tc_tensor *t, char sep) {
  const char *element = tc_data(t);
  for (int64_t row = 0; row < t->shape[0] && !out->call->failed; row++) {
    for (int64_t column = 0; column < t->shape[1]; column++, element += tc_dtype_size(t->dtype)) {
      char text[TC_NUMERAL_SIZE];
      size_t length = tc_write_numeral(text, element, t->dtype);
      if (sep == ';' && looks_grouped(text, length)) text[length++] = '0';
      text[length++] = (char)(column + 1 < t->shape[1] ? sep : '\n');
      tc_output_write(out, text, length);
    }
  }
}

/* A view, or a GPU's tensor, is copied a chunk at a time. */
bool tc_write_csv(tc_call *c, tc_tensor *t, const char *path, char sep, const char *const *names) {
  int64_t width = tc_csv_width(c, t);
  tc_output out;
  if (width < 0 || !tc_output_begin(&out, c, path)) return false;
  tc_decimal_prepare();
  if (names) write_header(&out, names, width, sep);
  int64_t step = CHUNK_ELEMENTS / width + 1, stride[] = {t->stride[0], t->ndim == 2 ? t->stride[1] : 1};
  for (int64_t row = 0; row < t->shape[0] && !c->failed; row += step) {
    tc_scope scope = tc_scope_open(c);
    int64_t shape[] = {tc_int_min(t->shape[0] - row, step), width};
    tc_tensor *chunk = tc_alias_as(c, t, 2, shape, stride, t->offset + row * stride[0]);
    if (chunk) chunk = tc_on_host(c, chunk);
    if (chunk) write_rows(&out, chunk, sep);
    tc_scope_close(c, scope, NULL);
  }
  return tc_output_commit(&out);
}
