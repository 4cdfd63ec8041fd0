/* Splitting, rearranging, repeating and padding. */
#include "backend/compute.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/hidden_layout.h"
#include "ops/shape/pad.h"
#include "ops/shape/repeat.h"
#include "ops/shape/split.h"
#include "ops/shape/views.h"

#include <inttypes.h>

/* A sequence of integers that may be longer than a shape. */
static const int64_t *read_integers(tc_frame *f, int index, const char *name, int64_t *count) {
  if (!lua_istable(f->L, index)) return tc_fail_type(f, index, name, "a sequence of integers");
  *count = tc_sequence_length(f, index, name);
  if (*count > INT32_MAX) tc_fail(&f->call, "%s is too long", name);
  int64_t *values = f->call.failed ? NULL : tc_workspace(&f->call, TC_CPU, (size_t)*count * sizeof *values);
  for (int64_t i = 0; values && i < *count; i++) {
    tc_argument item;
    if (!tc_read_item(f, index, i + 1, name, tc_read_integer, &item)) return NULL;
    values[i] = item.integer;
  }
  return values;
}

static int return_pieces(tc_frame *f, tc_tensor_list pieces) { return tc_return_tensors(f, pieces.count, pieces.at); }

static int split(tc_frame *f) {
  tc_argument *a = f->arg;
  if (!lua_istable(f->L, a[1].index))
    return tc_read_integer(f, a[1].index, "split_size", &a[1])
               ? return_pieces(f, tc_split(&f->call, a[0].tensor, a[1].integer, a[2].integer))
               : 0;
  int64_t count = 0;
  const int64_t *sizes = read_integers(f, a[1].index, "split_size", &count);
  return sizes ? return_pieces(f, tc_split_by_sizes(&f->call, a[0].tensor, count, sizes, a[2].integer)) : 0;
}

/* The argument is a number of pieces, or the cuts as a sequence or a vector. */
static int split_in_sections(tc_frame *f, int64_t dim, bool must_divide) {
  static const char name[] = "indices_or_sections";
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  tc_argument *given = &f->arg[1];
  if (lua_istable(f->L, given->index)) {
    int64_t count = 0;
    const int64_t *cuts = read_integers(f, given->index, name, &count);
    return cuts ? return_pieces(f, tc_split_at(c, t, count, cuts, dim)) : 0;
  }
  if (lua_isuserdata(f->L, given->index)) {
    if (!tc_read_tensor(f, given->index, name, given) || !tc_check_integers(c, name, given->tensor)) return 0;
    if (given->tensor->ndim == 1) {
      const tc_tensor *cuts = tc_on_host(c, tc_cast(c, given->tensor, TC_INT64));
      return cuts ? return_pieces(f, tc_split_at(c, t, cuts->numel, (const int64_t *)tc_data(cuts), dim)) : 0;
    }
  }
  if (!tc_read_integer(f, given->index, name, given)) return 0;
  if (must_divide && given->integer > 0 && t->shape[dim] % given->integer)
    return tc_return(
        f, tc_fail(c, "dimension %d of shape %s does not divide into %" PRId64 " equal pieces; use tensor_split",
                   (int)dim + 1, tc_shape_text(t).s, given->integer));
  return return_pieces(f, tc_split_evenly(c, t, given->integer, dim));
}

static int tensor_split(tc_frame *f) { return split_in_sections(f, f->arg[2].integer, false); }

static bool check_rank(tc_frame *f, int least) {
  const tc_tensor *t = f->arg[0].tensor;
  return t->ndim >= least || tc_fail(&f->call, "needs at least %d dimension%s, not shape %s", least,
                                     least > 1 ? "s" : "", tc_shape_text(t).s);
}

/* The variant is the dimension. hsplit also takes a vector. */
static int split_along_axis(tc_frame *f) {
  if (!check_rank(f, (int[]){2, 1, 3}[f->variant])) return 0;
  return split_in_sections(f, f->arg[0].tensor->ndim > 1 ? f->variant : 0, true);
}

static int flip_axis(tc_frame *f) {
  if (!check_rank(f, f->variant + 1)) return 0;
  return tc_return(f, tc_flip(&f->call, f->arg[0].tensor, &(tc_ints){1, {f->variant}}));
}

static int rot90(tc_frame *f) {
  const tc_ints *dims = tc_given(f, 2) ? &f->arg[2].ints : &(tc_ints){2, {0, 1}};
  return tc_return(f, tc_rot90(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 1), dims));
}

