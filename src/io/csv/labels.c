/* The columns that hold labels or dates. Codes follow the labels' sorted order, so a first pass collects the labels. */
#include "io/csv/reader.h"

#include "core/memory.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static bool fail_memory(const tc_csv_reader *r) {
  return tc_fail_as(r->text.call, TC_OUT_OF_MEMORY, "out of memory on cpu");
}

/* It lasts until the next cell's. */
static const char *label_of(tc_csv_reader *r, tc_cell cell) {
  size_t bytes = (size_t)(cell.end - cell.at) + 1;
  if (bytes > r->label_capacity) {
    char *grown = tc_realloc(r->text.call, r->label, 2 * bytes);
    if (!grown) return NULL;
    r->label = grown;
    r->label_capacity = 2 * bytes;
  }
  tc_cell_string(cell, r->label);
  return r->label;
}

static bool is_missing(const tc_csv_reader *r, tc_cell cell) {
  tc_decimal value;
  tc_cell_kind kind = tc_cell_value(cell, r->options->decimal, &value);
  return kind == TC_CELL_EMPTY || kind == TC_CELL_NAN ||
         tc_is_na_value(r->options, cell, kind == TC_CELL_NUMBER ? &value : NULL);
}

static bool lacks_labels(const tc_csv_coding *coding) { return coding && !coding->is_date && !coding->labels; }

/* Leaves each label as a key of its column's `codes`. */
static bool collect_labels(tc_csv_reader *r) {
  int64_t count = 0;
  for (tc_csv_cursor rows = r->data; tc_next_row(&rows); count++) {
    if (count % 1024 == 0 && !tc_may_go_on(r->text.call)) return false;
    bool more = true;
    for (int64_t column = 0; more; column++) {
      tc_cell cell;
      more = tc_next_cell(&rows, &cell);
      if (column >= r->last || !lacks_labels(r->coded[column].coding)) continue;
      const char *label = label_of(r, cell);
      if (!label) return false;
      if (json_object_get(r->coded[column].codes, label) || is_missing(r, cell)) continue;
      if (json_object_set_new_nocheck(r->coded[column].codes, label, json_null()) != 0) return fail_memory(r);
    }
  }
  return true;
}

static int by_bytes(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

/* Copies the collected labels into the coding, in order. */
static bool sort_labels(tc_call *c, const tc_coded_column *column) {
  size_t count = json_object_size(column->codes), bytes = (count + 1) * sizeof(char *), i = 0;
  for (void *item = json_object_iter(column->codes); item; item = json_object_iter_next(column->codes, item))
    bytes += strlen(json_object_iter_key(item)) + 1;
  const char **labels = tc_workspace(c, TC_CPU, bytes);
  if (!labels) return false;
  char *to = (char *)(labels + count);
  for (void *item = json_object_iter(column->codes); item; item = json_object_iter_next(column->codes, item)) {
    labels[i++] = to;
    to = stpcpy(to, json_object_iter_key(item)) + 1;
  }
  qsort(labels, count, sizeof *labels, by_bytes);
  column->coding->labels = labels;
  column->coding->label_count = (int64_t)count;
  return true;
}

static bool number_labels(const tc_csv_reader *r, const tc_coded_column *column) {
  for (int64_t i = 0; i < column->coding->label_count; i++) {
    const char *label = column->coding->labels[i];
    if (json_is_integer(json_object_get(column->codes, label)))
      return tc_fail(r->text.call, "categories lists the label %s twice", tc_cell_text(tc_cell_of(label)).s);
    if (json_object_set_new_nocheck(column->codes, label, json_integer(i + 1)) != 0) return fail_memory(r);
  }
  return true;
}

bool tc_csv_find_codes(tc_csv_reader *r) {
  bool must_collect = false;
  for (tc_coded_column *column = r->coded; column < r->coded + r->last; column++) {
    must_collect |= lacks_labels(column->coding);
    if (column->coding && !(column->codes = json_object())) return fail_memory(r);
  }
  if (must_collect && !collect_labels(r)) return false;
  for (tc_coded_column *column = r->coded; column < r->coded + r->last; column++) {
    if (lacks_labels(column->coding) && !sort_labels(r->text.call, column)) return false;
    if (column->coding && !number_labels(r, column)) return false;
  }
  return true;
}

void tc_csv_free_codes(tc_csv_reader *r) {
  for (int64_t column = 0; r->coded && column < r->last; column++) json_decref(r->coded[column].codes);
  free(r->label);
}

bool tc_csv_coded_value(tc_csv_reader *r, tc_cell cell, int64_t column, double *value) {
  const tc_coded_column *coded = &r->coded[column];
  const char *text = label_of(r, cell);
  if (!text) return false;
  const json_t *code = json_object_get(coded->codes, text);
  *value = code ? (double)json_integer_value(code) : NAN;
  if (code || is_missing(r, cell)) return true;
  if (coded->coding->is_date)
    return tc_cell_date(tc_cell_of(text), value) ||
           tc_csv_fail(&r->text, cell.at, column,
                       "%s is not a date such as 2024-01-31 or 2024-01-31T09:30:00+01:00; save the column in that "
                       "form, or list the text in {na_values = ...} if it marks a missing date",
                       tc_cell_text(cell).s);
  return tc_csv_fail(&r->text, cell.at, column,
                     "%s is not among the %lld labels that categories gives this column; add it to them, or list it "
                     "in {na_values = ...}",
                     tc_cell_text(cell).s, (long long)coded->coding->label_count);
}
