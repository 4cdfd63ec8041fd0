-- What warmed-up steps cost on a GPU, as counted by the stand-in: calls, bytes moved and memory. Nothing is timed.
package.path = "./?.lua;" .. package.path
local Transformer = require "examples.support.transformer"
local standin = require "standin"
local tocha = require "tocha"

local cuda, nn, F = tocha.cuda, tocha.nn, tocha.nn.functional
local DEVICE = "cuda:0"
local CALLS = { "launches", "blas_calls", "dnn_calls", "memsets", "graph_launches" }
local COPIES = { "copies_to_device", "copies_to_host", "copies_on_device" }
local BYTES = { "bytes_read", "bytes_written" }

tocha.set_default_device(DEVICE)
tocha.manual_seed(1)
-- The allocator returns no segment while launches are postponed, so its figures would depend on the kernel cache.
require("tocha.core").set_compile_threads(0)

local function show(name, value, target, note)
  local verdict = target and ("%6g %s"):format(target, value <= target and "met" or "MISSED") or ""
  print(("%-66s %6.3g %-13s %s"):format(name, value, verdict, note or ""))
end

local function total(counts, names)
  local sum = 0
  for _, name in ipairs(names) do
    sum = sum + counts[name]
  end
  return sum
end

--- The calls and copies of a step, the bytes that it reads and writes, and all its counters.
local function cost(step)
  for _ = 1, 3 do
    step()
  end
  cuda.synchronize()
  local before, counts = standin.counters(), standin.count(step)
  cuda.synchronize() -- bytes are counted as the work runs
  local bytes = total(standin.counters(), BYTES) - total(before, BYTES)
  return total(counts, CALLS) + total(counts, COPIES), bytes, counts
end

---@param mode string a dtype, or "autocast"
local function training(model, mode, loss_of)
  local parameters = (mode == "autocast" and model or model:to(mode)):parameters()
  local optimizer = tocha.optim.AdamW(parameters)
  return function()
    optimizer:zero_grad()
    local loss = tocha.autocast(DEVICE, "bfloat16", { enabled = mode == "autocast" }, loss_of)
    loss:backward()
    nn.utils.clip_grad_norm_(parameters, 1)
    optimizer:step()
    return loss:detach()
  end
end

local function transformer(layers, context)
  return Transformer(64, { context = context or 32, layers = layers, heads = 2, width = 64 })
end

local function language_loss(model, ids) return F.cross_entropy(model(ids):flatten(1, 2), ids:flatten()) end

local function transformer_training(layers, mode)
  local model, ids = transformer(layers), tocha.randint(1, 65, { 2, 32 })
  return training(model, mode, function() return language_loss(model, ids) end)
end

local function transformer_inference(layers, dtype)
  local model, ids = transformer(layers):to(dtype):eval(), tocha.randint(1, 65, { 2, 32 })
  return function()
    return tocha.no_grad(function() return model(ids) end)
  end
end

local function residual_training(count, mode)
  local blocks, images = nn.ModuleList(), tocha.randn(2, 8, 8, 8):to(mode == "autocast" and "float32" or mode)
  for _ = 1, count do
    blocks:append(nn.Sequential(nn.Conv2d(8, 8, 3, { padding = 1, bias = false }), nn.BatchNorm2d(8), nn.ReLU()))
  end
  return training(blocks, mode, function()
    local x = images
    for i = 1, count do
      x = x + blocks[i](x)
    end
    return x:mean()
  end)
end

local function lstm_training(length, dtype)
  local lstm, x = nn.LSTM(16, 32), tocha.randn(length, 4, 16):to(dtype)
  return training(lstm, dtype, function() return lstm(x):mean() end)
end

--- The cost of each part that a model of six has beyond a model of two.
local function one_more(name, make_step, mode, target)
  local few_calls, few_bytes = cost(make_step(2, mode))
  local calls, bytes = cost(make_step(6, mode))
  show(("%s, %s"):format(name, mode), (calls - few_calls) / 4, target, ("%.0f KB"):format((bytes - few_bytes) / 4096))
end

local function graphed(name, step)
  local calls, bytes, counts = cost(cuda.graphed(step))
  local copies = total(counts, COPIES)
  show("graphed: " .. name, calls - copies, 1, ("%.0f KB; copies of results: %d"):format(bytes / 1024, copies))
end

local function start_afresh()
  collectgarbage()
  cuda.empty_cache()
  cuda.reset_peak_memory_stats()
end

local function varying_lengths()
  local WARM_UP, STEPS = 10, 30
  start_afresh()
  local model = transformer(1, 128)
  local ids
  local step = training(model, "bfloat16", function() return language_loss(model, ids) end)
  local function run(count)
    for _ = 1, count do
      ids = tocha.randint(1, 65, { 4, math.random(16, 128) })
      step()
    end
  end
  math.randomseed(1)
  run(WARM_UP)
  local allocations = standin.count(run, STEPS).allocations
  show("varying lengths: reserved over peak allocated", cuda.max_memory_reserved() / cuda.max_memory_allocated(), 1.4)
  show("varying lengths: driver allocations a step", allocations / STEPS, 0.1)
end

local function attention_memory(length)
  start_afresh()
  local before = cuda.memory_allocated()
  local x = tocha.randn(1, 2, length, 32):bfloat16():requires_grad_()
  F.scaled_dot_product_attention(x, x, x, { is_causal = true }):sum():backward()
  return cuda.max_memory_allocated() - before
end

print(("%-66s %6s %-13s %s"):format("Launches, library calls, fills and copies", "count", "target", "moved"))
varying_lengths()
show("attention's memory at four times the length", attention_memory(512) / attention_memory(128), 5)
one_more("one more transformer layer: training", transformer_training, "bfloat16", 42)
one_more("one more transformer layer: training", transformer_training, "autocast")
one_more("one more transformer layer: inference", transformer_inference, "bfloat16", 11)
for _, mode in ipairs { "float32", "bfloat16", "autocast" } do
  one_more(
    "one more convolution, batch norm, ReLU and sum: training",
    residual_training,
    mode,
    mode ~= "autocast" and 16
  )
end
one_more("one more LSTM time step: training", lstm_training, "float32", 7)
graphed("transformer training", transformer_training(2, "autocast"))
graphed("transformer inference", transformer_inference(2, "bfloat16"))
graphed("convolution training", residual_training(2, "float32"))
graphed("LSTM training", lstm_training(4, "float32"))
