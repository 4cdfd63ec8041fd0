/* All that a device must do. Jobs arrive checked, on one device, and never empty. Work may finish after the call. */
#ifndef TC_BACKEND_BACKEND_H
#define TC_BACKEND_BACKEND_H

#include "backend/iterator.h"
#include "backend/jobs/linalg.h"
#include "backend/jobs/mask.h"
#include "portable/generate.h"
#include "portable/sort.h"

/* A condition on every element of an integer tensor. The CPU fails at once; a GPU fails the next wait for it,
   naming the operation (c->op) that asked. Both word the failure with tc_fail_check. */
typedef enum tc_condition {
  TC_NONZERO,    /* divisors */
  TC_INDEX,      /* 1 to limit, or -limit to -1 counting from the end */
  TC_LABEL,      /* 1 to limit */
  TC_PROBABILITY /* as TC_LABEL, of bools that say whether values lie from 0 to 1 */
} tc_condition;

typedef struct tc_check_job {
  tc_iter iter; /* one operand, of any integer dtype or bool */
  tc_condition condition;
  int64_t limit;
} tc_check_job;

void *tc_fail_check(tc_call *c, tc_condition condition, int64_t value, int64_t limit);

/* Operands are the program's outputs, then its inputs. Inputs are cast to `compute`, and results from it, by the
   rules of convert.h; a bool is stored as (value != 0). An input passed by value has the dtype `compute`.
   An output is either exactly one of the inputs or apart from all of them. A copy within one dtype keeps the bits. */
typedef struct tc_map_job {
  tc_iter iter;
  const tc_program *program;
  tc_dtype compute;          /* one that tc_compute_dtype gives */
  const tc_check_job *guard; /* if not NULL, is checked first, and nothing is written unless it holds */
} tc_map_job;

/* What holds a GPU's map back while a failed check awaits its report. Both addresses are on that GPU. */
typedef struct tc_gate {
  const void *flags; /* uint64s, of which any that is not 0 closes the gate */
  int flag_count;
  void *skips; /* NULL, or an int64 that counts each map that is held back */
} tc_gate;

/* NaN wins TC_MIN and TC_MAX. Among equals, and among NaNs, the first position wins. */
typedef enum tc_reducer { TC_SUM, TC_PROD, TC_MIN, TC_MAX, TC_ANY, TC_ALL } tc_reducer;

typedef struct tc_reduce_job {
  tc_reducer reducer;
  /* Operands: the input, the result, and for TC_MIN and TC_MAX optionally int64 positions, counted from 1. */
  tc_iter kept;
  /* One operand, the input: what folds into each result. In logical order when positions are wanted. */
  tc_iter reduced;
  /* What the input is cast to and folded in. For TC_SUM and TC_PROD int64, float32 or float64, by the result's dtype;
     otherwise tc_compute_dtype of the input. TC_ANY and TC_ALL give 0 or 1. */
  tc_dtype compute;
  int64_t divisor; /* of a float TC_SUM, before it is stored: 1, or the count for a mean */
} tc_reduce_job;

/* Operands: 0, the dense side; 1, the indexed side, of the same dtype; 2, int64 positions. Each position that meets
   `condition` moves the indexed side by (its distance from the first) * step elements. One that does not is a failed
   check: it is never followed, a gather's result is then unspecified, and a scatter writes nothing at all.
   In a scatter, no position may lead from one place to another along a dimension that the indexed side has a stride
   for. */
typedef struct tc_index_job {
  tc_iter iter;
  tc_check_job positions; /* the same positions, each once, with their condition and limit */
  int64_t step;
  bool accumulate; /* a scatter adds (for bool: or); otherwise the CPU keeps the last write and a GPU any one */
} tc_index_job;

/* One of row_stride and column_stride is 1, and the other is at least the length of that unit-stride dimension. */
typedef struct tc_matrix {
  char *data;
  int64_t batch_stride, row_stride, column_stride; /* batch_stride may be 0 */
} tc_matrix;

/* out[m, n] = a[m, k] b[k, n], for each of the batch, in any dtype but bool; out is contiguous and k is not 0.
   Halves accumulate in float32, and integers wrap. */
typedef struct tc_matmul_job {
  tc_dtype dtype;
  int64_t batch, m, n, k;
  tc_matrix a, b;
  char *out;
  bool accumulate; /* adds to what out holds */
} tc_matmul_job;

/* Fills contiguous memory with the first `count` elements of a sequence, cast to dtype. */
typedef struct tc_generate_job {
  tc_sequence sequence;
  tc_dtype dtype;
  int64_t count;
  char *out;
} tc_generate_job;

typedef struct tc_attention_job tc_attention_job; /* attention.h */
typedef struct tc_conv_job tc_conv_job;           /* convolution.h */
typedef struct tc_im2col_job tc_im2col_job;
typedef struct tc_statistic_job tc_statistic_job; /* along_dimension.h */
typedef struct tc_norm_job tc_norm_job;           /* normalize.h */
typedef struct tc_pool_job tc_pool_job;           /* pool.h */
typedef struct tc_resample_job tc_resample_job;
typedef struct tc_scan_job tc_scan_job; /* along_dimension.h */

