-- F.scaled_dot_product_attention, and masks as the core takes them: to add to the scores, where -inf hides a key.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local halves = require "tocha.nn.layers.halves"

local tocha = core.tocha
local NAME = "scaled_dot_product_attention"

local attention = {}

--- A mask to add to scores. A boolean one hides the keys at which it equals `hides`, and is moved to `device`.
---@param name string the argument that gave the mask
---@param mask any a tensor
---@param hides boolean
---@param device string
---@return any tensor
function attention.additive(name, mask, hides, device)
  if mask:is_floating_point() then return halves.widen(mask) end
  if mask.dtype ~= "bool" then arguments.fail(NAME, "%s must be bool or floating-point, not %s", name, mask.dtype) end
  return tocha.where(mask:to(device), hides and -math.huge or 0.0, hides and 0.0 or -math.huge)
end

--- The mask that hides from each query the keys after it.
---@param query any a tensor
---@param key any a tensor
---@return any tensor
function attention.causal(query, key)
  local length = query:size(-2)
  if length ~= key:size(-2) then
    local text = "is_causal needs as many queries as keys, not %d and %d; say which keys each query sees with attn_mask"
    arguments.fail(NAME, text, length, key:size(-2))
  end
  return tocha.full({ length, length }, -math.huge, { device = query.device, dtype = "float32" }):triu(1)
end

local SETTINGS = {
  { "query", arguments.TENSOR },
  { "key", arguments.TENSOR },
  { "value", arguments.TENSOR },
  { "attn_mask", arguments.TENSOR, optional = true },
  { "dropout_p", arguments.FRACTION, 0 },
  { "is_causal", arguments.FLAG, false },
  { "scale", arguments.NUMBER, optional = true },
  { "enable_gqa", arguments.FLAG, false },
}

--- Repeats each head of a key or value for the group of query heads that shares it.
local function for_each_head(t, query)
  if t.ndim < 3 or query.ndim < 3 or t:size(-3) == 0 or query:size(-3) % t:size(-3) ~= 0 then
    arguments.fail(NAME, "enable_gqa needs the heads of %s to divide those of the query, %s", t.shape, query.shape)
  end
  return t:repeat_interleave(query:size(-3) // t:size(-3), -3)
end

local function compute(o)
  local query, key, value = core.autocast_lower(o.query), core.autocast_lower(o.key), core.autocast_lower(o.value)
  local dtype = query.dtype
  if o.enable_gqa then
    -- The heads' gradients are summed before they are rounded.
    if key.dtype == query.dtype and value.dtype == query.dtype then
      query, key, value = halves.widen(query), halves.widen(key), halves.widen(value)
    end
    key, value = for_each_head(key, query), for_each_head(value, query)
  end
  local mask = o.attn_mask and attention.additive("attn_mask", o.attn_mask, false, query.device)
  return core.attend(query, key, value, mask, o.is_causal, o.dropout_p, o.scale):to(dtype)
end

function attention.scaled_dot_product_attention(...)
  return arguments.call_as(NAME, compute, arguments.read(NAME, SETTINGS, ...))
end

return attention
