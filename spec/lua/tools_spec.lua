local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, same = tocha.nn, helpers.same

describe("a spy", function()
  it("is called wherever a function is taken", function()
    local x, dataset = tocha.ones(1, { requires_grad = true }), tocha.data.TensorDataset(tocha.ones(1))
    for name, use in pairs {
      hook = function(fn)
        local y = x * 2
        y:register_hook(fn)
        y:backward()
      end,
      forward = function(fn) tocha.autograd.Function { forward = fn, backward = fn }(x) end,
      apply = function(fn) nn.ReLU():apply(fn) end,
      rate = function(fn) tocha.optim.lr_scheduler.LambdaLR(tocha.optim.SGD({ x }, 1), fn) end,
      collate = function(fn) tocha.data.DataLoader(dataset, { collate_fn = fn }):iter()() end,
      guard = tocha.no_grad,
      fuse = function(fn) tocha.fuse(fn)() end,
      profile = tocha.profile,
    } do
      local watcher = spy.new(function() return name == "rate" and 1 or nil end)
      use(watcher)
      same(1, #watcher.calls, name)
    end
  end)

  it("can watch a module's forward, and print the copy that it keeps of the module", function()
    local layer = nn.Sequential(nn.ReLU())
    local watcher = spy.on(layer, "forward")
    same({ 1 }, layer(tocha.ones(1)))
    assert.matches("^Sequential", tostring(watcher.calls[1].vals[1]))
  end)
end)

describe("a failed assertion", function()
  it("can show a module whose parameter has been freed", function()
    local layer = nn.Linear(2, 1)
    layer.weight:free()
    assert.matches("freed", tostring(select(2, pcall(assert.is_nil, layer))))
    same("Linear(2, 1)\n1 parameter", tostring(layer))
  end)
end)
