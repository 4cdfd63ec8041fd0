local foreign = select(2, pcall(require, "standin_foreign"))
local gpu = require "spec.standin.gpu"

local BAD_PARAM = 2000
local FLIPPED, CROSS_CORRELATION, TENSOR_CORE_NOTE = 0, 1, 0
-- The numbers of kinds of descriptor, and the number and format of each type of attribute.
local WINDOW, ENGINE, CONFIGURATION, HEURISTIC, PLAN, FORWARD, GRAPH, PACK, TENSOR = 1, 2, 3, 4, 5, 10, 15, 16, 17
local HANDLE, DATA_TYPE, INTEGER, FLOAT, POINTER = { 0, "j" }, { 1, "i4" }, { 3, "j" }, { 4, "f" }, { 6, "j" }
local MODE, HEURISTIC_MODE, NOTE, DESCRIPTOR = { 7, "i4" }, { 8, "i4" }, { 11, "i4" }, { 15, "j" }

gpu.describe("the stand-in's cuDNN", function()
  local call, made

  local function create(kind)
    local result = foreign.buffer(8)
    gpu.call("cudnnBackendCreateDescriptor", kind, result)
    made[#made + 1] = string.unpack("j", foreign.peek(result, 8))
    return made[#made]
  end

  --- Each attribute is its number, its type and its values.
  local function finalized(kind, attributes)
    local d = create(kind)
    for _, a in ipairs(attributes) do
      gpu.call("cudnnBackendSetAttribute", d, a[1], a[2][1], #a - 2, gpu.pack(a[2][2], { table.unpack(a, 3) }))
    end
    gpu.call("cudnnBackendFinalize", d)
    return d
  end

  local function read(d, name, type, room)
    local count, values = foreign.buffer(8), foreign.buffer(8 * #room)
    foreign.poke(values, gpu.pack(type[2], room))
    gpu.call("cudnnBackendGetAttribute", d, name, type[1], #room, count, values)
    return gpu.unpack(type[2], foreign.peek(values, string.unpack("j", foreign.peek(count, 8)) * type[2]:packsize()))
  end

  local function row(id, length)
    local sizes, strides = { 902, INTEGER, 1, 1, 1, length }, { 903, INTEGER, length, length, length, 1 }
    return finalized(TENSOR, { { 900, INTEGER, 16 }, { 901, DATA_TYPE, 0 }, sizes, strides, { 906, INTEGER, id } })
  end

  local function ranking(handle)
    local window = finalized(WINDOW, {
      { 100, DATA_TYPE, 0 },
      { 101, MODE, call.mode },
      { 106, INTEGER, 2 },
      { 102, INTEGER, 1, 1 },
      { 103, INTEGER, 1, 1 },
      { 104, INTEGER, 0, 0 },
      { 105, INTEGER, 0, 0 },
    })
    local operation = finalized(FORWARD, {
      { 700, FLOAT, 1 },
      { 701, FLOAT, call.beta },
      { 702, DESCRIPTOR, window },
      { 704, DESCRIPTOR, row(1, 3) },
      { 703, DESCRIPTOR, row(2, 2) },
      { 705, DESCRIPTOR, row(3, call.length) },
    })
    local graph = finalized(GRAPH, { { 800, HANDLE, handle }, { 801, DESCRIPTOR, operation } })
    local heuristic = finalized(HEURISTIC, { { 200, HEURISTIC_MODE, 3 }, { 201, DESCRIPTOR, graph } })
    return read(heuristic, 202, DESCRIPTOR, gpu.list(64, function() return create(CONFIGURATION) end))
  end

  local function first_engine(handle)
    for _, configuration in ipairs(ranking(handle)) do
      local engine = read(configuration, 300, DESCRIPTOR, { create(ENGINE) })[1]
      local notes = read(engine, 1303, NOTE, gpu.list(10, function() return -1 end))
      if (notes[1] == TENSOR_CORE_NOTE) == call.tensor_cores then return configuration end
    end
  end

  local function forward()
    local handle = gpu.get "cudnnCreate"
    local plan = finalized(PLAN, { { 400, HANDLE, handle }, { 401, DESCRIPTOR, first_engine(handle) } })
    local workspace = call.workspace or gpu.alloc(1 + read(plan, 402, INTEGER, { 0 })[1])
    local pack = finalized(PACK, {
      { 1000, INTEGER, 1, 2, call.result_id },
      { 1001, POINTER, call.x, gpu.upload("f", { 1, 10 }), call.y },
      { 1003, POINTER, workspace },
    })
    return gpu.try("cudnnBackendExecute", handle, plan, pack)
  end

  -- An image of three elements under a filter of two.
  before_each(function()
    call = { x = gpu.upload("f", { 1, 2, 4 }), y = gpu.alloc(8), length = 2, result_id = 3, beta = 0 }
    call.mode, call.tensor_cores, made = CROSS_CORRELATION, false, {}
  end)

  after_each(function()
    for _, d in ipairs(made) do
      gpu.call("cudnnBackendDestroyDescriptor", d)
    end
  end)

  it("correlates or convolves, and adds to the result when beta says so", function()
    assert.equal(0, forward())
    assert.same({ 21, 42 }, gpu.download("f", call.y, 2))
    call.mode, call.beta = FLIPPED, 1
    assert.equal(0, forward())
    assert.same({ 33, 66 }, gpu.download("f", call.y, 2))
  end)

  it("loses bits of float32 on an engine that has tensor cores, and on no other", function()
    call.x = gpu.upload("f", { 1 + 2 ^ -20, 0, 0 })
    forward()
    assert.equal(1 + 2 ^ -20, gpu.download("f", call.y, 1)[1])
    call.tensor_cores = true
    forward()
    assert.equal(1, gpu.download("f", call.y, 1)[1])
  end)

  it("refuses a missing workspace and a missing address", function()
    call.tensor_cores, call.workspace = true, 0
    assert.equal(BAD_PARAM, forward())
    call.workspace, call.result_id = nil, 4
    assert.equal(BAD_PARAM, forward())
  end)

  it("refuses a result of the wrong size, in the real library's words", function()
    call.length = 1
    assert.error_matches(forward, "cudnnBackendFinalize returned 2%d+: .*spatial_dim")
  end)

  it("faults on a result that is too short", function()
    call.y = gpu.alloc(4)
    forward()
    assert.equal(gpu.errors.ILLEGAL_ADDRESS, gpu.try "cuCtxSynchronize")
  end)

  it("faults on an operand that is not aligned", function()
    call.x = gpu.alloc(16) + 4
    forward()
    assert.equal(gpu.errors.MISALIGNED_ADDRESS, gpu.try "cuCtxSynchronize")
  end)
end)
