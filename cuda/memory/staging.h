/* Copies between pageable memory and a GPU, a piece at a time through pinned blocks. The host's threads copy one piece
   while another crosses the bus. With no pinned memory to be had, the driver does the staging. */
#pragma once

#include "cuda/runtime/stream.h"

/* Has read the source when it returns. The last pieces may still be on their way, in that stream. */
CUresult tc_stage_upload(tc_call *c, const tc_gpu *gpu, tc_stream stream, CUdeviceptr target, const char *source,
                         size_t bytes);
/* Follows the GPU's work, and has written the target when it returns. */
CUresult tc_stage_download(tc_call *c, const tc_gpu *gpu, char *target, CUdeviceptr source, size_t bytes);
