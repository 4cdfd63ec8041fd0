-- The optimizers: their settings, their state and their formulas. Each step is one elementwise program, and so one pass
-- over a parameter and its state. A mean of squares is kept by `mean_square` and read by `root_of_mean`, which do not
-- overflow (see src/portable/arithmetic.h).
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local tocha = core.tocha

---@class tocha.optim.Rule
---@field name string
---@field settings tocha.Setting[] in PyTorch's order; a saved group may lack one that is optional
---@field state_names? table<string, "plain"|"squares"> the tensors that it may keep for a parameter; nil for any
---@field required? string[] what no state that has been stepped lacks
---@field counts_steps? boolean whether a state has a `step`
---@field counts_from? string in place of that, the tensor whose first step differs from the others
---@field check? fun(group: table): string? what is wrong with a combination of settings
---@field step? fun(optimizer: table, closure: function): any a step in Lua, in place of a plan
---@field plan? fun(group: table, dtype: string, count: integer?): tocha.optim.Plan, number[] for step `count` on the
--- CPU. Only a GPU knows which steps it has skipped, so there is no count for one, and its program reads `step`.
---@field repair? fun(state: table, group: table, saved: table) makes up for what a loaded state has lost

---@class tocha.optim.Plan
---@field program userdata
---@field names string[] the tensors of a parameter's state that it writes
---@field has_master boolean whether one of those is a `master_weight`

