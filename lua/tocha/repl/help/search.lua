-- Matches what was typed against text, word by word, and against names, by edit distance.
local search = {}

--- Words that say nothing about what is sought.
local FILLERS = " a an the of to in on for and how do i what is "

--- The words in lower case, with no plural s, and with a space before each and after the last.
local function normalized(text) return (" " .. text:lower() .. " "):gsub("%W+", " "):gsub("(%w%w[^s ])s ", "%1 ") end

--- A function that scores a text, or gives nil unless that has all of the query's words. A text scores higher if it has
--- them as a phrase, and then the earlier they come. A word of four letters or more may start a longer one.
---@param query string
---@return fun(text: string): number?
function search.scorer(query)
  local words, phrase = {}, normalized(query):sub(1, -2)
  for word in phrase:gmatch(" %w+") do
    if not FILLERS:find(word .. " ", 1, true) then table.insert(words, #word > 4 and word or word .. " ") end
  end
  return function(text)
    text = normalized(text)
    local last = nil
    for _, word in ipairs(words) do
      local position = text:find(word, 1, true)
      if not position then return nil end
      last = math.max(last or 0, position)
    end
    return last and (text:find(phrase, 1, true) and 1 or 0) + 1 / last
  end
end

--- The fewest insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`.
local function edit_distance(a, b)
  local rows = {}
  for i = 0, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = i == 0 and j
        or math.min(row[j - 1] + 1, rows[i - 1][j] + 1, rows[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], rows[i - 2][j - 2] + 1)
      end
    end
    rows[i] = row
  end
  return rows[#a][#b]
end

local function letters(name) return (name:lower():gsub("[_ -]", "")) end

--- The candidates that are nearest to a name, in order; none if even those are far. Case, spaces and
--- underscores do not count.
---@param name string
---@param candidates table<string, any> by their keys
---@return string[]
function search.nearest(name, candidates)
  name = letters(name)
  local nearest, best = {}, math.min(#name // 3, #name < 11 and 2 or 3)
  for candidate in pairs(candidates) do
    local other = letters(candidate)
    local distance = math.abs(#other - #name) <= best and edit_distance(name, other) or math.huge
    if distance < best then
      nearest, best = {}, distance
    end
    nearest[#nearest + 1] = distance == best and candidate or nil
  end
  table.sort(nearest)
  return nearest
end

--- The longest candidate, of three letters or more, that a name starts with: "LSTM" for "LSTMStack".
---@param name string
---@param candidates table<string, any> by their keys
---@return string?
function search.stem(name, candidates)
  for length = math.min(#name, 40), 3, -1 do
    if candidates[name:sub(1, length)] then return name:sub(1, length) end
  end
end

return search
