-- Compiles C and C++ against Lua's headers.
local helpers = require "spec.support.helpers"
local shell = require "spec.cuda.support"

local compiler = {}

--- The flag that finds Lua's headers, if one is needed.
compiler.lua_headers = shell.shell("tools/dependencies lua-headers"):gsub("^(/[^\n]*)", "-isystem %1"):gsub("\n", "")

--- As `shell` of spec/cuda/support.lua, with that flag added.
function compiler.run(command, ...) return shell.shell(command .. " " .. compiler.lua_headers, ...) end

--- A machine that runs the specs from `make gpu-kit`'s archive may have no compiler, or not these headers.
compiler.is_there = shell.compiles("#include <lua.h>\n#include <dlpack/dlpack.h>")

--- Like `describe`, for specs that compile.
function compiler.describe(name, declare)
  helpers.provided(compiler.is_there, "they need a compiler, and the headers of Lua and DLPack", name, declare)
end

return compiler
