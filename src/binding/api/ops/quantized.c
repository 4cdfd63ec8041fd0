/* What nn.quantize's layers are built from. */
#include "ops/quantized/quantized.h"
#include "binding/api/api.h"

static tc_quantized_form form_at(const tc_frame *f, int i) {
  const tc_argument *a = f->arg + i;
  return (tc_quantized_form){
      .rows = a[0].integer, .columns = a[1].integer, .bits = a[2].integer, .group = a[3].integer};
}

static int quantize(tc_frame *f) {
  return tc_return(f, tc_quantize(&f->call, f->arg[0].tensor, f->arg[1].integer, f->arg[2].integer));
}

static int dequantize(tc_frame *f) {
  tc_quantized_form form = form_at(f, 1);
  return tc_return(f, tc_dequantize(&f->call, f->arg[0].tensor, &form, f->arg[6].tensor, f->arg[5].dtype));
}

static int linear(tc_frame *f) {
  tc_quantized_form form = form_at(f, 3);
  return tc_return(f, tc_quantized_linear(&f->call, f->arg[0].tensor, f->arg[2].tensor, &form, f->arg[1].tensor));
}

#define MATRIX "blocks:tensor rows:integer columns:integer bits:integer group_size:integer"

static const tc_function private[] = {
    {"quantize", "weight:tensor bits:integer group_size:integer", quantize, 0},
    {"dequantize", MATRIX " dtype:dtype ids:tensor?", dequantize, 0},
    {"quantized_linear", "input:tensor bias:tensor? @lower " MATRIX, linear, 0},
    {0},
};

tc_exports tc_quantized_api = {{private, TC_IN_CORE}, {0}};
