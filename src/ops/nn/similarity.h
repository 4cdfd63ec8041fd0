/* Lengths, angles and distances of vectors. A dimension counts from 0, or from the end when negative. */
#pragma once

#include "core/tensor.h"

/* The float dtype of a result of these operands. */
tc_dtype tc_float_result(const tc_call *c, int count, tc_tensor *const *operands);

/* t over its norm of order p, or over eps if that is larger. `dims` has a bit for each dimension, as in reduce.h. */
tc_tensor *tc_unit_vectors(tc_call *c, tc_tensor *t, double p, int dims, double eps);
/* The two broadcast together. A length below eps counts as eps. */
tc_tensor *tc_cosine_similarity(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim, double eps);
/* The norm of a - b + eps along the last dimension. */
tc_tensor *tc_pairwise_distance(tc_call *c, tc_tensor *a, tc_tensor *b, double p, double eps, bool keepdim);
/* The distances between a matrix's rows: those above the diagonal of tc_cdist, row by row. */
tc_tensor *tc_pdist(tc_call *c, tc_tensor *t, double p);
/* a^T weight[k] b + bias[k] for each k. `bias` may be NULL. */
tc_tensor *tc_bilinear(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *weight, tc_tensor *bias);
