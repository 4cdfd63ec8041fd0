/* Reading and writing by index tensors and masks; diagonals and triangles. */
#include "binding/api/api.h"
#include "ops/basic/copy.h"
#include "ops/index/gather.h"
#include "ops/index/mask.h"
#include "ops/shape/diagonal.h"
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

static int scatter(tc_frame *f) {
  if (tc_given(f, 3) == tc_given(f, 4)) return tc_return(f, tc_fail(&f->call, "needs either src or value"));
  return write_source(f, tc_given(f, 3) ? f->arg[3].tensor : tc_number(&f->call, f->arg[4].number));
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
    TC_WITH_IN_PLACE("scatter", ALONG " src? | value:scalar? @complex", scatter, SCATTER),
    TC_WITH_IN_PLACE("scatter_add", ALONG " src:tensor @promote @complex", place, SCATTER_ADD),
    TC_WITH_IN_PLACE("index_copy", ALONG " source:tensor @promote @complex", place, INDEX_COPY),
    TC_WITH_IN_PLACE("index_add", ALONG " source:tensor | alpha:number? @complex", index_add, 0),
    {"masked_select", "input:tensor mask:tensor @complex", masked_select, 0},
    TC_WITH_IN_PLACE("masked_fill", "~input:tensor mask:tensor value @complex", masked_fill, 0),
    {"nonzero", "input:tensor | as_tuple:boolean? @complex", nonzero, 0},
    {"diagonal", "input:tensor offset:integer? dim1:position? dim2:position? @complex", diagonal, 0},
    {"diag", "input:tensor diagonal:integer? @complex", diag, 0},
    TC_WITH_IN_PLACE("tril", "input:tensor diagonal:integer? @complex", triangle, false),
    TC_WITH_IN_PLACE("triu", "input:tensor diagonal:integer? @complex", triangle, true),
    {0},
};

static const tc_function functional[] = {{"one_hot", "input:tensor num_classes:integer?", one_hot, 0}, {0}};

tc_exports tc_index_api = {{operations, TC_IN_BOTH}, {functional, TC_IN_FUNCTIONAL}, {0}};
