/* See normalizer.h. */
#include "text/normalizer.h"

#include "io/tensors/contents.h"
#include "text/bert_classes.h"
#include "text/charsmap.h"
#include "text/pattern.h"
#include "text/unicode.h"

#include <utf8proc.h>

typedef struct tc_pass tc_pass;
typedef bool tc_rewrite(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass);

struct tc_pass {
  tc_rewrite *rewrite;
  int options;
  tc_span text;
  tc_pattern pattern;
  tc_charsmap charsmap;
  int8_t ascii[256]; /* what each byte becomes, or -1 where that takes more than a table */
};

/* The options of map_characters, in the order in which they apply. */
enum { CLEAN = 1, SPACE_IDEOGRAPHS = 2, DROP_ACCENTS = 4, DROP_MARKS = 8, LOWERCASE = 16 };

/* Writes what a character becomes, and gives how many that is. */
static int map_character(int32_t code, int options, int32_t mapped[3]) {
  if ((options & CLEAN && tc_is_bert_control(code)) || (options & DROP_ACCENTS && tc_is_bert_accent(code))) return 0;
  if (options & DROP_MARKS && *utf8proc_category_string(code) == 'M') return 0;
  if (options & CLEAN && tc_classes_of(code) & TC_SPACE) code = ' ';
  bool is_apart = options & SPACE_IDEOGRAPHS && tc_is_bert_ideograph(code);
  int count = 0;
  if (is_apart) mapped[count++] = ' ';
  mapped[count++] = options & LOWERCASE ? utf8proc_tolower(code) : code;
  if (is_apart) mapped[count++] = ' ';
  if (options & LOWERCASE && code == 0x130) mapped[count++] = 0x307; /* the dot of a dotted I stays */
  return count;
}

static bool map_characters(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass) {
  for (size_t at = 0; at < text.size;) {
    int8_t *room = tc_reserve(c, out, text.size - at);
    if (!room) return false;
    size_t start = at;
    for (int8_t byte; at < text.size && (byte = pass->ascii[(uint8_t)text.at[at]]) >= 0; at++) *room++ = byte;
    out->size += at - start;
    int32_t mapped[3];
    int count = at < text.size ? map_character(tc_next_character(text.at, &at), pass->options, mapped) : 0;
    for (int i = 0; i < count; i++)
      if (!tc_append_character(c, out, mapped[i])) return false;
  }
  return true;
}

enum { COMPATIBLE = 1, COMPOSED = 2 };

static bool normal_form(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass) {
  return tc_append_normal_form(c, out, text, pass->options & COMPATIBLE, pass->options & COMPOSED);
}

enum { LEFT = 1, RIGHT = 2 };

static bool strip(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass) {
  size_t start = pass->options & LEFT ? tc_run_end(text, 0, TC_SPACE, true) : 0;
  size_t end = pass->options & RIGHT ? tc_space_start(text.at, start, text.size) : text.size;
  return tc_append_span(c, out, tc_subspan(text, start, end));
}

static bool prepend(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass) {
  return text.size == 0 || (tc_append_span(c, out, pass->text) && tc_append_span(c, out, text));
}

static bool replace(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass) {
  return tc_append_replaced(c, out, text, &pass->pattern, pass->text);
}

static bool precompiled(tc_call *c, tc_buffer *out, tc_span text, const tc_pass *pass) {
  return tc_append_mapped(c, out, text, &pass->charsmap);
}

static tc_pass *add_pass(tc_normalizer *n, const tc_part *part, tc_rewrite *rewrite, int options) {
  if (n->count == TC_MAX_PASSES) return tc_fail_file(part->in->call, part->in->path, "there are too many normalizers");
  tc_pass *pass = calloc(1, sizeof *pass);
  if (!pass) return tc_fail_memory(part->in->call);
  pass->rewrite = rewrite;
  pass->options = options;
  for (int32_t byte = 0, mapped[3]; rewrite == map_characters && byte < 256; byte++)
    pass->ascii[byte] = (int8_t)(byte < 128 && map_character(byte, options, mapped) == 1 ? mapped[0] : -1);
  return n->passes[n->count++] = pass;
}

