/* Every matrix product becomes one batched GEMM, and so does its gradient. */
#include "ops/linalg/matmul.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/complex_parts.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/shape/join.h"

#include <inttypes.h>

/* Describes t's last two dimensions as a BLAS wants them, copying t if its strides will not do. */
static bool as_matrix(tc_call *c, tc_tensor *t, tc_matrix *matrix) {
  if (!t) return false;
  int64_t rows = t->shape[t->ndim - 2], columns = t->shape[t->ndim - 1];
  int64_t down = t->stride[t->ndim - 2], across = t->stride[t->ndim - 1];
  *matrix = (tc_matrix){tc_data(t), t->ndim == 3 && t->shape[0] > 1 ? t->stride[0] : 0, 1, 1};
  if ((columns == 1 || across == 1) && (rows == 1 || down >= columns))
    matrix->row_stride = rows == 1 ? columns : down;
  else if ((rows == 1 || down == 1) && (columns == 1 || across >= rows))
    matrix->column_stride = columns == 1 ? rows : across;
  else
    return as_matrix(c, tc_copy_of(c, t, t->dtype, t->device, TC_LOGICAL_ORDER), matrix);
  return true;
}

static tc_gradient_fn product_gradient;

/* alpha a b + beta addend, in the dtype `result`. The addend, if there is one, broadcasts to the result. */
typedef struct extras {
  tc_tensor *addend;
  double alpha, beta;
  tc_dtype result;
} extras;

typedef struct settings {
  bool by_columns[2];
  double alpha, beta;
} settings;

static tc_tensor *record_product(tc_call *c, tc_tensor *out, tc_tensor *a, tc_tensor *b, const extras *e) {
  int last = a->ndim - 1;
  settings s = {{a->stride[last] > a->stride[last - 1], b->stride[last] > b->stride[last - 1]}, e->alpha, e->beta};
  tc_recipe recipe = {product_gradient, TC_INPUTS(a, b, e->addend), TC_SAVE_FACTORS(a, b), TC_DATA(s)};
  return tc_record(c, out, &recipe);
}

/* Of two matrices, or of two batches of one length. Gives the result, whose elements are not set. */
static tc_tensor *start_product(tc_call *c, tc_tensor *a, tc_tensor *b, tc_dtype result, tc_matmul_job *job) {
  int last = a->ndim - 1;
  *job = (tc_matmul_job){.dtype = a->dtype,
                         .batch = last == 2 ? a->shape[0] : 1,
                         .m = a->shape[last - 1],
                         .n = b->shape[last],
                         .k = a->shape[last],
                         .widens = result != a->dtype};
  int64_t shape[] = {job->batch, job->m, job->n};
  tc_tensor *out = tc_empty(c, a->ndim, shape + (3 - a->ndim), result, a->device);
  if (!out || out->numel == 0 || job->k == 0) return out;
  job->out = tc_data(out);
  return as_matrix(c, a, &job->a) && as_matrix(c, b, &job->b) ? out : NULL;
}

/* Declines unless the addend is one dense row, which the backend can add as it writes the product. */
static tc_outcome multiply_with_bias(tc_call *c, const tc_matmul_job *job, tc_tensor *addend) {
  if (!tc_offers_gemm(addend->device) || tc_size_along(addend, addend->ndim - 1) != job->n) return TC_DECLINED;
  bool is_dense = job->n == 1 || addend->stride[addend->ndim - 1] == 1;
  if (!is_dense || (addend->ndim == 2 && addend->shape[0] > 1 && addend->stride[0])) return TC_DECLINED;
  tc_gemm_job biased = {.product = *job, .alpha = 1, .bias = tc_data(addend)};
  return tc_launch_gemm(c, addend->device, &biased);
}

static tc_tensor *product(tc_call *c, tc_tensor *a, tc_tensor *b);

/* Each row holds its elements' parts, side by side. */
static tc_tensor *as_real_rows(tc_call *c, tc_tensor *t) { return tc_flatten(c, tc_view_as_real(c, t), -2, -1); }

