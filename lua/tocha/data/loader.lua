-- tocha.data.DataLoader: a dataset's samples in batches.
local arguments = require "tocha.support.arguments"
local class = require "tocha.data.class"
local collate = require "tocha.data.collate"
local core = require "tocha.core"
local datasets = require "tocha.data.datasets"
local image_folder = require "tocha.data.image_folder"
local map = require "tocha.support.map"
local move = require "tocha.move"
local samplers = require "tocha.data.samplers"

local tocha = core.tocha

local NAME = "DataLoader"

local SETTINGS = {
  { "batch_size", arguments.COUNT, 1 },
  { "shuffle", arguments.FLAG, false },
  { "collate_fn", arguments.FUNCTION, optional = true },
  { "sampler", samplers.SAMPLER, optional = true },
  { "batch_sampler", samplers.SAMPLER, optional = true },
  { "num_workers", arguments.SIZE, 0 },
  { "prefetch_factor", arguments.COUNT, 2 },
  { "persistent_workers", arguments.FLAG, false },
  { "drop_last", arguments.FLAG, false },
  { "generator", arguments.ANY, optional = true },
  { "pin_memory", arguments.FLAG, false },
  { "device", arguments.STRING, optional = true },
}

local function read_settings(...)
  local values = arguments.read(NAME, SETTINGS, ...)
  values.device = values.device and arguments.call_as(NAME, tocha.device, values.device)
  return values
end

--- Raises for settings that contradict each other.
local function check_order(values)
  local has_batching = values.batch_size ~= 1 or values.shuffle or values.sampler or values.drop_last
  if values.batch_sampler and has_batching then
    arguments.fail(NAME, "a batch_sampler makes the batches, so leave out batch_size, shuffle, sampler and drop_last")
  elseif values.sampler and values.shuffle then
    arguments.fail(NAME, "a sampler sets the order, so leave out shuffle")
  end
end

local SETTERS = { dataset = function(dataset) return datasets.length(NAME, dataset) and dataset end }
for _, setting in ipairs(SETTINGS) do
  local key = setting[1]
  SETTERS[key] = function(value) return read_settings({ [key] = value })[key] end
end

local DataLoader = class.new(NAME, {
  usage = "the loop is `for i, x, y in loader:iter()`, and the first batch `loader:iter()()`",
  setters = SETTERS,
  advice = "its settings are dataset, " .. table.concat(arguments.names(SETTINGS), ", "),
})

function DataLoader:__len()
  if self.batch_sampler then return #self.batch_sampler end
  local samples = self.sampler and #self.sampler or datasets.length(NAME, self.dataset)
  return samplers.batch_count(samples, self.batch_size, self.drop_last)
end

--- The positions of a pass's samples, and the number of batches. Then a function from a batch's number to where it
--- starts among those positions, and its size.
local function plan(pass)
  local samples, size = datasets.length(NAME, pass.dataset), pass.batch_size
  if pass.batch_sampler then
    local order, ends = samplers.batches(NAME, pass.batch_sampler, samples)
    return order, #ends, function(n) return ends[n - 1] + 1, ends[n] - ends[n - 1] end
  end
  local order = pass.sampler and samplers.positions(NAME, pass.sampler, samples)
    or pass.shuffle and arguments.call_as(NAME, tocha.randperm, samples, { generator = pass.generator, device = "cpu" })
    or tocha.range(1, samples, { device = "cpu" })
  local count = #order
  local function span(n) return (n - 1) * size + 1, math.min(size, count - (n - 1) * size) end
  return order, samplers.batch_count(count, size, pass.drop_last), span
end

--- A function that gives the batch of `count` samples from the `first` in `order`, by calling `get` for each.
---@param get? fun(k: integer): ... stands in for the dataset's, and counts along `order`
local function by_samples(pass, order, get)
  if not get then
    local positions = order:totable()
    get = function(k) return pass.dataset:get(positions[k]) end
  end
  return function(first, count)
    local samples = {}
    for i = 1, count do
      samples[i] = table.pack(get(first + i - 1))
    end
    return (pass.collate_fn or collate)(samples)
  end
end

--- The same by one gather from each tensor, on its own device.
local function by_rows(tensors, rows)
  local rows_on = {}
  for _, t in ipairs(tensors) do
    rows_on[t.device] = rows_on[t.device] or rows:to(t.device)
  end
  return function(first, count)
    local function take(t) return t:index_select(1, rows_on[t.device]:narrow(1, first, count)) end
    return table.unpack(map(tensors, take))
  end
