/* Attention on tensor cores: in float16 and bfloat16, and in float32 where TF32 is allowed. */
#pragma once

#include "backend/backend.h"
#include "cuda/kernels/include/attention.h"
#include "cuda/runtime/context.h"

/* Launches one step, or declines a GPU, a dtype or a layout that these kernels do not serve. */
tc_outcome tc_gpu_attend_on_tensor_cores(tc_call *c, const tc_gpu *gpu, tc_dtype dtype, tc_attention_step step,
                                         tc_attention_arguments *a);
