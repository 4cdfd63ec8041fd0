/* The normalizations of nn.functional. */
#include "ops/nn/normalize.h"
#include "binding/api/api.h"
#include "binding/autocast.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/shape/hidden_layout.h"

#include <float.h>

static tc_affine affine_at(const tc_frame *f, int weight, int eps) {
  return (tc_affine){
      .weight = f->arg[weight].tensor, .bias = f->arg[weight + 1].tensor, .eps = tc_real_or(f, eps, 1e-5)};
}

/* For layer_norm and group_norm. On a GPU, autocast gives them a float32 result, for which no half input is cast. */
static tc_affine affine_of_slices(tc_frame *f) {
  const tc_tensor *input = f->arg[0].tensor;
  tc_affine affine = affine_at(f, 2, 4);
  affine.widens = input->device != TC_CPU && tc_autocast_dtype(f, input->device) != TC_NO_DTYPE;
  if (!affine.widens) return affine;
  if (affine.weight && affine.weight->dtype != input->dtype) affine.weight = tc_widen(&f->call, affine.weight);
  if (affine.bias && affine.bias->dtype != input->dtype) affine.bias = tc_widen(&f->call, affine.bias);
  return affine;
}

/* As in PyTorch, images that a program has laid out with their channels last stay so, and all else is contiguous. */
static int return_normalized(tc_frame *f, tc_tensor *y) {
  return tc_return(f, y && y->ndim == 4 && tc_has_channels_last(y) ? y : tc_contiguous_result(&f->call, y));
}

static int batch_norm(tc_frame *f) {
  tc_running running = {f->arg[1].tensor, f->arg[2].tensor, tc_real_or(f, 6, 0.1), .training = f->arg[5].flag};
  return return_normalized(f, tc_batch_norm(&f->call, f->arg[0].tensor, &running, affine_at(f, 3, 7)));
}

/* A layer's step of training, which also counts the batch. With no momentum, all batches weigh alike. */
static int counted_batch_norm(tc_frame *f) {
  tc_running running = {.mean = f->arg[1].tensor,
                        .variance = f->arg[2].tensor,
                        .momentum = tc_real_or(f, 6, 0),
                        .training = true,
                        .batches = f->arg[5].tensor,
                        .averages = !tc_given(f, 6)};
  return return_normalized(f, tc_batch_norm(&f->call, f->arg[0].tensor, &running, affine_at(f, 3, 7)));
}

static int layer_norm(tc_frame *f) {
  return return_normalized(f, tc_layer_norm(&f->call, f->arg[0].tensor, &f->arg[1].ints, affine_of_slices(f), true));
}

static int rms_norm(tc_frame *f) {
  tc_tensor *input = f->arg[0].tensor;
  tc_affine affine = {f->arg[2].tensor,
                      .eps = tc_real_or(f, 3, input->dtype == TC_FLOAT64 ? DBL_EPSILON : FLT_EPSILON)};
  return return_normalized(f, tc_layer_norm(&f->call, input, &f->arg[1].ints, affine, false));
}

static int group_norm(tc_frame *f) {
  tc_tensor *y = tc_group_norm(&f->call, f->arg[0].tensor, f->arg[1].integer, affine_of_slices(f));
  return tc_return(f, tc_contiguous_result(&f->call, y));
}

static int instance_norm(tc_frame *f) {
  tc_running running = {f->arg[1].tensor, f->arg[2].tensor, tc_real_or(f, 6, 0.1), .training = tc_flag_or(f, 5, true)};
  tc_tensor *y = tc_instance_norm(&f->call, f->arg[0].tensor, &running, affine_at(f, 3, 7));
  return tc_return(f, tc_contiguous_result(&f->call, y));
}

#define AFFINE "weight:tensor? bias:tensor? "

static const tc_function operations[] = {
    {"batch_norm",
     "input:tensor running_mean:tensor? running_var:tensor? " AFFINE "training:boolean? momentum:number? eps:number?",
     batch_norm, 0},
    {"instance_norm",
     "input:tensor running_mean:tensor? running_var:tensor? " AFFINE
     "use_input_stats:boolean? momentum:number? eps:number?",
     instance_norm, 0},
    {"layer_norm", "input:tensor normalized_shape:sizes " AFFINE "eps:number?", layer_norm, 0},
    {"rms_norm", "input:tensor normalized_shape:sizes weight:tensor? eps:number?", rms_norm, 0},
    {"group_norm", "input:tensor num_groups:integer " AFFINE "eps:number?", group_norm, 0},
    {0},
};

static const tc_function private[] = {
    {"batch_norm",
     "input:tensor running_mean:tensor running_var:tensor " AFFINE
     "num_batches_tracked:tensor momentum:number? eps:number?",
     counted_batch_norm, 0},
    {0},
};

tc_exports tc_normalize_api = {{operations, TC_IN_FUNCTIONAL}, {private, TC_IN_CORE}, {0}};
