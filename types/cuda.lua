---@meta
-- # GPUs
-- A GPU is given by its ordinal, from 0, or by its name; the default is the current one. See [Devices](guide/devices.md).

---@class tocha.cuda
local cuda = {}

---@class tocha.cuda.Event
local Event = {}

--- Whether a GPU can be used, and if not, why. It never raises.
---
--- ```lua
--- type(tocha.cuda.is_available()) --> boolean
--- ```
---@return boolean
---@return string? reason
function cuda.is_available() end

--- The number of GPUs that can be used.
---
--- ```lua
--- tocha.cuda.device_count() >= 0 --> true
--- ```
---@return integer
function cuda.device_count() end

--- The ordinal that `"cuda"` stands for.
---
--- ```lua
--- tocha.cuda.current_device() --> 0
--- ```
---@return integer
function cuda.current_device() end

--- Makes a GPU the current one, for the whole Lua state.
---
--- ```lua
--- tocha.cuda.set_device("cuda:0")
--- tocha.cuda.current_device() --> 0
--- ```
---@param device integer|tocha.Device
function cuda.set_device(device) end

--- Makes a GPU the current one: for the call of `fn`, or else until the guard that it returns is closed.
---
--- ```lua
--- tocha.cuda.device("cuda:0", tocha.cuda.current_device) --> 0
--- ```
---@param device integer|tocha.Device
---@param fn? function
---@param ... any
---@return tocha.Guard|any
function cuda.device(device, fn, ...) end

--- The GPU's name.
---
--- ```lua
--- type(tocha.cuda.get_device_name("cuda:0")) --> string
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return string
function cuda.get_device_name(device, options) end

--- The GPU's compute capability, such as 9 and 0 for an H100.
---
--- ```lua
--- tocha.cuda.get_device_capability("cuda:0") >= 5 --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return integer major
---@return integer minor
function cuda.get_device_capability(device, options) end

--- The GPU's `name`, compute capability (`major`, `minor`), `multi_processor_count` and `total_memory` in bytes.
---
--- ```lua
--- tocha.cuda.get_device_properties("cuda:0").total_memory > 0 --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return table
function cuda.get_device_properties(device, options) end

--- Waits for the GPU's work, and raises any error that it has met.
---
--- ```lua
--- local x = tocha.ones(2, {device = "cuda"})
--- local _ = x[tensor({3}, {device = "cuda"})]
--- (pcall(tocha.cuda.synchronize)) --> false
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
function cuda.synchronize(device, options) end

--- A CUDA event: a point in a GPU's work, to time it or to wait for it. `enable_timing` is true by default. With
--- `blocking`, a wait sleeps rather than spins.
---
--- ```lua
--- tocha.cuda.Event():query() --> true
--- ```
---@param enable_timing? boolean
---@param blocking? boolean
---@param options? {enable_timing?: boolean, blocking?: boolean}
---@return tocha.cuda.Event
function cuda.Event(enable_timing, blocking, options) end

--- Puts the event after all that is queued on the current GPU, `non_blocking` copies included, and before what follows.
--- It can be recorded again, on the same GPU.
---
--- ```lua
--- local _, done = tocha.ones(2, {device = "cuda"}), tocha.cuda.Event()
--- done:record()
--- type(done:query()) --> boolean
--- ```
function Event:record() end

--- Whether the GPU has reached the event, or it was never recorded. It does not wait.
---
--- ```lua
--- tocha.cuda.Event():query() --> true
--- ```
---@return boolean
function Event:query() end

--- Waits until the GPU has reached the event, and raises any error that it met on the way.
---
--- ```lua
--- local _, done = tocha.ones(2, {device = "cuda"}), tocha.cuda.Event()
--- done:record()
--- done:synchronize()
--- done:query() --> true
--- ```
function Event:synchronize() end

--- The milliseconds from this event to another on the same GPU. It waits for both.
---
--- ```lua
--- local start, stop = tocha.cuda.Event(), tocha.cuda.Event()
--- start:record()
--- local _ = tocha.ones(1000, {device = "cuda"}):exp()
--- stop:record()
--- start:elapsed_time(stop) >= 0 --> true
--- ```
---@param end_event tocha.cuda.Event
---@param options? {end_event?: tocha.cuda.Event}
---@return number
function Event:elapsed_time(end_event, options) end

