-- What all the layers share in one pass over some tokens: their positions, which keys each sees, and the cache.
local core = require "tocha.core"
local map = require "tocha.support.map"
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
---@field is_causal boolean whether attention adds its causal mask to that
---@field bands? table[] in place of those two, under a sliding window
---@field cache? tocha.models.Cache
---@field is_fixed boolean whether it reads the whole cache through a mask, so that a CUDA graph can replay it
---@field layer integer the layers that have attended
local Pass = {}
Pass.__index = Pass

local BAND_TOKENS = 512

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

--- Which of `count` keys from `first` the tokens in those slots see. `visible` and `window` may be nil.
local function causal_mask(slots, first, count, visible, window)
  local keys, queries = counting(first, count, slots.device), slots:unsqueeze(2)
  local mask = keys:le(queries)
  if window then mask = mask & keys:gt(queries - window) end
  return visible and mask & visible:narrow(4, first, count) or mask
end

--- Divides the new tokens into bands, each with the keys in its window, so that no work or mask grows as a square.
local function bands_of(self, visible, window)
  local bands = {}
  for first = 1, self.count, BAND_TOKENS do
    local count, first_key = math.min(BAND_TOKENS, self.count - first + 1), math.max(1, self.seen + first - window + 1)
    local keys = self.seen + first + count - first_key
    local mask = causal_mask(self.slots:narrow(1, first, count), first_key, keys, visible, window)
    bands[#bands + 1] = { first = first, count = count, first_key = first_key, keys = keys, mask = mask }
  end
  return bands
end

--- Keeps each token of a decoder from the later ones. Attention's own causal mask takes no memory, so it comes first.
local function hide_future(self, visible, width, window)
  window = window and window < width and window
  if window and not self.is_fixed then
    self.bands = bands_of(self, visible, window)
  elseif self.is_fixed or self.seen > 0 and self.count > 1 then
    self.mask = causal_mask(self.slots, 1, width, visible, window)
  else
    self.is_causal = self.count > 1
  end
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
    cache:note_padding(self.slots, tokens)
    visible = cache.is_padded and cache.visible:narrow(2, 1, width) or nil
  end
  self.positions = self.slots:unsqueeze(1)
  if visible then
    local counted = visible:cumsum(2):index_select(2, self.slots)
    self.positions = tokens and tocha.where(tokens, counted, self.positions) or counted
    visible = visible:unsqueeze(2):unsqueeze(2)
  end
  self.mask, self.is_causal = visible, false
  if model.is_causal then hide_future(self, visible, width, model.sliding_window) end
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

local function attend_in_bands(bands, query, key, value, dropout, scale)
  local function attend(band)
    local keys, values = key:narrow(3, band.first_key, band.keys), value:narrow(3, band.first_key, band.keys)
    return core.attend(query:narrow(3, band.first, band.count), keys, values, band.mask, false, dropout, scale, true)
  end
  return tocha.cat(map(bands, attend), 3)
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
  local heads = self.bands and attend_in_bands(self.bands, query, key, value, dropout, scale)
    or core.attend(query, key, value, self.mask, self.is_causal, dropout, scale, true)
  return heads:transpose(2, 3):flatten(3)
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
