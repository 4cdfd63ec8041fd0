/* Products of vectors and matrices. */
#include "ops/linalg/matmul.h"
#include "binding/api/api.h"
#include "core/hidden_layout.h"
#include "ops/basic/copy.h"
#include "ops/linalg/cdist.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/linalg.h"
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

static tc_scalar factor(const tc_frame *f, int i) { return tc_given(f, i) ? f->arg[i].number : tc_integer(1); }

static int addmm(tc_frame *f) {
  tc_tensor *input = f->arg[0].tensor;
  tc_tensor *sum = tc_addmm(&f->call, input, f->arg[1].tensor, f->arg[2].tensor, factor(f, 3), factor(f, 4));
  if (sum && f->in_place && !tc_same_shape(sum, input))
    return tc_return(f, tc_fail(&f->call, "a result of shape %s does not fit in shape %s", tc_shape_text(sum).s,
                                tc_shape_text(input).s));
  return tc_return(f, f->in_place ? tc_copy_(&f->call, input, sum) : sum);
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

static const tc_function operations[] = {
    {"matmul", "input:tensor other:tensor @lower @complex", matmul, 0},
    {"dot", "input:tensor tensor:tensor @promote @complex", plain_product, 0},
    {"mv", "input:tensor vec:tensor @cpu:promote @cuda:lower @complex", plain_product, 1},
    {"mm", "input:tensor mat2:tensor @lower @complex", plain_product, 2},
    {"bmm", "input:tensor mat2:tensor @lower @complex", bmm, 0},
    {"outer", "input:tensor vec2:tensor @complex", outer, 0},
    TC_WITH_IN_PLACE("addmm", "input:tensor mat1:tensor mat2:tensor | beta:scalar? alpha:scalar? @lower @complex",
                     addmm, 0),
    {"trace", "input:tensor @cpu:float32 @complex", trace, 0},
    {"cdist", "x1:tensor x2:tensor p:number? compute_mode:string? @float32", cdist, 0},
    {0},
};

static const tc_function functions[] = {{"einsum", "_equation:string _operands:tensors... @lower @complex", einsum, 0},
                                        {0}};

tc_exports tc_matmul_api = {{operations, TC_IN_BOTH}, {functions, TC_IN_TOCHA}, {0}};
