/* What blocking and overlapped copies share. */
#pragma once

#include "cuda/runtime/context.h"

/* Where the hardware allows, copies between the two then go straight across. Otherwise, or if this fails, the driver
   passes them through the host. */
void tc_gpu_enable_peer_access(const tc_gpu *a, const tc_gpu *b);
