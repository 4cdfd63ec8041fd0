local helpers = require "spec.support.helpers"
local interruptions = require "spec.optim.interruptions"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local same, fails = helpers.same, helpers.fails

describe("Ctrl-C at any point leaves the old state or the new", function()
  for name, prepare in pairs(interruptions.calls) do
    it("in " .. name, function() assert.is_true(interruptions.check(prepare, interruptions.by_hook(3), "cpu") > 20) end)
  end
  for name, prepare in pairs(interruptions.module_calls) do
    it(
      "in a module's " .. name,
      function() assert.is_true(interruptions.check(prepare, interruptions.by_hook(11), "cpu") > 20) end
    )
  end
end)

helpers.each_device("an optimizer or a scheduler that runs out of memory at any point", function(device)
  if device == helpers.gpus[2] then return end
  it("keeps its old state or has the new", function()
    local shim = assert(package.searchpath("spec.failing_malloc", package.cpath))
    local source = [[
      dofile "spec/support/find_busted.lua"
      local interruptions = require "spec.optim.interruptions"
      for name, prepare in pairs(interruptions.calls) do
        assert(interruptions.check(prepare, interruptions.by_memory, %q) > 3, name)
      end]]
    same("", helpers.output_of(source:format(device), { LD_PRELOAD = shim .. " " .. (os.getenv("LD_PRELOAD") or "") }))
  end)
end)

local function bad_id(gpu) return tocha.ones(2, { device = gpu })[tocha.tensor({ 9 }, { device = gpu })] end
local function good_id(gpu) return tocha.ones(2, { device = gpu })[tocha.tensor({ 1 }, { device = gpu })] end

--- Takes `before` steps, then two while an error is pending, and two more once that has been raised.
local function check_skips(start, fail, report, before)
  local run = start()
  runs.train(run, 1, before)
  local old = runs.snapshot(run)
  for _ = 1, 2 do
    fail()
    for step = 7, 8 do
      runs.set_gradients(run, step)
      helpers.costs({ waits = 0 }, run.optimizer.step, run.optimizer)
    end
    fails(function() report(run) end, "index 9 is out of range")
    local state = run.optimizer.state[run.model.a]
    same(old.optimizer.state[1] and old.optimizer.state[1].step or 0, state and state.step or 0)
    assert.same(old, runs.snapshot(run))
  end
  local expected = runs.snapshot(runs.train(start(), 1, before + 2))
  good_id(run.model.a.device)
  assert.same(expected, runs.snapshot(runs.train(run, before + 1, before + 2)))
end

helpers.each_gpu("while an error is pending", function(gpu)
  if gpu == helpers.gpus[2] then return end
  local function wait() tocha.cuda.synchronize(gpu) end

  for _, case in ipairs(runs.optimizers) do
    it(case.label .. " takes no step, counts none, and does not wait", function()
      for before, dtype in ipairs { "bfloat16", "float32" } do
        check_skips(function() return runs.start(case, dtype, gpu) end, function() bad_id(gpu) end, wait, before - 1)
      end
    end)
  end

  it("the steps that came before the error stand", function()
    local run = runs.start({ "Adam" }, "float32", gpu)
    good_id(gpu)
    runs.train(run, 1, 2)
    bad_id(gpu)
    runs.train(run, 3, 4)
    fails(function() run.optimizer:state_dict() end, "index 9 is out of range", "failures_spec.lua")
    assert.same(runs.snapshot(runs.train(runs.start({ "Adam" }, "float32", gpu), 1, 2)), runs.snapshot(run))
  end)

  it("a model with a bad id keeps its weights and its running statistics", function()
    local nn = tocha.nn
    local model = nn.Sequential(nn.Embedding(3, 2), nn.BatchNorm1d(2)):to(gpu)
    local optimizer, weight = tocha.optim.AdamW(model:parameters(), 0.1), model[1].weight:detach():clone()
    model(tocha.tensor({ 1, 2, 9 }, { device = gpu })):square():sum():backward()
    optimizer:step()
    fails(wait, "9 is out of range")
    same(weight, model[1].weight)
    same({ { 0, 0 }, { 1, 1 } }, tocha.stack { model[2].running_mean, model[2].running_var })
    assert.equal(0, model[2].num_batches_tracked:item())
  end)

  it("an optimizer that also has parameters on the CPU raises it, and changes nothing", function()
    local run = runs.train(runs.start({ "Adam" }, "float32", "cpu", gpu), 1, 1)
    local old = runs.snapshot(run)
    bad_id(gpu)
    fails(function() run.optimizer:step() end, "index 9 is out of range")
    assert.same(old, runs.snapshot(run))
  end)

  it("a gradient that is still on its way to the CPU brings it along", function()
    local x = tocha.ones(1, { requires_grad = true })
    x.grad = (bad_id(gpu) + 1):to("cpu", true)
    fails(function() tocha.optim.SGD({ x }, 1):step() end, "index 9 is out of range")
    same({ 1 }, x)
  end)
end)

helpers.with_gpus(2, "while an error is pending on another GPU", function(first, second)
  local function wait() tocha.cuda.synchronize(second) end

  it("an optimizer that has parameters on both takes no step", function()
    check_skips(
      function() return runs.start({ "Adam" }, "float32", first, second) end,
      function() bad_id(second) end,
      wait,
      1
    )
  end)

  it("an optimizer takes no step if data has come from there, and otherwise goes on", function()
    local function start() return runs.start({ "Adam" }, "float32", first) end
    check_skips(start, function() bad_id(second):to(first) end, function(run) run.model.a:cpu() end, 1)
    local expected = runs.snapshot(runs.train(start(), 1, 1))
    bad_id(second)
    assert.same(expected, runs.snapshot(runs.train(start(), 1, 1)))
    fails(wait, "out of range")
  end)
end)

helpers.with_standin("a step whose last kernel cannot be loaded", function(standin, gpu)
  after_each(standin.reset)

  it("changes nothing", function()
    local run = runs.train(runs.start({ "SGD" }, "float64", gpu), 1, 1)
    local group = run.optimizer.param_groups[2]
    group.maximize, group.weight_decay = true, 0.5
    local old = runs.snapshot(run)
    standin.fail("cuModuleLoadData", 999, 0, -1)
    fails(function() run.optimizer:step() end, "step: CUDA failed")
    standin.reset()
    assert.same(old, runs.snapshot(run))
  end)
end)

helpers.each_gpu("a model that moves", function(gpu)
  it("takes its optimizer's state along at once, and leaves an earlier state dict", function()
    collectgarbage()
    local before = tocha.cuda.memory_allocated(gpu)
    local run = runs.start(runs.optimizers[3], "bfloat16", gpu)
    good_id(gpu)
    local expected = runs.snapshot(runs.train(run, 1, 2))
    collectgarbage()
    run.model:cpu()
    same(before, tocha.cuda.memory_allocated(gpu))
    assert.same(expected, runs.snapshot(run))
    local earlier = run.optimizer:state_dict().state[1].exp_avg
    run.model:to(gpu, "float64")
    local average = run.optimizer.state[run.model.a].exp_avg
    same({ "cpu", gpu, "float64" }, { earlier.device, average.device, average.dtype })
    assert.is_nil(runs.train(run, 3, 3).optimizer.state[run.model.a].master_weight)
  end)
end)
