/* See charsmap.h. */
#include "text/charsmap.h"

#include "text/unicode.h"

#include <endian.h>
#include <utf8proc.h>

/* A unit has a label in its low byte, a bit for "a key ends here", and the offset to its children, among which a leaf
   is at 0. A leaf has its top bit set, and holds a value. */
#define LEAF 0x80000000U
enum { HAS_LEAF = 1 << 8, LARGE_OFFSET = 1 << 9 };

static uint32_t word_at(const tc_charsmap *map, size_t i) {
  uint32_t word;
  memcpy(&word, map->bytes.at + i * sizeof word, sizeof word);
  return le32toh(word);
}

static uint32_t unit_at(const tc_charsmap *map, size_t i) { return i < map->unit_count ? word_at(map, i + 1) : ~0U; }
static size_t offset_of(uint32_t unit) { return (size_t)(unit >> 10) << (unit & LARGE_OFFSET ? 8 : 0); }

/* The replacement of the shortest key that starts the text, or NULL. */
static const char *look_up(const tc_charsmap *map, tc_span text) {
  size_t node = offset_of(unit_at(map, 0));
  for (size_t i = 0; i < text.size && text.at[i]; i++) {
    node ^= (uint8_t)text.at[i];
    uint32_t unit = unit_at(map, node);
    if ((unit & (LEAF | 0xff)) != (uint8_t)text.at[i]) return NULL;
    node ^= offset_of(unit);
    if (!(unit & HAS_LEAF)) continue;
    size_t start = unit_at(map, node) & ~LEAF;
    return start < map->replacements.size && !tc_is_continuation(map->replacements.at[start])
               ? map->replacements.at + start
               : NULL;
  }
  return NULL;
}

static bool append_base64(tc_call *c, tc_buffer *out, tc_span text) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  char *room = tc_reserve(c, out, text.size);
  uint32_t bits = 0;
  for (size_t i = 0, count = 0; room && i < text.size && text.at[i] != '='; i++) {
    const char *digit = text.at[i] ? strchr(digits, text.at[i]) : NULL;
    if (!digit) return false;
    bits = bits << 6 | (uint32_t)(digit - digits);
    if ((count += 6) >= 8) room[out->size++] = (char)(bits >> (count -= 8));
  }
  return room;
}

bool tc_read_charsmap(tc_charsmap *map, const tc_part *part) {
  static const char key[] = "precompiled_charsmap";
  tc_buffer *bytes = &map->bytes;
  bool whole = append_base64(part->in->call, bytes, tc_part_text(part, key, NULL)) && bytes->size >= 4 &&
               word_at(map, 0) <= bytes->size - 4;
  if (whole) {
    map->unit_count = word_at(map, 0) / 4;
    map->replacements = tc_subspan(tc_buffer_span(bytes), 4 + 4 * map->unit_count, bytes->size);
    bytes->at[bytes->size] = 0;
  }
  if (!whole || !tc_is_utf8(map->replacements.at, map->replacements.size))
    return tc_fail_field(part, key, "a table of SentencePiece's, in base64");
  for (int i = 0; i < 128; i++) map->is_plain[i] = i != '\r' && !look_up(map, (tc_span){&(char){(char)i}, 1});
  return true;
}

static size_t grapheme_end(tc_span text, size_t at) {
  int32_t state = 0, last = tc_next_character(text.at, &at);
  for (size_t next = at; at < text.size; at = next) {
    int32_t code = tc_next_character(text.at, &next);
    if (utf8proc_grapheme_break_stateful(last, code, &state)) break;
    last = code;
  }
  return at;
}

/* As in the `tokenizers` package, a short grapheme is replaced whole if a key starts it, and any other by characters.
 */
static bool append_grapheme(tc_call *c, tc_buffer *out, tc_span grapheme, const tc_charsmap *map) {
  const char *replacement = grapheme.size < 6 ? look_up(map, grapheme) : NULL;
  if (replacement) return tc_append(c, out, replacement, strlen(replacement));
  for (size_t at = 0, end = 0; at < grapheme.size; at = end) {
    tc_next_character(grapheme.at, &end);
    tc_span character = tc_subspan(grapheme, at, end);
    replacement = look_up(map, character);
    if (!tc_append_span(c, out, replacement ? (tc_span){replacement, strlen(replacement)} : character)) return false;
  }
  return true;
}

bool tc_append_mapped(tc_call *c, tc_buffer *out, tc_span text, const tc_charsmap *map) {
  for (size_t at = 0; at < text.size;) {
    size_t start = at;
    while (start < text.size && map->is_plain[(uint8_t)text.at[start]]) start++;
    if (start > at && start < text.size && text.at[start] & 0x80) start--;
    if (!tc_append_span(c, out, tc_subspan(text, at, start))) return false;
    at = start < text.size ? grapheme_end(text, start) : start;
    if (!append_grapheme(c, out, tc_subspan(text, start, at), map)) return false;
  }
  return true;
}
