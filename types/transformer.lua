---@meta
-- # Transformers
-- Sequences are `{length, batch, d_model}` unless `batch_first`. The masks are those of `MultiheadAttention`: true hides
-- a key, and floats are added to the scores. `is_causal` and its kin need no mask beside them.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

--- Multi-head attention, as in a transformer: projects the query, key and value, applies scaled dot-product attention
--- to each head, and projects the concatenated heads. A call is `output, weights = layer(query, key, value)`, and also
--- takes `key_padding_mask`, `need_weights`, `attn_mask`, `average_attn_weights` and `is_causal`. True in a mask hides
--- a key. `is_causal` needs no mask beside it. A query that sees no key has weights of 0.
---
--- ```lua
--- local x = tocha.ones(2, 4)
--- select(2, tocha.nn.MultiheadAttention(4, 2)(x, x, x, {is_causal = true})):detach() --> tensor({{1.0000, 0.0000}, {0.5000, 0.5000}})
--- ```
---@param embed_dim integer
---@param num_heads integer
---@param dropout? number
---@param bias? boolean
---@param add_bias_kv? boolean
---@param add_zero_attn? boolean
---@param kdim? integer
---@param vdim? integer
---@param batch_first? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {embed_dim?: integer, num_heads?: integer, dropout?: number, bias?: boolean, add_bias_kv?: boolean, add_zero_attn?: boolean, kdim?: integer, vdim?: integer, batch_first?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.MultiheadAttention(
  embed_dim,
  num_heads,
  dropout,
  bias,
  add_bias_kv,
  add_zero_attn,
  kdim,
  vdim,
  batch_first,
  device,
  dtype,
  options
)
end

--- A transformer block: self-attention, then a feed-forward network of width `dim_feedforward` (2048). `dropout` is
--- 0.1, and `activation` is `"relu"`, `"gelu"` or a function. A call is `layer(src [, src_mask, src_key_padding_mask,
--- is_causal])`. For each of the two parts `f`:
---
--- ```text
--- x = norm(x + dropout(f(x)))  -- norm_first: x + dropout(f(norm(x)))
--- ```
---
--- ```lua
--- tocha.nn.TransformerEncoderLayer(8, 2, 16)(tocha.ones(5, 3, 8), {is_causal = true}).shape --> {5, 3, 8}
--- ```
---@param d_model integer
---@param nhead integer
---@param dim_feedforward? integer
---@param dropout? number
---@param activation? string|function
---@param layer_norm_eps? number
---@param batch_first? boolean
---@param norm_first? boolean
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {d_model?: integer, nhead?: integer, dim_feedforward?: integer, dropout?: number, activation?: string|function, layer_norm_eps?: number, batch_first?: boolean, norm_first?: boolean, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.TransformerEncoderLayer(
  d_model,
  nhead,
  dim_feedforward,
  dropout,
  activation,
  layer_norm_eps,
  batch_first,
  norm_first,
  bias,
  device,
  dtype,
  options
)
end

--- A `TransformerEncoderLayer` with cross-attention to an encoder's output between its two parts. A call is `layer(tgt,
--- memory)`, and also takes `tgt_mask`, `memory_mask`, `tgt_key_padding_mask`, `memory_key_padding_mask`,
--- `tgt_is_causal` and `memory_is_causal`.
---
--- ```lua
--- tocha.nn.TransformerDecoderLayer(8, 2, 16)(tocha.ones(2, 8), tocha.ones(5, 8)).shape --> {2, 8}
--- ```
---@param d_model integer
---@param nhead integer
---@param dim_feedforward? integer
---@param dropout? number
---@param activation? string|function
---@param layer_norm_eps? number
---@param batch_first? boolean
---@param norm_first? boolean
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {d_model?: integer, nhead?: integer, dim_feedforward?: integer, dropout?: number, activation?: string|function, layer_norm_eps?: number, batch_first?: boolean, norm_first?: boolean, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.TransformerDecoderLayer(
  d_model,
  nhead,
  dim_feedforward,
  dropout,
  activation,
  layer_norm_eps,
  batch_first,
  norm_first,
  bias,
  device,
  dtype,
  options
)
end

--- A stack of copies of an encoder layer, and then `norm` if there is one. A call is `encoder(src [, mask,
--- src_key_padding_mask, is_causal])`. The last two settings change nothing.
---
--- ```lua
--- #tocha.nn.TransformerEncoder(tocha.nn.TransformerEncoderLayer(8, 2, 16), 3).layers --> 3
--- ```
---@param encoder_layer tocha.Module
---@param num_layers integer
---@param norm? tocha.Module
---@param enable_nested_tensor? boolean
---@param mask_check? boolean
---@param options? {encoder_layer?: tocha.Module, num_layers?: integer, norm?: tocha.Module, enable_nested_tensor?: boolean, mask_check?: boolean}
---@return tocha.Module
function nn.TransformerEncoder(encoder_layer, num_layers, norm, enable_nested_tensor, mask_check, options) end

--- A stack of copies of a decoder layer, and then `norm` if there is one. It is called as the layer is.
---
--- ```lua
--- #tocha.nn.TransformerDecoder(tocha.nn.TransformerDecoderLayer(8, 2, 16), 3).layers --> 3
--- ```
---@param decoder_layer tocha.Module
---@param num_layers integer
---@param norm? tocha.Module
---@param options? {decoder_layer?: tocha.Module, num_layers?: integer, norm?: tocha.Module}
---@return tocha.Module
function nn.TransformerDecoder(decoder_layer, num_layers, norm, options) end

--- An encoder and a decoder, by default of 6 layers each with a `d_model` of 512 and 8 heads. A call is `model(src,
--- tgt)`, and also takes `src_mask`, `tgt_mask` and `memory_mask`, then a `_key_padding_mask` for each of the three,
--- and then an `_is_causal`. `Transformer.generate_square_subsequent_mask(size [, device, dtype])` gives a causal mask:
--- 0 on and below the diagonal, and minus infinity above it.
---
--- ```lua
--- tocha.nn.Transformer(8, 2, 1, 1, 16)(tocha.ones(5, 8), tocha.ones(2, 8)).shape --> {2, 8}
--- tocha.nn.Transformer.generate_square_subsequent_mask(2):eq(0) --> tensor({{true, false}, {true, true}})
--- ```
---@param d_model? integer
---@param nhead? integer
---@param num_encoder_layers? integer
---@param num_decoder_layers? integer
---@param dim_feedforward? integer
---@param dropout? number
---@param activation? string|function
---@param custom_encoder? tocha.Module
---@param custom_decoder? tocha.Module
---@param layer_norm_eps? number
---@param batch_first? boolean
---@param norm_first? boolean
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {d_model?: integer, nhead?: integer, num_encoder_layers?: integer, num_decoder_layers?: integer, dim_feedforward?: integer, dropout?: number, activation?: string|function, custom_encoder?: tocha.Module, custom_decoder?: tocha.Module, layer_norm_eps?: number, batch_first?: boolean, norm_first?: boolean, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Transformer(
  d_model,
  nhead,
  num_encoder_layers,
  num_decoder_layers,
  dim_feedforward,
  dropout,
  activation,
  custom_encoder,
  custom_decoder,
  layer_norm_eps,
  batch_first,
  norm_first,
  bias,
  device,
  dtype,
  options
)
end
