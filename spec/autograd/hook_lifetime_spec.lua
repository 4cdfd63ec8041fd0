-- A hook lives exactly as long as some tensor can lead a backward pass to it.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local double = tocha.autograd.Function {
  forward = function(ctx, x, other)
    ctx:save_for_backward(other:detach():clone())
    ctx.other = other
    return x * 2
  end,
  backward = function(_, g) return g * 2, nil end,
}

-- Each takes two tensors of two elements and gives one. None saves a tensor that a later write could change.
local STEPS = {
  function(a, b) return a + b end,
  function(a) return a:clone() end,
  function(a) return a:cpu() end,
  function(a) return a:view(2) end,
  function(a) return a:unsqueeze(1):unbind()[1] end,
  function(a, b) return a:add_(b) end,
  function(a, b)
    a[{ { 1 } }] = b[{ { 2 } }]
    return b
  end,
  double,
}

--- Runs a program, and gives its gradient. Its hooks are noted in `watched`. They refer to tensors of their own graph.
local function run(seed, watched, on_result)
  math.randomseed(seed)
  local x = tocha.ones(2, { dtype = "float64", requires_grad = true })
  local held = { x * 1, x * 2, x * 3 }
  for _ = 1, 25 do
    local a, b, factor = held[math.random(3)], held[math.random(3)], math.random(2, 3)
    if math.random(4) == 1 then
      local witness = { a, math.random(2) == 1 and b }
      watched[witness] = true
      a:register_hook(function(g) return witness and g * factor end)
    else
      held[math.random(3)] = on_result(STEPS[math.random(#STEPS)](a, b))
    end
  end
  local loss = on_result(held[math.random(3)]:sum())
  loss:backward { retain_graph = true }
  return x.grad:totable()
end

describe("in random programs a hook", function()
  it("runs whenever the collector does", function()
    for seed = 1, 150 do
      local kept = {}
      local expected = run(seed, {}, function(t)
        kept[#kept + 1] = t
        return t
      end)
      local mode = collectgarbage "generational"
      local _, found = pcall(run, seed, setmetatable({}, { __mode = "k" }), function(t)
        collectgarbage "step"
        return t
      end)
      collectgarbage(mode)
      helpers.same(expected, found, "seed " .. seed)
    end
  end)
end)
