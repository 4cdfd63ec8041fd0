---@meta
-- # Modules
-- A module holds parameters, buffers and other modules in its fields, and is called like a function. `tocha.nn.Module` is
-- the class that all others extend, and a module's metatable is its class. [Training](guide/training.md) explains them.

---@class tocha.nn
local nn = {}

---@class tocha.Module
---@field training boolean
---@field [any] any
---@overload fun(...): ...
local Module = {}

---@class tocha.nn.utils
local utils = {}

--- The base class of layers and models. Called, it gives an empty module, whose field `training` is true.
---
--- ```lua
--- tocha.nn.Module().training --> true
--- ```
---@return tocha.Module
function nn.Module() end

--- Called on a class, gives a subclass. Calling that makes a module, and passes the arguments to its `init`.
---
--- ```lua
--- local Net = tocha.nn.Module:extend("Net")
--- getmetatable(Net()) == Net --> true
--- ```
---@param name string
---@return table
function Module:extend(name) end

--- The constructor: define it to set a new module's fields. It need not call its parent's, unless that sets fields too.
---
--- ```lua
--- local Net = tocha.nn.Module:extend("Net")
--- function Net:init(width) self.fc = tocha.nn.Linear(width, 1) end
--- Net(3).fc.weight.shape --> {1, 3}
--- ```
---@param ... any
function Module:init(...) end

--- The forward pass: define it to compute the module's output when it is called. It may yield.
---
--- ```lua
--- local Twice = tocha.nn.Module:extend("Twice")
--- function Twice:forward(x) return 2 * x end
--- Twice()(tensor{1, 2}) --> tensor({2, 4})
--- ```
---@param ... any
---@return any
function Module:forward(...) end

--- Define it to print a module's settings after its name.
---
--- ```lua
--- tocha.nn.Linear(2, 3):extra_repr() --> 2, 3
--- ```
---@return string
function Module:extra_repr() end

--- A trainable parameter: a leaf tensor that shares `data`'s elements, and that a module trains, moves and saves. Store
--- the result itself: what `:to` or any other operation makes of it is a plain tensor.
---
--- ```lua
--- tocha.nn.Parameter(tocha.ones(2)).requires_grad --> true
--- ```
---@param data tocha.Tensor
---@param requires_grad? boolean
---@param options? {requires_grad?: boolean}
---@return tocha.Tensor
function nn.Parameter(data, requires_grad, options) end

--- State that is not trained, such as a running mean: a tensor that shares `data`'s elements, and that a module moves
--- and, unless `persistent` is false, saves.
---
--- ```lua
--- local module = tocha.nn.Module()
--- module.total = tocha.nn.Buffer(tocha.ones(1))
--- module:state_dict().total --> tensor({1.0})
--- ```
---@param data tocha.Tensor
---@param persistent? boolean
---@param options? {persistent?: boolean}
---@return tocha.Tensor
function nn.Buffer(data, persistent, options) end

--- Passes its input through each module in turn. It is a sequence, with `#`, positions from 1 or from the end, and
--- `:append(module)`. A range, such as `model[{{1, 2}}]`, is another Sequential of the same modules.
---
--- ```lua
--- local model = tocha.nn.Sequential(tocha.nn.ReLU()):append(tocha.nn.Flatten(1))
--- #model, model(tensor{{-1, 2}}) --> 2, tensor({0, 2})
--- ```
---@param ... tocha.Module|tocha.Module[]
---@return tocha.Module
function nn.Sequential(...) end

--- A sequence like `Sequential`, with no `forward`.
---
--- ```lua
--- tocha.nn.ModuleList{tocha.nn.Linear(1, 2)}[-1].out_features --> 2
--- ```
---@param ... tocha.Module|tocha.Module[]
---@return tocha.Module
function nn.ModuleList(...) end

--- The parameters in the order of their fields, each once.
---
--- ```lua
--- #tocha.nn.Linear(2, 3):parameters() --> 2
--- ```
---@param recurse? boolean
---@param options? {recurse?: boolean}
---@return tocha.Tensor[]
function Module:parameters(recurse, options) end

