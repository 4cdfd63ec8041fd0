/* DLPack, in its versioned form (1.x) and its legacy one. Its structs are declared here so that a build needs no
   dlpack.h; the specs use the real header. */
#include "binding/host/host.h"
#include "ops/grad/record.h"

#include <stdlib.h>
#include <string.h>

enum { MAJOR = 1, MINOR = 0, IS_READ_ONLY = 1 };
enum { ON_CPU = 1, ON_CUDA = 2, PINNED = 3, MANAGED = 13 };

typedef struct description {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} description;

typedef struct DLManagedTensor {
  description tensor;
  void *context;
  void (*deleter)(struct DLManagedTensor *self);
} legacy;

typedef struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  description tensor;
} versioned;

static tc_dtype dtype_of(tc_call *c, const description *d) {
  tc_dtype dtype = tc_dtype_from_dlpack(d->code, d->bits);
  if (d->lanes == 1 && dtype != TC_NO_DTYPE) return dtype;
  tc_fail(c, "tocha has no dtype for DLPack's type code %d with %d bits and %d lanes", d->code, d->bits, d->lanes);
  return TC_NO_DTYPE;
}

static tc_device device_of(tc_call *c, const description *d) {
  if (d->device_type == ON_CPU || d->device_type == PINNED) return TC_CPU;
  if ((d->device_type == ON_CUDA || d->device_type == MANAGED) && d->device_id >= 0) return d->device_id;
  tc_fail(c, "device %d of DLPack's type %d is neither the CPU nor a CUDA GPU", d->device_id, d->device_type);
  return TC_NO_DEVICE;
}

static tc_host_memory memory_of(tc_call *c, const description *d, int flags) {
  return (tc_host_memory){.data = d->data ? (char *)d->data + d->byte_offset : NULL,
                          .dtype = dtype_of(c, d),
                          .device = device_of(c, d),
                          .ndim = d->ndim,
                          .shape = d->shape,
                          .stride = d->strides,
                          .read_only = flags & TOCHA_READ_ONLY,
                          .waits = !(flags & TOCHA_NO_WAIT)};
}

static void delete_versioned(void *tensor) { ((versioned *)tensor)->deleter(tensor); }
static void delete_legacy(void *tensor) { ((legacy *)tensor)->deleter(tensor); }

/* Of another major version, only the version and the deleter may be read. */
void tc_from_dlpack(lua_State *L, versioned *tensor, int flags) {
  tc_lender lender = {tensor && tensor->deleter ? delete_versioned : NULL, tensor};
  tc_host_memory memory = {0};
  tc_frame f;
  tc_host_open(&f, L, "tocha->from_dlpack", flags, &lender);
  if (!tensor)
    tc_fail(&f.call, "the tensor is NULL");
  else if (tensor->major != MAJOR)
    tc_fail(&f.call, "the tensor is of DLPack %u.%u, and tocha reads %d.x", tensor->major, tensor->minor, MAJOR);
  else
    memory = memory_of(&f.call, &tensor->tensor, flags | (tensor->flags & IS_READ_ONLY ? TOCHA_READ_ONLY : 0));
  tc_host_wrap(&f, &memory, &lender);
}

void tc_from_legacy_dlpack(lua_State *L, legacy *tensor, int flags) {
  tc_lender lender = {tensor && tensor->deleter ? delete_legacy : NULL, tensor};
  tc_host_memory memory = {0};
  tc_frame f;
  tc_host_open(&f, L, "tocha->from_legacy_dlpack", flags, &lender);
  if (tensor)
    memory = memory_of(&f.call, &tensor->tensor, flags);
  else
    tc_fail(&f.call, "the tensor is NULL");
  tc_host_wrap(&f, &memory, &lender);
}

/* It refers to nothing of the Lua state's, so any thread may delete it at any time. */
typedef struct exported {
  versioned versioned;
  legacy legacy;
  tc_storage *held;
  int64_t shape[TC_MAX_DIMS], strides[TC_MAX_DIMS];
} exported;

static void discard(exported *e) {
  tc_storage_let_go(e->held);
  free(e);
}

static void discard_versioned(versioned *self) { discard(self->context); }
static void discard_legacy(legacy *self) { discard(self->context); }

static void describe(exported *e, const tc_tensor *t, bool read_only) {
  memcpy(e->shape, t->shape, (size_t)t->ndim * sizeof(int64_t));
  memcpy(e->strides, t->stride, (size_t)t->ndim * sizeof(int64_t));
  description d = {.data = t->numel ? tc_data(t) : NULL,
                   .device_type = t->device == TC_CPU ? ON_CPU : ON_CUDA,
                   .device_id = t->device == TC_CPU ? 0 : t->device,
                   .ndim = t->ndim,
                   .code = (uint8_t)tc_dtypes[t->dtype].dlpack,
                   .bits = (uint8_t)(8 * tc_dtype_size(t->dtype)),
                   .lanes = 1,
                   .shape = e->shape,
                   .strides = e->strides};
  e->versioned = (versioned){MAJOR, MINOR, e, discard_versioned, read_only ? IS_READ_ONLY : 0, d};
  e->legacy = (legacy){d, e, discard_legacy};
  e->held = tc_storage_hold(t->storage);
}

static bool check_exportable(tc_call *c, const tc_tensor *t, int flags, bool is_legacy) {
  if (tc_requires_grad(t)) return tc_fail(c, "the tensor requires grad, which DLPack cannot carry; :detach() it");
  return !is_legacy || !t->storage->read_only || flags & TOCHA_READ_ONLY ||
         tc_fail(c, "the tensor is read-only, which legacy DLPack cannot say; :clone() it");
}

/* Nothing can fail once the memory is exposed and waited for, so closing the frame cannot raise with a hold taken. */
static exported *export_tensor(lua_State *L, const char *op, int index, int flags, bool is_legacy) {
  tc_frame f;
  tc_host_open(&f, L, op, flags, NULL);
  tc_call *c = &f.call;
  tc_tensor *t = tc_host_tensor(&f, index);
  bool ready = t && check_exportable(c, t, flags, is_legacy) && tc_host_expose(c, t, flags);
  exported *e = ready ? tc_malloc(c, sizeof *e) : NULL;
  if (e) describe(e, t, t->storage->read_only || flags & TOCHA_READ_ONLY);
  tc_frame_close(&f, 0);
  return e;
}

versioned *tc_to_dlpack(lua_State *L, int index, int flags) {
  return &export_tensor(L, "tocha->to_dlpack", index, flags, false)->versioned;
}

legacy *tc_to_legacy_dlpack(lua_State *L, int index, int flags) {
  return &export_tensor(L, "tocha->to_legacy_dlpack", index, flags, true)->legacy;
}
