/* The table of loaded kernels. A kernel that is not there is written as source, compiled and loaded. While a worker
   compiles it, its launches and all later ones join the backlog. */
#include "cuda/jit/kernel.h"

#include "cuda/jit/workers.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"
#include "cuda/runtime/backlog.h"

#include <stdlib.h>

enum { BUCKET_BITS = 10, BLOCKS_PER_MULTIPROCESSOR = 32 };

typedef struct entry {
  struct entry *next;
  tc_device device;
  tc_kernel kernel;
  tc_program program;
  _Atomic(CUfunction) function;          /* NULL until it is loaded */
  _Atomic(tc_compilation *) compilation; /* NULL unless a worker was given it, and nobody has taken its image */
} entry;

/* Entries are only ever added, so neither readers nor writers lock. Two threads may each load the same kernel. */
static _Atomic(entry *) buckets[1 << BUCKET_BITS];

static _Atomic(entry *) *bucket_for(tc_device device, const tc_kernel *kernel) {
  uint64_t words[7] = {0}, hash = (uintptr_t)kernel->family + (kernel->program ? kernel->program->hash : 0);
  _Static_assert(sizeof words >= sizeof kernel->setting, "every setting is hashed");
  memcpy(words, kernel->setting, sizeof kernel->setting);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    hash = (hash + words[i] + (uint64_t)device) * 0x9e3779b97f4a7c15;
  return &buckets[hash >> (64 - BUCKET_BITS)];
}

/* NOLINTBEGIN(bugprone-suspicious-memory-comparison): programs compare as bytes. */
static bool is_same(const tc_kernel *a, const tc_kernel *b) {
  return a->family == b->family && a->wide == b->wide && memcmp(a->setting, b->setting, sizeof a->setting) == 0 &&
         (!a->program || memcmp(a->program, b->program, sizeof *a->program) == 0);
}
/* NOLINTEND(bugprone-suspicious-memory-comparison) */

/* The core's enumerations, whose headers are not for the device. */
static void write_constants(FILE *out) {
#define NAMED(constant)                                                                                                \
  { #constant, constant }
#define DTYPE_NAMED(_, NAME, ...) NAMED(TC_##NAME),
  static const struct {
    const char *name;
    int value;
  } constants[] = {TC_DTYPES(DTYPE_NAMED, ) NAMED(TC_NO_DTYPE),
                   NAMED(TC_MAX_DIMS),
                   NAMED(TC_NONZERO),
                   NAMED(TC_INDEX),
                   NAMED(TC_SUM),
                   NAMED(TC_PROD),
                   NAMED(TC_MIN),
                   NAMED(TC_MAX),
                   NAMED(TC_ANY),
                   NAMED(TC_ALL),
                   NAMED(TC_LOG_SUM)};
  for (size_t i = 0; i < sizeof constants / sizeof constants[0]; i++)
    fprintf(out, "#define %s (%d)\n", constants[i].name, constants[i].value);
}

/* NULL when memory is short. */
static char *make_source(const tc_kernel *kernel) {
  const tc_kernel_family *family = kernel->family;
  char *source = NULL;
  size_t size;
  FILE *out = open_memstream(&source, &size);
  if (!out) return NULL;
  write_constants(out);
  fprintf(out, "#define WIDE %d\n", kernel->wide);
  for (int i = 0; i < TC_NAMED_SETTINGS && family->setting[i]; i++)
    fprintf(out, "#define %s (%d)\n", family->setting[i], kernel->setting[i]);
  if (family->write) family->write(out, kernel);
  fprintf(out, "#include \"cuda/kernels/%s.cu\"\n", family->name);
  bool whole = !ferror(out);
  if (fclose(out) == 0 && whole) return source;
  free(source);
  return NULL;
}

static CUresult load(const tc_kernel *kernel, tc_image image, CUfunction *function) {
  char name[64];
  snprintf(name, sizeof name, "tc_%s", kernel->family->name);
  CUmodule module;
  CUresult result = tc_cuda.cuModuleLoadData(&module, image.bytes);
  if (result) return result;
  result = tc_cuda.cuModuleGetFunction(function, module, name);
  if (!result && kernel->shared_bytes)
    result = tc_cuda.cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        (int)kernel->shared_bytes);
  if (result) tc_cuda.cuModuleUnload(module);
  return result;
}

static void *fail_for_memory(tc_call *c) {
  return tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu: could not prepare a CUDA kernel");
}

/* Frees the image. Nothing here runs the garbage collector, since a finalizer could upset a check that the caller has
   prepared. */
