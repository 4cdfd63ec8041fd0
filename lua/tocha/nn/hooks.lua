-- Hooks on modules: functions that run before or after a forward, or when its gradients are known.
local arguments = require "tocha.support.arguments"
local calls = require "tocha.nn.calls"
local tocha = require("tocha.core").tocha
local tree = require "tocha.nn.tree"

local pack, unpack = table.pack, table.unpack

--- Adding or removing a hook makes a new one of these, so a call keeps those that it began with, and a CUDA graph can
--- tell that they have changed.
---@class tocha.nn.Hooks
---@field before {fn: function}[]
---@field after {fn: function}[]
---@field backward {fn: function}[]
local Hooks = {}
Hooks.__index = Hooks

local KINDS = {
  register_forward_pre_hook = "before",
  register_forward_hook = "after",
  register_full_backward_hook = "backward",
}

--- Passes tensors on, and gives their gradients to a function, which returns those to pass back.
local tap = tocha.autograd.Function {
  forward = function(ctx, listener, ...)
    ctx.listener = listener
    return ...
  end,
  backward = function(ctx, ...) return nil, ctx.listener(...) end,
}

--- Taps those of the values that require grad, and says whether there are any. `listener` gets their gradients, each in
--- its value's position, and may give others.
local function tap_all(values, listener)
  local places, tensors = {}, {}
  for place = 1, values.n do
    if tocha.is_tensor(values[place]) and values[place].requires_grad then
      places[#places + 1], tensors[#places + 1] = place, values[place]
    end
  end
  local function listen(...)
    local gradients, passed = {}, {}
    for k, place in ipairs(places) do
      gradients[place] = select(k, ...)
    end
    gradients = listener(gradients) or gradients
    for k, place in ipairs(places) do
      passed[k] = gradients[place]
    end
    return unpack(passed, 1, #places)
  end
  for k, t in ipairs(places[1] and { tap(listen, unpack(tensors)) } or {}) do
    values[places[k]] = t
  end
  return places[1] ~= nil
end

--- Taps the inputs, and gives the listener for the outputs. If no input gets a gradient, that one runs the hooks.
local function watch_gradients(hooks, module, inputs)
  local grad_output
  local function run_hooks(grad_input)
    for _, hook in ipairs(grad_output and hooks or {}) do
      local replaced = hook.fn(module, grad_input, grad_output)
      if replaced ~= nil and not tree.is_plain(replaced) then
        local text = "a module's hook must return a sequence of gradients or nothing, not %s"
        arguments.fail("backward", text, arguments.describe(replaced))
      end
      grad_input = replaced or grad_input
    end
    grad_output = nil
    return grad_input
  end
  local has_tapped_input = tap_all(inputs, run_hooks)
  return function(gradients)
    grad_output = gradients
    if not has_tapped_input then run_hooks {} end
  end
end

--- A hook's new arguments. As PyTorch keeps keyword arguments, a last table of options that they leave out stays.
local function with_options(replaced, inputs)
  local last = inputs[inputs.n]
  if replaced.n < inputs.n and tree.is_plain(last) and last[1] == nil then
    replaced[replaced.n + 1], replaced.n = last, replaced.n + 1
  end
  return replaced
end

function Hooks:call(module, ...)
  local inputs = pack(...)
  for _, hook in ipairs(self.before) do
    local replaced = pack(hook.fn(module, { unpack(inputs, 1, inputs.n) }))
    local is_list = replaced.n == 1 and tree.is_plain(replaced[1]) and replaced[1][1] ~= nil
    if replaced[1] ~= nil then inputs = with_options(is_list and pack(unpack(replaced[1])) or replaced, inputs) end
  end
  local listener = self.backward[1] and tocha.is_grad_enabled() and watch_gradients(self.backward, module, inputs)
  local outputs = pack(module:forward(unpack(inputs, 1, inputs.n)))
  for _, hook in ipairs(self.after) do
    local replaced = pack(hook.fn(module, { unpack(inputs, 1, inputs.n) }, unpack(outputs, 1, outputs.n)))
    if replaced[1] ~= nil then outputs = replaced end
  end
  if listener then tap_all(outputs, listener) end
  return unpack(outputs, 1, outputs.n)
end

--- A copy of a module's hooks, less one.
local function copy_without(module, left_out)
  local copy = setmetatable({}, Hooks)
  for _, kind in pairs(KINDS) do
    copy[kind] = {}
    for _, hook in ipairs(calls.hooks[module] and calls.hooks[module][kind] or {}) do
      if hook ~= left_out then table.insert(copy[kind], hook) end
    end
  end
  return copy
end

local function remove(module, hook)
  local rest = copy_without(module, hook)
  calls.hooks[module] = #rest.before + #rest.after + #rest.backward > 0 and rest or nil
end

local methods = {}

for name, kind in pairs(KINDS) do
  methods[name] = function(module, fn, ...)
    local prepends = arguments.read(name, { { "prepend", arguments.FLAG, false } }, ...).prepend
    local hook, all = { fn = arguments.check(name, "hook", arguments.FUNCTION, fn) }, copy_without(module)
    table.insert(all[kind], prepends and 1 or #all[kind] + 1, hook)
    calls.hooks[module] = all
    local function remove_hook() remove(module, hook) end
    return setmetatable({ remove = remove_hook }, { __close = remove_hook })
  end
end

return methods
