-- tocha.amp.GradScaler. The scale, the count of good steps and each optimizer's verdict on its gradients
-- stay on the device, which skips a bad step by itself: so a training step never waits.
local Changes = require "tocha.optim.changes"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local owner_of = require("tocha.optim.optimizer").owner_of
local replay = require "tocha.support.replay"
local slips = require "tocha.support.slips"
local step = require "tocha.optim.step"

local tocha = core.tocha
local describe, fail, is_tensor = arguments.describe, arguments.fail, tocha.is_tensor

local NAME = "GradScaler"
local LARGEST_FLOAT32 = (2 - 2 ^ -23) * 2 ^ 127
local SCALE = arguments.number("a number above 0 that float32 can hold", 2 ^ -149, LARGEST_FLOAT32)

local SETTINGS = {
  { "growth_factor", arguments.number("a finite number above 1", 1 + 2 ^ -52, LARGEST_FLOAT32), 2.0 },
  { "backoff_factor", arguments.number("a number above 0 and below 1", 2 ^ -149, 1 - 2 ^ -53), 0.5 },
  { "growth_interval", arguments.COUNT, 2000 },
}
local SIGNATURE = { { "device", arguments.STRING, "cuda" }, { "init_scale", SCALE, 2 ^ 16 } }
table.move(SETTINGS, 1, #SETTINGS, 3, SIGNATURE)
table.insert(SIGNATURE, { "enabled", arguments.FLAG, true })

--- What `state_dict` gives. A long run of bad steps can bring a scale down to 0.
local SAVED = { { "scale", arguments.number(SCALE.wanted, 0, LARGEST_FLOAT32) }, { "_growth_tracker", arguments.SIZE } }
for _, setting in ipairs(SETTINGS) do
  table.insert(SAVED, { setting[1], setting[2] })
end

---@class tocha.amp.Scaling what is private to one scaler, beside the fields of SIGNATURE
---@field enabled boolean
---@field init_scale number
---@field init_good_steps integer
---@field growth_factor number
---@field backoff_factor number
---@field growth_interval integer
---@field scale? any made beside the first loss, and then written in place
---@field good_steps any
---@field stages table<any, "unscaled"|"stepped"|"idle"> by optimizer, since the last update; "idle" had no gradients
---@field nonfinite table<any, any> by optimizer: 0 unless a gradient was infinite or NaN
---@field recording? table the last recording of `cuda.graphed` that it has joined

local WEAK = { __mode = "k" }
local scalings = setmetatable({}, WEAK)

local GradScaler = {}
GradScaler.__index = GradScaler

---@return tocha.amp.Scaling
local function scaling_of(self, method)
  local s = scalings[self] or slips.missing_colon(method, "a scaler", "scaler")
  replay.use(self)
  return s
end

local function copy(source)
  local result = {}
  for key, value in next, source do
    result[key] = value
  end
  return result
end

local function has_all(whole, part)
  for key, value in next, part do
    if not rawequal(whole[key], value) then return false end
  end
  return true
end

--- A replay is right if it finds the scaler as the recording did, and must leave it as that did.
local function join_recording(s)
  if not replay.is_recording() or s.recording == replay.actions then return end
  s.recording = replay.actions
  local stages, nonfinite, settings = copy(s.stages), copy(s.nonfinite), arguments.read_fields(NAME, SETTINGS, s)
  replay.add(
    function()
      return has_all(stages, s.stages)
        and has_all(s.stages, stages)
        and has_all(s.nonfinite, nonfinite)
        and has_all(s, settings)
    end
  )
end

local function set_stage(s, optimizer, stage)
  s.stages[optimizer] = stage
  if replay.is_recording() then replay.add(nil, function() s.stages[optimizer] = stage end) end
end

local function check_started(s, method)
  if not s.scale then fail(method, "nothing has been scaled yet; call scaler:scale(loss):backward() first") end
  join_recording(s)
end

local function scaled(s, outputs, depth)
  if is_tensor(outputs) then
    if not s.scale then
      local like = { dtype = "float32", device = outputs.device }
      s.good_steps = tocha.full({}, s.init_good_steps, like)
      s.scale = tocha.full({}, s.init_scale, like)
      replay.only_once()
    end
    return outputs * s.scale:to(outputs.device)
  end
  if type(outputs) ~= "table" or depth > 16 then
    fail("scale", "expected a tensor or a sequence of them, got %s", describe(outputs))
  end
  arguments.check_sequence("scale", "tensors", outputs)
  local results = {}
  for i, output in ipairs(outputs) do
    results[i] = scaled(s, output, depth + 1)
  end
  return results
end

--- Multiplies a loss, or each of a sequence of them, by the scale.
function GradScaler:scale(outputs)
  local s = scaling_of(self, "scale")
  if not s.enabled then return outputs end
  return arguments.call_as("scale", scaled, s, outputs, 1)
end

local function check_optimizer(method, optimizer)
  if
    type(optimizer) ~= "table"
    or type(optimizer.param_groups) ~= "table"
    or not arguments.is_callable(optimizer.step)
  then
    fail(method, "expected an optimizer, got %s", describe(optimizer))
  end
end

local function unscale_at_once(work)
  local s, optimizer = work.scaling, work.optimizer
  local flag = s.nonfinite[optimizer] or nil
  local found = core.unscale(work.parameters, s.scale, flag)
  if not found then
    s.stages[optimizer] = "idle"
  elseif not core.share_tensor(found, flag) then
    s.nonfinite[optimizer] = found
    replay.only_once()
  end
end

local function unscale(s, optimizer, method)
  local changes = Changes()
  changes:set(s.stages, optimizer, "unscaled")
  changes:set(s.nonfinite, optimizer, s.nonfinite[optimizer] or false)
  local work = { scaling = s, optimizer = optimizer, parameters = step.parameters_of(optimizer) }
  arguments.call_as(method, changes.commit, changes, unscale_at_once, work)
  set_stage(s, optimizer, s.stages[optimizer])
end

--- Divides the optimizer's gradients by the scale, so that they can be read or clipped before `step`.
function GradScaler:unscale_(optimizer)
  local s = scaling_of(self, "unscale_")
  if not s.enabled then return end
  check_optimizer("unscale_", optimizer)
  check_started(s, "unscale_")
  if s.stages[optimizer] == "stepped" then fail("unscale_", "it is being called after step; call it before step") end
  if s.stages[optimizer] then fail("unscale_", "it has already been called on this optimizer since the last update") end
  unscale(s, optimizer, "unscale_")
end

--- Unscales the gradients if `unscale_` has not, and steps the optimizer unless one is infinite or NaN.
function GradScaler:step(optimizer, ...)
  local s = scaling_of(self, "step")
  check_optimizer("step", optimizer)
  if not s.enabled then return optimizer:step(...) end
  local owner = not rawget(optimizer, "step") and owner_of(optimizer)
  owner = owner and owner.rule.plan and owner
  if arguments.is_callable((...)) or owner and (...) ~= nil then
    fail("step", "a GradScaler takes no closure; call scaler:scale(loss):backward(), and then scaler:step(optimizer)")
  end
  check_started(s, "step")
  if s.stages[optimizer] == "stepped" then
    fail("step", "it has already been called on this optimizer since the last update; call scaler:update()")
  end
  if not s.stages[optimizer] then unscale(s, optimizer, "step") end
  if s.stages[optimizer] == "idle" then
    s.stages[optimizer] = nil
    fail("step", "no inf checks were recorded for this optimizer, since none of its parameters has a gradient")
  end
  local nonfinite, result = s.nonfinite[optimizer], nil
  if owner and nonfinite.is_cuda then
    step.take(optimizer, owner, nonfinite)
  elseif arguments.call_as("step", nonfinite.item, nonfinite) == 0 then
    result = optimizer:step(...)
  end
  set_stage(s, optimizer, "stepped")
  return result
end

local function set_scale(s, value)
  if not is_tensor(value) then return s.scale:fill_(arguments.check("update", "new_scale", SCALE, value)) end
  if value:numel() ~= 1 or value.dtype ~= "float32" or value.requires_grad then
    fail("update", "new_scale must be a number, or a float32 tensor of one element that does not require grad")
  end
  s.scale:copy_(value:reshape {})
end

local function adjust_scale(s)
  local any
  for optimizer, stage in next, s.stages do
    local nonfinite = stage ~= "idle" and s.nonfinite[optimizer]:to(s.scale.device)
    any = any and nonfinite and any + nonfinite or any or nonfinite
  end
  if not any then
    fail("update", "no inf checks were recorded since the last update; call scaler:step(optimizer) first")
  end
  core.update_scale(s.scale, s.good_steps, any, s.growth_factor, s.backoff_factor, s.growth_interval)
end

local function update(s, new_scale)
  local stages = {}
  if new_scale ~= nil then
    set_scale(s, new_scale)
  else
    adjust_scale(s)
  end
  s.stages = stages
end

--- Ends an iteration: lowers the scale if a step was skipped, and raises it after `growth_interval`
--- iterations with none; or sets it to `new_scale`.
function GradScaler:update(...)
  local s = scaling_of(self, "update")
  if not s.enabled then return end
  local new_scale = ... ~= nil and arguments.options("update", { "new_scale" }, ...).new_scale or nil
  check_started(s, "update")
  arguments.call_as("update", core.uninterrupted, update, s, new_scale)
  if replay.is_recording() then replay.add(nil, function() s.stages = {} end) end
end

--- It waits for a GPU.
function GradScaler:get_scale()
  local s = scaling_of(self, "get_scale")
  if not s.enabled then return 1.0 end
  return s.scale and arguments.call_as("get_scale", s.scale.item, s.scale) or s.init_scale + 0.0
end

function GradScaler:is_enabled() return scaling_of(self, "is_enabled").enabled end

for _, setting in ipairs(SETTINGS) do
  local key, get, set = setting[1], "get_" .. setting[1], "set_" .. setting[1]
  GradScaler[get] = function(self) return scaling_of(self, get)[key] end
  GradScaler[set] = function(self, value) scaling_of(self, set)[key] = arguments.check(set, key, setting[2], value) end
end

--- Numbers alone, under PyTorch's names; nothing if the scaler is disabled. It waits for a GPU.
function GradScaler:state_dict()
  local s = scaling_of(self, "state_dict")
  if not s.enabled then return {} end
  local saved = arguments.read_fields(NAME, SETTINGS, s)
  saved.scale = arguments.call_as("state_dict", GradScaler.get_scale, self)
  saved._growth_tracker = s.scale and math.tointeger(s.good_steps:item()) or s.init_good_steps
  return saved
end

local function load(s, loaded)
  if s.scale then
    s.scale:fill_(loaded.scale)
    s.good_steps:fill_(loaded._growth_tracker)
  end
  s.init_scale, s.init_good_steps = loaded.scale, loaded._growth_tracker
  for _, setting in ipairs(SETTINGS) do
    s[setting[1]] = loaded[setting[1]]
  end
end

--- Takes what `state_dict` gave. A state that does not fit changes nothing.
function GradScaler:load_state_dict(saved)
  local s = scaling_of(self, "load_state_dict")
  if not s.enabled then return end
  if type(saved) ~= "table" then
    fail("load_state_dict", "expected what a GradScaler's state_dict gives, got %s", describe(saved))
  end
  if next(saved) == nil then fail("load_state_dict", "the state is empty, as that of a disabled GradScaler is") end
  core.uninterrupted(load, s, arguments.read_fields("load_state_dict", SAVED, saved))
end

function GradScaler:__newindex(key, value)
  if scaling_of(self, "update")[key] ~= nil then
    local cure = GradScaler["set_" .. key] and "call scaler:set_" .. key or "give it to tocha.amp.GradScaler"
    fail(NAME, "nothing reads %s here; %s", key, cure)
  end
  rawset(self, key, value)
end

function GradScaler:__tostring()
  local s = scaling_of(self, "__tostring")
  local text = "GradScaler(growth_factor = %s, backoff_factor = %s, growth_interval = %d, enabled = %s)"
  return text:format(describe(s.growth_factor), describe(s.backoff_factor), s.growth_interval, s.enabled)
end

return function(...)
  local s = arguments.read(NAME, SIGNATURE, ...)
  local is_for_gpu = s.device == "cuda" or s.device:find("^cuda:%d+$")
  if not is_for_gpu and s.device ~= "cpu" then
    fail(NAME, 'device must be "cpu", "cuda" or "cuda:N", not %s', describe(s.device))
  end
  s.init_good_steps, s.stages, s.nonfinite = 0, {}, setmetatable({}, WEAK)
  local self = setmetatable({}, GradScaler)
  scalings[self] = s
  return self
end
