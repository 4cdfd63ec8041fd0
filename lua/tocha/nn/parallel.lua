-- nn.parallel: DistributedDataParallel, which keeps one copy of a model in step with those of the other ranks.
-- The averaging itself is in src/distributed/replicas.c.
local Module = require "tocha.nn.module"
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local core = require "tocha.core"
local quantized = require "tocha.nn.quantized"
local replay = require "tocha.support.replay"
local samplers = require "tocha.data.samplers"
local slips = require "tocha.support.slips"
local tree = require "tocha.nn.tree"

local tocha = core.tocha
local dist, call_as = tocha.distributed, arguments.call_as

local NAME = "DistributedDataParallel"

-- Those after the first two are PyTorch's, and change nothing: unused parameters are always found.
local SETTINGS = {
  { "broadcast_buffers", arguments.FLAG, true },
  { "bucket_cap_mb", arguments.number("a number above 0", 2 ^ -20, 2 ^ 40), optional = true },
  { "device_ids", arguments.ANY, optional = true },
  { "output_device", arguments.ANY, optional = true },
  { "find_unused_parameters", arguments.FLAG, optional = true },
  { "gradient_as_bucket_view", arguments.FLAG, optional = true },
  { "static_graph", arguments.FLAG, optional = true },
}

local Parallel = Module:extend(NAME)

--- For each wrapped module: the `id` by which C knows it, and how many `no_sync` guards are `open`. A wrapper may be
--- collected between its forward pass and the backward one, so it is not the key.
local replicas, count = setmetatable({}, { __mode = "k" }), 0
local Replica = { __gc = function(replica) core.forget_replica(replica.id) end }

local function replica_of(wrapper)
  local module = wrapper.module
  if not replicas[module] then
    count = count + 1
    replicas[module] = setmetatable({ id = count, open = 0 }, Replica)
  end
  return replicas[module]
end

--- A quantized layer's weight is a buffer, but counts as a frozen parameter: it is sent once, and not at every step.
local function is_quantized_weight(member)
  local key = member.role ~= "module" and member.name:match("[^.]*$")
  return key == quantized.KEYS[8] or key == quantized.KEYS[4]
end

--- The parameters and the buffers as they are now, each once.
local function tensors_of(self)
  local parameters, buffers = {}, {}
  for _, member in ipairs(assignment.check_unseen(tree.descendants(self.module))) do
    if member.role == "parameter" or is_quantized_weight(member) then
      parameters[#parameters + 1] = member.value
    elseif member.role ~= "module" and self.broadcast_buffers then
      buffers[#buffers + 1] = member.value
    end
  end
  return parameters, buffers
end

function Parallel:init(module, ...)
  if not tree.is_module(module) then arguments.fail(NAME, "expected a module, got %s", arguments.describe(module)) end
  local options = arguments.read(NAME, SETTINGS, ...)
  self.module, self.training = module, module.training
  self.broadcast_buffers, self.bucket_cap_mb = options.broadcast_buffers, options.bucket_cap_mb
  replica_of(self)
  call_as(NAME, core.equalize_replicas, tensors_of(self))
end

--- SplitMix64's mixing of bits.
local function mixed(x)
  x = (x ~ x >> 30) * 0xBF58476D1CE4E5B9
  x = (x ~ x >> 27) * 0x94D049BB133111EB
  return x ~ x >> 31
end

--- A guard under which the default generator gives this rank's own numbers. Their seed follows from the rank and the
--- generator's state, which moves on by one step however many are drawn. So that state stays the same on all ranks.
local function own_draws()
  local seed, offset = core.exchange_draws()
  local guard = setmetatable({}, {
    __close = function()
      local _, drawn = core.exchange_draws()
      core.exchange_draws(seed, drawn == 0 and offset or offset + 1)
    end,
  })
  core.exchange_draws(mixed(mixed(mixed(seed) + offset) + dist.get_rank() + 1), 0)
  return guard
end

local function after_forward(self, ...)
  local replica = replica_of(self)
  if replica.open > 0 then
    core.keep_gradients_local(replica.id)
  else
    local parameters, buffers = tensors_of(self)
    local bucket_bytes = math.floor((self.bucket_cap_mb or 0) * 2 ^ 20)
    call_as(NAME, core.expect_gradients, parameters, buffers, replica.id, bucket_bytes, samplers.epoch)
  end
  return ...
end

--- It sends nothing, so ranks may evaluate on different numbers of batches.
function Parallel:forward(...)
  if not dist.is_initialized() or dist.get_world_size() == 1 then return self.module(...) end
  if replay.is_recording() and (self.module:parameters()[1] or {}).is_cuda then
    arguments.fail(NAME, "a CUDA graph cannot repeat what ranks do together; keep this outside cuda.graphed")
  end
  local _ <close> = own_draws()
  if not tocha.is_grad_enabled() then return self.module(...) end
  return after_forward(self, self.module(...))
end

--- A guard, or with a function a call of it under one.
---@param fn? function
function Parallel:no_sync(fn, ...)
  if not tree.is_module(self) then slips.missing_colon("no_sync", "a module", "model") end
  local replica, is_open = replica_of(self), true
  local guard = setmetatable({}, {
    __name = "guard",
    __close = function()
      replica.open, is_open = replica.open - (is_open and 1 or 0), false
    end,
  })
  if fn ~= nil then arguments.check("no_sync", "fn", arguments.FUNCTION, fn) end
  replica.open = replica.open + 1
  if fn == nil then return guard end
  local _ <close> = guard
  return fn(...)
end

for _, name in ipairs { "state_dict", "load_state_dict" } do
  Parallel[name] = core.keeping_caller(function(self, ...)
    if not tree.is_module(self) then slips.missing_colon(name, "a module", "model") end
    return self.module[name](self.module, ...)
  end)
end

return { DistributedDataParallel = Parallel }
