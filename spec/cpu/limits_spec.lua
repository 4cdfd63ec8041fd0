-- Containers' limits and ulimit's. spec/support/mock_limits.c plays those that a spec cannot set.
local helpers = require "spec.support.helpers"

local MB = 1 << 20
local PRELUDE = 'local tocha = require "tocha"\n'

local function mocked(source, environment)
  local mock = assert(package.searchpath("spec.mock_limits", package.cpath))
  environment.LD_PRELOAD = (os.getenv("LD_PRELOAD") or "") .. " " .. mock
  environment.OMP_NUM_THREADS = environment.OMP_NUM_THREADS or false
  return helpers.output_of(PRELUDE .. source, environment)
end

--- Uses tocha's threads, OpenBLAS's and oneDNN's.
local WORK = [[
  assert(tocha.ones(1 << 20):sum():item() == 1 << 20)
  assert(tocha.ones(520, 520):matmul(tocha.ones(520, 520)):eq(520):all())
  assert(tocha.linalg.inv(tocha.eye(200) * 2):sum():item() == 100)
  assert(tocha.linalg.inv(tocha.eye(20):expand(64, 20, 20)):sum():item() == 64 * 20)
  assert(tocha.nn.functional.conv2d(tocha.ones(4, 3, 32, 32), tocha.ones(16, 3, 3, 3)):eq(27):all())
]]

