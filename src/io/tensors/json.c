/* Calls Jansson in the C locale, since it aborts at a decimal separator of several bytes, and reports its failures. */
#include "io/tensors/json.h"

#include "core/c_locale.h"
#include "io/tensors/contents.h"

#include <errno.h>
#include <stdlib.h>

/* The text of the key whose closing quote is the byte before `end`. */
static tc_text key_before(const char *text, int end) {
  enum { LONGEST_KEY = 160 };
  int start = end - 1;
  while (start > 1 && (text[start - 1] != '"' || text[start - 2] == '\\')) start--;
  return tc_escaped_text(text + start, text + end - 1, LONGEST_KEY);
}

json_t *tc_json_parse(const tc_input *in, const char *what, const char *text, size_t length) {
  json_error_t error;
  locale_t before = uselocale(tc_c_locale());
  errno = 0;
  json_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  bool out_of_memory = errno == ENOMEM;
  uselocale(before);
  if (value) return value;
  /* Jansson reports most failed allocations as syntax errors, or not at all. */
  if (out_of_memory || !error.text[0]) return tc_fail_memory(in->call);
  if (json_error_code(&error) == json_error_duplicate_key)
    return tc_fail_file(in->call, in->path, "%s has \"%s\" twice", what, key_before(text, error.position).s);
  return tc_fail_file(in->call, in->path, "%s is not valid JSON at its byte %d: %s", what, error.position,
                      tc_quoted(error.text).s);
}

/* Gives the whole text's length, which may be more than `capacity`, or 0 when memory is short. */
static size_t dump(const json_t *value, char *text, size_t capacity) {
  locale_t before = uselocale(tc_c_locale());
  size_t length = json_dumpb(value, text, capacity, JSON_COMPACT);
  uselocale(before);
  return length;
}

/* json_dumps overlooks a failed allocation while it writes a key, and would give a text with a part missing. */
char *tc_json_text(tc_call *c, const json_t *value) {
  size_t length = dump(value, NULL, 0);
  char *text = length ? tc_malloc(c, length + 1) : NULL;
  if (!text || dump(value, text, length) != length) {
    free(text);
    return tc_fail_memory(c);
  }
  text[length] = 0;
  return text;
}
