/* tocha.io. */
#include "binding/frame.h"
#include "io/tensors/idx.h"

static int read_idx(tc_frame *f) { return tc_return(f, tc_read_idx(&f->call, f->arg[0].string)); }

static const tc_function functions[] = {
    {"read_idx", "path:string", read_idx, 0},
    {0},
};

void tc_open_io(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->io, 0);
}
