/* The driver functions that the real cuDNN looks up when it starts, and complains of on stderr if they are missing.
   Each gives way to a true definition. */
#include "standin.h"

static CUresult refuse(const char *name) {
  SI_LOCK();
  return si_report(CUDA_ERROR_NOT_SUPPORTED, "%s is not implemented", name);
}

/* The label is the symbol, which cuda.h may declare otherwise or rename. */
#define DEFINE_AS(function, label, ...)                                                                                \
  __attribute__((weak)) CUresult function(__VA_ARGS__) __asm__(label);                                                 \
  CUresult function(__VA_ARGS__)
#define DEFINE(name, ...) DEFINE_AS(si_##name, #name, __VA_ARGS__)

/* Some execution plans load their kernels. Those are never launched, so their handles stand for nothing. */
static char nothing;
DEFINE(cuLibraryLoadData, void **library) { return *library = &nothing, CUDA_SUCCESS; }
DEFINE(cuLibraryGetKernel, void **kernel) { return *kernel = &nothing, CUDA_SUCCESS; }
DEFINE(cuLibraryUnload, void) { return CUDA_SUCCESS; }
DEFINE(cuKernelGetAttribute, int *value) { return *value = 0, CUDA_SUCCESS; }
DEFINE(cuKernelSetAttribute, void) { return CUDA_SUCCESS; }

#define UNIMPLEMENTED(name)                                                                                            \
  DEFINE_AS(si_##name, #name, void) { return refuse(#name); }

UNIMPLEMENTED(cuCtxGetLimit)
UNIMPLEMENTED(cuCtxPopCurrent)
UNIMPLEMENTED(cuCtxPushCurrent)
UNIMPLEMENTED(cuLaunchCooperativeKernel)
UNIMPLEMENTED(cuLaunchKernelEx)
UNIMPLEMENTED(cuLibraryLoadFromFile)
UNIMPLEMENTED(cuLinkAddData)
UNIMPLEMENTED(cuLinkComplete)
UNIMPLEMENTED(cuLinkCreate)
UNIMPLEMENTED(cuLinkDestroy)
UNIMPLEMENTED(cuOccupancyMaxPotentialClusterSize)
UNIMPLEMENTED(cuStreamGetCtx)