static int sum_to_size(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  tc_ints *size = &f->arg[1].ints, shape = tc_shape_of(t);
  if (!tc_broadcast_with(&shape, size->count, size->at) || !tc_has_shape(t, shape.count, shape.at))
    return tc_return(f, tc_fail(&f->call, "size %s does not expand to shape %s", tc_sizes_text(size->count, size->at).s,
                                tc_shape_text(t).s));
  if (tc_has_shape(t, size->count, size->at)) return tc_return(f, t);
  if (tc_dtype_kind(t->dtype) < TC_KIND_FLOAT) t = tc_cast(&f->call, t, TC_INT64);
  return tc_return(f, t ? tc_sum_to(&f->call, t, size->count, size->at) : NULL);
}

static int chunk(tc_frame *f) {
  return return_pieces(f, tc_chunk(&f->call, f->arg[0].tensor, f->arg[1].integer, f->arg[2].integer));
}
static int unbind(tc_frame *f) { return return_pieces(f, tc_unbind(&f->call, f->arg[0].tensor, f->arg[1].integer)); }

typedef enum listing { BROADCAST, TILE, FLIP } listing;

static tc_tensor *tile(tc_call *c, tc_tensor *t, const tc_ints *times) {
  return tc_contiguous_result(c, tc_tile_copies(c, t, times));
}

static int with_list(tc_frame *f) {
  static tc_tensor *(*const ways[])(tc_call *, tc_tensor *, const tc_ints *) = {tc_expand, tile, tc_flip};
  return tc_return(f, ways[f->variant](&f->call, f->arg[0].tensor, &f->arg[1].ints));
}

static int repeat(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  if (f->arg[1].ints.count >= t->ndim) return with_list(f);
  return tc_return(f, tc_fail(&f->call, "shape %s needs at least %d repeats, not %d; tile takes fewer",
                              tc_shape_text(t).s, t->ndim, f->arg[1].ints.count));
}

/* The variant says whether elements move, not dimensions. */
static int move(tc_frame *f) {
  const tc_argument *a = f->arg;
  return tc_return(f, (f->variant ? tc_roll : tc_movedim)(&f->call, a[0].tensor, &a[1].ints, &a[2].ints));
}

static int unflatten(tc_frame *f) {
  return tc_return(f, tc_unflatten(&f->call, f->arg[0].tensor, f->arg[1].integer, &f->arg[2].ints));
}

static int unfold(tc_frame *f) {
  const tc_argument *a = f->arg;
  return tc_return(f, tc_unfold(&f->call, a[0].tensor, a[1].integer, a[2].integer, a[3].integer));
}

static tc_tensor *repeat_input(tc_frame *f) {
  tc_call *c = &f->call;
  tc_argument *a = f->arg, repeats;
  if (a[1].tensor->is_number)
    a[1].tensor = tc_read_integer(f, a[1].index, "repeats", &repeats) ? tc_int(c, repeats.integer) : NULL;
  tc_tensor *t = tc_given(f, 2) ? a[0].tensor : tc_flatten(c, a[0].tensor, 0, -1);
  return tc_contiguous_result(c, tc_repeat_interleave(c, t, a[1].tensor, a[2].integer));
}

/* A tensor that comes alone holds the repeats, of its own positions. */
static int repeat_interleave(tc_frame *f) {
  tc_call *c = &f->call;
  tc_argument *a = f->arg;
  if (!tc_given(f, 1) && tc_given(f, 2)) return tc_return(f, tc_fail(c, "dim needs repeats"));
  tc_tensor *t = tc_given(f, 1) ? repeat_input(f) : tc_repeat_positions(c, a[0].tensor);
  if (!t || !tc_given(f, 3)) return tc_return(f, t);
  int64_t size = t->shape[a[2].integer < 0 ? a[2].integer + t->ndim : a[2].integer];
  if (size == a[3].integer) return tc_return(f, t);
  return tc_return(f, tc_fail(c, "output_size is %" PRId64 ", but the repeats add up to %" PRId64, a[3].integer, size));
}

static int meshgrid(tc_frame *f) {
  int cartesian = tc_choice(f, 1, "indexing", (const char *const[]){"ij", "xy", NULL});
  if (cartesian < 0) return 0;
  tc_tensors vectors = f->arg[0].tensors;
  tc_tensor *grids[TC_MAX_DIMS];
  return tc_meshgrid(&f->call, vectors.count, vectors.at, cartesian, grids) ? tc_return_tensors(f, vectors.count, grids)
                                                                            : 0;
}

