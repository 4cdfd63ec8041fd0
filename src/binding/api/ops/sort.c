/* Sorting, selecting, searching and counting. */
#include "ops/index/sort.h"
#include "binding/api/api.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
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

/* In this and the next, the variant says whether NaNs are skipped. */
static int median(tc_frame *f) {
  tc_call *c = &f->call;
  if (!tc_given(f, 1))
    return tc_return(f, tc_given(f, 2) ? tc_fail(c, "keepdim needs dim") : tc_median(c, f->arg[0].tensor, f->variant));
  tc_tensor *at = NULL, *values = tc_median_at(c, f->arg[0].tensor, f->arg[1].integer, f->arg[2].flag, f->variant, &at);
  return tc_return_with_positions(f, values, at);
}

static int quantile(tc_frame *f) {
  int how =
      tc_choice(f, 4, "interpolation", (const char *const[]){"linear", "lower", "higher", "midpoint", "nearest", NULL});
  if (how < 0) return 0;
  return tc_return(f, tc_quantile(&f->call, f->arg[0].tensor, f->arg[1].tensor, optional_dim(f, 2), f->arg[3].flag,
                                  (tc_interpolation)how, f->variant));
}

/* The variant says whether only neighbours are compared. Then there is no `sorted` before the other parameters. */
static int unique(tc_frame *f) {
  int first = f->variant ? 1 : 2;
  tc_tensor *inverse = NULL, *counts = NULL;
  tc_tensor *values = (f->variant ? tc_unique_consecutive : tc_unique)(
      &f->call, f->arg[0].tensor, optional_dim(f, first + 2), f->arg[first].flag ? &inverse : NULL,
      f->arg[first + 1].flag ? &counts : NULL);
  int count = tc_return_with_positions(f, values, inverse);
  return count ? count + tc_return(f, counts) : 0;
}

static int isin(tc_frame *f) {
  tc_tensor *found = tc_isin(&f->call, f->arg[0].tensor, f->arg[1].tensor);
  return tc_return(f, f->arg[3].flag ? TC_APPLY_(&f->call, logical_not, found) : found);
}

/* Argument 2 is out_int32. */
static int search(tc_frame *f, tc_tensor *sorted, tc_tensor *values, bool right, tc_tensor *sorter) {
  tc_call *c = &f->call;
  if (f->arg[2].flag && sorted->ndim && sorted->shape[sorted->ndim - 1] >= INT32_MAX)
    tc_fail(c, "positions in shape %s do not fit in int32", tc_shape_text(sorted).s);
  if (c->failed) return 0;
  tc_tensor *positions = tc_searchsorted(c, sorted, values, right, sorter);
  return tc_return(f, tc_cast(c, positions, f->arg[2].flag ? TC_INT32 : TC_INT64));
}

static int searchsorted(tc_frame *f) {
  bool right =
      tc_given(f, 4) ? tc_choice(f, 4, "side", (const char *const[]){"left", "right", NULL}) == 1 : f->arg[3].flag;
  if (!right && f->arg[3].flag) tc_fail(&f->call, "side is \"left\" but right is true; give one of them");
  return search(f, f->arg[0].tensor, f->arg[1].tensor, right, f->arg[5].tensor);
}

static int bucketize(tc_frame *f) {
  tc_tensor *boundaries = f->arg[1].tensor;
  if (boundaries->ndim != 1)
    tc_fail(&f->call, "boundaries must be a vector, not shape %s", tc_shape_text(boundaries).s);
  return search(f, boundaries, f->arg[0].tensor, f->arg[3].flag, NULL);
}

static int bincount(tc_frame *f) {
  return tc_return(f, tc_bincount(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].integer));
}

static int histc(tc_frame *f) {
  return tc_return(
      f, tc_histc(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 100), tc_real_or(f, 2, 0), tc_real_or(f, 3, 0)));
}

enum { INPUT, BINS, RANGE, WEIGHT, DENSITY };

/* The edges that `bins` gives, or those of that many bins over the range. */
static tc_tensor *edges_of(tc_frame *f, tc_tensor *values) {
  tc_call *c = &f->call;
  tc_argument bins = {.integer = 100}, end;
  int range = f->arg[RANGE].index;
  if (tc_given(f, BINS) && !f->arg[BINS].tensor->is_number)
    return range ? tc_fail(c, "takes a range only with a number of bins")
                 : tc_clone(c, tc_widen(c, f->arg[BINS].tensor));
  if (tc_given(f, BINS) && !tc_read_integer(f, f->arg[BINS].index, "bins", &bins)) return NULL;
  if (range && (!lua_istable(f->L, range) || tc_sequence_length(f, range, "range") != 2))
    return tc_fail_type(f, range, "range", "{min, max}");
  double ends[2];
  for (int i = 0; range && i < 2; i++) {
    if (!tc_read_item(f, range, i + 1, "range", tc_read_number, &end)) return NULL;
    ends[i] = tc_scalar_real(end.number);
  }
  return tc_even_edges(c, values, bins.integer, range ? ends : NULL);
}

static int histogram(tc_frame *f) {
  tc_call *c = &f->call;
  c->grad_enabled = false;
  tc_dtype dtype = f->arg[INPUT].tensor->dtype;
  tc_tensor *values = tc_widen(c, f->arg[INPUT].tensor), *edges = edges_of(f, values);
  tc_tensor *counts = tc_histogram(c, values, edges, f->arg[WEIGHT].tensor, f->arg[DENSITY].flag);
  return tc_return(f, tc_cast(c, counts, dtype)) ? 1 + tc_return(f, tc_cast(c, edges, dtype)) : 0;
}

/* `stable` and `sorted` permit an order that is looser than the one that is always given. */
#define SORT "input:tensor dim:position? descending:boolean? | stable:boolean?"

#define MEDIAN "input:tensor dim:position? keepdim:boolean?"
#define QUANTILE "input:tensor q dim:position? keepdim:boolean? | interpolation:string? @cpu:float32"

static const tc_function operations[] = {
    {"sort", SORT, sort, 0},
    {"argsort", SORT, argsort, 0},
    {"topk", "input:tensor k:integer dim:position? largest:boolean? sorted:boolean?", topk, 0},
    {"median", MEDIAN, median, false},
    {"nanmedian", MEDIAN, median, true},
    {"quantile", QUANTILE, quantile, false},
    {"nanquantile", QUANTILE, quantile, true},
    {"unique_consecutive", "input:tensor return_inverse:boolean? return_counts:boolean? dim:position?", unique, true},
    {"isin", "input test_elements | assume_unique:boolean? invert:boolean?", isin, 0},
    {"bucketize", "input boundaries:tensor | out_int32:boolean? right:boolean?", bucketize, 0},
    {"histogram", "input:tensor bins? | range:any? weight:tensor? density:boolean?", histogram, 0},
    {"unique", "input:tensor sorted:boolean? return_inverse:boolean? return_counts:boolean? dim:position?", unique, 0},
    {"searchsorted", "sorted_sequence:tensor input | out_int32:boolean? right:boolean? side:string? sorter:tensor?",
     searchsorted, 0},
    {"bincount", "input:tensor weights:tensor? minlength:integer?", bincount, 0},
    {"histc", "input:tensor bins:integer? min:number? max:number?", histc, 0},
    {0},
};

tc_exports tc_sort_api = {{operations, TC_IN_BOTH}, {0}};
