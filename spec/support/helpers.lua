-- What every spec shares: the devices to run on, comparisons, expected errors and child interpreters.
--
-- TOCHA_SPEC_DEVICES=cpu,cuda:1 narrows the devices. TOCHA_SPEC_NO_GPU says why there is no GPU.
local busted = require "busted"
local compare = require "spec.support.compare"
local skip_each = require "spec.support.skip"
local tocha = require "tocha"

local helpers = {}

-- With a driver allocation for each tensor, the stand-in and compute-sanitizer see an access beyond its end.
require("tocha.core").use_exact_blocks(true)
-- With no launch postponed, an injected fault is met by its own operation, whatever the kernel cache holds.
require("tocha.core").set_compile_threads(0)

helpers.dtypes = compare.dtypes
helpers.float_dtypes = compare.float_dtypes

local narrowed = os.getenv("TOCHA_SPEC_DEVICES")
if narrowed == "" then narrowed = nil end

local function is_wanted(device)
  return not narrowed or (" " .. narrowed:gsub(",", " ") .. " "):find(" " .. device .. " ", 1, true) ~= nil
end

local function find_gpus()
  if narrowed and not narrowed:find("cuda") then return {} end
  local available, reason = tocha.cuda.is_available()
  local gpus = {}
  for ordinal = 0, available and math.min(tocha.cuda.device_count(), 2) - 1 or -1 do
    if is_wanted("cuda:" .. ordinal) then gpus[#gpus + 1] = "cuda:" .. ordinal end
  end
  return gpus, not available and (os.getenv("TOCHA_SPEC_NO_GPU") or reason) or nil
end

local gpus, unavailable = find_gpus()

--- The GPUs to run on, at most two.
helpers.gpus = gpus

--- The CPU, then the GPUs.
helpers.devices = table.move(gpus, 1, #gpus, is_wanted("cpu") and 2 or 1, { is_wanted("cpu") and "cpu" or nil })

local has_standin, standin = pcall(require, "standin")

--- The stand-in GPU's control module, or nil on a real driver or none.
helpers.standin = has_standin and standin or nil

--- Whether work on `device` is interpreted, and so too slow for large cases. It holds with the controls hidden too.
function helpers.is_standin(device)
  return device ~= "cpu" and tocha.cuda.get_device_name(device):find("^Stand%-in") ~= nil
end

-- In CI nothing may be skipped, except on request. With no `declare`, the group counts as one spec.
local function skip(name, reason, declare)
  if os.getenv("CI") == "true" and (unavailable or not narrowed) then
    busted.it(name, function() error("CI must run every spec: " .. reason, 0) end)
  elseif declare then
    skip_each(name, reason, declare)
  else
    busted.pending(name .. " (skipped: " .. reason .. ")")
  end
end

-- A group's own code may use its GPU, so with none it is not even declared.
local function skip_without_gpu(name) skip(name, unavailable or "TOCHA_SPEC_DEVICES is " .. narrowed) end

local function describe_each(devices, name, declare)
  for _, device in ipairs(devices) do
    busted.describe(name .. " on " .. device, function() declare(device) end)
  end
  if #gpus == 0 then skip_without_gpu(name .. " on a GPU") end
end

--- Like `describe`, once for each device: `declare(device)` declares the specs.
function helpers.each_device(name, declare) describe_each(helpers.devices, name, declare) end

--- Like `describe`, once for each GPU: `declare(gpu)` declares the specs.
function helpers.each_gpu(name, declare) describe_each(gpus, name, declare) end

--- Like `describe`, for specs that need more of the machine, such as a compiler. `reason` says what is missing.
function helpers.provided(condition, reason, name, declare)
  if condition then return busted.describe(name, declare) end
  skip(name, reason, declare)
end

--- Like `describe`, for specs that need `count` GPUs: `declare(first_gpu, second_gpu)` runs once.
--- Where there is one GPU, it is the second too.
function helpers.with_gpus(count, name, declare)
  if #gpus == 0 then return skip_without_gpu(name) end
  helpers.provided(#gpus >= count, "they need two GPUs", name, function() declare(gpus[1], gpus[2] or gpus[1]) end)
end

local NO_STANDIN = setmetatable({}, {
  __index = function()
    return function() end
  end,
})

--- Like `describe`, for specs that are only about injected faults or the stand-in's counters:
--- `declare(standin, first_gpu, second_gpu)` runs once. Check values in `with_gpus`, which runs on real GPUs too.
function helpers.with_standin(name, declare)
  if has_standin or #gpus == 0 then
    return helpers.with_gpus(2, name, function(...) declare(standin, ...) end)
  end
  skip(
    name,
    "they inject a fault into the stand-in GPU or read its counters",
    function() declare(NO_STANDIN, gpus[1], gpus[2] or gpus[1]) end
  )
end

local function plain(value)
  if tocha.is_tensor(value) then return value:totable() end
  return value
end

local function difference(expected, actual, tolerance)
  if tocha.is_tensor(expected) and tocha.is_tensor(actual) then
    local found = compare.difference(expected.dtype, actual.dtype, 0, "dtype")
      or compare.difference(expected.shape, actual.shape, 0, "shape")
    if found then return found end
  end
  return compare.difference(plain(expected), plain(actual), tolerance)
end

local function fail_if(found, label)
  if found then error(label and label .. ": " .. found or found, 3) end
end

--- Asserts that two tensors, nested tables or scalars are close. NaN matches NaN, and an infinity only itself.
--- Two tensors must also have one dtype and shape. `tolerance` is a number (both relative and absolute),
--- `{rtol =, atol =}` or a dtype's name; by default it is that of `actual`'s dtype, or float32's for Lua values.
function helpers.close(expected, actual, tolerance, label)
  tolerance = tolerance or tocha.is_tensor(actual) and actual.dtype or "float32"
  fail_if(difference(expected, actual, tolerance), label)
end

--- `close`, with no tolerance.
function helpers.same(expected, actual, label) fail_if(difference(expected, actual, 0), label) end

local function spelt_out(value)
  if tocha.is_tensor(value) then return { dtype = value.dtype, shape = value.shape, elements = value:totable() } end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in next, value do
    copy[key] = spelt_out(item)
  end
  return copy
end

--- Compares tables of tensors by their dtypes, shapes and elements: exactly, unless there is a tolerance.
function helpers.alike(expected, actual, tolerance)
  fail_if(compare.difference(spelt_out(expected), spelt_out(actual), tolerance or 0))
end

--- `same` for large tensors, whose elements are read into Lua only to describe a difference.
function helpers.same_tensors(expected, actual, label)
  local is_alike = expected.dtype == actual.dtype and expected.shape == actual.shape
  if is_alike and (expected:eq(actual) | expected:isnan() & actual:isnan()):all() then return end
  fail_if(difference(expected, actual, 0), label)
end

--- Asserts that `fn` raises a string that contains each of the plain texts. Returns the message.
function helpers.fails(fn, ...)
  local ok, message = pcall(fn)
  fail_if(ok and "expected an error, and there was none")
  fail_if(type(message) ~= "string" and "expected a string as the error, got " .. tostring(message))
  for _, text in ipairs { ... } do
    fail_if(not message:find(text, 1, true) and ("expected %q in the error: %s"):format(text, message))
  end
  return message
end

--- Calls `fn(...)`, which checks values on any driver. On the stand-in, also asserts what the call added to some of
--- the counters, such as `{launches = 1, waits = 0}`.
function helpers.costs(expected, fn, ...)
  if not has_standin then
    fn(...)
    return
  end
  local counted = standin.count(fn, ...)
  for name, count in pairs(expected) do
    fail_if(compare.difference(count, counted[name], 0, name))
  end
end

--- A word for the shell.
function helpers.quote(text) return "'" .. tostring(text):gsub("'", [['\'']]) .. "'" end

local function interpreter()
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  return arg[first]
end

--- The shell's command for a new interpreter that finds the same modules, and has the allocator's exact mode too.
--- In `environment`, false unsets a variable.
function helpers.lua_command(environment)
  local variables = { LUA_PATH = package.path, LUA_CPATH = package.cpath, TOCHA_CUDA_ALLOCATOR = "exact" }
  variables.TOCHA_COMPILE_THREADS = "0"
  local suffix = _VERSION:sub(4):gsub("%D", "_")
  variables["LUA_PATH" .. suffix], variables["LUA_CPATH" .. suffix] = false, false
  for name, value in pairs(environment or {}) do
    variables[name] = value
  end
  local words = { "exec env" }
  for name, value in pairs(variables) do
    table.insert(words, value and #words + 1 or 2, value and helpers.quote(name .. "=" .. value) or "-u " .. name)
  end
  return table.concat(words, " ") .. " " .. interpreter()
end

--- Runs Lua source with `lua_command`.
--- Returns all that it wrote to stdout and stderr, then its exit status (128 + n for signal n).
--- `prelude` is shell commands that come first, such as "ulimit -f 100;".
function helpers.run_lua(source, environment, prelude)
  local command = ("%s -e %s 2>&1"):format(helpers.lua_command(environment), helpers.quote(source))
  local pipe = assert(io.popen((prelude or "") .. command))
  local output = pipe:read("a")
  local _, how, status = pipe:close()
  return output, how == "signal" and 128 + status or status
end

--- `run_lua`, asserting that the child succeeds. Returns its output.
function helpers.output_of(source, environment)
  local output, status = helpers.run_lua(source, environment)
  fail_if(status ~= 0 and ("the child exited with status %d:\n%s"):format(status, output))
  return output
end

return helpers
