local convolutions = require "spec.support.convolutions"
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional

local PRELUDE = [[
  local tocha, convolutions = require "tocha", require "spec.support.convolutions"
  local F = tocha.nn.functional
]]

-- Runs the recorded cases on one device.
local CASES = [[
  local cases = require("spec.support.family").cases("convolution")
  local recorded = require("spec.support.records").read("convolution")
  for _, check in ipairs(require "spec.support.checks") do
    for _, case in ipairs(cases) do
      local record = recorded[case:name()]
      local fault = record and check.applies(case, record, device) and check.fault(case, record, device)
      assert(not fault, case:name() .. ": " .. tostring(fault))
    end
  end
]]

describe("convolution on the CPU", function()
  for _, dtype in ipairs { "float32", "float64" } do
    it("agrees with a model in " .. dtype, function() convolutions.check_cpu(dtype) end)
  end

  it("agrees with the model and with PyTorch without oneDNN", function()
    local source = [[
      assert(tocha.info().onednn == "none (TOCHA_ONEDNN is 0)")
      convolutions.check_cpu("float32")
      assert(not io.open("/proc/self/maps"):read("a"):find("libdnnl"))
      local device = "cpu"
    ]]
    helpers.output_of(PRELUDE .. source .. CASES, { TOCHA_ONEDNN = "0" })
  end)

  for _, instructions in ipairs { "baseline", "avx2" } do
    it("agrees with the model when limited to " .. instructions, function()
      local source = [[
        convolutions.check_random(6, 32, 70, "float32", "cpu")
        convolutions.check_tiled("float32")
        convolutions.check_thin("float32")
      ]]
      helpers.output_of(PRELUDE .. source, { TOCHA_CPU = instructions, TOCHA_ONEDNN = "0" })
    end)
  end

  it("gives the same bits on any number of threads where it uses its own kernels", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    local x, w
    local function bytes(count)
      tocha.set_num_threads(count)
      local y = F.conv2d(x, w, { padding = 1, groups = x:size(2) // w:size(2) })
      local gradients = tocha.autograd.grad({ (y * y):sum() }, { x, w })
      return y:tobytes() .. gradients[1]:tobytes() .. gradients[2]:tobytes()
    end
    for _, sizes in ipairs { { 70, 7, 40 }, { 64, 12, 128 } } do
      local channels, side, filters = table.unpack(sizes)
      x, w =
        tocha.randn(9, channels, side, side):requires_grad_(), tocha.randn(filters, channels, 3, 3):requires_grad_()
      assert(bytes(1) == bytes(2) and bytes(1) == bytes(5))
    end
    for _, sizes in ipairs { { 7, 1 }, { 19, 1 }, { 19, 4 } } do
      local side, channels = table.unpack(sizes)
      x, w = tocha.randn(9, 72, side, side):requires_grad_(), tocha.randn(72, channels, 3, 3):requires_grad_()
      assert(bytes(1) == bytes(2) and bytes(1) == bytes(5))
    end
  end)

  it("keeps an infinity to the taps and pixels that meet it when there are few channels", function()
    local x, w = tocha.ones(1, 1, 9, 9), tocha.ones(1, 1, 2, 2)
    x[{ 1, 1, 5, 1 }], w[{ 1, 1, 1, 1 }] = math.huge, math.huge
    local y = F.conv2d(x:requires_grad_(), w:requires_grad_())
    local gradients = tocha.autograd.grad({ y:sum() }, { x, w })
    helpers.same({ 1, 2, 2, 2, 2, 2, 2, 2, 1 }, gradients[1][{ 1, 1, 9 }])
    helpers.same({ { math.huge, 64 }, { math.huge, 64 } }, gradients[2][{ 1, 1 }])
  end)

  describe("in Winograd's way", function()
    local function outcomes(x, w, g)
      x, w = x:detach():requires_grad_(), w:detach():requires_grad_()
      local y = F.conv2d(x, w, { padding = 1 })
      return { y:detach(), table.unpack(tocha.autograd.grad({ y }, { x, w }, { grad_outputs = { g } })) }
    end

    it("is as accurate as a plain sum in float32", function()
      local x, w, g = tocha.randn(4, 128, 14, 14), tocha.randn(64, 128, 3, 3), tocha.randn(4, 64, 14, 14)
      local exact = outcomes(x:double(), w:double(), g:double())
      for i, result in ipairs(outcomes(x, w, g)) do
        assert.is_true((result - exact[i]):abs():max():item() < 1.5e-6 * exact[i]:abs():max():item())
      end
    end)

    it("keeps an infinity, and keeps it to its own windows", function()
      local x, w, g = tocha.ones(4, 64, 14, 14), tocha.ones(64, 64, 3, 3), tocha.ones(4, 64, 14, 14)
      x[{ 2, 5, 6, 7 }], g[{ 3, 9, 8, 4 }] = math.huge, math.huge
      local exact = outcomes(x:double(), w:double(), g:double())
      for i, result in ipairs(outcomes(x, w, g)) do
        assert.is_true(result:isinf():any() and result == exact[i])
      end
    end)
  end)

  it("refuses at once what no memory could hold", function()
    local one = tocha.ones(1, 1, 1, 1)
    helpers.fails(function() F.conv2d(one:expand(2 ^ 40, 1, 3, 3), one) end, "out of memory")
    helpers.fails(function() F.conv2d(one:expand(1, 2 ^ 40, 1, 1), one:expand(1, 2 ^ 40, 1, 1)) end, "out of memory")
    helpers.fails(function() F.conv_transpose2d(one:expand(1, 1, 2 ^ 40, 1), one, { stride = 2 ^ 30 }) end, "too large")
    helpers.same({ { { { 0 } } } }, F.conv2d(one, one, { stride = 2 ^ 31 - 1, padding = 2 ^ 30 - 1 }))
  end)
end)

describe("oneDNN", function()
  --- What the library says that it did, with ONEDNN_VERBOSE.
  local function log_of(source)
    return helpers.output_of(PRELUDE .. source, { ONEDNN_VERBOSE = "2", TOCHA_ONEDNN = false, OMP_NUM_THREADS = "3" })
  end
  local function count(log, pattern) return select(2, log:gsub(pattern, "")) end

  it(
    "is loaded by the first convolution that wants it",
    function()
      log_of [[
      local function is_loaded() return io.open("/proc/self/maps"):read("a"):find("libdnnl") end
      F.conv2d(tocha.ones(1, 1, 3, 3), tocha.ones(1, 1, 2, 2))
      assert(not is_loaded())
      F.conv2d(tocha.ones(4, 3, 32, 32), tocha.ones(16, 3, 3, 3))
      assert(is_loaded() and tocha.info().onednn:find("^[23]%.%d+%.%d+$"))
    ]]
    end
  )

  it("makes each primitive once, for tocha's number of threads", function()
    local log = log_of [[
      tocha.set_num_threads(1)
      for _ = 1, 3 do convolutions.check(convolutions.square(4, 8, 20, 16, 3, 1), "float32", "cpu") end
      assert(io.open("/proc/self/status"):read("a"):find("Threads:%s*1\n"))
    ]]
    assert.equal(3, count(log, "create:cache_miss,cpu,convolution"))
    assert.equal(9, count(log, "exec,cpu,convolution"))
  end)

  it("keeps the primitives of recent shapes only", function()
    local log = log_of [[
      tocha.set_num_threads(1)
      local weight = tocha.ones(16, 16, 1)
      for length = 300, 500 do F.conv1d(tocha.ones(16, length), weight) end
      F.conv1d(tocha.ones(16, 490), weight)
      F.conv1d(tocha.ones(16, 300), weight)
    ]]
    assert.equal(202, count(log, "create:cache_miss,cpu,convolution"))
  end)

  it("computes in a child that was forked after it had used threads", function()
    local source = [[
      local function work() convolutions.check(convolutions.square(4, 8, 20, 16, 3, 1), "float32", "cpu") end
      tocha.set_num_threads(2)
      work()
      print(require("spec.host").in_fork(work))
    ]]
    assert.equal("0\n", helpers.output_of(PRELUDE .. source))
  end)

  it("is not asked for more primitives when the address space is nearly full", function()
    local log = log_of [[
      tocha.set_num_threads(1)
      local function work(side) convolutions.check(convolutions.square(4, 8, side, 16, 3, 1), "float32", "cpu") end
      work(20)
      local status = io.open("/proc/self/status"):read("a")
      local limit = status:match("VmSize:%s*(%d+)") * 1024 + (100 << 20)
      assert(os.execute(("prlimit --pid %s --as=%d"):format(status:match("Pid:%s*(%d+)"), limit)))
      work(21)
    ]]
    assert.equal(3, count(log, "exec,cpu,convolution"))
  end)
end)

helpers.provided(
  support.compiles("#include <dnnl.h>"),
  "they need a compiler, and oneDNN's headers",
  "oneDNN",
  function()
    it("is declared as its headers declare it", function()
      local folder <close> = support.folder()
      support.write(
        folder.path .. "/api.c",
        [[
      #include "cpu/conv/onednn_api.h"
      #include <dnnl.h>
      #define CONSTANT(name, value) _Static_assert(name == value, #name " differs");
      TC_DNNL_CONSTANTS(CONSTANT)
      _Static_assert(offsetof(tc_dnnl_version, cpu_runtime) == offsetof(dnnl_version_t, cpu_runtime), "version");
      _Static_assert(sizeof(tc_dnnl_argument) == sizeof(dnnl_exec_arg_t), "argument");
      #if DNNL_VERSION_MAJOR == 2
      _Static_assert(sizeof(dnnl_memory_desc_t) <= TC_DNNL_LAYOUT_BYTES, "layout");
      _Static_assert(sizeof(dnnl_convolution_desc_t) <= TC_DNNL_OPERATION_BYTES, "operation");
      #endif
    ]]
      )
      assert.equal("", support.shell("cc -fsyntax-only -Isrc %s", folder.path .. "/api.c"))
    end)
  end
)

helpers.each_gpu("convolution", function(gpu)
  it("agrees with a model", function() convolutions.check_random(15, 1, 5, "float32", gpu) end)

  it("names the devices of an input and a weight that are apart", function()
    helpers.fails(function() F.conv1d(tocha.ones(1, 3):to(gpu), tocha.ones(1, 1, 1)) end, "conv1d", gpu, "cpu", ":to")
  end)
end)

helpers.with_gpus(1, "convolution without cuDNN", function(gpu)
  it("agrees with the model and with PyTorch", function()
    local source = [[
      assert(tocha.info().cudnn == "none (TOCHA_CUDNN is 0)")
      convolutions.check_random(15, 1, 5, "float32", device)
      assert(not io.open("/proc/self/maps"):read("a"):find("libcudnn"))
    ]]
    helpers.output_of(PRELUDE .. ("local device = %q"):format(gpu) .. source .. CASES, { TOCHA_CUDNN = "0" })
  end)
end)
