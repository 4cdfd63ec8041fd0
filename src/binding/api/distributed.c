/* tocha.distributed, and what lua/tocha/nn/parallel.lua is built from. */
#include "binding/api/api.h"
#include "distributed/collectives.h"
#include "distributed/replicas.h"

/* As PyTorch's with Gloo, in seconds. */
static const double default_timeout = 1800;

/* Where the tensors are decides the backend, so PyTorch's names for one change nothing. */
static int init(tc_frame *f) {
  if (tc_choice(f, 0, "backend", (const char *[]){"mpi", "nccl", "gloo", NULL}) < 0) return 0;
  double timeout = tc_real_or(f, 1, default_timeout);
  if (timeout > 0)
    tc_start_group(&f->call, timeout);
  else
    tc_fail_type(f, f->arg[1].index, "timeout", "a number of seconds above 0");
  return 0;
}

static int destroy(tc_frame *f) {
  if (tc_end_group(&f->call)) tc_forget_replicas();
  return 0;
}

static int is_initialized(tc_frame *f) { return tc_return_boolean(f, tc_find_group(f->call.state)); }

enum { RANK, LOCAL_RANK, SIZE };

static int get(tc_frame *f) {
  const tc_group *group = tc_need_group(&f->call);
  if (!group) return 0;
  const int values[] = {[RANK] = group->peers.rank, [LOCAL_RANK] = group->local_rank, [SIZE] = group->peers.size};
  return tc_return_integer(f, values[f->variant]);
}

static int barrier(tc_frame *f) {
  tc_barrier(&f->call);
  return 0;
}

static int all_reduce(tc_frame *f) {
  int op = tc_choice(f, 1, "op", tc_combine_op_names);
  if (op >= 0) tc_all_reduce(&f->call, f->arg[0].tensor, (tc_combine_op)op);
  return 0;
}

static int reduce_scatter(tc_frame *f) {
  int op = tc_choice(f, 2, "op", tc_combine_op_names);
  if (op >= 0) tc_reduce_scatter(&f->call, f->arg[0].tensor, f->arg[1].tensor, (tc_combine_op)op);
  return 0;
}

static int all_gather(tc_frame *f) {
  tc_all_gather(&f->call, f->arg[0].tensor, f->arg[1].tensor);
  return 0;
}

static int with_peer(tc_frame *f) {
  typedef bool transfer(tc_call *, tc_tensor *, int64_t);
  transfer *const run[] = {[TC_BROADCAST] = tc_broadcast_from, [TC_SEND] = tc_send, [TC_RECEIVE] = tc_receive};
  run[f->variant](&f->call, f->arg[0].tensor, f->arg[1].integer);
  return 0;
}

static tc_replica_tensors replica_tensors(const tc_frame *f) {
  tc_tensors parameters = f->arg[0].tensors, buffers = f->arg[1].tensors;
  return (tc_replica_tensors){parameters.count, buffers.count, parameters.at, buffers.at};
}

static int equalize_replicas(tc_frame *f) {
  tc_equalize_replicas(&f->call, replica_tensors(f));
  return 0;
}

static int expect_gradients(tc_frame *f) {
  tc_expect_gradients(&f->call, f->arg[2].integer, replica_tensors(f), f->arg[3].integer, f->arg[4].integer);
  return 0;
}

static int keep_gradients_local(tc_frame *f) {
  tc_keep_gradients_local(f->call.state, f->arg[0].integer);
  return 0;
}

static int forget_replica(tc_frame *f) {
  tc_forget_replica(f->call.state, f->arg[0].integer);
  return 0;
}

static const tc_function functions[] = {
    {"init_process_group", "backend:string? | timeout:number? -> nothing", init, 0},
    {"destroy_process_group", "-> nothing", destroy, 0},
    {"is_initialized", "-> boolean", is_initialized, 0},
    {"get_rank", "-> integer", get, RANK},
    {"get_local_rank", "-> integer", get, LOCAL_RANK},
    {"get_world_size", "-> integer", get, SIZE},
    {"barrier", "-> nothing", barrier, 0},
    {"all_reduce", "tensor:tensor op:string? @complex -> nothing", all_reduce, 0},
    {"reduce_scatter_tensor", "output:tensor input:tensor op:string? @complex -> nothing", reduce_scatter, 0},
    {"all_gather_into_tensor", "output_tensor:tensor input_tensor:tensor @complex -> nothing", all_gather, 0},
    {"broadcast", "tensor:tensor src:integer @complex -> nothing", with_peer, TC_BROADCAST},
    {"send", "tensor:tensor dst:integer @complex -> nothing", with_peer, TC_SEND},
    {"recv", "tensor:tensor src:integer @complex -> nothing", with_peer, TC_RECEIVE},
    {0},
};

static const tc_function in_core[] = {
    {"equalize_replicas", "parameters:tensors buffers:tensors @complex -> nothing", equalize_replicas, 0},
    {"expect_gradients",
     "parameters:tensors buffers:tensors _id:integer _bucket_bytes:integer _epoch:integer @complex -> nothing",
     expect_gradients, 0},
    {"keep_gradients_local", "_id:integer -> nothing", keep_gradients_local, 0},
    {"forget_replica", "_id:integer -> nothing", forget_replica, 0},
    {0},
};

void tc_open_distributed(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_watch_for_early_failure();
  tc_register(L, module, in_core, tables->core, 0);
  lua_newtable(L);
  tc_register(L, module, functions, lua_gettop(L), 0);
  lua_setfield(L, tables->tocha, "distributed");
}
