local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local same, fails = helpers.same, helpers.fails

--- One field of each operation, by its name.
local function each(profile, field)
  local values = {}
  for _, row in ipairs(profile.operations) do
    values[row.name] = row[field]
  end
  return values
end

local function spin(seconds)
  local start = os.clock()
  repeat
  until os.clock() - start >= seconds
end

--- The line of the call, whose arguments are the work on it.
local function here() return debug.getinfo(2, "l").currentline end

helpers.each_device("profile", function(device)
  local function ones(...) return tocha.ones({ ... }, { device = device }) end

  it("counts functions, methods and metamethods, and what each allocates", function()
    local x = ones(10, 100)
    local profile = tocha.profile(function()
      for _ = 1, 3 do
        x = x + x
      end
      tocha.exp(x:double()):neg_()
      x[1] = x[2]
    end)
    assert.same({ add = 3, double = 1, exp = 1, neg_ = 1, index = 1, assignment = 1 }, each(profile, "calls"))
    assert.same({ add = 12000, double = 8000, exp = 8000, neg_ = 0, index = 0, assignment = 0 }, each(profile, "bytes"))
    assert.same({}, profile.places)
    assert.equal(device ~= "cpu", profile.gpu_seconds ~= nil)
  end)

  it("passes arguments and results, nil among them", function()
    local results = table.pack(tocha.profile(function(...) return select("#", ...), ... end, nil, 5, nil))
    assert.same({ n = 5, results[1], 3, nil, 5, nil }, results)
    local _, y = tocha.profile(tocha.nn.ReLU(), -ones(1))
    same({ 0 }, y)
  end)

  it("counts each backward node and each optimizer step, and nothing private", function()
    local w = ones(4):requires_grad_()
    local optimizer = tocha.optim.Adam({ w }, 0.1)
    local function step()
      w:tanh():tanh():sum():backward()
      optimizer:step()
    end
    step()
    local calls = each(tocha.profile(step), "calls")
    same({ 2, 2, 1, 1, 1 }, { calls.tanh, calls["tanh backward"], calls["sum backward"], calls.backward, calls.step })
    assert.is_nil(calls.identify or calls.stepped_as or calls.is_state_for)
  end)

  it("gives each moment to the innermost operation alone", function()
    local Slow = tocha.autograd.Function {
      forward = function(_, x) return x:clone() end,
      backward = function(_, g)
        spin(0.03)
        return g:cos()
      end,
    }
    local loss = Slow(ones(2):requires_grad_()):sum()
    local profile = tocha.profile(function()
      spin(0.02)
      loss:backward()
    end)
    local total, in_nodes = 0, 0
    for _, row in ipairs(profile.operations) do
      total = total + row.seconds
      in_nodes = in_nodes + (row.name:find(" backward$") and row.seconds or 0)
    end
    assert(in_nodes >= 0.03 and total <= profile.seconds - 0.02, tostring(profile))
    assert.equal(1, each(profile, "calls").cos)
  end)

  it("counts a fused chain as one pass, which alone allocates", function()
    local x = ones(2000)
    local profile = tocha.profile(tocha.fuse(function() return (x * x + x):tanh() end))
    assert.same({ mul = 1, add = 1, tanh = 1, ["fused chain"] = 1 }, each(profile, "calls"))
    assert.same({ mul = 0, add = 0, tanh = 0, ["fused chain"] = 8000 }, each(profile, "bytes"))
  end)

  it("nests, inside a hook too", function()
    local x, inner = ones(2):requires_grad_(), {}
    x:register_hook(function(g) inner[2] = tocha.profile(tocha.sin, g) end)
    local outer = tocha.profile(function()
      inner[1] = tocha.profile(tocha.exp, x)
      x:exp():sum():backward()
    end)
    assert.same({ exp = 1 }, each(inner[1], "calls"))
    assert.same({ sin = 1 }, each(inner[2], "calls"))
    same({ 2, 1 }, { each(outer, "calls").exp, each(outer, "calls").sin })
  end)

  it("follows its own coroutine and those that it resumes, and no other", function()
    local x = ones(2)
    local function task(name)
      return coroutine.wrap(function()
        return tocha.profile(function()
          x[name](x)
          coroutine.yield()
          coroutine.wrap(x[name])(x)
        end)
      end)
    end
    local first, second = task("sin"), task("cos")
    first()
    second()
    x:exp()
    assert.same({ sin = 2 }, each(first(), "calls"))
    assert.same({ cos = 2 }, each(second(), "calls"))
  end)

  it("passes an error on as it is, and counts on after one", function()
    local x, marker = ones(2), {}
    local profile = tocha.profile(function()
      assert(select(2, pcall(tocha.profile, error, marker)) == marker)
      assert(not pcall(tocha.profile, tocha.matmul, x, ones(3)))
      x:exp()
    end)
    assert.same({ ones = 1, matmul = 1, exp = 1 }, each(profile, "calls"))
    fails(function() tocha.profile(x) end, "profile_spec.lua:", "profile: expected a function to call, not a tensor")
  end)

  it("lets go of a coroutine that is abandoned inside it", function()
    local threads = setmetatable({ coroutine.create(tocha.profile) }, { __mode = "v" })
    assert(coroutine.resume(threads[1], function() coroutine.yield(ones(2):exp()) end))
    collectgarbage()
    collectgarbage()
    assert.is_nil(threads[1])
    assert.same({ ones = 1 }, each(tocha.profile(ones, 2), "calls"))
  end)

  it("prints the slowest operations, and sums the rest", function()
    local x = ones(1000)
    local text = tostring(tocha.profile(function() return x * x * x end))
    assert.matches("^[%d.]+ %a?s in all.*\n\noperation +calls +host time +share.* allocated\n", text)
    assert.matches("\nmul +2 +[%d.]+ %a?s +%d+%%.* 7.81 KiB\n%(outside operations%) ", text)
    local names = [[dim numel element_size size stride is_contiguous is_floating_point data_ptr t flatten squeeze detach
      contiguous float abs neg sign exp log sqrt sin cos tan tanh floor ceil round trunc]]
    x = tocha.ones(2)
    text = tostring(tocha.profile(function()
      for name in names:gmatch("%S+") do
        x[name](x)
      end
    end))
    assert.matches("\n%(4 more operations%) +4 ", text)
  end)
end)

