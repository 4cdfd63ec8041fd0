/* Reading and writing by index tensors and masks; diagonals and triangles. */
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/flat.h"
#include "ops/index/gather.h"
#include "ops/index/mask.h"
#include "ops/index/scatter_reduce.h"
#include "ops/index/subscript.h"
#include "ops/shape/diagonal.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/hidden_layout.h"
#include "ops/shape/views.h"

/* The variant says whether whole slices are picked. */
static int pick(tc_frame *f) {
  const tc_argument *a = f->arg;
  return tc_return(f, (f->variant ? tc_index_select : tc_gather)(&f->call, a[0].tensor, a[1].integer, a[2].tensor));
}

static int take_along_dim(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor, *index = f->arg[1].tensor;
  if (tc_given(f, 2)) return tc_return(f, tc_take_along_dim(c, t, index, f->arg[2].integer));
  return tc_return(f, tc_gather(c, tc_flatten(c, t, 0, -1), 0, tc_flatten(c, index, 0, -1)));
}

/* For the functions that change their input, or a contiguous copy of it. */
static int return_changed(tc_frame *f, tc_tensor *t) {
  return tc_return(f, f->in_place ? t : tc_contiguous_result(&f->call, t));
}

typedef enum placing { SCATTER, SCATTER_ADD, INDEX_COPY } placing;

static int write_source(tc_frame *f, tc_tensor *source) {
  static tc_tensor *(*const ways[])(tc_call *, tc_tensor *, int64_t, tc_tensor *, tc_tensor *,
                                    bool) = {tc_scatter, tc_scatter_add, tc_index_copy};
  const tc_argument *a = f->arg;
  return return_changed(f, ways[f->variant](&f->call, a[0].tensor, a[1].integer, a[2].tensor, source, f->in_place));
}

static int place(tc_frame *f) { return write_source(f, f->arg[3].tensor); }

/* For the functions whose in-place form copies a result back. A gradient may need the values that it replaces. */
static tc_tensor *input_to_keep(tc_frame *f) {
  return f->in_place && f->call.grad_enabled ? tc_clone(&f->call, f->arg[0].tensor) : f->arg[0].tensor;
}

static int return_or_write(tc_frame *f, tc_tensor *result) {
  return return_changed(f, f->in_place ? tc_copy_(&f->call, f->arg[0].tensor, result) : result);
}

static int reduce_source(tc_frame *f, tc_tensor *source, tc_merging how, bool include_self) {
  return return_or_write(
      f, tc_scatter_reduce(&f->call, input_to_keep(f), f->arg[1].integer, f->arg[2].tensor, source, how, include_self));
}

static int scatter(tc_frame *f) {
  if (tc_given(f, 3) == tc_given(f, 4)) return tc_return(f, tc_fail(&f->call, "needs either src or value"));
  tc_tensor *source = tc_given(f, 3) ? f->arg[3].tensor : tc_number(&f->call, f->arg[4].number);
  if (!tc_given(f, 5)) return write_source(f, source);
  int how = tc_choice(f, 5, "reduce", (const char *const[]){"add", "multiply", NULL});
  if (tc_is_complex(f->arg[0].tensor->dtype) || (source && tc_is_complex(source->dtype)))
    return tc_return(f, tc_fail(&f->call, "reduce is not defined for complex numbers; scatter_add takes them"));
  return how < 0 ? 0 : reduce_source(f, source, (tc_merging)how, true);
}

static int scatter_reduce(tc_frame *f) {
  int how = tc_choice(f, 4, "reduce", (const char *const[]){"sum", "prod", "mean", "amax", "amin", NULL});
  return how < 0 ? 0 : reduce_source(f, f->arg[3].tensor, (tc_merging)how, tc_flag_or(f, 5, true));
}

static int index_fill(tc_frame *f) {
  const tc_argument *a = f->arg;
  return return_changed(f, tc_index_fill(&f->call, a[0].tensor, a[1].integer, a[2].tensor, a[3].tensor, f->in_place));
}

static int index_put(tc_frame *f) {
  tc_call *c = &f->call;
  const tc_argument *a = f->arg;
  tc_key key = {.count = a[1].tensors.count};
  if (key.count < 1 || key.count > TC_MAX_DIMS)
    return tc_return(f, tc_fail(c, "indices must hold from 1 to %d tensors, not %d", TC_MAX_DIMS, key.count));
  for (int i = 0; i < key.count; i++) key.part[i] = (tc_key_part){.kind = TC_PART_TENSOR, .tensor = a[1].tensors.at[i]};
  tc_tensor *t = f->in_place ? a[0].tensor : tc_clone(c, a[0].tensor);
  return t && (a[3].flag ? tc_accumulate : tc_assign)(c, t, &key, a[2].tensor) ? return_changed(f, t) : 0;
}

