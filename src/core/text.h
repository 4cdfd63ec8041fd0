/* Values as text, chiefly for messages. Use as in tc_fail(c, "on %s", tc_device_text(d).s). */
#pragma once

#include "core/device.h"
#include "core/dtype.h"

typedef struct tc_text {
  char s[360]; /* holds the longest shape */
} tc_text;

/* Reads "cpu", "cpu:0", "cuda" or "cuda:N"; TC_NO_DEVICE for anything else. */
tc_device tc_device_named(const char *name);

tc_text tc_device_text(tc_device device);
tc_text tc_sizes_text(int count, const int64_t *sizes);
/* With a decimal point, whatever the locale. */
tc_text tc_scalar_text(tc_scalar value);
tc_text tc_bytes_text(size_t bytes);

bool tc_is_utf8(const char *bytes, size_t length);

/* Writes the character at *text so that it is safe to print, and moves past it. What could command a terminal or turn
   a line around, and a byte that is not UTF-8, is written as in Lua source: \x1b, \u{202e}. Gives the length. */
enum { TC_LONGEST_ESCAPE = 12 };
size_t tc_escape(const char **text, const char *end, char shown[TC_LONGEST_ESCAPE]);
/* Text from outside, escaped, and cut short with "..." after about `limit` bytes, which is at most 300. */
tc_text tc_escaped_text(const char *text, const char *end, size_t limit);
