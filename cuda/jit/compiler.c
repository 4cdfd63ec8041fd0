/* Compiles with NVRTC: the target architecture, the options, the cache's key, and the log of a failure. */
#include "cuda/jit/compiler.h"

#include "cuda/jit/sources.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ARCHITECTURES = 128, MAX_HEADER_FOLDERS = 64, FIRST_NVRTC_WITH_MINIMAL = 12040 };

/* The machine code is the same with line information, which profilers and sanitizers use. Without fused
   multiply-adds, arithmetic rounds as it does on the CPU. The last option only saves time, and is left out for an
   NVRTC that lacks it. */
static const char *const fixed_options[] = {"--std=c++17", "-lineinfo", "--fmad=false", "--minimal"};
enum { FIXED_OPTION_COUNT = sizeof fixed_options / sizeof fixed_options[0] };

typedef struct target {
  bool is_ptx; /* for a GPU that NVRTC does not know: the driver finishes the work */
  char option[48];
} target;

static bool choose_target(tc_call *c, const tc_gpu *gpu, target *t) {
  int wanted = gpu->properties.major * 10 + gpu->properties.minor, best = 0, count = 0, known[MAX_ARCHITECTURES];
  if (tc_cuda.nvrtcGetNumSupportedArchs(&count) || count > MAX_ARCHITECTURES || tc_cuda.nvrtcGetSupportedArchs(known))
    count = 0;
  for (int i = 0; i < count; i++)
    if (known[i] <= wanted && known[i] > best) best = known[i];
  t->is_ptx = best != wanted;
  snprintf(t->option, sizeof t->option, "--gpu-architecture=%s_%d", t->is_ptx ? "compute" : "sm", best);
  return best ||
         tc_fail(c,
                 "cuda:%d (%s, compute capability %d.%d) is too old for the NVRTC of CUDA %d; set CUDA_HOME to an "
                 "older CUDA toolkit, or run: pip install %s",
                 gpu->device, gpu->properties.name, gpu->properties.major, gpu->properties.minor,
                 tc_gpu_nvrtc_version() / 1000, tc_gpu_all_packages(12).s);
}

/* All that decides the image; NULL when memory is short. */
static char *make_key(const char *source, const target *t) {
  uint64_t sum = 0;
  for (int i = 0; i < tc_gpu_source_count; i++)
    sum = tc_gpu_checksum(sum, tc_gpu_source_texts[i], strlen(tc_gpu_source_texts[i]) + 1);
  for (int i = 0; i < FIXED_OPTION_COUNT; i++)
    sum = tc_gpu_checksum(sum, fixed_options[i], strlen(fixed_options[i]) + 1);
  char *key;
  int length = asprintf(&key, "NVRTC %d %s %016" PRIx64 "\n%s", tc_gpu_nvrtc_version(), t->option, sum, source);
  return length < 0 ? NULL : key;
}

static nvrtcResult take_image(nvrtcProgram program, const target *t, tc_image *image) {
  nvrtcResult result = (t->is_ptx ? tc_cuda.nvrtcGetPTXSize : tc_cuda.nvrtcGetCUBINSize)(program, &image->size);
  if (result) return result;
  image->bytes = malloc(image->size);
  if (!image->bytes) return NVRTC_ERROR_OUT_OF_MEMORY;
  result = (t->is_ptx ? tc_cuda.nvrtcGetPTX : tc_cuda.nvrtcGetCUBIN)(program, image->bytes);
  if (result) free(image->bytes);
  return result;
}

/* A symbol has a zero on each side. On failure the image is freed. */
static nvrtcResult add_symbol(nvrtcProgram program, const char *name, tc_image *image) {
  const char *symbol = "";
  nvrtcResult result = tc_cuda.nvrtcGetLoweredName(program, name, &symbol);
  size_t size = strlen(symbol) + 2;
  char *bytes = result ? NULL : realloc(image->bytes, image->size + size);
  if (!bytes) {
    free(image->bytes);
    return result ? result : NVRTC_ERROR_OUT_OF_MEMORY;
  }
  bytes[image->size] = 0;
  memcpy(bytes + image->size + 1, symbol, size - 1);
  *image = (tc_image){bytes, image->size + size};
  return NVRTC_SUCCESS;
}

const char *tc_gpu_symbol(tc_image image, int from_last) {
  const char *zero = image.bytes + image.size;
  for (int i = 0; i <= from_last; i++) zero = memrchr(image.bytes, 0, (size_t)(zero - 1 - image.bytes));
  return zero + 1;
}