--- The buffers, as `parameters` gives parameters.
---
--- ```lua
--- #tocha.nn.BatchNorm1d(3):buffers() --> 3
--- ```
---@param recurse? boolean
---@param options? {recurse?: boolean}
---@return tocha.Tensor[]
function Module:buffers(recurse, options) end

--- The direct submodules: those in its own fields.
---
--- ```lua
--- #tocha.nn.Sequential(tocha.nn.Sequential(tocha.nn.ReLU())):children() --> 1
--- ```
---@return tocha.Module[]
function Module:children() end

--- The module and all below it, each once.
---
--- ```lua
--- #tocha.nn.Sequential(tocha.nn.Sequential(tocha.nn.ReLU())):modules() --> 2
--- ```
---@return tocha.Module[]
function Module:modules() end

--- An iterator of each parameter's name in `state_dict`, and the parameter.
---
--- ```lua
--- (tocha.nn.Sequential(tocha.nn.Linear(2, 3)):named_parameters()()) --> 0.weight
--- ```
---@param recurse? boolean
---@param options? {recurse?: boolean}
---@return function
function Module:named_parameters(recurse, options) end

--- An iterator of each buffer's name, and the buffer.
---
--- ```lua
--- tocha.nn.BatchNorm1d(1):named_buffers()() --> running_mean, tensor({0.0})
--- ```
---@param recurse? boolean
---@param options? {recurse?: boolean}
---@return function
function Module:named_buffers(recurse, options) end

--- An iterator of each child's name, and the child.
---
--- ```lua
--- (tocha.nn.MultiheadAttention(2, 1):named_children()()) --> out_proj
--- ```
---@return function
function Module:named_children() end

--- An iterator of each module's name, and the module. The first is the module itself, whose name is empty.
---
--- ```lua
--- tocha.nn.ReLU():named_modules()() == "" --> true
--- ```
---@return function
function Module:named_modules() end

--- Calls `fn` on each module once, children before their parent.
---
--- ```lua
--- tocha.nn.Dropout():apply(function(module) module.p = 0.1 end).p --> 0.1
--- ```
---@param fn function
---@return tocha.Module
function Module:apply(fn) end

--- Training mode, or with false evaluation mode: sets `training` in every module, which dropout and batch normalization
--- obey.
---
--- ```lua
--- tocha.nn.Dropout():train(false).training --> false
--- ```
---@param mode? boolean
---@param options? {mode?: boolean}
---@return tocha.Module
function Module:train(mode, options) end

--- Evaluation mode, for inference: `train(false)`. It does not switch gradients off: that is `tocha.no_grad`.
---
--- ```lua
--- tocha.nn.Dropout():eval()(tocha.ones(2)) --> tensor({1.0, 1.0})
--- ```
---@return tocha.Module
function Module:eval() end

--- Drops the parameters' gradients, or with `set_to_none = false` fills them with zeros.
---
--- ```lua
--- local layer = tocha.nn.Linear(1, 1)
--- layer(tocha.ones(1)):backward()
--- layer:zero_grad(false)
--- layer.bias.grad --> tensor({0.0})
--- ```
---@param set_to_none? boolean
---@param options? {set_to_none?: boolean}
function Module:zero_grad(set_to_none, options) end

--- Freezes the parameters, with false, or unfreezes them.
---
--- ```lua
--- tocha.nn.Linear(1, 1):requires_grad_(false).weight.requires_grad --> false
--- ```
---@param requires_grad? boolean
---@param options? {requires_grad?: boolean}
---@return tocha.Module
function Module:requires_grad_(requires_grad, options) end

--- Moves or casts parameters, gradients and buffers in place, with any arguments of `t:to`. Only floating-point tensors
--- change dtype, and those that overlap in memory still do. Nothing changes when it fails.
---
--- ```lua
--- tocha.nn.Linear(1, 1):to("cpu", "float64").weight.dtype --> float64
--- ```
---@param ... any
---@return tocha.Module
function Module:to(...) end

