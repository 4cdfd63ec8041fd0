-- model:generate: chooses one token after another. On a GPU each is one CUDA graph.
local Cache = require "tocha.models.cache"
local Config = require "tocha.models.config"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local tocha = core.tocha
local NAME = "generate"

--- The most tokens of a prompt that go through the layers together, which bounds the memory of their results.
local CHUNK = { cpu = 256, cuda = 4096 }
local DEFAULT_NEW_TOKENS = 1024

local generation = {}

local TOKEN_IDS = arguments.integers(1)
local SETTINGS = {
  { "max_new_tokens", arguments.SIZE, optional = true },
  { "do_sample", arguments.FLAG, optional = true },
  { "temperature", arguments.number("a finite number from 0", 0, 1e300), optional = true },
  { "top_k", arguments.SIZE, optional = true },
  { "top_p", arguments.FRACTION, optional = true },
  { "min_p", arguments.FRACTION, optional = true },
  { "repetition_penalty", arguments.number("a number above 0", 1e-30, 1e30), optional = true },
  {
    "eos_token_id",
    {
      wanted = "an id, or a sequence of them",
      read = function(ids) return type(ids) == "table" and not next(ids) and {} or TOKEN_IDS.read(ids) end,
    },
    optional = true,
  },
  {
    "cache",
    arguments.satisfying("what new_cache gives", function(c) return getmetatable(c) == Cache end),
    optional = true,
  },
}

--- Settings of generation_config.json that would change the text, with the value that changes nothing.
local UNSUPPORTED = {
  num_beams = 1,
  no_repeat_ngram_size = 0,
  min_length = 0,
  min_new_tokens = 0,
  typical_p = 1,
  penalty_alpha = 0,
  bad_words_ids = false,
  suppress_tokens = false,
  forced_bos_token_id = false,
  forced_eos_token_id = false,
}

--- A model's own settings for `generate`, with ids that count from 1.
---@param source tocha.hub.Source
---@param model_config tocha.models.Config
---@return table
function generation.defaults(source, model_config)
  local config, defaults = Config.open(source, "generation_config.json"), {}
  if not next(config.values) then config = model_config end
  config:refuse_others(UNSUPPORTED)
  for i = 1, #SETTINGS - 2 do
    local key = SETTINGS[i][1]
    if config.values[key] ~= nil then defaults[key] = config:get(key, SETTINGS[i][2]) end
  end
  defaults.eos_token_id = {}
  for i, id in
    ipairs((config.values.eos_token_id and config or model_config):get("eos_token_id", arguments.integers(0), {}))
  do
    defaults.eos_token_id[i] = id + 1
  end
  return defaults
end

--- Draws from the likeliest tokens. `top_p` is a share of what `top_k` has left, as in `transformers`.
local function sample(logits, o)
  local ids
  if o.top_k and o.top_k > 0 and o.top_k < #logits then
    logits, ids = logits:topk(o.top_k)
  elseif o.top_p and o.top_p < 1 then
    logits, ids = logits:sort(1, true)
  end
  local chances = ((logits - logits:amax()):double() / (o.temperature or 1)):softmax(1)
  local best = chances:amax()
  if o.top_p and o.top_p < 1 then chances = chances * (chances:cumsum(1) - chances):lt(math.max(o.top_p, 1e-300)) end
  if o.min_p then chances = chances * chances:ge(best * o.min_p) end
  local drawn = chances:multinomial(1)
  return ids and ids:index_select(1, drawn) or drawn
end

--- `used` marks the tokens of the text so far, if they have a penalty.
local function choose(logits, o, used)
  if used then
    local penalty = o.repetition_penalty
    logits = tocha.where(used, tocha.where(logits:lt(0), logits * penalty, logits / penalty), logits)
  end
  local id = o.do_sample and o.temperature ~= 0 and sample(logits, o) or logits:argmax(1, true)
  if used then used:scatter_(1, id, true) end
  return id
end

local function read_prompt(model, prompt)
  if type(prompt) == "string" then arguments.fail(NAME, "the prompt must be ids; give tokenizer:encode(text)") end
  local ids = arguments.call_as(NAME, tocha.as_tensor, prompt, { device = "cpu" })
  if ids.ndim == 2 and #ids == 1 then ids = ids:squeeze(1) end
  if ids.ndim ~= 1 or #ids == 0 or not ids.dtype:find("int") then
    arguments.fail(NAME, "the prompt must be one or more integer ids, not %s of shape %s", ids.dtype, ids.shape)
  end
  for _, id in ipairs { ids:amin():item(), ids:amax():item() } do
    if id < 1 or id > model.vocab_size then
      arguments.fail(NAME, "the prompt has the id %d, but ids go from 1 to %d", id, model.vocab_size)
    end
  end
  return ids:long():to(model:final_norm().weight.device, { copy = true })
end

local function read_options(model, ...)
  local o = arguments.read(NAME, SETTINGS, ...)
  if o.do_sample == nil and (o.temperature or o.top_k or o.top_p or o.min_p) then o.do_sample = true end
  for key, value in pairs(arguments.read_fields(NAME, SETTINGS, model.generation_config)) do
    if o[key] == nil and key ~= "max_new_tokens" then o[key] = value end
  end
  return o
end

--- A cache of the caller's gets the prompt and every token that is given but the last, unless an end token follows it.
---@return fun(): integer?
function generation.iterate(model, prompt, ...)
  local o, ids = read_options(model, ...), read_prompt(model, prompt)
  local room = o.cache and o.cache.capacity - o.cache.length or model.context
  local limit = model.generation_config.max_new_tokens or DEFAULT_NEW_TOKENS
  local left = o.max_new_tokens or math.max(1, math.min(limit, room - #ids))
  if left > room - #ids then
    local place = o.cache and "the cache's room for" or "the model's context of"
    arguments.fail(NAME, "a prompt of %d tokens and %d new ones are more than %s %d", #ids, left, place, room)
  end
  local cache, ends = o.cache or Cache.new(model, 1, #ids + left), {}
  for _, id in ipairs(o.eos_token_id or {}) do
    ends[id] = true
  end
  local used = (o.repetition_penalty or 1) ~= 1
    and tocha.zeros(model.vocab_size, { dtype = "bool", device = ids.device }):scatter_(1, ids, true)

  local function predict(x) return choose(model:apply_head(x:select(2, -1)):view(-1):float(), o, used) end
  local token
  local function step() token:copy_(predict(model:hidden_state(token:view(1, 1), nil, nil, cache))) end
  local next_token = ids.is_cuda and tocha.cuda.graphed(step) or step

  return core.keeping_caller(function()
    if left == 0 then return nil end
    local _ <close> = tocha.no_grad()
    cache:check_room(NAME, model, 1, token and 1 or #ids)
    if token then
      next_token()
    else
      local x
      for _, chunk in ipairs(ids:view(1, -1):split(-(-#ids // -(-#ids // CHUNK[ids.device:match("%a+")])), 2)) do
        x = model:hidden_state(chunk, nil, nil, cache)
      end
      token = predict(x)
    end
    local id = token:item()
    left = ends[id] and 0 or left - 1
    return not ends[id] and id or nil
  end)
end

return generation
