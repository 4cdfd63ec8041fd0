/* The convolutions of nn.functional. */
#include "ops/spatial/convolution.h"
#include "binding/api/api.h"
#include "binding/autocast.h"

#include <string.h>

enum { INPUT, WEIGHT, BIAS, STRIDE, PADDING };

static bool read_padding(tc_frame *f, tc_conv_options *o) {
  tc_argument *padding = &f->arg[PADDING];
  if (!padding->index) return true;
  if (lua_type(f->L, padding->index) != LUA_TSTRING) {
    if (!tc_read_sizes(f, padding->index, "padding", padding)) return false;
    o->padding = padding->ints;
    return true;
  }
  if (!tc_read_string(f, padding->index, "padding", padding)) return false;
  o->same = strcmp(padding->string, "same") == 0;
  return o->same || strcmp(padding->string, "valid") == 0 ||
         tc_fail_type(f, padding->index, "padding", "\"same\", \"valid\" or integers");
}

/* Autocast's casts are left to the convolution, which transposes in the same pass. */
static int run(tc_frame *f, tc_conv_options *o) {
  o->lower = tc_autocast_dtype(f, f->arg[INPUT].tensor->device);
  return tc_return(f, tc_convolution(&f->call, f->arg[INPUT].tensor, f->arg[WEIGHT].tensor, f->arg[BIAS].tensor, o));
}

static int convolve(tc_frame *f) {
  tc_conv_options o = {
      .dims = f->variant, .stride = f->arg[STRIDE].ints, .dilation = f->arg[5].ints, .groups = tc_integer_or(f, 6, 1)};
  return read_padding(f, &o) ? run(f, &o) : 0;
}

static int convolve_transposed(tc_frame *f) {
  return run(f, &(tc_conv_options){.dims = f->variant,
                                   .transposed = true,
                                   .stride = f->arg[STRIDE].ints,
                                   .padding = f->arg[PADDING].ints,
                                   .output_padding = f->arg[5].ints,
                                   .groups = tc_integer_or(f, 6, 1),
                                   .dilation = f->arg[7].ints});
}

#define OPERANDS "input:tensor weight:tensor bias:tensor? stride:sizes? "
#define CONVOLUTION OPERANDS "padding:list? dilation:sizes? groups:integer?"
#define TRANSPOSED OPERANDS "padding:sizes? output_padding:sizes? groups:integer? dilation:sizes?"

static const tc_function operations[] = {
    {"conv1d", CONVOLUTION, convolve, 1},
    {"conv2d", CONVOLUTION, convolve, 2},
    {"conv3d", CONVOLUTION, convolve, 3},
    {"conv_transpose1d", TRANSPOSED, convolve_transposed, 1},
    {"conv_transpose2d", TRANSPOSED, convolve_transposed, 2},
    {"conv_transpose3d", TRANSPOSED, convolve_transposed, 3},
    {0},
};

tc_exports tc_convolution_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
