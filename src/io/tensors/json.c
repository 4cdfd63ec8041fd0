/* Calls Jansson in the C locale, since it aborts at a decimal separator of several bytes, and reports its failures. */
#include "io/tensors/json.h"

#include "core/c_locale.h"
#include "io/tensors/contents.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NUMERAL "+-.0123456789Ee"

/* Jansson counts its position in an int. */
enum { LONGEST_FILE = 1 << 30 };

/* The text of the key whose closing quote is the byte before `end`. */
static tc_text key_before(const char *text, int end) {
  enum { LONGEST_KEY = 160 };
  int start = end - 1;
  while (start > 1 && (text[start - 1] != '"' || text[start - 2] == '\\')) start--;
  return tc_escaped_text(text + start, text + end - 1, LONGEST_KEY);
}

/* Fails the call only when memory is short. Any other fault is left in `error`. */
static json_t *parse(tc_call *c, const char *text, size_t length, size_t flags, json_error_t *error) {
  locale_t before = uselocale(tc_c_locale());
  errno = 0;
  json_t *value = json_loadb(text, length, flags | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, error);
  bool out_of_memory = errno == ENOMEM;
  uselocale(before);
  /* Jansson reports most failed allocations as syntax errors, or not at all. */
  return !value && (out_of_memory || !error->text[0]) ? tc_fail_memory(c) : value;
}

json_t *tc_json_parse(const tc_input *in, const char *what, const char *text, size_t length) {
  json_error_t error;
  json_t *value = parse(in->call, text, length, 0, &error);
  if (value || in->call->failed) return value;
  if (json_error_code(&error) == json_error_duplicate_key)
    return tc_fail_file(in->call, in->path, "%s has \"%s\" twice", what, key_before(text, error.position).s);
  return tc_fail_file(in->call, in->path, "%s is not valid JSON at its byte %d: %s", what, error.position,
                      tc_quoted(error.text).s);
}

/* The length of the string or the numeral at the start of a text that ends with a zero byte, or else 1. */
static size_t token_length(const char *text) {
  if (*text != '"') return *text == '-' || isdigit_l((unsigned char)*text, tc_c_locale()) ? strspn(text, NUMERAL) : 1;
  size_t length = 1;
  while (text[length] && text[length] != '"') length += text[length] == '\\' && text[length + 1] ? 2 : 1;
  return length + (text[length] != 0);
}

static bool is_huge_integer(const char *token, size_t length) {
  if (*token == '"' || strspn(token, "-0123456789") != length) return false;
  errno = 0;
  return strtoll(token, NULL, 10) != 0 && errno == ERANGE;
}

/* Jansson refuses an integer that int64 cannot hold, so this parses a copy in which each of those ends with ".0". */
static json_t *parse_huge_as_real(tc_call *c, const char *text, size_t length, json_error_t *error) {
  enum { FEWEST_DIGITS = 19 };
  char *copy = tc_malloc(c, length + 2 * (length / FEWEST_DIGITS) + 1), *to = copy;
  if (!copy) return NULL;
  for (size_t at = 0, token = 0; at < length; at += token) {
    token = token_length(text + at);
    to = mempcpy(to, text + at, token);
    if (token >= FEWEST_DIGITS && is_huge_integer(text + at, token)) to = stpcpy(to, ".0");
  }
  json_t *value = parse(c, copy, (size_t)(to - copy), JSON_DECODE_ANY, error);
  free(copy);
  return value;
}

json_t *tc_read_json(const tc_input *in) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  size_t length = 0;
  char *block = tc_input_read_all(in, LONGEST_FILE, &length);
  if (!block) return NULL;
  size_t skipped = strncmp(block, byte_order_mark, strlen(byte_order_mark)) ? 0 : strlen(byte_order_mark);
  bool is_utf16 = !strncmp(block, "\xff\xfe", 2) || !strncmp(block, "\xfe\xff", 2);
  json_error_t error;
  json_t *value = parse(in->call, block + skipped, length - skipped, JSON_DECODE_ANY, &error);
  if (!value && !in->call->failed && json_error_code(&error) == json_error_numeric_overflow)
    value = parse_huge_as_real(in->call, block + skipped, length - skipped, &error);
  free(block);
  if (value || in->call->failed) return value;
  if (is_utf16) return tc_fail_file(in->call, in->path, "the text is in UTF-16; save it as UTF-8");
  return tc_fail_file(in->call, in->path, "line %d, column %d: not valid JSON: %s", error.line,
                      error.column > 0 ? error.column : 1, tc_quoted(error.text).s);
}

/* json_dumps overlooks a failed allocation while it writes a key, and would give a text with a part missing. json_dumpb
   gives the length that it needs, or 0 when memory is short. Most texts fit the first buffer, and are written once. */
char *tc_json_text(tc_call *c, const json_t *value) {
  for (size_t capacity = 1 << 20;;) {
    char *text = tc_malloc(c, capacity + 1);
    if (!text) return NULL;
    locale_t before = uselocale(tc_c_locale());
    size_t length = json_dumpb(value, text, capacity, JSON_COMPACT);
    uselocale(before);
    if (length > 0 && length <= capacity) {
      text[length] = 0;
      return text;
    }
    free(text);
    if (length == 0) return tc_fail_memory(c);
    capacity = length;
  }
}
