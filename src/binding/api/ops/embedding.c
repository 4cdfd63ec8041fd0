/* The embeddings of nn.functional. Gradients are dense, so `sparse` changes nothing. */
#include "ops/nn/embedding.h"
#include "binding/api/api.h"
#include "ops/shape/views.h"

enum { INPUT, WEIGHT };

/* `norm` is the place of max_norm, which norm_type and scale_grad_by_freq follow. */
static bool read_options(tc_frame *f, int padding, int norm, tc_embedding_options *o) {
  const tc_tensor *weight = f->arg[WEIGHT].tensor;
  if (weight->ndim != 2) return tc_fail(&f->call, "the weight must be a matrix, not shape %s", tc_shape_text(weight).s);
  *o = (tc_embedding_options){
      .padding = tc_given(f, padding) ? tc_wrap_index(&f->call, weight, 0, f->arg[padding].integer) + 1 : 0,
      .renorms = tc_given(f, norm),
      .max_norm = tc_real_or(f, norm, 0),
      .norm_type = tc_real_or(f, norm + 1, 2),
      .by_frequency = f->arg[norm + 2].flag};
  return !f->call.failed;
}

static int embedding(tc_frame *f) {
  tc_embedding_options o;
  if (!read_options(f, 2, 3, &o)) return 0;
  return tc_return(f, tc_embedding(&f->call, f->arg[INPUT].tensor, f->arg[WEIGHT].tensor, &o));
}

static int embedding_bag(tc_frame *f) {
  tc_embedding_options o;
  int mode = tc_choice(f, 6, "mode", (const char *const[]){"mean", "sum", "max", NULL});
  if (mode < 0 || !read_options(f, 10, 3, &o)) return 0;
  tc_bags bags = {.ids = f->arg[INPUT].tensor,
                  .offsets = f->arg[2].tensor,
                  .has_end = f->arg[9].flag,
                  .scales = f->arg[8].tensor,
                  .mode = (tc_bag_mode)mode};
  return tc_return(f, tc_embedding_bag(&f->call, bags, f->arg[WEIGHT].tensor, &o));
}

#define NORM "max_norm:number? norm_type:number? scale_grad_by_freq:boolean? "

static const tc_function operations[] = {
    {"embedding", "input:tensor weight:tensor padding_idx:position? " NORM "sparse:boolean?", embedding, 0},
    {"embedding_bag",
     "input:tensor weight:tensor offsets:tensor? " NORM
     "mode:string? sparse:boolean? per_sample_weights:tensor? include_last_offset:boolean? padding_idx:position?",
     embedding_bag, 0},
    {0},
};

tc_exports tc_embedding_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
