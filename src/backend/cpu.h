/* What the CPU backend offers beside its primitives. src/cpu implements it. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"
#include "portable/generate.h"

extern const tc_memory tc_cpu_memory;

/* A blank storage is one whose bytes nothing has asked for. Random numbers that fill it are drawn only when something
   does, so the first values of a parameter that is replaced by a loaded one take neither time nor pages.
   The first marks t's storage, which is new, if it is large and on the CPU. The second is tc_generate for all of a
   blank storage; for any other tensor it does nothing, and gives false. */
bool tc_cpu_leave_blank(tc_call *c, tc_tensor *t);
bool tc_cpu_generate_later(tc_tensor *t, const tc_generate_params *params);

/* The vector instructions in use, such as "avx512". */
const char *tc_cpu_instructions(void);
/* The BLAS in use, with its version and kernel. */
const char *tc_cpu_blas(void);
/* The version of oneDNN, or why there is none. */
const char *tc_cpu_onednn(void);
