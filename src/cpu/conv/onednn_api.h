/* All that we use of oneDNN's headers, which a build does not have, for versions 2 and 3 of its interface. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The same in both versions. A spec compiles these against the real headers. */
/* clang-format off */
#define TC_DNNL_CONSTANTS(X) \
  X(dnnl_cpu, 1) X(dnnl_stream_in_order, 1) X(dnnl_f32, 3) X(dnnl_format_tag_any, 1) X(dnnl_forward_training, 64) \
  X(dnnl_convolution_direct, 1) X(dnnl_scratchpad_mode_user, 1) X(dnnl_query_impl_info_str, 8) \
  X(dnnl_query_weights_md, 131) X(dnnl_query_diff_weights_md, 132) X(dnnl_query_scratchpad_md, 136) \
  X(DNNL_ARG_SRC, 1) X(DNNL_ARG_DST, 17) X(DNNL_ARG_WEIGHTS, 33) X(DNNL_ARG_BIAS, 41) X(DNNL_ARG_SCRATCHPAD, 80) \
  X(DNNL_ARG_DIFF_SRC, 129) X(DNNL_ARG_DIFF_DST, 145) X(DNNL_ARG_DIFF_WEIGHTS, 161) X(DNNL_RUNTIME_SEQ, 1) \
  X(DNNL_RUNTIME_OMP, 2)
/* clang-format on */

/* Version 2 has the caller provide its structures, where version 3 gives handles. These are room enough. */
enum { TC_DNNL_LAYOUT_BYTES = 1024, TC_DNNL_OPERATION_BYTES = 8192 };

typedef struct tc_dnnl_version {
  int major, minor, patch;
  const char *hash;
  unsigned cpu_runtime;
} tc_dnnl_version;

typedef struct tc_dnnl_argument {
  int role;
  void *memory;
} tc_dnnl_argument;

/* Strides, gaps between taps, and the padding before and after. */
#define TC_DNNL_WINDOW const int64_t *, const int64_t *, const int64_t *, const int64_t *
/* The descriptions of the source, the weights and the destination, with or without the bias before the last. */
#define TC_DNNL_THREE const void *, const void *, const void *
#define TC_DNNL_FOUR const void *, TC_DNNL_THREE

/* X(version or 0 for both, result, name without dnnl_, parameters). A result of int is 0 for success. */
#define TC_DNNL_FUNCTIONS(X)                                                                                           \
  X(0, const tc_dnnl_version *, version, (void))                                                                       \
  X(0, int, set_primitive_cache_capacity, (int))                                                                       \
  X(0, int, engine_create, (void **, int, size_t))                                                                     \
  X(0, int, stream_create, (void **, void *, unsigned))                                                                \
  X(0, int, stream_wait, (void *))                                                                                     \
  X(0, int, stream_destroy, (void *))                                                                                  \
  X(0, int, primitive_attr_create, (void **))                                                                          \
  X(0, int, primitive_attr_set_scratchpad_mode, (void *, int))                                                         \
  X(0, size_t, memory_desc_get_size, (const void *))                                                                   \
  X(0, int, memory_create, (void **, const void *, void *, void *))                                                    \
  X(0, int, memory_set_data_handle, (void *, void *))                                                                  \
  X(0, int, memory_destroy, (void *))                                                                                  \
  X(0, int, reorder_primitive_desc_create, (void **, const void *, void *, const void *, void *, const void *))        \
  X(0, int, primitive_desc_query, (const void *, int, int, void *))                                                    \
  X(0, const void *, primitive_desc_query_md, (const void *, int, int))                                                \
  X(0, int, primitive_desc_destroy, (void *))                                                                          \
  X(0, int, primitive_create, (void **, const void *))                                                                 \
  X(0, int, primitive_execute, (const void *, void *, int, const tc_dnnl_argument *))                                  \
  X(0, int, primitive_destroy, (void *))                                                                               \
  X(2, int, memory_desc_init_by_strides, (void *, int, const int64_t *, int, const int64_t *))                         \
  X(2, int, memory_desc_init_by_tag, (void *, int, const int64_t *, int, int))                                         \
  X(2, int, dilated_convolution_forward_desc_init, (void *, int, int, TC_DNNL_FOUR, TC_DNNL_WINDOW))                   \
  X(2, int, dilated_convolution_backward_data_desc_init, (void *, int, TC_DNNL_THREE, TC_DNNL_WINDOW))                 \
  X(2, int, dilated_convolution_backward_weights_desc_init, (void *, int, TC_DNNL_FOUR, TC_DNNL_WINDOW))               \
  X(2, int, primitive_desc_create, (void **, const void *, const void *, void *, const void *))                        \
  X(3, int, memory_desc_create_with_strides, (void **, int, const int64_t *, int, const int64_t *))                    \
  X(3, int, memory_desc_create_with_tag, (void **, int, const int64_t *, int, int))                                    \
  X(3, int, memory_desc_destroy, (void *))                                                                             \
  X(3, int, convolution_forward_primitive_desc_create,                                                                 \
    (void **, void *, int, int, TC_DNNL_FOUR, TC_DNNL_WINDOW, const void *))                                           \
  X(3, int, convolution_backward_data_primitive_desc_create,                                                           \
    (void **, void *, int, TC_DNNL_THREE, TC_DNNL_WINDOW, const void *, const void *))                                 \
  X(3, int, convolution_backward_weights_primitive_desc_create,                                                        \
    (void **, void *, int, TC_DNNL_FOUR, TC_DNNL_WINDOW, const void *, const void *))
