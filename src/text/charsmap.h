/* SentencePiece's precompiled normalizer: a double-array trie from strings to their replacements. */
#pragma once

#include "text/file.h"

/* All zeros is one that needs no freeing. */
typedef struct tc_charsmap {
  tc_buffer bytes; /* the trie's size, its 32-bit units, and the replacements, each ended by a zero byte */
  size_t unit_count;
  tc_span replacements;
  bool is_plain[256]; /* ASCII that stays as it is, unless a character beyond ASCII follows */
} tc_charsmap;

/* The caller frees `bytes`, also after a failure. */
bool tc_read_charsmap(tc_charsmap *map, const tc_part *part);
bool tc_append_mapped(tc_call *c, tc_buffer *out, tc_span text, const tc_charsmap *map);
