local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

--- The error must be placed at the line on which `fn` is written, even though `fn` makes a tail call.
local function fails(fn, ...)
  helpers.fails(fn, ("errors_spec.lua:%d: "):format(debug.getinfo(fn, "S").linedefined), ...)
end

helpers.each_device("bad input to a layer", function(device)
  local function ones(...) return tocha.ones({ ... }, { device = device }) end

  it("names the layer and the shapes", function()
    local model = nn.Sequential(nn.Flatten(), nn.Linear(4, 2)):to(device)
    fails(function() return model(ones(2, 5)) end, "Linear(4, 2)", "{2, 5}")
    fails(function() return nn.Conv2d(3, 2, 1):to(device)(ones(1, 4, 4, 3)) end, "Conv2d(3, 2, 1)", "channels")
    fails(function() return nn.BatchNorm2d(3)(ones(2, 3)) end, "BatchNorm2d(3)", "{batch, channels, height, width}")
    fails(function() return nn.GRU(3, 2)(ones(2, 2, 4)) end, "GRU(3, 2)", "{length, batch, 3}", "{2, 2, 4}")
    fails(function() return nn.GRU(3, 2)(ones(2, 5, 3), ones(5, 1, 2)) end, "h must have the shape {1, 5, 2}")
    fails(function() return nn.LSTM(3, 2)(ones(2, 3), ones(1, 2), ones(1, 2)) end, "lstm(x, {h, c})")
  end)

  it("names the layer for a plain table", function()
    for _, layer in ipairs {
      nn.Linear(2, 2),
      nn.Conv1d(1, 1, 1),
      nn.ReLU(),
      nn.Tanh(),
      nn.Flatten(),
      nn.BatchNorm1d(2),
      nn.LSTM(2, 2),
    } do
      fails(function() return layer { 1, 2 } end, layer.__name .. "(", "tensor")
    end
  end)

  it("says that a label or an id of 0 needs + 1", function()
    local zero = tocha.tensor({ 0 }, { device = device })
    helpers.fails(function() return nn.CrossEntropyLoss()(ones(1, 3), zero):item() end, "errors_spec.lua", "+ 1")
    helpers.fails(function() return nn.Embedding(3, 1):to(device)(zero):item() end, "errors_spec.lua", "+ 1")
  end)

  it("refuses a loss that would compare every sample with every target, or ignore a setting", function()
    for _, loss in ipairs { nn.MSELoss(), nn.L1Loss(), nn.SmoothL1Loss() } do
      fails(function() return loss(ones(3, 1), ones(3)) end, loss.__name, "{3, 1}", ":view_as(input)")
      fails(function() return loss(ones(3), ones(3), { reduction = "sum" }) end, loss.__name, "settings go to")
      helpers.same(0, loss(ones(2, 3), ones(3)):item())
    end
  end)

  it("leaves a batch norm's statistics alone", function()
    local norm = nn.BatchNorm1d(3):to(device)
    fails(function() return norm(ones(2, 4)) end, "BatchNorm1d(3)")
    helpers.same({ 0, { 0, 0, 0 } }, { norm.num_batches_tracked:item(), norm.running_mean:totable() })
  end)

  it("explains attention's shapes and masks", function()
    local attend, q, k = F.scaled_dot_product_attention, ones(2, 4), ones(3, 4)
    fails(function() return attend(q, k, k, { is_causal = true }) end, "scaled_dot_product_attention", "attn_mask")
    fails(function() return attend(q, k, q) end, "{keys, V}", "{3, 4}")
    fails(function() return attend(q, k, k, ones(3, 2)) end, "{3, 2} does not broadcast to {2, 3}")
    fails(function() return attend(q, k, k, ones(2, 3):long()) end, "bool or floating-point")
    local layer = nn.MultiheadAttention(4, 2):to(device)
    fails(function() return layer(q, k) end, "MultiheadAttention(4, 2)", "value must be a tensor")
    fails(function() return layer(q, k, q) end, "one length")
    fails(function() return layer(q, k, k, ones(2)) end, "key_padding_mask must have the shape {3}")
  end)
end)

helpers.each_gpu("a model and a batch on different devices", function(gpu)
  it("are an error that names the layer, both devices and :to", function()
    for layer, x in pairs {
      [nn.Linear(2, 2)] = tocha.ones(2, 2),
      [nn.Conv2d(1, 1, 1)] = tocha.ones(1, 1, 2, 2),
      [nn.BatchNorm1d(2)] = tocha.ones(2, 2),
      [nn.LayerNorm(2)] = tocha.ones(2, 2),
      [nn.LSTM(2, 2)] = tocha.ones(2, 2),
    } do
      fails(function() return layer(x:to(gpu)) end, layer.__name .. "(", gpu, "cpu", ":to")
      fails(function() return layer:to(gpu)(x) end, layer.__name .. "(", gpu, "cpu", ":to")
    end
  end)
end)