/* One real product, with no wasted work. Either each row of b is followed by i times itself, to meet the two parts of
   an element of a; or each row of a is split into its parts, whose products are joined afterwards. */
static tc_tensor *complex_product(tc_call *c, tc_tensor *a, tc_tensor *b) {
  tc_tensor *i = tc_number(c, tc_complex_scalar(0, 1));
  tc_ints shape = tc_shape_of(a);
  int64_t *columns = &shape.at[a->ndim - 1];
  if (tc_height(a) > tc_width(b)) {
    tc_tensor *rows = tc_stack(c, 2, (tc_tensor *[]){b, TC_APPLY(c, mul, b, i)}, -2);
    columns[0] = tc_width(b), columns[1] = 2, shape.count += 1;
    tc_tensor *y = product(c, as_real_rows(c, a), as_real_rows(c, tc_flatten(c, rows, -3, -2)));
    return tc_as_complex(c, tc_view(c, y, &shape));
  }
  tc_tensor *rows = tc_flatten(c, tc_transpose(c, tc_view_as_real(c, a), -2, -1), -3, -2);
  columns[0] = 2, columns[1] = tc_width(b), columns[2] = 2, shape.count += 2;
  tc_tensor *y = tc_as_complex(c, tc_view(c, product(c, rows, as_real_rows(c, b)), &shape));
  return TC_APPLY(c, add_product, tc_select(c, y, -2, 0), tc_select(c, y, -2, 1), i);
}

static tc_tensor *product_plus(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *addend) {
  if (a && b && tc_is_complex(a->dtype))
    return addend ? TC_APPLY(c, add, complex_product(c, a, b), addend) : complex_product(c, a, b);
  tc_matmul_job job;
  tc_tensor *out = a && b && !c->failed ? start_product(c, a, b, a->dtype, &job) : NULL;
  if (!out) return NULL;
  bool has_terms = out->numel && job.k;
  if (!addend || !has_terms || multiply_with_bias(c, &job, addend) == TC_DECLINED) {
    job.accumulate = addend != NULL;
    if (addend && !tc_copy_elements(c, out, addend)) return NULL;
    if (has_terms ? !tc_launch_matmul(c, a->device, &job) : !addend && !tc_fill_elements(c, out, tc_integer(0)))
      return NULL;
  }
  return c->failed ? NULL : record_product(c, out, a, b, &(extras){.addend = addend, .alpha = 1, .beta = 1});
}

static tc_tensor *product(tc_call *c, tc_tensor *a, tc_tensor *b) { return product_plus(c, a, b, NULL); }

static bool is_exactly(tc_scalar value, double number) { return tc_scalar_real(value) == number && value.imag == 0; }

/* A factor of 0 drops the NaNs too. */
static tc_tensor *scaled(tc_call *c, tc_tensor *t, tc_scalar factor) {
  if (!t || is_exactly(factor, 1)) return t;
  if (is_exactly(factor, 0)) return tc_where(c, tc_number(c, tc_boolean(false)), t, tc_int(c, 0));
  if (!tc_is_inexact(t->dtype))
    factor = tc_integer(factor.kind == TC_KIND_FLOAT ? (int64_t)factor.real : factor.integer);
  return TC_APPLY(c, mul, t, tc_number(c, factor));
}

static tc_tensor *in_steps(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha) {
  if (is_exactly(alpha, 1)) return product_plus(c, a, b, scaled(c, addend, beta));
  tc_tensor *y = scaled(c, product(c, a, b), alpha);
  return addend ? TC_APPLY(c, add, y, scaled(c, addend, beta)) : y;
}

