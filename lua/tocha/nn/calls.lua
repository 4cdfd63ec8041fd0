-- How modules call one another. A call goes through C, so that an error can name the line of a tail call. Lua allows
-- only 200 such calls inside one another, so on a deep stack the classes are given the Lua functions themselves.
local core = require "tocha.core"
local replay = require "tocha.support.replay"

local calls = {}

--- The tables that have a wrapped function under one of KEYS.
local holders = setmetatable({}, { __mode = "k" })
local KEYS = { "__call", "train" }

local direct_of, wrapped_of = {}, {}

local function swap(replacements)
  for holder in next, holders do
    for _, key in ipairs(KEYS) do
      local replacement = replacements[rawget(holder, key)]
      if replacement then holder[key] = replacement end
    end
  end
end

local RESTORE = setmetatable({}, { __close = function() swap(wrapped_of) end })

--- `core.keeping_caller`, for a function that may be called inside itself at any depth.
---@param fn function
---@return function
function calls.nestable(fn)
  local wrapped = core.keeping_caller(fn, function(...)
    local _ <close> = RESTORE
    swap(direct_of)
    return fn(...)
  end)
  direct_of[wrapped], wrapped_of[fn] = fn, wrapped
  return wrapped
end

--- Notes a class and its metatable, which hold such functions.
---@param class table
---@return table class
function calls.add_class(class)
  holders[class], holders[getmetatable(class)] = "class", "metatable"
  return class
end

---@param value any
---@return boolean
function calls.is_class(value) return holders[value] == "class" end

--- The modules whose forward is known to have run.
local has_run = setmetatable({}, { __mode = "k" })
calls.has_run = has_run

--- The tocha.nn.Hooks of each module that has any.
local hooks = setmetatable({}, { __mode = "k" })
calls.hooks = hooks

--- A module's `__call`.
calls.forward = calls.nestable(function(self, ...)
  has_run[self] = true
  if replay.actions then replay.use(self) end
  if hooks[self] then return hooks[self]:call(self, ...) end
  return self:forward(...)
end)

--- Whether some module's forward is under way.
---@param module table one whose forward may have been called by name
---@return boolean
function calls.is_in_forward(module)
  for level = 2, math.maxinteger do
    local frame = debug.getinfo(level, "fn")
    if not frame then break end
    if frame.func == calls.forward or frame.func == module.forward or frame.name == "forward" then return true end
  end
  return false
end

return calls
