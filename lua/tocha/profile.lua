-- tocha.profile: where a function's time and memory go, and which lines make it wait for a GPU.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local MAX_ROWS_SHOWN = 25

---@class tocha.ProfiledOperation
---@field name string such as "matmul", "matmul backward" or "step"
---@field calls integer
---@field seconds number on the host, less those of the operations inside it
---@field gpu_seconds number
---@field bytes integer that it allocated, on any device
---@field copies integer between devices
---@field copied_bytes integer
---@field waits integer for a GPU

---@class tocha.ProfiledPlace
---@field file string
---@field line integer
---@field name string the operation
---@field from string the device that was copied from, or waited for
---@field to? string nil for a wait with no copy
---@field copies integer
---@field copied_bytes integer
---@field waits integer
---@field seconds number that those calls took on the host

---@class tocha.Profile
---@field seconds number from the start until the GPUs had finished
---@field gpu_seconds? number nil when no GPU was used
---@field operations tocha.ProfiledOperation[] the slowest first
---@field places tocha.ProfiledPlace[] of the copies and waits, the slowest first

local Profile = {}

function Profile.__index(_, key)
  if key == 1 then arguments.fail("profile", "a profile is no sequence; loop over its field operations") end
end

--- Three figures, and the unit that suits them. Each unit is `step` times the one before.
local function scaled(value, step, units)
  local unit = 1
  while value >= 999.5 and unit < #units do
    value, unit = value / step, unit + 1
  end
  local decimals = (unit == 1 or value >= 99.95) and 0 or value >= 9.995 and 1 or 2
  return ("%." .. decimals .. "f"):format(value):gsub("[^%d]+", ".") .. " " .. units[unit]
end

local function time_text(seconds) return scaled(seconds * 1e9, 1000, { "ns", "us", "ms", "s" }) end
local function bytes_text(bytes) return bytes > 0 and scaled(bytes, 1024, { "B", "KiB", "MiB", "GiB", "TiB" }) or "" end
local function count_text(count) return count > 0 and tostring(count) or "" end

local function sum(rows, field, first)
  local total = 0
  for i = first or 1, #rows do
    total = total + rows[i][field]
  end
  return total
end

--- Adds a table's lines. Its first `texts` columns are set to the left, and one with only a heading is left out.
local function lay_out(lines, rows, texts)
  local widths = {}
  for column, heading in ipairs(rows[1]) do
    for i = 2, #rows do
      if rows[i][column] ~= "" then widths[column] = math.max(widths[column] or #heading, #rows[i][column]) end
    end
  end
  for _, row in ipairs(rows) do
    local cells = {}
    for column, text in ipairs(row) do
      local padding = (" "):rep((widths[column] or 0) - #text)
      if widths[column] then cells[#cells + 1] = column <= texts and text .. padding or padding .. text end
    end
    lines[#lines + 1] = table.concat(cells, "  "):gsub(" +$", "")
  end
end

--- The first rows, then one that sums the rest.
local function abridged(rows, label)
  if #rows <= MAX_ROWS_SHOWN then return rows end
  local rest = { name = ("(%d more %s)"):format(#rows - MAX_ROWS_SHOWN + 1, label) }
  for field, value in pairs(rows[1]) do
    if type(value) == "number" and field ~= "line" then rest[field] = sum(rows, field, MAX_ROWS_SHOWN) end
  end
  return table.move(rows, 1, MAX_ROWS_SHOWN - 1, 1, { [MAX_ROWS_SHOWN] = rest })
end

---@param self tocha.Profile
local function operation_rows(self)
  local rows = { { "operation", "calls", "host time", "share", "GPU time", "allocated", "copies", "copied", "waits" } }
  local function share(seconds) return ("%.0f%%"):format(100 * seconds / math.max(self.seconds, 1e-9)) end
  for _, row in ipairs(abridged(self.operations, "operations")) do
    rows[#rows + 1] = {
      row.name,
      tostring(row.calls),
      time_text(row.seconds),
      share(row.seconds),
      row.gpu_seconds > 0 and time_text(row.gpu_seconds) or "",
      bytes_text(row.bytes),
      count_text(row.copies),
      bytes_text(row.copied_bytes),
      count_text(row.waits),
    }
  end
  local rest = math.max(self.seconds - sum(self.operations, "seconds"), 0)
  rows[#rows + 1] = { "(outside operations)", "", time_text(rest), share(rest), "", "", "", "", "" }
  return rows
end

---@param self tocha.Profile
local function place_rows(self)
  local rows = { { "line", "operation", "devices", "host time", "copies", "copied", "waits" } }
  for _, row in ipairs(abridged(self.places, "lines")) do
    rows[#rows + 1] = {
      row.file and row.file .. ":" .. row.line or "",
      row.name,
      row.to and row.from .. " to " .. row.to or row.from or "",
      time_text(row.seconds),
      count_text(row.copies),
      bytes_text(row.copied_bytes),
      count_text(row.waits),
    }
  end
  return rows
end

---@param self tocha.Profile
function Profile.__tostring(self)
  local on_gpus = self.gpu_seconds and (", with %s of GPU time"):format(time_text(self.gpu_seconds)) or ""
  local lines = { time_text(self.seconds) .. " in all" .. on_gpus, "" }
  lay_out(lines, operation_rows(self), 1)
  if #self.places > 0 then
    lines[#lines + 1] = ""
    lay_out(lines, place_rows(self), 3)
  end
  return table.concat(lines, "\n")
end

local function longer_time(row) return math.max(row.seconds, row.gpu_seconds or 0) end
local function is_slower(a, b) return longer_time(a) > longer_time(b) end

--- The bookkeeping of tocha's Lua files, and of a call to a fused function, counts as Lua's time.
local function is_private(row)
  local is_bookkeeping = row.name == "fuse" or core[row.name] and not core.tocha[row.name]
  return is_bookkeeping and row.bytes + row.copies + row.waits + row.gpu_seconds == 0
end

local function finish(profiler, ...)
  local rows, seconds, used_gpu = core.finish_recording(profiler)
  local operations, places = {}, {}
  for _, row in ipairs(rows) do
    if row.file or not is_private(row) then table.insert(row.file and places or operations, row) end
  end
  table.sort(operations, is_slower)
  table.sort(places, is_slower)
  local gpu_seconds = used_gpu and sum(operations, "gpu_seconds") or nil
  local result = { seconds = seconds, gpu_seconds = gpu_seconds, operations = operations, places = places }
  return setmetatable(result, Profile), ...
end

--- Calls `fn` with the arguments. Returns a table that prints what its operations cost, then its results.
---@param fn function
---@return tocha.Profile
---@return any ...
local function profile(fn, ...)
  if not arguments.is_callable(fn) then
    arguments.fail("profile", "expected a function to call, not %s", arguments.describe(fn))
  end
  local profiler <close> = core.start_recording()
  return finish(profiler, fn(...))
end

return profile
