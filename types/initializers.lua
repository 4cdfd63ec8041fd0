---@meta
-- # Initialization
-- Each function that ends in `_` fills a tensor in place, records nothing for autograd, and returns the tensor. A weight's
-- fan-in is its size without the first dimension, and its fan-out its size without the second.

---@class tocha.nn.init
local init = {}

--- Fills with zeros, or with ones.
---
--- ```lua
--- tocha.nn.init.ones_(tocha.empty(2)) --> tensor({1.0, 1.0})
--- ```
---@param t tocha.Tensor
---@return tocha.Tensor
function init.zeros_(t) end
init.ones_ = init.zeros_

--- Fills with the constant `val`.
---
--- ```lua
--- tocha.nn.init.constant_(tocha.empty(2), 3) --> tensor({3.0, 3.0})
--- ```
---@param t tocha.Tensor
---@param val number
---@param options? {val?: number}
---@return tocha.Tensor
function init.constant_(t, val, options) end

--- Draws from the uniform distribution from `a` to `b`, by default 0 and 1.
---
--- ```lua
--- tocha.nn.init.uniform_(tocha.empty(99), 2, 3):ge(2):all() --> true
--- ```
---@param t tocha.Tensor
---@param a? number
---@param b? number
---@param generator? tocha.Generator
---@param options? {a?: number, b?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function init.uniform_(t, a, b, generator, options) end

--- Draws from the normal (Gaussian) distribution with this `mean` (0) and standard deviation `std` (1).
---
--- ```lua
--- tocha.nn.init.normal_(tocha.empty(9999), 5):mean():round() --> tensor(5.0)
--- ```
---@param t tocha.Tensor
---@param mean? number
---@param std? number
---@param generator? tocha.Generator
---@param options? {mean?: number, std?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function init.normal_(t, mean, std, generator, options) end

--- Xavier (Glorot) initialization, from a uniform or a normal distribution of mean 0. `gain` is 1 by default.
---
--- ```text
--- std = gain * sqrt(2 / (fan_in + fan_out))
--- bound = sqrt(3) * std    -- the uniform form draws from -bound to bound
--- ```
---
--- ```lua
--- tocha.nn.init.xavier_uniform_(tocha.empty(100, 100), 30):std():round() --> tensor(3.0)
--- ```
---@param t tocha.Tensor
---@param gain? number
---@param generator? tocha.Generator
---@param options? {gain?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function init.xavier_uniform_(t, gain, generator, options) end
init.xavier_normal_ = init.xavier_uniform_

--- Kaiming (He) initialization, from a uniform or a normal distribution of mean 0. `mode` picks the fan: "fan_in" (the
--- default) or "fan_out". The default nonlinearity is "leaky_relu" with a slope `a` of 0, which is ReLU.
---
--- ```text
--- std = calculate_gain(nonlinearity, a) / sqrt(fan)
--- bound = sqrt(3) * std    -- the uniform form draws from -bound to bound
--- ```
---
--- ```lua
--- tocha.nn.init.kaiming_normal_(tocha.empty(9999, 2)):std():round() --> tensor(1.0)
--- ```
---@param t tocha.Tensor
---@param a? number
---@param mode? string
---@param nonlinearity? string
---@param generator? tocha.Generator
---@param options? {a?: number, mode?: string, nonlinearity?: string, generator?: tocha.Generator}
---@return tocha.Tensor
function init.kaiming_uniform_(t, a, mode, nonlinearity, generator, options) end
init.kaiming_normal_ = init.kaiming_uniform_

--- The gain by which to scale the initial weights before a nonlinearity: `sqrt(2)` for "relu",
--- `sqrt(2 / (1 + param^2))` for "leaky_relu" of the slope `param` (0.01), 5/3 for "tanh", 3/4 for "selu", and 1 for
--- "linear", "sigmoid" and convolutions, such as "conv2d".
---
--- ```lua
--- tocha.nn.init.calculate_gain("selu") --> 0.75
--- ```
---@param nonlinearity string
---@param param? number
---@param options? {nonlinearity?: string, param?: number}
---@return number
function init.calculate_gain(nonlinearity, param, options) end

--- Draws from a truncated normal distribution: one of this `mean` (0) and standard deviation `std` (1), but only from
--- `a` to `b`. Those are values, by default -2 and 2, and not multiples of `std`.
---
--- ```lua
--- tocha.nn.init.trunc_normal_(tocha.empty(999)):abs():le(2):all() --> true
--- ```
---@param t tocha.Tensor
---@param mean? number
---@param std? number
---@param a? number
---@param b? number
---@param generator? tocha.Generator
---@param options? {mean?: number, std?: number, a?: number, b?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function init.trunc_normal_(t, mean, std, a, b, generator, options) end

--- Orthogonal initialization: orthogonal rows of length `gain` (1); or columns, if there are fewer of those. Dimensions
--- after the first count as one.
---
--- ```lua
--- tocha.nn.init.orthogonal_(tocha.empty(2, 5), 3):norm(2, 2):round() --> tensor({3.0, 3.0})
--- ```
---@param t tocha.Tensor
---@param gain? number
---@param generator? tocha.Generator
---@param options? {gain?: number, generator?: tocha.Generator}
---@return tocha.Tensor
function init.orthogonal_(t, gain, generator, options) end
