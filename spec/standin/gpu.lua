--- CUDA's C interface from Lua, with none of the product in between, for the stand-in's own specs.
local busted = require "busted"
local assert = require "luassert"
local skip = require "spec.support.skip"

local gpu = {}

local available, standin = pcall(require, "standin")
local foreign = require(available and "standin_foreign" or "spec.foreign")
gpu.standin, gpu.foreign = standin, foreign

--- The driver's results that the specs name.
gpu.errors = {
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NOT_INITIALIZED = 3,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  NO_BINARY_FOR_GPU = 209,
  INVALID_PTX = 218,
  INVALID_HANDLE = 400,
  ILLEGAL_STATE = 401,
  NOT_FOUND = 500,
  NOT_READY = 600,
  ILLEGAL_ADDRESS = 700,
  LAUNCH_OUT_OF_RESOURCES = 701,
  LAUNCH_TIMEOUT = 702,
  ILLEGAL_INSTRUCTION = 715,
  MISALIGNED_ADDRESS = 716,
  LAUNCH_FAILED = 719,
}

local function nvrtc_symbol(name)
  for _, home in ipairs { os.getenv "CUDA_HOME" or "", os.getenv "CUDA_PATH" or "", "/usr/local/cuda" } do
    for _, directory in ipairs { home .. "/lib64/", home .. "/lib/" } do
      -- Opened by its full path, NVRTC finds its builtins only if they are loaded already.
      foreign.symbol(directory .. "libnvrtc-builtins.so", "")
      local address = foreign.symbol(directory .. "libnvrtc.so.13", name)
      if address then return address end
    end
  end
  return nil, "NVRTC is missing"
end

local addresses = {}

--- The address of a function of the driver, cuBLAS or NVRTC.
function gpu.symbol(name)
  if not addresses[name] then
    local address, problem
    if name:find "^nvrtc" then
      address, problem = nvrtc_symbol(name)
    else
      local library = name:find "^cublas" and "libcublas.so.13" or name:find "^cusolver" and "libcusolver.so.12"
      library = library or name:find "^cudnn" and "libcudnn.so.9"
      address, problem = foreign.symbol(library or "libcuda.so.1", name)
    end
    addresses[name] = address or error(problem)
  end
  return addresses[name]
end

--- Calls a function, and returns its status.
function gpu.try(name, ...) return foreign.call(gpu.symbol(name), ...) end

--- Calls a function that must succeed.
function gpu.call(name, ...)
  local status = gpu.try(name, ...)
  if status ~= 0 then error(("%s returned %d: %s"):format(name, status, available and standin.last_error()), 2) end
end

local function word(buffer) return (string.unpack("j", foreign.peek(buffer, 8))) end

--- Calls a function whose first argument receives its result, and returns that.
function gpu.get(name, ...)
  local result = foreign.buffer(8)
  gpu.call(name, result, ...)
  return word(result)
end

--- Asserts that a call returns a status, and that the stand-in's report has some text in it.
function gpu.refuses(status, text, name, ...)
  assert.equal(gpu.errors[status] or status, gpu.try(name, ...))
  assert.matches(text, standin.last_error(), 1, true)
end

