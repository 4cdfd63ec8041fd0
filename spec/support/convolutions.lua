-- Random convolutions, compared with a model made of slices and matrix products. The values are small whole numbers, so
-- that sums are exact in any order.
local tocha = require "tocha"

local F = tocha.nn.functional

local convolutions = {}

local function model(x, w, bias, o)
  local stride, padding, dilation = o.stride, o.padding, o.dilation
  local padded = F.pad(x, { padding[2], padding[2], padding[1], padding[1] })
  local function positions(d, tap)
    local reach = (w.shape[d + 2] - 1) * dilation[d]
    local first = 1 + (tap - 1) * dilation[d]
    return { first, first + padded.shape[d + 2] - reach - 1, step = stride[d] }
  end
  local y = 0
  for r = 1, w.shape[3] do
    for s = 1, w.shape[4] do
      local met = padded[{ {}, {}, positions(1, r), positions(2, s) }]
      local tap = w[{ {}, {}, r, s }]:reshape(o.groups, -1, w.shape[2])
      y = y + tap:matmul(met:reshape(#x, o.groups, w.shape[2], -1)):reshape(#x, #w, met.shape[3], met.shape[4])
    end
  end
  return bias and y + bias:view(-1, 1, 1) or y
end

local function numbers(shape) return tocha.randint(-2, 3, shape):double() end

--- The convolution of copies of the inputs, then its gradients for `g`; all as float64 on the CPU.
local function outcomes(convolve, inputs, options, g, dtype, device)
  local leaves = {}
  for i, input in ipairs(inputs) do
    leaves[i] = input:to(device, dtype):detach():requires_grad_()
  end
  local y = convolve(leaves[1], leaves[2], leaves[3], options)
  g = g or numbers(y.shape)
  local results = tocha.autograd.grad({ y }, leaves, { grad_outputs = { g:to(device, dtype) } })
  assert(convolve == model or results[2]:is_contiguous(), "the weight's gradient is not laid out as the weight")
  table.insert(results, 1, y:detach())
  for i, result in ipairs(results) do
    results[i] = result:to("cpu", "float64")
  end
  return results, g
end

--- Raises unless conv2d and its gradients agree with the model. A layer has the `input` and `weight` shapes, `options`
--- with a pair for each of stride, padding and dilation, and perhaps `bias`, and a function that gives the input its
--- `layout`.
function convolutions.check(layer, dtype, device)
  local inputs = { numbers(layer.input), numbers(layer.weight), layer.bias and numbers { layer.weight[1] } or nil }
  if layer.layout then inputs[1] = layer.layout(inputs[1]) end
  local expected, g = outcomes(model, inputs, layer.options, nil, "float64", "cpu")
  local o = layer.options
  if layer.layout then g = layer.layout(g) end
  for i, actual in ipairs((outcomes(F.conv2d, inputs, o, g, dtype, device))) do
    -- An algorithm may go by way of a transform, which rounds.
    if actual.shape ~= expected[i].shape or not tocha.allclose(actual, expected[i], { atol = 0.05, rtol = 0 }) then
      local window = tocha.tensor { o.stride, o.padding, o.dilation }
      error(("result %d differs: %s %s by %s, window %s"):format(i, dtype, inputs[1].shape, inputs[2].shape, window))
    end
  end
end

local function draw(fewest, most)
  local groups = math.random(3) == 1 and math.random(2, 3) or 1
  local channels, filters = math.random(fewest, most), math.random(fewest, most)
  local o = { stride = {}, padding = {}, dilation = {}, groups = groups }
  local input, weight = { math.random(3), groups * channels }, { groups * filters, channels }
  for d = 1, 2 do
    weight[d + 2], o.stride[d], o.dilation[d] = math.random(4), math.max(1, math.random(0, 3)), math.random(4) // 4 + 1
    o.padding[d] = math.random(0, weight[d + 2])
    input[d + 2] = math.max(1, (weight[d + 2] - 1) * o.dilation[d] + 1 - 2 * o.padding[d]) + math.random(0, 12)
  end
  return { input = input, weight = weight, options = o, bias = math.random(2) == 1 }
end

--- Checks `count` layers, whose groups have from `fewest` to `most` channels and filters.
function convolutions.check_random(count, fewest, most, dtype, device)
  math.randomseed(fewest, most)
  tocha.manual_seed(count)
  for _ = 1, count do
    convolutions.check(draw(fewest, most), dtype, device)
  end
end

--- A layer with a square image and kernel, padded by half the kernel.
function convolutions.square(batch, channels, side, filters, taps, stride)
  local padding = taps // 2
  return {
    input = { batch, channels, side, side },
    weight = { filters, channels, taps, taps },
    options = { stride = { stride, stride }, padding = { padding, padding }, dilation = { 1, 1 }, groups = 1 },
    bias = true,
  }
end

--- Layers that take several tiles, pieces or bands on the CPU, and those whose kernel is larger than the image.
function convolutions.check_large(dtype)
  local LAYERS = {
    { 2, 3, 64, 16, 7, 1 },
    { 3, 33, 19, 70, 3, 1 },
    { 2, 150, 9, 140, 3, 2 },
    { 1, 40, 6, 33, 7, 1 },
    { 1, 32, 6, 32, 8, 1 },
    { 530, 34, 1, 65, 3, 1 },
    { 131, 35, 2, 32, 3, 1 },
    { 5, 130, 3, 67, 1, 2 },
    { 2, 3, 45, 20, 5, 5 },
  }
  for _, sizes in ipairs(LAYERS) do
    convolutions.check(convolutions.square(table.unpack(sizes)), dtype, "cpu")
  end
end

--- Layers that go Winograd's way: odd and even sides, every padding, and several blocks, groups and chunks of tiles.
function convolutions.check_tiled(dtype)
  for padding, sizes in ipairs { { 1, 64, 23, 128 }, { 3, 128, 9, 64 }, { 2, 64, 24, 64 }, { 1, 64, 13, 64 } } do
    local batch, channels, side, filters = table.unpack(sizes)
    local layer = convolutions.square(batch, channels, side, filters, 3, 1)
    layer.input[4], layer.options.padding, layer.bias = side + 3, { padding - 1, 4 - padding }, padding > 1
    convolutions.check(layer, dtype, "cpu")
  end
  convolutions.check(convolutions.square(2, 32, 17, 48, 3, 1), dtype, "cpu")
  convolutions.check(convolutions.square(1, 80, 20, 32, 3, 1), dtype, "cpu")
end

local LAYOUTS = {
  function(t) return t end,
  function(t) return t:permute(1, 3, 4, 2):contiguous():permute(1, 4, 2, 3) end,
  function(t) return t:transpose(3, 4):contiguous():transpose(3, 4) end,
}

--- Depthwise, grouped, few-channel and 1 by 1 layers, in each layout: with whole vectors and tails, in several tiles,
--- runs and chunks.
function convolutions.check_thin(dtype)
  math.randomseed(13)
  -- The groups, the channels and filters of each, the height and the width.
  local SIZES = {
    { 37, 1, 1, 9, 41 },
    { 64, 1, 1, 5, 6 },
    { 19, 1, 2, 8, 21 },
    { 5, 4, 3, 11, 35 },
    { 1, 1, 1, 37, 600 },
    { 2, 1, 1, 1, 7000 },
    { 1, 3, 35, 24, 50 },
    { 1, 17, 8, 26, 40 },
  }
  for _, sizes in ipairs(SIZES) do
    local groups, channels, filters, height, width = table.unpack(sizes)
    for _, layout in ipairs(LAYOUTS) do
      local layer = draw(1, 1)
      local input, weight = layer.input, layer.weight
      layer.options.groups, layer.layout, weight[1], weight[2] = groups, layout, groups * filters, channels
      input[2], input[3], input[4] = groups * channels, input[3] + height - 1, input[4] + width - 1
      convolutions.check(layer, dtype, "cpu")
    end
  end
  for _, layout in ipairs(LAYOUTS) do
    for _, sizes in ipairs { { 2, 9, 17, 21, 1, 1 }, { 3, 70, 5, 24, 1, 1 }, { 1, 9, 32, 10, 3, 2 } } do
      local layer = convolutions.square(table.unpack(sizes))
      layer.layout = layout
      convolutions.check(layer, dtype, "cpu")
    end
  end
  for _, sizes in ipairs { { 3, 1 }, { 5, 2 }, { 7, 1 } } do
    local layer = convolutions.square(1, 141, 19, 141, table.unpack(sizes))
    layer.options.groups, layer.weight[2], layer.layout = 141, 1, LAYOUTS[2]
    convolutions.check(layer, dtype, "cpu")
  end
end

--- What every way of convolving on the CPU must pass.
function convolutions.check_cpu(dtype)
  convolutions.check_random(25, 1, 20, dtype, "cpu")
  convolutions.check_random(12, 32, 70, dtype, "cpu")
  convolutions.check_large(dtype)
  convolutions.check_tiled(dtype)
  convolutions.check_thin(dtype)
end

return convolutions
