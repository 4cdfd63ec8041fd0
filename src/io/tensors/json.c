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
