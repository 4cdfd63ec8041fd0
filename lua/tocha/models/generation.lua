-- model:generate: chooses one token after another. On a GPU each is one CUDA graph.
local Cache = require "tocha.models.cache"
local Config = require "tocha.models.config"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local map = require "tocha.support.map"

local tocha = core.tocha
local NAME = "generate"

--- The most tokens of a prompt that go through the layers together, which bounds the memory of their results.
local CHUNK = { cpu = 256, cuda = 4096 }
local DEFAULT_NEW_TOKENS = 1024

local generation = {}

--- An id from `first`, or a sequence of them, which may be empty.
local function token_ids(first)
  local some = arguments.integers(first)
  local function read(ids) return type(ids) == "table" and not next(ids) and {} or some.read(ids) end
  return { wanted = some.wanted, read = read }
end

--- The settings that generation_config.json gives as they are.
local CHOICES = {
  { "max_new_tokens", arguments.SIZE, optional = true },
  { "do_sample", arguments.FLAG, optional = true },
  { "temperature", arguments.number("a finite number from 0", 0, 1e300), optional = true },
  { "top_k", arguments.SIZE, optional = true },
  { "top_p", arguments.FRACTION, optional = true },
  { "min_p", arguments.FRACTION, optional = true },
  { "repetition_penalty", arguments.number("a number above 0", 1e-30, 1e30), optional = true },
}
local SETTINGS = { table.unpack(CHOICES) }
table.insert(SETTINGS, { "eos_token_id", token_ids(1), optional = true })
table.insert(SETTINGS, Cache.SETTING)
table.insert(SETTINGS, { "max_length", arguments.COUNT, optional = true })

--- Settings of generation_config.json that would change the text, with the value that changes nothing.
local UNSUPPORTED = {
  num_beams = 1,
  no_repeat_ngram_size = 0,
  encoder_no_repeat_ngram_size = 0,
  encoder_repetition_penalty = 1,
  min_length = 0,
  min_new_tokens = 0,
  typical_p = 1,
  epsilon_cutoff = 0,
  eta_cutoff = 0,
  penalty_alpha = 0,
  guidance_scale = 1,
  top_h = false,
  bad_words_ids = false,
  sequence_bias = false,
  suppress_tokens = false,
  begin_suppress_tokens = false,
  forced_bos_token_id = false,
  forced_eos_token_id = false,
  exponential_decay_length_penalty = false,
  stop_strings = false,
  token_healing = false,
  watermarking_config = false,
}

--- A model's own settings for `generate`, with ids that count from 1. Those that it refuses keep no model from loading.
---@param source tocha.hub.Source
---@param model_config tocha.models.Config
---@return table
function generation.defaults(source, model_config)
  local config = Config.open(source, "generation_config.json")
  -- An older config.json has the settings itself, with a max_length of 20 that nobody chose.
  local defaults = { max_length = config:get("max_length", arguments.COUNT, false) or nil }
  if not next(config.values) then config = model_config end
  for _, setting in ipairs(CHOICES) do
    local key = setting[1]
    if config.values[key] ~= nil then defaults[key] = config:get(key, setting[2]) end
  end
  for key in pairs(UNSUPPORTED) do
    defaults[key] = config.values[key]
  end
  local ends = (config.values.eos_token_id and config or model_config):get("eos_token_id", token_ids(0), {})
  defaults.eos_token_id = map(ends, function(id) return id + 1 end)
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

--- The caller's settings over the model's. A length that the caller gives replaces both of the model's.
local function read_options(model, ...)
  local o = arguments.read(NAME, SETTINGS, ...)
  local refused, text = Config.find_unsupported(model.generation_config, UNSUPPORTED)
  if refused then
    arguments.fail(NAME, "%s is not supported; to go without, set model.generation_config.%s = nil", text, refused)
  end
  local defaults = arguments.read_fields(NAME, SETTINGS, model.generation_config)
  if o.do_sample == nil and (o.temperature or o.top_k or o.top_p or o.min_p) then o.do_sample = true end
  if not (o.max_new_tokens or o.max_length) then o.usual_new_tokens = defaults.max_new_tokens end
  defaults.max_new_tokens = nil
  for key, value in pairs(defaults) do
    if o[key] == nil then o[key] = value end
  end
  return o
end

--- The most tokens to give. Only a `max_new_tokens` of the caller's is not cut to the room that there is.
local function count_new_tokens(model, o, prompt_length)
  local length = prompt_length + (o.cache and o.cache.length or 0)
  local room = (o.cache and o.cache.capacity or model.context) - length
  local limit = o.max_new_tokens or o.usual_new_tokens
  if not limit and o.max_length and length >= o.max_length then
    arguments.fail(NAME, "the text has %d tokens, and max_length is %d; give max_new_tokens", length, o.max_length)
  end
  limit = limit or o.max_length and o.max_length - length or DEFAULT_NEW_TOKENS
  local count = o.max_new_tokens or math.min(limit, math.max(room, 1))
  if count > room then
    local place = o.cache and "the cache's room for" or "the model's context of"
    local text = "a prompt of %d tokens and %d new ones are more than %s %d"
    arguments.fail(NAME, text, prompt_length, count, place, room + prompt_length)
  end
  return count
end

--- Gives the prompt to the cache in parts of like size, and gives the last one's hidden state.
local function prefill(model, ids, cache)
  local x
  for _, part in ipairs(ids:view(1, -1):chunk(math.ceil(#ids / CHUNK[ids.device:match("%a+")]), 2)) do
    x = model:hidden_state(part, nil, nil, cache)
  end
  return x
end

--- A cache of the caller's gets the prompt and every token that is given but the last, unless an end token follows it.
---@return fun(): integer?
function generation.iterate(model, prompt, ...)
  local o, ids = read_options(model, ...), read_prompt(model, prompt)
  local left = count_new_tokens(model, o, #ids)
  local cache, ends = o.cache or Cache.new(model, 1, #ids + left), {}
  for _, id in ipairs(o.eos_token_id or {}) do
    ends[id] = true
  end
  local used = (o.repetition_penalty or 1) ~= 1
    and tocha.zeros(model.vocab_size, { dtype = "bool", device = ids.device }):scatter_(1, ids, true)

  local function predict(x) return choose(model:apply_head(x:select(2, -1)):view(-1):float(), o, used) end
  local token
  local function step() token:copy_(predict(model:hidden_state(token:view(1, 1), nil, nil, cache))) end
  local next_token, held = ids.is_cuda and tocha.cuda.graphed(step) or step, cache.length

  return core.keeping_caller(function()
    if left == 0 then return nil end
    if cache.length ~= held then
      arguments.fail(NAME, "it cannot go on: its last step was interrupted, or something else has changed its cache")
    end
    local _ <close> = tocha.no_grad()
    cache:check_room(NAME, model, 1, token and 1 or #ids)
    if token then
      next_token()
    else
      token = predict(prefill(model, ids, cache))
    end
    local id = token:item()
    held, left = cache.length, ends[id] and 0 or left - 1
    return not ends[id] and id or nil
  end)
end

return generation
