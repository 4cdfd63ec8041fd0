-- The specs of the interface again, through a module that was compiled against the first tocha.h.
local compiler = require "spec.host.compiler"
local shell = require "spec.cuda.support"

local function load_version_1()
  local folder <close> = shell.folder()
  local module = folder.path .. "/embedder.so"
  compiler.run("cc -shared -fPIC -Ispec/host/version1 -o %s spec/support/embedder.c", module)
  package.loaded["spec.embedder"] = assert(package.loadlib(module, "luaopen_spec_embedder"))()
end

compiler.describe("with version 1 of tocha.h,", function()
  if compiler.is_there then load_version_1() end
  it("the module is of that version", function() assert.equal(1, require("spec.embedder").API_VERSION) end)

  for _, name in ipairs { "interface", "dlpack", "cuda" } do
    describe(name .. ":", function() assert(loadfile(("spec/host/%s_spec.lua"):format(name), "t", _ENV))() end)
  end
end)
