-- The GPU's kernels of attention against the composed operation, on both sides of the edges of their tiles.
local core = require "tocha.core"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local attend = tocha.nn.functional.scaled_dot_product_attention
local NAN, INF = 0 / 0, math.huge
local BOUNDS = { float32 = 2e-5, float16 = 4e-3, bfloat16 = 3e-2 }

local function composed(query, key, value, o)
  local causal, dropout = o.is_causal, o.dropout_p or 0
  return (core.attend_with_weights(query, key, value, o.attn_mask, causal, dropout, o.scale, o.enable_gqa))
end

--- The result, the generator's next number and, to the order `o.order` (1 unless it is given), the gradients.
local function outcomes(fn, device, operands, o)
  local order, leaves, options = o.order or 1, {}, {}
  for i, t in ipairs(operands) do
    leaves[i] = t:to(device):detach():requires_grad_(order > 0)
  end
  for name, value in pairs(o) do
    options[name] = name == "attn_mask" and value:to(device) or value
  end
  options.order = nil
  tocha.manual_seed(7)
  local result = fn(leaves[1], leaves[2], leaves[3], options)
  local found = { result, tocha.rand(1) }
  if order == 0 then return found end
  local seed = tocha.randn(result.shape):to(device, result.dtype)
  local gradients = tocha.autograd.grad({ result }, leaves, { seed }, { create_graph = order > 1 })
  if order > 1 then
    local total = gradients[1]:sin():sum() + gradients[2]:sin():sum() + gradients[3]:sin():sum()
    gradients = tocha.autograd.grad(total, leaves)
  end
  return table.move(gradients, 1, 3, 3, found)
end

local function drawn(heads, key_heads, queries, keys, width, value_width, dtype)
  local function one(...) return tocha.randn(...):to(dtype or "float32") end
  return { one(heads, queries, width), one(key_heads, keys, width), one(key_heads, keys, value_width) }
end

