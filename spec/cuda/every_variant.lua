-- For each kind of fused layer, a function that launches every variant of its kernels for one dtype. They compare no
-- results: tools/check-spills.lua inspects what was compiled. Variants with 64-bit offsets are out of their reach.
local tocha = require "tocha"

local F = tocha.nn.functional
local variants = {}

--- Made with no kernel.
local function new(dtype, ...) return tocha.ones({ ... }, { dtype = dtype }):cuda() end

local function image(dtype, channels, side, is_channels_last)
  if is_channels_last then return new(dtype, 2, side, side, channels):permute(1, 4, 2, 3) end
  return new(dtype, 2, channels, side, side)
end

--- Calls `layer` on the tensors, and asks for all their gradients.
local function train(layer, ...)
  local leaves = { ... }
  for i, t in ipairs(leaves) do
    leaves[i] = t:detach():requires_grad_()
  end
  local y = layer(table.unpack(leaves))
  tocha.autograd.grad({ y }, leaves, { y:detach() })
end

local function attend_with(mask, dropout)
  return function(x) return F.scaled_dot_product_attention(x, x, x, { attn_mask = mask, dropout_p = dropout }) end
end

local function skip_float64(launch)
  return function(dtype)
    if dtype ~= "float64" then launch(dtype) end
  end
end

variants.attention = skip_float64(function(dtype)
  for width = 64, 256, 64 do
    for _, dropout in ipairs { 0, 0.5 } do
      train(attend_with(nil, dropout), new(dtype, 2, width))
      train(attend_with(new("bool", 2), dropout), new(dtype, 2, width))
    end
    local cache = new(dtype, 512, width)
    for queries = 1, 2 do
      F.scaled_dot_product_attention(new(dtype, queries, width), cache, cache)
    end
  end
end)

variants.tensor_cores = skip_float64(function(dtype)
  if tocha.cuda.get_device_properties().major < 8 then return end
  tocha.set_float32_matmul_precision("high")
  -- A block holds twice the rows where that still fills the GPU.
  local heads = 2 * tocha.cuda.get_device_properties().multi_processor_count
  for _, width in ipairs { 32, 64, 96, 128, 192, 256 } do
    for _, x in ipairs { new(dtype, 5, width), width <= 128 and new(dtype, heads, 65, width) or nil } do
      for _, mask in ipairs { false, new("bool", 1), new("float32", 1), new(dtype, 1) } do
        for _, dropout in ipairs { 0, 0.5 } do
          local attend = attend_with(mask or nil, dropout)
          attend(x)
          if width <= 128 then train(attend, x) end
        end
      end
    end
  end
end)

function variants.normalization(dtype)
  local function launch(parameter)
    for _, size in ipairs { 3, 8 } do
      local weight = new(parameter, size)
      train(function(x, w) return F.layer_norm(x, { size }, w) end, new(dtype, 2, size), weight)
      for _, is_channels_last in ipairs { false, true } do
        train(function(x, w) return F.group_norm(x, 1, w) end, image(dtype, size, size, is_channels_last), weight)
      end
    end
  end
  launch(dtype)
  if dtype == "float32" or dtype == "float64" then return end
  launch("float32")
  tocha.autocast("cuda", { dtype = dtype }, function() launch("float32") end)
end

function variants.softmax(dtype)
  for _, name in ipairs { "softmax", "log_softmax" } do
    for _, shape in ipairs { { 2, 3 }, { 16, 1024 }, { 1, 16384 }, { 1, 16385 } } do
      train(function(x) return x[name](x, 2) end, new(dtype, table.unpack(shape)))
    end
  end
  for _, classes in ipairs { 3, 128 } do
    train(function(x) return F.cross_entropy(x, new("int64", 2)) end, new(dtype, 2, classes))
  end
end

function variants.images(dtype)
  for _, is_channels_last in ipairs { false, true } do
    local x = image(dtype, 8, 4, is_channels_last)
    for _, pool in ipairs { F.max_pool2d, F.avg_pool2d, F.adaptive_avg_pool2d } do
      train(function(t) return pool(t, 3) end, x)
    end
    for _, mode in ipairs { "nearest", "nearest-exact", "bilinear", "bicubic" } do
      for _, antialias in ipairs { false, mode:find("^bi") and true } do
        train(function(t) return F.interpolate(t, { size = 3, mode = mode, antialias = antialias }) end, x)
      end
    end
    train(function(t) return F.pad(t, { 1, 1, 1, 1 }, "reflect") end, x)
  end
end

function variants.recurrence(dtype)
  for _, name in ipairs { "LSTM", "GRU" } do
    train(tocha.nn[name](2, 3):to(dtype):cuda(), new(dtype, 2, 1, 2))
  end
end

return variants
