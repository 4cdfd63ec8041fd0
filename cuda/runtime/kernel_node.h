/* The members of the driver's CUDA_KERNEL_NODE_PARAMS, which a spec checks against the toolkit's header. */
#pragma once

/* clang-format off */
#define TC_KERNEL_NODE_MEMBERS(X) \
  X(CUfunction, func) X(unsigned, gridDimX) X(unsigned, gridDimY) X(unsigned, gridDimZ) X(unsigned, blockDimX) \
  X(unsigned, blockDimY) X(unsigned, blockDimZ) X(unsigned, sharedMemBytes) X(void **, kernelParams) \
  X(void **, extra) X(struct CUkern_st *, kern) X(CUcontext, ctx)
/* clang-format on */
#define TC_DECLARE_MEMBER(type, name) type name;
