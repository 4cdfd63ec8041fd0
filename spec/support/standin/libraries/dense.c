/* Whatever a routine may use as scratch space comes back as NaN. */
#include "libraries/dense.h"

#include "libraries/factor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { A, B, V, VALUES, ARRAY_COUNT };
static const char *const names[] = {"A", "B or U", "V", "of values"};

static CUresult reach(CUcontext context, const char *name, CUdeviceptr address, size_t size, size_t alignment,
                      void *found) {
  uint8_t *bytes = size ? si_reach(context, address, size) : NULL;
  if (size && !bytes)
    return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "library operand %s: %s", name, si_explain(address, size));
  if (address % alignment) return si_report(CUDA_ERROR_MISALIGNED_ADDRESS, "library operand %s is not aligned", name);
  memcpy(found, &bytes, sizeof bytes);
  return CUDA_SUCCESS;
}

/* One matrix of a batch, with a copy to work on. */
typedef struct {
  si_grid grid;
  uint8_t *bytes;
  size_t size;
  int leading;
} opened;

static void *element(const opened *o, int row, int column) {
  return o->bytes + ((size_t)column * (size_t)o->leading + (size_t)row) * o->size;
}

static CUresult open_matrix(CUcontext context, const char *name, si_array x, size_t size, size_t batch, opened *o) {
  *o = (opened){
      {si_calloc((size_t)x.rows * (size_t)x.columns * sizeof(double) + 1), x.rows, x.columns}, NULL, size, x.leading};
  if (x.rows == 0 || x.columns == 0) return CUDA_SUCCESS;
  CUdeviceptr address = (uintptr_t)x.address, *listed = NULL;
  if (x.is_list)
    SI_TRY(reach(context, "list", address + batch * sizeof address, sizeof address, sizeof address, &listed));
  address = listed ? *listed : address + batch * (size_t)x.leading * (size_t)x.columns * size;
  SI_TRY(reach(context, name, address, ((size_t)(x.columns - 1) * (size_t)x.leading + (size_t)x.rows) * size, size,
               &o->bytes));
  si_counters.bytes_read += (int64_t)size * x.rows * x.columns;
  for (int c = 0; c < x.columns; c++)
    for (int r = 0; r < x.rows; r++)
      SI_AT(o->grid, r, c) = size == sizeof(float) ? *(float *)element(o, r, c) : *(double *)element(o, r, c);
  return CUDA_SUCCESS;
}

static void store(const opened *o, si_grid from, bool transposed) {
  si_counters.bytes_written += (int64_t)o->size * o->grid.rows * o->grid.columns;
  for (int c = 0; c < o->grid.columns; c++) {
    for (int r = 0; r < o->grid.rows; r++) {
      double x = transposed ? SI_AT(from, c, r) : SI_AT(from, r, c);
      if (o->size == sizeof(float))
        *(float *)element(o, r, c) = (float)x;
      else
        *(double *)element(o, r, c) = x;
    }
  }
}

static void write_back(const opened *o) { store(o, o->grid, false); }

static bool is_read(const si_dense *d, int row, int column) {
  return d->routine == SI_GESVD || (d->upper ? row <= column : row >= column);
}

/* The real routines then fail in one way or another, depending on the version. */
static CUresult require_finite(const si_dense *d, si_grid a) {
  for (int c = 0; c < a.columns; c++)
    for (int r = 0; r < a.rows; r++)
      if (is_read(d, r, c) && !isfinite(SI_AT(a, r, c)))
        return si_report(CUDA_ERROR_LAUNCH_FAILED, "an iteration was started on a matrix that is not finite");
  return CUDA_SUCCESS;
}

static void spoil(const si_dense *d, si_grid a) {
  for (int c = 0; c < a.columns; c++)
    for (int r = 0; r < a.rows; r++)
      if (d->routine == SI_GESVD || !is_read(d, r, c)) SI_AT(a, r, c) = NAN;
}

static si_grid square(int n) { return (si_grid){si_calloc((size_t)n * (size_t)n * sizeof(double) + 1), n, n}; }

static CUresult decompose(const si_dense *d, const opened *o) {
  si_grid a = o[A].grid;
  SI_TRY(require_finite(d, a));
  si_grid left = square(a.rows), right = square(a.columns);
  if (d->routine == SI_SYEV) {
    si_eigh(a, d->upper, o[VALUES].grid.at, left);
    store(&o[A], left, false);
  } else {
    si_svd(a, o[VALUES].grid.at, left, right);
    store(&o[B], left, false);
    store(&o[V], right, d->transposed);
    spoil(d, a);
    write_back(&o[A]);
  }
  write_back(&o[VALUES]);
  free(left.at);
  free(right.at);
  return CUDA_SUCCESS;
}

