local composed = require "spec.cuda.composed"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

local function standardized(x, dims)
  local d = x - x:mean(dims, true)
  return d / (d:square():mean(dims, true) + 1e-5):sqrt()
end

local function by_channel(x, w, b) return x * w:unsqueeze(2) + b:unsqueeze(2) end
local function channels_last(t) return t.mT:contiguous().mT end

local function batch_norm(x, w, b) return F.batch_norm(x, nil, nil, w, b, true) end
local function batch_formula(x, w, b) return by_channel(standardized(x, { 1, 3 }), w, b) end
local function group_norm(x, w, b) return F.group_norm(x, 2, w, b) end
local function group_formula(x, w, b) return by_channel(standardized(x:reshape(#x, 2, -1), 3):view_as(x), w, b) end
local function layer_norm(x, w, b) return F.layer_norm(x, w.shape, w, b) end
local function layer_formula(x, w, b) return standardized(x, -1) * w + b end

local function inputs(x, dim, parameter_dtype)
  local options = { dtype = parameter_dtype or x.dtype }
  return { x, tocha.randn(x:size(dim), options), tocha.randn(x:size(dim), options) }
end

local function drawn(dtype, ...) return (tocha.randn(...) + 3):to(dtype) end

before_each(function() tocha.manual_seed(2) end)

helpers.with_gpus(1, "normalization on a GPU", function(gpu)
  it("takes two launches each way by channel and three by group, in either layout, with no casts", function()
    for _, x in ipairs {
      channels_last(drawn("bfloat16", 5, 40, 104)), -- several blocks share each tile, and the second tile is partial
      drawn("bfloat16", 67, 2, 248),
      drawn("float32", 3, 6, 7),
      channels_last(drawn("float32", 3, 6, 30)),
    } do
      local y = composed.agree(gpu, batch_norm, batch_formula, inputs(x, 2, "float32"), { 2, 2 })
      assert.equal(x.dtype, y.dtype)
      composed.agree(gpu, group_norm, group_formula, inputs(x, 2), { 3, 3 })
    end
  end)

  it("takes one launch for rows of any length, and two for their gradients", function()
    for _, x in ipairs { drawn("float16", 530, 24), drawn("float16", 2, 8200), drawn("float32", 3, 2051) } do
      composed.agree(gpu, layer_norm, layer_formula, inputs(x, 2, "float32"), { 1, 2 })
    end
    composed.agree(
      gpu,
      function(x, w) return F.rms_norm(x, w.shape, w, 0.5) end,
      function(x, w) return x / (x:square():mean(2, true) + 0.5):sqrt() * w end,
      { drawn("float32", 5, 11), drawn("float32", 11) },
      { 1, 2 }
    )
  end)

  it("gives float32 from halves under autocast, with no copy of them", function()
    local function under_autocast(...)
      local _ <close> = tocha.autocast(gpu, "float16")
      return layer_norm(...)
    end
    local y =
      composed.agree(gpu, under_autocast, layer_formula, inputs(drawn("float16", 3, 72), 2, "float32"), { 1, 2 })
    assert.equal("float32", y.dtype)
  end)

  it("has second derivatives", function()
    local x = drawn("float64", 3, 4, 5)
    local function weighed(fn)
      return function(t, ...) return fn(t, ...) * t end
    end
    composed.agree_twice(gpu, weighed(batch_norm), weighed(batch_formula), inputs(x, 2))
    composed.agree_twice(gpu, weighed(group_norm), weighed(group_formula), inputs(x, 2))
    composed.agree_twice(gpu, weighed(layer_norm), weighed(layer_formula), inputs(x, 3))
  end)

  it("moves a layer's running statistics and counts the batch in the same launches, with no wait", function()
    for _, momentum in ipairs { 0.25, false } do
      local on_cpu, layer =
        nn.BatchNorm1d(6, { momentum = momentum }), nn.BatchNorm1d(6, { momentum = momentum }):to(gpu)
      local x
      for _ = 1, 3 do
        local batch = drawn("float32", 3, 6, 7)
        on_cpu(batch)
        x = batch:to(gpu)
        helpers.costs({ launches = 2, waits = 0 }, function() layer(x) end)
      end
      for name, expected in pairs(on_cpu:state_dict()) do
        helpers.close(expected, layer:state_dict()[name], nil, name)
      end
      helpers.costs({ launches = 1 }, function() helpers.close(on_cpu:eval()(x:cpu()), layer:eval()(x)) end)
    end
  end)
end)
