-- tocha.info: what a bug report needs to say about the machine.
local core = require "tocha.core"

local tocha = core.tocha

---@class tocha.CudaLibrary
---@field name string
---@field version string or "none", with the cause and the cure
---@field path? string

---@class tocha.Info
---@field version string
---@field instructions string the vector instructions in use
---@field threads integer
---@field blas string
---@field onednn string its version, or why there is none
---@field cuda? string the versions of the driver and NVRTC
---@field cudnn? string its version, or why there is none
---@field libraries tocha.CudaLibrary[] "CUDA" (the driver), NVRTC, cuBLAS, cuSOLVER, cuFFT and cuDNN; none with no GPU
---@field gpus table[] the properties of each GPU, with its `device`
---@field no_gpu? string why there is none
---@field processor? string
---@field memory integer the machine's, or its container's limit, in bytes
---@field system string the kernel, the architecture and the C library
---@field lua string the release that the module was built for
---@field compiler string
---@field path? string where the module was found
---@field default_dtype string
---@field default_device string
---@field environment table<string, string> the variables that change how tocha runs, of those that are set

local VARIABLES = [[
  TOCHA_CPU TOCHA_CACHE_DIR TOCHA_COMPILE_THREADS TOCHA_CUDA_ALLOCATOR
  OMP_NUM_THREADS OMP_WAIT_POLICY OMP_PROC_BIND OPENBLAS_NUM_THREADS OPENBLAS_CORETYPE
  CUDA_VISIBLE_DEVICES CUDA_HOME CUDA_PATH VIRTUAL_ENV CONDA_PREFIX LD_LIBRARY_PATH LD_PRELOAD
  TOCHA_TENSOR_CORE_KERNELS]]

local function environment()
  local values = {}
  for name in VARIABLES:gmatch("%S+") do
    values[name] = os.getenv(name)
  end
  return values
end

local function processor()
  local file <close> = io.open("/proc/cpuinfo")
  return file and (file:read(4096) or ""):match("model name%s*: ([^\n]+)")
end

---@return tocha.CudaLibrary[]
local function cuda_libraries()
  local libraries = {}
  repeat
    local library = core.cuda_library(#libraries + 1)
    libraries[#libraries + 1] = library
  until not library
  return libraries
end

local Info = {}

---@param self tocha.Info
function Info.__tostring(self)
  local lines = { "tocha " .. self.version }
  local function add(label, value)
    if value then lines[#lines + 1] = ("%-13s %s"):format(label, value) end
  end
  add("instructions", self.instructions)
  add("threads", self.threads)
  add("BLAS", self.blas)
  add("oneDNN", self.onednn)
  for _, library in ipairs(self.libraries) do
    add(library.name, library.version .. (library.path and ", " .. library.path or ""))
  end
  add("no GPU", self.no_gpu)
  for _, gpu in ipairs(self.gpus) do
    add(gpu.device, ("%s, sm_%d%d, %d MiB"):format(gpu.name, gpu.major, gpu.minor, gpu.total_memory >> 20))
  end
  add("processor", self.processor)
  add("memory", (self.memory >> 20) .. " MiB")
  add("system", self.system)
  add("built", ("for %s, with %s"):format(self.lua, self.compiler))
  add("module", self.path)
  add("defaults", self.default_dtype .. " on " .. self.default_device)
  for name in VARIABLES:gmatch("%S+") do
    add("environment", self.environment[name] and name .. "=" .. self.environment[name])
  end
  return table.concat(lines, "\n")
end

--- Describes the library and the machine, in a table that prints. It loads CUDA's libraries, if there is a GPU.
---@return tocha.Info
local function info()
  local available, reason = tocha.cuda.is_available()
  local gpus = {}
  for i = 1, available and tocha.cuda.device_count() or 0 do
    gpus[i] = tocha.cuda.get_device_properties(i - 1)
    gpus[i].device = tocha.device("cuda", i - 1)
  end
  local system, platform, libraries = core.system(), core.platform(), cuda_libraries()
  return setmetatable({
    version = tocha.__version__,
    instructions = system.instructions,
    threads = tocha.get_num_threads(),
    blas = system.blas,
    onednn = system.onednn,
    cuda = available and ("driver %s, NVRTC %s"):format(libraries[1].version, libraries[2].version) or nil,
    cudnn = available and libraries[#libraries].version or nil,
    libraries = libraries,
    gpus = gpus,
    no_gpu = reason,
    processor = processor(),
    memory = platform.memory,
    system = platform.system,
    lua = platform.lua,
    compiler = platform.compiler,
    path = package.searchpath("tocha.core", package.cpath),
    default_dtype = tocha.get_default_dtype(),
    default_device = tocha.get_default_device(),
    environment = environment(),
  }, Info)
end

return info
