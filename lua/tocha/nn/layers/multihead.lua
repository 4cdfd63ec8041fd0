-- nn.MultiheadAttention. Inside, everything is {batch, length, features}, and then {batch, heads, length, features}.
local Linear = require("tocha.nn.layers.basic").Linear
local arguments = require "tocha.support.arguments"
local attention = require "tocha.nn.layers.attention"
local core = require "tocha.core"
local init = require "tocha.nn.initializers"
local layer = require "tocha.nn.layers.layer"

local tocha = core.tocha
local F = tocha.nn.functional
local COUNT, FLAG = arguments.COUNT, arguments.FLAG
local INPUTS = { "query", "key", "value" }
local SEPARATE_WEIGHTS = { "q_proj_weight", "k_proj_weight", "v_proj_weight" }

local function widths(self) return { self.embed_dim, self.kdim or self.embed_dim, self.vdim or self.embed_dim } end

local function build(self, o)
  local size, width = o.embed_dim, widths(self)
  if size % o.num_heads ~= 0 then
    arguments.fail(self.__name, "num_heads must divide embed_dim, but they are %d and %d", o.num_heads, size)
  end
  self.head_dim = size // o.num_heads
  self.in_proj_weight = width[2] == size and width[3] == size and layer.parameter(o, 3 * size, size) or nil
  for i, name in ipairs(self.in_proj_weight and {} or SEPARATE_WEIGHTS) do
    self[name] = layer.parameter(o, size, width[i])
  end
  self.in_proj_bias = o.bias and layer.parameter(o, 3 * size) or nil
  self.bias_k = o.add_bias_kv and layer.parameter(o, 1, 1, size) or nil
  self.bias_v = o.add_bias_kv and layer.parameter(o, 1, 1, size) or nil
  self.out_proj = Linear(size, size, o.bias, o.device, o.dtype)
end

local function reset(self)
  for name, parameter in self:named_parameters(false) do
    local draw = name:find("weight$") and init.xavier_uniform_
      or name:find("^bias") and init.xavier_normal_
      or init.zeros_
    draw(parameter)
  end
  if self.out_proj.bias then init.zeros_(self.out_proj.bias) end
end

local function batch_first(self, t)
  if t.ndim == 2 then return t:unsqueeze(1) end
  return self.batch_first and t or t:transpose(1, 2)
end

local function check_inputs(self, given)
  local order = self.batch_first and "batch, length" or "length, batch"
  for i, width in ipairs(widths(self)) do
    local t, shapes = given[i], ("{%s, %d} or {length, %d}"):format(order, width, width)
    layer.check_input(self, INPUTS[i], t, 2, 3, shapes)
    if t:size(-1) ~= width then
      arguments.fail(self.__name, "%s must have the shape %s, not %s", INPUTS[i], shapes, t.shape)
    end
  end
  local query, key, value = given[1], given[2], given[3]
  local batch = self.batch_first and 1 or 2
  local are_paired = query.ndim == key.ndim and key.ndim == value.ndim and #key == #value
  if not are_paired or key.ndim == 3 and (key:size(2) ~= value:size(2) or query:size(batch) ~= key:size(batch)) then
    local text =
      "query, key and value need one batch size, and the last two one length, in the order %s; they are %s, %s and %s"
    arguments.fail(self.__name, text, order, query.shape, key.shape, value.shape)
  end
end

