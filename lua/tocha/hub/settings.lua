-- The environment's settings for the hub, read as Python's huggingface_hub reads them.
local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

--- A path from the environment, in which `~` and `$NAME` are expanded.
local function path_variable(name)
  local path = variable(name)
  if not path then return nil end
  if path == "~" or path:find("^~/") then path = "${HOME}" .. path:sub(2) end
  return (path:gsub("%${([%w_]+)}", os.getenv):gsub("%$([%w_]+)", os.getenv))
end

local function read_token(home)
  local token = variable "HF_TOKEN" or variable "HUGGING_FACE_HUB_TOKEN"
  if not token then
    local file <close> = io.open(path_variable "HF_TOKEN_PATH" or home .. "/token")
    token = file and file:read("a") or ""
  end
  token = token:gsub("[%c ]", "")
  return token ~= "" and token or nil
end

--- libcurl refuses a very long time.
local function seconds_variable(name)
  local seconds = tonumber(variable(name) or "") or 10
  return math.ceil(math.max(1, math.min(seconds, 86400)))
end

local TRUE = { ["1"] = true, ON = true, YES = true, TRUE = true }

---@class tocha.hub.Settings
---@field cache string the folder
---@field endpoint string with no slash at its end
---@field token? string
---@field offline boolean
---@field seconds_to_ask integer how long the hub may take to say what a file is
---@field seconds_to_stall integer how long a download may be silent

---@return tocha.hub.Settings
return function()
  local caches = path_variable "XDG_CACHE_HOME" or (variable "HOME" or ".") .. "/.cache"
  local home = path_variable "HF_HOME" or caches .. "/huggingface"
  return {
    cache = path_variable "HF_HUB_CACHE" or path_variable "HUGGINGFACE_HUB_CACHE" or home .. "/hub",
    endpoint = (variable "HF_ENDPOINT" or "https://huggingface.co"):gsub("/+$", ""),
    token = read_token(home),
    seconds_to_ask = seconds_variable "HF_HUB_ETAG_TIMEOUT",
    seconds_to_stall = seconds_variable "HF_HUB_DOWNLOAD_TIMEOUT",
    offline = TRUE[(variable "HF_HUB_OFFLINE" or variable "TRANSFORMERS_OFFLINE" or ""):upper()] or false,
  }
end
