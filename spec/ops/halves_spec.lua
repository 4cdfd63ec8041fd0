-- A result or gradient in float16 or bfloat16 is the float32 one, rounded once.
local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local inputs = require "spec.support.inputs"
local run = require "spec.support.run"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

--- The families with composed operations, of which a GPU runs a case for each operation.
local COMPOSED = { functional = true, statistics = true, products = true, convolution = true }

--- The call's results and then its gradients, for float inputs that are rounded to `half` and given as `dtype`.
local function outcomes(case, device, half, dtype)
  local leaves = {}
  local arguments = run.arguments(case, device, function(t)
    if not t:is_floating_point() then return t end
    leaves[#leaves + 1] = t:to(half):to(dtype):requires_grad_(case:wants_gradients())
    return leaves[#leaves]
  end)
  local callable = case:writes() and run.on_a_copy(run.callable(case)) or run.callable(case)
  local results = run.call(case, callable, arguments, device)
  local gradients = run.backpropagate(results, leaves) or {}
  return table.move(gradients, 1, #gradients, #results + 1, results)
end

--- A sum in another order may fall on the other side of a tie, so float32's last bits are free.
local function is_rounded_once(exact, rounded)
  local near = exact:to(rounded.dtype):eq(rounded) | exact:isnan() & rounded:isnan()
  local slack = exact:nan_to_num(0, 0, 0):abs():sum() / math.max(exact:numel(), 1) * 1e-6
  return (near | (exact + slack):to(rounded.dtype):ge(rounded) & (exact - slack):to(rounded.dtype):le(rounded)):all()
end

local function fault_of(case, device, half)
  local has_exact, exact = pcall(outcomes, case, device, half, "float32")
  local has_rounded, rounded = pcall(outcomes, case, device, half, half)
  for i, result in ipairs(has_exact and has_rounded and rounded or {}) do
    if tocha.is_tensor(result) and result.dtype == half and exact[i].dtype == "float32" then
      if not is_rounded_once(exact[i]:detach():cpu(), result:detach():cpu()) then
        return ("%s: outcome %d in %s"):format(case:name(), i, half)
      end
    end
  end
end

local function applies(case)
  return not case.error_texts
    and case.operation ~= "nan_to_num" -- whose result is the dtype's own limits
    and case.operation ~= "nextafter" -- or its own last place
    and case:has_input(function(input) return inputs.is_float(input.dtype) and inputs.count(input.shape) > 1 end)
    and not case:has_input(function(input) return inputs.count(input.shape) > 1000 end)
end

helpers.each_device("a half is the float32 result rounded once", function(device)
  if device == helpers.gpus[2] then return end

  it("in a convolution whose bias cancels most of its sum", function()
    local function T(data) return tocha.tensor(data, { device = device, dtype = "float16" }) end
    local y =
      F.conv2d(T({ 2048, 1, 2048, 3 }):view(2, 2, 1, 1), T({ 1, 1, 32, 32 }):view(2, 2, 1, 1), T { -2048, -65504 })
    helpers.same({ 1, 64, 3, 128 }, y:flatten())
  end)

  for _, name in ipairs(family.names()) do
    if device == "cpu" or COMPOSED[name] then
      it("in every result and gradient of " .. name, function()
        local faults, seen = {}, {}
        for _, case in ipairs(family.cases(name)) do
          if applies(case) and not seen[case.operation] then
            seen[case.operation] = device ~= "cpu"
            faults[#faults + 1] = fault_of(case, device, "bfloat16")
              or device == "cpu" and fault_of(case, device, "float16")
              or nil
          end
        end
        assert.equal("", table.concat(faults, "\n"))
      end)
    end
  end

  local function check(compute, ...)
    local found = {}
    for _, dtype in ipairs { "float32", "bfloat16" } do
      local leaves = {}
      for i, t in ipairs { ... } do
        leaves[i] = t:bfloat16():to(device, dtype):requires_grad_()
      end
      local result = compute(table.unpack(leaves))
      found[dtype] = { result, table.unpack(run.backpropagate({ result }, leaves)) }
    end
    for i, result in ipairs(found.bfloat16) do
      assert.equal("bfloat16", result.dtype)
      assert.is_true(is_rounded_once(found.float32[i]:detach():cpu(), result:detach():cpu()), "outcome " .. i)
    end
  end

  before_each(function() tocha.manual_seed(1) end)

  it("in attention, also with shared heads", function()
    local x = tocha.randn(3, 4, 5, 3)
    check(function(q, k, v) return F.scaled_dot_product_attention(q, k, v, { is_causal = true }) end, x[1], x[2], x[3])
    local function shared(q, k, v) return F.scaled_dot_product_attention(q, k, v, { enable_gqa = true }) end
    check(shared, x[1], x[2]:narrow(1, 1, 1), x[3]:narrow(1, 1, 1))
  end)

  it("in a recurrent layer", function()
    for _, class in ipairs { nn.LSTM, nn.GRU } do
      local layer = class(2, 3, 2):bfloat16():to(device)
      check(function(x) return (layer:to(x.dtype)(x)) end, tocha.randn(4, 2, 2))
    end
  end)

  it("where a float16 step would overflow", function()
    local function full(value, ...) return tocha.full({ ... }, value, { dtype = "float16", device = device }) end
    local layer, x = nn.MultiheadAttention(4, 1, { bias = false }):half():to(device), full(200, 3, 4)
    layer.in_proj_weight.data:copy_(tocha.eye(4):tile(3, 1))
    layer.out_proj.weight.data:copy_(tocha.eye(4))
    local y, weights = layer(x, x, x)
    helpers.same(x, y)
    helpers.same(full(1 / 3, 3, 3), weights)
    helpers.same(x, (layer(x, x, x, { need_weights = false })))

    local errors = F.pad(full(512, 1), { 0, 7 })
    helpers.same(32768, F.mse_loss(errors, full(0, 8)))
    helpers.same(32768, tocha.einsum("i,i,i", errors, errors, full(1 / 8, 8)))
    local logits = tocha.tensor({ { 40960, -40960 }, { 40960, 0 } }, { dtype = "float16", device = device })
    helpers.same(40960, F.cross_entropy(logits, tocha.tensor({ 2, 1 }, { device = device })))
  end)
end)
