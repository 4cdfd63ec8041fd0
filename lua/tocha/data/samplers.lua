-- Samplers, which set the order of a loader's pass: anything with `#s` and `s:iter()`, or a sequence or a vector.
local arguments = require "tocha.support.arguments"
local class = require "tocha.data.class"
local tocha = require("tocha.core").tocha

local call_as, describe, fail = arguments.call_as, arguments.describe, arguments.fail

local samplers = {}

local function has_length(value) return type(value) == "table" or (debug.getmetatable(value) or {}).__len ~= nil end

samplers.SAMPLER = arguments.satisfying(
  "a sequence of positions, or something with #s and s:iter()",
  function(value) return has_length(value) and (not value.iter or (debug.getmetatable(value) or {}).__len ~= nil) end
)

local SOURCE = { "data_source", arguments.satisfying("a dataset, or something else with a length", has_length) }
local GENERATOR = { "generator", arguments.ANY, optional = true }

--- What one pass of a sampler gives, as a sequence or a tensor.
local function items_of(name, sampler)
  if tocha.is_tensor(sampler) or not sampler.iter then return sampler end
  if sampler.iter == samplers.iter then return sampler:draw() end
  local items, length = {}, #sampler
  for item in sampler:iter() do
    if #items == length then fail(name, "the sampler's length is %d, but its iter gives more", length) end
    items[#items + 1] = item
  end
  return items
end

--- A sequence or a tensor of positions as an int64 vector on the CPU. None may be past `last`, if that is given.
local function as_vector(name, positions, last)
  if type(positions) == "table" and type(positions[1]) ~= "boolean" then
    positions = call_as(name, tocha.tensor, positions, { dtype = #positions == 0 and "int64" or nil, device = "cpu" })
  end
  if not tocha.is_tensor(positions) or positions.ndim ~= 1 or not positions.dtype:find("int") then
    fail(name, "a sampler must give integer positions, one at a time, and a batch_sampler sequences of them")
  end
  positions = positions:to("cpu", "int64")
  if #positions == 0 then return positions end
  local min, max = positions:amin():item(), positions:amax():item()
  if min < 1 then fail(name, "the sampler has the position %d, and positions start at 1", min) end
  if last and max > last then fail(name, "the sampler has the position %d, and the dataset's last is %d", max, last) end
  return positions
end

--- The positions of one pass, as a vector on the CPU.
---@param name string the public function
---@param last? integer the dataset's length
---@return any tensor
function samplers.positions(name, sampler, last) return as_vector(name, items_of(name, sampler), last) end

--- The same for a batch sampler, and where each batch ends among them. The "batch" 0 ends at 0.
---@param name string the public function
---@param last integer the dataset's length
---@return any positions, integer[] ends
function samplers.batches(name, batch_sampler, last)
  local all, ends, batches = {}, { [0] = 0 }, items_of(name, batch_sampler)
  for i, batch in ipairs(tocha.is_tensor(batches) and batches:totable() or batches) do
    batch = tocha.is_tensor(batch) and batch:totable() or batch
    if type(batch) ~= "table" or #batch == 0 then
      fail(name, "batch %d of the batch_sampler must be a sequence of some positions, not %s", i, describe(batch))
    end
    ends[i] = #table.move(batch, 1, #batch, #all + 1, all)
  end
  return as_vector(name, all, last), ends
end

---@return integer
function samplers.batch_count(samples, batch_size, drop_last)
  return drop_last and samples // batch_size or (samples - 1) // batch_size + 1
end

--- The method `iter` of tocha's samplers.
function samplers.iter(self)
  class.check_self(self, "iter", "a sampler", "sampler")
  local items, i = self:draw(), 0
  items = tocha.is_tensor(items) and items:totable() or items
  return function()
    i = i + 1
    return items[i]
  end
end

--- A class of samplers, and its constructor. The settings become fields. The class needs `__len`, and `draw`, which
--- gives the positions of one pass as a vector.
---@param name string
---@param settings tocha.Setting[]
---@return table, function
function samplers.class(name, settings)
  local setters = {}
  for _, setting in ipairs(settings) do
    local key = setting[1]
    setters[key] = function(value) return arguments.read_fields(name, { setting }, { [key] = value })[key] end
  end
  local Class = class.new(name, {
    usage = "the loop is `for position in sampler:iter()`",
    setters = setters,
    advice = "its settings are " .. table.concat(arguments.names(settings), ", "),
  })
  Class.iter = samplers.iter
  local rest = { table.unpack(settings, 2) }
  -- The first argument may be an object, which would pass for a table of options.
  return Class,
    function(first, ...)
      local fields = arguments.read(name, rest, ...)
      fields[settings[1][1]] = setters[settings[1][1]](first)
      return class.instance(Class, fields)
    end
end

local function define(name, settings, length, draw)
  local Class, new = samplers.class(name, settings)
  samplers[name], Class.__len = new, length
  function Class:draw() return call_as(name, draw, self, { generator = self.generator, device = "cpu" }) end
  return Class, new
end

local function source_length(self) return self.num_samples or #self.data_source end

define(
  "SequentialSampler",
  { SOURCE },
  source_length,
  function(self) return tocha.range(1, #self, { device = "cpu" }) end
)

local RANDOM =
  { SOURCE, { "replacement", arguments.FLAG, false }, { "num_samples", arguments.COUNT, optional = true }, GENERATOR }

-- Without replacement, each sample comes once before any comes again.
define("RandomSampler", RANDOM, source_length, function(self, options)
  local count, wanted, orders = #self.data_source, #self, {}
  if count == 0 and wanted > 0 then fail("RandomSampler", "num_samples is %d, but the dataset is empty", wanted) end
  if self.replacement and count > 0 then return tocha.randint(1, count + 1, { wanted }, options) end
  repeat
    orders[#orders + 1] = tocha.randperm(count, options)
  until #orders * count >= wanted
  return tocha.cat(orders):narrow(1, 1, wanted)
end)

define(
  "SubsetRandomSampler",
  { { "indices", samplers.SAMPLER }, GENERATOR },
  function(self) return #self.indices end,
  function(self, options)
    local indices = samplers.positions("SubsetRandomSampler", self.indices)
    return indices[tocha.randperm(#indices, options)]
  end
)

local function read_weights(value)
  local weights = type(value) == "table"
      and call_as("WeightedRandomSampler", tocha.tensor, value, { dtype = "float64", device = "cpu" })
    or value
  return tocha.is_tensor(weights) and weights.ndim == 1 and weights:detach():to("cpu", "float64") or nil
end

define(
  "WeightedRandomSampler",
  {
    { "weights", { wanted = "a sequence or a vector of numbers", read = read_weights } },
    { "num_samples", arguments.COUNT },
    { "replacement", arguments.FLAG, true },
    GENERATOR,
  },
  source_length,
  function(self)
    return tocha.multinomial(self.weights, self.num_samples, self.replacement, { generator = self.generator })
  end
)

define(
  "BatchSampler",
  { { "sampler", samplers.SAMPLER }, { "batch_size", arguments.COUNT }, { "drop_last", arguments.FLAG, false } },
  function(self) return samplers.batch_count(#self.sampler, self.batch_size, self.drop_last) end,
  function(self)
    local positions, size, batches = samplers.positions("BatchSampler", self.sampler):totable(), self.batch_size, {}
    for i = 1, samplers.batch_count(#positions, size, self.drop_last) do
      batches[i] = table.move(positions, (i - 1) * size + 1, math.min(i * size, #positions), 1, {})
    end
    return batches
  end
)

local DISTRIBUTED = {
  { "dataset", SOURCE[2] },
  { "num_replicas", arguments.COUNT, optional = true },
  { "rank", arguments.SIZE, optional = true },
  { "shuffle", arguments.FLAG, true },
  { "seed", arguments.INTEGER, 0 },
  { "drop_last", arguments.FLAG, false },
  { "pad", arguments.FLAG, true },
  { "epoch", arguments.INTEGER, 0 },
}

local function share_length(self)
  local count, ranks, rank = #self.dataset, self.num_replicas, self.rank
  if rank >= ranks then fail("DistributedSampler", "rank is %d, but the ranks are 0 to %d", rank, ranks - 1) end
  return samplers.batch_count((self.pad or self.drop_last) and count or count - rank, ranks, self.drop_last)
end

-- The ranks deal one order out among themselves, like cards. Padding goes round to its start.
local Distributed, new_distributed = define("DistributedSampler", DISTRIBUTED, share_length, function(self, options)
  local count = #self.dataset
  local places = tocha.arange(#self, { device = "cpu" }) * self.num_replicas + self.rank
  if #places == 0 then return places end
  places, options.generator = places % count + 1, tocha.Generator(self.seed + self.epoch)
  return self.shuffle and tocha.randperm(count, options)[places] or places
end)

--- What `set_epoch` was last given. Ranks that train together must agree on it.
samplers.epoch = 0

function Distributed:set_epoch(epoch)
  class.check_self(self, "set_epoch", "a sampler", "sampler")
  self.epoch = arguments.check("set_epoch", "epoch", arguments.INTEGER, epoch)
  samplers.epoch = self.epoch
end

function samplers.DistributedSampler(...)
  local self = new_distributed(...)
  self.num_replicas = self.num_replicas or call_as("DistributedSampler", tocha.distributed.get_world_size)
  self.rank = self.rank or call_as("DistributedSampler", tocha.distributed.get_rank)
  share_length(self)
  return self
end

return samplers
