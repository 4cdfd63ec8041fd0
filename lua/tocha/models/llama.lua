-- Llama (Touvron et al., 2023), and the models that differ from it in a detail: SmolLM, Mistral, Qwen2 and Qwen3.
local Network = require "tocha.models.network"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local nn = require "tocha.nn"
local rotary = require "tocha.models.rotary"

local COUNT, FLAG = arguments.COUNT, arguments.FLAG

local function norm(config, width) return nn.RMSNorm(width, config:get("rms_norm_eps", arguments.NONNEGATIVE, 1e-6)) end

local Attention = nn.Module:extend("Attention")

function Attention:init(config, model)
  local width, family, bias = model.hidden_size, config.values.model_type, config:get("attention_bias", FLAG, false)
  local queries, keys = model.num_heads * model.head_dim, model.num_key_value_heads * model.head_dim
  self.head_dim, self.dropout = model.head_dim, config:get("attention_dropout", arguments.FRACTION, 0)
  self.q_proj = nn.Linear(width, queries, bias or family == "qwen2")
  self.k_proj = nn.Linear(width, keys, bias or family == "qwen2")
  self.v_proj = nn.Linear(width, keys, bias or family == "qwen2")
  self.o_proj = nn.Linear(queries, width, bias and family ~= "qwen2")
  self.q_norm = family == "qwen3" and norm(config, model.head_dim)
  self.k_norm = family == "qwen3" and norm(config, model.head_dim)
end

function Attention:forward(x, pass)
  local query = pass:split_heads(self.q_proj(x), self.head_dim)
  local key = pass:split_heads(self.k_proj(x), self.head_dim)
  local value = pass:split_heads(self.v_proj(x), self.head_dim)
  if self.q_norm then
    query, key = self.q_norm(query), self.k_norm(key)
  end
  query, key = core.rotate(query, pass.cosines, pass.sines), core.rotate(key, pass.cosines, pass.sines)
  return self.o_proj(pass:attend(query, key, value, self.training and self.dropout or 0))
end

local MLP = nn.Module:extend("MLP")

function MLP:init(config, width)
  local inner, bias = config:get("intermediate_size", COUNT), config:get("mlp_bias", FLAG, false)
  self.gate_proj = nn.Linear(width, inner, bias)
  self.up_proj = nn.Linear(width, inner, bias)
  self.down_proj = nn.Linear(inner, width, bias)
  self.act_fn = Network.activation(config, "hidden_act", "silu")
end

function MLP:forward(x) return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x)) end

local Block = nn.Module:extend("Block")

function Block:init(config, model)
  self.input_layernorm = norm(config, model.hidden_size)
  self.self_attn = Attention(config, model)
  self.post_attention_layernorm = norm(config, model.hidden_size)
  self.mlp = MLP(config, model.hidden_size)
end

function Block:forward(x, pass)
  x = x + self.self_attn(self.input_layernorm(x), pass)
  return x + self.mlp(self.post_attention_layernorm(x))
end

local Llama = Network:extend("Llama")
Llama.is_causal, Llama.is_tied_by_default = true, false

--- How many tokens back attention reaches, or false. Mistral's is 4,096 if left out, and has no limit if it is null.
local function read_window(config)
  config:refuse_others { use_sliding_window = false }
  local window = config.values.model_type == "mistral"
    and config:get("sliding_window", COUNT, config.raw.sliding_window == nil and 4096)
  for _, kind in ipairs(config:part("layer_types").values) do
    if kind ~= (window and "sliding_attention" or "full_attention") then
      config:fail("%s among the layer_types is not supported", arguments.describe(kind))
    end
  end
  return window
end

function Llama:init(config, weights, num_labels)
  self.hidden_size, self.vocab_size = config:get("hidden_size", COUNT), config:get("vocab_size", COUNT)
  self.context, self.num_heads =
    config:get("max_position_embeddings", COUNT, 2048), config:get("num_attention_heads", COUNT)
  self.num_key_value_heads = config:get("num_key_value_heads", COUNT, self.num_heads)
  self.head_dim = config:get("head_dim", arguments.integer(1, 1 << 16), false)
    or self:divide_among(config, "num_attention_heads")
  if self.num_heads % self.num_key_value_heads ~= 0 then
    config:fail("num_key_value_heads must divide num_attention_heads")
  end
  self.sliding_window = read_window(config)
  self.rotary = rotary.read(config, self.head_dim, self.context)
  self.spare = { "rotary_emb%.inv_freq$" }

  local body = weights:has("embed_tokens") and self or nn.Module()
  body.embed_tokens = nn.Embedding(self.vocab_size, self.hidden_size)
  body.layers = self:stack(config, "num_hidden_layers", weights, function() return Block(config, self) end)
  body.norm = norm(config, self.hidden_size)
  self.model = body ~= self and body or nil
  self:add_decoder_head(config, weights, num_labels, self.model and "model.embed_tokens" or "embed_tokens")
end

function Llama:token_embedding() return (self.model or self).embed_tokens end
function Llama:final_norm() return (self.model or self).norm end

function Llama:encode(ids, pass)
  local body = self.model or self
  local x = body.embed_tokens(ids)
  pass.cosines, pass.sines = rotary.angles(self.rotary, pass.positions)
  return body.norm(pass:through(body.layers, x))
end

return Llama
