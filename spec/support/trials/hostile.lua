-- Calls everything with hostile arguments. Run it in a child: it names each function first, in case it crashes.
local calls = require "spec.support.calls"
local tocha = require "tocha"

local function nested(depth)
  local value = 1
  for _ = 1, depth do
    value = { value }
  end
  return value
end

local function repeated(value, count)
  local values = {}
  for i = 1, count do
    values[i] = value
  end
  return values
end

local function lying_table()
  local function refuse() error("a metamethod ran", 0) end
  return setmetatable({}, { __len = function() return 1 << 50 end, __index = refuse, __pairs = refuse })
end

local function hostile_values(device)
  local function on(t) return t:to(device) end
  local cyclic, freed = {}, tocha.ones(2, 2, { device = device })
  cyclic[1], cyclic[2] = cyclic, cyclic
  freed:free()
  local big, low = math.maxinteger, math.mininteger
  -- stylua: ignore
  return table.pack(
    nil, true, false, 0, -1, 3, -3, 17, 1 << 42, big, low, 1.5, -0.0, 0 / 0, math.huge, -math.huge, 1e300, 2.0 ^ 63,
    "", "1", "...", "cuda:99", "cuda:4294967296", "cpu\0", "bool", "grad", "%s%n", ("x"):rep(5000),
    os.clock, io.stdout, coroutine.create(os.clock), debug.upvalueid(lying_table, 1),
    {}, { {} }, { 0 }, { -1, -1 }, { 1, 1 }, { 1.5 }, { big, big }, { low }, { 0, big, big }, { 1, nil, 3 }, { "1" },
    { { low, big } }, { { big, low, step = big } }, { { 1, 2, step = 0 } }, { "...", "..." },
    { [0] = 1 }, { [true] = 1 },
    { n = 1 << 40 }, { dtype = 1 }, { device = {} }, { dim = big }, { shape = { -1, -1 } }, { requires_grad = "yes" },
    nested(17), nested(300), repeated(1, 17), repeated({}, 40), cyclic, lying_table(), tocha.ones(2).shape,
    freed, { freed }, on(tocha.empty(0)), on(tocha.empty(0, 1 << 42)), on(tocha.zeros(2, 0, { dtype = "int64" })),
    on(tocha.tensor(0 / 0)), on(tocha.tensor(true)), on(tocha.tensor(low)), on(tocha.tensor { true, false }),
    on(tocha.ones(repeated(1, 16))), on(tocha.ones(1)):expand(2, 2), on(tocha.ones(2, 2, { dtype = "float16" })),
    tocha.i, { tocha.i }, "complex128", on(tocha.tensor(tocha.i)), on(tocha.ones(2, 2, { dtype = "complex128" })),
    tocha.tensor { 0, big }, tocha.tensor({ 255, 1 }, { dtype = "uint8" }), tocha.ones(2, 2, { requires_grad = true })
  )
end

local function shown(arguments)
  local parts = {}
  for i = 1, arguments.n do
    local value = arguments[i]
    parts[i] = (type(value) == "table" or type(value) == "userdata") and type(value) or tostring(value):sub(1, 20)
  end
  return table.concat(parts, ", ")
end

local function invoke(fn, arguments) return (fn(table.unpack(arguments, 1, arguments.n))) end

local PLACE = "hostile.lua:" .. debug.getinfo(invoke, "S").linedefined .. ": "

--- What is wrong with the way that a call ended, if anything.
local function fault_of(fn, arguments, device)
  local before = calls.fingerprint(arguments)
  local ok, message = calls.confined(invoke, fn, arguments)
  -- A GPU reports a bad position or divisor at the next wait.
  if device ~= "cpu" then pcall(tocha.cuda.synchronize, device) end
  if ok or message == "a metamethod ran" then return nil end
  if type(message) ~= "string" then return "the error is a " .. type(message) end
  local _, last = message:find(PLACE, 1, true)
  if not last or not message:find("^%S+: .", last + 1) then return "the error has no place or name: " .. message end
  if calls.fingerprint(arguments) ~= before then return "an argument changed before: " .. message end
end

--- Tries each hostile value in each position of each function, and then random lists of them.
return function(device, seed)
  math.randomseed(seed)
  io.stdout:setvbuf("no")
  local count, faults = 0, {}
  for entry in calls.each(device) do
    io.write(entry.name, " ")
    local values, fault = hostile_values(device), nil
    local function try(arguments)
      count = count + 1
      local found = fault_of(entry.fn, calls.harmless(entry, arguments), device)
      fault = fault or found and ("%s(%s): %s"):format(entry.name, shown(arguments), found)
    end
    for _, list in ipairs(entry.lists) do
      for position = 1, select("#", list()) + 1 do
        for i = 1, values.n do
          local arguments = table.pack(list())
          arguments[position], arguments.n = values[i], math.max(arguments.n, position)
          try(arguments)
        end
      end
    end
    values = hostile_values(device)
    for _ = 1, 300 do
      local arguments = { n = math.random(0, 4) }
      for i = 1, arguments.n do
        arguments[i] = values[math.random(values.n)]
      end
      try(arguments)
    end
    faults[#faults + 1] = fault
  end
  assert(#faults == 0, "\n" .. table.concat(faults, "\n"))
  print("\ncalls " .. count)
end
