-- A tokenizer's post-processor: the special tokens that stand around a text or a pair, and their type ids.
local Part = require "tocha.text.part"
local arguments = require "tocha.support.arguments"

local template = {}

---@class tocha.text.Piece either special tokens or a text
---@field ids? integer[]
---@field text? integer 1, or 2 for the second of a pair
---@field type_id integer

---@class tocha.text.Templates
---@field single tocha.text.Piece[]
---@field pair tocha.text.Piece[]

local ID = arguments.integer(0, (1 << 31) - 2)
local TEXTS = { A = 1, B = 2 }
local MOST_SPECIAL_IDS = 64

local function text(which, type_id) return { text = which, type_id = type_id or which } end

local function read_special(part, key, type_id)
  return { ids = { part:check(key, ID, part:get(key, Part.TABLE)[2]) + 1 }, type_id = type_id }
end

local function read_ids(part, special)
  local ids = {}
  for i, id in ipairs(special:get("ids", Part.TABLE)) do
    if i > MOST_SPECIAL_IDS then part:refuse("so many ids for one special token") end
    ids[i] = part:check("ids", ID, id) + 1
  end
  return ids
end

--- A piece is {Sequence = {id =}} or {SpecialToken = {id =}}; or in version 2 of the format, {seq =} or {ids =}.
local function read_piece(part, key, fields)
  local item = part:inner(key, fields).fields
  local piece = part:inner(key, item.Sequence or item.SpecialToken or item)
  local type_id = piece:get("type_id", ID, 0) + 1
  if item.Sequence or item.seq then
    return text(TEXTS[piece:get(item.seq and "seq" or "id", arguments.one_of("A", "B"))], type_id)
  end
  if item.SpecialToken then
    piece = part:inner("special_tokens", part:get("special_tokens", Part.TABLE)[piece:get("id", arguments.STRING)])
  end
  return { ids = read_ids(part, piece), type_id = type_id }
end

local function read_pieces(part, key, text_count)
  local pieces, seen = {}, {}
  for i, fields in ipairs(part:get(key, Part.TABLE)) do
    pieces[i] = read_piece(part, key, fields)
    seen[#seen + 1] = pieces[i].text
  end
  table.sort(seen)
  if table.concat(seen) ~= ("12"):sub(1, text_count) then
    part:refuse(("a %s that lacks or repeats a text"):format(key))
  end
  return pieces
end

local READERS = {}

function READERS.TemplateProcessing(part)
  return { single = read_pieces(part, "single", 1), pair = read_pieces(part, "pair", 2) }
end

function READERS.BertProcessing(part)
  local first, last = read_special(part, "cls", 1), read_special(part, "sep", 1)
  return { single = { first, text(1), last }, pair = { first, text(1), last, text(2), read_special(part, "sep", 2) } }
end

function READERS.RobertaProcessing(part)
  local first, last = read_special(part, "cls", 1), read_special(part, "sep", 1)
  return { single = { first, text(1), last }, pair = { first, text(1), last, last, text(2, 1), last } }
end

---@param processor? tocha.text.Part
---@return tocha.text.Templates
function template.read(processor)
  local found
  for _, part in ipairs(processor and processor:flatten("processors") or {}) do
    -- ByteLevel changes only offsets.
    if part.fields.type ~= "ByteLevel" then
      if found then part:refuse("another template before it") end
      found = (READERS[part.fields.type] or part.refuse)(part)
    end
  end
  return found or { single = { text(1) }, pair = { text(1), text(2) } }
end

--- The special ids before a single text, and those after it.
---@return integer[], integer[]
function template.around(pieces)
  local before, after = {}, {}
  local side = before
  for _, piece in ipairs(pieces) do
    if piece.text then side = after end
    if piece.ids then table.move(piece.ids, 1, #piece.ids, #side + 1, side) end
  end
  return before, after
end

--- How many ids of each text fit in `room`. The longer one gives way first, and neither is cut below half.
local function longest_first(first, second, room)
  if first + second <= room then return { first, second } end
  local shorter = math.min(first, second, room // 2)
  return first > second and { room - shorter, shorter } or { shorter, room - shorter }
end

--- The ids of one or two texts in a template, cut to `max_length` if that is given; and for two, the type ids.
---@param name string the public function
---@param pieces tocha.text.Piece[]
---@param texts integer[][]
---@param options {add_special_tokens: boolean, max_length?: integer}
---@param keeps_end boolean whether a text that is cut loses its start
---@return integer[], integer[]
function template.fill(name, pieces, texts, options, keeps_end)
  local add_special_tokens, max_length, specials = options.add_special_tokens, options.max_length, 0
  for _, piece in ipairs(pieces) do
    specials = specials + (add_special_tokens and piece.ids and #piece.ids or 0)
  end
  if specials > (max_length or specials) then
    arguments.fail(name, "a max_length of %d has no room for the %d special tokens", max_length, specials)
  end
  local lengths = longest_first(#texts[1], texts[2] and #texts[2] or 0, (max_length or math.maxinteger) - specials)
  local ids, type_ids = {}, {}
  for _, piece in ipairs(pieces) do
    local count = piece.text and lengths[piece.text] or add_special_tokens and #piece.ids or 0
    local start, all = #ids + 1, piece.ids or texts[piece.text]
    local skipped = keeps_end and #all - count or 0
    table.move(all, skipped + 1, skipped + count, start, ids)
    for i = start, texts[2] and #ids or 0 do
      type_ids[i] = piece.type_id
    end
  end
  return ids, type_ids
end

return template
