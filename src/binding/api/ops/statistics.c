/* The reductions beyond sums and extremes. */
#include "ops/reduce/statistics.h"
#include "binding/api/api.h"
#include "ops/basic/copy.h"
#include "ops/grad/record.h"
#include "ops/linalg/linalg.h"
#include "ops/reduce/reduce.h"

#include <string.h>

enum { VAR = 0, STD = 1, WITH_MEAN = 2 };
enum { NANSUM, NANMEAN };

/* As in PyTorch, a boolean in the place of dim is `unbiased`. */
static int spread(tc_frame *f) {
  enum { INPUT, DIM, UNBIASED, KEEPDIM, CORRECTION };
  tc_argument *dim = &f->arg[DIM];
  if (dim->index && lua_isboolean(f->L, dim->index) && !tc_given(f, UNBIASED)) {
    f->arg[UNBIASED].index = dim->index;
    f->arg[UNBIASED].flag = lua_toboolean(f->L, dim->index);
  } else if (dim->index && !tc_read_dims(f, dim->index, "dim", dim)) {
    return 0;
  }
  if (tc_given(f, UNBIASED) && tc_given(f, CORRECTION))
    return tc_return(f, tc_fail(&f->call, "takes unbiased or correction, but not both"));
  int dims = dim->index == f->arg[UNBIASED].index ? TC_ALL_DIMS : tc_reduced_dims(f, INPUT, DIM);
  if (dims < 0) return 0;
  double correction = tc_real_or(f, CORRECTION, tc_flag_or(f, UNBIASED, true));
  tc_call *c = &f->call;
  bool keepdim = f->arg[KEEPDIM].flag, with_mean = f->variant & WITH_MEAN;
  /* The gradients of two results are added before they are rounded. */
  tc_tensor *input = f->arg[INPUT].tensor, *t = with_mean && tc_is_recorded(c, input) ? tc_widen(c, input) : input;
  int count =
      tc_return(f, tc_cast(c, (f->variant & STD ? tc_std : tc_var)(c, t, dims, keepdim, correction), input->dtype));
  if (c->failed || !with_mean) return count;
  return count + tc_return(f, tc_cast(c, tc_mean(c, t, dims, keepdim, TC_NO_DTYPE), input->dtype));
}

static int aminmax(tc_frame *f) {
  int dims = tc_reduced_dims(f, 0, 1), count = 0;
  for (; dims >= 0 && count < 2 && !f->call.failed; count++)
    tc_return(f, tc_extreme(&f->call, count ? TC_MAX : TC_MIN, f->arg[0].tensor, dims, f->arg[2].flag, false));
  return count;
}

static int dist(tc_frame *f) {
  return tc_return(f, tc_dist(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_real_or(f, 2, 2)));
}

static int renorm(tc_frame *f) {
  return tc_return(f, tc_renorm(&f->call, f->arg[0].tensor, tc_real_or(f, 1, 0), f->arg[2].integer, tc_real_or(f, 3, 0),
                                f->in_place));
}

static int norm(tc_frame *f) {
  int p = f->arg[1].index, dims = tc_reduced_dims(f, 0, 2);
  bool named = p && lua_type(f->L, p) == LUA_TSTRING;
  if (dims < 0 || (p && !(named ? tc_read_string : tc_read_number)(f, p, "p", &f->arg[1]))) return 0;
  bool nuclear = named && strcmp(f->arg[1].string, "nuc") == 0;
  if (named && !nuclear && strcmp(f->arg[1].string, "fro") != 0)
    return tc_return(f, tc_fail_type(f, p, "p", "a number, \"fro\" or \"nuc\""));
  tc_tensor *t = tc_cast(&f->call, f->arg[0].tensor, f->arg[4].dtype);
  if (t && nuclear) return tc_return(f, tc_nuclear_norm(&f->call, t, dims, f->arg[3].flag));
  return tc_return(f, tc_norm(&f->call, t, named ? 2 : tc_real_or(f, 1, 2), dims, f->arg[3].flag));
}

static int logsumexp(tc_frame *f) {
  int dims = tc_reduced_dims(f, 0, 1);
  return dims < 0 ? 0 : tc_return(f, tc_logsumexp(&f->call, f->arg[0].tensor, dims, f->arg[2].flag));
}

static int without_nan(tc_frame *f) {
  int dims = tc_reduced_dims(f, 0, 1);
  if (dims < 0) return 0;
  return tc_return(f, (f->variant == NANSUM ? tc_nansum : tc_nanmean)(&f->call, f->arg[0].tensor, dims, f->arg[2].flag,
                                                                      f->arg[3].dtype));
}

static int count_nonzero(tc_frame *f) {
  int dims = tc_reduced_dims(f, 0, 1);
  return dims < 0 ? 0 : tc_return(f, tc_count_nonzero(&f->call, f->arg[0].tensor, dims, false));
}

static int cov(tc_frame *f) {
  return tc_return(f, tc_cov(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 1), f->arg[2].tensor, f->arg[3].tensor));
}

static int corrcoef(tc_frame *f) { return tc_return(f, tc_corrcoef(&f->call, f->arg[0].tensor)); }

#define SPREAD "input:tensor dim:list? unbiased:boolean? keepdim:boolean? | correction:number?"
#define WITHOUT_NAN "input:tensor dim:dims? keepdim:boolean? | dtype:dtype?"

static const tc_function operations[] = {
    {"var", SPREAD, spread, VAR},
    {"std", SPREAD, spread, STD},
    {"var_mean", SPREAD, spread, VAR | WITH_MEAN},
    {"std_mean", SPREAD, spread, STD | WITH_MEAN},
    {"aminmax", "input:tensor | dim:dims? keepdim:boolean?", aminmax, 0},
    {"dist", "input:tensor other:tensor p:number? @cuda:float32", dist, 0},
    TC_WITH_IN_PLACE("renorm", "input:tensor p:number dim:position maxnorm:number @cuda:float32", renorm, 0),
    {"norm", "input:tensor p:any? dim:dims? keepdim:boolean? dtype:dtype? @cuda:float32", norm, 0},
    {"logsumexp", "input:tensor dim:dims keepdim:boolean? @cuda:float32", logsumexp, 0},
    {"nansum", WITHOUT_NAN, without_nan, NANSUM},
    {"nanmean", WITHOUT_NAN, without_nan, NANMEAN},
    {"count_nonzero", "input:tensor dim:dims?", count_nonzero, 0},
    {"cov", "input:tensor | correction:integer? fweights:tensor? aweights:tensor?", cov, 0},
    {"corrcoef", "input:tensor", corrcoef, 0},
    {0},
};

tc_exports tc_statistics_api = {{operations, TC_IN_BOTH}, {0}};
