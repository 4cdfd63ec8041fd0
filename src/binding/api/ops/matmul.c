/* Products of vectors and matrices. */
#include "ops/linalg/matmul.h"
#include "binding/api/api.h"
#include "core/hidden_layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/linalg/cdist.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/linalg.h"
#include "ops/linalg/products.h"
#include "ops/shape/diagonal.h"

static int matmul(tc_frame *f) { return tc_return(f, tc_matmul(&f->call, f->arg[0].tensor, f->arg[1].tensor)); }
static int bmm(tc_frame *f) { return tc_return(f, tc_bmm(&f->call, f->arg[0].tensor, f->arg[1].tensor)); }
static int outer(tc_frame *f) { return tc_return(f, tc_outer(&f->call, f->arg[0].tensor, f->arg[1].tensor)); }
static int trace(tc_frame *f) { return tc_return(f, tc_trace(&f->call, f->arg[0].tensor)); }

/* The variant counts the operands that are matrices; the others, from the right, are vectors. */
static int plain_product(tc_frame *f) {
  return tc_check_ranks(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->variant > 0 ? 2 : 1, f->variant > 1 ? 2 : 1)
             ? matmul(f)
             : 0;
}

enum { ADDMM, ADDR, ADDMV, BADDBMM, ADDBMM };

static tc_scalar factor(const tc_frame *f, int i) { return tc_given(f, i) ? f->arg[i].number : tc_integer(1); }

static int add_product(tc_frame *f) {
  static tc_added_product *const ways[] = {tc_addmm, tc_addr, tc_addmv, tc_baddbmm, tc_addbmm};
  tc_tensor *input = f->arg[0].tensor;
  tc_tensor *sum = ways[f->variant](&f->call, input, f->arg[1].tensor, f->arg[2].tensor, factor(f, 3), factor(f, 4));
  if (sum && f->in_place && !tc_same_shape(sum, input))
    return tc_return(f, tc_fail(&f->call, "a result of shape %s does not fit in shape %s", tc_shape_text(sum).s,
                                tc_shape_text(input).s));
  if (sum && f->in_place && tc_dtype_kind(sum->dtype) > tc_dtype_kind(input->dtype))
    return tc_return(f, tc_fail(&f->call, "a result in %s does not fit in %s", tc_dtype_name(sum->dtype),
                                tc_dtype_name(input->dtype)));
  return tc_return(f, f->in_place ? tc_copy_(&f->call, input, sum) : sum);
}

static int kron(tc_frame *f) { return tc_return(f, tc_kron(&f->call, f->arg[0].tensor, f->arg[1].tensor)); }

static int inner(tc_frame *f) {
  tc_tensor *a = f->arg[0].tensor, *b = f->arg[1].tensor;
  if (a->ndim == 0 || b->ndim == 0) return tc_return(f, TC_APPLY(&f->call, mul, a, b));
  if (a->shape[a->ndim - 1] != b->shape[b->ndim - 1])
    return tc_return(
        f, tc_fail(&f->call, "the last sizes of shapes %s and %s differ", tc_shape_text(a).s, tc_shape_text(b).s));
  return tc_return(f, tc_tensordot(&f->call, a, b, &(tc_ints){1, {-1}}, &(tc_ints){1, {-1}}));
}

/* `dims` is two lists of dimensions, or how many of a's last and of b's first are meant. */
static int tensordot(tc_frame *f) {
  tc_tensor *a = f->arg[0].tensor, *b = f->arg[1].tensor;
  int given = f->arg[2].index;
  tc_argument dims[2] = {{0}, {0}}, count = {.integer = 2};
  if (given && lua_istable(f->L, given)) {
    if (tc_sequence_length(f, given, "dims") != 2)
      return tc_return(f, tc_fail_type(f, given, "dims", "a number or two sequences of dimensions"));
    for (int k = 0; k < 2; k++)
      if (!tc_read_item(f, given, k + 1, "dims", tc_read_dims, &dims[k])) return 0;
  } else {
    if (given && !tc_read_integer(f, given, "dims", &count)) return 0;
    if (count.integer < 0 || count.integer > a->ndim || count.integer > b->ndim)
      return tc_return(f, tc_fail(&f->call, "cannot sum over %lld dimensions of shapes %s and %s",
                                  (long long)count.integer, tc_shape_text(a).s, tc_shape_text(b).s));
    dims[0].ints.count = dims[1].ints.count = (int)count.integer;
    for (int i = 0; i < count.integer; i++) {
      dims[0].ints.at[i] = i - count.integer;
      dims[1].ints.at[i] = i;
    }
  }
  return tc_return(f, tc_tensordot(&f->call, a, b, &dims[0].ints, &dims[1].ints));
}

