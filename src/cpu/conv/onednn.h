/* Convolution by oneDNN. */
#ifndef TC_CPU_CONV_ONEDNN_H
#define TC_CPU_CONV_ONEDNN_H

#include "backend/conv/convolution.h"

/* For float32. Gives NULL, with no failure, when the library is absent or has no tuned code for the job. */
tc_convolver tc_convolve_with_onednn;

#endif
