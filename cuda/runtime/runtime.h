/* Starting CUDA, once for the process, and saying why when it cannot be started. */
#pragma once

#include "backend/gpu.h"
#include "core/text.h"
#include "cuda/runtime/libraries.h"

#include <stdatomic.h>

/* Set in a child of a process that had started CUDA. Such a child touches neither the driver nor any lock of ours. */
extern atomic_bool tc_gpu_forked;

/* The rest only once tc_gpu_count has found a GPU. */

/* Loads a library of the toolkit, or fails with the cure. */
bool tc_gpu_require(tc_call *c, tc_library library);
/* What to give `pip install` for a library or for the headers, to go with NVRTC; or for all the libraries of a major
   version of CUDA. */
const char *tc_gpu_package(tc_library library);
const char *tc_gpu_header_packages(void);
tc_text tc_gpu_all_packages(int major);
/* 1000 * major + 10 * minor, as the driver gives its own. */
int tc_gpu_nvrtc_version(void);
int tc_gpu_driver_version(void);
const char *tc_gpu_title(tc_library library);
CUresult tc_gpu_read_properties(tc_device device, tc_gpu_properties *properties);
/* The driver's name and words for an error. */
tc_text tc_gpu_error_text(CUresult result);
