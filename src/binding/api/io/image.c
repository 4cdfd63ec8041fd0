/* Images, and the listing that data.ImageFolder finds them with. */
#include "io/image/image.h"
#include "binding/api/api.h"
#include "io/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
  const char *path;
  struct dirent **entries;
  int count;
} listing;

/* A sequence of names, and a table that gives each folder among them its device and inode. A link counts as what it
   leads to, and a broken one as a file, so that reading it says what is wrong. */
static int push_listing(lua_State *L) {
  const listing *list = lua_touserdata(L, 1);
  lua_newtable(L);
  lua_newtable(L);
  for (int i = 0; i < list->count; i++) {
    const char *name = list->entries[i]->d_name;
    lua_pushstring(L, name);
    lua_rawseti(L, -3, i + 1);
    if (list->entries[i]->d_type == DT_REG) continue;
    struct stat status;
    bool is_folder = stat(lua_pushfstring(L, "%s/%s", list->path, name), &status) == 0 && S_ISDIR(status.st_mode);
    lua_pop(L, 1);
    if (!is_folder) continue;
    lua_pushfstring(L, "%I:%I", (lua_Integer)status.st_dev, (lua_Integer)status.st_ino);
    lua_setfield(L, -2, name);
  }
  return 2;
}

static int is_listed(const struct dirent *entry) { return entry->d_name[0] != '.' || !entry->d_name[1]; }
static int by_name(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

/* "." and all that is not hidden, sorted by bytes. */
static int list_folder(tc_frame *f) {
  listing list = {.path = f->arg[0].string};
  list.count = scandir(list.path, &list.entries, is_listed, by_name);
  if (list.count < 0) {
    tc_fail_file(&f->call, list.path, "%s", errno == ENOMEM ? "out of memory" : strerror(errno));
    return 0;
  }
  int results = tc_protect(f, push_listing, &list);
  for (int i = 0; i < list.count; i++) free(list.entries[i]);
  free(list.entries);
  return results;
}

static int starts_as_image(tc_frame *f) {
  lua_pushboolean(f->L, tc_starts_as_image(&f->call, f->arg[0].string));
  return 1;
}

static const tc_function private_functions[] = {{"starts_as_image", "_path:string -> ...", starts_as_image, 0}, {0}};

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
