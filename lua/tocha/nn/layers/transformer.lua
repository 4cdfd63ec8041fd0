-- The transformer of "Attention Is All You Need": its layers, their stacks, and the whole.
local LayerNorm = require("tocha.nn.layers.normalize").LayerNorm
local Module = require "tocha.nn.module"
local ModuleList = require("tocha.nn.layers.containers").ModuleList
local MultiheadAttention = require("tocha.nn.layers.multihead").MultiheadAttention
local arguments = require "tocha.support.arguments"
local basic = require "tocha.nn.layers.basic"
local init = require "tocha.nn.initializers"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha
local tree = require "tocha.nn.tree"

local F = tocha.nn.functional
local COUNT, FLAG = arguments.COUNT, arguments.FLAG
local MODULE = arguments.satisfying("a module", tree.is_module)
local ACTIVATION = arguments.satisfying(
  '"relu", "gelu" or a function',
  function(value) return value == "relu" or value == "gelu" or arguments.is_callable(value) end
)

local function mask(name) return { name, arguments.TENSOR, optional = true } end
local function causal(name) return { name, FLAG, false } end

local transformer = {}

--- Defines a class whose `build` keeps what it needs. Its children's text and errors say the rest.
local function define(name, settings, build, forward)
  local class = Module:extend(name)
  function class:init(...) arguments.call_as(name, build, self, arguments.read(name, settings, ...)) end
  class.forward, transformer[name] = forward, class
  return class
end

local LAYER = {
  { "d_model", COUNT },
  { "nhead", COUNT },
  { "dim_feedforward", COUNT, 2048 },
  { "dropout", arguments.FRACTION, 0.1 },
  { "activation", ACTIVATION, "relu" },
  { "layer_norm_eps", arguments.NONNEGATIVE, 1e-5 },
  { "batch_first", FLAG, false },
  { "norm_first", FLAG, false },
  layer.BIAS,
  layer.DEVICE,
  layer.DTYPE,
}

local function new_norm(o) return LayerNorm(o.d_model, o.layer_norm_eps, true, o.bias, o.device, o.dtype) end

--- A layer has a block for each attention, and one that feeds forward. Each block has a norm and a dropout.
local function build_layer(self, o, ...)
  if o.d_model % o.nhead ~= 0 then
    arguments.fail(self.__name, "nhead must divide d_model, but they are %d and %d", o.nhead, o.d_model)
  end
  local attentions, options = { ... }, { batch_first = o.batch_first, device = o.device, dtype = o.dtype }
  for _, name in ipairs(attentions) do
    self[name] = MultiheadAttention(o.d_model, o.nhead, o.dropout, o.bias, options)
  end
  self.linear1 = basic.Linear(o.d_model, o.dim_feedforward, o.bias, o.device, o.dtype)
  self.dropout = basic.Dropout(o.dropout)
  self.linear2 = basic.Linear(o.dim_feedforward, o.d_model, o.bias, o.device, o.dtype)
  self.norm_first = o.norm_first
  for i = 1, #attentions + 1 do
    self["norm" .. i] = new_norm(o)
  end
  for i = 1, #attentions + 1 do
    self["dropout" .. i] = basic.Dropout(o.dropout)
  end
  self.activation = type(o.activation) == "string" and F[o.activation] or o.activation
end

--- With no memory, it is self-attention.
local function attend(_, x, attention, memory, attn_mask, key_padding_mask, is_causal)
  return (attention(x, memory or x, memory or x, key_padding_mask, false, attn_mask, true, is_causal))
end

local function feed_forward(self, x) return self.linear2(self.dropout(self.activation(self.linear1(x)))) end

local function residual(self, norm, dropout, block, x, ...)
  if self.norm_first then return x + dropout(block(self, norm(x), ...)) end
  return norm(x + dropout(block(self, x, ...)))
end

local function check_sequences(self, name, t)
  layer.check_input(self, name, t, 2, 3, "{length, batch, d_model}, {batch, length, d_model} or {length, d_model}")
end

local ENCODER_LAYER_CALL = { mask("src_mask"), mask("src_key_padding_mask"), causal("is_causal") }

local function encode_once(self, x, ...)
  local o = arguments.read(self.__name, ENCODER_LAYER_CALL, ...)
  check_sequences(self, "src", x)
  local padding = o.src_key_padding_mask
  x = residual(self, self.norm1, self.dropout1, attend, x, self.self_attn, nil, o.src_mask, padding, o.is_causal)
  return residual(self, self.norm2, self.dropout2, feed_forward, x)
end

local DECODER_CALL = {
  mask("tgt_mask"),
  mask("memory_mask"),
  mask("tgt_key_padding_mask"),
  mask("memory_key_padding_mask"),
  causal("tgt_is_causal"),
  causal("memory_is_causal"),
}

