-- F.scaled_dot_product_attention, and masks as the core takes them: to add to the scores, where -inf hides a key.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local halves = require "tocha.nn.layers.halves"

local tocha = core.tocha
local NAME = "scaled_dot_product_attention"

local attention = {}

--- A mask to add to scores. A boolean one hides the keys at which it is true, and is moved to `device`.
---@param name string the argument that gave the mask
---@param mask any a tensor
---@param device string
---@return any tensor
function attention.additive(name, mask, device)
  if mask:is_floating_point() then return halves.widen(mask) end
  if mask.dtype ~= "bool" then arguments.fail(NAME, "%s must be bool or floating-point, not %s", name, mask.dtype) end
  return tocha.where(mask:to(device), -math.huge, 0.0)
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

local function compute(o)
  if o.attn_mask and o.is_causal then arguments.fail(NAME, "give attn_mask or is_causal, not both") end
  return core.attend(o.query, o.key, o.value, o.attn_mask, o.is_causal, o.dropout_p, o.scale, o.enable_gqa)
end

function attention.scaled_dot_product_attention(...)
  return arguments.call_as(NAME, compute, arguments.read(NAME, SETTINGS, ...))
end

return attention
