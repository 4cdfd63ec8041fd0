local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local MB = 1 << 20

describe("with no collectgarbage", function()
  local function peak(mode, small_tables)
    return tonumber(helpers.output_of(([[
      local tocha = require "tocha"
      collectgarbage(%q)
      local ballast = {}
      for i = 1, %d do ballast[i] = { i } end
      local x, peak = tocha.ones(1 << 20), 0
      for _ = 1, 300 do
        x = x * 0.5 + 1
        peak = math.max(peak, tocha.memory_allocated())
      end
      assert(x[1] == 2 and #ballast >= 0)
      assert(collectgarbage("incremental") == %q, "the collector's mode changed")
      print(peak)]]):format(mode, small_tables, mode)))
  end

  for _, mode in ipairs { "incremental", "generational" } do
    it(
      "a loop that makes 2,400 MB holds under 100 MB in " .. mode .. " mode",
      function() assert.is_true(peak(mode, 0) < 100 * MB) end
    )

    it(
      "it holds under 500 MB beside 100 MB of small tables in " .. mode .. " mode",
      function() assert.is_true(peak(mode, 1100000) < 500 * MB) end
    )
  end

  it("a loop goes back to a few blocks after work whose tensors lived long", function()
    local blocks = helpers.output_of [[
      local tocha = require "tocha"
      collectgarbage("generational")
      local x, kept, counts = tocha.zeros(900000), {}, {}
      for _ = 1, 300 do x = x * 0.5 + 1 end
      for i = 1, 3000 do kept[i % 40] = tocha.empty(1 << 16) end
      for turn = 1, 21 do
        local seen, count = {}, 0
        for _ = 1, 10 do
          x = x * 0.5 + 1
          count = count + (seen[x:data_ptr()] and 0 or 1)
          seen[x:data_ptr()] = true
        end
        counts[turn] = count
      end
      table.sort(counts)
      print(counts[11])]]
    assert.is_true(tonumber(blocks) <= 4)
  end)

  it("a stopped collector stays stopped, and collects nothing", function()
    finally(function() collectgarbage("restart") end)
    collectgarbage("stop")
    local before = tocha.memory_allocated()
    for _ = 1, 30 do
      tocha.empty(MB)
    end
    assert.is_false(collectgarbage("isrunning"))
    assert.equal(before + 120 * MB, tocha.memory_allocated())
  end)
end)

helpers.each_device("an allocation that is refused", function(device)
  it("is an error that pcall catches, and the program goes on", function()
    local t = tocha.ones(3, { device = device })
    helpers.fails(function() tocha.empty(1 << 48, { device = device }) end, "empty: ", "memory")
    helpers.fails(function() return t[{ { 1 } }]:expand(1 << 48) + 1 end, "add: ", "memory")
    helpers.fails(function() return t[{ { 1 } }]:expand(1 << 48):tobytes() end, "memory")
    assert.equal(3, t:sum():item())
  end)

  it("first collects dead tensors, even with the collector stopped, which it leaves stopped", function()
    finally(function() collectgarbage("restart") end)
    collectgarbage()
    collectgarbage("stop")
    local before = tocha.memory_allocated()
    tocha.empty(1000)
    assert.is_false((pcall(tocha.empty, 1 << 48, { device = device })))
    assert.equal(before, tocha.memory_allocated())
    assert.is_false(collectgarbage("isrunning"))
  end)
end)

describe("a finalizer", function()
  it("may compute with tensors, and survive a refused allocation", function()
    local sum, allocated
    setmetatable({}, {
      __gc = function()
        allocated = pcall(tocha.empty, 1 << 48)
        sum = tocha.ones(8 * MB):sum():item()
      end,
    })
    collectgarbage()
    assert.same({ false, 8 * MB }, { allocated, sum })
  end)

  it("gets an error from a tensor that was finalized before it", function()
    local message
    do
      local holder = setmetatable({}, { __gc = function(self) message = select(2, pcall(tocha.sum, self.t)) end })
      holder.t = tocha.ones(2)
    end
    collectgarbage()
    assert.matches("freed", message)
  end)

  it("may free the operands while tocha's own pacing collects", function()
    for _ = 1, 10 do
      local x = tocha.ones(8 * MB)
      setmetatable({}, { __gc = function() x:free() end })
      local ok, y = pcall(tocha.add, x, x)
      assert.is_true(ok and y[-1] == 2 or not ok and y:find("freed") ~= nil)
    end
  end)
end)

describe("large blocks", function()
  it("are aligned to 64 bytes, and start at different places in a page", function()
    local blocks, seen = {}, {}
    collectgarbage()
    tocha.empty_cache()
    for i = 1, 8 do
      blocks[i] = tocha.ones(MB)
      local offset = blocks[i]:data_ptr() % 4096
      assert.same({ 0, MB }, { offset % 64, blocks[i]:sum():item() })
      assert.is_nil(seen[offset])
      seen[offset] = true
    end
  end)
end)

describe("empty_cache", function()
  it("gives the pages of dead tensors back to the system", function()
    local output = helpers.output_of [[
      local tocha = require "tocha"
      local function resident_megabytes()
        local file <close> = assert(io.open("/proc/self/status"))
        return file:read("a"):match("VmRSS:%s*(%d+)") // 1024
      end
      tocha.ones(1 << 24):free()
      local before = resident_megabytes()
      tocha.empty_cache()
      print(before - resident_megabytes() >= 60)
    ]]
    assert.equal("true\n", output)
  end)
end)
