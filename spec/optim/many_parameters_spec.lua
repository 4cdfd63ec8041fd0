-- Steps, clipping and zeroing of many parameters at once, which a GPU does in a few launches.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local optim, utils, same, close = tocha.optim, tocha.nn.utils, helpers.same, helpers.close

--- The same values on every device, which every float dtype holds exactly.
local function numbers(shape, seed, dtype, device)
  local t = tocha.empty(shape)
  return ((tocha.arange(t:numel()) * 7 + seed) % 23 / 8 - 1.375):view(shape):to(device, dtype or "float32")
end

local function with_gradient(t, gradient)
  t = t:detach():requires_grad_()
  t.grad = gradient
  return t
end

local function plain(shape, seed, dtype, device)
  return with_gradient(numbers(shape, seed, dtype, device), numbers(shape, seed + 5, dtype, device))
end

--- Parameters of awkward sizes, layouts and addresses, in two dtypes.
local function assorted(device, other_device)
  local function new(shape, seed) return numbers(shape, seed, "float32", device) end
  local function channels_last(seed) return new({ 2, 3, 2, 5 }, seed):permute(1, 4, 2, 3) end
  local function misaligned(seed) return new({ 42 }, seed)[{ { 2, 42 } }] end
  local function gapped(seed) return new({ 6, 4 }, seed)[{ {}, { 1, 3 } }] end
  return {
    plain({}, 1, "float32", device),
    plain({ 4099 }, 2, "float32", device),
    plain({ 0, 3 }, 3, "float32", device),
    plain({ 1030 }, 4, "bfloat16", device),
    plain({ 7 }, 5, "float32", other_device or device),
    with_gradient(channels_last(6), channels_last(7)),
    with_gradient(channels_last(8), new({ 2, 5, 3, 2 }, 9)),
    with_gradient(misaligned(10), new({ 41 }, 11)),
    with_gradient(new({ 41 }, 12), misaligned(13)),
    with_gradient(gapped(14), gapped(15)),
    new({ 3 }, 16):requires_grad_(),
  }
end

local function several(count, device)
  local parameters, values, gradients =
    {}, numbers({ 9 }, 1, "float32", device), numbers({ count, 9 }, 2, "float32", "cpu")
  for i = 1, count do
    parameters[i] = with_gradient(
      values[{ { 1, i % 9 + 1 } }]:clone(),
      gradients[{ i, { 1, i % 9 + 1 } }]:to(device, { copy = true })
    )
  end
  return parameters
end

local function each_pair(compare, expected, actual)
  for i = 1, #expected do
    compare(expected[i]:detach():cpu(), actual[i]:detach():cpu())
    same(expected[i].grad == nil, actual[i].grad == nil)
    if expected[i].grad then compare(expected[i].grad:cpu(), actual[i].grad:cpu()) end
  end
end

