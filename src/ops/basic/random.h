/* Random values. Each function moves the generator on, by the same amount on every device. */
#ifndef TC_OPS_BASIC_RANDOM_H
#define TC_OPS_BASIC_RANDOM_H

#include "core/tensor.h"

/* These fill a dense tensor that has just been made, in memory order. */
tc_tensor *tc_draw_uniform(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high);
tc_tensor *tc_draw_normal(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation);
/* `high` is left out. */
tc_tensor *tc_draw_integers(tc_call *c, tc_generator *generator, tc_tensor *t, int64_t low, int64_t high);

/* Whether a dtype holds every integer from 0 to this one. */
bool tc_holds_exactly(tc_dtype dtype, int64_t value);

/* These write to any tensor, in row-major order. */
tc_tensor *tc_uniform_(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high);
tc_tensor *tc_normal_(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation);

#endif
