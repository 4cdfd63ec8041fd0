-- The short GPU benchmark of `make gpu-check`: times each row of short_cases.lua on cuda:0, and prints it at once.
-- usage: short.lua [FILE], which gets a line for each row, for short.py to time in PyTorch.
local networks = require "bench.example_networks"
local tocha = require "tocha"

local DEVICE, ROUND_SECONDS, OPERATIONS_SHOWN = "cuda:0", 0.05, 8
local small = tocha.cuda.get_device_name(DEVICE):find("^Stand%-in") ~= nil

local scope = { F = tocha.nn.functional }
function scope.data(dtype, ...) return tocha.randn({ ... }, { device = DEVICE }):to(dtype) end
function scope.positions(count, limit) return tocha.randint(1, limit + 1, { count }, { device = DEVICE }) end
function scope.pageable(t) return t:cpu() end
function scope.pinned(t) return t:cpu():pin_memory() end
function scope.trainer(name, dtype, ...) return networks.trainer(networks[name](...), DEVICE, dtype) end

--- The seconds for each of `count` rounds of the loop until the GPU has finished, then those that the host spent.
local function time(loop, count)
  local start, stop = tocha.cuda.Event(), tocha.cuda.Event()
  tocha.cuda.synchronize()
  start:record()
  local clock = os.clock()
  loop(count)
  clock = os.clock() - clock
  stop:record()
  return start:elapsed_time(stop) / 1000 / count, clock / count
end

--- The best time of one evaluation, the host's share of it, and the time of the first, which compiles its kernels.
local function measure(loop)
  local first, host = time(loop, 1)
  if small then return first, host, first end
  loop(2)
  local best = time(loop, 1)
  for _ = 1, 4 do
    local count = math.ceil(ROUND_SECONDS / math.max(best, 1e-6))
    best = math.min(best, (time(loop, count)))
    -- A host that has filled the driver's queue waits for the GPU, so its own time shows only in a short burst.
    host = math.min(host, select(2, time(loop, count // 100 + 1)))
  end
  return best, host, first
end

local function shown(seconds)
  return seconds < 1e-3 and ("%.2f us"):format(seconds * 1e6) or ("%.2f ms"):format(seconds * 1e3)
end

--- The operations that take most of the GPU's time.
local function breakdown(loop)
  local profile, parts = tocha.profile(loop, 1), {}
  table.sort(profile.operations, function(a, b) return a.gpu_seconds > b.gpu_seconds end)
  for i, operation in ipairs { table.unpack(profile.operations, 1, OPERATIONS_SHOWN) } do
    parts[i] = ("%s %.0f%%"):format(operation.name, 100 * operation.gpu_seconds / profile.gpu_seconds)
  end
  return table.concat(parts, ", ")
end

local ROW = "%-42s %11s %11s %14s %11s"

local function run(case, results)
  tocha.set_float32_matmul_precision(case.tf32 and "high" or "highest")
  local source = "local a, b = %s return function(n) for _ = 1, n do local _ = %s end end"
  local loop = assert(load(source:format(case.inputs, case.tocha), "=" .. case.name, "t", scope))()
  tocha.cuda.reset_peak_memory_stats()
  local seconds, host, first = measure(loop)
  local rate = case.bytes and ("%.0f GB/s"):format(case.bytes / seconds / 1e9)
    or case.flops and ("%.1f TFLOP/s"):format(case.flops / seconds / 1e12)
    or case.profiled and ("peak %d MB"):format(tocha.cuda.max_memory_allocated() >> 20)
  print(ROW:format(case.name, shown(seconds), shown(host), rate or "", shown(first)))
  if results then
    assert(
      results:write(
        table.concat({ case.name, seconds, case.tf32 and "TF32" or "", case.inputs, case.torch }, "\t"),
        "\n"
      )
    )
    assert(results:flush())
  end
  if case.profiled then print("    " .. breakdown(loop)) end
end

io.stdout:setvbuf("line")
if small then
  print("This is the stand-in GPU: the sizes are tiny whatever a row's name says, and the times mean nothing.")
end
print(ROW:format("", "time", "on the host", "", "first call"))
local results, failed = arg[1] and assert(io.open(arg[1], "w")), false
for _, case in ipairs(require "bench.short_cases"(small)) do
  local ok, message = pcall(run, case, results)
  if not ok then
    print(case.name .. ": " .. message)
    failed = failed or not message:find("out of memory") -- the largest rows do not fit every GPU
  end
  collectgarbage()
  tocha.cuda.empty_cache()
end
os.exit(not failed, true)
