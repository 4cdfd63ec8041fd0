-- A hook lives exactly as long as some tensor can lead a backward pass to it.
local helpers = require "spec.support.helpers"
local inputs = require "spec.support.inputs"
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
  local draw = inputs.generator(seed)
  local x = tocha.ones(2, { dtype = "float64", requires_grad = true })
  x:register_hook(function() end)
  local held = { x * 1, x * 2, x * 3 }
  for _ = 1, 25 do
    local a, b, factor = held[draw(1, 3)], held[draw(1, 3)], draw(2, 3)
    if draw(1, 4) == 1 then
      local witness = { a, draw(1, 2) == 1 and b }
      watched[witness] = true
      a:register_hook(function(g) return witness and g * factor end)
    else
      local place = draw(1, 3)
      held[place] = STEPS[draw(1, #STEPS)](a, b)
      on_result(held[place])
    end
  end
  held[draw(1, 3)]:sum():backward { retain_graph = true }
  return x.grad:totable()
end

describe("in random programs, hooks", function()
  it("give the same gradients whenever the collector runs, and are all collected", function()
    local watched = setmetatable({}, { __mode = "k" })
    local mode = collectgarbage "generational"
    finally(function() collectgarbage(mode) end)
    for seed = 1, 100 do
      local kept = {}
      local expected = run(seed, watched, function(t) kept[#kept + 1] = t end)
      helpers.same(expected, run(seed, watched, function() collectgarbage "step" end), "seed " .. seed)
    end
    for _ = 1, 5 do
      collectgarbage()
    end
    assert.is_nil(next(watched))
  end)
end)
