-- A transformer that predicts the next character of a text.
local tocha = require "tocha"

local nn = tocha.nn

local Block = nn.Module:extend("Block")

---@param width integer
---@param heads integer
function Block:init(width, heads)
  self.norm1 = nn.LayerNorm(width)
  self.attention = nn.MultiheadAttention(width, heads, { batch_first = true })
  self.norm2 = nn.LayerNorm(width)
  self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
end

---@param x tocha.Tensor
---@return tocha.Tensor
function Block:forward(x)
  local y = self.norm1(x)
  x = x + self.attention(y, y, y, { is_causal = true, need_weights = false })
  return x + self.mlp(self.norm2(x))
end

local Transformer = nn.Module:extend("Transformer")

---@param characters integer how many kinds there are
---@param sizes { context: integer, layers: integer, heads: integer, width: integer }
function Transformer:init(characters, sizes)
  local width = sizes.width
  self.characters = nn.Embedding(characters, width)
  self.places = nn.Parameter(tocha.randn(sizes.context, width))
  self.blocks = nn.Sequential()
  for _ = 1, sizes.layers do
    self.blocks:append(Block(width, sizes.heads))
  end
  self.norm = nn.LayerNorm(width)
  self.head = nn.Linear(width, characters)
end

--- From ids, {batch, length}, to logits for the character after each, {batch, length, characters}.
---@param ids tocha.Tensor
---@return tocha.Tensor
function Transformer:forward(ids)
  local x = self.characters(ids) + self.places[{ { 1, ids:size(2) } }]
  return self.head(self.norm(self.blocks(x)))
end

return Transformer
