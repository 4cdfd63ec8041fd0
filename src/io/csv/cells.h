/* The text of a CSV file, its cells, and what a cell means. */
#pragma once

#include "core/text.h"
#include "io/csv/csv.h"
#include "io/csv/decimal.h"
#include "io/file.h"

#define TC_UTF8_BOM "\xef\xbb\xbf"

typedef struct tc_csv_text {
  tc_call *call;
  const char *path;
  char *block;
  const char *start, *end; /* UTF-8, with a zero byte at the end */
} tc_csv_text;

/* After a success, the caller frees `block`. */
bool tc_csv_load(tc_csv_text *text, tc_call *c, const char *path);

/* Fails with "path: line L, column C: fault". `column` counts from 0. */
bool tc_csv_fail(const tc_csv_text *text, const char *at, int64_t column, const char *format, ...)
    __attribute__((format(printf, 4, 5), cold));
int64_t tc_csv_line_of(const tc_csv_text *text, const char *at);

/* The separator of a file with one column. A space stands for any run of spaces and tabs. */
#define TC_NO_SEP '\n'

typedef struct tc_csv_cursor {
  const char *at, *end;
  char sep;
  const char *comment; /* as in tc_csv_options */
} tc_csv_cursor;

static inline tc_csv_cursor tc_csv_cursor_at(tc_csv_cursor cursor, const char *at) {
  cursor.at = at;
  return cursor;
}

/* Without its quotes, or else without the blanks around it. */
typedef struct tc_cell {
  const char *at, *end;
  bool quoted;
} tc_cell;

static inline tc_cell tc_cell_of(const char *text) { return (tc_cell){text, text + strlen(text), false}; }
static inline bool tc_cell_has(tc_cell cell, char letter) {
  return memchr(cell.at, letter, (size_t)(cell.end - cell.at));
}

static inline bool tc_ends_line(char letter) { return letter == '\n' || letter == '\r'; }
static inline bool tc_is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/* A file that was written as text twice over ends its lines with CR CR LF. */
static inline const char *tc_past_line_end(const char *at) {
  return at + (at[0] != '\r' ? 1 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 1);
}

const char *tc_next_line(const char *at, const char *end);
/* The length of the prefix that opens a comment at the cursor, or 0. */
size_t tc_comment_prefix(const tc_csv_cursor *cursor);
/* Where the row at the cursor ends if all its cells are empty, or else NULL. */
const char *tc_past_empty_row(tc_csv_cursor cursor);

/* Moves past a cell and what ends it. False for the last of its row. */
bool tc_next_cell(tc_csv_cursor *cursor, tc_cell *cell);
/* Moves past empty rows and comments. False at the end of the text. */
bool tc_next_row(tc_csv_cursor *cursor);

typedef enum tc_cell_kind {
  TC_CELL_EMPTY,
  TC_CELL_TEXT,
  TC_CELL_NAN,
  TC_CELL_INFINITY,
  TC_CELL_TRUTH,
  TC_CELL_NUMBER
} tc_cell_kind;

/* `point` is '.', ',' or 0 for either. Sets *value for a number or a truth value, and its sign for an infinity. */
tc_cell_kind tc_cell_value(tc_cell cell, char point, tc_decimal *value);
static inline bool tc_is_number(tc_cell cell, char point) {
  return tc_cell_value(cell, point, &(tc_decimal){0}) == TC_CELL_NUMBER;
}
/* With the options' decimal mark, and with a text that is among `na_values` as NaN. */
tc_cell_kind tc_cell_kind_of(tc_cell cell, const tc_csv_options *options);
/* Whether the cell is one of `na_values`, as text or, if `number` is not NULL, as that number. */
bool tc_is_na_value(const tc_csv_options *options, tc_cell cell, const tc_decimal *number);
/* False unless the whole cell is a date, with or without a time. */
bool tc_cell_date(tc_cell cell, double *seconds);
bool tc_has_letter(tc_cell cell);
/* In quotes, and cut short, for a message. */
tc_text tc_cell_text(tc_cell cell);

/* Whether a column's name is written behind an apostrophe, for a spreadsheet would take it for a formula or a value. */
bool tc_name_needs_apostrophe(const char *name);
/* Writes a cell's text, with doubled quotes made single, then a zero byte, and gives where that ends. */
char *tc_cell_string(tc_cell cell, char *to);
/* The same for the name that a header's cell stands for. */
char *tc_cell_name(tc_cell cell, char *name);
