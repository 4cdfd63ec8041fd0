-- Finding and judging the OpenBLAS of other systems, which spec/support/mock_openblas.c plays.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

describe("OpenBLAS", function()
  local scratch = require("spec.support.scratch")()
  local mock = assert(package.searchpath("spec.mock_openblas", package.cpath))
  local hider = assert(package.searchpath("spec.hide_library", package.cpath))
  local has_avx2 = tocha.info().instructions ~= "baseline"
  local folders = 0

  --- Runs the source with the mock on LD_LIBRARY_PATH, under each of the names.
  local function run(source, names, environment)
    folders = folders + 1
    local folder = ("%s/%d"):format(scratch.folder, folders)
    for _, name in ipairs(names) do
      local quoted = helpers.quote(folder)
      assert(os.execute(("mkdir -p %s && cp %s %s/%s"):format(quoted, helpers.quote(mock), quoted, name)))
    end
    environment.LD_LIBRARY_PATH, environment.OMP_NUM_THREADS = "/nowhere::" .. folder, 2
    environment.OPENBLAS_CORETYPE = environment.OPENBLAS_CORETYPE or false
    return helpers.output_of('local tocha = require "tocha"\n' .. source, environment)
  end

  local DESCRIBE = "print(tocha.info().blas)"
  local MULTIPLY = DESCRIBE .. " print(tocha.ones(520, 520):matmul(tocha.ones(520, 520)):eq(520):all())"
  local USUAL = { "libopenblas.so.0" }

  it(
    "on LD_LIBRARY_PATH comes before the system's, and multiplies large matrices",
    function()
      assert.matches("^OpenBLAS plain Future %S+/libopenblas.so.0\nsgemm on 2 threads\n", run(MULTIPLY, USUAL, {}))
    end
  )

  it("is found under Alpine's name, and Fedora's threaded builds come before its serial one", function()
    for _, names in ipairs {
      { "libopenblas.so.3" },
      { "libopenblasp.so.0", "libopenblas.so.0" },
      { "libopenblaso.so.0", "libopenblasp.so.0", "libopenblas.so.0" },
    } do
      assert.matches(names[1] .. "\n", run(DESCRIBE, names, {}), 1, true)
    end
  end)

  it("with one thread leaves products to tocha's threads", function()
    local output = run(MULTIPLY, USUAL, { MOCK_PARALLEL = 0 })
    assert.matches("^[^\n]*it has one thread[^\n]*\ntrue\n$", output)
  end)

  it("with 64-bit integers gives way to another", function()
    local output = run(MULTIPLY, USUAL, { MOCK_CONFIG = "USE64BITINT" })
    assert.matches("^OpenBLAS %d[^\n]*refused[^\n]*64%-bit integers[^\n]*\ntrue\n$", output)
  end)

  it("that is absent is named by linalg, and products still work", function()
    local preload = (os.getenv("LD_PRELOAD") or "") .. " " .. hider
    local source = MULTIPLY .. " print(pcall(tocha.linalg.inv, tocha.eye(3)))"
    local output = run(source, {}, { LD_PRELOAD = preload, HIDE_LIBRARY = "*libopenblas*" })
    assert.matches("^none[^\n]*\ntrue\nfalse[^\n]*needs OpenBLAS, and has none", output)
  end)

  it("with kernels for older instructions than tocha's does not multiply", function()
    for _, environment in ipairs {
      { MOCK_CORE = "PRESCOTT" },
      { MOCK_CORE = "Sandybridge" },
      { MOCK_CONFIG = "DYNAMIC_ARCH", OPENBLAS_CORETYPE = "Nehalem" },
    } do
      local expected = has_avx2 and "^[^\n]*for older processors[^\n]*\ntrue\n$" or "sgemm"
      assert.matches(expected, run(MULTIPLY, USUAL, environment))
    end
    assert.matches("sgemm", run(MULTIPLY, USUAL, { MOCK_CORE = "Prescott", TOCHA_CPU = "baseline" }))
    assert.matches("sgemm", run(MULTIPLY, USUAL, { MOCK_CORE = "Zen", TOCHA_CPU = "avx2" }))
  end)

  it("that does not know the processor is told which kernels to use, and the environment is left as it was", function()
    local environment = { MOCK_CORE = "Prescott", MOCK_CONFIG = "DYNAMIC_ARCH", TOCHA_CPU = "avx2" }
    local output = run(MULTIPLY .. ' assert(not os.getenv("OPENBLAS_CORETYPE"))', USUAL, environment)
    assert.matches((has_avx2 and "Haswell" or "Prescott") .. " %S+\nsgemm", output)
  end)
end)
