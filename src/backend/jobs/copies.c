/* Describes a copy in the widest units that its addresses allow, or leaves it to a launch of its own. */
#include "backend/jobs/copies.h"

#include "backend/compute.h"
#include "backend/iterator.h"

enum {
  WIDEST_UNIT = 16,
  /* From so many elements on, a transposition or an unaligned cast gains more from its own kernel than that launch
     costs. */
  WORTH_A_LAUNCH = 1 << 19
};

/* The most elements, a power of two, that every row can be moved by. */
static uint64_t width_of_rows(const tc_iter *iter) {
  uint64_t bits = (uint64_t)iter->size[0];
  for (int k = 0; k < 2; k++) {
    const tc_operand *operand = &iter->operand[k];
    uint64_t size = tc_dtype_size(operand->dtype);
    bits |= (WIDEST_UNIT | (uintptr_t)operand->data) / size | (operand->stride[0] != 1);
    for (int d = 1; d < iter->ndim; d++) bits |= (uint64_t)operand->stride[d];
  }
  return bits & -bits;
}

static bool set_strides(uint32_t *strides, const tc_iter *iter, const tc_operand *operand) {
  int64_t size = (int64_t)tc_dtype_size(operand->dtype), last = 0;
  for (int d = 0; d < iter->ndim; d++) {
    strides[d] = (uint32_t)(operand->stride[d] * size);
    last += (iter->size[d] - 1) * operand->stride[d] * size;
  }
  return last <= INT32_MAX;
}

static bool describe(tc_copy *copy, tc_tensor *target, tc_tensor *source) {
  bool casts = target->dtype != source->dtype;
  if (tc_is_complex(target->dtype)) return false;
  if (casts && (tc_compute_dtype(target->dtype) != TC_FLOAT32 || tc_compute_dtype(source->dtype) != TC_FLOAT32))
    return false;
  tc_iter iter;
  tc_iter_build(&iter, target->ndim, target->shape, 2, (tc_tensor *[]){target, source}, TC_MEMORY_ORDER);
  const tc_operand *to = &iter.operand[0], *from = &iter.operand[1];
  bool transposes = iter.ndim > 1 && from->stride[0] > 1 && to->stride[0] == 1;
  uint64_t width = width_of_rows(&iter);
  if (casts) width = width >= TC_CAST_WIDTH ? TC_CAST_WIDTH : 1;
  if (iter.ndim > TC_COPY_DIMS || (((casts && width == 1) || transposes) && iter.numel >= WORTH_A_LAUNCH)) return false;
  *copy = (tc_copy){.source = from->data,
                    .target = to->data,
                    .count = (uint32_t)((uint64_t)iter.numel / width),
                    .ndim = (uint8_t)iter.ndim,
                    .width = (uint8_t)width,
                    .source_dtype = (uint8_t)from->dtype,
                    .target_dtype = (uint8_t)to->dtype};
  if (!set_strides(copy->source_stride, &iter, from) || !set_strides(copy->target_stride, &iter, to)) return false;
  for (int d = 0; d < iter.ndim - 1; d++) copy->size[d] = (uint32_t)iter.size[d];
  copy->size[0] /= (uint32_t)width;
  copy->source_stride[0] *= (uint32_t)width;
  copy->target_stride[0] *= (uint32_t)width;
  return true;
}

bool tc_add_copy(tc_call *c, tc_copies_job *job, tc_tensor *target, tc_tensor *source) {
  if (!tc_offers_copies(target->device) || target->numel == 0 || !describe(&job->copy[job->count], target, source))
    return tc_copy_elements(c, target, source);
  return ++job->count < TC_MAX_COPIES || tc_finish_copies(c, job, target->device);
}

bool tc_finish_copies(tc_call *c, tc_copies_job *job, tc_device device) {
  bool done = job->count == 0 || tc_launch_copies(c, device, job) == TC_DONE;
  job->count = 0;
  return done;
}
