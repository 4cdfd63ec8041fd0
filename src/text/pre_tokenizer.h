/* A tokenizer's pre-tokenizer: stages that each cut the pieces of the one before. The last one's go to the model. */
#pragma once

#include "text/model.h"

enum { TC_MAX_STAGES = 16 };

/* All zeros is one that cuts nothing. */
typedef struct tc_pre_tokenizer {
  int count;
  struct tc_stage *stages[TC_MAX_STAGES];
  bool byte_level; /* the model's tokens spell bytes, in GPT-2's alphabet */
} tc_pre_tokenizer;

/* Reads the stages from the file's root, which must outlive them. The caller frees, also after a failure. */
bool tc_read_pre_tokenizer(tc_pre_tokenizer *p, const tc_part *root);
/* Adds a last stage for a model that `stops_at_marks`. Llama 2 cuts nothing, and so gets words that can be cached. */
bool tc_cut_at_marks(tc_pre_tokenizer *p, const tc_part *root);
void tc_free_pre_tokenizer(tc_pre_tokenizer *p);

/* Encodes the words of a text that lies in a tc_buffer. `is_first` says that it starts the input. */
void tc_encode_words(tc_encoder *e, const tc_pre_tokenizer *p, tc_span text, bool is_first);
