local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, same, close, fails = tocha.nn, helpers.same, helpers.close, helpers.fails

local function fresh()
  tocha.manual_seed(1)
  return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Tanh(), nn.Linear(3, 1))
end

local function cost_of(model)
  local x = tocha.tensor { { 1.0, 2 }, { -1, 0.5 }, { 0, 3 } }
  return (model(x:to(model[1].weight)) - 1):square():mean()
end

helpers.each_device("moving a module", function(device)
  it("keeps each parameter's identity, value, gradient and requires_grad, and leaves integers integers", function()
    local model = fresh()
    model[4].bias:requires_grad_(false)
    cost_of(model):backward()
    local weight, value, gradient = model[1].weight, model[1].weight:detach(), model[1].weight.grad
    assert.is_true(rawequal(model, model:to(device, "float64")) and rawequal(weight, model[1].weight))
    same(value:double(), weight)
    same(gradient:double(), weight.grad)
    same(
      { device, device, true, false },
      { weight.device, weight.grad.device, weight.is_leaf, model[4].bias.requires_grad }
    )
    local count = model[2].num_batches_tracked
    same({ device, "int64", 1, "float64" }, { count.device, count.dtype, count:item(), model[2].running_var.dtype })
  end)

  it("lets an optimizer that has stepped go on", function()
    local costs = {}
    for i, place in ipairs { "cpu", device } do
      local model = fresh():double()
      local optimizer = tocha.optim.Adam(model:parameters(), 0.1)
      for _ = 1, 3 do
        optimizer:zero_grad()
        cost_of(model):backward()
        optimizer:step()
        model:to(place)
      end
      costs[i] = cost_of(model):item()
    end
    close(costs[1], costs[2], 1e-6)
    assert.is_true(costs[2] < cost_of(fresh()):item() / 2)
  end)

  it("takes along a parameter's other handles, in fields and in optimizers", function()
    local model = nn.Sequential(nn.Linear(2, 2, false), nn.Linear(2, 2, false))
    model[2].weight = model[1].weight:float():contiguous()
    local optimizer, copy = tocha.optim.SGD({ model[1].weight:cpu() }, 1), model[1].weight:half()
    local expected = model[1].weight:detach():double() - 2
    model:to(device, "float64");
    (model[1].weight + model[2].weight):sum():backward()
    optimizer:step()
    same({ 1, "float16" }, { #model:parameters(), copy.dtype })
    same(expected, model:state_dict()["1.weight"])
  end)

  it("counts a parameter or buffer that `to` did not copy, and refuses one that it did", function()
    local Net = nn.Module:extend("Net")
    function Net:init(parameter_dtype, buffer_dtype)
      self.scales = { nn.Parameter(tocha.ones(2):to(device)):to(device):to(parameter_dtype) }
      self.mask = nn.Buffer(tocha.ones(2)):to(buffer_dtype)
      collectgarbage()
    end
    local model = Net("float32", "float32"):double()
    assert.is_true(rawequal(model.scales[1], model:parameters()[1]))
    same({ "float64", "float64" }, { model.scales[1].dtype, model:state_dict().mask.dtype })
    fails(function() return Net("float64", "float32") end, "placement_spec.lua", "Net: scales.0", "nn.Parameter(t:to")
    fails(function() return Net("float32", "float64") end, "Net: mask", "nn.Buffer(t:to")
  end)

  it("keeps views of one storage tied, and copies no more than they cover", function()
    local model, whole = nn.Module(), tocha.arange(1000.0)
    model.matrix = nn.Parameter(whole[{ { 11, 16 } }]:view(2, 3))
    model.turned, model.tail = nn.Parameter(model.matrix.T), nn.Buffer(whole[{ { 16, 17 } }])
    model.apart = nn.Parameter(whole[{ { 999 } }])
    model:to(device, "float64").matrix.data:neg_()
    same(
      { { { -10, -13 }, { -11, -14 }, { -12, -15 } }, { -15, 16 } },
      { model.turned:totable(), model.tail:totable() }
    )
    same({ 998, 10, device }, { model.apart:item(), whole[11], model.tail.device })
    for _, row in ipairs(tocha.profile(model.float, model).operations) do
      assert.is_true(row.bytes < 1000, row.name)
    end
  end)

  it("keeps the values of tied views of a convolution's result", function()
    local model = nn.Module()
    local y = nn.functional.conv2d(tocha.arange(16.0):view(1, 1, 4, 4), tocha.arange(18.0):view(2, 1, 3, 3))
    local values = y:totable()
    model.all, model.second = nn.Buffer(y), nn.Buffer(y[{ 1, 2 }])
    model:to(device, "float64")
    same({ values, values[1][2] }, { model.all:totable(), model.second:totable() })
    model:load_state_dict({ all = nn.functional.conv2d(y, tocha.eye(2):view(2, 2, 1, 1)) }, { assign = true })
    same(values[1][2], model.second)
  end)

  it("keeps hooks, of frozen parameters too, and they can still be removed", function()
    local model, calls = fresh(), 0
    local hook = model[1].weight:register_hook(function() calls = calls + 1 end)
    model:to(device, "float64"):requires_grad_(false):float():requires_grad_()
    collectgarbage()
    cost_of(model):backward()
    hook:remove()
    cost_of(model):backward()
    same(1, calls)
  end)

  it("leaves earlier views as they were, and refuses a gradient from an earlier graph", function()
    local model = fresh()
    local row, cost = model[1].weight[1], cost_of(model)
    local value = row:totable()
    nn.init.zeros_(model:to(device, "float64")[1].weight)
    collectgarbage()
    same(value, row)
    fails(function() cost:backward() end, "placement_spec.lua", "moved", "run the model again")
  end)

  it("copies nothing that is in place", function()
    local model = fresh():to(device)
    local address, cost = model[1].weight:data_ptr(), cost_of(model)
    same(address, model:to(device):float()[1].weight:data_ptr())
    cost:backward()
  end)

  it("has short forms, and works through tocha.to", function()
    local model = tocha.to(fresh(), device)
    same(device, model[1].bias.device)
    same(
      { "float16", "bfloat16", "cpu" },
      { model:half()[1].bias.dtype, model:bfloat16()[1].bias.dtype, model:cpu()[1].bias.device }
    )
    if device ~= "cpu" then same(device, model:cuda(tonumber(device:match("%d+")))[1].bias.device) end
  end)

  it("refuses an integer dtype or a bad device", function()
    fails(function() return fresh():to(device, "int64") end, "placement_spec.lua", "floating-point")
    fails(function() return nn.ReLU():to("gpu") end, '"gpu"')
    fails(function() return nn.ReLU():to(tocha.float6) end, "to: ", "misspelt")
  end)
end)

helpers.each_gpu("moving a module", function(gpu)
  it("changes nothing when a tensor does not fit", function()
    local model = fresh()
    model.huge = nn.Buffer(tocha.ones(1):expand(1 << 42))
    fails(function() return model:to(gpu) end, "memory")
    for name, t in pairs(model:state_dict()) do
      same("cpu", t.device, name)
    end
    cost_of(model):backward()
  end)

  it("gives the GPU's memory back at once when it leaves", function()
    collectgarbage()
    local before, model = tocha.cuda.memory_allocated(gpu), fresh():to(gpu)
    assert.is_true(tocha.cuda.memory_allocated(gpu) > before)
    model:cpu()
    same(before, tocha.cuda.memory_allocated(gpu))
  end)
end)
