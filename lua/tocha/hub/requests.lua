-- The hub's protocol: asking what a file is, and fetching it. Each gives nil and a fault when it fails.
local cache = require "tocha.hub.cache"
local core = require "tocha.core"
local progress = require "tocha.progress"

local requests = {}

local MAX_REDIRECTS = 10
local PAUSES = { 250, 500, 1000, 2000 } -- milliseconds before each further attempt
local MEGABYTE = 1000000
local TRANSIENT = { [408] = true, [429] = true, [500] = true, [502] = true, [503] = true, [504] = true }

---@class tocha.hub.Fault
---@field text string
---@field transient? boolean another attempt may succeed
---@field advanced? boolean the attempt got further than any before it
---@field damaged? boolean what has arrived is of no use
---@field status? integer of the response, if there was one
---@field code? string the hub's X-Error-Code
---@field commit? string

--- The status and the fields, by their names in lower case. An interim response may come first.
local function parse_head(text)
  local head = {}
  for line in text:gmatch("[^\r\n]+") do
    local status = line:match("^HTTP/%S+ (%d%d%d)")
    local name, value = line:match("^([%w-]+):[ \t]*(.*)")
    if status then head = { status = tonumber(status) } end
    if name and name:lower() ~= "status" then head[name:lower()] = value:match("^.*%S") or "" end
  end
  return head
end

local function is_redirect(head) return head.status // 100 == 3 end

local function refusal(head)
  local message = head["x-error-message"]
  return {
    text = ("the server answered %d%s"):format(head.status, message and " (" .. message:sub(1, 200) .. ")" or ""),
    transient = TRANSIENT[head.status],
    status = head.status,
    code = head["x-error-code"],
    commit = cache.is_safe_word(head["x-repo-commit"]) and head["x-repo-commit"] or nil,
  }
end