describe("profile", function()
  it("does not count the calls of another Lua state", function()
    local host = require "spec.host"
    local source = ("package.path, package.cpath = %q, %q "):format(package.path, package.cpath)
      .. "local tocha = require 'tocha' return #tocha.profile(tocha.ones, 2).operations"
    local profile, count = tocha.profile(host.in_new_state, source)
    assert.same({ {}, "1" }, { profile.operations, count })
  end)
end)

helpers.each_gpu("profile", function(gpu)
  it("gives the line of each copy and each wait", function()
    local x, host, lines = tocha.ones(100, { device = gpu }), tocha.ones(50), {}
    local model = tocha.nn.Linear(2, 3, { bias = false })
    local profile = tocha.profile(function()
      for _ = 1, 3 do
        lines.item = here(x:sum():item())
      end
      lines.upload = here(host:to(gpu))
      lines.print = here(tostring(x))
      lines.wait = here(tocha.cuda.synchronize(gpu))
      lines.model = here(model:to(gpu))
    end)
    local found = {}
    for _, place in ipairs(profile.places) do
      assert.matches("profile_spec.lua$", place.file)
      found[place.line] = { place.name, place.from, place.to, place.copies, place.copied_bytes, place.waits }
    end
    assert.same({ "item", gpu, "cpu", 3, 12, 3 }, found[lines.item])
    assert.same({ "to", "cpu", gpu, 1, 200, 0 }, found[lines.upload])
    assert.same({ "synchronize", gpu, nil, 0, 0, 1 }, found[lines.wait])
    assert.same({ "cpu", 24 }, { found[lines.print][3], found[lines.model][5] })
    assert.matches(("profile_spec.lua:%d +item +%s to cpu .* 3 +12 B +3"):format(lines.item, gpu), tostring(profile))
  end)

  it("puts the wait for a non_blocking copy at the line that reads its values", function()
    local x, lines = tocha.ones(100, { device = gpu }), {}
    local profile = tocha.profile(function()
      local host
      lines.copy, host = here(), x:to { device = "cpu", non_blocking = true }
      lines.read = here(host:sum())
    end)
    local found = {}
    for _, place in ipairs(profile.places) do
      found[place.line] = { place.copied_bytes, place.waits }
    end
    assert.same({ [lines.copy] = { 400, 0 }, [lines.read] = { 0, 1 } }, found)
  end)

  it("gives each operation a share of the GPU's time", function()
    local profile = tocha.profile(tocha.exp, tocha.ones(100000, { device = gpu }))
    local on_gpu = each(profile, "gpu_seconds")
    assert(on_gpu.exp > 0 and on_gpu.exp <= profile.gpu_seconds, tostring(profile))
  end)

  it("leaves a failed check for the program's own next wait", function()
    local x = tocha.ones(2, { device = gpu })
    tocha.profile(tocha.index_select, x, 1, tocha.tensor({ 3 }, { device = gpu }))
    fails(function() tocha.cuda.synchronize(gpu) end, "index_select")
  end)
end)

helpers.with_gpus(2, "profile", function(gpu, other)
  it("counts a copy between GPUs as no wait", function()
    local place = tocha.profile(tocha.to, tocha.ones(2, { device = gpu }), other).places[1]
    assert.same({ gpu, other, 1, 0 }, { place.from, place.to, place.copies, place.waits })
  end)
end)

helpers.with_standin("profile", function(standin, gpu)
  it("charges GPU time to the operation that queued the work, and not to the one that waits for it", function()
    local x = tocha.ones(100000, { device = gpu })
    local function run() return x:exp()[1] end
    run()
    local profile = tocha.profile(run)
    local on_gpu, on_host = each(profile, "gpu_seconds"), each(profile, "seconds")
    assert(on_gpu.exp > 0 and on_gpu.exp > on_gpu.index and on_host.index >= on_gpu.exp / 2, tostring(profile))
  end)

  it("waits only at its two ends, where all the work is done", function()
    local x = tocha.ones(2, { device = gpu })
    local function waits_in(count)
      local counted = standin.count(tocha.profile, function()
        for _ = 1, count do
          x:neg_()
        end
      end)
      assert.equal(0, standin.pending())
      return counted.waits
    end
    waits_in(1)
    assert.equal(waits_in(1), waits_in(1500))
  end)

  it("reports an event that the driver refuses, rather than a wrong time", function()
    local x = tocha.ones(2, { device = gpu })
    standin.fail("cuEventCreate", 2, 1)
    finally(standin.reset)
    fails(function() tocha.profile(tocha.exp, x) end, "profile: CUDA failed", "out of memory")
  end)
end)
