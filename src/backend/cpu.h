/* What the CPU backend offers beside its primitives. src/cpu implements it. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"

extern const tc_memory tc_cpu_memory;

/* The vector instructions in use, such as "avx512". */
const char *tc_cpu_instructions(void);
/* The BLAS in use, with its version and kernel. */
const char *tc_cpu_blas(void);
/* The version of oneDNN, or why there is none. */
const char *tc_cpu_onednn(void);
