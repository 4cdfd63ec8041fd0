/* A tokenizer's normalizer: passes that each rewrite the whole text. */
#pragma once

#include "text/file.h"

enum { TC_MAX_PASSES = 16 };

/* All zeros is one that changes nothing. */
typedef struct tc_normalizer {
  int count;
  struct tc_pass *passes[TC_MAX_PASSES];
} tc_normalizer;

/* Adds the passes of a part of the file, whose root must outlive them. The caller frees, also after a failure. */
bool tc_read_normalizer(tc_normalizer *normalizer, const tc_input *in, const json_t *json);
void tc_free_normalizer(tc_normalizer *normalizer);

/* The result lies in one of the two buffers, and is empty after a failure. */
tc_span tc_normalize_text(tc_call *c, const tc_normalizer *normalizer, tc_span text, tc_buffer buffers[2]);
