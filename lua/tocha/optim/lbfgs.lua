-- optim.LBFGS: limited-memory BFGS, over all the parameters as one vector. As in PyTorch, the first parameter has the
-- whole state: the last direction `d` and step length `t`, and the history of steps and of changes in the gradient.
local arguments = require "tocha.support.arguments"
local check_settings = require("tocha.optim.step").check_settings
local line_search = require "tocha.optim.line_search"
local map = require "tocha.support.map"
local optimizer = require "tocha.optim.optimizer"
local replay = require "tocha.support.replay"
local tocha = require("tocha.core").tocha

local COUNT, NONNEGATIVE = arguments.COUNT, arguments.NONNEGATIVE

--- A step along which the gradient grows by less than this says nothing sound about the curvature.
local LEAST_CURVATURE = 1e-10

local rule = {
  name = "LBFGS",
  settings = {
    { "lr", NONNEGATIVE, 1 },
    { "max_iter", COUNT, 20 },
    { "max_eval", COUNT, optional = true },
    { "tolerance_grad", NONNEGATIVE, 1e-7 },
    { "tolerance_change", NONNEGATIVE, 1e-9 },
    { "history_size", COUNT, 100 },
    {
      "line_search_fn",
      arguments.satisfying('"strong_wolfe"', function(name) return name == "strong_wolfe" end),
      optional = true,
    },
  },
}

--- One vector of `fn(parameter)` for each parameter, on the first one's device, in float32 unless one is float64.
local function flatten(parameters, fn)
  local function part(parameter)
    if parameter:is_complex() then arguments.fail("step", "LBFGS takes real parameters; keep view_as_real of one") end
    return fn(parameter):flatten():to(parameters[1].device, parameter.dtype == "float64" and "float64" or "float32")
  end
  return tocha.cat(map(parameters, part))
end

local function gradient_of(parameter) return parameter.grad or tocha.zeros_like(parameter) end

local function place(parameters, x)
  local parts = x:split(map(parameters, function(parameter) return parameter:numel() end))
  for i, parameter in ipairs(parameters) do
    parameter:copy_(parts[i]:view(parameter.shape))
  end
end

local function largest(vector) return #vector > 0 and vector:abs():amax():item() or 0 end

--- Adds the last step, and the change that it made to the gradient, to the history.
local function remember(state, gradient, size)
  local change, step = gradient - state.prev_flat_grad, state.d * state.t
  local curvature = change:dot(step)
  if curvature:item() > LEAST_CURVATURE then
    for key, newest in pairs { old_dirs = change, old_stps = step, ro = 1 / curvature } do
      table.insert(state[key], newest)
      while #state[key] > size do
        table.remove(state[key], 1)
      end
    end
    state.H_diag = curvature / change:dot(change)
  end
end

--- The two-loop recursion: the estimated inverse Hessian times the negated gradient.
local function direction(state, gradient)
  local changes, steps, ro, shares = state.old_dirs, state.old_stps, state.ro, {}
  local d = gradient:neg()
  for i = #steps, 1, -1 do
    shares[i] = steps[i]:dot(d) * ro[i]
    d:addcmul_(changes[i], -shares[i])
  end
  d:mul_(state.H_diag)
  for i = 1, #steps do
    d:addcmul_(steps[i], shares[i] - changes[i]:dot(d) * ro[i])
  end
  return d
end

local function number_of(loss)
  if tocha.is_tensor(loss) and loss:numel() == 1 then return loss:item() end
  return math.type(loss) and loss
    or arguments.fail("step", "the closure must return the loss, not %s", arguments.describe(loss))
end

--- Takes up to `max_iter` steps from a point. `measure` gives the loss and the gradient where the parameters are.
local function iterate(group, state, measure, point)
  local parameters, x = group.params, flatten(group.params, tocha.detach)
  local last_eval = state.func_evals - 1 + (group.max_eval or group.max_iter * 5 // 4)
  for iteration = 1, group.max_iter do
    state.n_iter = state.n_iter + 1
    if state.d then remember(state, point.gradient, group.history_size) end
    local d, t = direction(state, point.gradient), group.lr
    if not state.d then t = t * math.min(1, 1 / point.gradient:abs():sum():item()) end
    state.d, state.t, state.prev_flat_grad, state.prev_loss = d, t, point.gradient, point.loss
    point.t, point.slope = 0, point.gradient:dot(d):item()
    if point.slope > -group.tolerance_change then return end

    local function evaluate(length)
      place(parameters, x + length * d)
      local there = measure()
      there.t, there.slope = length, there.gradient:dot(d):item()
      return there
    end
    if group.line_search_fn then
      point = line_search(evaluate, point, t, largest(d), math.max(last_eval - state.func_evals, 0))
      state.t = point.t
    end
    x = x + state.t * d
    place(parameters, x)
    if iteration == group.max_iter then return end
    if not group.line_search_fn then point = measure() end

    local change = math.abs(point.loss - state.prev_loss)
    local has_stalled = state.t * largest(d) <= group.tolerance_change or change < group.tolerance_change
    if has_stalled or state.func_evals >= last_eval or largest(point.gradient) <= group.tolerance_grad then return end
  end
end

function rule.step(self, closure)
  if not closure then
    arguments.fail("step", "LBFGS needs a closure: a function that calls zero_grad and backward, and returns the loss")
  end
  local group = self.param_groups[1]
  check_settings(rule, group)
  replay.only_once()
  local state = self.state[group.params[1]]
  for key, first in pairs { func_evals = 0, n_iter = 0, old_dirs = {}, old_stps = {}, ro = {}, H_diag = 1 } do
    state[key] = state[key] or first
  end
  local _ <close> = tocha.no_grad()
  local function measure()
    local result = tocha.enable_grad(closure)
    state.func_evals = state.func_evals + 1
    return { result = result, loss = number_of(result), gradient = flatten(group.params, gradient_of) }
  end
  local start = measure()
  if largest(start.gradient) > group.tolerance_grad then iterate(group, state, measure, start) end
  return start.result
end

return optimizer.constructor(rule)
