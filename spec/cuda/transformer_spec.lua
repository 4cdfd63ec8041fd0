-- What one more layer of a transformer adds to a step on a GPU, however the layer is written.
local Transformer = require "examples.support.transformer"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional
local BATCH, LENGTH, HEADS, WIDTH = 2, 6, 2, 16

local function heads(t) return t:view(BATCH, LENGTH, HEADS, -1):transpose(2, 3) end
local function thirds(t) return t:view(BATCH, LENGTH, 3, HEADS, -1):permute(3, 1, 4, 2, 5) end

--- Ways to cut a projection into the query, the key and the value.
local CUTS = {
  split = function(t)
    local q, k, v = table.unpack(t:split(WIDTH, 3))
    return heads(q), heads(k), heads(v)
  end,
  narrow = function(t)
    return heads(t:narrow(3, 1, WIDTH)), heads(t:narrow(3, WIDTH + 1, WIDTH)), heads(t:narrow(3, 2 * WIDTH + 1, WIDTH))
  end,
  chunk = function(t) return table.unpack(heads(t):chunk(3, 4)) end,
  unbind = function(t) return table.unpack(thirds(t):unbind(1)) end,
  index = function(t)
    local qkv = thirds(t)
    return qkv[1], qkv[2], qkv[3]
  end,
}

local Block = nn.Module:extend("Block")

function Block:init(attend)
  self.norm1, self.attend, self.norm2 = nn.LayerNorm(WIDTH), attend, nn.LayerNorm(WIDTH)
  self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
end

function Block:forward(x)
  x = x + self.attend(self.norm1(x))
  return x + self.mlp(self.norm2(x))
end

local ByHand = nn.Module:extend("ByHand")

function ByHand:init(cut)
  self.cut, self.qkv, self.out = cut, nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
end

function ByHand:forward(x)
  local q, k, v = CUTS[self.cut](self.qkv(x))
  local y = F.scaled_dot_product_attention(q, k, v, { is_causal = true, dropout_p = self.training and 0.1 or 0 })
  return self.out(y:transpose(2, 3):contiguous():view(BATCH, LENGTH, WIDTH))
end

local LengthFirst = nn.Module:extend("LengthFirst")

function LengthFirst:init() self.attention = nn.MultiheadAttention(WIDTH, HEADS) end
function LengthFirst:forward(x) return (self.attention(x, x, x, { need_weights = false })) end

local LAYERS = {
  ["the example's"] = function()
    return Transformer(2, { context = LENGTH, layers = 1, heads = HEADS, width = WIDTH }).blocks[1]
  end,
  ["one with the length first"] = function() return Block(LengthFirst()) end,
}
for cut in pairs(CUTS) do
  LAYERS["one that cuts by " .. cut] = function() return Block(ByHand(cut)) end
end

helpers.with_standin("a half that feeds three projections", function(standin, gpu)
  it("has its gradients summed in float32 by two launches", function()
    local x = tocha.ones(4, { dtype = "bfloat16", device = gpu, requires_grad = true })
    local uses, seed = { x:view(4), x:view(4), x:view(4) }, x:detach()
    assert.equal(2, standin.count(tocha.autograd.grad, uses, { x }, { seed, seed, seed }).launches)
  end)
end)

helpers.with_standin("one more transformer layer", function(standin, gpu)
  local function calls(step)
    step()
    local total, used = 0, standin.count(step)
    assert.equal(0, used.waits)
    for name, count in pairs(used) do
      if name == "launches" or name == "memsets" or name:find("_calls$") or name:find("^copies") then
        total = total + count
      end
    end
    return total
  end

  --- For training and for inference. Parameters in float32 run under autocast.
  local function costs(new_layer, count, dtype)
    local model = nn.Sequential()
    for _ = 1, count do
      model:append(new_layer())
    end
    model:to(gpu, dtype)
    local x = tocha.randn(BATCH, LENGTH, WIDTH, { device = gpu, dtype = dtype })
    local optimizer = tocha.optim.AdamW(model:parameters())
    local function forward()
      local _ <close> = tocha.autocast(gpu, "bfloat16", { enabled = dtype == "float32" })
      return model(x)
    end
    local training = calls(function()
      optimizer:zero_grad()
      forward():sum():backward()
      nn.utils.clip_grad_norm_(model:parameters(), 1)
      optimizer:step()
    end)
    model:eval()
    return training, calls(function() tocha.no_grad(forward) end)
  end

  local function check(dtype, for_training, for_inference)
    tocha.manual_seed(1)
    for name, new_layer in pairs(LAYERS) do
      local few, more = { costs(new_layer, 1, dtype) }, { costs(new_layer, 2, dtype) }
      local training, inference = more[1] - few[1], more[2] - few[2]
      local text = ("%s takes %d and %d"):format(name, training, inference)
      assert(training <= for_training and inference <= for_inference, text)
    end
  end

  it(
    "takes 31 calls to train in bfloat16, with AdamW and clipping, and 10 to run",
    function() check("bfloat16", 31, 10) end
  )

  it("takes one more for each cast under autocast", function() check("float32", 53, 20) end)
end)
