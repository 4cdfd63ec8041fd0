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
---@field rnn tocha.nn.utils.rnn
local utils = {}

---@class tocha.nn.utils.rnn
local rnn = {}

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

--- Modules by name, in a fixed order: sorted if given as `{a = x, b = y}`, as they stand if given as `{{"b", y}, {"a",
--- x}}`, and then as they are assigned. It has `#`, `pairs`, `keys`, `values`, `items`, `update`, `pop` and `clear`. A
--- `ParameterDict` holds parameters in the same way, and makes them of plain tensors.
---
--- ```lua
--- tocha.nn.ModuleDict{value = tocha.nn.Linear(4, 1), policy = tocha.nn.Linear(4, 2)}:keys() --> {"policy", "value"}
--- ```
---@param items? table
---@return tocha.Module
function nn.ModuleDict(items) end
nn.ParameterDict = nn.ModuleDict

--- A sequence of parameters, used as a `ModuleList` is. It makes parameters of plain tensors.
---
--- ```lua
--- tocha.nn.ParameterList{tocha.ones(2)}[1].requires_grad --> true
--- ```
---@param ... tocha.Tensor|tocha.Tensor[]
---@return tocha.Module
function nn.ParameterList(...) end

--- `module[name] = nn.Buffer(tensor, persistent)`, as PyTorch writes it.
---
--- ```lua
--- local module = tocha.nn.Module()
--- module:register_buffer("mask", tocha.ones(2))
--- #module:buffers() --> 1
--- ```
---@param name string
---@param tensor tocha.Tensor|nil
---@param persistent? boolean
---@param options? {persistent?: boolean}
function Module:register_buffer(name, tensor, persistent, options) end

--- `module[name] = param`, as PyTorch writes it.
---
--- ```lua
--- local module = tocha.nn.Module()
--- module:register_parameter("scale", tocha.nn.Parameter(tocha.ones(2)))
--- module:state_dict() --> {scale = float32 {2}}
--- ```
---@param name string
---@param param tocha.Tensor|nil
function Module:register_parameter(name, param) end

--- Adds a child by name. In a `Sequential` or a `ModuleList` it takes the next position, and keeps the name in
--- `state_dict`.
---
--- ```lua
--- local model = tocha.nn.Sequential()
--- model:add_module("act", tocha.nn.ReLU())
--- #model, model[1] == model.act --> 1, true
--- ```
---@param name string
---@param module tocha.Module|nil
function Module:add_module(name, module) end

--- The module that has a name such as `"layers.0.fc"`. As in `state_dict`, the numbers count from 0.
---
--- ```lua
--- tocha.nn.Sequential(tocha.nn.Linear(2, 3)):get_submodule("0").out_features --> 3
--- ```
---@param target string
---@return tocha.Module
function Module:get_submodule(target) end

--- Replaces the module that has such a name. Unless `strict` is set, it may also add a child to one that exists.
---
--- ```lua
--- local model = tocha.nn.Sequential(tocha.nn.Linear(2, 3))
--- model:set_submodule("0", tocha.nn.ReLU())
--- model:children() --> {ReLU}
--- ```
---@param target string
---@param module tocha.Module
---@param strict? boolean
---@param options? {strict?: boolean}
function Module:set_submodule(target, module, strict, options) end

--- Calls `hook(module, args, output...)` after each call of the module, as for reading its activations. `args` is a
--- sequence, and what the hook returns replaces the outputs. The handle's `remove` method ends that, and so does
--- closing it.
---
--- ```lua
--- local layer = tocha.nn.ReLU()
--- layer:register_forward_hook(function(_, _, output) return output * 10 end)
--- layer(tensor{-1, 2}) --> tensor({0, 20})
--- ```
---@param hook function
---@param prepend? boolean
---@param options? {prepend?: boolean}
---@return table handle
function Module:register_forward_hook(hook, prepend, options) end

--- Calls `hook(module, args)` before each call of the module. What it returns, as values or as a sequence, replaces the
--- arguments. A last table of options stays if it returns fewer.
---
--- ```lua
--- local layer = tocha.nn.ReLU()
--- layer:register_forward_pre_hook(function(_, args) return -args[1] end)
--- layer(tensor{-1, 2}) --> tensor({1, 0})
--- ```
---@param hook function
---@param prepend? boolean
---@param options? {prepend?: boolean}
---@return table handle
function Module:register_forward_pre_hook(hook, prepend, options) end

--- Calls `hook(module, grad_input, grad_output)` in the backward pass. Those have the gradient of each argument and of
--- each output, or nil. A sequence that it returns replaces `grad_input`.
---
--- ```lua
--- local layer, x = tocha.nn.ReLU(), tensor({2.0}, {requires_grad = true})
--- layer:register_full_backward_hook(function(_, grad_input) return {-grad_input[1]} end)
--- layer(x):backward()
--- x.grad --> tensor({-1.0})
--- ```
---@param hook function
---@param prepend? boolean
---@param options? {prepend?: boolean}
---@return table handle
function Module:register_full_backward_hook(hook, prepend, options) end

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

--- The elements of all the parameters, as one new vector.
---
--- ```lua
--- tocha.nn.utils.parameters_to_vector(tocha.nn.Linear(2, 3):parameters()).shape --> {9}
--- ```
---@param parameters tocha.Tensor[]
---@return tocha.Tensor
function utils.parameters_to_vector(parameters) end

--- Copies the elements of such a vector into the parameters.
---
--- ```lua
--- local layer = tocha.nn.Linear(1, 1)
--- tocha.nn.utils.vector_to_parameters(tensor{2.0, 3}, layer:parameters())
--- layer.bias:item() --> 3.0
--- ```
---@param vec tocha.Tensor
---@param parameters tocha.Tensor[]
function utils.vector_to_parameters(vec, parameters) end

--- Makes a batch of sequences of different lengths, `{longest, batch, ...}` unless `batch_first`, by padding each with
--- `padding_value` (0) on the `"right"` or the `"left"`.
---
--- ```lua
--- tocha.nn.utils.rnn.pad_sequence({tensor{1, 2}, tensor{3}}, true) --> tensor({{1, 2}, {3, 0}})
--- ```
---@param sequences tocha.Tensor[]
---@param batch_first? boolean
---@param padding_value? number
---@param padding_side? string
---@param options? {batch_first?: boolean, padding_value?: number, padding_side?: string}
---@return tocha.Tensor
function rnn.pad_sequence(sequences, batch_first, padding_value, padding_side, options) end

--- Quantizes the weights of a module's linear and embedding layers to `bits` (8) or 4 bits, in place, and returns the
--- module. Each `group_size` (32) neighbouring weights of a row share a scale. See
--- [Quantization](topics/pretrained.md#quantization).
---
--- ```lua
--- tocha.nn.quantize(tocha.nn.Linear(64, 16), {bits = 4}).weight_int4.shape --> {1, 2, 72}
--- ```
---@param module tocha.Module
---@param options? {bits?: integer, group_size?: integer}
---@return tocha.Module
function nn.quantize(module, options) end
