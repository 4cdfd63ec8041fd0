/* Formats values for messages, reads the names of devices, and escapes text from outside. */
#include "core/text.h"

#include "core/c_locale.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tc_device tc_device_named(const char *name) {
  if (strcmp(name, "cpu") == 0 || strcmp(name, "cpu:0") == 0) return TC_CPU;
  if (strcmp(name, "cuda") == 0) return TC_CURRENT_GPU;
  if (strncmp(name, "cuda:", 5) != 0) return TC_NO_DEVICE;
  const char *ordinal = name + 5;
  size_t digits = strspn(ordinal, "0123456789");
  if (digits == 0 || digits > 9 || ordinal[digits] || (ordinal[0] == '0' && digits > 1)) return TC_NO_DEVICE;
  return (tc_device)strtol(ordinal, NULL, 10);
}

tc_text tc_device_text(tc_device device) {
  tc_text text = {"cpu"};
  if (device != TC_CPU) snprintf(text.s, sizeof text.s, "cuda:%d", device);
  return text;
}

tc_text tc_sizes_text(int count, const int64_t *sizes) {
  tc_text text = {"{"};
  size_t length = 1;
  for (int i = 0; i < count; i++)
    length += (size_t)snprintf(text.s + length, sizeof text.s - length, "%s%" PRId64, i ? ", " : "", sizes[i]);
  text.s[length] = '}';
  return text;
}

tc_text tc_scalar_text(tc_scalar value) {
  tc_text text;
  if (value.kind == TC_KIND_BOOL) {
    snprintf(text.s, sizeof text.s, "%s", value.integer ? "true" : "false");
  } else if (value.kind == TC_KIND_INTEGER) {
    snprintf(text.s, sizeof text.s, "%" PRId64, value.integer);
  } else if (value.kind == TC_KIND_COMPLEX) {
    snprintf(text.s, sizeof text.s, "complex(%.40s, %.40s)", tc_scalar_text(tc_real(value.real)).s,
             tc_scalar_text(tc_real(value.imag)).s);
  } else if (!isfinite(value.real)) {
    snprintf(text.s, sizeof text.s, "%s", isnan(value.real) ? "NaN" : value.real > 0 ? "inf" : "-inf");
  } else {
    locale_t before = uselocale(tc_c_locale());
    snprintf(text.s, sizeof text.s, "%.15g", value.real);
    if (strtod(text.s, NULL) != value.real) snprintf(text.s, sizeof text.s, "%.17g", value.real);
    uselocale(before);
  }
  return text;
}

tc_text tc_bytes_text(size_t bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  int unit = 0;
  while (unit < 5 && bytes >> (10 * unit) >= 10240) unit++;
  tc_text text;
  snprintf(text.s, sizeof text.s, "%zu %s", bytes >> (10 * unit), units[unit]);
  return text;
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static int decode_utf8(const char *text, const char *end, uint32_t *code) {
  static const uint32_t min_code[] = {0, 0x80, 0x800, 0x10000};
  uint8_t lead = (uint8_t)*text;
  *code = lead;
  if (lead < 0x80) return 1;
  int continuations = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
  if (lead < 0xc0 || lead > 0xf4 || end - text <= continuations) return 0;
  *code &= 0x3fU >> continuations;
  for (int i = 1; i <= continuations; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    *code = *code << 6 | (text[i] & 0x3fU);
  }
  bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
  return *code < min_code[continuations] || *code > 0x10ffff || is_surrogate ? 0 : continuations + 1;
}

/* ASCII is passed over a block at a time. */
bool tc_is_utf8(const char *bytes, size_t length) {
  for (const char *at = bytes, *end = at + length; at < end;) {
    for (uint64_t words[4]; end - at > (ptrdiff_t)sizeof words; at += sizeof words) {
      memcpy(words, at, sizeof words);
      if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080) break;
    }
    uint32_t code = 0;
    int step = decode_utf8(at, end, &code);
    if (!step) return false;
    at += step;
  }
  return true;
}

/* The C1 controls, the line and paragraph separators, and the overrides and isolates of bidirectional text. */
static bool is_unicode_control(uint32_t code) {
  return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t tc_escape(const char **text, const char *end, char shown[TC_LONGEST_ESCAPE]) {
  const char *at = *text;
  uint32_t code = 0;
  int length = decode_utf8(at, end, &code);
  *text += length ? length : 1;
  if (!length || code < ' ' || code == 0x7f) return (size_t)snprintf(shown, TC_LONGEST_ESCAPE, "\\x%02x", (uint8_t)*at);
  if (is_unicode_control(code)) return (size_t)snprintf(shown, TC_LONGEST_ESCAPE, "\\u{%x}", (uint16_t)code);
  memcpy(shown, at, (size_t)length);
  return (size_t)length;
}

tc_text tc_escaped_text(const char *text, const char *end, size_t limit) {
  tc_text shown;
  size_t length = 0;
  while (text < end && length < limit) length += tc_escape(&text, end, shown.s + length);
  stpcpy(shown.s + length, text < end ? "..." : "");
  return shown;
}
