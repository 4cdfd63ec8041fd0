-- tocha.help: finds what the user means in the reference, which is built into the module, and lays it out as text.
local annotations = require "tocha.help.annotations"
local arguments = require "tocha.arguments"
local core = require "tocha.core"

local tocha = core.tocha

local WIDTH, INDENT = 80, "  "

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
tocha.help "views" lists the functions of a topic. The topics:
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
  return (text:gsub("%[([^]]*)%]%(([%w-]+%.md)[^)]*%)", "%1 (docs/%2)"):gsub("`", ""))
end
local function listed(names) return wrapped(table.concat(names, ", "), INDENT, INDENT, true) end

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
  for line in entry.example:gmatch("[^\n]+") do
    -- The prompt has no `tensor`, so that an example can be pasted only if it says the whole name.
    local code, result = line:match("^(.-)(%-%->.*)$")
    parts[#parts + 1] = deeper .. (code or line):gsub("%f[%w_.:]tensor([({])", "tocha.tensor%1") .. (result or "")
  end
  return table.concat(parts, "\n")
end

---@param section tocha.help.Section
local function describe_section(section)
  local parts, names = { section.title }, {}
  for paragraph in (without_markdown(table.concat(section.text, "\n")) .. "\n\n"):gmatch("(..-)\n\n") do
    local is_table = paragraph:find("^|")
    parts[#parts + 1] = is_table and INDENT .. paragraph:gsub("\n", "\n" .. INDENT)
      or wrapped(paragraph, INDENT, INDENT)
  end
  for i, entry in ipairs(section.entries) do
    names[i] = annotations.full_name(entry):gsub("^tocha%.", "")
  end
  parts[#parts + 1] = names[1] and listed(names)
  return table.concat(parts, "\n\n")
end

local function overview()
  local titles = {}
  for i, section in ipairs(sections) do
    titles[i] = section.title:lower()
  end
  table.sort(titles)
  return INTRODUCTION .. "\n" .. INDENT .. table.concat(titles, "\n" .. INDENT)
end

local function names_where(accepts)
  local names = {}
  for name in pairs(entries) do
    names[#names + 1] = accepts(name) and name or nil
  end
  table.sort(names)
  return names
end

--- Each entry once, however many of its names there are.
local function describe_all(names)
  local texts, seen = {}, {}
  for _, name in ipairs(names) do
    texts[#texts + 1] = not seen[entries[name]] and describe(name) or nil
    seen[entries[name]] = true
  end
  return texts[1] and table.concat(texts, "\n\n")
end

local function section_where(accepts)
  for _, section in ipairs(sections) do
    if accepts(section.title:lower()) then return describe_section(section) end
  end
end

local function by_name(name)
  for pattern, spelling in pairs(SPELLINGS) do
    name = name:gsub(pattern, spelling)
  end
  local exact = entries[name] and name or entries["tocha." .. name] and "tocha." .. name
  if exact then return describe(exact) end
  local lower = name:lower()
  local found = describe_all(names_where(function(full) return full:match("[^.:]*$") == name end))
    or section_where(function(title) return title == lower end)
  if found then return found end
  local alike = names_where(function(full) return full:lower():find(lower, 1, true) end)
  return alike[1] and listed(alike) or section_where(function(title) return title:find(lower, 1, true) end)
end

--- The names under which a value lies in the module, or among the methods of its classes.
local function names_of(value)
  local names = {}
  local function search(prefix, holder)
    for key, member in next, holder do
      if type(key) == "string" and not key:find("^__") then
        names[#names + 1] = rawequal(member, value) and prefix .. key or nil
        local is_library = prefix:find("%.$") and type(member) == "table" and not getmetatable(member)
        if is_library then search(prefix .. key .. ".", member) end
      end
    end
  end
  search("tocha.", tocha)
  search("t:", core.methods)
  search("module:", tocha.nn.Module)
  search("generator:", getmetatable(tocha.Generator(1)).__index)
  search("bar:", getmetatable(tocha.progress(1)))
  search("loader:", getmetatable(tocha.data.DataLoader(tocha.data.TensorDataset(tocha.ones(1, { device = "cpu" })))))
  table.sort(names)
  return names
end

local function by_value(value)
  if rawequal(value, tocha) then return overview() end
  if tocha.is_tensor(value) then return by_name("the tensor") end
  local names = names_of(value)
  -- A layer stands for its class.
  if not names[1] and getmetatable(value) then names = names_of(getmetatable(value)) end
  local documented = {}
  for _, name in ipairs(names) do
    documented[#documented + 1] = entries[name] and name or nil
  end
  return describe_all(documented) or type(value) == "table" and names[1] and by_name(names[1] .. ".")
end

--- The text that `tocha.help` prints.
---@return string
return function(...)
  local subject = ...
  if select("#", ...) == 0 or subject == "" then return overview() end
  if type(subject) == "string" then
    return by_name(subject)
      or arguments.fail("help", "nothing is named like %s; tocha.help() lists the topics", arguments.describe(subject))
  end
  return (type(subject) == "function" or type(subject) == "table" or tocha.is_tensor(subject)) and by_value(subject)
    or arguments.fail("help", "expected one of tocha's functions, or a name, got %s", arguments.describe(subject))
end
