/* The gradients of normalization, composed from operations that have gradients themselves, for create_graph. */
#pragma once

#include "core/tensor.h"

/* A node's inputs. It saves the first two, and the statistics in the place of the third. */
enum { TC_NORM_X, TC_NORM_WEIGHT, TC_NORM_BIAS, TC_NORM_STATISTICS = TC_NORM_BIAS };

/* Every tensor has x's dtype, which is no half, and broadcasts over x. */
typedef struct tc_norm_formula {
  tc_tensor *x, *g, *weight; /* the weight may be NULL */
  tc_tensor *statistics;     /* NULL if they were measured; else each channel's mean and variance, in the first rows */
  int measured, shared;      /* a bit for each dimension that a mean is taken over, and that a parameter is shared by */
  double eps;
  bool centers;
} tc_norm_formula;

/* Sets the three results. The parameters' lack the shared dimensions. */
bool tc_compose_norm_gradients(tc_call *c, tc_norm_formula f, tc_tensor **results);

/* t, whose last dimension goes with the channels, under a shape that broadcasts over `ndim` dimensions. */
tc_tensor *tc_by_channel(tc_call *c, tc_tensor *t, int ndim);
