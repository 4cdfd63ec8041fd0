-- tocha.cuda.graphed: decides whether a call runs the function, records it or replays a graph.
local arguments = require "tocha.support.arguments"
local callbacks = require "tocha.autograd.callbacks"
local calls = require "tocha.nn.calls"
local core = require "tocha.core"
local effects = require "tocha.graphs.effects"
local paths = require "tocha.graphs.paths"
local replay = require "tocha.support.replay"
local values = require "tocha.graphs.values"

local pack, unpack = table.pack, table.unpack

local MAX_GRAPHS, MAX_KINDS = 8, 64
--- Recordings in a row, for one kind of call, with no replay between them. Later calls only run the function.
local MAX_FUTILE = 4
--- Calls after which an unused graph gives way to any other.
local IDLE_CALLS = 64

---@class tocha.graphs.Kind the calls that have one key
---@field warm_up? tocha.graphs.WarmUp the last call, if it ran the function and the next may record it
---@field futile integer recordings since the last replay
---@field has_seen_replacement? boolean since the last recording began, of something that a graph uses
---@field copies_all? boolean an argument that was used in place has changed, so no more are

---@class tocha.graphs.WarmUp
---@field device integer
---@field time integer
---@field written table<integer, boolean> by the argument's position
---@field kept table<integer, any> by their storage, the arguments that were written or require grad

---@class tocha.graphs.Function
---@field fn function
---@field time integer counts the calls
---@field graphs table[]
---@field kinds table<string, tocha.graphs.Kind>
---@field kind_count integer

local function discard(self, position) core.free_graph(table.remove(self.graphs, position).recorded) end

local function kind_of(self, key)
  if self.kinds[key] then return self.kinds[key] end
  if self.kind_count == MAX_KINDS then
    self.kinds, self.kind_count = {}, 0
  end
  self.kinds[key], self.kind_count = { futile = 0 }, self.kind_count + 1
  return self.kinds[key]
end

local function as_results(list) return unpack(list, 1, list.n) end

--- Runs the function. Gives its results, and the GPU that it used last, if any.
local function run(self, list)
  local uses = core.gpu_uses()
  local results = pack(self.fn(as_results(list)))
  local later_uses, device = core.gpu_uses()
  if later_uses == uses then return results end
  return values.map_results(results, core.copy_result), device
end

--- A function that assigns to a table among its arguments is never recorded, since no replay could do that.
local function warm_up(self, list, call)
  local results, device = run(self, list)
  local after = device and values.describe(list)
  if not after then return results end
  local written, kept = {}, {}
  for i, t in ipairs(after.tensors) do
    written[i] = after.versions[i] ~= call.versions[i]
    if written[i] or t.requires_grad then kept[after.storages[i]] = t:detach() end
  end
  local is_repeatable = values.are_same(call, after)
  local record = { device = device, time = self.time, written = written, kept = kept }
  kind_of(self, call.key).warm_up = is_repeatable and record or nil
  return results
end

--- An argument that is written or takes a gradient, and comes a second time, is state: a cache or a parameter, which
--- the function may know by another name too. It is used in place. Gives nil if copies would hide a write.
local function choose_in_place(call, kind)
  local warm, in_place = kind.warm_up, {}
  for i, storage in ipairs(call.storages) do
    in_place[i] = not kind.copies_all and warm.kept[storage] ~= nil
  end
  for i, t in ipairs(call.tensors) do
    for k, other in ipairs(warm.written[i] and not in_place[i] and call.tensors or {}) do
      if k ~= i and core.may_overlap(t, other) then return nil end
    end
  end
  return in_place
end

local function roots_of(self, call) return { self.fn, callbacks.hooks, calls.hooks, unpack(call.objects) } end

--- With more kinds of call than graphs, taking turns would record all the time.
local function make_room(self, is_repeated)
  if #self.graphs < MAX_GRAPHS then return true end
  local oldest = 1
  for i, graph in ipairs(self.graphs) do
    if graph.time < self.graphs[oldest].time then oldest = i end
  end
  if not is_repeated and self.time - self.graphs[oldest].time < IDLE_CALLS then return false end
  discard(self, oldest)
  return true
end

local function refuse_endless(kind)
  kind.futile, kind.warm_up = 0, nil
  arguments.fail(
    "graphed",
    "the function has been recorded %d times and never replayed, since a tensor or an object that it uses is "
      .. "replaced for every call; write into a tensor with :copy_(), or pass it as an argument",
    MAX_FUTILE
  )
end

local END_OF_CAPTURE = setmetatable({}, { __close = function() replay.set_actions(nil) end })

--- What runs during the capture. It fills `graph.make_results`.
local function body_for(self, list, call, graph)
  return function(given)
    local _ <close> = END_OF_CAPTURE
    replay.set_actions(graph.actions)
    local stand_ins = values.map_arguments(list, function(t)
      local stand_in = given[call.positions[t]]
      return core.share_tensor(stand_in, t) and t or stand_in
    end)
    local before = values.describe(stand_ins)
    graph.make_results = values.template(pack(self.fn(as_results(stand_ins))), core.add_result)
    if not values.are_same(before, values.describe(stand_ins)) then
      arguments.fail("graphed", "the function has assigned to a table among its arguments; return the new value")
    end
  end
