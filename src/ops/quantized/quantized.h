/* Linear and embedding layers whose weights are quantized, in the layout of portable/quantized.h. */
#pragma once

#include "core/tensor.h"

/* What a tensor of blocks stands for: a matrix of that many rows and columns. */
typedef struct tc_quantized_form {
  int64_t rows, columns, bits, group;
} tc_quantized_form;

/* The blocks of a matrix, as int32 of the shape {panels, groups, words}. */
tc_tensor *tc_quantize(tc_call *c, tc_tensor *matrix, int64_t bits, int64_t group);
/* The rows that the ids name, or with NULL the whole matrix. */
tc_tensor *tc_dequantize(tc_call *c, tc_tensor *blocks, const tc_quantized_form *form, tc_tensor *ids, tc_dtype dtype);
/* t matrix^T + bias, with gradients for t and for the bias, which may be NULL. */
tc_tensor *tc_quantized_linear(tc_call *c, tc_tensor *t, tc_tensor *blocks, const tc_quantized_form *form,
                               tc_tensor *bias);
