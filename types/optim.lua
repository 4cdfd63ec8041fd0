---@meta
-- # Optimizers
-- `params` is a sequence of leaf tensors, or of groups such as `{params = head:parameters(), lr = 0.1}`. Settings and their
-- defaults are PyTorch's. An optimizer has `step([closure])`, `zero_grad([set_to_none])`, `add_param_group(group)`,
-- `state_dict()`, `load_state_dict(state)` and the fields `param_groups`, `defaults` and `state`. A scheduler has `step()`,
-- `get_last_lr()`, `state_dict()` and `load_state_dict(state)`. The learning rate is `param_groups[i].lr`. State is float32
-- unless the parameter is float64, and for float16 and bfloat16 it has a `master_weight`. A GPU steps all the parameters
-- in a few launches, so the options `foreach` and `fused` are accepted and change nothing.
--
-- In the formulas, `p` is a parameter and `grad` its gradient, which `maximize` negates. Moving averages start at 0.

---@diagnostic disable: missing-return

---@class tocha.Optimizer
---@field param_groups table[]
---@field defaults table
---@field state table<tocha.Tensor, table>
---@field step fun(self: tocha.Optimizer, closure?: function): any
---@field zero_grad fun(self: tocha.Optimizer, set_to_none?: boolean|table)
---@field add_param_group fun(self: tocha.Optimizer, group: table)
---@field state_dict fun(self: tocha.Optimizer): table
---@field load_state_dict fun(self: tocha.Optimizer, state: table)

---@class tocha.Scheduler
---@field last_epoch integer
---@field step fun(self: tocha.Scheduler, argument?: number|tocha.Tensor)
---@field get_last_lr fun(self: tocha.Scheduler): number[]
---@field state_dict fun(self: tocha.Scheduler): table
---@field load_state_dict fun(self: tocha.Scheduler, state: table)

---@class tocha.optim
---@field lr_scheduler tocha.lr_scheduler
---@field swa_utils tocha.swa_utils
local optim = {}

---@class tocha.lr_scheduler
local lr_scheduler = {}

---@class tocha.swa_utils
local swa_utils = {}

--- Stochastic gradient descent, with optional momentum and weight decay (an L2 penalty). The learning rate `lr` is 1e-3
--- by default, and the other numbers are 0. Nesterov momentum needs a `momentum` and no `dampening`.
---
--- ```text
--- g = grad + weight_decay * p
--- b = momentum * b + (1 - dampening) * g  -- g at first, or with no momentum
--- p = p - lr * b  -- nesterov: p - lr * (g + momentum * b)
--- ```
---
--- ```lua
--- local x = tensor({1.0}, {requires_grad = true})
--- x:sum():backward()
--- tocha.optim.SGD({x}, {lr = 0.25}):step()
--- x:item() --> 0.75
--- ```
---@param params table
---@param lr? number
---@param momentum? number
---@param dampening? number
---@param weight_decay? number
---@param nesterov? boolean
---@param maximize? boolean
---@param options? {lr?: number, momentum?: number, dampening?: number, weight_decay?: number, nesterov?: boolean, maximize?: boolean, foreach?: boolean, fused?: boolean}
---@return tocha.Optimizer
function optim.SGD(params, lr, momentum, dampening, weight_decay, nesterov, maximize, options) end

--- Adam scales each step by moving averages of the gradient and of its square, with bias correction. The defaults are a
--- learning rate `lr` of 1e-3, `betas` of `{0.9, 0.999}` and an `eps` of 1e-8. Adam adds its weight decay (0) to the
--- gradient, as an L2 penalty; AdamW's (0.01) is decoupled, and shrinks the parameter itself. `decoupled_weight_decay`
--- says which, and is saved with the state. `amsgrad` divides by the largest `v` so far. At step `t`, from 1:
---
--- ```text
--- g = grad + weight_decay * p        -- Adam; in AdamW, g = grad
--- p = p * (1 - lr * weight_decay)    -- AdamW only
--- m = beta1 * m + (1 - beta1) * g
--- v = beta2 * v + (1 - beta2) * g^2
--- p = p - lr * m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + eps)
--- ```
---
--- ```lua
--- local x = tensor({1.0}, {requires_grad = true})
--- x:mul(100):backward()
--- tocha.optim.Adam({x}, {lr = 0.25}):step()
--- x:detach() --> tensor({0.7500})
--- ```
---@param params table
---@param lr? number
---@param betas? number[]
---@param eps? number
---@param weight_decay? number
---@param amsgrad? boolean
---@param maximize? boolean
---@param decoupled_weight_decay? boolean
---@param options? {lr?: number, betas?: number[], eps?: number, weight_decay?: number, amsgrad?: boolean, maximize?: boolean, decoupled_weight_decay?: boolean, foreach?: boolean, fused?: boolean}
---@return tocha.Optimizer
function optim.Adam(params, lr, betas, eps, weight_decay, amsgrad, maximize, decoupled_weight_decay, options) end
optim.AdamW = optim.Adam

