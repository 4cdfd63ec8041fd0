/* Checks the operands of quantized layers. A gradient, and on a GPU a product with many rows, use a plain copy of the
   matrix, which lasts for that one product. */
#include "ops/quantized/quantized.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "portable/quantized.h"

#include <inttypes.h>

enum { MAX_GPU_ROWS = 16, ALIGNMENT = 16 };

static bool check_form(tc_call *c, const tc_quantized_form *form) {
  if (form->bits != 4 && form->bits != 8) return tc_fail(c, "bits must be 8 or 4, not %" PRId64, form->bits);
  if (form->group < 1 || form->group > TC_MAX_GROUP || form->group % TC_GROUP_UNIT)
    return tc_fail(c, "group_size must be a multiple of %d up to %d, not %" PRId64, TC_GROUP_UNIT, TC_MAX_GROUP,
                   form->group);
  return tc_count_elements(c, 2, (int64_t[]){form->rows, form->columns}) >= 0;
}

static tc_ints shape_of_blocks(const tc_quantized_form *form) {
  return (tc_ints){3,
                   {tc_ceil_div(form->rows, TC_PANEL_ROWS), tc_ceil_div(form->columns, form->group),
                    tc_block_words((int32_t)form->bits, (int32_t)form->group)}};
}

static bool check_blocks(tc_call *c, const tc_tensor *blocks, const tc_quantized_form *form) {
  if (!blocks || !check_form(c, form)) return false;
  tc_ints shape = shape_of_blocks(form);
  return (blocks->dtype == TC_INT32 && tc_has_shape(blocks, shape.count, shape.at)) ||
         tc_fail(c, "the quantized weights must be int32 of shape %s, not %s of shape %s",
                 tc_sizes_text(shape.count, shape.at).s, tc_dtype_name(blocks->dtype), tc_shape_text(blocks).s);
}

/* The job says what is particular to its step. */
static bool launch(tc_call *c, tc_quantized_job job, tc_tensor *blocks, const tc_quantized_form *form) {
  blocks = c->failed ? NULL : tc_packed(c, blocks, TC_INT32, blocks->device);
  if (blocks && (uintptr_t)tc_data(blocks) % ALIGNMENT)
    blocks = tc_copy_of(c, blocks, TC_INT32, blocks->device, TC_LOGICAL_ORDER);
  if (!blocks) return false;
  job.bits = (int32_t)form->bits;
  job.group = (int32_t)form->group;
  job.rows = form->rows;
  job.columns = form->columns;
  job.groups = blocks->shape[1];
  job.blocks = (uint32_t *)tc_data(blocks);
  return tc_launch_quantized(c, blocks->device, &job);
}

static tc_dtype job_dtype(tc_dtype dtype) { return dtype == TC_FLOAT64 ? TC_FLOAT32 : dtype; }

tc_tensor *tc_quantize(tc_call *c, tc_tensor *matrix, int64_t bits, int64_t group) {
  if (!matrix || !tc_check_float(c, matrix)) return NULL;
  if (matrix->ndim != 2) return tc_fail(c, "the weight must be a matrix, not shape %s", tc_shape_text(matrix).s);
  tc_quantized_form form = {.rows = matrix->shape[0], .columns = matrix->shape[1], .bits = bits, .group = group};
  if (!check_form(c, &form)) return NULL;
  tc_ints shape = shape_of_blocks(&form);
  tc_tensor *blocks = tc_empty(c, shape.count, shape.at, TC_INT32, matrix->device);
  if (!blocks || !blocks->numel) return blocks;
  tc_quantized_job job = {.step = TC_QUANTIZE, .dtype = job_dtype(matrix->dtype), .count = form.rows};
  job.in = tc_data_or_null(tc_packed(c, matrix, job.dtype, matrix->device));
  return launch(c, job, blocks, &form) ? blocks : NULL;
}

