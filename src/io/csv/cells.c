/* Splits CSV text into rows and cells, and reads a cell as a number, a missing value, a truth value or a name. */
#include "io/csv/cells.h"

#include <stdio.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define THIN_SPACE "\xe2\x80\x89"
#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"
#define CURLY_APOSTROPHE "\xe2\x80\x99"
#define MINUS_SIGN "\xe2\x88\x92"

const char *tc_next_line(const char *at, const char *end) {
  while (at < end && !tc_ends_line(*at)) at++;
  return at < end ? tc_past_line_end(at) : end;
}

static const char *past_padding(const tc_csv_cursor *cursor, const char *at) {
  while (tc_is_blank(*at) && (*at != cursor->sep || *at == ' ')) at++;
  return at;
}

static bool ends_cell(const tc_csv_cursor *cursor, const char *at) {
  return *at == cursor->sep || tc_ends_line(*at) || at == cursor->end || (*at == '\t' && cursor->sep == ' ');
}

/* NULL unless the cell ends at its closing quote. Any other quote is a character like the rest. */
static const char *closing_quote(const tc_csv_cursor *cursor, const char *at) {
  while ((at = memchr(at + 1, '"', (size_t)(cursor->end - at - 1))) && at[1] == '"') at++;
  return at && (ends_cell(cursor, at + 1) || ends_cell(cursor, past_padding(cursor, at + 1))) ? at : NULL;
}

bool tc_next_cell(tc_csv_cursor *cursor, tc_cell *cell) {
  const char *at = past_padding(cursor, cursor->at), *quote = *at == '"' ? closing_quote(cursor, at) : NULL;
  if (quote) {
    *cell = (tc_cell){at + 1, quote, true};
    at = quote + 1;
  } else {
    const char *start = at;
    while (!ends_cell(cursor, at)) at++;
    *cell = (tc_cell){start, at, false};
    while (cell->end > cell->at && tc_is_blank(cell->end[-1])) cell->end--;
  }
  at = past_padding(cursor, at);
  bool more = at < cursor->end && !tc_ends_line(*at);
  if (more)
    cursor->at = at + (cursor->sep != ' ');
  else
    cursor->at = at < cursor->end ? tc_past_line_end(at) : at;
  return more;
}

/* A lone "" is how a program writes an empty cell in a file of one column, so it is no empty row. */
const char *tc_past_empty_row(tc_csv_cursor cursor) {
  tc_cell cell;
  int64_t count = 0;
  for (bool more = true; more; count++) {
    more = tc_next_cell(&cursor, &cell);
    if (cell.at != cell.end) return NULL;
  }
  return count == 1 && cell.quoted && cursor.sep == TC_NO_SEP ? NULL : cursor.at;
}