/* Of halves, with one rounding. A GPU multiplies them as they are, on its tensor cores; elsewhere they are widened. */
static tc_tensor *product_of_halves(tc_call *c, tc_tensor *a, tc_tensor *b, const extras *e) {
  if (!a || !b || c->failed) return NULL;
  if (tc_offers_gemm(a->device) && a->numel && b->numel && e->alpha != 0) {
    tc_gemm_job job = {.alpha = e->alpha, .beta = e->beta};
    tc_tensor *out = start_product(c, a, b, e->result, &job.product);
    job.product.accumulate = e->addend && e->beta != 0;
    if (!out || (job.product.accumulate && !tc_copy_elements(c, out, e->addend))) return NULL;
    tc_outcome outcome = tc_launch_gemm(c, a->device, &job);
    if (outcome != TC_DECLINED) return outcome == TC_DONE ? record_product(c, out, a, b, e) : NULL;
  }
  tc_tensor *y =
      in_steps(c, tc_widen(c, e->addend), tc_widen(c, a), tc_widen(c, b), tc_real(e->beta), tc_real(e->alpha));
  return tc_cast(c, y, e->result);
}

static tc_tensor *scaled_product(tc_call *c, tc_tensor *a, tc_tensor *b, double alpha) {
  if (alpha == 1 || !a) return product(c, a, b);
  return product_of_halves(c, a, b, &(extras){.alpha = alpha, .result = a->dtype});
}

/* A gradient is laid out as its input was, so that of w in x:matmul(w.T) needs no copy to become w.grad. */
static tc_tensor *product_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const settings *s = node->data;
  if (input == 2) return s->beta == 1 ? g[0] : scaled(c, tc_widen(c, g[0]), tc_real(s->beta));
  tc_tensor *other = tc_mT(c, tc_cast(c, tc_saved_tensor(c, node, input), g[0]->dtype));
  tc_tensor *left = input == 0 ? g[0] : other, *right = input == 0 ? other : g[0];
  if (!s->by_columns[input]) return scaled_product(c, left, right, s->alpha);
  return tc_mT(c, scaled_product(c, tc_mT(c, right), tc_mT(c, left), s->alpha));
}

static bool check_factors(tc_call *c, const tc_tensor *a, const tc_tensor *b) {
  if (a->ndim == 0 || b->ndim == 0)
    return tc_fail(c, "shapes %s and %s: each needs a dimension; use * for a number", tc_shape_text(a).s,
                   tc_shape_text(b).s);
  int64_t across = a->shape[a->ndim - 1], down = b->shape[b->ndim > 1 ? b->ndim - 2 : 0];
  if (across != down)
    return tc_fail(c, "shapes %s and %s do not fit (%" PRId64 " ~= %" PRId64 ")", tc_shape_text(a).s,
                   tc_shape_text(b).s, across, down);
  if (!tc_check_same_dtype(c, a->dtype, b->dtype)) return false;
  if (a->dtype == TC_BOOL) return tc_fail(c, "not defined for bool; convert with :long()");
  return tc_check_same_device(c, a->device, b->device);
}

bool tc_common_batch(tc_call *c, const tc_tensor *a, const tc_tensor *b, tc_ints *batch) {
  *batch = tc_batch_of(a);
  return tc_broadcast_with(batch, b->ndim - 2, b->shape) ||
         tc_fail(c, "the batches of shapes %s and %s do not broadcast", tc_shape_text(a).s, tc_shape_text(b).s);
}

tc_tensor *tc_as_batch(tc_call *c, tc_tensor *t, const tc_ints *batch) {
  if (!t) return NULL;
  tc_ints shape = tc_with_matrix(*batch, tc_height(t), tc_width(t));
  return batch->count ? tc_flatten(c, tc_expand(c, t, &shape), 0, -3) : tc_unsqueeze(c, t, 0);
}

/* t as one batch of matrices. The batch's dimensions that are in the mask `summed` are merged into the rows of those if
   `side` is -2, or into their columns if it is -1, so that a product sums over them. */
static tc_tensor *with_batch_merged(tc_call *c, tc_tensor *t, const tc_ints *batch, int summed, int side) {
  if (!t) return NULL;
  tc_ints whole = tc_with_matrix(*batch, tc_height(t), tc_width(t)), order = {0};
  tc_ints shape = {3, {1, tc_height(t), tc_width(t)}};
  for (int d = 0; d < batch->count; d++) {
    shape.at[summed >> d & 1 ? 3 + side : 0] *= batch->at[d];
    if (!(summed >> d & 1)) order.at[order.count++] = d;
  }
  if (side == -1) order.at[order.count++] = -2;
  for (int d = 0; d < batch->count; d++)
    if (summed >> d & 1) order.at[order.count++] = d;
  if (side == -2) order.at[order.count++] = -2;
  order.at[order.count++] = -1;
  return tc_reshape(c, tc_permute(c, tc_expand(c, t, &whole), &order), &shape);
}

