local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

-- Needs one kernel.
local function run(environment)
  local source = [[print(table.concat(require("tocha").full({3}, 7, {device = "cuda"}):totable(), " "))]]
  assert.equal("7 7 7\n", helpers.output_of(source, environment))
end

local function only_file(folder)
  local files = support.files(folder)
  assert.equal(1, #files, table.concat(files, " "))
  return files[1]
end

-- A file is replaced by renaming another over it, so a second link to it shows whether that has happened.
local function is_rewritten_by(path, action)
  support.shell("ln %s %s.link", path, path)
  action()
  local links = support.shell("stat -c %%h %s; rm %s.link", path, path)
  return links == "1\n"
end

helpers.with_gpus(1, "the disk cache of kernels", function()
  it("keeps to 256 MB by removing the kernels that have gone unused for longest, and no other file", function()
    local folder <close> = support.folder()
    run { TOCHA_CACHE_DIR = folder.path }
    local used_again = only_file(folder.path)
    support.shell("cd %s && touch -d 2001-01-01 *", folder.path)
    local old = { "notes.txt", "0000000000000001.kernel.Ab3dEf", "0000000000000002.kernel", "0000000000000003.kernel" }
    for i, name in ipairs(old) do
      support.shell("cd %s && truncate -s 100M %s && touch -d %s %s", folder.path, name, 2001 + i .. "-01-01", name)
    end
    run { TOCHA_CACHE_DIR = folder.path }
    helpers.output_of([[require("tocha").rand(3, {device = "cuda"}):cpu()]], { TOCHA_CACHE_DIR = folder.path })
    local left = table.concat(support.files(folder.path), " ")
    for _, path in ipairs { used_again, table.unpack(old) } do
      assert.equal(path ~= old[2], left:find(path, 1, true) ~= nil, path)
    end
  end)

  it("is under TOCHA_CACHE_DIR, or else XDG_CACHE_HOME, or else the home folder", function()
    local folder <close> = support.folder()
    local environment = {
      TOCHA_CACHE_DIR = folder.path .. "/own/kernels",
      XDG_CACHE_HOME = folder.path .. "/xdg",
      HOME = folder.path .. "/home",
    }
    for _, place in ipairs { { "TOCHA_CACHE_DIR", "" }, { "XDG_CACHE_HOME", "/tocha" }, { "HOME", "/.cache/tocha" } } do
      run(environment)
      only_file(environment[place[1]] .. place[2])
      environment[place[1]] = place[1] == "XDG_CACHE_HOME" and ""
    end
    run(environment)
    assert.equal("3\n", support.shell("find %s -name '*.kernel' | wc -l", folder.path))
  end)

  it("serves the next process", function()
    local folder <close> = support.folder()
    local function again() run { TOCHA_CACHE_DIR = folder.path } end
    again()
    assert.is_false(is_rewritten_by(only_file(folder.path), again))
  end)

  it("replaces a file that is damaged", function()
    local folder <close> = support.folder()
    local function again() run { TOCHA_CACHE_DIR = folder.path } end
    again()
    local path = only_file(folder.path)
    local good = support.read(path)
    local function flipped(at) return good:sub(1, at - 1) .. string.char(good:byte(at) ~ 1) .. good:sub(at + 1) end
    for _, damaged in ipairs {
      "",
      good:sub(1, #good // 2),
      good .. "\0",
      flipped(100),
      flipped(#good - 20),
      flipped(#good),
    } do
      support.write(path, damaged)
      assert.is_true(is_rewritten_by(path, again))
    end
    assert.is_false(is_rewritten_by(only_file(folder.path), again))
  end)

  it("is done without when it cannot be written, and leaves nothing half-written", function()
    local folder <close> = support.folder()
    run { TOCHA_CACHE_DIR = folder.path }
    local path = only_file(folder.path)
    run { TOCHA_CACHE_DIR = path .. "/under-a-file" }
    run { TOCHA_CACHE_DIR = folder.path .. ("/x"):rep(3000) }
    support.shell("rm %s && mkdir %s", path, path)
    run { TOCHA_CACHE_DIR = folder.path }
    assert.same({}, support.files(folder.path))
    support.shell("rmdir %s && chmod a-w %s", path, folder.path)
    run { TOCHA_CACHE_DIR = folder.path }
  end)
end)

helpers.with_standin("the disk cache, with several kinds of GPU,", function()
  it("keeps a cubin for each, and PTX for one that is newer than NVRTC", function()
    local folder <close> = support.folder()
    local kinds = {}
    for _, capability in ipairs { "80", "90", "990" } do
      run { TOCHA_CACHE_DIR = folder.path, STANDIN_CAPABILITY = capability }
    end
    for i, path in ipairs(support.files(folder.path)) do
      kinds[i] = support.read(path):sub(1, 4) == "\127ELF" and "cubin" or "PTX"
    end
    table.sort(kinds)
    assert.same({ "PTX", "cubin", "cubin" }, kinds)
  end)
end)
