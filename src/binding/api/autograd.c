/* Gradients, and the grad mode. */
#include "backend/gpu.h"
#include "binding/api/api.h"
#include "binding/guard.h"
#include "binding/pacer.h"
#include "ops/grad/backward.h"

static int detach(tc_frame *f) { return tc_return(f, tc_alias(&f->call, f->arg[0].tensor)); }

static int requires_grad(tc_frame *f) {
  return tc_set_requires_grad(&f->call, f->arg[0].tensor, tc_flag_or(f, 1, true)) ? tc_return(f, f->arg[0].tensor) : 0;
}

static int retain_grad(tc_frame *f) {
  tc_retain_grad(&f->call, f->arg[0].tensor);
  return 0;
}

/* retain_graph and create_graph stand side by side, from `at`. */
static tc_pass pass_with_options(const tc_frame *f, int at) {
  bool create_graph = f->arg[at + 1].flag;
  return (tc_pass){.retain_graph = tc_flag_or(f, at, create_graph), .create_graph = create_graph};
}

static int backward(tc_frame *f) {
  tc_device device = f->arg[0].tensor->device;
  if (device != TC_CPU) tc_collect_each_round(f->L, f->module, tc_gpu_memory_stats_of(device).reserved);
  tc_pass pass = pass_with_options(f, 2);
  pass.root_count = 1;
  pass.roots = &f->arg[0].tensor;
  pass.seeds = &f->arg[1].tensor;
  tc_differentiate(&f->call, pass);
  return 0;
}

/* A tensor, or a sequence of at least one. */
static bool read_one_or_more(tc_frame *f, int i, const char *name, tc_tensor **one, tc_tensors *list) {
  tc_argument *a = &f->arg[i];
  if (lua_istable(f->L, a->index)) {
    if (!tc_read_tensors(f, a->index, name, a)) return false;
    *list = a->tensors;
    return list->count || tc_fail(&f->call, "%s is empty", name);
  }
  if (!tc_read_tensor(f, a->index, name, a)) return false;
  *one = a->tensor;
  *list = (tc_tensors){1, one};
  return true;
}

static int grad(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *lone[3];
  tc_tensors outputs, inputs, seeds = {0};
  if (!read_one_or_more(f, 0, "outputs", &lone[0], &outputs) || !read_one_or_more(f, 1, "inputs", &lone[1], &inputs))
    return 0;
  bool no_seeds = !tc_given(f, 2) ||
                  (lua_istable(f->L, f->arg[2].index) && tc_sequence_length(f, f->arg[2].index, "grad_outputs") == 0);
  if (!no_seeds && !read_one_or_more(f, 2, "grad_outputs", &lone[2], &seeds)) return 0;
  if (seeds.at && seeds.count != outputs.count)
    return tc_return(f, tc_fail(c, "there are %d outputs but %d grad_outputs", outputs.count, seeds.count));
  tc_pass pass = pass_with_options(f, 3);
  pass.root_count = outputs.count;
  pass.roots = outputs.at;
  pass.seeds = seeds.at;
  pass.target_count = inputs.count;
  pass.targets = inputs.at;
  pass.allow_unused = f->arg[5].flag;
  pass.results = tc_workspace(c, TC_CPU, (size_t)inputs.count * sizeof(tc_tensor *));
  return pass.results && tc_differentiate(c, pass) ? tc_return_tensors(f, inputs.count, pass.results) : 0;
}

static int is_grad_enabled(tc_frame *f) { return tc_return_boolean(f, f->call.grad_enabled); }
static int fixed_mode(tc_frame *f) { return tc_return_guard(f, TC_MODE_GRAD, f->variant); }
static int given_mode(tc_frame *f) { return tc_return_guard(f, TC_MODE_GRAD, f->arg[0].flag); }

static const tc_function operations[] = {
    {"detach", "~input:tensor @complex", detach, 0},
    {"requires_grad_", "input:tensor requires_grad:boolean? @complex", requires_grad, 0},
    {"retain_grad", "input:tensor @complex -> nothing", retain_grad, 0},
    {"backward", "input:tensor gradient:tensor? retain_graph:boolean? create_graph:boolean? @complex -> nothing",
     backward, 0},
    {0},
};

static const tc_function in_autograd[] = {
    {"grad",
     "outputs:list inputs:list grad_outputs:list? retain_graph:boolean? create_graph:boolean? | allow_unused:boolean? "
     "@complex -> tensors",
     grad, 0},
    {0},
};

static const tc_function functions[] = {{"is_grad_enabled", "-> boolean", is_grad_enabled, 0}, {0}};

static const tc_function no_grad = {"no_grad", "-> guard", fixed_mode, false};
static const tc_function inference_mode = {"inference_mode", "-> guard", fixed_mode, false};
static const tc_function enable_grad = {"enable_grad", "-> guard", fixed_mode, true};
static const tc_function set_grad_enabled = {"set_grad_enabled", "_mode:boolean -> guard", given_mode, 0};

void tc_open_autograd(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, operations, tables->tocha, tables->methods);
  tc_register(L, module, in_autograd, tables->autograd, 0);
  tc_register(L, module, functions, tables->tocha, 0);
  tc_register_guard(L, module, &no_grad, 0, tables->tocha);
  tc_register_guard(L, module, &inference_mode, 0, tables->tocha);
  tc_register_guard(L, module, &enable_grad, 0, tables->tocha);
  tc_register_guard(L, module, &set_grad_enabled, 1, tables->tocha);
}