local function decode_once(self, x, memory, ...)
  local o = arguments.read(self.__name, DECODER_CALL, ...)
  check_sequences(self, "tgt", x)
  check_sequences(self, "memory", memory)
  local padding, is_causal = o.tgt_key_padding_mask, o.tgt_is_causal
  x = residual(self, self.norm1, self.dropout1, attend, x, self.self_attn, nil, o.tgt_mask, padding, is_causal)
  local cross = self.multihead_attn
  padding, is_causal = o.memory_key_padding_mask, o.memory_is_causal
  x = residual(self, self.norm2, self.dropout2, attend, x, cross, memory, o.memory_mask, padding, is_causal)
  return residual(self, self.norm3, self.dropout3, feed_forward, x)
end

define("TransformerEncoderLayer", LAYER, function(self, o) build_layer(self, o, "self_attn") end, encode_once)
define(
  "TransformerDecoderLayer",
  LAYER,
  function(self, o) build_layer(self, o, "self_attn", "multihead_attn") end,
  decode_once
)

--- As in PyTorch, all the layers start with the same weights.
local function build_stack(self, o)
  self.layers = ModuleList()
  for i = 1, o.num_layers do
    self.layers[i] = Module.clone(o.encoder_layer or o.decoder_layer)
  end
  self.num_layers, self.norm = o.num_layers, o.norm
end

local NUM_LAYERS, NORM = { "num_layers", arguments.SIZE }, { "norm", MODULE, optional = true }
local ENCODER_CALL = { mask("mask"), mask("src_key_padding_mask"), causal("is_causal") }

local function encode(self, x, ...)
  local o = arguments.read(self.__name, ENCODER_CALL, ...)
  for _, each in ipairs(self.layers) do
    x = each(x, o.mask, o.src_key_padding_mask, o.is_causal)
  end
  return self.norm and self.norm(x) or x
end

local function decode(self, x, memory, ...)
  local o = arguments.read(self.__name, DECODER_CALL, ...)
  local padding, memory_padding = o.tgt_key_padding_mask, o.memory_key_padding_mask
  for _, each in ipairs(self.layers) do
    x = each(x, memory, o.tgt_mask, o.memory_mask, padding, memory_padding, o.tgt_is_causal, o.memory_is_causal)
  end
  return self.norm and self.norm(x) or x
end

-- The last two settings are PyTorch's choices of a way. They are accepted, and change nothing.
define("TransformerEncoder", {
  { "encoder_layer", MODULE },
  NUM_LAYERS,
  NORM,
  { "enable_nested_tensor", FLAG, true },
  { "mask_check", FLAG, true },
}, build_stack, encode)
define("TransformerDecoder", { { "decoder_layer", MODULE }, NUM_LAYERS, NORM }, build_stack, decode)

local WHOLE = {
  { "d_model", COUNT, 512 },
  { "nhead", COUNT, 8 },
  { "num_encoder_layers", arguments.SIZE, 6 },
  { "num_decoder_layers", arguments.SIZE, 6 },
  LAYER[3],
  LAYER[4],
  LAYER[5],
  { "custom_encoder", MODULE, optional = true },
  { "custom_decoder", MODULE, optional = true },
  table.unpack(LAYER, 6),
}

local function build_whole(self, o)
  local of_layer = arguments.read_fields(self.__name, LAYER, o)
  local function stack(name, depth)
    local first = transformer[name .. "Layer"](of_layer)
    return transformer[name](first, depth, new_norm(o))
  end
  self.encoder = o.custom_encoder or stack("TransformerEncoder", o.num_encoder_layers)
  self.decoder = o.custom_decoder or stack("TransformerDecoder", o.num_decoder_layers)
  self.d_model, self.nhead, self.batch_first = o.d_model, o.nhead, o.batch_first
  for _, parameter in ipairs(Module.parameters(self)) do
    if parameter.ndim > 1 then init.xavier_uniform_(parameter) end
  end
end

local WHOLE_CALL = {
  mask("src_mask"),
  mask("tgt_mask"),
  mask("memory_mask"),
  mask("src_key_padding_mask"),
  mask("tgt_key_padding_mask"),
  mask("memory_key_padding_mask"),
  causal("src_is_causal"),
  causal("tgt_is_causal"),
  causal("memory_is_causal"),
}

local Transformer = define("Transformer", WHOLE, build_whole, function(self, src, tgt, ...)
  local o = arguments.read(self.__name, WHOLE_CALL, ...)
  check_sequences(self, "src", src)
  check_sequences(self, "tgt", tgt)
  local memory = self.encoder(src, o.src_mask, o.src_key_padding_mask, o.src_is_causal)
  return self.decoder(tgt, memory, arguments.read_fields(self.__name, DECODER_CALL, o))
end)

local SQUARE_MASK = { { "sz", arguments.SIZE }, layer.DEVICE, layer.DTYPE }

--- It is static in PyTorch, so it takes a dot or a colon.
function Transformer.generate_square_subsequent_mask(...)
  local is_method = type((...)) == "table" and getmetatable((...)) ~= nil
  local o = arguments.read("generate_square_subsequent_mask", SQUARE_MASK, select(is_method and 2 or 1, ...))
  return tocha.full({ o.sz, o.sz }, -math.huge, { device = o.device, dtype = o.dtype }):triu(1)
end

return transformer
