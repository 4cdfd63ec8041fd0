-- What the standard output can show.
local core = require "tocha.core"

local screen = {}

local STDOUT, WIDEST = 1, 80
-- In UTF-8: the C0 and C1 controls, and what ends a line or turns it around.
local CONTROLS = { "[\0-\31\127]", "\194[\128-\159]", "\226\128[\168-\174]", "\226\129[\166-\169]" }

local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

--- Linux's own console reads UTF-8, but its fonts have no Braille.
---@return boolean
function screen.has_unicode()
  local locale = variable("LC_ALL") or variable("LC_CTYPE") or variable("LANG") or ""
  local terminal = variable("TERM")
  return locale:lower():find("utf%-?8") ~= nil and terminal ~= "linux" and terminal ~= "dumb"
end

---@return boolean
function screen.has_colour() return core.terminal_width(STDOUT) ~= nil and not variable("NO_COLOR") end

--- The columns that a picture takes unless it is told.
---@return integer
function screen.width() return math.min(core.terminal_width(STDOUT) or WIDEST, WIDEST) end

--- A caption as valid UTF-8 on one line, with nothing that would command a terminal or spoil XML.
---@param text string
---@return string
function screen.caption(text)
  if not utf8.len(text) then text = text:gsub("[\128-\255]", "?") end
  for _, control in ipairs(CONTROLS) do
    text = text:gsub(control, " ")
  end
  return (text:gsub("\239\191[\190\191]", "?"))
end

return screen