static void fail_with_log(tc_call *c, nvrtcProgram program, nvrtcResult result) {
  size_t size = 0;
  char *log = program && !tc_cuda.nvrtcGetProgramLogSize(program, &size) ? calloc(size + 1, 1) : NULL;
  if (log) tc_cuda.nvrtcGetProgramLog(program, log);
  bool lacks_header = log && strstr(log, "open source file");
  tc_fail(c, "CUDA could not compile a kernel (%s)%s%s\n%s", tc_cuda.nvrtcGetErrorString(result),
          lacks_header ? "; for CUDA's own headers, run: pip install " : "",
          lacks_header ? tc_gpu_header_packages() : "", log ? log : "");
  free(log);
}

static bool run_nvrtc(tc_call *c, const tc_gpu_unit *unit, const target *t, tc_image *image) {
  const char *options[2 + FIXED_OPTION_COUNT + 2 * MAX_HEADER_FOLDERS] = {t->option};
  memcpy(options + 1, fixed_options, sizeof fixed_options);
  int option_count = FIXED_OPTION_COUNT + (tc_gpu_nvrtc_version() >= FIRST_NVRTC_WITH_MINIMAL);
  /* Nobody sees the warnings of a success, and they would push the errors of a failure out of its message. */
  if (unit->is_users) options[option_count++] = "--disable-warnings";
  glob_t headers = unit->is_users ? tc_gpu_header_folders(tc_gpu_nvrtc_version() / 1000) : (glob_t){0};
  for (size_t i = 0; i < headers.gl_pathc && i < MAX_HEADER_FOLDERS; i++) {
    options[option_count++] = "-I";
    options[option_count++] = headers.gl_pathv[i];
  }
  nvrtcProgram program = NULL;
  nvrtcResult result = tc_cuda.nvrtcCreateProgram(&program, unit->source, "tocha.cu", tc_gpu_source_count,
                                                  tc_gpu_source_texts, tc_gpu_source_names);
  for (int i = 0; !result && i < TC_UNIT_NAMES && unit->names[i]; i++)
    result = tc_cuda.nvrtcAddNameExpression(program, unit->names[i]);
  if (!result) result = tc_cuda.nvrtcCompileProgram(program, option_count, options);
  if (!result) result = take_image(program, t, image);
  for (int i = 0; !result && i < TC_UNIT_NAMES && unit->names[i]; i++)
    result = add_symbol(program, unit->names[i], image);
  if (result) fail_with_log(c, program, result);
  if (program) tc_cuda.nvrtcDestroyProgram(&program);
  globfree(&headers);
  return result == NVRTC_SUCCESS;
}

static atomic_bool has_compiled;

bool tc_gpu_compiler_works(void) { return has_compiled; }

static bool fetch(tc_call *c, const tc_gpu *gpu, const tc_gpu_unit *unit, bool may_compile, tc_image *image) {
  target t;
  if (!choose_target(c, gpu, &t)) return false;
  char *key = unit->is_uncached ? NULL : make_key(unit->source, &t);
  bool cached = key && tc_gpu_cache_read(key, image),
       compiled = !cached && may_compile && run_nvrtc(c, unit, &t, image);
  if (compiled) has_compiled = true;
  if (compiled && key) tc_gpu_cache_write(key, *image);
  free(key);
  return cached || compiled;
}

static tc_image fetch_quietly(const tc_gpu *gpu, const char *source, bool may_compile) {
  tc_call c;
  tc_image image;
  tc_call_begin(&c, NULL, "");
  return fetch(&c, gpu, &(tc_gpu_unit){.source = source}, may_compile, &image) ? image : (tc_image){0};
}

tc_image tc_gpu_find_compiled(const tc_gpu *gpu, const char *source) { return fetch_quietly(gpu, source, false); }
tc_image tc_gpu_compile_quietly(const tc_gpu *gpu, const char *source) { return fetch_quietly(gpu, source, true); }

/* One at a time: a second thread that wants the same kernel then finds it on disk, and ThreadSanitizer cannot follow
   how NVRTC sets itself up when two start together. */
bool tc_gpu_compile(tc_call *c, const tc_gpu *gpu, const tc_gpu_unit *unit, tc_image *image) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  bool done = fetch(c, gpu, unit, true, image);
  pthread_mutex_unlock(&lock);
  return done;
}
