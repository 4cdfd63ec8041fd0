local core = require "tocha.core"
local helpers = require "spec.support.helpers"
local tiny = require "spec.models.tiny"
local tocha = require "tocha"

local nn, close, same = tocha.nn, helpers.close, helpers.same
local scratch = require("spec.support.scratch")()

--- The matrix that quantizing leaves, by the formula in the manual.
local function rounded(weight, bits, group)
  local rows, columns = table.unpack(weight.shape)
  local groups = nn.functional.pad(weight:detach():float():cpu(), { 0, -columns % group }):view(rows, -1, group)
  local low, high, limit = groups:amin(3, true):clamp(nil, 0), groups:amax(3, true):clamp(0), 1 << bits - 1
  local scales = (tocha.where(high:gt(-low), high, low) / -limit):bfloat16():float()
  local integers = (groups * scales:reciprocal()):nan_to_num(0):round():clamp(-limit, limit - 1)
  return (integers * scales):flatten(2):narrow(2, 1, columns):to(weight.device)
end

helpers.each_device("quantize", function(device)
  before_each(function() tocha.manual_seed(1) end)

  for _, bits in ipairs { 8, 4 } do
    it(("multiplies by a matrix of %d bits, of any size"):format(bits), function()
      for _, size in ipairs { { 1, 1, 32 }, { 37, 50, 16 }, { 16, 64, 32 }, { 21, 1100, 512 }, { 80, 96, 48 } } do
        local linear = nn.Linear(size[2], size[1], size[1] % 2 == 1):to(device)
        local matrix = rounded(linear.weight, bits, size[3]):double()
        nn.quantize(linear, { bits = bits, group_size = size[3] })
        for _, rows in ipairs { 0, 1, 3, 17 } do
          local x = tocha.randn(size[2], rows, { device = device }).T
          local expected = nn.functional.linear(x:double(), matrix, linear.bias and linear.bias:double())
          close(expected:float(), linear(x), 1e-4)
          close(expected, linear(x:double()), 1e-12)
        end
      end
    end)

    it(("looks up embeddings of %d bits, in the module's dtype"):format(bits), function()
      local embedding, ids = nn.Embedding(35, 40):to(device), tocha.tensor { { 35, 1 }, { 17, 17 } }
      embedding.weight:detach()[17] = 0
      local expected = rounded(embedding.weight, bits, 32)[ids]
      assert.is_true((expected - embedding(ids)):abs():max():item() < 4 / (1 << bits - 1))
      same(expected, nn.quantize(embedding, { bits = bits })(ids))
      same(expected:half(), embedding:half()(ids:int()))
      helpers.fails(function() embedding(tocha.tensor { 36 }) end, "QuantizedEmbedding", "36")
    end)
  end

  it("rounds halves once, takes inputs of any scale, and passes on a NaN", function()
    local linear = nn.quantize(nn.Linear(64, 20, false):to(device))
    local x = tocha.randn(2, 1, 64, { device = device })
    for _, dtype in ipairs { "bfloat16", "float16" } do
      same(linear(x:to(dtype):float()):to(dtype), linear(x:to(dtype)))
    end
    for _, scale in ipairs { 2 ^ 100, 2 ^ -80 } do
      close(linear(x), linear(x * scale) / scale)
    end
    same(tocha.zeros(20, { device = device }), linear(tocha.zeros(64, { device = device })))
    x[{ 1, 1, 5 }] = 0 / 0
    assert.same({ 20, 0 }, linear(x):isnan():sum { 2, 3 }:totable())
    assert.equal("bfloat16", tocha.autocast(device, "bfloat16", function() return linear(x) end).dtype)
  end)

  it("passes gradients to its input and its bias, twice over", function()
    local linear = nn.quantize(nn.Linear(20, 3):to(device), { bits = 4 }):double()
    local x = tocha.randn(2, 20, { dtype = "float64", device = device, requires_grad = true })
    local function slope(input)
      return tocha.autograd.grad({ linear(input):square():sum() }, { input }, { create_graph = true })[1]
    end
    assert.is_true(tocha.autograd.gradcheck(slope, { x }))
    linear(x):square():sum():backward()
    local narrow, expected = x:detach():float():requires_grad_(), linear.bias.grad:float()
    linear:float():zero_grad()
    linear(narrow):square():sum():backward()
    close(x.grad:float(), narrow.grad, 1e-3)
    close(expected, linear.bias.grad, 1e-3)
  end)

  it("gives a model that saves, and loads alone or into its like", function()
    for _, name in ipairs { "gpt2", "llama", "bert classifier", "llama classifier" } do
      local model = nn.quantize(tiny.load(scratch, name, { device = device }), { bits = 4, group_size = 16 })
      local expected, ids = model(tiny.IDS[1]), tiny.IDS[1]
      same(expected, tiny.load(scratch, name, { device = device, quantize = 4, group_size = 16 })(ids))
      same(
        expected,
        tiny.load(scratch, name, { device = device }, { weights = function() return model:state_dict() end })(ids)
      )
      close(
        tiny.load(scratch, name, { device = device })(ids),
        tiny.load(scratch, name, { device = device, quantize = 8 })(ids),
        0.1
      )
    end
  end)
end)

