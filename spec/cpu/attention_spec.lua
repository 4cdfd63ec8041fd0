-- Attention a block of queries at a time, against its formula, on both sides of the edges of the blocks.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local attend = tocha.nn.functional.scaled_dot_product_attention

local SIZES = { { 1, 1, 1, 1 }, { 1, 300, 64, 20 }, { 33, 33, 1, 17 }, { 70, 70, 16, 1 }, { 65, 1, 5, 3 } }

local function formula(query, key, value, options)
  local scores = query:matmul(key.mT) * (options.scale or query:size(-1) ^ -0.5)
  if options.is_causal then scores = scores + tocha.full_like(scores, -math.huge):triu(1) end
  return (scores + (options.attn_mask or 0)):softmax(-1):matmul(value)
end

--- The result, its gradients and, with `twice`, the gradients of those.
local function outcomes(fn, operands, options, twice)
  local leaves = {}
  for i, t in ipairs(operands) do
    leaves[i] = t:detach():requires_grad_()
  end
  local result = fn(leaves[1], leaves[2], leaves[3], options)
  local first = tocha.autograd.grad(result:sin():sum(), leaves, { create_graph = twice })
  if twice then
    (first[1]:sin():sum() + first[2]:sin():sum() + first[3]:sin():sum()):backward()
    first = { leaves[1].grad, leaves[2].grad, leaves[3].grad }
  end
  return { result, table.unpack(first) }
end

local function check(operands, options, twice)
  local expected, bound = outcomes(formula, operands, options, twice), operands[1].dtype == "float32" and 1e-4 or 1e-11
  for i, found in ipairs(outcomes(attend, operands, options, twice)) do
    helpers.close(expected[i]:detach(), found:detach(), { rtol = bound, atol = bound })
  end
end

