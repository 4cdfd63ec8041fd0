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
---@field step fun(self: tocha.Scheduler)
---@field get_last_lr fun(self: tocha.Scheduler): number[]
---@field state_dict fun(self: tocha.Scheduler): table
---@field load_state_dict fun(self: tocha.Scheduler, state: table)

---@class tocha.optim
---@field lr_scheduler tocha.lr_scheduler
local optim = {}

---@class tocha.lr_scheduler
local lr_scheduler = {}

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
