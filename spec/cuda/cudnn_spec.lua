local convolutions = require "spec.support.convolutions"
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional
local OUT_OF_MEMORY, NOT_SUPPORTED_SHAPE, INTERNAL_ERROR = 2, 3002, 4000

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

  it("makes room and tries again after a failure, and goes on to the next algorithm after two", function()
    check(4)
    for failures = 1, 2 do
      standin.fail("cudnnConvolutionForward", INTERNAL_ERROR, 0, failures)
      local counts = standin.count(check, 4)
      assert.same({ 3, 0 }, { counts.dnn_calls, counts.blas_calls })
    end
  end)

  it("goes by im2col when every algorithm fails, and then leaves cuDNN and the cache of memory alone", function()
    local x, w = tocha.ones(1, 2, 7, 7, { device = gpu }), tocha.ones(2, 2, 3, 3, { device = gpu })
    local function step()
      helpers.same(tocha.full({ 1, 2, 5, 5 }, 18.0), F.conv2d(x, w))
      collectgarbage()
    end
    standin.fail("cudnnConvolutionForward", INTERNAL_ERROR, 0, -1)
    step()
    step()
    local counts = standin.count(step)
    assert.same({ 0, 0, 1 }, { counts.frees, counts.allocations, counts.blas_calls })
    standin.reset()
    assert.equal(0, standin.count(step).dnn_calls)
  end)

  it("remembers a shape that cuDNN does not support, for that GPU", function()
    standin.fail("cudnnConvolutionBackwardData", NOT_SUPPORTED_SHAPE, 0, -1)
    standin.fail("cudnnGetConvolutionBackwardFilterAlgorithm_v7", NOT_SUPPORTED_SHAPE, 0, -1)
    assert.equal(1, standin.count(check, 5).dnn_calls)
    standin.reset()
    assert.equal(1, standin.count(check, 5).dnn_calls)
    assert.equal(3, standin.count(check, 5, other_gpu).dnn_calls)
  end)

  it("goes on to an algorithm with no workspace when there is no room for one", function()
    local x, w = tocha.ones(1, 2, 9, 9, { device = gpu }), tocha.ones(2, 2, 3, 3, { device = gpu })
    tocha.cuda.empty_cache()
    standin.fail("cuMemAlloc", OUT_OF_MEMORY, 1, -1) -- the result is the first
    local y
    assert.equal(1, standin.count(function() y = F.conv2d(x, w) end).dnn_calls)
    standin.reset()
    helpers.same(tocha.full({ 1, 2, 7, 7 }, 18.0), y)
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
