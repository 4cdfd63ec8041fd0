---@meta
-- # Derivatives of functions
-- `inputs` is a tensor, or a sequence of them that `func` takes as its arguments. `func` gives a tensor, several, or a
-- sequence of them. A result has a level of tables for the outputs if they are several, and in it one for the inputs. It
-- can be differentiated if `create_graph` is set. What does not depend on an input has a derivative of 0, or with `strict`
-- is an error. `vectorize` and the strategies change nothing.

---@class tocha.autograd.functional
local derivatives = {}

--- The Jacobian: the derivative of each element of the output for each of the input, with the output's dimensions
--- first. It takes one backward pass for each element of the output.
---
--- ```lua
--- tocha.autograd.functional.jacobian(tocha.square, tensor{1.0, 2}) --> tensor({{2.0, 0.0}, {0.0, 4.0}})
--- ```
---@param func function|table
---@param inputs tocha.Tensor|tocha.Tensor[]
---@param create_graph? boolean
---@param strict? boolean
---@param vectorize? boolean
---@param strategy? string
---@param options? {create_graph?: boolean, strict?: boolean, vectorize?: boolean, strategy?: string}
---@return tocha.Tensor|table
function derivatives.jacobian(func, inputs, create_graph, strict, vectorize, strategy, options) end

--- The Hessian: the second derivatives of a function that gives one number.
---
--- ```lua
--- tocha.autograd.functional.hessian(tocha.prod, tensor{1.0, 2}) --> tensor({{0.0, 1.0}, {1.0, 0.0}})
--- ```
---@param func function|table
---@param inputs tocha.Tensor|tocha.Tensor[]
---@param create_graph? boolean
---@param strict? boolean
---@param vectorize? boolean
---@param outer_jacobian_strategy? string
---@param options? {create_graph?: boolean, strict?: boolean, vectorize?: boolean, outer_jacobian_strategy?: string}
---@return tocha.Tensor|table
function derivatives.hessian(func, inputs, create_graph, strict, vectorize, outer_jacobian_strategy, options) end

--- The function's value, and a product with `v` that builds no matrix: vector-Jacobian, Jacobian-vector, Hessian-vector
--- or vector-Hessian. `v` is shaped like the outputs for `vjp`, and like the inputs for the others. It is 1 if it is
--- left out, which only one element may be.
---
--- ```lua
--- tocha.autograd.functional.jvp(tocha.square, tensor{1.0, 2}, tensor{1.0, 10}) --> tensor({1.0, 4.0}), tensor({2.0, 40.0})
--- ```
---@param func function|table
---@param inputs tocha.Tensor|tocha.Tensor[]
---@param v? tocha.Tensor|tocha.Tensor[]
---@param create_graph? boolean
---@param strict? boolean
---@param options? {v?: tocha.Tensor|tocha.Tensor[], create_graph?: boolean, strict?: boolean}
---@return tocha.Tensor|table value
---@return tocha.Tensor|table product
function derivatives.vjp(func, inputs, v, create_graph, strict, options) end
derivatives.jvp = derivatives.vjp
derivatives.hvp = derivatives.vjp
derivatives.vhp = derivatives.vjp
