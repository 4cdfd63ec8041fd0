-- Starts the programs of ranks/ under mpiexec. Starting MPI takes a second, so each program makes many checks.
local helpers = require "spec.support.helpers"

local launch = {}

launch.MPICH = "mpiexec.mpich"
launch.OPEN_MPI = "mpiexec.openmpi --oversubscribe --allow-run-as-root --bind-to none"

local function exists(launcher) return os.execute(("command -v %s >/dev/null"):format(launcher:match("%S+"))) end

--- Like `describe`, for specs that need both launchers.
function launch.describe(name, declare)
  helpers.provided(
    exists(launch.MPICH) and exists(launch.OPEN_MPI),
    "they need Debian's mpich and openmpi-bin",
    name,
    declare
  )
end

--- Runs a Lua file and its arguments on so many ranks, or with no launcher alone. Gives the output and the status.
--- MPI keeps memory to the end, and so leaks are not looked for.
function launch.run(launcher, ranks, program, environment)
  local variables = { ASAN_OPTIONS = (os.getenv("ASAN_OPTIONS") or "") .. ":detect_leaks=0", OMP_NUM_THREADS = false }
  variables.LD_PRELOAD = os.getenv("LD_PRELOAD")
  for name, value in pairs(environment or {}) do
    variables[name] = value
  end
  local start = launcher and ("%s -n %d"):format(launcher, ranks) or ""
  local lua = helpers.lua_command(variables):gsub("^exec ", "")
  local pipe = assert(io.popen(("LD_PRELOAD= timeout -k 5 300 %s %s %s 2>&1 </dev/null"):format(start, lua, program)))
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

--- The same for a program of ranks/ that must pass all its checks.
function launch.passes(launcher, ranks, program, environment)
  local output, status = launch.run(launcher, ranks, "spec/distributed/ranks/" .. program, environment)
  assert(status == 0 and output:find("passed on " .. ranks, 1, true), output)
end

return launch
