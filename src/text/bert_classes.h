/* The classes of characters that BERT's normalizer knows. The `tokenizers` package has them from Unicode 8, so a newer
   mark is not stripped there, and nor is it here. tools/check-tokenizers compares every character. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool tc_is_bert_accent(int32_t code);    /* \p{Mn} */
bool tc_is_bert_control(int32_t code);   /* \p{Cc}, \p{Cf}, \p{Co} and U+FFFD, but not a tab or a line's end */
bool tc_is_bert_ideograph(int32_t code); /* which is a word by itself */
