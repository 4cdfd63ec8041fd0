/* Files of tensors, and files that Lua code writes. */
#include "binding/api/api.h"
#include "binding/api/io/contents.h"
#include "binding/values/strings.h"
#include "io/file.h"
#include "io/tensors/formats.h"
#include "io/tensors/idx.h"

static int return_file(tc_frame *f, const char *path, const tc_load_options *options) {
  tc_contents contents = {0};
  tc_load(&f->call, path, options, &contents);
  int results = tc_return_contents(f, path, &contents);
  tc_contents_free(&contents);
  return results;
}

static int load(tc_frame *f) {
  enum { PATH, DEVICE, DTYPE, KEYS };
  tc_load_options options = {.device = tc_device_or(f, DEVICE, TC_CPU),
                             .float_dtype = tc_dtype_or(f, DTYPE, TC_NO_DTYPE)};
  if (tc_given(f, DTYPE) && !tc_is_float(options.float_dtype))
    return !!tc_fail_type(f, f->arg[DTYPE].index, "dtype", "a float dtype, for only floats are cast");
  if (tc_given(f, KEYS))
    options.keys = tc_read_strings(f, f->arg[KEYS].index, "keys", tc_read_kept_string, &options.key_count);
  return f->call.failed ? 0 : return_file(f, f->arg[PATH].string, &options);
}

static int list_tensors(tc_frame *f) {
  return return_file(f, f->arg[0].string,
                     &(tc_load_options){.device = TC_CPU, .float_dtype = TC_NO_DTYPE, .lists = true});
}

static int save(tc_frame *f) {
  tc_contents contents = {0};
  if (tc_read_contents(f, f->arg[0].index, f->arg[1].string, &contents))
    tc_save(&f->call, f->arg[1].string, &contents, f->arg[2].flag);
  tc_contents_free(&contents);
  return 0;
}

static int write_file(tc_frame *f) {
  size_t length = 0;
  if (lua_type(f->L, f->arg[1].index) != LUA_TSTRING) return !!tc_fail_type(f, f->arg[1].index, "bytes", "a string");
  const char *bytes = lua_tolstring(f->L, f->arg[1].index, &length);
  tc_write_file(&f->call, f->arg[0].string, bytes, length);
  return 0;
}

static const tc_function functions[] = {
    {"load", "path:string | device:device? dtype:dtype? keys:any? -> value", load, 0},
    {"save", "_value:data path:string | compress:boolean? @complex -> nothing", save, 0},
    {0},
};

static const tc_function private_functions[] = {{"write_file", "_path:string _bytes:any -> nothing", write_file, 0},
                                                {"list_tensors", "_path:string -> value", list_tensors, 0},
                                                {0}};

static int read_idx(tc_frame *f) { return tc_return(f, tc_read_idx(&f->call, f->arg[0].string)); }

static const tc_function readers[] = {{"read_idx", "path:string", read_idx, 0}, {0}};

tc_exports tc_files_api = {{functions, TC_IN_TOCHA}, {private_functions, TC_IN_CORE}, {readers, TC_IN_IO}, {0}};
