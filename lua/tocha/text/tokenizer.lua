-- tocha.text.Tokenizer. src/text turns a text into ids; here are templates, batches and the way back to text.
local Part = require "tocha.text.part"
local arguments = require "tocha.support.arguments"
local chat = require "tocha.text.chat"
local core = require "tocha.core"
local decoder = require "tocha.text.decoder"
local find_source = require "tocha.hub.source"
local slips = require "tocha.support.slips"
local template = require "tocha.text.template"

local tocha = core.tocha
local FLAG, STRING = arguments.FLAG, arguments.STRING

local Tokenizer = { __name = "Tokenizer" }
Tokenizer.__index = Tokenizer

--- What each tokenizer keeps out of sight.
local insides = setmetatable({}, { __mode = "k" })

local function inside_of(self, name) return insides[self] or slips.missing_colon(name, "a tokenizer", "tokenizer") end

--- The id of a token, or nil.
function Tokenizer:token_to_id(token)
  local inside = inside_of(self, "token_to_id")
  arguments.check("token_to_id", "token", STRING, token)
  return inside.added_ids[token] or inside.model:token_to_id(token)
end

local function token_of(inside, id)
  local added = inside.added[id]
  return added and added.decoded or inside.model:id_to_token(id)
end

--- The token of an id, as the file spells it, or nil.
function Tokenizer:id_to_token(id)
  return token_of(inside_of(self, "id_to_token"), arguments.check("id_to_token", "id", arguments.INTEGER, id))
end

local ENCODING = {
  { "text_pair", STRING, optional = true },
  { "add_special_tokens", FLAG, true },
  { "split_special_tokens", FLAG, true },
  { "max_length", arguments.COUNT, optional = true },
}

local NONE = {}