describe("in a container", function()
  local scratch = require("spec.support.scratch")()
  local roots = 0

  --- `groups` is /proc/self/cgroup, and `files` are those under /sys/fs/cgroup.
  local function run(source, groups, files, environment)
    roots, environment = roots + 1, environment or {}
    environment.MOCK_ROOT = ("%s/%d"):format(scratch.folder, roots)
    local function write(path, text)
      assert(os.execute("mkdir -p " .. helpers.quote(environment.MOCK_ROOT .. path:match("^.*/"))))
      scratch.write(roots .. path, text .. "\n")
    end
    write("/proc/self/cgroup", groups)
    for name, text in pairs(files) do
      write("/sys/fs/cgroup/" .. name, text)
    end
    return mocked(source, environment)
  end

  local REPORT = "print(tocha.get_num_threads(), tocha.info().memory >> 20)"
  local V1 = "5:cpuset:/\n4:memory:/docker/a/b\n3:cpuacct,cpu:/docker/a/b\n0::/"

  local function v1_files(group)
    return {
      ["cpu/" .. group .. "cpu.cfs_quota_us"] = 50000,
      ["cpu/" .. group .. "cpu.cfs_period_us"] = 100000,
      ["memory/" .. group .. "memory.limit_in_bytes"] = 300 * MB,
    }
  end

  it("the threads follow the CPU quota, and the memory is the limit, in both versions of control groups", function()
    assert.equal("1\t300\n", run(REPORT, "0::/", { ["cpu.max"] = "100000 100000", ["memory.max"] = 300 * MB }))
    assert.equal("1\t200\n", run(REPORT, "0::/", { ["cpu.max"] = "1000 100000", ["memory.high"] = 200 * MB }))
    for _, visible in ipairs { "docker/a/b/", "b/", "" } do
      assert.equal("1\t300\n", run(REPORT, V1, v1_files(visible)), visible)
    end
  end)

  it("an ancestor's limit binds too", function()
    local files = { ["a/cpu.max"] = "50000 100000", ["a/b/cpu.max"] = "max 100000" }
    files["a/memory.max"], files["a/b/memory.max"] = 300 * MB, 400 * MB
    assert.equal("1\t300\n", run(REPORT, "0::/a/b", files))
  end)

  it("no limit, one beyond the machine and a file that makes no sense change nothing", function()
    local free = run(REPORT, "", {})
    for _, files in ipairs {
      { ["cpu.max"] = "max 100000", ["memory.max"] = "max" },
      { ["cpu.max"] = "900000000 100000", ["memory.max"] = math.maxinteger },
      { ["cpu.max"] = "5", ["memory.max"] = "" },
    } do
      assert.equal(free, run(REPORT, "0::/", files))
    end
    local files = v1_files("")
    files["cpu/cpu.cfs_quota_us"], files["memory/memory.limit_in_bytes"] = -1, 0x7FFFFFFFFFFFF000
    assert.equal(free, run(REPORT, V1, files))
  end)

  it("a number of threads that was asked for stands", function()
    local source = "print(tocha.get_num_threads()) tocha.set_num_threads(5) print(tocha.get_num_threads())"
    assert.equal("3\n5\n", run(source, "0::/", { ["cpu.max"] = "100000 100000" }, { OMP_NUM_THREADS = 3 }))
  end)

  local SMALL = { ["memory.max"] = 128 * MB, ["memory.swap.max"] = 0 }

  it("tensors beyond the limit are an error, and not the end of the process", function()
    local source = [[
      print(pcall(tocha.empty, 40 << 20))
      local kept = {}
      print(pcall(function() for i = 1, 100 do kept[i] = tocha.empty(10 << 20) end end))
      print(#kept)]]
    assert.matches("^false[^\n]*out of memory[^\n]*\nfalse[^\n]*out of memory[^\n]*\n3\n$", run(source, "0::/", SMALL))
  end)

  it("memory that a host lends does not count against the limit, since it may be a mapped file", function()
    local source = [[
      local embedder = require "spec.embedder"
      local own, lent = tocha.empty(10 << 20), {}
      for i = 1, 4 do lent[i] = embedder.wrap(embedder.check(own)) end
      print(#tocha.empty(10 << 20), #lent)]]
    assert.equal((10 << 20) .. "\t4\n", run(source, "0::/", SMALL))
  end)

  it("garbage is collected before it fills the room that is left", function()
    local source = [[
      collectgarbage("incremental")
      local kept, peak = tocha.empty(25 << 20), 0
      for _ = 1, 200 do
        tocha.empty(1 << 18)
        peak = math.max(peak, tocha.memory_allocated())
      end
      print(#kept > 0 and peak)]]
    assert.is_true(tonumber(run(source, "0::/", SMALL)) < 116 * MB)
  end)

  it("freed blocks are kept up to an eighth of the limit", function()
    local source = [[
      local function mapped() return io.open("/proc/self/status"):read("a"):match("VmSize:%s*(%d+)") * 1024 end
      local before, blocks = mapped(), {}
      for i = 1, 20 do blocks[i] = tocha.empty(1 << 20) end
      for _, block in ipairs(blocks) do block:free() end
      print(mapped() - before)]]
    assert.is_true(tonumber(run(source, "0::/", SMALL)) < 24 * MB)
  end)
end)

describe("under a limit on processes", function()
  for most, expected in pairs { [1] = 1, [2] = 1, [9] = 5 } do
    it(("of %d, a team of 16 has %d threads, and computes"):format(most, expected), function()
      local environment = { MOCK_THREADS = most, OMP_NUM_THREADS = 16 }
      assert.equal(expected .. "\n", mocked(WORK .. "print(tocha.get_num_threads())", environment))
    end)
  end
end)

describe("under OpenMP's own limits", function()
  local teams = { ["OMP_THREAD_LIMIT=2"] = 2, ["OMP_MAX_ACTIVE_LEVELS=0"] = 1, ["OMP_DYNAMIC=true"] = 4 }
  for setting, expected in pairs(teams) do
    it(("%s leaves a team of 4 with %d, and nothing hangs"):format(setting, expected), function()
      local source, prelude = PRELUDE .. WORK .. "print(tocha.get_num_threads())", "ulimit -t 60; export %s;"
      assert.equal(expected .. "\n", (helpers.run_lua(source, { OMP_NUM_THREADS = 4 }, prelude:format(setting))))
    end)
  end
end)

-- A sanitizer maps terabytes.
if os.getenv("SANITIZER_RUNTIME") then return end

describe("under ulimit -v", function()
  local function run(source, megabytes, environment)
    environment.OMP_NUM_THREADS = 16
    local limits = ("ulimit -t 60; ulimit -v %d;"):format(megabytes << 10)
    local output, status = helpers.run_lua(PRELUDE .. source, environment, limits)
    assert.equal(0, status, output)
    return output
  end

  it("16 threads compute in 4 GB and in 1 GB, time after time, whatever their stacks", function()
    local source = "for _ = 1, 3 do " .. WORK .. " end print(tocha.info().blas)"
    assert.matches("^OpenBLAS.*ulimit %-v", run(source, 4096, {}))
    assert.matches("^OpenBLAS.*ulimit %-v", run(source, 1024, {}))
    assert.matches("^OpenBLAS.*ulimit %-v", run(source, 4096, { OMP_STACKSIZE = "512M" }))
  end)

  it("linalg goes on when tensors have taken the room that was left", function()
    local source = [[
      local x, kept = tocha.eye(200), {}
      tocha.linalg.inv(x)
      pcall(function() for i = 1, math.huge do kept[i] = tocha.empty(8 << 20) end end)
      table.remove(kept):free()
      print(tocha.linalg.inv(x):sum():item())]]
    assert.equal("200.0\n", run(source, 1024, {}))
  end)

  it("with no room for OpenBLAS, linalg and info say so", function()
    local output = run("print(pcall(tocha.linalg.inv, tocha.eye(3))) print(tocha.info().blas)", 300, {})
    assert.matches("^false[^\n]*raise ulimit %-v%)\nnone[^\n]*raise ulimit %-v%)\n$", output)
  end)
end)
