-- What holds for tocha.save and tocha.load in every format.
local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local EXTENSIONS = { ".safetensors", ".npy", ".npz" }

local function wrapped(t, extension) return extension == ".npy" and t or { t = t } end

local function lines_of(command)
  local pipe <close> = assert(io.popen(command))
  return pipe:read("a")
end

helpers.each_device("a view", function(device)
  local scratch = require("spec.support.scratch")()

  it("is saved as its values, not its storage", function()
    local base = tocha.arange(0, 24, { device = device }):view(2, 3, 4)
    for _, extension in ipairs(EXTENSIONS) do
      for _, view in ipairs { base[2].T, base[2], base[{ {}, 2 }], base:permute(3, 1, 2), base[1][2]:expand(3, 4) } do
        tocha.save(wrapped(view, extension), scratch.folder .. "/view" .. extension)
        files.identical(wrapped(view, extension), tocha.load(scratch.folder .. "/view" .. extension))
      end
    end
  end)
end)

describe("a view of several pieces", function()
  local scratch = require("spec.support.scratch")()

  it("is saved whole, along whichever dimension it is cut", function()
    local base = tocha.arange(0, 2400000)
    for i, view in ipairs {
      base:view(1200, 2000).T,
      base:view(600000, 2, 2):permute(3, 2, 1),
      base:view(600, 1000, 4):permute(3, 2, 1)[{ { 2, 4 } }],
    } do
      local path = scratch.folder .. "/large" .. EXTENSIONS[i]
      tocha.save(wrapped(view, EXTENSIONS[i]), path)
      files.identical(wrapped(view, EXTENSIONS[i]), tocha.load(path))
    end
  end)
end)

helpers.with_gpus(1, "a large tensor on a GPU", function(gpu)
  local scratch = require("spec.support.scratch")()

  local SCRIPT = [[
    local tocha, gpu, path = require "tocha", %q, %q
    local function peak() return io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)") * 1024 end
    tocha.tensor({ 1 }, { device = gpu }):cpu()
    local before = peak()
    local loaded = tocha.load(path, { device = gpu })
    tocha.save(loaded, path)
    print(peak() - before)
  ]]

  it("is loaded and saved with no copy of it on the host", function()
    -- Well above the 32 MiB of pinned blocks that queued uploads may hold.
    local t = tocha.arange(0, 12000001)
    for _, extension in ipairs(EXTENSIONS) do
      local path = scratch.folder .. "/large" .. extension
      tocha.save(wrapped(t, extension), path)
      local growth = tonumber(helpers.output_of(SCRIPT:format(gpu, path)))
      -- The stand-in's memory is the process's own, so the one copy counts there.
      assert.is_true(growth < (helpers.is_standin(gpu) and 1.6 or 0.9) * 8 * t:numel())
      files.identical(wrapped(t, extension), tocha.load(path))
    end
  end)

  it("whose failed check has not been reported is not saved", function()
    local path = scratch.write("kept.npy", "old")
    local picked = tocha.ones(2, { device = gpu }):index_select(1, tocha.tensor({ 3 }, { device = gpu }))
    helpers.fails(function() tocha.save(picked, path) end, "out of range")
    assert.equal("old", files.read(path))
  end)
end)

describe("tocha.load", function()
  local scratch = require("spec.support.scratch")()
  local function renamed(name, as) return scratch.write(as, files.read(files.recorded(name))) end

  it("says how to convert PyTorch's files, under any name", function()
    for _, name in ipairs { "model.pt", "legacy.pt" } do
      for _, as in ipairs { "x.pt", "x.PTH", "pytorch_model.bin", "x.ckpt", "x.safetensors", "x.npy", "x.npz" } do
        files.refuses(renamed("pytorch/" .. name, as), "pickles", "save_file", "model.pt model.safetensors")
      end
    end
  end)

  it("says what a file with the wrong name is", function()
    files.refuses(renamed("npy/int8.npy", "x.npz"), "name it .npy")
    files.refuses(renamed("npz/stored.npz", "x.npy"), "name it .npz")
    files.refuses(renamed("npz/stored.npz", "x.safetensors"), "name it .npz")
    files.refuses(renamed("safetensors/dtypes.safetensors", "blob"), "must end in", "name it .safetensors")
    for _, extension in ipairs(EXTENSIONS) do
      local function refuses(bytes, text) files.refuses(scratch.write("x" .. extension, bytes), text) end
      refuses("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull")
      refuses("<!DOCTYPE html><title>Sign in</title>", "web page")
      refuses(scratch.gzip("anything"), "gunzip")
      refuses("\x80\x04\x95 and so on", "pickle")
      refuses("", "empty")
    end
  end)

  it("names a file that is missing, a folder or a device", function()
    files.refuses(scratch.folder .. "/missing.pt", "No such file")
    files.refuses(scratch.folder, "Is a directory")
    files.refuses("/dev/null", "a device")
  end)
end)

helpers.each_gpu("tocha.load", function(gpu)
  it("gives tensors on the CPU whatever the default device", function()
    tocha.set_default_device(gpu)
    finally(function() tocha.set_default_device("cpu") end)
    assert.equal("cpu", tocha.load(files.recorded("npy/int8.npy")).device)
  end)
end)