--- Whether an address has the endpoint's scheme, host and port. The slash ends the host, whatever follows it.
local function is_on_hub(settings, url)
  local origin = settings.endpoint:match("^[^/]*//[^/]*") or settings.endpoint
  return url:sub(1, #origin + 1):lower() == origin:lower() .. "/"
end

--- One request. `on_body(head, bytes)` gets the pieces of a successful response, and may give a fault to stop it.
local function exchange(client, url, options, on_body)
  client:start(url, options)
  local step, head
  repeat
    step = client:step()
    if step.body ~= "" then
      head = head or parse_head(step.head)
      if (head.status or 0) // 100 ~= 2 then break end
      local fault = on_body(head, step.body)
      if fault then return nil, fault end
    end
  until step.done
  -- The short body of a redirect is read to its end, for only then does libcurl tell where it leads.
  local deadline = core.seconds() + options.seconds
  while not step.done and head.status and is_redirect(head) and core.seconds() < deadline do
    step = client:step()
  end
  head = parse_head(step.head)
  if step.fault or not head.status then
    return nil, { text = step.fault or "the answer is not HTTP", transient = true }
  end
  return head, step.redirect
end

--- Follows redirects, until one whose head `suffices`. The token goes to the hub alone.
local function follow(client, settings, url, options, on_body, suffices)
  options.user_agent = "tocha/" .. core.tocha.__version__
  for _ = 0, MAX_REDIRECTS do
    options.token = is_on_hub(settings, url) and settings.token or nil
    local head, target = exchange(client, url, options, on_body)
    if not head then return nil, target end
    if head.status // 100 == 2 then return head end
    if not (is_redirect(head) and target) then return nil, refusal(head) end
    if suffices and suffices(head, target) then return head end
    if not (target:find("^https://") or url:find("^http://") and target:find("^http://")) then
      return nil, { text = "the server redirects to an address that is not https" }
    end
    url = target
  end
  return nil, { text = "the server redirects without end" }
end

--- Calls `attempt` until it succeeds or fails for good. A fault with `advanced` set starts the count anew.
function requests.persist(attempt)
  local failures = 0
  while true do
    local result, fault = attempt()
    if result or not fault.transient then return result, fault end
    failures = fault.advanced and 1 or failures + 1
    if not PAUSES[failures] then return nil, fault end
    core.sleep_milliseconds(PAUSES[failures])
  end
end

local function size_from(text) return text and text:find("^%d+$") and math.tointeger(tonumber(text)) or nil end

---@class tocha.hub.File
---@field url? string where to fetch it
---@field commit string
---@field etag string
---@field size? integer

--- Asks what the file at an address is. A large one is described by the redirect to where it is stored.
---@return tocha.hub.File?
---@return tocha.hub.Fault?
function requests.describe(client, settings, url, seconds)
  local commit
  local function suffices(head, target)
    commit = commit or head["x-repo-commit"]
    return commit and (head["x-linked-etag"] or head.etag and not is_on_hub(settings, target))
  end
  local head, fault = follow(client, settings, url, { head_only = true, seconds = seconds }, nil, suffices)
  if not head then return nil, fault end
  commit = commit or head["x-repo-commit"]
  local etag = head["x-linked-etag"] or head.etag
  if not (commit and etag) then
    return nil, { text = "the answer has no X-Repo-Commit or no ETag, so it is not a hub's; check HF_ENDPOINT" }
  end
  etag = etag:gsub("^W/", ""):gsub('^"(.*)"$', "%1")
  if not (cache.is_safe_word(commit) and cache.is_safe_word(etag)) then
    return nil, { text = "the server gave a commit or an ETag that cannot name a file" }
  end
  local size = size_from(head["x-linked-size"] or not is_redirect(head) and head["content-length"] or nil)
  return { commit = commit, etag = etag, size = size }
end

--- Gives a function that is told how many bytes there are, and moves a bar by megabytes.
local function progress_bar(label, size)
  if not size or size < MEGABYTE then
    return function() end
  end
  local bar = progress(size // MEGABYTE, label .. " (MB)")
  return function(bytes)
    for _ = bar.done + 1, bytes // MEGABYTE do
      bar:step()
    end
  end
end

--- Appends what `path` lacks of the file.
local function fetch_rest(client, settings, file, path, show)
  local out, unwritable = io.open(path, "ab")
  if not out then return nil, { text = unwritable } end
  local _ <close> = setmetatable({}, { __close = function() out:close() end })
  local first = out:seek("end")
  local size, begun = first, false
  local function on_body(head, bytes)
    if not begun and head.status == 206 then
      if size_from((head["content-range"] or ""):match("^bytes (%d+)-")) ~= first then
        return { text = "the server sent another range than was asked for", damaged = true }
      end
    elseif not begun then -- the server sends the whole file
      local emptied <close>, fault = io.open(path, "wb")
      if not emptied then return { text = fault } end
      size = 0
    end
    begun, size = true, size + #bytes
    if size > (file.size or size) then return { text = "the file is longer than the hub said", damaged = true } end
    local written, fault = out:write(bytes)
    if not written then return { text = path .. ": " .. fault } end
    show(size)
  end

  if first == 0 or first < (file.size or math.huge) then
    local head, fault =
      follow(client, settings, file.url, { first_byte = first, seconds = settings.seconds_to_stall }, on_body)
    if head and size < (file.size or size) then fault = { text = "the file is cut short", transient = true } end
    if fault then
      fault.damaged = fault.damaged or fault.status == 416
      return nil, fault
    end
  end
  local synced, fault = core.sync_file(out)
  if not synced then return nil, { text = path .. ": " .. fault } end
  return size
end

--- The ETag of a large file is its SHA-256, and that of a small one its name in git, or on some mirrors its SHA-1.
local function has_digest(path, etag)
  etag = etag:lower()
  if #etag == 64 and not etag:find("%X") then return core.sha256(path) == etag end
  if #etag == 40 and not etag:find("%X") then return core.sha1(path, true) == etag or core.sha1(path) == etag end
  return true
end

--- Completes the file at `path`, which may hold its start, and checks it. What is damaged is fetched anew, once.
---@param file tocha.hub.File
---@return boolean?
---@return tocha.hub.Fault?
function requests.fetch(client, settings, file, path, label)
  local show, damages, furthest = progress_bar(label, file.size), 0, 0
  local function note(size)
    furthest = math.max(furthest, size)
    show(size)
  end
  return requests.persist(function()
    local before = furthest
    local size, fault = fetch_rest(client, settings, file, path, note)
    if size and size == (file.size or size) and has_digest(path, file.etag) then return true end
    fault = fault or { text = "the file does not have the checksum that the hub gave", damaged = true }
    fault.advanced = furthest > before
    if fault.damaged then
      os.remove(path)
      damages = damages + 1
      fault.transient = damages == 1
    end
    return nil, fault
  end)
end

return requests
