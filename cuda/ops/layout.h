/* An iterator, in the form that kernels take. */
#pragma once

#include "backend/iterator.h"
#include "cuda/kernels/include/arguments.h"

/* Whether a position or a byte offset reaches 2^31, or an offset is negative. */
bool tc_gpu_is_wide(const tc_iter *iter);

/* Sets a shape's count and dividers from its sizes. */
void tc_gpu_finish_shape(tc_gpu_shape *shape, bool wide);
/* Sets the shape and iter->count operands. */
void tc_gpu_lay_out(const tc_iter *iter, bool wide, tc_gpu_shape *shape, tc_gpu_operand *operands);

/* Whether an operand is dense along dimension 0, and each run of `width` elements there is one aligned access. */
bool tc_gpu_has_runs(const tc_gpu_shape *shape, const tc_gpu_operand *operand, uint64_t width);
/* Makes a shape and its operands count runs along dimension 0. */
void tc_gpu_count_runs(tc_gpu_shape *shape, int count, tc_gpu_operand *operands, uint64_t width, bool wide);

/* The integer dtype of the same size, which moves any element bit for bit. */
tc_dtype tc_gpu_bits_dtype(tc_dtype dtype);
