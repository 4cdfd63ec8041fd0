-- tocha.utils.checkpoint. The function's own graph is let go, and one node takes its place, whose inputs are all that
-- the function used from outside: its arguments, and what it closes over. That node's backward runs the function again.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local is_plain = require("tocha.support.listing").is_plain
local map = require "tocha.support.map"

local tocha = core.tocha

local NAME = "checkpoint"

--- PyTorch's options. `use_reentrant` is its choice of a way, and changes nothing.
local OPTIONS = { { "preserve_rng_state", arguments.FLAG, true }, { "use_reentrant", arguments.FLAG, optional = true } }

--- A value with `fn(t)` for each tensor in it, in an order that its keys decide. Tables with no tensor are not copied.
local function map_tensors(value, fn, copies)
  if arguments.is_live_tensor(value) then return fn(value) end
  if not is_plain(value) or copies[value] then return type(value) == "table" and copies[value] or value end
  local keys, copy, differs = {}, {}, false
  copies[value] = value
  for key in next, value do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return type(a) .. tostring(a) < type(b) .. tostring(b) end)
  for _, key in ipairs(keys) do
    copy[key] = map_tensors(value[key], fn, copies)
    differs = differs or not rawequal(copy[key], value[key])
  end
  copies[value] = differs and copy or value
  return copies[value]
end

--- The arguments, in handles that outlive the program's own, and a list of those handles.
local function hold(given)
  local tensors, handles = {}, {}
  local function new_handle(t)
    if not handles[t] then
      handles[t] = t:to(t)
      tensors[#tensors + 1] = handles[t]
    end
    return handles[t]
  end
  return map_tensors(given, new_handle, {}), tensors
end

--- Takes the options out of a last table, and leaves its other fields to the function.
local function take_options(given)
  local last, rest = given[given.n], {}
  if not is_plain(last) or last.use_reentrant == nil and last.preserve_rng_state == nil then last = {} end
  for key, value in next, last do
    if key ~= "use_reentrant" and key ~= "preserve_rng_state" then rest[key] = value end
  end
  if next(rest) then
    given[given.n] = rest
  elseif next(last) then
    given[given.n], given.n = nil, given.n - 1
  end
  return arguments.read_fields(NAME, OPTIONS, last)
end

--- Gives the function's results, those of their tensors that require grad, and where their segment of the graph starts.
local function run(fn, given, tensors)
  local since, outputs = core.start_segment(tensors), {}
  local versions = map(tensors, function(t) return core.version_of(t) end)
  local results = table.pack(fn(table.unpack(given, 1, given.n)))
  map_tensors(results, function(t)
    outputs[#outputs + 1] = t.requires_grad and t or nil
    return t
  end, {})
  for i, t in ipairs(#outputs > 0 and tensors or {}) do
    if core.version_of(t) ~= versions[i] then
      arguments.fail(NAME, "the function changed an argument in place, so it cannot run again; change a :clone()")
    end
  end
  return results, outputs, since
end

--- A guard under which the default generator repeats the numbers that followed a state.
local function draw_again(seed, offset)
  local later_seed, later_offset = core.exchange_draws()
  local guard = setmetatable({}, { __close = function() core.exchange_draws(later_seed, later_offset) end })
  core.exchange_draws(seed, offset)
  return guard
end

--- A function that gives the outputs and the start of their segment again, under the modes that hold now.
local function repeater(fn, given, tensors, keeps_draws)
  local on_cpu, on_gpus = core.autocast_modes()
  local seed, offset = core.exchange_draws()
  return function()
    local _ <close> = tocha.enable_grad()
    local _ <close> = core.restore_autocast("cpu", on_cpu)
    local _ <close> = core.restore_autocast("cuda", on_gpus)
    local _ <close> = keeps_draws and draw_again(seed, offset)
    return select(2, run(fn, given, tensors))
  end
end

local function backward_of(run_again, inputs)
  return function(create_graph, _, gradients)
    local outputs, since = run_again()
    if #outputs ~= #gradients then
      local text = "the function gave %d tensors that require grad, and %d when it ran again"
      arguments.fail(NAME, text, #gradients, #outputs)
    end
    return arguments.call_as(NAME, core.segment_gradients, outputs, gradients, inputs, since, create_graph)
  end
end

---@param fn function|table
---@return any ...
return function(fn, ...)
  if not arguments.is_callable(fn) then
    arguments.fail(NAME, "expected a function or a module, got %s", arguments.describe(fn))
  end
  local given = table.pack(...)
  local options = take_options(given)
  if not tocha.is_grad_enabled() then return fn(table.unpack(given, 1, given.n)) end
  local held, tensors = hold(given)
  local run_again = repeater(fn, held, tensors, options.preserve_rng_state)
  local results, outputs, since = run(fn, held, tensors)
  if #outputs > 0 then
    local inputs = core.segment_inputs(outputs, since)
    -- The node saves these, so that a write to any of them before the backward pass is an error.
    local used = table.move(tensors, 1, #tensors, #inputs + 1, table.move(inputs, 1, #inputs, 1, {}))
    local recorded, count = core.record_function(used, #used, outputs, used, #used), 0
    core.box_of(recorded[1]).backward = backward_of(run_again, inputs)
    results = map_tensors(results, function(t)
      if not t.requires_grad then return t end
      count = count + 1
      return recorded[count]
    end, {})
  end
  return table.unpack(results, 1, results.n)
end
