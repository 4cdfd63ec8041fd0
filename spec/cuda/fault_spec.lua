local helpers = require "spec.support.helpers"
local tocha = require "tocha"

helpers.each_gpu("a check that fails", function(gpu)
  local ordinal = tonumber(gpu:match("%d+"))
  local function T(data) return tocha.tensor(data, { device = gpu }) end
  local function wait() tocha.cuda.synchronize(ordinal) end
  after_each(wait)

  it("is an error at the next wait of any kind, once", function()
    local x = T { 10, 20, 30 }
    for _, waiter in ipairs { wait, x.cpu, x.totable, tostring, function() return x[1] end } do
      local _ = x[T { 1, 4 }]
      helpers.fails(function() waiter(x) end, "index 4 is out of range (1 to 3)", gpu)
      assert.same({ 30, 10 }, x[T { -1, -3 }]:totable())
    end
  end)

  it("names the operation that asked, and the first one if several fail", function()
    local x = T { 10, 20, 30 }
    x:remainder(T { 1, 0, 2 })
    local _ = x[T { 0 }] + 1
    helpers.fails(wait, "remainder: integer division by zero", "synchronize")
  end)

  it("is found at any place in a long tensor, whatever the value", function()
    local x = T { 10, 20, 30 }
    for place, value in pairs { [1] = -4, [257] = math.mininteger, [32769] = math.maxinteger, [40000] = 0 } do
      local positions = tocha.ones(40000, { dtype = "int64", device = gpu })
      positions[place] = value
      local _ = x[positions]
      helpers.fails(wait, "index " .. value .. " is out of range")
    end
  end)

  it("keeps its own operation from writing anything, and no other", function()
    local x, y, z = T { 10, 20, 30 }, T { 10, 20, 30 }, T { 10, 20, 30 }
    x[T { 1, 2, 4 }] = 7
    y:floor_divide_(T { 2, 0, 2 })
    z:floor_divide_(T { 2, 2, 2 })
    z[T { 1 }] = 7
    helpers.fails(wait, "out of range")
    assert.same({ { 10, 20, 30 }, { 10, 20, 30 }, { 7, 10, 15 } }, { x:totable(), y:totable(), z:totable() })
  end)

  it("leaves the host's side of a copy as it was", function()
    local host = tocha.tensor { 1, 2 }
    local picked = T { 10, 20, 30 }[T { 1, 9 }]
    helpers.fails(function() host:copy_(picked) end, "out of range")
    assert.same({ 1, 2 }, host:totable())
  end)

  it("leaves a tensor as it was that is written from a non_blocking download", function()
    for _, write in ipairs { tocha.copy_, tocha.add_ } do
      local host, picked = tocha.tensor { 1.0, 2 }, T { 10.0, 20 }[T { 1, 9 }]:to("cpu", true)
      helpers.fails(function() write(host, picked) end, "out of range")
      assert.same({ 1, 2 }, host:totable())
    end
  end)

  it("is reported to the Lua state that asked, and to no other", function()
    local in_new_state = require("spec.host").in_new_state
    local prelude = ("local x = require('tocha').tensor({1, 5}, {device = %q}) "):format(gpu)
    local _ = T { 1 } // T { 0 }
    assert.equal("1", in_new_state(prelude .. "return (x // x)[2]"))
    helpers.fails(wait, "division by zero")
    in_new_state(prelude .. "local _ = x[x]")
    assert.equal("1", in_new_state(prelude .. "return (x // x)[2]"))
    assert.same({ 3 }, (T { 6 } // T { 2 }):totable())
  end)
end)

local function garbage(gpu)
  local x = tocha.tensor({ 1, 0 }, { device = gpu })
  return x // x
end

helpers.with_gpus(1, "a check that fails", function(first, second)
  local scratch = require("spec.support.scratch")()

  it("leaves a file as it was, by whichever way the data comes", function()
    local writers = { safetensors = tocha.save, npy = tocha.save, npz = tocha.save, csv = tocha.io.write_csv }
    for ending, write in pairs(writers) do
      for _, move in ipairs { function(t) return t:to(first) end, function(t) return t:to("cpu", true) end } do
        local path, t = scratch.write("good." .. ending, "good"), move(garbage(second))
        local value = (ending == "npz" or ending == "safetensors") and { t = t } or t
        helpers.fails(function() write(value, path) end, "division by zero")
        local file <close> = assert(io.open(path))
        assert.equal("good", file:read("a"))
      end
    end
  end)

  it("is reported on stderr when the state closes, if nothing has waited for it", function()
    local source = ("local x = require('tocha').tensor({1, 5}, {device = %q}) "):format(second)
    assert.matches("^tocha: index: index 5 is out of range.*" .. second, helpers.output_of(source .. "local _ = x[x]"))
    assert.equal("", helpers.output_of(source .. "local _ = x // x"))
  end)
end)

helpers.with_gpus(2, "a check that fails on one GPU", function(first, second)
  it("waits for that GPU, if none of its data has left", function()
    local other = tocha.ones(2):to(second):to(first)
    garbage(second)
    assert.same({ 1, 1 }, other:totable())
    helpers.fails(function() tocha.cuda.synchronize(second) end, "division by zero", second)
  end)

  local moves = {
    ["a copy"] = function(t) return t:to(first) end,
    ["a non_blocking copy"] = function(t) return t:to(first, true) end,
    ["a copy into a strided tensor"] = function(t) return tocha.zeros(2, 2, { device = first }).T[1]:copy_(t) end,
    ["non_blocking copies through the CPU"] = function(t) return t:to("cpu", true):to(first, true) end,
  }
  local waits = {
    tocha.totable,
    function(t) return t:to("cpu", true):totable() end,
    function() tocha.cuda.synchronize(first) end,
    function()
      local event = tocha.cuda.Event()
      tocha.cuda.device(first, function() event:record() end)
      event:synchronize()
    end,
  }
  for name, move in pairs(moves) do
    it("follows " .. name .. " to another, and is reported once", function()
      for _, wait in ipairs(waits) do
        local moved = move(garbage(second)) + 1
        helpers.fails(function() wait(moved) end, "division by zero", second)
        tocha.cuda.synchronize(second)
        tocha.cuda.synchronize(first)
      end
    end)
  end

  it("is reported before a failure that its result causes on another", function()
    local zeros = tocha.ones(2, { dtype = "int64", device = second })[tocha.tensor({ 9 }, { device = second })]
    local _ = 1 // zeros:to(first)
    helpers.fails(function() tocha.cuda.synchronize(first) end, "index 9")
    tocha.cuda.synchronize(first)
  end)
end)

helpers.with_standin("pinning memory", function(_, first, second)
  it("opens no GPU but the one in use", function()
    for _, use in ipairs { "tocha.cuda.set_device(%q)", "tocha.ones(1, {device = %q})" } do
      local source = ("local tocha = require 'tocha'; " .. use .. "; tocha.ones(9):pin_memory()"):format(second)
      local opening = ("; print((pcall(tocha.ones, 1, {device = %q})))"):format(first)
      assert.equal(
        "false\n",
        helpers.output_of(source .. opening, { STANDIN_FAIL = "cuDevicePrimaryCtxRetain:46:1:9" })
      )
    end
  end)
end)

helpers.with_standin("a wait", function(standin, gpu)
  after_each(standin.reset)

  it("reads the record of faults only after a check", function()
    local x = tocha.tensor({ 1, 2 }, { device = gpu })
    local function downloads() return standin.count(x.cpu, x).copies_to_host end
    assert.equal(0, standin.count(function() return x[x] // x end).waits)
    assert.same({ 2, 1 }, { downloads(), downloads() })
  end)

  it("reports an error of the driver by name", function()
    local x = tocha.ones(2, { device = gpu })
    standin.fail("cuMemcpyDtoH", 700)
    helpers.fails(function() x:cpu() end, "CUDA failed on " .. gpu, "CUDA_ERROR_ILLEGAL_ADDRESS")
    standin.fail("cublasSgemv", 13, 0, -1)
    helpers.fails(function() x:view(1, 2):matmul(x) end, "matmul: CUDA failed on " .. gpu, "EXECUTION_FAILED")
  end)
end)
