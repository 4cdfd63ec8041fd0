/* tocha.linalg, and the linear algebra that PyTorch keeps outside it. */
#include "ops/linalg/linalg.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/diagonal.h"

#include <math.h>
#include <string.h>

static int return_each(tc_frame *f, bool done, int count, tc_tensor *const *results) {
  int pushed = 0;
  for (int i = 0; done && i < count; i++) pushed += tc_return(f, results[i]);
  return pushed;
}

/* The variant of a function whose name ends in _ex is the place of its check_errors, and that of the plain one is 0. */
static tc_tensor **unless_checked(const tc_frame *f, tc_tensor **info) {
  return f->variant && !f->arg[f->variant].flag ? info : NULL;
}

/* Results, and after them the info of a function whose name ends in _ex. */
static int return_with_info(tc_frame *f, int count, tc_tensor *const *results, tc_tensor *info) {
  const tc_tensor *a = f->arg[0].tensor;
  int pushed = return_each(f, !f->call.failed, count, results);
  if (!f->variant || f->call.failed) return pushed;
  return pushed + tc_return(f, info ? info : tc_zeros(&f->call, a->ndim - 2, a->shape, TC_INT32, a->device));
}

static int solve(tc_frame *f) {
  tc_tensor *info = NULL;
  tc_tensor *x =
      tc_solve(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_flag_or(f, 2, true), unless_checked(f, &info));
  return return_with_info(f, 1, &x, info);
}

static int solve_triangular(tc_frame *f) {
  if (!tc_given(f, 2))
    return tc_return(f, tc_fail(&f->call, "say which triangle to read: {upper = true} or {upper = false}"));
  return tc_return(f, tc_solve_triangular(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].flag,
                                          tc_flag_or(f, 3, true), f->arg[4].flag));
}

static int inv(tc_frame *f) {
  tc_tensor *info = NULL, *inverse = tc_inv(&f->call, f->arg[0].tensor, unless_checked(f, &info));
  return return_with_info(f, 1, &inverse, info);
}

static int det(tc_frame *f) { return tc_return(f, tc_det(&f->call, f->arg[0].tensor)); }
static int logdet(tc_frame *f) { return tc_return(f, tc_logdet(&f->call, f->arg[0].tensor)); }

static int cholesky(tc_frame *f) {
  tc_tensor *info = NULL, *factor = tc_cholesky(&f->call, f->arg[0].tensor, f->arg[1].flag, unless_checked(f, &info));
  return return_with_info(f, 1, &factor, info);
}

static int cholesky_solve(tc_frame *f) {
  return tc_return(f, tc_cholesky_solve(&f->call, f->arg[1].tensor, f->arg[0].tensor, f->arg[2].flag));
}

static int cholesky_inverse(tc_frame *f) {
  return tc_return(f, tc_cholesky_inverse(&f->call, f->arg[0].tensor, f->arg[1].flag));
}

static bool check_pivoting(tc_frame *f) {
  return tc_flag_or(f, 1, true) || tc_fail(&f->call, "pivot must be true: rows are always exchanged");
}

static int lu_factor(tc_frame *f) {
  tc_tensor *results[2], *info = NULL;
  if (!check_pivoting(f) || !tc_lu_factor(&f->call, f->arg[0].tensor, results, unless_checked(f, &info))) return 0;
  return return_with_info(f, 2, results, info);
}

static int lu(tc_frame *f) {
  tc_tensor *packed[2], *info, *results[3];
  if (!check_pivoting(f) || !tc_lu_factor(&f->call, f->arg[0].tensor, packed, &info)) return 0;
  return return_each(f, tc_lu_unpack(&f->call, packed[0], packed[1], true, true, results), 3, results);
}

static int lu_unpack(tc_frame *f) {
  tc_tensor *results[3];
  bool done = tc_lu_unpack(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_flag_or(f, 2, true), tc_flag_or(f, 3, true),
                           results);
  return return_each(f, done, 3, results);
}

static int lu_solve(tc_frame *f) {
  return tc_return(f, tc_lu_solve(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor,
                                  tc_flag_or(f, 3, true), f->arg[4].flag));
}

static int solve_from_lu(tc_frame *f) {
  return tc_return(f, tc_lu_solve(&f->call, f->arg[1].tensor, f->arg[2].tensor, f->arg[0].tensor, true, false));
}

static int geqrf(tc_frame *f) {
  tc_tensor *results[2];
  return return_each(f, tc_geqrf(&f->call, f->arg[0].tensor, results), 2, results);
}

static int householder_product(tc_frame *f) {
  return tc_return(f, tc_householder_product(&f->call, f->arg[0].tensor, f->arg[1].tensor));
}

