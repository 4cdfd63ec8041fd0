---@meta
-- # Hooks and custom gradients
-- Hooks and the bodies of an `autograd.Function` cannot yield.

---@class tocha.Operations
local operations = {}

---@class tocha.autograd
---@field functional tocha.autograd.functional
local autograd = {}

---@class tocha.utils
local utilities = {}

--- A gradient hook: calls `fn(gradient)` whenever the tensor's gradient is computed; a tensor that it returns replaces
--- the gradient. The result's `remove` method ends that.
---
--- ```lua
--- local x = tensor({1.0}, {requires_grad = true})
--- x:register_hook(function(g) return g * 10 end)
--- x:sum():backward()
--- x.grad --> tensor({10.0})
--- ```
---@param input tocha.Tensor
---@param fn function
---@return table
function operations.register_hook(input, fn) end

--- An operation with a custom gradient, from `{forward =, backward =}`, called directly or through `.apply`. `backward`
--- gets a gradient for each result and returns one, or nil, for each argument. `ctx` has `save_for_backward`,
--- `saved_tensors`, `needs_input_grad` and `mark_non_differentiable`, and takes fields of your own.
---
--- ```lua
--- local reverse = tocha.autograd.Function{
---   forward = function(ctx, x) return x end,
---   backward = function(ctx, g) return -g end,
--- }
--- local x = tensor({1.0}, {requires_grad = true})
--- reverse(x):backward()
--- x.grad --> tensor({-1.0})
--- ```
---@param options? {forward: function, backward: function}
---@return function|table
function autograd.Function(options) end

--- Compares the gradient for each input that requires one with central finite differences, and raises where they
--- differ. Use float64.
---
--- ```lua
--- tocha.autograd.gradcheck(tocha.sin, {tocha.randn(3):double():requires_grad_()}) --> true
--- ```
---@param fn function|table
---@param inputs tocha.Tensor|table
---@param eps? number
---@param atol? number
---@param rtol? number
---@param raise_exception? boolean
---@param options? {eps?: number, atol?: number, rtol?: number, raise_exception?: boolean}
---@return boolean
---@return string? reason
function autograd.gradcheck(fn, inputs, eps, atol, rtol, raise_exception, options) end

--- Activation checkpointing (gradient checkpointing): gives `fn(...)`, but keeps only the arguments for the backward
--- pass, which calls `fn` again with the same random numbers and autocast. That saves memory, for the time of a second
--- forward pass. A last table may have PyTorch's `preserve_rng_state` and `use_reentrant`; the second changes nothing.
---
--- ```lua
--- local layer = tocha.nn.Linear(1, 1)
--- tocha.utils.checkpoint(layer, tensor{3.0}):backward()
--- layer.weight.grad --> tensor({{3.0}})
--- ```
---@param fn function|table
---@param ... any
---@return any ...
function utilities.checkpoint(fn, ...) end
