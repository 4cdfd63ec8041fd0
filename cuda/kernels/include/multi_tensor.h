/* The arguments of the kernels that work on many tensors at once. A table of the tensors is among
   them, so nothing is uploaded. */
#pragma once

#include "cuda/kernels/include/arguments.h"

/* As many as leave the arguments within the 4 KB that every GPU and driver takes. */
enum { TC_TABLE_WORDS = 504 };

typedef union tc_table_word {
  char *address;
  uint64_t number;
  struct {
    uint32_t first_block;
    uint32_t settings; /* the word at which the row's settings start */
  } head;
} tc_table_word;

/* The words of a row: its head, how many elements its tensors have, and their addresses. Those of
   a map that counts steps are followed by its attempts and the address of its skips. */
enum { TC_ROW_HEAD, TC_ROW_LENGTH, TC_ROW_ADDRESSES };

/* Rows fill the words from the first on, and sets of settings from the last back. A row has a block
   for each `chunk` of its elements, and at least one. */
typedef struct tc_tensor_table {
  uint32_t rows, chunk;
  tc_table_word word[TC_TABLE_WORDS];
} tc_tensor_table;

/* See tc_update. */
typedef struct tc_multi_map_arguments {
  tc_gpu_gate gate;
  const char *factor;
  const float *veto;
  float *nonfinite;
  bool is_replayed; /* a set of settings, and a row's attempts, are each one word: their address */
  tc_tensor_table table;
} tc_multi_map_arguments;

typedef enum tc_norm_order { TC_ORDER_ONE, TC_ORDER_TWO, TC_ORDER_INFINITE, TC_ORDER_OTHER } tc_norm_order;

/* With no rows, one block joins `partial_count` partial results, and stores the norm. */
typedef struct tc_multi_norm_arguments {
  char *partials; /* two numbers of the compute type for each block */
  uint32_t partial_count;
  double order, *out;
  tc_tensor_table table;
} tc_multi_norm_arguments;
