/* The CPU backend, as the binding sees it. */
#ifndef TC_CPU_CPU_H
#define TC_CPU_CPU_H

#include "backend/backend.h"

extern const tc_backend tc_cpu_backend;

/* How many threads the state's operations use: what it has set, else OpenMP's default within the CPU quota. Fewer once
   the system has refused some, and one in a forked child. */
int tc_cpu_threads(const tc_state *state);
/* The vector instructions in use, such as "avx512". */
const char *tc_cpu_instructions(void);
/* The BLAS in use, with its version and kernel. */
const char *tc_cpu_blas(void);
/* The version of oneDNN, or why there is none. */
const char *tc_cpu_onednn(void);

#endif
