local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local data, same, fails = tocha.data, helpers.same, helpers.fails

local function rows() return data.TensorDataset(tocha.range(1, 4), tocha.range(1, 4) * 10) end

local function loop(...)
  for _ in ... do
    error("the loop ran")
  end
end

describe("a loader", function()
  it("names iter for ipairs, an index, or a loop over the loader itself", function()
    local loader = data.DataLoader(rows())
    fails(function() loop(ipairs(loader)) end, "habits_spec.lua", "DataLoader: ", "loader:iter()")
    fails(function() loop(loader) end, "habits_spec.lua", "loader:iter()")
    fails(function() return loader[1] end, "loader:iter()")
    fails(function() return loader.iter() end, "with a colon")
  end)

  it("takes a new setting from the next pass on", function()
    local loader = data.DataLoader(rows())
    local pass = loader:iter()
    loader.batch_size, loader.dataset = 3, data.TensorDataset(tocha.range(5, 8))
    same({ 3, 2 }, { loader.batch_size, #loader })
    same({ 5, 6, 7 }, (select(2, loader:iter()())))
    loader.collate_fn = function() return "collated" end
    same({ 1 }, (select(2, pass())))
    assert.equal("collated", select(2, loader:iter()()))
    loader.collate_fn, loader.batch_size = nil, nil
    same({ 5 }, (select(2, loader:iter()())))
  end)

  it("refuses a bad setting, and one that it does not have", function()
    local loader = data.DataLoader(rows())
    for key, value in pairs { batch_size = 0, shuffle = 0, device = "gpu", dataset = 3, sampler = 8 } do
      fails(function() loader[key] = value end, "habits_spec.lua", "DataLoader: ")
    end
    for _, key in ipairs { "batchSize", "Sampler", "worker_init_fn", "transform", "Device", 1 } do
      fails(function() loader[key] = 8 end, "would change nothing", "its settings are")
    end
    loader.title = "validation"
    same({ 4, "validation" }, { #loader, loader.title })
  end)
end)

describe("a dataset", function()
  local scratch = require("spec.support.scratch")()

  local function folder()
    assert(os.execute(("mkdir -p %s/a %s/b"):format(scratch.folder, scratch.folder)))
    for _, class in ipairs { "a", "b" } do
      tocha.io.write_image(tocha.zeros(1, 1):byte(), ("%s/%s/1.png"):format(scratch.folder, class))
    end
    return data.ImageFolder(scratch.folder)
  end

  it("names get for ipairs, an index, or a loop over the dataset itself", function()
    for _, dataset in ipairs { rows(), data.Subset(rows(), { 1 }), folder() } do
      fails(function() loop(ipairs(dataset)) end, "habits_spec.lua", "dataset:get(i)")
      fails(function() loop(dataset) end, "pairs(dataset)")
      fails(function() return dataset[1] end, "dataset:get(i)")
      fails(function() return dataset.get(1) end, "with a colon")
      fails(function() table.insert(dataset, 5) end, "would change nothing")
      fails(function() dataset.target_transform = print end, "would change nothing")
    end
  end)

  it("gives pairs each position, then the sample's values", function()
    local found = {}
    for i, x, y in pairs(data.Subset(rows(), { 4, 2 })) do
      found[i] = { x:item(), y:item() }
    end
    assert.same({ { 4, 40 }, { 2, 20 } }, found)
  end)

  it("refuses a transform that it would not use", function()
    local part = data.random_split(folder(), { 1, 1 })[1]
    fails(function() part.transform = tocha.ones_like end, "subset.dataset")
    fails(function() rows().transform = tocha.ones_like end, "its own get")
    fails(function() part.dataset.transform = 1 end, "transform must be a function")
    part.dataset.transform = tocha.ones_like
    assert.equal(3, part:get(1):sum():item())
  end)

  it("takes new tensors, indices and samples, and checks them", function()
    local tensors, subset, pictures = rows(), data.Subset(rows(), { 1 }), folder()
    tensors.tensors, subset.indices, pictures.samples = { tocha.ones(2) }, { 4, -2 }, { pictures.samples[2] }
    same(
      { 2, { 4, 3 }, { 2 } },
      { #tensors, select(2, data.DataLoader(subset, 2):iter()()):totable(), pictures.targets }
    )
    pictures.targets = { 2 }
    fails(function() pictures.targets = { 1 } end, "would change nothing", "samples")
    fails(function() pictures.root = "." end, "new ImageFolder")
    fails(function() subset.indices = { 5 } end, "Subset: ")
    fails(function() subset.dataset = tensors end, "Subset: ")
    tensors.tensors[2] = tocha.ones(3)
    fails(function() return data.DataLoader(tensors) end, "tensor 2 has the shape {3}")
  end)

  it("takes no mask for positions", function()
    fails(function() return data.Subset(rows(), { true, true, true, true }) end, "nonzero")
  end)
end)
