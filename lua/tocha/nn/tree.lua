-- What a module holds: its children, parameters and buffers, in order and by name.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local listing = require "tocha.support.listing"

local is_tensor = core.tocha.is_tensor

local tree = {}

---@alias tocha.nn.Role "module"|"parameter"|"buffer"|"transient" the last is a buffer that state_dict leaves out

---@class tocha.nn.Member
---@field name string
---@field value any
---@field role tocha.nn.Role

--- The role of each module, and of each handle that Parameter or Buffer gave.
local roles = setmetatable({}, { __mode = "k" })

--- A handle that Parameter or Buffer gave is its own origin. `to` and its kin pass the origin on to their result.
local origins = core.origins

--- A conversion that had nothing to do gives another handle of the same parameter or buffer.
local function role_of(value)
  local origin = origins[value]
  return roles[origin and core.share_tensor(origin, value) and origin or value]
end

tree.role_of = role_of

--- The role of what a converted copy was made from.
---@return tocha.nn.Role?
function tree.role_lost_by(value) return not role_of(value) and roles[origins[value]] or nil end

--- What all handles of one parameter or buffer have in common. Anything else stands for itself.
function tree.identity(value) return role_of(value) and origins[value] or value end

--- The handles that share a parameter's or a buffer's tensor, other than `t`.
---@return any[]
function tree.other_handles(t)
  local origin, others = tree.identity(t), {}
  local function add(handle)
    if not rawequal(handle, t) and core.share_tensor(handle, t) then others[#others + 1] = handle end
  end
  add(origin)
  for handle in next, core.aliases[origin] or {} do
    add(handle)
  end
  return others
end

--- For each module: its keys in the order of first assignment, and the role with which each key was filled, or false.
--- A Sequential may have `labels`: the name of each position that has been given one, and the position of each name.
local fields = setmetatable({}, { __mode = "k" })

--- What stands for the record of a table that only has a module's metatable, such as a test library's copy.
local NO_FIELDS = { order = {}, filled_with = {} }

--- Makes a value a module, a parameter or a buffer, and returns it.
---@param role tocha.nn.Role
function tree.register(value, role)
  roles[value] = role
  if role == "module" then
    fields[value] = { order = {}, filled_with = {} }
  else
    origins[value] = value
  end
  return value
end

--- Makes `copy` a module whose fields have the order and the roles of another's.
function tree.register_like(copy, module)
  local record = fields[tree.register(copy, "module")]
  for i, key in ipairs(fields[module].order) do
    record.order[i], record.filled_with[key] = key, fields[module].filled_with[key]
  end
  for key, label in next, fields[module].labels or {} do
    tree.label(copy, key, label)
  end
end

--- Makes a name stand for a position of a module.
function tree.label(module, position, name)
  local record = fields[module]
  record.labels = record.labels or {}
  record.labels[position], record.labels[name] = name, position
end

--- The name that a position has been given, or the position that has a name.
---@return any
function tree.label_of(module, key)
  local labels = (fields[module] or NO_FIELDS).labels
  return labels and labels[key]
end

--- An iterator of all the modules in the program.
function tree.every_module() return next, fields end

--- Every key that a module has been given, or nil for what is no module.
---@return any[]?
function tree.keys(module) return fields[module] and fields[module].order end

---@return boolean
function tree.is_module(value) return roles[value] == "module" end

--- Sets a field that is empty. Fields are raw, so reading one costs nothing.
function tree.assign(module, key, value)
  if value == nil then return end
  rawset(module, key, value)
  local record = fields[module]
  if not record then return end
  if record.filled_with[key] == nil then table.insert(record.order, key) end
  record.filled_with[key] = role_of(value) or false
end

--- Names count from 0, as PyTorch's do.
function tree.join(prefix, key)
  local name = math.type(key) == "integer" and tostring(key - 1) or type(key) == "string" and key or "?"
  return prefix == "" and name or prefix .. "." .. name
end

local function is_nameable(key) return type(key) == "string" or math.type(key) == "integer" end

local function integers_first(a, b)
  if type(a) == type(b) then return a < b end
  return type(a) == "number"
end

tree.is_plain = listing.is_plain

--- `search` has the members that it has `found`, and the tables that it has `searched`.
local function collect(search, prefix, key, value, role)
  local found = search.found
  local name, count = is_nameable(key) and tree.join(prefix, key) or prefix, #found
  if role then
    found[count + 1] = { name = name, value = value, role = role }
  elseif tree.is_plain(value) and not search.searched[value] then
    search.searched[value] = true
    local keys, others = {}, {}
    for inner, item in next, value do
      if tree.is_plain(item) or role_of(item) then table.insert(is_nameable(inner) and keys or others, inner) end
    end
    table.sort(keys, integers_first)
    for _, inner in ipairs(table.move(others, 1, #others, #keys + 1, keys)) do
      collect(search, name, inner, value[inner], role_of(value[inner]))
    end
  end
  if #found > count and not is_nameable(key) then
    local text = "a %s lies under %s, which cannot name it; use a string or an integer as its key"
    arguments.fail("Module", text, found[#found].role, arguments.describe(key))
  end
end

--- As in PyTorch, a tensor that takes a buffer's place is a buffer, and one that takes a parameter's is a mistake.
---@param lenient? boolean gives "parameter" for that mistake
---@return tocha.nn.Role?
function tree.role_in_field(module, key, value, lenient)
  if role_of(value) or not is_tensor(value) then return role_of(value) end
  local role = (fields[module] or NO_FIELDS).filled_with[key]
  if role == "parameter" and not lenient then
    local text = "the parameter %s has been replaced by a plain tensor; wrap that in nn.Parameter"
    arguments.fail(module.__name, text, arguments.describe(key))
  end
  return role ~= "module" and role or nil
end

--- What lies in a module's own fields, and in the plain tables there.
---@return tocha.nn.Member[]
function tree.members(module)
  local search = { found = {}, searched = {} }
  for _, key in ipairs((fields[module] or NO_FIELDS).order) do
    local value = rawget(module, key)
    collect(search, "", tree.label_of(module, key) or key, value, tree.role_in_field(module, key, value))
  end
  return search.found
end

--- A module and all below it, depth first. What is shared comes once, or with `by_every_name` under each of its names.
--- A module that holds one above it always comes once, since cycles give it more names than could be listed.
---@param by_every_name? boolean
---@return tocha.nn.Member[]
function tree.descendants(root, by_every_name)
  local found, seen, above = { { name = "", value = root, role = "module" } }, { [root] = true }, {}
  local function visit(module, prefix)
    local closes_cycle = false
    above[module] = true
    for _, member in ipairs(tree.members(module)) do
      local identity = tree.identity(member.value)
      closes_cycle = closes_cycle or above[identity]
      if not seen[identity] then
        seen[identity] = true
        member.name = tree.join(prefix, member.name)
        found[#found + 1] = member
        seen[identity] = member.role == "module" and visit(member.value, member.name) or not by_every_name
      end
    end
    above[module] = nil
    return closes_cycle
  end
  visit(root, "")
  return found
end

--- Gives a function from any name that leads to a member of `root`, round a cycle too, to that member.
---@return fun(name: string): tocha.nn.Member?
function tree.finder(root)
  local by_name = {}
  local function find(module, name)
    if not by_name[module] then
      by_name[module] = {}
      for _, member in ipairs(tree.members(module)) do
        by_name[module][member.name] = member
      end
    end
    for dot in name:gmatch("()%.") do
      local child = by_name[module][name:sub(1, dot - 1)]
      if child and child.role == "module" then return find(child.value, name:sub(dot + 1)) end
    end
    return by_name[module][name]
  end
  return function(name) return find(root, name) end
end

return tree