static int take(tc_frame *f) {
  return tc_return(f, tc_take(&f->call, tc_flatten(&f->call, f->arg[0].tensor, 0, -1), &f->arg[1].tensor));
}

static int put(tc_frame *f) {
  const tc_argument *a = f->arg;
  return tc_return(f, tc_put_flat(&f->call, a[0].tensor, a[1].tensor, a[2].tensor, a[3].flag, f->in_place));
}

static int unravel_index(tc_frame *f) {
  tc_tensor *by_dim[TC_MAX_DIMS];
  const tc_ints *shape = &f->arg[1].ints;
  return tc_unravel(&f->call, f->arg[0].tensor, shape, by_dim) ? tc_return_tensors(f, shape->count, by_dim) : 0;
}

static int masked_scatter(tc_frame *f) {
  return return_or_write(f, tc_masked_scatter(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor));
}

static int argwhere(tc_frame *f) { return tc_return(f, tc_nonzero(&f->call, f->arg[0].tensor)); }

static int nonzero_static(tc_frame *f) {
  return tc_return(f, tc_nonzero_static(&f->call, f->arg[0].tensor, f->arg[1].integer, tc_integer_or(f, 2, -1)));
}

static int index_add(tc_frame *f) {
  const tc_argument *a = f->arg;
  tc_tensor *alpha = tc_given(f, 4) ? tc_number(&f->call, a[4].number) : NULL;
  return return_changed(
      f, tc_index_add(&f->call, a[0].tensor, a[1].integer, a[2].tensor, a[3].tensor, alpha, f->in_place));
}

static int masked_select(tc_frame *f) {
  return tc_return(f, tc_masked_select(&f->call, f->arg[0].tensor, f->arg[1].tensor));
}

static int masked_fill(tc_frame *f) {
  return return_changed(f, tc_masked_fill(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor, f->in_place));
}

/* The sequence of as_tuple is a key for the same elements. */
static int nonzero(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor, *by_dim[TC_MAX_DIMS];
  if (!f->arg[1].flag) return tc_return(f, tc_nonzero(c, t));
  int count = tc_nonzero_by_dim(c, t, by_dim);
  for (int d = 0; d < count; d++) by_dim[d] = tc_contiguous(c, by_dim[d]);
  return tc_return_tensors(f, count, by_dim);
}

static int diagonal(tc_frame *f) {
  const tc_argument *a = f->arg;
  return tc_return(f, tc_diagonal(&f->call, a[0].tensor, a[1].integer, a[2].integer, tc_integer_or(f, 3, 1)));
}

static int diag(tc_frame *f) { return tc_return(f, tc_diag(&f->call, f->arg[0].tensor, f->arg[1].integer)); }

static int diag_embed(tc_frame *f) {
  int64_t dim1 = tc_integer_or(f, 2, -2), dim2 = tc_integer_or(f, 3, -1);
  return tc_return(f, tc_diag_embed_at(&f->call, f->arg[0].tensor, f->arg[1].integer, dim1, dim2));
}

static int fill_diagonal(tc_frame *f) {
  return tc_return(f, tc_fill_diagonal_(&f->call, f->arg[0].tensor, f->arg[1].number, f->arg[2].flag));
}

static int diagflat(tc_frame *f) {
  return tc_return(f, tc_diag_embed(&f->call, tc_flatten(&f->call, f->arg[0].tensor, 0, -1), f->arg[1].integer));
}

/* The functions down to slice_scatter give a copy of the input, with src written to a part of it. */
static int return_with_part(tc_frame *f, tc_tensor *copy, tc_tensor *part) {
  tc_tensor *source = f->arg[1].tensor;
  if (part && !tc_same_shape(part, source))
    return tc_return(f, tc_fail(&f->call, "src has shape %s, but the part that it replaces has %s",
                                tc_shape_text(source).s, tc_shape_text(part).s));
  return tc_copy_(&f->call, part, source) ? tc_return(f, copy) : 0;
}

static int diagonal_scatter(tc_frame *f) {
  tc_tensor *t = tc_clone(&f->call, f->arg[0].tensor);
  return return_with_part(f, t, tc_diagonal(&f->call, t, f->arg[2].integer, f->arg[3].integer, tc_integer_or(f, 4, 1)));
}

static int select_scatter(tc_frame *f) {
  tc_tensor *t = tc_clone(&f->call, f->arg[0].tensor);
  return return_with_part(f, t, tc_select(&f->call, t, f->arg[2].integer, f->arg[3].integer));
}

