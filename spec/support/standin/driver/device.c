/* Start-up, error texts, and the devices' properties. */
#include "standin.h"

#include <pthread.h>
#include <stdio.h>

static enum { FRESH, RUNNING, FORKED, EXITING } phase;

static void enter_child(void) { phase = FORKED; }
__attribute__((destructor)) static void shut_down(void) { phase = EXITING; }

CUresult si_check_state(si_needs needs) {
  if (needs == SI_NEEDS_NOTHING) return CUDA_SUCCESS;
  if (phase == EXITING) return CUDA_ERROR_DEINITIALIZED;
  if (phase == FORKED) return si_report(CUDA_ERROR_NOT_INITIALIZED, "the driver was started before a fork");
  if (phase == FRESH) return si_report(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
  if (needs == SI_NEEDS_INIT) return CUDA_SUCCESS;
  CUcontext context = si_current();
  if (!context) return si_report(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  if (context->handle.kind == SI_DEAD) return si_report(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed");
  return context->fault;
}

CUresult si_check_device(CUdevice device) {
  return device >= 0 && device < si_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuInit(unsigned Flags) {
  SI_ENTER(SI_NEEDS_NOTHING);
  SI_REQUIRE(Flags == 0);
  SI_TRY((CUresult)si_settings.init_result);
  if (si_settings.devices == 0) return CUDA_ERROR_NO_DEVICE;
  if (phase == FRESH) {
    pthread_atfork(NULL, NULL, enter_child);
    phase = RUNNING;
  }
  return phase == RUNNING ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int *driverVersion) {
  SI_ENTER(SI_NEEDS_NOTHING);
  SI_REQUIRE(driverVersion);
  *driverVersion = (int)si_settings.driver_version;
  return CUDA_SUCCESS;
}

/* NVRTC asks for NVIDIA's private tables, and does without them. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId) {
  (void)pExportTableId;
  if (ppExportTable) *ppExportTable = NULL;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
  if (!pStr) return CUDA_ERROR_INVALID_VALUE;
  *pStr = NULL;
#define RESULT(name)                                                                                                   \
  if (error == (name)) *pStr = #name;
  SI_RESULTS(RESULT) /* from the Makefile */
  return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
  SI_TRY(cuGetErrorName(error, pStr));
  switch (error) {
  case CUDA_SUCCESS: *pStr = "no error"; break;
  case CUDA_ERROR_INVALID_VALUE: *pStr = "invalid argument"; break;
  case CUDA_ERROR_OUT_OF_MEMORY: *pStr = "out of memory"; break;
  case CUDA_ERROR_NOT_INITIALIZED: *pStr = "initialization error"; break;
  case CUDA_ERROR_NO_DEVICE: *pStr = "no CUDA-capable device is detected"; break;
  case CUDA_ERROR_INVALID_DEVICE: *pStr = "invalid device ordinal"; break;
  case CUDA_ERROR_INVALID_CONTEXT: *pStr = "invalid device context"; break;
  case CUDA_ERROR_ILLEGAL_ADDRESS: *pStr = "an illegal memory access was encountered"; break;
  case CUDA_ERROR_MISALIGNED_ADDRESS: *pStr = "misaligned address"; break;
  case CUDA_ERROR_LAUNCH_FAILED: *pStr = "unspecified launch failure"; break;
  default: break;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(count);
  *count = (int)si_settings.devices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(device);
  SI_TRY(si_check_device(ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(name && len > 0);
  SI_TRY(si_check_device(dev));
  snprintf(name, (size_t)len, "Stand-in GPU %d", dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(bytes);
  SI_TRY(si_check_device(dev));
  *bytes = (size_t)si_settings.memory;
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(canAccessPeer);
  SI_TRY(si_check_device(dev));
  SI_TRY(si_check_device(peerDev));
  *canAccessPeer = dev != peerDev && si_settings.peer_access;
  return CUDA_SUCCESS;
}

/* Negative for an attribute that the stand-in has no answer for. */
static int64_t attribute_value(CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return si_settings.capability / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return si_settings.capability % 10;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return si_settings.multiprocessors;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return SI_MAX_THREADS;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return SI_MAX_BLOCK_Z;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return SI_MAX_GRID_YZ;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return SI_SHARED_DEFAULT;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return si_shared_opt_in();
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return si_shared_opt_in() + 1024;
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return SI_BLOCK_REGISTERS;
  case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: return 64 << 10;
  case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 4 << 20;
  case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
  case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1000000;
  case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 64;
  case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device + 1;
  case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
  case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
  case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
  case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT: return 1;
  case CU_DEVICE_ATTRIBUTE_INTEGRATED:
  case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
  case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
  case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
  case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
  case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
  case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID: return 0;
  default: return -1;
  }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(pi);
  SI_TRY(si_check_device(dev));
  int64_t value = attribute_value(attrib, dev);
  if (value < 0) return si_report(CUDA_ERROR_INVALID_VALUE, "attribute %d is not implemented", (int)attrib);
  *pi = (int)value;
  return CUDA_SUCCESS;
}
