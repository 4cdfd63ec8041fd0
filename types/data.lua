---@meta
-- # Data
-- A dataset is anything with `#d` and `d:get(i)`, which returns the values of sample `i`. `pairs` of one of these
-- datasets gives each position, then those values.

---@class tocha.data
local data = {}

---@class tocha.DataLoader
local DataLoader = {}

---@class tocha
local tocha = {}

---@class tocha.Bar
---@field total integer
---@field done integer
local Bar = {}

--- A dataset whose sample `i` is row `i` of each tensor. They are its field `tensors`.
---
--- ```lua
--- tocha.data.TensorDataset(tocha.eye(2), tensor{7, 8}):get(2) --> tensor({0.0, 1.0}), tensor(8)
--- ```
---@param ... tocha.Tensor
---@return table
function data.TensorDataset(...) end

--- The samples of a dataset at these positions.
---
--- ```lua
--- tocha.data.Subset(tocha.data.TensorDataset(tensor{7, 8, 9}), {3, 1}):get(1) --> tensor(9)
--- ```
---@param dataset any
---@param indices integer[]|tocha.Tensor
---@return table
function data.Subset(dataset, indices) end

--- Splits a dataset at random, as for training and validation, into a sequence of subsets. `lengths` are counts, or
--- shares that add up to 1.
---
--- ```lua
--- #tocha.data.random_split(tocha.data.TensorDataset(tocha.ones(10)), {0.8, 0.2})[1] --> 8
--- ```
---@param dataset any
---@param lengths number[]
---@param generator? tocha.Generator
---@param options? {lengths?: number[], generator?: tocha.Generator}
---@return table[]
function data.random_split(dataset, lengths, generator, options) end

--- Every position of a dataset, in order. A sampler is anything with `#s` and `s:iter()`, an iterator of positions; a
--- sequence or a vector of positions serves as one too.
---
--- ```lua
--- tocha.data.SequentialSampler(tocha.ones(3)):iter()() --> 1
--- ```
---@param data_source any anything with a length
---@return table
function data.SequentialSampler(data_source) end

--- A dataset's positions in a new random order for each pass. With `replacement`, each is drawn independently.
---
--- ```lua
--- #tocha.data.RandomSampler(tocha.ones(3), {num_samples = 10}) --> 10
--- ```
---@param data_source any anything with a length
---@param replacement? boolean
---@param num_samples? integer
---@param generator? tocha.Generator
---@param options? {replacement?: boolean, num_samples?: integer, generator?: tocha.Generator}
---@return table
function data.RandomSampler(data_source, replacement, num_samples, generator, options) end

--- These positions, in a new random order for each pass.
---
--- ```lua
--- tocha.data.SubsetRandomSampler{7}:iter()() --> 7
--- ```
---@param indices integer[]|tocha.Tensor
---@param generator? tocha.Generator
---@param options? {generator?: tocha.Generator}
---@return table
function data.SubsetRandomSampler(indices, generator, options) end

--- Draws position `i` with a probability in proportion to `weights[i]`, as for balancing classes. `replacement` is true
--- by default.
---
--- ```lua
--- tocha.data.WeightedRandomSampler({0, 0.5, 0}, 10):iter()() --> 2
--- ```
---@param weights number[]|tocha.Tensor
---@param num_samples integer
---@param replacement? boolean
---@param generator? tocha.Generator
---@param options? {num_samples?: integer, replacement?: boolean, generator?: tocha.Generator}
---@return table
function data.WeightedRandomSampler(weights, num_samples, replacement, generator, options) end

--- Groups a sampler's positions in sequences, for a loader's `batch_sampler`.
---
--- ```lua
--- #tocha.data.BatchSampler({5, 3, 1}, 2, false):iter()() --> 2
--- ```
---@param sampler any
---@param batch_size integer
---@param drop_last? boolean
---@param options? {batch_size?: integer, drop_last?: boolean}
---@return table
function data.BatchSampler(sampler, batch_size, drop_last, options) end

--- Minibatches of a dataset, shuffled if asked; `#loader` counts them. Each value of the samples is stacked on its own.
--- A `collate_fn` gets a sequence of packed samples instead, and returns the batch's values. With `device`, batches are
--- moved there, beside the GPU's work. With `pin_memory` and a GPU, those that stay on the CPU are pinned. Its settings
--- are fields: `loader.batch_size = 8` holds from the next pass on. A `sampler` gives the order of the samples, and a
--- `batch_sampler` the positions of each batch. `num_workers` threads decode an `ImageFolder`'s pictures,
--- `prefetch_factor` batches ahead of the loop.
---
--- ```lua
--- #tocha.data.DataLoader(tocha.data.TensorDataset(tocha.ones(10)), {batch_size = 4}) --> 3
--- ```
---@param dataset any
---@param batch_size? integer
---@param shuffle? boolean
---@param options? {batch_size?: integer, shuffle?: boolean, collate_fn?: function, sampler?: any, batch_sampler?: any, num_workers?: integer, prefetch_factor?: integer, persistent_workers?: boolean, drop_last?: boolean, generator?: tocha.Generator, pin_memory?: boolean, device?: tocha.Device}
---@return tocha.DataLoader
function data.DataLoader(dataset, batch_size, shuffle, options) end

--- One epoch: an iterator of the batch's number, then its values. `pairs(loader)` is the same.
---
--- ```lua
--- tocha.data.DataLoader(tocha.data.TensorDataset(tensor{7, 8, 9}), 2):iter()() --> 1, tensor({7, 8})
--- ```
---@return function
function DataLoader:iter() end

--- A progress bar on stderr, which is silent unless that is a terminal. Lines that the program prints go above it.
---
--- ```lua
--- tocha.progress(100, "Epoch 1").total --> 100
--- ```
---@param total integer
---@param label? string
---@param options? {total?: integer, label?: string}
---@return tocha.Bar
function tocha.progress(total, label, options) end

--- Counts one step. Fields such as `{loss = loss}` are shown by name. A tensor among them is read only when the bar is
--- drawn, at most ten times a second.
---
--- ```lua
--- local bar = tocha.progress(100)
--- for _ = 1, 100 do bar:step{loss = 0.5} end
--- bar.done --> 100
--- ```
---@param fields? table
function Bar:step(fields) end
