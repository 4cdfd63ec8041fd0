/* Convolution by cuDNN, which is optional. */
#pragma once

#include "backend/conv/convolution.h"
#include "cuda/runtime/context.h"

/* Loads cuDNN, and gives its version, or why there is none. */
tc_text tc_gpu_cudnn(void);

/* Gives NULL, with no failure, when the library is absent or cannot do the job. */
tc_tensor *tc_gpu_dnn_convolve(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job);
