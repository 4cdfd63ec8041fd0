local convolutions = require "spec.support.convolutions"
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional
local NOT_SUPPORTED_SHAPE, INTERNAL_ERROR = 3002, 4000

helpers.each_gpu("convolution on a GPU", function(gpu)
  it("gives the result and both gradients in every float dtype, by cuDNN where there is one", function()
    for _, dtype in ipairs(helpers.float_dtypes) do
      local by_cudnn = { dnn_calls = 3, blas_calls = 0, errors = 0 }
      helpers.costs(by_cudnn, convolutions.check, convolutions.square(2, 2, 3, 3, 3, 2), dtype, gpu)
    end
  end)

  it("keeps every bit of float32", function()
    local x = tocha.full({ 1, 1, 1 }, 1 + 2 ^ -23, { device = gpu })
    helpers.same(x, F.conv1d(x, tocha.ones_like(x)))
  end)

  it("adds a bias within the sum, and keeps negative results and NaN, in every direction and dtype", function()
    for _, dtype in ipairs(helpers.float_dtypes) do
      -- 2049 is not a half, so a sum that was rounded before its bias would give 0.
      local x = tocha.tensor({ { { { 2048, -4, 0 / 0 } }, { { 1, 0, 0 } } } }, { dtype = dtype, device = gpu })
      local ones, bias = tocha.ones(2, 2, 1, 1):to(x), tocha.full({ 2 }, -2048.0):to(x)
      local expected = tocha.tensor({ 1, -2052, 0 / 0 }):to(dtype)
      helpers.same(expected, F.conv2d(x, ones, bias)[{ 1, 2, 1 }])
      helpers.same(expected, F.conv_transpose2d(x, ones, bias)[{ 1, 2, 1 }])
      local pairs_of = x:permute(1, 3, 4, 2):expand(1, 2, 3, 2)
      helpers.same(expected, F.conv2d(pairs_of, ones:view(2, 1, 1, 2), bias, { groups = 2 })[{ 1, 2, {}, 1 }])
    end
  end)

  it("pads unevenly by cuDNN", function()
    tocha.manual_seed(1)
    local x, w = support.numbers({ 1, 2, 4, 5 }, "float32", 3), support.numbers({ 3, 2, 2, 4 }, "float32", 3)
    local function convolve(a, b) return F.conv2d(a, b, { padding = "same" }) end
    helpers.costs({ dnn_calls = 1, blas_calls = 0 }, support.agree, gpu, "same", convolve, x, w)
  end)

  it("takes views that are not aligned", function()
    local x = tocha.arange(5, { device = gpu, dtype = "float32" })[{ { 2, 5 } }]:view(1, 1, 2, 2)
    helpers.close({ { { { 30 } } } }, F.conv2d(x, x))
  end)
end)

helpers.with_gpus(1, "cuDNN", function()
  helpers.provided(helpers.standin or tocha.info().cudnn:find("^9"), "they need cuDNN", "that is installed", function()
    it("is named by tocha.info, and starts", function()
      convolutions.check(convolutions.square(2, 2, 3, 3, 3, 1), "float32", "cuda:0")
      assert.matches("\ncuDNN +9%.%d+%.%d+, /[^\n]*libcudnn%.so%.9\n", tostring(tocha.info()))
    end)

    it("gives way to im2col when one of its parts is missing, and names the part and the cure", function()
      local source = [[
        local convolutions = require "spec.support.convolutions"
        convolutions.check(convolutions.square(2, 2, 3, 3, 3, 1), "float32", "cuda:0")
        local has_standin, standin = pcall(require, "standin")
        assert(not has_standin or standin.counters().dnn_calls == 0)
        print(require("tocha").info().cudnn)
      ]]
      local output = helpers.output_of(source, support.hiding("*libcudnn_heuristic*"))
      assert.matches(
        "^none .*libcudnn_heuristic.*pip install 'nvidia%-cudnn%-cu" .. tocha.info().cuda:match("NVRTC (%d+)"),
        output
      )
    end)
  end)
end)

