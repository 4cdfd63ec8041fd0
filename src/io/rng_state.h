/* A generator's state as a uint8 vector, for checkpoints.

   Version 1 has 24 bytes: "TRNG", the version in 4, then Philox's key and its next counter in 8 each, all with the low
   byte first. Every later version starts with the same two fields, and version 1 is read for ever. */
#pragma once

#include "core/tensor.h"

/* On the CPU. */
tc_tensor *tc_save_generator(tc_call *c, tc_generator generator);
/* From any device. A state that is not valid changes nothing. */
bool tc_restore_generator(tc_call *c, tc_generator *generator, tc_tensor *state);