size_t tc_comment_prefix(const tc_csv_cursor *cursor) {
  const char *at = cursor->at, *mark = cursor->comment;
  if (!mark) return at[0] == '#' && (tc_is_blank(at[1]) || tc_ends_line(at[1]) || at + 1 == cursor->end);
  return strncmp(at, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

bool tc_next_row(tc_csv_cursor *cursor) {
  while (cursor->at < cursor->end) {
    const char *next = tc_comment_prefix(cursor) ? tc_next_line(cursor->at, cursor->end) : tc_past_empty_row(*cursor);
    if (!next) return true;
    cursor->at = next;
  }
  return false;
}

/* The length of the first of the texts that the cell starts with, or ends with; or 0. */
static size_t edge_length(tc_cell cell, const char *const *texts, bool at_end) {
  for (; *texts && cell.at < cell.end; texts++) {
    size_t length = strlen(*texts);
    if (length <= (size_t)(cell.end - cell.at) && !memcmp(at_end ? cell.end - length : cell.at, *texts, length))
      return length;
  }
  return 0;
}

static bool is_visible(char letter) { return letter > ' ' && letter <= '~'; }

static tc_cell trimmed(tc_cell cell) {
  static const char *const spaces[] = {
      " ", "\t", NO_BREAK_SPACE, NARROW_NO_BREAK_SPACE, THIN_SPACE, ZERO_WIDTH_SPACE, TC_UTF8_BOM, NULL};
  size_t length = 0;
  while (!is_visible(*cell.at) && (length = edge_length(cell, spaces, false))) cell.at += length;
  while (cell.at < cell.end && !is_visible(cell.end[-1]) && (length = edge_length(cell, spaces, true)))
    cell.end -= length;
  return cell;
}

/* A number such as 1,234,567.8: one to three digits, groups of three behind one thousands separator, and decimals. */
static bool read_grouped(tc_cell cell, char point, tc_decimal *value) {
  const char *const marks[] = {point == '.' ? "," : ".", " ", "'", NO_BREAK_SPACE, NARROW_NO_BREAK_SPACE, THIN_SPACE,
                               CURLY_APOSTROPHE,         NULL};
  uint64_t ignored = 0;
  const char *mark = tc_scan_digits(cell.at, cell.end, &ignored), *at = mark, *fraction = cell.end;
  if (mark == cell.at || mark - cell.at > 3 || *cell.at == '0') return false;
  size_t length = edge_length((tc_cell){mark, cell.end, false}, marks, false);
  while (length && (size_t)(cell.end - at) > length && !memcmp(at, mark, length)) {
    if (tc_scan_digits(at + length, cell.end, &ignored) != at + length + 3) return false;
    at += length + 3;
  }
  if (at < cell.end && *at == point) at = tc_scan_digits(fraction = at + 1, cell.end, &ignored);
  *value = tc_decimal_of(false, cell.at, at, fraction - cell.end);
  return at == cell.end;
}

static bool read_unsigned(tc_cell cell, char point, tc_decimal *value) {
  if (cell.end[-1] == ',') return false;
  return tc_scan_decimal(cell.at, cell.end, point, value) == cell.end || read_grouped(cell, point, value);
}

static bool is_word(tc_cell cell, const char *word, bool in_any_case) {
  for (; cell.at < cell.end && *word; cell.at++, word++)
    if ((*cell.at | (in_any_case ? 0x20 : 0)) != *word) return false;
  return cell.at == cell.end && !*word;
}

/* With NaN and an empty cell, these are what pandas takes for a missing value. */
static bool is_missing(tc_cell cell) {
  static const char *const words[] = {"NA",   "N/A",  "n/a",    "#N/A",    "#N/A N/A", "#NA",      "<NA>", "NULL",
                                      "null", "None", "1.#IND", "-1.#IND", "1.#QNAN",  "-1.#QNAN", NULL};
  for (const char *const *word = words; *word; word++)
    if (is_word(cell, *word, false)) return true;
  return false;
}

static tc_cell_kind read_word(tc_cell cell, tc_decimal *value) {
  if (is_missing(cell)) return TC_CELL_NAN;
  *value = (tc_decimal){.digits = is_word(cell, "true", true)};
  return value->digits || is_word(cell, "false", true) ? TC_CELL_TRUTH : TC_CELL_TEXT;
}

tc_cell_kind tc_cell_value(tc_cell cell, char point, tc_decimal *value) {
  static const char *const signs[] = {"-", "+", MINUS_SIGN, NULL};
  cell = trimmed(cell);
  if (cell.at == cell.end) return TC_CELL_EMPTY;
  tc_cell rest = {cell.at + (tc_is_digit(*cell.at) ? 0 : edge_length(cell, signs, false)), cell.end, false};
  tc_cell_kind kind = TC_CELL_TEXT;
  if (tc_is_digit(*rest.at) || *rest.at == '.' || *rest.at == ',') {
    if (!(point != ',' && read_unsigned(rest, '.', value)) && !(point != '.' && read_unsigned(rest, ',', value)))
      return read_word(cell, value);
    kind = TC_CELL_NUMBER;
  } else if (is_word(rest, "nan", true)) {
    kind = TC_CELL_NAN;
  } else if (is_word(rest, "inf", true) || is_word(rest, "infinity", true)) {
    kind = TC_CELL_INFINITY;
  } else {
    return read_word(cell, value);
  }
  value->negative = rest.at > cell.at && *cell.at != '+';
  return kind;
}

bool tc_is_na_value(const tc_csv_options *options, tc_cell cell, const tc_decimal *number) {
  for (int64_t i = 0; i < options->na_count; i++) {
    const char *text = options->na_values[i];
    tc_decimal listed;
    if (is_word(cell, text, false) || is_word(trimmed(cell), text, false)) return true;
    if (number && tc_cell_value(tc_cell_of(text), 0, &listed) == TC_CELL_NUMBER && tc_decimal_equal(number, &listed))
      return true;
  }
  return false;
}

tc_cell_kind tc_cell_kind_of(tc_cell cell, const tc_csv_options *options) {
  tc_cell_kind kind = tc_cell_value(cell, options->decimal, &(tc_decimal){0});
  return kind == TC_CELL_TEXT && tc_is_na_value(options, cell, NULL) ? TC_CELL_NAN : kind;
}

bool tc_has_letter(tc_cell cell) {
  for (const char *at = cell.at; at < cell.end; at++)
    if (*at & 0x80 || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z')) return true;
  return false;
}

tc_text tc_cell_text(tc_cell cell) {
  enum { MAX_SHOWN = 40 };
  tc_text text;
  (void)snprintf(text.s, sizeof text.s, "\"%.100s\"", tc_escaped_text(cell.at, cell.end, MAX_SHOWN).s);
  return text;
}

/* A name's own apostrophes are looked past, so that the reader can tell them from ours. */
bool tc_name_needs_apostrophe(const char *name) {
  name += strspn(name, "'");
  tc_cell cell = trimmed(tc_cell_of(name));
  return !tc_has_letter(cell) || *name == '\t' || strchr("=+-@\r\n", *cell.at) ||
         tc_cell_value(cell, 0, &(tc_decimal){0}) != TC_CELL_TEXT;
}

char *tc_cell_string(tc_cell cell, char *to) {
  if (!cell.quoted) cell = trimmed(cell);
  for (const char *at = cell.at; at < cell.end; at += cell.quoted && *at == '"' ? 2 : 1)
    if (*at) *to++ = *at;
  *to = 0;
  return to + 1;
}

char *tc_cell_name(tc_cell cell, char *name) {
  char *to = tc_cell_string(cell, name) - 1;
  if (*name != '\'' || !tc_name_needs_apostrophe(name)) return to + 1;
  memmove(name, name + 1, (size_t)(to - name));
  return to;
}
