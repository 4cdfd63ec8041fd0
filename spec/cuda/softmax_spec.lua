local composed = require "spec.cuda.composed"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F = tocha.nn.functional

local function drawn(dtype, ...) return (tocha.randn(...) * 2):to(dtype) end
local function log_softmax(x, dim) return x - x:exp():sum(dim, true):log() end

before_each(function() tocha.manual_seed(2) end)

helpers.with_gpus(1, "softmax on a GPU", function(gpu)
  it("is one launch each way for halves, whose gradient does not come from the rounded result", function()
    for _, x in ipairs { drawn("bfloat16", 3, 10), drawn("bfloat16", 2, 8200) } do
      local function formula(t) return log_softmax(t, 2):exp() end
      composed.agree(gpu, function(t) return t:softmax(2) end, formula, { x }, { 1, 1 })
    end
    local function formula(t) return log_softmax(t, 1) end
    composed.agree(gpu, function(t) return t:log_softmax(1) end, formula, { drawn("float16", 300, 33) }, { 1, 1 })
  end)

  it("gives float32 from halves with no copy of them", function()
    local function fused(t) return t:log_softmax(2, "float32") end
    local y = composed.agree(
      gpu,
      fused,
      function(t) return log_softmax(t, 2) end,
      { drawn("float16", 3, 10) },
      { 1, 1 }
    )
    assert.equal("float32", y.dtype)
  end)

  it("gives no gradient to a masked half, whatever comes in for it", function()
    local x = tocha.tensor({ 0, -math.huge, 0 }, { dtype = "bfloat16", device = gpu, requires_grad = true })
    x:softmax(1):backward(tocha.tensor({ 1, math.huge, 3 }, { dtype = "bfloat16", device = gpu }))
    helpers.same({ -0.5, 0, 0.5 }, x.grad)
  end)
end)

helpers.with_gpus(1, "cross entropy on a GPU", function(gpu)
  --- The loss as a function of the logits, and its formula. Every third label is ignored.
  local function loss_and_formula(x, reduction, smoothing)
    local classes = x:size(2)
    local labels, weight = tocha.randint(1, classes + 1, x:select(2, 1).shape), tocha.rand(classes) + 0.5
    labels:view(-1)[{ { 2, -1, step = 3 } }] = -100
    local function options(w) return { weight = w, reduction = reduction, label_smoothing = smoothing } end
    local labels_there, there =
      labels:to(gpu, "int32"), options(weight:to(gpu, x.dtype == "float64" and x.dtype or nil))
    -- A weight that wants a gradient takes the composed way.
    local here = options(weight:double():requires_grad_())
    return function(t) return F.cross_entropy(t, labels_there, there) end, function(t)
      return F.cross_entropy(t, labels, here)
    end
  end

  it("is one launch each way, with weights, ignored labels and smoothing, for every reduction and layout", function()
    for _, x in ipairs {
      drawn("float32", 300, 10), -- in several blocks
      drawn("float32", 2, 5, 3, 7),
      drawn("float32", 2, 7, 5):transpose(2, 3),
      drawn("bfloat16", 9, 257), -- whose rows start at every offset from an aligned address
    } do
      for reduction, smoothing in pairs { none = 0.25, sum = 0, mean = 0.125 } do
        local loss, formula = loss_and_formula(x, reduction, smoothing)
        assert.equal(x.dtype, composed.agree(gpu, loss, formula, { x }, { 1, 1 }).dtype)
      end
    end
  end)

  it("gives a float32 loss from a vocabulary's half logits under autocast, and keeps no copy of them", function()
    local x = drawn("bfloat16", 2, 50257)
    local loss, formula = loss_and_formula(x, "mean", 0)
    local function under_autocast(t)
      local _ <close> = tocha.autocast(gpu, "bfloat16")
      collectgarbage()
      local before, y = tocha.cuda.memory_allocated(gpu), loss(t)
      assert(tocha.cuda.memory_allocated(gpu) - before < 4096)
      return y
    end
    assert.equal("float32", composed.agree(gpu, under_autocast, formula, { x }, { 1, 1 }).dtype)
  end)

  it("has second derivatives", function()
    local x = drawn("float64", 3, 4, 2)
    for reduction, smoothing in pairs { none = 0.25, mean = 0 } do
      local loss, formula = loss_and_formula(x, reduction, smoothing)
      composed.agree_twice(gpu, loss, formula, { x })
    end
  end)

  it("reports a bad label at the next wait, and does not follow it", function()
    local x = tocha.zeros(2, 10, { device = gpu, requires_grad = true })
    for label, text in pairs { [0] = "needs + 1", [-1] = "label -1", [1 << 40] = "(1 to 10)" } do
      local loss = F.cross_entropy(x, tocha.tensor({ 1, label }, { device = gpu }))
      loss:backward()
      helpers.fails(function() return loss:item() end, "cross_entropy", text)
    end
  end)
end)