/* The sum over the dimensions that a factor was broadcast along is part of the product's own, and so is in float32. */
static tc_tensor *broadcast_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const tc_slot *slot = tc_input_slot(node, input);
  tc_ints batch = tc_batch_of(g[0]), shape = tc_slot_shape(slot);
  int summed = 0, added = g[0]->ndim - slot->ndim;
  for (int d = 0; d < batch.count; d++) summed |= (d < added || shape.at[d - added] != batch.at[d]) << d;
  tc_tensor *other = tc_mT(c, tc_saved_tensor(c, node, input));
  tc_tensor *left = with_batch_merged(c, input == 0 ? g[0] : other, &batch, summed, -1);
  return tc_reshape(c, product(c, left, with_batch_merged(c, input == 0 ? other : g[0], &batch, summed, -2)), &shape);
}

static bool sums_halves(const tc_call *c, const tc_tensor *t, const tc_ints *batch) {
  int64_t count = 1;
  for (int d = 0; d < batch->count; d++) count *= batch->at[d];
  return tc_is_recorded(c, t) && t->dtype != tc_compute_dtype(t->dtype) && count > 1 && t->numel > 0 &&
         t->numel / tc_height(t) / tc_width(t) < count;
}

static tc_tensor *batched(tc_call *c, tc_tensor *a, tc_tensor *b) {
  if (!a || !b || (a->ndim == 2 && b->ndim == 2)) return product(c, a, b);
  tc_ints batch;
  if (!tc_common_batch(c, a, b, &batch)) return NULL;
  tc_ints shape = tc_with_matrix(batch, a->shape[a->ndim - 2], b->shape[b->ndim - 1]);
  if (b->ndim == 2) return tc_view(c, product(c, tc_flatten(c, a, 0, -2), b), &shape);
  if (!sums_halves(c, a, &batch) && !sums_halves(c, b, &batch))
    return tc_view(c, product(c, tc_as_batch(c, a, &batch), tc_as_batch(c, b, &batch)), &shape);
  tc_tensor *y = tc_alias(c, batched(c, tc_alias(c, a), tc_alias(c, b)));
  tc_recipe recipe = {.gradient = broadcast_gradient, TC_INPUTS(a, b), TC_SAVE_FACTORS(a, b)};
  return tc_record(c, y, &recipe);
}

tc_tensor *tc_matmul(tc_call *c, tc_tensor *a, tc_tensor *b) {
  if (!a || !b || !check_factors(c, a, b)) return NULL;
  tc_ints added = {0};
  if (a->ndim == 1) added.at[added.count++] = -2;
  if (b->ndim == 1) added.at[added.count++] = -1;
  tc_tensor *y = batched(c, a->ndim == 1 ? tc_unsqueeze(c, a, 0) : a, b->ndim == 1 ? tc_unsqueeze(c, b, 1) : b);
  return added.count ? tc_squeeze(c, y, &added) : y;
}

bool tc_check_ranks(tc_call *c, const tc_tensor *a, const tc_tensor *b, int a_ndim, int b_ndim) {
  return (a->ndim == a_ndim && b->ndim == b_ndim) ||
         tc_fail(c, "needs a %d-d and a %d-d tensor, not shapes %s and %s; matmul takes any", a_ndim, b_ndim,
                 tc_shape_text(a).s, tc_shape_text(b).s);
}

bool tc_check_batches(tc_call *c, const tc_tensor *a, const tc_tensor *b) {
  if (!tc_check_ranks(c, a, b, 3, 3) || !check_factors(c, a, b)) return false;
  return a->shape[0] == b->shape[0] || tc_fail(c, "the batches of shapes %s and %s differ; matmul broadcasts",
                                               tc_shape_text(a).s, tc_shape_text(b).s);
}

