local compiler = require "spec.host.compiler"
local helpers = require "spec.support.helpers"
local shell = require "spec.cuda.support"

local STRICT = " -Wall -Wextra -Wshadow -Wconversion -pedantic -Werror -Isrc "

compiler.describe("tocha.h", function()
  local scratch = require("spec.support.scratch")()

  it("compiles alone as C99 and as C++, and beside dlpack.h in either order", function()
    local ours, theirs = "#include <tocha.h>\n", "#include <dlpack/dlpack.h>\n"
    local use = "DLManagedTensor *first(lua_State *L) { return tocha_open(L)->to_legacy_dlpack(L, 1, 0); }\n"
    for _, source in ipairs { ours, ours .. theirs .. use, theirs .. ours .. use } do
      for _, language in ipairs { "cc -std=c99 -x c", "c++ -std=c++11 -x c++" } do
        assert.equal("", compiler.run(language .. STRICT .. "-fsyntax-only %s", scratch.write("use.c", source)))
      end
    end
  end)

  it("serves a C++ module, whose symbols are Lua's alone", function()
    local source = scratch.write(
      "module.cpp",
      [[
      #include <tocha.h>
      #include <vector>
      extern "C" int luaopen_module(lua_State *L) {
        auto *values = new std::vector<double>{1.5, 2.5};
        tocha_view view = {values->data(), TOCHA_FLOAT64, TOCHA_CPU, 0, 1, {2}, {}};
        tocha_open(L)->wrap(L, &view, [](void *v) { delete static_cast<std::vector<double> *>(v); }, values);
        return 1;
      }]]
    )
    local module = scratch.folder .. "/module.so"
    compiler.run("c++ -std=c++11 -shared -fPIC" .. STRICT .. "-o %s %s", module, source)
    assert.not_matches("tocha", shell.shell("nm -D --undefined-only %s", module))
    local output =
      helpers.output_of(("KEPT = package.loadlib(%q, 'luaopen_module')(); print(KEPT:sum():item())"):format(module))
    assert.equal("4.0\n", output)
  end)

  it("works as the manual's example says", function()
    local source = shell.read("docs/topics/embedding.md"):match("```c\n(.-)```"):gsub("static ", "")
    local module = scratch.folder .. "/halve.so"
    compiler.run("cc -std=c99 -shared -fPIC" .. STRICT .. "-o %s %s", module, scratch.write("halve.c", source))
    helpers.same({ { 0.5, 1.5 } }, package.loadlib(module, "halve")(require("tocha").tensor { { 1.0, 3.0 } }))
  end)

  it("refuses a tocha that is older than the header", function()
    scratch.write("tocha.h", (shell.read("src/tocha.h"):gsub("VERSION %d+", "VERSION 999")))
    local module = scratch.folder .. "/later.so"
    compiler.run("cc -shared -fPIC -I%s -o %s spec/support/embedder.c", scratch.folder, module)
    helpers.fails(package.loadlib(module, "luaopen_spec_embedder"), "needs version 999", "update tocha")
  end)
end)

compiler.describe("examples/embed", function()
  local scratch = require("spec.support.scratch")()

  local function run(script)
    local variables = ("LUA_PATH_5_4=%s LUA_CPATH_5_4=%s"):format(
      helpers.quote(package.path),
      helpers.quote(package.cpath)
    )
    local pipe =
      assert(io.popen(("%s %s/embed %s 2>&1"):format(variables, helpers.quote(scratch.folder), helpers.quote(script))))
    return pipe:read("a"), select(3, pipe:close())
  end

  lazy_setup(function()
    local flags = 'CC=cc CFLAGS="-Wall -Wextra -pedantic -Werror" LDFLAGS='
    shell.shell('MAKEFLAGS= make -C %s -f "$PWD/examples/embed/Makefile" ' .. flags, scratch.folder)
  end)

  it("draws the outline of its ellipse", function()
    local output, status = run("examples/embed/edges.lua")
    local rows = {}
    for row in output:gmatch("([.+#]+)\n") do
      rows[#rows + 1] = row
    end
    assert.same({ 0, 16 }, { status, #rows }, output)
    assert.equal(".....+#+" .. ("."):rep(32) .. "+#+.....", rows[8])
    assert.equal(1, select(2, output:gsub("the image was released", "")))
  end)

  it("reports a script's mistake, and has its image back", function()
    for source, text in pairs {
      ["(...):zero_()"] = "read-only",
      ["return ..."] = "needs float32",
      ["return 1"] = "a tensor",
    } do
      local output, status = run(scratch.write("wrong.lua", source))
      assert.equal(1, status)
      assert.matches(text, output, 1, true)
      assert.matches("the image was released", output)
    end
  end)
end)
