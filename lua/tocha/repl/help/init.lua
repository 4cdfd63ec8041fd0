-- tocha.help: finds what the user means in the reference, which is built into the module, and lays it out as text.
local annotations = require "tocha.repl.help.annotations"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local lazy = require "tocha.support.lazy"
local map = require "tocha.support.map"
local search = require "tocha.repl.help.search"
local topics = require "tocha.repl.help.topics"

local tocha = core.tocha

local WIDTH, INDENT = 80, "  "

--- How many entries a search shows with their summaries. The rest are only named.
local SUMMARIES = 10

--- What PyTorch's users and the annotations write, and what the reference does.
local SPELLINGS = {
  ["^torch%."] = "tocha.",
  ["^F%."] = "nn.functional.",
  ["^Tensor[.:]"] = "t:",
  ["^Module[.:]"] = "module:",
}

local INTRODUCTION = [[
tocha.help(tocha.matmul) and tocha.help "matmul" describe a function.
tocha.help "pool" lists the names that have that in them.
tocha.help "learning rate" searches the descriptions.
tocha.help "indexing" explains a topic. The topics:
]]

--- The sections, and each entry under all its names.
local sections, entries = {}, {}
for source in core.annotations():gsub("\n%-%-%-@meta", "\n\0---@meta"):gmatch("[^\0]+") do
  table.insert(sections, annotations.read_section(source))
  for _, entry in ipairs(sections[#sections].entries) do
    for _, name in ipairs(annotations.names(entry)) do
      entries[name] = entry
    end
  end
end

--- Words in lines of the terminal's width. With `glue`, lines break only after a comma.
local function wrapped(text, first, rest, glue)
  local lines, line = {}, nil
  for word in (glue and text:gsub("([^,]) ", "%1\0") or text):gmatch("[^ \n]+") do
    if line and #line + 1 + #word > WIDTH then
      lines[#lines + 1], line = line, rest .. word
    else
      line = line and line .. " " .. word or first .. word
    end
  end
  lines[#lines + 1] = line
  return (table.concat(lines, "\n"):gsub("\0", " "))
end

local function without_markdown(text)
  return (text:gsub("%[([^]]*)%]%(([%w/-]+%.md)[^)]*%)", "%1 (docs/%2)"):gsub("`", ""))
end
local function listed(names) return wrapped(table.concat(names, ", "), INDENT, INDENT, true) end

local function short(name) return (name:gsub("^tocha%.", "")) end

local function paragraphs(text)
  local parts = {}
  for paragraph in (without_markdown(text) .. "\n\n"):gmatch("(..-)\n\n") do
    local is_table = paragraph:find("^|")
    parts[#parts + 1] = is_table and INDENT .. paragraph:gsub("\n", "\n" .. INDENT)
      or wrapped(paragraph, INDENT, INDENT)
  end
  return parts[1] and table.concat(parts, "\n\n")
end

--- The prompt has no `tensor`, so an example can be pasted only if it says the whole name.
local function pasteable(example)
  return (
    example:gsub("[^\n]+", function(line)
      local code, result = line:match("^(.-)(%-%->.*)$")
      return INDENT:rep(2) .. (code or line):gsub("%f[%w_.:]tensor([({])", "tocha.tensor%1") .. (result or "")
    end)
  )
end

--- An entry that has several names is headed by the one that was asked for, or by that method's function.
local function describe(name)
  local entry = entries[name]
  local call, results, options = annotations.signature(entry)
  local names, deeper = annotations.names(entry), INDENT:rep(2)
  for i, other in ipairs(names) do
    if other == name:gsub("^t:", "tocha.") then table.insert(names, 1, table.remove(names, i)) end
  end
  call = names[1] .. call:match("%(.*")
  local parts = { wrapped(results and call .. " -> " .. results or call, "", deeper, true) }
  parts[#parts + 1] = options and wrapped("options: " .. options, INDENT, deeper, true)
  parts[#parts + 1] = names[2] and wrapped("also: " .. table.concat(names, ", ", 2), INDENT, deeper, true)
  parts[#parts + 1] = "\n" .. wrapped(without_markdown(table.concat(entry.text, " ")), INDENT, INDENT) .. "\n"
  parts[#parts + 1] = entry.formula[1] and deeper .. table.concat(entry.formula, "\n" .. deeper) .. "\n"
  parts[#parts + 1] = pasteable(entry.example)
  return table.concat(parts, "\n")
end

---@param section tocha.help.Section
local function functions_of(section)
  return listed(map(section.entries, function(entry) return short(annotations.full_name(entry)) end))
end

---@param section tocha.help.Section
local function describe_section(section)
  local parts = { section.title }
  parts[#parts + 1] = paragraphs(table.concat(section.text, "\n"))
  parts[#parts + 1] = functions_of(section)
  return table.concat(parts, "\n\n")
end

local function quoted(names) return '"' .. table.concat(names, '", "') .. '"' end

--- A topic stands for the section of its title, if there is one.
---@param topic tocha.help.Topic
local function describe_topic(topic)
  local parts = { topic.title, paragraphs(topic.text), pasteable(topic.example) }
  for _, section in ipairs(sections) do
    parts[#parts + 1] = section.title == topic.title and functions_of(section) or nil
  end
  parts[#parts + 1] = wrapped("See also tocha.help " .. quoted(topic.see), INDENT, INDENT:rep(2), true)
  return table.concat(parts, "\n\n")
end

--- Each topic under every word that asks for it.
local topic_of = {}
for _, topic in ipairs(topics) do
  for _, word in ipairs { topic.title:lower(), table.unpack(topic.also) } do
    topic_of[word] = topic
  end
end

local function titles_of(these)
  local titles = map(these, function(this) return this.title:lower() end)
  table.sort(titles)
  return titles
end

local function overview()
  local text = '%s\n%s\n\ntocha.help "views" lists a family of functions. The families:\n\n%s%s'
  return text:format(INTRODUCTION, listed(titles_of(topics)), INDENT, table.concat(titles_of(sections), "\n" .. INDENT))
end

local function names_where(accepts)
  local names = {}
  for name in pairs(entries) do
    names[#names + 1] = accepts(name) and name or nil
  end
  table.sort(names)
  return names
end

--- Each entry once, however many of its names there are. A name with no entry is left out.
local function describe_all(names)
  local texts, seen = {}, {}
  for _, name in ipairs(names) do
    local entry = entries[name]
    if entry and not seen[entry] then
      texts[#texts + 1], seen[entry] = describe(name), true
    end
  end
  return texts[1] and table.concat(texts, "\n\n")
end

local function section_where(accepts)
  for _, section in ipairs(sections) do
    if accepts(section.title:lower()) then return describe_section(section) end
  end
end

local function last_part(name) return name:match("[^.:]*$") end

--- An entry's first sentence.
local function summary(entry)
  local text = without_markdown(table.concat(entry.text, " "))
  return text:match("^(.-%.) ") or text
end

--- The names of the entries that a scorer accepts, best first, but for those that are `shown` already.
local function ranked(score, shown)
  local names, points, skipped = {}, {}, {}
  for _, name in ipairs(shown) do
    skipped[entries[name]] = true
  end
  for name, entry in pairs(entries) do
    if name == annotations.full_name(entry) and not skipped[entry] then
      points[name] = score(table.concat(entry.text, " ") .. " " .. last_part(name))
      names[#names + 1] = points[name] and name
    end
  end
  table.sort(names, function(a, b) return points[a] > points[b] or points[a] == points[b] and a < b end)
  return names
end

--- The entries, topics and sections whose text has the query's words.
local function by_description(query, shown)
  local score, lines, titles = search.scorer(query), {}, {}
  local names = ranked(score, shown)
  for i = 1, math.min(#names, SUMMARIES) do
    lines[i] = wrapped(names[i] .. ": " .. summary(entries[names[i]]), INDENT, INDENT:rep(3))
  end
  for _, topic in ipairs(topics) do
    titles[#titles + 1] = score(topic.text) and topic.title:lower()
  end
  for _, section in ipairs(sections) do
    local title = section.title:lower()
    titles[#titles + 1] = not topic_of[title] and score(title .. " " .. table.concat(section.text, " ")) and title
      or nil
  end
  local others = table.move(names, SUMMARIES + 1, #names, 1, {})
  lines[#lines + 1] = others[1] and wrapped("also: " .. table.concat(others, ", "), INDENT, INDENT:rep(3), true)
  lines[#lines + 1] = titles[1] and wrapped("See tocha.help " .. quoted(titles), INDENT, INDENT:rep(3), true)
  return lines[1] and table.concat(lines, "\n")
end

local function by_name(name)
  for pattern, spelling in pairs(SPELLINGS) do
    name = name:gsub(pattern, spelling)
  end
  local exact = entries[name] and name or entries["tocha." .. name] and "tocha." .. name
  if exact then return describe(exact) end
  local lower = name:lower()
  local found = describe_all(names_where(function(full) return last_part(full) == name end))
    or topic_of[lower] and describe_topic(topic_of[lower])
    or section_where(function(title) return title == lower end)
  if found then return found end
  local alike = names_where(function(full) return full:lower():find(lower, 1, true) end)
  if not alike[1] then
    return section_where(function(title) return (" " .. title):find(" " .. lower, 1, true) end)
      or by_description(last_part(name), {})
  end
  local described = not name:find("[.:]") and by_description(name, alike)
  return listed(alike) .. (described and "\n\n" .. described or "")
end

--- The query with each word replaced by the nearest in the descriptions, if that finds something.
local function respelt(query)
  local vocabulary = {}
  for _, entry in pairs(entries) do
    for word in table.concat(entry.text, " "):lower():gmatch("%a+") do
      vocabulary[word] = true
    end
  end
  local guess = query:gsub("%a+", function(word) return search.nearest(word, vocabulary)[1] end)
  return by_description(guess, {}) and guess or nil
end

--- What may have been meant: names and titles that are spelt alike, or words of the descriptions, or a name's start.
local function suggestions(subject)
  local known = {}
  for name in pairs(entries) do
    known[last_part(name)] = true
  end
  for word in pairs(topic_of) do
    known[word] = true
  end
  for _, section in ipairs(sections) do
    known[section.title:lower()] = true
  end
  local nearest = search.nearest(last_part(subject), known)
  return nearest[1] and table.move(nearest, 1, 5, 1, {})
    or { respelt(subject) or search.stem(last_part(subject), known) }
end

local function unknown(subject)
  local meant = suggestions(subject)
  local advice = meant[1] and ("did you mean %s?"):format(quoted(meant):gsub('(.*"), ', "%1 or "))
  return ("nothing is named like %s; %s"):format(arguments.describe(subject), advice or "tocha.help() lists the topics")
end

--- The names under which a value lies in the module, or among the methods of its classes.
local function names_of(value)
  local names = {}
  local function visit(prefix, holder)
    for key, member in next, holder do
      if type(key) == "string" and not key:find("^__") then
        names[#names + 1] = rawequal(member, value) and prefix .. key or nil
        lazy.load_classes(member)
        local is_library = prefix:find("%.$") and type(member) == "table" and not getmetatable(member)
        if is_library then visit(prefix .. key .. ".", member) end
      end
    end
  end
  visit("tocha.", tocha)
  visit("t:", core.methods)
  visit("module:", tocha.nn.Module)
  visit("generator:", getmetatable(tocha.Generator(1)).__index)
  visit("bar:", getmetatable(tocha.progress(1)))
  visit("loader:", getmetatable(tocha.data.DataLoader(tocha.data.TensorDataset(tocha.ones(1, { device = "cpu" })))))
  table.sort(names)
  return names
end

local function by_value(value)
  if rawequal(value, tocha) then return overview() end
  if tocha.is_tensor(value) then return by_name("the tensor") end
  local names = names_of(value)
  -- A layer stands for its class.
  if not names[1] and getmetatable(value) then names = names_of(getmetatable(value)) end
  return describe_all(names) or type(value) == "table" and names[1] and by_name(names[1] .. ".")
end

--- The text that `tocha.help` prints.
---@return string
return function(...)
  local subject = ...
  if select("#", ...) == 0 or subject == "" then return overview() end
  if type(subject) == "string" then return by_name(subject) or arguments.fail("help", "%s", unknown(subject)) end
  return (type(subject) == "function" or type(subject) == "table" or tocha.is_tensor(subject)) and by_value(subject)
    or arguments.fail("help", "expected one of tocha's functions, or a name, got %s", arguments.describe(subject))
end
