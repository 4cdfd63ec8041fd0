local driver = require "spec.standin.gpu"
local embedder = require "spec.embedder"
local helpers = require "spec.support.helpers"
local support = require "spec.host.support"
local tocha = require "tocha"

local NO_WAIT, NON_BLOCKING = embedder.NO_WAIT, 1

local standin = helpers.standin

helpers.with_gpus(1, "a host with a CUDA context of its own", function(gpu, other_gpu)
  local ordinal = tonumber(gpu:match("%d+"))
  local device, own, primary, stream = support.DEVICES[gpu], nil, nil, nil

  local function in_primary(fn, ...)
    driver.call("cuCtxPushCurrent_v2", primary)
    local result = fn(...)
    driver.get("cuCtxPopCurrent_v2")
    return result
  end

  local function upload_here(values)
    local data = driver.upload("f", values)
    driver.call("cuCtxSynchronize")
    return data
  end

  local function upload(values) return in_primary(upload_here, values) end

  --- What a stream that waits for no other finds there.
  local function peek(address, count)
    return in_primary(function()
      local pinned = driver.get("cuMemAllocHost_v2", 4 * count)
      driver.call("cuMemcpyDtoHAsync_v2", pinned, address, 4 * count, stream)
      driver.call("cuStreamSynchronize", stream)
      local values = driver.unpack("f", embedder.read(pinned, 4 * count))
      driver.call("cuMemFreeHost", pinned)
      return values
    end)
  end

  lazy_setup(function()
    driver.call("cuInit", 0)
    own, primary = driver.get("cuCtxCreate_v2", 0, ordinal), driver.get("cuDevicePrimaryCtxRetain", ordinal)
    stream = in_primary(driver.get, "cuStreamCreate", NON_BLOCKING)
  end)

  after_each(function()
    assert.equal(0, support.on_loan())
    assert.equal(own, driver.get("cuCtxGetCurrent"))
    assert.is_nil(standin and standin.last_error())
  end)

  it("wraps memory of the primary context with no copy, and has it back once the work on it is done", function()
    local data = upload { 1, 2, 3, 4 }
    helpers.costs({ copies_to_device = 0, copies_on_device = 0, allocations = 0 }, function()
      local t <close> = embedder.wrap { data = data, device = device, shape = { 2, 2 } }
      assert.equal(gpu, t.device)
      t:mul_(10)
      assert.is_true(not standin or standin.pending() > 0)
    end)
    assert.same({ 0, { 10, 20, 30, 40 } }, { embedder.on_loan(), peek(data, 4) })
  end)

  it("is refused memory that tocha's kernels would fault on", function()
    local function refuses(view)
      view.device, view.shape = view.device or device, view.shape or { 2 }
      helpers.fails(function() embedder.wrap(view) end, "cannot reach", "primary context")
    end
    refuses { data = upload_here { 1, 2 } }
    refuses(support.view { 1, 2 })
    -- A real driver may round an allocation up.
    refuses { data = upload { 1, 2 }, shape = { standin and 3 or 1 << 36 } }
    if other_gpu ~= gpu then refuses { data = upload { 1, 2 }, device = support.DEVICES[other_gpu] } end
    assert.equal(2, tocha.ones(2, { device = gpu }):sum():item())
  end)

  it("finds finished values on any stream", function()
    local function result() return tocha.ones(2, { device = gpu }) * 7 end
    local checked = result()
    assert.same({ 7, 7 }, peek(embedder.check(checked, embedder.READ_ONLY).data, 2))
    local tensor = embedder.to_dlpack(result())
    assert.same({ 7, 7 }, peek(embedder.inspect(tensor).data, 2))
    embedder.delete(tensor)
  end)

  it("gets new memory that no queued work will write to", function()
    tocha.ones(2, { device = gpu }):free()
    embedder.push { device = device, shape = { 2 } }
    assert.equal(0, in_primary(driver.try, "cuStreamQuery", 0))
    assert.is_true(not standin or standin.pending() == 0)
  end)

  it("never waits when it says that it works on the default stream", function()
    local data, target = upload { 1, 2 }, upload { 0, 0 }
    helpers.costs({ waits = 0 }, function()
      local t <close> = embedder.wrap { data = data, device = device, shape = { 2 }, flags = NO_WAIT }
      local result <close> = embedder.from_dlpack(embedder.to_dlpack(t * 3, false, NO_WAIT), false, NO_WAIT)
      embedder.push { device = device, shape = { 2 }, flags = NO_WAIT }
      in_primary(driver.call, "cuMemcpyDtoDAsync_v2", target, embedder.check(result, NO_WAIT).data, 8, 0)
    end)
    if standin then
      -- This look races with the work on purpose, to show that it is still to come.
      local races = standin.set("races", 0)
      finally(function() standin.set("races", races) end)
      assert.same({ 0, 0 }, peek(target, 2))
    end
    assert.same({ 3, 6 }, in_primary(driver.download, "f", target, 2))
  end)

  it("is told of a bad index instead of being given its result", function()
    local t = tocha.ones(2, { device = gpu })
    helpers.fails(function() embedder.check(t:index_select(1, tocha.tensor({ 5 }):to(gpu))) end, "index 5")
  end)

  it("finds the finished values of a download that does not block", function()
    local t = (tocha.ones(2, { device = gpu }) * 5):to("cpu", { non_blocking = true })
    local data = embedder.check(t).data
    assert.equal(support.floats(5, 5), embedder.read(data, 8))
    t:copy_(tocha.ones(2, { device = gpu }), { non_blocking = true })
    assert.equal(support.floats(1, 1), embedder.read(data, 8))
  end)
end)
