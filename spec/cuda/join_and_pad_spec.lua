-- A GPU's kernels for cat, stack and pad, against the CPU's copies and slices.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F = tocha.nn.functional

local function numbers(dtype, ...) return tocha.randint(-9, 10, { ... }):to(dtype) end

helpers.with_gpus(1, "on a GPU", function(gpu)
  before_each(function() tocha.manual_seed(1) end)

  --- `parts(on)` makes the parts from tensors that `on` has placed.
  local function check_join(join, dim, launches, parts)
    tocha.manual_seed(2)
    local expected = join(parts(function(t) return t end), dim)
    tocha.manual_seed(2)
    local moved = parts(function(t) return t:to(gpu) end)
    helpers.costs({ launches = launches, copies_to_device = 0, copies_on_device = 0 }, join, moved, dim)
    helpers.same(expected, join(moved, dim):cpu())
  end

  it("cat and stack take one launch for 56 tensors", function()
    for count, launches in pairs { [2] = 1, [56] = 1, [57] = 2 } do
      check_join(tocha.stack, 2, launches, function(on) return on(numbers("float32", count, 3, 4)):unbind() end)
    end
    for _, dtype in ipairs { "bool", "bfloat16", "float64" } do
      check_join(
        tocha.cat,
        2,
        1,
        function(on) return on(numbers(dtype, 3, 2160)):split({ 16, 8, 4, 2, 1, 0, 1, 2128 }, 2) end
      )
    end
  end)

  it("cat takes one launch for parts of any strides, and of float32 beside halves", function()
    check_join(tocha.cat, 3, 1, function(on)
      local x = on(numbers("float32", 2, 5, 3, 8))
      local spread = on(numbers("float16", 8)):expand(2, 3, 2, 8)
      local every_other = on(numbers("bfloat16", 2, 3, 2, 16))[{ "...", { 2, -1, step = 2 } }]
      return { x:transpose(2, 3), spread, every_other, x:view(2, 8, 3, 5):permute(1, 3, 4, 2) }
    end)
    check_join(tocha.cat, 1, 3, function(on)
      local deep = on(numbers("float32", 2, 2, 2, 2, 2))
      return { deep, deep:permute(5, 4, 3, 2, 1), on(numbers("int64", 1, 2, 2, 2, 2)), deep }
    end)
  end)

  local function padded(x, widths, mode, device)
    local leaf = x:to(device):detach():requires_grad_()
    local y = F.pad(leaf, widths, mode, mode == "constant" and 7 or nil)
    local seed = (tocha.arange(y:numel()) % 7):view(y.shape):to(device, x.dtype):requires_grad_()
    local gradient = tocha.autograd.grad(y, leaf, seed, { create_graph = true })[1]
    return { y, gradient, tocha.autograd.grad(gradient, seed, leaf:detach())[1] }
  end

  it("pad gives the CPU's results and derivatives in every mode, also where it crops", function()
    local cube = numbers("float32", 3, 4, 5)
    for _, mode in ipairs { "constant", "reflect", "replicate", "circular" } do
      for i, case in ipairs {
        { cube, { 4, 3, 1, 2, 2, 2 } },
        { cube:permute(3, 1, 2), { -1, 2, 2, -1 } },
        { cube, mode == "circular" and { 1, -4 } or { 3, -5, -4, 1 } },
        { cube, { -2, -3 } },
        { cube[{ 1, 1 }], { 0, 0 } },
        { tocha.tensor(3.0), {} },
        { numbers("float32", 2, 3, 2, 4), { 0, 0, 0, 0, 2, 1 } },
        { numbers("float32", 2, 2, 2, 2, 2), { 1, 0, 0, 1, 1, 1, 1, 0 } },
        { numbers("float32", 0, 3), { 1, 1 } },
        { numbers("bfloat16", 2, 3, 9), { 8, 2, 1, 1 } },
      } do
        local expected, found = padded(case[1], case[2], mode, "cpu"), padded(case[1], case[2], mode, gpu)
        for k = 1, 3 do
          helpers.same(expected[k], found[k]:cpu(), ("%s, case %d, outcome %d"):format(mode, i, k))
        end
      end
    end
    helpers.same(
      { { true, true }, { true, true } },
      F.pad(tocha.ones(0, 2, { device = gpu }):bool(), { 0, 0, 1, 1 }, nil, 1)
    )
    helpers.fails(function() F.pad(tocha.ones(2, { device = gpu }):byte(), { 1, 1 }, nil, 300) end, "300")
  end)

  it("pad takes one launch each way, and uploads nothing", function()
    local x = numbers("float32", 2, 8, 4, 4):to(gpu):requires_grad_()
    local seed = tocha.ones(2, 8, 6, 7, { device = gpu })
    for _, mode in ipairs { "constant", "reflect", "replicate", "circular" } do
      helpers.costs(
        { launches = 2, memsets = 0, copies_to_device = 0, copies_on_device = 0 },
        function() tocha.autograd.grad(F.pad(x, { 1, 2, 1, 1 }, mode), x, seed) end
      )
    end
  end)
end)
