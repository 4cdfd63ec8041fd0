-- The functions of nn.utils that make one tensor of many: parameters as a vector, and sequences as a padded batch.
local arguments = require "tocha.support.arguments"
local map = require "tocha.support.map"
local tocha = require("tocha.core").tocha

local fail = arguments.fail

local joining = {}

local function tensors_in(name, what, list)
  if tocha.is_tensor(list) then return arguments.call_as(name, tocha.unbind, list, 1) end
  arguments.check_sequence(name, what, list)
  if #list == 0 then fail(name, "there are no %s", what) end
  return map(list, function(t, i) return arguments.check(name, ("%s[%d]"):format(what, i), arguments.TENSOR, t) end)
end

function joining.parameters_to_vector(parameters)
  local name = "parameters_to_vector"
  local vectors = map(tensors_in(name, "parameters", parameters), function(t) return t:flatten() end)
  return arguments.call_as(name, tocha.cat, vectors)
end

function joining.vector_to_parameters(vector, parameters)
  local name, total = "vector_to_parameters", 0
  arguments.check_tensor(name, vector)
  parameters = tensors_in(name, "parameters", parameters)
  for _, parameter in ipairs(parameters) do
    total = total + parameter:numel()
  end
  if vector.shape ~= { total } then
    fail(name, "the parameters have %d elements, but the vector has the shape %s", total, vector.shape)
  end
  local _ <close> = tocha.no_grad()
  local parts = vector:split(map(parameters, function(t) return t:numel() end))
  for i, parameter in ipairs(parameters) do
    arguments.call_as(name, parameter.copy_, parameter, parts[i]:reshape(parameter.shape))
  end
end

local PADDING = {
  { "batch_first", arguments.FLAG, false },
  { "padding_value", arguments.NUMBER, 0 },
  { "padding_side", arguments.one_of("right", "left"), "right" },
}

local function pad(sequences, o)
  local first, longest = sequences[1], 0
  for i, t in ipairs(sequences) do
    if t.ndim == 0 or t:narrow(1, 1, 0).shape ~= first:narrow(1, 1, 0).shape then
      fail(
        "pad_sequence",
        "sequences may differ only in length, but 1 and %d have the shapes %s and %s",
        i,
        first.shape,
        t.shape
      )
    end
    longest = math.max(longest, #t)
  end
  local shape = { longest, table.unpack(first.shape, 2) }
  local filler, parts = tocha.full(shape, o.padding_value, { dtype = first.dtype, device = first.device }), {}
  for _, t in ipairs(sequences) do
    local rest, n = filler:narrow(1, 1, longest - #t), #parts
    parts[n + 1], parts[n + 2] = t, rest
    if o.padding_side == "left" then
      parts[n + 1], parts[n + 2] = rest, t
    end
  end
  local batch = tocha.cat(parts):reshape { #sequences, table.unpack(shape) }
  return o.batch_first and batch or batch:transpose(1, 2):contiguous()
end

function joining.pad_sequence(sequences, ...)
  local name = "pad_sequence"
  return arguments.call_as(name, pad, tensors_in(name, "sequences", sequences), arguments.read(name, PADDING, ...))
end

return joining
