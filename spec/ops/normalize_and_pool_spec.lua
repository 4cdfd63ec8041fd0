-- What the cases cannot show of normalization, pooling and interpolation: layouts, state, accuracy and memory.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F = tocha.nn.functional
local close, same, fails = helpers.close, helpers.same, helpers.fails

local function channels_last(t) return t:permute(1, 3, 4, 2):contiguous():permute(1, 4, 2, 3) end
local function has_channels_last(t) return t:permute(1, 3, 4, 2):is_contiguous() end

local LAYERS = {
  batch_norm = function(x) return F.batch_norm(x, { training = true }) end,
  nearest = function(x) return F.interpolate(x, { size = { 70, 4 } }) end,
  ["batch_norm in evaluation"] = function(x)
    local ones = tocha.ones(x:size(2), { device = x.device })
    return F.batch_norm(x, ones, ones * 2)
  end,
  max_pool2d = function(x) return F.max_pool2d(x, 3, 2, 1) end,
  avg_pool2d = function(x) return F.avg_pool2d(x, 3, 2, 1) end,
  adaptive_avg_pool2d = function(x) return F.adaptive_avg_pool2d(x, 1) end,
  interpolate = function(x) return F.interpolate(x, { size = { 3, 9 }, mode = "bicubic" }) end,
}

-- The result, and the gradient for a contiguous incoming one.
local function both_ways(layer, input)
  local x = input:detach():requires_grad_()
  local y = layer(x)
  local g = tocha.linspace(-1, 2, y:numel(), { device = x.device }):view(y.shape)
  return y:detach(), tocha.autograd.grad({ y }, { x }, { grad_outputs = { g } })[1]
end

