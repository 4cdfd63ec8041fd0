-- Runs tocha's side of the timed cases. workers.py describes the commands.
local tocha = require "tocha"

local device = arg[1]
tocha.set_num_threads(math.tointeger(arg[2]))

local function data(seed, ...)
  local count = 1
  for _, size in ipairs { ... } do
    count = count * size
  end
  local steps = (tocha.arange(count) * 7919 + seed * 104729) % 65521
  return (steps:float() / 32768 - 0.75):reshape(...):to(device)
end

local function positions(count, limit)
  local steps = tocha.arange(count)
  return (steps * steps % 1000003 * 7919 % limit + 1):to(device)
end

local function marks(count) return positions(count, 2):eq(1) end

local function ramp(count) return tocha.arange(count, { dtype = "float32", device = device }) end

local function numbers(t) return t:totable() end

local function identity(n) return tocha.eye(n, { device = device }) end

local function mlp_step(batch, inputs, hidden, classes)
  local nn = tocha.nn
  local model = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, classes)):to(device)
  for seed, parameter in ipairs(model:parameters()) do
    parameter.data:copy_((data(seed, table.unpack(parameter.shape)) - 0.25) / 8)
  end
  local x, y = data(9, batch, inputs), positions(batch, classes)
  local criterion, optimizer, losses = nn.CrossEntropyLoss(), tocha.optim.Adam(model:parameters(), 1e-4), {}
  return function()
    optimizer:zero_grad()
    local loss = criterion(model(x), y)
    loss:backward()
    optimizer:step()
    if #losses < 2 then losses[#losses + 1] = loss:detach() end
    return losses[#losses]
  end
end

local scope = {
  tocha = tocha,
  device = device,
  data = data,
  identity = identity,
  pairs_of = tocha.view_as_complex,
  numbers = numbers,
  positions = positions,
  marks = marks,
}
scope.ramp, scope.mlp_step = ramp, mlp_step
scope.half, scope.bfloat = function(t) return t:half() end, function(t) return t:bfloat16() end
scope.pageable, scope.pinned = function(t) return t:cpu() end, function(t) return t:cpu():pin_memory() end
scope.gelu_chain = function()
  return tocha.fuse(function(x) return 0.5 * x * (1 + (0.79788456 * (x + 0.044715 * x ^ 3)):tanh()) end)
end
scope.transformer_step = function() return dofile("bench/transformer_step.lua")(data, positions, device) end
local loop, result, inputs
local commands = {}

function commands.prepare(expression, ...)
  loop, result, inputs = nil, nil, nil
  local source, names = {}, {}
  for i, input in ipairs { ... } do
    source[i], names[i] = "local " .. input, input:match("%S+")
  end
  source[#source + 1] = ("return function(n) local r for _ = 1, n do r = %s end return r end"):format(expression)
  source[#source + 1] = (", { %s }"):format(table.concat(names, ", "))
  loop, inputs = assert(load(table.concat(source, "\n"), "=" .. expression, "t", scope))()
end

function commands.run(count)
  result = loop(math.tointeger(count))
  if device ~= "cpu" then tocha.cuda.synchronize(tonumber(device:match("%d+"))) end
end

function commands.save(path)
  local values = tocha.as_tensor(result):cpu():double()
  local file = assert(io.open(path, "wb"))
  assert(file:write(values:tobytes()))
  assert(file:close())
  return table.concat(values.shape, " ")
end

--- A number in a table takes 16 bytes.
local function bytes(value)
  if tocha.is_tensor(value) then return value:numel() * value:element_size() end
  return type(value) == "table" and 16 * #value or 0
end

function commands.bytes()
  local read = 0
  for _, input in ipairs(inputs) do
    read = read + bytes(input)
  end
  return read .. " " .. bytes(result)
end

function commands.describe()
  local description = tostring(tocha.info()):gsub("%s*\n%s*", "; "):gsub("%s+", " ")
  return description
end

for line in io.lines() do
  local words = {}
  for word in line:gmatch("[^\t]+") do
    words[#words + 1] = word
  end
  io.write(commands[words[1]](table.unpack(words, 2)) or "", "\n"):flush()
end