static CUresult solve(const si_dense *d, const opened *o, const int *pivots) {
  si_grid a = o[A].grid, b = o[B].grid;
  for (int r = 0; pivots && r < a.rows; r++)
    if (pivots[r] < 1 || pivots[r] > a.rows)
      return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "pivot %d is no row", pivots[r]);
  if (pivots)
    si_lu_solve(a, pivots, d->transposed, b);
  else
    si_substitute(a, d->upper, d->transposed, d->unit, b);
  for (long i = 0; !pivots && i < (long)b.rows * b.columns; i++) b.at[i] *= d->alpha;
  write_back(&o[B]);
  return CUDA_SUCCESS;
}

static CUresult compute(const si_dense *d, const opened *o, int *pivots, int *info) {
  switch (d->routine) {
  case SI_GETRS:
  case SI_TRSM: return solve(d, o, pivots);
  case SI_SYEV:
  case SI_GESVD:
    if (!(*info = si_injected("convergence"))) return decompose(d, o);
    for (long i = 0; i < (long)o[A].grid.rows * o[A].grid.columns; i++) o[A].grid.at[i] = 0;
    break;
  case SI_GETRF: *info = si_lu(o[A].grid, pivots); break;
  case SI_POTRF: *info = si_cholesky(o[A].grid, d->upper); break;
  case SI_GEQRF: si_qr(o[A].grid, o[VALUES].grid.at); break;
  case SI_ORGQR: si_form_q(o[A].grid, o[VALUES].grid.rows, o[VALUES].grid.at); break;
  }
  if (d->spoils_other_half) spoil(d, o[A].grid);
  write_back(&o[A]);
  write_back(&o[VALUES]);
  return CUDA_SUCCESS;
}

static CUresult run_one(CUcontext context, const si_dense *d, size_t batch, opened *o) {
  const si_array arrays[] = {d->a, d->b, d->v, d->values};
  for (int i = 0; i < ARRAY_COUNT; i++)
    SI_TRY(open_matrix(context, names[i], arrays[i], d->element_size, batch, &o[i]));
  size_t pivot_bytes = d->routine <= SI_GETRS ? (size_t)si_least(d->a.rows, d->a.columns) * sizeof(int) : 0;
  int *pivots = NULL, unwanted, *info = &unwanted;
  SI_TRY(reach(context, "of pivots", (uintptr_t)d->pivots + batch * pivot_bytes, pivot_bytes, sizeof(int), &pivots));
  if (d->info)
    SI_TRY(reach(context, "info", (uintptr_t)d->info + batch * sizeof(int), sizeof(int), sizeof(int), &info));
  *info = 0;
  return compute(d, o, pivots, info);
}

static CUresult run(CUcontext context, void *payload) {
  const si_dense *d = payload;
  uint8_t *work = NULL;
  CUresult result = reach(context, "workspace", (uintptr_t)d->work, d->work_bytes, d->element_size, &work);
  if (work) si_poison(work, d->work_bytes);
  for (int batch = 0; !result && batch < d->batches; batch++) {
    opened o[ARRAY_COUNT] = {0};
    result = run_one(context, d, (size_t)batch, o);
    for (int i = 0; i < ARRAY_COUNT; i++) free(o[i].grid.at);
  }
  return result;
}

static CUresult check_array(const char *name, si_array x) {
  if (x.rows < 0 || x.columns < 0) return si_report(CUDA_ERROR_INVALID_VALUE, "a size of operand %s is negative", name);
  if ((x.address || x.rows) && (x.leading < 1 || x.leading < x.rows))
    return si_report(CUDA_ERROR_INVALID_VALUE, "the leading dimension of %s is %d, below max(1, %d)", name, x.leading,
                     x.rows);
  return CUDA_SUCCESS;
}

bool si_queue_dense(CUstream stream, si_dense job) {
  const si_array arrays[] = {job.a, job.b, job.v, job.values};
  for (int i = 0; i < ARRAY_COUNT; i++)
    if (check_array(names[i], arrays[i])) return false;
  if (job.batches < 0 || job.batches > SI_MAX_GRID_YZ)
    return si_report(CUDA_ERROR_INVALID_VALUE, "a batch of %d is not from 0 to %d", job.batches, SI_MAX_GRID_YZ), false;
  if (si_resolve_stream(&stream)) return false;
  si_counters.blas_calls++;
  *(si_dense *)si_enqueue(stream, run, sizeof job) = job;
  return true;
}