helpers.each_device("normalization and pooling", function(device)
  local on = { device = device }
  before_each(function() tocha.manual_seed(3) end)

  for name, layer in pairs(LAYERS) do
    it(name .. " keeps either layout, forward and backward, with the same values", function()
      for _, channels in ipairs { 3, 19 } do
        local x = tocha.randn({ 2, channels, 5, 6 }, on)
        local y, gradient = both_ways(layer, x)
        local y_last, gradient_last = both_ways(layer, channels_last(x))
        assert.is_true(y:is_contiguous() and gradient:is_contiguous())
        assert.is_true(has_channels_last(y_last) and has_channels_last(gradient_last))
        close(y, y_last)
        close(gradient, gradient_last, 1e-5)
      end
    end)
  end

  it("interpolate picks the nearest elements under any strides, in every float dtype", function()
    local rows, columns = tocha.tensor({ 1, 1, 1, 2, 2, 3, 3 }, on), tocha.tensor({ 1, 3, 6 }, on)
    for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
      local x = tocha.randn({ 2, 4, 3, 8 }, on):to(dtype)
      x[{ 1, 1, 1, 1 }], x[{ 1, 2, 3, 6 }] = math.huge, 0 / 0
      local last = channels_last(x)
      local apart = last:unflatten(2, { 2, 2 }):select(3, 1)
      for _, input in ipairs { x, last, last:narrow(2, 2, 2), apart, x.mT:contiguous().mT, x[1]:expand(x.shape) } do
        same(input:index_select(3, rows):index_select(4, columns), F.interpolate(input, { size = { 7, 3 } }))
      end
    end
  end)

  it("batch_norm loses no variance to a large mean, or to an outlier", function()
    for dtype, mean in pairs { float32 = 2 ^ 22, float64 = 2 ^ 30 } do
      local options = { dtype = dtype, device = device }
      local x = tocha.tensor({ 0, 1, 0, 1, 3, 3 }, options):view(6, 1, 1):expand(6, 2, 70) + mean
      local running_mean, running_var = tocha.zeros(2, options), tocha.zeros(2, options)
      local y = F.batch_norm(x, running_mean, running_var, { training = true, momentum = 1, eps = 0 })
      close(14 / 9 * 420 / 419, running_var:item(2), dtype)
      close(-4 / 3 / math.sqrt(14 / 9), y:item(1, 1, 1), 1e-6)
    end
    local x = tocha.full({ 3000, 1 }, 0.1, { dtype = "float64", device = device })
    x[1] = 1000.1
    close(math.sqrt(2999), F.batch_norm(x, { training = true, eps = 0 }):item(1, 1), 1e-13)
  end)

  it("layer_norm loses no variance to a large mean or a large spread", function()
    local row = tocha.tensor({ 0.0, 1, 0, 1, 3, 3 }, on):tile(7)
    local y = F.layer_norm(tocha.stack { row + 2 ^ 22, row * 2 ^ 80 }, { 42 }, { eps = 0 })
    close(((row - 4 / 3) / math.sqrt(14 / 9)):expand(2, 42), y, 1e-6)
  end)

  it("layer_norm sums its parameters' gradients over many rows, whether or not the input has one", function()
    local x, g = tocha.randn({ 83, 19 }, on) + 1000, tocha.randn({ 83, 19 }, on)
    local weight, bias = tocha.randn({ 19 }, on):requires_grad_(), tocha.randn({ 19 }, on):requires_grad_()
    F.layer_norm(x, { 19 }, weight, bias):backward(g)
    local d = x:double() - x:double():mean(2, true)
    close((g * d / (d:square():mean(2, true) + 1e-5):sqrt()):sum(1):float(), weight.grad, { rtol = 1e-5, atol = 1e-5 })
    close(g:sum(1), bias.grad, { rtol = 1e-5, atol = 1e-5 })
  end)

  it("batch_norm updates strided float32 statistics for an input of halves", function()
    local x = tocha.tensor({ { 1, 10 }, { 3, 30 } }, { dtype = "bfloat16", device = device })
    local both = tocha.ones({ 2, 2 }, on)
    local y =
      F.batch_norm(x, both:select(2, 1), both:select(2, 2), tocha.ones(2, on), { training = true, momentum = 0.5 })
    assert.equal("bfloat16", y.dtype)
    same({ { 1.5, 1.5 }, { 10.5, 100.5 } }, both)
  end)

  it("batch_norm has the gradient of the statistics that it used, though they change later", function()
    local x, mean, variance = tocha.randn({ 3, 2 }, on):requires_grad_(), tocha.zeros(2, on), tocha.full({ 2 }, 4.0, on)
    local y = F.batch_norm(x, mean, variance, { eps = 0 })
    F.batch_norm(x, mean, variance, { training = true })
    y:sum():backward()
    same(tocha.full({ 3, 2 }, 0.5, on), x.grad)
  end)

  it("batch_norm gives the parameters' gradients when the input needs none", function()
    local x, weight = tocha.tensor({ { 1.0 }, { 5.0 } }, on), tocha.ones(1, on):requires_grad_()
    F.batch_norm(x, { weight = weight, training = true, eps = 0 })[2]:sum():backward()
    close({ 1 }, weight.grad)
  end)

  it("batch_norm refuses running statistics that it cannot update", function()
    local x, ones, training = tocha.randn({ 3, 2 }, on), tocha.ones(2, on), { training = true }
    fails(function() F.batch_norm(x, ones, ones, training) end, "memory of their own")
    fails(function() F.batch_norm(x, tocha.ones(1, on):expand(2), ones, training) end, "memory of their own")
    fails(function() F.batch_norm(x, ones:clone():requires_grad_(), ones, training) end, "requires grad")
    same({ 1, 1 }, ones)
  end)

  it("max_pool2d picks the first of equals and the last NaN in either layout, in float32 and float64", function()
    local plane =
      tocha.tensor({ { 1, 1, 0 / 0, 2, -math.huge, -math.huge }, { 1, 1, 0 / 0, 3, -math.huge, -math.huge } }, on)
    for _, dtype in ipairs { "float32", "float64" } do
      local x = plane:to(dtype):expand(2, 19, 2, 6):contiguous()
      for _, input in ipairs { x, channels_last(x) } do
        local values, positions = F.max_pool2d(input, 2, { return_indices = true })
        same(tocha.tensor({ 1, 0 / 0, -math.huge }, on):to(dtype):expand(2, 19, 1, 3), values)
        same(tocha.tensor({ 1, 9, 5 }, on):expand(2, 19, 1, 3), positions)
      end
    end
  end)

  it("max_pool2d takes a kernel far larger than the image", function()
    local x = tocha.tensor({ { { 1.0, 4.0 }, { 3.0, 2.0 } } }, on)
    same({ { { 4, 4 }, { 4, 4 } } }, F.max_pool2d(x, 0x7fffffff, 1, 0x3fffffff))
  end)
end)

helpers.each_gpu("batch_norm", function(gpu)
  it("names both devices when a parameter is elsewhere", function()
    local x = tocha.ones({ 3, 2 }, { device = gpu })
    fails(function() F.batch_norm(x, tocha.zeros(2), tocha.ones(2)) end, "batch_norm", gpu, "cpu")
  end)
end)