describe("what would be passed over", function()
  it("is an error in a Sequential, under a key that is no name, and when clipping", function()
    local model, linear = nn.Sequential(), nn.Linear(1, 1)
    model.head = linear
    fails(function() return model(tocha.ones(1)) end, '"head" would never run', ":append")
    model.head, model[3] = nil, linear
    fails(function() return model(tocha.ones(1)) end, "would never run")
    fails(function() return nn.Sequential { linear, nil, linear } end, "nothing at 2")
    model.heads = { [0.5] = { linear } }
    fails(function() return model:parameters() end, "a module lies under 0.5")
    fails(function() return nn.utils.clip_grad_norm_({ linear.weight, nil, linear.bias }, 1) end, "nothing at 2")
    fails(function() return nn.utils.clip_grad_norm_({ w = linear.weight }, 1) end, 'the key "w"')
  end)
end)

describe("a parameter that is cut off", function()
  local function new() return nn.Parameter(tocha.ones(2)) end

  local function made_by(init)
    local Net = nn.Module:extend("Net")
    Net.init = init
    return Net
  end

  it("is refused in init, even once its handle has been collected", function()
    for _, derive in ipairs {
      function(p) return p * 0.1 end,
      function(p) return p:view(2, 1) end,
      function(p) return { { tocha.stack { tocha.ones(2), p } } } end,
    } do
      local Net = made_by(function(self)
        self.w = derive(new())
        collectgarbage()
      end)
      fails(function() return Net() end, "Net: w", "nn.Parameter(t * 0.1)")
    end
    local Net = made_by(function(self)
      self.w = new()
      self.w = self.w * 0.1
    end)
    fails(function() return Net() end, '"w" has been replaced')
  end)

  it("is refused after init, and is not stored", function()
    local model = nn.Module()
    fails(function() model.w = new():double() end, "Module: w", "nn.Parameter(t:to")
    fails(function() model.w = nn.Buffer(tocha.ones(1)):double() end, "nn.Buffer(t:to")
    fails(function() model.w = { new() + 1 } end, "w.0", "no module holds")
    assert.is_nil(model.w)
  end)

  it("may be stored once an optimizer trains its parameter", function()
    local model, input = nn.Module(), new()
    tocha.optim.SGD { input }
    model.result = input * 2
    assert.is_true(model.result.requires_grad)
  end)

  it("is refused at the first search when Lua did not report its assignment", function()
    local model = nn.Module()
    model.list, model.later = {}, false
    model.list[1] = new() * 0.1
    fails(function() return nn.Sequential(model):parameters() end, "list.0", "no module holds")
    model.list[1], model.later = nil, new():double()
    fails(function() return model:state_dict() end, "later", "nn.Parameter(t:to")
  end)

  it("is not one that some module holds or has held, nor a plain leaf", function()
    local model = made_by(function(self)
      local p = new()
      self.doubled, self.list = p * 2, { p }
    end)()
    table.insert(model.list, new())
    local log, result = nn.Module(), nn.Linear(2, 1)(model.list[2])
    collectgarbage()
    log.result, log.half = result, model.list[1]:half()
    log.plain = tocha.ones(1, { requires_grad = true }) * 2
    helpers.same({ 2, 0 }, { #model:parameters(), #log:parameters() })
  end)

  it("is not what a forward keeps of its input, however that is called", function()
    local Probe = nn.Module:extend("Probe")
    local function keep(self, x) self.kept = x * 2 end
    function Probe:forward(x) return keep(self, x) end
    local called = Probe()
    called(new())
    function Probe:forward(x) keep(self, x) end
    local named = Probe()
    named:forward(new())
    helpers.same({ 0, 0, { 2, 2 } }, { #called:parameters(), #named:parameters(), named.kept:totable() })
  end)
end)

describe("a habit that would do nothing to a module", function()
  it("is refused when it assigns a setting", function()
    local model = nn.Linear(1, 1)
    fails(function() model.requires_grad = false end, "module:requires_grad_(false)")
    fails(function() model.requires_grad_ = false end, "module:requires_grad_(false)")
    fails(function() model.train = false end, "module:train(false)")
    fails(function() model.eval = true end, "module:eval()")
    fails(function() model.device = "cuda" end, 'module:to("cuda")')
    fails(function() model.dtype = "float64" end, 'module:to("float64")')
    model.device, model.dtype = "cpu", "float32"
    helpers.same("cpu", model.device)
  end)

  it("is refused in init only when the module is not as the field says", function()
    local Net = nn.Module:extend("Net")
    function Net:init(freezes)
      self.fc, self.requires_grad, self.device = nn.Linear(1, 1):requires_grad_(not freezes), false, "cuda"
    end
    assert.is_false(Net(true).requires_grad)
    fails(function() return Net(false) end, "module:requires_grad_(false)")
  end)

  it("is refused when it takes children with names for a sequence", function()
    local Net = nn.Module:extend("Net")
    function Net:init(count)
      self.head = nn.ReLU()
      for _ = 1, count do
        table.insert(self, nn.ReLU())
      end
    end
    local next_item = ipairs {}
    fails(function() return next_item(Net(0), 0) end, "Net: ", "module:children()")
    fails(function() return #Net(0) end, "Net: ", "module:children()")
    helpers.same({ 2, 0 }, { #Net(2), #nn.Linear(1, 1) })
  end)

  it("is refused when it passes an argument that would be ignored, a dot for a colon, or __init__", function()
    local model, Net = nn.Sequential(nn.Linear(1, 1)), nn.Module:extend("Net")
    fails(function() return model:eval(false) end, "eval: it takes no arguments")
    fails(function() return model:state_dict { prefix = "a." } end, "state_dict: it takes no arguments")
    fails(function() return model:named_parameters("a.") end, "recurse must be true or false")
    fails(function() return model:zero_grad(0) end, "set_to_none must be true or false")
    helpers.fails(function() return model.forward(tocha.ones(1)) end, "model(x)")
    helpers.fails(function() return model[1].forward(tocha.ones(1)) end, "model(x)")
    function Net:__init__() self.fc = nn.ReLU() end
    fails(function() return Net() end, "function Net:init")
  end)

  it("is refused when a Sequential would keep a mask from a module that takes one", function()
    local Masked, x = nn.Module:extend("Masked"), tocha.ones(1, 1)
    function Masked.forward(_, input, mask) return mask and input * mask or input end
    fails(function() return nn.Sequential(nn.ReLU(), Masked())(x, x) end, "Masked would not get the others")
    helpers.same({ 1, 2 }, nn.Sequential(nn.Linear(3, 2))(nn.GRU(1, 3)(x)).shape)
  end)

  it("is refused when a hole would cut a Sequential short", function()
    local model = nn.Sequential(nn.ReLU(), nn.ReLU(), nn.Tanh())
    model[2] = nil
    assert.has_error(function() model(tocha.ones(1)) end)
    model[2] = nn.ReLU()
    table.remove(model, 2)
    helpers.close({ 0.76159416 }, model(tocha.ones(1)))
  end)
end)

describe("a freed tensor", function()
  it("is an error that names the function that was given it", function()
    local t = tocha.ones(1)
    t:free()
    fails(function() return "t is " .. t end, "concat: ", "freed")
    fails(function() return nn.Parameter(t) end, "Parameter: ", "freed")
  end)
end)

describe("an argument of a function written in Lua", function()
  it("may be a 0-d tensor in place of a number, unless a gradient would be lost", function()
    local x, half = tocha.ones(1, { requires_grad = true }), tocha.tensor(0.5)
    local optimizer = tocha.optim.Adam({ x }, { lr = half, betas = { half, 0.25 } })
    local scheduler = tocha.optim.lr_scheduler.StepLR(optimizer, tocha.tensor(2), half)
    assert.same({ 0.5, 3 }, { nn.Dropout(half).p, nn.Linear(tocha.tensor(3), 1).in_features })
    assert.same({ 0.5, { 0.5, 0.25 } }, { optimizer.param_groups[1].lr, optimizer.param_groups[1].betas })
    assert.same({ 2, 0.5 }, { scheduler.step_size, scheduler.gamma })
    fails(function() return nn.Dropout(x:sum()) end, "p must be a number")
    fails(function() return nn.Dropout(tocha.zeros(1)) end, "p must be a number")
    fails(function() return nn.Dropout(true) end, "p must be a number")
  end)

  it("may share its table with the options, if it is a sequence", function()
    assert.same({ 2, 2 }, nn.Conv2d(1, 1, { 3, 3, stride = 2 }).stride)
    fails(function() return nn.Conv2d(1, 1, { 3, 3, strid = 2 }) end, '"strid"')
  end)
end)

describe("a bad argument to a layer's constructor", function()
  it("names the layer and the argument", function()
    fails(function() return nn.Linear(3) end, "Linear: out_features must be an integer from 0, not nil")
    fails(function() return nn.Linear(3, 2, { bais = false }) end, '"bais"', "bias")
    fails(function() return nn.Linear(3, 2, { device = "gpu" }) end, "Linear", '"gpu"')
    fails(function() return nn.Conv2d(3, 2, { 1, 2, 3 }) end, "Conv2d: kernel_size")
    fails(function() return nn.Conv2d(3, 2, 1, { groups = 2 }) end, "groups must divide")
    fails(function() return nn.Dropout(1.5) end, "p must be a number from 0 to 1")
    fails(function() return nn.Embedding(3, 2, 0) end, "+ 1")
    fails(function() return nn.MSELoss { reduction = "average" } end, '"none", "mean" or "sum"')
    fails(function() return nn.MultiheadAttention(5, 2) end, "num_heads must divide")
    fails(function() return nn.Parameter { 1, 2 } end, "Parameter: expected a tensor")
    fails(function() return nn.init.xavier_normal_(tocha.ones(3)) end, "xavier_normal_", "two dimensions")
  end)
end)
