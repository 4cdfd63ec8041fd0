---@meta
-- # Several processes
-- Ranks count from 0. Every rank must make the same calls in the same order, and a difference is an error. Collectives
-- write in place, and record no gradient. [Several processes](topics/distributed.md) explains them. The examples here
-- are of a process alone.

---@class tocha.distributed
local distributed = {}

---@class tocha.nn.parallel
local parallel = {}

---@class tocha.data
local data = {}

--- Joins the processes that `mpiexec` or `srun` has started, for distributed training. A process alone is a world of one.
--- A wait of more than `timeout` seconds (1800) is an error that names the missing ranks. `backend` may be "mpi", "nccl"
--- or "gloo", and changes nothing.
---
--- ```lua
--- tocha.distributed.init_process_group{timeout = 60}
--- tocha.distributed.is_initialized() --> true
--- tocha.distributed.destroy_process_group()
--- ```
---@param backend? string
---@param options? {backend?: string, timeout?: number}
function distributed.init_process_group(backend, options) end

--- Waits for all ranks, and leaves the group. The end of the program does so too.
---
--- ```lua
--- tocha.distributed.init_process_group()
--- tocha.distributed.destroy_process_group()
--- tocha.distributed.is_initialized() --> false
--- ```
function distributed.destroy_process_group() end

--- Whether there is a process group.
---
--- ```lua
--- tocha.distributed.is_initialized() --> false
--- ```
---@return boolean
function distributed.is_initialized() end

--- This process's rank among all, and among those of its machine.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- dist.get_rank(), dist.get_local_rank() --> 0, 0
--- dist.destroy_process_group()
--- ```
---@return integer
function distributed.get_rank() end
distributed.get_local_rank = distributed.get_rank

--- The number of ranks.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- dist.get_world_size() --> 1
--- dist.destroy_process_group()
--- ```
---@return integer
function distributed.get_world_size() end

--- Waits until every rank has called it. It does not wait for a GPU.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- dist.barrier()
--- dist.get_rank() --> 0
--- dist.destroy_process_group()
--- ```
function distributed.barrier() end

--- Replaces each element by its "sum" over the ranks, or by the "avg", "min", "max" or "product".
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local t = tensor{1.0, 2}
--- dist.all_reduce(t, "avg")
--- t --> tensor({1.0, 2.0})
--- dist.destroy_process_group()
--- ```
---@param tensor tocha.Tensor
---@param op? string
---@param options? {op?: string}
function distributed.all_reduce(tensor, op, options) end

--- Gives every rank the values that rank `src` has.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local t = tensor{1, 2}
--- dist.broadcast(t, 0)
--- t --> tensor({1, 2})
--- dist.destroy_process_group()
--- ```
---@param tensor tocha.Tensor
---@param src integer
function distributed.broadcast(tensor, src) end

--- Fills the output with every rank's input, in order: joined along the first dimension, or stacked.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local all = tocha.empty(dist.get_world_size(), 2)
--- dist.all_gather_into_tensor(all, tensor{1.0, 2})
--- all --> tensor({{1.0, 2.0}})
--- dist.destroy_process_group()
--- ```
---@param output_tensor tocha.Tensor
---@param input_tensor tocha.Tensor
function distributed.all_gather_into_tensor(output_tensor, input_tensor) end

--- Reduces the input as `all_reduce` would, cuts it into a part for each rank, and puts this rank's in the output.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local part = tocha.empty(2)
--- dist.reduce_scatter_tensor(part, tocha.ones(2 * dist.get_world_size()))
--- part --> tensor({1.0, 1.0})
--- dist.destroy_process_group()
--- ```
---@param output tocha.Tensor
---@param input tocha.Tensor
---@param op? string
---@param options? {op?: string}
function distributed.reduce_scatter_tensor(output, input, op, options) end

--- Sends a tensor to rank `dst`. It waits until that rank calls `recv`.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local t = tensor{dist.get_rank()}
--- if dist.get_rank() == 1 then dist.send(t, 0) end
--- t --> tensor({0})
--- dist.destroy_process_group()
--- ```
---@param tensor tocha.Tensor
---@param dst integer
function distributed.send(tensor, dst) end

--- Fills a tensor with one of its shape and dtype, which rank `src` sends.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local t = tensor{0}
--- if dist.get_world_size() > 1 and dist.get_rank() == 0 then dist.recv(t, 1) end
--- t --> tensor({0})
--- dist.destroy_process_group()
--- ```
---@param tensor tocha.Tensor
---@param src integer
function distributed.recv(tensor, src) end

--- Data parallelism: wraps a module, its field `module`, so that `backward` averages the gradients over the ranks. All
--- start with the weights of rank 0, and get its buffers after each `backward` unless `broadcast_buffers` is false.
--- A forward pass under the guard `model:no_sync()` keeps its gradients to itself, for accumulation. `state_dict` has the
--- inner module's keys. `bucket_cap_mb` bounds the gradients that travel together. The other options change nothing.
---
--- ```lua
--- local dist = tocha.distributed
--- dist.init_process_group()
--- local model = tocha.nn.parallel.DistributedDataParallel(tocha.nn.Linear(2, 3))
--- model:no_sync(function() model(tocha.ones(2)):sum():backward() end)
--- model.module.bias.grad --> tensor({1.0, 1.0, 1.0})
--- dist.destroy_process_group()
--- ```
---@param module tocha.Module
---@param options? {broadcast_buffers?: boolean, bucket_cap_mb?: number, device_ids?: any, output_device?: any, find_unused_parameters?: boolean, gradient_as_bucket_view?: boolean, static_graph?: boolean}
---@return tocha.Module
function parallel.DistributedDataParallel(module, options) end

--- This rank's share of a dataset's positions. The order follows from `seed` and `sampler:set_epoch(epoch)`. Shares have
--- one length: a few samples come twice, or with `drop_last` not at all. With `pad = false` each comes exactly once, for
--- evaluation. The ranks are by default those of the process group.
---
--- ```lua
--- local options = {num_replicas = 2, rank = 1, shuffle = false, pad = false}
--- local sampler = tocha.data.DistributedSampler(tocha.zeros(5), options)
--- #sampler, sampler:iter()() --> 2, 2
--- ```
---@param dataset any
---@param options? {num_replicas?: integer, rank?: integer, shuffle?: boolean, seed?: integer, drop_last?: boolean, pad?: boolean, epoch?: integer}
---@return table
function data.DistributedSampler(dataset, options) end
