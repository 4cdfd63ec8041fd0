/* A checkpoint in several safetensors files, with an index in JSON. */
#pragma once

#include "io/tensors/contents.h"

bool tc_read_shards(const tc_input *index, const tc_request *request, tc_contents *contents);
