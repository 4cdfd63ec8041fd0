local support = require "spec.cuda.support"

-- What tools/check-includes says of a tree in which each file includes one other.
local function check(includes)
  local folder <close> = support.folder()
  support.shell("mkdir %s/src %s/cuda", folder.path, folder.path)
  for file, included in pairs(includes) do
    local path = folder.path .. "/" .. file
    support.shell("mkdir -p $(dirname %s)", path)
    support.write(path, ('#include "%s"\n'):format(included))
  end
  return select(2, pcall(support.shell, "tools/check-includes %s", folder.path))
end

describe("the check of includes", function()
  it(
    "passes those that point down the layers, and a file's own header",
    function()
      assert.equal(
        "",
        check { ["src/ops/a.c"] = "ops/a.h", ["src/ops/a.h"] = "core/b.h", ["cuda/c.c"] = "backend/d.h" }
      )
    end
  )

  it("names one that points up, into a backend, or out of one", function()
    assert.matches("core/b must not include ops/a", check { ["src/core/b.c"] = "ops/a.h" })
    assert.matches("io/b must not include cpu/a", check { ["src/io/b.c"] = "cpu/a.h" })
    assert.matches("cuda/b must not include autograd/a", check { ["cuda/b.c"] = "autograd/a.h" })
  end)

  it(
    "names the modules of a circle",
    function() assert.matches("loop.*ops/a", check { ["src/ops/a.c"] = "ops/b.h", ["src/ops/b.c"] = "ops/a.h" }) end
  )
end)
