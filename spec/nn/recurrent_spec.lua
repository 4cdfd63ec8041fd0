-- The fused LSTM and GRU, against their formulas written out. spec/nn/recorded.lua has PyTorch's results.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

local function written_out(layer, suffix, x, h, c)
  local outputs = {}
  for step = 1, #x do
    local t = suffix == "_l0" and step or #x + 1 - step
    local input = F.linear(x[t], layer["weight_ih" .. suffix], layer["bias_ih" .. suffix])
    local state = F.linear(h, layer["weight_hh" .. suffix], layer["bias_hh" .. suffix])
    local gates = (input + state):chunk(c and 4 or 3, 2)
    if c then
      c = gates[2]:sigmoid() * c + gates[1]:sigmoid() * gates[3]:tanh()
      h = gates[4]:sigmoid() * c:tanh()
      if layer.proj_size > 0 then h = F.linear(h, layer["weight_hr" .. suffix]) end
    else
      h = (input:chunk(3, 2)[3] + gates[1]:sigmoid() * state:chunk(3, 2)[3]):tanh():lerp(h, gates[2]:sigmoid())
    end
    outputs[t] = h
  end
  return tocha.stack(outputs), h, c
end

--- A bidirectional layer's results.
local function by_formulas(layer, x, h, c)
  local ahead = { written_out(layer, "_l0", x, h[1], c and c[1]) }
  local back = { written_out(layer, "_l0_reverse", x, h[2], c and c[2]) }
  return {
    tocha.cat({ ahead[1], back[1] }, 3),
    tocha.stack { ahead[2], back[2] },
    c and tocha.stack { ahead[3], back[3] },
  }
end

local function by_layer(layer, x, h, c)
  local y, state = layer(x, c and { h, c } or h)
  return c and { y, state[1], state[2] } or { y, state }
end

local function loss_of(results)
  local loss = 0
  for _, result in ipairs(results) do
    local weights = tocha.arange(result:numel(), { device = result.device }):sin():bfloat16():view(result.shape)
    loss = loss + (result:double() * weights):sum()
  end
  return loss
end

