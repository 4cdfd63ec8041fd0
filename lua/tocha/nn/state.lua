-- A module's tensors as a flat table with PyTorch's keys, and back.
local arguments = require "tocha.arguments"
local core = require "tocha.core"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

local NAME = "load_state_dict"
local MOST_KEYS_SHOWN = 5

local state = {}

local function stored_members(module)
  local stored = {}
  for _, member in ipairs(tree.descendants(module, true)) do
    if member.role == "parameter" or member.role == "buffer" then stored[#stored + 1] = member end
  end
  return stored
end

--- The tensors share the module's memory, and need no gradient.
---@return table<string, any>
function state.state_dict(module)
  local tensors = {}
  for _, member in ipairs(stored_members(module)) do
    if tensors[member.name] then arguments.fail("state_dict", "two tensors are named %q; rename one", member.name) end
    tensors[member.name] = member.value:detach()
  end
  return tensors
end

local function unmatched_keys(members, given)
  local missing, unexpected, known = {}, {}, {}
  for _, member in ipairs(members) do
    known[member.name] = true
    -- Many published weights have no such counters, and PyTorch loads them.
    local is_counter = member.name:find("%f[%w_]num_batches_tracked$")
    if given[member.name] == nil and not is_counter then table.insert(missing, member.name) end
  end
  for key in pairs(given) do
    if not known[key] then table.insert(unexpected, type(key) == "string" and key or arguments.describe(key)) end
  end
  table.sort(unexpected)
  return missing, unexpected
end

local function keys_text(kind, keys)
  if #keys == 0 then return "" end
  local rest = #keys > MOST_KEYS_SHOWN and (" and %d more"):format(#keys - MOST_KEYS_SHOWN) or ""
  return ("%s keys: %s%s; "):format(kind, table.concat(keys, ", ", 1, math.min(#keys, MOST_KEYS_SHOWN)), rest)
end

local function check_fits(name, target, source)
  if not tocha.is_tensor(source) then
    arguments.fail(NAME, "%s is %s, not a tensor", name, arguments.describe(source))
  end
  if source.shape ~= target.shape then
    arguments.fail(NAME, "%s has the shape %s in the state, but %s in the module", name, source.shape, target.shape)
  end
  if arguments.is_expanded(target) then
    arguments.fail(NAME, "the module's %s is an expanded view, which cannot be written; :clone() it", name)
  end
end

--- Every value is checked and copied to its tensor's device before the first is written.
---@return string[] missing_keys, string[] unexpected_keys
function state.load_state_dict(module, given, ...)
  local strict = arguments.options(NAME, { "strict" }, ...).strict
  if strict ~= nil and type(strict) ~= "boolean" then
    arguments.fail(NAME, "strict must be true or false, not %s", arguments.describe(strict))
  end
  if type(given) ~= "table" or tree.is_module(given) then
    local found = tree.is_module(given) and "a module" or arguments.describe(given)
    arguments.fail(NAME, "expected a table of tensors, as model:state_dict() gives, got %s", found)
  end
  local members = stored_members(module)
  local missing, unexpected = unmatched_keys(members, given)
  if strict ~= false and #missing + #unexpected > 0 then
    local keys = keys_text("missing", missing) .. keys_text("unexpected", unexpected)
    arguments.fail(NAME, "%s{strict = false} loads the keys that match", keys)
  end

  local writes = {}
  for _, member in ipairs(members) do
    local target, source = member.value:detach(), given[member.name]
    if source ~= nil then
      check_fits(member.name, target, source)
      writes[#writes + 1] = { target, tocha.empty_like(target):copy_(source:detach()) }
    end
  end
  core.uninterrupted(function()
    for _, write in ipairs(writes) do
      local target <close> = write[1]
      local staged <close> = write[2]
      target:copy_(staged)
    end
  end)
  return missing, unexpected
end

return state
