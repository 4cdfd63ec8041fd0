/* The pooling and interpolation of nn.functional. */
#include "ops/spatial/pool.h"
#include "binding/api/api.h"
#include "binding/autocast.h"
#include "ops/shape/hidden_layout.h"
#include "ops/spatial/interpolate.h"

/* As in PyTorch, only images keep their channels last. The variant of each pooling is its number of lengths. */
static tc_tensor *laid_out(tc_frame *f, tc_tensor *y, int dims) {
  return dims == 2 ? y : tc_contiguous_result(&f->call, y);
}
static int return_pooled(tc_frame *f, tc_tensor *y) { return tc_return(f, laid_out(f, y, f->variant)); }

static int max_pool(tc_frame *f) {
  tc_window_options o = {f->variant, f->arg[1].ints, f->arg[2].ints, f->arg[3].ints, f->arg[4].ints, f->arg[5].flag};
  tc_tensor *positions = NULL;
  bool with_indices = f->arg[6].flag;
  tc_tensor *values = tc_max_pool(&f->call, f->arg[0].tensor, &o, with_indices ? &positions : NULL);
  return tc_return_with_positions(f, values, positions);
}

static int max_unpool(tc_frame *f) {
  tc_window_options o = {f->variant, f->arg[2].ints, f->arg[3].ints, .padding = f->arg[4].ints};
  const tc_ints *size = tc_given(f, 5) ? &f->arg[5].ints : NULL;
  return tc_return(f, tc_max_unpool(&f->call, f->arg[0].tensor, f->arg[1].tensor, &o, size));
}

static int avg_pool(tc_frame *f) {
  tc_window_options o = {f->variant, f->arg[1].ints, f->arg[2].ints, f->arg[3].ints, .ceil_mode = f->arg[4].flag};
  if (tc_integer_or(f, 6, 1) == 0) return tc_return(f, tc_fail(&f->call, "divisor_override must not be 0"));
  return return_pooled(f, tc_avg_pool(&f->call, f->arg[0].tensor, &o, tc_flag_or(f, 5, true), tc_integer_or(f, 6, 0)));
}

static int lp_pool(tc_frame *f) {
  tc_window_options o = {f->variant, f->arg[2].ints, f->arg[3].ints, .ceil_mode = f->arg[4].flag};
  return return_pooled(f, tc_lp_pool(&f->call, f->arg[0].tensor, tc_scalar_real(f->arg[1].number), &o));
}

/* One integer for all dimensions, or a table with a place for each, where nil or false keeps the input's length. */
static bool read_output_size(tc_frame *f, tc_ints *size) {
  int index = f->arg[1].index;
  bool listed = lua_istable(f->L, index);
  tc_argument item;
  if (!listed && !tc_read_integer(f, index, "output_size", &item)) return false;
  size->count = f->variant;
  for (int d = 0; d < size->count; d++) size->at[d] = listed ? TC_SAME_LENGTH : item.integer;
  if (!listed) return true;
  for (lua_pushnil(f->L); lua_next(f->L, index);) {
    bool keeps = !lua_toboolean(f->L, -1);
    lua_pop(f->L, 1);
    lua_Integer key = lua_isinteger(f->L, -1) ? lua_tointeger(f->L, -1) : 0;
    if (index == f->options && lua_type(f->L, -1) == LUA_TSTRING) continue;
    if (key < 1 || key > size->count)
      tc_fail(&f->call, "output_size must be one integer, or {%s}, but has a key that is %s",
              tc_length_names(size->count), tc_describe(f, lua_gettop(f->L)).s);
    if (f->call.failed || !(keeps || tc_read_item(f, index, key, "output_size", tc_read_integer, &item))) {
      lua_pop(f->L, 1);
      return false;
    }
    if (!keeps) size->at[key - 1] = item.integer;
  }
  return true;
}

static int adaptive_avg_pool(tc_frame *f) {
  tc_ints size;
  return read_output_size(f, &size) ? return_pooled(f, tc_adaptive_avg_pool(&f->call, f->arg[0].tensor, &size)) : 0;
}

static int adaptive_max_pool(tc_frame *f) {
  tc_ints size;
  if (!read_output_size(f, &size)) return 0;
  tc_tensor *positions = NULL;
  tc_tensor *values = tc_adaptive_max_pool(&f->call, f->arg[0].tensor, &size, f->arg[2].flag ? &positions : NULL);
  return tc_return_with_positions(f, values, positions);
}

static int local_response_norm(tc_frame *f) {
  return tc_return(f, tc_local_response_norm(&f->call, f->arg[0].tensor, f->arg[1].integer, tc_real_or(f, 2, 1e-4),
                                             tc_real_or(f, 3, 0.75), tc_real_or(f, 4, 1)));
}

static bool read_factors(tc_frame *f, int index, tc_resizing *r) {
  bool listed = lua_istable(f->L, index);
  lua_Integer count = listed ? tc_sequence_length(f, index, "scale_factor") : 1;
  if (count < 1 || count > TC_MAX_SPATIAL) return tc_fail(&f->call, "scale_factor must be one number, two or three");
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
  return tc_return(f, laid_out(f, y, f->arg[0].tensor->ndim - 2));
}

#define WINDOWS "kernel_size:sizes stride:sizes? "
#define IN_EACH_DIMENSION(name, signature, body)                                                                       \
  {name "1d", signature, body, 1}, {name "2d", signature, body, 2}, { name "3d", signature, body, 3 }

static const tc_function operations[] = {
    IN_EACH_DIMENSION(
        "max_pool", "input:tensor " WINDOWS "padding:sizes? dilation:sizes? ceil_mode:boolean? return_indices:boolean?",
        max_pool),
    IN_EACH_DIMENSION("max_unpool", "input:tensor indices:tensor " WINDOWS "padding:sizes? output_size:sizes?",
                      max_unpool),
    IN_EACH_DIMENSION("avg_pool",
                      "input:tensor " WINDOWS
                      "padding:sizes? ceil_mode:boolean? count_include_pad:boolean? divisor_override:integer?",
                      avg_pool),
    IN_EACH_DIMENSION("lp_pool", "input:tensor norm_type:number " WINDOWS "ceil_mode:boolean?", lp_pool),
    IN_EACH_DIMENSION("adaptive_avg_pool", "input:tensor output_size:list", adaptive_avg_pool),
    IN_EACH_DIMENSION("adaptive_max_pool", "input:tensor output_size:list return_indices:boolean?", adaptive_max_pool),
    {"local_response_norm", "input:tensor size:integer alpha:number? beta:number? k:number?", local_response_norm, 0},
    {"interpolate",
     "input:tensor size:sizes? scale_factor:list? mode:string? align_corners:boolean? "
     "recompute_scale_factor:boolean? antialias:boolean?",
     interpolate, 0},
    {0},
};

tc_exports tc_pool_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
