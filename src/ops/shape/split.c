/* split, chunk, unbind and tensor_split. */
#include "ops/shape/split.h"

#include "core/integers.h"
#include "ops/basic/factories.h"
#include "ops/grad/record.h"
#include "ops/shape/rejoin.h"
#include "ops/shape/views.h"

#include <inttypes.h>

enum { MAX_PIECES = INT32_MAX / 2 };

static const tc_tensor_list no_pieces = {0};

typedef struct cutting {
  int dim;
  bool drops_dim;
} cutting;

static tc_tensor *pieces_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const cutting *how = node->data;
  tc_tensor **parts = tc_workspace(c, TC_CPU, (size_t)node->output_count * sizeof(tc_tensor *));
  for (int k = 0; !c->failed && k < node->output_count; k++)
    parts[k] = g[k] ? g[k] : tc_zeros_for(c, &node->outputs[k]);
  return tc_rejoin(c, node->output_count, parts, how->dim, how->drops_dim);
}

static tc_tensor *piece(tc_call *c, tc_tensor *t, cutting how, int64_t start, int64_t length) {
  int ndim = 0;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) {
    if (d == how.dim && how.drops_dim) continue;
    shape[ndim] = d == how.dim ? length : t->shape[d];
    stride[ndim++] = t->stride[d];
  }
  return tc_new_view(c, t, ndim, shape, stride, t->offset + start * t->stride[how.dim]);
}

/* Piece k has sizes[k * step] elements, or as many as are left. */
static tc_tensor_list cut(tc_call *c, tc_tensor *t, cutting how, int64_t count, const int64_t *sizes, int step) {
  if (count > MAX_PIECES) tc_fail(c, "%" PRId64 " pieces are too many", count);
  tc_tensor **at = c->failed ? NULL : tc_workspace(c, TC_CPU, (size_t)count * sizeof(tc_tensor *));
  if (!at) return no_pieces;
  for (int64_t k = 0, start = 0; k < count; k++) {
    int64_t length = tc_int_min(sizes[k * step], t->shape[how.dim] - start);
    at[k] = piece(c, t, how, start, length);
    if (!at[k]) return no_pieces;
    start += length;
  }
  tc_recipe recipe = {.gradient = pieces_gradient, TC_INPUTS(t), TC_DATA(how)};
  return count == 0 || tc_record_many(c, (int)count, at, &recipe) ? (tc_tensor_list){(int)count, at} : no_pieces;
}

/* An empty dimension still gives one piece. */
tc_tensor_list tc_split(tc_call *c, tc_tensor *t, int64_t length, int64_t dim) {
  int d = tc_existing_dim(c, t, dim);
  if (d < 0) return no_pieces;
  if (length > 0 || (length == 0 && t->shape[d] == 0))
    return cut(c, t, (cutting){d, false}, length ? tc_ceil_div(t->shape[d], length) : 1, &length, 0);
  tc_fail(c, "split_size must be at least 1, not %" PRId64, length);
  return no_pieces;
}

tc_tensor_list tc_split_by_sizes(tc_call *c, tc_tensor *t, int64_t count, const int64_t *sizes, int64_t dim) {
  int d = tc_existing_dim(c, t, dim);
  if (d < 0) return no_pieces;
  int64_t left = t->shape[d], k = 0;
  while (k < count && sizes[k] >= 0 && sizes[k] <= left) left -= sizes[k++];
  if (k == count && left == 0) return cut(c, t, (cutting){d, false}, count, sizes, 1);
  tc_fail(c, "the sizes must not be negative, and must add up to %" PRId64 ", for dimension %d of shape %s",
          t->shape[d], d + 1, tc_shape_text(t).s);
  return no_pieces;
}

tc_tensor_list tc_chunk(tc_call *c, tc_tensor *t, int64_t chunks, int64_t dim) {
  if (chunks < 1) tc_fail(c, "chunks must be at least 1, not %" PRId64, chunks);
  int d = chunks < 1 ? -1 : tc_existing_dim(c, t, dim);
  if (d < 0) return no_pieces;
  int64_t size = t->shape[d], length = tc_ceil_div(size, chunks);
  return cut(c, t, (cutting){d, false}, size ? tc_ceil_div(size, length) : chunks, &length, 0);
}

tc_tensor_list tc_unbind(tc_call *c, tc_tensor *t, int64_t dim) {
  int d = tc_existing_dim(c, t, dim);
  return d < 0 ? no_pieces : cut(c, t, (cutting){d, true}, t->shape[d], (int64_t[]){1}, 0);
}

tc_tensor_list tc_split_evenly(tc_call *c, tc_tensor *t, int64_t count, int64_t dim) {
  if (count < 1 || count > MAX_PIECES) tc_fail(c, "sections must be from 1 to %d, not %" PRId64, MAX_PIECES, count);
  int d = c->failed ? -1 : tc_existing_dim(c, t, dim);
  int64_t *sizes = d < 0 ? NULL : tc_workspace(c, TC_CPU, (size_t)count * sizeof *sizes);
  if (!sizes) return no_pieces;
  for (int64_t k = 0; k < count; k++) sizes[k] = t->shape[d] / count + (k < t->shape[d] % count);
  return cut(c, t, (cutting){d, false}, count, sizes, 1);
}

/* Cuts that go backwards give pieces that overlap, so each is a slice of its own. */
tc_tensor_list tc_split_at(tc_call *c, tc_tensor *t, int64_t count, const int64_t *cuts, int64_t dim) {
  if (count > MAX_PIECES) tc_fail(c, "%" PRId64 " pieces are too many", count);
  int d = c->failed ? -1 : tc_existing_dim(c, t, dim);
  tc_tensor **at = d < 0 ? NULL : tc_workspace(c, TC_CPU, (size_t)(count + 1) * sizeof(tc_tensor *));
  if (!at) return no_pieces;
  for (int64_t k = 0, start = 0, size = t->shape[d]; k <= count; k++) {
    int64_t end = k == count ? size : cuts[k] < 0 ? tc_int_max(cuts[k] + size, 0) : tc_int_min(cuts[k], size);
    if (!(at[k] = tc_narrow(c, t, d, start, tc_int_max(end - start, 0)))) return no_pieces;
    start = end;
  }
  return (tc_tensor_list){(int)count + 1, at};
}
