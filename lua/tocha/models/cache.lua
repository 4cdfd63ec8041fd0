-- The keys and values of the tokens that a decoder has seen, in memory that is allocated once.
local arguments = require "tocha.support.arguments"
local replay = require "tocha.support.replay"
local tocha = require("tocha.core").tocha

---@class tocha.models.Cache
---@field owner table the model
---@field batch integer
---@field capacity integer
---@field length integer the tokens that it holds
---@field position any the same as a tensor, which a CUDA graph reads
---@field keys any[] a tensor {batch, heads, capacity, width} for each layer
---@field values any[]
---@field visible any {batch, capacity}: false at padding
---@field is_padded boolean whether it has been given an attention mask
local Cache = { __name = "Cache" }
Cache.__index = Cache

--- The option by which a function takes one.
Cache.SETTING = {
  "cache",
  arguments.satisfying("what new_cache gives", function(value) return getmetatable(value) == Cache end),
  optional = true,
}

--- Memory that is never written is never touched on the CPU, where attention reads only the tokens that are held.
---@return tocha.models.Cache
function Cache.new(owner, batch, capacity)
  local like = owner:final_norm().weight
  local self =
    { owner = owner, batch = batch, capacity = capacity, length = 0, is_padded = false, keys = {}, values = {} }
  local shape = { owner.num_layers, 2, batch, owner.num_key_value_heads, capacity, owner.head_dim }
  local all = (like.is_cuda and tocha.zeros or tocha.empty)(shape, { dtype = like.dtype, device = like.device })
  for i = 1, owner.num_layers do
    self.keys[i], self.values[i] = all[i][1], all[i][2]
  end
  self.position = tocha.zeros(1, { dtype = "int64", device = like.device })
  self.visible = tocha.ones(batch, capacity, { dtype = "bool", device = like.device })
  return setmetatable(self, Cache)
end

--- Raises unless that model can add these ids.
---@param name string the public function
function Cache:check_room(name, model, batch, count)
  local like, own = model:final_norm().weight, self.keys[1]
  if self.owner ~= model or like.device ~= own.device or like.dtype ~= own.dtype then
    arguments.fail(name, "the cache was made by another model, or before this one moved; call new_cache again")
  elseif batch ~= self.batch then
    arguments.fail(name, "the cache is for a batch of %d, not %d", self.batch, batch)
  elseif self.length + count > self.capacity then
    arguments.fail(
      name,
      "the cache holds %d of %d tokens, and has no room for %d more",
      self.length,
      self.capacity,
      count
    )
  end
end

--- Notes which of the new tokens are padding: with no mask none, whatever a call that failed has noted there.
---@param slots any {count}
---@param tokens? any the attention mask
function Cache:note_padding(slots, tokens)
  if tokens then
    self.is_padded = true
    self.visible:index_copy_(2, slots, tokens)
  elseif self.is_padded then
    self.visible:index_fill_(2, slots, true)
  end
end

--- Counts the tokens that every layer has stored. A CUDA graph goes on counting them.
---@param count integer
function Cache:advance(count)
  local is_padded = self.is_padded
  local function advance() self.length = self.length + count end
  self.position:add_(count)
  advance()
  replay.use(self)
  replay.add(function() return self.length + count <= self.capacity and self.is_padded == is_padded end, advance)
end

--- Forgets all but the first tokens.
function Cache:crop(length)
  if getmetatable(self) ~= Cache then arguments.fail("crop", "call it with a colon: cache:crop(length)") end
  length = arguments.check("crop", "length", arguments.integer(0, self.length), length)
  if replay.is_recording() then arguments.fail("crop", "a graph cannot record it; call it between calls") end
  self.position:fill_(length)
  self.visible:narrow(2, length + 1, self.capacity - length):fill_(true)
  self.length, self.is_padded = length, self.is_padded and length > 0
end

local TEXT = "Cache(%d of %d tokens, batch %d)"

function Cache:__tostring() return TEXT:format(self.length, self.capacity, self.batch) end

return Cache
