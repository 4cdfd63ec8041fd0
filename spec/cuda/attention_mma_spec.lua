-- Attention on tensor cores, beside the composed operation in float64. `make gpu-check` runs this file.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F, standin = tocha.nn.functional, helpers.standin
local EPSILON = { float16 = 2 ^ -10, bfloat16 = 2 ^ -7, float32 = 2 ^ -9 }

local function composed(q, k, v, o)
  local group = q:size(2) // k:size(2)
  local scores = q:matmul(k:repeat_interleave(group, 2).mT) * (o.scale or q:size(4) ^ -0.5)
  local mask = o.is_causal and tocha.ones(q:size(3), q:size(3), { dtype = "bool" }):tril() or o.attn_mask
  if mask and mask.dtype == "bool" then mask = tocha.where(mask, 0.0, -math.huge) end
  mask = (mask or tocha.zeros(1)):double()
  local blind = mask:eq(-math.huge):all(-1, true)
  local weights = (scores + mask:masked_fill(blind, 0)):softmax(4):masked_fill(blind, 0)
  local kept = F.dropout(tocha.ones(weights.shape), o.dropout_p or 0)
  return (weights * kept):matmul(v:repeat_interleave(group, 2))
end

--- The result and, given its gradient, those of the three operands.
local function differentiate(attend, operands, gradient, options)
  local leaves = {}
  for i, operand in ipairs(operands) do
    leaves[i] = operand:detach():requires_grad_(gradient ~= nil)
  end
  tocha.manual_seed(7)
  local result = attend(leaves[1], leaves[2], leaves[3], options)
  local gradients = gradient and tocha.autograd.grad({ result }, leaves, { grad_outputs = { gradient } }) or {}
  return { result:detach(), table.unpack(gradients) }
end