--- Two steps, between which a parameter gets its first gradient. Every third has a group of its own.
local function stepped(parameters, name, settings)
  local groups, late = { { params = {} } }, parameters[#parameters]
  for i, parameter in ipairs(parameters) do
    if i % 3 == 0 then groups[#groups + 1] = { params = { parameter }, lr = 1 / i } end
    if i % 3 ~= 0 then table.insert(groups[1].params, parameter) end
  end
  local optimizer = optim[name](groups, settings)
  optimizer:step()
  late.grad = tocha.ones_like(late)
  optimizer:step()
  return parameters
end

local MOMENTUM = { lr = 0.25, momentum = 0.9, dampening = 0.5, weight_decay = 0.1 }

helpers.with_gpus(2, "many parameters on GPUs", function(gpu, other_gpu)
  it("are stepped as on the CPU, whatever their sizes, layouts, dtypes, devices and groups", function()
    each_pair(same, stepped(assorted "cpu", "SGD", MOMENTUM), stepped(assorted(gpu, other_gpu), "SGD", MOMENTUM))
    each_pair(close, stepped(assorted "cpu", "AdamW", { lr = 0.25 }), stepped(assorted(gpu), "AdamW", { lr = 0.25 }))
  end)

  it("are stepped and clipped as on the CPU when they fill several launches", function()
    local expected, actual = several(180, "cpu"), several(180, gpu)
    each_pair(same, stepped(expected, "SGD", MOMENTUM), stepped(actual, "SGD", MOMENTUM))
    close(utils.clip_grad_norm_(expected, 1), utils.clip_grad_norm_(actual, 1):cpu())
    each_pair(close, expected, actual)
  end)

  it("are stepped in turn where they share memory", function()
    local function sharing(device)
      local flat = numbers({ 40 }, 1, "float32", device)
      local parameters = { plain({ 3 }, 2, "float32", device) }
      for i, range in ipairs { { 1, 16 }, { 9, 24 }, { 25, 32 }, { 33, 40 } } do
        parameters[i + 1] = with_gradient(flat[{ range }], numbers({ range[2] - range[1] + 1 }, i, "float32", device))
      end
      -- The last is also the gradient of the one before it.
      parameters[4].grad = parameters[5]:detach()
      optim.SGD(parameters, MOMENTUM):step()
      return parameters
    end
    each_pair(same, sharing "cpu", sharing(gpu))
  end)

  it("have the CPU's norm of any order, on the first one's device", function()
    for _, order in ipairs { 0.5, 1, 2, math.huge } do
      local expected, actual = assorted "cpu", assorted(gpu, order == 2 and other_gpu or "cpu")
      -- Each order has a kernel for each dtype.
      if order ~= 2 then
        expected[4].grad, actual[4].grad = nil, nil
      end
      local norm = utils.clip_grad_norm_(actual, 1, order)
      same(gpu, norm.device)
      close(utils.clip_grad_norm_(expected, 1, order), norm:cpu())
      each_pair(close, expected, actual)
    end
  end)
end)

helpers.each_device("the gradients of many parameters", function(device)
  it("are clamped by clip_grad_value_, which keeps NaN", function()
    local parameters, before = assorted(device), assorted(device)
    parameters[2].grad[1], before[2].grad[1] = 0 / 0, 0 / 0
    utils.clip_grad_value_(parameters, 0.5, { foreach = true })
    for i = 1, #before - 1 do
      same(before[i].grad:clamp(-0.5, 0.5), parameters[i].grad)
    end
    helpers.fails(function() utils.clip_grad_value_(parameters, -1) end, "clip_grad_value_", "clip_value")
    helpers.fails(function() utils.clip_grad_value_({ 1 }, 1) end, "clip_grad_value_", "parameters[1]")
  end)

  it("are zeroed in place, and lose their history", function()
    local parameters = assorted(device)
    parameters[1].grad, parameters[2].grad[1] = parameters[1] * 2, math.huge
    local held = parameters[2].grad
    local uses_it = (parameters[2] * held):sum()
    optim.SGD(parameters):zero_grad(false)
    for i = 1, #parameters - 1 do
      same(tocha.zeros_like(parameters[i]), parameters[i].grad)
    end
    assert.same({ false, 0 }, { parameters[1].grad.requires_grad, held:item(1) })
    assert.is_nil(parameters[#parameters].grad)
    helpers.fails(function() uses_it:backward() end, "in place")
  end)

  it("have a norm that neither underflows nor hides a NaN", function()
    local tiny, other = plain({ 9 }, 1, "float32", device), plain({ 9 }, 2, "float32", device)
    for order, count in pairs { [1] = 18, [2] = 18 ^ 0.5, [math.huge] = 1 } do
      tiny.grad:fill_(2 ^ -130)
      other.grad:fill_(2 ^ -130)
      close(count, utils.clip_grad_norm_({ tiny, other }, 1, order):item() * 2 ^ 130)
      tiny.grad[3], other.grad[9] = 0 / 0, math.huge
      same(0 / 0, utils.clip_grad_norm_({ tiny, other }, math.huge, order))
    end
  end)
end)

describe("foreach and fused", function()
  it("are accepted, and change nothing", function()
    for _, name in ipairs { "SGD", "Adam", "AdamW", "RMSprop" } do
      local x, y = plain({ 3 }, 1, "float32", "cpu"), plain({ 3 }, 1, "float32", "cpu")
      local first, second = optim[name] { x }, optim[name]({ y }, { foreach = false, fused = true })
      first:step()
      second:step()
      same(x, y)
      assert.same(first:state_dict().param_groups, second:state_dict().param_groups)
      helpers.fails(function() optim[name]({ x }, { fused = 1 }) end, "fused")
    end
  end)
end)

helpers.with_standin("many parameters", function(standin, gpu)
  it("are clipped, stepped and zeroed in a few launches, with no copy and no wait", function()
    local function launches(count)
      local parameters = several(count, gpu)
      local optimizer = optim.AdamW(parameters)
      optimizer:step()
      local used = standin.count(function()
        utils.clip_grad_norm_(parameters, 1)
        optimizer:step()
        optimizer:zero_grad(false)
      end)
      assert.same({ 0, 0, 0, 0 }, { used.waits, used.copies_to_device, used.copies_on_device, used.memsets })
      return used.launches
    end
    assert.same({ 6, 7 }, { launches(2), launches(120) })
  end)

  it("are stepped with no float64 instruction", function()
    local optimizer = optim.AdamW(several(2, gpu))
    optimizer:step()
    same(0, standin.count(optimizer.step, optimizer).float64_instructions)
  end)
end)
