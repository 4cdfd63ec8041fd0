/* The complex form of each step that has one, and the rewriting of a program by those forms. */
#include "elementwise/complex.h"

#include <pthread.h>

#define SCALE_BY(u, v)                                                                                                 \
  "t = strong_mul(x, " #u ") - strong_mul(y, " #v "); y = strong_mul(x, " #v ") + strong_mul(y, " #u "); x = t"

/* Smith's division, with all terms halved where a sum of two could overflow. */
#define DIVIDE(x, y, u, v)                                                                                             \
  "s = abs(" u ") >= abs(" v "); l = where(s, " u ", " v "); m = where(s, " v ", " u ");"                              \
  "r = where(m == 0, 0, m / l); h = where(maximum(abs(l), maximum(abs(" x "), abs(" y "))) > 1e37, 0.5, 1);"           \
  "d = l * h + m * h * r; e = where(s, " x ", " y ") * h; f = where(s, " y ", " x ") * h;"                             \
  "t = (f - strong_mul(e, r)) / d; " x " = (e + strong_mul(f, r)) / d; " y " = where(s, t, -t)"

/* A large exponential is taken as two factors, of which the second comes after the sine or the cosine. */
#define EXP                                                                                                            \
  "s = x > 80; e = exp(where(s, 0.5 * x, x)); f = where(s, e, 1);"                                                     \
  "x = strong_mul(e, cos(y)) * f; y = where(y == 0, y, strong_mul(e, sin(y)) * f)"

#define LOG                                                                                                            \
  "l = maximum(abs(x), abs(y)); m = minimum(abs(x), abs(y)); r = where(l == m, 1, m / l);"                             \
  "y = atan2(y, x); x = log(l) + 0.5 * log1p(r * r)"

/* The larger part of the root is t. Operands near either end of the range are scaled by h squared. */
#define SQRT                                                                                                           \
  "l = maximum(abs(x), abs(y)); h = where(l > 1e37, 0.5, where(l < 1e-30, 4294967296, 1)); e = abs(x) * (h * h);"      \
  "t = sqrt(0.5 * (e + hypot(e, y * (h * h)))) / h; t = where(isinf(y), abs(y), t);"                                   \
  "m = where(isinf(y) | (t == 0), t, abs(y) / (2 * t)); f = where(x < 0, t, m);"                                       \
  "x = where(x < 0, m, t); y = where((y < 0) | (1 / y < 0), -f, f)"

/* The operands are x + iy, u + iv and p + iq, and the result is left in x and y. Magnitudes are compared by their real
   parts. */
static const struct {
  tc_op_id op;
  const char *statements;
} forms[] = {
    {TC_OP_add, "x = x + u; y = y + v"},
    {TC_OP_sub, "x = x - u; y = y - v"},
    {TC_OP_neg, "x = -x; y = -y"},
    {TC_OP_mul, "t = x * u - y * v; y = x * v + y * u; x = t"},
    {TC_OP_div, DIVIDE("x", "y", "u", "v")},
    {TC_OP_add_product, "x = x + (u * p - v * q); y = y + (u * q + v * p)"},
    {TC_OP_add_quotient, DIVIDE("u", "v", "p", "q") "; x = x + u; y = y + v"},
    {TC_OP_strong_mul, SCALE_BY(u, v)},
    {TC_OP_strong_zero, "t = abs(x) + abs(y); x = strong_zero(t, u); y = strong_zero(t, v)"},
    {TC_OP_abs, "x = hypot(x, y); y = 0"},
    {TC_OP_exp, EXP},
    {TC_OP_log, LOG},
    {TC_OP_sqrt, SQRT},
    {TC_OP_rsqrt, SQRT "; r = hypot(x, y); x = where(r == 0, 1 / r, x / r / r); y = -y / r / r"},
    {TC_OP_real_pow, LOG ";" SCALE_BY(u, v) ";" EXP},
    {TC_OP_eq, "x = (x == u) & (y == v); y = 0"},
    {TC_OP_ne, "x = (x != u) | (y != v); y = 0"},
    {TC_OP_le, "x = x <= u; y = 0"},
    {TC_OP_ge, "x = x >= u; y = 0"},
    {TC_OP_isinf, "x = isinf(x) | isinf(y); y = 0"},
    {TC_OP_isnan, "x = isnan(x) | isnan(y); y = 0"},
    {TC_OP_isfinite, "x = isfinite(x) & isfinite(y); y = 0"},
    {TC_OP_logical_and, "x = (x | y) & (u | v); y = 0"},
    {TC_OP_where, "t = x; x = where(t, u, p); y = where(t, v, q)"},
};
enum { FORM_COUNT = sizeof forms / sizeof forms[0] };

