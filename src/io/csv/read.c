/* The rows of a CSV file, as a tensor. */
#include "backend/compute.h"
#include "core/integers.h"
#include "io/csv/reader.h"

#include <math.h>
#include <stdlib.h>

enum { STAGE_BYTES = 1 << 20 };

/* `value` is NULL for a cell that is no number. */
static bool fail_dtype(const tc_csv_reader *r, tc_cell cell, int64_t column, const tc_decimal *value) {
  tc_dtype dtype = r->options->dtype, wider = tc_is_float(dtype) ? TC_FLOAT32 : TC_INT64;
  tc_element ignored;
  if (!value || !tc_decimal_store(value, wider, &ignored)) wider = TC_FLOAT64;
  return tc_csv_fail(&r->text, cell.at, column, "%s cannot hold %s; give {dtype = \"%s\"}", tc_dtype_name(dtype),
                     cell.at == cell.end ? "an empty cell" : tc_cell_text(cell).s, tc_dtype_name(wider));
}

static bool fail_text(const tc_csv_reader *r, tc_cell cell, int64_t column) {
  tc_text shown = tc_cell_text(cell);
  tc_text name = r->names ? tc_cell_text(tc_cell_of(r->names[column])) : (tc_text){"the column"};
  if (tc_is_number(cell, 0))
    return tc_csv_fail(&r->text, cell.at, column, "%s is not a number with {decimal = \"%c\"}, %s", shown.s, r->point,
                       r->options->decimal ? "but is with the other mark" : "which other cells need; use one mark");
  if (*cell.at == '"' && !cell.quoted)
    return tc_csv_fail(&r->text, cell.at, column, "a quote opens the cell and none closes it");
  if (tc_cell_date(cell, &(double){0}))
    return tc_csv_fail(
        &r->text, cell.at, column,
        "%s is not a number; read %s as seconds with {dates = ...}, or leave it out with {columns = ...}", shown.s,
        name.s);
  if (r->last == 1)
    return tc_csv_fail(&r->text, cell.at, column,
                       "%s is not a number; give {sep = ...} if it is several cells, {na_values = ...} if it marks a "
                       "missing value, {categories = ...} if it is a label, or {skip = ...} to start below it",
                       shown.s);
  return tc_csv_fail(&r->text, cell.at, column,
                     "%s is not a number; leave %s out with {columns = ...} or read it as labels with {categories = "
                     "...}, list it in {na_values = ...} if it marks a missing "
                     "value, or start below this line with {skip = ...}",
                     shown.s, name.s);
}

static bool fail_width(const tc_csv_reader *r, const char *row, int64_t cells) {
  tc_csv_cursor first_row = r->data;
  tc_next_row(&first_row);
  const char *model = r->header ? r->header : first_row.at;
  int64_t last = r->last;
  bool may_be_decimal = r->data.sep == ',' && cells <= 2 && last <= 2;
  return tc_csv_fail(&r->text, row, cells < last ? cells : last,
                     "the row has %lld cell%s, and line %lld has %lld; give %s if the separator is not \"%s\", or "
                     "{skip = ...} if the table starts further down",
                     (long long)cells, cells == 1 ? "" : "s", (long long)tc_csv_line_of(&r->text, model),
                     (long long)last, may_be_decimal ? "{decimal = \",\"} or {sep = ...}" : "{sep = ...}",
                     r->data.sep == '\t' ? "\\t" : (char[]){r->data.sep, 0});
}

/* Some programs write an infinity as a numeral that no float holds, such as 1e999. */
static bool means_infinity(const tc_decimal *value) {
  double widest = 0;
  tc_decimal_store(value, TC_FLOAT64, &widest);
  return isinf(widest);
}

