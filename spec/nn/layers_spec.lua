local helpers = require "spec.support.helpers"
local recorded = require "spec.nn.recorded"
local tocha = require "tocha"

local nn, same, close = tocha.nn, helpers.same, helpers.close

local function map(list, fn)
  local results = {}
  for i, item in ipairs(list) do
    results[i] = fn(item)
  end
  return results
end

local function call(fn, positional, named)
  local list = { table.unpack(positional) }
  list[#list + 1] = next(named) and named or nil
  return fn(table.unpack(list))
end

local function flatten(results, into)
  for _, result in ipairs(results) do
    if tocha.is_tensor(result) then
      table.insert(into, result)
    else
      flatten(result, into)
    end
  end
  return into
end

--- Gives the module, every tensor that gets a gradient, and a function that gives the outputs and their weighted sum.
local function prepare(case, device)
  local is_class, leaves = nn[case.layer] ~= nil, {}
  local module = is_class and call(nn[case.layer], case.arguments, recorded.make(case.settings, "cpu", {}))
    or nn.Module()
  recorded.fill(module:double()):to(device):train(case.training)
  local inputs, named = recorded.make(case.inputs, device, leaves), recorded.make(case.call, device, leaves)
  if case.layer == "MultiheadAttention" and #inputs == 1 then inputs = { inputs[1], inputs[1], inputs[1] } end
  local function run()
    local outputs, cost = flatten({ call(is_class and module or nn.functional[case.layer], inputs, named) }, {}), 0
    for k, t in ipairs(outputs) do
      cost = cost + (t * recorded.values(300 + k, t.shape):to(device)):sum()
    end
    return outputs, cost
  end
  local parameters = module:parameters()
  return module, table.move(parameters, 1, #parameters, #leaves + 1, leaves), run
end

--- The change of the cost for a small change of one tensor along `direction`.
local function slope_along(leaf, direction, run)
  local _ <close> = tocha.no_grad()
  local start, costs = leaf:clone(), {}
  for i, step in ipairs { 1e-6, -1e-6 } do
    leaf:copy_(start + step * direction)
    costs[i] = select(2, run()):item()
  end
  leaf:copy_(start)
  return (costs[1] - costs[2]) / 2e-6
end

helpers.each_device("a layer", function(device)
  for number, case in ipairs(recorded.with("layer")) do
    local title = ("%s (case %d)"):format(case.layer, number)

    it("gives PyTorch's outputs, gradients and state: " .. title, function()
      local module, leaves, run = prepare(case, device)
      local outputs, cost = run()
      cost:backward()
      same(device, outputs[1].device)
      close(case.outputs, map(outputs, recorded.summary), 1e-10, "outputs")
      close(case.gradients, map(leaves, function(t) return recorded.summary(t.grad) end), 1e-10, "gradients")
      local state, names = module:state_dict(), {}
      local function entry(name) return { name, recorded.summary(state[name]) } end
      close(case.state, map(recorded.sorted_keys(state), entry), 1e-10, "state")
      for name in module:named_parameters() do
        names[#names + 1] = name
      end
      same(case.names, names)
    end)

    -- By design a padding row gets no gradient, and max_norm, which rewrites the weight, is left out of it.
    if not (case.settings.padding_idx or case.settings.max_norm) then
      it("has gradients that agree with finite differences: " .. title, function()
        local _, leaves, run = prepare(case, device)
        select(2, run()):backward()
        for i, leaf in ipairs(leaves) do
          local direction = recorded.values(400 + i, leaf.shape):to(device)
          close(slope_along(leaf, direction, run), (leaf.grad * direction):sum():item(), 1e-6, "tensor " .. i)
        end
      end)
    end
  end
end)

describe("first values", function()
  --- The mean absolute value tells a uniform distribution from a normal one, by 7% of the deviation.
  local function check_spread(expected, t, label)
    local allowed = expected[2] * 3 / math.sqrt(t:numel())
    t = t:detach():double()
    close(expected[1], t:mean():item(), { atol = 2 * allowed }, label .. " mean")
    close(
      { expected[2], expected[3] },
      { t:std():item(), t:abs():mean():item() },
      { atol = allowed + 1e-3 * expected[3] },
      label
    )
  end

  before_each(function() tocha.manual_seed(1) end)

  for _, case in ipairs(recorded.with("fresh")) do
    it("are distributed as PyTorch's in " .. case.fresh, function()
      local parameters = nn[case.fresh](table.unpack(case.arguments)):parameters()
      same(#case.spreads, #parameters)
      for i, parameter in ipairs(parameters) do
        check_spread(case.spreads[i], parameter, "parameter " .. i)
      end
    end)
  end

  for _, case in ipairs(recorded.with("init")) do
    it("are distributed as PyTorch's after init." .. case.init, function()
      local t = nn.Parameter(tocha.full({ 80, 20, 3, 2 }, 9.0))
      assert.is_true(rawequal(t, nn.init[case.init](t, table.unpack(case.arguments))) and t.is_leaf)
      check_spread(case.spread, t, case.init)
    end)
  end

  it("are orthonormal along the shorter side after init.orthogonal_", function()
    local wide, tall = nn.init.orthogonal_(tocha.empty(2, 3, 2)):flatten(2), nn.init.orthogonal_(tocha.empty(5, 2))
    close(tocha.eye(2), wide:matmul(wide.T))
    close(tocha.eye(2), tall.T:matmul(tall))
  end)

  it("have a gain for each nonlinearity", function()
    local gain = nn.init.calculate_gain
    close({ 1, 5 / 3, 2 ^ 0.5, 1 }, { gain("conv2d"), gain("tanh"), gain("relu"), gain("leaky_relu", 1) })
  end)

  it("are zeros in an embedding's padding row", function()
    local weight = nn.Embedding(3, 2, -1).weight:detach()
    same({ false, false, true }, weight:eq(0):all(2))
  end)
end)
