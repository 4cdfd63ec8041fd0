---@meta
-- # Gradients

---@class tocha.Operations
local operations = {}

---@class tocha.autograd
local autograd = {}

---@class tocha
local tocha = {}

--- Backpropagation: adds the tensor's gradient to `.grad` of every leaf that it was made from. One with several
--- elements needs a `gradient` of its own shape. Saved tensors are freed unless `retain_graph` is set.
---
--- ```lua
--- local x = tensor({3.0}, {requires_grad = true})
--- local y = x * x
--- y:backward()
--- x.grad --> tensor({6.0})
--- ```
---@param input tocha.Tensor
---@param gradient? tocha.Tensor
---@param retain_graph? boolean
---@param create_graph? boolean
---@param options? {gradient?: tocha.Tensor, retain_graph?: boolean, create_graph?: boolean}
function operations.backward(input, gradient, retain_graph, create_graph, options) end

--- The gradient (derivative) of the outputs with respect to each input, with no `.grad` changed. With `create_graph`
--- they can be differentiated again.
---
--- ```lua
--- local x = tensor({2.0}, {requires_grad = true})
--- local slope = tocha.autograd.grad(x ^ 3, {x}, {create_graph = true})[1]
--- slope:item(), tocha.autograd.grad(slope, {x})[1]:item() --> 12.0, 12.0
--- ```
---@param outputs tocha.Tensor|tocha.Tensor[]
---@param inputs tocha.Tensor|tocha.Tensor[]
---@param grad_outputs? tocha.Tensor|tocha.Tensor[]
---@param retain_graph? boolean
---@param create_graph? boolean
---@param options? {grad_outputs?: tocha.Tensor|tocha.Tensor[], retain_graph?: boolean, create_graph?: boolean, allow_unused?: boolean}
---@return tocha.Tensor[]
function autograd.grad(outputs, inputs, grad_outputs, retain_graph, create_graph, options) end

--- The same elements, detached from the autograd graph: no gradient flows through the result.
---
--- ```lua
--- tensor({1.0}, {requires_grad = true}):detach().requires_grad --> false
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.detach(input) end

--- Switches gradients on (the default) or off for a leaf tensor.
---
--- ```lua
--- tocha.ones(1):requires_grad_().requires_grad --> true
--- ```
---@param input tocha.Tensor
---@param requires_grad? boolean
---@param options? {requires_grad?: boolean}
---@return tocha.Tensor
function operations.requires_grad_(input, requires_grad, options) end

--- Makes `backward` fill `.grad` of a tensor that is not a leaf.
---
--- ```lua
--- local y = tensor({1.0}, {requires_grad = true}) * 2
--- y:retain_grad()
--- y:mul(5):backward()
--- y.grad --> tensor({5.0})
--- ```
---@param input tocha.Tensor
function operations.retain_grad(input) end

--- Stops recording gradients: for the call of `fn`, whose results it returns, or else until the guard that it returns
--- is closed.
---
--- ```lua
--- tocha.no_grad(tocha.is_grad_enabled) --> false
--- ```
---@param fn? function
---@param ... any
---@return tocha.Guard|any
function tocha.no_grad(fn, ...) end
tocha.inference_mode = tocha.no_grad

--- Records gradients again, in either of `no_grad`'s forms.
---
--- ```lua
--- local _ <close> = tocha.no_grad()
--- tocha.enable_grad(tocha.is_grad_enabled) --> true
--- ```
---@param fn? function
---@param ... any
---@return tocha.Guard|any
function tocha.enable_grad(fn, ...) end

--- `enable_grad` or `no_grad`, by a flag. It takes effect at once, and lasts if its guard is never closed.
---
--- ```lua
--- local _ <close> = tocha.set_grad_enabled(false)
--- tocha.is_grad_enabled() --> false
--- ```
---@param mode boolean
---@param fn? function
---@param ... any
---@return tocha.Guard|any
function tocha.set_grad_enabled(mode, fn, ...) end

--- Whether gradients are being recorded.
---
--- ```lua
--- tocha.is_grad_enabled() --> true
--- ```
---@return boolean
function tocha.is_grad_enabled() end

--- PyTorch 0.3's spelling for a leaf that shares a tensor's elements.
---
--- ```lua
--- tocha.autograd.Variable(tensor{1.5}, {requires_grad = true}) --> tensor({1.5000}, {requires_grad = true})
--- ```
---@param data tocha.Tensor
---@param requires_grad? boolean
---@param options? {requires_grad?: boolean}
---@return tocha.Tensor
function autograd.Variable(data, requires_grad, options) end
