-- Optimizers, clipping and the scaler inside cuda.graphed: a run is the same as without it, bit for bit.
local helpers = require "spec.support.helpers"
local runs = require "spec.optim.runs"
local tocha = require "tocha"

local graphed = tocha.cuda.graphed

helpers.with_gpus(1, "a graphed optimizer", function(gpu)
  local function number(value) return tocha.tensor(value, { dtype = "float32", device = gpu }) end

  local function loss_of(run, x)
    run.optimizer:zero_grad()
    return (run.model.a * run.model.a * x):sum() + (run.model.b * x):sum()
  end

  --- Runs `program(run, wrap)` both ways. On the stand-in, it must launch a graph `launches` times.
  local function agree(case, launches, program)
    local expected, actual = runs.start(case, "float32", gpu), runs.start(case, "float32", gpu)
    program(expected, function(fn) return fn end)
    helpers.costs({ graph_launches = launches }, program, actual, graphed)
    assert.same(runs.snapshot(expected), runs.snapshot(actual))
  end

  local function training(run)
    return function(x)
      loss_of(run, x):backward()
      run.optimizer:step()
    end
  end

  for _, case in ipairs { runs.optimizers[2], runs.optimizers[4], runs.optimizers[6], runs.optimizers[7] } do
    it("follows each number of " .. case.label .. ", and steps that are taken outside the graph", function()
      agree(case, 5, function(run, wrap)
        local step, group = wrap(training(run)), run.optimizer.param_groups[1]
        for i = 1, 6 do
          step(number(i))
          for _, key in ipairs { "lr", "momentum", "dampening", "weight_decay", "alpha", "eps" } do
            if group[key] then group[key] = group[key] * 0.75 end
          end
          if group.betas then group.betas[i % 2 + 1] = 0.5 + i / 16 end
          if i == 4 then
            run.model.b.grad = nil
            run.optimizer:step()
          end
        end
      end)
    end)
  end

  it("records again after add_param_group, load_state_dict and a new state", function()
    agree(runs.optimizers[4], 8, function(run, wrap)
      local optimizer = tocha.optim.AdamW { run.model.a }
      local step, saved = wrap(training(run)), nil
      run.optimizer = optimizer
      for i = 1, 12 do
        if i == 4 then optimizer:add_param_group { params = run.model.b, lr = 0.5 } end
        if i == 6 then saved = optimizer:state_dict() end
        if i == 7 then optimizer:load_state_dict(saved) end
        if i == 10 then optimizer.state = {} end
        run.model:zero_grad()
        step(number(i))
      end
    end)
  end)

  it("repeats the function's own assignments to its settings", function()
    agree(runs.optimizers[4], 6, function(run, wrap)
      local group, train = run.optimizer.param_groups[1], training(run)
      local step = wrap(function(x, rate)
        group.lr, group.betas[1] = rate, rate * 2
        train(x)
        group.lr = 0.375
        run.optimizer:step()
      end)
      for i = 1, 8 do
        step(number(i), i % 2 == 0 and 0.125 or 0.25)
      end
    end)
  end)

  it("refuses to compute a setting from its old value, and keeps its groups whole", function()
    local run = runs.start(runs.optimizers[4], "float32", gpu)
    local group, train = run.optimizer.param_groups[1], training(run)
    local step = graphed(function(x)
      train(x)
      group.lr = group.lr / 2
    end)
    step(number(1))
    helpers.fails(function() step(number(1)) end, "computes lr from its old value", "graphed_spec.lua")
    assert.same({ 0.005, 0.9 }, { rawget(group, "lr"), rawget(group.betas, 1) })
    helpers.fails(function() group.learning_rate = 1 end, "param_groups[i].lr")
  end)

  local function scaled_training(run, scaler, updates)
    return function(x)
      scaler:scale(loss_of(run, x)):backward()
      scaler:unscale_(run.optimizer)
      tocha.nn.utils.clip_grad_norm_(run.model:parameters(), 4)
      scaler:step(run.optimizer)
      if updates then scaler:update() end
    end
  end

  for where, updates in pairs { inside = true, outside = false } do
    it("skips steps under a scaler that is updated " .. where .. " it, the first steps too", function()
      local states = {}
      agree(runs.optimizers[updates and 2 or 4], 7, function(run, wrap)
        local scaler = tocha.amp.GradScaler(gpu, { init_scale = 64, growth_interval = 2 })
        local step = wrap(scaled_training(run, scaler, updates))
        for i = 1, 9 do
          step(number((i <= 3 or i == 6) and math.huge or i))
          if not updates then scaler:update() end
          if i == 5 then run.optimizer:state_dict() end
          if i == 7 then scaler:set_growth_factor(4) end
        end
        states[#states + 1] = scaler:state_dict()
      end)
      assert.same(states[1], states[2])
    end)
  end

  it("is one graph launch, and the copy of its argument", function()
    local run, scaler, x = runs.start(runs.optimizers[4], "float32", gpu), tocha.amp.GradScaler(gpu), number(1)
    local step, scheduler = graphed(scaled_training(run, scaler, true)), runs.schedulers[2](run.optimizer)
    for _ = 1, 3 do
      step(x)
      scheduler:step()
    end
    local before = run.model.a:detach():clone()
    helpers.costs({ graph_launches = 1, launches = 0, copies_on_device = 1, copies_to_device = 0, waits = 0 }, step, x)
    assert.is_false(before:equal(run.model.a))
  end)

  it("names a second step with no update, as it does without a graph", function()
    local run, scaler = runs.start(runs.optimizers[4], "float32", gpu), tocha.amp.GradScaler(gpu)
    local step = graphed(scaled_training(run, scaler, false))
    for i = 1, 3 do
      if i > 1 then scaler:update() end
      step(number(i))
    end
    helpers.fails(function() step(number(1)) end, "unscale_", "after step")
  end)
end)
