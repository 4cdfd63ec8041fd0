/* tocha.linalg. */
#include "ops/linalg/linalg.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"

#include <math.h>
#include <string.h>

static int return_each(tc_frame *f, bool done, int count, tc_tensor *const *results) {
  int pushed = 0;
  for (int i = 0; done && i < count; i++) pushed += tc_return(f, results[i]);
  return pushed;
}

static int solve(tc_frame *f) {
  return tc_return(f, tc_solve(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_flag_or(f, 2, true)));
}

static int solve_triangular(tc_frame *f) {
  if (!tc_given(f, 2))
    return tc_return(f, tc_fail(&f->call, "say which triangle to read: {upper = true} or {upper = false}"));
  return tc_return(f, tc_solve_triangular(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].flag,
                                          tc_flag_or(f, 3, true), f->arg[4].flag));
}

static int inv(tc_frame *f) { return tc_return(f, tc_inv(&f->call, f->arg[0].tensor)); }
static int det(tc_frame *f) { return tc_return(f, tc_det(&f->call, f->arg[0].tensor)); }
static int cholesky(tc_frame *f) { return tc_return(f, tc_cholesky(&f->call, f->arg[0].tensor, f->arg[1].flag)); }

static int slogdet(tc_frame *f) {
  tc_tensor *results[2];
  return return_each(f, tc_slogdet(&f->call, f->arg[0].tensor, results), 2, results);
}

static int qr(tc_frame *f) {
  tc_tensor *results[2];
  int mode = tc_choice(f, 1, "mode", (const char *const[]){"reduced", "complete", "r", NULL});
  return return_each(f, mode >= 0 && tc_qr(&f->call, f->arg[0].tensor, (tc_qr_mode)mode, results), 2, results);
}

static int eigh(tc_frame *f) {
  tc_tensor *results[2];
  int upper = tc_choice(f, 1, "UPLO", (const char *const[]){"L", "U", NULL});
  return return_each(f, upper >= 0 && tc_eigh(&f->call, f->arg[0].tensor, upper, results), 2, results);
}

static int svd(tc_frame *f) {
  tc_tensor *results[3];
  return return_each(f, tc_svd(&f->call, f->arg[0].tensor, tc_flag_or(f, 1, true), results), 3, results);
}

/* A negative rcond, as in LAPACK, asks for the default. */
static int lstsq(tc_frame *f) {
  tc_tensor *results[4];
  int driver = tc_choice(f, 3, "driver", (const char *const[]){"gelsy", "gels", "gelsd", "gelss", NULL});
  tc_cutoff cutoff = {0, tc_real_or(f, 2, -1)};
  return return_each(
      f, driver >= 0 && tc_lstsq(&f->call, f->arg[0].tensor, f->arg[1].tensor, cutoff, (tc_driver)driver, results), 4,
      results);
}

static int pinv(tc_frame *f) {
  enum { RCOND = 1, HERMITIAN, ATOL, RTOL };
  if (tc_given(f, RCOND) && tc_given(f, RTOL))
    return tc_return(f, tc_fail(&f->call, "rcond is another name for rtol; give one"));
  tc_cutoff cutoff = {.absolute = tc_real_or(f, ATOL, 0)};
  cutoff.relative = tc_real_or(f, RTOL, tc_real_or(f, RCOND, cutoff.absolute > 0 ? 0 : -1));
  return tc_return(f, tc_pinv(&f->call, f->arg[0].tensor, cutoff, f->arg[HERMITIAN].flag));
}

static int cross(tc_frame *f) {
  return tc_return(f, tc_cross(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_integer_or(f, 2, -1)));
}

typedef enum norm_kind { FROBENIUS, NUCLEAR, NUMBERED, UNSTATED } norm_kind;

/* Leaves a number in the argument, and a name in its place among the kinds. Fails with -1. */
static int read_order(tc_frame *f, int i) {
  int index = f->arg[i].index;
  if (!index) return UNSTATED;
  if (lua_type(f->L, index) != LUA_TSTRING) return tc_read_number(f, index, "ord", &f->arg[i]) ? NUMBERED : -1;
  return tc_read_string(f, index, "ord", &f->arg[i]) ? tc_choice(f, i, "ord", (const char *const[]){"fro", "nuc", NULL})
                                                     : -1;
}

/* Over one dimension it is a vector's norm, and over two a matrix's. */
static int norm(tc_frame *f) {
  enum { ORD = 1, DIM, KEEPDIM, DTYPE };
  tc_call *c = &f->call;
  tc_tensor *t = tc_cast(c, f->arg[0].tensor, f->arg[DTYPE].dtype);
  int kind = read_order(f, ORD), mask = tc_reduced_dims(f, 0, DIM);
  if (c->failed || !tc_check_float(c, t)) return 0;
  tc_ints dims = tc_given(f, DIM) ? f->arg[DIM].ints : (tc_ints){t->ndim, {0, 1}};
  bool keepdim = f->arg[KEEPDIM].flag, is_whole = kind == UNSTATED && !tc_given(f, DIM);
  if (!is_whole && dims.count != 2 && (dims.count != 1 || kind < NUMBERED))
    return tc_return(f, tc_fail(c, "this ord needs %s dimensions, not %d; name them with dim",
                                kind < NUMBERED ? "2" : "1 or 2", dims.count));
  double order = kind == NUMBERED ? tc_scalar_real(f->arg[ORD].number) : 2;
  if (kind == UNSTATED || kind == FROBENIUS || dims.count == 1)
    return tc_return(f, tc_norm(c, t, order, mask, keepdim));
  return tc_return(f, tc_matrix_norm(c, t, order, kind == NUCLEAR, tc_wrap_dim(c, dims.at[0], t->ndim),
                                     tc_wrap_dim(c, dims.at[1], t->ndim), keepdim));
}

static const tc_function functions[] = {
    {"solve", "A:tensor B:tensor | left:boolean? @float32", solve, 0},
    {"solve_triangular", "A:tensor B:tensor | upper:boolean? left:boolean? unitriangular:boolean? @float32",
     solve_triangular, 0},
    {"inv", "A:tensor @float32", inv, 0},
    {"det", "A:tensor @float32", det, 0},
    {"slogdet", "A:tensor @float32", slogdet, 0},
    {"cholesky", "A:tensor | upper:boolean? @float32", cholesky, 0},
    {"qr", "A:tensor mode:string? @float32", qr, 0},
    {"eigh", "A:tensor UPLO:string? @float32", eigh, 0},
    {"svd", "A:tensor full_matrices:boolean? @float32", svd, 0},
    {"lstsq", "A:tensor B:tensor rcond:number? | driver:string? @float32", lstsq, 0},
    {"pinv", "A:tensor rcond:number? hermitian:boolean? | atol:number? rtol:number? @float32", pinv, 0},
    {"norm", "A:tensor ord:any? dim:dims? keepdim:boolean? | dtype:dtype? @cuda:float32", norm, 0},
    {"cross", "input:tensor other:tensor dim:position? @promote", cross, 0},
    {0},
};

tc_exports tc_linalg_api = {{functions, TC_IN_LINALG}, {0}};
