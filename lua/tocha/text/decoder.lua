-- A tokenizer's decoder, as a chain of stages that take tokens one at a time, so that one code serves a whole sequence
-- and a stream. A stage is a function that is given each token, and then nil, and passes on what it makes of them.
local Part = require "tocha.text.part"
local arguments = require "tocha.support.arguments"

local decoder = {}

local REPLACEMENT = "\u{fffd}"

--- The bytes of GPT-2's alphabet: those that print in Latin-1 are themselves, and the others follow from U+0100.
local BYTES = {}
do
  local next_letter = 0x100
  for byte = 0, 255 do
    local prints = byte > 32 and byte < 127 or byte > 160 and byte ~= 173
    BYTES[utf8.char(prints and byte or next_letter)] = string.char(byte)
    next_letter = next_letter + (prints and 0 or 1)
  end
end

--- Starts of characters that are not finished, the longer before the shorter.
local UNFINISHED = {
  "^\xf0[\x90-\xbf][\x80-\xbf]?",
  "^[\xf1-\xf3][\x80-\xbf][\x80-\xbf]?",
  "^\xf4[\x80-\x8f][\x80-\xbf]?",
  "^\xe0[\xa0-\xbf]",
  "^\xed[\x80-\x9f]",
  "^[\xe1-\xec\xee\xef][\x80-\xbf]",
  "^[\xc2-\xf4]",
}

local function unfinished_end(bytes, at)
  for _, pattern in ipairs(UNFINISHED) do
    local _, last = bytes:find(pattern, at)
    if last then return last end
  end
end

--- The whole characters, with U+FFFD for what cannot become one; and the start of one that further bytes may finish.
local function whole_characters(bytes)
  local parts, at = {}, 1
  while true do
    local _, bad = utf8.len(bytes, at)
    parts[#parts + 1] = bytes:sub(at, bad and bad - 1)
    local last = bad and unfinished_end(bytes, bad)
    if not bad or last == #bytes then return table.concat(parts), bad and bytes:sub(bad) or "" end
    parts[#parts + 1], at = REPLACEMENT, (last or bad) + 1
  end
end

--- Takes bytes, and passes on whole characters.
local function assemble(pass)
  local held = ""
  return function(bytes)
    if not bytes then
      if held ~= "" then pass(REPLACEMENT) end
      return pass(nil)
    end
    bytes, held = held .. bytes, ""
    if not utf8.len(bytes) then
      bytes, held = whole_characters(bytes)
    end
    pass(bytes)
  end
end

--- The stage that passes on `change(token, is_first)`.
local function each_token(change)
  return function(pass)
    local is_first = true
    return function(token)
      pass(token and change(token, is_first))
      is_first = false
    end
  end
end

local function replaced(text, old, new)
  return (text:gsub(old:gsub("%p", "%%%0"), function() return new end))
end

--- Each gives a function that makes the stage, from the next one and whether this is a stream. `fused` says that the
--- tokens count as one by now, so that only the text's first is a start.
local READERS = {}

--- An added token may have characters from outside the alphabet, and is then itself.
local function bytes_of(token)
  local is_spelled = true
  local bytes = token:gsub(utf8.charpattern, function(letter)
    is_spelled = is_spelled and BYTES[letter]
    return is_spelled
  end)
  return is_spelled and bytes or token
end

function READERS.ByteLevel()
  return function(pass) return each_token(bytes_of)(assemble(pass)) end
end

--- A run of byte tokens that is not UTF-8 is U+FFFD for each. A stream cannot wait for the run's end.
function READERS.ByteFallback()
  return function(pass, is_stream)
    local run = {}
    local function flush()
      local bytes = table.concat(run)
      if run[1] then pass(utf8.len(bytes) and bytes or REPLACEMENT:rep(#run)) end
      run = {}
    end
    return function(token)
      local hex = token and token:match("^<0x(%x%x)>$")
      if not hex then
        flush()
        return pass(token)
      end
      local byte = string.char(tonumber(hex, 16))
      if is_stream and not byte:find("[\x80-\xbf]") then flush() end
      run[#run + 1] = byte
      if is_stream and unfinished_end(table.concat(run), 1) ~= #run then flush() end
    end
  end
end

function READERS.Fuse()
  return function(pass) return pass end
end

--- A replacement that is longer could grow a text out of all measure, stage by stage.
function READERS.Replace(part, fused)
  local old, new = part:get("pattern", Part.TABLE).String, part:get("content", arguments.STRING)
  if type(old) ~= "string" or #new > #old or old == "" then part:refuse("a Regex, or a content that is longer") end
  if fused and utf8.len(old) > 1 then part:refuse("a pattern that could span tokens") end
  return each_token(function(token) return replaced(token, old, new) end)
end

function READERS.Strip(part, fused)
  local content, most = part:get("content", arguments.STRING), part:get("start", arguments.SIZE)
  if part:get("stop", arguments.SIZE) > 0 or content == "" then part:refuse("a stop, or no content") end
  return function(pass)
    local left = most
    return function(token)
      if not token then return pass(nil) end
      left = fused and left or most
      while left > 0 and token:sub(1, #content) == content do
        token, left = token:sub(#content + 1), left - 1
      end
      left = token == "" and left or 0
      pass(token)
    end
  end
end

function READERS.Metaspace(part, fused)
  local space = part:get("replacement", arguments.STRING)
  if fused or space == "" then part:refuse("fused tokens, or no replacement") end
  local prepends = part.fields.prepend_scheme ~= "never" and part.fields.add_prefix_space ~= false
  return each_token(function(token, is_first) return replaced(token, space, is_first and prepends and "" or " ") end)
end

local CLEANUPS = { " .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're" }

function READERS.WordPiece(part, fused)
  if fused then part:refuse("fused tokens") end
  local prefix, cleans = part:get("prefix", arguments.STRING, "##"), part:get("cleanup", arguments.FLAG, true)
  return each_token(function(token, is_first)
    if not is_first then token = token:sub(1, #prefix) == prefix and token:sub(#prefix + 1) or " " .. token end
    for _, spaced in ipairs(cleans and token:find("[.?!,']") and CLEANUPS or {}) do
      token = replaced(token, spaced, (spaced:gsub(" ", "")))
    end
    return token
  end)
end

local JOIN_WITH_SPACES = each_token(function(token, is_first) return is_first and token or " " .. token end)
local MAX_STAGES = 16

--- Gives `start(write, is_stream)`, which gives the first stage of a new chain, whose text goes to `write`.
---@param whole? tocha.text.Part
---@return fun(write: fun(text: string?), is_stream: boolean): fun(token: string?)
function decoder.read(whole)
  local makers, fused = {}, false ---@type function[], boolean
  if not whole then makers[1] = JOIN_WITH_SPACES end
  for i, part in ipairs(whole and whole:flatten("decoders") or {}) do
    local read = READERS[part.fields.type]
    if not read then part:refuse() end
    if i > MAX_STAGES then part:refuse("so many before it") end
    makers[i] = read(part, fused)
    fused = fused or part.fields.type == "Fuse" or part.fields.type == "ByteLevel"
  end
  return function(write, is_stream)
    for i = #makers, 1, -1 do
      write = makers[i](write, is_stream)
    end
    return write
  end
end

return decoder
