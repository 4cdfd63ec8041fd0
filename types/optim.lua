---@meta
-- # Optimizers
-- `params` is a sequence of leaf tensors, or of groups such as `{params = head:parameters(), lr = 0.1}`. Settings and their
-- defaults are PyTorch's. An optimizer has `step([closure])`, `zero_grad([set_to_none])`, `add_param_group(group)`,
-- `state_dict()`, `load_state_dict(state)` and the fields `param_groups`, `defaults` and `state`. A scheduler has `step()`,
-- `get_last_lr()`, `state_dict()` and `load_state_dict(state)`. The learning rate is `param_groups[i].lr`. State is float32
-- unless the parameter is float64, and for a half it has a `master_weight`.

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

--- Gradient descent, with momentum if asked.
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
---@param options? {lr?: number, momentum?: number, dampening?: number, weight_decay?: number, nesterov?: boolean, maximize?: boolean}
---@return tocha.Optimizer
function optim.SGD(params, lr, momentum, dampening, weight_decay, nesterov, maximize, options) end

--- Adam adds its weight decay to the gradient; AdamW shrinks the parameter itself, by 0.01 unless told otherwise.
--- `decoupled_weight_decay` says which, and is saved with the state.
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
---@param options? {lr?: number, betas?: number[], eps?: number, weight_decay?: number, amsgrad?: boolean, maximize?: boolean, decoupled_weight_decay?: boolean}
---@return tocha.Optimizer
function optim.Adam(params, lr, betas, eps, weight_decay, amsgrad, maximize, decoupled_weight_decay, options) end
optim.AdamW = optim.Adam

--- Divides each gradient by the root of its running mean square.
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
---@param options? {lr?: number, alpha?: number, eps?: number, weight_decay?: number, momentum?: number, centered?: boolean, maximize?: boolean}
---@return tocha.Optimizer
function optim.RMSprop(params, lr, alpha, eps, weight_decay, momentum, centered, maximize, options) end

--- Multiplies the rates by `gamma` (0.1) every `step_size` steps.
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

--- Brings the rates down to `eta_min` (0) along half a cosine, in `T_max` steps.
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

--- Sets the rates to their first values times `lr_lambda(steps)`, starting from 0 steps.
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