static tc_program compiled[FORM_COUNT];
static const tc_program *form_of[TC_OP_COUNT];

static void compile_forms(void) {
  for (int i = 0; i < FORM_COUNT; i++)
    if (tc_program_parse_statements(&compiled[i], "x y u v p q", 2, forms[i].statements))
      form_of[forms[i].op] = &compiled[i];
}

/* The registers of a value's parts. A real value has the constant 0 for its second, which comes first of them. */
typedef struct parts {
  int re, im;
} parts;
enum { ZERO = TC_FIRST_CONSTANT };

static bool is_product(tc_op_id op) { return op == TC_OP_mul || op == TC_OP_strong_mul; }

static int step(tc_program *program, tc_op_id op, int a, int b) {
  return tc_program_add_step(program, op, (int[TC_MAX_ARITY]){a, b});
}

static parts lower_step(tc_program *lowered, tc_op_id op, const parts *in) {
  bool is_binary = tc_elementwise_ops[op].arity == 2;
  if (is_binary && tc_elementwise_ops[op].rules & TC_RULE_BOOL && in[0].im == ZERO && in[1].im == ZERO)
    return (parts){step(lowered, op, in[0].re, in[1].re), ZERO};
  if ((is_product(op) || op == TC_OP_div) && in[1].im == ZERO)
    return (parts){step(lowered, op, in[0].re, in[1].re),
                   in[0].im == ZERO ? ZERO : step(lowered, op, in[0].im, in[1].re)};
  if (is_product(op) && in[0].im == ZERO) return lower_step(lowered, op, (parts[]){in[1], in[0], in[2]});
  if (!form_of[op]) return (parts){TC_NO_REGISTER, TC_NO_REGISTER};
  int outputs[2];
  tc_program_add_outputs(lowered, form_of[op], (int[]){in[0].re, in[0].im, in[1].re, in[1].im, in[2].re, in[2].im},
                         outputs);
  return (parts){outputs[0], outputs[1]};
}

bool tc_lower_complex(tc_program *lowered, const tc_program *program, tc_complex_inputs inputs,
                      tc_complex_output output) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile_forms);
  parts value[TC_REGISTER_COUNT];
  value[0] = (parts){ZERO, ZERO}; /* what a step's unused operands name */
  tc_program_begin(lowered);
  tc_program_add_constant(lowered, 0);
  for (int i = 0; i < program->input_count; i++) {
    value[i].re = lowered->input_count++;
    value[i].im = inputs.complex >> i & 1 ? lowered->input_count++ : ZERO;
    if ((inputs.complex & inputs.conjugated) >> i & 1) value[i].im = step(lowered, TC_OP_neg, value[i].im, 0);
  }
  for (int i = 0; i < program->constant_count; i++)
    value[TC_FIRST_CONSTANT + i] = (parts){tc_program_add_constant(lowered, program->constant[i]), ZERO};
  for (int i = 0; i < program->step_count; i++) {
    const uint8_t *from = program->step[i].operand;
    parts operands[] = {value[from[0]], value[from[1]], value[from[2]]};
    value[TC_FIRST_STEP + i] = lower_step(lowered, program->step[i].op, operands);
  }
  parts result = value[program->output[0]];
  if (output == TC_TRUTH && result.im != ZERO) result.re = step(lowered, TC_OP_logical_or, result.re, result.im);
  lowered->output[lowered->output_count++] = (uint8_t)result.re;
  if (output == TC_BOTH_PARTS) lowered->output[lowered->output_count++] = (uint8_t)result.im;
  tc_program_finish(lowered);
  return result.re != TC_NO_REGISTER && result.im != TC_NO_REGISTER;
}

bool tc_is_partwise(const tc_program *program, unsigned complex_inputs) {
  bool is_complex[TC_REGISTER_COUNT] = {0};
  for (int i = 0; i < program->input_count; i++) is_complex[i] = complex_inputs >> i & 1;
  for (int i = 0; i < program->step_count; i++) {
    tc_op_id op = program->step[i].op;
    bool a = is_complex[program->step[i].operand[0]], b = is_complex[program->step[i].operand[1]];
    bool adds = (op == TC_OP_add || op == TC_OP_sub) && a && b;
    if (!adds && !(is_product(op) && a != b) && !(a && (op == TC_OP_neg || (op == TC_OP_div && !b)))) return false;
    is_complex[TC_FIRST_STEP + i] = true;
  }
  return is_complex[program->output[0]];
}
