-- The first things to try on a GPU, each of which needs one more part of CUDA. `make gpu-check` runs this file.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

before_each(function() tocha.manual_seed(10) end)

helpers.each_gpu("a first program", function(gpu)
  local function bytes(count) return tocha.randint(0, 256, { count }, { dtype = "uint8" }) end

  it("allocates memory", function() assert.is_true(tocha.empty(256, { device = gpu }):data_ptr() ~= 0) end)

  it("copies there and back, directly and in pieces", function()
    for _, count in ipairs { 3, (5 << 20) + 1 } do
      local x = bytes(count)
      assert.is_true(x:to(gpu):cpu() == x, count .. " bytes")
    end
  end)

  it("copies pinned memory without blocking", function()
    local x = bytes(100000):pin_memory()
    assert.is_true(x:to(gpu, true):to("cpu", true) == x)
  end)

  it("compiles and runs a kernel", function() helpers.same({ 2, 4 }, tocha.tensor { 1, 2 }:to(gpu) * 2) end)

  it("fills the grid, and sums in two stages", function()
    support.agree(
      gpu,
      "sum",
      function(x) return x + x, x:sum() end,
      support.numbers({ 5 * support.grid(gpu) }, "int32")
    )
  end)

  it("is told of a bad position, and goes on", function()
    local x = tocha.tensor { 10, 20 }:to(gpu)
    helpers.fails(function() return x[x]:cpu() end, "out of range")
    helpers.same({ 20 }, x[tocha.tensor { 2 }:to(gpu)])
  end)

  it("compiles a kernel of its own, with CUDA's headers", function()
    local halve =
      tocha.cuda.kernel("#include <cuda_fp16.h>\n__global__ void f(__half *x) { *x = __half2float(*x) / 2; }", "f")
    local x = tocha.tensor({ 3 }, { dtype = "float16", device = gpu })
    halve({ grid = 1, block = 1 }, x)
    helpers.same({ 1.5 }, x)
  end)
end)
