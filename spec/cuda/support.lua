-- What the CUDA backend's specs share.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local support = {}

--- From this many elements on, a kernel is compiled for the dtypes and the layout at hand.
support.LARGE = 1 << 14

--- The output of a shell command, which must succeed. The arguments are quoted and put in place of each %s.
function support.shell(command, ...)
  local words = { ... }
  for i, word in ipairs(words) do
    words[i] = helpers.quote(word)
  end
  local pipe = assert(io.popen("unset LD_PRELOAD; (" .. command:format(table.unpack(words)) .. ") 2>&1"))
  local output = pipe:read("a")
  assert(pipe:close(), output)
  return output
end

--- An empty folder as `.path`, which is removed when the value is closed.
function support.folder()
  local path = support.shell("mktemp -d"):match("[^\n]+")
  return setmetatable(
    { path = path },
    { __close = function() support.shell("chmod -R u+w %s; rm -r %s", path, path) end }
  )
end

--- The paths of the files under a folder, in order.
function support.files(folder)
  local paths = {}
  for path in support.shell("find %s -type f | sort", folder):gmatch("[^\n]+") do
    paths[#paths + 1] = path
  end
  return paths
end

function support.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

function support.write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

--- Adds to an environment what makes dlopen miss the files that match a ksh pattern, and returns it.
function support.hiding(pattern, environment)
  environment = environment or {}
  local hider = assert(package.searchpath("spec.hide_library", package.cpath))
  environment.LD_PRELOAD = (os.getenv("LD_PRELOAD") or "") .. " " .. hider
  environment.HIDE_LIBRARY = pattern
  return environment
end

--- The folder of the CUDA toolkit, or nil. The stand-in always has one, and a machine with a GPU may not.
function support.toolkit()
  for _, folder in ipairs { os.getenv("CUDA_HOME") or "", os.getenv("CUDA_PATH") or "", "/usr/local/cuda" } do
    local header <close> = io.open(folder .. "/include/cublas_v2.h")
    if header then return folder end
  end
end

--- Whether there is a C compiler that accepts this source, given the headers of Lua and of the CUDA toolkit.
function support.compiles(source)
  local command = 'echo %s | cc -I"$(tools/dependencies lua-headers)/" -I%s/include -fsyntax-only -x c -'
  return (pcall(support.shell, command, source, support.toolkit() or ""))
end

--- The most threads that a kernel is launched with. Each takes several elements of a longer tensor.
function support.grid(gpu) return tocha.cuda.get_device_properties(gpu).multi_processor_count * 32 * 256 end

--- The kernels in a cache folder: the `source` that each was compiled from, its `family`, and its `ptx`.
function support.kernels(folder)
  local kernels = {}
  for i, path in ipairs(support.files(folder)) do
    local file = support.read(path)
    -- Line information leaves the PTX in the machine code's file, with a zero byte after each line.
    -- For a GPU that is newer than NVRTC, the file holds PTX alone.
    local ptx = file:match("%.version [%z\t\n -~]*"):match("^.*[%z\n]}[%z\n]")
    local source, family = file:match('.*(NVRTC %d+ .*#include "cuda/kernels/([%w_]+)%.cu")')
    kernels[i] = { source = source, family = family, ptx = ptx:gsub("%z", "\n") }
  end
  return kernels
end

--- Whether the toolkit's ptxas takes these kernels. On a real GPU there may be none, or one that is older than NVRTC.
local function can_assemble(kernels)
  if helpers.standin then return true end
  local folder <close> = support.folder()
  local empty = folder.path .. "/empty.ptx"
  support.write(empty, kernels[1].ptx:match("%.version.-%.address_size %d+"))
  return support.toolkit()
    and pcall(
      support.shell,
      "%s/bin/ptxas -arch %s -o /dev/null %s",
      support.toolkit(),
      kernels[1].ptx:match("%.target (sm_%d+)"),
      empty
    )
end

--- Asserts that ptxas keeps all of each kernel's values in registers. Returns whether there is a ptxas to ask.
function support.assert_no_spills(kernels)
  if not can_assemble(kernels) then return false end
  local folder <close> = support.folder()
  local input, output = folder.path .. "/kernel.ptx", folder.path .. "/kernel.cubin"
  for _, kernel in ipairs(kernels) do
    support.write(input, kernel.ptx)
    local architecture = kernel.ptx:match("%.target (sm_%d+)")
    local report =
      support.shell("%s -v -arch %s -o %s %s", support.toolkit() .. "/bin/ptxas", architecture, output, input)
    assert(report:find("bytes spill stores"), report)
    assert(not report:find("[1-9]%d* bytes spill"), report .. kernel.source)
  end
  return true
end

local ROW_DTYPES = { LOOP = { "float32", "int64" }, REAL = { "float32" }, LIBM = { "float32" }, INTEGER = { "int64" } }

--- The rows of operations.def that are C source: each one's name, its arity, and a dtype for each of its expressions.
function support.rows()
  local rows = {}
  for kind, name, arity in support.read("src/elementwise/operations.def"):gmatch("\n(%u+)%(([%w_]+), *(%d)") do
    if kind ~= "COMPOSED" then rows[#rows + 1] = { name = name, arity = tonumber(arity), dtypes = ROW_DTYPES[kind] } end
  end
  return rows
end

--- Small whole numbers on the CPU, so that sums and products are exact in any order. Unsigned ones start at 0.
function support.numbers(shape, dtype, limit)
  limit = dtype == "bool" and 1 or limit or 50
  local lowest = (dtype == "bool" or dtype == "uint8") and 0 or -limit
  return tocha.randint(lowest, limit + 1, shape):to(dtype)
end

--- Asserts that `compute` gives the same tensors from copies of the inputs on the GPU as it does on the CPU.
function support.agree(gpu, label, compute, ...)
  local on_cpu, on_gpu = {}, {}
  for i, input in ipairs { ... } do
    on_cpu[i], on_gpu[i] = input:clone(), input:to(gpu)
  end
  local expected, actual = { compute(table.unpack(on_cpu)) }, { compute(table.unpack(on_gpu)) }
  assert(#expected > 0, "there is nothing to compare")
  for i, tensor in ipairs(expected) do
    assert(actual[i].device == gpu, label .. ": the result left the GPU")
    if actual[i].dtype ~= tensor.dtype or actual[i]:cpu() ~= tensor then helpers.same(tensor, actual[i], label) end
  end
end

return support
