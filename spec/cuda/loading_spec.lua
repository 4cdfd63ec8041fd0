local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local hiding = support.hiding

local function assert_contains(text, ...)
  for _, part in ipairs { ... } do
    assert(text:find(part, 1, true), ("expected %q in: %s"):format(part, text))
  end
end

-- Asking and using must give the same cause, and the CPU must go on working.
local function assert_refused(environment, ...)
  local output = helpers.output_of(
    [[local tocha = require "tocha"
      local available, reason = tocha.cuda.is_available()
      assert(available == false and tocha.cuda.device_count() == 0)
      local moved, message = pcall(tocha.cuda.synchronize)
      assert(not moved and message:find(reason:match("CUDA.*"), 1, true), message)
      assert(tocha.ones(3):sum():item() == 3)
      print(select(2, pcall(tocha.ones(1).cuda, tocha.ones(1))))]],
    environment
  )
  assert_contains(output, "CUDA", ...)
end

local SUM = [[print(require("tocha").ones(3, {device = "cuda"}):sum():item())]]

describe("loading CUDA", function()
  it("does not happen until a GPU is asked for", function()
    local maps = helpers.output_of [[
      local tocha = require "tocha"
      tocha.ones(2, 2):matmul(tocha.ones(2))
      tocha.device("cuda", 1)
      tocha.cuda.empty_cache()
      print(io.open("/proc/self/maps"):read("a"))]]
    assert_contains(maps, "core.so")
    assert.is_nil(maps:match("libcuda%.") or maps:match("libnvrtc") or maps:match("libcublas"))
  end)

  it("says when there is no driver", function() assert_refused(hiding("libcuda.so.1"), "no CUDA driver", "install") end)
end)

helpers.with_gpus(1, "loading CUDA for a GPU", function()
  it(
    "says when there is no NVRTC",
    function()
      assert_refused(
        hiding("*libnvrtc.so*"),
        "NVRTC",
        "CUDA_HOME",
        "pip install",
        "nvidia-cuda-nvrtc",
        "nvidia-cublas",
        "nvidia-cusolver"
      )
    end
  )

  it("says when there is no cuSOLVER", function()
    local source = [[local tocha = require "tocha"; print(pcall(tocha.linalg.inv, tocha.eye(2):cuda()))]]
    assert_contains(
      helpers.output_of(source, hiding("*libcusolver.so*")),
      "inv",
      "cuSOLVER library was not found",
      "pip install",
      "nvidia-cusolver"
    )
  end)

  it("says when there is no cuFFT", function()
    local source = [[local tocha = require "tocha"; print(pcall(tocha.fft.rfft, tocha.ones(2):cuda()))]]
    assert_contains(
      helpers.output_of(source, hiding("*libcufft.so*")),
      "rfft",
      "cuFFT library was not found",
      "nvidia-cufft"
    )
  end)

  it("needs cuBLAS only for a product of floats, and says when there is none", function()
    local output = helpers.output_of(
      [[local x = require("tocha").ones(2, 2, {device = "cuda"})
        print(select(2, pcall(x.matmul, x, x)))
        print(x:long():matmul(x:long()):sum():item())]],
      hiding("*libcublas.so*")
    )
    assert_contains(output, "matmul", "CUDA's cuBLAS library was not found", "CUDA_HOME", "nvidia-cublas", "\n8\n")
  end)

  it("names an ordinal that does not exist, and those that do", function()
    for _, ordinal in ipairs { tocha.cuda.device_count(), 64, 1000 } do
      helpers.fails(function() tocha.ones(1):cuda(ordinal) end, "cuda:" .. ordinal, "CUDA", "use cuda:0")
    end
  end)
end)

helpers.provided(support.toolkit(), "they need the CUDA toolkit", "loading CUDA", function()
  it("tells the toolkit's stub from a driver", function()
    local folder <close> = support.folder()
    local stub = support.shell("find -L %s/lib* -path '*/stubs/libcuda.so'", support.toolkit()):match("[^\n]+")
    support.shell("ln -s %s %s/libcuda.so.1", stub, folder.path)
    assert_refused({ LD_LIBRARY_PATH = folder.path }, "stub", "LD_LIBRARY_PATH")
  end)
end)

helpers.with_standin("loading CUDA on another machine", function()
  it(
    "says when the driver is too old for tocha",
    function() assert_refused({ STANDIN_DRIVER_VERSION = "11080" }, "too old", "11.8", "525") end
  )

  it("says when the driver is too old for the toolkit", function()
    local environment = hiding("*libnvrtc.so.12", { STANDIN_DRIVER_VERSION = "12040" })
    assert_refused(environment, "too old", "12.4", "580", "pip install nvidia-cuda-nvrtc-cu12")
  end)

  it("says when the driver sees no GPU, or does not start", function()
    assert_refused({ STANDIN_DEVICES = "0" }, "no GPU", "CUDA_VISIBLE_DEVICES")
    assert_refused({ STANDIN_INIT_RESULT = "803" }, "kernel module", "restart")
    assert_refused({ STANDIN_INIT_RESULT = "999" }, "CUDA_ERROR_UNKNOWN", "nvidia-smi")
  end)

  it("says when a GPU is too old for NVRTC", function()
    local output, status = helpers.run_lua(SUM, hiding("*libnvrtc.so.12", { STANDIN_CAPABILITY = "70" }))
    assert.equal(1, status)
    assert_contains(output, "cuda:0", "7.0", "too old", "older CUDA toolkit", "pip install nvidia-cuda-nvrtc-cu12")
  end)

  it(
    "works with a driver newer than any toolkit that it knows",
    function() assert.equal("3.0\n", helpers.output_of(SUM, { STANDIN_DRIVER_VERSION = "15000" })) end
  )

  it("tries again to open a GPU that was busy", function()
    local output = helpers.output_of(
      [[print(select(2, pcall(require("tocha").cuda.synchronize, 0)))]] .. SUM,
      { STANDIN_FAIL = "cuDevicePrimaryCtxRetain:46" }
    )
    assert_contains(output, "CUDA failed on cuda:0", "CUDA_ERROR_DEVICE_UNAVAILABLE", "\n3.0\n")
  end)
end)