end

--- Whether the function may know by another name a written argument that would be copied.
local function may_hide_write(call, written, in_place, survey)
  local reachable
  for i, storage in ipairs(call.storages) do
    if written[i] and not in_place[i] then
      reachable = reachable or effects.storages(survey)
      if reachable[storage] then return true end
    end
  end
  return false
end

local function add_guards(graph, survey, handles, generators)
  local is_used = graph.actions.objects
  graph.actions.objects = nil
  for _, handle in next, handles do
    is_used[handle] = true
  end
  for generator in next, generators do
    is_used[generator] = true
  end
  graph.reaches_same, graph.has_same_modes = paths.guards(survey, is_used)
  table.insert(graph.actions.holds, callbacks.guard_hooks(handles))
end

--- A function that stores a tensor in a table or an upvalue is not replayed, since no replay could do that.
---@param warm tocha.graphs.WarmUp or a graph for such calls
local function record(self, list, call, warm, in_place)
  local kind, roots = kind_of(self, call.key), roots_of(self, call)
  kind.futile, kind.warm_up, kind.has_seen_replacement = kind.futile + 1, nil, false
  -- The warm-up's temporaries become the graph's memory.
  collectgarbage()
  local before = paths.survey(roots)
  if may_hide_write(call, warm.written, in_place, before) then return warm_up(self, list, call) end
  local recorded, handles, generators = core.new_graph()
  local graph = { key = call.key, recorded = recorded, time = self.time, in_place = in_place }
  graph.device, graph.written, graph.actions = warm.device, warm.written, { holds = {}, advances = {}, objects = {} }
  local tensors, is_repeatable =
    core.record(recorded, call.tensors, in_place, warm.device, body_for(self, list, call, graph))
  local after = paths.survey(roots)
  add_guards(graph, before, handles, generators)
  graph.set_modes = effects.mode_setter(before, after)
  kind.has_seen_replacement = not graph.reaches_same(roots)
  if is_repeatable and not graph.actions.only_once and effects.stores_no_tensor(before, after) then
    table.insert(self.graphs, graph)
  else
    core.free_graph(recorded)
  end
  return graph.make_results(tensors)
end

--- Gives the results' tensors, or else false and what does not fit, as core.replay does.
local function try(self, graph, call)
  if not graph.reaches_same(roots_of(self, call)) then return false, "stale" end
  if not graph.has_same_modes() then return false, "settings" end
  for _, holds in ipairs(graph.actions.holds) do
    if not holds() then return false, "stale" end
  end
  local advances = graph.actions.advances
  if #advances == 0 then return core.replay(graph.recorded, call.tensors) end
  local tensors, misfit
  core.uninterrupted(function()
    tensors, misfit = core.replay(graph.recorded, call.tensors, function()
      for _, advance in ipairs(advances) do
        advance()
      end
    end)
  end)
  return tensors, misfit
end

local function call_graphed(self, list)
  if replay.is_recording() then return run(self, list) end
  local call, sibling = values.describe(list), nil
  self.time = self.time + 1
  for position = #self.graphs, 1, -1 do
    local graph = self.graphs[position]
    if graph and graph.key == call.key then
      local kind, tensors, misfit = kind_of(self, call.key), try(self, graph, call)
      if tensors then
        graph.time, kind.futile = self.time, 0
        graph.set_modes()
        return graph.make_results(tensors)
      end
      if misfit == "call" then return run(self, list) end
      if misfit == "stale" or misfit == "dropped" then discard(self, position) end
      if misfit == "dropped" then kind.futile = 0 end
      if misfit == "stale" then kind.has_seen_replacement = true end
      if misfit == "arguments" then kind.copies_all = true end
      if misfit == "gradients" then sibling = graph end
    end
  end
  -- Where only a .grad differs, as it does when gradients accumulate, a warm-up would move that again.
  local kind = self.kinds[call.key]
  local warm = sibling or kind and kind.warm_up
  local in_place = sibling and sibling.in_place or warm and choose_in_place(call, kind)
  if in_place and kind.futile >= MAX_FUTILE then
    if kind.futile == MAX_FUTILE and kind.has_seen_replacement and not sibling then refuse_endless(kind) end
    kind.futile = kind.futile + 1
    return run(self, list)
  end
  if in_place and core.may_record(warm.device) and make_room(self, not sibling and warm.time == self.time - 1) then
    return record(self, list, call, warm, in_place)
  end
  return warm_up(self, list, call)
end

---@param fn function
---@return function
return function(fn, ...)
  if not arguments.is_callable(fn) then
    arguments.fail("graphed", "expected a function, got %s", arguments.describe(fn))
  end
  if select("#", ...) > 0 then
    arguments.fail("graphed", "takes the function alone; give the arguments to the one that it returns")
  end
  local self = { fn = fn, time = 0, graphs = {}, kinds = {}, kind_count = 0 }
  local graphed = core.keeping_caller(function(...) return as_results((call_graphed(self, pack(...)))) end)
  replay.bodies[graphed] = fn
  return graphed
end
