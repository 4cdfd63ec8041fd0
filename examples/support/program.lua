-- What the examples share as programs: flags, plain error messages, the device and a clock.
local tocha = require "tocha"

local program = {}

local title = "example"

--- Text from a file, less what could command a terminal.
function program.printable(text) return (text:gsub("[\0-\8\11-\31\127]", "?"):gsub("\194[\128-\159]", "?")) end

--- Ends the program with a message and no traceback.
function program.stop(message)
  io.stderr:write(title, ": ", program.printable(message), "\n")
  os.exit(1)
end

--- As `pcall`, for one or two results, except that Ctrl-C ends the program.
function program.pcall(fn, ...)
  local ok, first, second = pcall(fn, ...)
  if not ok and tostring(first):find("interrupted!$") then program.stop("interrupted") end
  return ok, first, second
end

--- The result of a call. If that fails, the program stops with its message and the advice.
function program.try(advice, fn, ...)
  local ok, result = program.pcall(fn, ...)
  if not ok then program.stop(result:gsub("^.-:%d+: ", "") .. advice) end
  return result
end

--- Joins the processes that a launcher has started, if one has. From then on only rank 0 prints.
function program.join_ranks()
  program.try("", tocha.distributed.init_process_group)
  if tocha.distributed.get_rank() > 0 then _G.print = function() end end
end

--- For "cuda" or for no device: the GPU of this rank, or the current one. With none it is what was asked, or the CPU.
local function default_device(asked)
  if not tocha.cuda.is_available() then return asked or "cpu" end
  if not tocha.distributed.is_initialized() then return "cuda" end
  return "cuda:" .. tocha.distributed.get_local_rank() % tocha.cuda.device_count()
end

local function whole_from(min)
  return function(text)
    local value = math.tointeger(tonumber(text) or 0.5)
    return value and value >= min and value, "a whole number from " .. min
  end
end

local function positive(text)
  local value = tonumber(text)
  return value and value > 0 and value < math.huge and value, "a number above 0"
end

--- How the word after a flag is read, by the name that the usage gives it. Any other stays text.
local READERS = { N = whole_from(1), SEED = whole_from(0), X = positive }

program.DEVICE = { "device", "DEVICE", "cpu, cuda or cuda:N; by default a GPU if there is one" }

--- The operand that names a model.
---@param default string
---@return table
function program.model(default)
  return { "model", "a repository of the Hugging Face hub, or a folder", default = default }
end

program.AMP = { "amp", false, "train in mixed precision: bfloat16, or float16 on a GPU that lacks it" }

--- For `--amp`: a function that calls another under autocast, and a GradScaler, which only float16 needs.
--- Without the flag, neither changes anything.
function program.precision(options)
  local device, enabled = options.device, options.amp or false
  local dtype = (device == "cpu" or tocha.cuda.get_device_capability(device) >= 8) and "bfloat16" or "float16"
  if enabled then print("Mixed precision, in " .. dtype) end
  local function autocast(fn, ...) return tocha.autocast(device, dtype, { enabled = enabled }, fn, ...) end
  return autocast, tocha.amp.GradScaler(device, { enabled = enabled and dtype == "float16" })
end

local function usage_of(flags, operands)
  local lines, names = {}, ""
  local function default_of(entry) return entry.default and ("; by default %s"):format(entry.default) or "" end
  for i, operand in ipairs(operands) do
    lines[i] = ("  %-18s %s%s"):format(operand[1]:upper(), operand[2], default_of(operand))
    names = names .. (operand.default and "[%s] " or "%s "):format(operand[1]:upper())
  end
  table.insert(lines, 1, ("usage: lua5.4 %s.lua %s[flags]"):format(title, names))
  for _, flag in ipairs(flags) do
    lines[#lines + 1] = ("  --%-16s %s%s"):format(flag[1] .. " " .. (flag[2] or ""), flag[3], default_of(flag))
  end
  return table.concat(lines, "\n")
end

local function read_value(flag, text)
  if not READERS[flag[2]] then return text end
  local value, wanted = READERS[flag[2]](text)
  return value or program.stop(("--%s must be %s, got %s"):format(flag[1], wanted, text))
end

--- Reads the command line. A flag is `{name, value's name or false, help, default = ...}`, and an operand, which goes
--- by place, is `{name, help, default = ...}`. `device` is checked, and is one such as "cuda:0" in the result.
function program.options(name, flags, words, operands)
  title, operands = name, { table.unpack(operands or {}) }
  local options, known, usage = {}, {}, usage_of(flags, operands)
  for _, flag in ipairs(flags) do
    known["--" .. flag[1]], options[flag[1]] = flag, flag.default
  end
  while #words > 0 do
    local word = table.remove(words, 1)
    local before, text = word:match("^(.-)=(.*)")
    local flag = known[before or word]
    if word == "--help" or word == "-h" then
      print(usage)
      os.exit(0)
    elseif operands[1] and not word:find("^%-") then
      options[table.remove(operands, 1)[1]] = word
    elseif not flag or text and not flag[2] then
      program.stop("unknown argument " .. word .. "\n" .. usage)
    else
      text = flag[2] and (text or table.remove(words, 1) or program.stop(word .. " needs a value\n" .. usage))
      options[flag[1]] = not text or read_value(flag, text)
    end
  end
  for _, operand in ipairs(operands) do
    options[operand[1]] = operand.default or program.stop(operand[1]:upper() .. " is missing\n" .. usage)
  end
  local device = options.device ~= "cuda" and options.device or default_device(options.device)
  options.device = program.try("", tocha.empty, 1, { device = device }).device
  return options
end

--- An iterator of the lines that the user types at a prompt, less those that are empty or not UTF-8.
---@return fun(): string?
function program.prompts()
  return function()
    while io.write("> "):flush() do
      local line = program.try("", io.read)
      if not line then return print() end
      if not utf8.len(line) then
        print("That is not UTF-8 text.")
      elseif line:find("%S") then
        return line
      end
    end
  end
end

--- Lua's own clocks count whole seconds, or the work of all threads.
function program.seconds()
  local file <close> = io.open("/proc/uptime")
  return file and file:read("n") or os.time()
end

return program
