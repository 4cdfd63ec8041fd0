/* What the files of this folder have in common: the two ways of adding their functions to the Lua tables. */
#pragma once

#include "binding/function.h"

/* The tables that each part of the binding adds its functions to, as absolute stack indices. */
typedef struct tc_tables {
  int core; /* private to lua/tocha */
  int tocha, methods, metatable, cuda, autograd, io, linalg, functional;
} tc_tables;

/* TC_IN_BOTH is tocha.f(t) and t:f(). */
typedef enum tc_namespace {
  TC_IN_TOCHA,
  TC_IN_BOTH,
  TC_IN_METHODS,
  TC_IN_FUNCTIONAL,
  TC_IN_LINALG,
  TC_IN_CUDA,
  TC_IN_IO,
  TC_IN_CORE
} tc_namespace;

/* Most files only say where each list of functions goes, and end with {0}: tc_views_api is in views.c. */
typedef const struct tc_export {
  const tc_function *functions;
  tc_namespace where;
} tc_exports[];
#define TC_EXPORTS                                                                                                     \
  tc_checkpoint_api, tc_activations_api, tc_similarity_api, tc_custom_kernels_api, tc_csv_api, tc_files_api,           \
      tc_convolution_api, tc_factories_api, tc_index_api, tc_linalg_api, tc_losses_api, tc_matmul_api,                 \
      tc_normalize_api, tc_pool_api, tc_random_api, tc_recurrent_api, tc_reduce_api, tc_scan_api, tc_shapes_api,       \
      tc_functional_api, tc_softmax_api, tc_sort_api, tc_statistics_api, tc_views_api, tc_values_api,                  \
      tc_gradients_api, tc_spatial_api, tc_embedding_api, tc_dropout_api, tc_ctc_api, tc_quantized_api
extern tc_exports TC_EXPORTS;

/* The others have more to set up. */
typedef void tc_opener(lua_State *L, tc_module *module, const tc_tables *tables);
#define TC_OPENERS                                                                                                     \
  tc_open_autocast, tc_open_autograd, tc_open_callbacks, tc_open_complex, tc_open_cuda, tc_open_events, tc_open_fft,   \
      tc_open_fuse, tc_open_generator, tc_open_graphs, tc_open_handle, tc_open_hub, tc_open_images, tc_open_json,      \
      tc_open_modules, tc_open_copies, tc_open_elementwise, tc_open_operators, tc_open_profile, tc_open_repl,          \
      tc_open_settings, tc_open_special, tc_open_tokenizers, tc_open_updates, tc_open_host, tc_open_distributed
tc_opener TC_OPENERS;
