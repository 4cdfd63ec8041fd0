-- Small valid calls of every public function, method and metamethod, found by trying lists of arguments on each.
-- A function that takes none of the lists is an error, so a new one cannot go untried.
local tocha = require "tocha"

local calls = {}

local function do_nothing() end

local scratch_files = setmetatable({ [""] = os.tmpname() }, {
  __gc = function(paths)
    for _, path in pairs(paths) do
      os.remove(path)
    end
  end,
})

--- A path to write to, whose file is removed when the state closes.
local function scratch_file(extension)
  scratch_files[extension] = scratch_files[""] .. extension
  return scratch_files[extension]
end

local function argument_lists(device)
  local function on(data, options)
    options = options or {}
    options.device = device
    return tocha.tensor(data, options)
  end
  local function reals() return on { { 1.5, 2.5 }, { 3.5, 4.5 } } end
  local function integers() return on { { 1, 2 }, { 2, 1 } } end
  local function flags() return on { { true, false }, { false, true } } end
  local function leaf() return on({ { 1.5, 2.5 }, { 3.5, 4.5 } }, { requires_grad = true }) end
  local function result() return leaf() * 2 end
  local function placed() return { device = device } end

  -- stylua: ignore
  return {
    function() return flags(), result(), reals() end,
    function() return result() / 10, reals() / 10 end,
    function() return result(), do_nothing end,
    function() return { forward = do_nothing, backward = do_nothing } end,
    function() return tocha.neg, { leaf():double() } end,
    function() return { leaf() }, 0.1 end,
    function() return result(), flags(), 0.5 end,
    function() return 2, result() end,
    function() return tocha.distributions.Normal(result(), 1), tocha.distributions.Normal(0, reals()) end,
    function() return tocha.distributions.Normal, tocha.distributions.Gamma, do_nothing end,
    function() return result(), result(), result():expand(2, 2, 2), result()[1] end,
    function() return result(), result(), on { 1, -1 } end,
    function() return result(), integers() end,
    function() return result():double(), 2 end,
    function() return result():view(1, 1, 2, 2), result():view(1, 1, 2, 2), result()[{ 1, { 1 } }] end,
    function() return result():view(1, 2, 2), result():view(1, 2, 2) end,
    function() return result():view(1, 1, 2, 1, 2), result():view(1, 1, 2, 1, 2), result()[{ 1, { 1 } }], 2, 0 end,
    function() return result():view(1, 2, 2), result():view(2, 1, 2) end,
    function() return result():view(1, 2, 1, 2), 3 end,
    function() return result():view(1, 2, 1, 2), 0.5, true end,
    function() return result():view(1, 4, 1, 1), 2 end,
    function() return result():view(1, 1, 2, 2), 2 end,
    function() return result():view(1, 1, 2, 2), result():view(1, 1, 2, 2) / 10, "bicubic" end,
    function() return result():tile(1, 2)[{ {}, { 1, 3 } }]:unsqueeze(1), { 1, 1, 2, 2 } end,
    function() return result():view(1, 2, 2), on { 0.5, 1.5 }, on { 1.5, 2.5 }, result()[1], result()[2] end,
    function() return result():view(1, 2, 2), integers():view(1, 2, 2), 1 end,
    function() return result():view(1, 1, 2, 2), integers():view(1, 1, 2, 2), 2 end,
    function() return on { 1, 2, 2 }, result(), on { 1, 3 }, { mode = "max" } end,
    function() return integers(), result(), { mode = "sum", per_sample_weights = result(), padding_idx = 1 } end,
    function() return result(), on { 2 }, { 2 }, on(1) end,
    function() return result(), on { 0.5, 1.5 }, on { 1.5, 2.5 }, result()[1], result()[2], true, 0.5 end,
    function() return result(), 2, result()[1], result()[2] end,
    function() return result():view(1, 1, 2, 2), 2, 1, 1 end,
    function() return result():view(1, 1, 2, 2), 3, nil, "bicubic", false, false, true end,
    function() return result():view(1, 2, 2), 3 end,
    function() return result(), 2, integers(), reals() end,
    function() return result(), 2, on { 2, 1 }, reals() end,
    function() return result(), 2, integers(), reals(), "prod" end,
    function() return result(), 2, integers(), result(), "mean", { include_self = false } end,
    function() return result(), 2, on { 2 }, 0.5 end,
    function() return result(), { on { 2, 2 } }, reals(), true end,
    function() return result(), integers(), result() end,
    function() return result(), flags(), result() end,
    function() return result(), result()[1], 2, 1 end,
    function() return result()[1], result(), result()[2] end,
    function() return result(), result()[1], result()[2] end,
    function() return result():view(1, 2, 2), result():view(1, 2, 2), result():view(1, 2, 2) end,
    function() return result(), result():view(1, 2, 2), result():view(1, 2, 2) end,
    function() return result(), { 2, 2 }, { 1, 1 } end,
    function() return result():view(1, 2, 2), 2 end,
    function() return result(), { size = 3 } end,
    function() return integers(), { 2, 2 } end,
    function() return "int8", "uint8" end,
    function() return result(), 2, integers() end,
    function() return result(), 2, on { 2, 1 } end,
    function() return result(), flags() end,
    function() return result():tile(4, 1), { 1, 1 }, "reflect" end,
    function() return result(), on { 2, 1 }, 2 end,
    function() return result(), 2, { 2, 1 } end,
    function() return result(), { 2, 1 }, 1 end,
    function() return on { 1.5, 2.5 }, on { 3.5 } end,
    function() return result(), result(), result().T end,
    function() return result(), result(), { upper = true } end,
    function() return result(), result()[1] end,
    function() return result(), on { 2, 2 }:int(), result() end,
    function() return result(), on { 2, 2 }:int() end,
    function() return result(), result(), on { 2, 2 }:int() end,
    function() return result(), result()[1], result() end,
    function() return result():tile(1, 2), 4, 2, 3, on { 0.5, 1.5, 0.5 } end,
    function() return tocha.complex(result(), reals()), 3, 1 end,
    function() return { result(), reals(), result()[1] } end,
    function() return result():matmul(result().T) end,
    function() return on { 1.5, 2.5, 3.5 }, on { 3.5, 1.5, 0.5 } end,
    function() return "ii,...j,jk", result(), result(), result() end,
    function() return result(), 2, 1, 1 end,
    function() return result(), 2, 3 end,
    function() return result(), result().T end,
    function() return result(), 2, { keepdim = true } end,
    function() return result(), { 2, 1 } end,
    function() return result(), { 2, 2 } end,
    function() return result(), { { 1, 2 }, 1 }, { 5, 6 } end,
    function() return result(), on { 2, 1 } end,
    function() return result(), 1, 2 end,
    function() return result(), 1 end,
    function() return reals(), 0 end,
    function() return result(), 4 end,
    function() return result(), "cpu", "float64" end,
    function() return result(), "shape" end,
    function() return result() end,
    function() return result() * tocha.i, result():cfloat() end,
    function() return result() * tocha.i end,
    function() return integers(), integers() end,
    function() return integers() end,
    function() return on { 2, 1 }, result()[1] end,
    function() return result() / 10 end,
    function() return tocha.Generator(1):get_state():to(device) end,
    function() return on(1.5), on(2.5) end,
    function() local x = leaf() return (x:exp() * x[1]):sum(), { x } end,
    function() local x = leaf() return (x:matmul(x.T):tanh()[{ {}, 1 }]):sum() end,
    function() return { result(), reals() }, 2 end,
    function() return { result(), reals() } end,
    function() return { { 1, 2 }, { 3, 4 } }, placed() end,
    function() return { rows = { 1, 2 }, tensor = reals() }, device end,
    function() return 1, 5, { 2, 2 }, placed() end,
    function() return 1, 5, 2, placed() end,
    function() return { 2, 2 }, 7, placed() end,
    function() return 2, 2, placed() end,
    function() return "12345678", { dtype = "int32", shape = { 2 } } end,
    function() return tocha.nn.Linear(32, 2, { device = device }), 4, 32 end,
    function() return "text ", reals() end,
    function() return tocha.data.TensorDataset(reals()), { 1, 1 } end,
    function() return tocha.data.TensorDataset(reals()), 2, true end,
    function() return { 1, 2 }, 2, false end,
    function() return "spec/io/two-by-three.idx" end,
    -- Jansson aborts if it cannot grow its buffer for a numeral of 16 characters or more.
    function() return "spec/io/short-tokens.json" end,
    function() return "spec/io/recorded/safetensors/wider.index.json", placed() end,
    function() return "spec/io/passengers.csv", { columns = { 3, 5 }, categories = { 5, Pclass = { 3, 1 } } } end,
    function() return "spec/io/readings.csv", { columns = { "speed", 1 }, device = device } end,
    function() return reals().T, scratch_file(".csv"), { header = { "a", "b" } } end,
    function() return "spec/io/images/png/turned.png", "rgba" end,
    function() return "spec/io/images/jpeg/progressive.jpg", "gray" end,
    function() return "spec/io/images", do_nothing end,
    function() return integers():byte(), scratch_file(".png") end,
    function() return integers():byte(), scratch_file(".jpg") end,
    function() return "spec/io/checkpoint-version-1.safetensors", placed() end,
    function() return "spec/io/recorded/npy/fortran.npy", placed() end,
    function() return "spec/io/recorded/npz/deflated.npz", placed() end,
    function() return "spec/io/recorded/npz/labelled.npz", { keys = { "x" }, dtype = "float16", device = device } end,
    function() return "spec/io/recorded/safetensors/wider.safetensors", { keys = "uint16", device = device } end,
    function() return "spec/io/checkpoint-version-1.safetensors", { keys = { "model" }, dtype = "float64" } end,
    function() return "spec/io/readings.csv", { na_values = { "?", 2 }, keep_empty_rows = true } end,
    function() return { a = { result().T, 0 / 0, "\xff" }, [2] = reals() }, scratch_file(".safetensors") end,
    function() return result().T, scratch_file(".npy") end,
    function() return { a = result().T, b = flags() }, scratch_file(".npz"), { compress = true } end,
    function() return "__global__ void f(float *) {}", "f" end,
    function() return device end,
    function() return reals(), 2, 1 end,
    function() return "float64" end,
    function() return "int8" end,
    function() return "high" end,
    function() return result():cpu() end,
    function() return 2, 2 end,
    function() return 1 end,
    function() return 0 end,
    function() return false end,
    function() return tocha.mul, result(), leaf() end,
    function() return do_nothing end,
    do_nothing,
  }
