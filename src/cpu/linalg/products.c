/* Copies the operands of a product into the form that a kernel takes. */
#include "cpu/linalg/products.h"

#include "cpu/jobs.h"

static tc_operand operand_of(const tc_matrices *t) {
  return (tc_operand){
      .data = t->at.data, .dtype = t->dtype, .stride = {t->at.column_stride, t->at.row_stride, t->at.batch_stride}};
}

static bool is_contiguous(const tc_matrices *t) {
  return tc_has_dense_rows(t) && (t->rows == 1 || t->at.row_stride == t->columns) &&
         (t->batch == 1 || t->at.batch_stride == t->rows * t->columns);
}

bool tc_copy_matrices(tc_call *c, const tc_matrices *to, const tc_matrices *from) {
  if (to->at.data == from->at.data) return true;
  int64_t count = to->batch * to->rows * to->columns;
  tc_dtype compute = tc_product_dtype(to->dtype);
  tc_map_job job = {.program = tc_program_copy(), .compute = compute};
  job.iter = (tc_iter){.ndim = 3, .count = 2, .numel = count, .size = {to->columns, to->rows, to->batch}};
  job.iter.operand[0] = operand_of(to);
  job.iter.operand[1] = operand_of(from);
  if (is_contiguous(to) && is_contiguous(from)) {
    job.iter.ndim = 1;
    job.iter.size[0] = count;
    job.iter.operand[0].stride[0] = job.iter.operand[1].stride[0] = 1;
  }
  return tc_cpu_map(c, TC_CPU, &job);
}

bool tc_pack_matrices(tc_call *c, tc_matrices *t, tc_dtype dtype, bool copies) {
  if (t->dtype == dtype && tc_has_dense_rows(t)) return true;
  tc_matrices packed = *t;
  packed.dtype = dtype;
  if (!t->at.batch_stride) packed.batch = 1;
  int64_t count = tc_count_elements(c, 3, (int64_t[]){packed.batch, t->rows, t->columns});
  if (count < 0) return false;
  packed.at = (tc_matrix){.data = tc_workspace(c, TC_CPU, (size_t)count * tc_dtype_size(dtype)),
                          .batch_stride = t->at.batch_stride ? t->rows * t->columns : 0,
                          .row_stride = t->columns,
                          .column_stride = 1};
  t->batch = packed.batch;
  if (!packed.at.data || (copies && !tc_copy_matrices(c, &packed, t))) return false;
  *t = packed;
  return true;
}
