/* The GPU's primitives, tc_gpu_NAME for each NAME of backend/primitives.def, and the members of its tc_memory. */
#pragma once

#include "backend/gpu.h"

/* Hidden, so that one that is missing fails the link and not the load. */
#pragma GCC visibility push(hidden)
#define TC_PRIMITIVE(name, job, who) TC_IF_ON_GPU_##who(bool tc_gpu_##name(tc_call *, tc_device, const job *);)
#include "backend/primitives.def"
#pragma GCC visibility pop

tc_allocate tc_gpu_allocate, tc_gpu_allocate_pinned, tc_gpu_allocate_upload;
void tc_gpu_trim(void);
tc_copy_bytes tc_gpu_transfer, tc_gpu_transfer_pinned;
bool tc_gpu_transfer_later(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh);
void tc_gpu_report_waits(tc_call *c);
