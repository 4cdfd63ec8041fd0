local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local data, same, fails = tocha.data, helpers.same, helpers.fails

--- Every batch's values, as plain tables.
local function batches(loader)
  local found = {}
  for number, first, second in pairs(loader) do
    found[number] = { first:totable(), second and second:totable() }
  end
  return found
end

local function made_by(count, get)
  return setmetatable({ get = function(_, i) return get(i) end }, { __len = function() return count end })
end

helpers.each_device("a loader of tensors", function(device)
  local function numbered(count)
    local ids = tocha.range(1, count, { device = device })
    return data.TensorDataset(ids, ids:unsqueeze(2) * 10)
  end

  it("gives batches in order, with a short last one unless that is dropped", function()
    same({ { { 1, 2 }, { { 10 }, { 20 } } }, { { 3 }, { { 30 } } } }, batches(data.DataLoader(numbered(3), 2)))
    local dropping = data.DataLoader(numbered(3), { batch_size = 2, drop_last = true })
    same({ 1, 1, 3 }, { #dropping, #batches(dropping), #data.DataLoader(numbered(3)) })
  end)

  it("shuffles rows together, anew for each pass, and repeats with the seed", function()
    local loader = data.DataLoader(numbered(20), 20, true)
    tocha.manual_seed(1)
    local _, ids, tens = loader:iter()()
    same(ids * 10, tens:squeeze(2))
    same(tocha.range(1, 20), (ids:sort()))
    assert.is_false(ids == select(2, loader:iter()()))
    tocha.manual_seed(2)
    same(ids:totable(), batches(data.DataLoader(numbered(20), 20, true, { generator = tocha.Generator(1) }))[1][1])
  end)

  it("gives copies, on the device that is asked for", function()
    local source = tocha.ones(2)
    local _, batch = data.DataLoader(data.TensorDataset(source), { batch_size = 2, device = device }):iter()()
    same(device, batch:zero_().device)
    same({ 1, 1 }, source)
  end)

  it("gives a subset's rows as its get does", function()
    local subset = data.Subset(data.Subset(numbered(5), { 5, 1, 3 }), { -1, 1 })
    same({ { { 3, 5 }, { { 30 }, { 50 } } } }, batches(data.DataLoader(subset, 2)))
    same(
      batches(data.DataLoader(subset, 2)),
      batches(data.DataLoader(made_by(2, function(i) return subset:get(i) end), 2))
    )
  end)
end)

helpers.with_standin("a loader of tensors", function(standin, gpu)
  it("gathers once for a batch, whatever its size", function()
    local subset = data.random_split(data.TensorDataset(tocha.ones(64, 2, { device = gpu })), { 0.5, 0.5 })[1]
    local launches = {}
    for i, size in ipairs { 2, 32 } do
      launches[i] = standin.count(data.DataLoader(subset, size, true):iter()).launches
    end
    assert.is_true(launches[1] == launches[2] and launches[1] <= 2)
  end)
end)

describe("a loader of any dataset", function()
  it("stacks each value on its own", function()
    local dataset = made_by(2, function(i) return { i, 0.5 }, i == 1, "n" .. i, { id = tocha.tensor(i) } end)
    local _, pair, flags, texts, record = data.DataLoader(dataset, 2):iter()()
    same(tocha.tensor { { 1, 0.5 }, { 2, 0.5 } }, pair)
    same({ { true, false }, { "n1", "n2" }, { 1, 2 } }, { flags:totable(), texts, record.id:totable() })
  end)

  it("stacks a sequence field by field, unless it is an array of numbers", function()
    local function batch_of(get) return select(2, data.DataLoader(made_by(2, get), 2):iter()()) end
    for _, case in ipairs {
      { function(i) return { tocha.full({ 3 }, i), -i } end, { { { 1, 1, 1 }, { 2, 2, 2 } }, { -1, -2 } } },
      { function(i) return table.pack(tocha.tensor(i), tocha.tensor(-i)) end, { { 1, 2 }, { -1, -2 } } },
      { function(i) return { { i, i }, -i } end, { { { 1, 1 }, { 2, 2 } }, { -1, -2 } } },
      { function(i) return { i, weight = -i } end, { { 1, 2 }, weight = { -1, -2 } } },
    } do
      local found = {}
      for key, field in pairs(batch_of(case[1])) do
        found[key] = field:totable()
      end
      assert.same(case[2], found)
    end
    assert.same({ "n1", "n2" }, batch_of(function(i) return { i, "n" .. i } end)[2])
    same({ { { 1 }, { 0 } }, { { 2 }, { 0 } } }, batch_of(function(i) return { { i }, { 0 } } end):totable())
  end)

  local function first_batch(samples)
    return data.DataLoader(made_by(#samples, function(i) return samples[i] end), #samples):iter()
  end

  it("drops no field that only some samples have", function()
    fails(first_batch { { x = 1 }, { x = 2, weight = 3 } }, 'sample 2 of a batch has a value at "weight"')
    fails(first_batch { { x = 1, weight = 3 }, { x = 2 } }, 'sample 2 of a batch has no value at "weight"')
    fails(first_batch { { a = { x = 1 } }, { a = { x = 2, y = 3 } } }, 'a value at "y"')
    fails(first_batch { { tocha.ones(1) }, { tocha.ones(1), 2 } }, "a value at 2")
    fails(first_batch { {}, { 1 } }, "a value at 1")
    fails(first_batch { { x = 1 }, 2 }, "sample 2 of a batch is 2")
  end)

  it("refuses numbers that differ by 1 or more and would become equal, or infinite", function()
    fails(first_batch { 1700000001.5, 1700000002.5 }, "1700000001.5 and 1700000002.5", "float32", '"float64"')
    fails(first_batch { { t = { 0 / 0, 16777216 } }, { t = { 0.5, 16777217 } } }, "16777216 and 16777217")
    fails(first_batch { 8388609.5, 8388610.5 }, "one number")
    fails(first_batch { 1e39 }, "float32 cannot hold")
    for _, samples in ipairs { { 1700000001.5, 1700000001.75, 1e30, -math.huge }, { 1700000001, 1700000002 } } do
      same(tocha.tensor(samples), select(2, first_batch(samples)()))
    end
  end)

  it("gives packed samples to a collate_fn", function()
    local function collate(samples) return samples, #samples end
    local loader = data.DataLoader(made_by(2, function(i) return i, nil end), { batch_size = 2, collate_fn = collate })
    same({ 1, { { 1, n = 2 }, { 2, n = 2 } }, 2 }, { loader:iter()() })
  end)

  it("uses a get that has been replaced", function()
    local dataset = data.TensorDataset(tocha.ones(2))
    function dataset.get(_, i) return -i end
    same({ { { -1, -2 } } }, batches(data.DataLoader(dataset, 2)))
  end)

  it("explains bad datasets and settings", function()
    local dataset = data.TensorDataset(tocha.ones(2))
    fails(function() return data.DataLoader { get = print } end, "data_spec.lua", "__len")
    fails(function() return data.DataLoader(tocha.ones(2)) end, "TensorDataset")
    fails(function() return data.DataLoader(dataset, 0) end, "batch_size must be an integer from 1")
    fails(function() return data.DataLoader(dataset, { device = "gpu" }) end, "DataLoader", '"gpu"')
    fails(function() return data.TensorDataset(tocha.ones(2), tocha.ones(3)) end, "tensor 2 has the shape {3}")
    fails(function() return data.Subset(dataset, { 0 }) end, "Subset", "+ 1")
    fails(data.DataLoader(made_by(2, tocha.ones), 2):iter(), "value 1", "{2}", "collate_fn")
  end)
end)

describe("random_split", function()
  local dataset = data.TensorDataset(tocha.range(1, 10))

  it("gives each sample to one subset, at random", function()
    local parts = data.random_split(dataset, { 7, 0, 3 }, tocha.Generator(1))
    same({ 7, 0, 3 }, { #parts[1], #parts[2], #parts[3] })
    local all = tocha.cat { parts[1].indices, parts[3].indices }
    same(tocha.range(1, 10), (all:sort()))
    assert.is_false(all == tocha.range(1, 10))
  end)

  it("may give an empty part, which has no batches", function()
    local empty = data.random_split(dataset, { 0.99, 0.01 })[2]
    for _, none in ipairs { empty, data.Subset(empty, {}), data.TensorDataset(tocha.ones(0, 3)), made_by(0, error) } do
      local loader = data.DataLoader(none, 4, true)
      same({ 0, 0, 0 }, { #loader, #batches(loader), #data.random_split(none, { 0.5, 0.5 })[1] })
    end
  end)

  it("takes shares, and deals out what is left from the first", function()
    local parts = data.random_split(dataset, { 0.25, 0.25, 0.5 })
    same({ 3, 2, 5 }, { #parts[1], #parts[2], #parts[3] })
  end)

  it("refuses lengths that do not add up", function()
    fails(function() return data.random_split(dataset, { 5, 4 }) end, "dataset's 10", "sum is 9")
    fails(function() return data.random_split(dataset, { 11, -1 }) end, "length 2")
  end)
end)

describe("a userdata as a dataset", function()
  it("is an error at the caller's line unless it has get and a length", function()
    local userdata = assert(io.tmpfile())
    userdata:close()
    debug.setmetatable(userdata, {})
    helpers.fails(function() return tocha.data.DataLoader(userdata) end, "data_spec.lua", "DataLoader", "no get")
    debug.setmetatable(userdata, { __index = { get = print } })
    helpers.fails(function() return tocha.data.Subset(userdata, { 1 }) end, "data_spec.lua", "Subset", "__len")
  end)
end)