--- The bytes in live tensors on the GPU.
---
--- ```lua
--- local x = tocha.zeros(1000, {device = "cuda"})
--- tocha.cuda.memory_allocated() >= 4 * #x --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return integer
function cuda.memory_allocated(device, options) end

--- The peak of `memory_allocated`.
---
--- ```lua
--- tocha.cuda.max_memory_allocated() >= tocha.cuda.memory_allocated() --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return integer
function cuda.max_memory_allocated(device, options) end

--- Starts `max_memory_allocated` and `max_memory_reserved` again from the present.
---
--- ```lua
--- tocha.cuda.reset_peak_memory_stats()
--- tocha.cuda.max_memory_allocated() >= tocha.cuda.memory_allocated() --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
function cuda.reset_peak_memory_stats(device, options) end

--- The bytes taken from the driver: those in tensors, and those cached for reuse.
---
--- ```lua
--- tocha.cuda.memory_reserved() >= tocha.cuda.memory_allocated() --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return integer
function cuda.memory_reserved(device, options) end

--- The peak of `memory_reserved`.
---
--- ```lua
--- tocha.cuda.max_memory_reserved() >= tocha.cuda.memory_reserved() --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return integer
function cuda.max_memory_reserved(device, options) end

--- The allocator's figures, under PyTorch's keys: `allocated_bytes.all.current` and `.peak`,
--- `reserved_bytes.all.current` and `.peak`, `segment.all.current`, and the counts of calls to the driver,
--- `num_device_alloc` and `num_device_free`.
---
--- ```lua
--- tocha.cuda.memory_stats()["reserved_bytes.all.current"] == tocha.cuda.memory_reserved() --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return table<string, integer>
function cuda.memory_stats(device, options) end

--- The GPU's free and total bytes, as the driver sees them.
---
--- ```lua
--- local free, total = tocha.cuda.mem_get_info("cuda:0")
--- free <= total --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return integer free
---@return integer total
function cuda.mem_get_info(device, options) end

--- Gives cached memory back to the driver, on every GPU.
---
--- ```lua
--- local before = tocha.cuda.memory_reserved()
--- tocha.cuda.empty_cache()
--- tocha.cuda.memory_reserved() <= before --> true
--- ```
function cuda.empty_cache() end

--- Gives a function with the results of `fn` and its effects on tensors, which after two calls replays a CUDA graph in
--- place of running `fn`. Lua values are frozen, so pass what varies as a tensor. See [CUDA graphs](topics/graphs.md).
---
--- ```lua
--- local total = tocha.zeros(2, {device = "cuda"})
--- local add = tocha.cuda.graphed(function(x) return total:add_(x):sum() end)
--- for _ = 1, 3 do add(tocha.ones(2, {device = "cuda"})) end
--- total:cpu() --> tensor({3.0, 3.0})
--- ```
---@generic F: function
---@param fn F
---@return F
function cuda.graphed(fn) end

--- Compiles CUDA C++ and gives a function that launches the `__global__` function `name`. That takes
--- `{grid =, block =, shared_mem =}`, then a contiguous tensor for each pointer and a number for each number, and checks
--- them against the kernel's parameters. See [Custom kernels](topics/custom-kernels.md).
---
--- ```lua
--- local twice = tocha.cuda.kernel("__global__ void twice(float *x) { x[threadIdx.x] *= 2; }", "twice")
--- local x = tensor({1.0, 2.0}, {device = "cuda"})
--- twice({grid = 1, block = #x}, x)
--- x:cpu() --> tensor({2.0, 4.0})
--- ```
---@param source string
---@param name string
---@return fun(shape: {grid: tocha.Sizes, block: tocha.Sizes, shared_mem?: integer}, ...: tocha.Operand)
function cuda.kernel(source, name) end

--- PyTorch 0.3's constructors, as `tocha.FloatTensor`, on the current GPU.
---
--- ```lua
--- tocha.cuda.FloatTensor(2).device == "cuda:0" --> true
--- ```
---@param ... integer|table
---@return tocha.Tensor
function cuda.FloatTensor(...) end
cuda.DoubleTensor = cuda.FloatTensor
cuda.HalfTensor = cuda.FloatTensor
cuda.LongTensor = cuda.FloatTensor
cuda.IntTensor = cuda.FloatTensor
cuda.ByteTensor = cuda.FloatTensor
