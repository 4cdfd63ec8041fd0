/* See model.h. */
#include "text/model.h"

const uint8_t tc_key_masks[2 * TC_BUFFER_SLACK] = {[0 ... TC_BUFFER_SLACK - 1] = 0xff};

bool tc_append_byte_tokens(tc_call *c, tc_buffer *ids, const tc_model *model, tc_span text) {
  for (size_t i = 0; i < text.size; i++)
    if (!model->byte_fallback || model->byte_ids[(uint8_t)text.at[i]] == TC_NO_TOKEN) return false;
  for (size_t i = 0; i < text.size; i++) tc_append_id(c, ids, model->byte_ids[(uint8_t)text.at[i]]);
  return true;
}

/* GPT-2's alphabet: a byte that prints in Latin-1 is itself, and the others follow from U+0100, in order. */
static int32_t letter_of(uint8_t byte) {
  if (byte <= ' ') return 0x100 + byte;
  if (byte >= 0x7f && byte <= 0xa0) return 0x121 + byte - 0x7f;
  return byte == 0xad ? 0x143 : byte;
}

static tc_span spell(tc_encoder *e, tc_span word) {
  char *start = tc_scratch(e->call, &e->spelled, 2 * word.size), *to = start;
  if (!start) return TC_SPAN("");
  for (size_t i = 0; i < word.size; i++) {
    int32_t letter = letter_of((uint8_t)word.at[i]);
    if (letter >= 0x80) *to++ = (char)(0xc0 | letter >> 6);
    *to++ = (char)(letter >= 0x80 ? 0x80 | (letter & 0x3f) : letter);
  }
  return (tc_span){start, (size_t)(to - start)};
}

static void encode_new_word(tc_encoder *e, tc_span word) {
  if (e->model->byte_level) word = spell(e, word);
  if (!e->call->failed) e->model->encode(e, word);
}

static void encode_and_cache(tc_encoder *e, const tc_queued_word *word) {
  const char *bytes = (const char *)word->key;
  size_t start = e->ids.size;
  encode_new_word(e, (tc_span){bytes, (uint8_t)bytes[sizeof word->key - 1]});
  size_t size = e->ids.size - start;
  tc_cached_word *set = word->set;
  if (size > sizeof set->ids || e->call->failed) return;
  set[1] = set[0];
  memcpy(set->key, word->key, sizeof set->key);
  memcpy(set->ids, e->ids.at + start, size);
  set->count = (int32_t)(size / sizeof *set->ids);
}

static bool has_key(const tc_cached_word *w, const uint64_t *key) {
  return !((w->key[0] ^ key[0]) | (w->key[1] ^ key[1]) | (w->key[2] ^ key[2]) | (w->key[3] ^ key[3]));
}

void tc_flush_words(tc_encoder *e) {
  for (const tc_queued_word *word = e->queue, *end = word + e->queued; word < end; word++) {
    const tc_cached_word *cached = word->set + !has_key(word->set, word->key);
    void *room = tc_reserve(e->call, &e->ids, sizeof cached->ids);
    if (!room) break;
    if (has_key(cached, word->key)) {
      memcpy(room, cached->ids, sizeof cached->ids);
      e->ids.size += (size_t)cached->count * sizeof *cached->ids;
    } else {
      encode_and_cache(e, word);
    }
  }
  e->queued = 0;
}

void tc_encode_long_word(tc_encoder *e, tc_span word) {
  tc_flush_words(e);
  encode_new_word(e, word);
}
