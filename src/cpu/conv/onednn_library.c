/* Loads oneDNN 3 or 2, and describes layouts and convolutions to either. */
#include "cpu/conv/onednn_library.h"

#include "backend/cpu.h"
#include "backend/symbols.h"
#include "core/switches.h"
#include "core/threads.h"
#include "cpu/kernels.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct tc_dnnl tc_dnnl;
static int major; /* 0 when there is no library */
static char description[256];

static bool find_functions(void *library, int version) {
#define FIND(only, result, name, parameters)                                                                           \
  if (((only) == 0 || (only) == version) && !tc_find_symbol(library, "dnnl_" #name, (void *)&tc_dnnl.name))            \
    return false;
  TC_DNNL_FUNCTIONS(FIND)
  return true;
}

/* A build on another kind of thread pool would neither keep to our number of threads nor survive a fork. */
static bool find_threads(void *library) {
  unsigned runtime = tc_dnnl.version()->cpu_runtime;
  tc_dnnl.get_threads = omp_get_max_threads;
  tc_dnnl.set_threads = omp_set_num_threads;
  if (runtime != DNNL_RUNTIME_OMP) return runtime == DNNL_RUNTIME_SEQ;
  return tc_find_openmp(library, &tc_dnnl.get_threads, &tc_dnnl.set_threads);
}

/* Gives why that version cannot be used, or NULL. Our cache of plans is the smaller one, so the library's own is
   switched off, unless the host program uses the library too. */
static const char *load_version(int version) {
  char name[32];
  (void)snprintf(name, sizeof name, "libdnnl.so.%d", version);
  bool shared = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD) != NULL;
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (!library || !find_functions(library, version)) return dlerror();
  if (!find_threads(library)) return "it was not built for OpenMP";
  if (tc_dnnl.engine_create(&tc_dnnl.engine, dnnl_cpu, 0) || tc_dnnl.primitive_attr_create(&tc_dnnl.attributes) ||
      tc_dnnl.primitive_attr_set_scratchpad_mode(tc_dnnl.attributes, dnnl_scratchpad_mode_user))
    return "it did not start";
  if (!shared) tc_dnnl.set_primitive_cache_capacity(0);
  major = version;
  return NULL;
}

static void load(void) {
  const char *why = "TOCHA_ONEDNN is 0";
  for (int version = 3; version >= 2 && !major && !tc_switched_off("TOCHA_ONEDNN"); version--)
    why = load_version(version);
  const tc_dnnl_version *v = major ? tc_dnnl.version() : NULL;
  if (v)
    (void)snprintf(description, sizeof description, "%d.%d.%d", v->major, v->minor, v->patch);
  else
    (void)snprintf(description, sizeof description, "none (%s)", why ? why : "it did not load");
}

bool tc_onednn_ready(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return major != 0;
}

const char *tc_cpu_onednn(void) {
  tc_onednn_ready();
  return description;
}

void *tc_dnnl_layout(int ndim, const int64_t *sizes, const int64_t *strides) {
  void *layout = major == 2 ? malloc(TC_DNNL_LAYOUT_BYTES) : NULL;
  int failed = true;
  if (major == 3)
    failed = strides ? tc_dnnl.memory_desc_create_with_strides(&layout, ndim, sizes, dnnl_f32, strides)
                     : tc_dnnl.memory_desc_create_with_tag(&layout, ndim, sizes, dnnl_f32, dnnl_format_tag_any);
  else if (layout)
    failed = strides ? tc_dnnl.memory_desc_init_by_strides(layout, ndim, sizes, dnnl_f32, strides)
                     : tc_dnnl.memory_desc_init_by_tag(layout, ndim, sizes, dnnl_f32, dnnl_format_tag_any);
  if (failed) tc_dnnl_free_layout(layout);
  return failed ? NULL : layout;
}

void tc_dnnl_free_layout(void *layout) {
  if (major == 2)
    free(layout);
  else if (layout)
    tc_dnnl.memory_desc_destroy(layout);
}

typedef struct request {
  const void *x, *w, *bias, *y;
  int64_t stride[2], gap[2], before[2], after[2];
} request;

#define WINDOW(r) (r)->stride, (r)->gap, (r)->before, (r)->after
enum { DIRECT = dnnl_convolution_direct };

/* A gradient's descriptor is made from a hint: that of the convolution itself. */
static int describe_v2(void **made, const request *r, tc_conv_operand wanted, const void *hint) {
  _Alignas(max_align_t) char op[TC_DNNL_OPERATION_BYTES];
  int failed = 0;
  if (wanted == TC_OUTPUT)
    failed = tc_dnnl.dilated_convolution_forward_desc_init(op, dnnl_forward_training, DIRECT, r->x, r->w, r->bias, r->y,
                                                           WINDOW(r));
  else if (wanted == TC_IMAGE)
    failed = tc_dnnl.dilated_convolution_backward_data_desc_init(op, DIRECT, r->x, r->w, r->y, WINDOW(r));
  else
    failed = tc_dnnl.dilated_convolution_backward_weights_desc_init(op, DIRECT, r->x, r->w, NULL, r->y, WINDOW(r));
  return failed || tc_dnnl.primitive_desc_create(made, op, tc_dnnl.attributes, tc_dnnl.engine, hint);
}

static int describe_v3(void **made, const request *r, tc_conv_operand wanted, const void *hint) {
  void *engine = tc_dnnl.engine, *attributes = tc_dnnl.attributes;
  if (wanted == TC_OUTPUT)
    return tc_dnnl.convolution_forward_primitive_desc_create(made, engine, dnnl_forward_training, DIRECT, r->x, r->w,
                                                             r->bias, r->y, WINDOW(r), attributes);
  if (wanted == TC_IMAGE)
    return tc_dnnl.convolution_backward_data_primitive_desc_create(made, engine, DIRECT, r->x, r->w, r->y, WINDOW(r),
                                                                   hint, attributes);
  return tc_dnnl.convolution_backward_weights_primitive_desc_create(made, engine, DIRECT, r->x, r->w, NULL, r->y,
                                                                    WINDOW(r), hint, attributes);
}

void *tc_dnnl_convolution(const tc_conv_shape *shape, tc_conv_operand wanted, void *const *layouts, const void *bias) {
  request r = {.x = layouts[TC_IMAGE], .w = layouts[TC_FILTER], .bias = bias, .y = layouts[TC_OUTPUT]};
  for (int d = 0; d < 2; d++) {
    const tc_conv_axis *a = &shape->axis[d];
    r.stride[d] = a->stride;
    r.gap[d] = a->dilation - 1;
    r.before[d] = a->padding;
    r.after[d] = tc_int_max(0, tc_conv_overhang(a));
  }
  int (*describe)(void **, const request *, tc_conv_operand, const void *) = major == 2 ? describe_v2 : describe_v3;
  void *forward = NULL, *backward = NULL;
  if (describe(&forward, &r, TC_OUTPUT, NULL)) return NULL;
  if (wanted == TC_OUTPUT) return forward;
  int failed = describe(&backward, &r, wanted, forward);
  tc_dnnl.primitive_desc_destroy(forward);
  return failed ? NULL : backward;
}
