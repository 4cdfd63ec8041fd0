-- What can be known of a kernel's speed without timing it.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

--- The kernels that a child compiles for some statements, in which `new(dtype, ...)` makes a tensor with no kernel.
local function kernels_of(statements)
  local folder <close> = support.folder()
  local prelude = [[
    local tocha = require "tocha"
    local function new(dtype, ...) return tocha.ones({ ... }, { dtype = dtype }):cuda() end
  ]]
  helpers.output_of(prelude .. statements, { TOCHA_CACHE_DIR = folder.path })
  return support.kernels(folder.path)
end

local function has_128_bits(kernel, instruction)
  local access = "%f[%w]" .. instruction .. "[%.%a]*%.v"
  return (kernel.ptx:find(access .. "4%.%a32") or kernel.ptx:find(access .. "2%.%a64")) ~= nil
end

helpers.with_gpus(1, "a kernel over large contiguous tensors", function()
  it("reads and writes 128 bits at a time, for elementwise operations, copies and fused chains", function()
    local kernels = kernels_of [[
      for _, dtype in ipairs { "uint8", "float16", "float32", "float64" } do
        local x, matrix = new(dtype, 20001), new(dtype, 160, 128)
        x:clone():add_(x)
        matrix:add(new(dtype, 128))
      end
      tocha.fuse(function(t) return (t * 2 + 1):tanh() * t end)(new("float32", 20001))
    ]]
    assert.equal(13, #kernels)
    for _, kernel in ipairs(kernels) do
      assert(has_128_bits(kernel, "ld") and has_128_bits(kernel, "st"), kernel.source)
    end
    support.assert_no_spills(kernels)
  end)

  it("reads 128 bits at a time, for reductions of the whole, of rows and of columns", function()
    local kernels = kernels_of [[
      for _, dtype in ipairs { "uint8", "float16", "float32", "float64" } do
        local matrix = new(dtype, 160, 128)
        new(dtype, 20001):sum()
        matrix:argmax(2)
        matrix:sum(1)
        matrix:max(1)
      end
    ]]
    local large = {}
    for _, kernel in ipairs(kernels) do
      -- The rest fold a few partial results.
      if not kernel.source:find("INPUT (" .. kernel.source:match("TC_NO_DTYPE %((.-)%)") .. ")", 1, true) then
        assert(has_128_bits(kernel, "ld"), kernel.source)
        large[#large + 1] = kernel
      end
    end
    assert.equal(16, #large)
    support.assert_no_spills(large)
  end)

  it("moves 128 bits at a time, for softmax, variance, normalization, rows and random numbers", function()
    local kernels = kernels_of [[
      local F, matrix = tocha.nn.functional, new("float32", 160, 128)
      new("float16", 160, 128):softmax(2)
      new("float64", 160, 128):requires_grad_():log_softmax(2):backward(new("float64", 160, 128))
      matrix:var(2)
      F.batch_norm(matrix, { training = true })
      F.batch_norm(matrix:view(10, 16, 128), { training = true })
      F.layer_norm(matrix, { 128 })
      matrix:index_select(1, new("int64", 160))
      new("uint8", 160, 128):index_select(1, new("int64", 160))
      tocha.randn(20001, { device = "cuda" })
    ]]
    local found = {}
    for _, kernel in ipairs(kernels) do
      local reads, writes = has_128_bits(kernel, "ld%.global"), has_128_bits(kernel, "st%.global")
      local key = kernel.family .. (reads and " reads" or "") .. (writes and " writes" or "")
      found[key] = (found[key] or 0) + 1
    end
    assert.same({
      ["softmax reads writes"] = 3,
      ["variance reads"] = 1,
      ["normalize reads"] = 2,
      ["layer_norm reads writes"] = 1,
      ["normalize reads writes"] = 2,
      ["index reads writes"] = 1,
      ["generate writes"] = 1,
    }, found)
    support.assert_no_spills(kernels)
  end)

  it("reads 128 bits at a time, for clipping and for an optimizer's step", function()
    local found = {}
    local kernels = kernels_of [[
      local x = new("bfloat16", 8):requires_grad_()
      x.grad = new("bfloat16", 8)
      tocha.nn.utils.clip_grad_norm_(x, 1)
      tocha.optim.AdamW({ x }, { amsgrad = true }):step()
    ]]
    for _, kernel in ipairs(kernels) do
      if kernel.family:find("^multi_") then
        assert(has_128_bits(kernel, "ld%.global"), kernel.source)
        found[#found + 1] = kernel
      end
    end
    assert.equal(3, #found)
    support.assert_no_spills(found)
  end)

  it("spills no register for attention's largest tiles", function()
    local kernels = kernels_of [[
      local attend = tocha.nn.functional.scaled_dot_product_attention
      local heads = 2 * tocha.cuda.get_device_properties().multi_processor_count
      local wide, x = new("bfloat16", heads, 65, 128), new("bfloat16", heads, 65, 64):requires_grad_()
      attend(wide, wide, wide)
      tocha.autograd.grad({ attend(x:detach(), x:detach(), x) }, { x }, { x:detach() })
    ]]
    if not support.assert_no_spills(kernels) then pending("(skipped: they need a ptxas as new as NVRTC)") end
  end)

  it("spills no register for a chain that fills a program, or for its gradient", function()
    local kernels = kernels_of [[
      local inputs = {}
      for i = 1, 20 do inputs[i] = new("float16", 1 << 14) end
      local chain = tocha.fuse(function(count)
        local y = inputs[1]
        for i = 2, count do y = (y * inputs[i]):tanh() end
        return y
      end)
      chain(20)
      inputs[1]:requires_grad_()
      chain(10):backward(inputs[20])
    ]]
    if not support.assert_no_spills(kernels) then pending("(skipped: they need a ptxas as new as NVRTC)") end
  end)
end)

helpers.with_standin("an elementwise operation", function(standin, gpu)
  it("is one launch, with no copy and no wait, as is its form in place", function()
    local F, tried = tocha.nn.functional, 0
    local function ones(dtype) return tocha.ones(2, 3, { dtype = dtype, device = gpu }) end
    local function check(name, fn, ...)
      local used = standin.count(fn, ...)
      assert.same({ 1, 0, 0, 0 }, { used.launches, used.copies_to_device, used.copies_on_device, used.waits }, name)
      tried = tried + 1
    end
    local x, whole, row = ones("float32"), ones("int64"), tocha.ones(3, { dtype = "float16", device = gpu })
    local rows = support.read("src/elementwise/operations.def")
    for kind, name, arity in rows:gmatch('\n(%u+)%(([%w_]+), *(%d),[^"]*"input') do
      local t = kind == "INTEGER" and whole or x
      local operands = { t:clone(), kind == "INTEGER" and 1 or row, 0.5 }
      check(name, tocha[name], table.unpack(operands, 1, tonumber(arity)))
      if tocha[name .. "_"] then check(name .. "_", tocha[name .. "_"], table.unpack(operands, 1, tonumber(arity))) end
    end
    assert.is_true(tried > 100)
    local mask = ones("bool")
    for name, arguments in pairs {
      add = { x.T, 2, { alpha = 3 } },
      sub = { whole, x },
      div = { whole, 2 },
      pow = { x, 1.5 },
      square = { x },
      addcmul = { x, x, row },
      addcdiv = { x, x, row },
      round = { x, { decimals = 1 } },
      nan_to_num = { x },
      bitwise_not = { whole },
      clamp = { x, 0, 1 },
      where = { mask, x, 0 },
      masked_fill = { x, mask, 0 },
      isclose = { x, x },
      type_as = { x, whole },
      clone = { x },
      fill_ = { x, 2 },
      gelu = { x },
      silu = { x },
      leaky_relu = { x },
    } do
      check(name, tocha[name] or F[name], table.unpack(arguments))
    end
  end)
end)