/* Neither a code nor a time is rounded to fit. */
static bool store_coded(tc_csv_reader *r, tc_cell cell, int64_t column, char *element) {
  tc_dtype dtype = r->options->dtype;
  double value = 0;
  if (!tc_csv_coded_value(r, cell, column, &value)) return false;
  if (!tc_is_float(dtype) && isnan(value)) return fail_dtype(r, cell, column, NULL);
  tc_scalar_store(element, dtype, value == floor(value) ? tc_integer((int64_t)value) : tc_real(value));
  return isnan(value) || tc_scalar_real(tc_scalar_load(element, dtype)) == value ||
         tc_csv_fail(&r->text, cell.at, column, "%s cannot hold %s, which %s stands for; give {dtype = \"float64\"}",
                     tc_dtype_name(dtype), tc_scalar_text(tc_real(value)).s, tc_cell_text(cell).s);
}

static bool store_cell(tc_csv_reader *r, const char *row, tc_cell cell, int64_t column, char *element) {
  if (r->coded[column].coding) return store_coded(r, cell, column, element);
  tc_dtype dtype = r->options->dtype;
  tc_decimal value = {0};
  tc_cell_kind kind = tc_cell_value(cell, r->point, &value);
  if (tc_is_na_value(r->options, cell, NULL)) kind = TC_CELL_NAN;
  if (!r->point && kind == TC_CELL_NUMBER && (tc_cell_has(cell, '.') || tc_cell_has(cell, ','))) {
    if (!tc_csv_find_decimal(r, row)) return false;
    kind = tc_cell_value(cell, r->point, &value);
  }
  if (kind == TC_CELL_NUMBER && r->has_numeric_na && tc_is_na_value(r->options, cell, &value)) kind = TC_CELL_NAN;
  if (kind == TC_CELL_TEXT) return fail_text(r, cell, column);
  if (kind >= TC_CELL_TRUTH) {
    if (!tc_decimal_store(&value, dtype, element) && !(tc_is_float(dtype) && means_infinity(&value)))
      return fail_dtype(r, cell, column, &value);
    return tc_note_large_integer(r, cell, column, &value, element);
  }
  if (!tc_is_float(dtype)) return fail_dtype(r, cell, column, NULL);
  double infinity = value.negative ? -INFINITY : INFINITY;
  tc_scalar_store(element, dtype, tc_real(kind == TC_CELL_INFINITY ? infinity : NAN));
  return true;
}

/* The slow path, for a cell of any form. Sets *more as tc_next_cell gives it. */
__attribute__((noinline)) static bool read_cell(tc_csv_reader *r, tc_csv_cursor *cursor, const char *row,
                                                int64_t column, char *out, bool *more) {
  tc_cell cell;
  *more = tc_next_cell(cursor, &cell);
  if (column < r->last) {
    int64_t slot = r->slots[column];
    return slot < 0 || store_cell(r, row, cell, column, out + (size_t)slot * tc_dtype_size(r->options->dtype));
  }
  if (cell.at == cell.end) return true;
  for (; *more; column++) *more = tc_next_cell(cursor, &cell);
  return fail_width(r, row, column + 1);
}

/* A point that nothing matches, since a numeral's digits end before it. */
#define NO_POINT '0'

static char fast_path_point(const tc_csv_reader *r) {
  return (char)(r->point && r->point != r->data.sep ? r->point : NO_POINT);
}

/* False for a number that is left to store_cell: one that does not fit, or a large integer. */
static inline bool store_fast(const tc_csv_reader *r, const tc_decimal *value, tc_dtype dtype, void *element) {
  if (dtype == TC_FLOAT64 && tc_short_to_double(value, element)) return true;
  return (value->exponent < 0 || value->digits < r->first_large) && tc_decimal_store(value, dtype, element);
}

