-- How the library's Lua code goes on under `cuda.graphed`, whose replays run none of the function that was recorded.
local replay = {}

---@class tocha.Actions what one recording has asked for
---@field holds (fun(): boolean)[]
---@field advances function[]
---@field objects table<table, boolean> the modules, optimizers, schedulers and scalers that it has used
---@field only_once? boolean

--- Those of the recording that is under way.
---@type tocha.Actions?
replay.actions = nil

--- For a function of the library's that stands for the program's own code, that code, or a table that has it. A graph
--- looks there for the tensors that it uses.
replay.bodies = setmetatable({}, { __mode = "k" })

--- Called when a recording has started or ended.
---@type function?
replay.on_change = nil

--- `cuda.graphed` starts a recording with this, and ends it with nil.
---@param actions tocha.Actions?
function replay.set_actions(actions)
  replay.actions = actions
  if replay.on_change then replay.on_change() end
end

---@return boolean
function replay.is_recording() return replay.actions ~= nil end

--- Before each replay, `holds` says whether the recorded launches are still the right ones, and changes nothing. If all
--- say so, each `advance` does the Lua half of its work, in the order of recording. Either may be nil.
---@param holds? fun(): boolean
---@param advance? function
function replay.add(holds, advance)
  local actions = replay.actions
  if not actions then return end
  actions.holds[#actions.holds + 1] = holds
  actions.advances[#actions.advances + 1] = advance
end

--- Says that a replay is wrong once the function would find another object in this one's place.
---@param object table
function replay.use(object)
  if replay.actions then replay.actions.objects[object] = true end
end

--- Says that the call has done something that a replay must not repeat, such as filling a new state with zeros.
function replay.only_once()
  if replay.actions then replay.actions.only_once = true end
end

return replay
