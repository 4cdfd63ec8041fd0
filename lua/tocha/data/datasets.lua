-- Datasets: anything with `#d` and `d:get(i)`.
local arguments = require "tocha.support.arguments"
local class = require "tocha.data.class"
local map = require "tocha.support.map"
local tocha = require("tocha.core").tocha

local describe, fail = arguments.describe, arguments.fail

local datasets = {}

--- The length of a dataset; raises for anything else.
---@param name string the public function
---@return integer
function datasets.length(name, dataset)
  if tocha.is_tensor(dataset) then
    fail(name, "expected a dataset, got a tensor; wrap it in tocha.data.TensorDataset")
  end
  local can_be_indexed, get = pcall(function() return dataset.get end)
  if not can_be_indexed or not get then
    fail(name, "expected a dataset, which has #d and d:get(i), got %s with no get", describe(dataset))
  end
  -- A plain table that is empty has more likely forgotten its __len than its samples.
  if not (debug.getmetatable(dataset) or {}).__len and (type(dataset) ~= "table" or #dataset == 0) then
    fail(name, "the dataset has no length; it needs a __len that counts its samples")
  end
  local length = #dataset
  return arguments.SIZE.read(length)
    or fail(name, "the dataset's length is %s; it needs a __len that counts its samples", describe(length))
end

local function next_sample(dataset, i)
  if i < #dataset then return i + 1, dataset:get(i + 1) end
end

--- A class of datasets. `pairs` gives each sample's position, then its values.
---@param name string
---@param setters table<string, function>
---@param advice string
---@return table
function datasets.class(name, setters, advice)
  local usage = "sample i is dataset:get(i), and the loop is `for i, x, y in pairs(dataset)`"
  local Class = class.new(name, { usage = usage, setters = setters, advice = advice })
  function Class:__pairs() return next_sample, self, 0 end
  return Class
end

--- Raises for `dataset.get(i)`.
function datasets.check_get(self) class.check_self(self, "get", "a dataset", "dataset") end

local function checked_tensors(tensors, count)
  for i = 1, math.max(count, 1) do
    local t = tensors[i]
    arguments.check_tensor("TensorDataset", t)
    if t.ndim == 0 or #t ~= #tensors[1] then
      local first = i > 1 and (", and tensor 1 %s"):format(tensors[1].shape) or ""
      local cause = "each tensor needs one row for each sample, but tensor %d has the shape %s%s"
      fail("TensorDataset", cause, i, t.shape, first)
    end
  end
  return tensors
end

local function set_tensors(tensors)
  arguments.check_sequence("TensorDataset", "tensors", tensors)
  return checked_tensors(tensors, #tensors)
end

local TensorDataset =
  datasets.class("TensorDataset", { tensors = set_tensors }, "change its tensors, or write a dataset with its own get")

-- A program may have replaced one of the tensors, and the longer ones would lose their last rows.
function TensorDataset:__len()
  local tensors = self.tensors
  for k = 2, #tensors do
    if #tensors[k] ~= #tensors[1] then checked_tensors(tensors, #tensors) end
  end
  return #tensors[1]
end

function TensorDataset:get(i)
  datasets.check_get(self)
  return table.unpack(map(self.tensors, function(t) return arguments.call_as("get", t.select, t, 1, i) end))
end

--- Sample `i` is row `i` of each tensor.
function datasets.TensorDataset(...)
  return class.instance(TensorDataset, { tensors = checked_tensors({ ... }, select("#", ...)) })
end

--- The indices as positions from 1, on the CPU.
local function positions_in(dataset, indices)
  local all = tocha.range(1, datasets.length("Subset", dataset), { device = "cpu" })
  if type(indices) == "table" and type(rawget(indices, 1)) ~= "boolean" then
    indices = arguments.call_as("Subset", tocha.tensor, indices, { dtype = "int64", device = "cpu" })
  end
  if not tocha.is_tensor(indices) or indices.ndim ~= 1 or indices.dtype ~= "int64" and indices.dtype ~= "int32" then
    fail(
      "Subset",
      "indices must be a sequence or a vector of integer positions; for a mask, give mask:nonzero():flatten()"
    )
  end
  return arguments.call_as("Subset", function() return all[indices:cpu()] end)
end

local Subset = datasets.class("Subset", {
  indices = function(indices, fields) return positions_in(fields.dataset, indices) end,
  dataset = function(dataset, fields) return positions_in(dataset, fields.indices) and dataset end,
}, "its samples come from subset.dataset, which other subsets may share")

function Subset:__len() return #self.indices end

function Subset:get(i)
  datasets.check_get(self)
  return self.dataset:get(arguments.call_as("get", tocha.item, self.indices, i))
end

--- The samples of `dataset` at `indices`, a sequence or a tensor of positions.
function datasets.Subset(dataset, indices)
  return class.instance(Subset, { dataset = dataset, indices = positions_in(dataset, indices) })
end

--- The dataset that any subsets come from, and the positions in it of the samples at `positions`.
function datasets.source_of(dataset, positions)
  if dataset.get == Subset.get then return datasets.source_of(dataset.dataset, dataset.indices[positions]) end
  return dataset, positions
end

--- For a dataset whose samples are rows of tensors: those tensors.
function datasets.tensors_of(dataset) return dataset.get == TensorDataset.get and set_tensors(dataset.tensors) end

--- Shares that add up to 1 become counts, and what rounding leaves is dealt out from the first.
local function counts_of(lengths, total)
  local sum, counts, left, numbers = 0, {}, total, {}
  for i, length in ipairs(lengths) do
    numbers[i] = arguments.NONNEGATIVE.read(length)
    if not numbers[i] then fail("random_split", "length %d is %s, not a number from 0", i, describe(length)) end
    sum = sum + numbers[i]
  end
  local are_shares = math.abs(sum - 1) < 1e-9
  for i, length in ipairs(numbers) do
    counts[i] = are_shares and math.floor(length * total) or arguments.SIZE.read(length)
    if not are_shares and (sum ~= total or not counts[i] or counts[i] > total) then
      local text =
        "the lengths must be whole and add up to the dataset's %d, or be shares that add up to 1; their sum is %s"
      fail("random_split", text, total, describe(sum))
    end
    left = left - counts[i]
  end
  for i = 0, left - 1 do
    counts[i % #counts + 1] = counts[i % #counts + 1] + 1
  end
  return counts
end

local SPLIT = {
  {
    "lengths",
    arguments.satisfying("a sequence of counts or shares", function(x) return type(x) == "table" and #x > 0 end),
  },
  { "generator", arguments.ANY, optional = true },
}

--- A sequence of subsets that share out the samples at random.
function datasets.random_split(dataset, ...)
  local o = arguments.read("random_split", SPLIT, ...)
  local total = datasets.length("random_split", dataset)
  local counts = counts_of(o.lengths, total)
  local order = arguments.call_as("random_split", tocha.randperm, total, { generator = o.generator, device = "cpu" })
  return map(order:split(counts), function(part) return datasets.Subset(dataset, part) end)
end

return datasets
