/* The inner loops of quantized matrices. */
#pragma once

#include "portable/quantized.h"

/* The rows of a product's input as 16-bit integers, in whole groups that each have a scale. */
typedef struct tc_rounded_input {
  int16_t *values;
  float *scales;
} tc_rounded_input;

typedef struct tc_quantized_kernels {
  /* Makes a block from its weights, which lie column after column. */
  void (*quantize_block)(const tc_quantized_job *job, uint32_t *block, const float *weights);
  /* The opposite. */
  void (*dequantize_block)(const tc_quantized_job *job, float *weights, const uint32_t *block);
  void (*round_row)(const tc_quantized_job *job, const tc_rounded_input *x, int64_t row);
  /* The results of some panels for some rows of the input. */
  void (*project)(const tc_quantized_job *job, const tc_rounded_input *x, int64_t panel, int64_t panels, int64_t row,
                  int64_t rows);
} tc_quantized_kernels;
