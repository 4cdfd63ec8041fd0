/* The jobs that most operations come down to: check, map, reduce, gather and scatter, matmul and generate. */
#pragma once

#include "backend/iterator.h"
#include "portable/generate.h"

/* A condition on every element of an integer tensor. The CPU fails at once; a GPU fails the next wait for it,
   naming the operation (c->op) that asked. Both word the failure with tc_fail_check. */
typedef enum tc_condition {
  TC_NONZERO,     /* divisors */
  TC_INDEX,       /* 1 to limit, or -limit to -1 counting from the end */
  TC_LABEL,       /* 1 to limit */
  TC_PROBABILITY, /* as TC_LABEL, of bools that say whether values lie from 0 to 1 */
  TC_CHANCE,      /* the same for a random draw */
  TC_NOISE,       /* the same, of bools that say whether variances are not negative */
  TC_SPREAD,      /* the same for the deviations or rates of a random draw */
  TC_WEIGHTS      /* the same, of bools that say whether rows of weights can be drawn from */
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

/* A map for which building a tc_map_job would cost more than the work: one operation that is not COMPOSED, over at most
   TC_SMALL_COUNT contiguous elements of a compute type. */
enum { TC_SMALL_COUNT = 256 };
typedef struct tc_small_map_job {
  tc_op_id op;
  tc_dtype dtype;
  int64_t count;
  void *out;
  const void *input[3];
} tc_small_map_job;

/* What holds a GPU's update back while a failed check awaits its report. The address is on that GPU. */
typedef struct tc_gate {
  const void *flags; /* uint64s, of which any that is not 0 closes the gate */
  int flag_count;
} tc_gate;

/* NaN wins TC_MIN and TC_MAX. Among equals, and among NaNs, the first position wins.
   TC_LOG_SUM, the logarithm of a sum of exponentials, is for scans alone. */
typedef enum tc_reducer { TC_SUM, TC_PROD, TC_MIN, TC_MAX, TC_ANY, TC_ALL, TC_LOG_SUM } tc_reducer;

typedef struct tc_reduce_job {
  tc_reducer reducer;
  /* Operands: the input, the result, and for TC_MIN and TC_MAX optionally int64 positions, counted from 1. */
  tc_iter kept;
  /* One operand, the input: the elements that are reduced to each result. In logical order when positions are wanted.
   */
  tc_iter reduced;
  /* What the input is cast to and accumulated in. For TC_SUM and TC_PROD int64, float32 or float64, by the result's
     dtype; otherwise tc_compute_dtype of the input. TC_ANY and TC_ALL give 0 or 1. */
  tc_dtype compute;
  int64_t divisor; /* of a float TC_SUM, before it is stored: 1, or the count for a mean */
  /* Only on the CPU, for floats, and with no positions: each element is first made every operand of this operation,
     which is not a composed one. Else TC_NO_PROLOGUE. */
  tc_op_id prologue;
} tc_reduce_job;
#define TC_NO_PROLOGUE TC_OP_COUNT

/* Operands: 0, the dense side; 1, the indexed side, of the same dtype; 2, int64 positions. Each position that meets
   `condition` moves the indexed side by (its distance from the first) * step elements. One that does not is a failed
   check: it is never followed, a gather's result is then unspecified, and a scatter writes nothing at all.
   In a scatter, no position may lead from one place to another along a dimension that the indexed side has a stride
   for. */
typedef struct tc_index_job {
  tc_iter iter;
  tc_check_job positions; /* the same positions, each once, with their condition and limit */
  int64_t step;
  bool accumulate;    /* a scatter reduces; otherwise the CPU keeps the last write and a GPU any one */
  tc_reducer reducer; /* TC_SUM (for bool: or); or for int64, float32 and float64, TC_PROD, TC_MIN or TC_MAX */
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
  bool widens;     /* out is float32: only for halves on a GPU */
} tc_matmul_job;

/* A product of floats that rounds once, to alpha a b + beta out, or to a b + bias. */
typedef struct tc_gemm_job {
  tc_matmul_job product; /* unless it accumulates, `out` is not read */
  double alpha, beta;
  const char *bias; /* NULL, or for a batch of 1 that does not widen, a dense row that is added to each of out's */
} tc_gemm_job;

/* Fills contiguous memory with the first `count` elements that `params` describes, cast to dtype. */
typedef struct tc_generate_job {
  tc_generate_params params;
  tc_dtype dtype;
  int64_t count;
  char *out;
} tc_generate_job;
