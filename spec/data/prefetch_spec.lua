-- A DataLoader that moves its batches to a GPU gives what moving each by hand would.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local DataLoader, TensorDataset = tocha.data.DataLoader, tocha.data.TensorDataset

--- All that a program sees in two passes, in each step of which it draws a number and calls `step`.
local function history(make_dataset, options, step)
  tocha.manual_seed(5)
  local dataset, seen = make_dataset(), {}
  local loader =
    DataLoader(dataset, { batch_size = 3, shuffle = true, device = options.device, pin_memory = options.pin })
  for _ = 1, 2 do
    for i, x, y in loader:iter() do
      assert.same({ options.device or "cpu", options.pin or false }, { x.device, x:is_pinned() })
      seen[#seen + 1] = { i, x:totable(), (y.label or y):totable(), x.requires_grad, tocha.rand(1):item() }
      if step then step(dataset, i) end
    end
  end
  return seen
end

local function rows() return TensorDataset(tocha.arange(20.0):view(10, 2), tocha.range(1, 10)) end

local function augmented()
  local function get(_, i) return tocha.rand(2) + i, { label = i } end
  return setmetatable({ get = get }, { __len = function() return 10 end })
end

describe("a DataLoader with pin_memory and no GPU", function()
  it("gives its batches all the same", function()
    local source = [[
      local tocha = require "tocha"
      local _, x = tocha.data.DataLoader(tocha.data.TensorDataset(tocha.ones(2)), {pin_memory = true}):iter()()
      print(x:item(), x:is_pinned(), (select(2, pcall(x.pin_memory, x)):find("CUDA") ~= nil))]]
    assert.equal(
      "1.0\tfalse\ttrue\n",
      helpers.output_of(source, { STANDIN_DEVICES = "0", CUDA_VISIBLE_DEVICES = "-1" })
    )
  end)
end)

helpers.with_gpus(1, "a DataLoader with a GPU", function(gpu)
  local function agrees(make_dataset, step)
    local want = history(make_dataset, {}, step)
    assert.same(want, history(make_dataset, { device = gpu }, step))
    assert.same(want, history(make_dataset, { pin = true }, step))
  end

  it("gives the same rows, and leaves the same random numbers", function() agrees(rows) end)

  it("keeps the order of draws when the samples are random", function() agrees(augmented) end)

  it("sees a write to the dataset during a step", function()
    agrees(rows, function(dataset, i) return i % 2 == 0 and dataset.tensors[2]:mul_(2) end)
  end)

  it("sees that the dataset has begun to require grad", function()
    agrees(rows, function(dataset, i) dataset.tensors[1].requires_grad = i == 2 end)
  end)

  it("lets Ctrl-C through while it makes a batch early", function()
    local next_batch = DataLoader(rows(), { device = gpu }):iter()
    next_batch()
    finally(debug.sethook)
    debug.sethook(function()
      if debug.getinfo(2, "f").func == tocha.index_select then error("interrupted!") end
    end, "c")
    helpers.fails(next_batch, "interrupted!")
  end)

  it("raises for a freed dataset at the batch that needs it", function()
    local dataset = rows()
    local next_batch = DataLoader(dataset, { device = gpu }):iter()
    next_batch()
    dataset.tensors[1]:free()
    helpers.fails(next_batch, "freed")
  end)

  it("sees a write through the dataset's address", function()
    local labels = tocha.range(1, 3)
    local address = labels:data_ptr()
    local next_batch = DataLoader(TensorDataset(labels), { device = gpu }):iter()
    next_batch()
    require("spec.embedder").write(address + 8, string.pack("j", 9))
    assert.equal(9, select(2, next_batch()):item())
  end)
end)

helpers.with_gpus(2, "a DataLoader with a GPU", function(gpu, second)
  it("follows the current GPU", function()
    local next_batch = DataLoader(rows(), { device = "cuda" }):iter()
    assert.equal(gpu, select(2, next_batch()).device)
    assert.equal(second, select(2, tocha.cuda.device(1, next_batch)).device)
  end)
end)

helpers.with_standin("a DataLoader with a GPU", function(standin, gpu)
  it("starts each batch's upload a step early, and never waits", function()
    local next_batch, uploads = DataLoader(rows(), { batch_size = 3, device = gpu }):iter(), {}
    tocha.cuda.empty_cache()
    for i = 1, 4 do
      local used = standin.count(next_batch)
      uploads[i] = used.copies_to_device
      assert.equal(0, used.waits)
    end
    assert.same({ 4, 2, 2, 0 }, uploads)
  end)

  it("makes a batch in its turn when making it early failed", function()
    finally(standin.reset)
    standin.fail("cuMemcpyHtoDAsync", 999, 1)
    local seen = {}
    for i, x in DataLoader(TensorDataset(tocha.range(1, 3)), { device = gpu }):iter() do
      seen[i] = x:item()
    end
    assert.same({ 1, 2, 3 }, seen)
  end)
end)
