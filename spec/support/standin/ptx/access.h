/* Finding and checking the memory that an instruction touches, for the handlers of loads, stores and copies. */
#ifndef STANDIN_ACCESS_H
#define STANDIN_ACCESS_H

#include "ptx/machine.h"

/* Where each lane's access lands on the host. */
typedef struct {
  uint8_t *at[SI_LANES];
  uint32_t shared, global; /* the lanes that touch each of those memories */
} si_targets;

static inline size_t si_access_size(const si_instruction *in) { return (size_t)si_size_of(in->type) * in->width; }

/* Finds the addresses in an operand, or faults. Counts the bank conflicts among them. */
void si_locate(si_warp *w, const si_instruction *in, uint32_t mask, int operand, bool writes, si_targets *t);
/* Neighbouring lanes that share an address count once, as a broadcast does on hardware. */
int64_t si_global_bytes(const si_instruction *in, const si_targets *t);

#endif