/* Most cells are a bare numeral and then a separator or the end of the line, and are read in one pass. */
static bool read_row(tc_csv_reader *r, tc_csv_cursor *cursor, char *out) {
  const char *row = cursor->at, *at = row, *end = cursor->end, sep = cursor->sep;
  const tc_dtype dtype = r->options->dtype;
  const size_t size = tc_dtype_size(dtype);
  const int64_t last = r->last, fast_columns = r->has_numeric_na ? 0 : last, *slots = r->number_slots;
  char point = fast_path_point(r);
  int64_t column = 0;
  for (bool more = true; more; column++) {
    tc_decimal value;
    const char *next =
        column < fast_columns && slots[column] >= 0 ? tc_scan_decimal(at + (*at == ' '), end, point, &value) : NULL;
    bool ends_row = next && tc_ends_line(*next);
    if (next && (ends_row || (*next == sep && (sep != ' ' || next[1] > ' '))) &&
        store_fast(r, &value, dtype, out + (size_t)slots[column] * size)) {
      more = !ends_row;
      at = ends_row ? tc_past_line_end(next) : next + 1;
    } else {
      bool goes_on = false;
      cursor->at = at;
      if (!read_cell(r, cursor, row, column, out, &goes_on)) return false;
      more = goes_on;
      at = cursor->at;
      point = fast_path_point(r);
    }
  }
  cursor->at = at;
  return column >= last || fail_width(r, row, column);
}

/* In a table with labels, such as "# 1", a line that reads as a row is not passed over unless the caller says so. */
static bool check_comment(const tc_csv_reader *r, tc_csv_cursor cursor) {
  if (r->options->comment || !r->has_labels) return true;
  const char *line = cursor.at;
  int64_t column = 0;
  for (bool more = true; more; column++) {
    tc_cell cell;
    more = tc_next_cell(&cursor, &cell);
    bool is_read = column > 0 && column < r->last && r->number_slots[column] >= 0;
    if (column >= r->last && cell.at < cell.end) return true;
    if (is_read && tc_cell_value(cell, 0, &(tc_decimal){0}) == TC_CELL_TEXT && !tc_is_na_value(r->options, cell, NULL))
      return true;
  }
  return column < 2 || column < r->last ||
         tc_csv_fail(&r->text, line, 0,
                     "this line may be a comment, or a row whose label starts with #; give {comment = \"#\"} to pass "
                     "over such lines, or {comment = false} to read them");
}

static bool store_empty_row(tc_csv_reader *r, const char *row, char *out) {
  size_t size = tc_dtype_size(r->options->dtype);
  for (int64_t column = 0; column < r->last; column++) {
    int64_t slot = r->slots[column];
    if (slot >= 0 && !store_cell(r, row, (tc_cell){row, row, false}, column, out + (size_t)slot * size)) return false;
  }
  return true;
}

/* Passes over what is no row, and reads one. False at the end of the text, and after a failure. */
static bool read_next_row(tc_csv_reader *r, tc_csv_cursor *cursor, char *out) {
  while (!tc_is_digit(cursor->at[*cursor->at == '-'])) {
    const char *line = cursor->at;
    if (line == cursor->end) return false;
    if (tc_comment_prefix(cursor)) {
      if (!check_comment(r, *cursor)) return false;
      cursor->at = tc_next_line(line, cursor->end);
      continue;
    }
    const char *next = tc_past_empty_row(*cursor);
    if (!next) break;
    cursor->at = next;
    if (r->options->keep_empty_rows) return store_empty_row(r, line, out);
  }
  return read_row(r, cursor, out);
}

/* Gives how many rows were read, up to `limit`. */
static int64_t read_rows(tc_csv_reader *r, tc_csv_cursor *cursor, char *out, int64_t limit) {
  size_t row_bytes = (size_t)r->width * tc_dtype_size(r->options->dtype);
  int64_t count = 0;
  while (count < limit && (count % 1024 || tc_may_go_on(r->text.call)) &&
         read_next_row(r, cursor, out + (size_t)count * row_bytes))
    count++;
  return count;
}

