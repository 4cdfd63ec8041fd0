/* Looking up the rows of a matrix by their ids, one at a time or in bags. Ids may be on the CPU whatever its device. */
#pragma once

#include "core/tensor.h"

typedef struct tc_embedding_options {
  int64_t padding; /* the id whose row gets no gradient, and is in no bag; 0 for none */
  bool renorms;    /* the rows that are named are first scaled down to max_norm, in place */
  double max_norm, norm_type;
  bool by_frequency; /* a row's gradient is divided by how often it is named */
} tc_embedding_options;

tc_tensor *tc_embedding(tc_call *c, tc_tensor *ids, tc_tensor *weight, const tc_embedding_options *o);

typedef enum tc_bag_mode { TC_BAG_MEAN, TC_BAG_SUM, TC_BAG_MAX } tc_bag_mode;

typedef struct tc_bags {
  tc_tensor *ids;     /* a matrix with a row for each bag, or a vector */
  tc_tensor *offsets; /* for a vector, the position at which each bag starts */
  bool has_end;       /* the last offset is where the last bag ends */
  tc_tensor *scales;  /* NULL, or for a sum, a factor for each id */
  tc_bag_mode mode;
} tc_bags;

tc_tensor *tc_embedding_bag(tc_call *c, tc_bags bags, tc_tensor *weight, const tc_embedding_options *o);