end

--- Undoes what a call may have set.
function calls.restore_settings()
  tocha.set_default_device("cpu")
  tocha.set_default_dtype("float32")
  tocha.set_float32_matmul_precision("highest")
  tocha.set_num_threads(1)
  tocha.set_printoptions(4, 1000, 3, 80)
  if tocha.cuda.is_available() then tocha.cuda.set_device(0) end
end

--- Runs fn in a coroutine, so that a guard which it leaves open ends with it, and drops what it prints. Returns what
--- pcall would.
function calls.confined(fn, ...)
  local print = _G.print
  _G.print = do_nothing
  local results = table.pack(coroutine.wrap(pcall)(fn, ...))
  _G.print = print
  calls.restore_settings()
  return table.unpack(results, 1, results.n)
end

local function public_functions(with_cuda)
  local core = require "tocha.core"
  local found, seen = {}, {}
  -- A model is millions of random numbers, and takes only two counts. The hub would take any string to the network.
  local left_out = { [tocha.models] = true, [tocha.hub] = true, [tocha.text] = true, [tocha.cuda] = not with_cuda }
  -- The collectives run in a world of one, which these would end, or in which they have no valid call.
  for _, name in ipairs { "init_process_group", "destroy_process_group", "send", "recv" } do
    seen[tocha.distributed[name]] = true
  end
  local function add(prefix, holder)
    for name, value in pairs(holder) do
      if type(value) == "function" then
        found[#found + 1] = { name = prefix .. name, fn = value }
      elseif type(value) == "table" and holder == tocha and not left_out[value] then
        add(prefix .. name .. ".", value)
      end
    end
  end
  add("tocha.", tocha)
  add("tocha.nn.functional.", tocha.nn.functional)
  add("Tensor:", core.methods)
  add("Tensor.", core.metatable)
  -- Help keeps the whole reference on Lua's heap, so it comes last.
  local function key(entry) return entry.fn == tocha.help and "~" or entry.name end
  table.sort(found, function(a, b) return key(a) < key(b) end)

  local distinct = {}
  for _, entry in ipairs(found) do
    if not seen[entry.fn] then distinct[#distinct + 1] = entry end
    seen[entry.fn] = true
  end
  return distinct
end

-- A GPU reports a bad position at the next wait.
local function succeeds(device, fn, ...)
  local ok = calls.confined(fn, ...)
  return (device == "cpu" or pcall(tocha.cuda.synchronize, device)) and ok
end

--- write_csv takes any string for a path, so a trial's strings become a scratch file. Returns the packed arguments.
function calls.harmless(entry, arguments)
  if entry.fn == tocha.io.write_csv and type(arguments[2]) == "string" then arguments[2] = scratch_file(".csv") end
  return arguments
end

local function is_in_scratch(entry, list)
  return entry.fn ~= tocha.io.write_csv or select(2, list()) == scratch_file(".csv")
end

--- An iterator of {name =, fn =, lists =}: `lists` holds functions that each make valid arguments. A function is first
--- called when its turn comes, since that may load modules, and the trials' time is in proportion to Lua's heap.
function calls.each(device)
  local lists, most = argument_lists(device), device == "cpu" and 8 or 2
  local entries, untried, at = public_functions(device ~= "cpu"), {}, 0
  local dist = tocha.distributed
  return function()
    if dist.is_initialized() then dist.destroy_process_group() end
    at = at + 1
    local entry = entries[at]
    assert(entry or #untried == 0, "spec/support/calls.lua has no arguments for " .. table.concat(untried, ", "))
    if not entry then return nil end
    if entry.name:find("^tocha%.distributed%.") then dist.init_process_group() end
    entry.lists = {}
    -- A picture or a page of help takes a thousand allocations, each of which is refused in turn.
    local wanted = (entry.name:find("^tocha%.plot%.") or entry.name == "tocha.help") and 1 or most
    for _, list in ipairs(lists) do
      if #entry.lists < wanted and is_in_scratch(entry, list) and succeeds(device, entry.fn, list()) then
        table.insert(entry.lists, list)
      end
    end
    -- With no GPU, t:cuda and t:pin_memory have no valid call.
    local cannot_work = (entry.name == "Tensor:cuda" or entry.name == "Tensor:pin_memory")
      and not tocha.cuda.is_available()
    if #entry.lists == 0 and not cannot_work then untried[#untried + 1] = entry.name end
    return entry
  end
end

local function text_of(value, depth)
  if tocha.is_tensor(value) then
    local usable, bytes = pcall(value.tobytes, value)
    return usable and ("%s %s %s %s"):format(value.dtype, value.shape, value.requires_grad, bytes) or "freed"
  end
  if type(value) ~= "table" or depth == 0 then return type(value) end
  local parts = {}
  for i = 1, math.min(rawlen(value), 8) do
    parts[i] = text_of(rawget(value, i), depth - 1)
  end
  return table.concat(parts, "|")
end

--- A text that changes when a tensor in a packed list of arguments does.
function calls.fingerprint(arguments)
  local parts = {}
  for i = 1, arguments.n do
    parts[i] = text_of(arguments[i], 1)
  end
  return table.concat(parts, "|")
end

return calls
