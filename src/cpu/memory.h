/* The host's memory: a cache of freed blocks, shared by the whole process. */
#pragma once

#include "core/storage.h"

/* As tc_backend's allocate and trim. Blocks are aligned to 64 bytes. */
bool tc_cpu_allocate(tc_call *c, tc_storage *s);
void tc_cpu_trim(void);

/* Whether the system would map that many more bytes. For libraries that hang or exit when it does not. */
bool tc_cpu_has_room(size_t bytes);
