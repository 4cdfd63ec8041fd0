/* The three kinds of model. Each reads what is its own, once the vocabulary is read, and sets model->encode. */
#pragma once

#include "text/model.h"

bool tc_read_bpe(tc_model *model, const tc_part *part, tc_scanner *merges);
bool tc_read_wordpiece(tc_model *model, const tc_part *part);
bool tc_read_unigram(tc_model *model, const tc_part *part);
