/* The dropouts of nn.functional. */
#include "ops/nn/dropout.h"
#include "binding/api/api.h"
#include "ops/spatial/windows.h"

/* As in PyTorch, the alpha kinds are off unless `training` is true. */
static int drop(tc_frame *f, int shared_dims, bool alpha) {
  tc_dropout_options o = {tc_real_or(f, 1, 0.5), shared_dims, alpha, f->arg[3].flag};
  if (!(o.p >= 0 && o.p <= 1)) return tc_return(f, tc_fail_type(f, f->arg[1].index, "p", "a probability, from 0 to 1"));
  f->in_place = o.in_place;
  if (o.p == 0 || !tc_flag_or(f, 2, !alpha)) return tc_return(f, f->arg[0].tensor);
  return tc_return(f, tc_dropout(&f->call, &f->module->state.generator, f->arg[0].tensor, o));
}

/* The variant says whether it is the alpha kind. */
static int drop_elements(tc_frame *f) { return drop(f, 0, f->variant); }

/* The variant is the number of lengths. PyTorch's dropout2d takes three dimensions as a batch of signals. */
static int drop_channels(tc_frame *f) {
  const tc_tensor *input = f->arg[0].tensor;
  int dims = f->variant == 2 && input->ndim == 3 ? 1 : f->variant;
  if (input->ndim != dims + 1 && input->ndim != dims + 2 && !tc_check_spatial(&f->call, input, dims, dims != 2))
    return 0;
  return drop(f, dims, false);
}

static int drop_features(tc_frame *f) {
  const tc_tensor *input = f->arg[0].tensor;
  if (input->ndim >= 2) return drop(f, input->ndim - 2, true);
  return tc_return(
      f, tc_fail(&f->call, "the input must have the shape {batch, channels, ...}, not %s", tc_shape_text(input).s));
}

#define DROPOUT "input:tensor p:number? training:boolean? inplace:boolean?"

static const tc_function operations[] = {
    {"dropout", DROPOUT, drop_elements, false},
    {"alpha_dropout", DROPOUT, drop_elements, true},
    {"dropout1d", DROPOUT, drop_channels, 1},
    {"dropout2d", DROPOUT, drop_channels, 2},
    {"dropout3d", DROPOUT, drop_channels, 3},
    {"feature_alpha_dropout", DROPOUT, drop_features, 0},
    {0},
};

tc_exports tc_dropout_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