helpers.with_gpus(1, "fused attention on a GPU", function(gpu)
  local function check(operands, options)
    local expected = outcomes(composed, "cpu", operands, options)
    for i, found in ipairs(outcomes(attend, gpu, operands, options)) do
      helpers.close(expected[i]:detach(), found:detach():cpu(), BOUNDS[operands[1].dtype], "outcome " .. i)
    end
  end

  before_each(function() tocha.manual_seed(1) end)

  it("follows the composed operation for any lengths and widths", function()
    check(drawn(1, 1, 70, 130, 8, 4), {})
    check(drawn(1, 1, 129, 129, 4, 4), { is_causal = true, scale = 0.7 })
    check(drawn(2, 2, 3, 37, 35, 63), {})
    check(drawn(1, 1, 1, 1, 1, 1), {})
    check(drawn(1, 1, 35, 35, 132, 256), { is_causal = true })
  end)

  it("takes masks of each dtype that broadcast, and passes over a tile that is hidden", function()
    local sees = tocha.rand(2, 1, 140):gt(0.3)
    sees[{ 1, 1, { 1, 70 } }] = false
    check(drawn(2, 2, 5, 140, 4, 4), { attn_mask = sees })
    check(drawn(1, 1, 66, 5, 4, 4), { attn_mask = tocha.randn(5, 66):double().T })
    check(drawn(2, 2, 5, 6, 3, 3, "bfloat16"), { attn_mask = tocha.randn(5, 6):bfloat16() })
    check(drawn(2, 2, 5, 6, 3, 3, "float16"), { attn_mask = tocha.randn(6) })
  end)

  it(
    "weighs keys alike where a mask swamps all their scores",
    function() check(drawn(1, 1, 2, 5, 4, 4), { attn_mask = tocha.tensor { { -1e12 }, { -3.4e38 } } }) end
  )

  it("drops the weights that the composed operation drops, in first and second derivatives", function()
    check(drawn(2, 2, 9, 68, 4, 4), { dropout_p = 0.3 })
    check(drawn(2, 1, 67, 67, 4, 4), { dropout_p = 0.6, is_causal = true, enable_gqa = true })
    check(drawn(4, 2, 5, 7, 4, 4), { dropout_p = 0.3, enable_gqa = true, order = 2 })
    check(drawn(1, 1, 2, 3, 4, 4), { dropout_p = 1 })
  end)

  it("shares keys among heads and samples, in any number of dimensions", function()
    local new = tocha.randn
    check({ new(2, 6, 3, 4), new(2, 2, 5, 4), new(2, 2, 5, 4) }, { enable_gqa = true })
    check({ new(6, 3, 4), new(2, 5, 4), new(3, 5, 4) }, { enable_gqa = true })
    check({ new(2, 1, 3, 4), new(2, 5, 4), new(5, 2) }, {})
    check({ new(2, 2, 2, 3, 4), new(2, 1, 1, 5, 4), new(2, 2, 1, 5, 4) }, { attn_mask = new(2, 1, 3, 5) })
  end)

  it("is causal under a mask of padding, in MultiheadAttention", function()
    local layer, x = tocha.nn.MultiheadAttention(8, 2, { batch_first = true }), tocha.randn(2, 5, 8)
    local padding = tocha.tensor { { true, true, false, false, false }, { false, false, false, true, false } }
    local later = tocha.ones(5, 5, { dtype = "bool" }):triu(1)
    local expected = layer(x, x, x, { key_padding_mask = padding, attn_mask = later }):detach()
    for _, device in ipairs { "cpu", gpu } do
      for _, need_weights in ipairs { false, true } do
        local y, options = x:to(device), { key_padding_mask = padding, is_causal = true, need_weights = need_weights }
        helpers.close(expected, layer:to(device)(y, y, y, options):detach():cpu(), BOUNDS.float32)
      end
    end
  end)

  it("splits a long cache among blocks", function()
    local sees = tocha.rand(700):gt(0.5)
    sees[{ { 1, 400 } }] = false
    check(drawn(2, 2, 1, 700, 8, 4), { order = 0 })
    check(drawn(6, 2, 2, 700, 4, 12), { order = 0, enable_gqa = true, attn_mask = sees })
    check(drawn(1, 1, 1, 70, 72, 128, "bfloat16"), { order = 0 })
    check(drawn(1, 1, 3, 3, 4, 4), { order = 0, is_causal = true })
    check(drawn(1, 1, 5, 520, 4, 4), { attn_mask = sees[{ { 1, 520 } }] })
  end)

  it("lets nothing through that is hidden, and gives zeros for a query that sees no key", function()
    for _, sizes in ipairs { { 70, 70, 1 }, { 2, 520, 0 }, { 2, 9, 0 } } do
      local queries, keys, order = table.unpack(sizes)
      local x, sees = drawn(2, 1, queries, keys, 4, 4), tocha.rand(queries, keys):gt(0.3)
      sees[2], sees[{ {}, 3 }], sees[{ {}, -1 }] = false, false, false
      x[1][{ {}, 2 }], x[2][{ {}, 3 }], x[3][{ {}, 3 }], x[3][{ {}, -1 }] = NAN, INF, NAN, -INF
      check(x, { attn_mask = sees, enable_gqa = true, order = order, dropout_p = 0.2 * order })
    end
  end)

  it("does not overflow where the mean of the values is in range", function()
    local x = drawn(1, 1, 5, 6, 4, 4)
    check({ x[1], x[2], x[3]:fill_(3e38) }, { order = 0 })
  end)

  it("reads the thirds of a projection where they lie, and joins its heads and their gradients with no copy", function()
    local packed = tocha.randn(2, 5, 3, 2, 4)
    local function step(device, x, g)
      local qkv = x:permute(3, 1, 4, 2, 5)
      local y = attend(qkv[1], qkv[2], qkv[3], { is_causal = true }):transpose(2, 3):view(2, 5, 8)
      y:backward(g)
      assert.equal(device, x.grad.device)
      return x.grad
    end
    local seed = tocha.randn(2, 5, 8)
    local x, g = packed:to(gpu):requires_grad_(), seed:to(gpu)
    helpers.costs({ launches = 3, memsets = 0, copies_on_device = 0, waits = 0 }, step, gpu, x, g)
    helpers.close(step("cpu", packed:requires_grad_(), seed), x.grad:cpu(), BOUNDS.float32)
  end)

  it("lets its result be changed in place before the backward pass", function()
    local function doubled(...) return attend(...):mul_(2) end
    local x = drawn(1, 1, 3, 3, 4, 4)
    helpers.close(2 * outcomes(attend, gpu, x, {})[3], outcomes(doubled, gpu, x, {})[3])
  end)

  it("takes memory in proportion to the length", function()
    local function peak(length)
      local x = tocha.randn(3, 1, length, 4, { device = gpu, requires_grad = true })
      collectgarbage()
      tocha.cuda.reset_peak_memory_stats(gpu)
      local before = tocha.cuda.memory_allocated(gpu)
      attend(x[1], x[2], x[3], { is_causal = true, dropout_p = 0.1 }):sum():backward()
      return tocha.cuda.max_memory_allocated(gpu) - before
    end
    assert.is_true(peak(256) <= 5 * peak(64))
  end)
end)
