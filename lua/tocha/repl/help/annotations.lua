-- Reads the LuaCATS files of types/ (see the README there), for tocha.help and for the reference.
local annotations = {}

---@class tocha.help.Entry
---@field owner string "operations", "tocha", "Tensor", "cuda", ...
---@field name string
---@field aliases {owner: string, name: string}[]
---@field text string[] the description's lines
---@field formula string[] its lines, if it has one
---@field example string
---@field parameters {name: string, type: string}[]
---@field returns string[]

---@class tocha.help.Section
---@field title string
---@field text string[]
---@field entries tocha.help.Entry[]

--- How users reach each owner's members.
local PREFIXES = {
  operations = "tocha.",
  tocha = "tocha.",
  Tensor = "t:",
  Generator = "generator:",
  Event = "event:",
  functional = "tocha.nn.functional.",
  parallel = "tocha.nn.parallel.",
  init = "tocha.nn.init.",
  utils = "tocha.nn.utils.",
  Module = "module:",
  DataLoader = "loader:",
  Bar = "bar:",
  Tokenizer = "tokenizer:",
  Model = "model:",
  SentenceEncoder = "encoder:",
  lr_scheduler = "tocha.optim.lr_scheduler.",
  swa_utils = "tocha.optim.swa_utils.",
  windows = "tocha.signal.windows.",
  rnn = "tocha.nn.utils.rnn.",
  derivatives = "tocha.autograd.functional.",
  utilities = "tocha.utils.",
}

---@param member {owner: string, name: string}
---@return string
function annotations.full_name(member)
  local prefix = PREFIXES[member.owner] or ("tocha.%s."):format(member.owner)
  return prefix .. member.name
end

---@param block string the lines between two blank ones
---@return tocha.help.Entry?
local function read_entry(block)
  local owner, name = block:match("\nfunction ([%w_]+)[.:]([%w_]+)%(")
  if not owner then return nil end
  local entry = { owner = owner, name = name, aliases = {}, text = {}, formula = {}, parameters = {}, returns = {} }
  local example = {}
  local into = entry.text
  local after_fence = { ["--- ```lua"] = example, ["--- ```text"] = entry.formula, ["--- ```"] = entry.text }
  for line in block:gmatch("[^\n]+") do
    local tag, rest = line:match("^%-%-%-@(%a+) (.*)")
    local alias_owner, alias = line:match('^([%w_]+)[.[]"?([%w_]+)"?]? = ')
    if tag == "param" then
      local parameter, type = rest:match("(%S+) (.*)")
      table.insert(entry.parameters, { name = parameter, type = type })
    elseif tag == "return" then
      table.insert(entry.returns, rest)
    elseif alias then
      table.insert(entry.aliases, { owner = alias_owner, name = alias })
    elseif after_fence[line] then
      into = after_fence[line]
    elseif line:find("^%-%-%- ") then
      table.insert(into, line:sub(5))
    end
  end
  entry.example = table.concat(example, "\n")
  return entry
end

---@param source string the text of one file
---@return tocha.help.Section
function annotations.read_section(source)
  local title, head = source:match("^%-%-%-@meta[^\n]*\n%-%- # ([^\n]+)(.-)\n\n")
  local section = { title = title, text = {}, entries = {} }
  for line in head:gmatch("\n%-%- ?([^\n]*)") do
    table.insert(section.text, line)
  end
  for block in (source .. "\n"):gmatch("(.-)\n\n") do
    section.entries[#section.entries + 1] = read_entry(block)
  end
  return section
end

--- Every name by which users reach an entry, its own first.
---@param entry tocha.help.Entry
---@return string[]
function annotations.names(entry)
  local names = {}
  for _, member in ipairs { entry, table.unpack(entry.aliases) } do
    names[#names + 1] = annotations.full_name(member)
    names[#names + 1] = member.owner == "operations" and "t:" .. member.name or nil
  end
  return names
end

local function plain(type) return (type:gsub("tocha%.", "")) end

---@param entry tocha.help.Entry
---@return string call, string? results, string? options
function annotations.signature(entry)
  local parameters, options = {}, nil
  for i, parameter in ipairs(entry.parameters) do
    if parameter.name == "options?" then options = plain(parameter.type) end
    parameters[i] = parameter.name == "options?" and "options?" or parameter.name .. ": " .. plain(parameter.type)
  end
  local call = ("%s(%s)"):format(annotations.full_name(entry), table.concat(parameters, ", "))
  return call, entry.returns[1] and plain(table.concat(entry.returns, ", ")), options
end

return annotations
