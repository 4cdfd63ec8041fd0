/* The pooling and interpolation of nn.functional. */
#include "ops/nn/pool.h"
#include "binding/api/api.h"
#include "binding/autocast.h"
#include "ops/nn/interpolate.h"
#include "ops/shape/hidden_layout.h"

static int max_pool(tc_frame *f) {
  tc_pool_options o = {f->arg[1].ints, f->arg[2].ints, f->arg[3].ints, f->arg[4].ints, f->arg[5].flag};
  tc_tensor *positions = NULL;
  bool with_indices = f->arg[6].flag;
  tc_tensor *values = tc_max_pool(&f->call, f->arg[0].tensor, &o, with_indices ? &positions : NULL);
  return tc_return_with_positions(f, values, positions);
}

static int avg_pool(tc_frame *f) {
  tc_pool_options o = {f->arg[1].ints, f->arg[2].ints, f->arg[3].ints, .ceil_mode = f->arg[4].flag};
  if (tc_integer_or(f, 6, 1) == 0) return tc_return(f, tc_fail(&f->call, "divisor_override must not be 0"));
  return tc_return(f, tc_avg_pool(&f->call, f->arg[0].tensor, &o, tc_flag_or(f, 5, true), tc_integer_or(f, 6, 0)));
}

static int adaptive_avg_pool(tc_frame *f) {
  return tc_return(f, tc_adaptive_avg_pool(&f->call, f->arg[0].tensor, &f->arg[1].ints));
}

static bool read_factors(tc_frame *f, int index, tc_resizing *r) {
  bool listed = lua_istable(f->L, index);
  lua_Integer count = listed ? tc_sequence_length(f, index, "scale_factor") : 1;
  if (count < 1 || count > 2) return tc_fail(&f->call, "scale_factor must be one number or two");
  for (tc_argument item; r->factor_count < count; r->factor[r->factor_count++] = tc_scalar_real(item.number))
    if (listed ? !tc_read_item(f, index, r->factor_count + 1, "scale_factor", tc_read_number, &item)
               : !tc_read_number(f, index, "scale_factor", &item))
      return false;
  return true;
}

static int interpolate(tc_frame *f) {
  tc_resizing r = {.size = tc_given(f, 1) ? &f->arg[1].ints : NULL,
                   .mode = tc_given(f, 3) ? f->arg[3].string : "nearest",
                   .has_corners = tc_given(f, 4),
                   .align_corners = f->arg[4].flag,
                   .recompute_scale = f->arg[5].flag,
                   .antialias = f->arg[6].flag};
  tc_device device = f->arg[0].tensor->device;
  r.widens = device != TC_CPU && tc_autocast_dtype(f, device) != TC_NO_DTYPE;
  if (tc_given(f, 2) && !read_factors(f, f->arg[2].index, &r)) return 0;
  tc_tensor *y = tc_interpolate(&f->call, f->arg[0].tensor, &r);
  return tc_return(f, y && y->ndim == 3 ? tc_contiguous_result(&f->call, y) : y);
}

#define WINDOWS "input:tensor kernel_size:sizes stride:sizes? padding:sizes? "

static const tc_function operations[] = {
    {"max_pool2d", WINDOWS "dilation:sizes? ceil_mode:boolean? return_indices:boolean?", max_pool, 0},
    {"avg_pool2d", WINDOWS "ceil_mode:boolean? count_include_pad:boolean? divisor_override:integer?", avg_pool, 0},
    {"adaptive_avg_pool2d", "input:tensor output_size:sizes", adaptive_avg_pool, 0},
    {"interpolate",
     "input:tensor size:sizes? scale_factor:list? mode:string? align_corners:boolean? "
     "recompute_scale_factor:boolean? antialias:boolean?",
     interpolate, 0},
    {0},
};

tc_exports tc_pool_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