--- Packs a list of values of one `string.pack` format.
function gpu.pack(format, values) return string.pack(format:rep(#values), table.unpack(values)) end

function gpu.unpack(format, bytes)
  local values, size = {}, string.packsize(format)
  for at = 1, #bytes, size do
    values[#values + 1] = string.unpack(format, bytes, at)
  end
  return values
end

--- The list of `f(0)` to `f(count - 1)`.
function gpu.list(count, f)
  local values = {}
  for i = 1, count do
    values[i] = f(i - 1)
  end
  return values
end

function gpu.alloc(size) return gpu.get("cuMemAlloc_v2", size) end

function gpu.upload(format, values)
  local bytes = gpu.pack(format, values)
  local address = gpu.alloc(#bytes)
  gpu.call("cuMemcpyHtoD_v2", address, bytes, #bytes)
  return address
end

--- Uploads numbers as "f16" or "bf16", in which they must be exact, and normal or zero.
function gpu.upload_halves(format, values)
  local function encode(i)
    local bits = string.unpack("I4", string.pack("f", values[i + 1]))
    if format == "bf16" or values[i + 1] == 0 then return bits >> 16 end
    return bits >> 31 << 15 | ((bits & 0x7FFFFFFF) >> 13) - (112 << 10)
  end
  return gpu.upload("I2", gpu.list(#values, encode))
end

function gpu.download(format, address, count)
  local size = count * string.packsize(format)
  local buffer = foreign.buffer(size)
  gpu.call("cuMemcpyDtoH_v2", buffer, address, size)
  return gpu.unpack(format, foreign.peek(buffer, size))
end

--- An array of pointers to the strings, which the caller keeps alive.
local function pointers(strings)
  return gpu.pack("j", gpu.list(#strings, function(i) return foreign.address(strings[i + 1]) end))
end

local function fetch(program, what)
  local size = foreign.buffer(8)
  gpu.call("nvrtcGet" .. what .. "Size", program, size)
  local bytes = foreign.buffer(word(size))
  gpu.call("nvrtcGet" .. what, program, bytes)
  return foreign.peek(bytes, word(size))
end

--- Compiles CUDA C, in which KERNEL starts a kernel and T is the thread's index, to a "CUBIN" or to "PTX".
function gpu.compile(source, what, options)
  options = options or { "-arch=sm_90", "-lineinfo", "--fmad=false" }
  local prelude = '#define KERNEL extern "C" __global__ void\n#define T (blockIdx.x * blockDim.x + threadIdx.x)\n'
  local program = gpu.get("nvrtcCreateProgram", prelude .. source, "spec.cu", 0, nil, nil)
  if gpu.try("nvrtcCompileProgram", program, #options, pointers(options)) ~= 0 then
    error(fetch(program, "ProgramLog"), 2)
  end
  local image = fetch(program, what or "CUBIN")
  gpu.call("nvrtcDestroyProgram", string.pack("j", program))
  return image
end

--- The kernel `k` of a cubin or of PTX.
function gpu.load(image) return gpu.get("cuModuleGetFunction", gpu.get("cuModuleLoadData", image), "k") end

function gpu.kernel(source) return gpu.load(gpu.compile(source)) end

--- Launches, and returns the status. `shape` is a count of threads, or `{ grid, block, shared, stream }`.
--- An integer argument is passed as 64 bits, and a string as its bytes.
function gpu.try_launch(kernel, shape, ...)
  if type(shape) == "number" then shape = { block = { shape } } end
  local arguments = { ... }
  for i, argument in ipairs(arguments) do
    if type(argument) == "number" then arguments[i] = string.pack("j", argument) end
  end
  local g, b = shape.grid or { 1 }, shape.block or { 1 }
  local list = pointers(arguments)
  local sizes = { g[1], g[2] or 1, g[3] or 1, b[1], b[2] or 1, b[3] or 1, shape.shared or 0, shape.stream or 0, list }
  local status = gpu.try("cuLaunchKernel", kernel, table.unpack(sizes))
  return status
end

function gpu.launch(...)
  if gpu.try_launch(...) ~= 0 then error(standin.last_error(), 2) end
end

--- Runs `k(out, ...)`, and returns the first `count` values of `out`.
function gpu.run(source, shape, format, count, ...)
  local out = gpu.upload(format, gpu.list(count, function() return 0 end))
  gpu.launch(gpu.kernel(source), shape, out, ...)
  return gpu.download(format, out, count)
end

local contexts = {}

--- Makes a context current that lasts until the end of the spec.
function gpu.context(device)
  contexts[#contexts + 1] = gpu.get("cuCtxCreate_v2", 0, device)
  return contexts[#contexts]
end

--- Calls `f` with a context current.
function gpu.within(context, f)
  gpu.call("cuCtxPushCurrent_v2", context)
  local result = f()
  gpu.call("cuCtxPopCurrent_v2", nil)
  return result
end

--- Busted's `describe`. Each spec starts in a new context on device 0, and leaves the stand-in as it was.
function gpu.describe(name, body)
  if not available then return skip(name, "they are about the stand-in GPU itself", body) end
  busted.describe(name, function()
    local settings
    busted.before_each(function()
      settings = { quiet = standin.set("quiet", 1), memory = standin.get "memory", watchdog = standin.get "watchdog" }
      settings.races, settings.schedule = standin.get "races", standin.set("schedule", 0)
      gpu.call("cuInit", 0)
      gpu.context(0)
    end)
    busted.after_each(function()
      standin.reset()
      while #contexts > 0 do
        gpu.call("cuCtxDestroy_v2", table.remove(contexts))
      end
      for setting, value in pairs(settings) do
        standin.set(setting, value)
      end
    end)
    body()
  end)
end

return gpu
