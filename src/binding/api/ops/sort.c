/* Sorting, selecting, searching and counting. */
#include "ops/index/sort.h"
#include "binding/api/api.h"
#include "ops/basic/copy.h"
#include "ops/index/counting.h"
#include "ops/reduce/quantile.h"

static const int64_t *optional_dim(const tc_frame *f, int i) { return tc_given(f, i) ? &f->arg[i].integer : NULL; }

static int sort(tc_frame *f) {
  tc_tensor *at = NULL, *values = tc_sort(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, -1), f->arg[2].flag, &at);
  return tc_return_with_positions(f, values, at);
}

static int argsort(tc_frame *f) {
  return tc_return(f, tc_argsort(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, -1), f->arg[2].flag));
}

static int topk(tc_frame *f) {
  tc_tensor *at = NULL;
  tc_tensor *values =
      tc_topk(&f->call, f->arg[0].tensor, f->arg[1].integer, tc_integer_or(f, 2, -1), tc_flag_or(f, 3, true), &at);
  return tc_return_with_positions(f, values, at);
}

static int median(tc_frame *f) {
  tc_call *c = &f->call;
  if (!tc_given(f, 1))
    return tc_return(f, tc_given(f, 2) ? tc_fail(c, "keepdim needs dim") : tc_median(c, f->arg[0].tensor));
  tc_tensor *at = NULL, *values = tc_median_at(c, f->arg[0].tensor, f->arg[1].integer, f->arg[2].flag, &at);
  return tc_return_with_positions(f, values, at);
}

static int quantile(tc_frame *f) {
  int how =
      tc_choice(f, 4, "interpolation", (const char *const[]){"linear", "lower", "higher", "midpoint", "nearest", NULL});
  if (how < 0) return 0;
  return tc_return(f, tc_quantile(&f->call, f->arg[0].tensor, f->arg[1].tensor, optional_dim(f, 2), f->arg[3].flag,
                                  (tc_interpolation)how));
}

static int unique(tc_frame *f) {
  tc_tensor *inverse = NULL, *counts = NULL;
  tc_tensor *values = tc_unique(&f->call, f->arg[0].tensor, optional_dim(f, 4), f->arg[2].flag ? &inverse : NULL,
                                f->arg[3].flag ? &counts : NULL);
  int count = tc_return_with_positions(f, values, inverse);
  return count ? count + tc_return(f, counts) : 0;
}

static int searchsorted(tc_frame *f) {
  tc_call *c = &f->call;
  bool right =
      tc_given(f, 4) ? tc_choice(f, 4, "side", (const char *const[]){"left", "right", NULL}) == 1 : f->arg[3].flag;
  tc_tensor *sorted = f->arg[0].tensor;
  if (!right && f->arg[3].flag) tc_fail(c, "side is \"left\" but right is true; give one of them");
  if (f->arg[2].flag && sorted->ndim && sorted->shape[sorted->ndim - 1] >= INT32_MAX)
    tc_fail(c, "positions in shape %s do not fit in int32", tc_shape_text(sorted).s);
  if (c->failed) return 0;
  tc_tensor *positions = tc_searchsorted(c, sorted, f->arg[1].tensor, right, f->arg[5].tensor);
  return tc_return(f, tc_cast(c, positions, f->arg[2].flag ? TC_INT32 : TC_INT64));
}

static int bincount(tc_frame *f) {
  return tc_return(f, tc_bincount(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].integer));
}

static int histc(tc_frame *f) {
  return tc_return(
      f, tc_histc(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 100), tc_real_or(f, 2, 0), tc_real_or(f, 3, 0)));
}

/* `stable` and `sorted` permit an order that is looser than the one that is always given. */
#define SORT "input:tensor dim:position? descending:boolean? | stable:boolean?"

static const tc_function operations[] = {
    {"sort", SORT, sort, 0},
    {"argsort", SORT, argsort, 0},
    {"topk", "input:tensor k:integer dim:position? largest:boolean? sorted:boolean?", topk, 0},
    {"median", "input:tensor dim:position? keepdim:boolean?", median, 0},
    {"quantile", "input:tensor q dim:position? keepdim:boolean? | interpolation:string? @cpu:float32", quantile, 0},
    {"unique", "input:tensor sorted:boolean? return_inverse:boolean? return_counts:boolean? dim:position?", unique, 0},
    {"searchsorted", "sorted_sequence:tensor input | out_int32:boolean? right:boolean? side:string? sorter:tensor?",
     searchsorted, 0},
    {"bincount", "input:tensor weights:tensor? minlength:integer?", bincount, 0},
    {"histc", "input:tensor bins:integer? min:number? max:number?", histc, 0},
    {0},
};

tc_exports tc_sort_api = {{operations, TC_IN_BOTH}, {0}};
