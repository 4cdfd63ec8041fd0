-- tocha.progress: a bar on stderr. It is drawn on the line below the cursor, so what the program prints goes above it.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local screen = require "tocha.plot.screen"
local slips = require "tocha.support.slips"

local SECONDS_BETWEEN_DRAWS = 0.1
local BAR_WIDTH = 20
local LAUNCHERS, MAX_ANCESTORS = { mpiexec = true, mpirun = true, orterun = true, prterun = true }, 5
local ERASE, BACK_UP = "\r\27[J", "\r\27[A"

local Bar = { __name = "progress" }

function Bar.__index(_, key)
  if key == 1 then arguments.fail("progress", "a bar is no sequence; call bar:step() in a loop of your own") end
  return Bar[key]
end

local function clock_text(seconds)
  local whole = math.floor(math.min(seconds, 1e9))
  if whole < 3600 then return ("%d:%02d"):format(whole // 60, whole % 60) end
  return ("%d:%02d:%02d"):format(whole // 3600, whole // 60 % 60, whole % 60)
end

local function fields_text(fields)
  local texts = {}
  for name, value in pairs(fields) do
    local shown = core.tocha.is_tensor(value) and value:numel() == 1 and value:item() or value
    texts[#texts + 1] = ("  %s %s"):format(name, math.type(shown) == "float" and ("%.4g"):format(shown) or shown)
  end
  table.sort(texts)
  return table.concat(texts)
end

--- The text is cut short of the terminal's width, because a line that wraps cannot be drawn over.
local function line_of(self, elapsed, fields, width)
  local filled = math.floor(self.done / self.total * BAR_WIDTH)
  local seconds_left = elapsed / self.done * (self.total - self.done)
  local left = self.done < self.total and (", %s left"):format(clock_text(seconds_left)) or ""
  local bar = ("#"):rep(filled) .. ("-"):rep(BAR_WIDTH - filled)
  local line = ("%s[%s] %d/%d  %s%s%s"):format(
    self.label,
    bar,
    self.done,
    self.total,
    clock_text(elapsed),
    left,
    fields_text(fields)
  )
  line = screen.caption(line)
  return line:sub(1, (utf8.offset(line, width) or #line + 1) - 1)
end

--- The width of the terminal to which the nearest launcher above this process passes stderr on.
local function launchers_width()
  local process = "self"
  for _ = 1, MAX_ANCESTORS do
    local file <close> = io.open(("/proc/%s/stat"):format(process))
    local name, parent = (file and file:read("a") or ""):match("%((.*)%) %S (%d+)")
    if not name then return nil end
    if LAUNCHERS[name:match("^%a*")] then return core.terminal_width(("/proc/%s/fd/2"):format(process)) end
    process = parent
  end
end

--- Nothing where no bar is drawn. Of several processes, only rank 0 draws.
local function width_for_bar()
  local dist = core.tocha.distributed
  if not dist.is_initialized() then return core.terminal_width() end
  return dist.get_rank() == 0 and (core.terminal_width() or launchers_width()) or nil
end

--- Counts one step. `fields` are shown by name; a tensor among them is read only when the bar is drawn.
---@param fields? table<string, any>
function Bar:step(fields)
  if getmetatable(self) ~= Bar then slips.missing_colon("step", "a bar", "bar") end
  if fields ~= nil and type(fields) ~= "table" then
    arguments.fail("step", "expected a table such as {loss = 0.5}, got %s", arguments.describe(fields))
  end
  if self.done == self.total then return end
  self.done = self.done + 1
  local now, is_last = core.seconds(), self.done == self.total
  if now < self.next_draw and not is_last then return end
  self.next_draw = now + SECONDS_BETWEEN_DRAWS
  local width = width_for_bar()
  if not width then return end
  local line = line_of(self, now - self.start, fields or {}, width)
  io.stderr:write(is_last and ERASE .. line .. "\n" or ERASE .. "\n" .. line .. BACK_UP)
end

local SETTINGS = { { "total", arguments.SIZE }, { "label", arguments.STRING, optional = true } }

return function(...)
  local o = arguments.read("progress", SETTINGS, ...)
  local label = o.label and o.label .. " " or ""
  return setmetatable({ total = o.total, label = label, done = 0, start = core.seconds(), next_draw = 0 }, Bar)
end