helpers.with_standin("convolution with cuDNN", function(standin, gpu, other_gpu)
  after_each(standin.reset)

  local function check(side, device)
    convolutions.check(convolutions.square(2, 2, side, 3, 3, 1), "float32", device or gpu)
  end

  it("neither allocates, copies, waits nor chooses again once it is warm", function()
    local x = tocha.randn(2, 3, 6, 6, { device = gpu, requires_grad = true })
    local w = tocha.randn(3, 3, 3, 3, { device = gpu, requires_grad = true })
    local function step()
      F.conv_transpose2d(F.conv2d(x, w, w[{ {}, 1, 1, 1 }], 2), w):sum():backward()
      collectgarbage()
    end
    step()
    step()
    local counts = standin.count(step)
    assert.equal(6, counts.dnn_calls)
    for _, name in ipairs { "allocations", "frees", "copies_to_host", "copies_to_device", "waits", "dnn_rankings" } do
      assert.equal(0, counts[name], name)
    end
  end)

  it("makes room and tries again after a failure, and goes on to the next engine after two", function()
    check(4)
    for failures = 1, 2 do
      standin.fail("cudnnBackendExecute", INTERNAL_ERROR, 0, failures)
      local counts = standin.count(check, 4)
      assert.same({ 3, 0 }, { counts.dnn_calls, counts.blas_calls })
    end
  end)

  it("goes by im2col when every engine fails, and then leaves cuDNN and the cache of memory alone", function()
    local x, w = tocha.ones(1, 2, 7, 7, { device = gpu }), tocha.ones(2, 2, 3, 3, { device = gpu })
    local function step()
      helpers.same(tocha.full({ 1, 2, 5, 5 }, 18.0), F.conv2d(x, w))
      collectgarbage()
    end
    standin.fail("cudnnBackendExecute", INTERNAL_ERROR, 0, -1)
    step()
    step()
    local counts = standin.count(step)
    assert.same({ 0, 0, 1 }, { counts.frees, counts.allocations, counts.blas_calls })
    standin.reset()
    assert.equal(0, standin.count(step).dnn_calls)
  end)

  it("remembers a shape that cuDNN does not support, for that GPU", function()
    standin.fail("cudnnBackendFinalize", NOT_SUPPORTED_SHAPE, 0, -1)
    assert.equal(0, standin.count(check, 5).dnn_calls)
    standin.reset()
    assert.equal(0, standin.count(check, 5).dnn_calls)
    assert.equal(3, standin.count(check, 5, other_gpu).dnn_calls)
  end)

  it("adds the bias apart when cuDNN has no engine for both", function()
    standin.fail("cudnnBackendFinalize", NOT_SUPPORTED_SHAPE)
    local counts = standin.count(check, 8)
    assert.same({ 3, 0 }, { counts.dnn_calls, counts.blas_calls })
  end)

  it("goes on to an engine with no workspace when there is no room for one", function()
    -- The first engine pads the channels of a half to a multiple of 8, in a workspace. The result takes under 28 MB.
    local source = [[
      local tocha, standin = require "tocha", require "standin"
      local function new(n, side) return tocha.empty(n, side, side, 3, {device = "cuda", dtype = "bfloat16"}) end
      local x, w = new(17, 224):permute(1, 4, 2, 3), new(64, 7):permute(1, 4, 2, 3)
      local function convolve(t) return standin.count(tocha.nn.functional.conv2d, t, w, {stride = 2, padding = 3}) end
      local all = standin.set("memory", standin.memory_used(0) + (28 << 20))
      local tight = convolve(x)
      standin.set("memory", all)
      local roomy = convolve(x[{{1, 16}}])
      print(roomy.dnn_workspace_bytes > 8 << 20, tight.dnn_calls, tight.dnn_workspace_bytes < 8 << 20)
      os.exit()]]
    assert.equal("true\t1\ttrue\n", helpers.output_of(source))
  end)

  it("keeps one descriptor for each plan, and no other", function()
    assert.equal(3, standin.count(check, 10).dnn_descriptors)
    assert.equal(0, standin.count(check, 10).dnn_descriptors)
  end)

  -- Nothing waits, so the stand-in checks the call and never runs it.
  it("takes tensors of up to 2^31 elements", function()
    local source = [[
      local tocha, standin = require "tocha", require "standin"
      local x = tocha.empty(1, 1, 1 << 15, (1 << 16) - 1, {device = "cuda", dtype = "float16"})
      local w = tocha.empty(1, 1, 2, 2, {device = "cuda", dtype = "float16"})
      print(standin.count(tocha.nn.functional.conv2d, x, w, {stride = 1024}).dnn_calls)
      os.exit()]]
    assert.equal("1\n", helpers.output_of(source, { STANDIN_MEMORY = "8G" }))
  end)

  it("goes by im2col when cuDNN does not start, and says so", function()
    local source = [[
      local convolutions = require "spec.support.convolutions"
      convolutions.check(convolutions.square(2, 2, 3, 3, 3, 1), "float32", "cuda:0")
      print(require("tocha").info().cudnn)
    ]]
    local output = helpers.output_of(source, { STANDIN_FAIL = "cudnnCreate:1001:0:-1" })
    assert.matches("but not on cuda:0 (CUDNN_STATUS_NOT_INITIALIZED)", output, 1, true)
  end)
end)