/* Unlike linalg.cross, it takes the first dimension of size 3 when none is named. */
static int cross(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  int first = 0;
  while (first < t->ndim - 1 && t->shape[first] != 3) first++;
  return tc_return(f, tc_cross(&f->call, t, f->arg[1].tensor, tc_integer_or(f, 2, first)));
}

static int einsum(tc_frame *f) {
  tc_tensor *y = tc_einsum(&f->call, f->arg[0].string, f->arg[1].tensors.count, f->arg[1].tensors.at);
  /* Where the result is a product's transpose, PyTorch exchanges the factors. */
  if (y && f->arg[1].tensors.count > 1) tc_hide_order(y);
  return tc_return(f, y);
}

static int cdist(tc_frame *f) {
  static const char *const modes[] = {"use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist",
                                      "donot_use_mm_for_euclid_dist", NULL};
  int mode = tc_choice(f, 3, "compute_mode", modes);
  return mode < 0 ? 0
                  : tc_return(f, tc_cdist(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_real_or(f, 2, 2), mode < 2));
}

#define FACTORS " | beta:scalar? alpha:scalar?"

static const tc_function operations[] = {
    {"matmul", "input:tensor other:tensor @lower @complex", matmul, 0},
    {"dot", "input:tensor tensor:tensor @promote @complex", plain_product, 0},
    {"mv", "input:tensor vec:tensor @cpu:promote @cuda:lower @complex", plain_product, 1},
    {"mm", "input:tensor mat2:tensor @lower @complex", plain_product, 2},
    {"bmm", "input:tensor mat2:tensor @lower @complex", bmm, 0},
    {"outer", "input:tensor vec2:tensor @complex", outer, 0},
    {"ger", "input:tensor vec2:tensor @complex", outer, 0},
    {"inner", "input:tensor other:tensor @lower @complex", inner, 0},
    {"tensordot", "input:tensor other:tensor dims:list? @cpu:lower @cuda:promote @complex", tensordot, 0},
    {"kron", "input:tensor other:tensor @complex", kron, 0},
    {"cross", "input:tensor other:tensor dim:position? @promote", cross, 0},
    TC_WITH_IN_PLACE("addmm", "input:tensor mat1:tensor mat2:tensor" FACTORS " @lower @complex", add_product, ADDMM),
    TC_WITH_IN_PLACE("addmv", "input:tensor mat:tensor vec:tensor" FACTORS " @cuda:lower @complex", add_product, ADDMV),
    TC_WITH_IN_PLACE("addr", "input:tensor vec1:tensor vec2:tensor" FACTORS " @cuda:lower @complex", add_product, ADDR),
    TC_WITH_IN_PLACE("baddbmm", "input:tensor batch1:tensor batch2:tensor" FACTORS " @lower @complex", add_product,
                     BADDBMM),
    TC_WITH_IN_PLACE("addbmm", "input:tensor batch1:tensor batch2:tensor" FACTORS " @lower @complex", add_product,
                     ADDBMM),
    {"trace", "input:tensor @cpu:float32 @complex", trace, 0},
    {"cdist", "x1:tensor x2:tensor p:number? compute_mode:string? @float32", cdist, 0},
    {0},
};

static const tc_function functions[] = {{"einsum", "_equation:string _operands:tensors... @lower @complex", einsum, 0},
                                        {0}};

tc_exports tc_matmul_api = {{operations, TC_IN_BOTH}, {functions, TC_IN_TOCHA}, {0}};
