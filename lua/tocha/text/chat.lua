-- Conversations in the ChatML and the Llama 3 format. A model's Jinja template is never run: it only tells which it is.
local arguments = require "tocha.support.arguments"

local chat = {}

local NAME = "apply_chat_template"

--- What Python's strip, and so Jinja's trim, takes for white space.
local function is_space(code)
  return code >= 9 and code <= 13
    or code >= 28 and code <= 32
    or code >= 0x2000 and code <= 0x200a
    or ("\u{85}\u{a0}\u{1680}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}"):find(utf8.char(code), 1, true)
end

local function trimmed(text)
  local first, last
  for at, code in utf8.codes(text) do
    if not is_space(code) then
      first, last = first or at, at
    end
  end
  return first and text:sub(first, utf8.offset(text, 2, last) - 1) or ""
end

--- A format has the special tokens that it is known by. `turn` gives a message's pieces: a number is one of those
--- tokens, and a string is text. With no content, the turn is left open.
local FORMATS = {
  {
    tokens = { "<|im_start|>", "<|im_end|>" },
    unless = "<|im_sep|>",
    turn = function(role, content) return { 1, role .. "\n" .. (content or ""), content and 2, content and "\n" } end,
  },
  {
    tokens = { "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>" },
    start = "<|begin_of_text|>",
    turn = function(role, content) return { 1, role, 2, "\n\n" .. trimmed(content or ""), content and 3 } end,
  },
}

--- The template's source: in the configuration, perhaps among others by name, or in a file of its own.
local function read_template(config, source)
  local template = config.chat_template
  for _, named in ipairs(type(template) == "table" and template or {}) do
    if type(named) == "table" and named.name == "default" then template = named.template end
  end
  if type(template) == "string" then return template end
  local path = source:find("chat_template.jinja")
  local file <close> = path and io.open(path)
  return file and file:read("a")
end

--- The format's ids, if the model has its tokens and any template uses them.
local function ids_of(format, tokenizer, template)
  local function is_used(token) return template:find(token, 1, true) ~= nil end
  if template and format.unless and is_used(format.unless) then return nil end
  local ids = {}
  for i, token in ipairs(format.tokens) do
    ids[i] = tokenizer:token_to_id(token)
    if not ids[i] or template and not is_used(token) then return nil end
  end
  return ids
end

---@class tocha.text.ChatFormat
---@field ids integer[]
---@field start? integer the id before the first turn
---@field turn function

---@param source tocha.hub.Source
---@return tocha.text.ChatFormat
function chat.find_format(tokenizer, config, source)
  local template = read_template(config, source)
  for _, format in ipairs(FORMATS) do
    local ids = ids_of(format, tokenizer, template)
    local start = format.start and tokenizer:token_to_id(format.start)
    if template and template:find("bos_token") then start = start or tokenizer.bos_token_id end
    if ids then return { ids = ids, start = start, turn = format.turn } end
  end
  return arguments.fail(
    NAME,
    "%s has neither the ChatML nor the Llama 3 format; build a prompt with encode",
    source.name
  )
end

local function read_field(message, i, key)
  local value = arguments.check(NAME, ("the %s of message %d"):format(key, i), arguments.STRING, message[key])
  return utf8.len(value) and value or arguments.fail(NAME, "the %s of message %d is not UTF-8", key, i)
end

--- `encode(text)` gives the ids of a text that follows other tokens.
---@param format tocha.text.ChatFormat
---@return integer[]
function chat.encode(format, messages, add_generation_prompt, encode)
  arguments.check_sequence(NAME, "messages", messages)
  local ids = { format.start }
  local function add(pieces)
    for _, piece in ipairs(pieces) do
      local more = type(piece) == "string" and encode(piece) or { format.ids[piece] }
      table.move(more, 1, #more, #ids + 1, ids)
    end
  end
  for i, message in ipairs(messages) do
    if type(message) ~= "table" then
      arguments.fail(NAME, 'message %d must be a table such as {role = "user", content = "Hi"}', i)
    end
    if message.tool_calls then arguments.fail(NAME, "the tool_calls of message %d are not supported", i) end
    add(format.turn(read_field(message, i, "role"), read_field(message, i, "content")))
  end
  if add_generation_prompt then add(format.turn("assistant")) end
  return ids
end

return chat
