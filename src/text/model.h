/* A tokenizer's model, which turns one word into ids, and the cache of short words that stands before it. */
#pragma once

#include "text/file.h"
#include "text/vocabulary.h"

#include <endian.h>

typedef struct tc_model tc_model;

/* One text's encoding. A failure is left in the call, and every later step may then do nothing. */
typedef struct tc_encoder {
  tc_call *call;
  const tc_model *model;
  tc_buffer ids;                    /* the result, as int32_t */
  tc_buffer marked, spelled, state; /* scratch: for the pre-tokenizer, for a word's bytes as letters, for the model */
} tc_encoder;

enum { TC_CACHE_SETS = 1 << 13, TC_KEY_WORDS = 4, TC_CACHED_IDS = 7, TC_ALPHABET_END = 0x144 };

/* A cache line. The key is the word, zeros, and the word's size in the last byte. */
typedef struct tc_cached_word {
  uint64_t key[TC_KEY_WORDS];
  int32_t count, ids[TC_CACHED_IDS];
} tc_cached_word;

struct tc_model {
  void (*encode)(tc_encoder *e, tc_span word);
  tc_vocabulary vocabulary;
  int32_t id_count;      /* one more than the largest id */
  int32_t *tokens_by_id; /* places in the vocabulary, or TC_NO_TOKEN */
  int32_t unknown;       /* an id, or TC_NO_TOKEN */
  bool byte_level, byte_fallback;
  int32_t byte_ids[256];      /* of <0x00> and so on */
  tc_cached_word (*cache)[2]; /* the newer of a set's two words is first */
  void *cache_memory;
  struct {
    struct tc_merge *merges; /* a hash table */
    size_t slot_count;
    int32_t letter_ids[TC_ALPHABET_END];
    bool fuses_unknown, takes_whole_words, stops_at_spaces;
  } bpe;
  struct {
    tc_span prefix;
    size_t longest_word; /* in characters */
  } wordpiece;
  struct {
    tc_buffer scores; /* doubles, by id */
    double unknown_score;
  } unigram;
};

/* Appends the tokens <0xNN> of the text's bytes; or nothing, with false, if the model does not have them all. */
bool tc_append_byte_tokens(tc_call *c, tc_buffer *ids, const tc_model *model, tc_span text);

/* With `set`, it then enters the word there under `key`. */
void tc_encode_new_word(tc_encoder *e, tc_span word, tc_cached_word *set, const uint64_t *key);

/* 32 bytes of ones, and then 32 of zeros. */
extern const uint8_t tc_key_masks[2 * TC_BUFFER_SLACK];

/* The word is not empty, and lies in a tc_buffer. */
static inline __attribute__((always_inline)) void tc_encode_word(tc_encoder *e, tc_span word) {
  uint64_t key[TC_KEY_WORDS], mask[TC_KEY_WORDS];
  if (word.size >= sizeof key) {
    tc_encode_new_word(e, word, NULL, NULL);
    return;
  }
  memcpy(key, word.at, sizeof key);
  memcpy(mask, tc_key_masks + sizeof key - word.size, sizeof mask);
  uint64_t a = key[0] & mask[0], b = key[1] & mask[1], c = key[2] & mask[2];
  uint64_t d = (key[3] & mask[3]) | htole64((uint64_t)word.size << 56);
  uint64_t mixed = a + (b << 21 | b >> 43) + (c << 42 | c >> 22) + d;
  tc_cached_word *set = e->model->cache[tc_slot_of((mixed ^ mixed >> 29) * TC_HASH_FACTOR, TC_CACHE_SETS)];
  for (const tc_cached_word *w = set; w < set + 2; w++) {
    if ((w->key[0] ^ a) | (w->key[1] ^ b) | (w->key[2] ^ c) | (w->key[3] ^ d)) continue;
    void *room = tc_reserve(e->call, &e->ids, sizeof w->ids);
    if (!room) return;
    memcpy(room, w->ids, sizeof w->ids);
    e->ids.size += (size_t)w->count * sizeof *w->ids;
    return;
  }
  tc_encode_new_word(e, word, set, (uint64_t[]){a, b, c, d});
}
