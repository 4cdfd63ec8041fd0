/* Modules, their kernels, and launches. */
#include "driver/cubin.h"
#include "ptx/ptx.h"

#include <stdlib.h>
#include <string.h>

struct CUfunc_st {
  si_handle handle;
  const si_routine *routine;
  si_kernel *kernel; /* decoded when first asked for */
  unsigned registers;
  size_t dynamic_limit;
  CUfunction next;
};

struct CUmod_st {
  si_handle handle;
  si_program *program;
  CUfunction functions;
};

static void release_module(si_handle *handle) {
  CUmodule module = (CUmodule)handle;
  for (CUfunction function = module->functions; function; function = function->next) {
    si_free_kernel(function->kernel);
    si_retire(&function->handle);
  }
  si_free_program(module->program);
}

/* Machine code runs within its major architecture; PTX runs on anything newer, given a driver that knows it. */
static CUresult check_target(const si_program *program, bool cubin) {
  int device = (int)si_settings.capability, driver = (int)si_settings.driver_version;
  if (program->target > device || (cubin && program->target / 10 != device / 10))
    return si_report(cubin ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_PTX,
                     "code for sm_%d cannot run on sm_%d", program->target, device);
  int toolkit = (program->version / 10 + 4) * 1000; /* PTX 8 came with CUDA 12, and 9 with 13 */
  if (driver < toolkit)
    return si_report(cubin ? CUDA_ERROR_INVALID_IMAGE : CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                     "code from CUDA %d is too new for a driver of version %d", toolkit / 1000, driver);
  return CUDA_SUCCESS;
}

static void list_kernels(CUmodule module, const void *cubin) {
  for (size_t i = 0; i < module->program->routine_count; i++) {
    const si_routine *routine = &module->program->routines[i];
    if (!routine->is_kernel) continue;
    CUfunction function = si_new_handle(SI_FUNCTION, si_current(), sizeof *function);
    function->routine = routine;
    function->registers = cubin ? si_cubin_registers(cubin, routine->name) : 0;
    function->next = module->functions;
    module->functions = function;
  }
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(module && image);
  bool cubin = si_is_cubin(image);
  if (!cubin && !strstr(image, ".version")) return si_report(CUDA_ERROR_INVALID_IMAGE, "neither a cubin nor PTX");
  char *text = cubin ? si_cubin_ptx(image) : strdup(image);
  if (!text) return si_report(CUDA_ERROR_INVALID_IMAGE, "the cubin carries no PTX: compile it with -lineinfo");
  si_program *program = si_parse_program(si_current(), text);
  if (!program) return CUDA_ERROR_INVALID_PTX;
  CUresult result = check_target(program, cubin);
  if (result) {
    si_free_program(program);
    return result;
  }
  *module = si_new_handle(SI_MODULE, si_current(), sizeof **module);
  (*module)->handle.release = release_module;
  (*module)->program = program;
  list_kernels(*module, cubin ? image : NULL);
  si_counters.modules++;
  return CUDA_SUCCESS;
}

/* The options tune a compiler that the stand-in does not have. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions, CUjit_option *options,
                            void **optionValues) {
  (void)numOptions, (void)options, (void)optionValues;
  return cuModuleLoadData(module, image);
}

CUresult cuModuleUnload(CUmodule hmod) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_check_owned(hmod, SI_MODULE));
  si_counters.waits++;
  SI_TRY(si_wait_context(si_current()));
  si_retire(&hmod->handle);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(hfunc && name);
  SI_TRY(si_check_owned(hmod, SI_MODULE));
  CUfunction function = hmod->functions;
  while (function && strcmp(function->routine->name, name) != 0) function = function->next;
  if (!function) return si_report(CUDA_ERROR_NOT_FOUND, "the module has no kernel named %s", name);
  if (!function->kernel) {
    function->kernel = si_decode(hmod->program, function->routine);
    if (!function->kernel) return CUDA_ERROR_INVALID_PTX;
    function->dynamic_limit = SI_SHARED_DEFAULT - function->kernel->shared_size;
  }
  *hfunc = function;
  return CUDA_SUCCESS;
}

/* Registers are granted to whole warps, eight for each thread at a time. */
static unsigned threads_that_fit(CUfunction function) {
  unsigned granted = (function->registers + 7) / 8 * 8;
  unsigned fit = granted ? SI_BLOCK_REGISTERS / granted / SI_LANES * SI_LANES : SI_MAX_THREADS;
  return fit < function->kernel->max_threads ? fit : function->kernel->max_threads;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(pi);
  SI_TRY(si_check_owned(hfunc, SI_FUNCTION));
  switch (attrib) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *pi = (int)threads_that_fit(hfunc); break;
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *pi = (int)hfunc->kernel->shared_size; break;
  case CU_FUNC_ATTRIBUTE_NUM_REGS: *pi = (int)hfunc->registers; break;
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *pi = (int)hfunc->dynamic_limit; break;
  default: return si_report(CUDA_ERROR_INVALID_VALUE, "attribute %d is not implemented", (int)attrib);
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_check_owned(hfunc, SI_FUNCTION));
  SI_REQUIRE(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  SI_REQUIRE(value >= 0 && (size_t)value + hfunc->kernel->shared_size <= (size_t)si_shared_opt_in());
  hfunc->dynamic_limit = (size_t)value;
  return CUDA_SUCCESS;
}