helpers.with_gpus(1, "pooling on a GPU", function(gpu)
  it("keeps only the positions for the gradient of max_pool2d", function()
    local x = tocha.ones({ 2, 2, 32, 32 }, { device = gpu }):requires_grad_()
    collectgarbage()
    local before = tocha.cuda.memory_allocated(gpu)
    local y = F.max_pool2d(x:clone(), 2)
    collectgarbage()
    assert.equal(2 * 4 * y:numel(), tocha.cuda.memory_allocated(gpu) - before)
  end)
end)

helpers.with_standin("normalization and pooling", function(standin, gpu)
  it("never waits for the GPU, or copies from it", function()
    local on = { device = gpu }
    local x, mean, variance = tocha.ones({ 2, 3, 4, 4 }, on), tocha.zeros(3, on), tocha.ones(3, on)
    local function step()
      F.batch_norm(x, mean, variance, { training = true })
      for _, layer in pairs(LAYERS) do
        both_ways(layer, x)
      end
    end
    step()
    tocha.cuda.synchronize()
    local counts = standin.count(step)
    assert.same({ 0, 0 }, { counts.waits, counts.copies_to_host })
  end)
end)

describe("normalization and pooling on the CPU", function()
  it("gives the same bits on any number of threads", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    local x = tocha.randn(5, 19, 31, 30)
    for _, input in ipairs { x, channels_last(x) } do
      for name, layer in pairs(LAYERS) do
        tocha.set_num_threads(1)
        local y, gradient = both_ways(layer, input)
        tocha.set_num_threads(3)
        local shared_y, shared_gradient = both_ways(layer, input)
        assert(tocha.equal(y, shared_y) and tocha.equal(gradient, shared_gradient), name)
      end
    end
  end)
end)

describe("normalization on the CPU", function()
  local function composed(x, w, b, shape, dims, along)
    local d = x:reshape(shape) - x:reshape(shape):mean(dims, true)
    return (d / ((d * d):mean(dims, true) + 1e-5):sqrt()):reshape(x.shape) * w:view(along) + b:view(along)
  end

  -- Each has a layer, and the formula that it stands for.
  local KINDS = {
    batch = {
      function(x, w, b) return F.batch_norm(x, { weight = w, bias = b, training = true }) end,
      function(x, w, b) return composed(x, w, b, x.shape, { 1, 3 }, { -1, 1 }) end,
    },
    group = {
      function(x, w, b) return F.group_norm(x, 2, w, b) end,
      function(x, w, b) return composed(x, w, b, { #x, 2, -1 }, { 3 }, { -1, 1 }) end,
    },
    layer = {
      function(x, w, b) return F.layer_norm(x, { #w }, w, b) end,
      function(x, w, b) return composed(x, w, b, x.shape, { 3 }, { -1 }) end,
    },
  }

  local function outcomes(layer, inputs, dtype, create_graph)
    local leaves = {}
    for i = 1, 3 do
      leaves[i] = inputs[i]:to(dtype):detach():requires_grad_()
    end
    local y = layer(table.unpack(leaves))
    local options = { grad_outputs = { inputs[4]:to(dtype) }, create_graph = create_graph }
    return { y, table.unpack(tocha.autograd.grad({ y }, leaves, options)) }
  end

  for dtype, unit in pairs { float16 = 2 ^ -11, bfloat16 = 2 ^ -8, float32 = 1e-6, float64 = 1e-13 } do
    it("rounds once in " .. dtype .. ", in short and long runs and rows", function()
      tocha.manual_seed(5)
      for _, shape in ipairs { { 3, 6, 37 }, { 2, 4, 2100 }, { 70, 38, 1 }, { 5, 702, 3 } } do
        for kind, layers in pairs(KINDS) do
          local n = shape[kind == "layer" and 3 or 2]
          local inputs = { tocha.randn(shape) + 3, tocha.randn(n), tocha.randn(n), tocha.randn(shape) }
          inputs[2][1] = 0
          for i, input in ipairs(inputs) do
            inputs[i] = input:to(dtype)
          end
          local exact = outcomes(layers[2], inputs, "float64", false)
          for _, create_graph in ipairs(n > 3 and { false, true } or {}) do
            for i, result in ipairs(outcomes(layers[1], inputs, dtype, create_graph)) do
              local atol = math.min(10 * unit, 1e-5) * exact[i]:abs():max():item()
              assert.equal(dtype, tostring(result.dtype))
              assert(tocha.allclose(result:double(), exact[i], { rtol = unit, atol = atol }), kind .. " " .. i)
            end
          end
        end
      end
    end)
  end
end)
