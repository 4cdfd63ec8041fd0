-- The ways by which a graphed function reaches the tensors that it uses: through upvalues, globals and fields. A replay
-- follows them again, and so notices a tensor that has been replaced even while the old one lives on.
local calls = require "tocha.nn.calls"
local core = require "tocha.core"
local replay = require "tocha.support.replay"
local tree = require "tocha.nn.tree"

local getupvalue, rawequal, rawget, type = debug.getupvalue, rawequal, rawget, type

local paths = {}

local OWN_SOURCES = debug.getinfo(1, "S").source:match("^(.*)graphs.paths%.lua$") or "\0"
local WEAK_KEYS, WEAK_VALUES = { __mode = "k" }, { __mode = "v" }

--- Keys for the steps that are no field and no upvalue.
local METATABLE, BODY = {}, {}

local function follow(holder, key)
  local kind = type(holder)
  if kind == "table" then
    if key == METATABLE then return debug.getmetatable(holder) end
    return rawget(holder, key)
  end
  if key == BODY then return replay.bodies[holder] end
  if kind == "function" and math.type(key) then return (select(2, getupvalue(holder, key))) end
end

--- Nearly every function leads to the globals, and always to the same ones.
local function is_environment(holder, key)
  return type(holder) == "function" and key ~= BODY and getupvalue(holder, key) == "_ENV"
end

--- Calls `visit(holder, key, value)` for what the program can have put in a table or a function.
local function each_step(holder, visit)
  if type(holder) == "table" then
    local metatable = debug.getmetatable(holder)
    local mode = metatable and rawget(metatable, "__mode")
    if mode and mode ~= "k" then return end
    for key, value in next, holder do
      visit(holder, key, value)
    end
    return visit(holder, METATABLE, metatable)
  end
  if replay.bodies[holder] then return visit(holder, BODY, replay.bodies[holder]) end
  local info = debug.getinfo(holder, "Su")
  if info.source:sub(1, #OWN_SOURCES) == OWN_SOURCES then return end
  for i = 1, info.nups do
    local _, value = getupvalue(holder, i)
    if info.what ~= "C" or type(value) == "function" then visit(holder, i, value) end
  end
end

---@class tocha.graphs.Survey
---@field roots any[]
---@field ways table<any, {holder: any, key: any}[]> the last steps to each table and function, the shortest way first
---@field places {holder: any, key: any, value: any}[] of every userdata
---@field modules table<any, any> the mode of each

--- Looks at all that can be reached from a sequence of roots, breadth first.
---@return tocha.graphs.Survey
function paths.survey(roots)
  local ways, places, modules, queue = { [roots] = {}, [core.tocha] = {} }, {}, setmetatable({}, WEAK_KEYS), { roots }
  if package then ways[package] = {} end
  local function visit(holder, key, value)
    local kind = type(value)
    if kind == "userdata" then
      places[#places + 1] = { holder = holder, key = key, value = value }
    elseif (kind == "table" or kind == "function") and not ways[value] then
      ways[value], queue[#queue + 1] = { { holder = holder, key = key } }, value
      if tree.is_module(value) then modules[value] = rawget(value, "training") or false end
    elseif ways[value] and not is_environment(holder, key) then
      table.insert(ways[value], { holder = holder, key = key })
    end
  end
  for _, holder in ipairs(queue) do
    each_step(holder, visit)
  end
  return { roots = roots, ways = ways, places = places, modules = modules }
end

--- The keys at which a function or a list has nothing, and would make use of something: empty upvalues, and the
--- position after the last item, if that item is used.
local function vacancies(object, has_used_end)
  if type(object) == "table" then return { (has_used_end or tree.is_module(object)) and rawlen(object) + 1 or nil } end
  local keys = {}
  each_step(object, function(_, key, value)
    if value == nil then keys[#keys + 1] = key end
  end)
  return keys
end

--- The steps form a tree, whose root is step 1. Only the ends that are marked are compared, so a table on the way may
--- be replaced by one that leads to the same tensors. Nothing tells which way to a table the function takes, so each
--- longer way must still meet the shortest.
local function plan(survey, is_used)
  local parents, keys, ends, is_end = { 0 }, setmetatable({}, WEAK_VALUES), setmetatable({}, WEAK_VALUES), {}
  local steps, meets, passed, has_used_end = { [survey.roots] = 1 }, {}, {}, {}
  local step_to
  local function add_step(holder, key, value)
    local parent = step_to(holder)
    local step = #parents + 1
    parents[step], keys[step], ends[step], is_end[step] = parent, key, value, value ~= nil
    if type(holder) == "table" and key == rawlen(holder) then has_used_end[holder] = true end
    return step
  end
  function step_to(object)
    if steps[object] then return steps[object] end
    local way, is_end_too = survey.ways[object][1], is_used[object] or tree.is_module(object)
    steps[object], passed[#passed + 1] = add_step(way.holder, way.key, is_end_too and object or nil), object
    return steps[object]
  end
  if survey.ways[survey.roots[1]] then step_to(survey.roots[1]) end
  for _, place in ipairs(survey.places) do
    if is_used[place.value] then add_step(place.holder, place.key, place.value) end
  end
  for object in next, is_used do
    if survey.ways[object] then step_to(object) end
  end
  -- Not on the longer ways, one of which may be a growing log whose entries name the model.
  for _, object in ipairs(passed) do
    for _, key in ipairs(vacancies(object, has_used_end[object])) do
      is_end[add_step(object, key, nil)] = "nil"
    end
  end
  for _, object in ipairs(passed) do
    local ways = survey.ways[object]
    for i = 2, #ways do
      meets[add_step(ways[i].holder, ways[i].key, nil)] = steps[object]
    end
    for _, child in next, tree.is_module(object) and object or {} do
      if tree.is_module(child) and survey.ways[child] then step_to(child) end
    end
  end
  return parents, keys, ends, is_end, meets
end

--- Gives two functions: whether all that is used is reached from such roots as it was, and whether the modules' modes
--- are the same. They keep nothing alive.
---@param survey tocha.graphs.Survey taken before the function ran
---@param is_used table<any, boolean>
---@return (fun(roots: any[]): boolean) reaches_same
---@return (fun(): boolean) has_same_modes
function paths.guards(survey, is_used)
  local parents, keys, ends, is_end, meets = plan(survey, is_used)
  local modules, field_counts, hooks = survey.modules, setmetatable({}, WEAK_KEYS), setmetatable({}, WEAK_KEYS)
  for _, object in next, ends do
    if tree.is_module(object) then
      field_counts[object], hooks[object] = #tree.keys(object), calls.hooks[object]
    end
  end
  local function reaches_same(roots)
    for module, count in next, field_counts do
      if #tree.keys(module) ~= count or calls.hooks[module] ~= hooks[module] then return false end
    end
    local reached = { roots }
    for step = 2, #parents do
      local value, wanted = follow(reached[parents[step]], keys[step]), is_end[step]
      local differs = wanted and (not rawequal(value, ends[step]) or (value == nil) ~= (wanted == "nil"))
      if differs or meets[step] and not rawequal(value, reached[meets[step]]) then return false end
      reached[step] = value
    end
    return true
  end
  local function has_same_modes()
    for module, mode in next, modules do
      if (rawget(module, "training") or false) ~= mode then return false end
    end
    return true
  end
  return reaches_same, has_same_modes
end

return paths