static int pad_as(tc_frame *f, int mode, int value_at) {
  const tc_argument *a = f->arg;
  tc_scalar value = tc_given(f, value_at) ? a[value_at].number : tc_integer(0);
  if (mode != TC_PAD_CONSTANT && tc_scalar_real(value) != 0)
    return tc_return(f, tc_fail(&f->call, "only the mode \"constant\" takes a value"));
  int64_t count = 0;
  const int64_t *amounts = read_integers(f, a[1].index, "pad", &count);
  if (!amounts) return 0;
  tc_tensor *t = a[0].tensor;
  /* PyTorch's list for the CPU has these two modes, and not the others. */
  if ((mode == TC_PAD_REFLECT || mode == TC_PAD_REPLICATE) && t->device == TC_CPU && tc_is_float(t->dtype) &&
      tc_autocast_dtype(f, TC_CPU) != TC_NO_DTYPE)
    t = tc_widen(&f->call, t);
  return tc_return(f, tc_contiguous_result(&f->call, tc_pad(&f->call, t, count, amounts, (tc_pad_mode)mode, value)));
}

static int pad(tc_frame *f) {
  int mode = tc_choice(f, 2, "mode", (const char *const[]){"constant", "reflect", "replicate", "circular", NULL});
  return mode < 0 ? 0 : pad_as(f, mode, 3);
}

static int constant_pad_nd(tc_frame *f) { return pad_as(f, TC_PAD_CONSTANT, 2); }

#define SECTIONS "input:tensor indices_or_sections:list"

static const tc_function operations[] = {
    {"split", "input:tensor split_size:list dim:position? @complex -> tensors", split, 0},
    {"split_with_sizes", "input:tensor split_sizes:list dim:position? @complex -> tensors", split, 0},
    {"tensor_split", SECTIONS " dim:position? @complex -> tensors", tensor_split, 0},
    {"vsplit", SECTIONS " @complex -> tensors", split_along_axis, 0},
    {"hsplit", SECTIONS " @complex -> tensors", split_along_axis, 1},
    {"dsplit", SECTIONS " @complex -> tensors", split_along_axis, 2},
    {"chunk", "input:tensor chunks:integer dim:position? @complex -> tensors", chunk, 0},
    {"unbind", "input:tensor dim:position? @complex -> tensors", unbind, 0},
    {"broadcast_to", "input:tensor size:sizes... @complex", with_list, BROADCAST},
    {"tile", "input:tensor dims:sizes... @complex", with_list, TILE},
    {"flip", "input:tensor dims:dims... @complex", with_list, FLIP},
    {"flipud", "input:tensor @complex", flip_axis, 0},
    {"fliplr", "input:tensor @complex", flip_axis, 1},
    {"rot90", "input:tensor k:integer? dims:dims? @complex", rot90, 0},
    {"repeat", "input:tensor repeats:sizes... @complex", repeat, TILE},
    {"sum_to_size", "input:tensor size:sizes... @complex", sum_to_size, 0},
    {"constant_pad_nd", "input:tensor pad:list value:number? @complex", constant_pad_nd, 0},
    {"moveaxis", "input:tensor source:dims destination:dims @complex", move, false},
    {"roll", "input:tensor shifts:sizes dims:dims? @complex", move, true},
    {"movedim", "input:tensor source:dims destination:dims @complex", move, false},
    {"unflatten", "input:tensor dim:position sizes:sizes @complex", unflatten, 0},
    {"unfold", "input:tensor dimension:position size:integer step:integer @complex", unfold, 0},
    {"repeat_interleave", "input:tensor repeats? dim:position? | output_size:integer? @complex", repeat_interleave, 0},
    {0},
};

static const tc_function functions[] = {
    {"meshgrid", "tensors:tensors... | indexing:string? @complex -> tensors", meshgrid, 0},
    {0},
};

static const tc_function functional[] = {{"pad", "input:tensor pad:list mode:string? value:number? @complex", pad, 0},
                                         {0}};

tc_exports tc_shapes_api = {{operations, TC_IN_BOTH}, {functions, TC_IN_TOCHA}, {functional, TC_IN_FUNCTIONAL}, {0}};