/* The lines that have anything on them. Blocks of a fixed length become vector code. */
static int64_t count_lines(const char *at, const char *end) {
  enum { BLOCK = 128 };
  int64_t count = at < end && !tc_ends_line(end[-1]);
  for (; end - at > BLOCK; at += BLOCK) {
    uint8_t in_block = 0;
    for (int i = 0; i < BLOCK; i++)
      in_block += (uint8_t)((at[i] != '\n') & (at[i] != '\r') & ((at[i + 1] == '\n') | (at[i + 1] == '\r')));
    count += in_block;
  }
  for (; at < end; at++) count += !tc_ends_line(at[0]) && tc_ends_line(at[1]);
  return count;
}

/* A GPU's rows pass through a small buffer. */
static int64_t fill(tc_csv_reader *r, const tc_tensor *t) {
  tc_call *c = r->text.call;
  tc_csv_cursor cursor = r->data;
  if (t->device == TC_CPU) return read_rows(r, &cursor, tc_data(t), t->shape[0]);
  size_t row_bytes = (size_t)r->width * tc_dtype_size(t->dtype);
  int64_t done = 0, limit = (int64_t)(STAGE_BYTES / row_bytes + 1);
  char *stage = tc_workspace(c, TC_CPU, (size_t)limit * row_bytes);
  for (int64_t count = 0; stage && (count = read_rows(r, &cursor, stage, limit)) && !c->failed; done += count)
    if (!tc_transfer(c, t->device, tc_data(t) + (size_t)done * row_bytes, TC_CPU, stage, (size_t)count * row_bytes))
      break;
  return done;
}

/* A whole row takes a byte for each cell, so the file's size bounds the tensor's, with one row more to find a fault. */
static int64_t max_rows(const tc_csv_reader *r) {
  const tc_csv_cursor *data = &r->data;
  if (r->options->keep_empty_rows)
    return tc_csv_line_of(&r->text, data->end) - tc_csv_line_of(&r->text, data->at) + !tc_ends_line(data->end[-1]);
  return tc_int_min(count_lines(data->at, data->end), (data->end - data->at + 1) / r->last + 1);
}

static tc_tensor *read_table(tc_csv_reader *r) {
  tc_call *c = r->text.call;
  int64_t shape[] = {max_rows(r), r->width};
  tc_tensor *t = tc_empty(c, 2, shape, r->options->dtype, r->options->device);
  if (!t || !t->numel) return t;
  shape[0] = fill(r, t);
  if (c->failed || !tc_check_large_integers(r)) return NULL;
  if (shape[0] == t->shape[0]) return t;
  tc_tensor *filled = tc_alias_as(c, t, 2, shape, t->stride, 0);
  bool wasteful = shape[0] < t->shape[0] - t->shape[0] / 8;
  return filled && wasteful ? tc_copy_of(c, filled, t->dtype, t->device, TC_LOGICAL_ORDER) : filled;
}

tc_tensor *tc_read_csv(tc_call *c, const char *path, const tc_csv_options *options, const char **names) {
  tc_csv_options implied = *options;
  for (int64_t i = 0; i < options->column_count; i++)
    if (options->columns[i].name && options->header == TC_HEADER_UNKNOWN) implied.header = TC_HEADER_PRESENT;
  for (int64_t i = 0; i < options->coding_count; i++)
    if (options->codings[i].column.name && options->header == TC_HEADER_UNKNOWN) implied.header = TC_HEADER_PRESENT;
  tc_csv_reader r = {
      .options = &implied, .point = options->decimal, .first_large = tc_first_large_integer(options->dtype)};
  for (int64_t i = 0; i < options->na_count; i++)
    r.has_numeric_na |= tc_is_number(tc_cell_of(options->na_values[i]), 0);
  if (!tc_csv_load(&r.text, c, path)) return NULL;
  tc_decimal_prepare();
  *names = NULL;
  if (tc_csv_find_layout(&r) && tc_csv_pick_columns(&r) && r.names) *names = tc_csv_picked_names(&r);
  tc_tensor *t = !c->failed && tc_csv_find_codes(&r) ? read_table(&r) : NULL;
  tc_csv_free_codes(&r);
  free(r.large);
  free(r.text.block);
  return t;
}
