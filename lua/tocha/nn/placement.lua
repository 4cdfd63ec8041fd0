-- Moves a module's tensors. Each handle is given a new tensor, so whoever holds the handle follows the move.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local optimizer_state = require "tocha.optim.state"
local ties = require "tocha.nn.ties"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

local placement = {}

--- The device and dtype that the arguments of `to` give a tensor. Only a floating-point one changes its dtype.
local function destination(t, ...)
  local is_float = t:is_floating_point()
  local probe = tocha.empty(0, { device = t.device, dtype = is_float and t.dtype or "float32" }):to(...)
  if not probe:is_floating_point() then
    arguments.fail("to", "a module takes only floating-point dtypes, not %s", probe.dtype)
  end
  return probe.device, is_float and probe.dtype or t.dtype
end

--- A frozen parameter keeps its hooks, but shows them only while it requires grad.
local function box_of(leaf)
  local required = leaf.requires_grad
  leaf.requires_grad = true
  local ok, box = pcall(core.box_of, leaf)
  leaf.requires_grad = required
  if not ok then error(box, 0) end
  return box
end

local function refuse_gradient()
  arguments.fail("backward", "a parameter was moved or cast after this result was made from it; run the model again")
end

--- Hooks go to the new tensor. A gradient that reaches the old one would be lost, so it is an error.
local function hand_over(old_box, parameter)
  if old_box.hooks and arguments.is_differentiable(parameter) then
    local box = box_of(parameter)
    box.hooks, box[1] = old_box.hooks, old_box[1]
  end
  old_box[1] = refuse_gradient
end

local function commit(moves)
  for i = 1, #moves do
    core.exchange(moves[i].handle, moves[i].other)
  end
  for _, done in ipairs(moves) do
    if done.box then hand_over(done.box, done.handle) end
    done.other:free()
  end
end

--- Gives each member's handle the tensor in its `replacement`, which is used up. All change, or none.
---@param members {value: any, role: tocha.nn.Role, replacement: any}[]
function placement.replace(members)
  local moves = {}
  for _, member in ipairs(members) do
    local t, new = member.value, member.replacement
    local can_have_hooks = t.is_leaf
      and (t.requires_grad or member.role == "parameter" and arguments.is_differentiable(t))
    moves[#moves + 1] = { handle = t, other = new, box = can_have_hooks and box_of(t) }
    -- A parameter's other handles, such as an optimizer may hold, go where it goes.
    for _, handle in ipairs(tree.other_handles(t)) do
      moves[#moves + 1] = { handle = handle, other = new:to(new) }
    end
  end
  optimizer_state.add_moves(moves)
  core.uninterrupted(commit, moves)
end

local function copy_gradient(t, copy)
  local gradient <close> = t.grad
  local detached <close> = gradient and gradient:detach()
  local moved <close> = gradient and detached:to(copy)
  copy.grad = moved
end

--- Takes what `t:to` takes. Every copy is made before anything changes.
function placement.move(module, ...)
  local given = table.pack(...)
  local function destination_of(t) return destination(t, table.unpack(given, 1, given.n)) end
  -- This checks the arguments for a module that has no tensors.
  destination_of(tocha.empty(0, { device = "cpu" }))
  local members, leaves, filters = {}, {}, {}
  for _, member in ipairs(tree.descendants(module)) do
    if member.role == "module" then
      local weight = member.value._weight_is_filter and member.value.weight
      if weight then filters[weight] = true end
    else
      local t = member.value
      local device, dtype = destination_of(t)
      if device ~= t.device or dtype ~= t.dtype then
        members[#members + 1] = member
        leaves[#leaves + 1] = t.is_leaf and t or nil
      end
    end
  end
  local copies = {}
  for i, copy in ipairs(ties.copy(leaves, destination_of, filters)) do
    copy_gradient(leaves[i], copy:requires_grad_(leaves[i].requires_grad))
    copies[leaves[i]] = copy
  end
  for _, member in ipairs(members) do
    member.replacement = copies[member.value] or member.value:to(destination_of(member.value))
  end
  placement.replace(members)
  return module
end

return placement
