/* Reads a user kernel's parameter types from a mangled name, which signature.cuh has the compiler make. */
#include "cuda/jit/signature.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* A parameter's code is its kind, plus BYTE times its size, plus the flags. */
enum { OTHER, VOID, BOOL, SIGNED, UNSIGNED, FLOAT, BFLOAT, BYTE = 8, POINTER = 128, CONST = 256 };

/* The name goes into the source as well, because the cache knows nothing else. NULL when memory is short. */
static char *with_prelude(const char *source, const char *name) {
  char *text;
  int length = asprintf(&text,
                        "// %s\nenum { TOCHA_OTHER = %d, TOCHA_VOID = %d, TOCHA_BOOL = %d, TOCHA_SIGNED = %d, "
                        "TOCHA_UNSIGNED = %d, TOCHA_FLOAT = %d, TOCHA_BFLOAT = %d, TOCHA_BYTE = %d, "
                        "TOCHA_POINTER = %d, TOCHA_CONST = %d };\n"
                        "#include \"cuda/kernels/include/signature.cuh\"\n#line 1 \"source\"\n%s\n",
                        name, OTHER, VOID, BOOL, SIGNED, UNSIGNED, FLOAT, BFLOAT, BYTE, POINTER, CONST, source);
  return length < 0 ? NULL : text;
}

bool tc_gpu_includes_own_file(const char *source) {
  for (const char *at = source; (at = strchr(at, '#'));) {
    at += 1 + strspn(at + 1, " \t");
    if (strncmp(at, "include", strlen("include")) != 0) continue;
    at += strlen("include");
    at += strspn(at, " \t");
    if (at[0] != '<' || !isalpha((unsigned char)at[1])) return true;
  }
  return false;
}

static tc_dtype dtype_of(int kind, int size) {
  static const int codes[] = {[BOOL] = TC_DLPACK_BOOL,
                              [SIGNED] = TC_DLPACK_INT,
                              [UNSIGNED] = TC_DLPACK_UINT,
                              [FLOAT] = TC_DLPACK_FLOAT,
                              [BFLOAT] = TC_DLPACK_BFLOAT};
  return kind == OTHER || kind == VOID ? TC_NO_DTYPE : tc_dtype_from_dlpack(codes[kind], 8 * size);
}

static bool add_parameter(tc_call *c, tc_custom_kernel *kernel, int code) {
  int kind = code % BYTE, size = code % POINTER / BYTE, place = kernel->parameter_count + 1;
  if (place > TC_MAX_KERNEL_PARAMETERS)
    return tc_fail(c, "%s has more than %d parameters", kernel->name, TC_MAX_KERNEL_PARAMETERS);
  tc_dtype dtype = dtype_of(kind, size);
  if (code & POINTER && kind != VOID && dtype == TC_NO_DTYPE)
    return tc_fail(c,
                   "parameter %d of %s points to a type that no dtype has; take a pointer to the tensor's own, and "
                   "cast it in the kernel",
                   place, kernel->name);
  if (kind == OTHER)
    return tc_fail(c, "parameter %d of %s is neither a number nor a pointer; pass its members one by one", place,
                   kernel->name);
  if (kind == UNSIGNED && dtype == TC_NO_DTYPE) dtype = dtype_of(SIGNED, size);
  kernel->parameter[kernel->parameter_count++] = (tc_kernel_parameter){
      .is_pointer = code & POINTER, .is_const = code & CONST, .is_unsigned = kind == UNSIGNED, .dtype = dtype};
  return true;
}

/* The C++ ABI writes an int among a template's arguments as Li, its digits, and E. */
static bool read_parameters(tc_call *c, tc_custom_kernel *kernel, const char *mangled) {
  kernel->parameter_count = 0;
  for (const char *at = mangled; (at = strstr(at, "Li"));) {
    at += strlen("Li");
    if (!add_parameter(c, kernel, (int)strtol(at, NULL, 10))) return false;
  }
  return true;
}

/* NVRTC reports on the names after the source, in a file of its own, with more errors than there are faults. */
static void clarify_failure(tc_call *c, const char *name) {
  char *names = strstr(c->message, "\n__nv_name_map("), *cause = names ? strstr(names, "error: ") : NULL;
  if (!names) return;
  if (!cause || names != strchr(c->message, '\n')) {
    *names = 0;
    return;
  }
  char text[sizeof c->message];
  cause += strlen("error: ");
  snprintf(text, sizeof text, "%.*s", (int)strcspn(cause, "\n"), cause);
  tc_clear_failure(c);
  tc_fail(c, "\"%s\" does not name one __global__ function of the source: %s", name, text);
}

static bool compile(tc_call *c, const tc_gpu *gpu, const char *source, const char *name, tc_image *image) {
  char *report = NULL, *whole = with_prelude(source, name);
  if (asprintf(&report, "tocha_report<tocha_signature<decltype(&%s)>::codes>", name) < 0) report = NULL;
  tc_gpu_unit unit = {
      .source = whole, .is_users = true, .names = {name, report}, .is_uncached = tc_gpu_includes_own_file(source)};
  bool done = whole && report
                  ? tc_gpu_compile(c, gpu, &unit, image)
                  : tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu: could not prepare a CUDA kernel") != NULL;
  if (!done) clarify_failure(c, name);
  free(report);
  free(whole);
  return done;
}

bool tc_gpu_compile_custom(tc_call *c, const tc_gpu *gpu, const char *source, tc_custom_kernel *kernel, tc_image *image,
                           const char **symbol) {
  if (!*kernel->name || strpbrk(kernel->name, "\r\n\\"))
    return tc_fail(c, "name must be that of a __global__ function, such as \"saxpy\" or \"scale<float>\"");
  if (!compile(c, gpu, source, kernel->name, image)) return false;
  *symbol = tc_gpu_symbol(*image, 1);
  if (read_parameters(c, kernel, tc_gpu_symbol(*image, 0))) return true;
  free(image->bytes);
  return false;
}
