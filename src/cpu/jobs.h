/* The CPU's primitives: tc_cpu_NAME, for each NAME of backend/primitives.def. */
#pragma once

#include "backend/backend.h"

/* Hidden, so that one that is missing fails the link and not the load. */
#pragma GCC visibility push(hidden)
#define TC_PRIMITIVE(name, job, who) TC_IF_ON_CPU_##who(bool tc_cpu_##name(tc_call *, tc_device, const job *);)
#include "backend/primitives.def"
#pragma GCC visibility pop