static bool install(tc_call *c, const tc_gpu *gpu, entry *e, tc_image image) {
  CUfunction function = NULL;
  CUresult result = TC_AHEAD_OF_BACKLOG(gpu, load(&e->kernel, image, &function));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    tc_gpu_trim();
    result = TC_AHEAD_OF_BACKLOG(gpu, load(&e->kernel, image, &function));
  }
  free(image.bytes);
  if (!result) e->function = function;
  return tc_gpu_ok(c, gpu, result);
}

/* What a worker has not compiled is compiled here, where a failure can be reported. */
static bool finish_loading(tc_call *c, const tc_gpu *gpu, entry *e) {
  tc_compilation *compilation = atomic_exchange(&e->compilation, NULL);
  tc_image image = compilation ? tc_gpu_finish_compiling(compilation) : (tc_image){0};
  if (image.bytes) return install(c, gpu, e, image);
  char *source = make_source(&e->kernel);
  bool compiled =
      source ? tc_gpu_compile(c, gpu, &(tc_gpu_unit){.source = source}, &image) : fail_for_memory(c) != NULL;
  free(source);
  return compiled && install(c, gpu, e, image);
}

/* Leaves the kernel loaded, or with a worker. */
static bool start_loading(tc_call *c, const tc_gpu *gpu, entry *e) {
  char *source = make_source(&e->kernel);
  if (!source) return fail_for_memory(c);
  tc_image image = tc_gpu_find_compiled(gpu, source);
  e->compilation = image.bytes ? NULL : tc_gpu_start_compiling(gpu, source);
  if (e->compilation) return true;
  free(source);
  return image.bytes ? install(c, gpu, e, image) : finish_loading(c, gpu, e);
}

static entry *add(tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel, _Atomic(entry *) *bucket) {
  entry *e = malloc(sizeof *e);
  if (!e) return fail_for_memory(c);
  *e = (entry){.device = gpu->device, .kernel = *kernel};
  if (kernel->program) e->kernel.program = memcpy(&e->program, kernel->program, sizeof e->program);
  if (!start_loading(c, gpu, e)) {
    free(e);
    return NULL;
  }
  e->next = *bucket;
  while (!atomic_compare_exchange_weak(bucket, &e->next, e)) continue;
  return e;
}

static entry *find(tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel) {
  _Atomic(entry *) *bucket = bucket_for(gpu->device, kernel);
  entry *e = *bucket;
  while (e && !(e->device == gpu->device && is_same(&e->kernel, kernel))) e = e->next;
  return e ? e : add(c, gpu, kernel, bucket);
}

bool tc_gpu_load_kernel(tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel) {
  entry *e = find(c, gpu, kernel);
  return e && (e->function || e->compilation || finish_loading(c, gpu, e));
}

typedef struct launch {
  entry *entry;
  tc_grid grid;
} launch;

static bool start(tc_call *c, const tc_gpu *gpu, void *head, void *arguments) {
  entry *e = ((launch *)head)->entry;
  tc_grid grid = ((launch *)head)->grid;
  if (!e->function && !finish_loading(c, gpu, e)) return false;
  /* The driver may need memory for the threads' stacks. */
  CUresult result =
      TC_IN_CONTEXT_OR_RETRY(gpu, tc_gpu_trim(),
                             tc_cuda.cuLaunchKernel(e->function, grid.x, grid.y, 1, grid.threads, 1, 1,
                                                    e->kernel.shared_bytes, gpu->stream, &arguments, NULL));
  return tc_gpu_ok(c, gpu, result);
}

bool tc_gpu_launch_bytes(size_t size, tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel, tc_grid grid,
                         const void *arguments) {
  launch l = {find(c, gpu, kernel), grid};
  if (!l.entry) return false;
  bool must_wait = !l.entry->function || tc_gpu_backlog_length;
  return (must_wait && tc_gpu_postpone(c, gpu, start, (tc_bytes){&l, sizeof l}, (tc_bytes){arguments, size})) ||
         start(c, gpu, &l, (void *)arguments);
}

unsigned tc_gpu_blocks(const tc_gpu *gpu, int64_t wanted) {
  int64_t max = (int64_t)gpu->properties.multi_processor_count * BLOCKS_PER_MULTIPROCESSOR;
  return (unsigned)tc_int_min(wanted, max);
}

tc_grid tc_gpu_cover(const tc_gpu *gpu, int64_t items) {
  return (tc_grid){tc_gpu_blocks(gpu, tc_ceil_div(items, TC_BLOCK)), 1, (unsigned)tc_int_min(items, TC_BLOCK)};
}
