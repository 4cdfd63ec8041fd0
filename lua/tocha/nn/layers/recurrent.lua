-- RNN, LSTM, GRU and their cells: parameters, shapes and stacks of layers. src/ops/nn/recurrent.c runs each layer that
-- has gates. A layer gives float32 for halves, which are rounded once, after the last layer.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local halves = require "tocha.nn.layers.halves"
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

--- An Elman layer. One product takes the inputs of all the steps.
local function run_ungated(activation, x, input_weight, state_weight, input_bias, state_bias, h, reverse)
  local _ <close> = core.restore_autocast(x.device)
  local widen, outputs = halves.widen, {}
  local bias = input_bias and widen(input_bias) + widen(state_bias)
  local inputs, weight = F.linear(widen(x), widen(input_weight), bias):unbind(1), widen(state_weight).T
  h = widen(h)
  for i = 1, #inputs do
    local step = reverse and #inputs + 1 - i or i
    h = activation(tocha.addmm(inputs[step], h, weight))
    outputs[step] = h
  end
  return tocha.stack(outputs), h
end

--- One layer in one direction, over {length, batch, features}. Gives the outputs and the last state.
local function run_direction(self, suffix, reverse, x, h, c)
  local input_weight, state_weight = self["weight_ih" .. suffix], self["weight_hh" .. suffix]
  local input_bias, state_bias = self["bias_ih" .. suffix], self["bias_hh" .. suffix]
  if self.nonlinearity then
    return run_ungated(tocha[self.nonlinearity], x, input_weight, state_weight, input_bias, state_bias, h, reverse)
  end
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
      local k, suffix = #last_h + 1, suffix_of(depth, direction)
      outputs[direction], last_h[k], last_c[k] = run_direction(self, suffix, direction == 2, x, h[k], c and c[k])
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

local function checked_dtype(self, x, weight)
  local dtype = dtype_in_use(weight)
  if x.dtype == dtype or dtype_in_use(x) == dtype then return dtype end
  local text = "the input is %s but the weights are %s; convert it with :to(%q)"
  return arguments.fail(self.__name, text, x.dtype, dtype, dtype)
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
  local dtype = checked_dtype(self, x, self.weight_ih_l0)
  local output, last_h, last_c = run_layers(self, steps, h, c)
  output, last_h, last_c = output:to(dtype), last_h:to(dtype), last_c and last_c:to(dtype)
  if x.ndim == 2 then return output:squeeze(2), last_h:squeeze(2), last_c and last_c:squeeze(2) end
  return self.batch_first and output:transpose(1, 2) or output, last_h, last_c
end

local NONLINEARITY = { "nonlinearity", arguments.one_of("tanh", "relu"), "tanh" }

local function define(name, build, forward, ...)
  local definition = {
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
  }
  if name == "RNN" then table.insert(definition, 4, NONLINEARITY) end
  return layer.define(name, definition)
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

local function pair_of(self, example, state, surplus)
  if surplus ~= nil or state ~= nil and (type(state) ~= "table" or #state ~= 2) then
    arguments.fail(self.__name, "the state is a pair: %s", example)
  end
  return table.unpack(state or {})
end

local function forward_lstm(self, x, ...)
  local output, h, c = run(self, true, x, pair_of(self, "local output, state = lstm(x, {h, c})", ...))
  return output, { h, c }
end

local function forward_plain(self, x, h)
  local output, last = run(self, false, x, h)
  return output, last
end

--- h or c of a cell, as {batch, size}; zeros if it is not given.
local function cell_state(self, name, given, x)
  local sizes = x.ndim == 2 and { #x, self.hidden_size } or { self.hidden_size }
  local shape = "{" .. table.concat(sizes, ", ") .. "}"
  given = given or tocha.zeros(sizes, { device = x.device, dtype = x.dtype })
  layer.check_input(self, name, given, x.ndim, x.ndim, shape)
  if given.shape ~= sizes then
    arguments.fail(self.__name, "%s must have the shape %s, not %s", name, shape, given.shape)
  end
  return x.ndim == 2 and given or given:unsqueeze(1)
end

--- A cell is one layer over one step.
local function run_cell(self, has_c, x, h, c)
  local shapes = ("{batch, %d} or {%d}"):format(self.input_size, self.input_size)
  layer.check_input(self, "the input", x, 1, 2, shapes)
  if x:size(-1) ~= self.input_size then
    arguments.fail(self.__name, "the input must have the shape %s, not %s", shapes, x.shape)
  end
  h, c = cell_state(self, "h", h, x), has_c and cell_state(self, "c", c, x) or nil
  local dtype = checked_dtype(self, x, self.weight_ih)
  local function finish(t) return (x.ndim == 2 and t or t:squeeze(1)):to(dtype) end
  h, c = select(2, run_direction(self, "", false, x:reshape(1, #h, self.input_size), h, c))
  if c then return finish(h), finish(c) end
  return finish(h)
end

local function define_cell(name, gates, forward, ...)
  local function build(self, o)
    local rows = gates * o.hidden_size
    self.weight_ih = layer.parameter(o, rows, o.input_size)
    self.weight_hh = layer.parameter(o, rows, o.hidden_size)
    self.bias_ih = o.bias and layer.parameter(o, rows) or nil
    self.bias_hh = o.bias and layer.parameter(o, rows) or nil
  end
  local definition = { { "input_size", COUNT }, { "hidden_size", COUNT }, { "bias", FLAG, true }, ... }
  definition.build, definition.reset, definition.forward = build, reset, forward
  return layer.define(name, definition)
end

local function step_plain(self, x, h) return run_cell(self, false, x, h) end
local function step_lstm(self, x, ...) return run_cell(self, true, x, pair_of(self, "h, c = cell(x, {h, c})", ...)) end

local DEVICE, DTYPE = layer.DEVICE, layer.DTYPE

return {
  RNN = define("RNN", function(self, o) add_parameters(self, o, 1) end, forward_plain, DEVICE, DTYPE),
  LSTM = define("LSTM", build_lstm, forward_lstm, { "proj_size", arguments.SIZE, 0 }, DEVICE, DTYPE),
  GRU = define("GRU", function(self, o) add_parameters(self, o, 3) end, forward_plain, DEVICE, DTYPE),
  RNNCell = define_cell("RNNCell", 1, step_plain, NONLINEARITY, DEVICE, DTYPE),
  LSTMCell = define_cell("LSTMCell", 4, step_lstm, DEVICE, DTYPE),
  GRUCell = define_cell("GRUCell", 3, step_plain, DEVICE, DTYPE),
}
