/* Images, the listing that data.ImageFolder finds them with, and the queue that decodes them ahead of a loader. */
#include "io/image/image.h"
#include "binding/api/api.h"
#include "io/file.h"
#include "io/image/queue.h"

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

#define QUEUE_METATABLE "tocha.ImageQueue"

static int push_queue(lua_State *L) {
  *(tc_image_queue **)lua_newuserdatauv(L, sizeof(tc_image_queue *), 0) = NULL;
  luaL_setmetatable(L, QUEUE_METATABLE);
  return 1;
}

static int image_queue(tc_frame *f) {
  enum { THREADS, CAPACITY, DTYPE };
  if (!tc_protect(f, push_queue, NULL)) return 0;
  tc_image_queue **queue = lua_touserdata(f->L, -1);
  *queue = tc_image_queue_new(&f->call, f->arg[THREADS].integer, f->arg[CAPACITY].integer,
                              tc_dtype_or(f, DTYPE, TC_NO_DTYPE));
  return 1;
}

static int close_queue(lua_State *L) {
  tc_image_queue **queue = luaL_testudata(L, 1, QUEUE_METATABLE);
  if (!queue) return 0;
  tc_image_queue_free(*queue);
  *queue = NULL;
  return 0;
}

/* Image `number` of those at `paths`, or nothing if the caller must read it. Numbers must grow from call to call. */
static int take_image(tc_frame *f) {
  enum { QUEUE, PATHS, NUMBER };
  tc_image_queue **queue = luaL_testudata(f->L, f->arg[QUEUE].index, QUEUE_METATABLE);
  if (!queue || !*queue || !lua_istable(f->L, f->arg[PATHS].index)) return 0;
  int64_t position = f->arg[NUMBER].integer;
  for (int64_t next; (next = tc_image_queue_wanted(*queue, position)) >= 0;) {
    size_t length = 0;
    bool is_string = lua_rawgeti(f->L, f->arg[PATHS].index, next + 1) == LUA_TSTRING;
    const char *path = is_string ? lua_tolstring(f->L, -1, &length) : NULL;
    if (path) tc_image_queue_add(*queue, strlen(path) == length ? path : "");
    lua_pop(f->L, 1);
    if (!path) break;
  }
  tc_tensor *image = tc_image_queue_take(&f->call, *queue, position);
  return image ? tc_return(f, image) : 0;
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

static const tc_function private_functions[] = {
    {"starts_as_image", "_path:string -> ...", starts_as_image, 0},
    {"image_queue", "_threads:integer _capacity:integer _dtype:dtype? -> queue", image_queue, 0},
    {"take_image", "_queue:any _paths:any _number:position", take_image, 0},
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
  luaL_newmetatable(L, QUEUE_METATABLE);
  TC_SET_FIELD(L, "__gc", cfunction, close_queue);
  TC_SET_FIELD(L, "__close", cfunction, close_queue);
  lua_pop(L, 1);
}
