-- Writes the reference from the LuaCATS files of types/ (see the README there). Run from the project's root.
local annotations = dofile("lua/tocha/repl/help/annotations.lua")

local reference = { full_name = annotations.full_name }

--- Sections that come first; the rest follow by file name.
local FIRST = { "tensor", "factories", "values", "copy", "views", "arithmetic", "logic", "reduce" }

local function read_section(path)
  local file <close> = assert(io.open(path))
  local source = file:read("a")
  assert(source:find("^%-%-%-@meta[^\n]*\n%-%- # "), path .. " has no title")
  return annotations.read_section(source)
end

--- Every section.
---@return tocha.help.Section[]
function reference.read()
  local sections, seen = {}, {}
  local function add(name)
    if not seen[name] then table.insert(sections, read_section("types/" .. name .. ".lua")) end
    seen[name] = true
  end
  for _, name in ipairs(FIRST) do
    add(name)
  end
  local listing = assert(io.popen("LC_ALL=C ls types"))
  for name in listing:read("a"):gmatch("([%w_]+)%.lua\n") do
    add(name)
  end
  listing:close()
  return sections
end

---@param entry tocha.help.Entry
local function signature(entry)
  local call, results, options = annotations.signature(entry)
  local line = results and ("`%s` → `%s`"):format(call, results) or ("`%s`"):format(call)
  return options and ("%s<br>Options: `%s`"):format(line, options) or line
end

--- Links in types/ start from docs/, and the pages are one folder below that.
local function prose(lines) return (table.concat(lines, "\n"):gsub("%]%(([%w/.-]+%.md)", "](../%1")) end

local function fenced(language, text) return ("```%s\n%s\n```"):format(language, text) end

local function heading(member) return (reference.full_name(member):gsub("^tocha%.", "")) end

--- The fragment that GitHub gives a heading.
local function anchor(title) return "#" .. title:lower():gsub("[^%w _-]", ""):gsub(" ", "-") end

---@param entry tocha.help.Entry
local function describe(entry)
  local parts, aliases = { "### " .. heading(entry), signature(entry), prose(entry.text) }, {}
  for i, alias in ipairs(entry.aliases) do
    aliases[i] = "`" .. (alias.owner == entry.owner and alias.name or reference.full_name(alias)) .. "`"
  end
  parts[#parts + 1] = entry.formula[1] and fenced("text", table.concat(entry.formula, "\n"))
  parts[#parts + 1] = aliases[1] and "Also " .. table.concat(aliases, ", ") .. "."
  parts[#parts + 1] = fenced("lua", entry.example)
  return table.concat(parts, "\n\n")
end

--- The namespace on whose page a class's methods are.
local CLASSES = {
  Tensor = "tocha",
  Generator = "tocha",
  Bar = "tocha",
  Event = "tocha.cuda",
  Module = "tocha.nn",
  DataLoader = "tocha.data",
  Tokenizer = "tocha.text",
  Model = "tocha.models",
  SentenceEncoder = "tocha.models",
}

local function namespace_of(entry) return CLASSES[entry.owner] or reference.full_name(entry):match("(.*)%.") end
local function file_of(namespace) return namespace:gsub("^tocha%.", "") .. ".md" end

--- For each namespace, the sections that have entries in it, with those entries alone. A section's introduction goes
--- with its first entry, and the other pages link to it.
---@return table<string, tocha.help.Section[]>
local function by_namespace()
  local namespaces = {}
  for _, section in ipairs(reference.read()) do
    local home, parts = namespace_of(section.entries[1]), {}
    local link = ("See also [`%s`](reference/%s%s)."):format(home, file_of(home), anchor(section.title))
    for _, entry in ipairs(section.entries) do
      local namespace = namespace_of(entry)
      if not parts[namespace] then
        parts[namespace] =
          { title = section.title, text = namespace == home and section.text or { link }, entries = {} }
        namespaces[namespace] = namespaces[namespace] or {}
        table.insert(namespaces[namespace], parts[namespace])
      end
      table.insert(parts[namespace].entries, entry)
    end
  end
  return namespaces
end

local NOTICE = "<!-- Written by `make reference` from types/. Edit those files, not this one. -->"

local function page(namespace, sections)
  local contents, parts = {}, {}
  for _, section in ipairs(sections) do
    local links = {}
    table.insert(parts, "## " .. section.title)
    parts[#parts + 1] = section.text[1] and prose(section.text)
    for i, entry in ipairs(section.entries) do
      links[i] = ("[`%s`](%s)"):format(entry.name, anchor(heading(entry)))
      table.insert(parts, describe(entry))
    end
    table.insert(contents, ("- [%s](%s): %s"):format(section.title, anchor(section.title), table.concat(links, ", ")))
  end
  local text = "# %s\n\n%s\n\nThe [index](README.md) explains the notation.\n\n%s\n\n%s\n"
  return text:format(namespace, NOTICE, table.concat(contents, "\n"), table.concat(parts, "\n\n"))
end

local INDEX = [[
# Reference

%s

| Namespace | What it has |
|---|---|
%s

A function whose first parameter is a tensor named `input` is also a method: `tocha.exp(t)` is `t:exp()`. A name that
ends in `_` works in place and returns its receiver. `?` marks what may be left out, and every optional argument can
also be given by name, in a trailing table. A number in parentheses after an argument is its default. Positions and
dimensions count from 1, or from the end when negative. In formulas, `x` is the input and `n` the number of elements
reduced. In the examples, `tensor` is `tocha.tensor`.

At the prompt, `tocha.help "matmul"` prints an entry, and `tocha.help "learning rate"` searches them all.
]]

--- The text of each file of docs/reference, by its name.
---@return table<string, string>
function reference.pages()
  local namespaces, names, pages, rows = by_namespace(), {}, {}, {}
  for namespace in pairs(namespaces) do
    table.insert(names, namespace)
  end
  table.sort(names)
  for i, namespace in ipairs(names) do
    local file, links = file_of(namespace), {}
    for j, section in ipairs(namespaces[namespace]) do
      links[j] = ("[%s](%s%s)"):format(section.title, file, anchor(section.title))
    end
    rows[i] = ("| [`%s`](%s) | %s |"):format(namespace, file, table.concat(links, " · "))
    pages[file] = page(namespace, namespaces[namespace])
  end
  pages["README.md"] = INDEX:format(NOTICE, table.concat(rows, "\n"))
  return pages
end

--- Writes the pages into a folder that exists.
---@param folder string
function reference.write(folder)
  for name, text in pairs(reference.pages()) do
    local file = assert(io.open(folder .. "/" .. name, "w"))
    assert(file:write(text))
    assert(file:close())
  end
end

---@param entry tocha.help.Entry
---@return boolean
function reference.needs_gpu(entry) return entry.example:find('"cuda') ~= nil end

--- Runs an example, and calls `check(promised, shown)` for each of its `-->` lines.
---@param example string
---@param check fun(promised: string, shown: string)
function reference.run(example, check)
  local tocha = require "tocha"
  local function compare(promised, ...)
    local texts = {}
    for i = 1, select("#", ...) do
      texts[i] = tostring((select(i, ...)))
    end
    check(promised, (table.concat(texts, ", "):gsub("%s+", " "):gsub("{ ", "{")))
  end
  local source = example:gsub(
    "([^\n]*)%-%-> ?([^\n]*)",
    function(expression, promised) return ("compare(%q, %s)"):format(promised, expression) end
  )
  tocha.manual_seed(1)
  local names = setmetatable({ tocha = tocha, tensor = tocha.tensor, compare = compare }, { __index = _G })
  assert(load(source, "=example", "t", names))()
end

return reference
