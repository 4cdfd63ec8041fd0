local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local cuda = tocha.cuda
local BYTES = 8 * 1024 * 1024

helpers.each_gpu("the counts of memory", function(gpu)
  local ordinal = tonumber(gpu:match("%d+"))
  local function block() return tocha.empty(BYTES, { dtype = "uint8", device = gpu }) end

  before_each(function()
    collectgarbage()
    collectgarbage()
    cuda.empty_cache()
  end)

  it("follow a tensor into use, into the cache and back to the driver", function()
    local allocated, reserved = cuda.memory_allocated(ordinal), cuda.memory_reserved(ordinal)
    local t = block()
    assert.equal(allocated + BYTES, cuda.memory_allocated(ordinal))
    t:free()
    assert.equal(allocated, cuda.memory_allocated(ordinal))
    assert.is_true(cuda.memory_reserved(ordinal) >= reserved + BYTES)
    cuda.empty_cache()
    assert.equal(reserved, cuda.memory_reserved(ordinal))
  end)

  it("keep the peak until it is reset", function()
    local allocated = cuda.memory_allocated(ordinal)
    cuda.reset_peak_memory_stats(ordinal)
    block():free()
    assert.equal(allocated + BYTES, cuda.max_memory_allocated(ordinal))
    local reserved = cuda.memory_reserved(ordinal)
    cuda.empty_cache()
    assert.equal(reserved, cuda.max_memory_reserved(ordinal))
    cuda.reset_peak_memory_stats(ordinal)
    assert.equal(allocated, cuda.max_memory_allocated(ordinal))
    assert.equal(reserved - BYTES, cuda.max_memory_reserved(ordinal))
  end)

  it("are all in memory_stats, with the calls to the driver", function()
    cuda.reset_peak_memory_stats(ordinal)
    local before, _, dropped = cuda.memory_stats(ordinal), block(), block()
    dropped:free()
    cuda.empty_cache()
    local change = cuda.memory_stats(ordinal)
    for key, value in pairs(before) do
      change[key] = change[key] - value
    end
    assert.same({
      ["allocated_bytes.all.current"] = BYTES,
      ["allocated_bytes.all.peak"] = 2 * BYTES,
      ["reserved_bytes.all.current"] = BYTES,
      ["reserved_bytes.all.peak"] = 2 * BYTES,
      ["segment.all.current"] = 1,
      num_device_alloc = 2,
      num_device_free = 1,
    }, change)
  end)

  it("from the driver are what is free, then the total", function()
    local t = block()
    local free, total = cuda.mem_get_info(ordinal)
    assert.equal(cuda.get_device_properties(ordinal).total_memory, total)
    assert.is_true(free > 0 and free <= total - #t)
  end)
end)

helpers.each_gpu("get_device_capability", function(gpu)
  it("gives the major and the minor version", function()
    local properties = cuda.get_device_properties(gpu)
    assert.same({ properties.major, properties.minor }, { cuda.get_device_capability(gpu) })
  end)
end)
