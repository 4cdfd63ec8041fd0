-- tocha.autograd.functional: derivatives of functions. Inputs are a tensor or a sequence of them, and outputs are a
-- tensor, several, or a sequence of them. A result has a level of tables for each that is no lone tensor.
local arguments = require "tocha.support.arguments"
local map = require "tocha.support.map"
local tocha = require("tocha.core").tocha

local fail, is_tensor = arguments.fail, tocha.is_tensor

local CREATE_GRAPH, STRICT = { "create_graph", arguments.FLAG, false }, { "strict", arguments.FLAG, false }

--- PyTorch's choices of a way are accepted, and change nothing.
local VECTORIZE = { "vectorize", arguments.FLAG, false }
local function strategy(name) return { name, arguments.one_of("reverse-mode", "forward-mode"), "reverse-mode" } end

local JACOBIAN = { CREATE_GRAPH, STRICT, VECTORIZE, strategy("strategy") }
local HESSIAN = { CREATE_GRAPH, STRICT, VECTORIZE, strategy("outer_jacobian_strategy") }
local PRODUCT = { { "v", arguments.ANY, optional = true }, CREATE_GRAPH, STRICT }

--- A sequence of tensors, which `is_lone` if it stands for one.
local function list_of(name, what, value)
  if is_tensor(value) then return { value, is_lone = true } end
  if type(value) ~= "table" or #value == 0 then
    fail(name, "%s must be a tensor or a sequence of them, not %s", what, arguments.describe(value))
  end
  return map(value, function(t, i) return arguments.check(name, ("%s[%d]"):format(what, i), arguments.TENSOR, t) end)
end

local function in_form_of(list, values) return list.is_lone and values[1] or values end

--- Calls the function. Gives its name and its options, with the `inputs` that it was given and its `outputs`.
local function evaluate(name, signature, fn, given, ...)
  local call = arguments.read(name, signature, ...)
  arguments.check(name, "func", arguments.FUNCTION, fn)
  call.name, call.inputs = name, list_of(name, "inputs", given)
  for i, t in ipairs(call.inputs) do
    local keeps_history = call.create_graph and t.requires_grad
    call.inputs[i] = keeps_history and t:clone() or arguments.call_as(name, t.requires_grad_, t:detach())
  end
  local results = { fn(table.unpack(call.inputs)) }
  call.outputs = list_of(name, "the function's result", #results > 1 and results or results[1])
  return call
end

--- The gradient of the outputs, weighted by `seeds`, for each input. It is 0 where they do not depend on that.
---@return table
local function pull_back(call, outputs, inputs, seeds, create_graph)
  local roots, weights = {}, {}
  for i, output in ipairs(outputs) do
    if output.requires_grad then
      roots[#roots + 1], weights[#roots + 1] = output, seeds[i]
    end
  end
  local options = { retain_graph = true, create_graph = create_graph, allow_unused = true }
  local gradients = roots[1] and arguments.call_as(call.name, tocha.autograd.grad, roots, inputs, weights, options)
    or {}
  return map(inputs, function(input, i)
    if call.strict and not gradients[i] then
      fail(call.name, "a result does not depend on input %d; without {strict = true} its derivative is 0", i)
    end
    return gradients[i] or tocha.zeros_like(input)
  end)
end

--- Pulling back is linear in the seeds, so its own gradient pushes vectors forward.
local function push_forward(call, outputs, vectors)
  local seeds = map(outputs, function(t) return tocha.zeros_like(t):requires_grad_() end)
  local pulled = pull_back(call, outputs, { table.unpack(call.inputs) }, seeds, true)
  return pull_back(call, pulled, seeds, vectors, call.create_graph)
end

--- The function's gradient, with its history.
local function slopes(call)
  local output = call.outputs[1]
  if not call.outputs.is_lone or output:numel() ~= 1 then
    fail(call.name, "the function must give one tensor, of one element; jacobian takes any other")
  end
  local gradients = pull_back(call, { output }, { table.unpack(call.inputs) }, { tocha.ones_like(output) }, true)
  gradients.is_lone = call.inputs.is_lone
  return gradients
end

--- One backward pass for each element of each output.
local function jacobian(call, outputs)
  local inputs = { table.unpack(call.inputs) }
  local function blocks_of(output)
    local rows = {}
    for k = 1, output:numel() do
      local seed = tocha.zeros(output:numel(), { dtype = output.dtype, device = output.device })
      seed[k] = 1
      rows[k] = pull_back(call, { output }, inputs, { seed:view(output.shape) }, call.create_graph)
    end
    local function block(input, i)
      local shape = table.move(input.shape, 1, input.ndim, output.ndim + 1, { table.unpack(output.shape) })
      if #rows == 0 then return tocha.zeros(shape, { dtype = input.dtype, device = input.device }) end
      return tocha.stack(map(rows, function(row) return row[i] end)):reshape(shape)
    end
    return in_form_of(call.inputs, map(inputs, block))
  end
  return in_form_of(outputs, map(outputs, blocks_of))
end

--- `v`, checked against the tensors that it stands beside.
local function vectors_for(call, tensors)
  if call.v == nil and #tensors == 1 and tensors[1]:numel() == 1 then return { tocha.ones_like(tensors[1]) } end
  local vectors = list_of(call.name, "v", call.v)
  if #vectors ~= #tensors then fail(call.name, "v must have %d tensors, not %d", #tensors, #vectors) end
  for i, t in ipairs(tensors) do
    if vectors[i].shape ~= t.shape then
      fail(call.name, "v must have the shape %s, not %s", t.shape, vectors[i].shape)
    end
  end
  return vectors
end

local functional = {}

function functional.jacobian(...)
  local _ <close> = tocha.enable_grad()
  local call = evaluate("jacobian", JACOBIAN, ...)
  return jacobian(call, call.outputs)
end

function functional.hessian(...)
  local _ <close> = tocha.enable_grad()
  local call = evaluate("hessian", HESSIAN, ...)
  return jacobian(call, slopes(call))
end

local function pull_vectors(call, outputs)
  local vectors = vectors_for(call, outputs)
  return in_form_of(call.inputs, pull_back(call, outputs, { table.unpack(call.inputs) }, vectors, call.create_graph))
end

--- A Hessian is symmetric, so its products from both sides are one.
local function hessian_product(call) return pull_vectors(call, slopes(call)) end

local PRODUCTS = {
  vjp = function(call) return pull_vectors(call, call.outputs) end,
  jvp = function(call)
    return in_form_of(call.outputs, push_forward(call, call.outputs, vectors_for(call, call.inputs)))
  end,
  hvp = hessian_product,
  vhp = hessian_product,
}

for name, product in pairs(PRODUCTS) do
  functional[name] = function(...)
    local _ <close> = tocha.enable_grad()
    local call = evaluate(name, PRODUCT, ...)
    local outputs = map(call.outputs, function(t) return call.create_graph and t or t:detach() end)
    return in_form_of(call.outputs, outputs), product(call)
  end
end

return functional
