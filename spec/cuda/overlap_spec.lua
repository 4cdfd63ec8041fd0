-- Copies that overlap other work give what blocking ones do. On the stand-in, a missing wait for the host gives old
-- values, and a missing one between streams is a fault.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local N = 300

local function later(t, device) return t:to { device = device, non_blocking = true } end
local function filled(value, device, count) return tocha.full({ count or N }, value, { device = device }) end
local function pinned(value, count) return filled(value, "cpu", count):pin_memory() end

local function holds(value, t)
  local host = t:cpu()
  assert.same({ value, value }, { host:min():item(), host:max():item() })
end

helpers.with_gpus(1, "pin_memory", function(gpu)
  it("copies a tensor once, with its dtype and its order of strides", function()
    local x = tocha.arange(6):view(2, 3).T
    local y = x:pin_memory()
    helpers.same(x, y)
    assert.same({ false, true, true, "cpu" }, { x:is_pinned(), y:is_pinned(), y[1]:is_pinned(), y.device })
    assert.same(x:stride(), y:stride())
    y:pin_memory():zero_()
    assert.same({ 15, 0 }, { x:sum():item(), y:sum():item() })
    assert.same({ false, false }, { y:clone():is_pinned(), y:to(gpu):is_pinned() })
  end)

  it("takes expanded, 0-d and empty tensors", function()
    for _, x in ipairs { tocha.tensor({ 1, 2 }):expand(3, 2), tocha.tensor(2.5), tocha.zeros(0, 3) } do
      helpers.same(x, later(later(x:pin_memory(), gpu), "cpu"))
    end
  end)

  it("refuses a tensor on a GPU", function()
    helpers.fails(function() filled(1, gpu):pin_memory() end, "pin_memory: only a tensor on the CPU", gpu)
  end)

  it("passes gradients back, as non_blocking does", function()
    local x = tocha.tensor({ 1.0, 2.0 }, { requires_grad = true })
    later(later(x:pin_memory(), gpu) ^ 2, "cpu"):sum():backward()
    helpers.same({ 2, 4 }, x.grad)
  end)

  it("counts as the host's memory", function()
    collectgarbage()
    local before = tocha.memory_allocated()
    local x <close> = tocha.zeros(1 << 20, { dtype = "uint8" })
    local _ <close> = x:pin_memory()
    assert.equal(2 << 20, tocha.memory_allocated() - before)
  end)
end)

helpers.with_gpus(1, "a non_blocking upload", function(gpu)
  for kind, source in pairs { pinned = pinned, pageable = filled } do
    describe("from " .. kind .. " memory", function()
      it("precedes work on its target", function() holds(2, later(source(1), gpu) + 1) end)

      it("precedes a write to its target", function() holds(5, later(source(1), gpu):fill_(5)) end)

      it("keeps the old values when its source is overwritten, through a view too", function()
        local host = source(1)
        local view, moved = host[{ { 2, -1 } }], later(host, gpu)
        view:zero_()
        holds(1, moved)
      end)

      it("keeps them when its source is freed and the memory is used again", function()
        tocha.cuda.empty_cache()
        local moved = {}
        for i = 1, 80 do
          local host <close> = source(i)
          moved[i] = later(host, gpu)
        end
        helpers.same(tocha.range(1, 80), tocha.stack(moved):amax(2))
      end)

      it("follows earlier work on a target that exists", function()
        local target = filled(1, gpu)
        local before = target + 1
        target:copy_(source(7), true)
        holds(7, target)
        holds(2, before)
      end)

      it("does not land in a block that queued work still reads", function()
        tocha.cuda.empty_cache()
        local sums = {}
        for i = 1, 6 do
          local moved <close> = later(source(i), gpu)
          sums[i] = moved:sum()
        end
        helpers.same(tocha.range(1, 6) * N, tocha.stack(sums))
      end)

      it("does not land in a block that has been freed and given to other work", function()
        tocha.cuda.empty_cache()
        later(source(1), gpu):free()
        local next_owner = filled(2, gpu)
        tocha.cuda.synchronize(gpu)
        holds(2, next_owner)
      end)
    end)
  end

  it("is right while the GPU is far behind the host", function()
    -- A real GPU keeps up with small work, which would hide a missing wait.
    local busy, sums = tocha.ones(helpers.is_standin(gpu) and 1 or 4 * support.grid(gpu), { device = gpu }), {}
    for i = 1, 20 do
      for _ = 1, 10 do
        busy:sin_()
      end
      local host <close> = pinned(i)
      local moved <close> = later(host, gpu)
      sums[i] = later(moved:sum(), "cpu")
      host:zero_()
    end
    helpers.same(tocha.range(1, 20) * N, tocha.stack(sums))
  end)

  it("outlives emptying the caches", function()
    local host = pinned(3)
    local moved = later(host, gpu)
    host:free()
    tocha.cuda.empty_cache()
    holds(3, moved)
  end)
end)

