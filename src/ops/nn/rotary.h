/* Rotary position embeddings (Su et al., 2021). */
#pragma once

#include "core/tensor.h"

/* Turns each pair of features i and i + width / 2 of t by an angle. Its cosine and sine broadcast to half of t, and get
   no gradient. */
tc_tensor *tc_rotate(tc_call *c, tc_tensor *t, tc_tensor *cosine, tc_tensor *sine);
