-- A hub on loopback, with a second port that stands for its storage host. The spec's own process serves, while the
-- programs under test run as its children.
local helpers = require "spec.support.helpers"
local loopback = require "spec.loopback"

local Server = {}
Server.__index = Server

local function output_of(command)
  local pipe <close> = assert(io.popen(command))
  return pipe:read("a")
end

--- `folder` is a new one, for the server's files and for the children's HF_HOME.
function Server.new(folder)
  local self =
    setmetatable({ folder = folder, commits = {}, refs = {}, requests = {}, sockets = {}, urls = {} }, Server)
  for _, host in ipairs { "hub", "storage" } do
    local socket, port = loopback.listen()
    self.sockets[host], self.urls[host] = socket, "http://127.0.0.1:" .. port
  end
  self.cache = folder .. "/home/hub/models--owner--model"
  return self
end

function Server:close()
  for host, socket in pairs(self.sockets) do
    loopback.close(socket)
    self.sockets[host] = nil
  end
end

local function digest(self, tool, bytes)
  local file = assert(io.open(self.folder .. "/hashed", "wb"))
  assert(file:write(bytes)):close()
  return output_of(tool .. " < " .. helpers.quote(self.folder .. "/hashed")):match("%x+")
end

--- Makes these files the new commit of a branch of owner/model, and gives it. A ".bin" goes to the storage host.
function Server:commit(files, branch)
  local commit, entries = digest(self, "sha1sum", tostring(files)), {}
  for name, bytes in pairs(files) do
    local is_large = name:find("%.bin$") ~= nil
    local etag = is_large and digest(self, "sha256sum", bytes)
      or digest(self, "sha1sum", "blob " .. #bytes .. "\0" .. bytes)
    entries[name] = { bytes = bytes, etag = etag, is_large = is_large }
  end
  self.commits[commit], self.refs[branch or "main"] = entries, commit
  return commit
end

local function unescaped(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

--- What the real hub would answer: {status =, body =, [field] = value}.
local function answer(self, request)
  local revision, name = request.path:match("^/owner/model/resolve/([^/]+)/(.*)")
  if not revision then return { status = 401, ["X-Error-Code"] = "RepoNotFound" } end
  local commit = self.refs[unescaped(revision)] or revision
  if not self.commits[commit] then return { status = 404, ["X-Error-Code"] = "RevisionNotFound" } end
  local file = self.commits[commit][unescaped(name)]
  if not file then return { status = 404, ["X-Error-Code"] = "EntryNotFound", ["X-Repo-Commit"] = commit } end
  if file.is_large and request.host == "hub" then
    return {
      status = 302,
      body = "Found",
      Location = self.urls.storage .. request.path,
      ["X-Repo-Commit"] = commit,
      ["X-Linked-Etag"] = '"' .. file.etag .. '"',
      ["X-Linked-Size"] = #file.bytes,
    }
  end
  local response = { status = 200, body = file.bytes, ETag = '"' .. file.etag .. '"', ["X-Repo-Commit"] = commit }
  local first = tonumber((request.range or ""):match("^bytes=(%d+)-$"))
  if first and not self.ignores_ranges then
    response.status, response.body = 206, file.bytes:sub(first + 1)
    response["Content-Range"] = ("bytes %d-%d/%d"):format(first, #file.bytes - 1, #file.bytes)
  end
  return response
end

--- `self.tamper(request, response)` may change a response, or give another. Its `cut` is how much of the body is sent.
local function serve(self, host, connection)
  local text = ""
  while not text:find("\r\n\r\n") do
    local more = loopback.receive(connection)
    if not more then return end
    text = text .. more
  end
  local request = { host = host }
  request.method, request.path = text:match("^(%u+) (%S+)")
  for name, value in text:gmatch("\n([%w-]+): ([^\r]*)") do
    request[name:lower()] = request[name:lower()] or value
  end
  table.insert(self.requests, request)
  local response = answer(self, request)
  response = self.tamper and self.tamper(request, response) or response
  local body = response.body or ""
  local lines = { ("HTTP/1.1 %d Status"):format(response.status), "Connection: close", "Content-Length: " .. #body }
  for name, value in pairs(response) do
    lines[#lines + 1] = name:find("^%u") and name .. ": " .. value or nil
  end
  body = request.method == "HEAD" and "" or body:sub(1, response.cut)
  loopback.send(connection, table.concat(lines, "\r\n") .. "\r\n\r\n" .. body)
end

local PRELUDE = [[
local tocha, source = require "tocha", require "tocha.hub.source"
local function contents(path) return assert(io.open(path)):read("a") end
require("tocha.core").sleep_milliseconds = function() end
]]

local UNSET = [[HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_HUB_OFFLINE TRANSFORMERS_OFFLINE HF_TOKEN HF_TOKEN_PATH
  HUGGING_FACE_HUB_TOKEN HF_HUB_ETAG_TIMEOUT HF_HUB_DOWNLOAD_TIMEOUT http_proxy all_proxy ALL_PROXY]]

--- The shell's command that runs a program against this server.
function Server:command(program, environment)
  local variables = { HF_HOME = self.folder .. "/home", HF_ENDPOINT = self.urls.hub }
  for name in UNSET:gmatch("%S+") do
    variables[name] = false
  end
  for name, value in pairs(environment or {}) do
    variables[name] = value
  end
  return helpers.lua_command(variables) .. " -e " .. helpers.quote(PRELUDE .. program)
end

--- Answers the requests that come within a moment.
function Server:poll()
  for host, socket in pairs(self.sockets) do
    local connection = not self.is_silent and loopback.accept(socket, 2)
    if connection then
      serve(self, host, connection)
      loopback.close(connection)
    end
  end
end

--- Runs `copies` of a program at once, and gives all that they wrote. `requests` then holds theirs alone.
function Server:run(program, environment, copies)
  local done, command = self.folder .. "/done", ("(%s) 2>&1 & "):format(self:command(program, environment))
  local pipe <close> = assert(io.popen(("%s wait; touch %s"):format(command:rep(copies or 1), helpers.quote(done))))
  self.requests = {}
  while next(self.sockets) and not self.is_silent and not os.remove(done) do
    self:poll()
  end
  local output = pipe:read("a")
  os.remove(done)
  return output
end

--- The last run's requests, as "METHOD host", joined by commas.
function Server:log()
  local lines = {}
  for i, request in ipairs(self.requests) do
    lines[i] = ("%s %s%s"):format(request.method, request.host, request.range and " " .. request.range or "")
  end
  return table.concat(lines, ", ")
end

--- The files and links below a folder, a line each.
function Server.listing(folder)
  local find = [[cd %s 2>/dev/null && find . -type f -printf '%%P\n' -o -type l -printf '%%P -> %%l\n' | LC_ALL=C sort]]
  return output_of(find:format(helpers.quote(folder)))
end

return Server
