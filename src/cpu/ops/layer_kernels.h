/* The inner loops of normalization, pooling and resampling, for one float type. */
#pragma once

#include "backend/jobs/normalize.h"
#include "cpu/ops/pool_kernels.h"

/* Elements `first` to `first + length - 1` of a job's arrays, and the same in `count - 1` more rows. */
typedef struct tc_norm_rows {
  int64_t first, length, count;
} tc_norm_rows;

enum { TC_ROWS_NORMALIZED = 8 };

typedef struct tc_layer_kernels {
  /* For rows of one channel. An addend g is multiplied by `factor`. */
  tc_norm_sums (*sum_along)(const tc_norm_job *job, tc_norm_rows rows, double pivot);
  void (*write_along)(const tc_norm_job *job, tc_norm_rows rows, const double *term, double factor);
  /* For whole rows, where each column has its own pivot, sums and terms. Arrays of those follow one another, and the
     terms have the job's type. */
  void (*sum_across)(const tc_norm_job *job, tc_norm_rows rows, const double *pivots, double *sums);
  void (*write_across)(const tc_norm_job *job, tc_norm_rows rows, const void *terms);
  /* For at most TC_ROWS_NORMALIZED rows of a job of normalize_rows that has both parameters. The second adds to `sums`,
     which is a row for the weight's gradient and then one for the bias's. */
  void (*normalize_rows)(const tc_norm_job *job, int64_t first, int64_t count);
  void (*differentiate_rows)(const tc_norm_job *job, int64_t first, int64_t count, void *sums);
  /* One line of the output: counted through the images, whose `inner` is at least `lanes`; or for any `inner`,
     through blocks of that many planes. */
  void (*pool_across)(const tc_pool_planes *job, int64_t line);
  void (*pool_apart)(const tc_pool_planes *job, int64_t line);
  int64_t lanes;
  void (*unpool_image)(const tc_pool_planes *job, int64_t image);
  /* Results `begin` to `end - 1` of the outer * to, each for all of `inner`, which is at least `lanes`. */
  void (*resample_across)(const tc_resample_pass *job, int64_t begin, int64_t end);
  /* Lines `begin` to `end - 1` of the outer * inner. */
  void (*resample_along)(const tc_resample_pass *job, int64_t begin, int64_t end);
} tc_layer_kernels;