static int ormqr(tc_frame *f) {
  return tc_return(f, tc_ormqr(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor, tc_flag_or(f, 3, true),
                               f->arg[4].flag));
}

static int slogdet(tc_frame *f) {
  tc_tensor *results[2];
  return return_each(f, tc_slogdet(&f->call, f->arg[0].tensor, results), 2, results);
}

static int qr(tc_frame *f) {
  tc_tensor *results[2];
  int mode = tc_choice(f, 1, "mode", (const char *const[]){"reduced", "complete", "r", NULL});
  return return_each(f, mode >= 0 && tc_qr(&f->call, f->arg[0].tensor, (tc_qr_mode)mode, results), 2, results);
}

static int read_triangle(tc_frame *f) { return tc_choice(f, 1, "UPLO", (const char *const[]){"L", "U", NULL}); }

static int eigvalsh(tc_frame *f) {
  int upper = read_triangle(f);
  return upper < 0 ? 0 : tc_return(f, tc_eigvalsh(&f->call, f->arg[0].tensor, upper));
}

static int eigh(tc_frame *f) {
  tc_tensor *results[2];
  int upper = read_triangle(f);
  return return_each(f, upper >= 0 && tc_eigh(&f->call, f->arg[0].tensor, upper, results), 2, results);
}

/* The variant is the number of results. */
static int eig(tc_frame *f) {
  tc_tensor *results[2];
  return return_each(f, tc_eig(&f->call, f->arg[0].tensor, f->variant == 2, results), f->variant == 2 ? 2 : 1, results);
}

static int svd(tc_frame *f) {
  tc_tensor *results[3];
  return return_each(f, tc_svd(&f->call, f->arg[0].tensor, tc_flag_or(f, 1, true), results), 3, results);
}

static int svdvals(tc_frame *f) { return tc_return(f, tc_singular_values(&f->call, f->arg[0].tensor)); }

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

static int pinverse(tc_frame *f) {
  return tc_return(f, tc_pinv(&f->call, f->arg[0].tensor, (tc_cutoff){0, tc_real_or(f, 1, 1e-15)}, false));
}

static int matrix_rank(tc_frame *f) {
  enum { TOL = 1, HERMITIAN, ATOL, RTOL };
  tc_call *c = &f->call;
  if (tc_given(f, TOL) && (tc_given(f, ATOL) || tc_given(f, RTOL)))
    return tc_return(f, tc_fail(c, "tol stands for atol with an rtol of 0; give it, or those"));
  tc_tensor *relative = tc_given(f, TOL) ? tc_number(c, tc_real(0)) : f->arg[RTOL].tensor;
  return tc_return(f, tc_matrix_rank(c, f->arg[0].tensor, f->arg[tc_given(f, TOL) ? TOL : ATOL].tensor, relative,
                                     f->arg[HERMITIAN].flag));
}

static int matrix_power(tc_frame *f) {
  return tc_return(f, tc_matrix_power(&f->call, f->arg[0].tensor, f->arg[1].integer));
}

static int matrix_exp(tc_frame *f) { return tc_return(f, tc_matrix_exp(&f->call, f->arg[0].tensor)); }

static int vander(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  return tc_return(f, tc_vander(&f->call, t, tc_integer_or(f, 1, tc_size_along(t, t->ndim - 1))));
}

static int diagonal(tc_frame *f) {
  return tc_return(
      f, tc_diagonal(&f->call, f->arg[0].tensor, f->arg[1].integer, tc_integer_or(f, 2, -2), tc_integer_or(f, 3, -1)));
}

static int vecdot(tc_frame *f) {
  return tc_return(f, tc_vecdot(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_integer_or(f, 2, -1)));
}

static int multi_dot(tc_frame *f) {
  return tc_return(f, tc_multi_dot(&f->call, f->arg[0].tensors.count, f->arg[0].tensors.at));
}

static int tensorinv(tc_frame *f) {
  return tc_return(f, tc_tensorinv(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 2)));
}