static void read_bert(tc_normalizer *n, const tc_part *part) {
  bool lowercase = tc_part_flag(part, "lowercase", true), strips = tc_part_flag(part, "strip_accents", lowercase);
  int before = (tc_part_flag(part, "clean_text", true) ? CLEAN : 0) |
               (tc_part_flag(part, "handle_chinese_chars", true) ? SPACE_IDEOGRAPHS : 0);
  int after = lowercase ? LOWERCASE : 0;
  add_pass(n, part, map_characters, strips ? before : before | after);
  if (!strips) return;
  add_pass(n, part, normal_form, 0);
  add_pass(n, part, map_characters, DROP_ACCENTS | after);
}

static void read_part(tc_normalizer *n, const tc_part *part) {
  static const struct {
    const char *type;
    tc_rewrite *rewrite;
    int options;
  } simple[] = {{"NFD", normal_form, 0},
                {"NFKD", normal_form, COMPATIBLE},
                {"NFC", normal_form, COMPOSED},
                {"NFKC", normal_form, COMPATIBLE | COMPOSED},
                {"Lowercase", map_characters, LOWERCASE},
                {"StripAccents", map_characters, DROP_MARKS}};
  for (size_t i = 0; i < sizeof simple / sizeof *simple; i++) {
    if (!tc_part_is(part, simple[i].type)) continue;
    add_pass(n, part, simple[i].rewrite, simple[i].options);
    return;
  }
  if (tc_part_is(part, "Sequence")) {
    const json_t *list = tc_part_list(part, "normalizers");
    for (size_t i = 0; i < json_array_size(list); i++) tc_read_normalizer(n, part->in, json_array_get(list, i));
  } else if (tc_part_is(part, "BertNormalizer")) {
    read_bert(n, part);
  } else if (tc_part_is(part, "Strip")) {
    int sides =
        (tc_part_flag(part, "strip_left", true) ? LEFT : 0) | (tc_part_flag(part, "strip_right", true) ? RIGHT : 0);
    add_pass(n, part, strip, sides);
  } else if (tc_part_is(part, "Prepend")) {
    tc_pass *pass = add_pass(n, part, prepend, 0);
    if (pass) pass->text = tc_part_text(part, "prepend", NULL);
  } else if (tc_part_is(part, "Replace")) {
    tc_pass *pass = add_pass(n, part, replace, 0);
    if (pass && tc_read_pattern(&pass->pattern, part)) pass->text = tc_part_text(part, "content", NULL);
  } else if (tc_part_is(part, "Precompiled")) {
    tc_pass *pass = add_pass(n, part, precompiled, 0);
    if (pass) tc_read_charsmap(&pass->charsmap, part);
  } else {
    tc_refuse_part(part, NULL);
  }
}

bool tc_read_normalizer(tc_normalizer *normalizer, const tc_input *in, const json_t *json) {
  if (json && !in->call->failed) {
    tc_part part = tc_part_of(in, json, "normalizer");
    read_part(normalizer, &part);
  }
  return !in->call->failed;
}

void tc_free_normalizer(tc_normalizer *normalizer) {
  for (int i = 0; i < normalizer->count; i++) {
    tc_free_pattern(&normalizer->passes[i]->pattern);
    tc_buffer_free(&normalizer->passes[i]->charsmap.bytes);
    free(normalizer->passes[i]);
  }
}

tc_span tc_normalize_text(tc_call *c, const tc_normalizer *normalizer, tc_span text, tc_buffer buffers[2]) {
  /* NFKC makes one character eleven times as long. Only a hostile file's replacements go much further. */
  buffers[0].limit = buffers[1].limit = 32 * text.size + 4096;
  for (int i = 0; i == 0 || i < normalizer->count; i++) {
    const tc_pass *pass = normalizer->passes[i];
    tc_buffer *out = &buffers[i % 2];
    out->size = 0;
    if (!(pass ? pass->rewrite(c, out, text, pass) : tc_append_span(c, out, text))) return TC_SPAN("");
    text = tc_buffer_span(out);
  }
  return text;
}
