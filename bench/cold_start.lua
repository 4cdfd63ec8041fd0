-- What a first training step costs on a GPU when the kernel cache is empty. Each model runs in a new process, once with
-- an empty cache and once with what that left; the difference is the cost of compiling.
package.path = "./?.lua;" .. package.path

local TURNS = tonumber(os.getenv("TURNS")) or 3
local NAMES = { "MLP", "convolutions", "transformer" }

local models = {}

--- Each gives a model, and a batch of its inputs.
function models.MLP(tocha, nn)
  return nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 10)), tocha.randn(16, 32)
end

function models.convolutions(tocha, nn)
  local model = nn.Sequential()
  for _, channels in ipairs { 3, 8 } do
    model:append(
      nn.Sequential(nn.Conv2d(channels, 8, 3, { padding = 1 }), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
    )
  end
  model:append(nn.Sequential(nn.Flatten(), nn.Linear(32, 10)))
  return model, tocha.randn(4, 3, 8, 8)
end

function models.transformer(tocha)
  local Transformer = require "examples.support.transformer"
  return Transformer(10, { context = 16, layers = 2, heads = 2, width = 32 }), tocha.randint(1, 11, { 2, 16 })
end

--- Makes the model on the CPU and moves it, trains for a step, and prints the processor time of all threads.
local function first_step(name)
  local tocha = require "tocha"
  local model, inputs = models[name](tocha, tocha.nn)
  local optimizer = tocha.optim.AdamW(model:to("cuda"):parameters())
  local logits = model(inputs:to("cuda")):reshape(-1, 10)
  local loss =
    tocha.nn.functional.cross_entropy(logits, tocha.ones(logits:size(1), { dtype = "int64", device = "cuda" }))
  loss:backward()
  optimizer:step()
  assert(loss:item() > 0)
  tocha.cuda.synchronize()
  print(os.clock())
end

local function shell(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read("a")
  assert(pipe:close(), command)
  return output
end

local function run(name, folder)
  local command = "date +%%s.%%N && TOCHA_CACHE_DIR='%s' '%s' '%s' %s && date +%%s.%%N"
  local start, processor, finish = shell(command:format(folder, arg[-1], arg[0], name)):match("(%S+)%s+(%S+)%s+(%S+)")
  return finish - start, tonumber(processor)
end

local function measure(name)
  local folder = shell("mktemp -d"):match("[^\n]+")
  local cold, cold_processor = run(name, folder)
  local warm, warm_processor = run(name, folder)
  local kernels = shell(("find '%s' -type f | wc -l; rm -r '%s'"):format(folder, folder))
  return { tonumber(kernels), cold_processor - warm_processor, cold, warm }
end

if arg[1] then return first_step(arg[1]) end

print(
  ("%-14s %8s %22s %14s %14s"):format("First step", "kernels", "compiling, processor s", "cold, wall s", "warm, wall s")
)
for _, name in ipairs(NAMES) do
  local best = measure(name)
  for _ = 2, TURNS do
    local turn = measure(name)
    if turn[3] < best[3] then best = turn end
  end
  print(("%-14s %8d %22.2f %14.2f %14.2f"):format(name, table.unpack(best)))
end