--- Moves to a GPU, by default the current one.
---
--- ```lua
--- tocha.nn.Linear(1, 1):cuda().weight.device == "cuda:0" --> true
--- ```
---@param device? integer|tocha.Device
---@param options? {device?: integer|tocha.Device}
---@return tocha.Module
function Module:cuda(device, options) end

--- A deep copy, in which what was shared or tied is so again. Gradients and hooks are left behind. Functions, and tables
--- with a metatable that are not modules, are shared with the original.
---
--- ```lua
--- local layer = tocha.nn.Linear(1, 1)
--- local copy = layer:clone()
--- copy.weight == layer.weight, copy.weight:data_ptr() == layer.weight:data_ptr() --> true, false
--- ```
---@return tocha.Module
function Module:clone() end

--- Short for `to`, with that device or dtype.
---
--- ```lua
--- tocha.nn.Linear(1, 1):cpu():half().weight.dtype --> float16
--- ```
---@return tocha.Module
function Module:cpu() end
Module.float = Module.cpu
Module.double = Module.cpu
Module.half = Module.cpu
Module.bfloat16 = Module.cpu

--- The weights for a checkpoint: a flat table of parameters and buffers, with PyTorch's keys. Its tensors share the
--- module's memory.
---
--- ```lua
--- tocha.nn.Sequential(tocha.nn.Linear(2, 3)):state_dict()["0.weight"].shape --> {3, 2}
--- ```
---@return table<string, tocha.Tensor>
function Module:state_dict() end

--- Copies values into the module's tensors. Keys that do not match are an error, unless `strict` is false; tied
--- weights need only one of their keys. With `assign`, the module takes the state's tensors themselves, in their dtypes
--- and on their devices, and drops its gradients. Nothing changes when it fails.
---
--- ```lua
--- local layer = tocha.nn.Linear(1, 1)
--- layer:load_state_dict({bias = tensor{5}}, {strict = false})[1], layer.bias:item() --> weight, 5.0
--- ```
---@param state table<string, tocha.Tensor>
---@param strict? boolean
---@param assign? boolean
---@param options? {strict?: boolean, assign?: boolean}
---@return string[] missing_keys
---@return string[] unexpected_keys
function Module:load_state_dict(state, strict, assign, options) end

--- Gradient clipping: scales the gradients so that their norm, as one vector, is at most `max_norm`, and gives the norm
--- that they had. `norm_type` is 2 by default. It waits for a GPU only with `error_if_nonfinite`.
---
--- ```text
--- grad = grad * min(1, max_norm / (norm + 1e-6))
--- ```
---
--- ```lua
--- local x = tocha.zeros(2, {requires_grad = true})
--- x.grad = tensor{3.0, 4}
--- tocha.nn.utils.clip_grad_norm_(x, 1):item(), x.grad --> 5.0, tensor({0.6000, 0.8000})
--- ```
---@param parameters tocha.Tensor|tocha.Tensor[]
---@param max_norm number
---@param norm_type? number
---@param error_if_nonfinite? boolean
---@param foreach? boolean changes nothing
---@param options? {max_norm?: number, norm_type?: number, error_if_nonfinite?: boolean, foreach?: boolean}
---@return tocha.Tensor
function utils.clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite, foreach, options) end

--- Gradient clipping by value: clamps each element of the gradients to the range from `-clip_value` to `clip_value`.
---
--- ```lua
--- local x = tocha.zeros(2, {requires_grad = true})
--- x.grad = tensor{0.5, -4}
--- tocha.nn.utils.clip_grad_value_(x, 1)
--- x.grad --> tensor({0.5000, -1.0000})
--- ```
---@param parameters tocha.Tensor|tocha.Tensor[]
---@param clip_value number
---@param foreach? boolean changes nothing
---@param options? {clip_value?: number, foreach?: boolean}
function utils.clip_grad_value_(parameters, clip_value, foreach, options) end
