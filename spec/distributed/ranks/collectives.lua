-- Every collective, beside the same sums made by one process. The second argument is the way that GPUs' data must go.
local this = require "spec.distributed.ranks.rank"
local tocha = require "tocha"

local dist, rank, size, device, same = tocha.distributed, this.rank, this.size, this.device, this.same
local last = size - 1

same(rank % tonumber(os.getenv("RANKS_PER_HOST") or size), dist.get_local_rank(), "the local rank")

--- Small numbers, whose sums and products every dtype holds exactly.
local function values_of(r, dtype, shape)
  local values = tocha.randint(0, 4, shape, { generator = tocha.Generator(r) })
  return dtype:find("complex") and (values + values:flip(1) * tocha.i):to(dtype) or values:to(dtype)
end

local STEPS = { sum = tocha.add, avg = tocha.add, min = tocha.minimum, max = tocha.maximum, product = tocha.mul }

local function reduced(op, dtype, shape)
  local total = values_of(0, dtype, shape)
  for r = 1, last do
    total = STEPS[op](total, values_of(r, dtype, shape))
  end
  return op == "avg" and total / size or total
end

local function own(dtype, shape) return values_of(rank, dtype, shape):to(device) end
local function parts(t) return t:is_complex() and tocha.view_as_real(t) or t end

local DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"

for dtype in DTYPES:gmatch("%S+") do
  local shape, is_complex = { 2 * size, 3 }, dtype:find("complex")
  local ops = "sum product"
    .. (is_complex and "" or " min max")
    .. ((is_complex or dtype:find("float")) and " avg" or "")
  for op in ops:gmatch("%S+") do
    local t, part, tolerance =
      own(dtype, shape), own(dtype, { 2, 3 }), op == "avg" and (dtype:find("16") and 1e-2 or 1e-6) or 0
    dist.reduce_scatter_tensor(part, t, op)
    dist.all_reduce(t, op)
    same(parts(reduced(op, dtype, shape)), parts(t:cpu()), op .. " of " .. dtype, tolerance)
    same(parts(t:cpu():chunk(size)[rank + 1]), parts(part:cpu()), "a part of the " .. op .. " of " .. dtype)
  end
  local t, all = own(dtype, shape), own(dtype, { size, 2 * size, 3 })
  dist.all_gather_into_tensor(all, t)
  dist.broadcast(t, last)
  same(values_of(last, dtype, shape), t, "broadcast of " .. dtype)
  for r = 0, last do
    same(values_of(r, dtype, shape), all[r + 1], "gathering of " .. dtype)
  end
end

-- No element, fewer than ranks, and several pieces with a remainder.
for _, shape in ipairs { {}, { 0, 3 }, { 1 }, { 700001 } } do
  local t = own("float32", shape)
  dist.all_reduce(t)
  same(reduced("sum", "float32", shape), t, "the sum of shape " .. tostring(t.shape))
end
local long = own("float32", { 200001 })
dist.reduce_scatter_tensor(long, own("float32", { 200001 * size }))
same(reduced("sum", "float32", { 200001 * size }):chunk(size)[rank + 1], long, "a long part")

-- Layouts may differ between ranks, a view changes only its own elements, and an input may lie in the output.
local base = tocha.zeros(3, 8, { device = device })
local view = rank == 0 and base[{ {}, { 1, 4 } }]:t() or base:view(4, 6)[{ {}, { 2, 4 } }]
dist.all_reduce(view:copy_(own("float32", { 4, 3 })))
same(reduced("sum", "float32", { 4, 3 }), view, "a strided sum")
same(view:sum(), base:sum(), "what lies around a view")
local ranks = tocha.full({ size }, rank, { device = device })
dist.all_gather_into_tensor(ranks, ranks:narrow(1, 1, 1))
same(tocha.arange(size), ranks, "gathering in place")

if size > 1 and (rank == 0 or rank == last) then
  local t = own("int32", { 3, 2 }):t()
  if rank == 0 then
    dist.send(t, last)
  else
    dist.recv(t, 0)
  end
  same(values_of(0, "int32", { 3, 2 }):t(), t, "a transfer")
end

if device == "cpu" then
  local halves = tocha.tensor({ rank == 0 and 256 or 1 }, { dtype = "bfloat16" })
  dist.all_reduce(halves)
  same(tocha.tensor({ 255 + size }):bfloat16(), halves, "a half is rounded once")
  local nan = tocha.tensor { rank == last and 0 / 0 or 1.0 }
  dist.all_reduce(nan, "max")
  assert(nan:isnan():all(), "the maximum has lost a NaN")
end

local leaf = tocha.ones(2, { requires_grad = true, device = device })
local loss = leaf:square():sum()
dist.all_reduce(leaf)
this.fails("in place", loss.backward, loss)

if size > 1 then
  local t = own("float32", { rank == last and 3 or 2 })
  this.fails(("rank %d is at all_reduce (sum) of float32 {3}"):format(last), dist.all_reduce, t)
  same(own("float32", t.shape), t, "a tensor after a refusal")
  this.fails("float64", dist.all_reduce, own(rank == 0 and "float64" or "float32", { 2 }))
  this.fails("(max)", dist.all_reduce, own("float32", { 2 }), rank == 0 and "max" or "sum")
  this.fails("broadcast from rank 0", dist.broadcast, own("float32", { 2 }), rank)
  this.fails("rank 0 is at barrier", rank == 0 and dist.barrier or function() dist.all_reduce(t) end)
end
if size == 2 then this.fails("from rank 1 to rank 0", dist.send, own("float32", { 2 }), 1 - rank) end

if arg[2] then
  local graphed = tocha.cuda.graphed(function(t) dist.all_reduce(t + 1) end)
  this.fails("keep this outside cuda.graphed", function()
    for _ = 1, 5 do
      graphed(own("float32", { 2 }))
    end
  end)
  local maps <close> = assert(io.open("/proc/self/maps"))
  assert(arg[2] ~= "nccl" or maps:read("a"):find("libnccl"), "NCCL was not found")
end

local has_standin, standin = pcall(require, "standin")
if arg[2] and has_standin then
  local t = own("float32", { 5 })
  local counted = standin.count(dist.all_reduce, t)
  same(arg[2] == "nccl", counted.waits + counted.copies_to_host == 0, "whether the data stays on the GPU")
  same(arg[2] == "nccl", standin.was_called("ncclAllReduce"), "whether NCCL is used")
  -- Rank 0 reads the sum while the others, which have not asked for theirs, wait in MPI.
  if rank == 0 then same(reduced("sum", "float32", { 5 }), t, "a sum that one rank reads") end
  dist.barrier()
  same(0, standin.counters().errors, "the stand-in's reports")
end

-- A group can be made again.
dist.destroy_process_group()
dist.init_process_group()
dist.barrier()
this.finish()
