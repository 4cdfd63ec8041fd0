local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local data, fails = tocha.data, helpers.fails

local function drawn(sampler)
  local items = {}
  for item in sampler:iter() do
    items[#items + 1] = item
  end
  assert.equal(#sampler, #items)
  return items
end

local function sorted(items)
  table.sort(items)
  return items
end

describe("a sampler", function()
  before_each(function() tocha.manual_seed(1) end)

  it("gives every position, in order or in a new order for each pass", function()
    assert.same({ 1, 2, 3 }, drawn(data.SequentialSampler(data.TensorDataset(tocha.ones(3)))))
    local sampler = data.RandomSampler(tocha.ones(50))
    assert.same(tocha.range(1, 50):totable(), sorted(drawn(sampler)))
    assert.are_not.same(drawn(sampler), drawn(sampler))
    assert.same({ 2, 7, 9 }, sorted(drawn(data.SubsetRandomSampler { 9, 2, 7 })))
    assert.same({}, drawn(data.RandomSampler(tocha.ones(0))))
  end)

  it("draws num_samples, with or without replacement", function()
    assert.same({ 1, 1, 2, 2, 3, 3 }, sorted(drawn(data.RandomSampler(tocha.ones(3), { num_samples = 6 }))))
    local items = sorted(drawn(data.RandomSampler(tocha.ones(3), true, 100)))
    assert.same({ 1, 3 }, { items[1], items[100] })
    fails(function() drawn(data.RandomSampler(tocha.ones(0), true, 1)) end, "the dataset is empty")
  end)

  it("draws by weight", function()
    local counts = { 0, 0, 0 }
    for _, position in ipairs(drawn(data.WeightedRandomSampler({ 1, 0, 3 }, 4000))) do
      counts[position] = counts[position] + 1
    end
    assert(counts[2] == 0 and math.abs(counts[1] - 1000) < 120)
    assert.same({ 1, 3 }, sorted(drawn(data.WeightedRandomSampler(tocha.tensor { 1, 0, 3 }, 2, false))))
    fails(function() drawn(data.WeightedRandomSampler({ 1, -1 }, 2)) end, "WeightedRandomSampler: ")
  end)

  it("repeats with its generator", function()
    local function order() return drawn(data.RandomSampler(tocha.ones(20), { generator = tocha.Generator() })) end
    assert.same(order(), order())
  end)

  it("groups positions in batches", function()
    assert.same({ { 5, 3 }, { 1 } }, drawn(data.BatchSampler({ 5, 3, 1 }, 2)))
    assert.same({ { 1, 2 } }, drawn(data.BatchSampler(data.SequentialSampler(tocha.ones(3)), 2, true)))
  end)
end)

helpers.each_device("a loader with a sampler", function(device)
  local function batches(options)
    local rows, found = data.TensorDataset(tocha.range(1, 5, { device = device }) * 10), {}
    local plain = setmetatable({ get = function(_, i) return i * 10 end }, { __len = function() return 5 end })
    for k, dataset in ipairs { rows, plain } do
      local loader = data.DataLoader(dataset, options)
      found[k] = {}
      for i, x in loader:iter() do
        found[k][i] = x:totable()
      end
      assert.equal(#loader, #found[k])
    end
    assert.same(found[1], found[2])
    return found[1]
  end

  local function own(length, ...)
    local items = { ... }
    local function iter()
      return coroutine.wrap(function()
        for _, item in ipairs(items) do
          coroutine.yield(item)
        end
      end)
    end
    return setmetatable({ iter = iter }, { __len = function() return length end })
  end

  it("takes its order from a sequence, a vector or an object", function()
    for _, sampler in ipairs { { 5, 5, 2 }, tocha.tensor({ 5, 5, 2 }, { device = device }), own(3, 5, 5, 2) } do
      assert.same({ { 50, 50 }, { 20 } }, batches { sampler = sampler, batch_size = 2, device = device })
      assert.same({ { 50, 50 } }, batches { sampler = sampler, batch_size = 2, drop_last = true })
    end
    assert.same({}, batches { sampler = {} })
  end)

  it("takes whole batches from a batch_sampler", function()
    for _, sampler in ipairs {
      { { 4, 1 }, { 3 } },
      own(2, tocha.tensor { 4, 1 }, { 3 }),
      data.BatchSampler({ 4, 1, 3 }, 2),
    } do
      assert.same({ { 40, 10 }, { 30 } }, batches { batch_sampler = sampler, device = device })
    end
  end)

  it("refuses bad positions, and settings that contradict each other", function()
    for cause, options in pairs {
      ["positions start at 1"] = { sampler = { 0 } },
      ["the position 6, and the dataset's last is 5"] = { batch_sampler = { { 6 } } },
      ["integer positions"] = { sampler = { 1.5 } },
      ["one at a time"] = { sampler = data.BatchSampler({ 1, 2 }, 2) },
      ["batch 1 of the batch_sampler"] = { batch_sampler = { 1 } },
      ["its iter gives more"] = { sampler = own(1, 1, 2) },
      ["#s and s:iter()"] = { sampler = { iter = print } },
      ["leave out shuffle"] = { sampler = { 1 }, shuffle = true },
      ["leave out batch_size"] = { batch_sampler = { { 1 } }, batch_size = 2 },
    } do
      fails(function() batches(options) end, "DataLoader: ", cause)
    end
  end)
end)
