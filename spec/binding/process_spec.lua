local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local WORK = [[
  local function work(tocha, device)
    local x = tocha.ones(%d, %d, { device = device, requires_grad = true })
    x:matmul(x):tanh():sum():backward()
    assert((x + x):sum():item() == 2 * x:numel() and x.grad.shape == x.shape)
    return x
  end
]]

--- Source that defines work(tocha, device). On the CPU it is large enough to start the threads.
local function work_on(device)
  local size = device == "cpu" and 600 or 4
  return WORK:format(size, size)
end

helpers.each_device("a Lua state", function(device)
  it("can be closed with tensors alive, and followed by new ones", function()
    local state = work_on(device)
      .. ([[
      local tocha = require "tocha"
      local before = tocha.memory_allocated() + (%q == "cpu" and 0 or tocha.cuda.memory_allocated(%q))
      KEPT = work(tocha, %q)
      return before]]):format(device, device, device)
    local source = ("for _ = 1, 3 do io.write(require('spec.host').in_new_state(%q), ' ') end"):format(state)
    assert.equal("0 0 0 ", helpers.output_of(source))
  end)
end)

describe("a Lua state", function()
  local host = require "spec.host"

  it("has its own defaults, gradient mode and random numbers", function()
    finally(function() tocha.set_default_dtype("float32") end)
    tocha.manual_seed(1)
    local expected = tocha.randint(1 << 40, { 2 })
    tocha.manual_seed(1)
    tocha.set_default_dtype("float64")
    local _ <close> = tocha.no_grad()
    local seen = host.in_new_state [[
      local tocha = require "tocha"
      local seen = tocha.rand(5).dtype .. " " .. tostring(tocha.is_grad_enabled())
      tocha.manual_seed(2)
      tocha.set_default_dtype("float16")
      return seen]]
    assert.equal("float32 true", seen)
    assert.equal("float64", tocha.get_default_dtype())
    helpers.same(expected, tocha.randint(1 << 40, { 2 }))
  end)

  it("keeps its tensors working when tocha is loaded a second time", function()
    local output = helpers.output_of [[
      local old = require("tocha").ones(2)
      for name in pairs(package.loaded) do
        if name:find("^tocha") then package.loaded[name] = nil end
      end
      local tocha = require "tocha"
      collectgarbage()
      print(tocha.add(old, tocha.ones(2)), old:type())]]
    assert.equal("tensor({2.0, 2.0})\ttocha.FloatTensor\n", output)
  end)

  it("keeps old and new layers working together, whichever modules were cleared", function()
    local output = helpers.output_of [[
      local old = require "tocha"
      for _, kept in ipairs { "", "tocha.core" } do
        local layer = old.nn.Linear(1, 1)
        for name in pairs(package.loaded) do
          if name:find("^tocha") and name ~= kept then package.loaded[name] = nil end
        end
        local new = require "tocha"
        local model = new.nn.Sequential(layer, new.nn.Linear(1, 1), old.nn.Linear(1, 1)):double()
        new.optim.lr_scheduler.StepLR(old.optim.SGD(model:parameters(), 1), 1):step()
        io.write(#model:parameters(), " ", layer.bias.dtype, " ")
      end]]
    assert.equal("6 float64 6 float64 ", output)
  end)

  it("has every name at once, and loads the rarer modules on first use, once", function()
    local output = helpers.output_of [[
      local tocha = require "tocha"
      for _, name in ipairs { "optim.optimizer", "data.loader", "models.resnet", "plot.draw", "profile" } do
        assert(not package.loaded["tocha." .. name], name)
      end
      assert(rawget(tocha, "profile") and rawget(tocha.optim, "Adam") and rawget(tocha.plot, "line"))
      local optimizer = tocha.optim.SGD({ tocha.ones(1) }, 1)
      package.loaded["tocha.optim.optimizer"], package.path = nil, ""
      print(tocha.optim.lr_scheduler.StepLR(optimizer, 1).last_epoch)]]
    assert.equal("0\n", output)
  end)

  it("loads the rarer layers when one is asked for, by name, by pairs or by help", function()
    for _, use in ipairs { "assert(tocha.nn.GRU)", "for _ in pairs(tocha.nn) do end", "tocha.help(tocha.nn.Linear)" } do
      helpers.output_of([[
        local tocha = require "tocha"
        tocha.nn.LSTM = "the program's own"
        assert(tocha.nn.nothing == nil and not package.loaded["tocha.nn.layers.recurrent"])
        ]] .. use .. [[

        assert(rawget(tocha.nn, "GRU") and tocha.nn.LSTM == "the program's own" and tocha.nn.Nothing == nil)]])
    end
  end)

  it("may call tocha from a finalizer while it closes", function()
    local output = helpers.output_of [[
      LAST = setmetatable({}, { __gc = function()
        local t <close> = require("tocha").ones(3)
        print(t:add_(2)[1])
      end })
      require "tocha"]]
    assert.equal("3.0\n", output)
  end)

  it("gains no global from tocha", function()
    local output = helpers.output_of [[
      setmetatable(_G, { __newindex = function(_, name) error("global " .. name) end })
      print(require("tocha").ones(1))]]
    assert.equal("tensor({1.0})\n", output)
  end)
end)

describe("a forked child", function()
  it("computes after its parent has started threads", function()
    local output = helpers.output_of(work_on("cpu") .. [[
      local tocha = require "tocha"
      tocha.set_num_threads(2)
      work(tocha, "cpu")
      print(require("spec.host").in_fork(function() work(tocha, "cpu") end))
      work(tocha, "cpu")]])
    assert.equal("0\n", output)
  end)
end)

helpers.each_gpu("a forked child", function(gpu)
  it("is told why it cannot use its parent's GPU, and computes on the CPU", function()
    local output = helpers.output_of(([[
      local tocha = require "tocha"
      local t = tocha.ones(2, { device = %q })
      print(require("spec.host").in_fork(function()
        assert(select(2, pcall(t.sum, t)):find("fork"))
        t:free()
        assert(tocha.ones(2):sum():item() == 2)
      end), t:sum():item())]]):format(gpu))
    assert.equal("0\t2.0\n", output)
  end)
end)