--- Self-attention takes one matrix product for all three. Otherwise the keys and values that no query sees are zeroed
--- first, or a NaN there would reach the gradients of the weights.
local function project(self, given, mask)
  if self.in_proj_weight and rawequal(given[1], given[2]) and rawequal(given[1], given[3]) then
    return batch_first(self, F.linear(given[1], self.in_proj_weight, self.in_proj_bias)):chunk(3, 3)
  end
  if mask and tocha.is_grad_enabled() then
    local unseen = mask:eq(-math.huge):all(mask.ndim == 4 and { 2, 3 } or 1):unsqueeze(-1)
    if given[2].ndim == 2 then
      unseen = unseen:reshape(#given[2], 1)
    elseif not self.batch_first then
      unseen = unseen.ndim == 3 and unseen:transpose(1, 2) or unseen:unsqueeze(2)
    end
    given = { given[1], given[2]:masked_fill(unseen, 0), given[3]:masked_fill(unseen, 0) }
  end
  local weights = self.in_proj_weight and self.in_proj_weight:chunk(3) or {}
  local biases, projected = self.in_proj_bias and self.in_proj_bias:chunk(3) or {}, {}
  for i, name in ipairs(SEPARATE_WEIGHTS) do
    projected[i] = batch_first(self, F.linear(given[i], weights[i] or self[name], biases[i]))
  end
  return projected
end

local function adds_keys(self) return self.bias_k or self.add_zero_attn end

local function check_mask(self, name, mask, ...)
  local shapes = {}
  for i, sizes in ipairs { ... } do
    shapes[i] = "{" .. table.concat(sizes, ", ") .. "}"
    if tostring(mask.shape) == shapes[i] then return end
  end
  arguments.fail(self.__name, "%s must have the shape %s, not %s", name, table.concat(shapes, " or "), mask.shape)
end

--- One mask for all reasons, or nil. With an attn_mask, is_causal only describes it. Without one it needs a mask only
--- if the layer adds keys.
local function merge_masks(self, o, query, key, is_batched)
  local batch, queries, keys, mask = #query, query:size(2), key:size(2), nil
  if o.attn_mask then
    check_mask(self, "attn_mask", o.attn_mask, { queries, keys }, { batch * self.num_heads, queries, keys })
    mask = attention.additive("attn_mask", o.attn_mask, query.device)
    if mask.ndim == 3 then mask = mask:reshape(batch, self.num_heads, queries, keys) end
  elseif o.is_causal and adds_keys(self) then
    mask = attention.causal(query, key)
  end
  if not o.key_padding_mask then return mask end
  check_mask(self, "key_padding_mask", o.key_padding_mask, is_batched and { batch, keys } or { keys })
  local padding = attention.additive("key_padding_mask", o.key_padding_mask, query.device)
  padding = padding:reshape(batch, 1, 1, keys)
  return mask and mask + padding or padding
end

--- Adds the learned row and the row of zeros, if the layer has them, to a key or a value.
local function with_extra_rows(self, t, learned)
  if learned then t = tocha.cat({ t, learned:expand(#t, 1, self.embed_dim) }, 2) end
  return self.add_zero_attn and F.pad(t, { 0, 0, 0, 1 }) or t
end

local function split_heads(self, t) return t:reshape(#t, t:size(2), self.num_heads, self.head_dim):transpose(2, 3) end

local CALL = {
  { "key_padding_mask", arguments.TENSOR, optional = true },
  { "need_weights", FLAG, true },
  { "attn_mask", arguments.TENSOR, optional = true },
  { "average_attn_weights", FLAG, true },
  { "is_causal", FLAG, false },
}

local function forward(self, query, key, value, ...)
  local o, given = arguments.read(self.__name, CALL, ...), { query, key, value }
  check_inputs(self, given)
  local needs_mask = o.attn_mask or o.key_padding_mask or adds_keys(self)
  local mask = needs_mask and merge_masks(self, o, batch_first(self, query), batch_first(self, key), query.ndim == 3)
    or nil
  local q, k, v = table.unpack(project(self, given, mask))
  local keys = k:size(2)
  k, v = with_extra_rows(self, k, self.bias_k), with_extra_rows(self, v, self.bias_v)
  if mask and k:size(2) > keys then mask = F.pad(mask, { 0, k:size(2) - keys }) end

  q, k, v = split_heads(self, q), split_heads(self, k), split_heads(self, v)
  local dropout = self.training and self.dropout or 0
  local attend = o.need_weights and core.attend_with_weights or core.attend
  local heads, weights = attend(q, k, v, mask, o.is_causal and not o.attn_mask and not adds_keys(self), dropout)
  if weights then weights = (o.average_attn_weights and weights:mean(2) or weights):to(q.dtype) end

  local joined = heads:transpose(2, 3):flatten(3)
  if query.ndim == 2 then return self.out_proj(joined[1]), weights and weights[1] end
  return self.out_proj(batch_first(self, joined)), weights
end

return {
  MultiheadAttention = layer.define("MultiheadAttention", {
    { "embed_dim", COUNT },
    { "num_heads", COUNT },
    { "dropout", arguments.FRACTION, 0 },
    layer.BIAS,
    { "add_bias_kv", FLAG, false },
    { "add_zero_attn", FLAG, false },
    { "kdim", COUNT, optional = true },
    { "vdim", COUNT, optional = true },
    { "batch_first", FLAG, false },
    layer.DEVICE,
    layer.DTYPE,
    build = build,
    reset = reset,
    forward = forward,
  }),
}
