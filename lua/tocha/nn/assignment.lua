-- What may be put in a module's field. It refuses what looks like a parameter or a setting, and would be neither.
local arguments = require "tocha.support.arguments"
local calls = require "tocha.nn.calls"
local core = require "tocha.core"
local tree = require "tocha.nn.tree"

local fail, is_tensor = arguments.fail, core.tocha.is_tensor

local assignment = {}

--- The modules whose `init` is under way.
local building = setmetatable({}, { __mode = "k" })

--- The identities of the parameters and buffers that some module or optimizer has held.
local owned = setmetatable({}, { __mode = "k" })

--- Notes that a module or an optimizer holds a parameter or a buffer.
function assignment.adopt(t)
  owned[tree.identity(t)] = true
  core.set_unowned(t, false)
end

--- Adopts the parameters and buffers in `holder` and the plain tables in it, and lists its other tensors by name.
local function sort_out(holder, prefix, others, searched)
  for key, value in next, holder do
    local is_live = type(value) == "userdata" and arguments.is_live_tensor(value)
    if is_live and tree.role_of(value) then
      assignment.adopt(value)
    elseif is_live and not (tree.is_module(holder) and tree.role_in_field(holder, key, value, true)) then
      others[#others + 1] = { name = tree.join(prefix, key), value = value }
    elseif tree.is_plain(value) and not searched[value] then
      searched[value] = true
      sort_out(value, tree.join(prefix, key), others, searched)
    end
  end
  return others
end

local function is_cut_off(t)
  local origin = core.origins[t]
  return origin and not owned[origin] or core.comes_from_unowned(t)
end

--- No assignment is seen inside a plain table, so a parameter may have an owner that only a search can find.
local function has_no_owner(t)
  if not is_cut_off(t) then return false end
  local searched = {}
  for module in tree.every_module() do
    sort_out(module, "", {}, searched)
  end
  return is_cut_off(t)
end

--- Raises for `nn.Parameter(t) * 0.1` or `nn.Parameter(t):to(device)`, which nothing would train or save.
local function check_tensors(module, holder, is_from_init)
  for _, other in ipairs(sort_out(holder, "", {}, {})) do
    local lost_role = tree.role_lost_by(other.value)
    if lost_role and (is_from_init or has_no_owner(other.value)) then
      local text = "%s holds a converted copy, which is a plain tensor; convert first, as in nn.%s(t:to(device))"
      fail(module.__name, text, other.name, lost_role == "parameter" and "Parameter" or "Buffer")
    elseif has_no_owner(other.value) then
      local text = "%s is computed from a parameter that no module holds, so neither would be trained or saved; "
        .. "compute first, as in nn.Parameter(t * 0.1), or store the parameter and compute in forward"
      fail(module.__name, text, other.name)
    end
  end
end

--- Whether the module has parameters, and none of them passes the test.
local function has_only_others(module, test)
  local any = false
  for _, member in ipairs(tree.descendants(module)) do
    if member.role == "parameter" and test(member.value) then return false end
    any = any or member.role == "parameter"
  end
  return any
end

local FLAG_METHODS = {
  requires_grad = "requires_grad_(%s)",
  requires_grad_ = "requires_grad_(%s)",
  train = "train(%s)",
  eval = "eval()",
}

local function refuse_setting(module, key, call)
  fail(module.__name, "assigning to %s would change nothing; call module:%s", key, call)
end

local function check_setting(module, key, value)
  if FLAG_METHODS[key] and type(value) == "boolean" or key == "requires_grad" and value ~= nil then
    refuse_setting(module, key, FLAG_METHODS[key]:format(value == true))
  end
  -- A program may note down where it has put a module.
  local is_place = (key == "device" or key == "dtype") and type(value) == "string"
  if is_place and has_only_others(module, function(t) return t[key]:find(value, 1, true) == 1 end) then
    refuse_setting(module, key, ("to(%q) first"):format(value))
  end
end

--- A module's `__newindex`. What `init` stores is checked at its end, and `forward` may store any result.
function assignment.assign(module, key, value)
  if is_tensor(value) and tree.role_of(value) then
    assignment.adopt(value)
  elseif not building[module] then
    check_setting(module, key, value)
    local may_hold = tree.is_plain(value)
      or arguments.is_live_tensor(value) and (core.origins[value] or not value.is_leaf)
    if may_hold and not tree.role_in_field(module, key, value, true) then
      if calls.is_in_forward(module) then
        calls.has_run[module] = true
      else
        check_tensors(module, { [key] = value }, false)
      end
    end
  end
  tree.assign(module, key, value)
end

--- Runs a new module's `init`, and checks what it has stored.
function assignment.build(module, ...)
  building[module] = true
  getmetatable(module).init(module, ...)
  building[module] = nil
  for key, value in next, module do
    tree.role_in_field(module, key, value)
  end
  check_tensors(module, module, true)
  local claims_frozen = rawget(module, "requires_grad") == false
  if claims_frozen and has_only_others(module, function(t) return not t.requires_grad end) then
    refuse_setting(module, "requires_grad", "requires_grad_(false)")
  end
end

--- Lua reports no write to a plain table or to a field that is filled. Until a forward may have made them, what those
--- hold can still be checked afterwards.
---@param members tocha.nn.Member[] a module's descendants
---@return tocha.nn.Member[] members
function assignment.check_unseen(members)
  for _, member in ipairs(members) do
    if calls.has_run[member.value] or building[member.value] then return members end
  end
  for _, member in ipairs(members) do
    if member.role == "module" then check_tensors(member.value, member.value, false) end
  end
  return members
end

---@return boolean
function assignment.is_building(module) return building[module] == true end

return assignment
