-- tools/gpu-check, which `make gpu-check` runs.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

local THIS_LUA = helpers.lua_command { LD_PRELOAD = os.getenv("LD_PRELOAD") } .. ' "$@"'

--- Runs it with a shell script in the place of Lua, and these variables. Gives its report, exit status and output.
local function check(script, variables, arguments)
  local folder <close> = support.folder()
  local lua, report = folder.path .. "/lua", folder.path .. "/report"
  support.write(lua, "#!/bin/sh\n" .. script)
  support.write(report, "")
  local command = ("chmod +x %%s; %s LUA=%%s tools/gpu-check --report %%s %s; echo $?"):format(variables, arguments)
  local output = support.shell(command, lua, lua, report)
  return support.read(report), tonumber(output:match("(%d+)\n$")), output
end

describe("gpu-check", function()
  local scratch = require("spec.support.scratch")()

  it("goes on after a step that fails, crashes or hangs, and reports each with its output", function()
    local lua = ([[
      case "$*" in
        *cuBLAS*) echo a wrong product; exit 1 ;;
        *cuSOLVER*) echo before the crash; ulimit -c 0; kill -SEGV $$ ;;
        *cuDNN*) trap '' TERM; echo before the hang; echo $$ > %s/pid; exec sleep 600 ;;
        *) echo all is well ;;
      esac]]):format(helpers.quote(scratch.folder))
    local report, status = check(lua, "", "--seconds 16 cudnn cublas cusolver training")
    assert.equal(1, status)
    assert.matches("== cublas\na wrong product\n%-%- cublas +%d+ s  FAILED\n", report)
    assert.matches("== cusolver\nbefore the crash\n.*%-%- cusolver +%d+ s  FAILED: ended by SIGSEGV\n", report)
    assert.matches("== cudnn\nbefore the hang\n%-%- cudnn +%d+ s  FAILED: out of time\n", report)
    assert.matches("== training\nall is well\n.*\ntraining +%d+ s  ok\n3 of 4 steps failed\n$", report)
    local hung <close> = io.open(("/proc/%d/stat"):format(support.read(scratch.folder .. "/pid")))
    assert.is_true(not hung or hung:read("a"):find("%) Z") ~= nil, "the step that hung is still running")
  end)

  it("passes when its steps do, and counts a missing PyTorch as no failure", function()
    local report, status = check("echo fine", "PYTHON=/nonexistent", "cublas pytorch")
    assert.equal(0, status)
    assert.matches("\ncublas +%d+ s  ok\npytorch +%d+ s  skipped\n0 of 2 steps failed\n$", report)
  end)

  it("fails for what compute-sanitizer finds, and not where that cannot run", function()
    local sanitizer = scratch.folder .. "/compute-sanitizer"
    for script, ending in pairs {
      ['[ "$2" != racecheck ] || { echo a race; exit 1; }'] = "\na race\nsynccheck.* s  FAILED\n1 of",
      ['[ "$1" != --tool ] || { echo Device not supported; exit 1; }'] = " s  skipped\n0 of",
      ["exit 1"] = "cannot run any program.* s  skipped\n0 of",
      ["exit 0"] = " s  ok\n0 of",
    } do
      support.shell("echo %s > %s; chmod +x %s", "#!/bin/sh\n" .. script, sanitizer, sanitizer)
      assert.matches(ending, (check("", ('PATH=%s:"$PATH"'):format(helpers.quote(scratch.folder)), "sanitizer")))
    end
  end)

  it("keeps the start and the end of a flood, and the home folder's name out", function()
    local report = check("echo $HOME/kernels; seq 100000", "HOME=/home/ada", "cublas")
    assert.matches("== cublas\n~/kernels\n1\n.*\n%.%.%.\n.*\n100000\n%-%- cublas", report)
    assert.is_true(#report < 5000)
  end)

  it("fails with the cause when there is no GPU, and shows no variable that tocha does not read", function()
    local report, status =
      check(THIS_LUA, "STANDIN_DEVICES=0 CUDA_VISIBLE_DEVICES=-1 API_TOKEN=swordfish", "info transfers")
    assert.equal(1, status)
    assert.matches("== transfers\n[^\n]*CUDA.*2 of 2 steps failed", report)
    assert.not_matches("swordfish", report)
  end)

  it("refuses what is not a step or an option", function()
    for arguments, text in pairs { cudann = "The steps are: info", ["--seconds soon"] = "--seconds needs" } do
      local report, status, output = check(THIS_LUA, "", arguments)
      assert.same({ "", 2 }, { report, status })
      assert.matches(text, output, 1, true)
    end
  end)
end)

helpers.with_standin("gpu-check", function()
  it("names the spec that a fault of the driver fails, and runs the rest", function()
    local report, status = check(THIS_LUA, "STANDIN_FAIL=cuMemcpyHtoDAsync:999:0:-1", "transfers info")
    assert.equal(1, status)
    assert.matches("not ok 3 [^\n]*copies pinned memory.*CUDA_ERROR_UNKNOWN.*\nok 4 [^\n]*runs a kernel", report)
    assert.matches("\ntransfers +%d+ s  FAILED\ninfo +%d+ s  ok\n", report)
  end)
end)
