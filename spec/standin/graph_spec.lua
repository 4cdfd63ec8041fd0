local gpu = require "spec.standin.gpu"

local foreign, standin = gpu.foreign, gpu.standin

gpu.describe("the stand-in's graphs", function()
  local BLOCKING, NON_BLOCKING, GLOBAL, RELAXED = 0, 1, 0, 2
  local UNSUPPORTED, INVALIDATED, IMPLICIT = 900, 901, 906
  local image, stream, add, total

  before_each(function()
    image = image or gpu.compile "KERNEL k(long long *total, long long n) { *total += n; }"
    stream, add, total = gpu.get("cuStreamCreate", NON_BLOCKING), gpu.load(image), gpu.upload("j", { 0 })
  end)

  local function word(buffer) return (string.unpack("j", foreign.peek(buffer, 8))) end
  local function read() return gpu.download("j", total, 1)[1] end

  local function finish()
    local graph = foreign.buffer(8)
    gpu.call("cuStreamEndCapture", stream, graph)
    return gpu.get("cuGraphInstantiateWithFlags", word(graph), 0), word(graph)
  end

  local function capture(n)
    gpu.call("cuStreamBeginCapture_v2", stream, RELAXED)
    gpu.launch(add, { stream = stream }, total, n)
    local nodes = foreign.buffer(8)
    gpu.call("cuStreamGetCaptureInfo_v2", stream, foreign.buffer(4), nil, nil, nodes, foreign.buffer(8))
    return word(word(nodes)), finish()
  end

  it("run nothing when captured, and all of it at each launch, which counts once", function()
    local _, graph = capture(3)
    assert.equal(0, read())
    local counts = standin.count(function()
      gpu.call("cuGraphLaunch", graph, nil)
      gpu.call("cuGraphLaunch", graph, nil)
    end)
    gpu.call("cuGraphExecDestroy", graph)
    assert.same({ 6, 2, 0 }, { read(), counts.graph_launches, counts.launches })
    gpu.refuses("INVALID_HANDLE", "destroyed", "cuGraphLaunch", graph, nil)
  end)

  it("take new parameters for later launches alone, while the captured graph lives", function()
    local node, graph, captured = capture(3)
    gpu.call("cuGraphLaunch", graph, nil)
    local parameters, values = foreign.buffer(72), gpu.pack("j", { total, 10 })
    local list = gpu.pack("j", { foreign.address(values), foreign.address(values) + 8 })
    gpu.call("cuGraphKernelNodeGetParams_v2", node, parameters)
    foreign.poke(foreign.address(parameters) + 40, string.pack("j", foreign.address(list)))
    gpu.call("cuGraphExecKernelNodeSetParams_v2", graph, node, parameters)
    gpu.call("cuGraphLaunch", graph, nil)
    assert.equal(13, read())
    gpu.call("cuGraphDestroy", captured)
    gpu.refuses("INVALID_HANDLE", "destroyed", "cuGraphExecKernelNodeSetParams_v2", graph, node, parameters)
  end)

  it("fault on memory that has been freed", function()
    local _, graph = capture(3)
    gpu.call("cuMemFree_v2", total)
    gpu.call("cuGraphLaunch", graph, nil)
    gpu.refuses("ILLEGAL_ADDRESS", "freed", "cuCtxSynchronize")
  end)

  it("cannot be captured from the legacy stream, or beside its work from a blocking one", function()
    gpu.refuses(UNSUPPORTED, "legacy stream", "cuStreamBeginCapture_v2", nil, RELAXED)
    gpu.call("cuStreamBeginCapture_v2", gpu.get("cuStreamCreate", BLOCKING), RELAXED)
    gpu.refuses(IMPLICIT, "blocking stream", "cuMemsetD8Async", total, 0, 8, nil)
  end)

  it("are invalidated by a wait, a pageable copy, an unrelaxed allocation, or cuBLAS with no workspace", function()
    local blas, event, one = gpu.get "cublasCreate_v2", gpu.get("cuEventCreate", 0), string.pack("f", 1)
    gpu.call("cublasSetWorkspace_v2", blas, gpu.alloc(256), 256)
    gpu.call("cublasSetStream_v2", blas, stream)
    for _, call in ipairs {
      { "cuCtxSynchronize" },
      { "cuStreamSynchronize", stream },
      { "cuStreamQuery", stream },
      { "cuStreamWaitEvent", stream, event, 0 },
      { "cuMemFree_v2", gpu.alloc(8) },
      { "cuMemcpyHtoDAsync_v2", total, "pageable", 8, stream },
      { "cuMemAlloc_v2", foreign.buffer(8), 8, mode = GLOBAL },
      { "cublasSgemv_v2", blas, 0, 1, 1, one, total, 1, total, 1, one, total + 4, 1 },
    } do
      gpu.call("cuStreamBeginCapture_v2", stream, call.mode or RELAXED)
      assert.not_equal(0, gpu.try(table.unpack(call)), call[1])
      assert.equal(INVALIDATED, gpu.try_launch(add, { stream = stream }, total, 1))
      gpu.refuses(INVALIDATED, "invalidated", "cuStreamEndCapture", stream, foreign.buffer(8))
    end
    gpu.call("cuStreamBeginCapture_v2", stream, RELAXED)
    gpu.launch(add, { stream = stream }, gpu.upload("j", { 0 }), 1)
    gpu.call("cuGraphLaunch", finish(), nil)
    gpu.call("cuCtxSynchronize")
  end)
end)
