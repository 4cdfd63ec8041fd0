/* The table of functions that tocha.h declares. */
#include "backend/fusion.h"
#include "backend/gpu.h"
#include "backend/recording.h"
#include "binding/api/api.h"
#include "binding/host/host.h"
#include "core/layout.h"
#include "ops/grad/in_place.h"
#include "ops/grad/record.h"
#include "ops/shape/hidden_layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(TOCHA_MAX_DIMS == TC_MAX_DIMS, "a view holds any shape");
#define CHECK_NUMBER(_, NAME, name, T, kind, compute, grad, digits, read, write, npy, safetensors, dlpack, host)       \
  _Static_assert(TOCHA_##NAME == (host), "tocha.h must give " name " its number in dtypes.def");
TC_DTYPES(CHECK_NUMBER, )
#define CHECK_COMPLEX_NUMBER(NAME, name, PART, bytes, npy, safetensors, host)                                          \
  CHECK_NUMBER(, NAME, name, , , , , , , , , , , host)
TC_COMPLEX_DTYPES(CHECK_COMPLEX_NUMBER)
_Static_assert(TOCHA_CPU - 1 == TC_CPU && TOCHA_CUDA(0) - 1 == 0, "a host's devices are ours, plus 1");

static void give_back(const tc_lender *lender) {
  if (lender && lender->release) lender->release(lender->context);
}

void tc_host_open(tc_frame *f, lua_State *L, const char *op, int flags, tc_lender *lender) {
  bool has_room = lua_checkstack(L, LUA_MINSTACK);
  tc_module *module = has_room ? tc_find_module(L) : NULL;
  if (!module) {
    give_back(lender);
    lua_settop(L, 0);
    luaL_error(L, "%s: %s", op,
               has_room ? "tocha is not in this Lua state; call tocha_open on it" : "not enough memory");
    abort();
  }
  tc_frame_open(f, L, module, op, false);
  f->takes_complex = true;
  int unknown = flags & ~(TOCHA_READ_ONLY | TOCHA_STRIDED | TOCHA_NO_WAIT);
  if (unknown) tc_fail(&f->call, "0x%x is not a flag of tocha.h", (unsigned)unknown);
}

void tc_host_wrap(tc_frame *f, const tc_host_memory *memory, tc_lender *lender) {
  if (f->module->closed) tc_fail(&f->call, "the Lua state is closing, and would never release the memory");
  if (!f->call.failed) tc_return(f, tc_borrow(&f->call, memory, lender));
  give_back(lender);
  tc_frame_close(f, 1);
}

tc_tensor *tc_host_tensor(tc_frame *f, int index) {
  char name[32] = "the value";
  if (index > 0 && !tc_to_handle(f->L, index)) snprintf(name, sizeof name, "argument %d", index);
  bool found = !f->call.failed && tc_read_tensor(f, lua_absindex(f->L, index), name, &f->arg[0]);
  return found ? f->arg[0].tensor : NULL;
}

bool tc_host_expose(tc_call *c, tc_tensor *t, int flags) {
  if (!tc_check_address_may_leave(c, t->device)) return false;
  if (!tc_reveal_layout(c, t, !tc_in_finalizer(((tc_frame *)c)->L)) || !tc_before_write(c, t)) return false;
  if (t->device != TC_CPU && !tc_gpu_stop_postponing(c)) return false;
  tc_storage_expose(t->storage);
  tc_report_waits(c);
  return !c->failed && (t->device == TC_CPU || flags & TOCHA_NO_WAIT || tc_gpu_synchronize(c, t->device));
}

static tc_dtype read_dtype(tc_call *c, int dtype) {
  for (tc_dtype d = 0; d < TC_DTYPE_COUNT; d++)
    if (tc_dtypes[d].host == dtype) return d;
  tc_fail(c, "%d is not a dtype of tocha.h, such as TOCHA_FLOAT32", dtype);
  return TC_NO_DTYPE;
}

static tc_device read_device(tc_call *c, int device) {
  if (device >= TOCHA_CPU) return device - 1;
  tc_fail(c, "%d is neither TOCHA_CPU nor a TOCHA_CUDA(ordinal)", device);
  return TC_NO_DEVICE;
}

static tocha_view view_of(const tc_tensor *t, int flags) {
  tocha_view view = {.data = tc_data(t), .dtype = tc_dtypes[t->dtype].host, .device = t->device + 1, .ndim = t->ndim};
  view.flags = (flags & ~TOCHA_STRIDED) | (tc_is_contiguous(t) ? 0 : TOCHA_STRIDED);
  memcpy(view.shape, t->shape, (size_t)t->ndim * sizeof(int64_t));
  memcpy(view.strides, t->stride, (size_t)t->ndim * sizeof(int64_t));
  return view;
}

static int is_tensor(lua_State *L, int index) {
  const tc_handle *handle = tc_to_handle(L, index);
  return handle && handle->tensor;
}

static bool check_kind(tc_call *c, const tc_tensor *t, int dtype, int device) {
  tc_dtype wanted = dtype == TOCHA_ANY ? t->dtype : read_dtype(c, dtype);
  tc_device place = device == TOCHA_ANY ? t->device : read_device(c, device);
  if (c->failed) return false;
  return (wanted == t->dtype && place == t->device) ||
         tc_fail(c, "needs %s on %s, not %s on %s; convert it with :to", tc_dtype_name(wanted), tc_device_text(place).s,
                 tc_dtype_name(t->dtype), tc_device_text(t->device).s);
}

static bool check_host_write(tc_call *c, const tc_tensor *t) {
  if (tc_is_recorded(c, t) || (t->base && tc_is_recorded(c, t->base)))
    return tc_fail(c, "cannot record a write from C to a tensor that requires grad; :detach() it");
  return tc_check_writable(c, t);
}

static bool check_contiguous(tc_frame *f, tc_tensor *t) {
  if (!tc_reveal_as_contiguous(&f->call, t, !tc_in_finalizer(f->L))) return false;
  return tc_is_contiguous(t) ||
         tc_fail(&f->call, "needs a contiguous tensor, not shape %s with strides %s; use :contiguous()",
                 tc_shape_text(t).s, tc_sizes_text(t->ndim, t->stride).s);
}

/* A finalizer that ran meanwhile may have freed the handle, and then the memory would go when the frame closes. */
static bool check_still_there(tc_frame *f, int index, const tc_tensor *t) {
  return tc_to_handle(f->L, index)->tensor == t || tc_fail(&f->call, "a finalizer freed the tensor during the call");
}

static tocha_view check(lua_State *L, int index, int dtype, int device, int flags) {
  tc_frame f;
  tc_host_open(&f, L, "tocha->check", flags, NULL);
  tc_call *c = &f.call;
  tc_tensor *t = tc_host_tensor(&f, index);
  bool writes = !(flags & TOCHA_READ_ONLY);
  tocha_view view = {0};
  if (t && check_kind(c, t, dtype, device) && (!writes || check_host_write(c, t)) &&
      (flags & TOCHA_STRIDED || check_contiguous(&f, t)) && tc_host_expose(c, t, flags) &&
      check_still_there(&f, index, t)) {
    t->storage->version += writes;
    view = view_of(t, flags);
  }
  tc_frame_close(&f, 0);
  return view;
}

/* New GPU memory needs the wait too: work that is still queued may be using the block for its last tensor. */
static tocha_view push(lua_State *L, int dtype, int device, int ndim, const int64_t *shape, int flags) {
  tc_frame f;
  tc_host_open(&f, L, "tocha->push", flags, NULL);
  tc_call *c = &f.call;
  tc_dtype type = read_dtype(c, dtype);
  tc_device place = read_device(c, device);
  tc_tensor *t = !c->failed && tc_check_rank(c, ndim, shape) ? tc_empty(c, ndim, shape, type, place) : NULL;
  tocha_view view = {0};
  if (t && tc_host_expose(c, t, flags) && tc_return(&f, t)) view = view_of(t, flags);
  tc_frame_close(&f, 1);
  return view;
}

/* Strides that were set and would be ignored are surely a mistake. */
static bool check_unstrided(tc_call *c, const tocha_view *view) {
  int64_t numel = tc_check_rank(c, view->ndim, view->shape) ? tc_count_elements(c, view->ndim, view->shape) : -1;
  int64_t contiguous = 1;
  bool unset = true, agree = true;
  for (int d = view->ndim - 1; numel > 0 && d >= 0; d--) {
    unset &= view->strides[d] == 0;
    agree &= view->shape[d] == 1 || view->strides[d] == contiguous;
    contiguous *= view->shape[d];
  }
  return unset || agree ||
         tc_fail(c, "strides %s are not contiguous, so the flags need TOCHA_STRIDED",
                 tc_sizes_text(view->ndim, view->strides).s);
}

static void wrap(lua_State *L, const tocha_view *view, void (*release)(void *context), void *context) {
  tc_lender lender = {release, context};
  tc_frame f;
  tc_host_open(&f, L, "tocha->wrap", view->flags, &lender);
  tc_host_memory memory = {.data = view->data,
                           .dtype = read_dtype(&f.call, view->dtype),
                           .device = read_device(&f.call, view->device),
                           .ndim = view->ndim,
                           .shape = view->shape,
                           .stride = view->flags & TOCHA_STRIDED ? view->strides : NULL,
                           .read_only = view->flags & TOCHA_READ_ONLY,
                           .waits = !(view->flags & TOCHA_NO_WAIT)};
  if (!memory.stride) check_unstrided(&f.call, view);
  tc_host_wrap(&f, &memory, &lender);
}

static tocha_hold *hold(lua_State *L, int index) {
  tc_frame f;
  tc_host_open(&f, L, "tocha->hold", 0, NULL);
  tc_tensor *t = tc_host_tensor(&f, index);
  tc_storage *held = t && tc_host_expose(&f.call, t, TOCHA_NO_WAIT) ? tc_storage_hold(t->storage) : NULL;
  tc_frame_close(&f, 0);
  return (tocha_hold *)held;
}

static void let_go(tocha_hold *held) {
  if (held) tc_storage_let_go((tc_storage *)held);
}

void tc_open_host(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const tocha_api api = {.version = TOCHA_API_VERSION,
                                .is_tensor = is_tensor,
                                .check = check,
                                .push = push,
                                .wrap = wrap,
                                .hold = hold,
                                .let_go = let_go,
                                .from_dlpack = tc_from_dlpack,
                                .from_legacy_dlpack = tc_from_legacy_dlpack,
                                .to_dlpack = tc_to_dlpack,
                                .to_legacy_dlpack = tc_to_legacy_dlpack};
  (void)module, (void)tables;
  lua_pushlightuserdata(L, (void *)&api);
  lua_setfield(L, LUA_REGISTRYINDEX, TOCHA_API_KEY);
}
