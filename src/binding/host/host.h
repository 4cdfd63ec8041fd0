/* What the functions of tocha.h share. Each is called from a host's C, on its stack, and none is a Lua function. */
#pragma once

#include "binding/frame.h"
#include "binding/host/host_memory.h"
#include "tocha.h"

/* Opens a frame, and fails it for flags that are not known. Where none can be opened, it raises an error, after the
   lender (which may be NULL) has had its memory back. */
void tc_host_open(tc_frame *f, lua_State *L, const char *op, int flags, tc_lender *lender);

/* Pushes a tensor over the memory unless the frame has failed, and closes the frame. */
void tc_host_wrap(tc_frame *f, const tc_host_memory *memory, tc_lender *lender);

/* The tensor at any acceptable index, held by the call. */
tc_tensor *tc_host_tensor(tc_frame *f, int index);

/* Makes a tensor's memory ready for the host: it never moves again, and tocha's work on it is done or ordered. */
bool tc_host_expose(tc_call *c, tc_tensor *t, int flags);

void tc_from_dlpack(lua_State *L, struct DLManagedTensorVersioned *tensor, int flags);
void tc_from_legacy_dlpack(lua_State *L, struct DLManagedTensor *tensor, int flags);
struct DLManagedTensorVersioned *tc_to_dlpack(lua_State *L, int index, int flags);
struct DLManagedTensor *tc_to_legacy_dlpack(lua_State *L, int index, int flags);