tc_tensor *tc_bmm(tc_call *c, tc_tensor *a, tc_tensor *b) {
  return a && b && tc_check_batches(c, a, b) ? product(c, a, b) : NULL;
}

tc_tensor *tc_wide_bmm(tc_call *c, tc_tensor *a, tc_tensor *b) {
  if (a && b && a->dtype == b->dtype && tc_is_float(a->dtype) && a->dtype != tc_compute_dtype(a->dtype))
    return product_of_halves(c, a, b, &(extras){.alpha = 1, .result = TC_FLOAT32});
  return tc_bmm(c, tc_widen(c, a), tc_widen(c, b));
}

tc_tensor *tc_outer(tc_call *c, tc_tensor *a, tc_tensor *b) {
  if (!a || !b) return NULL;
  if (a->ndim != 1 || b->ndim != 1)
    return tc_fail(c, "needs two vectors, not shapes %s and %s", tc_shape_text(a).s, tc_shape_text(b).s);
  return TC_APPLY(c, mul, tc_unsqueeze(c, a, 1), b);
}

tc_tensor *tc_addmm(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta, tc_scalar alpha) {
  if (!addend || !a || !b || !tc_check_ranks(c, a, b, 2, 2) || !check_factors(c, a, b) ||
      !tc_check_same_dtype(c, addend->dtype, a->dtype) || !tc_check_same_device(c, addend->device, a->device) ||
      !tc_check_fits(c, beta, a->dtype) || !tc_check_fits(c, alpha, a->dtype))
    return NULL;
  int64_t shape[] = {a->shape[0], b->shape[1]};
  if (!tc_broadcasts_to(addend, 2, shape))
    return tc_fail(c, "shape %s does not broadcast to the product's %s", tc_shape_text(addend).s,
                   tc_sizes_text(2, shape).s);
  bool takes_steps = !is_exactly(alpha, 1) || !(is_exactly(beta, 1) || is_exactly(beta, 0));
  if (!takes_steps || !tc_is_float(a->dtype) || a->dtype == tc_compute_dtype(a->dtype))
    return in_steps(c, addend, a, b, beta, alpha);
  extras e = {.addend = addend, .alpha = tc_scalar_real(alpha), .beta = tc_scalar_real(beta), .result = a->dtype};
  return product_of_halves(c, a, b, &e);
}

tc_tensor *tc_linear(tc_call *c, tc_tensor *t, tc_tensor *weight, tc_tensor *bias) {
  if (!t || !weight) return NULL;
  if (weight->ndim != 1 && weight->ndim != 2)
    return tc_fail(c, "the weight must be a matrix, not shape %s", tc_shape_text(weight).s);
  int64_t features = weight->shape[weight->ndim - 1];
  if (t->ndim == 0 || t->shape[t->ndim - 1] != features)
    return tc_fail(c,
                   "the input has shape %s, but a weight of shape %s needs a last size of %" PRId64
                   "; reshape the input, or change in_features",
                   tc_shape_text(t).s, tc_shape_text(weight).s, features);
  tc_tensor *columns = tc_reverse_dims(c, weight);
  if (!bias) return tc_matmul(c, t, columns);
  if (weight->ndim == 1 || bias->ndim > 1) {
    if (!tc_check_same_dtype(c, t->dtype, weight->dtype)) return NULL;
    tc_tensor *product = tc_matmul(c, tc_widen(c, t), tc_widen(c, columns));
    return tc_cast(c, TC_APPLY(c, add, product, bias), tc_common_dtype(c, 2, (tc_tensor *[]){t, bias}));
  }
  if (t->ndim == 2) return tc_addmm(c, bias, t, columns, tc_integer(1), tc_integer(1));
  tc_ints shape = tc_shape_of(t);
  shape.at[t->ndim - 1] = weight->shape[0];
  return tc_view(c, tc_linear(c, t->ndim == 1 ? tc_unsqueeze(c, t, 0) : tc_flatten(c, t, 0, -2), weight, bias), &shape);
}
