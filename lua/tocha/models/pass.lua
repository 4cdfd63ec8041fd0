-- What all the layers share in one pass over some tokens: their positions, which keys each sees, and the cache.
local core = require "tocha.core"
local replay = require "tocha.support.replay"

local tocha = core.tocha

---@class tocha.models.Pass
---@field batch integer
---@field count integer the new tokens of each text
---@field seen integer those that the cache held before
---@field slots any {count}: where the new tokens stand among all, from 1
---@field positions any {1 or batch, count}: the same, not counting padding
---@field tokens? any {batch, count}: false at padding
---@field mask? any what attention takes
---@field is_causal boolean whether attention needs no mask but the causal one
---@field cache? tocha.models.Cache
---@field is_fixed boolean whether it reads the whole cache through a mask, so that a CUDA graph can replay it
---@field layer integer the layers that have attended
local Pass = {}
Pass.__index = Pass

local GARBAGE_BYTES, CHEAP_HEAP_KB = 4 << 20, 8 << 10

--- The least memory that tensors have held since the last whole collection here.
local least = math.huge

--- Tries a step, and then a whole collection. Beside a large heap that is left to the pacer, which allows more garbage.
local function collect_if_due()
  least = math.min(least, tocha.memory_allocated())
  if tocha.memory_allocated() <= least + GARBAGE_BYTES then return end
  if not collectgarbage("isrunning") or collectgarbage("count") > CHEAP_HEAP_KB then return end
  collectgarbage("step")
  if tocha.memory_allocated() <= least + GARBAGE_BYTES then return end
  collectgarbage()
  least = tocha.memory_allocated()
end

local function counting(first, count, device) return tocha.arange(first, first + count, { device = device }) end

--- The keys that each new token of a decoder sees. `visible` may be nil.
local function causal_mask(self, visible, width, window)
  window = window and window < width and window
  if not (visible or window or self.is_fixed) and (self.seen == 0 or self.count == 1) then return nil end
  local keys, queries = counting(1, width, self.slots.device), self.slots:unsqueeze(2)
  local mask = keys:le(queries)
  if window then mask = mask & keys:gt(queries - window) end
  return visible and mask & visible or mask
end

---@param model table
---@param ids any {batch, count}
---@param tokens? any the attention mask
---@param cache? tocha.models.Cache
---@return tocha.models.Pass
function Pass.new(model, ids, tokens, cache)
  local seen, count = cache and cache.length or 0, ids:size(2)
  local self = { batch = #ids, count = count, seen = seen, tokens = tokens, cache = cache, layer = 0 }
  local width, visible = seen + count, tokens
  self.is_fixed = cache ~= nil and ids.is_cuda and (seen > 0 or replay.is_recording())
  self.slots = counting(self.is_fixed and 1 or seen + 1, count, ids.device)
  if cache then
    if self.is_fixed then
      width, self.slots = cache.capacity, self.slots + cache.position
    end
    if tokens then cache.is_padded = cache.visible:index_copy_(2, self.slots, tokens) ~= nil end
    visible = cache.is_padded and cache.visible:narrow(2, 1, width) or nil
  end
  self.positions = self.slots:unsqueeze(1)
  if visible then
    local counted = visible:cumsum(2):index_select(2, self.slots)
    self.positions = tokens and tocha.where(tokens, counted, self.positions) or counted
    visible = visible:unsqueeze(2):unsqueeze(2)
  end
  self.mask = visible
  if model.is_causal then self.mask = causal_mask(self, visible, width, model.sliding_window) end
  self.is_causal = model.is_causal and not self.mask and count > 1
  return setmetatable(self, Pass)
end

--- Runs the blocks in turn. Between two, nearly all that the last has made is garbage, so that is when to collect.
---@param blocks table a list of modules that take x and the pass
---@return any tensor
function Pass:through(blocks, x)
  for i = 1, #blocks do
    x = blocks[i](x, self)
    if not (x.requires_grad or x.is_cuda) then collect_if_due() end
  end
  return x
end

--- From {batch, count, heads * width} to {batch, heads, count, width}.
---@return any tensor
function Pass:split_heads(x, width) return x:view(self.batch, self.count, -1, width):transpose(2, 3) end

--- Stores the new tokens' keys or values, and gives those to attend to.
local function extend(self, held, new)
  if self.is_fixed then return held:index_copy_(3, self.slots, new:to(held.dtype)) end
  held:narrow(3, self.seen + 1, self.count):copy_(new)
  return held:narrow(3, 1, self.seen + self.count)
end

--- The next layer's attention, with the heads joined again. Several heads of the query may share one of the key.
---@param dropout number
---@param scale? number
---@return any tensor {batch, count, heads * width}
function Pass:attend(query, key, value, dropout, scale)
  local cache, layer = self.cache, self.layer + 1
  if cache then
    self.layer, key, value = layer, extend(self, cache.keys[layer], key), extend(self, cache.values[layer], value)
  end
  return core.attend(query, key, value, self.mask, self.is_causal, dropout, scale, true):transpose(2, 3):flatten(3)
end

--- The row of x for each text's first or last token that is not padding.
---@param x any {batch, count, features}
---@param which "first"|"last"
---@return any tensor {batch, features}
function Pass:pick(x, which)
  if not self.tokens then return x:select(2, which == "first" and 1 or -1) end
  local ranks = which == "first" and self.tokens:long() or self.tokens * self.slots
  return x:take_along_dim(ranks:argmax(2):view(-1, 1, 1), 2):squeeze(2)
end

return Pass
