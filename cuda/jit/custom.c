/* Loads and launches the kernels of tocha.cuda.kernel, within the limits of the GPU. */
#include "backend/custom_kernel.h"

#include "cuda/jit/signature.h"
#include "cuda/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

/* The same for every compute capability that CUDA 12 knows. */
static const int64_t largest_grid[] = {INT32_MAX, 65535, 65535}, largest_block[] = {1024, 1024, 64};

typedef struct entry {
  tc_custom_kernel kernel;
  struct entry *next;
  CUfunction function;
  int max_threads;
  int plain_shared, max_shared; /* dynamic bytes: what a launch gets unasked, and at most */
  char text[];                  /* the source, and then the name */
} entry;

/* Entries are only ever added, so neither readers nor writers lock. */
static _Atomic(entry *) entries;

static CUresult read_limits(const tc_gpu *gpu, entry *e) {
  int fixed = 0;
  CUresult result = tc_cuda.cuFuncGetAttribute(&e->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, e->function);
  if (!result) result = tc_cuda.cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, e->function);
  if (!result)
    result = tc_cuda.cuFuncGetAttribute(&e->plain_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, e->function);
  if (!result)
    result = tc_cuda.cuDeviceGetAttribute(&e->max_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                                          gpu->handle);
  if (result) return result;
  e->max_shared = e->max_shared - fixed > e->plain_shared ? e->max_shared - fixed : e->plain_shared;
  return CUDA_SUCCESS;
}

static CUresult load(const tc_gpu *gpu, tc_image image, const char *symbol, entry *e) {
  CUmodule module;
  CUresult result = tc_cuda.cuModuleLoadData(&module, image.bytes);
  if (result) return result;
  result = tc_cuda.cuModuleGetFunction(&e->function, module, symbol);
  if (!result) result = read_limits(gpu, e);
  if (result) tc_cuda.cuModuleUnload(module);
  return result;
}

static bool build(tc_call *c, const tc_gpu *gpu, entry *e) {
  tc_image image;
  const char *symbol;
  if (!tc_gpu_compile_custom(c, gpu, e->text, &e->kernel, &image, &symbol)) return false;
  CUresult result = TC_IN_CONTEXT_OR_RETRY(gpu, tc_reclaim(c), load(gpu, image, symbol, e));
  free(image.bytes);
  return tc_gpu_ok(c, gpu, result);
}

const tc_custom_kernel *tc_gpu_custom_kernel(tc_call *c, tc_device device, const char *source, const char *name) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return NULL;
  for (const entry *e = tc_gpu_includes_own_file(source) ? NULL : entries; e; e = e->next)
    if (e->kernel.device == device && strcmp(e->kernel.name, name) == 0 && strcmp(e->text, source) == 0)
      return &e->kernel;
  size_t source_size = strlen(source) + 1, name_size = strlen(name) + 1;
  entry *e = tc_malloc(c, sizeof *e + source_size + name_size);
  if (!e) return NULL;
  memcpy(e->text, source, source_size);
  e->kernel.name = memcpy(e->text + source_size, name, name_size);
  e->kernel.device = device;
  if (!build(c, gpu, e)) {
    free(e);
    return NULL;
  }
  e->next = entries;
  while (!atomic_compare_exchange_weak(&entries, &e->next, e)) continue;
  return &e->kernel;
}

static bool check_sizes(tc_call *c, const char *name, const int64_t *sizes, int min, const int64_t *largest) {
  for (int d = 0; d < 3; d++)
    if (sizes[d] < min || sizes[d] > largest[d])
      return tc_fail(c, "the %s is %s, but its %c must be from %d to %" PRId64, name, tc_sizes_text(3, sizes).s,
                     'x' + d, min, largest[d]);
  return true;
}

bool tc_gpu_check_shape(tc_call *c, const tc_custom_kernel *kernel, const tc_launch_shape *shape) {
  const entry *e = (const entry *)kernel;
  if (!check_sizes(c, "grid", shape->grid, 0, largest_grid) || !check_sizes(c, "block", shape->block, 1, largest_block))
    return false;
  int64_t threads = shape->block[0] * shape->block[1] * shape->block[2];
  if (threads > e->max_threads)
    return tc_fail(c, "the block has %" PRId64 " threads, but this kernel takes at most %d on cuda:%d", threads,
                   e->max_threads, kernel->device);
  if (shape->shared_bytes < 0 || shape->shared_bytes > e->max_shared)
    return tc_fail(c, "shared_mem is %" PRId64 ", but this kernel takes from 0 to %d bytes on cuda:%d",
                   shape->shared_bytes, e->max_shared, kernel->device);
  return true;
}

/* The limit is only ever raised to the most, so threads that launch one kernel cannot lower each other's. */
static CUresult start(const tc_gpu *gpu, const entry *e, const tc_launch_shape *shape, void **arguments) {
  const int64_t *grid = shape->grid, *block = shape->block;
  CUresult result = CUDA_SUCCESS;
  if (shape->shared_bytes > e->plain_shared)
    result = tc_cuda.cuFuncSetAttribute(e->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, e->max_shared);
  if (result) return result;
  return tc_cuda.cuLaunchKernel(e->function, (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2],
                                (unsigned)block[0], (unsigned)block[1], (unsigned)block[2],
                                (unsigned)shape->shared_bytes, gpu->stream, arguments, NULL);
}

bool tc_gpu_launch_custom(tc_call *c, const tc_custom_kernel *kernel, const tc_launch_shape *shape, void **arguments) {
  const tc_gpu *gpu = tc_gpu_open(c, kernel->device);
  if (!gpu || shape->grid[0] * shape->grid[1] * shape->grid[2] == 0) return gpu;
  /* The driver may need memory for the threads' stacks. The collector stays idle: a finalizer could move a tensor. */
  CUresult result = TC_IN_CONTEXT_OR_RETRY(gpu, tc_gpu_trim(), start(gpu, (const entry *)kernel, shape, arguments));
  return tc_gpu_ok(c, gpu, result);
}
