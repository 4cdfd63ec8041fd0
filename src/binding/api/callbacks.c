/* What lua/tocha/autograd/callbacks.lua builds hooks and autograd.Function from. */
#include "backend/compute.h"
#include "binding/api/api.h"
#include "binding/node_callbacks.h"
#include "core/layout.h"
#include "ops/grad/record.h"

/* Gives the box of a tensor's node, and which of the node's outputs the tensor is. */
static int box_of(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  if (!tc_requires_grad(t))
    return tc_return(f, tc_fail(&f->call, "the tensor does not require grad, so it gets no gradient"));
  if (!tc_refresh(&f->call, t) || !tc_return_box(f, t)) return 0;
  return 1 + tc_return_integer(f, t->output + 1);
}

static int version_of(tc_frame *f) { return tc_return_integer(f, (int64_t)f->arg[0].tensor->storage->version); }

/* The first `count` entries of a table; what is not a tensor gives NULL. */
static tc_tensors read_mixed(tc_frame *f, int index, int count) {
  tc_tensor **tensors = tc_workspace(&f->call, TC_CPU, (size_t)count * sizeof(tc_tensor *));
  for (int i = 0; tensors && i < count; i++) {
    lua_rawgeti(f->L, index, i + 1);
    tc_argument entry = {0};
    if (tc_to_handle(f->L, -1)) tc_read_tensor(f, lua_gettop(f->L), "a tensor", &entry);
    tensors[i] = entry.tensor;
    lua_pop(f->L, 1);
  }
  return (tc_tensors){tensors ? count : 0, tensors};
}

static bool shares_memory(const tc_tensor *t, int count, tc_tensor *const *others) {
  for (int i = 0; i < count; i++)
    if (others[i] && tc_share_memory(others[i], t)) return true;
  return false;
}

/* Gives new tensors for what a forward returned, with one node as their history. One that shares memory with an input
   or another output is copied, because autograd would not know of a write that reached it through the other. */
static int record(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensors inputs = read_mixed(f, f->arg[0].index, (int)f->arg[1].integer), outputs = f->arg[2].tensors;
  tc_tensors saved = read_mixed(f, f->arg[3].index, (int)f->arg[4].integer);
  for (int k = 0; k < outputs.count && !c->failed; k++) {
    tc_tensor *raw = outputs.at[k];
    bool shared = shares_memory(raw, inputs.count, inputs.at);
    outputs.at[k] = shared || shares_memory(raw, k, outputs.at)
                        ? tc_copy_of(c, raw, raw->dtype, raw->device, TC_MEMORY_ORDER)
                        : tc_alias(c, raw);
    bool is_input = false;
    for (int i = 0; i < inputs.count; i++) is_input |= inputs.at[i] == raw;
    for (int i = 0; i < saved.count && !is_input; i++)
      if (saved.at[i] == raw) saved.at[i] = outputs.at[k];
  }
  tc_recipe recipe = {NULL, inputs.count, saved.count, inputs.at, saved.at, .gradients = tc_call_backward};
  if (!tc_record_many(c, outputs.count, outputs.at, &recipe)) return 0;
  if (outputs.count && outputs.at[0]->history) tc_give_proxy(f->L, f->module, tc_node_of(outputs.at[0]));
  return tc_return_tensors(f, outputs.count, outputs.at);
}

static int call_upvalue(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

/* Wraps a Lua function in a C one, through which nothing can yield. A tail call to it keeps the caller's line. */
static int without_yield(lua_State *L) {
  lua_settop(L, 1);
  lua_pushcclosure(L, call_upvalue, 1);
  return 1;
}

static const tc_function box = {"register_hook", "_input:tensor @complex -> box, output", box_of, 0};
static const tc_function version = {"autograd.Function", "_input:tensor @complex -> integer", version_of, 0};
static const tc_function recorder = {
    "autograd.Function",
    "_inputs:any _count:integer _outputs:tensors _saved:any _saved_count:integer @complex -> tensors", record, 0};

void tc_open_callbacks(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_push_function(L, module, &box);
  lua_setfield(L, tables->core, "box_of");
  tc_push_function(L, module, &version);
  lua_setfield(L, tables->core, "version_of");
  tc_push_function(L, module, &recorder);
  lua_setfield(L, tables->core, "record_function");
  lua_pushcfunction(L, without_yield);
  lua_setfield(L, tables->core, "without_yield");
}
