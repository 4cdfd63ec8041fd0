local helpers = require "spec.support.helpers"
local tocha = require "tocha"

helpers.with_gpus(1, "a process that uses a GPU", function(gpu)
  local cuda_host, host = require "spec.cuda_host", require "spec.host"

  it("has children that refuse the GPU, free its tensors and compute on the CPU", function()
    local x = tocha.ones(3, { device = gpu })
    local status = host.in_fork(function()
      local available, reason = tocha.cuda.is_available()
      assert(not available and reason:find("forked"), reason)
      for _, use in ipairs { x.cpu, x.sum, x.zero_, function() return tocha.ones(1):to(gpu) end } do
        helpers.fails(function() use(x) end, "CUDA", "forked")
      end
      x:free()
      collectgarbage()
      tocha.cuda.empty_cache()
      assert(tocha.ones(3):sum():item() == 3)
    end)
    assert.same({ 0, 3 }, { status, x:sum():item() })
  end)

  it("may be a child that was forked before CUDA started", function()
    local source = [[
      local tocha = require "tocha"
      local function use() assert(tocha.ones(3, {device = "cuda"}):sum():item() == 3) end
      print(require("spec.host").in_fork(use))
      use()]]
    assert.equal("0\n", helpers.output_of(source))
  end)

  it("exits quietly with tensors alive, work queued and a check unread", function()
    local source = [[X = require("tocha").tensor({1, 2}, {device = "cuda"}); Y = X // X; ]]
    for _, ending in ipairs { "", "os.exit(0)", "os.exit(0, true)" } do
      assert.equal("", helpers.output_of(source .. ending))
    end
  end)

  it(
    "exits with its own status after a check that failed, and reports that once, whether or not it closes its state",
    function()
      local source = [[X = require("tocha").tensor({1, 0}, {device = "cuda"}); Y = X // X; ]]
      for _, ending in ipairs { "", "os.exit(0, true)", "os.exit(0)" } do
        assert.matches("^tocha: floor_divide: integer division by zero[^\n]*\n$", helpers.output_of(source .. ending))
      end
      assert.equal(7, select(2, helpers.run_lua(source .. "os.exit(7)")))
    end
  )

  it("keeps the context that it had, or none", function()
    local source = [[
      local tocha, cuda_host = require "tocha", require "spec.cuda_host"
      local function work()
        local x = tocha.tensor{{1, 2}, {3, 4}}:cuda(0):cuda(tocha.cuda.device_count() - 1):float()
        assert(x:matmul(x):sum():item() == 54)
        assert(not pcall(tocha.empty, 1 << 44, {device = "cuda"}))
        tocha.cuda.synchronize()
      end
      work()
      assert(cuda_host.current_context() == nil)
      cuda_host.create_context(0)
      local own = assert(cuda_host.current_context())
      work()
      print(cuda_host.current_context() == own)]]
    assert.equal("true\n", helpers.output_of(source))
  end)

  it("can start and use it from two threads at once, each with its own errors", function()
    local source = [=[
      local work = [[
        local tocha = require "tocha"
        local divisor, total, failures = %d, 0, 0
        for i = 1, 150 do
          local x = tocha.full({i, 2}, 6, {device = "cuda"})
          local quotient = (x // tocha.full({1}, divisor, {device = "cuda"})):float()
          if not pcall(tocha.cuda.synchronize) then failures = failures + 1 end
          total = total + x:float().T:matmul(x:float()):sum():item() + (divisor > 0 and quotient:sum():item() or 0)
          if i %% 10 == 0 then collectgarbage(); tocha.cuda.empty_cache() end
        end
        return failures .. " " .. total]]
      print(require("spec.cuda_host").in_two_threads(work:format(0), work:format(3)))]=]
    local rows = 150 * 151 // 2
    assert.equal(("150 %d.0\t0 %d.0\n"):format(144 * rows, 148 * rows), helpers.output_of(source))
  end)

  it("can hand the GPU to threads that come and go", function()
    local source = ("return require('tocha').ones(5, {device = %q}):sum():item()"):format(gpu)
    assert.same({ "5.0", "5.0" }, { cuda_host.in_two_threads(source, source) })
  end)
end)
