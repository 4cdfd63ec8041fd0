/* See unicode.h. */
#include "text/unicode.h"

#include <utf8proc.h>

bool tc_append_character(tc_call *c, tc_buffer *out, int32_t code) {
  uint8_t *room = tc_reserve(c, out, 4);
  if (room) out->size += (size_t)utf8proc_encode_char(code, room);
  return room;
}

enum { MARK = TC_SYMBOL | TC_PUNCTUATION, LETTER = TC_LETTER | TC_WORD };

const uint8_t tc_ascii_classes[128] = {[0 ... 8] = TC_SYMBOL,
                                       ['\t' ... '\r'] = TC_SPACE,
                                       [14 ... 31] = TC_SYMBOL,
                                       [' '] = TC_SPACE,
                                       ['!' ... '/'] = MARK,
                                       ['0' ... '9'] = TC_NUMBER | TC_WORD,
                                       [':' ... '@'] = MARK,
                                       ['A' ... 'Z'] = LETTER,
                                       ['[' ... '^'] = MARK,
                                       ['_'] = MARK | TC_WORD,
                                       ['`'] = MARK,
                                       ['a' ... 'z'] = LETTER,
                                       ['{' ... '~'] = MARK,
                                       [127] = TC_SYMBOL};

static bool is_between(int value, int first, int last) { return value >= first && value <= last; }

/* The joiners, and the letters in circles and squares. */
static bool is_symbol_of_words(int32_t code) {
  return is_between(code, 0x200c, 0x200d) || is_between(code, 0x24b6, 0x24e9) || is_between(code, 0x1f130, 0x1f149) ||
         is_between(code, 0x1f150, 0x1f169) || is_between(code, 0x1f170, 0x1f189);
}

int tc_classes_of(int32_t code) {
  if (code < 0x80) return tc_ascii_classes[code];
  int category = utf8proc_category(code);
  if (is_between(category, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO)) return LETTER;
  if (is_between(category, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME)) return TC_SYMBOL | TC_WORD;
  if (is_between(category, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NL)) return TC_NUMBER | TC_WORD;
  if (category == UTF8PROC_CATEGORY_NO) return TC_NUMBER;
  if (category == UTF8PROC_CATEGORY_PC) return MARK | TC_WORD;
  if (is_between(category, UTF8PROC_CATEGORY_PD, UTF8PROC_CATEGORY_PO)) return MARK;
  if (is_between(category, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP) || code == 0x85) return TC_SPACE;
  return is_symbol_of_words(code) ? TC_SYMBOL | TC_WORD : TC_SYMBOL;
}

size_t tc_space_start(const char *text, size_t first, size_t at) {
  while (at > first) {
    size_t start = tc_previous_start(text, at), end = start;
    if (!(tc_next_classes(text, &end) & TC_SPACE)) break;
    at = start;
  }
  return at;
}

static int combining_class(int32_t code) { return code < 0x300 ? 0 : utf8proc_get_property(code)->combining_class; }

/* Sorts a run of combining marks by class, stably. It counts, since utf8proc's own sort takes quadratic time. The run
   is followed by room for a copy of it. */
static void sort_marks(int32_t *marks, size_t count, int32_t *copy) {
  size_t starts[257] = {0};
  memcpy(copy, marks, count * sizeof *marks);
  for (size_t i = 0; i < count; i++) starts[combining_class(copy[i]) + 1]++;
  for (int i = 1; i < 256; i++) starts[i] += starts[i - 1];
  for (size_t i = 0; i < count; i++) marks[starts[combining_class(copy[i])]++] = copy[i];
}

static void order_marks(int32_t *codes, size_t count, int32_t *spare) {
  for (size_t start = 0, end; start < count; start = end + 1) {
    bool sorted = true;
    int last = 0;
    for (end = start; end < count && combining_class(codes[end]); end++) {
      sorted &= combining_class(codes[end]) >= last;
      last = combining_class(codes[end]);
    }
    if (!sorted) sort_marks(codes + start, end - start, spare);
  }
}

/* utf8proc before 2.11 swallows this vowel after a syllable, though it composes with nothing. */
enum { JUNGSEONG_O_YAE = 0x11a7 };

static bool append_codes(tc_call *c, tc_buffer *out, int32_t *codes, size_t count, bool composed) {
  for (size_t start = 0, end; start < count; start = end) {
    for (end = start + 1; end < count && codes[end] != JUNGSEONG_O_YAE;) end++;
    utf8proc_ssize_t kept = (utf8proc_ssize_t)(end - start);
    if (composed) kept = utf8proc_normalize_utf32(codes + start, kept, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (utf8proc_ssize_t i = 0; i < kept; i++)
      if (!tc_append_character(c, out, codes[start + (size_t)i])) return false;
  }
  return true;
}

static bool decompose(tc_call *c, tc_buffer *codes, tc_span text, bool compatible) {
  enum { LONGEST = 18 };
  utf8proc_option_t options = UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0);
  codes->size = 0;
  for (size_t at = 0; at < text.size;) {
    int32_t *room = tc_reserve(c, codes, LONGEST * sizeof *room);
    if (!room) return false;
    codes->size +=
        sizeof *room * (size_t)utf8proc_decompose_char(tc_next_character(text.at, &at), room, LONGEST, options, NULL);
  }
  int32_t *spare = tc_reserve(c, codes, codes->size);
  if (spare) order_marks((int32_t *)codes->at, codes->size / sizeof *spare, spare);
  return spare;
}

static size_t ascii_end(tc_span text, size_t at) {
  for (uint64_t word; text.size - at >= sizeof word; at += sizeof word) {
    memcpy(&word, text.at + at, sizeof word);
    if (word & 0x8080808080808080) break;
  }
  while (at < text.size && !(text.at[at] & 0x80)) at++;
  return at;
}

/* ASCII is in every normal form. Each run of other characters is taken with the one before it, which it may join. */
bool tc_append_normal_form(tc_call *c, tc_buffer *out, tc_span text, bool compatible, bool composed) {
  tc_buffer codes = {0};
  for (size_t at = 0, end; at < text.size && !c->failed; at = end) {
    size_t start = end = ascii_end(text, at);
    if (start > at && start < text.size) start--;
    while (end < text.size && text.at[end] & 0x80) end++;
    if (tc_append_span(c, out, tc_subspan(text, at, start)) && end > start &&
        decompose(c, &codes, tc_subspan(text, start, end), compatible))
      append_codes(c, out, (int32_t *)codes.at, codes.size / sizeof(int32_t), composed);
  }
  tc_buffer_free(&codes);
  return !c->failed;
}
