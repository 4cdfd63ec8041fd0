-- optim.swa_utils: a copy of a model whose weights are a running average of that model's.
local Module = require "tocha.nn.module"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local tensors = require "tocha.nn.tensors"
local tree = require "tocha.nn.tree"

local tocha = core.tocha
local fail = arguments.fail

local averaging = {}

--- For each averaging function that is made here, the function that gives the newest weights' share from the count of
--- those before. That is 1 at first, so nothing needs to read the count, which a GPU may have.
local shares = setmetatable({}, { __mode = "k" })

--- Integers are copied.
local function blend_each(averages, newest, share)
  local _ <close> = tocha.no_grad()
  local share_on = {}
  for i, average in ipairs(averages) do
    local place = average.device .. average.dtype
    if average:is_complex() then
      average:add_((newest[i] - average) * share:to(average.device, average.real.dtype))
    elseif average:is_floating_point() then
      share_on[place] = share_on[place]
        or share:to(average.device, core.dtypes[average.dtype].is_half and "float32" or average.dtype)
      average:lerp_(newest[i], share_on[place])
    else
      average:copy_(newest[i])
    end
  end
end

local function count_of(n) return (tocha.is_tensor(n) and n or tocha.tensor(n)):double() end

local function for_lists(share)
  local function average(averages, newest, n) blend_each(averages, newest, share(count_of(n))) end
  shares[average] = share
  return average
end

local function for_one(share)
  local function average(old, newest, n)
    local result = old:detach():clone()
    blend_each({ result }, { newest }, share(count_of(n)))
    return result
  end
  shares[average] = share
  return average
end

local function equal_share(count) return 1 / (count + 1) end

local function decaying_share(name, ...)
  local decay = arguments.read(name, { { "decay", arguments.FRACTION, 0.999 } }, ...).decay
  return function(count) return tocha.full_like(count, 1 - decay):masked_fill_(count:eq(0), 1) end
end

function averaging.get_swa_avg_fn() return for_one(equal_share) end
function averaging.get_swa_multi_avg_fn() return for_lists(equal_share) end
function averaging.get_ema_avg_fn(...) return for_one(decaying_share("get_ema_avg_fn", ...)) end
function averaging.get_ema_multi_avg_fn(...) return for_lists(decaying_share("get_ema_multi_avg_fn", ...)) end

local MODULE = arguments.satisfying("a module", tree.is_module)
local SETTINGS = {
  { "model", MODULE },
  { "device", arguments.STRING, optional = true },
  { "avg_fn", arguments.FUNCTION, optional = true },
  { "multi_avg_fn", arguments.FUNCTION, optional = true },
  { "use_buffers", arguments.FLAG, false },
}

local AveragedModel = Module:extend("AveragedModel")
averaging.AveragedModel = AveragedModel

function AveragedModel:init(...)
  local o = arguments.read(self.__name, SETTINGS, ...)
  if o.avg_fn and o.multi_avg_fn then fail(self.__name, "it takes avg_fn or multi_avg_fn, not both") end
  self.module = Module.clone(o.model)
  if o.device then self.module:to(o.device) end
  local first = Module.parameters(self.module)[1]
  self.n_averaged = tensors.Buffer(tocha.tensor(0, { device = first and first.device }))
  self.avg_fn, self.multi_avg_fn, self.use_buffers = o.avg_fn, o.multi_avg_fn, o.use_buffers
end

function AveragedModel:forward(...) return self.module(...) end

--- Adds the parameters or the buffers of both modules to a pair of lists.
local function pair_up(self, model, listing, pair)
  local own, given = self.module[listing](self.module), model[listing](model)
  if #own ~= #given then fail("update_parameters", "the model has %d %s, and its average %d", #given, listing, #own) end
  for i, t in ipairs(own) do
    if t.shape ~= given[i].shape then
      fail("update_parameters", "the model has the shape %s where its average has %s", given[i].shape, t.shape)
    end
    table.insert(pair[1], t)
    table.insert(pair[2], given[i]:to(t.device, t.dtype))
  end
end

function AveragedModel:update_parameters(model)
  if not tree.is_module(self) or not tree.is_module(model) then
    fail("update_parameters", "expected a module, as in average:update_parameters(model)")
  end
  local _ <close> = tocha.no_grad()
  local averaged, copied, count = { {}, {} }, { {}, {} }, self.n_averaged
  local fn = self.multi_avg_fn or self.avg_fn
  local share = not fn and equal_share or shares[fn]
  local is_first = not share and count:item() == 0
  pair_up(self, model, "parameters", is_first and copied or averaged)
  pair_up(self, model, "buffers", self.use_buffers and not is_first and averaged or copied)
  if share then
    blend_each(averaged[1], averaged[2], share(count:double()))
  elseif self.multi_avg_fn then
    if not is_first then fn(averaged[1], averaged[2], count) end
  else
    for i, average in ipairs(averaged[1]) do
      average:copy_(fn(average, averaged[2][i], count:to(average.device)))
    end
  end
  for i, t in ipairs(copied[1]) do
    t:copy_(copied[2][i])
  end
  count:add_(1)
end

local function is_batch_norm(class)
  return class ~= nil and (class.__name:find("^BatchNorm%dd$") or is_batch_norm(getmetatable(class).__index))
end

--- Makes each batch normalization take the plain average of the batches to come. Gives a guard that ends that.
local function restart_statistics(model)
  local momenta, was_training = {}, model.training
  for _, module in ipairs(Module.modules(model)) do
    if module.running_mean and is_batch_norm(getmetatable(module)) then
      momenta[module], module.momentum = module.momentum, false
      module.running_mean:zero_()
      module.running_var:fill_(1)
      module.num_batches_tracked:zero_()
    end
  end
  if not next(momenta) then return nil end
  model:train()
  return setmetatable({}, {
    __close = function()
      for module, momentum in pairs(momenta) do
        module.momentum = momentum
      end
      model:train(was_training)
    end,
  })
end

function averaging.update_bn(loader, ...)
  local o = arguments.read("update_bn", { SETTINGS[1], SETTINGS[2] }, ...)
  if type(loader) ~= "table" then
    fail("update_bn", "expected a loader or a sequence of batches, got %s", arguments.describe(loader))
  end
  local _ <close> = tocha.no_grad()
  local guard <close> = restart_statistics(o.model)
  if not guard then return end
  for _, batch in (loader.iter or ipairs)(loader) do
    local input = type(batch) == "table" and batch[1] or batch
    o.model(o.device and input:to(o.device) or input)
  end
end

return averaging
