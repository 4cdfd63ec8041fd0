-- Lua code inside a backward pass: hooks, and autograd.Function. The engine calls what is put in a node's box.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local is_plain = require("tocha.support.listing").is_plain
local replay = require "tocha.support.replay"

local tocha = core.tocha

local callbacks = {}

--- Another handle to the same tensor, which lives on when the program frees its own.
local function new_handle(t) return t:to(t) end

--- The hooks of one output are a ring, with a head that has no `fn`, so that adding and removing take constant time.
local function add_hook_list(box, output)
  local head = {}
  head.previous, head.next = head, head
  box.hooks = box.hooks or {}
  box.hooks[output] = head
  box[output] = function(create_graph, gradient)
    local _ <close> = tocha.set_grad_enabled(create_graph)
    local _ <close> = core.restore_autocast("cpu")
    local _ <close> = core.restore_autocast("cuda")
    -- A hook may add or remove hooks, which takes effect in the next pass.
    local due, hook = {}, head.next
    while hook ~= head do
      due[#due + 1], hook = hook.fn, hook.next
    end
    for _, fn in ipairs(due) do
      local replaced = fn(new_handle(gradient))
      if replaced ~= nil and not tocha.is_tensor(replaced) then
        arguments.fail("backward", "a hook must return a tensor or nothing, not %s", arguments.describe(replaced))
      end
      gradient = replaced or gradient
    end
    return gradient
  end
end

local function remove(hook, changes)
  if not hook.fn then return end
  changes.count = changes.count + 1
  hook.previous.next, hook.next.previous = hook.next, hook.previous
  hook.fn, hook.previous, hook.next = nil, nil, nil
end

--- For graphs, by each handle that has been given a hook: the `count` of additions and removals, and a leaf's ring.
local hook_changes = setmetatable({}, { __mode = "k" })
callbacks.hooks = hook_changes

--- Gives a function that says whether these handles still have the hooks that they have now. It keeps none alive.
---@param handles table<any, any> as its values
---@return fun(): boolean
function callbacks.guard_hooks(handles)
  local counts = setmetatable({}, { __mode = "k" })
  for _, t in next, handles do
    counts[t] = hook_changes[t] and hook_changes[t].count or 0
  end
  return function()
    for t, changes in next, hook_changes do
      if counts[t] and counts[t] ~= changes.count then return false end
    end
    return true
  end
end

--- Calls `fn(gradient)` whenever the tensor's gradient is computed. A tensor that it returns replaces the gradient.
---@param t any
---@param fn fun(gradient: any): any
---@return {remove: fun()} handle
function callbacks.register_hook(t, fn)
  arguments.check_tensor("register_hook", t)
  if not arguments.is_callable(fn) then
    arguments.fail("register_hook", "expected a function, got %s", arguments.describe(fn))
  end
  local box, output = core.box_of(t)
  if not box[output] then add_hook_list(box, output) end
  local head, changes = box.hooks[output], hook_changes[t] or { count = 0, ring = t.is_leaf and box.hooks[output] }
  hook_changes[t], changes.count = changes, changes.count + 1
  local hook = { fn = fn, previous = head.previous, next = head }
  head.previous.next, head.previous = hook, hook
  return { remove = function() remove(hook, changes) end }
end

local NAME = "autograd.Function"

--- What each ctx's forward has asked for, where the program's own fields cannot clash with it.
local requests = setmetatable({}, { __mode = "k" })

local Context = {}
Context.__index = Context

local function request_of(ctx, method)
  return requests[ctx] or arguments.fail(method, "call it during forward, with a colon: ctx:%s(...)", method)
end

function Context:save_for_backward(...)
  local saved = table.pack(...)
  for i = 1, saved.n do
    if saved[i] ~= nil and not tocha.is_tensor(saved[i]) then
      arguments.fail(
        "save_for_backward",
        "takes tensors, not %s; keep other values as fields of ctx",
        arguments.describe(saved[i])
      )
    end
    saved[i] = saved[i] and new_handle(saved[i])
  end
  request_of(self, "save_for_backward").saved = saved
end

function Context:mark_non_differentiable(...)
  local constant = request_of(self, "mark_non_differentiable").constant
  for _, t in ipairs { ... } do
    constant[t] = true
  end
end

--- It runs under the autocast that the forward ran under.
local function backward_of(definition, ctx, argument_count, outputs, places)
  local on_cpu, on_gpus = core.autocast_modes()
  return function(create_graph, saved, gradients)
    local _ <close> = tocha.set_grad_enabled(create_graph)
    local _ <close> = core.restore_autocast("cpu", on_cpu)
    local _ <close> = core.restore_autocast("cuda", on_gpus)
    local given = {}
    for k, place in ipairs(places) do
      given[place] = gradients[k]
    end
    ctx.saved_tensors = saved
    local results = table.pack(definition.backward(ctx, table.unpack(given, 1, outputs)))
    ctx.saved_tensors = nil
    for i = 1, math.max(results.n, argument_count) do
      if i > argument_count and results[i] ~= nil or i > results.n and ctx.needs_input_grad[i] then
        arguments.fail(
          NAME,
          "backward returned %d values for forward's %d arguments; return one for each, or nil",
          results.n,
          argument_count
        )
      end
    end
    return results
  end
end

--- A write to an input would leave it with the history of its old values. A leaf has none.
local function run_forward(definition, ctx, inputs)
  local _ <close> = tocha.no_grad()
  local watched, versions = {}, {}
  for i, needed in ipairs(ctx.needs_input_grad) do
    watched[i] = needed and not inputs[i].is_leaf and inputs[i]:detach()
    versions[i] = watched[i] and core.version_of(watched[i])
  end
  local results = table.pack(definition.forward(ctx, table.unpack(inputs, 1, inputs.n)))
  for i, alias in ipairs(watched) do
    local _ <close> = alias
    if alias and core.version_of(alias) ~= versions[i] then
      arguments.fail(
        NAME,
        "forward changed argument %d in place, which its gradient cannot follow; change a :clone()",
        i
      )
    end
  end
  return results
end

--- Whether a plain table holds, at any depth, a tensor that passes the test.
local function hides(value, test, searched)
  if not is_plain(value) or searched and searched[value] then return false end
  searched = searched or {}
  searched[value] = true
  for _, item in next, value do
    if arguments.is_live_tensor(item) and test(item) or hides(item, test, searched) then return true end
  end
  return false
end

local function requires_grad(t) return t.requires_grad and tocha.is_grad_enabled() end

local function apply(definition, ...)
  local inputs, needs, any_needs = table.pack(...), {}, false
  for i = 1, inputs.n do
    needs[i] = tocha.is_grad_enabled() and tocha.is_tensor(inputs[i]) and inputs[i].requires_grad
    any_needs = any_needs or needs[i]
    if hides(inputs[i], requires_grad) then
      arguments.fail(NAME, "a tensor inside argument %d would get no gradient; pass it by itself, or :detach() it", i)
    end
  end
  local ctx, request = setmetatable({ needs_input_grad = needs }, Context), { saved = { n = 0 }, constant = {} }
  requests[ctx] = request
  local results = run_forward(definition, ctx, inputs)
  requests[ctx] = nil

  local function is_output(t) return any_needs and arguments.is_differentiable(t) and not request.constant[t] end
  local outputs, places = {}, {}
  for place = 1, results.n do
    local result = results[place]
    if hides(result, is_output) then
      local cure = "return it by itself, or give it to ctx:mark_non_differentiable"
      arguments.fail(NAME, "a tensor inside result %d would pass no gradient back; %s", place, cure)
    elseif tocha.is_tensor(result) and is_output(result) then
      table.insert(outputs, result)
      table.insert(places, place)
    elseif tocha.is_tensor(result) then
      results[place] = result:detach()
    end
  end
  if #outputs > 0 then
    outputs = core.record_function(inputs, inputs.n, outputs, request.saved, request.saved.n)
    core.box_of(outputs[1]).backward = backward_of(definition, ctx, inputs.n, results.n, places)
  end
  for k, place in ipairs(places) do
    results[place] = outputs[k]
  end
  return table.unpack(results, 1, results.n)
end

--- An operation with a gradient of one's own. `backward` gets a gradient for each result of `forward`, and returns one
--- for each argument. The operation is called directly, or through `.apply` as in PyTorch.
---@param definition {forward: function, backward: function}
---@return table
function callbacks.Function(definition)
  local given = arguments.options(NAME, { "forward", "backward" }, definition)
  if not (arguments.is_callable(given.forward) and arguments.is_callable(given.backward)) then
    arguments.fail(NAME, "expected {forward = function(ctx, ...), backward = function(ctx, ...)}")
  end
  local function run(...) return apply(given, ...) end
  replay.bodies[run] = given
  local operation = { apply = core.without_yield(run) }
  return setmetatable(operation, { __call = core.without_yield(function(_, ...) return apply(given, ...) end) })
end

return callbacks