describe("tocha.save", function()
  local scratch = require("spec.support.scratch")()

  it("refuses what the format cannot hold, and leaves the old file", function()
    local t = tocha.ones(2)
    local function refuses(value, name, text, options)
      local path = scratch.write(name, "old")
      helpers.fails(function() tocha.save(value, path, options) end, path, text)
      assert.equal("old", files.read(path))
    end
    refuses(t, "x", "must end in .safetensors, .npy or .npz")
    refuses(t, "x.pt", "name it .safetensors")
    refuses({ t = t }, "x.npy", "one tensor")
    refuses(t, "x.npz", "named tensors")
    refuses({ t }, "x.npz", "use .safetensors")
    refuses({ t = t, epoch = 1 }, "x.npz", "use .safetensors")
    refuses({ [("n"):rep(65532)] = t }, "x.npz", "too long")
    refuses(t:bfloat16(), "x.npy", ":float()")
    refuses({ t = t:bfloat16() }, "x.npz", ":float()")
    refuses(t, "x.npy", "only a .npz", { compress = true })
    refuses(tocha.ones(1):expand(1 << 59), "x.npy", "too large")
    helpers.fails(function() tocha.save("x.npy", t) end, "path must be a string")
  end)

  it("reports a full disk and a missing folder", function()
    for _, extension in ipairs { ".safetensors", ".npy" } do
      local path = scratch.folder .. "/full" .. extension
      assert(os.execute("ln -s /dev/full " .. helpers.quote(path)))
      helpers.fails(function() tocha.save(tocha.ones(2), path) end, path, "No space left")
    end
    helpers.fails(function() tocha.save(tocha.ones(2), scratch.folder .. "/no/x.npy") end, "no/x.npy: No such file")
  end)

  -- Past the limit on a file's size, a write kills the process, or fails if the signal is ignored.
  for outcome, trap in pairs { killed = "", failed = "trap '' XFSZ;" } do
    it(
      "leaves the old file whole, and no other, when it has " .. outcome:gsub("killed", "been %0") .. " midway",
      function()
        for _, extension in ipairs(EXTENSIONS) do
          local folder = scratch.folder .. "/" .. outcome .. extension
          local path = folder .. "/x" .. extension
          assert(os.execute("mkdir " .. helpers.quote(folder)))
          tocha.save(wrapped(tocha.ones(3), extension), path)
          local source = ("local t = require('tocha').zeros(1 << 20) require('tocha').save(%s, %q)"):format(
            extension == ".npy" and "t" or "{ t = t }",
            path
          )
          local output, status = helpers.run_lua(source, nil, trap .. "ulimit -c 0; ulimit -f 100;")
          assert.equal(outcome == "killed" and 128 + 25 or 1, status)
          assert.equal(outcome == "failed", output:find(path .. ": File too large", 1, true) ~= nil)
          files.identical(wrapped(tocha.ones(3), extension), tocha.load(path))
          assert.equal("x" .. extension .. "\n", lines_of("ls -A " .. helpers.quote(folder)))
        end
      end
    )
  end

  it("keeps its place among what is printed to a standard output that is a file", function()
    local source = [[local tocha = require "tocha"
      io.write("before\n")
      tocha.io.write_csv(tocha.tensor { { 1, 2 }, { 3, 4 } }, "/dev/stdout")
      print("after")]]
    local path = helpers.quote(scratch.folder .. "/printed")
    helpers.run_lua(source, nil, "exec > " .. path .. ";")
    assert.equal("before\n1,2\n3,4\nafter\n", lines_of("cat " .. path))
    assert.equal("before\n1,2\n3,4\nafter\n", helpers.output_of(source))
  end)

  it("replaces the file behind a link, and keeps its permissions", function()
    local path, link = scratch.write("real.npy", "old"), scratch.folder .. "/link.npy"
    assert(os.execute(("chmod 640 %s && ln -s real.npy %s"):format(helpers.quote(path), helpers.quote(link))))
    tocha.save(tocha.ones(2), link)
    helpers.same({ 1, 1 }, tocha.load(path))
    assert.equal("640\n", lines_of("stat -c %a " .. helpers.quote(path)))
  end)
end)

describe("a file with random damage", function()
  local scratch = require("spec.support.scratch")()
  local WORDS = { "0", "9", "-1", "99999999999", "\xff\xff\xff\xff", "\0\0", "[", "}", ",", "'", '"', "\\", "null" }

  local function damaged(bytes)
    for _ = 1, math.random(3) do
      local at, kind = math.random(#bytes), math.random(10)
      local word = kind < 5 and WORDS[math.random(#WORDS)] or string.char(bytes:byte(at) ~ 1 << math.random(0, 7))
      bytes = bytes:sub(1, at - 1) .. word .. bytes:sub(at + (kind == 1 and math.random(0, 9) or #word))
    end
    return bytes
  end

  for _, source in ipairs {
    "spec/io/checkpoint-version-1.safetensors",
    files.recorded("safetensors/dtypes.safetensors"),
    files.recorded("npy/fortran.npy"),
    files.recorded("npz/deflated.npz"),
    files.recorded("npz/zip64.npz"),
  } do
    local name = source:match("[^/]*$")
    it("loads, or is refused by name with nothing left allocated: " .. name, function()
      math.randomseed(tonumber(os.getenv("TOCHA_SPEC_SEED")) or 20)
      local whole, refusals = files.read(source), 0
      collectgarbage()
      local before = tocha.memory_allocated()
      for _ = 1, 1500 do
        local path = scratch.write(name, damaged(whole))
        local loaded, result = pcall(tocha.load, path)
        assert(loaded or result:find("load: " .. path .. ": ", 1, true), result)
        refusals = refusals + (loaded and 0 or 1)
        os.remove(path)
      end
      collectgarbage()
      assert.equal(before, tocha.memory_allocated())
      assert.is_true(refusals > 300 and refusals < 1500)
    end)
  end
end)
