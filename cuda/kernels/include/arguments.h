/* What the host hands to each kernel. Compiled on both sides, which lay these types out alike. */
#ifndef TC_CUDA_KERNELS_INCLUDE_ARGUMENTS_H
#define TC_CUDA_KERNELS_INCLUDE_ARGUMENTS_H

#include "portable/generate.h"

/* A map kernel declares only the operands that it has, and the driver copies no more than that. */
#ifndef __CUDACC_RTC__
#include "backend/iterator.h"
#define TC_MAP_OPERANDS TC_MAX_OPERANDS
#elif !defined(TC_MAP_OPERANDS)
#define TC_MAP_OPERANDS 1
#endif

enum { TC_WARP = 32, TC_BLOCK = 256, TC_TILE = 32, TC_MATMUL_BLOCK = 64, TC_VECTOR_BYTES = 16 };

/* How many sets of blocks in one launch may each ask is_last_block (block.cuh). */
enum { TC_ARRIVAL_SLOTS = 1024 };

/* Dimension 0 is the innermost. For all but the last, i / size is (high half of i * multiplier, plus i) >> shift. */
typedef struct tc_gpu_shape {
  uint64_t count;
  int32_t ndim;
  uint8_t shift[TC_MAX_DIMS];
  uint64_t size[TC_MAX_DIMS], multiplier[TC_MAX_DIMS];
} tc_gpu_shape;

typedef struct tc_gpu_operand {
  char *data;     /* NULL for an operand that is passed by value */
  uint64_t value; /* that value, in the low bytes */
  int32_t dtype;
  uint64_t stride[TC_MAX_DIMS]; /* in bytes */
} tc_gpu_operand;

/* In device memory; all zero until a check fails. Checks are told apart by their tickets, which are never 0. */
typedef struct tc_gpu_fault {
  uint64_t latest; /* the ticket of the last check that failed */
  uint64_t first;  /* and of the first, which the rest describes */
  const char *op;  /* an address on the host */
  int64_t value, limit;
  int32_t condition;
} tc_gpu_fault;

typedef struct tc_gpu_guard {
  tc_gpu_fault *fault; /* NULL when there is no check */
  uint64_t ticket;
} tc_gpu_guard;

/* As tc_gate. */
typedef struct tc_gpu_gate {
  const uint64_t *flags;
  int32_t flag_count;
} tc_gpu_gate;

typedef struct tc_gpu_test {
  tc_gpu_guard guard;
  const char *op;
  int64_t limit;
  int32_t condition;
} tc_gpu_test;

typedef struct tc_check_arguments {
  tc_gpu_test test;
  tc_gpu_shape shape;
  tc_gpu_operand operand;
} tc_check_arguments;

/* How a thread reaches its share of a map's operand. */
typedef enum tc_gpu_access {
  TC_BY_EITHER,  /* by value or by element, as the operand says at run time */
  TC_BY_VALUE,   /* the operand's `value` */
  TC_BY_ELEMENT, /* one element, repeated if the thread has several results */
  TC_BY_RUN      /* an element for each result, in one aligned access */
} tc_gpu_access;

typedef struct tc_map_arguments {
  tc_gpu_guard guard;
  uint32_t tail;      /* elements after the last whole run of a flat job */
  tc_gpu_shape shape; /* counts runs */
  tc_gpu_operand operand[TC_MAP_OPERANDS];
} tc_map_arguments;

/* The target is dense along its columns and the source along its rows. Steps are the strides of the other direction. */
typedef struct tc_transpose_arguments {
  uint64_t columns, rows, target_step, source_step;
  tc_gpu_shape tiles;
  tc_gpu_operand operand[4]; /* the target, the source, and two whose offsets are a tile's first column and row */
} tc_transpose_arguments;

/* What one block has found for one result. */
typedef struct tc_gpu_partial {
  uint64_t value, position;
} tc_gpu_partial;

/* Thread t of a block is lane t / lane_step % lanes of column t / column_step % columns: all are powers of two. */
typedef struct tc_launch_layout {
  uint32_t lanes, columns, lane_step, column_step;
} tc_launch_layout;

typedef struct tc_reduce_arguments {
  tc_launch_layout layout;
  tc_gpu_partial *partials; /* {gridDim.y, results}, where several blocks share each result */
  uint32_t tail;            /* elements after the last whole run of a flat `reduced` */
  double divisor;
  tc_gpu_shape kept, reduced;
  tc_gpu_operand operand[3]; /* over `kept`: the input, the results, and their positions if that has data */
  tc_gpu_operand along;      /* over `reduced`: the input's strides */
} tc_reduce_arguments;

/* The last four are in the order of tc_reducer. */
typedef enum tc_gpu_move {
  TC_GATHER,
  TC_SCATTER,
  TC_SCATTER_ADD,
  TC_SCATTER_PROD,
  TC_SCATTER_MIN,
  TC_SCATTER_MAX
} tc_gpu_move;

typedef struct tc_index_arguments {
  tc_gpu_test test;
  uint64_t step; /* in bytes */
  tc_gpu_shape shape;
  tc_gpu_operand operand[3];
} tc_index_arguments;

/* Strides count elements. */
typedef struct tc_gpu_matrix {
  const char *data;
  int64_t batch_stride, row_stride, column_stride;
} tc_gpu_matrix;

typedef struct tc_matmul_arguments {
  tc_gpu_matrix a, b;
  char *out;
  int64_t m, n, k, tiles, tiles_down, tiles_across;
  bool accumulate;
} tc_matmul_arguments;

typedef struct tc_generate_arguments {
  tc_generate_params params;
  char *out;
  int64_t count;
  int32_t dtype, element_size;
} tc_generate_arguments;

#endif
