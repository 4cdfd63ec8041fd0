/* A convolution as an operation graph of cuDNN's, and the choice of an engine for it. The caller has entered the GPU's
   context, and has the handle to itself. */
#pragma once

#include "backend/conv/convolution.h"
#include "cuda/runtime/libraries.h"

enum {
  TC_DNN_BIAS = TC_CONV_OPERANDS, /* the place of its address, after those of the operands */
  TC_DNN_TENSORS,
  TC_DNN_ALIGNMENT = 16 /* of every address */
};

typedef enum tc_dnn_epilogue {
  TC_DNN_OVERWRITE,
  TC_DNN_ADD_BIAS,  /* to an output, as a second operation of the graph */
  TC_DNN_ACCUMULATE /* to what the result holds */
} tc_dnn_epilogue;

/* All three operands are dense, and have one dtype and one layout. */
typedef struct tc_dnn_problem {
  tc_conv_shape shape;
  tc_conv_operand wanted;
  tc_dtype dtype;
  tc_dnn_epilogue epilogue;
  bool channels_last;
  bool may_round; /* float32 may lose bits to TF32, or to Winograd's or Fourier's transform */
  bool deterministic;
} tc_dnn_problem;

/* A walk down cuDNN's ranking. It starts as zeros, but for the limit. */
typedef struct tc_dnn_engine {
  cudnnBackendDescriptor_t execution_plan; /* NULL when no engine is left */
  size_t workspace_bytes, max_workspace_bytes;
  int next_rank;
  bool is_captured; /* the plan is never destroyed: that may unload a kernel that a CUDA graph still launches */
} tc_dnn_engine;

/* Gives up the engine in hand for the next that the problem and the limit allow. Runs nothing on the GPU. It fails only
   if it has found none, and may find one with more memory. */
cudnnStatus_t tc_dnn_next_engine(cudnnHandle_t handle, const tc_dnn_problem *problem, tc_dnn_engine *engine);
void tc_dnn_drop_engine(tc_dnn_engine *engine);

/* Queues the work on the handle's stream. The bias's address is NULL unless the epilogue adds one. */
cudnnStatus_t tc_dnn_execute(cudnnHandle_t handle, const tc_dnn_engine *engine, void *const data[TC_DNN_TENSORS],
                             void *workspace);