--- RMSprop divides each gradient by the root of a moving average of its square, or with `centered` of its variance. The
--- defaults are a learning rate `lr` of 0.01, an `alpha` of 0.99, an `eps` of 1e-8, and no momentum or weight decay.
---
--- ```text
--- g = grad + weight_decay * p
--- v = alpha * v + (1 - alpha) * g^2
--- m = alpha * m + (1 - alpha) * g    -- only if centered; otherwise m = 0
--- b = momentum * b + g / (sqrt(v - m^2) + eps)
--- p = p - lr * b
--- ```
---
--- ```lua
--- local x = tensor({1.0}, {requires_grad = true})
--- x:sum():backward()
--- tocha.optim.RMSprop{x}:step()
--- x:detach() --> tensor({0.9000})
--- ```
---@param params table
---@param lr? number
---@param alpha? number
---@param eps? number
---@param weight_decay? number
---@param momentum? number
---@param centered? boolean
---@param maximize? boolean
---@param options? {lr?: number, alpha?: number, eps?: number, weight_decay?: number, momentum?: number, centered?: boolean, maximize?: boolean, foreach?: boolean, fused?: boolean}
---@return tocha.Optimizer
function optim.RMSprop(params, lr, alpha, eps, weight_decay, momentum, centered, maximize, options) end

--- Adagrad divides each gradient by the root of the sum of its squares so far, which starts at
--- `initial_accumulator_value` (0). The defaults are a learning rate `lr` of 0.01 and an `eps` of 1e-10. At step `t`,
--- from 1:
---
--- ```text
--- g = grad + weight_decay * p
--- sum = sum + g^2
--- p = p - lr / (1 + (t - 1) * lr_decay) * g / (sqrt(sum) + eps)
--- ```
---
--- ```lua
--- local x = tensor({1.0}, {requires_grad = true})
--- x:mul(100):backward()
--- tocha.optim.Adagrad({x}, {lr = 0.25}):step()
--- x:item() --> 0.75
--- ```
---@param params table
---@param lr? number
---@param lr_decay? number
---@param weight_decay? number
---@param initial_accumulator_value? number
---@param eps? number
---@param maximize? boolean
---@param options? {lr?: number, lr_decay?: number, weight_decay?: number, initial_accumulator_value?: number, eps?: number, maximize?: boolean, foreach?: boolean, fused?: boolean}
---@return tocha.Optimizer
function optim.Adagrad(params, lr, lr_decay, weight_decay, initial_accumulator_value, eps, maximize, options) end

--- Limited-memory BFGS, a quasi-Newton method for smooth losses over a whole data set. `step(closure)` makes up to
--- `max_iter` (20) iterations and `max_eval` (a quarter more) calls of the closure, and gives the first loss. It ends
--- early when no element of the gradient exceeds `tolerance_grad` (1e-7), or the step or the loss changes by less than
--- `tolerance_change` (1e-9). It remembers `history_size` (100) steps. Each step's length is `lr` (1), or with
--- `line_search_fn = "strong_wolfe"` is searched for from there. It takes one group, and waits for a GPU.
---
--- ```lua
--- local x = tocha.zeros(1, {requires_grad = true})
--- local optimizer = tocha.optim.LBFGS({x}, {line_search_fn = "strong_wolfe"})
--- optimizer:step(function()
---   optimizer:zero_grad()
---   local loss = (x - 3):square():sum()
---   loss:backward()
---   return loss
--- end)
--- x:item() --> 3.0
--- ```
---@param params table
---@param lr? number
---@param max_iter? integer
---@param max_eval? integer
---@param tolerance_grad? number
---@param tolerance_change? number
---@param history_size? integer
---@param line_search_fn? string
---@param options? {lr?: number, max_iter?: integer, max_eval?: integer, tolerance_grad?: number, tolerance_change?: number, history_size?: integer, line_search_fn?: string, foreach?: boolean, fused?: boolean}
---@return tocha.Optimizer
function optim.LBFGS(
  params,
  lr,
  max_iter,
  max_eval,
  tolerance_grad,
  tolerance_change,
  history_size,
  line_search_fn,
  options
)
end