-- The stand-in passes each graph to the real cuDNN, which ranks its engines for the architecture.
helpers.with_standin("cuDNN's engine for a layer of ResNet", function()
  -- Nothing waits, so no convolution runs. Each setting gives a line for the three directions together.
  local SOURCE = [[
    local tocha, standin = require "tocha", require "standin"
    local function report(dtype, channels_last)
      local function new(n, c, h, w)
        local options = {device = "cuda", dtype = dtype}
        if channels_last then return tocha.empty(n, h, w, c, options):permute(1, 4, 2, 3) end
        return tocha.empty(n, c, h, w, options)
      end
      local x, w = new(32, 64, 56, 56):requires_grad_(), new(64, 64, 3, 3):requires_grad_()
      local n = standin.count(function()
        tocha.autograd.grad({tocha.nn.functional.conv2d(x, w, {padding = 1})}, {x, w}, {x:detach()})
      end)
      io.write(("{%d, %d, %d, %d, %d, %d},"):format(n.dnn_calls, n.launches + n.errors, n.tensor_core_products,
        n.dnn_inexact_calls, n.dnn_nondeterministic_calls, n.dnn_workspace_bytes // (x:numel() * x:element_size())))
    end
    -- The largest comes first, since the allocator waits when it gives up small segments for a larger one.
    report("float64")
    report("float32")
    report("float16", true)
    tocha.use_deterministic_algorithms(true)
    report("float32")
    report("float16", true)
    tocha.set_float32_matmul_precision("high")
    report("float32", tocha.cuda.get_device_properties(0).major >= 8)
    os.exit()]]

  for _, capability in ipairs { 75, 86, 90 } do
    it(("rounds and reorders only where it may, on sm_%d"):format(capability), function()
      local output = helpers.output_of(SOURCE, { STANDIN_CAPABILITY = capability, STANDIN_MULTIPROCESSORS = 80 })
      local found = {}
      for i, n in ipairs(assert(load("return {" .. output .. "}"))()) do
        assert.same({ 3, 0 }, { n[1], n[2] }, "three calls, and no copy")
        found[i] = { tensor_cores = n[3], inexact = n[4], unordered = n[5], images_of_workspace = n[6] }
      end
      local double, plain, half, ordered, ordered_half, tf32 = table.unpack(found)
      assert.same({ 0, 0, 0 }, { plain.tensor_cores, plain.inexact, plain.images_of_workspace })
      assert.same({ 0, 3, 0 }, { double.inexact, half.tensor_cores, half.inexact })
      assert.is_true(plain.unordered > 0)
      assert.same({ 0, 0, 0, 0 }, { ordered.unordered, ordered.inexact, ordered_half.unordered, tf32.unordered })
      assert.equal(capability >= 80 and 3 or 0, tf32.inexact)
    end)
  end
end)