enum { TC_SMALL_COUNT = 256 };

struct tc_backend {
  /* Fails with the cause when the device cannot be used. Precedes every other call for that device. */
  bool (*open)(tc_call *c, tc_device device);
  /* Sets data, release and owner, for s->bytes (not 0) on s->device. When memory is short it returns false and leaves
     no failure, so that the caller can collect, trim and try again. */
  bool (*allocate)(tc_call *c, tc_storage *s);
  /* Gives cached blocks back to the system, on every device. */
  void (*trim)(void);
  /* Copies bytes. The GPU's backend serves every pair of devices with a GPU in it. The source may be changed or freed
     as soon as this returns; a copy to the CPU is a wait. */
  bool (*transfer)(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes);

  /* The next nine are the GPU backend's alone. The first two are as `allocate`: for pinned host memory, once some GPU
     is open, and for a GPU's memory that `transfer_later` is about to fill. */
  tc_allocate *allocate_pinned, *allocate_upload;
  /* As `transfer`, where the host's end is pinned. */
  bool (*transfer_pinned)(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes);
  /* Copies between dense tensors of one layout on two devices, beside other work, and may leave the copy pending in
     either storage. A target on the CPU is pinned. `fresh` says that it has just come from `allocate_upload`. */
  bool (*transfer_later)(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh);
  /* Fails the call with what waits for such copies have noted in its state. */
  void (*report_waits)(tc_call *c);
  /* Reports a failed check of that GPU, or of one whose data has reached it. It waits only if there are checks. */
  bool (*verify)(tc_call *c, tc_device device);
  /* Gives `device` a gate for the checks so far that `verify` would report for any of `gpus`, which has a bit for each.
     It does not wait, and the gate lasts until the scope closes. */
  bool (*make_gate)(tc_call *c, tc_device device, uint64_t gpus, tc_gate *gate);
  /* The second is `map` behind a gate. The first compiles its kernel, after which only the driver can fail it. */
  bool (*load_gated_map)(tc_call *c, tc_device device, const tc_map_job *job);
  bool (*gated_map)(tc_call *c, tc_device device, const tc_map_job *job, const tc_gate *gate);

  bool (*check)(tc_call *c, tc_device device, const tc_check_job *job);
  bool (*map)(tc_call *c, tc_device device, const tc_map_job *job);
  /* Optional, for where building a job costs more than doing it: a row that is not COMPOSED, over at most
     TC_SMALL_COUNT contiguous elements of a compute type. */
  void (*map_short)(tc_op_id row, tc_dtype dtype, int64_t count, void *out, const void *const *inputs);
  bool (*reduce)(tc_call *c, tc_device device, const tc_reduce_job *job);
  bool (*statistic)(tc_call *c, tc_device device, const tc_statistic_job *job);
  bool (*scan)(tc_call *c, tc_device device, const tc_scan_job *job);
  bool (*gather)(tc_call *c, tc_device device, const tc_index_job *job);
  bool (*scatter)(tc_call *c, tc_device device, const tc_index_job *job);
  tc_tensor *(*compact)(tc_call *c, tc_device device, const tc_mask_select_job *job);
  bool (*sort)(tc_call *c, tc_device device, const tc_sort_job *job);
  bool (*search)(tc_call *c, tc_device device, const tc_search_job *job);
  bool (*matmul)(tc_call *c, tc_device device, const tc_matmul_job *job);
  /* After a matmul in float32 or float64: sums each NaN of `out` again, with TC_STRONG_MUL. Any strides will do. */
  bool (*mend_product)(tc_call *c, tc_device device, const tc_matmul_job *job);
  tc_tensor *(*convolve)(tc_call *c, tc_device device, const tc_conv_job *job);
  bool (*columns)(tc_call *c, tc_device device, const tc_im2col_job *job);
  bool (*dense)(tc_call *c, tc_device device, const tc_linalg_job *job);
  bool (*distances)(tc_call *c, tc_device device, const tc_distance_job *job);
  bool (*normalize)(tc_call *c, tc_device device, const tc_norm_job *job);
  /* Optional: the same where `outer` is 1, the job measures and has an `out`, and the parameters and their gradients
     have an element for each of `inner`. */
  bool (*normalize_rows)(tc_call *c, tc_device device, const tc_norm_job *job);
  bool (*attend)(tc_call *c, tc_device device, const tc_attention_job *job); /* optional */
  bool (*pool)(tc_call *c, tc_device device, const tc_pool_job *job);
  bool (*resample)(tc_call *c, tc_device device, const tc_resample_job *job);
  bool (*generate)(tc_call *c, tc_device device, const tc_generate_job *job);
};

static inline const tc_backend *tc_backend_of(const tc_call *c, tc_device device) {
  return device == TC_CPU ? c->state->cpu : c->state->cuda;
}

#endif
