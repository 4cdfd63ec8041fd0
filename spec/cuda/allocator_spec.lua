local core = require "tocha.core"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local MB = 1 << 20

local function bytes(count, gpu) return tocha.empty(count, { dtype = "uint8", device = gpu }) end
local function ordinal(gpu) return tonumber(gpu:match("%d+")) end

local function start_empty()
  collectgarbage()
  tocha.cuda.empty_cache()
end

-- The other specs run in the exact mode.
setup(function() core.use_exact_blocks(false) end)
teardown(function() core.use_exact_blocks(true) end)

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

  it("cuts a freed block into smaller ones, and merges those again in any order", function()
    local whole = bytes(8 * MB, gpu)
    local start = whole:data_ptr()
    whole:free()
    for _, order in ipairs { { 1, 2, 3, 4 }, { 4, 3, 2, 1 }, { 1, 3, 4, 2 } } do
      local parts = {}
      for i = 1, 4 do
        parts[i] = bytes(2 * MB, gpu)
        assert.equal(start + (i - 1) * 2 * MB, parts[i]:data_ptr())
      end
      for _, i in ipairs(order) do
        parts[i]:free()
      end
      bytes(8 * MB, gpu):free()
      assert.equal(8 * MB, reserved())
    end
  end)

  it("takes the smallest gap that fits", function()
    bytes(16 * MB, gpu):free()
    local gaps, walls, addresses = {}, {}, {}
    for i, size in ipairs { 3 * MB, MB, 4 * MB, 2 * MB } do
      gaps[i], walls[i] = bytes(size, gpu), bytes(1, gpu)
      addresses[i] = gaps[i]:data_ptr()
    end
    for _, gap in ipairs(gaps) do
      gap:free()
    end
    assert.equal(addresses[4], bytes(MB + 1, gpu):data_ptr())
    assert.equal(4, #walls)
  end)

  it("takes for a first tensor no more than the driver's own units", function()
    for _, size in ipairs { 1, 513, 65537, MB, MB + 1, 5 * MB, 32 * MB + 1 } do
      start_empty()
      local _ <close> = bytes(size, gpu)
      assert.is_true(reserved() >= size and reserved() <= size + (size > MB and 2 * MB or 16384), size)
    end
  end)

  it("gives back on empty_cache what is cached, and lets no small tensor keep a huge segment", function()
    bytes(64 * MB, gpu):free()
    local kept <close> = tocha.full({ 256 }, 3.0, { device = gpu })
    assert.is_true(reserved() > 64 * MB)
    tocha.cuda.empty_cache()
    assert.is_true(reserved() >= 1024 and reserved() <= 8 * MB)
    assert.equal(768, kept:sum():item())
  end)

  for name, length_at in pairs {
    ["at random"] = function() return math.random(16, 128) end,
    ["upwards"] = function(step) return 32 + step * 96 // 200 end,
  } do
    it("reserves little more than is used, and seldom asks the driver, as lengths vary " .. name, function()
      local function driver_calls() return tocha.cuda.memory_stats(gpu).num_device_alloc end
      local function step(length)
        local saved = {}
        for _ = 1, 4 do
          for _, width in ipairs { 1, 64, 192, 4 * length, 64, 256 } do
            bytes(32 * length * width, gpu):free()
            saved[#saved + 1] = bytes(32 * length * width, gpu)
          end
        end
        for i = #saved, 1, -1 do
          local _ <close> = bytes(#saved[i], gpu)
          saved[i]:free()
        end
      end
      math.randomseed(1)
      tocha.cuda.reset_peak_memory_stats(gpu)
      step(length_at(0))
      local warm = driver_calls()
      for i = 1, 200 do
        step(length_at(i))
      end
      assert.is_true(tocha.cuda.max_memory_reserved(gpu) <= 1.4 * tocha.cuda.max_memory_allocated(gpu))
      assert.is_true(driver_calls() - warm <= 20)
    end)
  end

  it("in the exact mode gives each tensor its own allocation, which only its size gets again", function()
    core.use_exact_blocks(true)
    finally(function() core.use_exact_blocks(false) end)
    for _, size in ipairs { 1000, 998, 996, 1000 } do
      bytes(size, gpu):free()
    end
    assert.equal(1000 + 996, reserved())
    local source = [[
      local tocha = require "tocha"
      local _ = tocha.empty(3, { device = "cuda" })
      io.write(tocha.cuda.memory_reserved())
    ]]
    assert.equal("12", helpers.output_of(source, { TOCHA_CUDA_ALLOCATOR = "exact" }))
  end)

  it("merges no block that a download is still reading, until it has waited for that", function()
    bytes(4 * MB, gpu):free()
    local source = tocha.full({ 1024 }, 7.0, { device = gpu })
    local downloaded = source:to("cpu", true)
    source:free()
    local whole <close> = bytes(4 * MB, gpu)
    whole[{ { 1, 4096 } }]:zero_()
    assert.same({ 0, 4 * MB }, { whole[1], reserved() })
    assert.equal(7 * 1024, downloaded:sum():item())
  end)

  it("lets queued work finish with a block that is freed and used again", function()
    local x = tocha.full({ 1000 }, 1.0, { device = gpu })
    local y = x + x
    x:free()
    tocha.full({ 1000 }, 5.0, { device = gpu }):free()
    tocha.cuda.empty_cache()
    assert.equal(2000, y:sum():item())
  end)

  it("gives no tensor a block that a graph uses for its temporaries", function()
    local f = tocha.cuda.graphed(function(x)
      local doubled <close> = x * 2
      return doubled + 1
    end)
    local inputs, results = {}, {}
    for i = 1, 12 do
      inputs[i] = tocha.full({ 200 * (i % 3 + 1) }, i, { device = gpu })
      results[i] = f(inputs[i])
    end
    for i, x in ipairs(inputs) do
      assert.same({ i * #x, (2 * i + 1) * #x }, { x:sum():item(), results[i]:sum():item() })
    end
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

  it("lets a loop's uploads run ahead of its kernels, though their lengths vary", function()
    local total, ran = tocha.zeros(1, { device = gpu }), 0
    for i = 1, 12 do
      local host = tocha.ones(1000 - 100 * (i % 4)):pin_memory()
      tocha.cuda.synchronize(gpu)
      total:add_(1)
      local used = standin.count(function()
        local batch <close> = host:to(gpu, true)
        host:fill_(1)
        total:add_(batch[{ { 1, 1 } }])
      end)
      collectgarbage()
      if i > 8 then ran = ran + used.instructions end
    end
    assert.same({ 0, 24 }, { ran, total:item() })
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
    leave_room(65 * MB)
    bytes(65 * MB, gpu):free()
    assert.equal(0, standin.count(function() bytes(65 * MB, gpu):free() end).allocations)
    helpers.fails(function() bytes(66 * MB, gpu) end, "out of memory")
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
