-- module:clone(): a deep copy, in which whatever was shared or tied is so again.
local arguments = require "tocha.support.arguments"
local ties = require "tocha.nn.ties"
local tocha = require("tocha.core").tocha
local tree = require "tocha.nn.tree"

local GENERATOR = getmetatable(tocha.Generator())

--- Gives an empty copy of each module and plain table under `root`, then those tables, and the tensors in them.
local function survey(root)
  local copies, tables, tensors = {}, {}, {}
  local function visit(value)
    if copies[tree.identity(value)] then return end
    if tree.is_module(value) or tree.is_plain(value) then
      copies[value], tables[#tables + 1] = setmetatable({}, getmetatable(value)), value
    elseif arguments.is_live_tensor(value) then
      copies[tree.identity(value)], tensors[#tensors + 1] = true, value
    elseif getmetatable(value) == GENERATOR then
      copies[value] = tocha.Generator():set_state(value:get_state())
    end
  end
  visit(root)
  for _, source in ipairs(tables) do
    for key, value in next, source do
      visit(key)
      visit(value)
    end
  end
  return copies, tables, tensors
end

local function same_place(t) return t.device, t.dtype end

--- Gradients, hooks and histories stay behind. Functions, and tables with a metatable that are no modules, are shared.
---@param root table
---@return table
local function clone(root)
  local copies, tables, tensors = survey(root)
  for i, copy in ipairs(ties.copy(tensors, same_place)) do
    local t, role = tensors[i], tree.role_of(tensors[i])
    copy.requires_grad = t.is_leaf and t.requires_grad
    copies[tree.identity(t)] = role and tree.register(copy, role) or copy
  end
  local function copy_of(value) return copies[tree.identity(value)] or value end
  for _, source in ipairs(tables) do
    for key, value in next, source do
      rawset(copies[source], copy_of(key), copy_of(value))
    end
    if tree.is_module(source) then tree.register_like(copies[source], source) end
  end
  return copies[root]
end

return clone