--- The base class for [an optimizer of your own](topics/optimizers.md#your-own-optimizer): `Optimizer:extend(name)`
--- gives a class, for which you define `init` and `step`.
---
--- ```lua
--- tocha.optim.Optimizer:extend("Lion")({tocha.ones(1)}, {lr = 0.5}).param_groups[1].lr --> 0.5
--- ```
---@param params table
---@param defaults? table
---@return tocha.Optimizer
function optim.Optimizer(params, defaults) end

--- Step decay: multiplies the learning rate by `gamma` (0.1) every `step_size` steps. It scales the rate that it finds,
--- so it combines with other changes. Alone, after `t` steps:
---
--- ```text
--- lr = initial_lr * gamma^(t // step_size)
--- ```
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.StepLR(tocha.optim.SGD({tocha.ones(1)}, 1), 1, 0.5)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.5
--- ```
---@param optimizer tocha.Optimizer
---@param step_size integer
---@param gamma? number
---@param last_epoch? integer
---@param options? {gamma?: number, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.StepLR(optimizer, step_size, gamma, last_epoch, options) end

--- Cosine annealing: brings the learning rate down to `eta_min` (0) along half a cosine, in `T_max` steps. It scales
--- the rate that it finds, so it combines with other changes. Alone, after `t` steps:
---
--- ```text
--- lr = eta_min + (initial_lr - eta_min) * (1 + cos(pi * t / T_max)) / 2
--- ```
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.CosineAnnealingLR(tocha.optim.SGD({tocha.ones(1)}, 1), 2)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.5
--- ```
---@param optimizer tocha.Optimizer
---@param T_max integer
---@param eta_min? number
---@param last_epoch? integer
---@param options? {eta_min?: number, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.CosineAnnealingLR(optimizer, T_max, eta_min, last_epoch, options) end

--- A learning rate schedule of your own, such as a warmup: one function, or one for each parameter group. After `t`
--- steps, from 0:
---
--- ```text
--- lr = initial_lr * lr_lambda(t)
--- ```
---
--- ```lua
--- local function warm_up(steps) return math.min(1, (steps + 1) / 4) end
--- tocha.optim.lr_scheduler.LambdaLR(tocha.optim.SGD({tocha.ones(1)}, 1), warm_up):get_last_lr()[1] --> 0.25
--- ```
---@param optimizer tocha.Optimizer
---@param lr_lambda function|function[]
---@param last_epoch? integer
---@param options? {last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.LambdaLR(optimizer, lr_lambda, last_epoch, options) end

--- Multiplies the learning rate that it finds by `gamma` (0.1) when the number of steps reaches each of the
--- `milestones`.
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.MultiStepLR(tocha.optim.SGD({tocha.ones(1)}, 1), {1, 30}, 0.5)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.5
--- ```
---@param optimizer tocha.Optimizer
---@param milestones integer[]
---@param gamma? number
---@param last_epoch? integer
---@param options? {milestones?: integer[], gamma?: number, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.MultiStepLR(optimizer, milestones, gamma, last_epoch, options) end

--- Exponential decay: multiplies the learning rate that it finds by `gamma` at each step.
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.ExponentialLR(tocha.optim.SGD({tocha.ones(1)}, 1), 0.5)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.5
--- ```
---@param optimizer tocha.Optimizer
---@param gamma number
---@param last_epoch? integer
---@param options? {gamma?: number, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.ExponentialLR(optimizer, gamma, last_epoch, options) end

--- A linear warmup or decay: scales the learning rate by a factor that goes from `start_factor` (1/3) to `end_factor`
--- (1) in `total_iters` (5) steps.
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.LinearLR(tocha.optim.SGD({tocha.ones(1)}, 1), 0.5, 1, 2)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.75
--- ```
---@param optimizer tocha.Optimizer
---@param start_factor? number
---@param end_factor? number
---@param total_iters? integer
---@param last_epoch? integer
---@param options? {start_factor?: number, end_factor?: number, total_iters?: integer, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.LinearLR(optimizer, start_factor, end_factor, total_iters, last_epoch, options) end

--- Scales the learning rate by `factor` (1/3) until there have been `total_iters` (5) steps.
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.ConstantLR(tocha.optim.SGD({tocha.ones(1)}, 1), 0.5)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.5
--- ```
---@param optimizer tocha.Optimizer
---@param factor? number
---@param total_iters? integer
---@param last_epoch? integer
---@param options? {factor?: number, total_iters?: integer, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.ConstantLR(optimizer, factor, total_iters, last_epoch, options) end

--- Cosine annealing that starts again after `T_0` steps, each time for `T_mult` (1) times as long. `step(epoch)` goes
--- to any epoch, which may have a fraction. `T_cur` steps into a period of `T_i`:
---
--- ```text
--- lr = eta_min + (initial_lr - eta_min) * (1 + cos(pi * T_cur / T_i)) / 2
--- ```
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.CosineAnnealingWarmRestarts(tocha.optim.SGD({tocha.ones(1)}, 1), 2)
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 0.5
--- ```
---@param optimizer tocha.Optimizer
---@param T_0 integer
---@param T_mult? integer
---@param eta_min? number
---@param last_epoch? integer
---@param options? {T_0?: integer, T_mult?: integer, eta_min?: number, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.CosineAnnealingWarmRestarts(optimizer, T_0, T_mult, eta_min, last_epoch, options) end

--- The one-cycle policy, stepped after each batch, for `total_steps` or `epochs * steps_per_epoch` steps. The learning
--- rate rises from `max_lr / div_factor` (25) to `max_lr` over the share `pct_start` (0.3) of them, and then falls to
--- its first value over `final_div_factor` (1e4), by `"cos"` or `"linear"` strokes. With `three_phase` it first falls
--- back as it rose. Unless `cycle_momentum` is false, the momentum or the first beta goes the other way, between
--- `max_momentum` (0.95) and `base_momentum` (0.85).
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.OneCycleLR(tocha.optim.SGD({tocha.ones(1)}, 1), 2, 10)
--- scheduler:step()
--- scheduler:step()
--- scheduler:get_last_lr()[1] --> 2.0
--- ```
---@param optimizer tocha.Optimizer
---@param max_lr number|number[]
---@param total_steps? integer
---@param epochs? integer
---@param steps_per_epoch? integer
---@param pct_start? number
---@param anneal_strategy? string
---@param cycle_momentum? boolean
---@param base_momentum? number|number[]
---@param max_momentum? number|number[]
---@param div_factor? number
---@param final_div_factor? number
---@param three_phase? boolean
---@param last_epoch? integer
---@param options? {max_lr?: number|number[], total_steps?: integer, epochs?: integer, steps_per_epoch?: integer, pct_start?: number, anneal_strategy?: string, cycle_momentum?: boolean, base_momentum?: number|number[], max_momentum?: number|number[], div_factor?: number, final_div_factor?: number, three_phase?: boolean, last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.OneCycleLR(
  optimizer,
  max_lr,
  total_steps,
  epochs,
  steps_per_epoch,
  pct_start,
  anneal_strategy,
  cycle_momentum,
  base_momentum,
  max_momentum,
  div_factor,
  final_div_factor,
  three_phase,
  last_epoch,
  options
)
end

--- Multiplies the learning rate by `factor` (0.1) when the metric given to `step(metric)` has not improved for more
--- than `patience` (10) steps, and then waits for `cooldown` (0). To improve is to beat the best so far, towards the
--- `"min"` or the `"max"`, by a `threshold` (1e-4) that is `"rel"` or `"abs"`. The rate stays from `min_lr` (0) up, and
--- a change below `eps` (1e-8) is not made.
---
--- ```lua
--- local scheduler = tocha.optim.lr_scheduler.ReduceLROnPlateau(tocha.optim.SGD({tocha.ones(1)}, 1), {patience = 0})
--- scheduler:step(3)
--- scheduler:step(3)
--- scheduler:get_last_lr()[1] --> 0.1
--- ```
---@param optimizer tocha.Optimizer
---@param mode? string
---@param factor? number
---@param patience? integer
---@param threshold? number
---@param threshold_mode? string
---@param cooldown? integer
---@param min_lr? number|number[]
---@param eps? number
---@param options? {mode?: string, factor?: number, patience?: integer, threshold?: number, threshold_mode?: string, cooldown?: integer, min_lr?: number|number[], eps?: number}
---@return tocha.Scheduler
function lr_scheduler.ReduceLROnPlateau(
  optimizer,
  mode,
  factor,
  patience,
  threshold,
  threshold_mode,
  cooldown,
  min_lr,
  eps,
  options
)
end

--- One schedule after another, such as a warmup and then a decay. At each of the `milestones` the next one starts, from
--- the initial learning rate.
---
--- ```lua
--- local optimizer, schedulers = tocha.optim.SGD({tocha.ones(1)}, 1), tocha.optim.lr_scheduler
--- local parts = {schedulers.LinearLR(optimizer, 0.25, 1, 100), schedulers.CosineAnnealingLR(optimizer, 900)}
--- schedulers.SequentialLR(optimizer, parts, {100}):get_last_lr() --> {0.25}
--- ```
---@param optimizer tocha.Optimizer
---@param schedulers tocha.Scheduler[]
---@param milestones integer[]
---@param last_epoch? integer
---@param options? {schedulers?: tocha.Scheduler[], milestones?: integer[], last_epoch?: integer}
---@return tocha.Scheduler
function lr_scheduler.SequentialLR(optimizer, schedulers, milestones, last_epoch, options) end

--- A copy of a model, in the field `module`, whose `update_parameters(model)` adds that model's weights to a running
--- average: their mean (stochastic weight averaging, SWA), or what `avg_fn(average, newest, n_averaged)` gives for
--- each, or `multi_avg_fn` writes for sequences of them all. Buffers are copied, or with `use_buffers` averaged too.
---
--- ```lua
--- local model = tocha.nn.Linear(1, 1)
--- local average = tocha.optim.swa_utils.AveragedModel(model)
--- for value = 1, 3 do
---   model.bias.data:fill_(value)
---   average:update_parameters(model)
--- end
--- average.module.bias:item() --> 2.0
--- ```
---@param model tocha.Module
---@param device? tocha.Device
---@param avg_fn? function
---@param multi_avg_fn? function
---@param use_buffers? boolean
---@param options? {model?: tocha.Module, device?: tocha.Device, avg_fn?: function, multi_avg_fn?: function, use_buffers?: boolean}
---@return tocha.Module
function swa_utils.AveragedModel(model, device, avg_fn, multi_avg_fn, use_buffers, options) end

--- An `avg_fn`, or a `multi_avg_fn`, for an exponential moving average (EMA) of the weights. `decay` is 0.999 by
--- default.
---
--- ```text
--- average = decay * average + (1 - decay) * newest
--- ```
---
--- ```lua
--- tocha.optim.swa_utils.get_ema_avg_fn(0.75)(tensor{4.0}, tensor{8.0}, 5) --> tensor({5.0})
--- ```
---@param decay? number
---@param options? {decay?: number}
---@return function
function swa_utils.get_ema_avg_fn(decay, options) end
swa_utils.get_ema_multi_avg_fn = swa_utils.get_ema_avg_fn

--- An `avg_fn`, or a `multi_avg_fn`, for the mean of the weights, which is the default.
---
--- ```lua
--- tocha.optim.swa_utils.get_swa_avg_fn()(tensor{4.0}, tensor{8.0}, 3) --> tensor({5.0})
--- ```
---@return function
function swa_utils.get_swa_avg_fn() end
swa_utils.get_swa_multi_avg_fn = swa_utils.get_swa_avg_fn

--- Computes the statistics of a model's batch normalizations afresh, from one pass over a loader or a sequence of
--- batches. Averaged weights need that.
---
--- ```lua
--- local model = tocha.nn.BatchNorm1d(1)
--- tocha.optim.swa_utils.update_bn({tensor{{1.0}, {5}}}, model)
--- model.running_mean --> tensor({3.0})
--- ```
---@param loader table
---@param model tocha.Module
---@param device? tocha.Device
---@param options? {model?: tocha.Module, device?: tocha.Device}
function swa_utils.update_bn(loader, model, device, options) end
