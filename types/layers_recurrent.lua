---@meta
-- # Recurrent layers
-- Each is a class with PyTorch's arguments, parameter names and initialization. A cell takes one step of a sequence.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

--- A long short-term memory recurrent network (RNN): `output, state = lstm(x [, state])`, where a state is the pair
--- `{h, c}` of the hidden and the cell state. `x` is `{length, batch, features}` unless `batch_first`. At each step:
---
--- ```text
--- i, f, g, o = the quarters of linear(x, weight_ih, bias_ih)
---                            + linear(h, weight_hh, bias_hh)
--- c = sigmoid(f) * c + sigmoid(i) * tanh(g)
--- h = sigmoid(o) * tanh(c)    -- with proj_size, then h = linear(h, weight_hr)
--- ```
---
--- ```lua
--- local output, state = tocha.nn.LSTM(3, 4)(tocha.ones(5, 2, 3))
--- output.shape, state[2].shape --> {5, 2, 4}, {1, 2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param num_layers? integer
---@param bias? boolean
---@param batch_first? boolean
---@param dropout? number
---@param bidirectional? boolean
---@param proj_size? integer
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, num_layers?: integer, bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, proj_size?: integer, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.LSTM(
  input_size,
  hidden_size,
  num_layers,
  bias,
  batch_first,
  dropout,
  bidirectional,
  proj_size,
  device,
  dtype,
  options
)
end

--- A recurrent network (RNN) of gated recurrent units: `output, h = gru(x [, h])`. `x` is `{length, batch, features}`
--- unless `batch_first`. At each step:
---
--- ```text
--- xr, xz, xn = the thirds of linear(x, weight_ih, bias_ih)
--- hr, hz, hn = the thirds of linear(h, weight_hh, bias_hh)
--- r, z = sigmoid(xr + hr), sigmoid(xz + hz)
--- h = (1 - z) * tanh(xn + r * hn) + z * h
--- ```
---
--- ```lua
--- tocha.nn.GRU(3, 4, {bidirectional = true})(tocha.ones(5, 2, 3)).shape --> {5, 2, 8}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param num_layers? integer
---@param bias? boolean
---@param batch_first? boolean
---@param dropout? number
---@param bidirectional? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, num_layers?: integer, bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.GRU(
  input_size,
  hidden_size,
  num_layers,
  bias,
  batch_first,
  dropout,
  bidirectional,
  device,
  dtype,
  options
)
end

--- An Elman recurrent network, called as a `GRU` is. Its `nonlinearity` is `"tanh"` or `"relu"`. At each step:
---
--- ```text
--- h = tanh(linear(x, weight_ih, bias_ih) + linear(h, weight_hh, bias_hh))
--- ```
---
--- ```lua
--- tocha.nn.RNN(3, 4)(tocha.ones(5, 2, 3)).shape --> {5, 2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param num_layers? integer
---@param nonlinearity? string
---@param bias? boolean
---@param batch_first? boolean
---@param dropout? number
---@param bidirectional? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, num_layers?: integer, nonlinearity?: string, bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.RNN(
  input_size,
  hidden_size,
  num_layers,
  nonlinearity,
  bias,
  batch_first,
  dropout,
  bidirectional,
  device,
  dtype,
  options
)
end

--- One step of an `RNN`: `h = cell(x [, h])`, where `x` is `{batch, features}` or `{features}`.
---
--- ```lua
--- tocha.nn.RNNCell(3, 4)(tocha.ones(2, 3)).shape --> {2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param bias? boolean
---@param nonlinearity? string
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, bias?: boolean, nonlinearity?: string, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.RNNCell(input_size, hidden_size, bias, nonlinearity, device, dtype, options) end

--- One step of an `LSTM`, `h, c = cell(x [, {h, c}])`, or of a `GRU`, `h = cell(x [, h])`.
---
--- ```lua
--- select(2, tocha.nn.LSTMCell(3, 4)(tocha.ones(2, 3))).shape --> {2, 4}
--- ```
---@param input_size integer
---@param hidden_size integer
---@param bias? boolean
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {input_size?: integer, hidden_size?: integer, bias?: boolean, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.LSTMCell(input_size, hidden_size, bias, device, dtype, options) end
nn.GRUCell = nn.LSTMCell