static int tensorsolve(tc_frame *f) {
  return tc_return(f, tc_tensorsolve(&f->call, f->arg[0].tensor, f->arg[1].tensor, &f->arg[2].ints));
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

static int cond(tc_frame *f) {
  int kind = read_order(f, 1);
  double order = kind == NUMBERED ? tc_scalar_real(f->arg[1].number) : 2;
  return kind < 0 ? 0 : tc_return(f, tc_cond(&f->call, f->arg[0].tensor, order, kind == NUCLEAR, kind == FROBENIUS));
}

static int vector_norm(tc_frame *f) {
  tc_call *c = &f->call;
  int dims = tc_reduced_dims(f, 0, 2);
  if (dims < 0 || !tc_check_float(c, f->arg[0].tensor)) return 0;
  return tc_return(
      f, tc_norm(c, tc_cast(c, f->arg[0].tensor, f->arg[4].dtype), tc_real_or(f, 1, 2), dims, f->arg[3].flag));
}

/* Over one dimension it is a vector's norm, and over two a matrix's. The variant says that it must be a matrix's. */
static int norm(tc_frame *f) {
  enum { ORD = 1, DIM, KEEPDIM, DTYPE };
  tc_call *c = &f->call;
  tc_tensor *t = tc_cast(c, f->arg[0].tensor, f->arg[DTYPE].dtype);
  if (f->variant && !tc_given(f, DIM)) {
    f->arg[DIM].index = f->arg[0].index;
    f->arg[DIM].ints = (tc_ints){2, {-2, -1}};
  }
  if (f->variant && t && (t->ndim < 2 || f->arg[DIM].ints.count != 2))
    return tc_return(f, tc_fail(c, "needs 2 dimensions, not %d", t->ndim < 2 ? t->ndim : f->arg[DIM].ints.count));
  int kind = read_order(f, ORD), mask = tc_reduced_dims(f, 0, DIM);
  if (!t || c->failed || !tc_check_float(c, t)) return 0;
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
    {"solve_ex", "A:tensor B:tensor | left:boolean? check_errors:boolean? @float32", solve, 3},
    {"inv_ex", "A:tensor | check_errors:boolean? @float32", inv, 1},
    {"cholesky_ex", "A:tensor | upper:boolean? check_errors:boolean? @float32", cholesky, 2},
    {"lu", "A:tensor | pivot:boolean? @float32", lu, 0},
    {"lu_factor", "A:tensor | pivot:boolean? @float32", lu_factor, 0},
    {"lu_factor_ex", "A:tensor | pivot:boolean? check_errors:boolean? @float32", lu_factor, 2},
    {"lu_solve", "LU:tensor pivots:tensor B:tensor | left:boolean? adjoint:boolean? @float32", lu_solve, 0},
    {"householder_product", "A:tensor tau:tensor @float32", householder_product, 0},
    {"eig", "A:tensor @float32", eig, 2},
    {"eigvals", "A:tensor @float32", eig, 1},
    {"eigvalsh", "A:tensor UPLO:string? @float32", eigvalsh, 0},
    {"svdvals", "A:tensor @float32", svdvals, 0},
    {"matrix_rank", "A:tensor tol? hermitian:boolean? | atol? rtol? @float32", matrix_rank, 0},
    {"cond", "A:tensor p:any? @float32", cond, 0},
    {"matrix_norm", "A:tensor ord:any? dim:dims? keepdim:boolean? | dtype:dtype? @cuda:float32", norm, 1},
    {"vector_norm", "x:tensor ord:number? dim:dims? keepdim:boolean? | dtype:dtype? @cuda:float32", vector_norm, 0},
    {"matrix_power", "A:tensor n:integer", matrix_power, 0},
    {"matrix_exp", "A:tensor @float32", matrix_exp, 0},
    {"vander", "x:tensor | N:integer?", vander, 0},
    {"diagonal", "A:tensor offset:integer? dim1:position? dim2:position? @complex", diagonal, 0},
    {"vecdot", "x:tensor y:tensor dim:position? @lower @complex", vecdot, 0},
    {"multi_dot", "tensors:tensors @cuda:lower @complex", multi_dot, 0},
    {"tensorinv", "A:tensor ind:integer? @float32", tensorinv, 0},
    {"tensorsolve", "A:tensor B:tensor dims:dims? @float32", tensorsolve, 0},
    {0},
};

static const tc_function operations[] = {
    {"logdet", "input:tensor @float32", logdet, 0},
    {"pinverse", "input:tensor rcond:number? @float32", pinverse, 0},
    {"cholesky_solve", "input:tensor input2:tensor upper:boolean? @float32", cholesky_solve, 0},
    {"cholesky_inverse", "input:tensor upper:boolean? @float32", cholesky_inverse, 0},
    {"lu_solve", "input:tensor LU_data:tensor LU_pivots:tensor @float32", solve_from_lu, 0},
    {"lu_unpack", "LU_data:tensor LU_pivots:tensor unpack_data:boolean? unpack_pivots:boolean?", lu_unpack, 0},
    {"geqrf", "input:tensor @float32", geqrf, 0},
    {"ormqr", "input:tensor tau:tensor other:tensor left:boolean? transpose:boolean? @float32", ormqr, 0},
    {"matrix_power", "input:tensor n:integer", matrix_power, 0},
    {"matrix_exp", "input:tensor @float32", matrix_exp, 0},
    {0},
};

tc_exports tc_linalg_api = {{functions, TC_IN_LINALG}, {operations, TC_IN_BOTH}, {0}};
