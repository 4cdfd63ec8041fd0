/* What lua/tocha builds zero_grad, gradient clipping and GradScaler from. */
#include "ops/nn/gradients.h"
#include "binding/api/api.h"
#include "ops/basic/factories.h"
#include "ops/grad/backward.h"

static int zero_grad(tc_frame *f) {
  tc_tensors parameters = f->arg[0].tensors;
  bool drops = f->arg[1].flag;
  for (int i = 0; drops && i < parameters.count; i++) tc_set_grad(&f->call, parameters.at[i], NULL);
  if (!drops) tc_zero_gradients(&f->call, parameters.count, parameters.at);
  return 0;
}

static bool read_gradients(tc_frame *f, tc_gradients *gradients) {
  f->call.grad_enabled = false;
  return tc_list_gradients(&f->call, f->arg[0].tensors.count, f->arg[0].tensors.at, gradients);
}

static double real_at(const tc_frame *f, int i) { return tc_scalar_real(f->arg[i].number); }

static int clip_norm(tc_frame *f) {
  tc_call *c = &f->call;
  tc_gradients gradients;
  if (!read_gradients(f, &gradients)) return 0;
  if (gradients.count == 0) return tc_return(f, tc_zeros(c, 0, NULL, c->state->default_dtype, tc_default_device(f)));
  return tc_return(f, tc_clip_norm(c, gradients, real_at(f, 1), real_at(f, 2), f->arg[3].flag));
}

static int clip_values(tc_frame *f) {
  tc_gradients gradients;
  if (read_gradients(f, &gradients)) tc_clip_values(&f->call, gradients, real_at(f, 1));
  return 0;
}

/* Gives nothing if there are no gradients. */
static int unscale(tc_frame *f) {
  tc_gradients gradients;
  if (!read_gradients(f, &gradients) || gradients.count == 0) return 0;
  return tc_return(f, tc_unscale(&f->call, gradients, f->arg[1].tensor, f->arg[2].tensor));
}

static int update_scale(tc_frame *f) {
  tc_scale_settings settings = {.growth = real_at(f, 3), .backoff = real_at(f, 4), .interval = real_at(f, 5)};
  tc_update_scale(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor, settings);
  return 0;
}

static const tc_function functions[] = {
    {"zero_grad", "parameters:tensors _drops:boolean @complex -> nothing", zero_grad, 0},
    {"clip_norm", "parameters:tensors _limit:number _order:number _must_be_finite:boolean", clip_norm, 0},
    {"clip_values", "parameters:tensors _limit:number -> nothing", clip_values, 0},
    {"unscale", "parameters:tensors _scale:tensor _flag:tensor?", unscale, 0},
    {"update_scale",
     "_scale:tensor _good_steps:tensor _nonfinite:tensor _growth:number _backoff:number _interval:number -> nothing",
     update_scale, 0},
    {0},
};

tc_exports tc_gradients_api = {{functions, TC_IN_CORE}, {0}};
