/* A tokenizer's model, which turns one word into ids, and the cache of short words that stands before it. */
#pragma once

#include "text/file.h"
#include "text/vocabulary.h"

#include <endian.h>

typedef struct tc_model tc_model;

/* How SentencePiece writes a space. */
#define TC_MARKED_SPACE TC_SPAN("\xe2\x96\x81")

enum { TC_CACHE_SETS = 1 << 13, TC_KEY_WORDS = 4, TC_CACHED_IDS = 7, TC_QUEUED_WORDS = 32, TC_ALPHABET_END = 0x144 };

/* A cache line. The key is the word, zeros, and the word's size in the last byte. */
typedef struct tc_cached_word {
  uint64_t key[TC_KEY_WORDS];
  int32_t count, ids[TC_CACHED_IDS];
} tc_cached_word;

/* A word that waits while its set of the cache comes from memory. */
typedef struct tc_queued_word {
  uint64_t key[TC_KEY_WORDS];
  tc_cached_word *set;
} tc_queued_word;

/* One text's encoding. A failure is left in the call, and every later step may then do nothing. */
typedef struct tc_encoder {
  tc_call *call;
  const tc_model *model;
  tc_buffer ids;                    /* the result, as int32_t */
  tc_buffer marked, spelled, state; /* scratch: for the pre-tokenizer, for a word's bytes as letters, for the model */
  size_t queued;
  tc_queued_word queue[TC_QUEUED_WORDS];
} tc_encoder;

struct tc_model {
  void (*encode)(tc_encoder *e, tc_span word);
  tc_vocabulary vocabulary;
  int32_t id_count;      /* one more than the largest id */
  int32_t *tokens_by_id; /* places in the vocabulary, or TC_NO_TOKEN */
  int32_t unknown;       /* an id, or TC_NO_TOKEN */
  bool byte_level, byte_fallback;
  bool stops_at_marks;        /* no token is made across the start of a run of TC_MARKED_SPACE */
  int32_t byte_ids[256];      /* of <0x00> and so on */
  tc_cached_word (*cache)[2]; /* the newer of a set's two words is first */
  void *cache_memory;
  struct {
    struct tc_merge *merges; /* a hash table */
    size_t slot_count;
    int32_t letter_ids[TC_ALPHABET_END];
    bool fuses_unknown, takes_whole_words;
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

/* Appends the ids of the words that are queued. */
void tc_flush_words(tc_encoder *e);
/* Does that, and then encodes a word that is too long for the cache. */
void tc_encode_long_word(tc_encoder *e, tc_span word);

/* 32 bytes of ones, and then 32 of zeros. */
extern const uint8_t tc_key_masks[2 * TC_BUFFER_SLACK];

static inline uint64_t tc_key_part(tc_span word, size_t i) {
  uint64_t bytes, mask;
  memcpy(&bytes, word.at + 8 * i, sizeof bytes);
  memcpy(&mask, tc_key_masks + TC_BUFFER_SLACK - word.size + 8 * i, sizeof mask);
  return bytes & mask;
}

/* The word is not empty, and lies in a tc_buffer. Its ids may wait for tc_flush_words. */
static inline __attribute__((always_inline)) void tc_encode_word(tc_encoder *e, tc_span word) {
  if (word.size >= sizeof e->queue->key) {
    tc_encode_long_word(e, word);
    return;
  }
  uint64_t a = tc_key_part(word, 0), b = tc_key_part(word, 1), c = tc_key_part(word, 2);
  uint64_t d = tc_key_part(word, 3) | htole64((uint64_t)word.size << 56);
  uint64_t mixed = a + (b << 21 | b >> 43) + (c << 42 | c >> 22) + d;
  tc_cached_word *set = e->model->cache[tc_slot_of((mixed ^ mixed >> 29) * TC_HASH_FACTOR, TC_CACHE_SETS)];
  __builtin_prefetch(set);
  __builtin_prefetch(set + 1);
  e->queue[e->queued++] = (tc_queued_word){.key = {a, b, c, d}, .set = set};
  if (e->queued == TC_QUEUED_WORDS) tc_flush_words(e);
}
