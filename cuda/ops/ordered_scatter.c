/* Divides a scatter into entries and rows, and runs the stages of kernels/ordered_scatter.cu around a sort. */
#include "cuda/ops/ordered_scatter.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/ordered_scatter.h"
#include "cuda/ops/layout.h"
#include "cuda/runtime/fault.h"

enum { DENSE, INDEXED, POSITIONS };
enum { SMALLEST_CHUNK = 32 };

static const tc_kernel_family family = {"ordered_scatter", {"MOVE", "DTYPE"}, NULL};

/* Two elements meet only along a dimension that the indexed side has no stride for. Sums of integers are the same in
   any order, and so are writes and sums of one value. */
bool tc_scatter_needs_order(const tc_index_job *job) {
  const tc_operand *operand = job->iter.operand;
  if (job->accumulate && !tc_is_float(operand[INDEXED].dtype)) return false;
  for (int d = 0; d < job->iter.ndim; d++)
    if (job->iter.size[d] > 1 && !operand[INDEXED].stride[d] && operand[DENSE].stride[d]) return true;
  return false;
}

/* The dimensions of a row are those along which the indexed side moves and the position does not. */
static tc_iter part_of(const tc_iter *whole, bool is_row) {
  tc_iter part = *whole;
  part.ndim = 0;
  part.size[0] = 1;
  for (int d = 0; d < whole->ndim; d++) {
    if (is_row != (whole->operand[INDEXED].stride[d] && !whole->operand[POSITIONS].stride[d])) continue;
    for (int k = 0; k < whole->count; k++) part.operand[k].stride[part.ndim] = whole->operand[k].stride[d];
    part.size[part.ndim++] = whole->size[d];
  }
  if (!part.ndim) part.ndim = 1;
  return part;
}

static bool run_stage(tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel, tc_ordered_scatter_arguments *a,
                      tc_scatter_stage stage, uint64_t threads) {
  a->stage = stage;
  return tc_gpu_launch(c, gpu, kernel, tc_gpu_cover(gpu, (int64_t)threads), a);
}

static bool run(tc_call *c, const tc_gpu *gpu, const tc_index_job *job) {
  tc_dtype dtype = job->iter.operand[INDEXED].dtype;
  tc_kernel kernel = {
      .family = &family,
      .wide = tc_gpu_is_wide(&job->iter),
      .setting = {(int8_t)tc_gpu_scatter_move(job), (int8_t)(job->accumulate ? dtype : tc_gpu_bits_dtype(dtype))}};
  tc_ordered_scatter_arguments a = {
      .limit = job->positions.limit, .step = (uint64_t)job->step * tc_dtype_size(dtype), .chunk = SMALLEST_CHUNK};
  tc_iter entries = part_of(&job->iter, false), row = part_of(&job->iter, true);
  tc_gpu_lay_out(&entries, kernel.wide, &a.entries, a.by_entry);
  tc_gpu_lay_out(&row, kernel.wide, &a.row, a.by_row);
  uint64_t count = a.entries.count;
  /* A thread walks two chunks' entries at most, and the partial sums between them. */
  while (4 * a.chunk * a.chunk < count) a.chunk *= 2;
  uint64_t partials = job->accumulate && count > 4 * a.chunk ? count / a.chunk * a.row.count : 0;

  uint64_t *space = tc_workspace(c, gpu->device, (3 * count + partials) * sizeof *space);
  if (!space || !tc_gpu_start_check(c, gpu, &job->positions, &a.guard)) return false;
  tc_sort_job sort = {.format = {.size = sizeof *space},
                      .rows = 1,
                      .length = (int64_t)count,
                      .count = (int64_t)count,
                      .in = (char *)space,
                      .values = (char *)(space + count),
                      .positions = (int64_t *)(space + 2 * count)};
  a.destinations = space;
  if (!run_stage(c, gpu, &kernel, &a, TC_FIND_DESTINATIONS, count) || !tc_gpu_sort(c, gpu->device, &sort)) return false;
  a.destinations = space + count;
  a.order = sort.positions;
  a.partials = partials ? (char *)(space + 3 * count) : NULL;
  return (!partials || run_stage(c, gpu, &kernel, &a, TC_SUM_CHUNKS, partials)) &&
         run_stage(c, gpu, &kernel, &a, TC_WRITE_ROWS, count * a.row.count);
}

bool tc_gpu_scatter_in_order(tc_call *c, const tc_gpu *gpu, const tc_index_job *job) {
  tc_scope scope = tc_scope_open(c);
  bool done = run(c, gpu, job);
  tc_scope_close(c, scope, NULL);
  return done;
}