static int slice_scatter(tc_frame *f) {
  tc_tensor *t = tc_clone(&f->call, f->arg[0].tensor);
  int d = tc_existing_dim(&f->call, t, f->arg[2].integer);
  int64_t start = f->arg[3].integer, step = tc_integer_or(f, 5, 1);
  if (d < 0) return 0;
  if (step < 1) return tc_return(f, tc_fail_type(f, f->arg[5].index, "step", "at least 1"));
  tc_key key = {.count = d + 1};
  for (int i = 0; i < d; i++) key.part[i] = (tc_key_part){.kind = TC_PART_RANGE, .first = 1, .last = -1, .step = 1};
  key.part[d] = (tc_key_part){
      .kind = TC_PART_RANGE, .first = start + (start >= 0), .last = tc_integer_or(f, 4, -1), .step = step};
  return return_with_part(f, t, tc_index(&f->call, t, &key));
}

/* The variant says whether it is the upper one. */
static int triangle(tc_frame *f) {
  return return_changed(f,
                        (f->variant ? tc_triu : tc_tril)(&f->call, f->arg[0].tensor, f->arg[1].integer, f->in_place));
}

static int one_hot(tc_frame *f) {
  return tc_return(f, tc_one_hot(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, -1)));
}

#define ALONG "input:tensor dim:position index:tensor"

static const tc_function operations[] = {
    {"gather", ALONG " @complex", pick, false},
    {"index_select", ALONG " @complex", pick, true},
    {"take_along_dim", "input:tensor indices:tensor dim:position? @complex", take_along_dim, 0},
    TC_WITH_IN_PLACE("scatter", ALONG " src? | value:scalar? reduce:string? @complex", scatter, SCATTER),
    TC_WITH_IN_PLACE("scatter_add", ALONG " src:tensor @promote @complex", place, SCATTER_ADD),
    TC_WITH_IN_PLACE("index_copy", ALONG " source:tensor @promote @complex", place, INDEX_COPY),
    TC_WITH_IN_PLACE("index_add", ALONG " source:tensor | alpha:number? @complex", index_add, 0),
    TC_WITH_IN_PLACE("scatter_reduce", ALONG " src:tensor reduce:string | include_self:boolean?", scatter_reduce, 0),
    TC_WITH_IN_PLACE("index_fill", ALONG " value @complex", index_fill, 0),
    TC_WITH_IN_PLACE("index_put", "input:tensor indices:tensors values accumulate:boolean? @complex", index_put, 0),
    {"take", "input:tensor index:tensor @complex", take, 0},
    TC_WITH_IN_PLACE("put", "input:tensor index:tensor source:tensor accumulate:boolean? @complex", put, 0),
    {"unravel_index", "input:tensor shape:sizes -> tensors", unravel_index, 0},
    TC_WITH_IN_PLACE("masked_scatter", "input:tensor mask:tensor source:tensor @complex", masked_scatter, 0),
    {"masked_select", "input:tensor mask:tensor @complex", masked_select, 0},
    TC_WITH_IN_PLACE("masked_fill", "~input:tensor mask:tensor value @complex", masked_fill, 0),
    {"nonzero", "input:tensor | as_tuple:boolean? @complex", nonzero, 0},
    {"argwhere", "input:tensor @complex", argwhere, 0},
    {"nonzero_static", "input:tensor | size:integer fill_value:integer?", nonzero_static, 0},
    {"diag_embed", "input:tensor offset:integer? dim1:position? dim2:position? @complex", diag_embed, 0},
    {"fill_diagonal_", "input:tensor fill_value:number wrap:boolean? @complex", fill_diagonal, 0},
    {"diagflat", "input:tensor offset:integer? @complex", diagflat, 0},
    {"diagonal_scatter", "input:tensor src:tensor offset:integer? dim1:position? dim2:position? @complex",
     diagonal_scatter, 0},
    {"select_scatter", "input:tensor src:tensor dim:position index:position @complex", select_scatter, 0},
    {"slice_scatter", "input:tensor src:tensor dim:position? start:position? end:integer? step:integer? @complex",
     slice_scatter, 0},
    {"diagonal", "input:tensor offset:integer? dim1:position? dim2:position? @complex", diagonal, 0},
    {"diag", "input:tensor diagonal:integer? @complex", diag, 0},
    TC_WITH_IN_PLACE("tril", "input:tensor diagonal:integer? @complex", triangle, false),
    TC_WITH_IN_PLACE("triu", "input:tensor diagonal:integer? @complex", triangle, true),
    {0},
};

static const tc_function functional[] = {{"one_hot", "input:tensor num_classes:integer?", one_hot, 0}, {0}};

tc_exports tc_index_api = {{operations, TC_IN_BOTH}, {functional, TC_IN_FUNCTIONAL}, {0}};
