/* The functions of nn.functional that sample images, or rearrange their elements. */
#include "binding/api/api.h"
#include "ops/spatial/grid_sample.h"
#include "ops/spatial/shuffle.h"
#include "ops/spatial/windows.h"

static int grid_sample(tc_frame *f) {
  int mode = tc_choice(f, 2, "mode", (const char *const[]){"bilinear", "nearest", "bicubic", NULL});
  int padding = tc_choice(f, 3, "padding_mode", (const char *const[]){"zeros", "border", "reflection", NULL});
  if (f->call.failed) return 0;
  return tc_return(f, tc_grid_sample(&f->call, f->arg[0].tensor, f->arg[1].tensor, (tc_grid_mode)mode,
                                     (tc_grid_padding)padding, f->arg[4].flag));
}

static int affine_grid(tc_frame *f) {
  return tc_return(f, tc_affine_grid(&f->call, f->arg[0].tensor, &f->arg[1].ints, f->arg[2].flag));
}

/* The options start at that argument. */
static tc_window_options windows_at(const tc_frame *f, int i) {
  return (tc_window_options){.dims = 2,
                             .kernel_size = f->arg[i].ints,
                             .dilation = f->arg[i + 1].ints,
                             .padding = f->arg[i + 2].ints,
                             .stride = f->arg[i + 3].ints};
}

static int unfold(tc_frame *f) {
  tc_window_options o = windows_at(f, 1);
  return tc_return(f, tc_image_to_columns(&f->call, f->arg[0].tensor, &o));
}

static int fold(tc_frame *f) {
  tc_window_options o = windows_at(f, 2);
  return tc_return(f, tc_columns_to_image(&f->call, f->arg[0].tensor, &f->arg[1].ints, &o));
}

/* The variant says whether it is the inverse. */
static int pixel_shuffle(tc_frame *f) {
  return tc_return(f,
                   (f->variant ? tc_pixel_unshuffle : tc_pixel_shuffle)(&f->call, f->arg[0].tensor, f->arg[1].integer));
}

static int channel_shuffle(tc_frame *f) {
  return tc_return(f, tc_channel_shuffle(&f->call, f->arg[0].tensor, f->arg[1].integer));
}

#define WINDOWS "kernel_size:sizes dilation:sizes? padding:sizes? stride:sizes?"

static const tc_function operations[] = {
    {"grid_sample",
     "input:tensor grid:tensor @cpu:float32 @cuda:promote mode:string? padding_mode:string? align_corners:boolean?",
     grid_sample, 0},
    {"affine_grid", "theta:tensor size:sizes align_corners:boolean?", affine_grid, 0},
    {"unfold", "input:tensor " WINDOWS, unfold, 0},
    {"fold", "input:tensor output_size:sizes " WINDOWS, fold, 0},
    {"pixel_shuffle", "input:tensor upscale_factor:integer", pixel_shuffle, false},
    {"pixel_unshuffle", "input:tensor downscale_factor:integer", pixel_shuffle, true},
    {"channel_shuffle", "input:tensor groups:integer", channel_shuffle, 0},
    {0},
};

tc_exports tc_spatial_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
