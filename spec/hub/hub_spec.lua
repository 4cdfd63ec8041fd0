local Server = require "spec.hub.server"
local core = require "tocha.core"
local helpers = require "spec.support.helpers"

local WEIGHTS = ("0123456789"):rep(3000)
local GET_CONFIG = 'io.write(contents(tocha.hub.download("owner/model", "config.json")))'
local GET_WEIGHTS = 'io.write(contents(tocha.hub.download("owner/model", "sub/weights.bin")))'

local function contains(text, part) assert(text:find(part, 1, true), text) end

describe("the hub", function()
  local scratch = require("spec.support.scratch")()
  local hub, commit, etag

  before_each(function()
    assert(os.execute("cd " .. helpers.quote(scratch.folder) .. " && rm -rf ./*"))
    hub = Server.new(scratch.folder)
    commit = hub:commit { ["config.json"] = "first", ["sub/weights.bin"] = WEIGHTS, empty = "", ["a b#?.txt"] = "odd" }
    etag = hub.commits[commit]["sub/weights.bin"].etag
  end)
  after_each(function() hub:close() end)

  local function on_weights(change)
    function hub.tamper(request, response)
      if request.host == "storage" then return change(response, request) end
    end
  end

  describe("download", function()
    it("lays the cache out as Python's client does", function()
      assert.equal(WEIGHTS, hub:run(GET_WEIGHTS))
      assert.equal("HEAD hub, GET hub, GET storage", hub:log())
      local files = "blobs/%s\nrefs/main\nsnapshots/%s/sub/weights.bin -> ../../../blobs/%s\n"
      assert.equal(files:format(etag, commit, etag), Server.listing(hub.cache))
      assert.equal(commit, hub:run(("io.write(contents(%q))"):format(hub.cache .. "/refs/main")))
      assert.equal("models--owner--model/" .. etag .. ".lock\n", Server.listing(hub.cache .. "/../.locks"))
    end)

    it("takes an empty file, and a name that an address must escape", function()
      local program =
        'for _, f in ipairs { "empty", "a b#?.txt" } do print(contents(tocha.hub.download("owner/model", f))) end'
      assert.equal("\nodd\n", hub:run(program))
    end)

    it("asks once about a cached file, and follows its branch", function()
      hub:run(GET_CONFIG)
      assert.equal("first", hub:run(GET_CONFIG))
      assert.equal("HEAD hub", hub:log())
      hub:commit { ["config.json"] = "second" }
      assert.equal("second", hub:run(GET_CONFIG))
    end)

    it("takes a branch, or a commit, which needs no request once it is cached", function()
      hub:commit({ ["config.json"] = "proposed" }, "refs/pr/1")
      local program = 'io.write(contents(tocha.hub.download("owner/model", "config.json", {revision = %q})))'
      assert.equal("proposed", hub:run(program:format("refs/pr/1")))
      assert.equal("first", hub:run(program:format(commit)))
      assert.equal("first", hub:run(program:format(commit)))
      assert.equal("", hub:log())
    end)

    it("fetches no blob that another commit has brought", function()
      hub:run(GET_WEIGHTS)
      hub:commit { ["sub/weights.bin"] = WEIGHTS }
      assert.equal(WEIGHTS, hub:run(GET_WEIGHTS))
      assert.equal("HEAD hub", hub:log())
    end)

    it("fetches again a blob that was deleted", function()
      hub:run(GET_WEIGHTS)
      assert(os.remove(hub.cache .. "/blobs/" .. etag))
      assert.equal(WEIGHTS, hub:run(GET_WEIGHTS))
    end)

    it("puts the cache where the environment says", function()
      local program = 'io.write(tocha.hub.download("owner/model", "config.json"))'
      local root = scratch.folder
      contains(hub:run(program, { HF_HUB_CACHE = "~/mine", HOME = root }), root .. "/mine/models--")
      contains(hub:run(program, { HF_HOME = false, XDG_CACHE_HOME = root }), root .. "/huggingface/hub/models--")
      local at_home = hub:run(program, { HF_HOME = false, XDG_CACHE_HOME = false, HOME = root })
      contains(at_home, root .. "/.cache/huggingface/hub/models--")
      contains(hub:run(program, { HF_HUB_CACHE = scratch.write("a file", "") }), "Not a directory")
    end)

    it("serves from the cache when the hub is silent, gone or forbidden", function()
      hub:run(GET_CONFIG)
      assert.equal("first", hub:run(GET_CONFIG, { HF_HUB_OFFLINE = "1" }))
      contains(hub:run(GET_WEIGHTS, { HF_HUB_OFFLINE = "yes" }), "and HF_HUB_OFFLINE forbids downloads")
      assert.equal("", hub:log())
      hub.is_silent = true
      assert.equal("first", hub:run(GET_CONFIG))
      hub:close()
      assert.equal("first", hub:run(GET_CONFIG))
      contains(hub:run(GET_WEIGHTS), "download: cannot download sub/weights.bin of owner/model from " .. hub.urls.hub)
    end)

    it("says what is missing or gated", function()
      contains(hub:run('tocha.hub.download("owner/model", "x")'), 'download: owner/model has no file "x"')
      contains(hub:run('tocha.hub.download("owner/other", "x")'), "no repository owner/other, or it is private")
      contains(hub:run('tocha.hub.download("owner/model", "x", "v2")'), 'owner/model has no revision "v2"')
      function hub.tamper() return { status = 403, ["X-Error-Code"] = "GatedRepo" } end
      contains(hub:run(GET_CONFIG), "owner/model is gated: accept its terms at " .. hub.urls.hub .. "/owner/model")
      assert.equal("HEAD hub", hub:log())
      function hub.tamper() return { status = 200 } end
      contains(hub:run(GET_CONFIG), "check HF_ENDPOINT")
    end)

    it("refuses names that lead out of the cache, and asks nothing", function()
      for call, text in pairs {
        ['"../model", "x"'] = "not the name of a repository",
        ['"a/b/c", "x"'] = "not the name of a repository",
        ['"a--b", "x"'] = "not the name of a repository",
        ['"owner/model", "../x"'] = "not the name of a file",
        ['"owner/model", "/x"'] = "not the name of a file",
        ['"owner/model", "x\\0y"'] = "not the name of a file",
        ['"owner/model", "x", "../../y"'] = "not a branch, a tag or a commit",
        ['"owner/model", 1'] = "file must be a string, not 1",
      } do
        contains(hub:run(("tocha.hub.download(%s)"):format(call)), text)
        assert.equal("", hub:log())
      end
    end)

    it("lets no commit or ETag of the server's lead out of the cache", function()
      for _, field in ipairs { "X-Repo-Commit", "ETag" } do
        function hub.tamper(_, response) response[field] = "../../../escaped" end
        contains(hub:run(GET_CONFIG), "cannot name a file")
        hub:run('tocha.hub.download("owner/model", "absent")')
        assert.not_matches("escaped", Server.listing(scratch.folder))
      end
    end)

    it("sends the token to the hub alone, also across redirects", function()
      local function bearers(environment)
        assert.equal(WEIGHTS, hub:run(GET_WEIGHTS, environment))
        assert(os.execute("rm -r " .. helpers.quote(hub.cache)))
        local seen = {}
        for i, request in ipairs(hub.requests) do
          seen[i] = request.host .. " " .. (request.authorization or "none")
        end
        return table.concat(seen, ", ")
      end
      assert.equal("hub none, hub none, storage none", bearers())
      scratch.write("home/token", "saved\n")
      assert.equal("hub Bearer saved, hub Bearer saved, storage none", bearers())
      assert.equal("hub Bearer set, hub Bearer set, storage none", bearers { HF_TOKEN = "set" })
      -- The hub's host and port are here only a user's name.
      local disguised = hub.urls.hub .. hub.urls.storage:gsub("^http://", "@")
      function hub.tamper(request, response)
        if request.host == "hub" then response.Location = disguised .. request.path end
      end
      assert.not_matches("storage Bearer", bearers())
    end)

    it("follows a repository that has moved, but not for ever, nor to a local file", function()
      function hub.tamper(request)
        if request.path:find("^/old/") then return { status = 307, Location = request.path:gsub("old", "owner") } end
      end
      assert.equal("first", hub:run(GET_CONFIG:gsub("owner", "old"), nil))
      function hub.tamper(request) return { status = 307, Location = request.path } end
      contains(hub:run(GET_CONFIG), "redirects without end")
      function hub.tamper() return { status = 307, Location = "file://" .. scratch.write("local", "secret") } end
      contains(hub:run(GET_CONFIG), "redirects to an address that is not https")
    end)

    it("tries again while the server is busy, and then gives up", function()
      function hub.tamper() return #hub.requests % 3 ~= 0 and { status = 503 } or nil end
      assert.equal("first", hub:run(GET_CONFIG))
      function hub.tamper() return { status = 429 } end
      contains(hub:run(GET_WEIGHTS), "the server answered 429")
      assert.equal(5, #hub.requests)
    end)

    it("gives a slow server the time that the environment says", function()
      function hub.tamper() core.sleep_milliseconds(#hub.requests == 1 and 1500 or 0) end
      assert.equal("first", hub:run(GET_CONFIG, { HF_HUB_ETAG_TIMEOUT = "1500000000" }))
      assert.equal("HEAD hub, GET hub", hub:log())
      hub.is_silent = true
      contains(hub:run(GET_WEIGHTS, { HF_HUB_ETAG_TIMEOUT = "0.5" }), "timed out")
    end)

    it("resumes a transfer for as long as it advances", function()
      on_weights(function(response) response.cut = 4000 end)
      assert.equal(WEIGHTS, hub:run(GET_WEIGHTS))
      contains(hub:log(), "GET storage bytes=28000-")
    end)

    it("resumes what an earlier process left, or starts anew if the server cannot", function()
      for _, ignores_ranges in ipairs { false, true } do
        os.execute("rm -rf " .. helpers.quote(hub.cache))
        hub.ignores_ranges = true
        on_weights(function(response) response.cut = 4000 end)
        contains(hub:run(GET_WEIGHTS), "cannot download")
        assert.equal(("blobs/%s.incomplete\nrefs/main\n"):format(etag), Server.listing(hub.cache))
        hub.ignores_ranges, hub.tamper = ignores_ranges, nil
        assert.equal(WEIGHTS, hub:run(GET_WEIGHTS))
        assert.equal("HEAD hub, GET hub bytes=4000-, GET storage bytes=4000-", hub:log())
      end
    end)

    it("keeps nothing that is damaged or too long", function()
      function hub.tamper(_, response) response.body = response.body:gsub("[0f]", "x") end
      contains(hub:run(GET_WEIGHTS), "does not have the checksum")
      contains(hub:run(GET_CONFIG), "does not have the checksum")
      on_weights(function(response) response.body = response.body .. "more" end)
      contains(hub:run(GET_WEIGHTS), "longer than the hub said")
      assert.equal("refs/main\n", Server.listing(hub.cache))
      hub.tamper = nil
      scratch.write(("home/hub/models--owner--model/blobs/%s.incomplete"):format(etag), "a wrong start")
      assert.equal(WEIGHTS, hub:run(GET_WEIGHTS))
    end)

    it("fetches once for several processes", function()
      on_weights(function() core.sleep_milliseconds(300) end)
      assert.equal(("30000\n"):rep(3), hub:run(GET_WEIGHTS:gsub("io.write%(", "print(#"), nil, 3))
      assert.equal(1, select(2, hub:log():gsub("GET storage", "")))
    end)

    it("draws a bar on a terminal", function()
      local terminal = require "spec.terminal"
      hub:commit { ["big.bin"] = ("x"):rep(3500000) }
      local screen, child = terminal.start(hub:command('tocha.hub.download("owner/model", "big.bin") print "done"'))
      local shown, deadline = "", os.time() + 60
      while not shown:find("done") and os.time() < deadline do
        hub:poll()
        shown = shown .. (terminal.read(screen, 1) or "")
      end
      terminal.stop(screen, child)
      contains(shown, "big.bin (MB) [####################] 3/3")
    end)

    it("needs libcurl only for what is not cached, and names its package", function()
      hub:run(GET_CONFIG)
      local library = assert(package.searchpath("spec.hide_library", package.cpath))
      local hidden = { LD_PRELOAD = (os.getenv("LD_PRELOAD") or "") .. " " .. library, HIDE_LIBRARY = "libcurl*" }
      assert.equal("first", hub:run(GET_CONFIG, hidden))
      contains(hub:run(GET_WEIGHTS, hidden), "download: downloads need libcurl")
    end)
  end)

  describe("a source", function()
    local LOAD = [[
      local s = source("load", "owner/model")
      print(contents(s:path "config.json"), s:find "absent.json", #contents(s:find "sub/weights.bin"))
      source("load", "owner/model"):path "config.json"]]

    it("makes one request once its files are cached, and remembers what is absent", function()
      assert.equal("first\tnil\t30000\n", hub:run(LOAD))
      contains(Server.listing(hub.cache), (".no_exist/%s/absent.json\n"):format(commit))
      assert.equal("first\tnil\t30000\n", hub:run(LOAD))
      assert.equal("HEAD hub", hub:log())
    end)

    it("takes a mirror's bare 404 for an absent file", function()
      function hub.tamper(_, response) return response.status == 404 and { status = 404 } or nil end
      hub:run(LOAD)
      assert.equal("first\tnil\t30000\n", hub:run(LOAD))
      assert.equal("HEAD hub", hub:log())
    end)

    it("takes all its files from one commit", function()
      function hub.tamper() hub:commit { ["config.json"] = "new", ["absent.json"] = "", ["sub/weights.bin"] = "" } end
      assert.equal("first\tnil\t30000\n", hub:run(LOAD))
    end)

    it("works with no network from a cache that has no note of what is absent", function()
      hub:run(GET_CONFIG .. GET_WEIGHTS)
      assert.equal("first\tnil\t30000\n", hub:run(LOAD, { HF_HUB_OFFLINE = "1" }))
      hub:close()
      assert.equal("first\tnil\t30000\n", hub:run(LOAD))
      contains(hub:run('source("load", "owner/other"):find "config.json"'), "load: cannot download")
    end)

    it("is a folder if there is one, and a mistyped folder is no request", function()
      assert.equal(
        "spec/hub/server.lua\tnil\n",
        hub:run('local s = source("load", "spec/hub/") print(s:path "server.lua", s:find "x")')
      )
      contains(hub:run('source("load", "spec/hub"):path "x"'), 'load: the folder spec/hub has no file "x"')
      contains(hub:run('source("load", "spec/hub"):path "../x"'), "not the name of a file")
      contains(hub:run('source("load", "Makefile")'), "Makefile is a file; give its folder")
      for _, name in ipairs { "spec/hup", "./model", "../model", "/model", "~/model", "model", "a/b/c", "" } do
        contains(hub:run(('source("load", %q):find "x"'):format(name)), ('load: there is no folder "%s"'):format(name))
        assert.equal("", hub:log())
      end
    end)
  end)

  it("has digests that agree with coreutils' at every length around a block", function()
    for _, length in ipairs { 0, 1, 55, 56, 63, 64, 65, 119, 120, 32768, 70001 } do
      local path = scratch.write("bytes", ("\0\255abc"):rep(length):sub(1, length))
      for _, name in ipairs { "sha1", "sha256" } do
        local pipe <close> = assert(io.popen(name .. "sum " .. helpers.quote(path)))
        assert.equal(pipe:read("a"):match("%x+"), core[name](path))
      end
    end
  end)
end)
