-- LSTM and GRU: their parameters, shapes and stacks of layers. src/ops/nn/recurrent.c runs each layer, and gives
-- float32 for halves, which are rounded once, after the last layer.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local init = require "tocha.nn.initializers"
local layer = require "tocha.nn.layers.layer"

local tocha = core.tocha
local F = tocha.nn.functional
local COUNT, FLAG = arguments.COUNT, arguments.FLAG

local function directions(self) return self.bidirectional and 2 or 1 end

--- The size of the hidden state, which an LSTM may project.
local function output_size(self) return (self.proj_size or 0) > 0 and self.proj_size or self.hidden_size end

--- How the names of one layer's and one direction's parameters end.
local function suffix_of(depth, direction) return ("_l%d%s"):format(depth - 1, direction == 2 and "_reverse" or "") end

local function add_parameters(self, o, gates)
  local rows, outputs = gates * o.hidden_size, output_size(self)
  for depth = 1, o.num_layers do
    for direction = 1, directions(self) do
      local suffix = suffix_of(depth, direction)
      self["weight_ih" .. suffix] = layer.parameter(o, rows, depth == 1 and o.input_size or outputs * directions(self))
      self["weight_hh" .. suffix] = layer.parameter(o, rows, outputs)
      self["bias_ih" .. suffix] = o.bias and layer.parameter(o, rows) or nil
      self["bias_hh" .. suffix] = o.bias and layer.parameter(o, rows) or nil
      self["weight_hr" .. suffix] = outputs < o.hidden_size and layer.parameter(o, outputs, o.hidden_size) or nil
    end
  end
end

local function reset(self)
  local bound = self.hidden_size ^ -0.5
  for _, parameter in ipairs(self:parameters(false)) do
    init.uniform_(parameter, -bound, bound)
  end
end

--- One layer in one direction, over {length, batch, features}. Gives the outputs and the last state.
local function run_direction(self, depth, direction, x, h, c)
  local suffix, reverse = suffix_of(depth, direction), direction == 2
  local input_weight, state_weight = self["weight_ih" .. suffix], self["weight_hh" .. suffix]
  local input_bias, state_bias = self["bias_ih" .. suffix], self["bias_hh" .. suffix]
  local outputs, last_c =
    core.recur(x, input_weight, state_weight, self["weight_hr" .. suffix], input_bias, state_bias, h, c, reverse)
  return outputs, outputs[reverse and 1 or -1], last_c
end

local function run_layers(self, x, h, c)
  local last_h, last_c = {}, {}
  for depth = 1, self.num_layers do
    if depth > 1 and self.dropout > 0 then x = F.dropout(x, self.dropout, self.training) end
    local outputs = {}
    for direction = 1, directions(self) do
      local k = #last_h + 1
      outputs[direction], last_h[k], last_c[k] = run_direction(self, depth, direction, x, h[k], c and c[k])
    end
    x = outputs[2] and tocha.cat(outputs, 3) or outputs[1]
  end
  return x, tocha.stack(last_h), c and tocha.stack(last_c)
end

--- The dtype that a product would take t in.
local function dtype_in_use(t)
  local is_cast = (t.dtype == "float32" or core.dtypes[t.dtype].is_half) and tocha.is_autocast_enabled(t.device)
  return is_cast and tocha.get_autocast_dtype(t.device) or t.dtype
end

--- The input as {length, batch, features}.
local function sequence_first(self, x)
  local batched = self.batch_first and "{batch, length, %d}" or "{length, batch, %d}"
  local shapes = (batched .. " or {length, %d}"):format(self.input_size, self.input_size)
  layer.check_input(self, "the input", x, 2, 3, shapes)
  local steps = x.ndim == 2 and x:unsqueeze(2) or self.batch_first and x:transpose(1, 2) or x
  if x:size(-1) ~= self.input_size or #steps == 0 then
    arguments.fail(self.__name, "the input must have the shape %s with a length from 1, not %s", shapes, x.shape)
  end
  return steps
end

--- h or c of the initial state, as {layers * directions, batch, size}; zeros if it is not given.
local function initial_state(self, name, given, size, x, steps)
  local count, batch = self.num_layers * directions(self), steps:size(2)
  if given == nil then return tocha.zeros(count, batch, size, { device = x.device, dtype = x.dtype }) end
  local shape = ("{%d, %s%d}"):format(count, x.ndim == 3 and batch .. ", " or "", size)
  layer.check_input(self, name, given, x.ndim, x.ndim, shape)
  if tostring(given.shape) ~= shape then
    arguments.fail(self.__name, "%s must have the shape %s (layers first), not %s", name, shape, given.shape)
  end
  return x.ndim == 2 and given:unsqueeze(2) or given
end

local function run(self, has_c, x, h, c)
  local steps = sequence_first(self, x)
  h = initial_state(self, "h", h, output_size(self), x, steps)
  c = has_c and initial_state(self, "c", c, self.hidden_size, x, steps) or nil
  local dtype = dtype_in_use(self.weight_ih_l0)
  if x.dtype ~= dtype and dtype_in_use(x) ~= dtype then
    arguments.fail(
      self.__name,
      "the input is %s but the weights are %s; convert it with :to(%q)",
      x.dtype,
      dtype,
      dtype
    )
  end
  local output, last_h, last_c = run_layers(self, steps, h, c)
  output, last_h, last_c = output:to(dtype), last_h:to(dtype), last_c and last_c:to(dtype)
  if x.ndim == 2 then return output:squeeze(2), last_h:squeeze(2), last_c and last_c:squeeze(2) end
  return self.batch_first and output:transpose(1, 2) or output, last_h, last_c
end

local function define(name, build, forward, ...)
  return layer.define(name, {
    build = build,
    reset = reset,
    forward = forward,
    { "input_size", COUNT },
    { "hidden_size", COUNT },
    { "num_layers", COUNT, 1 },
    { "bias", FLAG, true },
    { "batch_first", FLAG, false },
    { "dropout", arguments.FRACTION, 0 },
    { "bidirectional", FLAG, false },
    ...,
  })
end

local function build_lstm(self, o)
  if o.proj_size >= o.hidden_size then
    arguments.fail(
      "LSTM",
      "proj_size must be less than hidden_size, but they are %d and %d",
      o.proj_size,
      o.hidden_size
    )
  end
  add_parameters(self, o, 4)
end

local function forward_lstm(self, x, state, surplus)
  if surplus ~= nil or state ~= nil and (type(state) ~= "table" or #state ~= 2) then
    arguments.fail(self.__name, "the state is a pair: local output, state = lstm(x, {h, c})")
  end
  local output, h, c = run(self, true, x, table.unpack(state or {}))
  return output, { h, c }
end

local function forward_gru(self, x, h)
  local output, last = run(self, false, x, h)
  return output, last
end

return {
  LSTM = define("LSTM", build_lstm, forward_lstm, { "proj_size", arguments.SIZE, 0 }, layer.DEVICE, layer.DTYPE),
  GRU = define("GRU", function(self, o) add_parameters(self, o, 3) end, forward_gru, layer.DEVICE, layer.DTYPE),
}