--- A half parameter is a rounding of its float32 master weight, which is what is stepped; but an element that is no
--- longer that rounding has been written by the program, and is taken as it is.
local function compile(dtype, is_for_gpu, state, numbers, ...)
  local statements, names = {}, {}
  for _, statement in ipairs { ... } do
    statements[#statements + 1] = statement or nil
  end
  local source = table.concat(statements, "; ")
  if core.dtypes[dtype].is_half then
    state = state .. " master_weight"
    source = ("p = where(as_%s(master_weight) == p, master_weight, p); %s; master_weight = p"):format(dtype, source)
  end
  for name in state:gmatch("%S+") do
    names[#names + 1] = name
  end
  local program = core.compile(("p %s g %s%s"):format(state, is_for_gpu and "step " or "", numbers), 1 + #names, source)
  return { program = program, names = names, has_master = core.dtypes[dtype].is_half }
end

--- A tree with a level for each of `compile`'s arguments, so that a step builds no strings.
local plans = {}

--- Takes a dtype, whether the plan is for a GPU, the names of the state, those of the numbers, and statements over
--- these, the parameter p and its gradient g. A statement that is false is left out.
---@return tocha.optim.Plan
local function plan(...)
  local node, path = plans, { ... }
  for i = 1, #path do
    node[path[i]] = node[path[i]] or {}
    node = node[path[i]]
  end
  node.plan = node.plan or compile(...)
  return node.plan
end

local function maximize(group) return group.maximize and "g = -g" end
local function l2_penalty(group) return group.weight_decay ~= 0 and "g = g + decay * p" end

--- At least the root of the smallest float: a mean of squares that has underflowed to 0 may have been that large.
local function safe_eps(eps, dtype) return math.max(eps, dtype == "float64" and 2 ^ -537 or 2 ^ -74.5) end

local LARGEST_FLOAT, LARGEST_BELOW_ONE = (2 - 2 ^ -52) * 2 ^ 1023, 1 - 2 ^ -53
local FLAG, FINITE = arguments.FLAG, arguments.number("a finite number from 0 up", 0, LARGEST_FLOAT)
local BETAS = { wanted = "two numbers from 0 up to but not including 1" }
local read_beta = arguments.number(BETAS.wanted, 0, LARGEST_BELOW_ONE).read

--- A pair of plain numbers keeps its identity, since the program may hold it.
function BETAS.read(pair)
  if type(pair) ~= "table" or #pair ~= 2 then return nil end
  local first, second = read_beta(pair[1]), read_beta(pair[2])
  return first and second and (first == pair[1] and second == pair[2] and pair or { first, second })
end

--- Each is a tocha.optim.Rule.
local rules = {}

rules.SGD = {
  name = "SGD",
  settings = {
    { "lr", FINITE, 1e-3 },
    { "momentum", FINITE, 0 },
    { "dampening", FINITE, 0 },
    { "weight_decay", FINITE, 0 },
    { "nesterov", FLAG, false },
    { "maximize", FLAG, false },
  },
  state_names = { master_weight = "plain", momentum_buffer = "plain" },
  required = {},
  counts_from = "momentum_buffer",
}

function rules.SGD.check(group)
  if group.nesterov and (group.momentum == 0 or group.dampening ~= 0) then
    return "nesterov needs a momentum, and no dampening"
  end
end

function rules.SGD.plan(group, dtype, count)
  local lr, decay, momentum = group.lr, group.weight_decay, group.momentum
  local step = plan(
    dtype,
    not count,
    momentum ~= 0 and "momentum_buffer" or "",
    momentum ~= 0 and "lr decay momentum share" or "lr decay",
    maximize(group),
    l2_penalty(group),
    momentum ~= 0 and not count and "share = where(step == 1, 1, share)",
    momentum ~= 0 and "momentum_buffer = momentum * momentum_buffer + share * g",
    momentum ~= 0 and (group.nesterov and "g = g + momentum * momentum_buffer" or "g = momentum_buffer"),
    "p = p - lr * g"
  )
  -- The first gradient is taken whole, with no dampening.
  return step, { lr, decay, momentum, count == 1 and 1 or 1 - group.dampening }
end

--- The bias corrections are folded into `rate` and `eps`.
local function plan_adam(group, dtype, count)
  local lr, beta1, beta2, decoupled = group.lr, group.betas[1], group.betas[2], group.decoupled_weight_decay
  local decay = decoupled and 1 - lr * group.weight_decay or group.weight_decay
  local step = plan(
    dtype,
    not count,
    group.amsgrad and "exp_avg exp_avg_sq max_exp_avg_sq" or "exp_avg exp_avg_sq",
    not count and "rate eps beta1 share1 share2 decay log_beta1 log_beta2 least_eps"
      or group.weight_decay ~= 0 and "rate eps beta1 share1 share2 decay"
      or "rate eps beta1 share1 share2",
    not count and "correction = sqrt(-expm1(step * log_beta2)); eps = maximum(eps * correction, least_eps)",
    not count and "rate = rate * correction / -expm1(step * log_beta1)",
    maximize(group),
    not decoupled and l2_penalty(group),
    "exp_avg = beta1 * exp_avg + share1 * g",
    "exp_avg_sq = mean_square(exp_avg_sq, g, share2); root = root_of_mean(exp_avg_sq)",
    group.amsgrad and "peak = root_of_mean(max_exp_avg_sq)",
    group.amsgrad and "max_exp_avg_sq = where(peak > root, max_exp_avg_sq, exp_avg_sq); root = maximum(peak, root)",
    decoupled and group.weight_decay ~= 0 and "p = p * decay",
    "p = p - rate * (exp_avg / (root + eps))"
  )
  if not count then
    local least_eps = safe_eps(0, dtype)
    return step, { lr, group.eps, beta1, 1 - beta1, 1 - beta2, decay, math.log(beta1), math.log(beta2), least_eps }
  end
  local correction = math.sqrt(1 - beta2 ^ count)
  local rate, eps = lr * correction / (1 - beta1 ^ count), safe_eps(group.eps * correction, dtype)
  return step, { rate, eps, beta1, 1 - beta1, 1 - beta2, decay }
end

--- In float16 a mean of squares can be 0 or infinite beside a sound mean, which would throw the weight far away. A
--- steady gradient's takes its place.
local function repair_adam(state, group, saved)
  for _, name in ipairs { "exp_avg_sq", "max_exp_avg_sq" } do
    if saved[name] and saved[name].dtype == "float16" and state.step > 0 then
      local steady = (state.exp_avg / (1 - group.betas[1] ^ state.step)):square() * (1 - group.betas[2] ^ state.step)
      state[name]:copy_(tocha.where(state[name]:eq(0) | state[name]:isinf(), steady, state[name]))
    end
  end
end

--- With `decoupled_weight_decay`, the decay shrinks the parameter itself. It is saved with each group, so that a state
--- means the same to Adam and to AdamW.
local function adam(name, default_decay, decoupled)
  return {
    name = name,
    settings = {
      { "lr", FINITE, 1e-3 },
      { "betas", BETAS, { 0.9, 0.999 } },
      { "eps", FINITE, 1e-8 },
      { "weight_decay", FINITE, default_decay },
      { "amsgrad", FLAG, false },
      { "maximize", FLAG, false },
      { "decoupled_weight_decay", FLAG, decoupled, optional = true },
    },
    state_names = { master_weight = "plain", exp_avg = "plain", exp_avg_sq = "squares", max_exp_avg_sq = "squares" },
    required = { "step", "exp_avg", "exp_avg_sq" },
    counts_steps = true,
    check = function(group) return group.betas[0] and "nothing reads betas[0]; positions count from 1" end,
    plan = plan_adam,
    repair = repair_adam,
  }
end

rules.Adam = adam("Adam", 0, false)
rules.AdamW = adam("AdamW", 1e-2, true)

rules.RMSprop = {
  name = "RMSprop",
  settings = {
    { "lr", FINITE, 1e-2 },
    { "alpha", FINITE, 0.99 },
    { "eps", FINITE, 1e-8 },
    { "weight_decay", FINITE, 0 },
    { "momentum", FINITE, 0 },
    { "centered", FLAG, false },
    { "maximize", FLAG, false },
  },
  state_names = {
    master_weight = "plain",
    square_avg = "squares",
    grad_avg = "plain",
    variance = "squares",
    momentum_buffer = "plain",
  },
  required = { "square_avg" },
  counts_steps = true,
}

function rules.RMSprop.check(group) return group.alpha > 1 and "alpha must be at most 1" or nil end

--- The variance is square_avg - grad_avg^2. That difference cancels, so it is a running mean of its own, as in
--- Welford's algorithm. It is square_avg wherever grad_avg is 0, as it is when a group is first centered.
function rules.RMSprop.plan(group, dtype, count)
  local centered, alpha, momentum = group.centered, group.alpha, group.momentum
  local step = plan(
    dtype,
    not count,
    "square_avg" .. (centered and " grad_avg variance" or "") .. (momentum > 0 and " momentum_buffer" or ""),
    "lr eps decay momentum share alpha root_alpha",
    maximize(group),
    l2_penalty(group),
    centered and "variance = where(grad_avg == 0, square_avg, variance)",
    centered and "variance = mean_square(variance, root_alpha * g - root_alpha * grad_avg, share)",
    centered and "grad_avg = alpha * grad_avg + share * g",
    "square_avg = mean_square(square_avg, g, share)",
    centered and "g = g / (root_of_mean(variance) + eps)" or "g = g / (root_of_mean(square_avg) + eps)",
    momentum > 0 and "momentum_buffer = momentum * momentum_buffer + g; g = momentum_buffer",
    "p = p - lr * g"
  )
  local eps = safe_eps(group.eps, dtype)
  return step, { group.lr, eps, group.weight_decay, momentum, 1 - alpha, alpha, math.sqrt(alpha) }
end

--- A state with the two means alone, as PyTorch's is, gives the variance to within their rounding.
function rules.RMSprop.repair(state, _, saved)
  if not state.grad_avg or state.variance then return end
  local difference = state.square_avg - state.grad_avg:square()
  local dtype = core.dtypes[saved.square_avg.dtype]
  state.variance = difference:maximum(state.grad_avg:square() * (dtype.is_float and 2 ^ -dtype.digits or 0))
end

rules.Adagrad = {
  name = "Adagrad",
  settings = {
    { "lr", FINITE, 1e-2 },
    { "lr_decay", FINITE, 0 },
    { "weight_decay", FINITE, 0 },
    { "initial_accumulator_value", FINITE, 0 },
    { "eps", FINITE, 1e-10 },
    { "maximize", FLAG, false },
  },
  state_names = { master_weight = "plain", sum = "squares" },
  required = { "step", "sum" },
  counts_steps = true,
}

--- The sum is twice a mean of its old value and the square, and is stored as such means are. It stops growing when its
--- root is the largest float.
function rules.Adagrad.plan(group, dtype, count)
  local step = plan(
    dtype,
    not count,
    "sum",
    count and "rate eps decay initial largest top" or "rate eps decay initial largest top lr_decay",
    not count and "rate = rate / (1 + (step - 1) * lr_decay); initial = where(step == 1, initial, 0)",
    maximize(group),
    l2_penalty(group),
    "half = mean_square(sum + initial, g, 0.5)",
    "sum = where(half >= top, -half / top, maximum(half + half, -largest))",
    "p = p - rate * (g / (root_of_mean(sum) + eps))"
  )
  local rate = group.lr / (1 + ((count or 1) - 1) * group.lr_decay)
  local initial = (count or 1) == 1 and group.initial_accumulator_value or 0
  local top = dtype == "float64" and 2 ^ 1023 or 2 ^ 127
  local largest = dtype == "float64" and LARGEST_FLOAT or (2 - 2 ^ -23) * top
  return step, { rate, safe_eps(group.eps, dtype), group.weight_decay, initial, largest, top, group.lr_decay }
end

return rules
