/* The functions of nn.functional that compare vectors. */
#include "ops/nn/similarity.h"
#include "binding/api/api.h"
#include "core/layout.h"

static int normalize(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  int dims = tc_wrap_dims(&f->call, tc_given(f, 2) ? &f->arg[2].ints : &(tc_ints){1, {1}}, t->ndim);
  if (f->call.failed) return 0;
  return tc_return(f, tc_unit_vectors(&f->call, t, tc_real_or(f, 1, 2), dims, tc_real_or(f, 3, 1e-12)));
}

static int cosine_similarity(tc_frame *f) {
  return tc_return(f, tc_cosine_similarity(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_integer_or(f, 2, 1),
                                           tc_real_or(f, 3, 1e-8)));
}

static int pairwise_distance(tc_frame *f) {
  return tc_return(f, tc_pairwise_distance(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_real_or(f, 2, 2),
                                           tc_real_or(f, 3, 1e-6), f->arg[4].flag));
}

static int pdist(tc_frame *f) { return tc_return(f, tc_pdist(&f->call, f->arg[0].tensor, tc_real_or(f, 1, 2))); }

static int bilinear(tc_frame *f) {
  return tc_return(f, tc_bilinear(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor, f->arg[3].tensor));
}

static const tc_function functions[] = {
    {"normalize", "input:tensor p:number? dim:dims? eps:number? @cuda:float32", normalize, 0},
    {"cosine_similarity", "x1:tensor x2:tensor dim:position? eps:number? @cuda:float32", cosine_similarity, 0},
    {"pairwise_distance", "x1:tensor x2:tensor p:number? eps:number? keepdim:boolean? @cuda:float32", pairwise_distance,
     0},
    {"pdist", "input:tensor p:number? @cuda:float32", pdist, 0},
    {"bilinear", "input1:tensor input2:tensor weight:tensor bias:tensor? @cuda:promote", bilinear, 0},
    {0},
};

tc_exports tc_similarity_api = {{functions, TC_IN_FUNCTIONAL}, {0}};