tc_tensor *tc_dequantize(tc_call *c, tc_tensor *blocks, const tc_quantized_form *form, tc_tensor *ids, tc_dtype dtype) {
  if (!check_blocks(c, blocks, form)) return NULL;
  if (!tc_is_float(dtype)) return tc_fail(c, "the dtype must be floating-point, not %s", tc_dtype_name(dtype));
  tc_ints shape = ids ? tc_shape_of(ids) : (tc_ints){1, {form->rows}};
  if (ids && (!tc_check_integers(c, "ids", ids) || !tc_check_ndim(c, ids->ndim + 1) ||
              (ids->device != TC_CPU && !tc_check_same_device(c, ids->device, blocks->device))))
    return NULL;
  if (ids && ids->numel && !form->rows) return tc_fail(c, "there are no embeddings to look up");
  if (ids && !tc_check(c, ids, TC_LABEL, form->rows)) return NULL;
  shape.at[shape.count++] = form->columns;
  tc_tensor *out = tc_empty(c, shape.count, shape.at, job_dtype(dtype), blocks->device);
  if (!out || !out->numel) return tc_cast(c, out, dtype);
  tc_quantized_job job = {
      .step = TC_DEQUANTIZE, .dtype = out->dtype, .count = out->numel / form->columns, .out = tc_data(out)};
  if (ids) job.ids = tc_data_or_null(tc_packed(c, ids, TC_INT64, blocks->device));
  return launch(c, job, blocks, form) ? tc_cast(c, out, dtype) : NULL;
}

/* The CPU would widen halves again, and a GPU has tensor cores for them. */
static tc_tensor *plain_matrix(tc_call *c, tc_tensor *blocks, const tc_quantized_form *form, tc_dtype dtype) {
  return tc_dequantize(c, blocks, form, NULL, blocks->device == TC_CPU ? tc_compute_dtype(dtype) : dtype);
}

/* The engine sums the bias's over the rows. */
static tc_tensor *linear_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  if (input == 1) return g[0];
  tc_tensor *blocks = tc_saved_tensor(c, node, 0);
  tc_tensor *matrix = blocks ? plain_matrix(c, blocks, node->data, g[0]->dtype) : NULL;
  return matrix ? tc_matmul(c, tc_cast(c, g[0], matrix->dtype), matrix) : NULL;
}

static tc_tensor *project(tc_call *c, tc_tensor *t, tc_tensor *blocks, const tc_quantized_form *form, tc_tensor *bias) {
  tc_ints shape = tc_shape_of(t);
  shape.at[t->ndim - 1] = form->rows;
  tc_tensor *out = tc_empty(c, shape.count, shape.at, t->dtype, t->device);
  if (!out) return NULL;
  tc_quantized_job job = {.step = TC_PROJECT,
                          .dtype = t->dtype,
                          .count = t->numel / form->columns,
                          .in = tc_data_or_null(tc_packed(c, t, t->dtype, t->device)),
                          .bias = bias ? tc_data_or_null(tc_packed(c, bias, TC_FLOAT32, t->device)) : NULL,
                          .out = tc_data(out)};
  return launch(c, job, blocks, form) ? out : NULL;
}

static tc_tensor *multiply_plainly(tc_call *c, tc_tensor *t, tc_tensor *blocks, const tc_quantized_form *form,
                                   tc_tensor *bias) {
  tc_tensor *matrix = plain_matrix(c, blocks, form, t->dtype);
  if (!matrix) return NULL;
  if (bias) bias = tc_cast(c, tc_alias(c, bias), matrix->dtype);
  tc_tensor *y = tc_cast(c, tc_linear(c, tc_cast(c, tc_alias(c, t), matrix->dtype), matrix, bias), t->dtype);
  return y ? tc_alias(c, y) : NULL;
}

tc_tensor *tc_quantized_linear(tc_call *c, tc_tensor *t, tc_tensor *blocks, const tc_quantized_form *form,
                               tc_tensor *bias) {
  if (!t || !check_blocks(c, blocks, form) || !tc_check_float(c, t) ||
      !tc_check_same_device(c, t->device, blocks->device) ||
      (bias && !(tc_check_float(c, bias) && tc_check_same_device(c, t->device, bias->device))))
    return NULL;
  if (t->ndim == 0 || tc_width(t) != form->columns)
    return tc_fail(c, "the input has shape %s, but needs a last size of %" PRId64, tc_shape_text(t).s, form->columns);
  if (bias && !tc_has_shape(bias, 1, &form->rows))
    return tc_fail(c, "the bias has shape %s, not {%" PRId64 "}", tc_shape_text(bias).s, form->rows);
  bool fits_job = t->numel && blocks->numel && t->dtype != TC_FLOAT64 &&
                  (t->device == TC_CPU || t->numel / form->columns <= MAX_GPU_ROWS);
  tc_recipe recipe = {.gradient = linear_gradient, TC_INPUTS(t, bias), TC_SAVE(blocks), TC_DATA(*form)};
  return tc_record(c, (fits_job ? project : multiply_plainly)(c, t, blocks, form, bias), &recipe);
}
