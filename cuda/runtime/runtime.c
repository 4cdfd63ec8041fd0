/* Starts the driver and NVRTC, loads the other libraries on demand, and words the cure for each that is missing. */
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

/* CUDA 13 dropped the GPUs below compute capability 7.5. */
enum { OLDEST_CUDA = 12, NEWEST_CUDA = 13, OLDEST_GPU_OF_NEWEST = 75 };

atomic_bool tc_gpu_forked;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool driver_in_use;
static int gpu_count, driver_version, nvrtc_version;
static int cuda_major;    /* of the NVRTC that was loaded; other libraries prefer the same */
static char refusal[900]; /* why there is no GPU */

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned loaded; /* a bit for each tc_library */

/* What to ask pip for, with CUDA 12 and 13. The headers for custom kernels come with the runtime's package. */
#define HEADERS_12 "nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12"
#define HEADERS_13 "'nvidia-cuda-runtime==13.*' 'nvidia-cuda-cccl==13.*'"
static const struct {
  const char *title, *packages[NEWEST_CUDA - OLDEST_CUDA + 1];
} about[] = {
    [TC_DRIVER] = {"CUDA", {NULL}},
    [TC_NVRTC] = {"NVRTC", {"nvidia-cuda-nvrtc-cu12", "'nvidia-cuda-nvrtc==13.*'"}},
    [TC_CUBLAS] = {"cuBLAS", {"nvidia-cublas-cu12", "'nvidia-cublas==13.*'"}},
    [TC_CUSOLVER] = {"cuSOLVER", {"nvidia-cusolver-cu12", "'nvidia-cusolver==12.*'"}},
    [TC_CUFFT] = {"cuFFT", {"nvidia-cufft-cu12", "'nvidia-cufft==12.*'"}},
    [TC_CUDNN] = {"cuDNN", {"'nvidia-cudnn-cu12==9.*'", "'nvidia-cudnn-cu13==9.*'"}},
    [TC_NCCL] = {"NCCL", {"nvidia-nccl-cu12", "nvidia-nccl-cu13"}},
};

static const char *package(tc_library library, int major) { return about[library].packages[major - OLDEST_CUDA]; }
const char *tc_gpu_package(tc_library library) { return package(library, cuda_major); }
const char *tc_gpu_header_packages(void) { return cuda_major == OLDEST_CUDA ? HEADERS_12 : HEADERS_13; }

tc_text tc_gpu_all_packages(int major) {
  tc_text text;
  snprintf(text.s, sizeof text.s, "%s %s %s %s %s", package(TC_NVRTC, major), package(TC_CUBLAS, major),
           package(TC_CUSOLVER, major), package(TC_CUFFT, major), package(TC_CUDNN, major));
  return text;
}

__attribute__((format(printf, 1, 2))) static bool refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(refusal, sizeof refusal, format, arguments);
  va_end(arguments);
  return false;
}

tc_text tc_gpu_error_text(CUresult result) {
  const char *name = NULL, *words = NULL;
  tc_cuda.cuGetErrorName(result, &name);
  tc_cuda.cuGetErrorString(result, &words);
  tc_text text;
  if (name && words) {
    snprintf(text.s, sizeof text.s, "%s (%s)", words, name);
  } else {
    snprintf(text.s, sizeof text.s, "error %u", result);
  }
  return text;
}

static bool refuse_result(CUresult result) {
  switch (result) {
  case CUDA_ERROR_STUB_LIBRARY:
    return refuse("the libcuda.so.1 that was found is the CUDA toolkit's stub, which runs nothing; take its folder off "
                  "LD_LIBRARY_PATH, and install NVIDIA's driver");
  case CUDA_ERROR_NO_DEVICE:
    return refuse("the CUDA driver sees no GPU; check nvidia-smi, and CUDA_VISIBLE_DEVICES if it is set");
  case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    return refuse("the CUDA driver's library does not match its kernel module; restart the machine");
  default: return refuse("the CUDA driver did not start: %s; check nvidia-smi", tc_gpu_error_text(result).s);
  }
}

#define OLD_DRIVER "the driver is too old: it runs CUDA %d.%d, and CUDA %d is "

static bool start_driver(int *count) {
  tc_reason why;
  if (!tc_gpu_load(TC_DRIVER, 0, &why))
    return refuse("no CUDA driver was found (%s); install NVIDIA's driver, version 525 or later, or use the CPU",
                  why.s);
  CUresult result = tc_cuda.cuInit(0);
  if (!result) result = tc_cuda.cuDriverGetVersion(&driver_version);
  if (!result) result = tc_cuda.cuDeviceGetCount(count);
  if (!result && *count == 0) result = CUDA_ERROR_NO_DEVICE;
  if (result) return refuse_result(result);
  if (*count > TC_MAX_GPUS) *count = TC_MAX_GPUS;
  return driver_version / 1000 >= OLDEST_CUDA ||
         refuse(OLD_DRIVER "the oldest that tocha can use; update it to version 525 or later", driver_version / 1000,
                driver_version % 1000 / 10, OLDEST_CUDA);
}