static CUresult check_launch(CUfunction function, const si_launch *launch) {
  const unsigned *grid = launch->grid, *block = launch->block;
  const char *name = function->routine->name;
  if (!grid[0] || !grid[1] || !grid[2] || grid[0] > INT32_MAX || grid[1] > SI_MAX_GRID_YZ || grid[2] > SI_MAX_GRID_YZ)
    return si_report(CUDA_ERROR_INVALID_VALUE, "%s: a grid of %u x %u x %u is out of range", name, grid[0], grid[1],
                     grid[2]);
  double threads = (double)block[0] * block[1] * block[2];
  if (threads == 0 || threads < function->kernel->min_threads || threads > function->kernel->max_threads ||
      block[2] > SI_MAX_BLOCK_Z)
    return si_report(CUDA_ERROR_INVALID_VALUE, "%s: a block of %u x %u x %u is out of range (%u threads at most)", name,
                     block[0], block[1], block[2], function->kernel->max_threads);
  if (threads > threads_that_fit(function))
    return si_report(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "%s: %.0f threads of %u registers do not fit in a block", name,
                     threads, function->registers);
  if (launch->dynamic_shared > function->dynamic_limit)
    return si_report(CUDA_ERROR_INVALID_VALUE, "%s: %zu bytes of dynamic shared memory exceed the limit of %zu", name,
                     launch->dynamic_shared, function->dynamic_limit);
  return CUDA_SUCCESS;
}

static CUresult run_launch(CUcontext context, void *payload) {
  SI_TRY((CUresult)si_injected("kernel"));
  return si_run(context, payload);
}

static void set_shape(si_launch *launch, const CUDA_KERNEL_NODE_PARAMS *k) {
  *launch = (si_launch){k->func->kernel,
                        {k->gridDimX, k->gridDimY, k->gridDimZ},
                        {k->blockDimX, k->blockDimY, k->blockDimZ},
                        k->sharedMemBytes};
}

CUresult si_check_launch(const CUDA_KERNEL_NODE_PARAMS *k, size_t *size) {
  SI_TRY(si_check_owned(k->func, SI_FUNCTION));
  if (k->extra) return si_report(CUDA_ERROR_NOT_SUPPORTED, "parameters passed through `extra` are not implemented");
  si_launch shape;
  set_shape(&shape, k);
  SI_TRY(check_launch(k->func, &shape));
  for (size_t i = 0; i < shape.kernel->parameter_count; i++) SI_REQUIRE(k->kernelParams && k->kernelParams[i]);
  *size = sizeof shape + shape.kernel->parameter_size;
  return CUDA_SUCCESS;
}

void si_write_launch(const CUDA_KERNEL_NODE_PARAMS *k, void *payload) {
  const si_kernel *kernel = k->func->kernel;
  si_launch *launch = payload;
  set_shape(launch, k);
  si_poison(launch->parameters, kernel->parameter_size);
  for (size_t i = 0; i < kernel->parameter_count; i++)
    memcpy(launch->parameters + kernel->parameters[i].offset, k->kernelParams[i], kernel->parameters[i].size);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  CUDA_KERNEL_NODE_PARAMS kernel = {f,         gridDimX,       gridDimY,     gridDimZ, blockDimX, blockDimY,
                                    blockDimZ, sharedMemBytes, kernelParams, extra,    NULL,      NULL};
  size_t size = 0;
  SI_TRY(si_check_launch(&kernel, &size));
  SI_TRY(si_resolve_stream(&hStream));
  si_write_launch(&kernel, si_enqueue(hStream, run_launch, size));
  si_capture_kernel(hStream, &kernel);
  si_counters.launches++;
  return CUDA_SUCCESS;
}
