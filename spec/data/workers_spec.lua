local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local data, T, fails = tocha.data, tocha.transforms, helpers.fails

describe("a loader's workers", function()
  local scratch = require("spec.support.scratch")()

  local function folder()
    tocha.manual_seed(1)
    for i = 1, 14 do
      local class = ("%s/%d"):format(scratch.folder, i % 2)
      assert(os.execute("mkdir -p " .. class))
      local pixels = tocha.randint(0, 256, { 3, 20 + i, 40 - i }):byte()
      tocha.io.write_image(pixels, ("%s/%02d.%s"):format(class, i, i % 3 == 0 and "png" or "jpg"))
    end
    return data.ImageFolder(scratch.folder, T.Compose { T.RandomResizedCrop(8), T.RandomHorizontalFlip() })
  end

  local function batches(dataset, options)
    local found = {}
    tocha.manual_seed(2)
    for i, x, y in data.DataLoader(dataset, options):iter() do
      found[i] = x:tobytes() .. y:tobytes()
    end
    return found
  end

  --- Runs Lua in a child, with `loader` over the folder, and `threads()` to count the process's.
  local function child(source)
    folder()
    local prelude = [[
      local tocha = require "tocha"
      tocha.set_num_threads(1)
      local folder = tocha.data.ImageFolder(%q, tocha.transforms.CenterCrop(4))
      local loader = tocha.data.DataLoader(folder, 2, { num_workers = 3 })
      local function threads() return tonumber(io.open("/proc/self/status"):read("a"):match("Threads:%%s*(%%d+)")) end
      local function wait_for(holds) for _ = 1, 500 do if holds() then return true end os.execute("sleep 0.01") end end
    ]]
    return helpers.output_of(prelude:format(scratch.folder) .. source)
  end

  it("give the batches that the loop's own thread gives", function()
    local all = folder()
    for _, dataset in ipairs { all, data.Subset(data.Subset(all, { 9, 2, 14, 5, 5, 7 }), { 6, 1, 2, 4, 5 }) } do
      for _, options in ipairs {
        { batch_size = 3, shuffle = true },
        { batch_size = 4, drop_last = true },
        { sampler = {} },
      } do
        local expected = batches(dataset, options)
        for _, count in ipairs { 1, 5, math.maxinteger } do
          options.num_workers = count
          assert.same(expected, batches(dataset, options))
        end
      end
    end
  end)

  it("do the decoding, and leave other datasets alone", function()
    local dataset, read = folder(), tocha.io.read_image
    finally(function() tocha.io.read_image = read end)
    tocha.io.read_image = nil
    assert.equal(14, #batches(dataset, { num_workers = 2 }))
    function dataset.get(_, i) return i, i end
    assert.same(batches(dataset), batches(dataset, { num_workers = 2 }))
  end)

  it("name a damaged file at its batch, and go on after it", function()
    local dataset = folder()
    dataset.transform = T.CenterCrop(4)
    local expected = batches(dataset, { batch_size = 3 })
    dataset.samples[4][1] = scratch.write("broken.jpg", "\255\216\255")
    local next_batch = data.DataLoader(dataset, 3, { num_workers = 2 }):iter()
    assert.equal(1, (next_batch()))
    fails(next_batch, "read_image: ", "broken.jpg: the JPEG data are cut short")
    local _, x, y = next_batch()
    assert.equal(expected[3], x:tobytes() .. y:tobytes())
  end)

  it("end with the loop, however it is left, and free what they held", function()
    local output = child [[
      local function is_alone() return wait_for(function() return threads() == 1 end) end
      for _ in loader:iter() do print(threads()) break end
      print(is_alone())
      pcall(function() for _ in loader:iter() do error() end end)
      print(is_alone())
      for _ in pairs(loader) do end
      print(is_alone())
      loader:iter()()
      collectgarbage()
      print(is_alone(), tocha.memory_allocated() < 1000)
      unfinished = loader:iter()
      unfinished()]]
    assert.equal("4\ntrue\ntrue\ntrue\ntrue\ttrue\n", output)
  end)

  it("hold a bounded number of bytes", function()
    local output = child [[
      local large = folder.root .. "/large.jpg"
      tocha.io.write_image(tocha.zeros(3, 4096, 4096, { dtype = "uint8" }), large)
      folder.samples[2][1] = large
      loader.sampler, loader.batch_size, loader.prefetch_factor = { 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2 }, 1, 20
      loader.num_workers = 1
      collectgarbage()
      for _ in loader:iter() do
        print(wait_for(function() return tocha.memory_allocated() > 256 << 20 end))
        os.execute("sleep 1")
        print(tocha.memory_allocated() < 400 << 20)
        break
      end]]
    assert.equal("true\ntrue\n", output)
  end)

  it("stop at Ctrl-C", function()
    local output = child [[
      loader.sampler = tocha.ones(200000):long()
      print(pcall(function()
        for i in loader:iter() do
          if i == 1 then io.popen("kill -INT $PPID"):close() end
        end
      end))
      print(wait_for(function() return threads() == 1 end))]]
    assert.matches("^false\t.*interrupted!\ntrue\n$", output)
  end)

  it("leave a forked child to read for itself", function()
    local output = child [[
      local next_batch = loader:iter()
      next_batch()
      local function rest()
        local total = 0
        for _, x in next_batch do total = total + x:sum():item() end
        return total
      end
      require("spec.host").in_fork(function() print(rest()) io.flush() end)
      print(rest())]]
    assert.matches("^(%d+)\n%1\n$", output)
  end)
end)
