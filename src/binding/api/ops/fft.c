/* tocha.fft, and the short-time transforms. */
#include "ops/fft/fft.h"
#include "binding/api/api.h"
#include "binding/api/ops/factory.h"
#include "ops/basic/complex.h"
#include "ops/fft/stft.h"

#include <inttypes.h>

/* A transform's variant is its kind, with these. */
enum { KIND = 3, INVERSE = 4, ONE = 8, TWO = 16 };

static int transform(tc_frame *f) {
  enum { INPUT, SIZE, DIM, NORM };
  int norm = tc_choice(f, NORM, "norm", (const char *const[]){"backward", "forward", "ortho", NULL});
  if (norm < 0) return 0;
  tc_transform how = {
      .kind = (tc_fft_kind)(f->variant & KIND), .inverse = f->variant & INVERSE, .norm = (tc_fft_norm)norm};
  tc_ints sizes, dims = {2, {-2, -1}};
  if (f->variant & ONE) {
    sizes = (tc_ints){1, {tc_integer_or(f, SIZE, -1)}};
    dims = (tc_ints){1, {tc_integer_or(f, DIM, -1)}};
    if (tc_given(f, SIZE) && sizes.at[0] < 1)
      return tc_return(f, tc_fail(&f->call, "n must be at least 1, not %" PRId64, sizes.at[0]));
  } else {
    sizes = f->arg[SIZE].ints;
    if (tc_given(f, DIM)) dims = f->arg[DIM].ints;
  }
  if (tc_given(f, SIZE)) how.sizes = &sizes;
  if (tc_given(f, DIM) || f->variant & (ONE | TWO)) how.dims = &dims;
  return tc_return(f, tc_fft(&f->call, f->arg[INPUT].tensor, how));
}

static int shift(tc_frame *f) {
  return tc_return(f, tc_fftshift(&f->call, f->arg[0].tensor, &f->arg[1].ints, f->variant));
}

static int frequencies(tc_frame *f) {
  tc_dtype dtype = tc_dtype_or(f, 2, f->module->state.default_dtype);
  return tc_factory_return(
      f, 2, tc_fftfreq(&f->call, f->arg[0].integer, tc_real_or(f, 1, 1), f->variant, dtype, tc_factory_device(f, 2)));
}

#define FRAMING "input:tensor n_fft:integer hop_length:integer? win_length:integer? window:tensor? center:boolean? "

static tc_framing read_framing(const tc_frame *f, int normalized) {
  int64_t length = f->arg[1].integer;
  return (tc_framing){.length = length,
                      .hop = tc_integer_or(f, 2, length / 4),
                      .window_length = tc_integer_or(f, 3, length),
                      .window = f->arg[4].tensor,
                      .center = tc_flag_or(f, 5, true),
                      .normalized = f->arg[normalized].flag};
}

static int stft(tc_frame *f) {
  enum { PAD_MODE = 6, NORMALIZED, ONESIDED, RETURN_COMPLEX, ALIGN_TO_WINDOW };
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  tc_framing framing = read_framing(f, NORMALIZED);
  framing.onesided =
      tc_flag_or(f, ONESIDED, !tc_is_complex(t->dtype) && !(framing.window && tc_is_complex(framing.window->dtype)));
  int mode =
      tc_choice(f, PAD_MODE, "pad_mode", (const char *const[]){"constant", "reflect", "replicate", "circular", NULL});
  if (mode < 0) return 0;
  if (framing.center && f->arg[ALIGN_TO_WINDOW].flag)
    return tc_return(f, tc_fail(c, "align_to_window needs center = false"));
  tc_tensor *spectra =
      tc_stft(c, t, framing, tc_given(f, PAD_MODE) ? (tc_pad_mode)mode : TC_PAD_REFLECT, f->arg[ALIGN_TO_WINDOW].flag);
  return tc_return(f, tc_flag_or(f, RETURN_COMPLEX, true) ? spectra : tc_view_as_real(c, spectra));
}

static int istft(tc_frame *f) {
  enum { NORMALIZED = 6, ONESIDED, LENGTH, RETURN_COMPLEX };
  tc_tensor *t = f->arg[0].tensor;
  tc_framing framing = read_framing(f, NORMALIZED);
  framing.onesided = tc_flag_or(f, ONESIDED, t->ndim < 2 || t->shape[t->ndim - 2] != framing.length);
  return tc_return(f, tc_istft(&f->call, t, framing, tc_given(f, LENGTH) ? &f->arg[LENGTH].integer : NULL,
                               f->arg[RETURN_COMPLEX].flag));
}

#define ALONG_ONE "input:tensor n:integer? dim:position? norm:string? @cpu:float32 @complex"
#define ALONG_MANY "input:tensor s:sizes? dim:dims? norm:string? @cpu:float32 @complex"
#define TRANSFORMS(name, variant)                                                                                      \
  {name, ALONG_ONE, transform, (variant) | ONE}, {name "2", ALONG_MANY, transform, (variant) | TWO}, {                 \
    name "n", ALONG_MANY, transform, variant                                                                           \
  }

static const tc_function functions[] = {
    TRANSFORMS("fft", TC_COMPLEX_FFT),
    TRANSFORMS("ifft", TC_COMPLEX_FFT | INVERSE),
    TRANSFORMS("rfft", TC_FFT_OF_REAL),
    TRANSFORMS("irfft", TC_FFT_TO_REAL | INVERSE),
    TRANSFORMS("hfft", TC_FFT_TO_REAL),
    TRANSFORMS("ihfft", TC_FFT_OF_REAL | INVERSE),
    {"fftshift", "input:tensor dim:dims? @complex", shift, false},
    {"ifftshift", "input:tensor dim:dims? @complex", shift, true},
    {"fftfreq", "n:integer d:number?" TC_FACTORY_OPTIONS, frequencies, false},
    {"rfftfreq", "n:integer d:number?" TC_FACTORY_OPTIONS, frequencies, true},
    {0},
};

static const tc_function operations[] = {
    {"stft",
     FRAMING "pad_mode:string? normalized:boolean? onesided:boolean? return_complex:boolean? align_to_window:boolean? "
             "@cpu:float32 @complex",
     stft, 0},
    {"istft", FRAMING "normalized:boolean? onesided:boolean? length:integer? return_complex:boolean? @complex", istft,
     0},
    {0},
};

void tc_open_fft(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, operations, tables->tocha, tables->methods);
  lua_newtable(L);
  tc_register(L, module, functions, lua_gettop(L), 0);
  lua_setfield(L, tables->tocha, "fft");
}
