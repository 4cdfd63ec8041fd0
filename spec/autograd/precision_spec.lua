-- A gradient keeps its digits however it is computed.
local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local inputs = require "spec.support.inputs"
local records = require "spec.support.records"
local run = require "spec.support.run"
local tocha = require "tocha"

local same = helpers.same

helpers.each_device("a gradient under create_graph", function(device)
  it("takes its steps among Lua numbers in the tensor's dtype", function()
    local x = tocha.tensor(1.7, { dtype = "float64", device = device, requires_grad = true })
    helpers.close(4.5847053939056384, tocha.autograd.grad(x ^ 2.3, x, { create_graph = true })[1], 1e-15)
  end)
end)

describe("a float64 gradient", function()
  --- With `number`, that takes the place of each tensor after the first.
  local function gradients(case, options, wrap, number)
    local leaves = {}
    local arguments = inputs.substitute(case.arguments, function(input, ordinal)
      local t = run.original(input, ordinal):clone()
      if not inputs.is_float(t.dtype) then return t end
      if number and ordinal > 1 then return number end
      leaves[#leaves + 1] = t:double():requires_grad_()
      return leaves[#leaves]
    end)
    local callable = case:writes() and run.on_a_copy(run.callable(case)) or run.callable(case)
    local ran, results = pcall(run.call, case, wrap and wrap(callable) or callable, arguments, "cpu")
    local found = ran and #leaves > 0 and run.backpropagate(results, leaves, nil, options) or {}
    for i, g in ipairs(found) do
      found[i] = run.snapshot(g)
    end
    return found
  end

  local function fault_of(case, number)
    local function tolerance() return 1e-11 end
    local plain = gradients(case, nil, nil, number)
    local recorded = gradients(case, { create_graph = true }, nil, number)
    return records.difference(plain, recorded, tolerance, "under create_graph, gradient")
      or records.difference(plain, gradients(case, nil, tocha.fuse, number), tolerance, "fused, gradient")
  end

  local function is_large(input) return inputs.count(input.shape) > 100 end

  for _, name in ipairs(family.names()) do
    it("is the same under create_graph and under fuse in the cases of " .. name, function()
      local recorded, faults = records.read(name), {}
      for _, case in ipairs(family.cases(name)) do
        local record = recorded[case:name()]
        if record and type(record.gradients) == "table" and case:wants_gradients() and not case:has_input(is_large) then
          local fault = fault_of(case) or #case.inputs > 1 and fault_of(case, 0.3) or nil
          faults[#faults + 1] = fault and case:name() .. ": " .. fault
        end
      end
      assert.equal("", table.concat(faults, "\n"))
    end)
  end
end)

helpers.each_device("a bfloat16 gradient is summed before it is rounded", function(device)
  local function T(data) return tocha.tensor(data, { dtype = "bfloat16", device = device }) end

  -- 257 rounds to 256.
  local function check(expected, data, loss_of)
    for _, create_graph in ipairs { false, true } do
      local x = T(data):requires_grad_()
      same(expected, tocha.autograd.grad(loss_of(x), x, { create_graph = create_graph })[1])
    end
  end

  it("over the batch of a product, for either factor", function()
    local batch = T { { { 256, 1 } }, { { -256, 0 } } }
    check({ { 1 } }, { { 1 } }, function(x) return x:matmul(batch):sum() end)
    check({ 1 }, { 1 }, function(x) return x:matmul(batch):sum() end)
    check({ { { 1 } } }, { { { 1 } } }, function(x) return batch.mT:matmul(x):sum() end)
    check(
      { { { { 1 } } }, { { { 1 } } } },
      { { { { 1 } } }, { { { 2 } } } },
      function(x) return x:matmul(batch):sum() end
    )
  end)

  it("over the batches of two factors that both broadcast", function()
    local a, b = tocha.arange(24):view(2, 1, 3, 4) % 5 - 2, tocha.arange(24):view(3, 4, 2) % 3 - 1
    local function gradients(dtype)
      local leaves = { a:to(device, dtype):requires_grad_(), b:to(device, dtype):requires_grad_() }
      local y = leaves[1]:matmul(leaves[2])
      local found = tocha.autograd.grad(y, leaves, { grad_outputs = y:detach() % 3 })
      return { found[1]:totable(), found[2]:totable() }
    end
    same(gradients "float32", gradients "bfloat16")
  end)

  it("over what an elementwise operation broadcasts, or expand does", function()
    local values, weights = T { 17, -17 }, T { 17, 16 }
    check({ 17 }, { 1 }, function(x) return (x * values * weights):sum() end)
    check({ 17 }, { 1 }, function(x) return (x:expand(2) * values * weights):sum() end)
  end)

  it("over the copies of tile, in all dimensions", function()
    check(
      { { 1, 1 } },
      { { 1, 1 } },
      function(x) return (x:tile(2, 2) * T { { 256, 256, -256, 1 }, { 1, -256, 0, 0 } }):sum() end
    )
  end)

  it("over the uses of one tensor, in any order", function()
    for _, k in ipairs { { 256, 1, -256 }, { 1, 256, -256 }, { -256, 256, 1 } } do
      check({ 1 }, { 1 }, function(x) return x * k[1] + x * k[2] + x * k[3] end)
      check({ 1, 0 }, { 1, 1 }, function(x) return x[1] * k[1] + x[1] * k[2] + x[1] * k[3] end)
      check({ 1, 1 }, { 1, 1 }, tocha.fuse(function(x) return (x * k[1] + x * k[2] + x * k[3]):sum() end))
    end
  end)

  it("for a float32 tensor that it reaches", function()
    local x = tocha.tensor(0.0, { device = device, requires_grad = true })
    same(257, tocha.autograd.grad(x + T { 0, 0 }, x, { grad_outputs = T { 256, 1 } })[1])
  end)
end)
