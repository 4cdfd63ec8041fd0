---@meta
-- # Settings
-- These hold for one Lua state.

---@class tocha
local tocha = {}

--- Checks a device's name and gives its canonical form, without touching a GPU.
---
--- ```lua
--- tocha.device("cpu:0") --> cpu
--- ```
---@param type tocha.Device
---@param index? integer
---@param options? {index?: integer}
---@return tocha.Device
function tocha.device(type, index, options) end

--- Sets where factories make their tensors.
---
--- ```lua
--- tocha.set_default_device("cpu")
--- tocha.ones(1).device --> cpu
--- ```
---@param device tocha.Device
function tocha.set_default_device(device) end

--- Where factories make their tensors.
---
--- ```lua
--- tocha.get_default_device() --> cpu
--- ```
---@return tocha.Device
function tocha.get_default_device() end

--- Sets the float dtype that factories and Lua floats give.
---
--- ```lua
--- tocha.set_default_dtype("float64")
--- tensor{0.1}.dtype --> float64
--- tocha.set_default_dtype("float32")
--- ```
---@param d tocha.Dtype
function tocha.set_default_dtype(d) end

--- The float dtype that factories and Lua floats give.
---
--- ```lua
--- tocha.get_default_dtype() --> float32
--- ```
---@return tocha.Dtype
function tocha.get_default_dtype() end

--- Says how exact products and convolutions of float32 must be on a GPU. Anything but `"highest"`, which is the default,
--- lets tensor cores round the factors to TF32's 10 bits of fraction. The CPU is always exact.
---
--- ```lua
--- tocha.set_float32_matmul_precision("high")
--- tocha.get_float32_matmul_precision() --> high
--- tocha.set_float32_matmul_precision("highest")
--- ```
---@param precision "highest"|"high"|"medium"
function tocha.set_float32_matmul_precision(precision) end

--- What `set_float32_matmul_precision` last set.
---
--- ```lua
--- tocha.get_float32_matmul_precision() --> highest
--- ```
---@return "highest"|"high"|"medium"
function tocha.get_float32_matmul_precision() end

--- With `true`, every operation gives the same bits on every run, or raises an error that names it. Some are slower.
--- See [Repeating a run](topics/determinism.md).
---
--- ```lua
--- tocha.use_deterministic_algorithms(true)
--- tocha.are_deterministic_algorithms_enabled() --> true
--- tocha.use_deterministic_algorithms(false)
--- ```
---@param mode boolean
function tocha.use_deterministic_algorithms(mode) end

--- What `use_deterministic_algorithms` last set.
---
--- ```lua
--- tocha.are_deterministic_algorithms_enabled() --> false
--- ```
---@return boolean
function tocha.are_deterministic_algorithms_enabled() end

--- Sets the number of threads for work on the CPU, from 1 to 1,024.
---
--- ```lua
--- local before = tocha.get_num_threads()
--- tocha.set_num_threads(1)
--- tocha.get_num_threads() --> 1
--- tocha.set_num_threads(before)
--- ```
---@param count integer
function tocha.set_num_threads(count) end

--- The number of threads for work on the CPU. It starts as `OMP_NUM_THREADS`, else as the number of cores or a
--- container's CPU quota, and is lower once the system has refused some.
---
--- ```lua
--- tocha.get_num_threads() >= 1 --> true
--- ```
---@return integer
function tocha.get_num_threads() end

--- The bytes in live tensors on the CPU, for the whole process.
---
--- ```lua
--- local x = tocha.zeros(1000)
--- tocha.memory_allocated() >= 4 * #x --> true
--- ```
---@return integer
function tocha.memory_allocated() end

--- Collects dead tensors, and gives the host's cached blocks back to the system. For a GPU's, see `cuda.empty_cache`.
---
--- ```lua
--- local before = tocha.memory_allocated()
--- tocha.zeros(1 << 20)
--- tocha.empty_cache()
--- tocha.memory_allocated() <= before --> true
--- ```
function tocha.empty_cache() end

--- What a bug report needs, in a table that prints: the version, vector instructions, threads, BLAS, oneDNN, the
--- version and path of each CUDA library, each GPU or why there is none, the machine, the build, and the environment
--- variables that bear on tocha.
---
--- ```lua
--- tocha.info().version == tocha.__version__ --> true
--- ```
---@return table
function tocha.info() end

--- Prints a function's signature, summary, formula and example, as the reference has them. It takes the function or its
--- name, such as `"matmul"` or `"nn.Linear"`, or a topic, such as `"indexing"`. A part of a name lists the names that
--- have it, other words are searched for in the descriptions, and a misspelt name gets suggestions. With no argument it
--- lists the topics.
---
--- ```lua
--- pcall(tocha.help, tocha.neg) --> true
--- ```
---@param subject? function|table|string|tocha.Tensor
function tocha.help(subject) end