helpers.with_gpus(1, "a non_blocking download", function(gpu)
  local function computed(value) return filled(value - 1, gpu) + 1 end

  it("gives a pinned tensor, after the work that makes its source", function()
    local host = later(computed(3), "cpu")
    assert.is_true(host:is_pinned())
    holds(3, host)
  end)

  it("precedes every way of reading its target", function()
    local want = filled(3)
    for name, read in pairs {
      item = function(t) return t:item(N) end,
      index = function(t) return t[N] end,
      totable = function(t) return t:totable() end,
      tobytes = function(t) return t:tobytes() end,
      tostring = tostring,
      equal = function(t) return t == want end,
      ipairs = function(t) return select(2, ipairs(t)(t, 0)) end,
      scalar = function(t) return (filled(1, gpu) * t:select(1, 1)):totable() end,
      positions = function(t) return tocha.range(1, 9, { device = gpu })[t]:totable() end,
      size = function(t) return tocha.tensor { t, t }:totable() end,
      blocking = function(t) return t:to(gpu):totable() end,
    } do
      assert.same(read(want), read(later(computed(3), "cpu")), name)
    end
  end)

  it("precedes a read by many threads at once", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    tocha.set_num_threads(4)
    local x = tocha.arange(1 << 17)
    helpers.same(x[x:gt(9)]:sum(), later(x:to(gpu), "cpu")[x:gt(9)]:sum())
  end)

  it("precedes the writing of its target to a file, and its use in a fused function", function()
    local folder <close> = support.folder()
    for _, name in ipairs { "/x.npy", "/x.npz", "/x.safetensors" } do
      local host = later(computed(3), "cpu")
      tocha.save(name == "/x.npy" and host or { x = host }, folder.path .. name)
      local loaded = tocha.load(folder.path .. name)
      holds(3, loaded.x or loaded)
    end
    tocha.io.write_csv(later(computed(3):view(N, 1), "cpu"), folder.path .. "/x.csv")
    holds(3, (tocha.io.read_csv(folder.path .. "/x.csv")))
    local fused = tocha.fuse(function(x)
      local sum = later(x + 1, "cpu") + 1
      x:copy_(pinned(0, 2000), true)
      return sum * 2
    end)
    holds(10, fused(later(pinned(3, 2000), gpu)))
  end)

  it("precedes a write to its target", function()
    local host = later(computed(3), "cpu")
    host:fill_(5)
    tocha.cuda.synchronize(gpu)
    holds(5, host)
  end)

  it("precedes a write to its source", function()
    local source = computed(3)
    local host = later(source, "cpu")
    holds(0, source:zero_())
    holds(3, host)
  end)

  it("precedes the next use of its source's block, by work or by an upload", function()
    for _, reuse in ipairs { function() return filled(9, gpu) end, function() return later(pinned(9), gpu) end } do
      tocha.cuda.empty_cache()
      local source = computed(3)
      collectgarbage()
      local host = later(source, "cpu")
      source:free()
      for _, t in ipairs { reuse(), reuse(), reuse(), reuse() } do
        holds(9, t)
      end
      holds(3, host)
    end
  end)

  it("does not land in pinned memory that has been freed and used again", function()
    tocha.cuda.empty_cache()
    local others = {}
    for i = 1, 70 do
      later(filled(-1, gpu), "cpu"):free()
      others[i] = pinned(i)
    end
    tocha.cuda.synchronize(gpu)
    helpers.same(tocha.range(1, 70), tocha.stack(others):amin(2))
  end)

  it("follows and precedes other copies of either end", function()
    local host = pinned(1)
    local first = later(host, gpu)
    host:copy_(computed(2), true)
    local second = later(host, gpu)
    local back = later(second, "cpu")
    second:copy_(pinned(4), true)
    holds(4, second)
    holds(2, back)
    holds(1, first)
  end)

  it("fills pageable memory too", function() holds(3, filled(0):copy_(computed(3), true)) end)

  it("is finished at once when the address of either end is known", function()
    local host = pinned(0)
    local address = host:data_ptr()
    host:copy_(computed(3), true)
    assert.equal(3, (string.unpack("j", require("spec.embedder").read(address, 8))))
    holds(3, host)
  end)

  it("reports a check that failed before it, when its target is read", function()
    local host = later(filled(1, gpu) // filled(0, gpu), "cpu")
    local _ = later(host, gpu)
    helpers.fails(function() host:totable() end, "integer division by zero (found when totable waited for " .. gpu)
    holds(2, later(filled(4, gpu) // filled(2, gpu), "cpu"))
  end)

  it("leaves a check that fails after it for a later wait", function()
    local host = later(filled(4, gpu) // filled(2, gpu), "cpu")
    local _ = filled(1, gpu) // filled(0, gpu)
    holds(2, host)
    helpers.fails(function() tocha.cuda.synchronize(gpu) end, "integer division by zero")
  end)
end)

helpers.with_gpus(1, "non_blocking copies", function(first, second)
  it("give a blocking copy's values, dtype and strides, for any layout", function()
    local routes = { { "pinned", first }, { "cpu", first }, { first, "pinned" }, { first, "cpu" }, { first, second } }
    local function on(place, t) return place == "pinned" and t:pin_memory() or t:to(place) end
    local views = {
      function(t) return t.T end,
      function(t) return t[{ { 2, 3 } }] end,
      function(t) return t[{ {}, { 1, -1, step = 2 } }] end,
      function(t) return t[2]:expand(4, 4) end,
    }
    for _, route in ipairs(routes) do
      local device = route[2] == "pinned" and "cpu" or route[2]
      for _, view in ipairs(views) do
        for _, dtype in ipairs { "float32", "int16" } do
          local source = view(on(route[1], tocha.arange(16.0):view(4, 4) / 2))
          local got, want = source:to(device, dtype, true), source:to(device, dtype)
          helpers.same(want, got)
          assert.same(want:stride(), got:stride())
          local function into(non_blocking)
            local whole = on(route[2], tocha.zeros(2, 4, 8, { dtype = dtype }))
            whole[{ {}, { 1, #source }, { 1, source:size(2) } }]:copy_(source, non_blocking)
            return whole, on(route[2], tocha.zeros(source.shape, { dtype = dtype })):copy_(source, non_blocking)
          end
          helpers.same(
            { tocha.totable((into(false))), want:totable() },
            { (into(true)):totable(), select(2, into(true)):totable() }
          )
        end
      end
    end
  end)

  --- A random program of copies, writes, frees and reads, beside a model of it in plain numbers.
  local function play(seed)
    math.randomseed(seed)
    local places, tensors, model = { "pinned", "pinned", "cpu", first, first, second }, {}, {}
    local function renew(i, value)
      if tensors[i] then tensors[i]:free() end
      tensors[i], model[i] = places[i] == "pinned" and pinned(value, 8) or filled(value, places[i], 8), value
    end
    for i in ipairs(places) do
      renew(i, i)
    end
    for step = 1, 400 do
      local i, j, action = math.random(#places), math.random(#places), math.random(20)
      if action <= 7 then
        tensors[i]:copy_(tensors[j], action > 1)
        model[i] = model[j]
      elseif action <= 12 then
        local _ <close> = tensors[i]
        tensors[i], model[i] = tensors[j]:to(tensors[i].device, true, true), model[j]
      elseif action <= 16 then
        tensors[i]:add_(step)
        model[i] = model[i] + step
      elseif action <= 18 then
        renew(i, step)
      elseif action == 19 or step % 4 > 0 then
        assert.equal(model[i], tensors[i][8], ("seed %d, step %d"):format(seed, step))
      else
        tocha.cuda.empty_cache()
      end
    end
    for i, t in ipairs(tensors) do
      holds(model[i], t)
    end
  end

  it("change no result of a random program, under any schedule", function()
    local standin = helpers.standin
    finally(function() return standin and standin.set("schedule", 0) end)
    for seed = 1, 24 do
      if standin then standin.set("schedule", seed % 2 * seed) end
      play(seed)
    end
  end)
end)

helpers.with_gpus(2, "non_blocking copies", function(first, second)
  it("between GPUs follow and precede the work on both", function()
    local x = filled(1, first)
    for _ = 1, 5 do
      local source = x + 1
      x = later(later(source, second) * 2, first)
      source:zero_()
    end
    holds(94, x)
  end)

  it("between GPUs outlive emptying the caches", function()
    local source = filled(6, first)
    local moved = later(source, second)
    source:free()
    tocha.cuda.empty_cache()
    holds(6, moved)
  end)

  it("from two GPUs into one tensor report the checks of each", function()
    local host = pinned(0, 2 * N):view(2, N)
    host[1]:copy_(filled(1, first) // filled(0, first), true)
    helpers.fails(function()
      host[2]:copy_(filled(1, second) // filled(1, second), true)
      host:totable()
    end, "integer division by zero", first)
  end)
end)

helpers.with_standin("non_blocking copies", function(standin, gpu, second)
  local OUT_OF_MEMORY, NOT_READY, UNKNOWN = 2, 600, 999

  before_each(function()
    tocha.cuda.synchronize(gpu)
    tocha.cuda.synchronize(second)
    tocha.cuda.empty_cache()
  end)
  after_each(standin.reset)

  it("make the host wait for nothing, with a cast or without", function()
    local host, pageable, x = pinned(1), filled(1), filled(1, gpu)
    local used = standin.count(function()
      for _, dtype in ipairs { "int64", "float32" } do
        host:to(gpu, dtype, true):to(second, true):to("cpu", "int32", true):view(1, N)
        pageable:cuda(0, true)
        host:copy_(x:to(dtype), { non_blocking = true })
      end
    end)
    assert.same({ 0, 4, 4, 2 }, { used.waits, used.copies_to_device, used.copies_to_host, used.copies_between_devices })
  end)

  it("upload while earlier work has not run, in a loop that reuses its blocks", function()
    local host, total, ran, allocations = pinned(1), filled(0, gpu), {}, 0
    for i = 1, 8 do
      tocha.cuda.synchronize(gpu)
      total:add_(1)
      local used = standin.count(function()
        local batch <close> = later(host, gpu)
        host:fill_(1)
        total:add_(batch)
      end)
      ran[i], allocations = used.instructions, allocations + used.allocations
    end
    assert.same({ 0, 0, 0, 0, 0, 0, 0, 0 }, ran)
    assert.equal(2, allocations)
    holds(16, total)
  end)

  it("download while later work has not run, and let other work pass", function()
    local checked, other = filled(4, gpu) // filled(2, gpu), filled(0, gpu)
    local host = later(checked, "cpu")
    other:add_(1)
    holds(2, host)
    assert.is_true(standin.count(tocha.cuda.synchronize, gpu).instructions > 0)
    host = later(checked, "cpu")
    holds(2, other:add_(1))
    assert.is_true(standin.pending() > 0)
    holds(2, host)
  end)

  it("stop pinning more memory, and wait, when the program runs ahead", function()
    standin.fail("cuEventQuery", NOT_READY, 0, -1)
    local moved = {}
    local used = standin.count(function()
      for i = 1, 100 do
        moved[i] = later(filled(i), gpu)
      end
    end)
    assert.same({ 64, 36 }, { used.host_allocations, used.waits })
    helpers.same(tocha.range(1, 100), tocha.stack(moved):amax(2))
    assert.equal(64, standin.count(tocha.cuda.empty_cache).host_frees)
  end)

  it("give back all that they have pinned, checks included, when the caches are emptied", function()
    collectgarbage()
    tocha.cuda.empty_cache()
    local used = standin.count(function()
      later(filled(4, gpu) // filled(2, gpu), "cpu"):free()
      tocha.cuda.empty_cache()
    end)
    assert.same({ 2, 2 }, { used.host_allocations, used.host_frees })
  end)

  it("work with no pinned memory to be had", function()
    local host, target = pinned(1), filled(0, gpu)
    standin.fail("cuMemHostAlloc", OUT_OF_MEMORY, 0, -1)
    holds(3, later(later(filled(2), gpu) + 1, "cpu"))
    holds(2, target:copy_(host, true):copy_(filled(2), true))
    holds(1, target:copy_(filled(2), true):copy_(host, true))
    helpers.fails(function() pinned(1) end, "pin_memory: out of memory")
  end)

  it("between GPUs work without peer access", function()
    local source = [[print(require("tocha").tensor{4, 5}:cuda(0, true):cuda(1, true):add(1):cuda(0, true)[2])]]
    assert.equal("6\n", helpers.output_of(source, { STANDIN_PEER_ACCESS = "0" }))
  end)

  it("give the right values or an error when any call of the driver fails", function()
    local names = [[cuEventRecord cuEventQuery cuEventSynchronize cuStreamWaitEvent cuMemcpyHtoDAsync cuMemcpyDtoHAsync
      cuMemcpyPeerAsync cuMemHostAlloc cuMemAlloc]]
    local errors = 0
    for name in names:gmatch("%S+") do
      for after = 0, 9 do
        standin.fail(name, UNKNOWN, after)
        local ok, result = pcall(function()
          local sum = later(pinned(1), gpu) + later(filled(2), gpu)
          return later(later(sum, second), "cpu"):sum():item()
        end)
        assert(result == 3 * N or not ok and result:find("CUDA failed on cuda:"), result)
        errors = errors + (ok and 0 or 1)
        assert.is_nil(standin.last_error())
        standin.reset()
        tocha.cuda.empty_cache()
      end
    end
    assert.is_true(errors > 10)
  end)

  it("raise a fault of the GPU when the target is read", function()
    local host = later(filled(1, gpu) + 1, "cpu")
    standin.fail("kernel", 700)
    helpers.fails(function() host:totable() end, "totable: CUDA failed on " .. gpu, "ILLEGAL_ADDRESS")
  end)
end)
