-- Has a CUDA graph repeat what its function assigns to a group's settings, as in `group.lr = rate`.
--
-- Lua reports only assignments to fields that are missing. So while the program's own code is being recorded, each
-- group's settings are kept aside, behind a metatable.
local core = require "tocha.core"
local fail = require("tocha.support.arguments").fail
local replay = require "tocha.support.replay"

local assignments = {}

--- The names of each optimizer's settings.
local settings = setmetatable({}, { __mode = "k" })

--- For each table that is being watched, its `fields` and its own `metatable`.
local watched = {}

local FROM_OLD_VALUE = "the function computes %s from its old value, which a replay cannot do; change it outside the "
  .. "function, or with a scheduler"

---@param name? string the setting, if the table is its value and not a group
local function watch(target, keys, name)
  if watched[target] then return end
  local own, fields, was_read = getmetatable(target), {}, {}
  local watcher = { __len = function() return #fields end }
  function watcher.__index(_, key)
    was_read[key] = true
    return fields[key]
  end
  function watcher.__newindex(_, key, value)
    if fields[key] == nil then return (own and own.__newindex or rawset)(target, key, value) end
    if was_read[key] and not rawequal(value, fields[key]) then fail("graphed", FROM_OLD_VALUE, name or key) end
    fields[key] = value
    replay.add(nil, function() target[key] = value end)
  end
  for _, key in ipairs(keys) do
    fields[key] = rawget(target, key)
    if type(fields[key]) == "table" and not getmetatable(fields[key]) then watch(fields[key], { 1, 2 }, key) end
  end
  watched[target] = { fields = fields, metatable = own }
  setmetatable(target, watcher)
  for key in next, fields do
    rawset(target, key, nil)
  end
end

local function watch_all()
  for optimizer, names in next, settings do
    for _, group in ipairs(optimizer.param_groups) do
      watch(group, names)
    end
  end
end

local function restore_all()
  for target, kept in next, watched do
    for key, value in next, kept.fields do
      if rawget(target, key) == nil then rawset(target, key, value) end
    end
    setmetatable(target, kept.metatable)
    watched[target] = nil
  end
end

function replay.on_change() core.uninterrupted(replay.is_recording() and watch_all or restore_all) end

---@param optimizer table
---@param names string[] those of its settings
function assignments.register(optimizer, names) settings[optimizer] = names end

local PAUSE = setmetatable({}, { __close = replay.on_change })

--- For the library's own use of the groups: they are plain tables until the result is closed.
---@return table?
function assignments.pause()
  if not next(watched) then return nil end
  core.uninterrupted(restore_all)
  return PAUSE
end

return assignments