--- The results, then the gradients of the parameters and of the inputs.
local function outcomes(compute, layer, inputs, options)
  local leaves = layer:parameters()
  table.move(inputs, 1, #inputs, #leaves + 1, leaves)
  local results = compute(layer, table.unpack(inputs))
  local gradients = tocha.autograd.grad(loss_of(results), leaves, options or {})
  return table.move(gradients, 1, #gradients, #results + 1, results)
end

local function compare(expected, found, tolerance)
  assert.equal(#expected, #found)
  for i, t in ipairs(found) do
    helpers.close(expected[i]:to(t.dtype), t, tolerance, "outcome " .. i)
  end
end

helpers.each_device("a recurrent layer", function(device)
  if device == helpers.gpus[2] then return end
  before_each(function() tocha.manual_seed(1) end)

  local function make(class, dtype, length, batch, hidden, options)
    options = options or {}
    options.bidirectional, options.device, options.dtype = true, device, dtype
    local function leaf(...) return tocha.randn(...):to(device, dtype):requires_grad_() end
    local x = leaf(batch, length, 3):transpose(1, 2)
    local c = class == nn.LSTM and leaf(2, batch, hidden) or nil
    return class(3, hidden, options), { x, leaf(2, batch, options.proj_size or hidden), c }
  end

  local function in_float32(layer, inputs)
    local wide = {}
    for i, t in ipairs(inputs) do
      wide[i] = t:detach():float():requires_grad_()
    end
    return outcomes(by_formulas, layer:clone():float(), wide)
  end

  it("has the results and gradients of its formulas", function()
    for _, case in ipairs {
      { nn.LSTM, "float32", 4, 3, 5 },
      { nn.GRU, "float32", 4, 3, 5 },
      { nn.LSTM, "float64", 1, 1, 1, { bias = false } },
      { nn.GRU, "float64", 2, 1, device == "cpu" and 261 or 7, { bias = false } },
      { nn.LSTM, "float32", 3, 2, device == "cpu" and 261 or 7, { proj_size = 2 } },
      { nn.LSTM, "float32", 1, 1, 2, { proj_size = 1 } },
      { nn.LSTM, "float32", 2, 0, 2 },
      { nn.GRU, "float32", 2, 0, 2 },
    } do
      local layer, inputs = make(table.unpack(case))
      local expected = outcomes(by_formulas, layer, inputs)
      compare(expected, outcomes(by_layer, layer, inputs))
      local results = tocha.no_grad(by_layer, layer, table.unpack(inputs))
      compare({ table.unpack(expected, 1, #results) }, results)
    end
  end)

  it("rounds a half's results and gradients once", function()
    for _, class in ipairs { nn.LSTM, nn.GRU } do
      for _, dtype in ipairs { "bfloat16", "float16" } do
        local layer, inputs = make(class, dtype, 6, 2, 4)
        local found = outcomes(by_layer, layer, inputs)
        for i, exact in ipairs(in_float32(layer, inputs)) do
          -- A sum in another order may fall on the other side of a tie.
          local slack = exact:abs():mean() * 2e-6
          assert.equal(dtype, found[i].dtype)
          assert(
            (found[i]:ge((exact - slack):to(dtype)) & found[i]:le((exact + slack):to(dtype))):all(),
            "outcome " .. i
          )
        end
      end
    end
  end)

  it("gives halves under autocast, and float32 gradients", function()
    for class, dtype in pairs { [nn.LSTM] = "bfloat16", [nn.GRU] = "float16" } do
      local layer, inputs = make(class, "float32", 5, 2, 4)
      local found = tocha.autocast(device, dtype, outcomes, by_layer, layer, inputs)
      assert.same({ dtype, dtype, "float32" }, { found[1].dtype, found[2].dtype, found[#found].dtype })
      compare(in_float32(layer, inputs), found, dtype == "float16" and 4e-3 or 3e-2)
    end
  end)

  it("has second derivatives, also where its state came from its own weights", function()
    for _, case in ipairs { { nn.LSTM, "float64", 2, 2, 3, { proj_size = 2 } }, { nn.GRU, "float64", 2, 2, 2 } } do
      local layer, inputs = make(table.unpack(case))
      local function second(compute)
        local function twice(_, x, ...) return compute(layer, x, select(2, table.unpack(compute(layer, x, ...)))) end
        return outcomes(function() return outcomes(twice, layer, inputs, { create_graph = true }) end, layer, inputs)
      end
      compare(second(by_formulas), second(by_layer))
    end
  end)

  it("passes back a gradient of its last cell alone, and lets its output be changed in place", function()
    local layer, inputs = make(nn.LSTM, "float32", 3, 2, 2)
    local function last_cell(results) return results[3] end
    local function changed_output(results) return results[1]:relu_() end
    for _, pick in ipairs { last_cell, changed_output } do
      local function picked(compute)
        return outcomes(function(...) return { pick(compute(...)) } end, layer, inputs)
      end
      compare(picked(by_formulas), picked(by_layer))
    end
    local y = nn.GRU(3, 2):to(device)(inputs[1])
    assert.same({ 3, 2, 3 }, { table.unpack(tocha.autograd.grad(y:mul_(2):sum(), inputs[1])[1].shape) })
  end)

  it("keeps a NaN in a later step that nothing uses from the input's gradient", function()
    for _, class in ipairs { nn.LSTM, nn.GRU } do
      local layer, x = class(1, 2):to(device), tocha.tensor({ { 1.0 }, { 0 / 0 } }, { device = device })
      local function gradient(t) return tocha.autograd.grad(layer(t:requires_grad_())[1]:sum(), t)[1] end
      helpers.close(F.pad(gradient(x[{ { 1, 1 } }]:clone()), { 0, 0, 0, 1 }), gradient(x))
    end
  end)

  it("names a weight that does not fit", function()
    local layer = nn.LSTM(2, 3):to(device)
    layer.bias_hh_l0 = nn.Parameter(tocha.ones(5, { device = device }))
    helpers.fails(function() layer(tocha.ones(1, 2, { device = device })) end, "bias_hh has shape {5}, but needs {12}")
  end)
end)

helpers.with_standin("a time step of a recurrent layer", function(standin, gpu)
  --- What one more step adds to the calls of a training step, and to its products on tensor cores.
  local function cost(layer, dtype, autocast)
    local counts = {}
    -- The first run warms up.
    for _, length in ipairs { 2, 2, 3 } do
      local x = tocha.ones(length, 2, 8, { device = gpu, dtype = dtype })
      layer:to(gpu, dtype):zero_grad()
      local n = standin.count(function()
        tocha.autocast(gpu, { enabled = autocast or false }, layer, x):sum():backward()
        tocha.cuda.synchronize(gpu)
      end)
      counts[length] =
        { n.launches + n.blas_calls + n.memsets + n.copies_on_device + n.copies_to_device, n.tensor_core_products }
    end
    return { counts[3][1] - counts[2][1], counts[3][2] - counts[2][2] }
  end

  it("is a product and a launch each way, and multiplies halves on tensor cores", function()
    assert.same({ 4, 0 }, cost(nn.LSTM(8, 8), "float32"))
    assert.same({ 4, 0 }, cost(nn.GRU(8, 8), "float32"))
    assert.same({ 6, 0 }, cost(nn.LSTM(8, 8, { proj_size = 4 }), "float32"))
    assert.same({ 4, 2 }, cost(nn.LSTM(8, 8), "bfloat16"))
    assert.same({ 4, 2 }, cost(nn.GRU(8, 8), "float32", true))
  end)
end)
