-- Each program runs in a child, with an empty kernel cache, so that its launches are postponed.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

-- A process compiles its first kernel at once.
local PRELUDE = [[
  local tocha = require "tocha"
  tocha.set_default_device("cuda")
  local x = tocha.tensor { { 1.0, 2 }, { 3, 4 } } + 1
]]

local function cold(source, environment)
  local folder <close> = support.folder()
  environment = environment or {}
  environment.TOCHA_CACHE_DIR = folder.path
  environment.TOCHA_COMPILE_THREADS = environment.TOCHA_COMPILE_THREADS or "3"
  return helpers.output_of(PRELUDE .. source, environment), #support.files(folder.path)
end

helpers.with_gpus(1, "while kernels are compiled side by side", function()
  it("launches, products and copies keep their order, and freed memory is used again", function()
    local output = cold [[
      local doubled = x * 2
      local product = doubled:matmul(x)
      doubled:free()
      local biased = tocha.nn.functional.linear(product:neg(), x, x[1])
      x:copy_(tocha.tensor({ 5.0, 6 }, { device = "cpu" }))
      tocha.cuda.empty_cache()
      print(table.concat((biased - x):long():flatten():totable(), " "))
    ]]
    assert.equal("-193 -341 -337 -597\n", output)
  end)

  it(
    "a program may exit, and its kernels reach the cache",
    function() assert.same({ "", 3 }, { cold "x:neg():abs(); os.exit(0)" }) end
  )

  it("a failed check is reported at a wait, or at the program's end", function()
    local failure = "local y = x:long() // (x * 0):long(); "
    assert.matches("^false\t.*floor_divide: integer division by zero", (cold(failure .. "print(pcall(y.cpu, y))")))
    for _, ending in ipairs { "", "os.exit(0)" } do
      assert.matches("^tocha: floor_divide: integer division by zero[^\n]*\n$", (cold(failure .. ending)))
    end
  end)

  it("a forked child may exit, and its parent goes on", function()
    local output = cold [[
      x:neg_():add_(10)
      print(require("spec.host").in_fork(function() os.exit(7, true) end), x:sum():item())
    ]]
    assert.equal("7\t26.0\n", output)
  end)

  it("a graph is captured after the work that came before it", function()
    local output = cold [[
      x:neg_()
      local step = tocha.cuda.graphed(function() return x:mul_(2):abs():sum() end)
      print(step():item(), step():item(), step():item(), step():item(), step():item())
    ]]
    assert.equal("28.0\t56.0\t112.0\t224.0\t448.0\n", output)
  end)

  it("an allocation that fails loses no work", function()
    local output = cold [[
      x:neg_()
      print(pcall(tocha.empty, 1 << 44), x:abs():sum():item(), x:sum():item())
    ]]
    assert.equal("false\t14.0\t-14.0\n", output)
  end)
end)

helpers.with_standin("while kernels are compiled side by side", function()
  -- Unlike the counters, was_called starts no postponed work.
  local WATCH =
    'local standin = require "standin"; local function has_run() return standin.was_called("cublasGemmEx") end '

  it("the program runs on past a product, until it waits", function()
    local source = "local y = x:neg():matmul(x); print(has_run()); y:cpu(); print(has_run())"
    assert.equal("false\ntrue\n", (cold(WATCH .. source)))
    assert.equal("true\ntrue\n", (cold(WATCH .. source, { TOCHA_COMPILE_THREADS = "0" })))
  end)

  it("nothing stays postponed once other code has an address", function()
    local source = [[
      local y = x:neg():matmul(x)
      y:data_ptr()
      print(has_run())
      local before = standin.pending()
      y:neg_():abs_()
      print(standin.pending() - before)
    ]]
    assert.equal("true\n2\n", (cold(WATCH .. source)))
  end)

  it("a postponed product that cuBLASLt refuses goes to cuBLAS", function()
    local output = cold(WATCH .. [[
      local rows, bias = tocha.arange(1, 11):float():view(5, 2), tocha.tensor { 100.0, 200 }
      standin.fail("cublasLtMatmul", 15)
      local y = tocha.nn.functional.linear(rows:neg(), x, bias)
      print(has_run(), table.concat(y:long():flatten():totable(), " "), has_run())
    ]])
    assert.equal("false\t92 186 82 168 72 150 62 132 52 114\ttrue\n", output)
  end)

  it("a kernel that cannot be loaded fails each later use, and loses no work", function()
    local output = cold(
      [[
      require("standin").fail("cuModuleLoadData", 999, 0, 2)
      x:neg_():add_(10)
      for _ = 1, 2 do
        local _, message = pcall(x.cpu, x)
        print(message:match("an earlier neg_ cannot be started.*CUDA_ERROR_UNKNOWN") ~= nil)
      end
      print(table.concat(x:flatten():totable(), " "))
    ]],
      { STANDIN_QUIET = "1" }
    )
    assert.equal("true\ntrue\n8.0 7.0 6.0 5.0\n", output)
  end)
end)