describe("attention on the CPU", function()
  before_each(function() tocha.manual_seed(1) end)

  for _, dtype in ipairs { "float32", "float64" } do
    local function drawn(...) return tocha.randn({ ... }, { dtype = dtype }) end

    it("follows its formula in " .. dtype .. ", with gradients, for any sizes and mask", function()
      for _, sizes in ipairs(SIZES) do
        local queries, keys, width, value_width = table.unpack(sizes)
        local operands = { drawn(2, 3, queries, width), drawn(2, 3, keys, width), drawn(2, 3, keys, value_width) }
        check(operands, { is_causal = queries == keys })
        check(operands, { scale = 0.3, attn_mask = drawn(2, 1, 1, keys) })
        check(operands, { attn_mask = drawn(3, keys, queries).mT })
        check({ operands[1][1][1], operands[2][1][1], operands[3][1][1] }, { attn_mask = drawn(queries, 1) })
      end
    end)

    it("reads " .. dtype .. " operands in any layout", function()
      local split = drawn(2, 40, 3, 4, 8):permute(3, 1, 4, 2, 5)
      check({ split[1], split[2], split[3] }, { is_causal = true })
      check({ drawn(3, 8, 40).mT, drawn(8):expand(3, 9, 8), drawn(1, 9, 5):expand(3, 9, 5) }, {})
    end)
  end

  it("shares keys among a group of heads, with a gradient and without", function()
    local query, key, value = tocha.randn(2, 6, 40, 4), tocha.randn(2, 2, 9, 4), tocha.randn(2, 2, 9, 3)
    local function repeated(q, k, v, o) return formula(q, k:repeat_interleave(3, 2), v:repeat_interleave(3, 2), o) end
    local expected = outcomes(repeated, { query, key, value }, {})
    helpers.close(expected[1]:detach(), attend(query, key, value, { enable_gqa = true }), 1e-4)
    for i, found in ipairs(outcomes(attend, { query, key, value }, { enable_gqa = true })) do
      helpers.close(expected[i]:detach(), found:detach(), 1e-4)
    end
  end)

  for dtype, bound in pairs { float16 = 2 ^ -11, bfloat16 = 2 ^ -8, float32 = 1e-5, float64 = 1e-12 } do
    it("attends a few grouped queries to many keys in " .. dtype .. ", and rounds once", function()
      for _, sizes in ipairs { { 1, 1, 16, 3 }, { 1, 801, 64, 64 }, { 2, 385, 21, 27 }, { 7, 400, 32, 40 } } do
        local queries, keys, width, value_width = table.unpack(sizes)
        local q, k =
          tocha.randn(2, 6, queries, width):to(dtype), tocha.randn(2, keys, 2, width):to(dtype):transpose(2, 3)
        local v, padding = tocha.randn(2, 2, keys, value_width):to(dtype), tocha.zeros(2, 1, 1, keys)
        padding[1]:narrow(3, 1, keys - 1):fill_(-math.huge)
        for _, mask in ipairs { false, padding, tocha.randn(keys, queries).T, tocha.randn(6, 1, 1) } do
          local all_k, all_v = k:double():repeat_interleave(3, 2), v:double():repeat_interleave(3, 2)
          local expected = formula(q:double(), all_k, all_v, { attn_mask = mask and mask:double() })
          local found = attend(q, k, v, { attn_mask = mask or nil, enable_gqa = true })
          assert.equal(dtype, found.dtype)
          helpers.close(expected, found:double(), { rtol = bound, atol = math.min(bound, 1e-5) })
        end
        local sees = tocha.tensor({ true, false }):view(2, 1, 1, 1)
        assert.same(
          { true, false },
          attend(q, k, v, { attn_mask = sees, enable_gqa = true }):ne(0):flatten(2):any(2):totable()
        )
      end
    end)
  end

  it(
    "sums the gradients of keys that a few queries of several heads share",
    function()
      check(
        { tocha.randn(2, 3, 2, 16), tocha.randn(2, 1, 9, 16), tocha.randn(9, 5) },
        { attn_mask = tocha.randn(2, 9) }
      )
    end
  )

  it("has second derivatives", function()
    local x = tocha.randn({ 3, 2, 5, 4 }, { dtype = "float64" })
    check({ x[1], x[2], x[3] }, { is_causal = true }, true)
    check({ x[1], x[2], x[3] }, { attn_mask = tocha.randn({ 5 }, { dtype = "float64" }) }, true)
  end)

  it("gives zeros for a query that sees no key, and takes no gradient from it", function()
    local x, sees = tocha.randn(3, 40, 8), tocha.ones(40, 1, { dtype = "bool" })
    sees[40] = false
    for _, twice in ipairs { false, true } do
      local found = outcomes(attend, { x[1], x[2], x[3] }, { attn_mask = sees }, twice)
      local expected = outcomes(formula, { x[1]:narrow(1, 1, 39), x[2], x[3] }, {}, twice)
      for i = 1, 4 do
        local padded = i > 2 and expected[i] or tocha.cat { expected[i], tocha.zeros(1, 8) }
        helpers.close(padded:detach(), found[i]:detach(), { rtol = 1e-4, atol = 1e-4 })
      end
    end
  end)

  it("passes a NaN on to the queries that see it", function()
    local x = tocha.randn(3, 40, 8)
    x[{ 2, 35, 1 }] = 0 / 0
    local spoiled = attend(x[1], x[2], x[3], { is_causal = true }):isnan():all(2)
    assert.is_true(tocha.range(1, 40):ge(35) == spoiled)
  end)

  it("gives a mask its gradient", function()
    local x, mask = tocha.randn(5, 4), tocha.randn(5, 5):requires_grad_()
    formula(x, x, x, { attn_mask = mask }):sum():backward()
    local expected = mask.grad:clone()
    attend(x, x, x, mask):sum():backward()
    helpers.close(2 * expected, mask.grad)
  end)

  it("leaves grouped heads side by side if the query's are, for few queries as for many", function()
    local key, value = tocha.randn(2, 2, 9, 16), tocha.randn(2, 2, 9, 16)
    for _, length in ipairs { 2, 16, 17 } do
      local by_sample = tocha.randn(2, length, 6, 16):transpose(2, 3)
      for _, query in ipairs { by_sample, tocha.randn(length, 2, 6, 16):movedim(1, 3) } do
        local found = outcomes(attend, { query, key, value }, { enable_gqa = true })
        local expected = outcomes(attend, { query:contiguous(), key, value }, { enable_gqa = true })
        assert.same(query:stride(), found[1]:stride())
        for i = 1, 4 do
          helpers.close(expected[i]:detach(), found[i]:detach(), { rtol = 1e-4, atol = 1e-4 })
        end
      end
    end
  end)

  it("has the same bits on any number of threads", function()
    local threads, x = tocha.get_num_threads(), tocha.randn(3, 5, 100, 16)
    finally(function() tocha.set_num_threads(threads) end)
    tocha.set_num_threads(1)
    local alone = outcomes(attend, { x[1], x[2], x[3] }, { is_causal = true })
    tocha.set_num_threads(3)
    for i, shared in ipairs(outcomes(attend, { x[1], x[2], x[3] }, { is_causal = true })) do
      assert.is_true(alone[i] == shared)
    end
    local query, cache = tocha.randn(4, 1, 32), tocha.randn(1, 2000, 32)
    local shared = attend(query, cache, cache)
    tocha.set_num_threads(1)
    assert.is_true(shared == attend(query, cache, cache))
  end)
end)
