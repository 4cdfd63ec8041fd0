/* Images, and the listing that data.ImageFolder finds them with. */
#include "io/image/image.h"
#include "binding/read.h"
#include "io/folder.h"

#include <stdlib.h>

static int read_image(tc_frame *f) {
  static const char *const names[] = {"rgb", "gray", "rgba", NULL};
  static const int channels[] = {3, 1, 4};
  int mode = tc_choice(f, 1, "mode", names);
  tc_dtype dtype = tc_dtype_or(f, 2, TC_NO_DTYPE);
  return mode < 0 ? 0 : tc_return(f, tc_read_image(&f->call, f->arg[0].string, channels[mode], dtype));
}

static int write_image(tc_frame *f) {
  tc_write_image(&f->call, f->arg[0].tensor, f->arg[1].string);
  return 0;
}

typedef struct listing {
  tc_entry *entries;
  size_t count;
} listing;

/* A sequence of names, and a table that gives each folder among them its identity. */
static int push_listing(lua_State *L) {
  const listing *list = lua_touserdata(L, 1);
  lua_newtable(L);
  lua_newtable(L);
  for (size_t i = 0; i < list->count; i++) {
    const tc_entry *entry = &list->entries[i];
    lua_pushstring(L, entry->name);
    lua_rawseti(L, -3, (lua_Integer)i + 1);
    if (!entry->is_folder) continue;
    lua_pushfstring(L, "%I:%I", (lua_Integer)entry->device, (lua_Integer)entry->inode);
    lua_setfield(L, -2, entry->name);
  }
  return 2;
}

static int list_folder(tc_frame *f) {
  listing list;
  tc_list_folder(&f->call, f->arg[0].string, &list.entries, &list.count);
  int results = tc_protect(f, push_listing, &list);
  free(list.entries);
  return results;
}

static int starts_as_image(tc_frame *f) {
  lua_pushboolean(f->L, tc_starts_as_image(&f->call, f->arg[0].string));
  return 1;
}

static const tc_function private_functions[] = {
    {"starts_as_image", "_path:string -> ...", starts_as_image, 0},
    {0},
};

static const tc_function functions[] = {
    {"read_image", "path:string mode:string? | dtype:dtype?", read_image, 0},
    {"write_image", "input:tensor path:string -> ...", write_image, 0},
    {0},
};

/* It has one caller, whose name its errors bear. */
static const tc_function listing_function = {"ImageFolder", "root:string -> ...", list_folder, 0};

void tc_open_images(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->io, 0);
  tc_register(L, module, private_functions, tables->core, 0);
  tc_push_function(L, module, &listing_function);
  lua_setfield(L, tables->core, "list_folder");
}
