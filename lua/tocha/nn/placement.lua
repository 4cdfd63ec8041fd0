-- Moves a module's tensors. Each handle is given a new tensor, so whoever holds the handle follows the move.
local arguments = require "tocha.arguments"
local core = require "tocha.core"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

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

--- Leaves no other handle behind, so that the memory that a move gives up is free at once.
local function copy_of(t, device, dtype)
  local detached <close> = t:detach()
  return detached:to(device, dtype)
end

local function prepare(t, role, device, dtype)
  if not t.is_leaf then return { handle = t, other = t:to(device, dtype) } end
  local gradient <close> = t.grad
  local moved_gradient <close> = gradient and copy_of(gradient, device, dtype)
  local copy = copy_of(t, device, dtype):requires_grad_(t.requires_grad)
  copy.grad = moved_gradient
  local can_have_hooks = t.requires_grad or role == "parameter" and t:is_floating_point()
  return { handle = t, other = copy, box = can_have_hooks and box_of(t) }
end

local function refuse_gradient()
  arguments.fail("backward", "a parameter was moved or cast after this result was made from it; run the model again")
end

--- Hooks go to the new tensor. A gradient that reaches the old one would be lost, so it is an error.
local function hand_over(old_box, parameter)
  if old_box.hooks then
    local box = box_of(parameter)
    box.hooks, box[1] = old_box.hooks, old_box[1]
  end
  old_box[1] = refuse_gradient
end

--- A parameter's other handles, such as an optimizer may hold, go where it goes.
local function add_other_handles(moves)
  local handles = tree.handles()
  for i = 1, #moves do
    local t, copy = moves[i].handle, moves[i].other
    for _, handle in ipairs(handles[tree.identity(t)] or {}) do
      if not rawequal(handle, t) then moves[#moves + 1] = { handle = handle, other = copy:to(copy) } end
    end
  end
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

--- Takes what `t:to` takes. Every copy is made before anything changes.
local function move(module, ...)
  -- This checks the arguments for a module that has no tensors.
  destination(tocha.empty(0, { device = "cpu" }), ...)
  local moves = {}
  for _, member in ipairs(tree.descendants(module)) do
    if member.role ~= "module" then
      local t = member.value
      local device, dtype = destination(t, ...)
      if device ~= t.device or dtype ~= t.dtype then moves[#moves + 1] = prepare(t, member.role, device, dtype) end
    end
  end
  add_other_handles(moves)
  core.uninterrupted(commit, moves)
  return module
end

return move
