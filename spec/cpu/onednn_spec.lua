-- Which of oneDNN's kernels are taken. The real library runs, and a wrapper changes the name that it gives them.
local compiler = require "spec.host.compiler"
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

local WRAPPER = [[
  #define _GNU_SOURCE
  #include <dlfcn.h>
  #include <dnnl.h>
  #include <stdlib.h>
  #include <string.h>
  #define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
  void *dlopen(const char *file, int mode) {
    return REAL(dlopen)(file && strstr(file, "libdnnl") ? getenv("WRAPPER") : file, mode);
  }
  dnnl_status_t dnnl_primitive_desc_query(const_dnnl_primitive_desc_t of, dnnl_query_t what, int index, void *answer) {
    if (what != dnnl_query_impl_info_str) return REAL(dnnl_primitive_desc_query)(of, what, index, answer);
    *(const char **)answer = getenv("KERNEL");
    return dnnl_success;
  }
]]

helpers.provided(
  support.compiles("#include <dnnl.h>"),
  "they need a compiler, and oneDNN's headers",
  "oneDNN",
  function()
    local scratch = require("spec.support.scratch")()

    it("is used for its tuned kernels, and not for its reference loops under any name", function()
      local wrapper = scratch.folder .. "/wrapper.so"
      compiler.run("cc -shared -fPIC -o %s %s -Wl,--no-as-needed -ldnnl", wrapper, scratch.write("wrapper.c", WRAPPER))
      local source = [[
      local tocha = require "tocha"
      assert(tocha.nn.functional.conv2d(tocha.ones(4, 3, 32, 32), tocha.ones(16, 3, 3, 3)):eq(27):all())]]
      for kernel, is_used in pairs {
        ["jit:sve_512"] = true,
        ["gemm:acl"] = true,
        ["gemm:ref"] = false,
        ["ref:any"] = false,
      } do
        local log = helpers.output_of(source, {
          LD_PRELOAD = (os.getenv("LD_PRELOAD") or "") .. " " .. wrapper,
          WRAPPER = wrapper,
          KERNEL = kernel,
          ONEDNN_VERBOSE = 1,
          TOCHA_ONEDNN = false,
        })
        assert.equal(is_used, log:find("exec,cpu,convolution") ~= nil, kernel)
      end
    end)
  end
)
