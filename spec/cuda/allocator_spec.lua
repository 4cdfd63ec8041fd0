local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local MB = 1 << 20

local function bytes(count, gpu) return tocha.empty(count, { dtype = "uint8", device = gpu }) end
local function ordinal(gpu) return tonumber(gpu:match("%d+")) end

local function start_empty()
  collectgarbage()
  tocha.cuda.empty_cache()
end

helpers.each_gpu("the caching allocator", function(gpu)
  local function reserved() return tocha.cuda.memory_reserved(ordinal(gpu)) end
  before_each(start_empty)

  it("hands a freed block to the next tensor of about its size", function()
    local first = bytes(100000, gpu)
    local address = first:data_ptr()
    first:free()
    assert.equal(address, bytes(99000, gpu):data_ptr())
  end)

  it("never lets live tensors overlap, and aligns each for any access", function()
    local live = {}
    math.randomseed(1)
    for _ = 1, 2000 do
      local slot = math.random(60)
      if live[slot] then live[slot]:free() end
      live[slot] = bytes(math.random(1 << math.random(22)), gpu)
      local start = live[slot]:data_ptr()
      assert.equal(0, start % 256)
      for other, t in pairs(live) do
        assert(other == slot or t:data_ptr() >= start + #live[slot] or t:data_ptr() + #t <= start)
      end
    end
  end)

  it("wastes an eighth at most, beyond the driver's own units", function()
    for _, size in ipairs { 1, 512, 513, 4097, 65537, MB, MB + 1, 5 * MB, 32 * MB + 1 } do
      start_empty()
      local _ <close> = bytes(size, gpu)
      assert.is_true(reserved() >= size and reserved() <= size * 9 // 8 + (size > MB and 2 * MB or 512), size)
    end
  end)

  it("gives back on empty_cache what is cached, and keeps what is in use", function()
    local kept <close> = tocha.full({ 256 }, 3.0, { device = gpu })
    bytes(4 * MB, gpu):free()
    assert.same({ 1024, 1024 + 4 * MB }, { tocha.cuda.memory_allocated(ordinal(gpu)), reserved() })
    tocha.cuda.empty_cache()
    assert.equal(1024, reserved())
    assert.equal(768, kept:sum():item())
  end)

  it("lets queued work finish with a block that is freed and used again", function()
    local x = tocha.full({ 1000 }, 1.0, { device = gpu })
    local y = x + x
    x:free()
    tocha.full({ 1000 }, 5.0, { device = gpu }):free()
    tocha.cuda.empty_cache()
    assert.equal(2000, y:sum():item())
  end)

  it("refuses more than the GPU has, and goes on", function()
    for _, size in ipairs { 1 << 44, 1 << 59 } do
      helpers.fails(function() bytes(size, gpu) end, "out of memory", gpu)
    end
    assert.equal(3, tocha.ones(3, { device = gpu }):sum():item())
  end)

  it("empties the cache and collects dead tensors before it refuses", function()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    bytes(16 * MB, gpu):free()
    bytes(2 * MB, gpu)
    helpers.fails(function() bytes(tocha.cuda.get_device_properties(gpu).total_memory + MB, gpu) end, "out of memory")
    assert.equal(0, reserved())
  end)
end)

helpers.with_standin("the caching allocator", function(standin, gpu)
  local memory = standin.get("memory")
  local function leave_room(room) standin.set("memory", standin.memory_used(0) + room) end
  before_each(start_empty)
  after_each(function()
    standin.set("memory", memory)
    standin.reset()
  end)

  it("lets a warm training step run with no allocation, compilation, copy or wait", function()
    local w = tocha.randn(200, 10, { device = gpu, requires_grad = true })
    local x, rows = tocha.randn(300, 200, { device = gpu }), tocha.range(1, 300, { device = gpu })
    local function step()
      x[rows]:matmul(w):tanh():mean():backward()
      w.data:sub_(w.grad * 0.1)
      w.grad = nil
      collectgarbage()
    end
    step()
    local used = standin.count(step)
    assert.is_true(used.launches > 0)
    for _, counter in ipairs {
      "allocations",
      "frees",
      "modules",
      "copies_to_host",
      "copies_to_device",
      "memsets",
      "waits",
    } do
      assert.equal(0, used[counter], counter)
    end
  end)

  it("empties the cache and collects dead tensors before it gives up", function()
    leave_room(20 * MB)
    bytes(16 * MB, gpu):free()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    for size = 12, 18, 2 do
      bytes(size * MB, gpu)
    end
    assert.equal(18 * MB, tocha.cuda.memory_reserved(0))
  end)

  it("fails when the GPU is full, and recovers once a tensor is freed", function()
    leave_room(20 * MB)
    local held = bytes(16 * MB, gpu)
    helpers.fails(function() bytes(8 * MB, gpu) end, "out of memory", gpu)
    held:free()
    assert.equal(8 * MB, #bytes(8 * MB, gpu))
  end)

  it("fits a tensor that would not fit if it were rounded up, and keeps its block from larger ones", function()
    leave_room(66 * MB)
    bytes(66 * MB, gpu):free()
    assert.equal(0, standin.count(function() bytes(66 * MB, gpu):free() end).allocations)
    helpers.fails(function() bytes(68 * MB, gpu) end, "out of memory")
  end)

  for _, call in ipairs {
    { "cuModuleLoadData", 2, "cos" },
    { "cuLaunchKernel", 2, "exp" },
    { "cublasGemmEx", 3, "matmul" },
  } do
    local name, code, operation = table.unpack(call)
    it("makes room when " .. name .. " lacks memory", function()
      local x = tocha.tensor { { 0.5, 1 }, { 2, 3 } }
      local on_gpu = x:to(gpu)
      local function compute(t) return tocha[operation](t, operation == "matmul" and t or nil) end
      bytes(8 * MB, gpu):free()
      standin.fail(name, code)
      helpers.close(compute(x), compute(on_gpu))
      assert.is_true(tocha.cuda.memory_reserved(0) < MB)
    end)
  end
end)
