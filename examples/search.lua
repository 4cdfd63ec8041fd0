-- Searches a folder of text files by meaning. Each paragraph's vector finds candidates quickly, and a reranker, which
-- reads the query and a paragraph together, puts those in order.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local program = require "support.program"
local tocha = require "tocha"

local options = program.options(
  "search",
  {
    program.DEVICE,
    { "query", "TEXT", "what to look for; by default each line that you type" },
    { "top", "N", "paragraphs to show", default = 3 },
    {
      "reranker",
      "MODEL",
      "a classifier that scores a query with a text",
      default = "cross-encoder/ms-marco-MiniLM-L6-v2",
    },
  },
  { ... },
  { { "folder", "holds .txt and .md files, at any depth" }, program.model("sentence-transformers/all-MiniLM-L6-v2") }
)

local CANDIDATES, PARAGRAPH_BYTES = 30, 800
local texts, places = {}, {}

--- A paragraph ends at an empty line, or at the first line that makes it long.
---@param path string
---@param contents string
local function add_paragraphs(path, contents)
  local text, first, number = "", 1, 0
  for line in (contents .. "\n\n"):gmatch("([^\n]*)\n") do
    number = number + 1
    if line:find("%S") then
      text, first = text .. (line .. " "):gsub("%s+", " "), text == "" and number or first
    end
    if text ~= "" and (#text > PARAGRAPH_BYTES or not line:find("%S")) then
      texts[#texts + 1], places[#places + 1], text = text, path .. ":" .. first, ""
    end
  end
end

local folder = "'" .. options.folder:gsub("^%-", "./-"):gsub("'", [['\'']]) .. "'"
local listing <close> =
  assert(io.popen("find -L " .. folder .. " -type f '(' -iname '*.txt' -o -iname '*.md' ')' -print0 | sort -z"))
for path in listing:read("a"):gmatch("[^\0]+") do
  local file <close> = io.open(path, "rb")
  local contents = file and file:read("a")
  if contents and utf8.len(contents) then
    add_paragraphs(path, (contents:gsub("^\u{feff}", "")))
  else
    io.stderr:write("Leaving out ", program.printable(path), ", which cannot be read as UTF-8\n")
  end
end
if #texts == 0 then program.stop(options.folder .. " has no .txt or .md file with text") end

local place = { device = options.device }
local encoder = program.try("", tocha.models.SentenceEncoder, options.model, place)
local tokenizer = program.try("", tocha.text.Tokenizer, options.reranker)
local reranker = program.try("", tocha.models.from_pretrained, options.reranker, place)
io.stderr:write(("Reading %d paragraphs\n"):format(#texts))
local vectors = tocha.nn.functional.normalize(encoder:encode(texts))

---@param query string
local function search(query)
  local _ <close> = tocha.no_grad()
  local _, nearest = vectors:matmul(encoder:encode(query)):topk(math.min(math.max(CANDIDATES, options.top), #texts))
  local candidates, queries, paragraphs = nearest:totable(), {}, {}
  for i, candidate in ipairs(candidates) do
    queries[i], paragraphs[i] = query, texts[candidate]
  end
  local ids, mask, types = tokenizer(queries, { text_pair = paragraphs, max_length = reranker.context })
  local logits = reranker(ids, { attention_mask = mask, token_type_ids = types })
  local scores, order = logits:select(2, -1):topk(math.min(options.top, #candidates))
  for i, rank in ipairs(order) do
    print(program.printable(("%s (%.1f)\n%s\n"):format(places[candidates[rank]], scores[i], paragraphs[rank])))
  end
end

if options.query then return program.try("", search, options.query) end
for query in program.prompts() do
  program.try("", search, query)
end
