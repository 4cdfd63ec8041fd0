-- GPT-2 (Radford et al., 2019).
local Network = require "tocha.models.network"
local arguments = require "tocha.support.arguments"
local nn = require "tocha.nn"

local COUNT, FLAG, FRACTION = arguments.COUNT, arguments.FLAG, arguments.FRACTION
local Linear = require("tocha.nn.quantized").TransposedLinear

local function norm(config, width)
  return nn.LayerNorm(width, config:get("layer_norm_epsilon", arguments.NONNEGATIVE, 1e-5))
end

local Attention = nn.Module:extend("Attention")

function Attention:init(config, model, index)
  self.head_dim, self.dropout = model.head_dim, config:get("attn_pdrop", FRACTION, 0.1)
  self.scale = (config:get("scale_attn_weights", FLAG, true) and model.head_dim ^ -0.5 or 1)
    / (config:get("scale_attn_by_inverse_layer_idx", FLAG, false) and index or 1)
  self.c_attn = Linear(model.hidden_size, 3 * model.hidden_size)
  self.c_proj = Linear(model.hidden_size, model.hidden_size)
end

function Attention:forward(x, pass)
  local query, key, value = table.unpack(pass:split_heads(self.c_attn(x), self.head_dim):chunk(3, 2))
  return self.c_proj(pass:attend(query, key, value, self.training and self.dropout or 0, self.scale))
end

local MLP = nn.Module:extend("MLP")

function MLP:init(config, width)
  local inner = config:get("n_inner", COUNT, 4 * width)
  self.c_fc = Linear(width, inner)
  self.act = Network.activation(config, "activation_function", "gelu_new")
  self.c_proj = Linear(inner, width)
end

function MLP:forward(x) return self.c_proj(self.act(self.c_fc(x))) end

local Block = nn.Module:extend("Block")

function Block:init(config, model, index)
  self.ln_1 = norm(config, model.hidden_size)
  self.attn = Attention(config, model, index)
  self.ln_2 = norm(config, model.hidden_size)
  self.mlp = MLP(config, model.hidden_size)
  self.dropout = nn.Dropout(config:get("resid_pdrop", FRACTION, 0.1))
end

function Block:forward(x, pass)
  x = x + self.dropout(self.attn(self.ln_1(x), pass))
  return x + self.dropout(self.mlp(self.ln_2(x)))
end

local GPT2 = Network:extend("GPT2")
GPT2.is_causal, GPT2.is_tied_by_default = true, true

function GPT2:init(config, weights, num_labels)
  self.hidden_size, self.vocab_size = config:get("n_embd", COUNT), config:get("vocab_size", COUNT)
  self.context, self.head_dim = config:get("n_positions", COUNT), self:divide_among(config, "n_head")
  self.num_key_value_heads = self.hidden_size // self.head_dim
  self.spare = { "%.attn%.bias$", "%.attn%.masked_bias$" }

  local body = weights:has("wte") and self or nn.Module()
  body.wte = nn.Embedding(self.vocab_size, self.hidden_size)
  body.wpe = nn.Embedding(self.context, self.hidden_size)
  body.drop = nn.Dropout(config:get("embd_pdrop", FRACTION, 0.1))
  body.h = self:stack(config, "n_layer", weights, function(index) return Block(config, self, index) end)
  body.ln_f = norm(config, self.hidden_size)
  self.transformer = body ~= self and body or nil
  self:add_decoder_head(config, weights, num_labels, self.transformer and "transformer.wte" or "wte")
end

function GPT2:token_embedding() return (self.transformer or self).wte end
function GPT2:final_norm() return (self.transformer or self).ln_f end

function GPT2:encode(ids, pass)
  local body = self.transformer or self
  local x = body.drop(body.wte(ids) + body.wpe(pass.positions))
  return body.ln_f(pass:through(body.h, x))
end

return GPT2
