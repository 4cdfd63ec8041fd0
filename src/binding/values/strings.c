/* Strings from Lua tables, as copies that the call holds. */
#include "binding/values/strings.h"

#include <string.h>

const char *tc_kept_string(tc_call *c, const char *text) {
  size_t bytes = strlen(text) + 1;
  char *copy = tc_workspace(c, TC_CPU, bytes);
  return copy ? memcpy(copy, text, bytes) : NULL;
}

bool tc_read_kept_string(tc_frame *f, int index, const char *name, tc_argument *out) {
  return tc_read_string(f, index, name, out) && (out->string = tc_kept_string(&f->call, out->string));
}

const char **tc_read_strings(tc_frame *f, int index, const char *name, tc_reader *read, int64_t *count) {
  bool lone = !lua_istable(f->L, index);
  *count = lone ? 1 : tc_sequence_length(f, index, name);
  const char **strings = *count < 0 ? NULL : tc_workspace(&f->call, TC_CPU, (size_t)(*count + 1) * sizeof *strings);
  for (int64_t i = 0; strings && i < *count; i++) {
    tc_argument item;
    if (!(lone ? read(f, index, name, &item) : tc_read_item(f, index, i + 1, name, read, &item))) return NULL;
    strings[i] = item.string;
  }
  return strings;
}
