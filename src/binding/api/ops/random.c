/* Functions that draw random numbers. */
#include "ops/basic/random.h"
#include "binding/api/api.h"
#include "binding/api/ops/factory.h"
#include "core/hidden_layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"

typedef int drawing(tc_frame *f, tc_generator *generator);

/* A call that fails leaves its generator, which is argument `at`, where it was. */
static int draw(tc_frame *f, int at, drawing *body) {
  tc_generator *generator = tc_generator_or_default(f, at), before = *generator;
  int results = body(f, generator);
  if (f->call.failed) *generator = before;
  return results;
}

#define DRAWING(name, at)                                                                                              \
  static drawing name##_with;                                                                                          \
  static int name(tc_frame *f) { return draw(f, at, name##_with); }                                                    \
  static int name##_with(tc_frame *f, tc_generator *generator)

typedef enum distribution { UNIFORM, NORMAL } distribution;

static int standard(tc_frame *f, tc_generator *generator, tc_tensor *t) {
  return tc_factory_return(f, 1,
                           (f->variant == NORMAL ? tc_draw_normal : tc_draw_uniform)(&f->call, generator, t, 0, 1));
}

DRAWING(sized, 4) {
  return standard(f, generator, tc_factory_empty(f, 1, &f->arg[0].ints, f->module->state.default_dtype));
}

/* Numbers are drawn in the order of memory, so a new tensor takes the strides that it shows. */
static tc_tensor *unhidden(tc_tensor *t) {
  if (t && t->storage->hidden && tc_geometry_after_move(t, t)) tc_make_immovable(t->storage);
  return t;
}

DRAWING(like, 4) { return standard(f, generator, unhidden(tc_factory_empty_like(f, 1))); }

DRAWING(refill, 3) {
  return tc_return(f, (f->variant == NORMAL ? tc_normal_ : tc_uniform_)(&f->call, generator, f->arg[0].tensor,
                                                                        tc_real_or(f, 1, 0), tc_real_or(f, 2, 1)));
}

DRAWING(exponential, 2) {
  return tc_return(f, tc_exponential_(&f->call, generator, f->arg[0].tensor, tc_real_or(f, 1, 1)));
}

DRAWING(refill_integers, 3) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  if (!tc_given(f, 1) && !tc_given(f, 2)) return tc_return(f, tc_fail(c, "to is missing: write random_(to)"));
  int64_t low = tc_given(f, 2) ? f->arg[1].integer : 0, high = f->arg[1 + tc_given(f, 2)].integer;
  tc_tensor *drawn = tc_draw_integers(c, generator, tc_empty(c, t->ndim, t->shape, t->dtype, t->device), low, high);
  return tc_return(f, tc_copy_(c, t, drawn));
}

/* `ends` are two arguments: high alone, or low and high. */
static int integers(tc_frame *f, tc_generator *generator, tc_tensor *t, const tc_argument *ends) {
  if (!ends[0].index && !ends[1].index) return tc_return(f, tc_fail(&f->call, "high is missing"));
  int64_t low = ends[1].index ? ends[0].integer : 0, high = ends[ends[1].index != 0].integer;
  return tc_factory_return(f, 3, tc_draw_integers(&f->call, generator, t, low, high));
}

/* randint(high, size) or randint(low, high, size). */
DRAWING(randint, 6) {
  tc_argument *high = &f->arg[1], *size = &f->arg[2];
  if (!size->index && high->index && lua_istable(f->L, high->index)) {
    if (!tc_read_sizes(f, high->index, "size", size)) return 0;
    high->index = 0;
  } else if (!size->index) {
    tc_fail(&f->call, "size is missing: write randint(high, {2, 3}) or randint(low, high, {2, 3})");
  }
  if (f->call.failed || (high->index && !tc_read_integer(f, high->index, "high", high))) return 0;
  return integers(f, generator, tc_factory_empty(f, 3, &size->ints, TC_INT64), &f->arg[0]);
}

DRAWING(randint_like, 6) { return integers(f, generator, unhidden(tc_factory_empty_like(f, 3)), &f->arg[1]); }

DRAWING(randperm, 4) {
  return tc_factory_return(
      f, 1, tc_randperm(&f->call, generator, f->arg[0].integer, tc_dtype_or(f, 1, TC_INT64), tc_factory_device(f, 1)));
}

/* Without p, the input holds the probabilities, unless it is being filled. */
DRAWING(bernoulli, 2) {
  tc_tensor *t = f->arg[0].tensor, *chance = tc_given(f, 1) ? f->arg[1].tensor
                                             : f->in_place  ? tc_float(&f->call, 0.5)
                                                            : t;
  return tc_return(f, tc_bernoulli(&f->call, generator, t, chance, f->in_place));
}

DRAWING(multinomial, 3) {
  return tc_return(f, tc_multinomial(&f->call, generator, f->arg[0].tensor, f->arg[1].integer, f->arg[2].flag));
}

/* Two numbers take a size and a factory's options; otherwise the tensors decide. */
DRAWING(normal, 6) {
  tc_tensor *mean = f->arg[0].tensor, *std = tc_given(f, 1) ? f->arg[1].tensor : tc_int(&f->call, 1);
  if (!std) return 0;
  bool has_options = tc_given(f, 2) || tc_given(f, 3) || tc_given(f, 4) || tc_given(f, 5);
  if (!mean->is_number || !std->is_number)
    return tc_return(
        f, has_options
               ? tc_fail(&f->call, "size, dtype, device and requires_grad are for a mean and std that are numbers")
               : tc_normal(&f->call, generator, mean, std));
  if (!tc_given(f, 2)) return tc_return(f, tc_fail(&f->call, "size is missing: write normal(mean, std, {2, 3})"));
  tc_tensor *t = tc_factory_empty(f, 3, &f->arg[2].ints, f->module->state.default_dtype);
  return tc_factory_return(
      f, 3, tc_normal_(&f->call, generator, t, tc_scalar_real(tc_value_of(mean)), tc_scalar_real(tc_value_of(std))));
}

DRAWING(poisson, 1) { return tc_return(f, tc_poisson(&f->call, generator, f->arg[0].tensor)); }
DRAWING(log_gamma, 1) { return tc_return(f, tc_draw_log_gamma(&f->call, generator, f->arg[0].tensor)); }

#define GENERATOR " generator:generator?"
#define OPTIONS TC_FACTORY_OPTIONS GENERATOR

static const tc_function functions[] = {
    {"rand", "size:sizes..." OPTIONS " @complex", sized, UNIFORM},
    {"randn", "size:sizes..." OPTIONS " @complex", sized, NORMAL},
    {"randint", "low:integer? high:list? size:sizes?" OPTIONS, randint, 0},
    {"randperm", "n:integer" OPTIONS, randperm, 0},
    {"normal", "mean std? size:sizes?" OPTIONS, normal, 0},
    {"poisson", "input:tensor" GENERATOR, poisson, 0},
    {0},
};

static const tc_function operations[] = {
    {"rand_like", "input:tensor" OPTIONS " @complex", like, UNIFORM},
    {"randn_like", "input:tensor" OPTIONS " @complex", like, NORMAL},
    {"randint_like", "input:tensor low:integer? high:integer?" OPTIONS, randint_like, 0},
    {"uniform_", "input:tensor from:number? to:number? |" GENERATOR, refill, UNIFORM},
    {"normal_", "input:tensor mean:number? std:number? |" GENERATOR, refill, NORMAL},
    {"exponential_", "input:tensor lambd:number? |" GENERATOR, exponential, 0},
    {"random_", "input:tensor from:integer? to:integer? |" GENERATOR, refill_integers, 0},
    TC_WITH_IN_PLACE("bernoulli", "input:tensor p? |" GENERATOR, bernoulli, 0),
    {"multinomial", "input:tensor num_samples:integer replacement:boolean? |" GENERATOR, multinomial, 0},
    {0},
};

static const tc_function private[] = {{"draw_log_gamma", "shapes:tensor" GENERATOR, log_gamma, 0}, {0}};

tc_exports tc_random_api = {{functions, TC_IN_TOCHA}, {operations, TC_IN_BOTH}, {private, TC_IN_CORE}, {0}};