CUresult tc_gpu_read_properties(tc_device device, tc_gpu_properties *properties) {
  const CUdevice_attribute attributes[] = {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                           CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT};
  int *values[] = {&properties->major, &properties->minor, &properties->multi_processor_count};
  CUdevice handle;
  CUresult result = tc_cuda.cuDeviceGet(&handle, device);
  for (size_t i = 0; !result && i < sizeof values / sizeof values[0]; i++)
    result = tc_cuda.cuDeviceGetAttribute(values[i], attributes[i], handle);
  if (!result) result = tc_cuda.cuDeviceTotalMem_v2(&properties->total_memory, handle);
  return result ? result : tc_cuda.cuDeviceGetName(properties->name, sizeof properties->name, handle);
}

static bool has_old_gpu(int count) {
  for (tc_device device = 0; device < count; device++) {
    tc_gpu_properties p;
    if (!tc_gpu_read_properties(device, &p) && p.major * 10 + p.minor < OLDEST_GPU_OF_NEWEST) return true;
  }
  return false;
}

static int newest_runnable(void) { return driver_version / 1000 < NEWEST_CUDA ? driver_version / 1000 : NEWEST_CUDA; }

#define NOT_FOUND "CUDA's %s library was not found (%s); set CUDA_HOME to a toolkit of CUDA %d, or run: pip install %s"

static bool start_nvrtc(int count) {
  tc_reason why, ignored;
  int preferred = has_old_gpu(count) ? OLDEST_CUDA : newest_runnable(), major = 0, minor = 0;
  cuda_major = tc_gpu_load_nvrtc(OLDEST_CUDA, preferred, &why);
  if (!cuda_major && preferred < NEWEST_CUDA) cuda_major = tc_gpu_load_nvrtc(NEWEST_CUDA, NEWEST_CUDA, &ignored);
  if (!cuda_major) return refuse(NOT_FOUND, about[TC_NVRTC].title, why.s, preferred, tc_gpu_all_packages(preferred).s);
  if (cuda_major > newest_runnable())
    return refuse(OLD_DRIVER "what is installed; update it to version 580 or later, or run: pip install %s",
                  driver_version / 1000, driver_version % 1000 / 10, cuda_major, tc_gpu_all_packages(preferred).s);
  tc_cuda.nvrtcVersion(&major, &minor);
  nvrtc_version = major * 1000 + minor * 10;
  return true;
}

static void enter_child(void) { tc_gpu_forked = driver_in_use; }

static void start(void) {
  driver_in_use = true;
  pthread_atfork(NULL, NULL, enter_child);
  int count = 0;
  if (start_driver(&count) && start_nvrtc(count)) gpu_count = count;
  driver_in_use = gpu_count > 0;
}

int tc_gpu_count(tc_call *c) {
  if (tc_gpu_forked)
    return tc_fail(c, "CUDA cannot be used in a process that was forked after CUDA had started; fork before the first "
                      "use of a GPU, or start a new program") != NULL;
  pthread_once(&once, start);
  if (!gpu_count) tc_fail(c, "%s", refusal);
  return gpu_count;
}

/* The library of NVRTC's major version, or else of another that the driver runs. */
static bool load(tc_library library, tc_reason *why) {
  tc_reason ignored;
  bool found = (loaded >> library & 1) || tc_gpu_load(library, cuda_major, why);
  for (int major = newest_runnable(); !found && major >= OLDEST_CUDA; major--)
    found = major != cuda_major && tc_gpu_load(library, major, &ignored);
  if (found) loaded |= 1U << library;
  return found;
}

/* cuSOLVER links cuBLAS, which may lie in another folder. */
bool tc_gpu_require(tc_call *c, tc_library library) {
  tc_reason why;
  pthread_mutex_lock(&library_lock);
  if (library == TC_CUSOLVER) load(TC_CUBLAS, &why);
  bool found = load(library, &why);
  pthread_mutex_unlock(&library_lock);
  return found || tc_fail(c, NOT_FOUND, about[library].title, why.s, cuda_major, tc_gpu_package(library));
}

int tc_gpu_nvrtc_version(void) { return nvrtc_version; }
int tc_gpu_driver_version(void) { return driver_version; }
const char *tc_gpu_title(tc_library library) { return about[library].title; }
