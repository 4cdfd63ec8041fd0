---@meta
-- # Loss scaling
-- [Mixed precision](topics/mixed-precision.md) shows a training step with a `GradScaler`.

---@class tocha.GradScaler
---@field scale fun(self: tocha.GradScaler, outputs: any): any
---@field unscale_ fun(self: tocha.GradScaler, optimizer: tocha.Optimizer)
---@field step fun(self: tocha.GradScaler, optimizer: tocha.Optimizer, ...: any): any
---@field update fun(self: tocha.GradScaler, new_scale?: number|tocha.Tensor|table)
---@field get_scale fun(self: tocha.GradScaler): number
---@field get_growth_factor fun(self: tocha.GradScaler): number
---@field set_growth_factor fun(self: tocha.GradScaler, factor: number)
---@field get_backoff_factor fun(self: tocha.GradScaler): number
---@field set_backoff_factor fun(self: tocha.GradScaler, factor: number)
---@field get_growth_interval fun(self: tocha.GradScaler): integer
---@field set_growth_interval fun(self: tocha.GradScaler, interval: integer)
---@field is_enabled fun(self: tocha.GradScaler): boolean
---@field state_dict fun(self: tocha.GradScaler): table
---@field load_state_dict fun(self: tocha.GradScaler, state: table)

---@class tocha.amp
local amp = {}

--- Dynamic loss scaling, which keeps small float16 gradients from underflowing. `scale(loss)` multiplies a loss, or each
--- of a sequence, by the scale (65536 at first). `step(optimizer)` divides the gradients by it, unless `unscale_(optimizer)`
--- has, and skips the step if one is infinite or NaN. `update()` then multiplies the scale by `backoff_factor` (0.5) after
--- a skip, or by `growth_factor` (2) after `growth_interval` (2000) iterations with none; `update(new_scale)` sets it.
--- Only `get_scale()` and `state_dict()` wait for a GPU. With `enabled = false` it only steps the optimizer.
---
--- ```lua
--- local x, scaler = tocha.ones(1, {requires_grad = true}), tocha.amp.GradScaler("cpu", {init_scale = 4})
--- scaler:scale(x:sum() * math.huge):backward()
--- scaler:step(tocha.optim.SGD{x})
--- scaler:update()
--- x:item(), scaler:get_scale() --> 1.0, 2.0
--- ```
---@param device? string any device: the scale lies with the first loss
---@param init_scale? number
---@param growth_factor? number
---@param backoff_factor? number
---@param growth_interval? integer
---@param enabled? boolean
---@param options? {device?: string, init_scale?: number, growth_factor?: number, backoff_factor?: number, growth_interval?: integer, enabled?: boolean}
---@return tocha.GradScaler
function amp.GradScaler(device, init_scale, growth_factor, backoff_factor, growth_interval, enabled, options) end
