/* NVIDIA's libraries: found when first needed, called through one table, and never closed. */
#pragma once

#include "cuda/runtime/installation.h"

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define TYPE(name, representation) typedef representation name;
#define STRUCT(name, members)                                                                                          \
  typedef struct {                                                                                                     \
    members                                                                                                            \
  } name;
#include "cuda/runtime/api.def"

enum {
#define CONSTANT(name, value) name = (value),
#include "cuda/runtime/api.def"
};

/* A library's functions are set once tc_gpu_load has succeeded for it. */
extern struct tc_cuda {
#define FUNCTION(library, result, symbol, parameters) result(*symbol) parameters;
#include "cuda/runtime/api.def"
} tc_cuda;
/* NOLINTEND(bugprone-macro-parentheses) */

typedef enum tc_library {
  TC_DRIVER,
  TC_NVRTC,
  TC_CUBLAS,
  TC_CUSOLVER,
  TC_CUFFT,
  TC_CUDNN,
  TC_NCCL,
  TC_LIBRARIES
} tc_library;

/* Why a library could not be loaded, in the loader's words. */
typedef struct tc_reason {
  char s[256];
} tc_reason;

/* Loads NVRTC, and so chooses the installation that is asked first for the rest: the first that also has cuBLAS and
   cuSOLVER, or else the first. Gives the major version of CUDA, from the range, or 0. */
int tc_gpu_load_nvrtc(int oldest, int newest, tc_reason *why);
/* Loads any other library, for a major version of CUDA. Not for two threads at once with one library. */
bool tc_gpu_load(tc_library library, int cuda_major, tc_reason *why);
/* Loads a file from the folder of the library that holds the function. */
bool tc_gpu_load_beside(const void *function, const char *name, tc_reason *why);
/* Loads the NVRTC and cuBLASLt that the loaded cuDNN opens by name, when its major version of CUDA is not ours. */
bool tc_gpu_load_for_cudnn(int major, tc_reason *why);
/* NULL until the library is loaded. */
const char *tc_gpu_library_path(tc_library library);
/* The folders of CUDA's headers, preferably those that came with NVRTC; there may be none. Release with globfree. */
glob_t tc_gpu_header_folders(int cuda_major);

static inline CUdeviceptr tc_gpu_address(const void *data) { return (uintptr_t)data; }
static inline void *tc_gpu_pointer(CUdeviceptr address) { return (void *)(uintptr_t)address; }