end

local function pinned(t) return t.is_cuda and t or t:pin_memory() end

--- A batch's values, packed, where the loader is to put them.
local function delivered(pass, ...)
  local values, device, place = table.pack(...), pass.device, nil
  if device and device ~= "cpu" then
    place = function(t) return t:to(device, true) end
  elseif pass.pin_memory and tocha.cuda.is_available() then
    place = function(t) return pinned(device and t:cpu() or t) end
  elseif device then
    place = core.methods.cpu
  end
  if not place then return values end
  for i = 1, values.n do
    values[i] = tocha.is_tensor(values[i]) and place(values[i]) or move.each(values[i], device, place)
  end
  return values
end

--- A text that stays the same for as long as a batch of these tensors' rows would. It is nil when that cannot be known,
--- and when no row has a GPU to go to.
local function version_of(pass, tensors)
  local device = pass.device == "cuda" and "cuda:" .. tocha.cuda.current_device() or pass.device
  if not device or device == "cpu" then return nil end
  local version, needs_copy = device, false
  for _, t in ipairs(tensors) do
    local writes = not t.requires_grad and core.writes_to(t)
    if not writes then return nil end
    version = ("%s %s %s %d"):format(version, t.device, t.dtype, writes)
    needs_copy = needs_copy or t.device ~= device
  end
  return needs_copy and version or nil
end

--- The function's result, or nil if it fails. Ctrl-C still passes.
local function attempt(fn, ...)
  local ok, result = pcall(fn, ...)
  if not ok and core.is_interrupt(result) then error(result, 0) end
  return ok and result or nil
end

--- `batch`, made to start each next batch on its way early. That is sound for rows of tensors alone: a `get` could draw
--- random numbers, or depend on the step. A batch that went stale, or failed, is made again when its turn comes.
local function prefetching(pass, tensors, batch, batches)
  local early, early_number, early_version
  return function(number)
    local version = attempt(version_of, pass, tensors)
    local values = version and version == early_version and number == early_number and early or batch(number)
    early = nil
    if version and number < batches then
      early, early_number, early_version = attempt(batch, number + 1), number + 1, version
    end
    return values
  end
end

--- One pass over the dataset: an iterator of the batch's number, then its values.
function DataLoader:iter()
  class.check_self(self, "iter", "a loader", "loader")
  -- A setting that changes takes effect from the next pass.
  local pass = {}
  for key in pairs(SETTERS) do
    pass[key] = self[key]
  end
  check_order(pass)
  local order, batches, span = plan(pass)
  local source, rows = datasets.source_of(pass.dataset, order)
  local tensors, get, queue = datasets.tensors_of(source), nil, nil
  if pass.num_workers > 0 and batches > 0 then
    local ahead = math.min(pass.prefetch_factor, batches)
      * math.max(select(2, span(1)), math.min(pass.num_workers, #order))
    get, queue = image_folder.reading_ahead(source, rows, pass.num_workers, ahead)
  end
  local is_gathered = tensors and not pass.collate_fn
  local fetch = is_gathered and by_rows(tensors, rows) or by_samples(pass, order, get)
  local function batch(n) return delivered(pass, fetch(span(n))) end
  local give = is_gathered and pass.device and prefetching(pass, tensors, batch, batches) or batch
  local number = 0
  local function next_batch()
    if number == batches then return nil end
    number = number + 1
    local _ <close> = number == batches and queue
    local values = give(number)
    return number, table.unpack(values, 1, values.n)
  end
  -- A loop closes its fourth value when it is left, which stops the threads.
  if queue then return next_batch, nil, nil, queue end
  return next_batch
end

DataLoader.__pairs = DataLoader.iter

local function new(dataset, ...)
  local fields = read_settings(...)
  -- PyTorch has other arguments in the places after these two.
  if select("#", ...) > 3 or select("#", ...) == 3 and type(select(3, ...)) ~= "table" then
    arguments.fail(NAME, "only batch_size and shuffle go by position; give the rest by name")
  end
  check_order(fields)
  fields.dataset = SETTERS.dataset(dataset)
  return class.instance(DataLoader, fields)
end

return new