describe("quantize", function()
  it("keeps the layout that checkpoints hold", function()
    local linear = nn.Linear(16, 2, false)
    linear:load_state_dict { weight = tocha.stack { tocha.arange(-8, 8), tocha.arange(-8, 8) * -2 }:float() }
    local words = nn.quantize(linear, 4, 16):state_dict().weight_int4[{ 1, 1 }]:long() & 0xffffffff
    assert.same(
      { 40, 0xc0003f80, 0xfdb9eca8, 0xfdb9eca8, 0, 0x75316420 },
      { #words, words[1], words[9], words[10], words[11], words[25] }
    )
  end)

  it("keeps ties, and leaves alone a layer with a forward of its own", function()
    local Own = nn.Linear:extend("Own")
    function Own:forward(x) return x:matmul(self.weight) end
    local model = nn.ModuleList(nn.Embedding(8, 32), nn.Linear(32, 8), Own(4, 4))
    model[2].weight = model[1].weight
    assert.equal(model, nn.quantize(model))
    assert.equal(model[1].weight_int8, model[2].weight_int8)
    assert.is_nil(model[2].weight)
    assert.same({ 2, 3 }, { #model[3].weight.shape, #model:parameters() })
    assert.matches("QuantizedLinear(32, 8, {bits = 8})", tostring(model), 1, true)
    local copy =
      nn.quantize(nn.ModuleList(nn.Embedding(8, 32), nn.Linear(32, 8), Own(4, 4)), { bits = 4, group_size = 64 })
    helpers.fails(function() copy:load_state_dict(model:state_dict()) end, "missing keys: 0.weight_int4")
  end)

  it("keeps a decoder's own head for labels, whose blocks do not tell their number", function()
    local model = nn.quantize(tiny.load(scratch, "llama", { num_labels = 5 }))
    local saved = { weights = function() return model:state_dict() end }
    same(model(tiny.IDS), tiny.load(scratch, "llama", { num_labels = 5 }, saved)(tiny.IDS))
    helpers.fails(function() tiny.load(scratch, "llama classifier", { num_labels = 5 }, saved) end, "score quantized")
  end)

  it("changes nothing when it refuses", function()
    local model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    model[2].weight:detach()[{ 1, 1 }] = math.huge
    helpers.fails(function() nn.quantize(model) end, "quantize: 1.weight holds an infinity")
    helpers.fails(function() nn.quantize(model, { bits = 3 }) end, "8 or 4")
    helpers.fails(function() nn.quantize(model, { group_size = 20 }) end, "multiple of 16")
    assert.equal(4, #model:parameters())
    helpers.fails(function() nn.quantize(model[1])(tocha.ones(5)) end, "QuantizedLinear(4, 4", "{5}")
    helpers.fails(
      function() core.quantized_linear(tocha.ones(4), nil, model[1].weight_int8, 40, 4, 8, 32) end,
      "{3, 1, 136}"
    )
  end)

  it("gives the same bits for any batch, on any number of threads, and nearly so with other instructions", function()
    local source = [[
      local tocha = require "tocha"
      tocha.manual_seed(1)
      local x = (tocha.arange(300 * 1000) % 251 - 125.0):view(300, 1000)
      for _, bits in ipairs { 4, 8 } do
        local linear = tocha.nn.quantize(tocha.nn.Linear(1000, 333), bits)
        local y = linear(x)
        tocha.set_num_threads(3)
        assert(y == linear(x) and y[299] == linear(x[299]))
        tocha.set_num_threads(1)
        io.write(("%.5g "):format(y:double():abs():sum():item()))
      end]]
    assert.equal(helpers.output_of(source), helpers.output_of(source, { TOCHA_CPU = "baseline" }))
  end)
end)
