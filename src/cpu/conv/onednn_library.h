/* oneDNN, loaded when it is first needed, with the differences between its versions hidden. */
#pragma once

#include "backend/conv/convolution.h"
#include "cpu/conv/onednn_api.h"

#define TC_DNNL_CONSTANT(name, value) name = (value),
enum { TC_DNNL_CONSTANTS(TC_DNNL_CONSTANT) };

/* Set once tc_onednn_ready has said yes. */
extern struct tc_dnnl {
#define TC_DNNL_MEMBER(version, result, name, parameters) result(*name) parameters;
  TC_DNNL_FUNCTIONS(TC_DNNL_MEMBER)
  void *engine;
  void *attributes; /* they leave scratch memory to us */
  /* Of the OpenMP runtime that the library uses. */
  int (*get_threads)(void);
  void (*set_threads)(int threads);
} tc_dnnl;

bool tc_onednn_ready(void);

/* Describes float32 under these strides or, with NULL, under any that the library likes. NULL when that fails. */
void *tc_dnnl_layout(int ndim, const int64_t *sizes, const int64_t *strides);
/* Takes NULL too. */
void tc_dnnl_free_layout(void *layout);

/* The primitive descriptor that computes one operand from the others, or NULL. `bias` may be NULL. */
void *tc_dnnl_convolution(const tc_conv_shape *shape, tc_conv_operand wanted, void *const *layouts, const void *bias);
