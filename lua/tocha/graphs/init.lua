-- tocha.cuda.graphed: decides whether a call runs the function, records it or replays a graph.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local paths = require "tocha.graphs.paths"
local replay = require "tocha.support.replay"
local values = require "tocha.graphs.values"

local pack, unpack = table.pack, table.unpack

local MAX_GRAPHS, MAX_KINDS = 8, 64
--- Recordings in a row, for one kind of call, with no replay between them.
local MAX_FUTILE = 4
--- Calls after which an unused graph gives way to any other.
local IDLE_CALLS = 64

---@class tocha.graphs.Kind the calls that have one key
---@field warm_up? tocha.graphs.WarmUp the last call, if it ran the function and the next may record it
---@field futile integer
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

local function roots_of(self, call) return { self.fn, unpack(call.objects) } end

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
    "the function has been recorded %d times and never replayed, since a tensor that it uses, or its .grad, is "
      .. "replaced for every call; write into that tensor with :copy_(), or pass it as an argument",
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

local function record(self, list, call, device, in_place)
  local kind = kind_of(self, call.key)
  if kind.futile >= MAX_FUTILE then refuse_endless(kind) end
  kind.warm_up = nil
  -- The warm-up's temporaries become the graph's memory.
  collectgarbage()
  local survey, recorded, handles, generators = paths.survey(roots_of(self, call)), core.new_graph()
  local actions = { holds = {}, advances = {} }
  local graph = { key = call.key, recorded = recorded, device = device, in_place = in_place, actions = actions }
  local tensors, is_repeatable =
    core.record(recorded, call.tensors, in_place, device, body_for(self, list, call, graph))
  kind.futile, graph.time = kind.futile + 1, self.time
  if is_repeatable and not actions.only_once then
    local is_used = {}
    for _, handle in next, handles do
      is_used[handle] = true
    end
    for generator in next, generators do
      is_used[generator] = true
    end
    graph.reaches_same, graph.has_same_modes = paths.guards(survey, is_used)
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
      local tensors, misfit = try(self, graph, call)
      if tensors then
        graph.time, kind_of(self, call.key).futile = self.time, 0
        return graph.make_results(tensors)
      end
      if misfit == "call" then return run(self, list) end
      if misfit == "stale" or misfit == "dropped" then discard(self, position) end
      if misfit == "dropped" then kind_of(self, call.key).futile = 0 end
      if misfit == "arguments" then kind_of(self, call.key).copies_all = true end
      if misfit == "gradients" then sibling = graph end
    end
  end
  -- Where only a .grad differs, as it does when gradients accumulate, a warm-up would move that again.
  local kind = self.kinds[call.key]
  local warm = sibling or kind and kind.warm_up
  local in_place = sibling and sibling.in_place or warm and choose_in_place(call, kind)
  if in_place and core.may_record(warm.device) and make_room(self, sibling or warm.time == self.time - 1) then
    return record(self, list, call, warm.device, in_place)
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
  paths.bodies[graphed] = fn
  return graphed
end
