/* Reads the model of a tokenizer's file: its vocabulary, and what its algorithm needs. */
#pragma once

#include "text/model.h"

/* `model` is all zeros, and the file's root must outlive it. The caller frees, also after a failure. */
bool tc_read_model(tc_model *model, tc_tokenizer_file *file, const tc_input *in, bool byte_level);
void tc_free_model(tc_model *model);
