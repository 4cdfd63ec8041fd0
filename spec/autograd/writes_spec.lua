local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local same = helpers.same

helpers.each_device("a write", function(device)
  local function leaf() return tocha.tensor({ 1.0, 2.0 }, { device = device, requires_grad = true }) end

  it("of a table sends gradients to the tensors in it", function()
    local x, y = leaf(), tocha.zeros(3, { device = device })
    y[{ {} }] = { x[2] * 3, 7, x[1] }
    y:sum():backward()
    same({ 1, 3 }, x.grad)
  end)

  it("that repeats a position gives the gradient to the value that it keeps", function()
    local at = tocha.tensor({ 2, 1, -2, 2 }, { device = device })
    for name, write in pairs {
      assignment = function(y, values) y[at] = values end,
      keys = function(y, values) y:view(1, 3, 1)[{ tocha.ones_like(at), at:view(1, 4) }] = values:view(4, 1) end,
      index_copy_ = function(y, values) y:index_copy_(1, at, values) end,
      scatter_ = function(y, values) y:scatter_(1, at, values) end,
    } do
      local values = tocha.tensor({ 1.0, 2.0, 3.0, 4.0 }, { device = device, requires_grad = true })
      local y = tocha.zeros(3, { device = device })
      write(y, values)
      y:sum():backward()
      local kept = y:item(2)
      same(values:eq(2):logical_or(values:eq(kept)):float(), values.grad, name)
      assert(kept == 4 or device ~= "cpu" and (kept == 1 or kept == 3), name)
    end
  end)

  it("of one value to a repeated position counts once", function()
    local x, y = leaf(), tocha.zeros(3, 2, { device = device })
    y[tocha.tensor { 3, 3, 1 }] = x
    y:sum():backward()
    same({ 2, 2 }, x.grad)
  end)

  it("that is not recorded leaves the gradient as if it had not been made", function()
    local x = leaf()
    local y = x * 0.7
    y.data:round_()
    y:pow(2):sum():backward()
    helpers.close({ 1.4, 1.4 }, x.grad)
  end)

  it("by a comparison leaves a gradient of zero", function()
    local x = leaf()
    same({ 0, 0 }, tocha.autograd.grad((x * 1):gt_(1):sum(), x)[1])
  end)

  it("to one element or row of an expanded view is an error", function()
    local row = tocha.zeros(2, { device = device })
    for _, key in ipairs { 1, { 1, 2 }, { { 1 } } } do
      helpers.fails(function() row:expand(3, 2)[key] = 5 end, "expanded")
    end
    same({ 0, 0 }, row)
  end)
end)