helpers.with_gpus(1, "attention on tensor cores", function(gpu)
  local properties = tocha.cuda.get_device_properties(gpu)
  before_each(function() tocha.manual_seed(1) end)
  after_each(function() tocha.set_float32_matmul_precision("highest") end)

  --- Heads side by side in each position's features, as a projection leaves them.
  local function heads(dtype, samples, count, length, width)
    return tocha.randn(samples, length, count, width):to(dtype):to(gpu):transpose(2, 3)
  end

  local function operands_of(case)
    local dtype, samples, key_heads = case.dtype, case.samples or 1, case.key_heads or case.heads or 1
    return {
      heads(dtype, samples, case.heads or 1, case.queries, case.width),
      heads(dtype, samples, key_heads, case.keys or case.queries, case.width),
      heads(dtype, samples, key_heads, case.keys or case.queries, case.value_width or case.width),
    }
  end

  --- `case.spoil` may change the GPU's operands in ways that must have no effect. Returns the stand-in's counts.
  local function check(case, operands)
    operands = operands or operands_of(case)
    local q, v = operands[1], operands[3]
    local gradient = not case.infers and heads(q.dtype, q:size(1), q:size(2), q:size(3), v:size(4)) or nil
    if case.gain then gradient:mul_(case.gain) end
    local options = { is_causal = case.causal, dropout_p = case.dropout, scale = case.scale, enable_gqa = true }
    options.attn_mask = case.mask and case.mask:cpu()
    local exact = { q:cpu():double(), operands[2]:cpu():double(), v:cpu():double() }
    local expected = differentiate(composed, exact, gradient and gradient:cpu():double(), options)
    options.attn_mask = case.mask and case.mask:to(gpu)
    if case.spoil then case.spoil(table.unpack(operands)) end

    local actual, used
    local function run()
      actual = differentiate(F.scaled_dot_product_attention, operands, gradient, options)
      tocha.cuda.synchronize(gpu)
    end
    tocha.cuda.synchronize(gpu)
    used = standin and standin.count(run) or run()
    for i, name in ipairs { "result", gradient and "query's gradient", "key's gradient", "value's gradient" } do
      -- The weights and their gradients are rounded, as well as the results. A gradient that is all 0 keeps
      -- float32's error.
      local epsilon = case.declined and 1e-5 or EPSILON[q.dtype]
      local tolerance = { rtol = epsilon, atol = 2 * epsilon * expected[i]:abs():max():item() + 1e-5 }
      local found = actual[i]:cpu():double()
      if not tocha.allclose(found, expected[i], tolerance) then helpers.close(expected[i], found, tolerance, name) end
    end
    if standin and properties.major >= 8 then assert.equal(not case.declined, used.tensor_core_instructions > 0) end
    return used
  end

  local function coin(...) return tocha.rand(...):gt(0.3) end

  it("takes a packed projection, fills the GPU, and skips the tiles that causality hides", function()
    local count = properties.multi_processor_count
    local packed = tocha.randn(1, 133, 3, count, 64):bfloat16():to(gpu):permute(3, 1, 4, 2, 5)
    local operands = { packed[1], packed[2], packed[3] }
    local whole, causal = check({}, operands), check({ causal = true }, operands)
    if not standin then return end
    assert.same({ 3, 0, 0 }, { whole.launches, whole.bank_conflicts, whole.float64_instructions })
    assert.is_true(causal.tensor_core_instructions < 0.7 * whole.tensor_core_instructions)
  end)

  it("has the composed operation's dropout, with grouped queries and any boolean mask", function()
    local function with(keys, mask)
      local case = { dtype = "float16", samples = 2, heads = 4, key_heads = 2, width = 24, value_width = 8 }
      case.queries, case.keys, case.mask, case.dropout = 37, keys, mask, 0.25
      return check(case)
    end
    local used = with(72, coin(2, 4, 37, 72))
    assert.equal(0, used and used.bank_conflicts or 0)
    with(35, coin(2, 1, 1, 35))
    with(1, coin(37, 1))
    with(40, coin(40, 37):to(gpu).T)
  end)

  it("adds a mask to the scores of wide heads, and gives zeros for a query that sees no key", function()
    for _, keys in ipairs { 48, 21 } do
      local mask = (3 * tocha.randn(2, 66, keys)):masked_fill(coin(66, keys):logical_not(), -math.huge)
      mask[{ 1, 5 }] = -math.huge
      local used =
        check { dtype = "float16", heads = 2, queries = 66, keys = keys, width = 104, mask = mask, scale = 0.2 }
      assert.equal(0, used and used.bank_conflicts or 0)
    end
  end)

  it("lets no hidden NaN or infinity through, and survives a score's gradient that overflows float16", function()
    local case = { dtype = "float16", queries = 9, keys = 12, width = 16, dropout = 0.25 }
    case.mask = tocha.arange(1, 13):le(10)
    function case.spoil(_, k, v)
      k[{ 1, 1, 11 }], v[{ 1, 1, 12 }] = 0 / 0, math.huge
    end
    check(case)
    local operands = operands_of(case)
    case.spoil, case.gain, case.scale = nil, 2000, 0.002
    operands[3]:mul_(200)
    check(case, operands)
  end)

  it("splits many keys among blocks, for the widest heads", function()
    local case = { dtype = "bfloat16", queries = 6, keys = 530, width = 216, value_width = 200, infers = true }
    case.mask = coin(530) * tocha.arange(1, 531):gt(400) -- The first block sees no key.
    local used = check(case)
    assert.equal(2, used and used.launches or 2)
  end)

  it("takes float32 only where TF32 is allowed", function()
    local case = { dtype = "float32", heads = 2, queries = 70, width = 20, value_width = 12, causal = true }
    check { dtype = "float32", queries = 8, width = 16, infers = true, declined = true }
    tocha.set_float32_matmul_precision("high")
    local used = check(case)
    check { dtype = "float32", queries = 1, width = 32 }
    check { dtype = "float32", queries = 18, width = 192, infers = true }
    assert.equal(0, used and used.bank_conflicts or 0)
  end)

  -- Each of these compiles three more kernels, which only a real GPU has the time for.
  local widths = helpers.is_standin(gpu) and {} or { 32, 64, 80, 128 }
  for i, width in ipairs(widths) do
    it(("fills the GPU with heads of %d, in each dtype"):format(width), function()
      local dtype, other = i % 2 == 0 and "float16" or "bfloat16", i % 2 == 0 and "bfloat16" or "float16"
      local count = properties.multi_processor_count
      check { dtype = dtype, heads = count, queries = 203, width = width, causal = true }
      local mask = i <= 2 and tocha.randn(150, 200):to(other) or coin(150, 200)
      check { dtype = other, heads = count, queries = 150, keys = 200, width = width, mask = mask, dropout = 0.1 }
      tocha.set_float32_matmul_precision("high")
      check {
        dtype = "float32",
        heads = count,
        queries = 150,
        width = width,
        mask = i == 1 and coin(150) or nil,
        infers = width > 96,
      }
    end)
  end
end)

helpers.with_standin("the tensor-core kernels", function()
  local function instructions(environment)
    local source = [[
      local tocha, standin = require "tocha", require "standin"
      local x = tocha.ones(8, 16, { dtype = "float16" }):cuda()
      assert(tocha.nn.functional.scaled_dot_product_attention(x, x, x):cpu():equal(x:cpu()))
      io.write(standin.counters().tensor_core_instructions)
    ]]
    return tonumber(helpers.output_of(source, environment))
  end

  it("are turned off by TOCHA_TENSOR_CORE_KERNELS=0", function()
    assert.is_true(instructions { TOCHA_TENSOR_CORE_KERNELS = false } > 0)
    assert.equal(0, instructions { TOCHA_TENSOR_CORE_KERNELS = "0" })
  end)
end)