--- The ids of a text, and with a second text, the type ids too.
local function encode(name, inside, text, second, o)
  local model, adds, split = inside.model, o.add_special_tokens, o.split_special_tokens
  if second then
    local texts = { model:encode(text, NONE, NONE, split), model:encode(second, NONE, NONE, split) }
    return template.fill(name, inside.templates.pair, texts, o, inside.keeps_end)
  end
  local before, after = adds and inside.before or NONE, adds and inside.after or NONE
  local ids = model:encode(text, before, after, split)
  if #ids <= (o.max_length or #ids) then return ids end
  local bare = table.move(ids, #before + 1, #ids - #after, 1, {})
  return (template.fill(name, inside.templates.single, { bare }, o, inside.keeps_end))
end

function Tokenizer:encode(text, ...)
  local inside = inside_of(self, "encode")
  if type(text) ~= "string" then arguments.check("encode", "text", STRING, text) end
  if select("#", ...) == 0 then return inside.model:encode(text, inside.before, inside.after, true) end
  local o = arguments.read("encode", ENCODING, ...)
  return encode("encode", inside, text, o.text_pair, o)
end

local BATCH = {
  { "text_pair", arguments.ANY, optional = true },
  { "padding_side", arguments.one_of("right", "left"), optional = true },
  { "device", STRING, optional = true },
  table.unpack(ENCODING, 2),
}

local function read_texts(key, texts)
  if type(texts) == "string" then texts = { texts } end
  arguments.check_sequence("tokenizer", key, texts)
  for i, text in ipairs(texts) do
    if type(text) ~= "string" then arguments.check("tokenizer", ("%s[%d]"):format(key, i), STRING, text) end
    local _, bad = utf8.len(text)
    if bad then arguments.fail("tokenizer", "%s[%d] is not UTF-8 at byte %d; convert it first", key, i, bad) end
  end
  return texts
end

local ON_CPU = { dtype = "int64", device = "cpu" }

--- Rows of several lengths as one tensor, with `filler` where the mask is false.
local function padded(rows, mask, filler, device)
  local flat = {}
  for _, row in ipairs(rows) do
    table.move(row, 1, #row, #flat + 1, flat)
  end
  local result = tocha.full(mask.shape, filler, ON_CPU)
  result[mask] = tocha.tensor(flat, ON_CPU)
  return result:to(device)
end

--- Padded ids and a mask, and for pairs, type ids.
function Tokenizer:__call(texts, ...)
  local inside, o = inside_of(self, "tokenizer"), arguments.read("tokenizer", BATCH, ...)
  local device = arguments.call_as("tokenizer", tocha.device, o.device or tocha.get_default_device())
  texts = read_texts("texts", texts)
  local seconds = o.text_pair ~= nil and read_texts("text_pair", o.text_pair)
  if seconds and #seconds ~= #texts then
    arguments.fail("tokenizer", "there are %d texts, but %d in text_pair", #texts, #seconds)
  end
  local ids, type_ids, lengths, width = {}, {}, {}, 0
  for i, text in ipairs(texts) do
    ids[i], type_ids[i] = encode("tokenizer", inside, text, seconds and seconds[i], o)
    lengths[i], width = #ids[i], math.max(width, #ids[i])
  end
  local mask = tocha.ones(width, ON_CPU):cumsum(1):le(tocha.tensor(lengths, ON_CPU):view(#texts, 1))
  if (o.padding_side or self.padding_side) == "left" then mask = mask:flip(2) end
  local padded_ids = padded(ids, mask, self.pad_token_id or self.eos_token_id or 1, device)
  if not seconds then return padded_ids, mask:to(device) end
  return padded_ids, mask:to(device), padded(type_ids, mask, 1, device)
end

local DECODING = { { "skip_special_tokens", FLAG, false } }

--- Gives a function that takes each id, the decoder's first stage, and the table that the text's pieces go to.
local function start_decoding(self, name, is_stream, ...)
  local inside, skips = inside_of(self, name), arguments.read(name, DECODING, ...).skip_special_tokens
  local pieces = {}
  local feed = inside.start_decoder(function(piece) pieces[#pieces + 1] = piece end, is_stream)
  local function take(given)
    local id = arguments.check(name, "an id", arguments.INTEGER, given)
    local token, added = token_of(inside, id), inside.added[id]
    if not token then arguments.fail(name, "no token has the id %d; ids run from 1 to %d", id, self.vocab_size) end
    if not (skips and added and added.special == true) then feed(token) end
  end
  return take, feed, pieces
end

function Tokenizer:decode(ids, ...)
  local take, feed, pieces = start_decoding(self, "decode", false, ...)
  if tocha.is_tensor(ids) then
    arguments.check_tensor("decode", ids)
    if ids.ndim > 1 then arguments.fail("decode", "expected the ids of one text, got a shape of %s", ids.shape) end
    ids = ids:totable()
  end
  if type(ids) == "number" then ids = { ids } end
  arguments.check_sequence("decode", "ids", ids)
  for _, id in ipairs(ids) do
    take(id)
  end
  feed(nil)
  return table.concat(pieces)
end

--- A function from each id to the whole characters that it completes.
function Tokenizer:stream(...)
  local take, _, pieces = start_decoding(self, "stream", true, ...)
  return function(id)
    take(id)
    local text = table.concat(pieces)
    for i = #pieces, 1, -1 do
      pieces[i] = nil
    end
    return text
  end
end

local CHAT = { { "add_generation_prompt", FLAG, false }, { "split_special_tokens", FLAG, true } }

function Tokenizer:apply_chat_template(messages, ...)
  local inside, o = inside_of(self, "apply_chat_template"), arguments.read("apply_chat_template", CHAT, ...)
  inside.source.operation = "apply_chat_template"
  inside.chat = inside.chat or chat.find_format(self, inside.config, inside.source)
  local function encode_text(text) return inside.model:encode(text, NONE, NONE, o.split_special_tokens, true) end
  return chat.encode(inside.chat, messages, o.add_generation_prompt, encode_text)
end

function Tokenizer:__tostring()
  local name = insides[self].source.name
  return ("Tokenizer(%s, %d tokens)"):format(name, self.vocab_size)
end

local function read_config(source)
  local path = source:find("tokenizer_config.json")
  local config = path and Part.of(path, "configuration", arguments.call_as("Tokenizer", tocha.io.read_json, path))
  return config and config.fields or {}
end

--- The older repositories name no token in their configuration.
local USUAL_TOKENS = {
  bos_token = { "<s>" },
  eos_token = { "</s>", "<|endoftext|>" },
  pad_token = { "[PAD]", "<pad>" },
}

local function find_named_token(self, inside, key)
  local name = inside.config[key]
  if type(name) == "table" then name = name.content end
  if type(name) == "string" then return self:token_to_id(name) end
  for _, usual in ipairs(USUAL_TOKENS[key]) do
    if inside.added_ids[usual] then return inside.added_ids[usual] end
  end
end

local SETTINGS = { { "name", STRING }, { "revision", STRING, optional = true } }

return function(...)
  local o = arguments.read("Tokenizer", SETTINGS, ...)
  local source = find_source("Tokenizer", o.name, o.revision)
  local path = source:path("tokenizer.json")
  local read = arguments.call_as("Tokenizer", function() return { core.read_tokenizer(path) } end)
  local model, file, size = table.unpack(read)
  -- The collector sees only a pointer, so it is told of the tables behind it: in kilobytes, at 64 bytes a token.
  if collectgarbage("isrunning") then collectgarbage("step", size // 16) end
  local inside = {
    model = model,
    source = source,
    config = read_config(source),
    templates = template.read(Part.of(path, "post-processor", file.post_processor)),
    start_decoder = decoder.read(Part.of(path, "decoder", file.decoder)),
    added = {},
    added_ids = {},
  }
  inside.keeps_end = inside.config.truncation_side == "left"
  inside.before, inside.after = template.around(inside.templates.single)
  for _, token in ipairs(type(file.added_tokens) == "table" and file.added_tokens or {}) do
    inside.added[token.id + 1], inside.added_ids[token.content] = token, token.id + 1
    size = math.max(size, token.id + 1)
  end

  local self = setmetatable({ vocab_size = size }, Tokenizer)
  insides[self] = inside
  for key in pairs(USUAL_TOKENS) do
    self[key .. "_id"] = find_named_token(self, inside, key)
  end
  -- A model with no limit has 1e30 here.
  local limit = inside.config.model_max_length
  self.model_max_length = math.type(limit) == "integer" and limit or nil
  self.padding_side = inside.config.padding_side == "left" and "left" or "right"
  return self
end
