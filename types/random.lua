---@meta
-- # Random numbers
-- A seed gives the same numbers on the CPU and on a GPU (normal variates to rounding), with any number of threads. Each
-- function draws from the Lua state's default generator, unless it is given a `generator`. A call that fails draws
-- nothing.

---@class tocha
local tocha = {}

---@class tocha.Operations
local operations = {}

---@class tocha.Generator
local Generator = {}

--- Seeds the Lua state's random number generator, which serves every device, to make a run reproducible. Until then it
--- has a seed from the clock.
---
--- ```lua
--- tocha.manual_seed(7)
--- tocha.rand(3) == tocha.rand(3, {generator = tocha.Generator(7)}) --> true
--- ```
---@param seed integer
function tocha.manual_seed(seed) end

--- Random numbers from the uniform distribution on [0, 1).
---
--- ```lua
--- tocha.rand(2, 3):lt(1):all() --> true
--- ```
---@param size tocha.Sizes
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function tocha.rand(size, options) end

--- Random numbers from the standard normal (Gaussian) distribution: mean 0 and standard deviation 1.
---
--- ```lua
--- tocha.randn(2, 3).shape --> {2, 3}
--- ```
---@param size tocha.Sizes
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function tocha.randn(size, options) end

--- Uniform random integers from `low` up to but not including `high`. Without `low` they start at 0:
--- `randint(high, size)`.
---
--- ```lua
--- tocha.randint(4, 5, {2}) --> tensor({4, 4})
--- ```
---@param low integer
---@param high integer|integer[]
---@param size? integer[]
---@param options? {size?: integer[], low?: integer, high?: integer, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function tocha.randint(low, high, size, options) end

--- `rand`, with the input's shape, dtype and device.
---
--- ```lua
--- tocha.zeros(2):rand_like().shape --> {2}
--- ```
---@param input tocha.Tensor
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.rand_like(input, options) end

--- `randn`, with the input's shape, dtype and device.
---
--- ```lua
--- tocha.zeros(2):randn_like().shape --> {2}
--- ```
---@param input tocha.Tensor
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.randn_like(input, options) end

--- `randint`, with the input's shape, dtype and device.
---
--- ```lua
--- tensor{0, 0}:randint_like(4, 5) --> tensor({4, 4})
--- ```
---@param input tocha.Tensor
---@param low? integer
---@param high? integer
---@param options? {low?: integer, high?: integer, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.randint_like(input, low, high, options) end

--- A random permutation: the positions 1 to `n`, shuffled.
---
--- ```lua
--- (tocha.randperm(3):sort()) --> tensor({1, 2, 3})
--- ```
---@param n integer
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function tocha.randperm(n, options) end

--- Fills floats with values uniform in [`from`, `to`), by default [0, 1).
---
--- ```lua
--- tocha.empty(9):uniform_(2, 3):ge(2):all() --> true
--- ```
---@param input tocha.Tensor
---@param from? number
---@param to? number
---@param options? {from?: number, to?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.uniform_(input, from, to, options) end

--- Fills floats with normal values, by default of mean 0 and standard deviation 1.
---
--- ```lua
--- tocha.empty(2):normal_(5, 0) --> tensor({5.0, 5.0})
--- ```
---@param input tocha.Tensor
---@param mean? number
---@param std? number
---@param options? {mean?: number, std?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.normal_(input, mean, std, options) end

--- Fills floats with values of the exponential distribution of rate `lambd` (1), whose mean is `1 / lambd`.
---
--- ```lua
--- tocha.empty(9):exponential_(2):gt(0):all() --> true
--- ```
---@param input tocha.Tensor
---@param lambd? number
---@param options? {lambd?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.exponential_(input, lambd, options) end

--- Fills with the integers of `randint`: `random_(to)` draws from 0 up to but not including `to`, and
--- `random_(from, to)` from `from`. So labels of `n` classes are `random_(1, n + 1)`.
---
--- ```lua
--- tocha.empty(2):random_(3, 4) --> tensor({3.0, 3.0})
--- ```
---@param input tocha.Tensor
---@param from? integer
---@param to? integer
---@param options? {from?: integer, to?: integer, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.random_(input, from, to, options) end

--- Samples the Bernoulli distribution: ones with probability `p`, and otherwise zeros, in the input's shape and dtype.
--- Without `p`, `bernoulli` takes the input as the probabilities, and `bernoulli_` takes 0.5. Checking probabilities
--- that are on a GPU waits for it.
---
--- ```lua
--- tensor{0.0, 1.0}:bernoulli() --> tensor({0.0, 1.0})
--- ```
---@param input tocha.Tensor
---@param p? tocha.Operand
---@param options? {p?: tocha.Operand, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.bernoulli(input, p, options) end
operations.bernoulli_ = operations.bernoulli

--- Samples a categorical distribution: positions drawn in proportion to a vector of weights, or to each row of a
--- matrix. A weight of 0 is never drawn. It is an error if a weight is negative or not finite, or too few are above 0;
--- checking that waits for a GPU.
---
--- ```lua
--- tensor{0.0, 2.0, 0.0}:multinomial(3, true) --> tensor({2, 2, 2})
--- ```
---@param input tocha.Tensor
---@param num_samples integer
---@param replacement? boolean
---@param options? {replacement?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function operations.multinomial(input, num_samples, replacement, options) end

--- The state of the default random number generator, as a uint8 vector on the CPU that a checkpoint can hold. It
--- carries a version.
---
--- ```lua
--- tocha.get_rng_state().dtype --> uint8
--- ```
---@return tocha.Tensor
function tocha.get_rng_state() end

--- Restores a state that `get_rng_state` or `get_state` gave, on any device. Anything else is an error.
---
--- ```lua
--- local state = tocha.get_rng_state()
--- local first = tocha.rand(3)
--- tocha.set_rng_state(state)
--- tocha.rand(3) == first --> true
--- ```
---@param new_state tocha.Tensor
function tocha.set_rng_state(new_state) end

--- A separate random number generator, for any device. Those made without a seed all have the same one.
---
--- ```lua
--- tocha.randperm(5, {generator = tocha.Generator(1)}) == tocha.randperm(5) --> true
--- ```
---@param seed? integer
---@param options? {seed?: integer}
---@return tocha.Generator
function tocha.Generator(seed, options) end

--- Seeds the generator again, and returns it.
---
--- ```lua
--- tocha.Generator(1):manual_seed(2):initial_seed() --> 2
--- ```
---@param seed integer
---@return tocha.Generator
function Generator:manual_seed(seed) end

--- The seed that the generator started from.
---
--- ```lua
--- tocha.Generator(5):initial_seed() --> 5
--- ```
---@return integer
function Generator:initial_seed() end

--- `get_rng_state`, for this generator.
---
--- ```lua
--- tocha.Generator(1):get_state() == tocha.get_rng_state() --> true
--- ```
---@return tocha.Tensor
function Generator:get_state() end

--- `set_rng_state`, for this generator, which it returns.
---
--- ```lua
--- tocha.Generator():set_state(tocha.get_rng_state()):initial_seed() --> 1
--- ```
---@param new_state tocha.Tensor
---@return tocha.Generator
function Generator:set_state(new_state) end

--- Samples normal (Gaussian) distributions. Tensors of means and standard deviations (1) broadcast together, and get a
--- gradient of 0; two numbers need a `size`.
---
--- ```lua
--- tocha.normal(tensor{1.0, 2.0}, 0) --> tensor({1.0, 2.0})
--- tocha.normal(0, 1, {2, 3}).shape --> {2, 3}
--- ```
---@param mean tocha.Operand
---@param std? tocha.Operand
---@param size? tocha.Sizes
---@param options? {std?: tocha.Operand, size?: tocha.Sizes, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, generator?: tocha.Generator}
---@return tocha.Tensor
function tocha.normal(mean, std, size, options) end

--- Samples Poisson distributions: a count for each rate, in the input's dtype.
---
--- ```lua
--- tocha.poisson(tensor{0.0, 0.0}) --> tensor({0.0, 0.0})
--- ```
---@param input tocha.Tensor
---@param generator? tocha.Generator
---@param options? {generator?: tocha.Generator}
---@return tocha.Tensor
function tocha.poisson(input, generator, options) end

--- The seed that the Lua state's generator was last given.
---
--- ```lua
--- tocha.manual_seed(7)
--- tocha.initial_seed() --> 7
--- ```
---@return integer
function tocha.initial_seed() end
